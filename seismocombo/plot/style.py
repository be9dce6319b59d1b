"""Colours, labels, axis formatting and legends that all figures share. `rcParams` is never changed."""

import textwrap
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from seismocombo.core.columns import PREDICTORS, VERTICAL_COMPONENTS
from seismocombo.core.imts import SA, get_unit

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
PALETTE = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY)
BLACK, GREY, LIGHT_GREY = "#111111", "#8A8A8A", "#E4E4E4"
_DASHES = ("-", (0, (5, 1.5)), (0, (1, 1.2)), (0, (6, 1.5, 1, 1.5)))
MAX_NAMED_CANDIDATES = len(PALETTE) * len(_DASHES)

SMALL_FONT_SIZE = 8.0
_MAX_LABEL_LENGTH = 36
_SYMBOLS = {"rrup": "Rrup", "rjb": "Rjb", "rhypo": "Rhypo", "repi": "Repi", "mag": "M", "vs30": "Vs30"}


def get_line_style(index: int) -> dict[str, Any]:
    """Return a colour and dash pattern that is unique for each `index` below `MAX_NAMED_CANDIDATES`."""
    dash_index, color_index = divmod(index % MAX_NAMED_CANDIDATES, len(PALETTE))
    return {"color": PALETTE[color_index], "linestyle": _DASHES[dash_index]}


def escape_label(name: object, max_length: int = _MAX_LABEL_LENGTH) -> str:
    """Convert a user's `name` to a one-line label of at most `max_length` characters.

    Matplotlib would otherwise parse `$` as mathtext, and omit a label that starts with `_` from legends.
    """
    text = " ".join(str(name).split())
    if len(text) > max_length:
        # Variants of one GMPE differ at the end, in their arguments.
        text = f"{text[: max_length // 2]}…{text[1 - max_length // 2 :]}"
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def get_predictor_symbol(predictor: str) -> str:
    return _SYMBOLS.get(predictor, predictor)


def format_predictor_label(name: str) -> str:
    predictor = PREDICTORS[name]
    return f"{predictor.label} ({predictor.unit})" if predictor.unit else predictor.label


def get_axis_scale(predictor: str) -> Literal["linear", "log"]:
    return "linear" if predictor in ("mag", "hypo_depth") else "log"


def format_motion_name(name: str, component: str | None) -> str:
    """Return the `name` of a measure, followed by its `component` if that is vertical or V/H."""
    return f"{name}, {component}" if component in VERTICAL_COMPONENTS else name


def format_imt_label(imt: str, component: str | None = None, name: str | None = None) -> str:
    """Label an axis of `imt`, called `name` if given, with its unit and any vertical or V/H `component`.

    >>> [format_imt_label("PGA", component) for component in ("RotD50", "vertical", "V/H")]
    ['PGA (g)', 'PGA, vertical (g)', 'PGA, V/H (ratio)']
    """
    return f"{format_motion_name(name or imt, component)} ({get_unit(imt, component)})"


def format_spectrum_label(component: str | None = None) -> str:
    return format_imt_label(SA.name, component, "Spectral acceleration")


def _format_tick(value: float, _: object = None) -> str:
    return (
        f"{value:g}" if 1e-4 <= value < 1e6 else np.format_float_scientific(value, 1, trim="-", exp_digits=1)
    )


def format_log_ticks(axis: Axis) -> None:
    """Label the logarithmic `axis` with plain numbers: decades, and subdivisions if it spans few decades."""
    low, high = axis.get_view_interval()
    steps = (1, 1.5, 2, 3, 5, 7) if high / low < 12 else (1, 2, 5) if high / low < 1100 else (1,)
    axis.set_major_locator(LogLocator(subs=steps, numticks=12))
    axis.set_major_formatter(FuncFormatter(_format_tick))
    axis.set_minor_locator(NullLocator())


def format_axes(
    ax: Axes,
    x_label: str = "",
    y_label: str = "",
    title: str = "",
    *,
    grid: Literal["x", "y", "both"] | None = "both",
) -> Axes:
    """Set the labels, title, ticks and grid of `ax`, and return it. Call it after all drawing."""
    for axis in (ax.xaxis, ax.yaxis):
        if axis.get_scale() == "log":
            format_log_ticks(axis)
    ax.set_xlabel(x_label)
    ax.set_ylabel(y_label)
    # An explicit `y` saves matplotlib from measuring every tick to position the title.
    ax.set_title(
        "\n".join(textwrap.fill(line, 66) for line in title.splitlines()), loc="left", fontsize=10, y=1.0
    )
    ax.tick_params(labelsize=9)
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    if grid:
        ax.grid(True, axis=grid, color=LIGHT_GREY, linewidth=0.6)
    return ax


def add_legend(ax: Axes, location: str = "beside", **options: Any) -> None:
    """Add a legend to `ax`. `location` is "beside", "below", or a matplotlib `loc` inside the axes."""
    presets: dict[str, dict[str, Any]] = {
        "beside": {"loc": "upper left", "bbox_to_anchor": (1.01, 1.0), "frameon": False, "handlelength": 3.0},
        "below": {"loc": "upper center", "bbox_to_anchor": (0.5, -0.16), "frameon": False, "ncols": 2},
    }
    placement = presets.get(location, {"loc": location, "framealpha": 0.85, "edgecolor": "none"})
    ax.legend(
        **{"fontsize": SMALL_FONT_SIZE, "labelspacing": 0.35, "borderaxespad": 0.3, **placement, **options}
    )


def compute_marker_style(point_count: int) -> dict[str, Any]:
    """Return `plot` options under which `point_count` points show their density and stay small in SVG."""
    density = np.clip(np.log10(max(point_count, 1)) - 1.5, 0.0, 3.0) / 3.0
    return {
        "linestyle": "none",
        "marker": "o",
        "markersize": 4.5 - 3.0 * density,
        "markeredgewidth": 0,
        "alpha": 0.75 - 0.55 * density,
        "rasterized": point_count > 1000,
    }

"""Hazard curves and uniform hazard spectra, from the tables that `seismocombo hazard` writes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from seismocombo.core.errors import InputError
from seismocombo.core.imts import select_imts
from seismocombo.plot.figures import AxesArray, ensure_axes_grid
from seismocombo.plot.style import (
    BLUE,
    GREEN,
    ORANGE,
    PURPLE,
    VERMILION,
    add_legend,
    escape_label,
    format_axes,
    format_imt_label,
    format_spectrum_label,
)
from seismocombo.plot.table_selection import validate_table

TREE_STYLES = {
    "nonergodic": ("Non-ergodic composite", GREEN, "-"),
    "composite": ("Composite", BLUE, "-"),
    "alternative_nonergodic": ("Non-ergodic alternative", ORANGE, "-."),
    "alternative": ("Alternative composite", PURPLE, "-."),
    "original": ("Original tree", VERMILION, "--"),
}
_MIN_POE = 1e-6


def get_tree_style(tree: str) -> tuple[str, str, str]:
    """Return the label, colour and dash pattern of `tree`, a value of a hazard table's `tree` column."""
    return TREE_STYLES.get(tree, (escape_label(tree), "black", ":"))


def hazard_curves(table: pd.DataFrame, *, imt: str | None = None, ax: Any = None) -> Axes | AxesArray:
    """Plot mean hazard curves at one site, with the fractile range shaded: a panel for each measure.

    Args:
        table: One site's rows of hazard_curves.csv, and optionally of hazard_fractiles.csv: `tree`, `imt`,
            `level` (in the measure's unit) and `poe`, the probability of exceedance.
        imt: The one measure to draw. By default all.
        ax: One axes for each panel. By default a new figure.

    Returns:
        The axes, or an array of them if there are several panels.

    Examples:
        >>> import pandas as pd
        >>> import seismocombo as sc
        >>> curve = {"tree": "composite", "imt": "PGA", "level": [0.1, 0.3, 1], "poe": [0.2, 0.02, 0.001]}
        >>> ax = sc.plot.hazard_curves(pd.DataFrame(curve))
    """
    rows = validate_single_site(
        validate_table(table, ["tree", "imt", "level", "poe"], "seismocombo hazard", imt)
    )
    years = table.attrs.get("investigation_time")
    span = f"{years:g} year{'s' * (years != 1)}" if years else "the job's time"
    names = rows["imt"].unique()
    imts = tuple(dict.fromkeys([*select_imts(names), *names]))
    axes = _ensure_panels(ax, len(imts), sharey=True)
    poes = rows["poe"].where(rows["poe"] > 0)
    limits = np.fmax(poes.min() / 1.5, _MIN_POE), np.fmax(poes.max() * 1.5, 100 * _MIN_POE)
    for panel, name in zip(axes, imts, strict=True):
        panel.set(xscale="log", yscale="log", ylim=limits)
        _draw_trees(panel, rows.assign(poe=poes)[rows["imt"] == name], "level", "poe")
        format_axes(
            panel,
            escape_label(format_imt_label(name, get_component(rows))),
            f"Probability of exceedance\nin {span}" * _is_leftmost(panel),
        )
    return _add_title_and_legend(axes, rows, "lower left")


def hazard_spectra(table: pd.DataFrame, *, ax: Any = None) -> Axes | AxesArray:
    """Plot uniform hazard spectra at one site: a panel for each probability. PGA is at the left end.

    Args:
        table: One site's rows of hazard_spectra.csv: `tree`, `poe`, `period` (s; 0 for PGA) and `level` (g).
        ax: One axes for each panel. By default a new figure.

    Returns:
        The axes, or an array of them if there are several panels.

    Examples:
        >>> import pandas as pd
        >>> import seismocombo as sc
        >>> spectrum = {"tree": "composite", "poe": 0.1, "period": [0, 0.2, 1], "level": [0.3, 0.7, 0.2]}
        >>> ax = sc.plot.hazard_spectra(pd.DataFrame(spectrum))
    """
    rows = validate_single_site(
        validate_table(table, ["tree", "poe", "period", "level"], "seismocombo hazard")
    )

    def draw_spectrum(panel: Axes, spectrum: pd.DataFrame) -> None:
        _draw_trees(panel, spectrum, "period", "level", marker="o")
        panel.set_ylim(0, 1.08 * rows["level"].max() if rows["level"].max() > 0 else 1.0)

    return draw_spectral_panels(rows, draw_spectrum, "Probability", "upper right", ax)


def draw_spectral_panels(
    rows: pd.DataFrame,
    draw_panel: Callable[[Axes, pd.DataFrame], None],
    heading: str,
    legend_location: str,
    ax: Any,
) -> Axes | AxesArray:
    """Create a panel over period for each `poe` in `rows`, and call `draw_panel` with it and its rows.

    `heading` precedes the probability in each title. PGA, at period 0, is moved to the left end.
    """
    periods = rows["period"][rows["period"] > 0]
    pga_period = min(0.01, periods.min() / 2) if len(periods) else 0.01
    rows = rows.assign(period=rows["period"].where(rows["period"] > 0, pga_period))
    poes = sorted(rows["poe"].unique(), reverse=True)
    axes = _ensure_panels(ax, len(poes), sharey=True)
    for panel, poe in zip(axes, poes, strict=True):
        spectrum = rows[rows["poe"] == poe]
        panel.set(xscale="log", xlim=(rows["period"].min() / 1.3, rows["period"].max() * 1.3))
        draw_panel(panel, spectrum)
        if spectrum["level"].isna().all():
            panel.text(0.5, 0.5, "Beyond the hazard curves", ha="center", transform=panel.transAxes)
        title = f"{heading} {poe:g}"
        if "return_period" in spectrum:
            title += f" ({spectrum['return_period'].iloc[0]:,.0f} years)"
        format_axes(
            panel, "Period (s)", format_spectrum_label(get_component(rows)) * _is_leftmost(panel), title
        )
        if len(periods) < len(rows):
            ticks = [tick for tick in panel.get_xticks() if 1.9 * pga_period < tick <= panel.get_xlim()[1]]
            panel.set_xticks([pga_period, *ticks], ["PGA", *(f"{tick:g}" for tick in ticks)])
    return _add_title_and_legend(axes, rows, legend_location)


def validate_single_site(rows: pd.DataFrame) -> pd.DataFrame:
    """Check that `rows` are of one site, and return them with a `fractile` column (NaN for the mean)."""
    if len(rows.reindex(columns=["lon", "lat"]).drop_duplicates()) > 1:
        raise InputError(
            "The table holds several sites. Select the rows of one lon and lat.", code="multiple_sites"
        )
    return rows if "fractile" in rows else rows.assign(fractile=np.nan)


def _ensure_panels(ax: Any, count: int, *, sharey: bool) -> AxesArray:
    """Return `count` axes as a flat array: those in `ax`, or new ones in rows of at most four."""
    if ax is not None:
        return ensure_axes_grid(ax, 1, count).ravel()
    rows = -(-count // 4)
    axes = ensure_axes_grid(None, rows, -(-count // rows), sharey=sharey).ravel()
    for unused in axes[count:]:
        unused.remove()
    return axes[:count]


def _is_leftmost(ax: Axes) -> bool:
    subplot_spec = ax.get_subplotspec()
    return subplot_spec is None or subplot_spec.is_first_col()


def _draw_trees(ax: Axes, rows: pd.DataFrame, x: str, y: str, marker: str | None = None) -> None:
    """Draw column `y` against column `x` for each tree in `rows`: its mean or median, and fractile band."""
    for tree, tree_rows in rows.sort_values(x).groupby("tree"):
        name, color, dash = get_tree_style(tree)
        mean, fractiles = tree_rows[tree_rows["fractile"].isna()], tree_rows["fractile"].dropna()
        if len(mean):
            style: dict[str, Any] = {"color": color, "linestyle": dash, "marker": marker, "markersize": 4}
            ax.plot(mean[x], mean[y], label=f"{name}, mean", gid=tree, **style)
        elif len(median := tree_rows[tree_rows["fractile"] == 0.5]):
            ax.plot(median[x], median[y], color=color, linestyle=":", label=f"{name}, median")
        if fractiles.nunique() > 1:
            low, high = (
                tree_rows[tree_rows["fractile"] == end] for end in (fractiles.min(), fractiles.max())
            )
            # Where only the lower fractile is zero, the band extends to the bottom of the axes.
            lower = low[y].fillna(1e-30) if y == "poe" else low[y]
            label = f"{name}, {100 * fractiles.min():g}-{100 * fractiles.max():g}%"
            width = 8 if len(low) == 1 else 0
            ax.fill_between(low[x], lower, high[y], color=color, alpha=0.2, linewidth=width, label=label)


def _add_title_and_legend(axes: AxesArray, rows: pd.DataFrame, legend_location: str) -> Axes | AxesArray:
    add_legend(axes[0], legend_location)
    axes[0].set_title(format_site_title(rows, axes[0]), loc="left", fontsize=10)
    return axes[0] if len(axes) == 1 else axes


def format_site_title(rows: pd.DataFrame, ax: Axes) -> str:
    """Return the title of `ax`, preceded by the coordinates, component and damping that `rows` state."""
    site = "Longitude {lon:g}, latitude {lat:g}".format(**rows.iloc[0]) if {"lon", "lat"} <= set(rows) else ""
    dampings = rows.reindex(columns=["damping"])["damping"].dropna()
    motion = escape_label(get_component(rows) or "") + (
        f", {100 * dampings.iloc[0]:g}% damping" if len(dampings) else ""
    )
    return "\n".join(filter(None, [site, motion, ax.get_title("left")]))


def get_component(rows: pd.DataFrame) -> str | None:
    """Return the component that the hazard table `rows` states, if any."""
    return str(rows["component"].iloc[0]) if "component" in rows else None

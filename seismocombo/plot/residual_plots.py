"""Figures of residuals and their trends, from the table of `sc.residuals`."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from seismocombo.core.errors import InputError
from seismocombo.plot.figures import AxesArray, ensure_axes, ensure_axes_grid
from seismocombo.plot.record_overlay import compute_bin_means, draw_means
from seismocombo.plot.style import (
    BLACK,
    BLUE,
    add_legend,
    compute_marker_style,
    escape_label,
    format_axes,
    format_predictor_label,
    get_axis_scale,
)
from seismocombo.plot.table_selection import select_rows, validate_table

_COLUMNS = (
    "candidate",
    "imt",
    "event_id",
    "station_id",
    "total",
    "z",
    "bias",
    "event_term",
    "station_term",
    "remaining",
)
# Each term's axis label, and what one plotted point represents.
_TERMS = {
    "total": ("Total residual", "record"),
    "event_term": ("Event term", "earthquake"),
    "within": ("Within-event residual", "record"),
    "station_term": ("Station term", "station"),
    "remaining": ("Remaining residual", "record"),
}
_DEFAULT_TERMS = {"mag": "event_term", "hypo_depth": "event_term", "rrup": "within", "vs30": "station_term"}


def residuals(
    table: pd.DataFrame, *, imt: str | None = None, candidate: str | None = None, ax: Any = None
) -> AxesArray:
    """Plot six panels for one model and measure: each residual term against a predictor, and a histogram.

    Args:
        table: The table that `sc.residuals` gives, in ln units.
        imt: The measure, such as "SA(1.0)" (period in s). By default the first in the table.
        candidate: The candidate's name, or "composite". By default the first in the table.
        ax: Six axes to draw on. By default a new figure.

    Returns:
        An array of 2 x 3 axes.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> table = sc.residuals(records, "BooreEtAl2014", "PGA")
        >>> sc.plot.residuals(table).shape
        (2, 3)
    """
    rows = _select_model_rows(table, imt, candidate)
    axes = ensure_axes_grid(ax, 2, 3)
    for panel, against in zip(axes.flat, _DEFAULT_TERMS, strict=False):
        residual_trend(rows, against=against, ax=panel).set_title("", loc="left")
    residual_trend(rows, against="rrup", term="remaining", ax=axes[1, 1]).set_title("", loc="left")
    residual_distribution(rows, ax=axes[1, 2]).set_title("", loc="left")
    axes[0, 0].figure.suptitle(_format_title(rows), fontsize=10)
    return axes


def residual_trend(
    table: pd.DataFrame,
    *,
    against: str = "rrup",
    term: str | None = None,
    imt: str | None = None,
    candidate: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot one `term` of the residuals against a predictor, with its binned mean and standard deviation.

    Args:
        table: The table that `sc.residuals` gives, in ln units.
        against: "mag", "rrup" (km), "hypo_depth" (km) or "vs30" (m/s).
        term: "total", "event_term", "within", "station_term" or "remaining". By default the one that suits
            `against`.
        imt: The measure, such as "SA(1.0)" (period in s). By default the first in the table.
        candidate: The candidate's name, or "composite". By default the first in the table.
        ax: The axes to draw on. By default a new figure.

    Returns:
        The axes.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> table = sc.residuals(records, "BooreEtAl2014", "PGA")
        >>> ax = sc.plot.residual_trend(table, against="vs30")
    """
    if against not in _DEFAULT_TERMS:
        raise InputError(
            "Residuals cannot be drawn against {against!r}. Choose from {choices}.",
            code="unknown_x_axis",
            against=against,
            choices=", ".join(_DEFAULT_TERMS),
        )
    term = term or _DEFAULT_TERMS[against]
    if term not in _TERMS:
        raise InputError(
            "{term!r} is not a term of the residuals. Choose from {choices}.",
            code="unknown_residual_term",
            term=term,
            choices=", ".join(_TERMS),
        )
    rows = _select_model_rows(table, imt, candidate)
    points = rows.assign(within=rows["station_term"] + rows["remaining"])
    if term == "station_term" and (rows["station_id"].isna().all() or not rows["station_term"].any()):
        term = "within"
    label, point_noun = _TERMS[term]
    if key := {"earthquake": "event_id", "station": "station_id"}.get(point_noun):
        points = points.groupby(key, observed=True)[[against, term]].median()
    is_log = get_axis_scale(against) == "log"
    x, y = points[against].clip(lower=1.0 if is_log else None).to_numpy(float), points[term].to_numpy(float)
    ax = ensure_axes(ax)
    ax.set_xscale(get_axis_scale(against))
    ax.axhline(0.0, color=BLACK, linewidth=0.8)
    ax.plot(x, y, color=BLUE, gid="points", **compute_marker_style(len(x)))
    ax.plot([], [], "o", color=BLUE, markersize=3, label=f"{len(x):,} {point_noun}{'s' * (len(x) != 1)}")
    if len(means := compute_bin_means(x, y, log=is_log)):
        ax.vlines(
            means["x"],
            means["mean"] - means["std"],
            means["mean"] + means["std"],
            color=BLACK,
            linewidth=1,
            zorder=5,
        )
        draw_means(ax, means["x"], means["mean"], "Mean ± s.d.")
    y_limit = max(1.3 * np.abs(y).max(), 0.5)
    ax.set_ylim(-y_limit, y_limit)
    add_legend(ax, "lower center", ncols=2, columnspacing=0.8, handletextpad=0.2)
    return format_axes(ax, format_predictor_label(against), f"{label} (ln units)", _format_title(rows))


def residual_distribution(
    table: pd.DataFrame, *, imt: str | None = None, candidate: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot a histogram of total residuals over the model's sigma, with the standard normal density.

    Args:
        table: The table that `sc.residuals` gives, in ln units.
        imt: The measure, such as "SA(1.0)" (period in s). By default the first in the table.
        candidate: The candidate's name, or "composite". By default the first in the table.
        ax: The axes to draw on. By default a new figure.

    Returns:
        The axes.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> table = sc.residuals(records, "BooreEtAl2014", "PGA")
        >>> ax = sc.plot.residual_distribution(table)
    """
    rows = _select_model_rows(table, imt, candidate)
    z = rows["z"].dropna().to_numpy(float)
    ax = ensure_axes(ax)
    x_limit = max(4.0, np.abs(z).max(initial=0.0))
    if len(z):
        density, edges = np.histogram(
            z, int(np.clip(2 * np.sqrt(len(z)), 12, 60)), (-x_limit, x_limit), density=True
        )
        ax.stairs(
            density,
            edges,
            fill=True,
            color=BLUE,
            alpha=0.6,
            label=f"Mean {z.mean():z.2f}, s.d. {z.std():.2f}",
        )
    x = np.linspace(-x_limit, x_limit, 200)
    ax.plot(x, np.exp(-0.5 * x**2) / np.sqrt(2 * np.pi), color=BLACK, linewidth=1.4, label="Standard normal")
    ax.set_ylim(0, 1.2 * ax.get_ylim()[1])
    add_legend(ax, "upper left")
    return format_axes(ax, "Total residual / sigma", "Density", _format_title(rows))


def _select_model_rows(table: pd.DataFrame, imt: str | None, candidate: str | None) -> pd.DataFrame:
    """Select the rows of `table` for one `imt` and one `candidate`; by default, the first of each."""
    rows = validate_table(table, [*_COLUMNS, *_DEFAULT_TERMS], "sc.residuals", imt)
    return select_rows(select_rows(rows, "imt"), "candidate", candidate)


def _format_title(rows: pd.DataFrame) -> str:
    first = rows.iloc[0]
    return f"{first['imt']}, {escape_label(first['candidate'])}; bias {first['bias']:+z.2f} ln units"

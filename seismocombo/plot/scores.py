"""Figures of scores: the ranking of candidates, their localised errors, and held-out error."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from seismocombo.core.errors import InputError
from seismocombo.model.composite import Composite
from seismocombo.plot.figures import ensure_axes
from seismocombo.plot.heatmap import set_row_labels
from seismocombo.plot.style import (
    BLACK,
    BLUE,
    GREY,
    SMALL_FONT_SIZE,
    VERMILION,
    add_legend,
    format_axes,
    format_predictor_label,
    get_axis_scale,
)
from seismocombo.plot.table_selection import select_rows, validate_table

_SCORE_LABELS = {
    "llh": "LLH (bits; less is better)",
    "multivariate_llh": "Multivariate log score (less is better)",
    "lh": "Median LH (0.5 is ideal)",
    "edr": "EDR (less is better)",
    "stochastic_area": "Stochastic area (less is better)",
    "error": "Generalisation error (less is better)",
    "mean_z": "Mean normalised residual (0 is ideal)",
}
_METHOD_LABELS = {
    "composite_at_stations": "Composite with station terms",
    "nonergodic": "Non-ergodic composite",
    "best_single_at_stations": "Best single with station terms",
    "best_single": "Best single candidate",
    "best_recalibrated": "Best single, recalibrated",
    "llh_weights": "LLH weights",
    "bayesian_average": "Bayesian average",
    "regression": "Plain regression",
}
_RATIO_LABEL = "Squared error / best single candidate's"
# A larger ratio is annotated but lies outside the axes, so that it does not compress the others.
_MAX_PLOTTED_RATIO = 1.6
_MAX_TICKS = 28


def format_method_name(method: str) -> str:
    """Return the display name of `method`, a value in the `method` column of `sc.validate`."""
    return _METHOD_LABELS.get(method, method.replace("_", " ").capitalize())


def ranking(
    table: pd.DataFrame, *, imt: str | None = None, score: str = "llh", ax: Axes | None = None
) -> Axes:
    """Plot the candidates of `sc.assess` by `score`, best at the top, with 90% intervals over earthquakes.

    Args:
        table: The table that `sc.assess` gives.
        imt: The measure, such as "SA(1.0)" (period in s). By default the first in the table.
        score: "llh" or "multivariate_llh" (bits), "lh", "edr", "stochastic_area", "error" or "mean_z".
        ax: The axes to draw on. By default a new figure.

    Returns:
        The axes.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> pool = ["BooreEtAl2014", "ChiouYoungs2014"]
        >>> ax = sc.plot.ranking(sc.assess(records, pool, "PGA"), score="edr")
    """
    if score not in _SCORE_LABELS:
        raise InputError(
            "{score!r} is not a score to rank by. Choose from {choices}.",
            code="unknown_score",
            score=score,
            choices=", ".join(_SCORE_LABELS),
        )
    rows = select_rows(validate_table(table, ["candidate", "imt", "records", score], "sc.assess", imt), "imt")
    loss = (rows[score] - {"lh": 0.5}.get(score, 0.0)).abs() if score in ("lh", "mean_z") else rows[score]
    rows = rows.iloc[np.argsort(loss.to_numpy(float), kind="stable")]
    ax = ensure_axes(ax, rows=len(rows))
    positions = np.arange(len(rows)) + 0.5
    low, high = rows.reindex(columns=[f"{score}_low", f"{score}_high"]).to_numpy(float).T
    ax.hlines(positions, low, high, color=BLUE, linewidth=2, alpha=0.5)
    ax.plot(rows[score], positions, "o", color=BLUE, markersize=5, gid="scores")
    for position in positions[rows[score].isna()]:
        ax.text(
            0.02,
            position,
            "no score",
            va="center",
            fontsize=SMALL_FONT_SIZE,
            transform=ax.get_yaxis_transform(),
        )
    set_row_labels(ax, rows["candidate"])
    title = f"{rows['imt'].iloc[0]}, {rows['records'].iloc[0]:,} records"
    return format_axes(ax, _SCORE_LABELS[score], "", title + ", 90% intervals" * bool(np.isfinite(low).any()))


def localised_error(
    table: pd.DataFrame, *, against: str = "rrup", imt: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot each candidate's error along a predictor, relative to the lowest (Xu 2004, equation 2.21).

    Args:
        table: The table that `sc.localised_errors` gives.
        against: "mag", "rrup" (km), "hypo_depth" (km) or "vs30" (m/s).
        imt: The measure, such as "SA(1.0)" (period in s). By default the first in the table.
        ax: The axes to draw on. By default a new figure.

    Returns:
        The axes.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> pool = ["BooreEtAl2014", "ChiouYoungs2014"]
        >>> ax = sc.plot.localised_error(sc.localised_errors(records, pool, "PGA"), against="vs30")
    """
    rows = validate_table(
        table, ["imt", "candidate", "predictor", "value", "error"], "sc.localised_errors", imt
    )
    rows = select_rows(select_rows(rows, "imt"), "predictor", against)
    errors = rows.pivot(index="candidate", columns="value", values="error")
    ratios = errors / errors.min()
    ratios = ratios.loc[ratios.mean(axis=1).sort_values(kind="stable").index]
    ax = ensure_axes(ax, rows=len(ratios))
    ax.set_xscale(get_axis_scale(against))
    x = ratios.columns.to_numpy(float)
    edges = np.r_[x[0], (x[1:] + x[:-1]) / 2, x[-1]] if len(x) > 1 else x * [0.95, 1.05] + [0, 0.01]
    mesh = ax.pcolormesh(edges, np.arange(len(ratios) + 1), ratios, cmap="Blues_r", vmin=1.0, vmax=2.0)
    ax.figure.colorbar(mesh, ax=ax, extend="max", label="Error / least error there")
    row, column = np.nonzero(ratios.to_numpy() == 1)
    ax.plot((edges[column] + edges[column + 1]) / 2, row + 0.5, "o", color="white", markersize=3, gid="best")
    ax.set_facecolor("#D8D8D8")
    set_row_labels(ax, ratios.index)
    return format_axes(
        ax, format_predictor_label(against), "", f"{rows['imt'].iloc[0]}; dots mark the best", grid=None
    )


def held_out(scores: Any, *, imt: str = "all", ax: Axes | None = None) -> Axes:
    """Plot the error of the composite and its baselines on records left out of the fit.

    Args:
        scores: The table that `sc.validate` gives, or a composite that carries one.
        imt: One measure, or "all" for all of them together.
        ax: The axes to draw on. By default a new figure.

    Returns:
        The axes, with each squared error as a ratio to the best single candidate's.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where=["mag >= 4.9", "rrup <= 60"])
        >>> pool = ["BooreEtAl2014", "ChiouYoungs2014"]
        >>> scores = sc.validate(records, pool, sc.Recipe(imts=["PGA"]))
        >>> ax = sc.plot.held_out(scores)
    """
    rows = _select_scores(scores, imt).dropna(subset="mse_ratio").sort_values("mse_ratio", kind="stable")
    ax = ensure_axes(ax, rows=len(rows))
    positions = np.arange(len(rows)) + 0.5
    colors = [
        VERMILION if method.startswith(("composite", "nonergodic")) else BLUE for method in rows["method"]
    ]
    ax.axvline(1.0, color=BLACK, linewidth=0.8)
    ax.hlines(positions, rows["ratio_low"], rows["ratio_high"], colors=colors, linewidth=2, alpha=0.5)
    ax.scatter(rows["mse_ratio"], positions, s=30, c=colors, zorder=3, gid="ratios")
    for position, ratio in zip(positions, rows["mse_ratio"], strict=True):
        ax.text(1.02, position, f"{ratio:.3f}", va="center", fontsize=9, transform=ax.get_yaxis_transform())
    composite_ratio = rows["mse_ratio"][rows["method"] == "composite"]
    ratios = rows[["mse_ratio", "ratio_low", "ratio_high"]].to_numpy(float)
    right = min(np.nanmax(ratios, initial=1.0), max([_MAX_PLOTTED_RATIO, *(1.1 * composite_ratio)]))
    ax.set_xlim(np.nanmin(ratios, initial=1.0) - 0.03, right + 0.03)
    set_row_labels(ax, map(format_method_name, rows["method"]))
    measure = "All measures" if imt == "all" else _select_scores(scores, imt)["imt"].iloc[0]
    return format_axes(
        ax, _RATIO_LABEL, "", measure + ", 90% intervals" * bool(rows["ratio_low"].notna().any())
    )


def held_out_by_measure(scores: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the composite's held-out error at each intensity measure, with that of LLH weights.

    Args:
        scores: The table that `sc.validate` gives, or a composite that carries one.
        ax: The axes to draw on. By default a new figure.

    Returns:
        The axes, with each squared error as a ratio to the best single candidate's.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where=["mag >= 4.9", "rrup <= 60"])
        >>> pool = ["BooreEtAl2014", "ChiouYoungs2014"]
        >>> scores = sc.validate(records, pool, sc.Recipe(imts=["PGA"]))
        >>> ax = sc.plot.held_out_by_measure(scores)
    """
    rows = _select_scores(scores, None).query("imt != 'all'")
    ax = ensure_axes(ax)
    ax.axhline(1.0, color=BLACK, linewidth=0.8, label=format_method_name("best_single"))
    composite, baseline = (rows[rows["method"] == method] for method in ("composite", "llh_weights"))
    positions = np.arange(len(composite))
    ax.vlines(
        positions, composite["ratio_low"], composite["ratio_high"], color=VERMILION, linewidth=2, alpha=0.5
    )
    ax.plot(
        positions, composite["mse_ratio"], "o", color=VERMILION, label="Composite, 90% interval", gid="ratios"
    )
    ax.plot(
        np.arange(len(baseline)),
        baseline["mse_ratio"],
        "x",
        color=GREY,
        label=format_method_name("llh_weights"),
    )
    tick_step = 1 + len(composite) // _MAX_TICKS
    ax.set_xticks(positions[::tick_step], composite["imt"][::tick_step], rotation=90 * (len(composite) > 6))
    ax.set_xlim(-0.7, len(composite) - 0.3)
    ax.margins(y=0.2)
    add_legend(ax, "upper center", ncols=3, columnspacing=1.0)
    return format_axes(ax, "", _RATIO_LABEL, "Each measure", grid="y")


def _select_scores(scores: Any, imt: str | None) -> pd.DataFrame:
    """Return the validation table in `scores` (a table or a composite), or its rows of `imt`."""
    table = scores.validation if isinstance(scores, Composite) else scores
    return validate_table(
        table, ["imt", "method", "mse_ratio", "ratio_low", "ratio_high"], "sc.validate", imt
    )

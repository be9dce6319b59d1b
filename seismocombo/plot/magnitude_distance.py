"""Figures over magnitude and distance: the coverage of the records, and the composite's sigma_mu."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from seismocombo.core.arrays import Bools, Floats
from seismocombo.core.errors import InputError
from seismocombo.core.imts import normalize_imts
from seismocombo.plot.figures import ensure_axes
from seismocombo.plot.plot_data import ModelLike, PlotData, format_scenario, require_composite
from seismocombo.plot.scaling import parse_distance_metric
from seismocombo.plot.style import (
    BLACK,
    BLUE,
    add_legend,
    compute_marker_style,
    format_axes,
    format_motion_name,
    format_predictor_label,
)
from seismocombo.records import RecordsLike, read_flatfile

# In km. Shorter distances are drawn here, because a logarithmic axis has no zero.
MIN_PLOTTED_DISTANCE = 0.5


def coverage(
    records: RecordsLike, *, imt: str | None = None, distance: str = "rrup", ax: Axes | None = None
) -> Axes:
    """Plot each record's magnitude against its distance.

    Args:
        records: A table of records, or anything that `read_flatfile` takes.
        imt: Draw only the records that are usable for this measure.
        distance: The distance metric (km) of the x axis: "rjb", "rrup", "rhypo" or "repi".
        ax: The axes to draw on. By default a new figure.

    Returns:
        The axes.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> ax = sc.plot.coverage(records, imt="SA(1.0)")
    """
    table, distance_metric = read_flatfile(records), parse_distance_metric(distance)
    required = ["mag", distance_metric, *normalize_imts(imt or [])]
    is_usable = table.reindex(columns=required).notna().all(axis=1)
    if not is_usable.any():
        raise InputError(
            "No record has all of {columns}. Choose another measure or distance.",
            code="no_usable_records",
            columns=", ".join(required),
        )
    return draw_coverage(ensure_axes(ax), table[is_usable], distance_metric, required[-1] if imt else None)


def draw_coverage(ax: Axes, table: pd.DataFrame, distance_metric: str, imt: str | None) -> Axes:
    """Draw the magnitude of each row of `table` against `distance_metric`. `imt` is only for the title."""
    ax.set_xscale("log")
    ax.plot(
        table[distance_metric].clip(lower=MIN_PLOTTED_DISTANCE),
        table["mag"],
        color=BLUE,
        gid="records",
        **compute_marker_style(len(table) // 3),
    )
    title = f"{len(table):,} records"
    if "event_id" in table:
        event_count = table["event_id"].nunique()
        title += f" of {event_count:,} earthquake{'s' * (event_count != 1)}"
    title += f" with {imt}" * bool(imt)
    return format_axes(ax, format_predictor_label(distance_metric), format_predictor_label("mag"), title)


def uncertainty_map(
    model: ModelLike, *, imt: str | None = None, ax: Axes | None = None, **scenario: Any
) -> Axes:
    """Plot the epistemic sigma_mu over magnitude and distance, with the boundary of the records' support.

    Args:
        model: A composite.
        imt: The measure, such as "SA(1.0)" (period in s). By default PGA, if there is one.
        ax: The axes to draw on. By default a new figure.
        **scenario: Predictors to hold fixed, one value each, such as vs30=400 (m/s) or rake=90 (degrees).
            Distances and depths are in km. The rest take typical values.

    Returns:
        The axes, with sigma_mu in ln units over Rjb in km.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> pool = ["BooreEtAl2014", "ChiouYoungs2014"]
        >>> model = sc.combine(records, pool, sc.Recipe(imts=["PGA"]))
        >>> ax = sc.plot.uncertainty_map(model, vs30=400)
    """
    composite = require_composite(model, "uncertainty")
    plot_data = PlotData.from_model(composite)
    name, fixed_scenario = plot_data.resolve_imt(imt), plot_data.resolve_scenario(scenario, at_distance=False)
    mag, rjb = plot_data.build_magnitude_distance_grid(
        float(np.clip(composite.equation.distance_range[1], 10.0, 500.0))
    )
    scenarios = plot_data.build_scenarios(**{**fixed_scenario, "mag": mag, "rjb": rjb})
    ax = ensure_axes(ax)
    ax.set_xscale("log")
    sigma_mu = composite.equation.evaluate(scenarios, [name])["sigma_mu"].reshape(mag.shape)
    # The 95% quantile keeps one extreme corner from dominating the colour scale.
    levels = MaxNLocator(12).tick_values(0.0, max(np.quantile(sigma_mu, 0.95), 0.05))
    mesh = ax.contourf(rjb, mag, sigma_mu, levels, cmap="YlOrBr", extend="max")
    ax.figure.colorbar(mesh, ax=ax, label="sigma_mu (ln units)")
    draw_support_boundary(
        ax, rjb, mag, composite.equation.is_outside_data(scenarios, [name]).reshape(mag.shape)
    )
    title = (
        f"{format_motion_name(name, plot_data.component)}, {format_scenario(fixed_scenario, without=['mag'])}"
    )
    return format_axes(ax, format_predictor_label("rjb"), format_predictor_label("mag"), title, grid=None)


def draw_support_boundary(ax: Axes, rjb: Floats, mag: Floats, is_outside: Bools) -> None:
    """Draw the contour of `is_outside` on the grid `rjb`, `mag`, and add the legend."""
    if not is_outside.all():
        ax.contour(rjb, mag, np.where(is_outside, 1.0, 0.0), [0.5], colors=BLACK, linewidths=1.2)
    label = "All beyond the records" if is_outside.all() else "Edge of the records"
    ax.plot([], [], color=BLACK, linewidth=1.2, label=label)
    add_legend(ax, "upper left")

"""The figures of a comparison: ratios, standard deviations, and maps of the non-ergodic terms."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator

from seismocombo.core.imts import get_period
from seismocombo.model.terms.nonergodic.posterior import PARTS
from seismocombo.plot.map_region import format_map_axes
from seismocombo.plot.nonergodic_maps import MapData, draw_color_grid
from seismocombo.plot.style import (
    BLACK,
    PALETTE,
    add_legend,
    escape_label,
    format_axes,
    format_predictor_label,
    get_axis_scale,
)
from seismocombo.report.html.images import create_axes
from seismocombo.review.aligned_models import AlignedModels

Figures = Iterator[tuple[Axes, str]]

_POINT_COUNT = 40
_MIN_RATIO_LIMIT, _MIN_COLOR_LIMIT = 1.25, 0.2
_MAX_EVENLY_TICKED_RATIO = 2.5
_AXIS_NAMES = {"mag": "magnitude", "rjb": "distance", "period": "period"}
_FIXED_LABELS = {"mag": "M {:g}", "rjb": "Rjb {:g} km"}


def tabulate_curves(aligned: AlignedModels) -> list[tuple[str, str, pd.DataFrame]]:
    """Evaluate `aligned` along each axis. Each item is the x column, the measure or "SA", and the table."""
    design, imts = aligned.plot_data.design, aligned.displayed_imts
    mags = sorted({mag for mag, _ in design.scenarios}, reverse=True)
    tables = {
        "mag": aligned.build_scenario_table(
            np.linspace(*design.magnitude_range, _POINT_COUNT), design.distances
        ),
        "rjb": aligned.build_scenario_table(mags, np.geomspace(1, design.max_distance, _POINT_COUNT)),
    }
    curves = [
        (axis, str(imt), rows)
        for axis, table in tables.items()
        for imt, rows in aligned.tabulate_predictions(table, imts).groupby("imt", sort=False)
    ]
    if len(spectral := [imt for imt in aligned.imts if get_period(imt)]) > 1:
        rows = aligned.tabulate_predictions(
            aligned.build_scenario_table(mags, design.distances[:1]), spectral
        )
        curves.append(("period", "SA", rows.assign(period=rows["imt"].map(get_period))))
    return curves


def draw_ratios(aligned: AlignedModels, curves: list[tuple[str, str, pd.DataFrame]]) -> Figures:
    """Draw the ratio of each model of `aligned` to the reference, along each of `curves`, on one scale."""
    largest = max(np.abs(np.log(rows["ratio"])).max() for *_, rows in curves)
    limit = max(np.exp(1.1 * largest), _MIN_RATIO_LIMIT)
    for axis, measure, rows in curves:
        ax = create_axes(small=True)
        ax.axhline(1, color=BLACK, linewidth=0.8)
        ax.set(yscale="log", ylim=(1 / limit, limit))
        _draw_curves(ax, aligned, rows[rows["model"] != aligned.reference_name], axis, "ratio", measure)
        if limit < _MAX_EVENLY_TICKED_RATIO:
            ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        yield ax, f"Ratio of the medians of {measure} against {_AXIS_NAMES[axis]}."


def draw_deviations(aligned: AlignedModels, curves: list[tuple[str, str, pd.DataFrame]]) -> Figures:
    """Draw sigma and sigma_mu of each model of `aligned`, along the first of `curves` on each axis."""
    first_curves = {axis: (measure, rows) for axis, measure, rows in reversed(curves)}
    for output in ("sigma", "sigma_mu"):
        for axis, (measure, rows) in reversed(first_curves.items()):
            ax = create_axes(small=True)
            ax.set_ylim(0, 1.15 * rows[output].max())
            _draw_curves(ax, aligned, rows, axis, output, measure)
            yield ax, f"{output.capitalize()} of {measure} against {_AXIS_NAMES[axis]}."


def _draw_curves(
    ax: Axes, aligned: AlignedModels, rows: pd.DataFrame, axis: str, output: str, measure: str
) -> None:
    """Draw `output` of `rows` against `axis`: a colour for each model and a dash for each fixed value."""
    varied = "rjb" if axis == "mag" else "mag"
    for index, name in enumerate(aligned.models):
        color = PALETTE[(index - 1) % len(PALETTE)] if index else BLACK
        for dash, (value, curve) in zip(
            ("-", "--"), rows[rows["model"] == name].groupby(varied, sort=False), strict=False
        ):
            label = f"{escape_label(name, 22)}, {_FIXED_LABELS[varied].format(value)}"
            ax.plot(curve[axis], curve[output], dash, color=color, label=label)
    ax.set_xscale(get_axis_scale(axis))
    add_legend(ax, "best", fontsize=7)
    fixed = f", {_FIXED_LABELS['rjb'].format(rows['rjb'].iloc[0])}" if axis == "period" else ""
    format_axes(
        ax,
        "Period (s)" if axis == "period" else format_predictor_label(axis),
        f"Ratio to {escape_label(aligned.reference_name, 22)}"
        if output == "ratio"
        else f"{output} (ln units)",
        measure + fixed,
    )


def draw_term_maps(aligned: AlignedModels) -> Figures:
    """Map each term of the models of `aligned` that have them, and its change from the first of those.

    A term's maps share their extent, scenario and colour scale.
    """
    models = {name: model for name, model in aligned.models.items() if model.equation.has_nonergodic_terms}
    if not models:
        return
    first_name, imt = next(iter(models)), aligned.displayed_imts[0]
    first = MapData.from_model(models[first_name], imt, {})
    for part in PARTS:
        lon, lat, locations = first.build_term_grid(part)
        terms = {
            name: replace(first, model=model).predict(**locations)[f"{part}_term"].to_numpy()
            for name, model in models.items()
        }
        limit = max(float(np.quantile(np.abs(list(terms.values())), 0.99)), _MIN_COLOR_LIMIT)
        color_options: dict[str, Any] = {"cmap": "RdBu_r", "norm": Normalize(-limit, limit)}
        panels = [(f"{part.capitalize()} term", f"of {name}", values) for name, values in terms.items()]
        panels += [
            (f"Change in the {part} term", f"from {first_name} to {name}", values - terms[first_name])
            for name, values in terms.items()
            if name != first_name
        ]
        for heading, subject, values in panels:
            ax = create_axes(small=True, left=0.65, right=0.5, title_lines=2, fixed_aspect=True)
            draw_color_grid(ax, lon, lat, values, "ln units", **color_options)
            first.draw_locations(ax, first.region.sources if part == "source" else first.region.sites)
            if part == "path":
                first.draw_source(ax)
            format_map_axes(ax, lon, lat, f"{heading}\n{escape_label(subject)}")
            ax.locator_params(axis="x", nbins=3)
            yield ax, f"{heading} {subject}, at {imt} and M {first.scenario['mag']:g}."

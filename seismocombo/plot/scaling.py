"""Median ground motion against distance, magnitude or Vs30."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from seismocombo.core.arrays import Floats, Scenarios
from seismocombo.core.columns import DISTANCES
from seismocombo.core.errors import InputError
from seismocombo.core.imts import get_imt_type, normalize_imts
from seismocombo.plot.curves import (
    CandidateStyle,
    compute_amplitudes,
    draw_candidates,
    draw_composite,
    has_named_candidates,
)
from seismocombo.plot.figures import AxesArray, ensure_axes, ensure_axes_grid
from seismocombo.plot.plot_data import ModelLike, PlotData
from seismocombo.plot.record_overlay import draw_records
from seismocombo.plot.style import (
    SMALL_FONT_SIZE,
    add_legend,
    format_axes,
    format_imt_label,
    format_predictor_label,
    get_axis_scale,
)
from seismocombo.records import RecordsLike

_CURVE_POINT_COUNT = 90
_MAX_PANELS = 36
# In ln units. The y axis extends at most this far beyond the central curve to include a candidate.
_MAX_CANDIDATE_OFFSET = 3.0


def attenuation(
    model: ModelLike,
    records: RecordsLike | None = None,
    *,
    imt: str | None = None,
    distance: str = "rjb",
    adjust: bool = True,
    candidates: CandidateStyle = "named",
    ax: Axes | None = None,
    component: str | None = None,
    damping: float | None = None,
    **scenario: Any,
) -> Axes:
    """Plot the median against distance, with the candidates, both bands and records of similar magnitude.

    Args:
        model: A composite, or candidates alone as `load_candidates` takes them.
        records: Records to draw beside the curves, as `read_flatfile` takes them.
        imt: The measure, such as "SA(1.0)" (period in s). By default PGA, if there is one.
        distance: The distance metric (km) of the x axis: "rjb", "rrup", "rhypo" or "repi".
        adjust: Scale the records to the scenario. False draws a narrower bin of them as recorded.
        candidates: How to draw the candidates: "named", "grey" or "hidden".
        ax: The axes to draw on. By default a new figure.
        component: The horizontal component to convert the curves to, such as "RotD100".
        damping: The damping of SA, as a fraction of critical. By default 0.05.
        **scenario: Predictors to hold fixed, one value each, such as mag=7, vs30=400 (m/s) or rake=90
            (degrees). Distances and depths are in km. The rest take typical values.

    Returns:
        The axes, with the median in the measure's unit.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> pool = ["BooreEtAl2014", "ChiouYoungs2014"]
        >>> ax = sc.plot.attenuation(pool, records, mag=7.1, vs30=400)
        >>> ax.get_ylabel()
        'PGA (g)'
    """
    return draw_curves(
        PlotData.from_model(model, records).with_conversion(component, damping),
        imt,
        parse_distance_metric(distance),
        scenario,
        adjust,
        candidates,
        ax,
    )


def magnitude_scaling(
    model: ModelLike,
    records: RecordsLike | None = None,
    *,
    imt: str | None = None,
    adjust: bool = True,
    candidates: CandidateStyle = "named",
    ax: Axes | None = None,
    component: str | None = None,
    damping: float | None = None,
    **scenario: Any,
) -> Axes:
    """Plot the median against magnitude at one distance: Rjb 20 km unless `scenario` gives another.

    Args:
        model: A composite, or candidates alone as `load_candidates` takes them.
        records: Records to draw beside the curves, as `read_flatfile` takes them.
        imt: The measure, such as "SA(1.0)" (period in s). By default PGA, if there is one.
        adjust: Scale the records to the scenario. False draws a narrower bin of them as recorded.
        candidates: How to draw the candidates: "named", "grey" or "hidden".
        ax: The axes to draw on. By default a new figure.
        component: The horizontal component to convert the curves to, such as "RotD100".
        damping: The damping of SA, as a fraction of critical. By default 0.05.
        **scenario: Predictors to hold fixed, one value each, such as rjb=5, vs30=400 (m/s) or rake=90
            (degrees). Distances and depths are in km. The rest take typical values.

    Returns:
        The axes, with the median in the measure's unit.

    Examples:
        >>> import seismocombo as sc
        >>> pool = ["BooreEtAl2014", "ChiouYoungs2014"]
        >>> ax = sc.plot.magnitude_scaling(pool, imt="SA(1.0)", rjb=10)
    """
    return draw_curves(
        PlotData.from_model(model, records).with_conversion(component, damping),
        imt,
        "mag",
        scenario,
        adjust,
        candidates,
        ax,
    )


def vs30_scaling(
    model: ModelLike,
    records: RecordsLike | None = None,
    *,
    imt: str | None = None,
    adjust: bool = True,
    candidates: CandidateStyle = "named",
    ax: Axes | None = None,
    component: str | None = None,
    damping: float | None = None,
    **scenario: Any,
) -> Axes:
    """Plot the median against Vs30 (m/s) at one magnitude and distance.

    Args:
        model: A composite, or candidates alone as `load_candidates` takes them.
        records: Records to draw beside the curves, as `read_flatfile` takes them.
        imt: The measure, such as "SA(1.0)" (period in s). By default PGA, if there is one.
        adjust: Scale the records to the scenario. False draws a narrower bin of them as recorded.
        candidates: How to draw the candidates: "named", "grey" or "hidden".
        ax: The axes to draw on. By default a new figure.
        component: The horizontal component to convert the curves to, such as "RotD100".
        damping: The damping of SA, as a fraction of critical. By default 0.05.
        **scenario: Predictors to hold fixed, one value each, such as mag=7, rjb=10 or rake=90 (degrees).
            Distances and depths are in km. The rest take typical values.

    Returns:
        The axes, with the median in the measure's unit.

    Examples:
        >>> import seismocombo as sc
        >>> pool = ["BooreEtAl2014", "ChiouYoungs2014"]
        >>> ax = sc.plot.vs30_scaling(pool, mag=7, rjb=10)
    """
    return draw_curves(
        PlotData.from_model(model, records).with_conversion(component, damping),
        imt,
        "vs30",
        scenario,
        adjust,
        candidates,
        ax,
    )


def trellis(
    model: ModelLike,
    records: RecordsLike | None = None,
    *,
    imts: str | Sequence[str] | None = None,
    mags: Sequence[float] | None = None,
    distance: str = "rjb",
    adjust: bool = True,
    candidates: CandidateStyle = "named",
    ax: Any = None,
    component: str | None = None,
    damping: float | None = None,
    **scenario: Any,
) -> AxesArray:
    """Plot attenuation curves in a grid: a row for each of `imts`, a column for each of `mags`.

    Args:
        model: A composite, or candidates alone as `load_candidates` takes them.
        records: Records to draw beside the curves, as `read_flatfile` takes them.
        imts: The measures. By default PGA and the periods nearest 0.2 s and 1 s.
        mags: The moment magnitudes. By default four that suit the tectonic region.
        distance: The distance metric (km) of the x axis: "rjb", "rrup", "rhypo" or "repi".
        adjust: Scale the records to the scenario. False draws a narrower bin of them as recorded.
        candidates: How to draw the candidates: "named", "grey" or "hidden".
        ax: One axes for each panel. By default a new figure.
        component: The horizontal component to convert the curves to, such as "RotD100".
        damping: The damping of SA, as a fraction of critical. By default 0.05.
        **scenario: Predictors to hold fixed, one value each, such as vs30=400 (m/s) or rake=90 (degrees).
            Distances and depths are in km. The rest take typical values.

    Returns:
        An array of axes (measure, magnitude), with medians in the measure's unit.

    Examples:
        >>> import seismocombo as sc
        >>> pool = ["BooreEtAl2014", "ChiouYoungs2014"]
        >>> sc.plot.trellis(pool, imts=["PGA"], mags=[5, 7]).shape
        (1, 2)
    """
    plot_data, x_predictor = (
        PlotData.from_model(model, records).with_conversion(component, damping),
        parse_distance_metric(distance),
    )
    if "mag" in scenario:
        raise InputError(
            "A trellis has a column for each magnitude. Give them as mags=[5, 6, 7].",
            code="trellis_mag_fixed",
        )
    fixed_scenario = plot_data.resolve_scenario(scenario, at_distance=False)
    names = (
        plot_data.representative_imts
        if imts is None
        else [plot_data.resolve_imt(imt) for imt in normalize_imts(imts)]
    )
    magnitudes = np.ravel(plot_data.design.magnitude_steps if mags is None else mags)
    if not 0 < len(names) * len(magnitudes) <= _MAX_PANELS:
        raise InputError(
            "A trellis has 1 to {max_count} panels; `imts` and `mags` give {count}.",
            code="invalid_panel_count",
            max_count=_MAX_PANELS,
            count=len(names) * len(magnitudes),
        )
    axes = ensure_axes_grid(ax, len(names), len(magnitudes), wide=True, sharex=True, sharey="row")
    for row, imt in zip(axes, names, strict=True):
        limits = [
            _draw_panel(
                panel, plot_data, imt, x_predictor, {**fixed_scenario, "mag": mag}, adjust, candidates
            )
            for panel, mag in zip(row, magnitudes, strict=True)
        ]
        for panel, mag in zip(row, magnitudes, strict=True):
            panel.set_ylim(np.min(limits), np.max(limits))
            format_axes(
                panel,
                format_predictor_label(x_predictor),
                format_imt_label(imt, plot_data.component),
                f"{imt}, M {mag:g}",
            ).label_outer()
    _add_trellis_legend(axes, plot_data.format_title(fixed_scenario, without=["mag"]))
    return axes


def parse_distance_metric(distance: str) -> str:
    """Return the column name of the metric `distance`, which may be in any case."""
    if distance.lower() not in DISTANCES:
        raise InputError(
            "{distance!r} is not a distance. Choose from {choices}.",
            code="unknown_distance_metric",
            distance=distance,
            choices=", ".join(DISTANCES),
        )
    return distance.lower()


def build_sweep(plot_data: PlotData, x_predictor: str, fixed_scenario: Mapping[str, Any]) -> Scenarios:
    """Build scenarios that vary `x_predictor` over the design range and the records, at `fixed_scenario`."""
    design = plot_data.design
    low, high = {"mag": design.magnitude_range, "vs30": (150.0, 1500.0)}.get(
        x_predictor, (1.0, design.max_distance)
    )
    if plot_data.records is not None:
        high = max(high, plot_data.records[x_predictor].max())
        low = low if x_predictor in DISTANCES else min(low, plot_data.records[x_predictor].min())
    points = (
        np.linspace(low, high, _CURVE_POINT_COUNT)
        if x_predictor == "mag"
        else np.geomspace(low, high, _CURVE_POINT_COUNT)
    )
    # Any Rjb is possible, whereas the other distances cannot be less than the rupture's depth.
    scenarios = plot_data.build_scenarios(
        **{**fixed_scenario, "rjb" if x_predictor in DISTANCES else x_predictor: points}
    )
    is_increasing = np.r_[np.diff(scenarios[x_predictor]) > 0, True]
    return {name: values[is_increasing] for name, values in scenarios.items()}


def draw_curves(
    plot_data: PlotData,
    imt: str | None,
    x_predictor: str,
    scenario: Mapping[str, Any],
    adjust: bool,
    candidates: CandidateStyle,
    ax: Axes | None,
) -> Axes:
    """Draw the median of `imt` against `x_predictor` on `ax`, with labels and a legend.

    `scenario`, `adjust` and `candidates` are as for `attenuation`.
    """
    if x_predictor in scenario:
        raise InputError(
            "The x axis of this figure is {predictor}, so it cannot be fixed. Leave it out.",
            code="axis_predictor_fixed",
            predictor=x_predictor,
        )
    name, fixed_scenario = (
        plot_data.resolve_imt(imt),
        plot_data.resolve_scenario(scenario, at_distance=x_predictor not in DISTANCES),
    )
    is_named = has_named_candidates(plot_data.pool, candidates)
    ax = ensure_axes(ax, wide=is_named, rows=is_named * len(plot_data.pool))
    low, high = _draw_panel(ax, plot_data, name, x_predictor, fixed_scenario, adjust, candidates)
    # Curves along Vs30 leave no corner free for a legend.
    ax.set_ylim(low * (low / high) ** 0.25 if x_predictor == "vs30" and not is_named else low, high)
    is_rising = x_predictor == "mag" or (x_predictor in DISTANCES and get_imt_type(name).distance_trend > 0)
    add_legend(ax, "beside" if is_named else "lower right" if is_rising else "lower left")
    return format_axes(
        ax,
        format_predictor_label(x_predictor),
        format_imt_label(name, plot_data.component),
        plot_data.format_title(fixed_scenario, without=[x_predictor]),
    )


def _draw_panel(
    ax: Axes,
    plot_data: PlotData,
    imt: str,
    x_predictor: str,
    fixed_scenario: Mapping[str, Any],
    adjust: bool,
    candidates: CandidateStyle,
) -> tuple[float, float]:
    """Draw the curves and records of `imt` against `x_predictor` on `ax`, and return its y limits."""
    scenarios = build_sweep(plot_data, x_predictor, fixed_scenario)
    x, evaluation = scenarios[x_predictor], plot_data.evaluate(scenarios, [imt])
    ax.set(xscale=get_axis_scale(x_predictor), yscale="log", xmargin=0.01)
    ln_central = evaluation.central_ln_median[0]
    ln_extents = [ln_central]
    if candidates != "hidden":
        ln_extents.append(
            np.clip(
                evaluation.candidates.ln_median.ravel(),
                ln_central.min() - _MAX_CANDIDATE_OFFSET,
                ln_central.max() + _MAX_CANDIDATE_OFFSET,
            )
        )
    if plot_data.composite and evaluation.composite:
        composite = {name: output[0] for name, output in evaluation.composite.items()}
        draw_composite(ax, x, composite, plot_data.composite.equation.is_outside_data(scenarios, [imt]))
        ln_extents += [composite["ln_median"] + sign * composite["sigma"] for sign in (-1, 1)]
    ln_extents.append(draw_records(ax, plot_data, imt, scenarios, ln_central, x_predictor, adjust=adjust))
    draw_candidates(ax, plot_data.pool, x, np.exp(evaluation.candidates.ln_median[0]), candidates)
    return compute_log_limits(*ln_extents)


def compute_log_limits(*ln_values: Floats) -> tuple[float, float]:
    """Return limits of a logarithmic axis that include the exponentials of all `ln_values`."""
    amplitudes = compute_amplitudes(np.concatenate(ln_values))
    return 0.8 * float(np.nanmin(amplitudes)), 1.25 * float(np.nanmax(amplitudes))


def _add_trellis_legend(axes: AxesArray, title: str) -> None:
    """Add one legend and `title` to the figure of `axes`. Each panel is annotated with its record window."""
    entries = {}
    for panel in axes.flat:
        for handle, label in zip(*panel.get_legend_handles_labels(), strict=True):
            if handle.get_gid() == "records key":
                panel.text(
                    0.02, 0.02, label, transform=panel.transAxes, fontsize=SMALL_FONT_SIZE, va="bottom"
                )
            else:
                entries[label] = handle
    figure = axes[0, 0].figure
    style = {"fontsize": SMALL_FONT_SIZE, "frameon": False, "handlelength": 3.0}
    figure.legend(entries.values(), entries, loc="outside right center", **style)
    figure.suptitle(title, fontsize=10)

"""Response spectra, and standard deviations against period or magnitude."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from seismocombo.core.arrays import Floats, Scenarios
from seismocombo.core.errors import InputError
from seismocombo.core.imts import get_period
from seismocombo.plot.curves import CandidateStyle, draw_candidates, draw_composite, has_named_candidates
from seismocombo.plot.figures import ensure_axes
from seismocombo.plot.plot_data import ModelLike, PlotData
from seismocombo.plot.record_overlay import NearbyRecords, draw_means
from seismocombo.plot.scaling import build_sweep
from seismocombo.plot.style import (
    BLACK,
    BLUE,
    GREEN,
    PURPLE,
    VERMILION,
    add_legend,
    format_axes,
    format_motion_name,
    format_predictor_label,
    format_spectrum_label,
)
from seismocombo.records import RecordsLike

_SIGMA_STYLES = {
    "sigma": ("sigma (total)", BLACK, "-", 2.2),
    "phi": ("phi (within event)", BLUE, "-", 1.6),
    "tau": ("tau (between events)", VERMILION, "-", 1.6),
    "phi_s2s": ("phi_S2S (site to site)", GREEN, "--", 1.4),
    "phi_ss": ("phi_SS (single station)", PURPLE, "-.", 1.4),
}


def spectra(
    model: ModelLike,
    records: RecordsLike | None = None,
    *,
    candidates: CandidateStyle = "named",
    ax: Axes | None = None,
    component: str | None = None,
    damping: float | None = None,
    **scenario: Any,
) -> Axes:
    """Plot the median response spectrum of `scenario`, with the mean of nearby `records` adjusted to it.

    Args:
        model: A composite, or candidates alone as `load_candidates` takes them.
        records: Records to draw beside the curves, as `read_flatfile` takes them.
        candidates: How to draw the candidates: "named", "grey" or "hidden".
        ax: The axes to draw on. By default a new figure.
        component: The horizontal component to convert the curves to, such as "RotD100".
        damping: The damping of SA, as a fraction of critical. By default 0.05.
        **scenario: Predictors to hold fixed, one value each, such as mag=7, vs30=400 (m/s) or rake=90
            (degrees). Distances and depths are in km. The rest take typical values.

    Returns:
        The axes, with spectral acceleration in g against period in s.

    Examples:
        >>> import seismocombo as sc
        >>> pool = ["BooreEtAl2014", "ChiouYoungs2014"]
        >>> ax = sc.plot.spectra(pool, mag=7, rjb=10)
    """
    plot_data = PlotData.from_model(model, records).with_conversion(component, damping)
    imts, periods = _list_spectrum_periods(plot_data)
    fixed_scenario = plot_data.resolve_scenario(scenario, at_distance=True)
    scenarios = plot_data.build_scenarios(**fixed_scenario)
    evaluation = plot_data.evaluate(scenarios, imts)
    is_named = has_named_candidates(plot_data.pool, candidates)
    ax = ensure_axes(ax, wide=is_named, rows=is_named * len(plot_data.pool))
    ax.set(xscale="log", yscale="log", xmargin=0.01)
    if plot_data.composite and evaluation.composite:
        is_outside = np.concatenate(
            [plot_data.composite.equation.is_outside_data(scenarios, [imt]) for imt in imts]
        )
        draw_composite(
            ax, periods, {name: output[:, 0] for name, output in evaluation.composite.items()}, is_outside
        )
    _draw_record_means(ax, plot_data, scenarios, imts, periods, evaluation.central_ln_median[:, 0])
    draw_candidates(
        ax, plot_data.pool, periods, np.exp(evaluation.candidates.ln_median[:, :, 0].T), candidates
    )
    add_legend(ax, "beside" if is_named else "lower left")
    return format_axes(
        ax, "Period (s)", format_spectrum_label(plot_data.component), plot_data.format_title(fixed_scenario)
    )


def sigma(
    model: ModelLike,
    *,
    against: Literal["period", "mag"] | None = None,
    imt: str | None = None,
    candidates: CandidateStyle | None = None,
    ax: Axes | None = None,
    component: str | None = None,
    damping: float | None = None,
    **scenario: Any,
) -> Axes:
    """Plot the composite's sigma and its parts, with the candidates' total sigma.

    Args:
        model: A composite, or candidates alone as `load_candidates` takes them.
        against: "period" (s) or "mag". By default period, unless `imt` is named or there is no spectrum.
        imt: The measure to draw against magnitude. By default PGA, if there is one.
        candidates: "named", "grey" or "hidden". By default grey beside a composite, and otherwise named.
        ax: The axes to draw on. By default a new figure.
        component: The horizontal component to convert the curves to, such as "RotD100".
        damping: The damping of SA, as a fraction of critical. By default 0.05.
        **scenario: Predictors to hold fixed, one value each, such as mag=7, vs30=400 (m/s) or rake=90
            (degrees). Distances and depths are in km. The rest take typical values.

    Returns:
        The axes, with standard deviations in ln units.

    Examples:
        >>> import seismocombo as sc
        >>> pool = ["BooreEtAl2014", "ChiouYoungs2014"]
        >>> ax = sc.plot.sigma(pool, imt="PGA")
    """
    plot_data = PlotData.from_model(model).with_conversion(component, damping)
    fixed_scenario = plot_data.resolve_scenario(scenario, at_distance=True)
    against = against or ("period" if imt is None and len(plot_data.spectral_imts) > 1 else "mag")
    if against == "period":
        imts, x = _list_spectrum_periods(plot_data)
        scenarios, title = plot_data.build_scenarios(**fixed_scenario), plot_data.format_title(fixed_scenario)
    elif against == "mag":
        imts, scenarios = [plot_data.resolve_imt(imt)], build_sweep(plot_data, "mag", fixed_scenario)
        x, title = scenarios["mag"], f"{imts[0]}, {plot_data.format_title(fixed_scenario, without=['mag'])}"
    else:
        raise InputError(
            "Sigma cannot be drawn against {against!r}. Choose period or mag.",
            code="unknown_x_axis",
            against=against,
        )
    evaluation = plot_data.evaluate(scenarios, imts)
    candidates = candidates or ("grey" if plot_data.composite else "named")
    is_named = has_named_candidates(plot_data.pool, candidates)
    ax = ensure_axes(ax, wide=is_named, rows=is_named * len(plot_data.pool))
    ax.set(xscale="log" if against == "period" else "linear", xmargin=0.01)
    for name, (label, color, dash, width) in _SIGMA_STYLES.items():
        if evaluation.composite:
            style: dict[str, Any] = {
                "color": color,
                "linestyle": dash,
                "linewidth": width,
                "marker": "o" if len(x) == 1 else "",
            }
            ax.plot(x, evaluation.composite[name].ravel(), label=label, zorder=4, gid=name, **style)
    totals = evaluation.candidates.sigma.transpose(1, 0, 2).reshape(len(plot_data.pool), -1)
    draw_candidates(ax, plot_data.pool, x, totals, candidates)
    ax.set_ylim(bottom=0)
    add_legend(ax, "beside") if is_named else add_legend(ax, "lower center", ncols=3, columnspacing=1.0)
    label = "Period (s)" if against == "period" else format_predictor_label("mag")
    return format_axes(
        ax, label, f"{format_motion_name('Standard deviation', plot_data.component)} (ln units)", title
    )


def _list_spectrum_periods(plot_data: PlotData) -> tuple[list[str], Floats]:
    """Return the spectral accelerations of `plot_data` and their periods in s."""
    imts = plot_data.dense_spectral_imts
    if not imts:
        raise InputError(
            "This figure needs spectral accelerations, and the model has none. Choose another.",
            code="no_spectral_imts",
        )
    return imts, np.array([get_period(imt) for imt in imts], dtype=float)


def _draw_record_means(
    ax: Axes, plot_data: PlotData, scenarios: Scenarios, imts: list[str], periods: Floats, ln_central: Floats
) -> None:
    """Draw the geometric mean of the records near `scenarios`, adjusted to the spectrum `ln_central`."""
    if plot_data.records is None:
        return
    nearby = NearbyRecords.from_scenario(plot_data.records, scenarios, "period", adjust=True)
    residuals = np.ma.masked_invalid(nearby.compute_residuals(plot_data, imts))
    count = int(np.count_nonzero(residuals.count(axis=0)))
    label = nearby.format_label(plot_data, count, adjust=True)
    if count:
        draw_means(
            ax, periods, np.exp(ln_central + residuals.mean(axis=1).filled(np.nan)), f"Mean of {label}"
        )
    else:
        ax.plot([], [], linestyle="none", label=label)

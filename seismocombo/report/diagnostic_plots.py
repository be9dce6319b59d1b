"""Report-sized figures of `ResidualDiagnostics`: against a predictor, against period, and by earthquake."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from seismocombo.assessment.trends import AXES
from seismocombo.core.arrays import Bools, Floats
from seismocombo.core.imts import PGA, get_imt_type, get_spectral_positions
from seismocombo.plot import residual_distribution, residual_trend
from seismocombo.plot.record_overlay import compute_bin_means
from seismocombo.plot.style import (
    BLACK,
    BLUE,
    GREY,
    PALETTE,
    VERMILION,
    add_legend,
    compute_marker_style,
    format_axes,
    format_predictor_label,
)
from seismocombo.report.findings.bias_and_trends import PREDICTOR_LABELS
from seismocombo.report.findings.finding import round_ratio
from seismocombo.report.html.images import create_axes
from seismocombo.report.residual_diagnostics import CompositeResiduals, ResidualDiagnostics

PERIOD_LABEL = f"Period (s); PGA at {PGA.equivalent_period:g}"
# In ln period: the spacing of the measures that are not on the spectrum, which follow the longest period.
_OFF_SPECTRUM_STEP = 0.7


def draw_trend(residuals: CompositeResiduals, table: pd.DataFrame, predictor: str) -> Axes:
    """Draw `table`, the tabulated `residuals`, against `predictor`, with the fitted slope."""
    ax, title = residual_trend(table, against=predictor, ax=create_axes(small=True)), residuals.imt
    if slope := residuals.slopes.get(predictor):
        (axis,) = (axis for axis in AXES if axis.predictor == predictor)
        (points,) = (line for line in ax.lines if line.get_gid() == "points")
        x = axis.apply_scale(np.asarray(points.get_xdata()))
        x_range = np.array([x.min(), x.max()])
        y_range = slope.value * (x_range - x.mean())
        ax.plot(axis.invert_scale(x_range), y_range, color=VERMILION, zorder=4, gid="slope")
        title += f": {slope.value:+z.3f} ± {slope.error:.3f} per {PREDICTOR_LABELS[predictor].slope_unit}"
    return format_axes(ax, ax.get_xlabel(), ax.get_ylabel().removesuffix(" (ln units)"), title)


def draw_distribution(table: pd.DataFrame) -> Axes:
    ax = residual_distribution(table, ax=create_axes(small=True))
    return format_axes(ax, ax.get_xlabel(), ax.get_ylabel(), table["imt"].iloc[0])


def _find_on_spectrum(imts: Sequence[str]) -> Bools:
    return np.array([get_imt_type(imt).is_on_spectrum for imt in imts])


def _configure_imt_axis(ax: Axes, imts: Sequence[str]) -> Floats:
    """Set up the x axis of `ax` and return the x of each of `imts`.

    The axis is period if at least three measures are on the spectrum, and otherwise categorical.
    """
    is_on_spectrum = _find_on_spectrum(imts)
    if is_on_spectrum.sum() < 3:
        ax.set_xticks(np.arange(len(imts)), imts)
        ax.set_xlim(-0.5, len(imts) - 0.5)
        return np.arange(len(imts), dtype=float)
    other_imts = ", ".join(np.array(imts)[~is_on_spectrum])
    ax.set(xscale="log", xlabel=PERIOD_LABEL + f"; {other_imts} last" * bool(other_imts))
    ln_periods = get_spectral_positions(imts)
    appended = ln_periods[is_on_spectrum].max() + _OFF_SPECTRUM_STEP * np.cumsum(~is_on_spectrum)
    return np.exp(np.where(is_on_spectrum, ln_periods, appended))


def draw_bias(diagnostics: ResidualDiagnostics) -> Axes:
    """Draw the bias at each measure of `diagnostics`, with its 90% interval."""
    ax, biases = create_axes(small=True), [residuals.bias for residuals in diagnostics.residuals.values()]
    x = _configure_imt_axis(ax, list(diagnostics.residuals))
    values, margins = np.array([(bias.value, bias.margin) for bias in biases]).T
    ax.axhline(0.0, color=BLACK, linewidth=0.8)
    ax.vlines(x, values - margins, values + margins, color=BLUE, linewidth=2, alpha=0.5)
    ax.plot(x, values, "o", color=BLUE, gid="bias")
    y_limit = max(1.1 * np.max(np.abs(values) + margins), 0.4)
    ax.set_ylim(-y_limit, y_limit)
    return format_axes(ax, ax.get_xlabel(), "Bias (ln units)", "Mean residual, 90% intervals")


def draw_tau_and_phi(diagnostics: ResidualDiagnostics) -> Axes:
    """Draw tau and phi of the residuals in `diagnostics`, and the model's at the same records."""
    ax, imts = create_axes(small=True), list(diagnostics.residuals)
    sigmas = np.array([_compute_tau_and_phi(residuals) for residuals in diagnostics.residuals.values()]).T
    x = _configure_imt_axis(ax, imts)
    is_connected = _find_on_spectrum(imts) & (ax.get_xscale() == "log")
    for (observed, predicted), name, color in zip(sigmas, ("tau", "phi"), (VERMILION, BLUE), strict=True):
        ax.plot(x, observed, "o", color=color, label=f"{name}, residuals", gid=name)
        ax.plot(x, predicted, "_", color=color, markersize=9, label=f"{name}, model")
        ax.plot(x[is_connected], predicted[is_connected], color=color, linewidth=1)
    ax.set_ylim(0, 1.15 * np.nanmax(sigmas))
    add_legend(ax, "lower center", ncols=2, columnspacing=0.5, handletextpad=0.2)
    return format_axes(ax, ax.get_xlabel(), "Standard deviation", "Between and within earthquakes")


def _compute_tau_and_phi(residuals: CompositeResiduals) -> Floats:
    """Return [[tau, phi] of `residuals`, [tau, phi] of the model]; NaN where they cannot be separated."""
    fit = residuals.partition.fit
    tau = fit.first_sd if fit.estimable[0] else np.nan
    has_repeated_events = len(residuals.rows) > residuals.partition.event_count
    phi = np.hypot(fit.second_sd, fit.residual_sd) if has_repeated_events else np.nan
    model_variances = (
        residuals.compute_event_means(residuals.get_record_values("tau") ** 2).mean(),
        np.mean(residuals.get_record_values("phi") ** 2),
    )
    return np.array([(tau, phi), np.sqrt(model_variances)])


def draw_event_residuals(
    diagnostics: ResidualDiagnostics, event_indices: Sequence[int], imts: Sequence[str], title: str
) -> Axes:
    """Draw the total residuals of the earthquakes `event_indices` against Rrup, for each of `imts`."""
    ax, y_limit, sigmas = create_axes(small=True), 1.5, []
    ax.set_xscale("log")
    ax.axhline(0.0, color=BLACK, linewidth=0.8)
    for imt, color in zip(imts, PALETTE, strict=False):
        residuals = diagnostics.residuals[imt]
        if not (mask := np.isin(residuals.partition.events, event_indices)).any():
            continue
        x, y = np.maximum(residuals.get_record_values("rrup")[mask], 1.0), residuals.partition.total[mask]
        ax.plot(x, y, color=color, gid=imt, **compute_marker_style(3 * len(x)))
        bins = compute_bin_means(x, y, log=True)
        mean = residuals.compute_event_means(residuals.partition.total).reindex(event_indices).mean()
        label = f"{imt} \N{MULTIPLICATION SIGN} {round_ratio(mean):g}"
        ax.plot(bins["x"], bins["mean"], color=color, zorder=4, label=label)
        y_limit = max(y_limit, 1.25 * np.abs(y).max())
        sigmas.append(residuals.get_record_values("sigma")[mask].mean())
    ax.axhspan(-np.mean(sigmas), np.mean(sigmas), color=GREY, alpha=0.15, linewidth=0, zorder=0)
    ax.set_ylim(-y_limit, y_limit)
    add_legend(
        ax, "lower center", ncols=min(len(sigmas), 3), columnspacing=0.7, handlelength=0.8, handletextpad=0.3
    )
    return format_axes(ax, format_predictor_label("rrup"), "Total residual", title)

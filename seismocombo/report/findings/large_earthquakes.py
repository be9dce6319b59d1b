"""Checks of the residuals of the large earthquakes, individually and as a group."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtr

from seismocombo.assessment.trends import build_error_structure
from seismocombo.core.arrays import Bools
from seismocombo.core.messages import Message
from seismocombo.core.priors import PRIORS
from seismocombo.model.extrapolation import Z90
from seismocombo.plot.design_scenarios import DesignScenarios
from seismocombo.report.findings.finding import (
    RANGE_QUANTILES,
    FigureKey,
    Finding,
    apply_effect_threshold,
    describe_other_imts,
    format_count,
    round_ratio,
    select_significant_imts,
)
from seismocombo.report.residual_diagnostics import CompositeResiduals, ResidualDiagnostics
from seismocombo.stats.random_effects.clustered_errors import Estimate

# Large earthquakes are within this of the largest magnitude. At least this many are tested individually.
_LARGE_MAGNITUDE_WINDOW, _MIN_TESTED_EVENTS = 1.0, 5
# The actual false-positive rate is lower, because the median and tau were fitted to these earthquakes.
_EVENT_SIGNIFICANCE_LEVEL = 0.02
# Real earthquakes' slopes with distance vary by up to this per ln km, which phi already includes.
_EVENT_SLOPE_STD, _MIN_SLOPE_RECORDS = 0.15, 10


def check_event_means(diagnostics: ResidualDiagnostics) -> Iterator[Finding]:
    """Yield a finding for each large earthquake in `diagnostics` whose mean residual tau cannot explain.

    An offset that the other large earthquakes share is left to `check_group_mean`.
    """
    events, residuals = diagnostics.earthquakes, diagnostics.residuals
    tested_events = _select_tested_events(diagnostics)
    means = pd.DataFrame(
        {imt: residuals[imt].compute_event_means(residuals[imt].partition.total) for imt in residuals}
    )
    z = means / pd.DataFrame({imt: _compute_event_mean_stds(residuals[imt]) for imt in residuals})
    tested_z, mean_std = z.loc[tested_events], _estimate_mean_score_std(z)
    is_significant = _find_significant_events(tested_z, mean_std)
    if len(tested_events) >= _MIN_TESTED_EVENTS:
        shared_z = tested_z.median().where(tested_z.median().abs() > 1, 0.0)
        is_significant &= _find_significant_events(tested_z - shared_z, mean_std)
    for event_index in tested_events[is_significant]:
        imt, event = z.loc[event_index].abs().idxmax(), events.loc[event_index]
        mean, abs_z = means.loc[event_index, imt], abs(z.loc[event_index, imt])
        if apply_effect_threshold(mean) and abs_z > Z90:
            message = Message(
                "The model misses the M {mag:.1f} earthquake {event_id}: at {imt} it is {ratio:g} times the "
                "median over {records}, {z:.1f} standard deviations out.",
                code="event_mean",
                mag=event["mag"],
                event_id=event["event_id"],
                imt=imt,
                ratio=round_ratio(mean),
                records=format_count(int(np.sum(residuals[imt].partition.events == event_index)), "record"),
                z=abs_z,
            )
            figure = FigureKey("earthquake", imt, event["event_id"])
            yield Finding("large earthquake", message, abs(mean) * (1 - Z90 / abs_z), figure)


def check_event_attenuation(diagnostics: ResidualDiagnostics) -> Iterator[Finding]:
    """Yield a finding for each large earthquake in `diagnostics` with an unusual slope against distance."""
    events, tested_events = diagnostics.earthquakes, _select_tested_events(diagnostics)
    slopes = {imt: _fit_event_slopes(residuals) for imt, residuals in diagnostics.residuals.items()}
    z = pd.DataFrame({imt: table["z"] for imt, table in slopes.items()}).reindex(tested_events)
    for event_index in tested_events[_find_significant_events(z, 1.0)]:
        imt = z.loc[event_index].abs().idxmax()
        event, fit = events.loc[event_index], slopes[imt].loc[event_index]
        ln_change = fit["slope"] * np.log(fit["far"] / fit["near"])
        if effect_size := apply_effect_threshold(ln_change / 2):
            message = Message(
                "The model misses how the M {mag:.1f} earthquake {event_id} attenuates: its residuals of "
                "{imt} {direction} by a factor of {ratio:g} from {min_rrup:.0f} to {max_rrup:.0f} km.",
                code="event_attenuation",
                mag=event["mag"],
                event_id=event["event_id"],
                imt=imt,
                direction="rise" if ln_change > 0 else "fall",
                ratio=round_ratio(abs(ln_change)),
                min_rrup=fit["near"],
                max_rrup=fit["far"],
            )
            figure = FigureKey("earthquake", imt, event["event_id"])
            yield Finding("large earthquake", message, effect_size, figure)


def _fit_event_slopes(residuals: CompositeResiduals) -> pd.DataFrame:
    """Fit a slope with ln Rrup to the `residuals` of each earthquake that has enough records.

    The columns are the `slope` per ln km, the distances `near` and `far` (km), and the standard score `z`.
    """
    rrup, events = np.maximum(residuals.get_record_values("rrup"), 1.0), residuals.partition.events
    counts = np.bincount(events)
    x = np.log(rrup) - np.bincount(events, np.log(rrup))[events] / counts[events]
    distances = pd.Series(rrup).groupby(events)
    table = pd.DataFrame(
        {"near": distances.quantile(RANGE_QUANTILES[0]), "far": distances.quantile(RANGE_QUANTILES[1])}
    )
    table = table[(counts[table.index] >= _MIN_SLOPE_RECORDS) & (table["far"] > table["near"])]
    squares, products, noise_variances = (
        np.bincount(events, terms)[table.index]
        for terms in (x**2, x * residuals.partition.total, (x * residuals.get_record_values("phi")) ** 2)
    )
    slopes = products / squares
    shared_slope = np.median(slopes) if len(slopes) >= _MIN_TESTED_EVENTS else 0.0
    # Measure from the nearer of zero and the shared slope, which `check_trends` reports.
    excess_slopes = slopes - slopes.clip(min(shared_slope, 0.0), max(shared_slope, 0.0))
    return table.assign(
        slope=slopes, z=excess_slopes / np.sqrt(noise_variances / squares**2 + _EVENT_SLOPE_STD**2)
    )


def _find_significant_events(z: pd.DataFrame, mean_std: float) -> pd.Series:
    """Mask the earthquakes whose scores `z` are significant on average, or at any one measure.

    `z` is (earthquake, imt), the largest earthquake first, and `mean_std` is the standard deviation of a
    row's mean. The largest gets half of the significance level, the next a sixth, and so on.
    """
    rank = np.arange(1, len(z) + 1)
    levels = _EVENT_SIGNIFICANCE_LEVEL / (rank * (rank + 1))
    # The mean of an earthquake that lacks some measures has a larger variance.
    stds = np.where(z.notna().all(axis=1), mean_std, 1.0)
    mean_p_values, min_p_values = 2 * ndtr(-z.mean(axis=1).abs() / stds), 2 * ndtr(-z.abs().max(axis=1))
    return (mean_p_values < levels) | (min_p_values < levels / z.shape[1])


def _estimate_mean_score_std(z: pd.DataFrame) -> float:
    """Estimate the standard deviation of a row's mean of `z` (earthquake, imt).

    With few earthquakes, the correlation between measures is shrunk toward one.
    """
    event_count, strength = z.count().min(), PRIORS.variance_strength
    mean_correlation = z.corr().fillna(1.0).clip(lower=0.0).mean(axis=None)
    return float(np.sqrt((event_count * mean_correlation + strength) / (event_count + strength)))


def check_group_mean(diagnostics: ResidualDiagnostics, design: DesignScenarios) -> Iterator[Finding]:
    """Yield a finding if the large earthquakes in `diagnostics` are biased as a group.

    Records within the far distance of `design` are tested first, and then those at all distances.
    """
    large_events, residuals = _select_large_events(diagnostics), diagnostics.residuals
    is_large = np.isin(diagnostics.study.events, large_events.index)
    far_rjb = design.distances[1]
    selections = [(far_rjb, is_large & (diagnostics.study.scenarios["rjb"] <= far_rjb))]
    if len(large_events) < len(diagnostics.earthquakes):
        selections.append((np.inf, is_large))
    for max_rjb, is_selected in selections:
        masks = {imt: is_selected[residuals[imt].partition.rows] for imt in residuals}
        counts = {imt: len(np.unique(residuals[imt].partition.events[masks[imt]])) for imt in residuals}
        means = {
            imt: _estimate_group_mean(residuals[imt], masks[imt]) for imt in residuals if counts[imt] > 1
        }
        effect_sizes = {imt: apply_effect_threshold(mean.value) for imt, mean in means.items()}
        if imts := select_significant_imts(means, effect_sizes):
            imt, mean, min_mag = imts[0], means[imts[0]], float(large_events["mag"].min())
            message = Message(
                "The model misses the large earthquakes{distance_range}: at {imt}, {event_count} of M "
                "{min_mag:.1f} or more are {ratio:g} times the median ({mean:+.2f} ± {error:.2f} ln units)."
                "{other_imts}",
                code="large_events_mean",
                max_rjb=max_rjb,
                distance_range=f" within {max_rjb:g} km" if np.isfinite(max_rjb) else "",
                imt=imt,
                event_count=counts[imt],
                min_mag=min_mag,
                ratio=round_ratio(mean.value),
                mean=mean.value,
                error=mean.error,
                other_imts=describe_other_imts(imts),
            )
            figure = FigureKey("large_earthquakes", imt, min_mag)
            yield Finding("large earthquakes", message, abs(mean.value), figure)
            return


def _select_large_events(diagnostics: ResidualDiagnostics) -> pd.DataFrame:
    events = diagnostics.earthquakes
    return events[events["mag"] >= events["mag"].max() - _LARGE_MAGNITUDE_WINDOW]


def _select_tested_events(diagnostics: ResidualDiagnostics) -> pd.Index:
    return diagnostics.earthquakes.index[: max(_MIN_TESTED_EVENTS, len(_select_large_events(diagnostics)))]


def _compute_event_mean_stds(residuals: CompositeResiduals) -> pd.Series:
    """Compute the standard deviation that the model predicts for each earthquake's mean of `residuals`."""
    counts = np.bincount(residuals.partition.events)[residuals.partition.events]
    return (
        residuals.compute_event_means(
            residuals.get_record_values("tau") ** 2 + residuals.get_record_values("phi") ** 2 / counts
        )
        ** 0.5
    )


def _estimate_group_mean(residuals: CompositeResiduals, mask: Bools) -> Estimate:
    """Estimate the mean of the `residuals` in `mask`, with equal weight for each earthquake."""
    partition = residuals.partition
    weights = mask / np.maximum(np.bincount(partition.events, mask), 1)[partition.events]
    weights /= weights.sum()
    degrees_of_freedom = partition.event_count - 1 + PRIORS.variance_strength
    deviations = partition.total - weights @ partition.total
    return build_error_structure(partition).estimate_weighted_sum(
        weights, partition.total, deviations, degrees_of_freedom
    )

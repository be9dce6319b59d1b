"""Checks of what constrains the median: the pool, earthquakes near the design scenarios, and the network."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Bools, Floats
from seismocombo.core.messages import Message
from seismocombo.core.priors import PRIORS
from seismocombo.model.extrapolation import Z90
from seismocombo.plot.plot_data import PlotData
from seismocombo.plot.pool_ratio import PoolRatio
from seismocombo.report.findings.finding import MIN_EFFECT_SIZE, FigureKey, Finding, format_count, round_ratio
from seismocombo.report.residual_diagnostics import CompositeResiduals, ResidualDiagnostics

# A record constrains a design scenario within this of its magnitude, and this factor of its Rjb + 5 km.
_MAGNITUDE_WINDOW, _DISTANCE_FACTOR = 0.5, 2.0
# One sequence dominates if it has this share of the near records of large earthquakes.
_MIN_SEQUENCE_SHARE = 0.3
# A station is a single-distance station if the standard deviation of its ln Rrup is below this.
MAX_SINGLE_DISTANCE_STD = 0.25
# Distances are binned by this factor. A bin is confounded if single-distance stations have this share of
# its records, and there is a finding if adjacent confounded bins hold this share of all records.
_BIN_FACTOR, _MIN_BIN_SHARE, _MIN_TABLE_SHARE = 1.5, 0.7, 0.3
# The quantiles of the reported distance range, which a few distant records would otherwise stretch.
_DISTANCE_QUANTILES = 0.0, 0.98
# The factor of distance over which a change in the ratio to the pool is measured.
_MAX_STEP_FACTOR = 2.5
# At this correlation, distance explains half of the variance of ln Vs30. It needs this many distinct Vs30.
_MIN_VS30_CORRELATION, _MIN_VS30_COUNT = 0.7, 20


def check_pool_range(plot_data: PlotData) -> Iterator[Finding]:
    """Yield a finding if the composite of `plot_data` is well beyond all of its candidates.

    Every measure is checked over the scenarios that control hazard, on rock and at the median Vs30.
    """
    assert plot_data.composite
    design, imts = plot_data.design, plot_data.composite.imts
    mags = np.unique(np.clip(design.mag + np.arange(-1.5, 1.6, 0.5), *design.magnitude_range))
    rjbs = np.unique(np.geomspace(1.0, max(design.hazard_distance, 2 / 3 * design.max_distance), 8).round())
    vs30s = np.unique([plot_data.median_vs30, plot_data.default_scenario["vs30"]])
    grid = {**plot_data.default_scenario, "mag": mags[:, None, None], "rjb": rjbs[:, None], "vs30": vs30s}
    ratios = PoolRatio.from_scenario(plot_data, imts, grid)
    is_outside_pool = ratios.excess > 0
    if not is_outside_pool.any():
        return
    overshoots = np.abs(is_outside_pool * ratios.ln_overshoot)
    imt_index, scenario_index = np.unravel_index(overshoots.argmax(), overshoots.shape)
    imt, ln_overshoot = imts[imt_index], float(ratios.ln_overshoot[imt_index, scenario_index])
    scenario = {name: float(ratios.scenarios[name][scenario_index]) for name in ("mag", "rjb", "vs30")}
    is_outside_data = plot_data.composite.equation.is_outside_data(ratios.scenarios, [imt])[scenario_index]
    other_count = int(is_outside_pool.any(axis=1).sum()) - 1
    message = Message(
        "The median leaves the pool: {imt} at M {mag:g}, Rjb {rjb:g} km and Vs30 {vs30:g} m/s is {ratio:g} "
        "times the {bound} candidate's{extrapolation}. It lies well outside them all in {share:.0%} of the "
        "scenarios of M {min_mag:g} to {max_mag:g} within {max_rjb:g} km{other_imts}.",
        code="outside_pool",
        imt=imt,
        **scenario,
        ratio=round_ratio(ln_overshoot),
        bound="highest" if ln_overshoot > 0 else "lowest",
        extrapolation=", beyond the records" if is_outside_data else "",
        share=max(is_outside_pool[imt_index].mean(), 0.01),
        min_mag=mags[0],
        max_mag=mags[-1],
        max_rjb=rjbs[-1],
        other_imts=f", and somewhere at {format_count(other_count, 'other measure')}" if other_count else "",
    )
    yield Finding(
        "leaves the pool", message, abs(ln_overshoot), FigureKey("pool_ratio", imt, scenario["vs30"])
    )


def check_design_coverage(diagnostics: ResidualDiagnostics, plot_data: PlotData) -> Iterator[Finding]:
    """Yield a finding for the first displayed measure with too few earthquakes near a design scenario.

    The earthquakes are those of `diagnostics`, and the scenarios those of `plot_data`.
    """
    for imt in diagnostics.displayed_imts:
        event_counts = {
            scenario: count
            for scenario in plot_data.design.scenarios
            if (count := _count_nearby_events(diagnostics.residuals[imt], *scenario))
            < PRIORS.sufficient_earthquake_count
        }
        if not event_counts:
            continue
        mags, rjbs = np.array(list(event_counts)).T
        scenarios = {**plot_data.default_scenario, "vs30": plot_data.median_vs30, "mag": mags, "rjb": rjbs}
        half_width = float(Z90 * PoolRatio.from_scenario(plot_data, [imt], scenarios).sigma_mu.max())
        message = Message(
            "Design scenarios have few earthquakes of about their size and distance at {imt}: {counts}. "
            "There the median depends on the candidates, and its 90% band reaches a factor of {ratio:g} "
            "either way.",
            code="few_design_earthquakes",
            imt=imt,
            event_counts=event_counts,
            counts="; ".join(
                f"M {mag:g} at {rjb:g} km has {count or 'none'}" for (mag, rjb), count in event_counts.items()
            ),
            ratio=round_ratio(half_width),
        )
        yield Finding("few earthquakes", message, half_width, FigureKey("coverage"))
        return


def _count_nearby_events(residuals: CompositeResiduals, mag: float, rjb: float) -> int:
    """Count the earthquakes in `residuals` that have a record near `mag` and `rjb` (km)."""
    mags, distances = residuals.get_record_values("mag"), residuals.get_record_values("rjb")
    low, high = max((rjb + 5) / _DISTANCE_FACTOR - 5, 0.0), (rjb + 5) * _DISTANCE_FACTOR - 5
    is_near = (np.abs(mags - mag) <= _MAGNITUDE_WINDOW + 1e-9) & (low <= distances) & (distances <= high)
    return len(np.unique(residuals.partition.events[is_near]))


def check_dominant_sequence(diagnostics: ResidualDiagnostics, plot_data: PlotData) -> Iterator[Finding]:
    """Yield a finding for each sequence in `diagnostics` that dominates the large, near records.

    Those are within the far design distance of `plot_data`, from one unit below its design magnitude.
    """
    study, min_mag, max_rjb = diagnostics.study, plot_data.design.mag - 1, plot_data.design.distances[1]
    is_near = (
        study.recorded.any(axis=0) & (study.scenarios["mag"] >= min_mag) & (study.scenarios["rjb"] <= max_rjb)
    )
    sequences = study.sequences[study.events]
    record_counts = np.bincount(sequences, is_near) * (np.bincount(study.sequences) > 1)
    shares = record_counts / max(int(is_near.sum()), 1)
    for sequence in np.flatnonzero(shares >= _MIN_SEQUENCE_SHARE):
        yield _describe_sequence(study.records[sequences == sequence], shares[sequence], min_mag, max_rjb)


def _describe_sequence(members: pd.DataFrame, share: float, min_mag: float, max_rjb: float) -> Finding:
    """Name the sequence of the records `members`, which has `share` of those from `min_mag` to `max_rjb`."""
    mainshock = members.sort_values(["mag", "event_id"], ascending=[False, True]).iloc[0]
    time = pd.Timestamp(mainshock.get("event_time"))
    message = Message(
        "One sequence has {share:.0%} of the records of M {min_mag:g} and above within {max_rjb:g} km: the "
        "{event_count:,} earthquakes around {event_id} (M {mag:g}{date}, latitude {lat:.1f}, longitude "
        "{lon:.1f}). They share a source region, paths and sites, so the fit counts them as about one "
        "earthquake there. Records of other sources would constrain the median and sigma more.",
        code="dominant_sequence",
        share=share,
        min_mag=min_mag,
        max_rjb=max_rjb,
        event_count=members["event_id"].nunique(),
        event_id=mainshock["event_id"],
        mag=mainshock["mag"],
        date="" if pd.isna(time) else f", {time:%Y-%m-%d}",
        lat=mainshock["hypo_lat"],
        lon=mainshock["hypo_lon"],
    )
    return Finding("one sequence", message, share * PRIORS.pattern_spread, FigureKey("coverage"))


def check_distance_site_confounding(
    diagnostics: ResidualDiagnostics, plot_data: PlotData
) -> Iterator[Finding]:
    """Yield a finding if the stations in `diagnostics` each record one distance, or Vs30 tracks distance."""
    study = diagnostics.study
    is_inlier = study.recorded.any(axis=0)
    rrup, vs30 = (study.scenarios[name][is_inlier] for name in ("rrup", "vs30"))
    ln_rrup = np.log(np.maximum(rrup, 1.0))
    is_single_distance = (
        (diagnostics.stations["ln_rrup_std"] < MAX_SINGLE_DISTANCE_STD)
        .reindex(study.stations[is_inlier], fill_value=False)
        .to_numpy()
    )
    is_confounded = _find_largest_bin_run(np.floor(ln_rrup / np.log(_BIN_FACTOR)), is_single_distance)
    can_correlate = len(set(vs30)) >= _MIN_VS30_COUNT and np.ptp(ln_rrup)
    correlation = np.corrcoef(ln_rrup, np.log(vs30))[0, 1] if can_correlate else 0
    if (
        is_confounded.mean() >= _MIN_TABLE_SHARE
        and rrup[is_confounded].min() < plot_data.design.hazard_distance
    ):
        y_variable = "ln_rrup_std"
        cause = Message(
            "{share:.0%} of the records there are from stations that recorded every earthquake at about one "
            "distance",
            code="single_distance_stations",
            share=is_single_distance[is_confounded].mean(),
        )
    elif abs(correlation) >= _MIN_VS30_CORRELATION:
        y_variable, is_confounded = "vs30", np.ones_like(is_confounded)
        cause = Message(
            "the farther stations are the {stiffness} (correlation {correlation:+.2f})",
            code="vs30_distance_correlation",
            stiffness="stiffer" if correlation > 0 else "softer",
            correlation=correlation,
        )
    else:
        return
    min_rrup, max_rrup = np.quantile(rrup[is_confounded], _DISTANCE_QUANTILES)
    ln_step, step = _find_largest_step(
        diagnostics, plot_data, study.scenarios["rjb"][is_inlier][is_confounded]
    )
    message = Message(
        "Distance cannot be told from site between {min_rrup:.0f} and {max_rrup:.0f} km: {cause}.{step}",
        code="distance_site_confounding",
        min_rrup=min_rrup,
        max_rrup=max_rrup,
        cause=cause,
        step=step if ln_step >= MIN_EFFECT_SIZE else "",
    )
    figure = FigureKey("confounding", variant=(y_variable, min_rrup, max_rrup))
    yield Finding("distance or site", message, ln_step / 2, figure)


def _find_largest_step(
    diagnostics: ResidualDiagnostics, plot_data: PlotData, rjb: Floats
) -> tuple[float, Message]:
    """Find the largest change in the ln ratio to the pool within the range of `rjb`, and describe it.

    The change is over a factor of `_MAX_STEP_FACTOR` in distance, at any well-recorded measure.
    """
    counts = {imt: len(residuals.partition.rows) for imt, residuals in diagnostics.residuals.items()}
    imts = [imt for imt, count in counts.items() if 2 * count >= max(counts.values())]
    mag = round(float(diagnostics.earthquakes["mag"].median()), 1)
    min_rjb, max_rjb = np.maximum(np.quantile(rjb, _DISTANCE_QUANTILES), 1.0)
    sweep = {"mag": mag, "rjb": np.geomspace(min_rjb, max_rjb, 20), "vs30": plot_data.median_vs30}
    ratios = PoolRatio.from_scenario(plot_data, imts, {**plot_data.default_scenario, **sweep})
    rrup, ln_ratio = ratios.scenarios["rrup"], ratios.ln_ratio
    steps = np.abs(ln_ratio[:, None] - ln_ratio[:, :, None]) * np.triu(
        rrup <= _MAX_STEP_FACTOR * rrup[:, None]
    )
    imt_index, near_index, far_index = np.unravel_index(steps.argmax(), steps.shape)
    return float(steps.max()), Message(
        " At M {mag:g}, {imt} goes from {near_ratio:g} times the pool's average at {near_rrup:.0f} km to "
        "{far_ratio:g} times at {far_rrup:.0f} km. That may be this network's sites and paths, and may not "
        "hold for other sources.",
        code="pool_ratio_step",
        mag=mag,
        imt=imts[imt_index],
        near_ratio=round_ratio(ln_ratio[imt_index, near_index]),
        near_rrup=rrup[near_index],
        far_ratio=round_ratio(ln_ratio[imt_index, far_index]),
        far_rrup=rrup[far_index],
    )


def _find_largest_bin_run(bins: Floats, is_flagged: Bools) -> Bools:
    """Mask the records in the most populous run of adjacent `bins` in which most records are flagged.

    `bins` and `is_flagged` have one element for each record.
    """
    shares = pd.Series(is_flagged).groupby(bins).mean()
    runs = [list(run) for passes, run in groupby(shares.index, (shares >= _MIN_BIN_SHARE).get) if passes]
    return max((np.isin(bins, run) for run in runs), key=np.count_nonzero, default=np.zeros_like(is_flagged))

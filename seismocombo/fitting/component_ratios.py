"""Estimates of the ratio of RotD100 to RotD50, and of the correlation of V/H with horizontal motion."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from seismocombo.assessment.partition import Partition
from seismocombo.core.arrays import Floats
from seismocombo.core.columns import DENOMINATOR_COLUMN, ROTD50, ROTD100_RATIO_COLUMN, VERTICAL_RATIO
from seismocombo.core.priors import Priors
from seismocombo.model.conversions.horizontal import compute_published_rotd100_ratio
from seismocombo.model.conversions.vertical import TYPICAL_CORRELATIONS
from seismocombo.stats.random_effects.mixed_effects import fit_crossed_effects

# A peak's RotD100 is 1 to sqrt(2) times its RotD50, and an energy's up to twice. The margins allow rounding.
_LN_RATIO_RANGE = (-0.01, np.log(2) + 0.01)
# The near-source saturation, in km, of the trend that is removed from horizontal motion.
_SATURATION_DISTANCE = 6.0


def _read_ln_column(partition: Partition, column: str) -> Floats:
    """Read ln of `column` at the rows of `partition`. It is NaN where there is no positive number."""
    if column not in partition.study.records:
        return np.full(len(partition.rows), np.nan)
    values = pd.to_numeric(partition.study.records[column], errors="coerce").to_numpy(float)[partition.rows]
    return np.log(np.where(values > 0, values, np.nan))


def fit_rotd100_ratios(partitions: Mapping[int, Partition], priors: Priors) -> dict[str, float]:
    """Estimate ln(RotD100 / RotD50) from the records of `partitions` that have both, by measure.

    The estimate is the posterior mean about the published ratio. Records of one earthquake or station share
    a part of their ratio, so they count as less than independent.
    """
    ratios = {}
    for imt_index, partition in partitions.items():
        study, imt = partition.study, partition.study.imts[imt_index]
        if study.horizontal != ROTD50:
            continue
        ln_ratios = _read_ln_column(partition, ROTD100_RATIO_COLUMN.format(imt))
        is_valid = (ln_ratios > _LN_RATIO_RANGE[0]) & (ln_ratios < _LN_RATIO_RANGE[1])
        if not (count := np.count_nonzero(is_valid)):
            continue
        groups = partition.events[is_valid], partition.stations[is_valid], np.arange(count)
        error_variance = sum(
            sd**2 * np.sum(np.bincount(codes[codes >= 0]) ** 2) / count**2
            for sd, codes in zip(priors.rotd100_ratio_sds, groups, strict=True)
        )
        weight = priors.rotd100_ratio_spread**2 / (priors.rotd100_ratio_spread**2 + error_variance)
        published = compute_published_rotd100_ratio(imt)
        ratios[imt] = round(float(published + weight * (ln_ratios[is_valid].mean() - published)), 6)
    return ratios


def fit_horizontal_correlations(
    partitions: Mapping[int, Partition], priors: Priors
) -> dict[str, tuple[float, ...]]:
    """Correlate the event, site and remaining V/H residuals of `partitions` with the horizontal motion's.

    The result is empty unless the records are V/H ratios that came with their horizontals.
    """
    correlations = {}
    for imt_index, partition in partitions.items():
        imt = partition.study.imts[imt_index]
        if partition.study.horizontal == VERTICAL_RATIO:
            ln_horizontal = _read_ln_column(partition, DENOMINATOR_COLUMN.format(imt))
            if np.isfinite(ln_horizontal).any():
                correlations[imt] = _estimate_correlations(partition, ln_horizontal, priors)
    return correlations


def _estimate_correlations(partition: Partition, ln_horizontal: Floats, priors: Priors) -> tuple[float, ...]:
    """Estimate the three correlations of the residuals of `partition` with those of `ln_horizontal`.

    Each covariance is half the variance of the sum less those of the two terms, all by REML about one trend
    in magnitude, distance and Vs30. The estimates are shrunk toward `TYPICAL_CORRELATIONS`.
    """
    is_valid = np.isfinite(ln_horizontal)
    rows, events, stations = (
        codes[is_valid] for codes in (partition.rows, partition.events, partition.stations)
    )
    mag, rrup, vs30 = (partition.study.scenarios[name][rows] for name in ("mag", "rrup", "vs30"))
    ln_distance = np.log(np.hypot(rrup, _SATURATION_DISTANCE))
    design = np.column_stack([mag**0, mag, mag**2, ln_distance, mag * ln_distance, rrup, np.log(vs30)])
    horizontal, ratio = ln_horizontal[is_valid], partition.total[is_valid]
    fits = [fit_crossed_effects(y, events, stations, design) for y in (horizontal, ratio, horizontal + ratio)]
    horizontal_sd, ratio_sd, sum_sd = np.array(
        [[fit.first_sd, fit.second_sd, fit.residual_sd] for fit in fits]
    )
    sd_product = horizontal_sd * ratio_sd
    estimates = (sum_sd**2 - horizontal_sd**2 - ratio_sd**2) / (2 * sd_product).clip(min=1e-9)
    # A group counts by the share of its term that its records determine.
    counts = [
        np.sum(sizes * sd**2 / (sizes * sd**2 + ratio_sd[2] ** 2 + 1e-12))
        for sizes, sd in zip((np.bincount(events), np.bincount(stations + 1)[1:]), ratio_sd, strict=False)
    ]
    sample_sizes = np.array([*counts, max(len(rows) - sum(counts) - design.shape[1], 0)]) * (
        sd_product > 1e-6
    )
    weights = sample_sizes / (sample_sizes + priors.vertical_correlation_strength)
    shrunk = weights * estimates.clip(-1, 1) + (1 - weights) * np.array(TYPICAL_CORRELATIONS)
    return tuple(shrunk.round(6).tolist())

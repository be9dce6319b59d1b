"""The correlation of within-event residuals between sites, by semivariogram (Jayaram and Baker 2009)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from seismocombo.assessment.correlation import published
from seismocombo.assessment.correlation.jackknife_sums import (
    GROUP_COUNT,
    JackknifeSums,
    rank_models_by_misfit,
)
from seismocombo.core.arrays import Bools, Floats, Ints

# Bins of separation in km. The last extends to the Earth's diameter, and contributes only to the sill.
_BIN_EDGES = np.array([0, 1, 2, 3.5, 5, 7.5, 10, 14, 20, 28, 40, 60, 100, 13_000.0])
_MAX_PAIR_COUNT, _BLOCK_SIZE = 1_000_000, 50_000
_MIN_PAIR_COUNT, _MIN_BIN_COUNT = 30, 3
# In km. A range can be estimated only if the nearest usable bin is within `_MAX_FIRST_BIN_KM`.
_TRIAL_RANGES = np.geomspace(1.0, 300.0, 400)
_MAX_FIRST_BIN_KM = 20.0


@dataclass(frozen=True)
class SpatialCorrelation:
    """Semivariograms of within-event residuals, fitted by rho(h) = exp(-3 h / b) for a separation of h km.

    They use pairs of records of one earthquake, whose event term cancels. The sill is the semivariance of all
    pairs, corrected for their mean correlation, so a small network does not shorten the range b.

    Attributes:
        imts: The intensity measures.
        sums: Sums (replicate, imt, moment, bin) over pairs, of 1, h and half the squared difference.
    """

    imts: tuple[str, ...]
    sums: JackknifeSums

    @classmethod
    def from_residuals(cls, imts: Sequence[str], z: Floats, events: Ints, coordinates: Floats) -> Self:
        """Accumulate the sums from `z` (imt, record): residuals over phi, NaN where missing.

        `events` (record,) are group codes, and `coordinates` (record, 3) are the sites' Cartesian ones in km.
        To bound time and memory, the best-recorded earthquakes contribute a random subset of their records.
        """
        usable_rows = np.flatnonzero(np.isfinite(coordinates).all(axis=1) & np.isfinite(z).any(axis=0))
        first, second = (
            usable_rows[pair_rows] for pair_rows in _list_within_event_pairs(events[usable_rows])
        )
        areas = np.zeros(len(events), np.intp)
        areas[usable_rows] = _assign_areas(coordinates[usable_rows])
        bin_count = len(_BIN_EDGES) - 1
        by_event, by_area_pair = (
            np.zeros((GROUP_COUNT, len(imts), 3, bin_count)),
            np.zeros((GROUP_COUNT**2, len(imts), 3, bin_count)),
        )
        for start in range(0, len(first), _BLOCK_SIZE):
            first_rows, second_rows = first[start : start + _BLOCK_SIZE], second[start : start + _BLOCK_SIZE]
            separations = np.sqrt(sum((axis[first_rows] - axis[second_rows]) ** 2 for axis in coordinates.T))
            bins = np.searchsorted(_BIN_EDGES, separations, "right") - 1
            cells = (
                events[first_rows] % GROUP_COUNT * bin_count + bins,
                (areas[first_rows] * GROUP_COUNT + areas[second_rows]) * bin_count + bins,
            )
            for imt_index, values in enumerate(z):
                semivariances = (values[first_rows] - values[second_rows]) ** 2 / 2
                # Records at zero separation are from one station, or have rounded coordinates.
                is_usable = np.isfinite(semivariances) & (separations > 0)
                for moment, terms in enumerate(
                    (1.0 * is_usable, separations * is_usable, np.where(is_usable, semivariances, 0.0))
                ):
                    for sums, cell in zip((by_event, by_area_pair), cells, strict=True):
                        sums[:, imt_index, moment] += np.bincount(cell, terms, len(sums) * bin_count).reshape(
                            -1, bin_count
                        )
        # Omitting an area omits every pair with either station in it.
        pairs = by_area_pair.reshape(GROUP_COUNT, *by_event.shape)
        by_area = pairs.sum(axis=0) + pairs.sum(axis=1) - np.einsum("aa...->a...", pairs)
        return cls(tuple(imts), JackknifeSums.from_groups(by_event.sum(axis=0), by_event, by_area))

    @cached_property
    def variograms(self) -> dict[str, "Variogram"]:
        """The variogram of each measure that has enough bins, and pairs at short separations."""
        variograms = {imt: Variogram(imt, self.sums.values[:, index]) for index, imt in enumerate(self.imts)}
        return {
            imt: variogram
            for imt, variogram in variograms.items()
            if variogram.is_usable.sum() >= _MIN_BIN_COUNT
            and variogram.separations[variogram.is_usable][0] <= _MAX_FIRST_BIN_KM
        }

    def to_table(self) -> pd.DataFrame:
        """Return one row per measure and usable bin, with the correlation and its 90% interval."""
        tables = []
        for imt, variogram in self.variograms.items():
            correlation, margin = variogram.correlations[0], self.sums.compute_margin(variogram.correlations)
            columns = {
                "km": variogram.separations[variogram.is_usable],
                "pairs": variogram.sums[0, 0, variogram.is_usable].round().astype(int),
            }
            interval = {
                "correlation": correlation,
                "low": correlation - margin,
                "high": np.minimum(correlation + margin, 1.0),
            }
            tables.append(pd.DataFrame({"imt": imt, **columns, **interval}))
        return pd.concat(tables, ignore_index=True)

    def estimate_ranges(self) -> pd.DataFrame:
        """Return each measure's range b in km, with its 90% interval and the two ranges of JB2009."""
        rows = []
        for imt, variogram in self.variograms.items():
            excess = (variogram.misfits - variogram.misfits[variogram.misfits[:, 0].argmin()]).T
            # The excess misfit is quadratic in the error, so at the interval's end its margin is twice its
            # value. Unlike a margin of the range, this also holds at either end of `_TRIAL_RANGES`.
            plausible_ranges = _TRIAL_RANGES[~(2 * excess[0] > self.sums.compute_margin(excess))]
            at_1_km = published.compute_spatial_models(imt, np.ones(1))
            unclustered, clustered = (-3 / np.log(at_1_km[name][0]) for name in published.JB2009.values())
            rows.append(
                (imt, variogram.ranges[0], plausible_ranges[0], plausible_ranges[-1], unclustered, clustered)
            )
        return pd.DataFrame(rows, columns=["imt", "range", "low", "high", "unclustered", "clustered"])

    def rank_models(self) -> pd.DataFrame:
        """Rank the options of `ground_motion_correlation_model` by their mean misfit over all measures."""
        misfits = [
            {
                name: variogram.compute_misfit(rho)
                for name, rho in published.compute_spatial_models(imt, variogram.separations).items()
            }
            for imt, variogram in self.variograms.items()
        ]
        means = {name: np.mean([imt_misfits[name] for imt_misfits in misfits], axis=0) for name in misfits[0]}
        return rank_models_by_misfit(means, self.sums)


@dataclass(frozen=True)
class Variogram:
    """The semivariogram of `imt`, from `sums` (replicate, moment, bin) as in `SpatialCorrelation`."""

    imt: str
    sums: Floats

    @cached_property
    def separations(self) -> Floats:
        """The mean separation (bin,) in km."""
        mean: Floats = self.sums[0, 1] / np.maximum(self.sums[0, 0], 1)
        return mean

    @cached_property
    def is_usable(self) -> Bools:
        """The mask (bin,) of the bins that have enough pairs, except the last."""
        return np.append(self.sums[0, 0, :-1] >= _MIN_PAIR_COUNT, False)

    @cached_property
    def _relative_semivariances(self) -> Floats:
        """The semivariance (replicate, usable bin) over that of all pairs.

        A bin that is empty in a replicate takes its value from all the data.
        """
        pair_counts, semivariance_sums = self.sums[:, 0], self.sums[:, 2]
        with np.errstate(invalid="ignore", divide="ignore"):
            relative = (
                semivariance_sums
                / pair_counts
                * (pair_counts.sum(axis=1) / semivariance_sums.sum(axis=1))[:, None]
            )
        filled: Floats = np.where(pair_counts >= 1, relative, relative[0])
        return filled[:, self.is_usable]

    def _compute_sill_fraction(self, rho: Floats) -> Floats:
        """Return the semivariance of all pairs over the sill (..., 1), under the models `rho` (..., bin)."""
        fraction: Floats = 1 - np.average(rho, axis=-1, weights=self.sums[0, 0], keepdims=True)
        return fraction

    def compute_misfit(self, rho: Floats) -> Floats:
        """Return the mean squared misfit (..., replicate) of `rho` (..., bin). Sparse bins weigh less."""
        pair_counts = self.sums[0, 0, self.is_usable]
        expected = (1 - rho[..., self.is_usable]) / self._compute_sill_fraction(rho)
        squares = (self._relative_semivariances - expected[..., None, :]) ** 2
        misfit: Floats = np.average(
            squares, axis=-1, weights=pair_counts / (pair_counts + 10 * _MIN_PAIR_COUNT)
        )
        return misfit

    @cached_property
    def misfits(self) -> Floats:
        """The mean squared misfit (trial range, replicate) of the exponential model."""
        return self.compute_misfit(np.exp(-3 * self.separations / _TRIAL_RANGES[:, None]))

    @cached_property
    def ranges(self) -> Floats:
        """The best-fitting range (replicate,) in km."""
        best: Floats = _TRIAL_RANGES[self.misfits.argmin(axis=0)]
        return best

    @cached_property
    def correlations(self) -> Floats:
        """The empirical correlation (replicate, usable bin), with the sill of the best-fitting range."""
        return 1 - self._relative_semivariances * self._compute_sill_fraction(
            np.exp(-3 * self.separations / self.ranges[:, None])
        )


def _list_within_event_pairs(events: Ints) -> tuple[Ints, Ints]:
    """Return the two index arrays of all pairs of records with equal `events`.

    Each earthquake is limited to the same number of random records, so that there are at most
    `_MAX_PAIR_COUNT` pairs.
    """
    order = np.lexsort((np.random.default_rng(0).random(len(events)), events))
    ranks = np.arange(len(events)) - np.searchsorted(events[order], events[order])
    # The record of rank k in its earthquake adds k pairs.
    cumulative_pair_counts = np.cumsum(np.bincount(ranks, ranks, 1))
    is_kept = ranks < np.searchsorted(cumulative_pair_counts, _MAX_PAIR_COUNT, "right")
    order, ranks = order[is_kept], ranks[is_kept]
    later = np.repeat(np.arange(len(order)), ranks)
    offsets = np.arange(len(later)) - np.repeat(np.cumsum(ranks) - ranks - 1, ranks)
    return order[later], order[later - offsets]


def _assign_areas(coordinates: Floats) -> Ints:
    """Assign `coordinates` (record, 3) to `GROUP_COUNT` areas, by median splits along the longest side."""
    areas = np.zeros(len(coordinates), np.intp)
    for _ in range(int(np.log2(GROUP_COUNT))):
        is_upper = np.zeros(len(coordinates), bool)
        for area in np.unique(areas):
            area_coordinates = coordinates[areas == area]
            longest_axis = area_coordinates[:, np.ptp(area_coordinates, axis=0).argmax()]
            is_upper[areas == area] = longest_axis > np.median(longest_axis)
        areas = 2 * areas + is_upper
    return areas

"""The correlation of residuals between periods (Baker and Jayaram 2008)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from seismocombo.assessment.correlation import published
from seismocombo.assessment.correlation.jackknife_sums import (
    GROUP_COUNT,
    JackknifeSums,
    rank_models_by_misfit,
)
from seismocombo.core.arrays import Floats, Ints
from seismocombo.core.imts import get_period
from seismocombo.core.priors import PRIORS
from seismocombo.stats.random_effects.mixed_effects import renumber_groups

_MIN_RECORD_COUNT, _MIN_EVENT_COUNT = 20, 10
# Fisher's transform is infinite at one.
_MAX_CORRELATION = 0.9999


@dataclass(frozen=True)
class PeriodCorrelation:
    """The correlation of residuals between intensity measures.

    Attributes:
        imts: The intensity measures.
        total: The correlation (replicate, imt, imt) of total residuals; NaN if a pair has too few records.
        between: That of event terms; NaN if a pair has too few earthquakes with two or more records.
        sums: The jackknife replicates of the sums from which both are computed.
    """

    imts: tuple[str, ...]
    total: Floats
    between: Floats
    sums: JackknifeSums

    @classmethod
    def from_residuals(cls, imts: Sequence[str], z: Floats, events: Ints, stations: Ints) -> Self:
        """Estimate the correlations from `z` (imt, record): total residuals over sigma, NaN where missing.

        `events` and `stations` (record,) are group codes. Each pair of measures uses the records that have
        both, and a record of an earthquake with n records has the weight 1 / (1 + tau_share^2 (n - 1)).
        Estimated event terms would carry the within-event correlation in their errors, so their covariance is
        the mean product of two different records of one earthquake. Time is linear in the record count.
        """
        events, stations = renumber_groups(events), renumber_groups(stations)
        event_weights = 1 / (1 + PRIORS.tau_share**2 * (np.bincount(events) - 1.0))
        is_finite = np.isfinite(z)
        masked_values = np.array([is_finite, np.where(is_finite, z, 0.0)])

        def sum_rows(rows: Ints | slice) -> Floats:
            return _compute_moment_sums(masked_values[:, :, rows], events[rows], event_weights)

        total_sums = sum_rows(slice(None))
        by_events = np.array(
            [sum_rows(np.flatnonzero(events % GROUP_COUNT == group)) for group in range(GROUP_COUNT)]
        )
        by_stations = np.zeros_like(by_events)
        for group in range(GROUP_COUNT):
            rows = np.flatnonzero(stations % GROUP_COUNT == group)
            # Station terms do not contribute to products of different records of one earthquake.
            by_stations[group, 0] = sum_rows(rows)[0]
        sums = JackknifeSums.from_groups(total_sums, by_events, by_stations)
        with np.errstate(invalid="ignore", divide="ignore"):
            total, between = (
                _compute_pearson_correlation(sums.values[:, 0]),
                _compute_event_term_correlation(sums.values[:, 1]),
            )
        has_pairs = (_sum_by_event(masked_values[0], events, len(event_weights)) > 1).astype(float)
        return cls(
            tuple(imts),
            np.where(masked_values[0] @ masked_values[0].T >= _MIN_RECORD_COUNT, total, np.nan),
            np.where(has_pairs @ has_pairs.T >= _MIN_EVENT_COUNT, between, np.nan),
            sums,
        )

    def to_table(self) -> pd.DataFrame:
        """Return one row per ordered pair of measures, with 90% intervals and the published models."""
        fisher = np.arctanh(self.total.clip(-_MAX_CORRELATION, _MAX_CORRELATION))
        margin, between_margin = self.sums.compute_margin(fisher), self.sums.compute_margin(self.between)
        columns = {
            "total": self.total[0],
            "total_low": np.tanh(fisher[0] - margin),
            "total_high": np.tanh(fisher[0] + margin),
            "baker_jayaram": published.compute_cross_correlation("BakerJayaram2008", self.imts),
            "between": self.between[0].clip(-1, 1),
            "between_low": (self.between[0] - between_margin).clip(-1, 1),
            "between_high": (self.between[0] + between_margin).clip(-1, 1),
            "goda_atkinson": published.compute_cross_correlation("GodaAtkinson2009", self.imts),
        }
        pairs = pd.MultiIndex.from_product([self.imts] * 2, names=["imt", "other"])
        table = pd.DataFrame({name: values.ravel() for name, values in columns.items()}, pairs)
        return table.dropna(subset="total").reset_index()

    def rank_total_models(self) -> pd.DataFrame:
        """Rank the options of AvgSA's `corr_func` by their misfit to `total`."""
        low, high = published.AVGSA_PERIOD_RANGE
        imts = [imt for imt in self.imts if low <= (get_period(imt) or 0.0) <= high]
        return self._rank_models(self.total, imts, published.compute_total_residual_models)

    def rank_between_event_models(self) -> pd.DataFrame:
        """Rank the options of an event-based job's `cross_correlation` by their misfit to `between`."""
        return self._rank_models(self.between, self.imts, published.compute_between_event_models)

    def _rank_models(
        self,
        estimates: Floats,
        imts: Sequence[str],
        compute_models: Callable[[Sequence[str]], Mapping[str, Floats]],
    ) -> pd.DataFrame:
        """Rank the matrices that `compute_models` returns for `imts` by their misfit to `estimates`.

        The table is empty if no pair of `imts` has an estimate.
        """
        imt_indices = np.array([self.imts.index(imt) for imt in imts], np.intp)
        estimates = estimates[:, imt_indices[:, None], imt_indices]
        pairs = np.triu(np.isfinite(estimates[0]), 1)
        if not pairs.any():
            return pd.DataFrame()
        misfits = {
            name: np.mean((estimates - rho)[:, pairs] ** 2, axis=1)
            for name, rho in compute_models(imts).items()
        }
        return rank_models_by_misfit(misfits, self.sums)


def _sum_by_event(values: Floats, events: Ints, event_count: int) -> Floats:
    """Sum `values` (imt, record) by `events`, giving (imt, `event_count`)."""
    return np.array([np.bincount(events, row, event_count) for row in values])


def _compute_moment_sums(masked_values: Floats, events: Ints, event_weights: Floats) -> Floats:
    """Return weighted sums (2, moment, imt, imt): over records, and over pairs of records of one earthquake.

    The moments are of 1, x, x^2 and xy, where x is the row's measure and y the column's. `masked_values`
    (2, imt, record) has 1 and the residual where that is known, and 0 elsewhere.
    """
    ones, x = masked_values
    left, right = (ones, x, x**2, x), (ones, ones, ones, x)
    sums = np.empty((2, len(left), len(x), len(x)))
    for moment, (left_factor, right_factor) in enumerate(zip(left, right, strict=True)):
        sums[0, moment] = left_factor * event_weights[events] @ right_factor.T
        all_pairs = (
            _sum_by_event(left_factor, events, len(event_weights))
            * event_weights**2
            @ _sum_by_event(right_factor, events, len(event_weights)).T
        )
        sums[1, moment] = all_pairs - left_factor * event_weights[events] ** 2 @ right_factor.T
    return sums


def _compute_covariances(sums: Floats) -> tuple[Floats, Floats]:
    """Return the covariance of x and y and the variance of x, from `sums` (replicate, moment, imt, imt)."""
    mean, square, product = (sums[:, moment] / sums[:, 0] for moment in (1, 2, 3))
    return product - mean * mean.swapaxes(1, 2), square - mean**2


def _compute_pearson_correlation(sums: Floats) -> Floats:
    """Return the correlation (replicate, imt, imt) of total residuals, from `sums` over records."""
    covariance, variance = _compute_covariances(sums)
    correlation: Floats = covariance / np.sqrt(variance * variance.swapaxes(1, 2))
    return correlation


def _compute_event_term_correlation(sums: Floats) -> Floats:
    """Return the correlation (replicate, imt, imt) of event terms, from `sums` over pairs of records."""
    covariance = _compute_covariances(sums)[0]
    tau = np.sqrt(np.einsum("rii->ri", covariance))
    correlation: Floats = covariance / (tau[:, :, None] * tau[:, None])
    return correlation

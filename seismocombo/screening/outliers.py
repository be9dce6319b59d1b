"""The detection of outlier earthquakes, stations and records, by a robust partition of the residuals.

Each is classified once, on its whole spectrum. Separate decisions at each measure would put steps in the
spectrum of every term that depends on it.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from seismocombo.core.arrays import Bools, Floats, Ints
from seismocombo.core.priors import Priors
from seismocombo.screening.trend import SmoothTrend
from seismocombo.stats.outliers import OutlierMixture, Spectra, compute_group_medians
from seismocombo.study.study import Study

_MAX_ITERATIONS = 6
# The variance of the median of many normal values, over the variance of their mean.
_MEDIAN_VARIANCE_RATIO = np.pi / 2


@dataclass(frozen=True)
class Classification:
    """The residuals `spectra` of all earthquakes, stations or records, and whether each `is_outlier`."""

    spectra: Spectra
    is_outlier: Bools


@dataclass(frozen=True)
class Outliers:
    """The result of `find_outliers`.

    Attributes:
        events: The classification of each earthquake's median residuals.
        stations: That of each station's.
        records: That of each record's remaining residuals, if its earthquake and station are inliers.
        trend: The pool's ln median plus the fitted trend (imt, record).
    """

    events: Classification
    stations: Classification
    records: Classification
    trend: Floats


def _classify_spectra(
    values: Floats,
    variances: Floats,
    previous: Classification | None,
    priors: Priors,
    *,
    is_station: bool = False,
) -> Classification:
    """Classify `values` (imt, item), which have the prior `variances`.

    Those are scaled up to the scatter of the inliers of the `previous` iteration. The first iteration has
    none, since outliers would inflate any estimate. A peak is no error if `is_station`: sites resonate.
    """
    is_inlier = ~previous.is_outlier if previous else np.ones(values.shape[1], bool)
    if previous:
        is_counted = np.isfinite(values) & is_inlier
        scales = np.sum(values**2 / variances, axis=1, where=is_counted) / is_counted.sum(axis=1).clip(min=1)
        variances = variances * scales.clip(min=1.0).astype(values.dtype)[:, None]
    spectra = Spectra.from_values(values, variances, is_inlier, priors.variance_strength)
    mixture = OutlierMixture(
        (-priors.gain_error, priors.gain_error),
        priors.outlier_spread,
        priors.outlier_share,
        priors.variance_strength,
        *priors.inlier_tail_mixture,
    )
    return Classification(spectra, mixture.find_outliers(spectra, peaks_are_inliers=is_station))


@dataclass(frozen=True)
class _GroupEffects:
    """The estimates for all earthquakes, or for all stations.

    Attributes:
        classification: That of the groups' median residuals.
        terms: Those medians shrunk toward zero, at each record (imt, record).
        term_variances: Their posterior variances.
        in_outlier: Whether each record belongs to an outlier.
    """

    classification: Classification
    terms: Floats
    term_variances: Floats
    in_outlier: Bools


@dataclass(frozen=True)
class _Grouping:
    """The records' earthquakes or stations.

    Attributes:
        codes: The group of each record, or -1 if it is unknown.
        is_exempt: Whether each group can never be an outlier.
        prior_variance: The variance of the groups' terms.
        noise_variance: The variance within a group.
    """

    kind: Literal["earthquake", "station"]
    codes: Ints
    is_exempt: Bools
    prior_variance: float
    noise_variance: float

    def estimate_effects(
        self, residuals: Floats, pool_residuals: Floats, previous: _GroupEffects | None, priors: Priors
    ) -> _GroupEffects:
        """Estimate and classify the groups' terms, after the `previous` iteration.

        `residuals` (imt, record) are net of the trend and of the other kind of group, and NaN in an outlier
        of that kind. `pool_residuals` are from the pool's median alone.
        """
        medians, counts = self._compute_medians(residuals)
        variances = self.prior_variance + _MEDIAN_VARIANCE_RATIO * self.noise_variance / counts.clip(min=1)
        # With one record, an error of the record cannot be distinguished from an error of its group.
        is_tested = counts > 1
        classification = _classify_spectra(
            np.where(is_tested, medians, np.nan),
            variances,
            previous.classification if previous else None,
            priors,
            is_station=self.kind == "station",
        )
        is_outlier = classification.is_outlier & ~np.append(self.is_exempt, True)
        if is_outlier.any():
            pool_offsets = self._compute_medians(np.where(is_outlier[self.codes], pool_residuals, np.nan))[0]
            is_outlier &= _is_far_from_pool(pool_offsets, classification.spectra, priors)
        shrinkage = is_tested * self.prior_variance / variances
        return _GroupEffects(
            replace(classification, is_outlier=is_outlier),
            (medians * shrinkage).astype(residuals.dtype).take(self.codes, axis=1),
            (self.prior_variance * (1 - shrinkage)).astype(residuals.dtype).take(self.codes, axis=1),
            is_outlier[self.codes],
        )

    def _compute_medians(self, values: Floats) -> tuple[Floats, Ints]:
        """Return the medians and counts (imt, group) of `values`. The last group, -1, is empty."""
        medians, counts = zip(
            *(
                compute_group_medians(row[is_used], self.codes[is_used], len(self.is_exempt) + 1)
                for row, is_used in zip(values, np.isfinite(values) & (self.codes >= 0), strict=True)
            ),
            strict=True,
        )
        return np.array(medians), np.array(counts)


def find_outliers(study: Study, exempt: tuple[Bools, Bools], priors: Priors, jobs: int = 1) -> Outliers:
    """Classify the earthquakes, stations and records of `study` in turn, until convergence.

    `exempt` marks the earthquakes and the stations that the user has declared to be inliers.
    """
    trend, (between, site, remaining) = SmoothTrend.from_study(study, priors, jobs), priors.typical_variances
    by_event = _Grouping("earthquake", study.events, exempt[0], between, site + remaining)
    by_station = _Grouping("station", study.stations, exempt[1], site, remaining)
    is_exempt = exempt[0][study.events] | np.append(exempt[1], False)[study.stations]
    pool_residuals, fitted, is_inlier = trend.pool_residuals, trend.offsets, np.ones(len(is_exempt), bool)
    events = stations = records = None
    for iteration in range(_MAX_ITERATIONS):
        residuals = pool_residuals - fitted
        net_of_stations = (
            np.where(stations.in_outlier, np.nan, residuals - stations.terms) if stations else residuals
        )
        events = by_event.estimate_effects(net_of_stations, pool_residuals, events, priors)
        residuals -= events.terms
        residuals[:, events.in_outlier] = np.nan
        stations = by_station.estimate_effects(residuals, pool_residuals, stations, priors)
        residuals -= stations.terms
        residuals[:, stations.in_outlier] = np.nan
        records = _classify_spectra(
            residuals, remaining + events.term_variances + stations.term_variances, records, priors
        )
        is_usable = ~(events.in_outlier | stations.in_outlier)
        is_gross = records.is_outlier & _is_far_from_pool(pool_residuals, records.spectra, priors)
        is_gross = _flag_sentinel_distances(study, is_gross, is_usable, priors) & ~is_exempt
        records = replace(records, is_outlier=is_gross)
        was_inlier, is_inlier = is_inlier, is_usable & ~is_gross
        if iteration > 0 and np.mean(was_inlier != is_inlier) <= priors.outlier_share:
            break
        # An outlier is replaced by its expected value, so that the same regression serves every iteration.
        expected = fitted + events.terms * ~events.in_outlier + stations.terms * ~stations.in_outlier
        fitted = trend.fit_residuals(np.where(is_inlier, pool_residuals, expected))
    assert events and stations and records
    return Outliers(
        events.classification, stations.classification, records, study.ln_observed - pool_residuals + fitted
    )


def _is_far_from_pool(pool_residuals: Floats, spectra: Spectra, priors: Priors) -> Bools:
    """Return whether `pool_residuals` (imt, item) exceed max_regional_offset at the peaks of `spectra`."""
    at_peaks = np.take_along_axis(pool_residuals, spectra.peak_indices[None], axis=0)[0]
    is_far: Bools = np.abs(at_peaks) > priors.max_regional_offset
    return is_far


def _flag_sentinel_distances(study: Study, is_outlier: Bools, is_usable: Bools, priors: Priors) -> Bools:
    """Extend `is_outlier` to all usable records at a distance that is probably a code for a missing value.

    That is an exact distance with at least sentinel_count outliers, which are over sentinel_share of its
    records. The others there are plausible only by chance.
    """
    for name in ("rjb", "rrup", "repi", "rhypo"):
        distances = study.scenarios[name]
        values, counts = np.unique(distances[is_outlier], return_counts=True)
        is_frequent = counts >= priors.sentinel_count
        for value, count in zip(values[is_frequent], counts[is_frequent], strict=True):
            at_distance = is_usable & (distances == value)
            if count > priors.sentinel_share * at_distance.sum():
                is_outlier = is_outlier | at_distance
    return is_outlier

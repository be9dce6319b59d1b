"""The covariance Omega of one intensity measure's residuals, for generalised least squares.

Omega is the sum of these variances, each shared by the records of one group:

    earthquake       (1 + (variance_inflation_event_count / E)^2) (event_dof tau^2 + dB^2) / (event_dof + 1)
    station          psi (1 + psi) phi_S2S^2,   psi = 1 / (1 + (S - 1) / shared_variance_station_count)
    magnitude type   (magnitude_type_spread d(ln Y)/dM)^2, if it is not Mw
    single record    (phi_SS^2 + (1 - psi^2) phi_S2S^2 + n phi^2 / C + m pattern_spread^2) / omega

There are E earthquakes and effectively S stations. The record's earthquake has the term dB and n records, and
phi^2 = phi_SS^2 + (1 + psi) phi_S2S^2. C is the record cap, and omega the robust weight. Tau, phi_S2S, phi_SS
and dB come from a `Partition` of the residuals about a preliminary trend. The count m is of the similar
records that share the record's sequence or basin (`study.redundancy`).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from seismocombo.assessment.partition import Partition
from seismocombo.core.arrays import Floats, Ints
from seismocombo.core.parallel import run_tasks
from seismocombo.core.priors import Priors
from seismocombo.fitting.anchored.magnitude_types import compute_magnitude_type_effects
from seismocombo.model.median import zero_absent_candidates
from seismocombo.model.recipe import Recipe
from seismocombo.model.regional_terms import transform_predictor
from seismocombo.stats.noise import NORMAL_SHAPE, NoiseFit, compute_robust_weights, fit_shape
from seismocombo.stats.random_effects.crossed_covariance import CrossedCovariance
from seismocombo.stats.random_effects.mixed_effects import renumber_groups
from seismocombo.study.redundancy import Redundancy
from seismocombo.study.study import Study

# The values of ln C over which its posterior is integrated, in prior standard deviations from the prior mean.
_CAP_STEPS = np.linspace(-3, 3, 25)
_SUBSAMPLE_SIZE = 2500


@dataclass(frozen=True)
class WeightedSample:
    """The records of one intensity measure, with the parameters of their covariance Omega.

    Attributes:
        study: The study that holds the records.
        imt_index: The index of the measure in `study.imts`.
        rows: The indices of the records in `study`.
        event_variances: The variance (row,) of each record's event term. It is larger for an outlying
            earthquake, as under Student's t, and where earthquakes are few.
        pattern_variances: m pattern_spread^2 (row,).
        site_variance: (1 + psi) phi_S2S^2.
        remaining_variance: phi_SS^2.
        correlated_site_share: Psi, the share of `site_variance` common to a station's records. It is 1 for a
            single station. It is small in a large network, where station terms would otherwise absorb the
            distance scaling of a single sequence.
        record_cap: C. An earthquake constrains trends no more than this many independent records would.
        robust_weights: Omega's divisor omega (row,), which is 1 unless the noise has heavy tails.
        type_effect: The codes of the magnitude types (record,), which are -1 for Mw, and their loadings
            (record,) in ln units. It is None if all are Mw.
        noise_fit: The exponential-power shape that was used, and its test against the normal.
    """

    study: Study
    imt_index: int
    rows: Ints
    event_variances: Floats
    pattern_variances: Floats
    site_variance: float
    remaining_variance: float
    correlated_site_share: float
    record_cap: float
    robust_weights: Floats
    type_effect: tuple[Ints, Floats] | None
    noise_fit: NoiseFit

    @property
    def events(self) -> Ints:
        return self.study.events[self.rows]

    @property
    def observed(self) -> Floats:
        """The ln intensities y (row,)."""
        observed: Floats = self.study.ln_observed[self.imt_index, self.rows]
        return observed

    @property
    def ln_medians(self) -> Floats:
        """The candidates' ln medians f_k (candidate, row), or 0 for a candidate without the measure."""
        values = self.study.values.ln_median[self.imt_index].take(self.rows, axis=1)
        return zero_absent_candidates(values, self.study.available[self.imt_index].astype(float))

    @cached_property
    def covariance(self) -> CrossedCovariance:
        """Omega, with earthquakes as the first factor and stations as the second."""
        site, remaining, events = self.site_variance, self.remaining_variance, self.events
        path_variances = np.bincount(events)[events] * (site + remaining) / self.record_cap
        precisions = self.robust_weights / (
            remaining + site * (1 - self.correlated_site_share) + path_variances + self.pattern_variances
        )
        event_factor = events, np.sqrt(self.event_variances)
        station_factor = self.study.stations[self.rows], np.sqrt(site * self.correlated_site_share)
        small_factors = (
            [(self.type_effect[0][self.rows], self.type_effect[1][self.rows])] if self.type_effect else []
        )
        return CrossedCovariance(precisions, [event_factor, station_factor], small_factors)

    def estimate_type_shifts(self, residuals: Floats) -> Floats:
        """Estimate the part of `residuals` (row,) that is due to magnitude types other than Mw."""
        return self.covariance.estimate_small_factor_effects(residuals, 0)

    @cached_property
    def error_gram(self) -> Floats:
        """E' Omega^-1 E (candidate + 1, candidate + 1), where E has the columns f_k - y and a constant."""
        ln_medians, available = (
            self.study.values.ln_median[self.imt_index],
            self.study.available[self.imt_index],
        )
        if not len(self.rows):
            return np.zeros((len(ln_medians) + 1,) * 2)
        errors = np.ones((len(self.rows), len(ln_medians) + 1))
        errors[:, :-1] = (self.ln_medians - self.observed).T * available
        return self.covariance.compute_gram_and_effects(lambda rows: errors[rows])[0]

    def select_subsample(self) -> Self:
        """Return about `_SUBSAMPLE_SIZE` rows at most, evenly spaced in distance within each earthquake.

        The limit per earthquake is the largest that fits, and at least 3. Only the first copy of an
        earthquake in a bootstrap draw is kept, since its duplicates would count as independent evidence.
        """
        study = self.study
        first_copies = study.events[np.unique(study.original_events, return_index=True)[1]]
        eligible = np.flatnonzero(np.isin(self.events, first_copies))
        rows = self.rows[eligible]
        sort_keys = [
            study.ln_observed[self.imt_index],
            study.scenarios["vs30"],
            study.scenarios["rrup"],
            study.events,
        ]
        eligible = eligible[np.lexsort([key[rows] for key in sort_keys])]
        event_sizes = np.unique(study.events[rows], return_counts=True)[1]
        size_limits = np.arange(3, _SUBSAMPLE_SIZE)
        total_sizes = np.cumsum(
            len(event_sizes) - np.cumsum(np.bincount(event_sizes, minlength=_SUBSAMPLE_SIZE))
        )[size_limits - 1]
        kept_sizes = np.minimum(
            event_sizes, size_limits[max(int(np.searchsorted(total_sizes, _SUBSAMPLE_SIZE)) - 1, 0)]
        )
        rank = np.arange(kept_sizes.sum()) - np.repeat(np.cumsum(kept_sizes) - kept_sizes, kept_sizes)
        offsets = ((rank + 0.5) * np.repeat(event_sizes / kept_sizes, kept_sizes)).astype(np.intp)
        selected = eligible[np.repeat(np.cumsum(event_sizes) - event_sizes, kept_sizes) + offsets]
        return replace(
            self,
            rows=self.rows[selected],
            event_variances=self.event_variances[selected],
            pattern_variances=self.pattern_variances[selected]
            * np.repeat(kept_sizes / event_sizes, kept_sizes),
            robust_weights=self.robust_weights[selected],
        )


def build_weighted_samples(
    study: Study, trend: Floats, recipe: Recipe, priors: Priors, jobs: int
) -> list[WeightedSample]:
    """Build the sample of each measure of `study`, from its residuals about `trend` (imt, record)."""
    type_codes, compute_type_loadings = compute_magnitude_type_effects(study, priors)
    redundancy = Redundancy(study, priors)

    def build_sample(imt_index: int) -> WeightedSample:
        type_effect = (type_codes, compute_type_loadings(imt_index)) if type_codes.max() >= 0 else None
        return _build_weighted_sample(
            study, imt_index, trend[imt_index], type_effect, redundancy, recipe, priors
        )

    return run_tasks(build_sample, range(len(study.imts)), jobs, "Weighting the records")


def _build_weighted_sample(
    study: Study,
    imt_index: int,
    trend: Floats,
    type_effect: tuple[Ints, Floats] | None,
    redundancy: Redundancy,
    recipe: Recipe,
    priors: Priors,
) -> WeightedSample:
    """Estimate the parameters of Omega at `imt_index`, from the residuals about `trend` (record,).

    `recipe.noise` selects the shape of the noise, and so the robust weights.
    """
    rows = study.find_recorded_rows(imt_index)
    if not len(rows):
        normal_noise = NoiseFit(NORMAL_SHAPE, 0.0, 1.0)
        return WeightedSample(
            study,
            imt_index,
            rows,
            np.ones(0),
            np.ones(0),
            1.0,
            1.0,
            1.0,
            1.0,
            np.ones(0),
            type_effect,
            normal_noise,
        )
    partition = Partition.from_ln_median(study, imt_index, trend, approximate=True)
    tau_squared, site, remaining = partition.estimate_variances(priors)
    event_variances = (priors.event_dof * tau_squared + partition.event_terms**2) / (priors.event_dof + 1)
    event_variances *= 1 + (priors.variance_inflation_event_count / partition.event_count) ** 2
    noise_fit = fit_shape(partition.remaining)
    shapes = {"auto": noise_fit.select_shape(), "normal": NORMAL_SHAPE, "exponential-power": noise_fit.shape}
    # A shape above the normal one would give the largest residuals the most weight.
    shape = min(shapes[recipe.noise], NORMAL_SHAPE)
    robust_weights = (
        compute_robust_weights(partition.remaining, shape) if shape < NORMAL_SHAPE else np.ones(len(rows))
    )
    record_cap = _estimate_record_cap(partition, site + remaining, priors)
    # Kish's effective number: a station with most of the records dominates, however many others there are.
    effective_station_count = len(rows) ** 2 / np.sum(np.bincount(renumber_groups(partition.stations)) ** 2.0)
    correlated_site_share = priors.shared_variance_station_count / (
        priors.shared_variance_station_count + effective_station_count - 1
    )
    # A few stations may all be atypical without the residuals showing it, so their variance is inflated.
    # The record cap already allows for what one earthquake's records share.
    pattern_variances = priors.pattern_spread**2 * redundancy.count_related_beyond_event(rows)
    variances = event_variances, pattern_variances, site * (1 + correlated_site_share), remaining
    return WeightedSample(
        study,
        imt_index,
        rows,
        *variances,
        correlated_site_share,
        record_cap,
        robust_weights,
        type_effect,
        replace(noise_fit, shape=shape),
    )


def _estimate_record_cap(partition: Partition, within_variance: float, priors: Priors) -> float:
    """Estimate C, as exp of the posterior mean of ln C, from how the earthquakes' slopes in L differ.

    The slope of an earthquake with n records in `partition` has the variance

        `within_variance` (1 + n / C) / sum (L - mean L)^2

    about a regional slope with the prior spread regional_spread. The prior of ln C is normal, with mean
    ln record_cap and standard deviation cap_spread.
    """
    events, ln_distances = (
        partition.events,
        transform_predictor("rrup", partition.study.scenarios["rrup"][partition.rows]),
    )
    event_sizes = np.bincount(events)
    centred = ln_distances - (np.bincount(events, ln_distances) / np.maximum(event_sizes, 1))[events]
    leverage, moments = np.bincount(events, centred**2), np.bincount(events, centred * partition.total)
    has_slope = leverage > 1e-6
    caps = priors.record_cap * np.exp(priors.cap_spread * _CAP_STEPS)
    precisions = leverage[has_slope] / within_variance / (1 + event_sizes[has_slope] / caps[:, None])
    # The regional slope is integrated out, since the best-recorded earthquake biases that of the trend.
    slopes, total_precision = (
        moments[has_slope] / leverage[has_slope],
        precisions.sum(axis=1) + priors.regional_spread**-2,
    )
    misfit = precisions @ slopes**2 - (precisions @ slopes) ** 2 / total_precision
    log_posterior = 0.5 * (np.log(precisions).sum(axis=1) - np.log(total_precision) - misfit - _CAP_STEPS**2)
    return float(np.exp(np.average(np.log(caps), weights=np.exp(log_posterior - log_posterior.max()))))

"""Fit the non-ergodic terms in two steps: the fields' variances, and then their posterior."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from seismocombo.core.arrays import Floats, Ints
from seismocombo.core.columns import COORDINATES
from seismocombo.core.errors import InputError
from seismocombo.core.imts import get_spectral_positions, group_related_imts
from seismocombo.core.parallel import run_tasks
from seismocombo.core.priors import Priors
from seismocombo.fitting.nonergodic.explained_variance import (
    compute_explained_variance_weights,
    group_imts_into_bands,
)
from seismocombo.fitting.nonergodic.fields import TREND
from seismocombo.fitting.nonergodic.geometry import assign_site_indices
from seismocombo.fitting.nonergodic.residuals import ErgodicResiduals
from seismocombo.fitting.nonergodic.site_residuals import compute_site_residuals, limit_site_excesses
from seismocombo.fitting.nonergodic.variances import compute_aleatory_variances, estimate_field_variances
from seismocombo.fitting.period_kernels import select_key_imts
from seismocombo.fitting.variability.station_terms import quantise_terms
from seismocombo.model.terms.nonergodic.magnitude_scaling import MagnitudeScaling
from seismocombo.model.terms.nonergodic.posterior import NonErgodicTerms
from seismocombo.screening.admission import get_source_name
from seismocombo.stats.solvers.gaussian_process import solve_weights
from seismocombo.study.study import Study

MAX_EVENT_COUNT, MAX_SITE_COUNT = 6_000, 8_000
# Measures that have this share of their records in common are solved together, with one preconditioner, in
# batches small enough to keep several threads busy.
_BATCH_OVERLAP, _MAX_BATCH_SIZE = 0.98, 8


def has_coordinates(study: Study) -> bool:
    """Return whether any record of `study` has the coordinates of both its epicentre and its site."""
    columns = [study.scenarios.get(name, np.array(np.nan)) for name in COORDINATES]
    return bool(np.isfinite(sum(columns)).any())


def check_network_size(study: Study) -> None:
    """Reject a `study` with too many earthquakes or sites: memory is quadratic in them, and time cubic."""
    event_count = int(study.events.max()) + 1
    site_count = int(assign_site_indices(study.scenarios, study.stations).max()) + 1
    if event_count > MAX_EVENT_COUNT or site_count > MAX_SITE_COUNT:
        raise InputError(
            "{source} has {event_count:,} earthquakes and {site_count:,} sites. Non-ergodic terms are fitted "
            "for up to {max_event_count:,} and {max_site_count:,}. Select a region or a magnitude range with "
            "--where, or set nonergodic = false in the recipe.",
            code="network_too_large",
            source=get_source_name(study.records),
            event_count=event_count,
            site_count=site_count,
            max_event_count=MAX_EVENT_COUNT,
            max_site_count=MAX_SITE_COUNT,
        )


@dataclass(frozen=True, eq=False)
class NonErgodicFit:
    """The residuals, with the variances estimated from them.

    Attributes:
        residuals: The clipped residuals and their geometry.
        variances: The s_i^2, shaped (imt, variance).
        aleatory_variances: The parts (imt, 2) of tau^2 and phi_SS^2 that do not repeat.
        aleatory_shares: Those as shares (imt, 2) of the ergodic tau^2 and phi_SS^2.
        scaling: The limit on the terms' decrease with magnitude.
        priors: The constants of the model.
    """

    residuals: ErgodicResiduals
    variances: Floats
    aleatory_variances: Floats
    aleatory_shares: Floats
    scaling: MagnitudeScaling
    priors: Priors

    @classmethod
    def from_residuals(
        cls, residuals: ErgodicResiduals, scaling: MagnitudeScaling, priors: Priors, jobs: int = 1
    ) -> Self:
        """Estimate the variances at the key measures of `residuals`, on `jobs` threads.

        Their logarithms are interpolated linearly in ln period to the related measures. An optional measure
        is its own key, and its prior is scaled to its typical sigma.
        """
        geometry, positions = residuals.geometry, get_spectral_positions(residuals.imts)
        groups, record_counts = group_related_imts(residuals.imts), np.isfinite(residuals.values).sum(axis=1)
        key_imt_indices = [
            group[index]
            for group in groups
            if record_counts[group].any()
            for index in select_key_imts([residuals.imts[member] for member in group], record_counts[group])
        ]
        key_imt_indices.sort(key=lambda index: positions[index])
        # Each measure takes the position of the nearest key of its group, if it lies beyond them all.
        for group in groups:
            if key_positions := [positions[index] for index in key_imt_indices if index in group]:
                positions[group] = positions[group].clip(min(key_positions), max(key_positions))

        def estimate_variances(imt_index: int) -> Floats:
            scale = residuals.sigma_scales[imt_index]
            variances: Floats = scale**2 * estimate_field_variances(
                geometry, residuals.values[imt_index] / scale, priors
            )
            return variances

        def interpolate_over_periods(key_values: Floats) -> Floats:
            """Interpolate the logarithms of `key_values` (key imt, column) to (imt, column)."""
            return np.column_stack(
                [
                    np.exp(np.interp(positions, positions[key_imt_indices], ln_values))
                    for ln_values in np.log(key_values.T)
                ]
            )

        variances = np.array(
            run_tasks(estimate_variances, key_imt_indices, jobs, "Estimating field variances")
        )
        aleatory = compute_aleatory_variances(
            geometry, variances, residuals.ergodic_variances[key_imt_indices]
        )
        shares = interpolate_over_periods(aleatory / residuals.ergodic_variances[key_imt_indices])
        return cls(
            residuals,
            interpolate_over_periods(variances),
            interpolate_over_periods(aleatory),
            shares,
            scaling,
            priors,
        )

    def without_stations(self, station_ids: Collection[str]) -> Self:
        """Return a copy without the residuals of `station_ids`. The variances are not estimated again."""
        residuals, is_kept = self.residuals, np.ones(self.residuals.excesses.shape[1], bool)
        is_kept[: len(residuals.station_ids)] = [
            station_id not in station_ids for station_id in residuals.station_ids
        ]
        sites = residuals.geometry.node_indices["site"]
        values, bounded = np.where(is_kept[sites], [residuals.values, residuals.bounded_values], np.nan)
        excesses = residuals.excesses * is_kept
        return replace(
            self, residuals=replace(residuals, values=values, bounded_values=bounded, excesses=excesses)
        )

    def fit_terms(self, jobs: int = 1) -> NonErgodicTerms:
        """Compute the posterior of the repeatable fields at each measure, on `jobs` threads.

        The mean is stored as the weights K^-1 r (imt, record), and the variance as weights (band, field,
        record) of the squared kernels. A measure with no records keeps the prior.
        """
        residuals, variances, priors = self.residuals, self.variances, self.priors
        geometry, recorded = residuals.geometry, np.isfinite(residuals.values)
        fields, field_count = geometry.fields, len(geometry.fields.repeatable)
        bands = group_imts_into_bands(recorded, get_spectral_positions(residuals.imts), priors.band_overlap)
        band_indices = np.empty(len(variances), np.intp)
        for band_index, band in enumerate(bands):
            band_indices[band] = band_index

        band_variances = np.array([variances[band].mean(axis=0) for band in bands])
        variance_weights = compute_explained_variance_weights(
            geometry.products,
            geometry.varies_by_site,
            fields.nested_field_indices,
            band_variances,
            np.array([recorded[band].all(axis=0) for band in bands]),
            jobs,
        )
        weights = self._solve_weights(jobs)
        at_sites = compute_site_residuals(geometry, variances, weights, recorded)
        record_excesses = at_sites.compute_excesses(residuals.imts, priors)
        station_errors = at_sites.compute_withheld_errors(residuals.level_excesses + record_excesses, priors)
        site_excesses = limit_site_excesses(
            geometry, variances, weights, at_sites.sum_by_site(record_excesses)
        )
        return NonErgodicTerms(
            fields=fields.repeatable,
            trend_field=TREND,
            station_ids=residuals.station_ids,
            nodes=geometry.nodes,
            node_indices=geometry.node_indices,
            variances=variances[:, :field_count],
            weights=weights,
            period_blending=np.eye(len(weights)),
            band_indices=band_indices,
            band_variances=band_variances[:, :field_count],
            variance_weights=_round_mantissas(variance_weights),
            aleatory_variances=self.aleatory_variances,
            aleatory_shares=self.aleatory_shares,
            station_excesses=quantise_terms(residuals.excesses - site_excesses),
            station_length=priors.site_lengths[-1],
            max_ln_medians=residuals.max_ln_medians,
            nonlinear_share=priors.nonlinear_share,
            linear_vs30=priors.linear_vs30,
            decay_length=priors.decay_length,
            scaling=self.scaling,
            station_errors=quantise_terms(station_errors),
        )

    def _solve_weights(self, jobs: int) -> Floats:
        """Solve for the weights K^-1 r (imt, record) on `jobs` threads, rounded to single precision."""
        geometry, values = self.residuals.geometry, self.residuals.bounded_values
        grid = geometry.node_indices["source"], geometry.node_indices["site"]
        positions = get_spectral_positions(self.residuals.imts)
        batches = [
            batch
            for band in group_imts_into_bands(np.isfinite(values), positions, _BATCH_OVERLAP)
            for batch in np.array_split(band, math.ceil(len(band) / _MAX_BATCH_SIZE))
        ]

        def solve_batch(batch: Ints) -> Floats:
            return solve_weights(geometry.products, self.variances[batch], values[batch], grid)

        weights = np.empty(values.shape, np.float32)
        weights[np.concatenate(batches)] = np.concatenate(
            run_tasks(solve_batch, batches, jobs, "Fitting source, site and path terms")
        )
        return weights.astype(float)


def _round_mantissas(values: Floats) -> Floats:
    """Round `values` to 7 bits, which is well within their approximation and keeps the model file small."""
    mantissas, exponents = np.frexp(values)
    rounded: Floats = np.ldexp(np.round(mantissas * 128) / 128, exponents) * (values > 1e-12)
    return rounded

"""Site terms shared between the composites of several tectonic settings.

A station's standardised terms in the settings are jointly normal, with a correlation matrix estimated from
the stations that they have in common. Each setting's fit supplies a likelihood for its own term. The terms of
the other settings then give a conditional distribution, which replaces the prior of that fit.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Floats
from seismocombo.core.basin import BASIN_DEPTH_ESTIMATORS, UNKNOWN_DEPTH
from seismocombo.core.columns import select_columns_by_role
from seismocombo.core.priors import Priors
from seismocombo.core.sphere import to_cartesian
from seismocombo.fitting.period_kernels import compute_period_kernel, normalise_rows
from seismocombo.fitting.variability.station_terms import (
    compute_linear_limits,
    compute_station_medians,
    quantise_terms,
)
from seismocombo.model.composite import Composite
from seismocombo.model.terms.nonergodic.posterior import UNKNOWN_LOCATION_KM
from seismocombo.model.terms.protocol import Term
from seismocombo.model.terms.shared_sites import SharedSites, combine_site_posteriors
from seismocombo.model.terms.stations import StationTerms, compute_soil_softness
from seismocombo.stats.random_effects.correlated_effects import (
    compute_likelihood_parameters,
    estimate_effect_correlations,
    predict_from_other_fits,
)
from seismocombo.study.prediction import predict_study
from seismocombo.study.study import Study


def share_site_terms(fits: Mapping[str, tuple[Composite, Study]], priors: Priors) -> dict[str, Composite]:
    """Return each setting's model with a term for the stations of all settings. Ergodic parts are unchanged.

    `fits` has each setting's composite and its study. The correlations are smoothed over
    coefficient_correlation_length in ln period. A shared term decorrelates with magnitude by magnitude_share
    and decay_length.
    """
    sites = pd.concat([_build_site_table(study) for _, study in fits.values()]).groupby(level=0).first()
    if sites.empty:
        return {setting: model for setting, (model, _) in fits.items()}
    imts = list(dict.fromkeys(imt for model, _ in fits.values() for imt in model.imts))
    all_terms = [_SettingSiteTerms.from_model(model, study, sites, imts) for model, study in fits.values()]
    mean, variance, record_counts, max_ln_medians = np.array(
        [setting_terms.summarise_stations(len(imts)) for setting_terms in all_terms]
    ).swapaxes(0, 1)
    # Clipping keeps one outlying station from determining the correlation between two settings.
    clipped_likelihood = compute_likelihood_parameters(
        mean.clip(-priors.clip_sigmas, priors.clip_sigmas), variance
    )
    correlations = estimate_effect_correlations(
        *clipped_likelihood,
        normalise_rows(compute_period_kernel(imts, priors.coefficient_correlation_length)),
    )
    models = {}
    for setting_index, (setting, setting_terms) in enumerate(zip(fits, all_terms, strict=True)):
        means, explained_variances = predict_from_other_fits(
            *compute_likelihood_parameters(mean, variance), correlations, setting_index
        )
        shared = SharedSites(
            tuple(sites.index),
            setting_terms.coordinates,
            quantise_terms(means[setting_terms.imt_indices]),
            quantise_terms(explained_variances[setting_terms.imt_indices]),
            setting_terms.median_magnitude,
            priors.magnitude_share,
            priors.decay_length,
        )
        stations = setting_terms.build_station_terms(
            shared, record_counts.sum(axis=0), max_ln_medians.max(axis=0), priors
        )
        reported_correlations = {
            other_setting: {
                imts[imt_index]: round(float(correlations[imt_index, setting_index, other_index]), 3)
                for imt_index in setting_terms.imt_indices
            }
            for other_index, other_setting in enumerate(fits)
            if other_index != setting_index
        }
        models[setting] = _replace_site_terms(setting_terms.model, stations, shared, reported_correlations)
    return models


def _build_site_table(study: Study) -> pd.DataFrame:
    """Return the site parameters and coordinates of `study` by station id, with NaN where unknown."""
    names = [name for name in select_columns_by_role("site") if name in study.scenarios]
    return compute_station_medians(study, names).set_axis(pd.Index(study.station_ids, dtype=object))


def _replace_site_terms(
    model: Composite, stations: StationTerms, shared: SharedSites, correlations: Mapping[str, object]
) -> Composite:
    """Return `model` with the terms `stations` and `shared`, and `correlations` in its provenance."""
    terms: tuple[Term, ...] = (stations,)
    if model.equation.has_nonergodic_terms:
        terms += (replace(model.equation.nonergodic, shared_sites=shared),)
    provenance = {**model.provenance, "site_term_correlations": correlations}
    return replace(model, equation=replace(model.equation, terms=terms), provenance=provenance)


@dataclass(frozen=True, eq=False)
class _SettingSiteTerms:
    """One tectonic setting's site terms, before sharing, at the stations of all settings.

    Attributes:
        model: The setting's composite.
        sites: The site parameters of all settings' stations, indexed by station id.
        imt_indices: The indices of the model's measures among those of all settings.
        station_indices: The indices of the model's stations in `sites`.
        coordinates: Cartesian coordinates (station, 3) in km.
        median_magnitude: The median magnitude of the setting's records.
        terms: The posterior means (imt, station, magnitude node), in ln units.
        posterior_variances: Their variances, of the same shape.
        prior_variances: Their variances (imt, station) before any record.
    """

    model: Composite
    sites: pd.DataFrame
    imt_indices: list[int]
    station_indices: list[int]
    coordinates: Floats
    median_magnitude: float
    terms: Floats
    posterior_variances: Floats
    prior_variances: Floats

    @classmethod
    def from_model(cls, model: Composite, study: Study, sites: pd.DataFrame, imts: list[str]) -> Self:
        """Evaluate the site terms of `model`, fitted to `study`, at `sites`. `imts` cover all settings.

        Non-ergodic terms extend to any site. Without them, a station of another setting keeps the prior.
        """
        equation, stations = model.equation, model.equation.stations
        station_indices = sites.index.get_indexer(list(stations.station_ids)).tolist()
        coordinates = to_cartesian(*sites.reindex(columns=["lon", "lat"]).to_numpy(float).T)
        missing = np.flatnonzero(np.isnan(coordinates).any(axis=1))
        # A station without coordinates is put far from every other, and from the non-ergodic nodes.
        coordinates[missing] = -UNKNOWN_LOCATION_KM * (2.0 + missing)[:, None]
        if equation.has_nonergodic_terms:
            nonergodic, vs30 = equation.nonergodic, sites["vs30"].to_numpy(float, copy=True)
            coordinates[station_indices], vs30[station_indices] = (
                nonergodic.nodes["site"][name][: len(station_indices)] for name in ("place", "vs30")
            )
            terms, standard_errors = nonergodic.compute_site_terms(
                {"place": coordinates, "vs30": vs30}, stations.magnitudes
            )
            variances, prior_variances = (
                standard_errors**2,
                np.repeat(nonergodic.site_variances[:, None], len(sites), axis=1),
            )
        else:
            prior_variances = _compute_site_variances(model, study, station_indices, len(sites))
            terms, variances = np.zeros((2, *prior_variances.shape, len(stations.magnitudes)))
            terms[:, station_indices], variances[:, station_indices] = (
                stations.terms,
                stations.standard_errors**2,
            )
            variances = np.where(variances > 0, variances, prior_variances[:, :, None])
        imt_indices, median_magnitude = (
            [imts.index(imt) for imt in model.imts],
            float(np.median(study.scenarios["mag"])),
        )
        return cls(
            model,
            sites,
            imt_indices,
            station_indices,
            coordinates,
            median_magnitude,
            terms,
            variances,
            prior_variances,
        )

    def summarise_stations(self, imt_count: int) -> Floats:
        """Return an array (4, `imt_count`, station) that describes each station at its typical magnitude.

        It holds the term over its prior standard deviation, the variance of that, the record count and the
        largest ln median. A station that this setting did not record keeps the prior, so that the records of
        its neighbours do not count twice.
        """
        stations = self.model.equation.stations
        terms, standard_errors = stations.interpolate_terms(
            range(len(self.imt_indices)), np.arange(len(self.station_indices)), stations.typical_magnitudes
        )
        scale, is_recorded = (
            np.sqrt(self.prior_variances[:, self.station_indices]),
            stations.record_counts > 0,
        )
        values: Floats = (
            np.zeros((4, imt_count, len(self.sites))) + np.array([0, 1, 0, -np.inf])[:, None, None]
        )
        values[np.ix_(range(4), self.imt_indices, self.station_indices)] = [
            terms / scale * is_recorded,
            np.where(is_recorded, (standard_errors / scale) ** 2, 1.0),
            stations.record_counts,
            stations.max_ln_medians,
        ]
        return values

    def build_station_terms(
        self, shared: SharedSites, record_counts: Floats, max_ln_medians: Floats, priors: Priors
    ) -> StationTerms:
        """Combine these terms with `shared`, at each station that has the site parameters of the candidates.

        `record_counts` and `max_ln_medians` are over all settings, shaped (imt of any setting, station).
        """
        stations = self.model.equation.stations
        magnitude_correlation = shared.compute_magnitude_correlation(stations.magnitudes)
        means, explained_variances = (
            shared.means[:, :, None] * magnitude_correlation,
            shared.explained_variances[:, :, None] * magnitude_correlation**2,
        )
        terms, variances = combine_site_posteriors(
            self.terms, self.posterior_variances, self.prior_variances[:, :, None], means, explained_variances
        )
        parameters = self.sites.reindex(columns=list(stations.site_parameters)).fillna(
            dict.fromkeys(BASIN_DEPTH_ESTIMATORS, UNKNOWN_DEPTH)
        )
        parameters = parameters.assign(mag=self.median_magnitude)
        parameters.iloc[self.station_indices] = np.column_stack(
            [*stations.site_parameters.values(), stations.typical_magnitudes]
        )
        is_complete = parameters.notna().all(axis=1).to_numpy()
        columns = {name: values.to_numpy(float)[is_complete] for name, values in parameters.items()}
        return replace(
            stations,
            station_ids=tuple(parameters.index[is_complete]),
            vs30=columns["vs30"],
            site_parameters={name: columns[name] for name in stations.site_parameters},
            typical_magnitudes=columns["mag"],
            coordinates=self.sites.reindex(columns=["lon", "lat"]).to_numpy(float)[is_complete],
            record_counts=record_counts[self.imt_indices][:, is_complete],
            terms=quantise_terms(terms[:, is_complete]),
            standard_errors=quantise_terms(np.sqrt(variances[:, is_complete])),
            max_ln_medians=np.maximum(
                max_ln_medians[self.imt_indices][:, is_complete],
                compute_linear_limits(self.model.imts, self.model.component, priors),
            ),
            nonlinear_shares=priors.nonlinear_share
            * compute_soil_softness(columns["vs30"], priors.linear_vs30),
        )


def _compute_site_variances(
    model: Composite, study: Study, station_indices: list[int], station_count: int
) -> Floats:
    """Return the mean phi_S2S^2 (imt, `station_count`) of `model` over each station's records in `study`.

    `station_indices` map the study's stations to columns. Any other column has the mean over all records.
    """
    at_records = pd.DataFrame(predict_study(model, study)["phi_s2s"].T ** 2)
    by_station = at_records.groupby(np.array([*station_indices, -1])[study.stations]).mean()
    variances: Floats = by_station.reindex(range(station_count)).fillna(at_records.mean()).to_numpy().T
    return variances

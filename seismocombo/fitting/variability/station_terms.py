"""The terms of recorded stations, as functions of magnitude.

There are two estimators. They are different models, and give different results:

- With non-ergodic terms (the records have coordinates, and `Recipe.nonergodic` is set), a station's term is
  the site term of that Gaussian process. It draws on neighbouring stations, is separated from path effects,
  and has fitted field variances. Its magnitude nodes are 0.5 apart.
- Otherwise `_estimate_independent_terms` treats each station alone, in closed form, under the composite's
  phi_S2S and phi_SS. Its magnitude nodes are 1 apart.

Both are stored as `StationTerms`, so prediction has one implementation.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from seismocombo.assessment.partition import Partition
from seismocombo.core.arrays import Floats, Ints
from seismocombo.core.basin import UNKNOWN_DEPTH
from seismocombo.core.columns import select_columns_by_role
from seismocombo.core.imts import get_imt_type
from seismocombo.core.priors import Priors
from seismocombo.fitting.variability.influence import SiteResiduals
from seismocombo.model.terms.nonergodic.kernels import select_points
from seismocombo.model.terms.nonergodic.magnitude_scaling import MagnitudeScaling
from seismocombo.model.terms.nonergodic.posterior import NonErgodicTerms
from seismocombo.model.terms.stations import StationTerms, compute_soil_softness
from seismocombo.model.variability import Variability
from seismocombo.study.study import Study

# In ln units. It is far below any term's standard error, and short mantissas keep the model file small.
_QUANTISATION_STEP = 2.0**-10


def fit_station_terms(
    study: Study,
    partitions: dict[int, Partition],
    variability: Variability,
    scaling: MagnitudeScaling,
    priors: Priors,
    nonergodic: NonErgodicTerms | None = None,
) -> StationTerms:
    """Fit the term (imt, station, magnitude node) of each station of `study`, with its standard error.

    In strong shaking a soft site loses up to nonlinear_share of its term, and one at linear_vs30 none.
    `StationTerms` applies that at prediction, over the length decay_length in ln median.

    Args:
        study: The records and the candidates' values.
        partitions: The residuals of the fitted median, keyed by the measure's index.
        variability: The fitted sigma.
        scaling: The limit on a term's decrease with magnitude.
        priors: The constants of the model.
        nonergodic: The non-ergodic terms, if any. They select the estimator, as the module describes.
    """
    mag, station_count = study.scenarios["mag"], len(study.station_ids)
    nodes = np.arange(
        np.floor(mag.min()),
        max(9.0, mag.max()) + 1,
        1.0 if nonergodic is None else priors.term_magnitude_step,
    )
    terms, standard_errors = (
        nonergodic.compute_site_terms(
            select_points(nonergodic.nodes["site"], np.arange(station_count)), nodes
        )
        if nonergodic is not None and station_count
        else _estimate_independent_terms(study, partitions, variability, nodes, priors)
    )
    record_counts = np.zeros((len(study.imts), station_count))
    for imt_index, partition in partitions.items():
        has_station = partition.stations >= 0
        record_counts[imt_index] = np.bincount(partition.stations[has_station], minlength=station_count)
    required = {"vs30"}.union(*(candidate.requires for candidate in study.pool))
    site_columns = [name for name in select_columns_by_role("site") if name in required]
    medians = compute_station_medians(study, ["mag", *site_columns]).fillna(UNKNOWN_DEPTH)
    vs30, *site_values = (medians[name].to_numpy() for name in ("vs30", *site_columns))
    coordinate_names = ["mag", *({"lon", "lat"} & study.scenarios.keys())]
    return StationTerms(
        station_ids=study.station_ids,
        vs30=vs30,
        site_parameters=dict(zip(site_columns, site_values, strict=True)),
        typical_magnitudes=medians["mag"].to_numpy(),
        record_counts=record_counts,
        magnitudes=nodes,
        terms=quantise_terms(terms),
        standard_errors=quantise_terms(standard_errors),
        max_ln_medians=compute_max_ln_medians(study, partitions, study.stations, priors),
        nonlinear_shares=priors.nonlinear_share * compute_soil_softness(vs30, priors.linear_vs30),
        decay_length=priors.decay_length,
        coordinates=compute_station_medians(study, coordinate_names)
        .reindex(columns=["lon", "lat"])
        .to_numpy(float),
        scaling=scaling,
    )


def compute_station_medians(study: Study, names: Sequence[str]) -> pd.DataFrame:
    """Return the lower median of the columns `names` at each station of `study`, ignoring unknown depths.

    The lower median is always a recorded value, so it is valid for flags and site classes too.
    """
    columns = pd.DataFrame({name: study.scenarios[name] for name in names}, dtype=float)
    by_station = columns.replace(UNKNOWN_DEPTH, np.nan).groupby(study.stations)
    return by_station.quantile(0.5, interpolation="lower").reindex(range(len(study.station_ids)))


def compute_linear_limits(imts: Sequence[str], component: str, priors: Priors) -> Floats:
    """Return the ln median (imt, 1) in `component` up to which soil is linear: at max_linear_pga and M 6.

    A duration or a ratio does not show how strong the shaking is, so its terms hold at any value.
    """
    imt_types = [get_imt_type(imt, component) for imt in imts]
    ln_pga = np.log(priors.max_linear_pga)
    return np.array(
        [
            [item.estimate_ln_value(ln_pga, 6.0) if item.gain_exponent else np.log(item.max_value)]
            for item in imt_types
        ]
    )


def compute_max_ln_medians(
    study: Study, partitions: dict[int, Partition], sites: Ints, priors: Priors
) -> Floats:
    """Return the ln median (imt, site) up to which each site's term is known to hold.

    It is the largest fitted at the site in `partitions`, and at least the linear limit. `sites` (record,) are
    site indices, or -1 if unknown.
    """
    # The extra last column collects the index -1.
    max_ln_medians = np.repeat(
        compute_linear_limits(study.imts, study.horizontal, priors), sites.max() + 2, axis=1
    )
    for imt_index, partition in partitions.items():
        fitted = study.ln_observed[imt_index, partition.rows] - partition.total
        np.maximum.at(max_ln_medians[imt_index], sites[partition.rows], fitted)
    return quantise_terms(max_ln_medians[:, :-1])


def quantise_terms(values: Floats) -> Floats:
    """Round `values` to multiples of `_QUANTISATION_STEP`."""
    return np.round(values / _QUANTISATION_STEP) * _QUANTISATION_STEP


def _estimate_independent_terms(
    study: Study, partitions: dict[int, Partition], variability: Variability, nodes: Floats, priors: Priors
) -> tuple[Floats, Floats]:
    """Return the terms and their standard errors (imt, station, node), with stations independent.

    Each station's term is a Gaussian process on the magnitudes `nodes`, with the covariance

        phi_S2S^2 (1 - magnitude_share + magnitude_share g(delta M / decay_length))
    """
    magnitude_kernel = np.exp(-0.5 * ((nodes[:, None] - nodes) / priors.decay_length) ** 2)
    correlation = 1 - priors.magnitude_share + priors.magnitude_share * magnitude_kernel
    terms, standard_errors = np.zeros((2, len(study.imts), len(study.station_ids), len(nodes)))
    rescale_sigmas = variability.build_rescaler(study.scenarios)
    residuals = SiteResiduals.from_partitions(partitions, study.stations, priors)
    excesses = residuals.compute_excesses(study.imts, priors)
    values = residuals.values - excesses / residuals.leverages
    for imt_index, partition in partitions.items():
        sigmas = rescale_sigmas(
            imt_index, *variability.compute_pool_sigmas(study.values, imt_index, imt_index)
        )
        terms[imt_index], standard_errors[imt_index] = _compute_station_posterior(
            partition, values[imt_index], sigmas, nodes, correlation
        )
    return terms, np.hypot(standard_errors, residuals.compute_withheld_errors(excesses, priors)[:, :, None])


def _compute_station_posterior(
    partition: Partition, values: Floats, sigmas: dict[str, Floats], nodes: Floats, correlation: Floats
) -> tuple[Floats, Floats]:
    """Return the posterior means and standard deviations (station, node) at one intensity measure.

    The data are `values` (record,), the limited dS2S + dWS of `partition`, with the noise variance phi_SS^2 +
    var(dB). With H the interpolation from `nodes` (1 apart) to a station's records, and W their precisions,

        covariance = phi_S2S^2 (`correlation`^-1 + phi_S2S^2 H' W H)^-1,   mean = covariance H' W data

    `sigmas` has "phi_s2s" and "phi_ss", each shaped (record,).
    """
    study, has_station = partition.study, partition.stations >= 0
    rows, stations, station_count = (
        partition.rows[has_station],
        partition.stations[has_station],
        len(study.station_ids),
    )
    residuals = values[rows]
    precisions = 1 / (sigmas["phi_ss"][rows] ** 2 + partition.fit.first_errors[study.events[rows]] ** 2)
    fractional_nodes = study.scenarios["mag"][rows] - nodes[0]
    lower_nodes = np.minimum(fractional_nodes.astype(np.intp), len(nodes) - 2)
    cells, upper_weights = stations * len(nodes) + lower_nodes, fractional_nodes - lower_nodes

    def sum_by_node(values: Floats, node_offset: int = 0) -> Floats:
        """Sum `values` times the precisions into (station, node), at the lower node + `node_offset`."""
        sums = np.bincount(cells + node_offset, precisions * values, station_count * len(nodes))
        return sums.astype(float).reshape(station_count, len(nodes))

    record_counts = np.maximum(np.bincount(stations, minlength=station_count), 1)
    site_variances = np.bincount(stations, sigmas["phi_s2s"][rows] ** 2, station_count) / record_counts
    diagonal, off_diagonal = (
        sum_by_node((1 - upper_weights) ** 2) + sum_by_node(upper_weights**2, 1),
        sum_by_node(upper_weights * (1 - upper_weights)),
    )
    gram, node_indices = np.zeros((station_count, len(nodes), len(nodes))), np.arange(len(nodes))
    gram[:, node_indices, node_indices] = diagonal
    gram[:, node_indices[:-1], node_indices[1:]] = gram[:, node_indices[1:], node_indices[:-1]] = (
        off_diagonal[:, :-1]
    )
    relative_covariance = np.linalg.inv(np.linalg.inv(correlation) + site_variances[:, None, None] * gram)
    moments = sum_by_node(residuals * (1 - upper_weights)) + sum_by_node(residuals * upper_weights, 1)
    terms = site_variances[:, None] * np.einsum("sij,sj->si", relative_covariance, moments)
    return terms, np.sqrt(site_variances[:, None] * relative_covariance[:, node_indices, node_indices])

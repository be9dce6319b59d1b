"""Tau, phi and phi_S2S: the candidates' values tau0 and phi0, times factors F fitted to the residuals.

    tau^2 = F tau0^2,   phi^2 = F phi0^2,   phi_S2S^2 = F site_share^2 phi^2

Each has its own F, a function of period and magnitude, and for phi of distance too. F is a kernel-weighted
mean of variance ratios (observed over initial), shrunk toward a prior value. An array of "ratio sums" has a
first axis of length 2: the weights, and the weights times the ratios. Near any scenario, the weights of one
sequence or one basin sum to at most about 1.
"""

from dataclasses import replace

import numpy as np

from seismocombo.assessment.partition import Partition
from seismocombo.core.arrays import Floats
from seismocombo.core.priors import Priors
from seismocombo.fitting.period_kernels import compute_period_kernel, normalise_rows
from seismocombo.model.regional_terms import transform_predictor
from seismocombo.model.variability import Variability
from seismocombo.study.redundancy import Redundancy, SimilarityCounter
from seismocombo.study.study import Study

# The nodes of F: magnitude, and L for Rrup from 0 to over 1,000 km.
_MAGNITUDE_NODES = np.arange(-2.0, 10.01, 0.25)
_DISTANCE_NODES = transform_predictor("rrup", np.zeros(1)) + 0.5 * np.arange(12)


def fit_sigma(
    study: Study, partitions: dict[int, Partition], prior_weights: Floats, priors: Priors
) -> Variability:
    """Fit the three factors to `partitions`, which are keyed by the measure's index in `study`.

    The candidates' sigmas are averaged by `prior_weights` (imt, candidate), adjusted by
    `_compute_sigma_weights`. The prior value of F is 1, but 1 - (regional_tau / typical tau)^2 for tau.
    """
    unadjusted = build_unadjusted_variability(_compute_sigma_weights(study, prior_weights, priors), priors)
    # Ratio sums (2, imt, event, distance node). Only those of phi have more than one distance node.
    tau_sums, share_sums = np.zeros((2, 2, len(study.imts), study.events.max() + 1, 1))
    phi_sums = np.zeros((*tau_sums.shape[:-1], len(_DISTANCE_NODES)))
    redundancy = Redundancy(study, priors)
    magnitudes = np.bincount(study.events, study.scenarios["mag"]) / np.bincount(study.events)
    event_counter = SimilarityCounter(study.sequences, [magnitudes], priors.redundancy_span)
    for imt_index, partition in partitions.items():
        pool_tau, pool_phi = (
            sigma[partition.rows]
            for sigma in unadjusted.compute_pool_sigmas(study.values, imt_index, imt_index)
        )
        tau_sums[:, imt_index, :, 0] = _compute_tau_ratio_sums(partition, pool_tau, event_counter, priors)
        phi_sums[:, imt_index] = _compute_phi_ratio_sums(partition, pool_phi, redundancy, priors)
        _, site, remaining = partition.estimate_variances(priors)
        ratio = site / (site + remaining) / priors.site_share**2
        share_sums[:, imt_index, :, 0] = np.outer([1, ratio], phi_sums[0, imt_index].sum(axis=1))
    # A published tau includes the variance between source regions, which here is in sigma_mu.
    regional_share = priors.regional_tau**2 / priors.typical_variances[0]
    tau_factor = _smooth_factors(study, magnitudes, tau_sums, 1 - regional_share, priors)
    phi_factor, share_factor = (
        _smooth_factors(study, magnitudes, ratio_sums, 1.0, priors) for ratio_sums in (phi_sums, share_sums)
    )
    return replace(
        unadjusted,
        magnitudes=_MAGNITUDE_NODES,
        distances=_DISTANCE_NODES,
        tau_factor=tau_factor[:, :, 0],
        phi_factor=phi_factor,
        site_share=share_factor[:, :, 0] * priors.site_share,
    )


def build_unadjusted_variability(sigma_weights: Floats, priors: Priors) -> Variability:
    """Build the candidates' mean sigma under `sigma_weights` (imt, candidate), with every F equal to 1."""
    ones, node = np.ones((len(sigma_weights), 1)), np.zeros(1)
    factors = ones, ones[:, None], ones * priors.site_share
    return Variability(sigma_weights, priors.typical_sigma, priors.tau_share, node, node, *factors)


def _compute_sigma_weights(study: Study, prior_weights: Floats, priors: Priors) -> Floats:
    """Reweight `prior_weights` (imt, candidate) toward candidates whose sigma decreases with magnitude.

        weight_k is proportional to v_k (e + (1 - e) u_k),   u_k = clip(decrease_k / min_sigma_decrease)
        e = max(constant_sigma_weight, 1 - sum_k v_k u_k / varying_sigma_share)

    A constant sigma is too large for large earthquakes. The decrease is across the grid's magnitudes, at
    Vs30 of at least linear_vs30. One u_k serves all measures, so that sigma has no step between periods.
    """
    sigmas = study.grid_values.sigma.reshape(*prior_weights.shape, *study.grid.shape)
    is_rock = study.grid.scenarios["vs30"].reshape(study.grid.shape)[:, 0, 0] >= priors.linear_vs30
    decreases = (
        np.nan_to_num(sigmas[:, :, is_rock, 0, -1] - sigmas[:, :, is_rock, -1, -1]).mean(axis=2).max(axis=0)
    )
    decrease_scores = np.clip(decreases / priors.min_sigma_decrease, 0.0, 1.0)
    # If few candidates have a decreasing sigma, e stays large, so that they do not dominate the pool.
    constant_weight = max(
        1 - float(prior_weights.mean(axis=0) @ decrease_scores) / priors.varying_sigma_share,
        priors.constant_sigma_weight,
    )
    return normalise_rows(prior_weights * (constant_weight + (1 - constant_weight) * decrease_scores))


def _compute_tau_ratio_sums(
    partition: Partition, pool_tau: Floats, event_counter: SimilarityCounter, priors: Priors
) -> Floats:
    """Return the ratio sums (2, event) of tau^2 in `partition`, relative to `pool_tau` (row,).

        observed variance = dB^2 + var(dB)
        weight = (n / (n + phi^2 / tau^2))^2 / (1 + m),   with the typical tau and phi

    An earthquake has the term dB and n records, and its sequence has m earthquakes in `event_counter`.
    """
    study, fit, events = partition.study, partition.fit, partition.events
    record_counts = np.bincount(events, minlength=len(study.sequences))
    between, *within = priors.typical_variances
    weights = (record_counts / (record_counts + sum(within) / between)) ** 2
    weights[record_counts > 0] /= 1 + event_counter.count(np.flatnonzero(record_counts))
    # With one earthquake, or one record of each, the event terms are not identifiable.
    squared_terms = (
        (fit.first_effects**2 + fit.first_errors**2)[events]
        if fit.estimable[0]
        else partition.estimate_variances(priors)[0]
    )
    ratios = np.bincount(events, squared_terms / pool_tau**2, len(weights)) / np.maximum(record_counts, 1)
    return np.array([weights, weights * ratios])


def _compute_phi_ratio_sums(
    partition: Partition, pool_phi: Floats, redundancy: Redundancy, priors: Priors
) -> Floats:
    """Return the ratio sums (2, event, distance node) of phi^2 in `partition`, relative to `pool_phi` (row,).

        observed variance = (dS2S + dWS)^2, scaled to the REML total
        weight = 1 / (half_weight_record_count + m)

    The count m is of the similar records that share the record's sequence or basin. Each record is divided
    linearly between its two nearest nodes.
    """
    study, events, (_, site, remaining) = (
        partition.study,
        partition.events,
        partition.estimate_variances(priors),
    )
    event_sizes = np.bincount(events)[events]
    # The share of a record's within-event variance that its event term has not absorbed.
    degrees_of_freedom = 1 - partition.fit.first_sd**2 / (
        partition.fit.first_sd**2 * event_sizes + site + remaining
    )
    squares = (partition.station_terms + partition.remaining) ** 2
    squares *= (site + remaining) * degrees_of_freedom.sum() / max(squares.sum(), 1e-12)
    fractional_nodes = np.interp(
        transform_predictor("rrup", study.scenarios["rrup"][partition.rows]),
        _DISTANCE_NODES,
        range(len(_DISTANCE_NODES)),
    )
    lower_nodes = np.minimum(fractional_nodes.astype(np.intp), len(_DISTANCE_NODES) - 2)
    cells, upper_weights, cell_count = (
        events * len(_DISTANCE_NODES) + lower_nodes,
        fractional_nodes - lower_nodes,
        (study.events.max() + 1) * len(_DISTANCE_NODES),
    )
    weights = 1 / (priors.half_weight_record_count + redundancy.count_related(partition.rows))
    cell_sums = [
        np.bincount(cells, values * (1 - upper_weights), cell_count)
        + np.bincount(cells + 1, values * upper_weights, cell_count)
        for values in (weights * degrees_of_freedom, weights * squares / pool_phi**2)
    ]
    return np.reshape(cell_sums, (2, -1, len(_DISTANCE_NODES)))


def _smooth_factors(
    study: Study, magnitudes: Floats, ratio_sums: Floats, prior_factor: float, priors: Priors
) -> Floats:
    """Return sqrt(F), shaped (imt, magnitude node, distance node), from `ratio_sums` (2, imt, event, node).

        F = (sum W ratio + s `prior_factor`) / (sum W + s),   W = weight g(delta M / l) g(delta L / l)

    Here l is redundancy_span, s is sigma_strength, and the earthquakes have `magnitudes`. W is averaged over
    periods by g(delta ln T / residual_correlation_length).
    """
    period_kernel = normalise_rows(compute_period_kernel(study.imts, priors.residual_correlation_length))
    distances = _DISTANCE_NODES[: ratio_sums.shape[-1]]
    magnitude_kernel, distance_kernel = (
        np.exp(-0.5 * ((nodes[:, None] - points) / priors.redundancy_span) ** 2)
        for nodes, points in ((_MAGNITUDE_NODES, magnitudes), (distances, distances))
    )
    weights, ratios = np.einsum(
        "ij,kjmd->kimd", period_kernel, magnitude_kernel @ ratio_sums @ distance_kernel
    )
    changes = (ratios - prior_factor * weights) / (weights + priors.sigma_strength)
    # F returns to `prior_factor` with the gap in magnitude to the nearest earthquake, so that no number of
    # small earthquakes determines the sigma of large ones.
    is_recorded = period_kernel @ ratio_sums[0].sum(axis=2) > 1e-3
    magnitude_taper = (
        magnitude_kernel ** (priors.redundancy_span / priors.sigma_taper_length) ** 2
        * is_recorded[:, None, :]
    ).max(axis=2)[:, :, None]
    factors: Floats = prior_factor + magnitude_taper * changes
    return np.sqrt(factors)

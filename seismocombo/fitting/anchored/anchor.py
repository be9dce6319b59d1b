"""The anchor a = sum_k w_k f_k, and the components h_j of the candidates' deviations from it."""

import numpy as np
from scipy.linalg import block_diag

from seismocombo.core.arrays import Floats
from seismocombo.core.imts import group_related_imts
from seismocombo.core.priors import Priors
from seismocombo.fitting.anchored.record_weights import WeightedSample
from seismocombo.fitting.period_kernels import (
    compute_availability_taper,
    compute_period_kernel,
    normalise_rows,
)
from seismocombo.model.recipe import Recipe
from seismocombo.stats.decomposition import compute_mixing_matrix, decompose
from seismocombo.stats.solvers.constraints import fit_convex_weights
from seismocombo.study.study import Study

_SAMPLED_POINT_COUNT = 1500


def taper_prior_weights(study: Study, prior_weights: Floats, priors: Priors) -> Floats:
    """Taper `prior_weights` (imt, candidate) toward the ends of each candidate's period range.

        v_k is proportional to prior_weights_k clip(delta ln T / candidate_taper)^2

    Delta ln T is to the nearest period of `study` that the candidate lacks. The taper avoids a step there.
    """
    return normalise_rows(
        prior_weights * compute_availability_taper(study.imts, study.available, priors.candidate_taper)
    )


def fit_anchor(
    study: Study, samples: list[WeightedSample], prior_weights: Floats, offset_spread: float, priors: Priors
) -> Floats:
    """Fit the anchor weights w (imt, candidate) to `samples`, one for each measure of `study`.

    Each measure is fitted by `_fit_stacking_weights`. The ratios w_k / v_k to `prior_weights` (imt,
    candidate) are then averaged over measures, with weights g(delta ln T / anchor_correlation_length).
    `offset_spread` is s_c in ln units.
    """
    unsmoothed_weights = np.array(
        [
            _fit_stacking_weights(sample, prior_weights[sample.imt_index], offset_spread, priors)
            for sample in samples
        ]
    )
    # Smoothing the ratios, not the weights, preserves the taper at the end of a candidate's period range.
    prior_ratios = np.divide(
        unsmoothed_weights, prior_weights, out=np.ones_like(prior_weights), where=prior_weights > 0
    )
    kernel = compute_period_kernel(study.imts, priors.anchor_correlation_length)
    return normalise_rows(prior_weights * (kernel @ prior_ratios))


def _fit_stacking_weights(
    sample: WeightedSample, prior_weights: Floats, offset_spread: float, priors: Priors
) -> Floats:
    """Return the convex weights w (candidate,) that, with an offset c, minimise

        (y - a - c)' Omega^-1 (y - a - c) + c^2 / s_c^2 + prior_weight_strength sum_k (w_k - v_k)^2 / v_k

    where y and Omega are those of `sample`, v is `prior_weights` and s_c is `offset_spread`.
    """
    if not len(sample.rows):
        return prior_weights
    has_weight = prior_weights > 0
    columns = np.append(has_weight, True)
    gram = sample.error_gram[np.ix_(columns, columns)]
    # The Schur complement eliminates c.
    offset_products = gram[:-1, -1]
    gram = gram[:-1, :-1] - np.outer(offset_products, offset_products) / (gram[-1, -1] + offset_spread**-2)
    weights = np.zeros(len(prior_weights))
    # As w sums to one, the penalty differs from sum_k w_k^2 / v_k by a constant.
    weights[has_weight] = fit_convex_weights(
        gram + np.diag(priors.prior_weight_strength / prior_weights[has_weight])
    )
    return weights


def fit_components(study: Study, anchor: Floats, recipe: Recipe, priors: Priors) -> tuple[Floats, Floats]:
    """Decompose the deviations sqrt(w_k) (f_k - a) on the grid of `study`, where w is `anchor`.

    Up to max_components principal directions are kept, each with over min_variance_share of the variance,
    and rotated by `recipe.decomposition`. One decomposition serves the spectrum, so a component means the
    same at every period. An optional measure has its own, transformed to have its prior under the same root.

    Returns:
        The loadings (imt, candidate, component), with h_j = sum_k loadings_kj f_k, scaled so that a
        coefficient of one is the candidates' standard deviation along h_j. Also a root (component,
        component) of the correlation of the candidates' coordinates on the components. That root makes the
        prior invariant under rotation, so ICA and PCA differ only through `rescale_priors`.
    """
    groups = group_related_imts(study.imts)
    parts = [_decompose_group(study, group, anchor[group], recipe, priors) for group in groups]
    component_count = max(len(root) for _, root in parts)
    shared_root = block_diag(parts[0][1], np.eye(component_count - len(parts[0][1])))
    loadings = np.zeros((*anchor.shape, component_count))
    for group, (group_loadings, root) in zip(groups, parts, strict=True):
        if group is groups[0]:
            loadings[group, :, : len(root)] = group_loadings
        else:
            loadings[group] = group_loadings @ root @ np.linalg.inv(shared_root)[: len(root)]
    return loadings, shared_root


def _decompose_group(
    study: Study, group: list[int], anchor: Floats, recipe: Recipe, priors: Priors
) -> tuple[Floats, Floats]:
    """Do `fit_components` for the related measures at the indices `group`, whose rows of w are `anchor`."""
    to_deviations = (np.eye(anchor.shape[1]) - anchor[:, :, None]) * np.sqrt(anchor)[:, None, :]
    comparison_indices = study.grid.comparison_indices
    # The points and FastICA's starts ignore the recipe's seed, so that no design value depends on it.
    sampled = np.random.default_rng(0).permutation(len(anchor) * len(comparison_indices))[
        :_SAMPLED_POINT_COUNT
    ]
    imt_indices, points = np.divmod(sampled, len(comparison_indices))
    ln_medians = np.nan_to_num(
        study.grid_values.ln_median[np.take(group, imt_indices), :, comparison_indices[points]]
    )
    deviations = np.einsum("pc,pcd->pd", ln_medians, to_deviations[imt_indices])
    variances = np.linalg.eigvalsh(deviations.T @ deviations / len(deviations))
    component_count = min(
        int(np.sum(variances > priors.min_variance_share * variances.sum() + 1e-10)), priors.max_components
    )
    if component_count == 0:
        return to_deviations[:, :, :0], np.zeros((0, 0))
    loadings = decompose(
        deviations,
        method=recipe.decomposition,
        component_count=component_count,
        contrast=recipe.ica_contrast,
        algorithm=recipe.ica_algorithm,
        restarts=recipe.ica_restarts,
        centre=False,
    )
    mixing = compute_mixing_matrix(loadings)
    spreads = np.linalg.norm(mixing, axis=0)
    return to_deviations @ (loadings * spreads), np.linalg.cholesky((mixing / spreads).T @ (mixing / spreads))

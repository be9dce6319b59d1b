"""Distance regimes. Each boundary is an average of trial transitions, weighted by their Bayes factors.

Across a transition from R1 to R2 km, the weight mu of the further regime rises from 0 to 1, by default as
(1 - cos(pi (R - R1) / (R2 - R1))) / 2 (Xu 2004, section 7.2). Averaging keeps the median continuous in the
data, whereas selecting the best transition would make it jump.
"""

import numpy as np
from scipy.special import logsumexp, softmax

from seismocombo.core.arrays import Floats
from seismocombo.core.priors import Priors
from seismocombo.fitting.anchored.design import Design
from seismocombo.fitting.anchored.record_weights import WeightedSample
from seismocombo.model.median import Basis, prepend_intercept
from seismocombo.model.recipe import Recipe
from seismocombo.stats.regimes import Regimes
from seismocombo.stats.solvers.ridge import solve_ridge

_CENTRE_COUNT = 22
# Transitions are processed in chunks that fit the processor's cache.
_CHUNK_COUNT = 4
# The variance of a cosine transition, as a distribution of the boundary, over its squared half-width.
_COSINE_VARIANCE = 1 - 8 / np.pi**2


def add_regimes(
    design: Design, samples: list[WeightedSample], basis: Basis, recipe: Recipe, priors: Priors
) -> tuple[Design, Basis]:
    """Add boundaries to `design` one at a time, and return it with `basis` updated to match.

    Each transition has a Bayes factor K, averaged geometrically over `samples` (those of the key measures).
    The boundary goes in the regime with the largest sum of K. Its step weight eta rises from 0 to 1 as
    ln(that sum / transition count) crosses boundary_evidence. The search ends when eta is 0, when no
    transition has records on both sides, or at `recipe.max_regimes`.
    """
    distances = samples[0].study.scenarios[design.layout.distance]
    recorded_distances = distances[samples[0].study.recorded.any(axis=0)]
    while design.layout.regimes.count < recipe.max_regimes:
        transitions, regime_indices = _find_feasible_transitions(
            design.layout.regimes, recorded_distances, priors
        )
        if not len(transitions):
            break
        # The measures' residuals are correlated, so together they count as one measure.
        log_factors = np.mean(
            [_compute_log_bayes_factors(design, sample, basis, transitions) for sample in samples], axis=0
        )
        log_totals = {
            regime: logsumexp(log_factors[regime_indices == regime]) for regime in np.unique(regime_indices)
        }
        best_regime = max(log_totals, key=log_totals.__getitem__)
        step_weight = float(
            np.interp(log_totals[best_regime] - np.log(len(transitions)), priors.boundary_evidence, (0, 1))
        )
        if step_weight == 0:
            break
        in_best_regime = regime_indices == best_regime
        design = design.with_boundary(
            _average_transitions(transitions[in_best_regime], softmax(log_factors[in_best_regime])),
            step_weight,
        )
        basis = Basis(design.layout.regimes.compute_memberships(distances), basis.regional)
    return design, basis


def _find_feasible_transitions(regimes: Regimes, distances: Floats, priors: Priors) -> tuple[Floats, Floats]:
    """Return the trial transitions (transition, 2) in km, and the index of the regime that contains each.

    Each lies inside one of `regimes`, and has its centre within the range of `distances`.
    """
    centres = np.geomspace(*priors.boundary_range, _CENTRE_COUNT)
    centres = centres[(distances.min() < centres) & (centres < distances.max())]
    factors = 1 + np.outer(priors.boundary_half_widths, [-1, 1])
    transitions = (centres[:, None, None] * factors).reshape(-1, 2)
    starts, ends = np.reshape([(-np.inf, -np.inf), *regimes.edges, (np.inf, np.inf)], (-1, 2)).T
    regime_indices = np.searchsorted(starts + ends, transitions.sum(axis=1)) - 1
    is_inside = (transitions[:, 0] >= ends[regime_indices]) & (
        transitions[:, 1] <= starts[regime_indices + 1]
    )
    return transitions[is_inside], regime_indices[is_inside].astype(float)


def _compute_log_bayes_factors(
    design: Design, sample: WeightedSample, basis: Basis, transitions: Floats
) -> Floats:
    """Return ln K (transition,): the marginal likelihood of `sample` with each step, over that without.

    Let Z be the standardised columns of a step, and U = X R those of `design`, whose coefficients have the
    posterior mean m and covariance C. With W = Omega^-1,

        H = I + Z' W Z - Z' W U C U' W Z,   b = Z' W (y - a - U m),   ln K = (b' H^-1 b - ln det H) / 2
    """
    shape, distances = (
        design.layout.regimes.shape,
        sample.study.scenarios[design.layout.distance][sample.rows],
    )
    step_factors = np.array(
        [
            Regimes(((start, end),), shape).compute_memberships(distances)[1] - 0.5
            for start, end in transitions
        ]
    )
    local_columns = design.step_root.T @ prepend_intercept(
        design.loadings[sample.imt_index].T @ sample.ln_medians
    )
    augmented = design.build_augmented_matrix(sample, basis)
    augmented = np.column_stack([augmented[:, :-1] @ design.build_prior_root(), augmented[:, -1]])
    weighted_augmented = sample.covariance.solve(augmented)
    base_posterior = solve_ridge(
        augmented[:, :-1].T @ weighted_augmented[:, :-1], augmented[:, -1] @ weighted_augmented[:, :-1], 1.0
    )
    chunk_products = [
        _compute_step_products(sample, chunk, local_columns, weighted_augmented)
        for chunk in np.array_split(step_factors, _CHUNK_COUNT)
        if len(chunk)
    ]
    cross_products, step_grams = (np.concatenate(products) for products in zip(*chunk_products, strict=True))
    base_products = cross_products[:, :, :-1]
    precision = (
        np.eye(len(local_columns))
        + step_grams
        - base_products @ base_posterior.covariance @ base_products.transpose(0, 2, 1)
    )
    step_moments = cross_products[:, :, -1] - base_products @ base_posterior.mean
    quadratic_forms = np.sum(
        step_moments * np.linalg.solve(precision, step_moments[:, :, None])[:, :, 0], axis=1
    )
    log_factors: Floats = (quadratic_forms - np.linalg.slogdet(precision)[1]) / 2
    return log_factors


def _compute_step_products(
    sample: WeightedSample, step_factors: Floats, local_columns: Floats, weighted_augmented: Floats
) -> tuple[Floats, Floats]:
    """Return Z' W [U, y - a] and Z' W Z for each transition, in the notation of the Bayes factor.

    Z is the product of `step_factors` (transition, row), which are mu - 1/2, and `local_columns`
    (1 + component, row). `weighted_augmented` is W [U, y - a].
    """
    step_columns = (step_factors.T[:, :, None] * local_columns.T[:, None, :]).reshape(
        step_factors.shape[1], -1
    )
    positive_root, negative_root = (
        root.reshape(len(root), len(step_factors), -1).transpose(1, 0, 2)
        for root in sample.covariance.compute_gram_roots(step_columns)
    )
    step_grams = (
        positive_root.transpose(0, 2, 1) @ positive_root - negative_root.transpose(0, 2, 1) @ negative_root
    )
    return (step_columns.T @ weighted_augmented).reshape(
        len(step_factors), len(local_columns), -1
    ), step_grams


def _average_transitions(transitions: Floats, weights: Floats) -> tuple[float, float]:
    """Return the (start, end) in km with the mean and variance, in ln distance, of a mixture.

    The mixture is of `transitions` (transition, 2), with `weights` that sum to one.
    """
    starts, ends = np.log(transitions).T
    centres, half_widths = (starts + ends) / 2, (ends - starts) / 2
    centre = weights @ centres
    half_width = np.sqrt(weights @ (half_widths**2 + (centres - centre) ** 2 / _COSINE_VARIANCE))
    start, end = np.exp(np.clip([centre - half_width, centre + half_width], starts.min(), ends.max()))
    return float(start), float(end)

"""Random effects that separate fits estimate for the same groups, and their correlation between fits.

Each group has one standard normal effect in each fit. The fit's log-likelihood of an effect x is
`information` * x - `precision` * x^2 / 2.
"""

from itertools import combinations

import numpy as np

from seismocombo.stats.arrays import Floats

# The prior of a correlation is uniform on this grid.
_CORRELATION_GRID = np.arange(0.0125, 0.95, 0.025)
_MIN_EIGENVALUE = 0.05


def compute_likelihood_parameters(mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """Compute the precision and information that update a standard normal prior to `mean` and `variance`."""
    variance = variance.clip(1e-3, 1.0)
    return 1 / variance - 1, mean / variance


def estimate_effect_correlations(precision: Floats, information: Floats, pooling: Floats) -> Floats:
    """Estimate correlation matrices (set, fit, fit) from `precision` and `information` (fit, set, group).

    `pooling` (set, set) weights each set's log-likelihood in the estimate for every set. A correlation is
    its posterior mean times a weight that rises from 0, without data, to 1 when the data halve the prior
    variance.
    """
    fit_count, set_count = precision.shape[:2]
    matrices = np.tile(np.eye(fit_count), (set_count, 1, 1))
    for first, second in combinations(range(fit_count), 2):
        pair = [first, second]
        log_likelihood = pooling @ np.column_stack(
            [
                _compute_log_likelihood(correlation, precision[pair], information[pair])
                for correlation in _CORRELATION_GRID
            ]
        )
        weights = np.exp(log_likelihood - log_likelihood.max(axis=1, keepdims=True))
        mean, mean_square = (weights @ _CORRELATION_GRID**power / weights.sum(axis=1) for power in (1, 2))
        evidence_weight = np.clip(2 * (1 - (mean_square - mean**2) / _CORRELATION_GRID.var()), 0.0, 1.0)
        matrices[:, first, second] = matrices[:, second, first] = evidence_weight * mean
    # Pairwise estimates need not form a positive definite matrix, so shrink them toward the identity.
    min_eigenvalue = np.linalg.eigvalsh(matrices)[:, :1, None]
    shrinkage = (1 - _MIN_EIGENVALUE) / (1 - np.minimum(min_eigenvalue, _MIN_EIGENVALUE))
    positive_definite: Floats = shrinkage * matrices + (1 - shrinkage) * np.eye(fit_count)
    return positive_definite


def _compute_log_likelihood(correlation: float, precision: Floats, information: Floats) -> Floats:
    """Compute each set's log-likelihood of `correlation` between two fits, up to a constant."""
    (first, second), unexplained = precision, 1 - correlation**2
    determinant = 1 + first + second + unexplained * first * second
    quadratic = information[0] ** 2 * (1 + unexplained * second) + information[1] ** 2 * (
        1 + unexplained * first
    )
    quadratic += 2 * correlation * information[0] * information[1]
    total: Floats = 0.5 * np.sum(quadratic / determinant - np.log(determinant), axis=1)
    return total


def predict_from_other_fits(
    precision: Floats, information: Floats, matrices: Floats, fit_index: int
) -> tuple[Floats, Floats]:
    """Predict the effects (set, group) of the fit at `fit_index` from the other fits only.

    `matrices` holds the correlations (set, fit, fit). Returns the mean and the explained variance.
    """
    is_other_fit = (np.arange(len(precision)) != fit_index)[:, None, None]
    precisions, informations = (
        np.moveaxis(values * is_other_fit, 0, -1) for values in (precision, information)
    )
    covariance = np.linalg.inv(
        np.linalg.inv(matrices)[:, None] + precisions[..., None] * np.eye(len(is_other_fit))
    )
    return np.sum(covariance[..., fit_index, :] * informations, axis=-1), (
        1 - covariance[..., fit_index, fit_index]
    ).clip(min=0.0)

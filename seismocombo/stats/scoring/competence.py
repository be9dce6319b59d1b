"""Estimates of an existing model's error (Xu 2004, sections 2.3 and 2.4.1.4)."""

import numpy as np

from seismocombo.stats.arrays import Floats


def blend_by_precision(
    prior: Floats, prior_variance: Floats, measured: Floats, measured_variance: Floats
) -> Floats:
    """Average `prior` and `measured`, weighted by their inverse variances (equations 2.18 and 2.19).

    Where `prior` is NaN, the result is `measured`.
    """
    prior_weight = measured_variance / (prior_variance + measured_variance)
    return np.where(np.isnan(prior), measured, measured + prior_weight * (prior - measured))


def compute_local_error(
    losses: Floats, x: Floats, points: Floats, bandwidth: float, weights: Floats
) -> tuple[Floats, Floats]:
    """Compute the mean loss near each of `points` by a Gaussian kernel in `x`, and its total weight (2.21).

    The thesis prints weights that grow with distance, but its text describes a moving average, so these
    decay. `losses` is (model, row). The mean is (model, point), and NaN where no row is within 3 times
    `bandwidth`.
    """
    distance = np.abs(x[:, None] - points) / bandwidth
    kernel = weights[:, None] * np.exp(-0.5 * distance**2)
    total_weights = kernel.sum(axis=0)
    return losses @ kernel / np.where(distance.min(axis=0) <= 3, total_weights, np.nan), total_weights

"""Information criteria of a least-squares fit, and the model weights derived from them. Lower is better.

`sse` is the sum of squared errors over n = `count` points. d = `dimension` may be an effective dimension, the
trace of the hat matrix, so it need not be an integer. `sse` and `dimension` may be arrays, with one value per
model. Equation numbers refer to Xu (2004).
"""

import numpy as np
from numpy.typing import ArrayLike

from seismocombo.stats.arrays import Floats


def compute_normal_deviance(sse: ArrayLike, count: float) -> Floats:
    """Compute n ln(`sse` / n): -2 ln L for normal noise of unknown variance, minus n (1 + ln 2 pi)."""
    # A perfect fit stays finite, so that the penalty still orders such fits.
    return np.asarray(count * np.log(np.maximum(np.divide(sse, count), np.finfo(float).tiny)))


def compute_aic(sse: ArrayLike, count: float, dimension: ArrayLike) -> Floats:
    """Compute n ln(`sse` / n) + 2 d (equation 1.22; Akaike 1973)."""
    return np.asarray(compute_normal_deviance(sse, count) + np.multiply(dimension, 2.0))


def compute_aicc(sse: ArrayLike, count: float, dimension: ArrayLike) -> Floats:
    """Compute AIC + 2 d (d + 1) / (n - d - 1), infinite if d >= n - 1 (1.26; Hurvich and Tsai 1989)."""
    d = np.asarray(dimension, dtype=float)
    return compute_aic(sse, count, d) + _divide_or_infinity(2 * d * (d + 1), count - d - 1)


def compute_bic(sse: ArrayLike, count: float, dimension: ArrayLike) -> Floats:
    """Compute n ln(`sse` / n) + d ln n (equation 1.27; Schwarz 1978)."""
    return np.asarray(compute_normal_deviance(sse, count) + np.multiply(dimension, np.log(count)))


def compute_gcv(sse: ArrayLike, count: float, dimension: ArrayLike) -> Floats:
    """Estimate mean squared error as n `sse` / (n - d)^2, infinite if d >= n (1.13; Golub et al. 1979)."""
    degrees_of_freedom = np.maximum(count - np.asarray(dimension, dtype=float), 0.0)
    return _divide_or_infinity(count * np.asarray(sse, dtype=float), degrees_of_freedom**2)


CRITERIA = {"aic": compute_aic, "aicc": compute_aicc, "bic": compute_bic, "gcv": compute_gcv}


def compute_model_weights(criteria: ArrayLike, priors: ArrayLike = 1.0) -> Floats:
    """Compute weights proportional to `priors` x exp(-`criteria` / 2), normalised to sum to 1.

    `criteria` must be on the scale of -2 ln L, so GCV is passed as n ln GCV. AIC gives Akaike weights
    (equation 1.49), and BIC gives posterior probabilities (1.67, which is printed without the factor 1/2).
    If every criterion is infinite, the result is the normalised `priors`.

    >>> compute_model_weights([10.0, 12.0]).round(3)
    array([0.731, 0.269])
    """
    values, prior = np.broadcast_arrays(np.asarray(criteria, dtype=float), np.asarray(priors, dtype=float))
    values = np.where(prior > 0, values, np.inf)
    min_value = values.min()
    weights = prior * np.exp((min_value - values) / 2) if np.isfinite(min_value) else prior
    return np.asarray(weights / weights.sum())


def _divide_or_infinity(numerator: Floats, denominator: Floats) -> Floats:
    """Divide `numerator` by `denominator`, giving infinity where the latter is not positive."""
    return np.where(denominator > 0, numerator / np.where(denominator > 0, denominator, 1.0), np.inf)

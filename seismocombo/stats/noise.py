"""Exponential-power noise: its shape, the test against normality, and weights (Xu 2004, chapter 5).

The density is f(e) = shape / (2 scale Gamma(1 / shape)) exp(-|e / scale|^shape), equation 5.13.
Shape 2 is the normal distribution, with scale = sqrt(2) sigma; shape 1 is Laplace's.
"""

from dataclasses import dataclass
from math import erfc, lgamma, log, sqrt

import numpy as np
from scipy.optimize import minimize_scalar

from seismocombo.stats.arrays import Floats

NORMAL_SHAPE = 2.0
SHAPE_RANGE = (1.0, 3.0)


@dataclass(frozen=True)
class NoiseFit:
    """The maximum-likelihood shape and scale, and the p-value of the hypothesis of normal noise."""

    shape: float
    scale: float
    p_value: float

    def select_shape(self, significance: float = 0.05) -> float:
        """Return the fitted shape if normality is rejected at `significance`, and otherwise 2 (5.45)."""
        return self.shape if self.p_value < significance else NORMAL_SHAPE


def fit_shape(
    residuals: Floats, weights: Floats | None = None, *, normal_residuals: Floats | None = None
) -> NoiseFit:
    """Fit the distribution, centred on zero, to fixed `residuals` (5.36-5.38), and test normality (5.41).

    With `weights` w, the test uses Kish's effective sample size, (sum w)^2 / sum w^2. `normal_residuals` are
    the residuals of the fit under normal noise, if that is a different fit.
    """
    normalised_weights = np.ones(len(residuals)) if weights is None else weights
    if not np.any(residuals * normalised_weights):
        return NoiseFit(NORMAL_SHAPE, 0.0, 1.0)
    normalised_weights = normalised_weights / normalised_weights.sum()

    # The search evaluates many shapes, and an exponential is several times faster than a power.
    log_magnitudes = np.log(np.maximum(np.abs(residuals), 1e-100))

    def compute_loss(shape: float) -> float:
        return -compute_mean_log_likelihood(
            shape, (shape * float(normalised_weights @ np.exp(shape * log_magnitudes))) ** (1 / shape)
        )

    result = minimize_scalar(compute_loss, bounds=SHAPE_RANGE, method="bounded", options={"xatol": 5e-3})
    normal_scale = fit_scale(
        residuals if normal_residuals is None else normal_residuals, NORMAL_SHAPE, normalised_weights
    )
    normal_loss = -compute_mean_log_likelihood(NORMAL_SHAPE, normal_scale)
    test_statistic = max(2 * (normal_loss - result.fun) / float(normalised_weights @ normalised_weights), 0.0)
    # The upper tail of chi-squared with one degree of freedom.
    return NoiseFit(
        float(result.x), fit_scale(residuals, result.x, normalised_weights), erfc(sqrt(test_statistic / 2))
    )


def fit_scale(residuals: Floats, shape: float, normalised_weights: Floats | None = None) -> float:
    """Compute the maximum-likelihood scale of `residuals` e: (shape * mean |e|^shape)^(1 / shape) (5.30).

    `normalised_weights` must sum to 1.
    """
    powers = np.abs(residuals) ** shape
    return float(
        (shape * (powers.mean() if normalised_weights is None else normalised_weights @ powers))
        ** (1 / shape)
    )


def compute_mean_log_likelihood(shape: float, scale: float) -> float:
    """Compute the log-likelihood per value (5.31). `scale` must be the maximum-likelihood one for `shape`."""
    return log(shape / (2 * max(scale, 1e-300))) - lgamma(1 / shape) - 1 / shape


def compute_robust_weights(residuals: Floats, shape: float, shrinkage: float = 1.0) -> Floats:
    """Compute the weights (lambda + |e|)^(shape - 2) of `residuals` e, normalised to mean 1 (5.39).

    They are for reweighted least squares. lambda is `shrinkage` times the fitted scale, and bounds the
    weight of a residual near zero.
    """
    scale = fit_scale(residuals, shape) if len(residuals) else 0.0
    if scale == 0:
        return np.ones(len(residuals))
    weights = (max(shrinkage, 1e-6) + np.abs(residuals) / scale) ** (shape - NORMAL_SHAPE)
    return np.asarray(weights / weights.mean())


def compute_robust_z_scores(residuals: Floats, min_sd: float = 0.05) -> Floats:
    """Standardise `residuals` by median and median absolute deviation; the scale is at least `min_sd`."""
    deviations = residuals - np.median(residuals)
    return np.asarray(deviations / max(1.4826 * float(np.median(np.abs(deviations))), min_sd))

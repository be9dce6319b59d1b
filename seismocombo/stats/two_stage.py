"""Alternating fits of the column selection and the noise shape (Xu 2004, sections 5.3 and 6.2)."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from seismocombo.stats.arrays import Floats
from seismocombo.stats.fuzzy import Search, apply_alpha_cut, optimise_memberships, refine_memberships
from seismocombo.stats.noise import NORMAL_SHAPE, NoiseFit, compute_robust_weights, fit_shape
from seismocombo.stats.regression import Criterion, Regression
from seismocombo.stats.stepwise import Ordering, order_columns, select_stepwise

_MAX_REWEIGHTINGS = 200
_MAX_SELECTION_ROUNDS = 5


@dataclass(frozen=True)
class Selector:
    """Options for selecting columns. The criterion "hybrid" refines the BIC optimum by cross-validation."""

    fuzzy: bool = True
    criterion: Criterion | Literal["hybrid"] = "bic"
    ordering: Ordering = "greedy"
    search: Search = "gradient"
    alpha_cut: float | None = None
    seed: int = 0

    @property
    def final_criterion(self) -> Criterion:
        return "cv" if self.criterion == "hybrid" else self.criterion

    def select_memberships(self, regression: Regression) -> Floats:
        """Select a membership from 0 to 1 for each column of `regression`."""
        initial_criterion: Criterion = "bic" if self.criterion == "hybrid" else self.criterion
        if not self.fuzzy:
            order = order_columns(regression, self.ordering)
            subset = select_stepwise(regression, initial_criterion, order)
            return select_stepwise(regression, "cv", order, subset) if self.criterion == "hybrid" else subset
        memberships = optimise_memberships(regression, initial_criterion, self.search, self.seed)
        if self.criterion == "hybrid":
            memberships = refine_memberships(regression, "cv", memberships)
        return memberships if self.alpha_cut is None else apply_alpha_cut(memberships, self.alpha_cut)


@dataclass(frozen=True)
class NoiseModel:
    """Noise options. The family "auto" is normal unless a test at `significance` rejects normality."""

    family: Literal["auto", "normal", "exponential-power"] = "auto"
    estimator: Literal["ml", "reml"] = "ml"
    significance: float = 0.05
    shrinkage: float = 1.0


@dataclass(frozen=True)
class WeightedFit:
    """A fit whose `regression` holds the final weights. `shape` is the one used: 2 for normal noise."""

    regression: Regression
    memberships: Floats
    coefficients: Floats
    shape: float
    p_value: float


def fit_two_stage(regression: Regression, selector: Selector, noise: NoiseModel) -> WeightedFit:
    """Fit `regression`, alternating between `selector` and the weights of `noise` until they agree (6.2.5).

    The first selection assumes normal noise.
    """
    fit = fit_weighted(regression, selector.select_memberships(regression), noise)
    for _ in range(_MAX_SELECTION_ROUNDS):
        if fit.shape == NORMAL_SHAPE:
            break
        memberships = selector.select_memberships(fit.regression)
        if np.allclose(memberships, fit.memberships, atol=0.01):
            break
        fit = fit_weighted(regression, memberships, noise)
    return fit


def fit_weighted(regression: Regression, memberships: Floats, noise: NoiseModel) -> WeightedFit:
    """Fit `regression` by parametric weighted least squares, with fixed `memberships` (5.3, 5.4, 6.2.4).

    The estimator "reml" of `noise` takes the shape from the least-squares residuals. "ml" refits it after
    every reweighting, and tests that likelihood against the normal likelihood of least squares (5.42, 5.43).
    """
    coefficients = regression.fit_coefficients(memberships)
    least_squares_residuals = regression.compute_residuals(coefficients)
    noise_fit = fit_shape(least_squares_residuals, regression.weights)
    least_squares = WeightedFit(regression, memberships, coefficients, NORMAL_SHAPE, noise_fit.p_value)
    if noise.family == "normal" or _is_exact(regression, noise_fit):
        return least_squares
    fit, residuals = least_squares, least_squares_residuals
    for _ in range(_MAX_REWEIGHTINGS):
        fit = _reweight_fit(fit, regression, residuals, noise_fit, noise.shrinkage)
        previous_residuals, residuals = residuals, regression.compute_residuals(fit.coefficients)
        if noise.estimator == "ml":
            noise_fit = fit_shape(residuals, regression.weights, normal_residuals=least_squares_residuals)
        if np.abs(residuals - previous_residuals).max() < 1e-4 * noise_fit.scale:
            break
    is_non_normal = noise.family == "exponential-power" or noise_fit.p_value < noise.significance
    return replace(fit if is_non_normal else least_squares, p_value=noise_fit.p_value)


def _reweight_fit(
    fit: WeightedFit, regression: Regression, residuals: Floats, noise: NoiseFit, shrinkage: float
) -> WeightedFit:
    """Update `fit` by one step of iteratively reweighted least squares, with weights from `residuals`."""
    weights = regression.weights * compute_robust_weights(residuals, noise.shape, shrinkage)
    weighted = replace(regression, weights=weights * regression.observation_count / weights.sum())
    # Above shape 2 a full step overshoots; dividing by shape - 1 gives Newton's step.
    step = (weighted.fit_coefficients(fit.memberships) - fit.coefficients) / max(noise.shape - 1, 1.0)
    return replace(fit, regression=weighted, coefficients=fit.coefficients + step, shape=noise.shape)


def _is_exact(regression: Regression, noise: NoiseFit) -> bool:
    """Return whether the scale of `noise` is only round-off, in which case its shape is undefined."""
    return bool(noise.scale <= 1e-7 * np.abs(regression.target).max())

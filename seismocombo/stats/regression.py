"""Ridge regression with a fuzzy membership for each column (Xu 2004, sections 4.2-4.4 and 6.2).

A column's membership m = 1 / (1 + lambda) sets its ridge penalty: lambda times its weighted sum of squares
about its mean. For uncorrelated columns it scales the least-squares coefficient by m, so memberships of
0 and 1 give ordinary subset selection. The intercept is never penalised.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from seismocombo.stats.arrays import Floats, Ints
from seismocombo.stats.published.cross_products import compute_grouped_products, compute_means_and_covariances
from seismocombo.stats.scoring.criteria import CRITERIA, compute_normal_deviance
from seismocombo.stats.solvers.ridge import solve_ridge

Criterion = Literal["aic", "bic", "gcv", "cv"]

# Keeps every system solvable, even in a fold with fewer rows than columns.
_MIN_PENALTY = 1e-9
# A squared error below this fraction of the target's variance is round-off.
_MIN_RELATIVE_ERROR = 1e-12


class _FoldProducts(NamedTuple):
    """Cross-products (fold, column, column) of [columns, target], about the mean of the training rows."""

    training: Floats
    test: Floats


@dataclass(frozen=True, eq=False)
class Regression:
    """A weighted regression of `target` on `design` (row, column), which has no intercept column.

    `weights` sum to the number of observations. `folds` holds each row's fold index, for the "cv" criterion.
    """

    design: Floats
    target: Floats
    weights: Floats
    folds: Ints

    @classmethod
    def from_unweighted(cls, design: Floats, target: Floats, folds: Ints | None = None) -> "Regression":
        """Create a regression with equal weights. Without `folds`, rows cycle through ten folds."""
        row_count = len(target)
        return cls(design, target, np.ones(row_count), np.arange(row_count) % 10 if folds is None else folds)

    @property
    def column_count(self) -> int:
        return int(self.design.shape[1])

    @cached_property
    def observation_count(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def _standardised(self) -> tuple[Floats, Floats, Floats]:
        """The standardised [columns, target], with their means and scales."""
        values = np.column_stack([self.design, self.target])
        means = self.weights @ values / self.observation_count
        values -= means
        scales = np.sqrt(self.weights @ values**2 / self.observation_count)
        scales[scales <= _MIN_RELATIVE_ERROR * np.abs(means)] = 1.0
        return values / scales, means, scales

    @cached_property
    def correlations(self) -> Floats:
        """The weighted correlations of [columns, target]."""
        values = self._standardised[0]
        return np.asarray((values.T * self.weights) @ values / self.observation_count)

    def compute_penalties(self, memberships: Floats) -> Floats:
        """Convert `memberships` to the diagonal of Lambda in (X'WX + Lambda)^-1 X'Wy (6.20), X unscaled."""
        return _compute_lambdas(memberships) * self.observation_count * self._standardised[2][:-1] ** 2

    def fit_coefficients(self, memberships: Floats) -> Floats:
        """Fit the intercept and then each column's coefficient, given `memberships` (4.28, 6.20)."""
        _, means, scales = self._standardised
        slopes = np.zeros(self.column_count)
        active = np.flatnonzero(memberships > 0)
        if len(active):
            gram, moment = self.correlations[np.ix_(active, active)], self.correlations[active, -1]
            slopes[active] = (
                solve_ridge(gram, moment, _compute_lambdas(memberships[active])).mean
                * scales[-1]
                / scales[active]
            )
        return np.append(means[-1] - means[:-1] @ slopes, slopes)

    def compute_residuals(self, coefficients: Floats) -> Floats:
        """Compute the residuals of `coefficients`, whose first item is the intercept."""
        return np.asarray(self.target - coefficients[0] - self.design @ coefficients[1:])

    def compute_dimension(self, memberships: Floats) -> float:
        """Compute the effective dimension at `memberships`: 1 + tr (X'WX + Lambda)^-1 X'WX (4.31, 6.22)."""
        return float(_BatchSolution(self._in_sample_products, memberships[None]).dimension[0])

    def compute_squared_errors(self, memberships: Floats) -> Floats:
        """Compute the weighted sum of squared residuals for each row of `memberships` (model, column)."""
        return self._rescale_errors(_BatchSolution(self._in_sample_products, memberships))

    def compute_scores(self, memberships: Floats, criterion: Criterion) -> Floats:
        """Compute `criterion` for each row of `memberships`, on the scale of -2 ln L: lower is better.

        AIC and BIC are as in 4.43 with its sign corrected. GCV (4.42) and the cross-validated mean squared
        error (3.45) are given as n times their logarithm.
        """
        return self._score_solution(
            _BatchSolution(self._get_fold_products(criterion), memberships), criterion
        )

    def compute_score_and_gradient(self, memberships: Floats, criterion: Criterion) -> tuple[float, Floats]:
        """Compute `criterion` at one vector of `memberships`, and its gradient with respect to them."""
        solution = _BatchSolution(self._get_fold_products(criterion), memberships[None])
        gradient = self.observation_count * solution.compute_error_gradient()[0] / solution.error[0]
        if criterion != "cv":
            gradient += (
                self.compute_dimension_cost(criterion, solution.dimension[0])
                * solution.compute_dimension_gradient()[0]
            )
        return float(self._score_solution(solution, criterion)[0]), gradient

    def compute_dimension_cost(self, criterion: Criterion, dimension: float) -> float:
        """Compute the derivative of `criterion` with respect to `dimension`. "cv" is treated as GCV."""
        if criterion == "bic":
            return float(np.log(self.observation_count))
        return (
            2.0
            if criterion == "aic"
            else 2 * self.observation_count / max(self.observation_count - dimension, 1e-6)
        )

    def _rescale_errors(self, solution: "_BatchSolution") -> Floats:
        """Convert the standardised errors of `solution` to sums of squares in the target's unit."""
        return np.asarray(solution.error * self.observation_count * self._standardised[2][-1] ** 2)

    def _score_solution(self, solution: "_BatchSolution", criterion: Criterion) -> Floats:
        """Compute `criterion` for each model of `solution`."""
        squares = self._rescale_errors(solution)
        if criterion == "cv":
            return compute_normal_deviance(squares, self.observation_count)
        values = CRITERIA[criterion](squares, self.observation_count, solution.dimension)
        return self.observation_count * np.log(values) if criterion == "gcv" else values

    def _get_fold_products(self, criterion: Criterion) -> _FoldProducts:
        return self._held_out_products if criterion == "cv" else self._in_sample_products

    @cached_property
    def _in_sample_products(self) -> _FoldProducts:
        return _FoldProducts(self.correlations[None], self.correlations[None])

    @cached_property
    def _held_out_products(self) -> _FoldProducts:
        """The cross-products of each fold's training and test rows."""
        values = np.column_stack([np.ones(len(self.target)), self._standardised[0]])
        test_products = compute_grouped_products(
            values, np.unique(self.folds, return_inverse=True)[1], self.weights
        )
        if len(test_products) < 2:
            raise ValueError(f"Cross-validation needs at least 2 distinct `folds`; got {len(test_products)}.")
        means, training_covariances = compute_means_and_covariances(test_products.sum(axis=0) - test_products)
        identities = np.broadcast_to(np.eye(self.column_count + 1), training_covariances.shape)
        centring = np.concatenate([-means[:, :, None], identities], axis=2)
        return _FoldProducts(
            training_covariances, centring @ test_products @ centring.swapaxes(1, 2) / self.observation_count
        )


def _compute_lambdas(memberships: Floats) -> Floats:
    """Convert `memberships` m to relative penalties lambda = 1 / m - 1."""
    return np.maximum(1 / np.maximum(memberships, 1e-30) - 1, _MIN_PENALTY)


class _BatchSolution:
    """Ridge solutions for many models and folds at once, in arrays shaped (model, fold, column, ...).

    With M = diag(m) and G = X'WX, the ridge equations are (M G + I - M) b = M X'Wy, which also holds at m =
    0.
    """

    def __init__(self, products: _FoldProducts, memberships: Floats) -> None:
        column_count = memberships.shape[1]
        self._memberships = np.minimum(memberships, 1 - _MIN_PENALTY)[:, None, :, None]
        self._coupling = products.training[:, :-1, :-1] - np.eye(column_count)
        self._moment = products.training[:, :-1, -1:]
        self._inverse = np.linalg.inv(np.eye(column_count) + self._memberships * self._coupling)
        self._slopes = self._inverse @ (self._memberships * self._moment)
        contrast = np.concatenate([self._slopes, -np.ones((*self._slopes.shape[:2], 1, 1))], axis=2)
        self._test_moments = products.test @ contrast
        self.error: Floats = (
            np.maximum((contrast * self._test_moments).sum(axis=(1, 2, 3)), 0.0) + _MIN_RELATIVE_ERROR
        )
        dimension_reduction = np.einsum("mjj,mj->m", self._inverse[:, 0], 1 - self._memberships[:, 0, :, 0])
        self.dimension: Floats = 1 + column_count - dimension_reduction

    def compute_error_gradient(self) -> Floats:
        """Compute the gradient (model, column) of `error` with respect to the memberships."""
        adjoint = self._inverse.swapaxes(2, 3) @ self._test_moments[:, :, :-1]
        return np.asarray(2 * (adjoint * (self._moment - self._coupling @ self._slopes)).sum(axis=(1, 3)))

    def compute_dimension_gradient(self) -> Floats:
        """Compute the gradient (model, column) of `dimension` with respect to the memberships."""
        coupling_term = self._coupling @ self._inverse @ ((1 - self._memberships) * self._inverse)
        return np.asarray(np.einsum("mjj->mj", (self._inverse + coupling_term)[:, 0]))

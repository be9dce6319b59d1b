"""Least squares under linear constraints, solved by non-negative least squares (NNLS)."""

import numpy as np
from scipy.optimize import nnls

from seismocombo.stats.arrays import Floats, Ints

_CONSTRAINTS_PER_ITERATION = 25
_MAX_ITERATIONS = 100
_TOLERANCE = 1e-6


def constrain_coefficients(mean: Floats, root: Floats, design: Floats, pairs: Ints, limits: Floats) -> Floats:
    """Find the coefficients b nearest to `mean`, under the covariance `root` @ `root`.T, that obey `limits`.

    With fit = b @ `design`, the constraints are fit[pairs[0]] - fit[pairs[1]] <= limits, and `limits` must
    be non-negative. Few of the many constraints are active, so each iteration adds the most violated ones
    and solves a least-distance problem by NNLS (Lawson and Hanson 1974, chapter 23).
    """

    def compute_differences(coefficients: Floats) -> Floats:
        fit: Floats = coefficients @ design
        pair_differences: Floats = fit[pairs[0]] - fit[pairs[1]]
        return pair_differences

    slack = limits + _TOLERANCE / 2 - compute_differences(mean)
    target = np.append(np.zeros(root.shape[1]), 1.0)
    solution, active = mean, np.empty(0, dtype=np.intp)
    for _ in range(_MAX_ITERATIONS):
        excess = compute_differences(solution) - limits
        violated = np.flatnonzero(excess > _TOLERANCE)
        if not len(violated):
            return solution
        active = np.union1d(active, violated[np.argsort(-excess[violated])[:_CONSTRAINTS_PER_ITERATION]])
        rows = design[:, pairs[0, active]] - design[:, pairs[1, active]]
        system = -np.vstack([root.T @ rows, slack[active]])
        system /= np.linalg.norm(system, axis=0)
        multipliers = nnls(system, target, maxiter=100 * len(active))[0]
        residual = system @ multipliers - target
        solution = mean - root @ residual[:-1] / residual[-1]
        active = active[multipliers > 0]
    # Without convergence, scale the solution toward zero, which is always feasible.
    final_differences = compute_differences(solution)
    is_violated = final_differences > limits + _TOLERANCE
    return solution * float(
        np.min((limits[is_violated] + _TOLERANCE) / final_differences[is_violated], initial=1.0)
    )


def fit_convex_weights(error_products: Floats) -> Floats:
    """Find the weights w >= 0, sum w = 1, that minimise w' E w.

    E is `error_products`, the cross-products (model, model) of the models' errors. Minimising
    v' E v + (1 - sum v)^2 over v >= 0 gives a multiple of w, so one NNLS call is exact.
    """
    model_count = len(error_products)
    scaled = error_products / max(np.median(np.diag(error_products)), 1e-300)
    # The small ridge splits the weight evenly between identical models.
    root = np.linalg.cholesky(scaled + 1.0 + np.diag(1e-9 * (1 + np.diag(scaled))))
    weights: Floats = nnls(root.T, np.linalg.solve(root, np.ones(model_count)), maxiter=50 * model_count)[0]
    return weights / float(weights.sum())

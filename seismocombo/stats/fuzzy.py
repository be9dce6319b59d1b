"""Fuzzy selection: the memberships that minimise a criterion (Xu 2004, section 4.5)."""

from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from seismocombo.stats.arrays import Floats
from seismocombo.stats.published.evolution import evolve_population
from seismocombo.stats.regression import Criterion, Regression

Search = Literal["gradient", "evolution"]

# The thesis drops a column whose penalty exceeds 10^7.
_MIN_MEMBERSHIP = 1e-7


def optimise_memberships(
    regression: Regression, criterion: Criterion, search: Search = "gradient", seed: int = 0
) -> Floats:
    """Find the memberships of the columns of `regression` that minimise `criterion`.

    Local searches run from three starts: fixed ones if `search` is "gradient", or else the best members of an
    evolutionary search with `seed`.
    """
    if not regression.column_count:
        return np.empty(0)
    starts = (
        _build_fixed_starts(regression, criterion)
        if search == "gradient"
        else _evolve_starts(regression, criterion, seed)
    )
    local_optima = np.array([refine_memberships(regression, criterion, start) for start in starts])
    return np.asarray(local_optima[regression.compute_scores(local_optima, criterion).argmin()])


def refine_memberships(regression: Regression, criterion: Criterion, start: Floats) -> Floats:
    """Find a local minimum of `criterion` by L-BFGS-B, from the memberships `start`."""
    if not regression.column_count:
        return start
    result = minimize(
        regression.compute_score_and_gradient,
        start,
        args=(criterion,),
        jac=True,
        method="L-BFGS-B",
        bounds=[(0.0, 1.0)] * regression.column_count,
        options={"maxiter": 200},
    )
    return np.where(result.x < _MIN_MEMBERSHIP, 0.0, result.x)


def compute_uncorrelated_memberships(explained: Floats, total: ArrayLike, cost: ArrayLike) -> Floats:
    """Compute memberships m (..., column) of uncorrelated columns, minimising ln SSE + `cost` x sum m.

    Each column accounts for `explained` of the `total` squared error. The derivative vanishes at
    m = 1 - cost SSE / (2 explained), a non-negative garotte (4.16); SSE is found by iteration.
    """
    min_error = np.maximum(np.asarray(total) - explained.sum(axis=-1), 0.0)
    error = min_error
    for _ in range(6):
        threshold = (np.asarray(cost) * error / 2)[..., None]
        shortfall = np.divide(threshold, explained, out=np.ones_like(explained), where=explained > threshold)
        error = min_error + (shortfall**2 * explained).sum(axis=-1)
    return np.asarray(1 - shortfall)


def apply_alpha_cut(memberships: Floats, level: float) -> Floats:
    """Return 1 where `memberships` are at least `level`, and 0 elsewhere (4.23)."""
    return (memberships >= level).astype(float)


def _build_fixed_starts(regression: Regression, criterion: Criterion) -> Floats:
    """Build three starts for `regression`: the optimum for uncorrelated columns, and two uniform vectors."""
    cost = regression.compute_dimension_cost(criterion, 1.0) / regression.observation_count
    garotte = compute_uncorrelated_memberships(regression.correlations[:-1, -1] ** 2, 1.0, cost)
    return np.array([np.minimum(garotte, 0.999), *np.outer([0.5, 0.95], np.ones(regression.column_count))])


def _evolve_starts(regression: Regression, criterion: Criterion, seed: int) -> Floats:
    """Return the three best members of an evolutionary search on `criterion`."""
    objective, column_count = partial(regression.compute_scores, criterion=criterion), regression.column_count
    return evolve_population(
        objective,
        column_count,
        population_size=max(60, 4 * column_count),
        max_generations=100,
        tolerance=0.05,
        seed=seed,
    )[:3]

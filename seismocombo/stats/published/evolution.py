"""The global search that replaces the thesis's genetic algorithm (Xu 2004, 4.5.1 and 7.3.1)."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import differential_evolution

from seismocombo.stats.arrays import Floats


def evolve_population(
    objective: Callable[[Floats], Floats],
    parameter_count: int,
    *,
    population_size: int,
    max_generations: int,
    tolerance: float,
    seed: int,
) -> Floats:
    """Minimise `objective` over the unit cube by differential evolution.

    `objective` scores a generation (member, `parameter_count`) in one call. The search stops early when the
    standard deviation of the scores is below `tolerance`. Returns the last generation, lowest score first.
    """
    result = differential_evolution(
        lambda members: objective(members.T),
        [(0.0, 1.0)] * parameter_count,
        popsize=population_size // parameter_count,
        maxiter=max_generations,
        tol=0,
        atol=tolerance,
        seed=seed,
        polish=False,
        vectorized=True,
        updating="deferred",
    )
    return np.asarray(result.population[np.argsort(result.population_energies, kind="stable")])

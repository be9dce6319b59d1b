"""The thesis's artificial truths, candidates and noises."""

import numpy as np


def evaluate_system_truth(x):
    """Evaluate equation 3.46 at 0 <= `x` <= 10."""
    rise, cubic, damped, wave, logarithm = _evaluate_system_terms(x)
    return rise + cubic + 4 * x + damped + wave + logarithm


def evaluate_system_candidates(x):
    """Evaluate the six incomplete or misspecified models of 3.48 at `x`, as columns."""
    rise, cubic, damped, wave, logarithm = _evaluate_system_terms(x)
    deviations = [
        4 * x + wave + logarithm,
        cubic,
        cubic + damped,
        6 * x + damped + logarithm,
        cubic + wave,
        15 * np.cos(2 * x) - 15 + 0.004 * x**2,
    ]
    return rise[:, None] + np.column_stack(deviations)


def _evaluate_system_terms(x):
    return (
        150 - 150 * np.exp(-2 * x),
        x**2 - 0.1 * x**3,
        30 * np.exp(-x / 3) * np.sin(x),
        15 * np.sin(1.5 * x),
        -20 * np.log(x + 1),
    )


def draw_system_sample(size, rng):
    """Draw `size` evenly spaced x, and the truth at them plus noise of variance 64 (3.47)."""
    x = np.linspace(0, 10, size)
    return x, evaluate_system_truth(x) + rng.normal(0, 8, size)


SYSTEM_GRID = np.linspace(0, 10, 1001)


def compute_system_error(predicted):
    """Compute the mean squared error of `predicted` on `SYSTEM_GRID` against the truth (3.49)."""
    return float(np.mean((predicted - evaluate_system_truth(SYSTEM_GRID)) ** 2))


def evaluate_sinc(x):
    """Evaluate sin(3x) / (3x) at -1 <= `x` <= 1."""
    return np.sinc(3 * x / np.pi)


def evaluate_potential_well(x):
    """Evaluate the potential well of 4.71 at `x`."""
    return np.where(np.abs(x) <= 0.5, 1.0, -1.0)


def build_cosine_basis(x, count):
    """Build the first `count` terms of the orthonormal series of 4.66, without its constant."""
    return np.sqrt(2) * np.cos(np.pi * np.outer(x, np.arange(1, count + 1)))


_SERIES_GRID = np.linspace(-1, 1, 1000)


def compute_series_error(truth, coefficients):
    """Compute the mean squared error against `truth` of `coefficients`: intercept, then cosines (4.68)."""
    predicted = coefficients[0] + build_cosine_basis(_SERIES_GRID, len(coefficients) - 1) @ coefficients[1:]
    return float(np.mean((predicted - truth(_SERIES_GRID)) ** 2))


# Section 5.5's noises, in units of the base standard deviation. The mixture's parameters are not printed.
NOISES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "Laplace": lambda rng, n: rng.laplace(0, np.sqrt(0.5), n),
    "outliers": lambda rng, n: rng.normal(size=n) + rng.choice([-3, 0, 3], n, p=[0.1, 0.8, 0.1]),
    "log-normal sigma": lambda rng, n: rng.normal(size=n) * rng.lognormal(size=n),
    "mixture of normals": lambda rng, n: rng.normal(size=n) * rng.choice([1, 3], n),
}


def compute_mean_ratio(numerators, denominators):
    """Compute the geometric mean of `numerators` / `denominators` (4.70)."""
    return float(np.exp(np.mean(np.log(np.divide(numerators, denominators)))))

"""Generalised ridge regression from cross-products, alone or linked along a sequence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from seismocombo.stats.arrays import Floats


@dataclass(frozen=True)
class Posterior:
    """Coefficients and their covariance, in the units in which the noise has variance one."""

    mean: Floats
    covariance: Floats


def _invert_positive_definite(matrix: Floats) -> Floats:
    """Invert a positive definite `matrix` by its Cholesky factor."""
    inverse_root: Floats = lapack.dtrtri(np.linalg.cholesky(matrix), lower=1)[0]
    return inverse_root.T @ inverse_root


def solve_ridge(gram: Floats, moment: Floats, penalties: Floats | float) -> Posterior:
    """Solve (X'X + diag(penalties)) b = X'y, given `gram` = X'X and `moment` = X'y (Xu 2004, 4.28)."""
    covariance = _invert_positive_definite(gram + np.diag(np.broadcast_to(penalties, len(gram))))
    return Posterior(covariance @ moment, covariance)


def solve_linked_ridge(
    grams: Sequence[Floats], moments: Sequence[Floats], correlations: Floats
) -> list[Posterior]:
    """Solve a sequence of ridge regressions, given by `grams` and `moments`, whose priors are correlated.

    Every coefficient has a standard normal prior, correlated by `correlations[i]` between fits i and i + 1
    as in a Markov chain. The solver is a Kalman filter with a Rauch-Tung-Striebel smoother.
    """
    identity = np.eye(len(grams[0]))
    filtered = [solve_ridge(grams[0], moments[0], 1.0)]
    forecasts = []
    for gram, moment, correlation in zip(grams[1:], moments[1:], correlations, strict=True):
        previous = filtered[-1]
        forecast = Posterior(
            correlation * previous.mean,
            correlation**2 * previous.covariance + (1 - correlation**2) * identity,
        )
        precision = _invert_positive_definite(forecast.covariance)
        forecasts.append((forecast, correlation * previous.covariance @ precision))
        filtered.append(solve_ridge(gram + precision, moment + precision @ forecast.mean, 0.0))
    smoothed = [filtered[-1]]
    for filtered_fit, (forecast, gain) in zip(filtered[-2::-1], forecasts[::-1], strict=True):
        next_fit = smoothed[-1]
        smoothed.append(
            Posterior(
                filtered_fit.mean + gain @ (next_fit.mean - forecast.mean),
                filtered_fit.covariance + gain @ (next_fit.covariance - forecast.covariance) @ gain.T,
            )
        )
    return smoothed[::-1]

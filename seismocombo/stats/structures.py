"""Uncertainty of a fuzzy fit, split into parameter and structure parts (Xu 2004, section 6.3)."""

from dataclasses import dataclass

import numpy as np

from seismocombo.stats.arrays import Floats, Ints
from seismocombo.stats.regression import Criterion
from seismocombo.stats.scoring.criteria import compute_model_weights
from seismocombo.stats.solvers.ridge import solve_ridge
from seismocombo.stats.two_stage import WeightedFit


@dataclass(frozen=True)
class Grouping:
    """Each row's group, as `codes` from 0, and the `correlation` of the noise between rows of one group."""

    codes: Ints
    correlation: float = 0.0

    def compute_sum_covariance(self, terms: Floats) -> Floats:
        """Compute the covariance of terms.T @ noise, for `terms` (row, column) and noise of unit variance."""
        sums = np.column_stack([np.bincount(self.codes, column) for column in terms.T])
        return np.asarray((1 - self.correlation) * terms.T @ terms + self.correlation * sums.T @ sums)


@dataclass(frozen=True)
class Uncertainty:
    """The two terms of 6.29, as covariances of [intercept, coefficients].

    `influence` (row, coefficient) is the derivative of the coefficients by each row's standardised noise.
    """

    parameter: Floats
    structure: Floats
    influence: Floats


def list_alternative_structures(memberships: Floats) -> Floats:
    """List `memberships` and each distinct variant of it with one column's membership set to 0 or 1."""
    diagonal = np.eye(len(memberships), dtype=bool)
    neighbours = [
        memberships[None],
        np.where(diagonal, 0.0, memberships),
        np.where(diagonal, 1.0, memberships),
    ]
    return np.unique(np.vstack(neighbours), axis=0) if len(memberships) else memberships[None]


def split_uncertainty(fit: WeightedFit, criterion: Criterion, grouping: Grouping) -> Uncertainty:
    """Compute the mean variance of `fit` within alternative structures, and the variance between them.

    Structures are weighted by `criterion` (6.41). `grouping` gives the correlation of the noise.
    """
    regression = fit.regression
    structures = list_alternative_structures(fit.memberships)
    probabilities = compute_model_weights(regression.compute_scores(structures, criterion))
    design = np.column_stack([np.ones(len(regression.target)), regression.design])
    weighted = design * regression.weights[:, None]
    gram, moment = weighted.T @ design, weighted.T @ regression.target
    posteriors = [
        solve_ridge(gram, moment, np.append(0.0, regression.compute_penalties(memberships)))
        for memberships in structures
    ]

    coefficients = np.array([posterior.mean for posterior in posteriors])
    deviations = coefficients - probabilities @ coefficients
    inverses = np.array([posterior.covariance for posterior in posteriors])
    terms = weighted * _estimate_noise_sd(fit)
    within = inverses @ grouping.compute_sum_covariance(terms) @ inverses
    return Uncertainty(
        parameter=np.tensordot(probabilities, within, 1),
        structure=(deviations.T * probabilities) @ deviations,
        influence=terms @ np.tensordot(probabilities, inverses, 1),
    )


def _estimate_noise_sd(fit: WeightedFit) -> float:
    """Estimate the noise's standard deviation in `fit` as the root of SSE / (n - D) (4.34)."""
    regression = fit.regression
    squares = regression.weights @ regression.compute_residuals(fit.coefficients) ** 2
    return float(
        np.sqrt(
            squares / max(regression.observation_count - regression.compute_dimension(fit.memberships), 1.0)
        )
    )

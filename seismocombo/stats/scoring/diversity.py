"""Diversity of models, and stepwise selection by preference score (Xu 2004, sections 2.4 to 2.7)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from seismocombo.stats.arrays import Bools, Floats


def compute_covariance(values: Floats, weights: Floats | None = None) -> Floats:
    """Compute the covariance of `values` (model, point): functions (equation 2.24) or errors (2.31)."""
    normalised_weights = (
        np.full(values.shape[1], 1 / values.shape[1]) if weights is None else weights / weights.sum()
    )
    centred = values - (values @ normalised_weights)[:, None]
    covariance: Floats = (centred * normalised_weights) @ centred.T
    return covariance


def compute_correlation(values: Floats) -> Floats:
    """Compute the correlation of `values` (model, point) (equation 2.25). It is NaN for a constant model."""
    covariance = compute_covariance(values)
    scale = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), np.nan))
    result: Floats = covariance / np.outer(scale, scale)
    return result


def compute_dissimilarity(values: Floats) -> Floats:
    """Compute d(f, g) = E[(f - g)^2] + var(f - g) for the rows f, g of `values` (model, point) (2.27)."""
    covariance, means = compute_covariance(values), values.mean(axis=1)
    variance = np.maximum(covariance.diagonal()[:, None] + covariance.diagonal() - 2 * covariance, 0.0)
    result: Floats = 2 * variance + (means[:, None] - means) ** 2
    return result


def apply_subjective_scores(objective: Floats, scores: Floats) -> Floats:
    """Multiply the `objective` diversity by exp(`scores`), for scores from 0 (identical) to 1 (2.30)."""
    return np.exp(scores) * objective


def compute_off_diagonal_means(pairwise: Floats) -> Floats:
    """Average each row of `pairwise` (model, model) without its diagonal entry. A single model gives NaN."""
    other_count = len(pairwise) - 1
    means: Floats = (pairwise.sum(axis=1) - pairwise.diagonal()) / (other_count or np.nan)
    return means


def compute_group_diversity(pairwise: Floats) -> float:
    """Average the `pairwise` diversity over all pairs of models (equation 2.29). A single model gives 0."""
    return float(compute_off_diagonal_means(pairwise).mean()) if len(pairwise) > 1 else 0.0


@dataclass(frozen=True)
class PreferenceModel:
    """The terms of the preference score, and their weights `importance`.

    `error` is each model's generalisation error. `diversity` and `covariance` (of errors) are (model, model).
    """

    error: Floats
    diversity: Floats
    covariance: Floats
    importance: tuple[float, float, float]

    def compute_scores(self, group: Sequence[int] | None = None) -> Floats:
        """Compute each model's preference score, -a error + b diversity - c covariance (equation 2.33).

        The pairwise terms are averaged over the models in `group`, or by default over all other models.
        """
        a, b, c = self.importance
        gain = b * self.diversity - c * self.covariance
        mean_gain = compute_off_diagonal_means(gain) if group is None else gain[:, list(group)].mean(axis=1)
        return mean_gain - a * self.error


class SelectionStep(NamedTuple):
    """A tried model's index, its preference score, the combined error with it, and whether it was kept."""

    model: int
    preference: float
    error: float
    kept: bool


def select_models_stepwise(
    preference_model: PreferenceModel,
    compute_combined_error: Callable[[list[int]], float],
    is_similar: Bools,
    limit: int | None = None,
) -> list[SelectionStep]:
    """Start from the best model, and add the most preferred while `compute_combined_error` decreases (2.7).

    `is_similar` is a mask (model, model). A model similar to a selected one is skipped: it cannot reduce the
    error, and trying it would end the search early. At most `limit` models are selected.
    """
    first = int(np.argmin(preference_model.error))
    selected, steps = [first], [SelectionStep(first, np.nan, compute_combined_error([first]), True)]
    while len(selected) != limit:
        is_skipped = is_similar[selected].any(axis=0) | np.isin(np.arange(len(is_similar)), selected)
        if is_skipped.all():
            break
        preference = preference_model.compute_scores(selected)
        model = int(np.argmax(np.where(is_skipped, -np.inf, preference)))
        error = compute_combined_error([*selected, model])
        steps.append(
            SelectionStep(model, float(preference[model]), error, error < steps[-1].error * (1 - 1e-6))
        )
        if not steps[-1].kept:
            break
        selected.append(model)
    return steps

"""The error, diversity and independence of candidates at one intensity measure (Xu 2004, chapter 2)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Floats, Ints
from seismocombo.core.errors import InputError, suggest_names
from seismocombo.model.recipe import Recipe
from seismocombo.stats.sampling.group_bootstrap import GroupBootstrap
from seismocombo.stats.scoring.competence import blend_by_precision
from seismocombo.stats.scoring.diversity import (
    PreferenceModel,
    apply_subjective_scores,
    compute_covariance,
    compute_dissimilarity,
)
from seismocombo.study.study import Study

# The subjective score of a pair that the recipe omits, if it scores any pair.
_DEFAULT_DIVERSITY_SCORE = 0.5


def check_judgements(study: Study, recipe: Recipe) -> None:
    """Reject a `recipe` that judges a candidate not in the pool of `study`, which would have no effect."""
    names = [candidate.name for candidate in study.pool]
    judged_names = [expert.candidate for expert in recipe.choice.experts]
    judged_names += [name for pair in recipe.choice.diversity_scores for name in (pair.first, pair.second)]
    for name in judged_names:
        if name not in names:
            raise InputError(
                "The recipe's [choice] table judges {name!r}, which is not among the candidates.{hint}",
                code="unknown_judged_candidate",
                name=name,
                hint=suggest_names(name, names) or f" Choose from {', '.join(names)}.",
            )


def iterate_comparisons(study: Study, recipe: Recipe) -> Iterator["Comparison"]:
    """Yield a comparison for each measure of `study` with records and candidates, lazily to save memory."""
    check_judgements(study, recipe)
    comparisons = (Comparison(study, imt_index, recipe) for imt_index in range(len(study.imts)))
    return (
        comparison for comparison in comparisons if len(comparison.rows) and len(comparison.candidate_indices)
    )


@dataclass(frozen=True, eq=False)
class Comparison:
    """The candidates that predict the measure `imt_index` of `study`, on the records that have it.

    The "candidate" axis of its arrays runs over `candidate_indices`, and the "row" axis over `rows`. Equation
    and section numbers are those of Xu (2004).
    """

    study: Study
    imt_index: int
    recipe: Recipe

    @cached_property
    def candidate_indices(self) -> Ints:
        """The indices in the pool of the candidates that predict the measure."""
        return np.flatnonzero(self.study.available[self.imt_index])

    @cached_property
    def names(self) -> list[str]:
        return [self.study.pool[pool_index].name for pool_index in self.candidate_indices]

    @cached_property
    def rows(self) -> Ints:
        """The indices of the records that have the measure, sorted by earthquake."""
        rows = self.study.find_recorded_rows(self.imt_index)
        return rows[np.argsort(self.study.events[rows], kind="stable")]

    @cached_property
    def bootstrap(self) -> GroupBootstrap:
        """The bootstrap draws of the earthquakes."""
        return GroupBootstrap(self.study.events[self.rows], self.recipe.choice.resamples, self.recipe.seed)

    @cached_property
    def weights(self) -> Floats:
        """Weights (row,) that sum to one, with an equal total for each earthquake."""
        weights: Floats = 1.0 / (
            self.bootstrap.group_count * self.bootstrap.group_sizes[self.bootstrap.codes]
        )
        return weights

    @cached_property
    def observed(self) -> Floats:
        """The ln intensities (row,)."""
        observed: Floats = self.study.ln_observed[self.imt_index, self.rows]
        return observed

    @cached_property
    def residuals(self) -> Floats:
        """Ln observed minus ln median, shaped (candidate, row)."""
        ln_medians: Floats = self.study.values.ln_median[self.imt_index].take(self.rows, axis=1)
        residuals: Floats = self.observed - ln_medians[self.candidate_indices]
        return residuals

    @property
    def grid_ln_medians(self) -> Floats:
        """The ln medians (candidate, point) on the grid of hazard scenarios."""
        ln_medians: Floats = self.study.grid_values.ln_median[self.imt_index, self.candidate_indices]
        return ln_medians

    def build_long_table(
        self, name: str, labels: Floats | list[str], columns: dict[str, Floats]
    ) -> pd.DataFrame:
        """Flatten `columns` (candidate, label) into a table whose column `name` has `labels`."""
        levels = [[self.study.imts[self.imt_index]], self.names, labels]
        index = pd.MultiIndex.from_product(levels, names=["imt", "candidate", name])
        return pd.DataFrame(
            {column: values.ravel() for column, values in columns.items()}, index
        ).reset_index()

    def compute_loss(self, residuals: Floats) -> Floats:
        """Apply the recipe's loss function, squared or absolute, to `residuals`."""
        return residuals**2 if self.recipe.choice.loss == "squared" else np.abs(residuals)

    @cached_property
    def testing_errors(self) -> Floats:
        """The mean loss (candidate, 1 + draw) on the records, then on each bootstrap draw (equation 2.13)."""
        return self.bootstrap.compute_balanced_mean(self.compute_loss(self.residuals))

    @cached_property
    def measured_error(self) -> Floats:
        """The bootstrap estimate (candidate,) of the generalisation error (section 2.3.2)."""
        mean: Floats = self.testing_errors[:, 1:].mean(axis=1)
        return np.maximum(mean, 1e-12)

    @cached_property
    def measured_error_sd(self) -> Floats:
        """The standard error of `measured_error`. With one earthquake it equals the error itself."""
        event_count = self.bootstrap.group_count
        if event_count == 1:
            return self.measured_error
        standard_error: Floats = self.testing_errors[:, 1:].std(axis=1, ddof=1) * np.sqrt(
            event_count / (event_count - 1)
        )
        return standard_error

    @cached_property
    def _judgements(self) -> tuple[Floats, Floats]:
        """The mean and variance (candidate,) of the experts' errors, pooled by precision; NaN if unjudged."""
        precision, weighted_sum = np.zeros((2, len(self.candidate_indices)))
        for expert in self.recipe.choice.experts:
            if expert.candidate in self.names:
                precision[self.names.index(expert.candidate)] += expert.sd**-2
                weighted_sum[self.names.index(expert.candidate)] += expert.error * expert.sd**-2
        variance = 1 / np.where(precision > 0, precision, np.nan)
        return weighted_sum * variance, variance

    def blend_with_judgements(self, measured: Floats) -> Floats:
        """Blend the errors `measured` (..., candidate) with the experts', by precision (equation 2.18)."""
        return blend_by_precision(*self._judgements, measured, self.measured_error_sd**2)

    @cached_property
    def error(self) -> Floats:
        """The generalisation error (candidate,): `measured_error` blended with the experts' judgement."""
        return self.blend_with_judgements(self.measured_error)

    @cached_property
    def dissimilarity(self) -> Floats:
        """The dissimilarity (candidate, candidate) of the ln medians on the grid (equation 2.27)."""
        return compute_dissimilarity(self.grid_ln_medians)

    @cached_property
    def preference_model(self) -> PreferenceModel:
        """The error, diversity and error covariance from which preference scores follow (equation 2.33)."""
        options = self.recipe.choice
        scores = np.full_like(
            self.dissimilarity, _DEFAULT_DIVERSITY_SCORE if options.diversity_scores else 0.0
        )
        for pair in options.diversity_scores:
            if pair.first in self.names and pair.second in self.names:
                first, second = self.names.index(pair.first), self.names.index(pair.second)
                scores[first, second] = scores[second, first] = pair.score
        return PreferenceModel(
            self.error,
            apply_subjective_scores(self.dissimilarity, scores),
            compute_covariance(self.residuals, self.weights),
            (options.accuracy, options.diversity, options.independence),
        )

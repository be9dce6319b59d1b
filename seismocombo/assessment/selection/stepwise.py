"""Forward selection of candidates (Xu 2004, sections 2.6 and 2.7). One selection serves all measures."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from seismocombo.assessment.comparison import Comparison
from seismocombo.core.arrays import Bools, Floats, Ints
from seismocombo.core.messages import Message
from seismocombo.stats.sampling.resampling import assign_folds
from seismocombo.stats.scoring.diversity import PreferenceModel, select_models_stepwise
from seismocombo.stats.solvers.constraints import fit_convex_weights

_FOLD_COUNT = 5
_ACCEPTED_STEP = (
    "step {number}, the highest preference score ({preference:.3g}); "
    "the combination's held-out error was lowered from {previous_error:.4g} to {error:.4g}"
)
_REJECTED_STEP = (
    "step {number}, the highest preference score ({preference:.3g}); "
    "the combination's held-out error was not lowered: {previous_error:.4g} became {error:.4g}"
)


class _CrossValidatedAverage:
    """The best convex average of candidates at one measure, cross-validated over folds of earthquakes."""

    def __init__(self, comparison: Comparison, usable: Bools) -> None:
        self._comparison, self._usable = comparison, usable
        folds = assign_folds(
            comparison.study.original_events[comparison.rows], _FOLD_COUNT, comparison.recipe.seed
        )
        self._test_rows = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
        weighted_residuals = comparison.residuals * np.sqrt(comparison.weights)
        grams = np.array(
            [weighted_residuals[:, rows] @ weighted_residuals[:, rows].T for rows in self._test_rows]
        )
        # A single fold has no training data, and the identity gives equal weights.
        self._training_grams = (
            grams.sum(axis=0) - grams if len(grams) > 1 else np.eye(len(weighted_residuals))[None]
        )

    def compute_error(self, pool_indices: Ints) -> float:
        """Return the mean held-out loss of the average of the candidates at `pool_indices`.

        If none of them is usable at this measure, return the loss of the worst candidate that is.
        """
        comparison = self._comparison
        usable = self._usable[comparison.candidate_indices]
        selected = np.flatnonzero(np.isin(comparison.candidate_indices, pool_indices) & usable)
        if not len(selected):
            return float(comparison.testing_errors[usable, 0].max())
        residuals, total = comparison.residuals[selected], 0.0
        for rows, gram in zip(self._test_rows, self._training_grams, strict=True):
            average_residuals = fit_convex_weights(gram[np.ix_(selected, selected)]) @ residuals[:, rows]
            total += float(comparison.weights[rows] @ comparison.compute_loss(average_residuals))
        return total


def select_stepwise(
    comparisons: Sequence[Comparison], usable: Bools, is_duplicate: Bools
) -> tuple[Bools, dict[int, Message]]:
    """Add candidates in order of preference, until the held-out error of their average stops decreasing.

    Args:
        comparisons: One for each intensity measure.
        usable: The mask (imt, candidate) of the candidates that may be selected.
        is_duplicate: The mask (candidate, candidate) of near-duplicates. Those of a selected candidate are
            skipped, since they would end the search.

    Returns:
        The mask (candidate,) of the selected candidates, and by pool index the reason for each decision.
    """
    study, options = comparisons[0].study, comparisons[0].recipe.choice
    recorded = [
        comparison
        for comparison in comparisons
        if len(comparison.rows) and usable[comparison.imt_index].any()
    ]
    eligible = np.flatnonzero(usable.any(axis=0))
    if not recorded:
        return np.ones(len(study.pool), bool), {}
    averages = [_CrossValidatedAverage(comparison, usable[comparison.imt_index]) for comparison in recorded]
    preference_model = _pool_preference_models(recorded, eligible)
    steps = select_models_stepwise(
        preference_model,
        lambda selected: float(np.mean([average.compute_error(eligible[selected]) for average in averages])),
        is_duplicate[np.ix_(eligible, eligible)],
        options.max_candidates,
    )
    is_selected = np.zeros(len(study.pool), bool)
    is_selected[eligible[[step.model for step in steps if step.kept]]] = True

    reasons = {}
    for pool_index in eligible.tolist():
        originals = [
            study.pool[index].name for index in np.flatnonzero(is_duplicate[pool_index] & is_selected)
        ]
        reasons[pool_index] = _describe_untried(originals, int(is_selected.sum()), steps[-1].kept)
    reasons[int(eligible[steps[0].model])] = Message(
        "step 1, the smallest generalisation error ({error:.3g})",
        code="smallest_error",
        error=preference_model.error[steps[0].model],
    )
    for number, (previous, step) in enumerate(pairwise(steps), start=2):
        reasons[int(eligible[step.model])] = Message(
            _ACCEPTED_STEP if step.kept else _REJECTED_STEP,
            code="step_accepted" if step.kept else "step_rejected",
            number=number,
            preference=step.preference,
            previous_error=previous.error,
            error=step.error,
        )
    return is_selected, reasons


def _describe_untried(originals: list[str], selected_count: int, reached_limit: bool) -> Message:
    """Return the reason that no step tried a candidate, given the selected `originals` that it duplicates."""
    if originals:
        return Message(
            "a near-duplicate of {original}, which was chosen",
            code="duplicate_of_selected",
            original=originals[0],
        )
    if reached_limit:
        return Message(
            "less preferred than the {count} chosen when max_candidates was reached",
            code="max_candidates_reached",
            count=selected_count,
        )
    return Message(
        "less preferred than the {count} chosen when the combination was saturated",
        code="combination_saturated",
        count=selected_count,
    )


def _pool_preference_models(comparisons: Sequence[Comparison], eligible: Ints) -> PreferenceModel:
    """Average the preference models of `comparisons` over the measures, for the pool indices `eligible`."""
    pool_size = len(comparisons[0].study.pool)
    errors = np.full((len(comparisons), pool_size), np.nan)
    diversities, covariances = np.full((2, len(comparisons), pool_size, pool_size), np.nan)
    for index, comparison in enumerate(comparisons):
        available_pairs = np.ix_(comparison.candidate_indices, comparison.candidate_indices)
        errors[index, comparison.candidate_indices] = comparison.preference_model.error
        diversities[index][available_pairs], covariances[index][available_pairs] = (
            comparison.preference_model.diversity,
            comparison.preference_model.covariance,
        )
    eligible_pairs = np.ix_(eligible, eligible)
    return PreferenceModel(
        _average_over_imts(errors)[eligible],
        _average_over_imts(diversities)[eligible_pairs],
        _average_over_imts(covariances)[eligible_pairs],
        comparisons[0].preference_model.importance,
    )


def _average_over_imts(values: Floats) -> Floats:
    """Average `values` (imt, ...) over the measures, as differences from each measure's median.

    A plain mean would favour a candidate that is NaN at the measures with the largest errors.
    """
    levels = np.nanmedian(values, axis=tuple(range(1, values.ndim)), keepdims=True)
    counts = np.maximum(np.isfinite(values).sum(axis=0), 1)
    mean: Floats = levels.mean() + np.nansum(values - levels, axis=0) / counts
    return mean

"""The candidates that enter a fit, their prior weights, and the reason for each decision."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from seismocombo.assessment.comparison import Comparison, check_judgements
from seismocombo.assessment.selection.candidate_distances import (
    PairDistances,
    compute_duplicate_shares,
    compute_pair_distances,
    find_unusable_candidates,
)
from seismocombo.assessment.selection.stepwise import select_stepwise
from seismocombo.core.arrays import Bools, Floats
from seismocombo.core.messages import Message
from seismocombo.core.priors import PRIORS, Priors
from seismocombo.model.recipe import Recipe
from seismocombo.study.study import Study

# A near-duplicate's share is stated in its reason only below this value.
_MAX_REPORTED_SHARE = 0.95


@dataclass(frozen=True)
class Choice:
    """The result of selecting candidates. Everything is in the order of the pool.

    Attributes:
        table: One row per `candidate`, with `kept`, `prior_weight` (a summary over the measures) and the
            rendered `reason`.
        prior_weights: The weights (imt, candidate). They sum to one at each measure, and are zero where a
            candidate lacks the measure or is excluded from it.
        reasons: For each candidate, the messages from which its `reason` is rendered.
    """

    table: pd.DataFrame
    prior_weights: Floats
    reasons: list[list[Message]]


def choose_candidates(study: Study, recipe: Recipe) -> pd.DataFrame:
    """Return `Choice.table` for the pool of `study`, selected by `recipe.choice`."""
    return compute_prior_weights(study, recipe).table


def compute_prior_weights(study: Study, recipe: Recipe, priors: Priors = PRIORS) -> Choice:
    """Select the candidates of `study` by `recipe.choice`. Every measure keeps at least one.

        prior weight is proportional to logic-tree weight * share among near-duplicates * expert factor

    The branches of a logic tree are exempt from the distance test and from sharing: the tree's weights
    already allow for their similarity, and its outer branches are meant to be far from the centre.
    """
    check_judgements(study, recipe)
    options = recipe.choice
    comparisons = [Comparison(study, imt_index, recipe) for imt_index in range(len(study.imts))]
    pair_distances = compute_pair_distances(study, priors)
    tree_weights = np.array(
        [[candidate.interpolate_prior_weight(imt) for candidate in study.pool] for imt in study.imts]
    )
    is_branch = np.array([candidate.is_branch for candidate in study.pool])
    usable = study.available & (tree_weights > 0)
    reasons = [
        [] if weights.any() else [Message("its weight in the logic tree is 0", code="zero_tree_weight")]
        for weights in tree_weights.T
    ]
    if options.method != "all":
        usable &= _exclude_unusable(comparisons, pair_distances, priors, reasons)
    if options.method == "stepwise":
        is_duplicate = _compute_overall_distances(pair_distances) < options.duplicate_distance / 2
        is_selected, step_reasons = select_stepwise(comparisons, usable, is_duplicate)
        usable &= is_selected
        for pool_index, reason in step_reasons.items():
            reasons[pool_index].append(reason)
    usable |= _select_fallbacks(comparisons, usable, reasons)

    pair_distances = replace(
        pair_distances, rms=np.where(is_branch | is_branch[:, None], np.inf, pair_distances.rms)
    )
    shares = np.array(
        [
            compute_duplicate_shares(rms, is_usable, options.duplicate_distance)
            for rms, is_usable in zip(pair_distances.rms, usable, strict=True)
        ]
    )
    expert_factors = np.array([_compute_expert_factors(comparison) for comparison in comparisons])
    weights = np.maximum(tree_weights, 1e-9) * shares * expert_factors
    mean_shares, mean_factors, mean_weights = (
        _compute_masked_mean(values, usable) for values in (shares, expert_factors, weights)
    )
    _add_weight_reasons(study, pair_distances, mean_shares, mean_factors, reasons)
    is_kept = mean_weights > 0
    reasons = [
        messages or [_create_default_reason(is_kept[pool_index], is_branch[pool_index], options.method)]
        for pool_index, messages in enumerate(reasons)
    ]
    table = pd.DataFrame(
        {
            "candidate": [candidate.name for candidate in study.pool],
            "kept": is_kept,
            "prior_weight": mean_weights / mean_weights.sum(),
            "reason": list(map(_render_reasons, is_kept, reasons)),
        }
    )
    return Choice(table, weights / weights.sum(axis=1, keepdims=True), reasons)


def _create_default_reason(is_kept: bool, is_branch: bool, method: str) -> Message:
    """Return the reason for a candidate about which no step of the selection `method` recorded one."""
    if not is_kept:
        return Message("it has none of the measures", code="no_requested_imts")
    if is_branch:
        return Message("a branch of a logic tree", code="tree_branch")
    if method == "all":
        return Message("all candidates are kept", code="all_kept")
    return Message("consistent with the pool or the records", code="consistent")


def _render_reasons(is_kept: bool, messages: list[Message]) -> str:
    """Render one candidate's `messages` as the `reason` column of `Choice.table`."""
    return f"{'Kept' if is_kept else 'Left out'}: {'; '.join(map(str, messages))}."


def _exclude_unusable(
    comparisons: list[Comparison], pair_distances: PairDistances, priors: Priors, reasons: list[list[Message]]
) -> Bools:
    """Return the mask (imt, candidate) that excludes unusable candidates, and append to their `reasons`.

    A candidate that is unusable at most of its measures is excluded at all of them.
    """
    study = comparisons[0].study
    unusable_by_imt = [
        find_unusable_candidates(comparison, pair_distances, priors) for comparison in comparisons
    ]
    is_retained = np.ones_like(study.available)
    for pool_index in set().union(*unusable_by_imt):
        if study.pool[pool_index].is_branch:
            continue
        imt_indices = [index for index, unusable in enumerate(unusable_by_imt) if pool_index in unusable]
        cause = unusable_by_imt[imt_indices[0]][pool_index]
        if 2 * len(imt_indices) > study.available[:, pool_index].sum():
            is_retained[:, pool_index] = False
            reason = Message(
                "{cause} (likewise at {other_count} more measures)" if len(imt_indices) > 2 else "{cause}",
                code="excluded_at_all_imts",
                cause=cause,
                other_count=len(imt_indices) - 1,
            )
        else:
            is_retained[imt_indices, pool_index] = False
            reason = Message(
                "sits out {imts}, since {cause}",
                code="excluded_at_some_imts",
                imts=study.format_imts(imt_indices),
                cause=cause,
            )
        reasons[pool_index].append(reason)
    return is_retained


def _select_fallbacks(comparisons: list[Comparison], usable: Bools, reasons: list[list[Message]]) -> Bools:
    """Return the mask (imt, candidate) that gives a candidate to each measure with none in `usable`.

    The fallback is the available candidate with the smallest error. Its `reasons` get a new first message.
    """
    study = comparisons[0].study
    is_fallback = np.zeros_like(usable)
    for comparison in comparisons:
        is_uncovered = (usable | is_fallback).sum(axis=1) == 0
        if is_uncovered[comparison.imt_index]:
            best = comparison.candidate_indices[comparison.error.argmin() if len(comparison.rows) else 0]
            is_fallback[:, best] |= is_uncovered & study.available[:, best]
            reason = Message(
                "needed for {imts}, which no chosen candidate has, and otherwise left out",
                code="fallback",
                imts=study.format_imts(np.flatnonzero(is_fallback[:, best])),
            )
            reasons[best].insert(0, reason)
    return is_fallback


def _compute_expert_factors(comparison: Comparison) -> Floats:
    """Return the factors (candidate in the pool,) by which expert judgement changes the prior weights.

    A weight is inversely proportional to the squared error. The fit accounts for the records itself, so only
    the ratio of the measured to the blended error of `comparison` counts.
    """
    options = comparison.recipe.choice
    factors = np.ones(len(comparison.study.pool))
    if options.experts and len(comparison.rows):
        ratio = comparison.measured_error / comparison.error
        factors[comparison.candidate_indices] = ratio if options.loss == "squared" else ratio**2
    return factors


def _add_weight_reasons(
    study: Study,
    pair_distances: PairDistances,
    shares: Floats,
    expert_factors: Floats,
    reasons: list[list[Message]],
) -> None:
    """Append to `reasons` for each kept candidate whose `shares` or `expert_factors` change its weight."""
    is_kept = shares > 0
    distances = np.where(
        is_kept & ~np.eye(len(is_kept), dtype=bool), _compute_overall_distances(pair_distances), np.inf
    )
    for pool_index in np.flatnonzero(is_kept):
        if shares[pool_index] < _MAX_REPORTED_SHARE:
            nearest = distances[pool_index].argmin()
            reasons[pool_index].append(
                Message(
                    "has {share:.2f} of a share, being within {distance:.2f} ln units of {nearest}",
                    code="shared_weight",
                    share=shares[pool_index],
                    distance=distances[pool_index, nearest],
                    nearest=study.pool[nearest].name,
                )
            )
        if abs(expert_factors[pool_index] - 1) > 1e-9:
            reasons[pool_index].append(
                Message(
                    "experts' judgement multiplies its weight by {factor:.3g}",
                    code="expert_judgement",
                    factor=expert_factors[pool_index],
                )
            )


def _compute_overall_distances(pair_distances: PairDistances) -> Floats:
    """Return the rms of `pair_distances` (candidate, candidate) over common measures; infinite if none."""
    is_common = np.isfinite(pair_distances.rms)
    return np.where(
        is_common.any(axis=0), np.sqrt(_compute_masked_mean(pair_distances.rms**2, is_common)), np.inf
    )


def _compute_masked_mean(values: Floats, mask: Bools) -> Floats:
    """Average `values` along the first axis where `mask` is true, giving 0 where it never is."""
    mean: Floats = np.where(mask, values, 0.0).sum(axis=0) / np.maximum(mask.sum(axis=0), 1)
    return mean

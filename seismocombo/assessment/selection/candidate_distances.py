"""Distances between candidates on the grid, and from them the near-duplicates and the unusable candidates."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from seismocombo.assessment.comparison import Comparison
from seismocombo.core.arrays import Bools, Floats
from seismocombo.core.messages import Message
from seismocombo.core.priors import Priors
from seismocombo.study.study import Study

# Every seventh scenario still covers each magnitude and site of the grid, at short and long distances.
_GRID_STRIDE = 7


@dataclass(frozen=True)
class PairDistances:
    """Differences between the candidates' ln medians on the grid, each shaped (imt, candidate, candidate).

    They are NaN where either candidate lacks the measure. The core scenarios are those within
    `Priors.core_distance`, from `Priors.core_margin` above the smallest magnitude.

    Attributes:
        rms: The root mean square over all compared scenarios.
        mean_absolute: The mean absolute value over the core scenarios.
        standard_deviation: The standard deviation over the core scenarios, which ignores a constant offset.
    """

    rms: Floats
    mean_absolute: Floats
    standard_deviation: Floats


def compute_pair_distances(study: Study, priors: Priors) -> PairDistances:
    """Compute the distances between the candidates of `study`, on a subset of its grid."""
    points = study.grid.comparison_indices[::_GRID_STRIDE]
    ln_medians = study.grid_values.ln_median.take(points, axis=2)
    magnitude, distance = (study.grid.scenarios[name][points] for name in ("mag", "rjb"))
    min_magnitude = magnitude.min() + min(priors.core_margin, np.ptp(magnitude) / 2)
    core = ln_medians.compress((magnitude >= min_magnitude) & (distance <= priors.core_distance), axis=2)
    centred = core - core.mean(axis=2, keepdims=True)
    return PairDistances(
        np.array([cdist(rows, rows) for rows in ln_medians]) / np.sqrt(ln_medians.shape[2]),
        np.array([cdist(rows, rows, "cityblock") for rows in core]) / core.shape[2],
        np.array([cdist(rows, rows) for rows in centred]) / np.sqrt(core.shape[2]),
    )


def compute_duplicate_shares(rms: Floats, is_eligible: Bools, duplicate_distance: float) -> Floats:
    """Return one measure's shares (candidate,): 1 if distinct, less if a near-duplicate, 0 if not eligible.

    Two candidates whose `rms` difference d is below `duplicate_distance` have 1 + (d / that)^2 in total.
    """
    shares = is_eligible.astype(float)
    if duplicate_distance > 0:
        shares[is_eligible] = compute_tree_weights(
            (rms[np.ix_(is_eligible, is_eligible)] / duplicate_distance) ** 2
        )
    return shares


def find_unusable_candidates(
    comparison: Comparison, pair_distances: PairDistances, priors: Priors
) -> dict[int, Message]:
    """Find the candidates of `comparison` that are far from both the pool and the records.

    A candidate is far from the pool if its median distance to the others exceeds ln `choice.far_factor`. It
    is unusable if its squared error also exceeds `priors.tolerated_error` times the best of the rest. A
    rescaled copy of a more central candidate (within `priors.duplicate_tolerance`) is unusable unless it
    halves that error, since the fit has its own constant.

    Returns:
        The reason for each, keyed by its index in the pool. It is empty if all would be unusable.
    """
    imt_index, pool_indices = comparison.imt_index, comparison.candidate_indices
    options = comparison.recipe.choice
    if len(pool_indices) < 2 or not len(comparison.rows):
        return {}
    pairs = np.ix_(pool_indices, pool_indices)
    distances, max_distance = pair_distances.mean_absolute[imt_index][pairs], np.log(options.far_factor)
    shares = compute_duplicate_shares(
        pair_distances.rms[imt_index][pairs], np.ones(len(pool_indices), bool), options.duplicate_distance
    )
    pool_distances = _compute_median_distances(distances, shares)
    has_same_shape = pair_distances.standard_deviation[imt_index][pairs] < priors.duplicate_tolerance
    is_less_central = pool_distances[:, None] > pool_distances + priors.duplicate_tolerance
    is_copy_of = (distances > max_distance) & has_same_shape & is_less_central
    is_copy = is_copy_of.any(axis=1)
    is_suspect = (pool_distances > max_distance) | is_copy
    if not is_suspect.any():
        return {}
    # The bootstrap estimate would make a marginal decision depend on the seed.
    error = np.maximum(comparison.blend_with_judgements(comparison.testing_errors[:, 0]), 1e-12)
    ratio = error / error[~is_suspect | is_suspect.all()].min()
    squared_ratio = ratio if options.loss == "squared" else ratio**2
    is_unusable = is_suspect & (
        squared_ratio > np.where(is_copy, priors.tolerated_copy_error, priors.tolerated_error)
    )
    if is_unusable.all():
        return {}

    def describe_candidate(index: int) -> Message:
        """Return the reason that the candidate at `index` in the comparison is unusable."""
        if is_copy[index]:
            original = int(is_copy_of[index].argmax())
            return Message(
                "at {imt} it is {original} off by a factor of {factor:.3g}, and its error on the records is "
                "{error_ratio:.3g} times the best",
                code="rescaled_copy",
                imt=comparison.study.imts[imt_index],
                original=comparison.names[original],
                factor=np.exp(distances[index, original]),
                error_ratio=ratio[index],
            )
        return Message(
            "at {imt} it lies a factor of {factor:.3g} from the rest of the pool, and its error on the "
            "records is {error_ratio:.3g} times the best",
            code="far_from_pool",
            imt=comparison.study.imts[imt_index],
            factor=np.exp(pool_distances[index]),
            error_ratio=ratio[index],
        )

    return {
        int(pool_indices[index]): describe_candidate(index) for index in np.flatnonzero(is_unusable).tolist()
    }


def _compute_median_distances(distances: Floats, shares: Floats) -> Floats:
    """Return each candidate's median of `distances` to the others, weighted by their `shares`."""
    order = np.argsort(distances, axis=1)
    cumulative_shares = np.take_along_axis(shares * (1 - np.eye(len(shares))), order, axis=1).cumsum(axis=1)
    median_indices = np.argmax(cumulative_shares >= 0.499 * cumulative_shares[:, -1:], axis=1)
    medians: Floats = np.take_along_axis(distances, order, axis=1)[np.arange(len(shares)), median_indices]
    return medians


def compute_tree_weights(distinctness: Floats) -> Floats:
    """Return each model's share, from pairwise `distinctness` between 0 (identical) and 1 (distinct).

    As a threshold rises from 0 to 1, models merge into clusters by single linkage. Each cluster gains weight
    at unit rate, divided among its members in proportion to their shares so far (Gerstein, Sonnhammer and
    Chothia 1994). So shares are continuous in the distances, a distinct model gets 1, and an exact copy
    splits its original's share without changing any other.

    >>> compute_tree_weights(np.array([[0.0, 0, 1], [0, 0, 1], [1, 1, 0]])).round(6).tolist()
    [0.5, 0.5, 1.0]
    """
    count = len(distinctness)
    shares, clusters, previous_height = np.full(count, 1e-12), np.arange(count), 0.0
    first, second = np.nonzero(np.triu(distinctness < 1, k=1))
    merges = sorted(zip(distinctness[first, second].tolist(), first.tolist(), second.tolist(), strict=True))
    for height, first_index, second_index in [*merges, (1.0, 0, 0)]:
        shares += (height - previous_height) * shares / np.bincount(clusters, shares)[clusters]
        clusters[clusters == clusters[second_index]] = clusters[first_index]
        previous_height = height
    return shares

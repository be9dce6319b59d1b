"""Splits of rows into training and test sets that keep each group of rows on one side.

`groups` holds one label per row; `np.arange(n)` makes every row its own group. The splits depend on the
sorted labels and the seed, and not on the order of the rows. After Verleysen and Lendasse (2002).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from seismocombo.stats.arrays import Bools, Ints


class Split(NamedTuple):
    """The row indices of a training set and a test set."""

    train: Ints
    test: Ints


def encode_groups(groups: ArrayLike) -> tuple[Ints, int]:
    """Convert the labels `groups` to codes from 0 without gaps. Returns the codes and the group count."""
    labels, codes = np.unique(groups, return_inverse=True)
    return codes, len(labels)


def split_by_mask(is_test: Bools) -> Split:
    """Split the rows into a test set, where `is_test` is true, and a training set."""
    return Split(np.flatnonzero(~is_test), np.flatnonzero(is_test))


def assign_folds(groups: ArrayLike, fold_count: int, seed: int) -> Ints:
    """Assign `groups` at random to `fold_count` folds, and return each row's fold index.

    With fewer groups than folds, each group has its own fold.
    """
    codes, group_count = encode_groups(groups)
    return (np.random.default_rng(seed).permutation(group_count) % fold_count)[codes]


def split_k_fold(groups: ArrayLike, fold_count: int, seed: int) -> list[Split]:
    """Split `groups` for k-fold cross-validation, which tests each once. A single group gives no split.

    >>> sorted(split.test.tolist() for split in split_k_fold(["a", "b", "a"], 5, seed=0))
    [[0, 2], [1]]
    """
    return split_leave_one_out(assign_folds(groups, fold_count, seed))


def split_leave_one_out(groups: ArrayLike) -> list[Split]:
    """Create one split for each of `groups`, with that group as the test set. A single group gives none."""
    codes, group_count = encode_groups(groups)
    return [split_by_mask(codes == code) for code in range(group_count)] if group_count > 1 else []


def split_monte_carlo(groups: ArrayLike, test_fraction: float, repeat_count: int, seed: int) -> list[Split]:
    """Create `repeat_count` splits that each test a random `test_fraction` of `groups`.

    A test set has at least one group, and never all of them.
    """
    codes, group_count = encode_groups(groups)
    test_count = _count_test_groups(group_count, test_fraction)
    generator = np.random.default_rng(seed)
    return [
        split_by_mask(generator.permutation(group_count)[codes] < test_count) for _ in range(repeat_count)
    ]


def split_hold_out(groups: ArrayLike, test_fraction: float, seed: int) -> Split:
    """Create one split that tests a random `test_fraction` of `groups`."""
    return split_monte_carlo(groups, test_fraction, 1, seed)[0]


def split_hold_out_last(groups: ArrayLike, ranks: ArrayLike, test_fraction: float) -> Split:
    """Create one split that tests the `test_fraction` of `groups` with the highest `ranks`, such as dates.

    A group's rank is the maximum over its rows. Tied groups stay together, and the lowest is never tested.
    """
    codes, group_count = encode_groups(groups)
    group_ranks = np.full(group_count, -np.inf)
    np.maximum.at(group_ranks, codes, np.asarray(ranks, dtype=float))
    threshold = np.sort(group_ranks)[-_count_test_groups(group_count, test_fraction)]
    return split_by_mask(((group_ranks >= threshold) & (group_ranks > group_ranks.min()))[codes])


def draw_bootstrap_counts(group_count: int, repeat_count: int, seed: int) -> Ints:
    """Draw `group_count` groups with replacement, and return their multiplicities (`repeat_count`, group)."""
    return np.random.default_rng(seed).multinomial(
        group_count, np.full(group_count, 1 / group_count), size=repeat_count
    )


def split_bootstrap(groups: ArrayLike, repeat_count: int, seed: int) -> list[Split]:
    """Create `repeat_count` splits by drawing `groups` with replacement.

    `train` contains a row as often as its group was drawn. `test` holds the rows not drawn, and may be empty.
    """
    codes, group_count = encode_groups(groups)
    rows = np.arange(len(codes))
    return [
        Split(np.repeat(rows, multiplicities[codes]), np.flatnonzero(multiplicities[codes] == 0))
        for multiplicities in draw_bootstrap_counts(group_count, repeat_count, seed)
    ]


def _count_test_groups(group_count: int, test_fraction: float) -> int:
    """Round `test_fraction` of `group_count` to a count that leaves neither set empty."""
    if group_count < 2:
        raise ValueError(f"A hold-out split needs at least two distinct `groups`; got {group_count}.")
    return min(max(round(test_fraction * group_count), 1), group_count - 1)

"""Properties of the grouped training and test splits."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seismocombo.stats.sampling import resampling

GROUP_LABELS = st.lists(st.integers(-3, 12), min_size=2, max_size=40).filter(
    lambda labels: len(set(labels)) > 1
)
FAST_HYPOTHESIS = settings(max_examples=30, derandomize=True, deadline=None, database=None)


@pytest.mark.slow
@FAST_HYPOTHESIS
@given(GROUP_LABELS, st.integers(2, 7), st.floats(0.01, 0.99))
def test_splits_partition_the_rows_and_keep_groups_together(labels, fold_count, test_fraction):
    groups = np.array(labels)
    splits = [
        *resampling.split_k_fold(groups, fold_count, 0),
        *resampling.split_leave_one_out(groups),
        *resampling.split_monte_carlo(groups, test_fraction, 3, 0),
        resampling.split_hold_out(groups, test_fraction, 1),
        resampling.split_hold_out_last(groups, groups, test_fraction),
    ]
    for train, test in splits:
        assert len(train)
        assert len(test)
        assert not set(groups[train]) & set(groups[test])
        assert sorted([*train, *test]) == list(range(len(groups)))


@FAST_HYPOTHESIS
@given(GROUP_LABELS, st.integers(2, 7))
def test_folds_test_every_row_once_and_have_equal_group_counts(labels, fold_count):
    groups = np.array(labels)
    splits = resampling.split_k_fold(groups, fold_count, 0)
    assert len(splits) == min(fold_count, len(set(labels)))
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(len(labels)))
    assert np.ptp([len(set(groups[split.test])) for split in splits]) <= 1


def test_folds_depend_on_the_seed_and_not_on_row_order():
    groups = np.repeat(list("abcdefghijkl"), 3)
    order = np.random.default_rng(0).permutation(len(groups))
    folds = resampling.assign_folds(groups, 4, seed=1)
    assert (resampling.assign_folds(groups[order], 4, seed=1) == folds[order]).all()
    assert (resampling.assign_folds(groups, 4, seed=2) != folds).any()


def test_one_group_cannot_be_split():
    assert resampling.split_k_fold([7, 7], 5, 0) == resampling.split_leave_one_out([7, 7]) == []
    with pytest.raises(ValueError, match="`groups`"):
        resampling.split_hold_out([7, 7], 0.3, 0)


def test_the_last_groups_are_held_out_with_their_ties():
    groups, ranks = [0, 1, 2, 3, 3, 4], [5.0, 7.0, 6.0, 4.0, 6.0, 3.0]
    assert resampling.split_hold_out_last(groups, ranks, 0.2).test.tolist() == [1]
    assert resampling.split_hold_out_last(groups, ranks, 0.4).test.tolist() == [1, 2, 3, 4]
    assert resampling.split_hold_out_last([0, 1, 2], [5.0, 5.0, 6.0], 0.7).test.tolist() == [2]


def test_bootstrap_draws_complete_groups_and_omits_one_over_e_of_them():
    groups = np.repeat(np.arange(200), np.tile([1, 4], 100))
    sizes = np.bincount(groups)
    out_of_bag_fractions = []
    for train, test in resampling.split_bootstrap(groups, 100, 0):
        multiplicities = np.bincount(groups[train], minlength=200) / sizes
        assert (multiplicities == multiplicities.round()).all()
        assert multiplicities.sum() == 200
        assert test.tolist() == np.flatnonzero(multiplicities[groups] == 0).tolist()
        out_of_bag_fractions.append(np.mean(multiplicities == 0))
    assert np.mean(out_of_bag_fractions) == pytest.approx(1 / np.e, abs=0.01)

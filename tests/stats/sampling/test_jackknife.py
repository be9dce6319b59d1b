"""Jackknife means and intervals."""

import numpy as np
import pytest
from scipy import stats

from seismocombo.stats.sampling.jackknife import compute_jackknife_margin, compute_jackknife_means


def test_interval_of_a_mean_matches_t_interval_and_ignores_absent_groups():
    values = np.random.default_rng(0).normal(size=7)
    weights = np.append(np.ones(7), [0, 0])
    replicates = compute_jackknife_means(np.append(values, [0, 0]), weights)
    margin = compute_jackknife_margin(replicates, weights > 0, 0.9)
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.9)
    assert (replicates[0] - margin, replicates[0] + margin) == pytest.approx(tuple(expected))


def test_one_group_gives_a_mean_and_no_interval():
    replicates = compute_jackknife_means(np.array([3.0, 0.0]), np.array([2.0, 0.0]))
    assert replicates.tolist() == [1.5, 1.5, 1.5]
    assert np.isnan(compute_jackknife_margin(replicates, np.array([True, False]), 0.9))

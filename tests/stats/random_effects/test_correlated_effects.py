"""Correlations of random effects between fits, against planted values and dense algebra."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from seismocombo.model.terms.shared_sites import combine_site_posteriors
from seismocombo.stats.random_effects.correlated_effects import (
    _compute_log_likelihood,
    compute_likelihood_parameters,
    estimate_effect_correlations,
    predict_from_other_fits,
)

MATRIX = np.array([[1, 0.7, 0.3], [0.7, 1, 0.5], [0.3, 0.5, 1]])


def simulate_observations(group_count, seed=0):
    """Simulate noisy observations (fit, 1, `group_count`) of correlated effects, and their precisions."""
    rng = np.random.default_rng(seed)
    effects = rng.multivariate_normal(np.zeros(3), MATRIX, group_count).T[:, None]
    precision = rng.uniform(0.5, 8, effects.shape)
    return effects + rng.normal(size=effects.shape) / np.sqrt(precision), precision


def test_planted_correlations_are_recovered():
    observations, precision = simulate_observations(3000)
    assert estimate_effect_correlations(precision, observations * precision, np.eye(1))[0] == pytest.approx(
        MATRIX, abs=0.05
    )


def test_fits_without_common_groups_have_zero_correlation():
    observations, precision = simulate_observations(99)
    precision *= np.arange(99) % 3 == np.arange(3)[:, None, None]
    actual = estimate_effect_correlations(precision, observations * precision, np.eye(1))[0]
    assert actual[np.triu_indices(3, 1)] == pytest.approx(0, abs=1e-9)


def test_inconsistent_pairs_give_a_positive_definite_matrix():
    effects = np.random.default_rng(0).normal(size=(3, 1, 900))
    effects[1, :, :300], effects[2, :, 300:600] = effects[0, :, :300], effects[0, :, 300:600]
    precision = 50.0 * (np.arange(900) // 300 != np.array([2, 1, 0])[:, None, None])
    assert (
        np.linalg.eigvalsh(estimate_effect_correlations(precision, effects * precision, np.eye(1))).min()
        > 0.049
    )


def test_log_likelihood_matches_the_normal_density():
    observations, precision = (array[:2] for array in simulate_observations(5))

    def compute_log_density(correlation):
        prior = [[1, correlation], [correlation, 1]]
        return sum(
            multivariate_normal(cov=prior + np.diag(1 / pair_precision)).logpdf(pair)
            for pair, pair_precision in zip(observations[:, 0].T, precision[:, 0].T, strict=True)
        )

    actual = [
        _compute_log_likelihood(correlation, precision, observations * precision).item()
        for correlation in (0.8, 0.1)
    ]
    assert actual[0] - actual[1] == pytest.approx(compute_log_density(0.8) - compute_log_density(0.1))


def test_posterior_combined_with_other_fits_matches_the_joint_posterior():
    observations, precision = simulate_observations(4)
    variance = 1 / (1 + precision)
    mean, sd = observations * precision * variance, 0.4
    prediction = predict_from_other_fits(*compute_likelihood_parameters(mean, variance), MATRIX[None], 1)
    term, term_variance = combine_site_posteriors(sd * mean[1], sd**2 * variance[1], sd**2, *prediction)
    for group in range(4):
        gain = MATRIX @ np.linalg.inv(MATRIX + np.diag(1 / precision[:, 0, group]))
        assert term[0, group] == pytest.approx(sd * (gain @ observations[:, 0, group])[1])
        assert term_variance[0, group] == pytest.approx(sd**2 * (MATRIX - gain @ MATRIX)[1, 1])

"""Scores and their bootstrap draws against direct computation."""

import numpy as np
import pytest
from scipy import stats

from seismocombo.stats.sampling.group_bootstrap import GroupBootstrap, compute_distinctness, compute_ranks
from seismocombo.stats.scoring import scores
from seismocombo.stats.scoring.stochastic_area import compute_stochastic_area


@pytest.fixture
def sample():
    rng = np.random.default_rng(0)
    groups = np.sort(rng.integers(0, 12, 150))
    median, sigma = rng.normal(-3, 1.2, 150), rng.uniform(0.5, 1.0, 150)
    observed = median + 0.3 + rng.normal(0, 0.4, 12)[groups] + rng.normal(0, 0.5, 150)
    return observed, median, sigma, GroupBootstrap(groups, 4, seed=0)


def list_drawn_rows(draws):
    """List the row indices of the sample and of each of `draws`, with their multiplicities."""
    return [
        np.repeat(np.arange(len(draws.codes)), counts.astype(int)[draws.codes])
        for counts in draws.multiplicities
    ]


def integrate_area(observed, median, sigma):
    x = np.linspace((median - 6 * sigma).min() - 3, (median + 6 * sigma).max() + 3, 4000)[:, None]
    difference = np.mean(observed <= x, axis=1) - stats.norm.cdf(x, median, sigma).mean(axis=1)
    return np.trapezoid(np.abs(difference), x[:, 0])


def test_log_score_is_the_normal_density_in_bits():
    residual, sigma = np.array([-2.0, 0.0, 0.7]), np.array([0.5, 1.0, 0.8])
    expected = -np.log2(stats.norm.pdf(residual, scale=sigma))
    np.testing.assert_allclose(scores.compute_log_score_bits(residual, sigma), expected)


def test_mean_distance_is_that_of_the_folded_normal():
    residual, sigma = np.array([-2.0, 0.0, 0.7]), np.array([0.5, 1.0, 0.8])
    actual = scores.compute_mean_distance(residual, sigma, scores.compute_likelihood(residual / sigma))
    np.testing.assert_allclose(actual, stats.foldnorm.mean(np.abs(residual) / sigma, scale=sigma))


def test_draw_scores_match_scores_of_the_resampled_rows(sample):
    observed, median, sigma, draws = sample
    likelihoods = scores.compute_likelihood((observed - median) / sigma)
    lh, kappa = (
        scores.compute_median_likelihood(likelihoods, draws),
        scores.compute_trend_factor(observed, median, draws),
    )
    area = compute_stochastic_area(observed, median, sigma, draws)
    assert lh[0] == pytest.approx(np.median(2 * stats.norm.sf(np.abs(observed - median) / sigma)))
    for draw, rows in enumerate(list_drawn_rows(draws)):
        y, f = observed[rows], median[rows]
        corrected = f - (np.polyval(np.polyfit(y, f, 1), y) - y)
        assert kappa[draw] == pytest.approx(np.sum((y - f) ** 2) / np.sum((y - corrected) ** 2))
        assert lh[draw] == pytest.approx(np.median(likelihoods[rows]), abs=0.01)
        assert area[draw] == pytest.approx(integrate_area(y, f, sigma[rows]), abs=0.003)


def test_area_is_the_shift_of_an_otherwise_perfect_model():
    observed = stats.norm.ppf((np.arange(4000) + 0.5) / 4000, scale=0.7)
    draws = GroupBootstrap(np.zeros(4000, int), 1, seed=0)
    for shift in (0.0, 0.5, 2.3):
        area = compute_stochastic_area(observed, np.full(4000, shift), np.full(4000, 0.7), draws)
        assert area[0] == pytest.approx(shift, abs=0.002)


def test_group_terms_match_the_full_multivariate_normal(sample):
    observed, median, sigma, draws = sample
    residual, tau, phi = observed - median, 0.4 * sigma**2, 0.8 * sigma
    terms = scores.compute_group_terms(residual, tau, phi, draws.codes)
    for group in range(draws.group_count):
        rows = draws.codes == group
        covariance = np.diag(phi[rows] ** 2) + np.outer(tau[rows], tau[rows])
        density = stats.multivariate_normal(cov=covariance).logpdf(residual[rows])
        assert terms.bits[group] == pytest.approx(-density / np.log(2))
        assert terms.group_z[group] == pytest.approx(tau[rows] @ np.linalg.solve(covariance, residual[rows]))


def test_without_tau_the_multivariate_score_is_llh(sample):
    observed, median, sigma, draws = sample
    terms = scores.compute_group_terms(observed - median, np.zeros_like(sigma), sigma, draws.codes)
    expected = draws.compute_mean(scores.compute_log_score_bits(observed - median, sigma))
    np.testing.assert_allclose(draws.average_group_sums(terms.bits), expected)


def test_ranks_share_ties_and_skip_missing_scores():
    np.testing.assert_array_equal(compute_ranks(np.array([2.0, np.nan, 1.0, 1.0])), [3, np.nan, 1, 1])


def test_distinctness_is_the_fraction_of_wins_minus_losses():
    losses = np.array([[1.0, 1, 1, 3], [2, 2, 2, 2]])
    np.testing.assert_array_equal(compute_distinctness(losses), [[0, 0.5], [-0.5, 0]])

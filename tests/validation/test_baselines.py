"""The baselines, against planted truths, their definitions and scikit-learn."""

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression

from seismocombo.validation.baselines import BASELINES, compute_effective_weights, fit_baselines

COUNT = 400
rng = np.random.default_rng(0)
MEDIANS = rng.normal(-3, 1, COUNT) + rng.normal(0, 0.3, (4, COUNT))
SIGMAS = np.repeat([[0.5], [0.6], [0.7], [0.8]], COUNT, axis=1)
NOISE = rng.normal(0, 0.5, COUNT)
EVENTS = np.arange(COUNT) // 8


def fit_by_name(observed, medians=MEDIANS, sigmas=SIGMAS, events=EVENTS, priors=1.0):
    """Fit the baselines to `observed`, and return each one's weights, median and sigma by its name."""
    fit = fit_baselines(observed, medians, sigmas, events, priors * np.ones(len(medians)), seed=0)
    return dict(zip(BASELINES, zip(fit.weights, *fit.predict(medians, sigmas), strict=True), strict=True))


def test_every_selecting_baseline_finds_a_planted_candidate():
    methods = fit_by_name(MEDIANS[0] + NOISE)
    for name in ("best_single", "akaike_weights", "bayesian_average", "bagging"):
        assert methods[name][0] == pytest.approx([1, 0, 0, 0], abs=0.01)
    assert methods["best_single"][1] == pytest.approx(MEDIANS[0])
    assert methods["best_single"][2] == pytest.approx(0.5)


def test_recalibration_recovers_a_planted_offset_and_sigma():
    _, median, sigma = fit_by_name(MEDIANS[0] + 0.2 + NOISE / 2)["best_recalibrated"]
    assert median - MEDIANS[0] == pytest.approx(0.2, abs=0.03)
    assert sigma == pytest.approx(0.25, abs=0.02)


def test_llh_and_akaike_weights_follow_their_definitions():
    observed, single_events = MEDIANS[:, :10].mean(axis=0) + NOISE[:10], np.arange(10)
    densities = stats.norm.pdf(observed, MEDIANS[:, :10], SIGMAS[:, :10])
    methods = fit_by_name(observed, MEDIANS[:, :10], SIGMAS[:, :10], single_events)
    by_llh, by_likelihood = 2 ** np.log2(densities).mean(axis=1), densities.prod(axis=1)
    assert methods["llh_weights"][0] == pytest.approx(by_llh / by_llh.sum())
    assert methods["akaike_weights"][0] == pytest.approx(by_likelihood / by_likelihood.sum())


def test_a_tree_has_the_sigma_of_its_mixture():
    _, median, sigma = fit_by_name(MEDIANS[0] + NOISE)["equal_weights"]
    assert median == pytest.approx(MEDIANS.mean(axis=0))
    assert sigma**2 == pytest.approx((SIGMAS**2).mean(axis=0) + MEDIANS.var(axis=0))


@pytest.mark.parametrize(("name", "positive"), [("regression", False), ("stacking", True)])
def test_regressions_match_scikit_learn_even_with_a_duplicate_candidate(name, positive):
    observed = np.array([0.9, 0.6, -0.5, 0.0]) @ MEDIANS + 0.4 + NOISE
    expected = LinearRegression(positive=positive).fit(MEDIANS.T, observed).predict(MEDIANS.T)
    _, median, sigma = fit_by_name(observed, MEDIANS[[0, 1, 2, 3, 0]], SIGMAS[[0, 1, 2, 3, 0]])[name]
    assert median == pytest.approx(expected)
    assert sigma == pytest.approx(np.std(observed - expected), rel=0.01)


def test_priors_decide_the_bayesian_average_of_identical_candidates():
    methods = fit_by_name(MEDIANS[0] + NOISE, MEDIANS[[0, 0]], SIGMAS[:2], priors=np.array([3.0, 1.0]))
    assert methods["bayesian_average"][0] == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize("unstated", [0.0, np.nan])
def test_a_candidate_without_sigma_is_scored_with_its_rms_residual(unstated):
    sigmas = np.vstack([np.full(COUNT, unstated), SIGMAS[1:]])
    weights, _, sigma = fit_by_name(MEDIANS[0] + NOISE, sigmas=sigmas)["best_single"]
    assert weights.argmax() == 0
    assert sigma == pytest.approx(np.sqrt(np.mean(NOISE**2)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("count", [1, 3])
def test_fewer_records_than_candidates_give_finite_predictions(count):
    fit = fit_baselines(NOISE[:count], MEDIANS[:, :count], SIGMAS[:, :count], EVENTS[:count], np.ones(4), 0)
    medians, sigmas = fit.predict(MEDIANS, SIGMAS)
    assert np.isfinite(medians).all()
    assert (sigmas > 0).all()


def test_the_effective_record_count_of_one_earthquake_saturates():
    weights = compute_effective_weights(np.repeat([0, 1], [1, 700]))
    assert weights[0] == 1
    assert 3 < weights[1:].sum() < 4

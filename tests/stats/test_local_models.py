"""The regime search and the local models, on planted regimes."""

import numpy as np
import pytest

from seismocombo.stats.boundaries import RegimeSearch, Response, search_regimes, select_best_regimes
from seismocombo.stats.local_models import LocalModelConfig, compute_mixture_covariances, fit_local_model
from seismocombo.stats.regimes import Regimes
from seismocombo.stats.regression import Regression
from seismocombo.stats.sampling.resampling import assign_folds
from seismocombo.stats.structures import Grouping
from seismocombo.stats.two_stage import NoiseModel, Selector


def simulate_regimes(regimes, seed, row_count=300, noise=0.3):
    """Simulate x, candidates, and a target that follows candidate r in regime r of `regimes`."""
    rng = np.random.default_rng(seed)
    x, candidates = rng.uniform(0, 100, row_count), rng.uniform(-2, 2, (row_count, 3))
    truth = (regimes.compute_memberships(x).T * candidates[:, : regimes.count]).sum(axis=1)
    return x, candidates, truth + rng.normal(0, noise, row_count)


def search_partitions(x, candidates, target, **options):
    rows = np.arange(len(x))
    return search_regimes(x, [Response(rows, candidates, target)], rows, RegimeSearch(**options))


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["trapezoid", "cosine"])
def test_two_regimes_are_selected_for_two_regime_data(shape):
    for seed in range(3):
        regimes = select_best_regimes(
            search_partitions(*simulate_regimes(Regimes(((40, 40),)), seed), shape=shape)
        )
        assert np.ravel(regimes.edges) == pytest.approx([40, 40], abs=2)


def test_a_gradual_transition_is_recovered():
    regimes = select_best_regimes(
        search_partitions(*simulate_regimes(Regimes(((30, 50),), "trapezoid"), 0), max_regimes=2)
    )
    assert np.ravel(regimes.edges) == pytest.approx([30, 50], abs=5)


@pytest.mark.slow
def test_one_regime_is_selected_for_one_regime_data():
    counts = [
        select_best_regimes(search_partitions(*simulate_regimes(Regimes(), seed))).count for seed in range(20)
    ]
    assert counts.count(1) >= 18


def test_three_regimes_are_found_unless_limited():
    data = simulate_regimes(Regimes(((30, 30), (70, 70))), 0)
    assert np.mean(
        select_best_regimes(search_partitions(*data, max_regimes=4)).edges, axis=1
    ) == pytest.approx([30, 70], abs=2)
    assert select_best_regimes(search_partitions(*data, max_regimes=2)).count == 2


def test_every_regime_has_min_row_count():
    x, *response = simulate_regimes(Regimes(((3, 3),)), 0, row_count=100)
    assert (
        search_partitions(x, *response, min_row_count=30)[1].regimes.compute_memberships(x).sum(axis=1).min()
        >= 30 - 1e-9
    )
    assert len(search_partitions(x, *response, min_row_count=51)) == 1


def test_exact_data_and_a_constant_variable_keep_one_regime():
    x, candidates, target = simulate_regimes(Regimes(), 0, noise=0)
    assert select_best_regimes(search_partitions(x, candidates, target)).count == 1
    assert select_best_regimes(search_partitions(np.ones_like(x), candidates, target + x)).count == 1


def test_score_from_cross_products_matches_refitting_the_rows():
    x, candidates, target = simulate_regimes(Regimes(((30, 50),)), 0, row_count=100)
    partition = search_partitions(x, candidates, target, max_regimes=2)[1]
    folds, predicted = assign_folds(np.arange(100), 5, 0), np.zeros(100)
    for fold in range(5):
        for membership in partition.regimes.compute_memberships(x):
            train, test = folds != fold, folds == fold
            directions = np.linalg.eigh(np.cov(candidates[train].T, aweights=membership[train]))[1]
            local = Regression(candidates[train] @ directions, target[train], membership[train], folds[train])
            intercept, *slopes = local.fit_coefficients(Selector().select_memberships(local))
            predicted[test] += membership[test] * (intercept + candidates[test] @ directions @ slopes)
    expected = 100 * np.log(np.mean((target - predicted) ** 2)) + 2 * np.log(100)
    assert partition.score == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("method", ["pca", "ica"])
def test_a_local_model_recovers_the_candidates_weights(method):
    x, candidates, target = simulate_regimes(Regimes(((50, 50),)), 0, noise=0.05)
    model = fit_local_model(candidates + 4, target, LocalModelConfig(method), (x > 50).astype(float))
    assert model.coefficients[1:] == pytest.approx([0, 1, 0], abs=0.02)
    assert model.predict(candidates[x > 50] + 4) == pytest.approx(candidates[x > 50, 1], abs=0.03)


@pytest.mark.slow
def test_parameter_covariance_across_regimes_against_simulation():
    rng = np.random.default_rng(0)
    x, candidates, groups = rng.uniform(0, 100, 200), rng.normal(size=(200, 1)), np.arange(200) // 10
    config = LocalModelConfig("pca", selector=Selector(fuzzy=False), noise=NoiseModel("normal"))
    memberships = Regimes(((20, 80),)).compute_memberships(x)
    estimates, reported_covariances = [], []
    for _ in range(300):
        target = 3 * candidates[:, 0] + rng.normal(0, 0.6, 20)[groups] + rng.normal(0, 0.8, 200)
        models = [fit_local_model(candidates, target, config, weights) for weights in memberships]
        estimates.append(np.concatenate([model.coefficients for model in models]))
        reported_covariances.append(compute_mixture_covariances(models, config, Grouping(groups, 0.36))[0])
    simulated = np.cov(np.transpose(estimates))
    # Three standard errors of a variance from 300 draws are a quarter of it.
    assert np.mean(reported_covariances, axis=0) == pytest.approx(simulated, abs=0.25 * simulated.max())
    assert np.mean(reported_covariances, axis=0)[0, 2] > 0.5 * simulated[0, 0]

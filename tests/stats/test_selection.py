"""Fuzzy regression, the selection of its columns, and the uncertainty of its structure."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import approx_fprime
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from seismocombo.stats.decomposition import decompose
from seismocombo.stats.fuzzy import apply_alpha_cut, compute_uncorrelated_memberships, optimise_memberships
from seismocombo.stats.regression import Regression
from seismocombo.stats.stepwise import (
    compute_achievement_worth,
    compute_reduction_worth,
    order_columns,
    select_stepwise,
)
from seismocombo.stats.structures import Grouping, list_alternative_structures, split_uncertainty
from seismocombo.stats.two_stage import NoiseModel, Selector, fit_weighted

CRITERIA = ["aic", "bic", "gcv", "cv"]
MEMBERSHIPS = np.array([0.9, 0.3, 0.6, 0.1, 0.5])


def simulate_correlated_regression(seed=0, row_count=60):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(row_count, 5)) + 0.7 * rng.normal(size=(row_count, 1)) + 2
    return Regression.from_unweighted(design, 1 + design @ [1, 0, -0.4, 0, 0.15] + rng.normal(size=row_count))


def simulate_orthonormal_regression(slopes, row_count=400):
    rng = np.random.default_rng(3)
    raw = rng.normal(size=(row_count, len(slopes)))
    design = (raw - raw.mean(axis=0)) @ decompose(raw, method="pca")
    return Regression.from_unweighted(design, design @ slopes + rng.normal(size=row_count))


def test_memberships_scale_the_coefficients_of_orthonormal_columns():
    regression = simulate_orthonormal_regression([1.0, 2, 3, 4, 5])
    full = regression.fit_coefficients(np.ones(5))[1:]
    assert regression.fit_coefficients(MEMBERSHIPS)[1:] == pytest.approx(MEMBERSHIPS * full)
    assert regression.compute_dimension(MEMBERSHIPS) == pytest.approx(1 + MEMBERSHIPS.sum())


def test_weighted_generalised_ridge_against_scikit_learn():
    weights = np.random.default_rng(1).uniform(0.2, 1, 60)
    regression = replace(simulate_correlated_regression(), weights=weights)
    roots = np.sqrt(regression.compute_penalties(MEMBERSHIPS))
    scaled = regression.design / roots
    reference = Ridge(alpha=1).fit(scaled, regression.target, weights)
    assert regression.fit_coefficients(MEMBERSHIPS) == pytest.approx(
        [reference.intercept_, *reference.coef_ / roots]
    )
    hat = Ridge(alpha=1).fit(scaled, np.eye(60), weights).predict(scaled)
    assert regression.compute_dimension(MEMBERSHIPS) == pytest.approx(np.trace(hat))


def test_criteria_of_a_subset_against_statsmodels_and_scikit_learn():
    regression, subset = simulate_correlated_regression(), np.array([[1.0, 0, 1, 0, 0]])
    design, target = regression.design[:, [0, 2]], regression.target
    reference = sm.OLS(target, sm.add_constant(design)).fit()
    held_out = cross_val_predict(LinearRegression(), design, target, cv=PredefinedSplit(regression.folds))
    constant = 60 * (1 + np.log(2 * np.pi))
    expected = {
        "aic": reference.aic - constant,
        "bic": reference.bic - constant,
        "gcv": 60 * np.log(60 * reference.ssr / 57**2),
        "cv": 60 * np.log(np.mean((target - held_out) ** 2)),
    }
    assert {name: regression.compute_scores(subset, name)[0] for name in CRITERIA} == pytest.approx(expected)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_gradient_matches_finite_differences(criterion):
    regression = simulate_correlated_regression()
    numeric = approx_fprime(
        MEMBERSHIPS, lambda memberships: regression.compute_scores(memberships[None], criterion)[0], 1e-7
    )
    assert regression.compute_score_and_gradient(MEMBERSHIPS, criterion)[1] == pytest.approx(
        numeric, abs=1e-3
    )


@pytest.mark.parametrize("criterion", CRITERIA)
def test_the_gradient_search_reaches_the_evolutionary_optimum_and_beats_crisp(criterion):
    for seed in range(4):
        regression = simulate_correlated_regression(seed)
        optima = [
            optimise_memberships(regression, criterion, search, seed) for search in ("gradient", "evolution")
        ]
        gradient_score, evolution_score, crisp_score = regression.compute_scores(
            np.array([*optima, select_stepwise(regression, criterion)]), criterion
        )
        assert gradient_score == pytest.approx(evolution_score, abs=0.01)
        assert gradient_score <= crisp_score + 1e-6


def test_closed_form_memberships_match_the_search():
    regression = simulate_orthonormal_regression([1.0, 0.2, 0.1, 0, 0])
    closed_form = compute_uncorrelated_memberships(
        regression.correlations[:-1, -1] ** 2, 1.0, np.log(400) / 400
    )
    assert optimise_memberships(regression, "bic", "evolution") == pytest.approx(closed_form, abs=1e-3)


@pytest.mark.parametrize("ordering", ["greedy", "correlation", "reduction", "achievement"])
def test_stepwise_selection_finds_the_planted_subset(ordering):
    regression = simulate_orthonormal_regression([0, 0.5, 0, 2.0, -1.0])
    assert Selector(False, "bic", ordering).select_memberships(regression).tolist() == [0, 1, 0, 1, 1]
    if ordering != "greedy":
        assert order_columns(regression, ordering)[:3].tolist() == [3, 4, 1]


def test_mixing_order_stops_at_the_first_uninformative_column():
    assert Selector(False, "bic", "mixing").select_memberships(
        simulate_orthonormal_regression([2.0, 0, 2.0])
    ).tolist() == [
        1,
        0,
        0,
    ]


def test_reduction_and_achievement_worth_equal_explained_error_of_orthonormal_columns():
    regression = simulate_orthonormal_regression([0.5, 2.0, -1.0])
    explained = 400 * regression.fit_coefficients(np.ones(3))[1:] ** 2
    assert compute_reduction_worth(regression) == pytest.approx(explained)
    assert compute_achievement_worth(regression) == pytest.approx(explained)


def test_an_alpha_cut_is_the_crisp_subset():
    assert apply_alpha_cut(MEMBERSHIPS, 0.5).tolist() == [1, 0, 1, 0, 1]
    assert Selector(alpha_cut=0.8).select_memberships(
        simulate_orthonormal_regression([0, 0.5, 0, 2.0])
    ).tolist() == [0, 1, 0, 1]


def test_hybrid_refines_the_bic_optimum_by_cross_validation():
    regression = simulate_correlated_regression()
    optima = np.array([Selector(criterion=name).select_memberships(regression) for name in ("hybrid", "bic")])
    hybrid, bic = regression.compute_scores(optima, "cv")
    assert hybrid < bic


def test_a_certain_structure_has_the_covariance_of_least_squares():
    regression = simulate_orthonormal_regression([1.0, 2.0])
    fit = fit_weighted(regression, np.ones(2), NoiseModel("normal"))
    uncertainty = split_uncertainty(fit, "bic", Grouping(np.arange(400)))
    reference = sm.OLS(regression.target, sm.add_constant(regression.design)).fit()
    assert uncertainty.parameter == pytest.approx(reference.cov_params(), abs=1e-9)
    assert uncertainty.structure == pytest.approx(0, abs=1e-12)


def test_an_uncertain_column_gives_the_variance_between_its_two_structures():
    regression = simulate_orthonormal_regression([0.12])
    fit = fit_weighted(regression, np.ones(1), NoiseModel("normal"))
    excluded_score, included_score = regression.compute_scores(
        list_alternative_structures(fit.memberships), "bic"
    )
    probability = 1 / (1 + np.exp((included_score - excluded_score) / 2))
    structure = split_uncertainty(fit, "bic", Grouping(np.arange(400))).structure
    assert 0.01 < probability < 0.99
    assert structure[1, 1] == pytest.approx(probability * (1 - probability) * fit.coefficients[1] ** 2)


def test_correlated_noise_scales_intercept_variance_by_the_design_effect():
    fit = fit_weighted(simulate_orthonormal_regression([1.0]), np.ones(1), NoiseModel("normal"))
    independent_variance, correlated_variance = (
        split_uncertainty(fit, "bic", Grouping(np.arange(400) // 20, correlation)).parameter[0, 0]
        for correlation in (0, 0.3)
    )
    assert correlated_variance / independent_variance == pytest.approx(1 + 0.3 * 19)

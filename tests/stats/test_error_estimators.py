"""Estimators of the generalisation error against refits and closed forms."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from statsmodels.regression.linear_model import OLS

from seismocombo.stats import error_estimators as estimators


def test_press_matches_statsmodels():
    rng = np.random.default_rng(0)
    design, y = rng.normal(size=(20, 4)), rng.normal(size=20)
    expected = OLS(y, design).fit().get_influence().resid_press
    assert estimators.press_residuals(design, y) == pytest.approx(expected)


def test_grouped_press_matches_refits_with_duplicate_and_single_group_columns():
    rng = np.random.default_rng(0)
    groups, x, y = rng.integers(0, 6, 40), rng.normal(size=(40, 3)), rng.normal(size=40)
    design = np.column_stack([x, x[:, 0], groups == 2])
    residuals = estimators.press_residuals(design, y, groups)
    for is_test in groups == np.arange(6)[:, None]:
        coefficients = np.linalg.lstsq(design[~is_test], y[~is_test])[0]
        assert residuals[is_test] == pytest.approx(y[is_test] - design[is_test] @ coefficients)


def test_632_plus_ranges_from_632_to_the_out_of_bag_error():
    # Efron and Tibshirani's case: one nearest neighbour on pure noise, for which .632 is biased low.
    assert estimators.estimate_632_error(0.0, 0.5) == pytest.approx(0.316)
    assert estimators.estimate_632_plus_error(0.0, 0.5, 0.5) == pytest.approx(0.5)
    assert estimators.estimate_632_plus_error(0.3, 0.2, 0.9) == pytest.approx(
        estimators.estimate_632_error(0.3, 0.2)
    )
    weight = 0.632 / (1 - 0.368 * 0.25)
    assert estimators.estimate_632_plus_error(0.1, 0.3, 0.9) == pytest.approx(
        (1 - weight) * 0.1 + weight * 0.3
    )


def test_no_information_pairs_every_fitted_value_with_every_observation():
    y, fitted, weights = np.random.default_rng(0).uniform(size=(3, 8))
    expected = np.average((y - fitted[:, None]) ** 2, axis=1, weights=weights)
    assert estimators.compute_no_information_loss(y, fitted, weights) == pytest.approx(expected)


def test_aic_is_unbiased_for_new_noise_at_the_same_points():
    count, dimension = 20, 5
    expected_apparent = (count - dimension) / count
    estimate = {
        name: estimators.estimate_penalised_error(expected_apparent, count, dimension, name)
        for name in ("aic", "aicc", "bic", "gcv")
    }
    assert estimate["aic"] == pytest.approx(1 + dimension / count)
    assert estimate["aicc"] == pytest.approx(estimate["aic"] + 60 / 14 / count)
    assert estimate["bic"] == pytest.approx(expected_apparent + np.log(count) * dimension / count)
    assert estimate["gcv"] == pytest.approx(count / (count - dimension))
    assert all(np.isinf(estimators.estimate_penalised_error(0.1, 5, 5, name)) for name in estimate)


@pytest.mark.slow
def test_estimators_select_the_true_polynomial_and_the_apparent_error_does_not():
    example = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "polynomial_example.py"))
    table = example["run_study"](sample_count=40, repeat_count=30)
    assert table.loc["apparent", "picks_true_form"] == 0
    estimates = table.drop(["apparent", "true error"])
    assert (estimates["true_form"] < estimates[["linear", "fifth_order"]].min(axis=1)).all()
    assert estimates["true_form"].to_numpy() == pytest.approx(table.loc["true error", "true_form"], rel=0.25)

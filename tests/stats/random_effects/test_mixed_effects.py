"""REML against lme4, dense formulas, planted effects and degenerate tables."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

from seismocombo.stats.random_effects.mixed_effects import fit_crossed_effects


def simulate_crossed_data(row_count, event_count, station_count, seed=0, sds=(0.4, 0.5, 0.3)):
    rng = np.random.default_rng(seed)
    first, second = rng.integers(0, event_count, row_count), rng.integers(0, station_count, row_count)
    effects = rng.normal(0, sds[0], event_count), rng.normal(0, sds[1], station_count)
    return (
        1.0 + effects[0][first] + effects[1][second] + rng.normal(0, sds[2], row_count),
        first,
        second,
        effects,
    )


def get_sds(fit):
    return np.array([fit.first_sd, fit.second_sd, fit.residual_sd])


def compute_dense_reml(y, first, second, design, sds):
    """Compute the REML deviance, projection and information of `y` from its dense covariance matrix."""
    same_group_masks = [codes[:, None] == codes for codes in (first, second, np.arange(len(y)))]
    covariance = sum(sd**2 * matrix for sd, matrix in zip(sds, same_group_masks, strict=True))
    inverse = np.linalg.inv(covariance)
    information = design.T @ inverse @ design
    projection = inverse - inverse @ design @ np.linalg.solve(information, design.T @ inverse)
    deviance = np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(information)[1] + y @ projection @ y
    return deviance, projection, information


def test_matches_kuehns_lme4_fit(shared):
    table = pd.read_csv(shared / "data/flatfiles/italy_ita18_pga.csv")
    reference = pd.read_csv(shared / "data/reference/ita18_pga_lmer_kuehn.csv")["value_log10"].to_numpy()
    mag, r = table["mag"].to_numpy(), np.hypot(table["JB_complete"], 6.924)
    terms = [np.ones(len(r)), np.minimum(mag - 5.5, 0), np.maximum(mag - 5.5, 0), (mag - 5.324) * np.log10(r)]
    terms += [np.log10(r), r, table["fm_type_code"] == "SS", table["fm_type_code"] == "TF"]
    terms += [np.log10(np.minimum(table["vs30"], 1500) / 800)]
    y = np.log10(table["rotD50_pga"].to_numpy())
    fit = fit_crossed_effects(y, table["EQID"].to_numpy(), table["STATID"].to_numpy(), np.column_stack(terms))
    actual = [fit.residual_sd, fit.first_sd, fit.second_sd, *fit.coefficients]
    np.testing.assert_allclose(actual, reference, atol=2e-5)


# Dense and sparse crossings, with either factor the larger.
@pytest.mark.parametrize("shape", [(90, 6, 20), (90, 25, 5), (120, 45, 60)])
def test_matches_the_dense_formulas(shape):
    y, first, second, _ = simulate_crossed_data(*shape)
    design = np.column_stack([np.ones(len(y)), np.sin(np.arange(len(y)))])
    fit = fit_crossed_effects(y, first, second, design)
    optimum = minimize(lambda sds: compute_dense_reml(y, first, second, design, sds)[0], [0.4, 0.4, 0.4])
    np.testing.assert_allclose(get_sds(fit), np.abs(optimum.x), atol=5e-4)

    _, projection, information = compute_dense_reml(y, first, second, design, get_sds(fit))
    np.testing.assert_allclose(fit.coefficient_errors**2, np.diag(np.linalg.inv(information)))
    for codes, sd, effects, errors in [
        (first, fit.first_sd, fit.first_effects, fit.first_errors),
        (second, fit.second_sd, fit.second_effects, fit.second_errors),
    ]:
        indicator = np.eye(codes.max() + 1)[codes]
        np.testing.assert_allclose(effects, sd**2 * indicator.T @ projection @ y, atol=1e-9)
        np.testing.assert_allclose(errors**2, sd**2 - sd**4 * np.diag(indicator.T @ projection @ indicator))


def test_recovers_planted_terms():
    y, first, second, effects = simulate_crossed_data(20_000, 300, 900)
    fit = fit_crossed_effects(y, first, second)
    np.testing.assert_allclose(get_sds(fit), [effects[0].std(), effects[1].std(), 0.3], atol=0.01)
    assert np.corrcoef(fit.second_effects, effects[1])[0, 1] > 0.98
    reconstructed = (
        fit.coefficients[0] + fit.first_effects[first] + fit.second_effects[second] + fit.remaining
    )
    np.testing.assert_allclose(reconstructed, y)


def test_balanced_groups_with_unknown_stations_give_the_anova_estimates():
    table = np.random.default_rng(1).normal(size=(12, 5)) + np.arange(12)[:, None] / 4
    fit = fit_crossed_effects(table.ravel(), np.repeat(np.arange(12), 5), np.full(60, -1))
    within = table.var(axis=1, ddof=1).mean()
    between = table.mean(axis=1).var(ddof=1) - within / 5
    np.testing.assert_allclose(get_sds(fit), np.sqrt([between, 0, within]), atol=1e-4)
    assert fit.estimable == (True, False)
    assert len(fit.second_effects) == 0


def test_each_unknown_station_forms_a_separate_group():
    y, first, second, _ = simulate_crossed_data(300, 15, 30)
    unknown, named = second.copy(), second.copy()
    unknown[:40], named[:40] = -1, 30 + np.arange(40)
    fit, expected = fit_crossed_effects(y, first, unknown), fit_crossed_effects(y, first, named)
    np.testing.assert_allclose(get_sds(fit), get_sds(expected))
    np.testing.assert_allclose(fit.second_terms, expected.second_effects[named])


def test_no_variance_between_groups_gives_exactly_zero():
    table = np.random.default_rng(2).normal(size=(8, 10))
    table -= table.mean(axis=0) + table.mean(axis=1, keepdims=True) - table.mean()
    fit = fit_crossed_effects(table.ravel(), *np.indices(table.shape).reshape(2, -1))
    assert get_sds(fit) == pytest.approx([0, 0, table.std(ddof=1)])


def test_a_duplicate_design_column_does_not_change_the_fit():
    y, first, second, _ = simulate_crossed_data(200, 10, 20)
    duplicated = fit_crossed_effects(y, first, second, np.ones((200, 2)))
    assert duplicated.coefficients.sum() == pytest.approx(
        fit_crossed_effects(y, first, second).coefficients[0]
    )


@pytest.mark.filterwarnings("error")
def test_tiny_and_degenerate_tables_are_split_exactly():
    rng = np.random.default_rng(3)
    for seed in range(200):
        sds = rng.choice([0.0, 0.01, 1.0], 3)
        y, first, second, _ = simulate_crossed_data(
            rng.integers(1, 25), rng.integers(1, 9), rng.integers(1, 30), seed, sds
        )
        fit = fit_crossed_effects(y, first, second - 1)
        reconstructed = fit.coefficients[0] + fit.first_effects[first] + fit.second_terms + fit.remaining
        np.testing.assert_allclose(reconstructed, y, atol=1e-9)
        assert np.isfinite([*get_sds(fit), *fit.first_errors, *fit.second_errors]).all()

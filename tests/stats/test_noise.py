"""Exponential-power noise and weighted fits against SciPy and statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, stats

from seismocombo.stats.noise import compute_robust_weights, fit_shape
from seismocombo.stats.regression import Regression
from seismocombo.stats.two_stage import NoiseModel, Selector, fit_two_stage, fit_weighted


def simulate_regression(shape, row_count=400, slopes=(1.0, -2.0)):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(row_count, len(slopes)))
    return Regression.from_unweighted(
        design, 3 + design @ slopes + stats.gennorm.rvs(shape, size=row_count, random_state=rng)
    )


@pytest.mark.parametrize("shape", [1.2, 2.0, 2.7])
def test_shape_scale_and_test_agree_with_scipy(shape):
    residuals = stats.gennorm.rvs(shape, scale=0.7, size=5000, random_state=0)
    noise_fit = fit_shape(residuals)
    beta, _, scale = stats.gennorm.fit(residuals, floc=0)
    assert (noise_fit.shape, noise_fit.scale) == pytest.approx((shape, 0.7), rel=0.07)
    assert (noise_fit.shape, noise_fit.scale) == pytest.approx((beta, scale), rel=0.005)
    normal = stats.norm.logpdf(residuals, scale=np.sqrt(np.mean(residuals**2))).sum()
    ratio = 2 * (stats.gennorm.logpdf(residuals, beta, scale=scale).sum() - normal)
    assert noise_fit.p_value == pytest.approx(stats.chi2.sf(ratio, 1), rel=0.01)


def test_false_rejection_rate_matches_the_significance_level():
    draws = np.random.default_rng(0).normal(size=(1000, 200))
    assert 0.03 < np.mean([fit_shape(draw).select_shape() != 2 for draw in draws]) < 0.07


def test_a_weight_of_zero_removes_a_residual():
    residuals = np.append(np.random.default_rng(0).normal(size=100), 50.0)
    weighted, unweighted = fit_shape(residuals, np.append(np.full(100, 7.0), 0.0)), fit_shape(residuals[:-1])
    assert (weighted.shape, weighted.p_value) == pytest.approx((unweighted.shape, unweighted.p_value))


def test_weights_follow_the_corrected_equation():
    residuals = np.array([-3.0, 0.0, 3.0, 2.0])  # the Laplace scale is their mean size, 2
    expected = 1 / (2 + np.abs(residuals))
    assert compute_robust_weights(residuals, 1.0) == pytest.approx(expected / expected.mean())
    assert compute_robust_weights(residuals, 2.0) == pytest.approx(1.0)
    assert compute_robust_weights(np.zeros(3), 1.0) == pytest.approx(1.0)
    assert fit_shape(np.zeros(3)).select_shape() == 2


@pytest.mark.parametrize("shape", [1.4, 2.8])
def test_unshrunken_ml_reaches_the_joint_maximum(shape):
    regression = simulate_regression(shape)
    fit = fit_weighted(regression, np.ones(2), NoiseModel("exponential-power", shrinkage=0))

    def compute_loss(values):
        return -stats.gennorm.logpdf(
            regression.compute_residuals(values[:3]), values[3], scale=values[4]
        ).sum()

    bounds = [(None, None)] * 3 + [(1, 3), (0.1, 10)]
    direct = optimize.minimize(compute_loss, [3, 1, -2, 2, 1], bounds=bounds).x
    assert fit.coefficients == pytest.approx(direct[:3], abs=1e-3)
    assert fit.shape == pytest.approx(direct[3], abs=0.01)


def test_reml_under_very_heavy_tails_is_median_regression():
    regression = simulate_regression(0.6)
    fit = fit_weighted(regression, np.ones(2), NoiseModel(estimator="reml", shrinkage=0))
    reference = sm.QuantReg(regression.target, sm.add_constant(regression.design)).fit()
    assert fit.coefficients == pytest.approx(reference.params, abs=0.02)


def test_normal_noise_gives_least_squares():
    regression = simulate_regression(2.0)
    fit = fit_weighted(regression, np.ones(2), NoiseModel())
    assert fit.shape == 2
    assert fit.coefficients == pytest.approx(
        sm.OLS(regression.target, sm.add_constant(regression.design)).fit().params
    )


def test_two_stages_recover_both_structure_and_shape():
    fit = fit_two_stage(simulate_regression(1.2, 3000, (1.0, 0, 0, -2.0)), Selector(), NoiseModel())
    assert fit.shape == pytest.approx(1.2, abs=0.1)
    assert fit.coefficients == pytest.approx([3, 1, 0, 0, -2], abs=0.05)
    assert fit.memberships == pytest.approx(Selector().select_memberships(fit.regression), abs=0.02)

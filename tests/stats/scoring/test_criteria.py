"""Information criteria and model weights."""

import numpy as np
import pytest
from statsmodels.regression.linear_model import OLS
from statsmodels.tools import eval_measures

from seismocombo.stats.scoring import criteria


def test_criteria_match_statsmodels_up_to_their_constant():
    rng = np.random.default_rng(0)
    fit = OLS(rng.normal(size=25), rng.normal(size=(25, 4))).fit()
    constant = 25 * (1 + np.log(2 * np.pi))
    assert criteria.compute_aic(fit.ssr, 25, 4) + constant == pytest.approx(fit.aic)
    assert criteria.compute_bic(fit.ssr, 25, 4) + constant == pytest.approx(fit.bic)
    assert criteria.compute_aicc(fit.ssr, 25, 4) + constant == pytest.approx(
        eval_measures.aicc(fit.llf, 25, 4)
    )


def test_gcv_is_leave_one_out_when_every_point_has_the_same_leverage():
    y = np.random.default_rng(0).normal(size=9)
    left_out = [(y[i] - np.delete(y, i).mean()) ** 2 for i in range(9)]
    assert criteria.compute_gcv(9 * y.var(), 9, 1) == pytest.approx(np.mean(left_out))


def test_criteria_are_infinite_without_degrees_of_freedom():
    assert np.isinf(criteria.compute_gcv([1.0, 0.0, 1.0], 5, [4.5, 5, 6])).tolist() == [False, True, True]
    assert np.isinf(criteria.compute_aicc(1.0, 5, [3.5, 4, 6])).tolist() == [False, True, True]


def test_bic_prefers_the_smaller_of_two_exact_fits():
    assert criteria.compute_bic(0.0, 10, 2) < criteria.compute_bic(0.0, 10, 3)


def test_weights_halve_the_criterion_and_follow_the_priors():
    weights = criteria.compute_model_weights([1e6, 1e6 + 2 * np.log(3), np.inf, 0.0], [1, 1, 1, 0])
    assert weights == pytest.approx([0.75, 0.25, 0, 0])
    assert criteria.compute_model_weights([np.inf, np.inf], [1, 3]) == pytest.approx([0.25, 0.75])

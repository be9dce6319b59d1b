"""Convex, ridge and constrained least squares, each against an independent solution."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.optimize import LinearConstraint, minimize
from sklearn.linear_model import Ridge

from seismocombo.stats.solvers.constraints import constrain_coefficients, fit_convex_weights
from seismocombo.stats.solvers.ridge import solve_linked_ridge, solve_ridge


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_convex_weights_recover_a_mixture_and_are_equal_for_duplicates(rng):
    models = rng.normal(size=(3, 200))
    errors = np.vstack([models, models[0]]) - np.array([0.7, 0.3, 0.0]) @ models
    np.testing.assert_allclose(fit_convex_weights(errors @ errors.T), [0.35, 0.3, 0, 0.35], atol=1e-4)


def test_convex_weights_match_a_general_optimiser(rng):
    errors = rng.normal(size=(6, 9)) + rng.normal(size=9)
    products = errors @ errors.T
    simplex = {"bounds": [(0, 1)] * 6, "constraints": LinearConstraint(np.ones(6), 1, 1), "tol": 1e-14}
    expected = minimize(lambda w: w @ products @ w, np.full(6, 1 / 6), **simplex)
    np.testing.assert_allclose(fit_convex_weights(products), expected.x, atol=1e-5)


def test_ridge_matches_scikit_learn(rng):
    x, y = rng.normal(size=(30, 4)), rng.normal(size=30)
    np.testing.assert_allclose(
        solve_ridge(x.T @ x, x.T @ y, 3.0).mean, Ridge(3.0, fit_intercept=False).fit(x, y).coef_
    )


@pytest.mark.parametrize("links", [(0.0, 0.0), (0.9, 0.4), (1.0, 0.7)])
def test_linked_ridge_is_the_joint_posterior(rng, links):
    designs = [rng.normal(size=(rows, 3)) for rows in (8, 0, 5)]
    grams, moments = [x.T @ x for x in designs], [x.T @ rng.normal(size=len(x)) for x in designs]
    a, b = links
    prior = np.kron([[1, a, a * b], [a, 1, b], [a * b, b, 1]], np.eye(3))
    covariance = np.linalg.solve(np.eye(9) + prior @ block_diag(*grams), prior)
    fits = solve_linked_ridge(grams, moments, np.array(links))
    np.testing.assert_allclose(
        np.ravel([fit.mean for fit in fits]), covariance @ np.ravel(moments), atol=1e-12
    )
    np.testing.assert_allclose(fits[1].covariance, covariance[3:6, 3:6], atol=1e-12)


def test_constrained_fit_matches_a_general_optimiser_and_keeps_a_feasible_mean(rng):
    root, mean = np.tril(rng.normal(size=(5, 5))) + 3 * np.eye(5), 3 * rng.normal(size=5)
    design, pairs, limits = (
        rng.normal(size=(5, 50)),
        rng.integers(50, size=(2, 200)),
        rng.uniform(0.5, 2, 200),
    )
    rows = (design[:, pairs[0]] - design[:, pairs[1]]).T
    expected = minimize(
        lambda b: np.sum(np.linalg.solve(root, b - mean) ** 2),
        np.zeros(5),
        constraints=LinearConstraint(rows, ub=limits),
        tol=1e-14,
    )
    np.testing.assert_allclose(
        constrain_coefficients(mean, root, design, pairs, limits), expected.x, atol=1e-4
    )
    np.testing.assert_array_equal(constrain_coefficients(mean, root, design, pairs, limits + 100), mean)

"""`CrossedCovariance` against the dense covariance matrix."""

import numpy as np
import pytest

from seismocombo.stats.random_effects.crossed_covariance import CrossedCovariance


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("sizes", "small_group_count"), [((4, 30), 0), ((30, 4), 3), ((1, 1), 1)])
def test_crossed_covariance_matches_dense_algebra(rng, monkeypatch, sizes, small_group_count):
    monkeypatch.setattr("seismocombo.stats.random_effects.crossed_covariance._MIN_BLOCK_SIZE", 16)
    first, second, third = (rng.permutation(200) % size for size in (*sizes, small_group_count + 1))
    precisions, loadings, values = rng.uniform(1, 5, 200), rng.normal(size=200), rng.normal(size=(200, 3))
    small_design = np.eye(small_group_count + 1)[third, 1:] * loadings[:, None]
    covariance = np.diag(1 / precisions) + small_design @ small_design.T
    covariance += 0.3 * (first[:, None] == first) + 0.2 * (second[:, None] == second)
    solved = np.linalg.solve(covariance, values)
    crossed_covariance = CrossedCovariance(
        precisions, [(first, np.sqrt(0.3)), (second, np.sqrt(0.2))], [(third - 1, loadings)]
    )
    (products, effects), (positive_root, negative_root) = (
        crossed_covariance.compute_gram_and_effects(lambda rows: values[rows].copy()),
        crossed_covariance.compute_gram_roots(values),
    )
    np.testing.assert_allclose(crossed_covariance.solve(values), solved, atol=1e-9)
    np.testing.assert_allclose(
        [products, positive_root.T @ positive_root - negative_root.T @ negative_root],
        [values.T @ solved] * 2,
        atol=1e-8,
    )
    np.testing.assert_allclose(effects, np.sqrt(0.2) * np.eye(sizes[1])[second].T @ solved, atol=1e-9)
    np.testing.assert_allclose(
        crossed_covariance.estimate_small_factor_effects(values[:, 0], 0),
        small_design @ small_design.T @ solved[:, 0],
        atol=1e-9,
    )

"""Blended and localised estimates of model error."""

import numpy as np

from seismocombo.stats.scoring.competence import blend_by_precision, compute_local_error

X = (np.arange(2000) + 0.5) / 2000


def test_blend_is_the_posterior_mean_of_two_normals():
    blend = blend_by_precision(np.array([1.0, np.nan]), np.array([0.01, np.nan]), 2.0, 0.04)
    np.testing.assert_allclose(blend, [(1 / 0.01 + 2 / 0.04) / (1 / 0.01 + 1 / 0.04), 2.0])


def test_local_error_uses_only_nearby_rows():
    losses = np.where(X < 0.5, 1.0, 5.0)[None]
    errors, _ = compute_local_error(losses, X, np.array([0.1, 0.5, 0.9, 3.0]), 0.05, np.ones_like(X))
    np.testing.assert_allclose(errors[0], [1, 3, 5, np.nan])

"""The Sammon map against exact embeddings and principal components."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import ortho_group

from seismocombo.stats.scoring.sammon import compute_sammon_map


def test_points_in_a_plane_keep_their_distances():
    plane = np.random.default_rng(0).normal(size=(12, 2)) @ ortho_group.rvs(9, random_state=0)[:2]
    coordinates, stress = compute_sammon_map(plane)
    np.testing.assert_allclose(pdist(coordinates), pdist(plane), rtol=1e-6)
    assert stress < 1e-12


def test_the_stress_is_sammons_and_less_than_that_of_principal_components():
    points = np.random.default_rng(1).normal(size=(15, 6))
    distances = pdist(points)

    def compute_stress(coordinates):
        return np.sum((pdist(coordinates) - distances) ** 2 / distances) / distances.sum()

    centred = points - points.mean(axis=0)
    coordinates, stress = compute_sammon_map(points)
    assert stress == pytest.approx(compute_stress(coordinates))
    assert stress < 0.7 * compute_stress(centred @ np.linalg.svd(centred)[2][:2].T)


@pytest.mark.parametrize(
    "points", [np.ones((1, 5)), np.ones((3, 5)), np.array([[0.0, 0, 0], [0, 0, 0], [1, 2, 2]])]
)
def test_duplicate_points_have_the_same_coordinates(points):
    np.testing.assert_allclose(pdist(compute_sammon_map(points)[0]), pdist(points), atol=1e-9)

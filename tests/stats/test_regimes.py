"""Memberships of soft regimes."""

import numpy as np
import pytest

from seismocombo.stats.regimes import Regimes


@pytest.mark.parametrize("shape", ["cosine", "trapezoid"])
def test_memberships_sum_to_one_and_are_equal_at_transition_midpoints(shape):
    regimes = Regimes(((10.0, 30.0), (60.0, 100.0)), shape)
    memberships = regimes.compute_memberships(np.linspace(0, 200, 401))
    np.testing.assert_allclose(memberships.sum(axis=0), 1)
    assert memberships.min() >= 0
    expected = [[1, 0.5, 0, 0, 0], [0, 0.5, 1, 0.5, 0], [0, 0, 0, 0.5, 1]]
    np.testing.assert_allclose(
        regimes.compute_memberships(np.array([0.0, 20, 45, 80, 500])), expected, atol=1e-12
    )

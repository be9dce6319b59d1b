"""Fractiles of hazard curves, and design levels."""

import numpy as np
import pytest
from scipy.stats import norm

from seismocombo.candidates import import_hazardlib
from seismocombo.exporting.curve_statistics import compute_fractile_curve, interpolate_level
from seismocombo.model.branches import build_branches


def test_fractiles_of_three_branches_are_the_branches():
    curves = np.array([[0.3, 0.03], [0.1, 0.01], [0.2, 0.02]])
    low, central, high = (branch.weight for branch in build_branches(3))
    for fractile, row in [(0.05, 1), (0.5, 2), (0.95, 0)]:
        assert compute_fractile_curve(fractile, curves, [high, low, central]) == pytest.approx(curves[row])


@pytest.mark.parametrize("count", [3, 5, 7])
def test_fractiles_of_a_discretized_normal_do_not_depend_on_the_branch_count(count):
    branches = build_branches(count)
    epsilons, weights = [[branch.epsilon] for branch in branches], [branch.weight for branch in branches]
    for fractile in (0.05, 0.16, 0.5, 0.84, 0.95):
        actual = compute_fractile_curve(fractile, epsilons, weights)
        assert actual == pytest.approx([norm.ppf(fractile)], abs=0.02)


@pytest.mark.parametrize(("count", "tolerance"), [(1, 0), (1000, 1e-3)])
def test_one_or_many_equal_weights_give_the_empirical_quantile(count, tolerance):
    curves = np.random.default_rng(0).random((count, 4, 3))
    for fractile in (0.0, 0.16, 0.5, 0.84, 1.0):
        expected = np.quantile(curves, fractile, axis=0, method="hazen")
        assert compute_fractile_curve(fractile, curves, np.ones(count)) == pytest.approx(
            expected, abs=tolerance
        )


def test_a_branch_of_no_weight_does_not_count():
    assert compute_fractile_curve(0.99, [[1.0], [2.0], [50.0]], [0.5, 0.5, 0.0]) == [2.0]


def test_design_levels_invert_a_power_law_and_agree_with_the_engine():
    levels = np.geomspace(0.01, 2, 15)
    curves = np.array([1e-4 * levels**-1.5, 0.9 * np.exp(-6 * levels)])
    actual = interpolate_level(0.002, levels, curves)
    assert actual[0] == pytest.approx((1e-4 / 0.002) ** (1 / 1.5))
    assert actual == pytest.approx(
        import_hazardlib().map_array.compute_hazard_maps(curves, levels, [0.002])[:, 0]
    )


def test_a_probability_beyond_the_curve_has_no_level():
    curves = np.array([[0.5, 0.3, 0.2], [0.05, 0.01, 0.0], [0.0, 0.0, 0.0], [0.5, 0.2, 0.0]])
    assert np.isnan(interpolate_level(0.1, np.array([0.1, 0.2, 0.4]), curves)).all()

"""Interpolating the kernels of far nodes gives the sums of the exact kernels."""

import numpy as np
import pytest
import xarray as xr

from seismocombo.core.sphere import to_cartesian
from seismocombo.model import equation
from seismocombo.model.terms.nonergodic.cross_covariance import (
    CrossCovariance,
    WeightGrid,
    order_by_site,
    split_into_blocks,
)
from seismocombo.model.terms.nonergodic.far_field import find_far_nodes
from seismocombo.model.terms.nonergodic.kernels import Field, Kernel
from seismocombo.model.terms.nonergodic.posterior import UNKNOWN_LOCATION_KM

SITE_KERNELS = [
    Kernel("site", 80.0),
    Kernel("site", 1.0),
    Kernel("site", 8.0, "vs30", 0.5, 0.6),
    Kernel("site", 200.0, "vs30", 0.5),
]


def draw_points(rng, count, centre, half_widths, vs30_range=(150, 1500)):
    lon, lat = (np.array(centre) + np.array(half_widths) * rng.uniform(-1, 1, (count, 2))).T
    return {
        "site": {"place": to_cartesian(lon, lat), "vs30": np.exp(rng.uniform(*np.log(vs30_range), count))},
        "magnitude": {"mag": rng.uniform(4, 7, count)},
    }


@pytest.mark.parametrize(
    ("centre", "half_widths", "vs30_range", "magnitude_count"),
    [
        ((-118, 35), (0.03, 0.03), (150, 1500), 5),
        ((-118, 35), (0.2, 0.2), (300, 500), 300),  # The grid of weights is sparse.
        ((180, -40), (0.2, 0.0), (400, 400), 5),
        ((20, 89.9), (5.0, 0.05), (150, 1500), 5),
    ],
)
def test_interpolated_sums_equal_the_exact_ones(centre, half_widths, vs30_range, magnitude_count):
    rng = np.random.default_rng(0)
    points = draw_points(rng, 500, centre, half_widths, vs30_range)
    nodes = draw_points(rng, 400, (centre[0], min(centre[1], 88)), (2, 2))
    nodes["magnitude"] = {"mag": np.linspace(3, 7, magnitude_count)}
    assert find_far_nodes(points["site"]["place"], nodes["site"]["place"]).mean() > 0.6
    node_indices = np.arange(1200) % magnitude_count, np.arange(1200) // 3
    grid = WeightGrid(rng.normal(0, 0.1, (2, 1200)), node_indices)
    exact, interpolated = (CrossCovariance(points, nodes, exact=exact) for exact in (True, False))
    for kernel in SITE_KERNELS:
        field = Field("field", "site", Kernel("magnitude", None, "mag", 1.5), kernel)
        for squared in (False, True):
            np.testing.assert_allclose(
                interpolated.compute_weighted_sums(field, grid, squared=squared),
                exact.compute_weighted_sums(field, grid, squared=squared),
                rtol=0,
                atol=3e-6,
            )


def test_sites_without_coordinates_are_not_interpolated():
    rng = np.random.default_rng(0)
    sites, nodes = (draw_points(rng, 500, (0, 0), (width, width))["site"]["place"] for width in (0.01, 2))
    sites[0] = -UNKNOWN_LOCATION_KM
    assert find_far_nodes(sites, nodes) is None
    assert find_far_nodes(np.full_like(sites, -UNKNOWN_LOCATION_KM), nodes) is None


@pytest.mark.parametrize("exact", [True, False])
def test_blocks_hold_each_row_once_and_are_large_only_where_interpolated(exact):
    rng = np.random.default_rng(0)
    points, nodes = draw_points(rng, 5000, (0, 0), (0.2, 0.2)), draw_points(rng, 1000, (0, 0), (2, 2))
    blocks = list(split_into_blocks(points, nodes, exact=exact))
    assert np.sort(np.concatenate(blocks)).tolist() == list(range(5000))
    assert (max(map(len, blocks)) > 1000) != exact


def test_rows_are_ordered_by_blocks_of_nearby_sites():
    lon = np.tile(np.random.default_rng(0).permutation(1024) / 1024, 3)
    order = order_by_site({"lon": lon, "lat": np.zeros_like(lon)})
    assert sorted(order) == list(range(len(lon)))
    assert np.ptp(lon[order].reshape(4, -1), axis=1).max() < 0.25
    assert order_by_site({"lon": lon[:100], "lat": lon[:100]}) is None


def test_reordered_chunks_give_each_row_its_own_prediction(located_model, monkeypatch):
    rng = np.random.default_rng(0)
    lon, lat, hypo_lon, hypo_lat = rng.normal([-117.5, 35.7] * 2, 0.3, (900, 4)).T
    scenarios = {"lon": lon, "lat": lat, "hypo_lon": hypo_lon, "hypo_lat": hypo_lat, "vs30": 400}
    options = {"mag": rng.uniform(5, 7, 900), "imts": ["SA(0.5)", "PGA"], "nonergodic": True}
    expected = located_model.predict(scenarios, **options)
    monkeypatch.setattr(equation, "_CHUNK_SIZE", 200)
    xr.testing.assert_allclose(located_model.predict(scenarios, **options), expected, rtol=0, atol=1e-6)

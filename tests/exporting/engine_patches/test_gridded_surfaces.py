"""The geometry that a gridded rupture lacks, against the engine's own planar surface."""

import numpy as np
import pytest

from seismocombo.candidates import import_hazardlib
from seismocombo.exporting.engine_patches.registry import PATCHES


@pytest.fixture
def gridded_patches():
    patches = [PATCHES[f"derive_gridded_{name}"] for name in ("width", "rx", "ry0")]
    were_applied = [patch.is_applied for patch in patches]
    for patch in patches:
        patch.revert()
    yield patches
    for patch, was_applied in zip(patches, were_applied, strict=True):
        patch.apply() if was_applied else patch.revert()


@pytest.mark.parametrize(("lon", "strike", "dip"), [(135, 20, 15), (-117, 200, 60), (179.9, 100, 85)])
def test_a_gridded_plane_has_the_geometry_of_the_planar_surface(gridded_patches, lon, strike, dip):
    geo = import_hazardlib().geo
    start = geo.Point(lon, 35, 3)
    down_dip = 20 * np.cos(np.radians(dip)), 20 * np.sin(np.radians(dip)), strike + 90
    end = start.point_at(40, 0, strike)
    corners = start, end, end.point_at(*down_dip), start.point_at(*down_dip)
    planar = geo.PlanarSurface.from_corner_points(*corners)
    gridded = geo.surface.gridded.GriddedSurface.from_points_list(list(corners))
    sites = geo.Mesh.from_points_list([start.point_at(45, -3, azimuth) for azimuth in range(0, 360, 40)])
    with pytest.raises(NotImplementedError):
        gridded.get_rx_distance(sites)
    for patch in gridded_patches:
        patch.apply()
    assert gridded.get_width() == pytest.approx(20, abs=0.2)
    assert gridded.get_rx_distance(sites) == pytest.approx(planar.get_rx_distance(sites), abs=0.3)
    assert gridded.get_ry0_distance(sites) == pytest.approx(planar.get_ry0_distance(sites), abs=0.3)


@pytest.mark.parametrize("depths", [(5,), (5, 5), (5, 9), (5, 5, 5)])
def test_points_without_a_dipping_plane_give_finite_values(gridded_patches, depths):
    geo = import_hazardlib().geo
    points = [geo.Point(10 + 0.1 * index, 45 + 0.02 * index**2, depth) for index, depth in enumerate(depths)]
    gridded = geo.surface.gridded.GriddedSurface.from_points_list(points)
    sites = geo.Mesh.from_points_list([geo.Point(10.5, 45.5)])
    for patch in gridded_patches:
        patch.apply()
    assert gridded.get_width() > 0
    assert 40 < np.hypot(gridded.get_rx_distance(sites), gridded.get_ry0_distance(sites)).item() < 70

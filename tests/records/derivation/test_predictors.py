"""Derived geometry: published values, an independent program, consistency and continuity."""

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error

import seismocombo as sc
from seismocombo.candidates import import_hazardlib
from seismocombo.core.columns import DISTANCES, FLAGS, PREDICTORS
from seismocombo.records import complete_scenarios

ALL_PREDICTORS = [*PREDICTORS, *FLAGS]


def derive_all(region=None, **columns):
    return complete_scenarios(pd.DataFrame({"vs30": 400} | columns), ALL_PREDICTORS, region)


def test_published_relations():
    table = derive_all(mag=7, rake=[0, 90, -90], rjb=10)
    assert table["dip"].tolist() == [90, 40, 50]
    np.testing.assert_allclose(table["width"], [13.49, 18.20, 20.42], atol=0.01)
    np.testing.assert_allclose(table["hypo_depth"], [10.39, 9.84, 9.84])
    np.testing.assert_allclose(table["ztor"], [2.30, 2.82, 0.46], atol=0.01)
    assert (table.dtypes[list(PREDICTORS)] == "float64").all()


def test_distances_and_basin_depths_agree_with_openquake():
    import_hazardlib()
    from openquake.hazardlib.geo import Mesh, PlanarSurface, Point
    from openquake.hazardlib.site import calculate_z1pt0, calculate_z2pt5

    rng = np.random.default_rng(0)
    sites = Mesh(*rng.uniform(-0.5, 0.5, (2, 200)))
    start, end = Point(0, -0.15, 3), Point(0, 0.15, 3)
    across, down = 18 * np.cos(np.radians(35)), 18 * np.sin(np.radians(35))
    surface = PlanarSurface.from_corner_points(
        start, end, end.point_at(across, down, 90), start.point_at(across, down, 90)
    )
    expected = {
        "rjb": surface.get_joyner_boore_distance(sites),
        "rrup": surface.get_min_distance(sites),
        "rx": surface.get_rx_distance(sites),
        "ry0": surface.get_ry0_distance(sites),
    }
    rupture = {"mag": 6.8, "rake": 90, "dip": 35, "width": 18, "ztor": 3, "vs30": rng.uniform(180, 1200, 200)}
    centre = Point(0, 0, 3).point_at(across / 2, down / 2, 90)
    coordinates = {
        "lon": sites.lons,
        "lat": sites.lats,
        "hypo_lon": centre.x,
        "hypo_lat": 0,
        "hypo_depth": centre.z,
    }
    for given in (
        {name: expected[name] for name in ("rx", "ry0")},
        {name: expected[name] for name in ("rx", "rjb")},
        coordinates | {"strike": 0, "length": start.distance(end)},
    ):
        table = derive_all(**rupture, **given)
        for name, values in expected.items():
            # OpenQuake's plane is a chord of the sphere, ours is flat.
            np.testing.assert_allclose(table[name], values, atol=0.35 if name == "ry0" else 0.15)
    countries = ["USA"] * 200
    np.testing.assert_allclose(table["z1pt0"], calculate_z1pt0(rupture["vs30"], countries))
    np.testing.assert_allclose(table["z2pt5"], calculate_z2pt5(rupture["vs30"], countries))


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize(("rake", "side"), [(0, None), (90, None), (-90, None), (90, "hanging wall")])
def test_any_one_distance_gives_consistent_continuous_geometry(distance, rake, side):
    mag, km = np.meshgrid(np.arange(3, 8.5, 0.02), np.r_[0:40:0.1, 40:300:2.0], indexing="ij")
    table = derive_all(mag=mag.ravel(), rake=rake, side=side, **{distance: km.ravel()})
    assert (table[distance] == km.ravel()).all()
    for longer, shorter in (
        ("rrup", "rjb"),
        ("rhypo", "rrup"),
        ("repi", "rjb"),
        ("rrup", "ztor"),
        ("rjb", "ry0"),
    ):
        assert (table[longer] >= table[shorter] - 1e-6).all(), (longer, shorter)
    np.testing.assert_allclose(table["rhypo"], np.hypot(table["repi"], table["hypo_depth"]), atol=1e-6)
    for name in (*DISTANCES, "rx", "ry0", "ztor"):
        near_field = table[name].to_numpy().reshape(mag.shape)[:, :400]
        # The steepest valid slope is that of a square root, where a site leaves the top of the rupture.
        assert max(np.abs(np.diff(near_field, axis=axis)).max() for axis in (0, 1)) < 2.5, name


def test_distances_describe_the_same_site_whichever_is_given():
    first = derive_all(mag=7.2, rake=90, rjb=[5.0, 20, 80, 250])
    for distance in DISTANCES:
        rederived = derive_all(mag=7.2, rake=90, **{distance: first[distance]})
        np.testing.assert_allclose(rederived[list(PREDICTORS)], first[list(PREDICTORS)], atol=1e-6)


def test_stated_values_and_the_sign_of_rx_are_unchanged():
    table = derive_all(
        mag=6.5, rake=90, rjb=[10, 10, 10], rx=[15, -4, np.nan], ztor=[1, np.nan, 9], rrup=[9.5, 30, np.nan]
    )
    assert table["rx"].tolist()[:2] == [15, -4]
    assert table["rrup"].tolist() == pytest.approx([9.5, 30, np.hypot(10, 9)])
    assert table["ztor"][[0, 2]].tolist() == [1, 9]


def test_rows_keep_their_order_and_sentinels_are_derived():
    table = pd.DataFrame(
        {"Mag": [6, 6], "rrup": 10, "vs30": 760, "z1pt0": [-999, 70], "rake": 270}, index=[9, 9]
    )
    completed = complete_scenarios(table, ALL_PREDICTORS)
    assert completed.index.tolist() == [9, 9]
    assert completed["rake"].tolist() == [-90, -90]
    assert completed["z1pt0"].tolist() == pytest.approx([41.3, 70], abs=0.1)


@pytest.mark.parametrize(
    ("columns", "code", "values"),
    [
        ({"rjb": [1], "vs30": 400}, "missing_column", {"column": "mag"}),
        ({"mag": [6], "vs30": 400}, "missing_column", {"column": "distance"}),
        ({"mag": [6], "rjb": 1}, "missing_column", {"column": "vs30"}),
        ({"mag": 6, "rjb": [1, np.nan], "vs30": 400}, "blank_value", {"column": "rjb", "row": 1}),
        ({"mag": 6, "rjb": 1, "vs30": [400, np.nan]}, "blank_value", {"column": "vs30", "row": 1}),
        ({"mag": [6, 65], "rjb": 1, "vs30": 400}, "out_of_range", {"column": "mag", "row": 1, "value": 65}),
        ({"mag": 6, "rjb": [np.inf], "vs30": 400}, "not_finite", {}),
        ({"mag": [], "rjb": [], "vs30": []}, "no_scenarios", {}),
    ],
)
def test_incomplete_scenarios_are_rejected(columns, code, values):
    with raises_input_error(code, **values):
        complete_scenarios(pd.DataFrame(columns), ALL_PREDICTORS)


def test_subduction_ruptures_have_openquakes_sizes():
    import_hazardlib()
    from openquake.hazardlib.scalerel.strasser2010 import StrasserInterface, StrasserIntraslab

    mag = np.array([6.0, 7.5, 9.0])
    interface, slab = (derive_all(region, mag=mag, repi=300) for region in ("interface", "slab"))
    np.testing.assert_allclose(interface["width"], StrasserInterface().get_median_width(mag))
    np.testing.assert_allclose(1.5 * slab["width"] ** 2, StrasserIntraslab().get_median_area(mag, -90))
    assert interface["dip"].tolist() == pytest.approx([20, 20, 12.2], abs=0.1)
    assert (interface["rx"] > 0).all()


def test_each_record_has_the_geometry_of_its_setting():
    settings = ["crust", "interface", "slab", None]
    given = {"event_id": range(4), "mag": 7.5, "hypo_depth": 30, "repi": 120, "vs30": 400, "PGA": 0.1}
    records = sc.read_flatfile(pd.DataFrame(given | {"tectonic_region": settings}))
    for row, setting in enumerate(settings):
        scenario = derive_all(setting, mag=[7.5], hypo_depth=30, repi=120)
        assert records.loc[row, list(PREDICTORS)].tolist() == scenario.loc[0, list(PREDICTORS)].tolist()


@pytest.mark.parametrize(("side", "sign"), [("Hanging wall", 1), ("hanging_wall", 1), ("footwall", -1)])
def test_stated_side_is_used_and_recovered_from_rjb_and_rrup(side, sign):
    stated = derive_all(mag=7, rake=90, rjb=[2.0, 10, 40], side=side)
    assert (np.sign(stated["rx"]) == sign).all()
    inferred = derive_all(mag=7, rake=90, rjb=stated["rjb"], rrup=stated["rrup"])
    np.testing.assert_allclose(inferred["rx"], stated["rx"])
    for distance in DISTANCES:
        rederived = derive_all(mag=7, rake=90, side=side, **{distance: stated[distance]})
        np.testing.assert_allclose(rederived[list(PREDICTORS)], stated[list(PREDICTORS)], atol=1e-5)


def test_coordinates_and_strike_determine_the_side_of_a_site_with_a_stated_distance():
    coordinates = {"hypo_lon": 0, "hypo_lat": 0, "lon": [0.3, -0.3], "lat": 0, "strike": 0}
    assert np.sign(derive_all(mag=6.5, rake=90, dip=40, rjb=25, **coordinates)["rx"]).tolist() == [1, -1]


@pytest.mark.parametrize(("mag", "log_length"), [(6.5, 1.3255), (9.0, 2.788)])
def test_a_rupture_of_unknown_length_gives_the_mean_log_distance_of_random_ruptures(mag, log_length):
    coordinates = {"hypo_lon": 0, "hypo_lat": 0, "lon": 0.4, "lat": [0, 0.1, 0.5, 2, 6], "strike": 0}
    table = derive_all("interface", mag=mag, dip=15, **coordinates)
    abreast = derive_all("interface", mag=mag, dip=15, rx=table["rx"], ry0=0)["rrup"].to_numpy()
    rng = np.random.default_rng(0)
    extent = 10 ** rng.normal(log_length, 0.18, (100_000, 1)) * rng.uniform(size=(100_000, 1))
    rrup = np.hypot(abreast, np.maximum(111.2 * np.array(coordinates["lat"]) - extent, 0))
    # The tolerance allows for the five-point quadrature over rupture length.
    np.testing.assert_allclose(np.log(table["rrup"]), np.log(rrup).mean(axis=0), atol=0.03)


REPI = np.array([6.0, 30, 120, 260])


@pytest.mark.parametrize(
    ("columns", "depth"),
    [
        ({"repi": REPI, "rhypo": np.hypot(REPI, 12).round(1)}, 12),
        ({"rhypo": [7, 30, 120, 260]}, 7),
        ({"rrup": [0.5, 30, 120, 260]}, 4.85),
        ({"repi": REPI, "hypo_depth": [np.nan, 17, np.nan, np.nan]}, 17),
        ({"hypo_lon": 0, "hypo_lat": 0, "lat": 0, "lon": REPI / 111.2, "rhypo": np.hypot(REPI, 185)}, 185),
    ],
)
def test_one_earthquake_has_one_depth(columns, depth):
    records = sc.read_flatfile(pd.DataFrame({"event_id": "a", "mag": 6, "vs30": 400, "PGA": 0.1} | columns))
    assert records[["hypo_depth", "ztor"]].nunique().tolist() == [1, 1]
    assert records["hypo_depth"][0] == pytest.approx(depth, abs=0.1)

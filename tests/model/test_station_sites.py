"""The term of a station applies only at its location, and with its site parameters."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error

import seismocombo as sc
from seismocombo.core.sphere import to_cartesian

SOURCE = {"mag": 6.5, "rjb": 30.0, "hypo_lon": -117.5, "hypo_lat": 35.7}
KM_PER_DEGREE = 111.195


def replace_stations(model, **changes):
    stations, *others = model.equation.terms
    return replace(model, equation=replace(model.equation, terms=(replace(stations, **changes), *others)))


def get_site(model, index):
    stations = model.equation.stations
    return {
        "lon": stations.coordinates[index, 0],
        "lat": stations.coordinates[index, 1],
        "vs30": stations.vs30[index],
    }


def predict_ln_median(model, **options):
    return model.predict(**SOURCE, **options, imts="SA(1.0)")["ln_median"].to_numpy().ravel()


@pytest.fixture(scope="module")
def basin_model(located_model):
    """`located_model` with a Z1.0 of 900 m and a measured Vs30 at every station."""
    stations = located_model.equation.stations
    ones = np.ones(len(stations.station_ids))
    return replace_stations(
        located_model, site_parameters=stations.site_parameters | {"z1pt0": 900 * ones, "vs30measured": ones}
    )


def test_a_station_id_far_from_its_station_stays_ergodic(located_model):
    site, station = get_site(located_model, 0), located_model.equation.stations.station_ids[0]
    sites = site | {"lat": site["lat"] + np.array([0, 0.005, 0.03, 3]), "station_id": station}
    predicted = located_model.predict(**SOURCE, **sites, station_terms=True)
    assert (predicted["phi_s2s"] > 0).all("imt").to_numpy().tolist() == [False, False, True, True]
    assert f"2 of 4 scenarios are far from their station_id ({station})" in predicted.attrs["assumed"]
    assert predicted["ln_median"][2:].equals(located_model.predict(**SOURCE, **sites)["ln_median"][2:])


def test_an_id_of_two_stations_needs_coordinates(located_model, tmp_path):
    first, second, *others = located_model.equation.stations.station_ids
    sites = pd.DataFrame([get_site(located_model, 0), get_site(located_model, 1)])
    ids = [f"{first}@{site.lon:.2f},{site.lat:.2f}" for site in sites.itertuples()]
    model = replace_stations(located_model, station_ids=(first, ids[1], *others))
    expected = predict_ln_median(located_model, station_id=[first, second], station_terms=True)
    assert predict_ln_median(model, **sites, station_id=first, station_terms=True) == pytest.approx(expected)
    assert predict_ln_median(model, station_id=ids, station_terms=True) == pytest.approx(expected)
    with raises_input_error("ambiguous_station", choices=" or ".join(ids)):
        predict_ln_median(model, station_id=first, station_terms=True)
    with raises_input_error("ambiguous_station"):
        sc.export(model, tmp_path, "csv", station=first)


@pytest.mark.parametrize("name", ["format-2-nonergodic", "format-2-shared"])
def test_an_earlier_file_recovers_the_coordinates_from_its_nonergodic_terms(name):
    equation = sc.Composite.load(Path(__file__).with_name("saved") / f"{name}.json").equation
    indices = equation.stations.find_indices(list(equation.nonergodic.station_ids))
    points = to_cartesian(*equation.stations.coordinates[indices].T)
    assert points == pytest.approx(equation.nonergodic.nodes["site"]["place"][: len(indices)], abs=1e-3)


@pytest.mark.parametrize("unknown", [{}, {"z1pt0": -999.0}, {"z1pt0": np.nan}])
def test_a_site_at_a_station_takes_its_unknown_parameters(basin_model, unknown):
    site, station = get_site(basin_model, 0), basin_model.equation.stations.station_ids[0]
    expected = basin_model.predict(**SOURCE, **site, z1pt0=900, vs30measured=True, nonergodic=True)
    for columns in (site, site | {"station_id": station}, {"lon": site["lon"], "lat": site["lat"]}):
        predicted = basin_model.predict(**SOURCE, **columns, **unknown, nonergodic=True)
        for name in ("ln_median", "sigma", "sigma_mu"):
            assert predicted[name].to_numpy() == pytest.approx(expected[name].to_numpy(), abs=1e-9)


def test_an_earlier_file_keeps_its_default_depths_and_says_so():
    model = sc.Composite.load(Path(__file__).with_name("saved") / "format-2-nonergodic.json")
    for depth, has_note in (({}, True), ({"z1pt0": 300}, False)):
        predicted = model.predict(**SOURCE, **get_site(model, 0), **depth, nonergodic=True)
        assert ("Build it again, or state z1pt0" in predicted.attrs["assumed"]) == has_note


def test_the_influence_of_a_stations_depth_decays_continuously(basin_model, located_model):
    coordinates = basin_model.equation.stations.coordinates
    site = get_site(basin_model, coordinates[:, 1].argmax())
    sites = site | {"lat": site["lat"] + np.arange(0, 4, 0.02) / KM_PER_DEGREE, "nonergodic": True}
    shift = predict_ln_median(basin_model, **sites) - predict_ln_median(located_model, **sites)
    assert abs(shift[0]) > 0.01
    assert np.abs(np.diff(shift)).max() < 0.03 * abs(shift[0])
    assert shift[150:] == pytest.approx(0, abs=1e-6)
    stated = [predict_ln_median(model, **sites, z1pt0=50) for model in (basin_model, located_model)]
    assert stated[0] == pytest.approx(stated[1], abs=1e-3)

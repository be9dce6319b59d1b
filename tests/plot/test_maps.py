"""The maps show the model's predictions at the right coordinates."""

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error
from simulated_network import plant_terms, simulate_network
from simulated_records import POOL

import seismocombo as sc

SCENARIO = {
    "mag": 6.0,
    "vs30": 500.0,
    "hypo_depth": 9.0,
    "hypo_lon": -117.4,
    "hypo_lat": 35.6,
    "lon": -117.0,
    "lat": 35.0,
}


@pytest.mark.parametrize("name", ["source_term", "site_term", "path_term", "sigma_mu"])
def test_map_values_match_predict(located_model, find_artist, name):
    if name == "sigma_mu":
        ax = sc.plot.sigma_mu_map(located_model, imt="SA(1.0)", **SCENARIO)
    else:
        ax = sc.plot.term_map(located_model, name.removesuffix("_term"), imt="SA(1.0)", **SCENARIO)
    mesh = find_artist(ax, "map")
    lon, lat = np.asarray(mesh.get_coordinates())[17, 31]
    coordinates = {"hypo_lon": lon, "hypo_lat": lat} if name == "source_term" else {"lon": lon, "lat": lat}
    expected = located_model.predict(SCENARIO | coordinates, imts="SA(1.0)", nonergodic=True)[name].item()
    assert mesh.get_array()[17, 31] == pytest.approx(expected, abs=1e-6)


def test_network_across_the_date_line_is_continuous(find_artist):
    records = plant_terms(simulate_network(centre=(180.0, -40.0)))
    model = sc.combine(records, POOL)
    for ax in (sc.plot.network_map(model), sc.plot.term_map(model), sc.plot.hazard_change_map(model)):
        assert np.ptp(ax.get_xlim()) < 4
    assert (
        len(find_artist(sc.plot.network_map(model), "sites").get_offsets()) == records["station_id"].nunique()
    )


def test_hazard_rises_where_the_site_terms_do(located_model, find_artist):
    mesh = find_artist(sc.plot.hazard_change_map(located_model, vs30=500), "map")
    lon, lat = np.asarray(mesh.get_coordinates()).reshape(-1, 2).T
    predictions = located_model.predict(SCENARIO | {"lon": lon, "lat": lat}, imts="PGA", nonergodic=True)
    assert np.corrcoef(np.log(mesh.get_array().ravel()), predictions["site_term"][:, 0])[0, 1] > 0.5


def test_a_job_is_mapped_by_the_ratio_of_its_mean_levels(find_artist):
    columns = ["tree", "lon", "fractile", "poe", "level"]
    rows = [
        ("nonergodic", 13.0, np.nan, 0.02, 0.6), ("composite", 13.0, np.nan, 0.02, 0.4),
        ("nonergodic", 13.5, np.nan, 0.02, 0.2), ("composite", 13.5, np.nan, 0.02, 0.4),
        ("nonergodic", 13.0, 0.95, 0.02, 9.0), ("nonergodic", 13.0, np.nan, 0.1, 9.0),
    ]  # fmt: skip
    table = pd.DataFrame(rows, columns=columns).assign(lat=42.0, imt="PGA")
    assert find_artist(sc.plot.hazard_ratio_map(table), "sites").get_array().tolist() == pytest.approx(
        [1.5, 0.5]
    )
    with raises_input_error("no_nonergodic_levels"):
        sc.plot.hazard_ratio_map(table[table["tree"] == "composite"])


def test_site_spectra_match_predict(located_model, find_artist):
    expected = located_model.predict(SCENARIO, imts=["SA(0.2)", "SA(1.0)"], nonergodic=True)["ln_median"][0]
    line = find_artist(sc.plot.site_spectra(located_model, **SCENARIO), "Non-ergodic")
    assert np.log(line.get_ydata()) == pytest.approx(expected.to_numpy())

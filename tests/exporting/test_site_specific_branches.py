"""Branches with a reduced sigma: the sites that they accept, and the variance of a single branch."""

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error
from engine_calls import IMTS, evaluate_in_engine
from hazard_jobs import replace_in_file

import seismocombo as sc


@pytest.fixture(scope="module")
def station_records(located_records):
    return located_records[located_records["station_id"] == located_records["station_id"].iloc[0]]


@pytest.fixture(params=["nonergodic", "station", "amplification"])
def site_options(request, station_records):
    """The options of `export`, and the equivalent ones of `predict`."""
    factors = pd.DataFrame({"imt": IMTS, "amplification": 1.5, "sigma_ln": 0.3, "reference_vs30": 760})
    return {
        "nonergodic": [{"nonergodic": True}] * 2,
        "station": [{"station": station_records["station_id"].iloc[0]}, {"station_terms": True}],
        "amplification": [{"amplification": factors}] * 2,
    }[request.param]


def test_a_station_tree_rejects_another_site(located_model, station_records, export_branches):
    gsims = export_branches(located_model, station=station_records["station_id"].iloc[0])
    evaluate_in_engine(gsims, station_records.round({"lon": 2, "lat": 2}))
    with raises_input_error("station_location_mismatch", distance=pytest.approx(78, abs=0.5)):
        evaluate_in_engine(gsims, station_records.assign(lat=station_records["lat"] + 0.7))


def test_a_single_branch_has_the_total_variance(
    located_model, station_records, site_options, export_branches
):
    export_options, predict_options = site_options
    table = station_records.assign(z1pt0=300.0)
    table = table.assign(z1pt0=-999.0) if "station" in export_options else table
    expected = located_model.predict(table, imts=IMTS, **predict_options).transpose()
    gsims = export_branches(located_model, branches=1, **export_options)
    ln_median, sigma, tau, phi = evaluate_in_engine(gsims, table, split_by_mag=False)[:, 0]
    assert ln_median == pytest.approx(expected["ln_median"].to_numpy(), abs=1e-5)
    assert sigma == pytest.approx(np.hypot(expected["sigma"], expected["sigma_mu"]).to_numpy(), abs=1e-5)
    assert np.hypot(tau, phi) == pytest.approx(sigma)


def test_a_single_branch_of_an_earlier_release_has_it_too(
    located_model, station_records, read_tree, tmp_path
):
    directory = sc.export(located_model, tmp_path, nonergodic=True, branches=1)
    expected = evaluate_in_engine([read_tree(directory).branches[0].gsim], station_records)
    replace_in_file(directory / "gmpe_logic_tree.xml", "total_variance = true\n", "")
    [branch] = read_tree(directory).branches
    assert not branch.gsim.variant.total_variance
    assert evaluate_in_engine([branch.gsim], station_records) == pytest.approx(expected)


@pytest.mark.slow
def test_the_csv_of_a_single_branch_has_the_total_variance(located_model, station_records, tmp_path):
    station = station_records["station_id"].iloc[0]
    directory = sc.export(located_model, tmp_path, "csv", station=station, branches=1, distance="rjb")
    table = pd.read_csv(directory / "ground_motion.csv").query("imt == 'PGA' and rjb > 20").iloc[::200]
    expected = located_model.predict(
        table[sorted(located_model.equation.requires)], station_id=station, station_terms=True, imts="PGA"
    )
    total = np.hypot(expected["sigma"], expected["sigma_mu"]).to_numpy().ravel()
    assert table["sigma"].to_numpy() == pytest.approx(total, abs=1e-4)
    assert not table["sigma_mu"].any()

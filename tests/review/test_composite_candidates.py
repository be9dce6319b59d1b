"""A saved composite or its exported tree as a candidate, and the earthquakes that its scores leave out."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from assertions import count_history, raises_input_error
from scipy.stats import norm
from simulated_network import plant_terms, simulate_network
from simulated_records import POOL

import seismocombo as sc
from seismocombo.model.fitted_earthquakes import encode_earthquakes, find_fitted_event_ids
from seismocombo.screening.fitted_records import exclude_fitted_earthquakes

SAVED = Path(__file__).parents[1] / "model" / "saved"
FITTED_IDS = [f"e{index:04d}" for index in range(14)]


@pytest.fixture(scope="module")
def records():
    table = plant_terms(simulate_network(events=20, stations=30, per_event=15))
    days = pd.to_timedelta(40 * table["event_id"].str[1:].astype(int) + 0.3217, "D")
    return table.assign(event_time=(pd.Timestamp("2010-01-01") + days).dt.round("s"))


@pytest.fixture(scope="module")
def model(records):
    return sc.combine(records[records["event_id"].isin(FITTED_IDS)], POOL[:3])


@pytest.fixture(scope="module")
def directory(model, records, tmp_path_factory):
    path = tmp_path_factory.mktemp("candidate")
    model.save(path / "model.json")
    records.to_csv(path / "records.csv", index=False)
    return path


def remove_earthquake_list(model):
    """Return `model` with the provenance of a file of format 1 or 2."""
    listed = {key: value for key, value in model.provenance["records"].items() if key != "earthquakes"}
    return replace(model, provenance={**model.provenance, "records": listed})


@pytest.mark.parametrize("nonergodic", [False, True])
def test_the_scores_are_those_of_predict_on_the_unfitted_earthquakes(model, records, nonergodic):
    pool = sc.load_candidates(model, "BooreEtAl2014", nonergodic=nonergodic)
    ranking = sc.assess(records, pool).set_index("candidate")
    unfitted = records[~records["event_id"].isin(FITTED_IDS)]
    predicted = model.predict(unfitted, nonergodic=nonergodic).isel(imt=0)
    sigma = np.hypot(predicted["sigma"], predicted["sigma_mu"] * nonergodic)
    expected = -norm.logpdf(np.log(unfitted["PGA"]), predicted["ln_median"], sigma).mean() / np.log(2)
    row = ranking.loc[pool[0].name]
    assert row["llh"] == pytest.approx(expected, abs=1e-3)
    assert ranking["events"].tolist() == [6, 6]
    assert (row["fitted_event_ids"].split("; "), row["fitted_events_scored"]) == (FITTED_IDS, 0)


def test_fitted_earthquakes_are_scored_only_on_request(model, records):
    fitted = records[records["event_id"].isin(FITTED_IDS)]
    with raises_input_error("all_earthquakes_fitted"):
        sc.assess(fitted, model)
    [row] = sc.assess(records, model, include_fitted=True).itertuples()
    assert (row.events, row.fitted_events_scored) == (20, 14)


def test_another_catalogues_entries_are_recognised(model, records):
    relisted = sc.read_flatfile(records).assign(event_id=lambda table: "x" + table["event_id"])
    relisted["event_time"] += pd.Timedelta(seconds=9)
    relisted[["mag", "hypo_lat", "PGA"]] += [0.3, 0.1, 0.01]
    expected = ["x" + event_id for event_id in FITTED_IDS]
    assert find_fitted_event_ids(model, relisted) == expected
    assert (
        find_fitted_event_ids(model, relisted.assign(event_time=relisted["event_time"].dt.floor("D")))
        == expected
    )


def test_renamed_earthquakes_without_origins_are_recognised_by_their_records(model, records):
    bare = records.drop(columns=["event_time", "hypo_lon", "hypo_lat"]).assign(
        event_id="x" + records["event_id"]
    )
    assert find_fitted_event_ids(model, bare) == ["x" + event_id for event_id in FITTED_IDS]


def test_a_reused_id_or_an_aftershock_is_not_a_fitted_earthquake(model, records):
    later = records.assign(event_time=records["event_time"] + pd.Timedelta(days=3), PGA=1.1 * records["PGA"])
    assert find_fitted_event_ids(model, later) == []


def test_the_list_does_not_depend_on_the_order_of_rows(records):
    assert encode_earthquakes(records[::-1], ["PGA"]) == encode_earthquakes(records, ["PGA"])


def test_an_older_file_is_matched_by_the_epicentres_of_its_terms(model, records):
    assert find_fitted_event_ids(remove_earthquake_list(model), records) == FITTED_IDS


def test_an_older_file_without_terms_says_that_its_earthquakes_are_unknown(small_model, small_records):
    with pytest.warns(UserWarning, match="does not list its earthquakes"):
        ranking = sc.assess(small_records[:150], SAVED / "format-1.json", "SA(1.0)")
    assert ranking["fitted_event_ids"].tolist() == ["unknown"]
    with raises_input_error("all_earthquakes_fitted"):
        sc.assess(small_records, remove_earthquake_list(small_model), "PGA")


def test_medians_are_converted_to_the_records_component(model, records):
    rotd50_residual, rotd100_residual = (
        sc.assess(records.assign(component=component), model)["mean_residual"].item()
        for component in ("RotD50", "RotD100")
    )
    assert rotd50_residual - rotd100_residual == pytest.approx(np.log(1.188))


@pytest.mark.parametrize("nonergodic", [False, True])
def test_an_exported_tree_is_one_candidate(model, records, tmp_path, nonergodic):
    sc.export(model, tmp_path, nonergodic=nonergodic)
    [tree] = sc.assess(records, tmp_path / "gmpe_logic_tree.xml").itertuples()
    [direct] = sc.assess(records, sc.load_candidates(model, nonergodic=nonergodic)).itertuples()
    assert (tree.llh, tree.events) == (pytest.approx(direct.llh), 6)


def test_a_trees_other_branches_stay_candidates():
    pool = sc.load_candidates(f"{SAVED / 'format-2-export' / 'gmpe_logic_tree.xml'}:Active Shallow Crust")
    assert pool[0].name == "BooreEtAl2014"
    assert (len(pool), pool[0].prior_weight / pool[1].prior_weight) == (2, pytest.approx(0.4 / 0.6))


def test_a_tree_for_one_station_is_refused(model, tmp_path):
    sc.export(model, tmp_path, station="s0001")
    with raises_input_error("adapted_composite_branch", argument="station"):
        sc.load_candidates(tmp_path / "gmpe_logic_tree.xml")


def test_a_composite_cannot_enter_a_fit(model, records):
    with raises_input_error("composite_in_fit"):
        sc.combine(records, [model, "BooreEtAl2014"])


def test_a_plotted_composite_candidate_has_the_values_of_predict(model):
    with sc.plot.off_screen():
        ax = sc.plot.magnitude_scaling([model, "BooreEtAl2014"], rjb=10, vs30=400)
        with raises_input_error("location_required"):
            sc.plot.attenuation(sc.load_candidates(model, nonergodic=True))
    mags, medians = next(line for line in ax.lines if line.get_label() == "composite").get_data()
    expected = model.predict(mag=mags, rjb=10, vs30=400, rake=0, hypo_depth=10)["ln_median"][:, 0]
    assert np.log(medians) == pytest.approx(expected.to_numpy(), abs=0.01)


def test_the_command_scores_a_model_with_and_without_its_terms(run_cli, directory):
    path, output = directory / "model.json", directory / "ranking.csv"
    code, _, notes = run_cli(
        "assess", directory / "records.csv", "-c", path, "-c", f"{path}:nonergodic", "-o", output
    )
    assert code == 0 and "e0000" in notes
    assert set(pd.read_csv(output)["candidate"]) == {str(path), f"{path} (non-ergodic)"}
    assert run_cli("assess", directory / "records.csv", "-c", "BooreEtAl2014", "--nonergodic")[0] == 2


def test_the_plot_command_ranks_a_saved_model(run_cli, directory):
    arguments = ("-c", directory / "model.json", "-c", POOL[0], "--records", directory / "records.csv")
    code, _, notes = run_cli(
        "plot", *arguments, "--nonergodic", "-f", "ranking", "-o", directory / "ranking.svg"
    )
    assert code == 0 and "e0000" in notes
    code, _, error = run_cli(
        "plot", *arguments, "--nonergodic", "-f", "attenuation", "-o", directory / "a.svg"
    )
    assert code == 2 and "hypo_lon" in error


def test_an_aftershock_seconds_after_a_renamed_earthquake_is_new_but_dependent(model, records):
    mainshock = records[records["event_id"] == "e0000"].assign(event_id="renamed")
    aftershock = mainshock.assign(
        event_id="aftershock",
        event_time=mainshock["event_time"] + pd.Timedelta(seconds=40),
        mag=mainshock["mag"] - 0.4,
        PGA=0.5 * mainshock["PGA"],
    )
    table = sc.read_flatfile(pd.concat([mainshock, aftershock], ignore_index=True))
    remaining = exclude_fitted_earthquakes(table, sc.load_candidates(model), include_fitted=False)
    assert set(remaining["event_id"]) == {"aftershock"}
    assert count_history(remaining, "fitted_sequence") == 15

"""Duplicate records and earthquakes are counted once, and distinct ones are not merged."""

import numpy as np
import pandas as pd
import pytest
from assertions import count_history

import seismocombo as sc

COORDINATE_COLUMNS = ["hypo_lon", "hypo_lat", "lon", "lat"]


def simulate_reprocessing(part):
    return part.assign(
        PGA=part["PGA"] * np.random.default_rng(1).lognormal(0, 0.02, len(part)), rjb=part["rjb"] + 0.3
    )


def test_a_record_listed_twice_counts_once(table, read_twice):
    other_sensor = table[:1].assign(PGA=table["PGA"] / 3)
    with_pgv = simulate_reprocessing(table).assign(PGV=1.0)
    records = read_twice(pd.concat([table, with_pgv, other_sensor]))
    assert (len(records), records["PGV"].count()) == (121, 120)
    assert count_history(records, "duplicate_record") == 120


def test_condition_selects_between_duplicates(table):
    both = pd.concat([table.assign(version=1), simulate_reprocessing(table).assign(version=2)])
    assert len(sc.read_flatfile(both, where="version == 2")) == 120


@pytest.mark.parametrize(
    "omitted_columns", [[], ["event_time"], COORDINATE_COLUMNS, ["event_time", *COORDINATE_COLUMNS]]
)
def test_one_earthquake_under_two_ids_counts_once(omitted_columns, table, read_twice):
    duplicate = simulate_reprocessing(table[:12]).assign(
        event_id="other", mag=4.1, hypo_lat=table["hypo_lat"] + 0.01
    )
    duplicate["event_time"] += pd.Timedelta(seconds=2)
    records = read_twice(pd.concat([table, duplicate]).drop(columns=omitted_columns))
    assert (len(records), records["event_id"].nunique()) == (120, 10)
    assert count_history(records, "duplicate_event", pairs="other as e0") == 1


def test_two_networks_share_an_earthquake_and_a_station(table, read_twice):
    other_network = simulate_reprocessing(table[6:12]).assign(
        event_id="x", mag=4.4, mag_type="ML", station_id=list("abcdef")
    )
    other_network["event_time"] += pd.Timedelta(seconds=8)
    records = read_twice(other_network, table.drop(index=range(7, 12)))
    assert len(records) == 120
    assert records.groupby("event_id")["mag"].nunique().tolist() == [1] * 10
    assert set(records["mag_type"]) == {"Mw"}


def test_repeating_earthquakes_are_not_merged(table, read_twice):
    repeater = table[:12].assign(event_id="repeater", PGA=table["PGA"][:12] * np.tile([0.6, 1.5], 6))
    for omitted_columns in ([], ["event_time"]):
        assert len(read_twice(pd.concat([table, repeater]).drop(columns=omitted_columns))) == 132


def read_benchmark(shared, name):
    return sc.read_flatfile(shared / f"benchmark/{name}.csv.gz").drop(columns="derived")


def simulate_duplicates(part, scatter, outliers=0.0):
    rng = np.random.default_rng(2)
    change = rng.lognormal(0, np.where(rng.random(len(part)) < outliers, 0.7, scatter))
    return part.assign(event_id=part["event_id"] + "x", **part.filter(regex="PGA|SA").mul(change, axis=0))


@pytest.mark.parametrize("stations", [1, 2, 3, 5])
def test_duplicate_with_few_records_is_identified_by_its_epicentre(stations, table, read_twice):
    table = table.drop(columns="event_time")[12 - stations :]
    assert len(read_twice(pd.concat([table, simulate_duplicates(table[:stations], 0.03)]))) == len(table)


def test_duplicate_without_coordinates_is_identified_by_its_distances(table, read_twice):
    table = table.drop(columns=["event_time", *COORDINATE_COLUMNS])[10:]
    assert len(read_twice(pd.concat([table, simulate_duplicates(table[:2], 0.03)]))) == len(table)


def test_swarm_at_one_distance_is_not_merged(read_twice):
    swarm = pd.DataFrame({"event_id": np.arange(200) // 2, "station_id": ["a", "b"] * 100, "mag": 3.0})
    swarm = swarm.assign(rhypo=[4.321, 7.654] * 100, PGA=np.random.default_rng(0).lognormal(-5, 0.6, 200))
    assert len(read_twice(swarm)) == 200


@pytest.mark.parametrize("decimals", [1, 2])
def test_rounded_epicentre_and_one_similar_record_are_not_a_duplicate(decimals, table, read_twice):
    table = table.drop(columns=["event_time", "rjb"]).round({"hypo_lon": decimals, "hypo_lat": decimals})
    assert len(read_twice(pd.concat([table, simulate_duplicates(table[:1], 0.03)]))) == 121


def test_nominal_epicentre_of_a_swarm_is_not_evidence(table, read_twice):
    table = table.drop(columns=["event_time", "rjb"]).assign(hypo_lon=13.12345, hypo_lat=42.54321)
    assert len(read_twice(pd.concat([table, simulate_duplicates(table[:1], 0.03)]))) == 121


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ridgecrest", "italy", "socal"])
@pytest.mark.parametrize(
    ("scatter", "outliers", "overlap"), [(0, 0, True), (0.05, 0, True), (0.03, 0.1, True), (0.03, 0, False)]
)
def test_real_earthquakes_listed_twice_without_times_count_once(shared, name, scatter, outliers, overlap):
    real = read_benchmark(shared, name)
    # Without full overlap, each entry lacks a third of the stations.
    third = np.zeros(len(real)) if overlap else real.groupby("event_id").cumcount() % 3
    records = sc.read_flatfile(
        pd.concat([real[third != 1], simulate_duplicates(real[third != 2], scatter, outliers)])
    )
    ids = records["event_id"].drop_duplicates().str.removesuffix("x")
    assert set(ids) == set(real["event_id"])
    assert ids.duplicated().sum() <= (0.05 * ids.nunique() if scatter else 0)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ridgecrest", "italy", "socal"])
@pytest.mark.parametrize("stride", [1, 3, 20])
@pytest.mark.parametrize("omitted_columns", [[], COORDINATE_COLUMNS, ["SA(1.0)"]])
def test_real_aftershocks_without_times_are_not_merged(shared, name, stride, omitted_columns):
    """Ridgecrest has earthquakes seconds apart that were assigned the same amplitudes at many stations."""
    real = read_benchmark(shared, name).drop(columns=omitted_columns)
    real = real[pd.factorize(real["station_id"])[0] % stride == 0]
    assert sc.read_flatfile(real)["event_id"].nunique() == real["event_id"].nunique()


@pytest.mark.slow
@pytest.mark.parametrize("id_columns", [["station_id"], ["event_id"], ["station_id", "event_id"]])
@pytest.mark.parametrize(
    ("scatter", "omitted_columns"),
    [(0.01, []), (0.01, ["event_time"]), (0, ["event_time", *COORDINATE_COLUMNS])],
)
def test_copies_under_second_ids_count_once_in_any_order(
    id_columns, scatter, omitted_columns, table, read_twice
):
    table = table.drop(columns=omitted_columns)
    copies = simulate_duplicates(table, scatter).assign(event_id=table["event_id"])
    copies[id_columns] = "a" + copies[id_columns]
    records = read_twice(pd.concat([copies, table]).sample(frac=1, random_state=0))
    assert sorted(records["PGA"]) == sorted(table["PGA"])
    assert set(records["station_id"]) == set(table["station_id"])


def test_a_few_colocated_instruments_that_agree_are_kept(table, read_twice):
    other_instrument = table.head(2).assign(station_id=["x", "y"], PGA=table["PGA"].head(2) * 1.01)
    assert len(read_twice(pd.concat([table, other_instrument]))) == len(table) + 2


def test_colocated_instruments_that_differ_and_rounded_amplitudes_are_kept(table, read_twice):
    other_instrument = table.assign(station_id=table["station_id"] + "b", PGA=table["PGA"] * 1.1)
    assert len(read_twice(pd.concat([table, other_instrument]))) == 240
    rounded = pd.DataFrame({"event_id": "e", "station_id": ["a", "b"], "mag": 6.0, "rjb": 12.0, "PGA": 0.14})
    assert len(read_twice(rounded)) == 2

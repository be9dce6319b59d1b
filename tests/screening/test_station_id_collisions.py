"""One station id at two locations."""

import pandas as pd
import pytest
from assertions import find_history
from simulated_settings import POOLS, simulate_national_records

import seismocombo as sc
from seismocombo.screening.preparation import prepare_study
from seismocombo.screening.station_id_collisions import resolve_station_id_collisions


def prepare_records(records):
    return prepare_study(records, "BooreEtAl2014", confirm_units=True).records


def build_records_at(*longitudes):
    table = pd.DataFrame({"lon": longitudes, "lat": 42.0, "station_id": "452", "mag": 5.0, "vs30": 400.0})
    index = table.index.to_series()
    return table.assign(
        event_id=index, hypo_lon=table["lon"] + 0.2, hypo_lat=42 + index / 10, PGA=0.1 + index / 9
    )


def test_a_distant_station_with_the_same_id_is_renamed_and_counted():
    records = prepare_records(build_records_at(-101.2, 13.3, 13.3))
    assert records["station_id"].tolist() == ["452@-101.20,42.00", "452", "452"]
    [event] = find_history(records, "station_id_collision", station_ids="452")
    assert (event["step"], event["count"]) == ("renamed", 1)
    assert prepare_records(records)["station_id"].equals(records["station_id"])


def test_rounding_or_a_wrapped_longitude_is_no_collision():
    assert set(prepare_records(build_records_at(-101.2, -101.25, 258.8))["station_id"]) == {"452"}
    assert set(prepare_records(build_records_at(13.3371, 13.34, 13.33))["station_id"]) == {"452"}


@pytest.mark.parametrize("other_longitude", [13.45, 13.36])
def test_stations_that_rounding_does_not_explain_are_distinguished_in_any_order(other_longitude):
    records = build_records_at(13.331, other_longitude)
    expected = ["452", f"452@{other_longitude},42.00"]
    assert resolve_station_id_collisions(records)["station_id"].tolist() == expected
    assert resolve_station_id_collisions(records[::-1])["station_id"].tolist() == expected[::-1]


def test_a_record_that_may_be_at_either_station_loses_its_id():
    records = resolve_station_id_collisions(build_records_at(13.26, 13.34, 13.3, float("nan")))
    assert records["station_id"].isna().tolist() == [False, False, True, True]
    assert find_history(records, "ambiguous_station_id")[0]["count"] == 2


def test_a_scenario_at_a_renamed_station_gets_its_term():
    records, sites = simulate_national_records(events=(25, 0, 0))
    counts = records["station_id"].value_counts()
    frequent, rare = counts.index[0], counts.index[30]
    scenarios = sites.query("station_id in (@frequent, @rare)").drop(columns=["crust", "interface", "slab"])
    terms = [
        sc.combine(records.replace({"station_id": ids}), POOLS["crust"], sc.Recipe(nonergodic=False))
        .predict(scenarios.replace({"station_id": ids}), mag=6, rjb=30, station_terms=True)
        .ln_median.to_numpy()
        for ids in ({rare: rare}, {rare: frequent})
    ]
    assert terms[1] == pytest.approx(terms[0], abs=1e-3)

"""Metadata joined to accelerograms from side tables."""

import pandas as pd
from assertions import count_history, raises_input_error
from simulated_waveforms import build_sine

import seismocombo as sc


def test_side_tables_join_by_file_event_and_station(pair, save):
    files = pair(build_sine(1), build_sine(2), "a", event="One") + pair(
        build_sine(1), build_sine(2), "b", event="Two"
    )
    events = pd.DataFrame({"event_id": ["Two", "One"], "Mw": [6.0, 5.0]})
    stations = save("Station;Vs30\ntown;412,5\n", "stations.csv")
    by_file = pd.DataFrame({"file": ["b_360", "C:\\data\\A_090.at2"], "Rjb (km)": [20, 10]})
    records = sc.read_waveforms(files, periods=[1], metadata=[events, stations, by_file])
    assert records[["mag", "vs30", "rjb"]].to_numpy().tolist() == [[5, 412.5, 10], [6, 412.5, 20]]
    assert records["rrup"].notna().all()
    with raises_input_error("no_matching_rows", keys="event_id"):
        sc.read_waveforms(files, periods=[1], metadata=events.assign(event_id=["x", "y"]))


def test_side_table_can_flag_a_borehole(pair):
    files = pair(build_sine(1), build_sine(2), "a", station="Deep") + pair(build_sine(1), build_sine(2), "b")
    stations = pd.DataFrame({"station_id": ["Deep", "Town"], "sensor_depth": [100, 0]})
    records = sc.read_waveforms(files, periods=[], metadata=stations)
    assert records["station_id"].tolist() == ["Town"]
    assert count_history(records, "flagged_dropped", reason="borehole") == 1


def test_peer_flatfile_flags_its_files(pair, shared):
    table = pd.read_csv(shared / "data/flatfiles/ngawest2_full_header.csv").head(2)
    table["Late S-trigger"] = ["Y", "N"]
    numbers = table["Record Sequence Number"]
    files = [
        path for rsn in numbers for path in pair(build_sine(1), build_sine(2), f"RSN{rsn}", station=f"S{rsn}")
    ]
    records = sc.read_waveforms(files, periods=[], metadata=table)
    assert records["record_id"].tolist() == [str(numbers[1])]
    assert count_history(records, "flagged_dropped", reason="late trigger") == 1


def test_bare_coordinates_are_those_of_the_side_tables_subject(pair):
    files = pair(build_sine(1), build_sine(2), "a", event="One")
    events = pd.DataFrame({"Evento": ["One"], "Magnitud": 6.0, "lat": 10.0, "lon": 20.0, "Prof": 12.0})
    stations = pd.DataFrame({"Estación": ["Town"], "Latitud": 10.2, "Longitud": 20.1})
    records = sc.read_waveforms(files, periods=[], metadata=[events, stations])
    assert records.loc[0, ["hypo_lat", "hypo_lon", "hypo_depth", "lat", "lon"]].tolist() == [
        10,
        20,
        12,
        10.2,
        20.1,
    ]

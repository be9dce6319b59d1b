"""Headers, units and encodings of AT2, ESM, K-NET, miniSEED and SAC files, and files that are skipped."""

import numpy as np
import pandas as pd
import pytest
from assertions import count_history, find_history, raises_input_error
from simulated_waveforms import (
    TIME,
    G,
    build_sine,
    encode_with_obspy,
    format_at2,
    format_esm,
    format_knet,
    raises_no_usable_accelerograms,
)

import seismocombo as sc
from seismocombo.records import SkippedFileWarning
from seismocombo.records.waveforms.formats import open_channels
from seismocombo.records.waveforms.obspy_formats import Calibration


def test_esm_headers_and_unequal_start_times(save):
    late = format_esm(build_sine(1)[25:], "HNN", start="20230206_102431.250")
    files = [
        save(format_esm(build_sine(1), "HNE"), "e.ASC"),
        save(late, "n.ASC"),
        save(format_esm(build_sine(1, 2), "HNZ"), "z.ASC"),
    ]
    row = sc.read_waveforms(files, periods=[1, 5], component="RotD100").iloc[0]
    assert row["PGA"] == pytest.approx(0.1 * 2**0.5, rel=1e-6)
    assert row[["station_id", "mag", "rake", "repi"]].tolist() == ["TK.0409", 6.5, -90, 54.6]
    assert np.isnan(row["SA(5.0)"])


def test_invalid_files_are_skipped_and_the_rest_are_read(pair, save, tmp_path):
    for name in "ab":  # The headers are identical, so only the file names distinguish the records.
        pair(build_sine(1), build_sine(2), name)
    save(format_at2(build_sine(1, 3), "UP"), "a_UP.AT2")
    save(format_at2(build_sine(1), 90, "Cut")[:9000], "cut.AT2")
    save(format_at2(build_sine(1), 90, "Lone"), "lone.AT2")
    (
        save(format_at2(build_sine(1), 90, "Skew"), "skew1.AT2"),
        save(format_at2(build_sine(1), 135, "Skew"), "skew2.AT2"),
    )
    save(format_esm(build_sine(1), "HNE", "VELOCITY"), "velocity.ASC")
    save("Notes", "readme.txt")
    with pytest.warns(SkippedFileWarning):
        records, serial = (sc.read_waveforms(tmp_path, periods=[1], jobs=jobs) for jobs in (2, 1))
    pd.testing.assert_frame_equal(records, serial, check_exact=True)
    assert records["file"].tolist() == ["a_090.AT2|a_360.AT2", "b_090.AT2|b_360.AT2"]
    assert records["PGA"].max() < 0.15
    for code, name, values in (
        ("value_count_mismatch", "cut.AT2", {"expected": len(TIME)}),
        ("missing_horizontal", "lone.AT2", {}),
        ("non_orthogonal_horizontals", "skew2.AT2", {"angle": 45}),
        ("not_acceleration", "velocity.ASC", {"quantity": "velocity"}),
        ("unknown_waveform_format", "readme.txt", {}),
    ):
        [event] = find_history(records, code, **values)
        assert event["step"] == "skipped"
        assert name in event["detail"]
    with raises_no_usable_accelerograms("missing_horizontal", path=str(tmp_path / "lone.AT2")):
        sc.read_waveforms(tmp_path / "lone.AT2")


def test_encoding_applies_to_text_files_and_side_tables(save):
    station = "Kahramanmaraş"
    files = [save(format_at2(build_sine(1), label, station), f"{label}.AT2", "cp1254") for label in (90, 360)]
    stations = save(f"station_id,vs30\n{station},400\n", "stations.csv", "cp1254")
    row = sc.read_waveforms(files, periods=[], metadata=stations, encoding="cp1254").iloc[0]
    assert (row["station_id"], row["vs30"]) == (station, 400)
    with raises_input_error("unknown_encoding", encoding="turkish-1"):
        sc.read_waveforms(files, encoding="turkish-1")
    with raises_no_usable_accelerograms("undecodable_text", count=2):
        sc.read_waveforms(files, encoding="utf-8")


def test_miniseed_needs_a_unit_or_station_xml(save, tmp_path):
    inventory = pytest.importorskip("obspy.core.inventory")
    names = ("HNE", "HNN", "HNZ")
    path = save(encode_with_obspy("MSEED", names, G / 100 * 4e5), "ccc.mseed")
    with raises_no_usable_accelerograms("missing_sample_unit", count=3):
        sc.read_waveforms(path)
    stated = sc.read_waveforms(
        save(encode_with_obspy("MSEED", names, G), ".gal.mseed"), units={"samples": "cm/s2"}
    )
    response = inventory.Response(
        instrument_sensitivity=inventory.InstrumentSensitivity(4e5, 1, "M/S**2", "COUNTS")
    )
    channels = [inventory.Channel(name, "", 35.5, -117.4, 0, 0, response=response) for name in names]
    network = inventory.Network("CI", [inventory.Station("CCC", 35.5, -117.4, 0, channels)])
    inventory.Inventory([network]).write(str(tmp_path / "ccc.xml"), "STATIONXML")
    times = ["2019-07-04 17:33:49", "2019-07-06 03:19:53"]
    events = pd.DataFrame({"event_id": ["a", "b"], "event_time": times, "mag": [6.4, 7.1]})
    row = sc.read_waveforms(tmp_path, metadata=events.assign(hypo_lon=-117.4, hypo_lat=36.5)).iloc[0]
    assert [row["PGA"], stated.loc[0, "PGA"]] == pytest.approx([0.1, 0.1], rel=1e-3)
    assert row[["event_id", "station_id", "mag"]].tolist() == ["b", "CI.CCC", 7.1]
    assert row["repi"] == pytest.approx(111.2, abs=0.1)


def test_sac_headers(save):
    header = {
        "idep": 8,
        "mag": 7.1,
        "kevnm": "main",
        "evla": 36.5,
        "evlo": -117.4,
        "stla": 35.5,
        "stlo": -117.4,
    }
    files = [
        save(encode_with_obspy("SAC", [name], G * 1e7, sac=header), f"{name}.sac") for name in ("HN1", "HN2")
    ]
    row = sc.read_waveforms(files, periods=[1]).iloc[0]
    assert row[["PGA", "mag", "repi"]].tolist() == pytest.approx([0.1, 7.1, 111.2], rel=1e-3)
    assert row["event_id"] == "main"


def test_knet_is_scaled_and_its_offset_removed(save):
    pytest.importorskip("obspy")
    files = [
        save(format_knet(direction, gal), f"AOM.{direction[::2]}")
        for direction, gal in (("E-W", 4), ("N-S", 9), ("U-D", 50))
    ]
    row = sc.read_waveforms(files, periods=[1], component="geometric_mean").iloc[0]
    assert row["PGA"] * G == pytest.approx(6, rel=1e-3)
    assert row["event_time"] == pd.Timestamp("2018-01-24 10:51")


@pytest.mark.parametrize(("direction", "gal"), [("EW", 4.078), ("NS", 4.954), ("UD", 2.240)])
def test_knet_peaks_match_their_headers(direction, gal, shared):
    pytest.importorskip("obspy")
    [load] = open_channels(shared / f"data/accelerograms/AOM0011801241951.{direction}", Calibration())
    assert np.abs(load().acceleration).max() * G == pytest.approx(gal, abs=5e-4)


@pytest.mark.parametrize(
    ("title", "filters", "date", "longest"),
    [
        ("VALLEY 5/19/40 0439, ARRAY #9, {} (NET STATION 117)", "HP=0.2 Hz LP=8.0 Hz", "1940-05-19", 4),
        ("HILL 09/20/02, ABC068, {} (NET STATIO", "HP=.5 Hz LP=unknown", "2002-09-20", 1.6),
        ("HILL 1/17/94 12:31, TOWN, {}", "HP=-99 Hz LP=-99 Hz", "1994-01-17", np.nan),
    ],
)
def test_old_at2_headers(title, filters, date, longest, save):
    header = f"PEER\n{title}\nACCELERATION IN UNITS OF G. FILTER POINTS: {filters}\n3000 .01 NPTS, DT\n"
    body = "\n".join(map(str, build_sine(1)))
    row = sc.read_waveforms(
        [save(header.format(direction) + body, f"{direction}.AT2") for direction in (180, 270)]
    ).iloc[0]
    assert row["event_time"] == pd.Timestamp(date)
    assert row["longest_period"] == pytest.approx(longest, nan_ok=True)
    assert row[["PGA", "SA(0.1)"]].isna().tolist() == ["LP=8" in filters] * 2
    assert row["SA(0.2)"] > 0


@pytest.mark.parametrize("peak", [98.0, 1e-10])
def test_impossible_peak_is_skipped_and_the_rest_are_read(peak, pair):
    files = pair(build_sine(1), build_sine(2)) + pair(
        build_sine(1, peak), build_sine(2, peak), "odd", station="Odd"
    )
    with pytest.warns(SkippedFileWarning, match=r"odd_090\.AT2"):
        records = sc.read_waveforms(files, periods=[1])
    assert records["station_id"].tolist() == ["Town"]
    assert count_history(records, "impossible_peak", path=str(files[2])) == 1


def test_broadband_in_the_same_file_does_not_discard_the_accelerometer(save, tmp_path):
    inventory = pytest.importorskip("obspy.core.inventory")
    names = ("HHE", "HHN", "HNE", "HNN")
    path = save(encode_with_obspy("MSEED", names, G / 100), "ccc.mseed")
    channels = []
    for name in names:
        sensitivity = inventory.InstrumentSensitivity(1, 1, "M/S" if name[1] == "H" else "M/S**2", "COUNTS")
        response = inventory.Response(instrument_sensitivity=sensitivity)
        channels.append(inventory.Channel(name, "", 35.5, -117.4, 0, 0, response=response))
    network = inventory.Network("CI", [inventory.Station("CCC", 35.5, -117.4, 0, channels)])
    inventory.Inventory([network]).write(str(tmp_path / "ccc.xml"), "STATIONXML")
    with pytest.warns(SkippedFileWarning):
        records = sc.read_waveforms(tmp_path, periods=[])
    assert records["PGA"].tolist() == pytest.approx([0.1], rel=1e-3)
    assert count_history(records, "not_acceleration", trace_id="CI.CCC..HHE", unit="M/S") == 1
    assert len(sc.read_waveforms(path, periods=[], units={"samples": "m/s2"})) == 1


def test_afad_variant_of_esm_times(save):
    times = "EVENT_DATE_YYYYMMDD: 2010/11/04\nEVENT_TIME_HHMMSS: 23:08:25.75\nNDATA"
    texts = [
        format_esm(build_sine(1), "HNE", start="04/11/2010 23:09:19.0"),
        format_esm(build_sine(1)[25:], "HNN", start="04/11/2010 23:09:19.25"),
    ]
    files = [save(text.replace("NDATA", times), f"{index}.asc") for index, text in enumerate(texts)]
    row = sc.read_waveforms(files, periods=[], component="RotD100").iloc[0]
    assert row["event_time"] == pd.Timestamp("2010-11-04 23:08:25.75")
    assert row["PGA"] == pytest.approx(0.1 * 2**0.5, rel=1e-6)

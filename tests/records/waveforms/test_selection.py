"""Selection of free-field recordings, and of the best sensor at a station."""

import pytest
from assertions import count_history, raises_input_error
from simulated_waveforms import (
    G,
    build_sine,
    format_at2,
    format_esm,
    format_knet,
)

import seismocombo as sc


@pytest.mark.parametrize("sensor_code", ["HH", "BH", "HL"])
def test_accelerometer_is_preferred_to_a_seismometer_or_slower_sensor(sensor_code, save):
    files = [
        save(format_at2(build_sine(1, 0.3), f"HN{direction}"), f"HN{direction}.AT2") for direction in "EN"
    ]
    files += [
        save(
            format_at2(build_sine(1), f"{sensor_code}{direction}", time_step=0.02),
            f"{sensor_code}{direction}.AT2",
        )
        for direction in "EN"
    ]
    records = sc.read_waveforms(files, periods=[], component="larger")
    assert records["PGA"].tolist() == pytest.approx([0.3])
    assert count_history(records, "inferior_sensor") == 1
    assert sc.read_waveforms(files[2:], periods=[], component="larger")["PGA"].tolist() == pytest.approx(
        [0.1]
    )


def test_kiknet_borehole_is_counted_and_can_be_kept(save):
    pytest.importorskip("obspy")
    files = [
        save(format_knet(str(direction), gal), f"AOM.{direction}")
        for direction, gal in enumerate((2, 2, 1, 8, 8, 3), 1)
    ]
    records = sc.read_waveforms(files, periods=[], component="larger")
    assert (records["PGA"] * G).tolist() == pytest.approx([8], rel=1e-3)
    assert count_history(records, "flagged_dropped", reason="borehole") == 1
    kept = sc.read_waveforms(files, periods=[], keep_flagged=True)
    assert kept["kept_despite"].fillna("").tolist() == ["borehole", ""]
    assert len(sc.read_flatfile(kept.assign(vs30=400.0))) == 2


def test_kiknet_borehole_is_recognised_in_at2(save):
    sizes = {"NS1": 0.1, "EW1": 0.1, "NS2": 0.3, "EW2": 0.3}
    files = [
        save(format_at2(build_sine(1, amplitude), direction, "ABCH01"), f"ABCH01{direction}.AT2")
        for direction, amplitude in sizes.items()
    ]
    assert sc.read_waveforms(files, [], component="larger")["PGA"].tolist() == pytest.approx([0.3])


@pytest.mark.parametrize(
    ("station", "reason"),
    [
        ("Big Dam (upper left abut)", "dam or bridge"),
        ("Big Dam - Crest", "dam or bridge"),
        ("Town Hall 12th Floor", "upper floor"),
        ("Town Downhole", "borehole"),
        ("Big Dam (Downstream)", ""),
        ("Pine Crest", ""),
        ("Bridgeport - 2nd St", ""),
    ],
)
def test_station_name_flags_only_if_it_states_the_sensor_location(station, reason, pair):
    records = sc.read_waveforms(
        pair(build_sine(1), build_sine(2), station=station), periods=[], keep_flagged=True
    )
    assert records.get("kept_despite", [""])[0] == reason


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("LATE/NORMAL_TRIGGERED: LT", "late trigger"),
        ("SENSOR_DEPTH_M: 120", "borehole"),
        ("PROCESSING: bad quality record", "bad quality"),
    ],
)
def test_esm_header_flags(line, reason, save):
    files = [
        save(format_esm(build_sine(1), direction).replace("NDATA", f"{line}\nNDATA"), f"{direction}.ASC")
        for direction in ("HNE", "HNN")
    ]
    with raises_input_error("all_records_flagged", reasons=reason) as raised:
        sc.read_waveforms(files)
    assert "--keep-flagged" in str(raised.value)
    assert sc.read_waveforms(files, [], keep_flagged=True)["kept_despite"].tolist() == [reason]


def test_duplicate_download_counts_once(pair):
    files = pair(build_sine(1), build_sine(2), "a") + pair(1.02 * build_sine(1), 1.02 * build_sine(2), "b")
    records = sc.read_waveforms(files, periods=[1], fill={"mag": 6, "rjb": 10})
    assert (len(records), count_history(records, "duplicate_record")) == (1, 1)

"""Agency formats: synthetic files in each layout, and real files compared with the peaks in their headers."""

import re

import numpy as np
import pandas as pd
import pytest
from assertions import count_history, raises_input_error
from simulated_agency_files import (
    FIRST_PEAK,
    SECOND_PEAK,
    VERTICAL_PEAK,
    build_afad_files,
    build_cesmd_channel,
    build_cesmd_files,
    build_cosmos_channel,
    build_cosmos_files,
    build_geonet_files,
    build_smc_files,
)
from simulated_waveforms import G

import seismocombo as sc
from seismocombo.records import SkippedFileWarning
from seismocombo.records.waveforms.formats import open_channels
from seismocombo.records.waveforms.obspy_formats import Calibration


@pytest.fixture
def read(save):
    def read_texts(texts, **options):
        files = [save(text, f"file{index}.txt") for index, text in enumerate(texts)]
        return sc.read_waveforms(files, periods=[1, 5], component="geometric_mean", **options)

    return read_texts


FILES = {
    "CESMD V2": (build_cesmd_files(), "XX.AAA", (35.1, -118), True),
    "CESMD V1": (build_cesmd_files(corrected=False), "XX.AAA", (35.1, -118), False),
    "COSMOS V2": (build_cosmos_files(), "XX.AAA", (35.1, -118), True),
    "COSMOS V0": (build_cosmos_files(counts=True), "XX.AAA", (35.1, -118), False),
    "GeoNet V2A": (build_geonet_files(), "NZ.AAA", (-41.1, -176.5), True),
    "GeoNet V1A": (build_geonet_files(corrected=False), "NZ.AAA", (-41.1, -176.5), False),
    "SMC": (build_smc_files(), "1234", (35.1, -118), True),
    "AFAD": (build_afad_files(), "TK.0101", (38.1, 30), False),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_intensities_event_and_filter(name, read):
    texts, station, coordinates, filtered = FILES[name]
    records = read(texts)
    [row] = records.to_dict("records")
    assert row["PGA"] * G == pytest.approx(200, rel=1e-4)
    assert row["PGV"] == pytest.approx(200 / (4 * np.pi), rel=0.01)
    assert (row["station_id"], row["lat"], row["lon"]) == (station, *coordinates)
    assert (row["mag"], row["mag_type"], row["hypo_depth"]) == (6.1, "Mw", 8)
    assert row["event_time"].floor("min") == pd.Timestamp("2021-03-04 05:06")
    assert row["repi"] == pytest.approx(11.1, abs=0.05)
    assert np.isnan(row["SA(5.0)"]) == filtered
    assert count_history(records, "vertical_channel") == 1
    assert count_history(records, "unfiltered_record") == (not filtered)


@pytest.mark.parametrize("name", FILES)
def test_truncated_file_is_rejected(name, read):
    for fraction in (0.02, 0.1, 0.5):
        with raises_input_error("no_usable_accelerograms") as raised:
            read([text[: int(fraction * len(text))] for text in FILES[name][0]])
        assert "file0.txt" in raised.value.values["causes"]


@pytest.mark.parametrize("agency", ["CESMD", "COSMOS", "GeoNet"])
def test_corrected_record_is_preferred_to_its_raw_version(agency, read):
    records = read([text for name, (texts, *_) in FILES.items() if agency in name for text in texts])
    assert records["file"].tolist() == ["file0.txt"]
    assert count_history(records, "inferior_sensor") == 1


def test_header_without_an_event_is_matched_by_local_time(read):
    text = (
        build_cesmd_files()[0]
        .replace("03/04/21, 05:06:07.2 UTC", "To be determined")
        .replace("Hypocenter", "")
    )
    events = pd.DataFrame(
        {"event_id": ["early", "right"], "event_time": ["2021-03-03 21:06", "2021-03-04 05:06"]}
    )
    assert read([text], metadata=events)["event_id"].tolist() == ["right"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("texts", "reason"),
    [
        (build_cesmd_files(location="Roof: Center", channels=12), "upper floor"),
        (build_cesmd_files(location="Center", channels=12), "in a structure"),
        ([build_cesmd_files()[0].replace("Fire Station", "9-story Bldg")], "in a structure"),
        (build_cesmd_files(location="Abutment 1", channels=20), "dam or bridge"),
        (build_cesmd_files(location="Depth 30 m", channels=9), "borehole"),
        (build_cosmos_files(integers={19: 10}), "in a structure"),
        (build_cosmos_files(integers={19: 12}), "dam or bridge"),
        (build_cosmos_files(integers={19: 50}), "borehole"),
        (build_cosmos_files(location="6th floor"), "upper floor"),
        (build_cosmos_files(integers={76: 2}), "bad quality"),
        (build_smc_files({19: 1, 25: 12}), "upper floor"),
        (build_smc_files({19: 3, 28: 2}), "dam or bridge"),
        (build_smc_files({18: 1}), "bad quality"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_flagged_records_are_counted_and_can_be_kept(texts, reason, read):
    records = read([*texts, *build_afad_files()])
    assert records["station_id"].tolist() == ["TK.0101"]
    assert count_history(records, "flagged_dropped", reason=reason) == 1
    assert read(texts, keep_flagged=True)["kept_despite"].tolist() == [reason]


@pytest.mark.parametrize(
    "texts",
    [
        [
            build_cesmd_files(location="Free Field", channels=12)[0]
            + build_cesmd_channel("90 Deg", 800, "Roof", 12)
        ],
        build_cesmd_files(location="1st Floor"),
        build_cosmos_files(integers={19: 50}, location="Surface"),
        build_cosmos_files(integers={19: 50}, reals={52: 0}),
        build_smc_files({19: 3, 28: 0}),
    ],
    ids=lambda _: "",
)
def test_free_field_sensor_of_a_structure_or_array_is_kept(texts, read):
    assert (read(texts)["PGA"] * G).tolist() == pytest.approx([200], rel=1e-4)


@pytest.mark.parametrize(
    ("lat", "written", "expected"),
    [
        (35.0, (118.0, 118.2), (-118.0, -118.2)),
        (35.0, (-118.0, 118.2), (-118.0, -118.2)),
        (35.0, (118.0, -118.2), (-118.0, -118.2)),
        (53.0, (170.1, 169.9), (-170.1, -169.9)),
        (19.3, (155.0, 155.2), (-155.0, -155.2)),
        (40.7, (30.0, 30.2), (30.0, 30.2)),
        (23.8, (120.8, 121.0), (120.8, 121.0)),
        (34.6, (135.0, 135.2), (135.0, 135.2)),
        (51.5, (179.9, -179.9), (179.9, -179.9)),
        (43.0, (0.1, -0.1), (0.1, -0.1)),
    ],
)
def test_smc_positive_american_longitudes_are_negated(lat, written, expected, read):
    row = read(build_smc_files(reals={3: lat, 4: written[0], 11: lat, 12: written[1]})).iloc[0]
    assert (row["hypo_lon"], row["lon"]) == pytest.approx(expected)
    assert row["repi"] == pytest.approx(0.2 * 111.2 * np.cos(np.radians(lat)), rel=0.01)


def test_cosmos_orientation_uses_code_then_description_then_seed_name(read):
    mislabelled = [
        build_cosmos_channel(*direction)
        for direction in ((90, FIRST_PEAK), (400, VERTICAL_PEAK, "360 Deg"), (360, SECOND_PEAK))
    ]
    directions = {"BNE": FIRST_PEAK, "BNZ": VERTICAL_PEAK, "BNN": SECOND_PEAK}
    unlabelled = [
        build_cosmos_channel(0, peak, "Other", seed=direction) for direction, peak in directions.items()
    ]
    for texts in (mislabelled, unlabelled):
        row = read(texts).iloc[0]
        assert (row["PGA"] * G, row["vs30"]) == (pytest.approx(200, rel=1e-4), 400)


def test_constant_channel_does_not_discard_the_other_channels(read):
    with pytest.warns(SkippedFileWarning):
        records = read([build_cesmd_files()[0] + build_cesmd_channel("90 Deg", 0, "Roof")])
    assert len(records) == 1
    assert count_history(records, "constant_samples", channel_number=4) == 1


@pytest.mark.parametrize(
    ("texts", "pattern"),
    [
        (build_smc_files(reals={2: 1.7e38}), "not evenly spaced"),
        (build_smc_files(first_line="3 VELOCITY"), "holds velocity"),
        (build_cosmos_files(reals={62: 0.01}), "do not span the 10.01 s"),
        (build_cosmos_files(counts=True, reals={42: -999}), "holds counts"),
        (["#Earthquake Information\n#Origin Time(GMT+08): 2021/03/04"], "CWB format.*gmprocess"),
        (["* VOL1DS FILE:  1234/01\nInst Type = SSA-2"], "BHRC format.*gmprocess"),
        (["*****\nINSTITUTO\n\n\n\n*****\nARCHIVO ESTANDAR DE ACELERACION:\n"], "UNAM format.*gmprocess"),
        (["FILE 1 OF UNCORRECTED ACCELEROGRAM DATA OF VOLUME I:\nTOWN"], "USC format.*gmprocess"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ingest_names_the_file_and_reason_for_unreadable_input(texts, pattern, save, run_cli):
    code, _, err = run_cli("ingest", save(texts[0], "record.dat"))
    assert code == 2
    assert re.search(rf"record\.dat.*{pattern}", " ".join(err.split()))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pattern", "peaks", "digit", "station", "mag"),
    [
        ("ce36456*", (267.957, 256.231), 1e-3, "36456", 6.5),
        ("*WTMC*", (973.31, 796.64), 1e-2, "NZ.WTMC", 7.82),
        ("*_4304*", (1.218825, 1.207812), 1e-6, "TK.4304", 6.5),
        ("0111*", (104.4, 70.4), 0.1, "1675", 7.1),
    ],
)
def test_real_peaks_match_their_headers(pattern, peaks, digit, station, mag, shared):
    files = list((shared / "data/accelerograms").glob(pattern))
    for component, expected in (("larger", max(peaks)), ("geometric_mean", np.prod(peaks) ** 0.5)):
        [row] = sc.read_waveforms(files, periods=[], component=component).to_dict("records")
        assert row["PGA"] * G == pytest.approx(expected, abs=digit / 2)
    assert (row["station_id"], row["mag"]) == (station, mag)


def test_cosmos_sample_peaks_match_although_it_has_no_horizontal_pair(shared):
    [path] = (shared / "data/accelerograms").glob("Cosmos*")
    channels = [load() for load in open_channels(path, Calibration())]
    assert [np.abs(channel.acceleration).max() * G for channel in channels] == pytest.approx(
        [161.962] * 2, abs=5e-4
    )
    # Its first channel has the code for "up", and its station that for a building.
    assert [channel.vertical for channel in channels] == [True, False]
    with raises_input_error("all_records_flagged", reasons="in a structure"):
        sc.read_waveforms(path)


@pytest.mark.parametrize(
    "texts",
    [
        build_cesmd_files(location="Basement", channels=12),
        build_cosmos_files(integers={19: 5}),
        build_cosmos_files(integers={19: 10}, location="Ground floor"),
        build_smc_files({19: 1, 25: 1}),
    ],
    ids=["CESMD basement", "COSMOS base of building", "COSMOS ground floor", "SMC ground floor"],
)
def test_the_lowest_level_of_a_building_is_free_field(texts, read):
    assert len(read(texts)) == 1

"""Pairing of horizontal channels, and the exclusion of verticals."""

import pytest
from simulated_waveforms import build_sine, encode_with_obspy, format_at2, raises_no_usable_accelerograms

import seismocombo as sc

VERTICALS = [
    "UP",
    "-UP",
    "DWN",
    "Down",
    "V",
    "V2",
    "VRT",
    "Vertical",
    "U-D",
    "UD2",
    "Z",
    "HNZ",
    "hlz",
    "BHZ00",
]


VERTICALS += ["HHZ.10", "HNZ--", "00.HNZ", "COMP UP", "UPDO", "HN3"]


@pytest.mark.parametrize("label", [*VERTICALS, "OTHER"])
def test_no_vertical_is_paired_with_a_horizontal(label, save):
    horizontal = label.replace("Z", "N") if "HZ" in label else "HN1" if "HN" in label else "090"
    files = [
        save(format_at2(build_sine(1), horizontal), "one.AT2"),
        save(format_at2(build_sine(1), label), "two.AT2"),
    ]
    with raises_no_usable_accelerograms("unknown_orientation" if label == "OTHER" else "vertical_channel"):
        sc.read_waveforms(files)


def test_vertical_file_name_overrides_the_title(save):
    files = [
        save(format_at2(build_sine(1), "090"), "ABC090.AT2"),
        save(format_at2(build_sine(1), "0"), "ABC-UP.AT2"),
    ]
    with raises_no_usable_accelerograms("vertical_channel"):
        sc.read_waveforms(files)


@pytest.mark.parametrize(
    "labels",
    [
        ("N76W", "S14W", "DOWN"),
        ("L1", "T3", "V2"),
        ("HN2", "HN3", "HNZ"),
        ("HN1", "HN2", "HN3"),
        ("FN", "FP", "UP"),
        ("X", "Y", "Z"),
        ("NORTH", "EAST", "VERT"),
        ("A", "B", "UP"),
        ("360 DEG", "90 DEG", "UP"),
    ],
)
def test_horizontals_are_recognised_by_common_labels(labels, save):
    files = [
        save(format_at2(build_sine(1, amplitude), label), f"{label}.AT2")
        for label, amplitude in zip(labels, (0.1, 0.4, 2), strict=True)
    ]
    records = sc.read_waveforms(files, periods=[], component="geometric_mean")
    assert records["PGA"].tolist() == pytest.approx([0.2])


def test_title_without_a_direction_falls_back_to_the_file_name(save):
    files = [
        save(format_at2(build_sine(1), "X").replace(", X\n", "\n"), f"TOWN{end}.AT2")
        for end in ("000", "090", "DWN")
    ]
    assert sc.read_waveforms(files, periods=[])["station_id"].tolist() == ["Town"]


def test_sac_inclination_overrides_the_label_and_a_tilted_sensor_is_rejected(save):
    def write_files(*inclinations):
        return [
            save(
                encode_with_obspy(
                    "SAC", [f"HN{direction}"], amplitude, sac={"cmpinc": angle, "mag": 5, "imagtyp": 54}
                ),
                f"{direction}.sac",
            )
            for direction, amplitude, angle in zip("123", (9, 1, 4), inclinations, strict=True)
        ]

    row = sc.read_waveforms(
        write_files(0, 90, 90), [], component="geometric_mean", units={"samples": "g"}
    ).iloc[0]
    assert (row["PGA"], row["mag_type"]) == (pytest.approx(0.2, rel=1e-3), "ML")
    with raises_no_usable_accelerograms("tilted_sensor", count=3, dip=35):
        sc.read_waveforms(write_files(55, 55, 55), units={"samples": "g"})

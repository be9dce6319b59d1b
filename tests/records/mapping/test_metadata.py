"""Tectonic regions, magnitude types, flags, usable bands, and selection by the source's own columns."""

import numpy as np
import pandas as pd
import pytest
from assertions import count_history, raises_input_error

import seismocombo as sc

STANDARD = {"event_id": "a", "mag": 5.0, "rrup": 20.0, "PGA": 0.1}
ESM = {"event_id": "a", "ev_depth_km": 8, "station_code": "S", "epi_dist": 20, "Mw": 5.0, "rotD50_pga": 50}
GEM = ESM | {"z1pt0 (m)": 40}
NGA_WEST2 = {"EQID": 1, "Earthquake Magnitude": 6, "ClstD (km)": 20, "PGA (g)": 0.1}
NGA_SUB = {"NGAsubEQID": 1, "Earthquake_Magnitude": 8, "ClstD_km": 90, "PGA_g": 0.1}
GMPROCESS = {"EarthquakeId": "a", "EarthquakeMagnitude": 5, "StationID": "S", "RuptureDistance": 20, "PGA": 2}


def build_table(base, columns):
    """Build a table with the values of `base`, whose rows differ in `columns` and in their station."""
    table = pd.DataFrame(base | columns)
    name = next((name for name in ("station_code", "StationID") if name in base), "station_id")
    return table.assign(**{name: [f"s{row}" for row in table.index]})


@pytest.mark.parametrize(
    ("base", "columns", "expected"),
    [
        (
            NGA_SUB,
            {"Intra_Inter_Flag": [0, 1, 5, 2, -888, -777, -999]},
            "interface slab slab crust interface slab -",
        ),
        (
            STANDARD,
            {"TRT": ["Active Shallow Crust", "Stable Continental", "Subduction IntraSlab"]},
            "crust stable slab",
        ),
        (
            STANDARD,
            {"tectonic_region": ["Crustal", "in-slab", "Interface", "unknown", None]},
            "crust slab interface - -",
        ),
        (
            GEM,
            {"event_trt_from_db": ["crustal", None], "event_trt_from_classifier": "int"},
            "crust interface",
        ),
    ],
)
def test_tectonic_region_is_read(base, columns, expected):
    assert (
        sc.read_flatfile(build_table(base, columns))["tectonic_region"].fillna("-").tolist()
        == expected.split()
    )


def test_unknown_tectonic_region_is_rejected():
    with raises_input_error("unknown_code", header="trt", row=1, cell="'subduction'") as raised:
        sc.read_flatfile(build_table(STANDARD, {"trt": ["crust", "subduction"]}))
    assert "interface or slab" in str(raised.value)


def test_site_columns_are_converted_to_openquake_units():
    assert sc.read_flatfile(build_table(ESM, {"slope_deg": [45, 0]}))["slope"].tolist() == pytest.approx(
        [1, 0]
    )
    records = sc.read_flatfile(
        build_table(STANDARD, {"slope (m/m)": [0.2], "xvf": -999, "region": 4, "geology": "HOLOCENE"})
    )
    assert records.loc[0, ["slope", "region", "geology"]].tolist() == [0.2, 4, "HOLOCENE"]
    assert np.isnan(records.loc[0, "xvf"])
    backarc = sc.read_flatfile(build_table(GEM, {"st_backarc": ["no info provided", "1"]}))["backarc"]
    assert backarc.tolist() == [False, True]


def test_magnitude_types_are_normalized():
    given = ["mww", "M", None, "ml", "MB", "Ms_20", "md", "Mj", "mb_Lg"]
    records = sc.read_flatfile(build_table(STANDARD, {"mag_type": given}))
    assert " ".join(records["mag_type"]) == "Mw Mw Mw ML mb Ms Md MJMA mb_Lg"
    esm = sc.read_flatfile(build_table(ESM, {"Mw": [5, None, None], "Ms": [4, 4.5, None], "ML": 4.2}))
    assert (esm["mag"].tolist(), esm["mag_type"].tolist()) == ([5, 4.5, 4.2], ["Mw", "Ms", "ML"])
    assert sc.read_flatfile(build_table(STANDARD, {"ML": [4.0]}), columns={"mag": "ML"})[
        "mag_type"
    ].tolist() == ["ML"]


def test_a_stated_conversion_gives_mw_once(save):
    table = build_table(STANDARD, {"mag_type": ["ml", "mb", "mw"]})
    records = sc.read_flatfile(table, to_mw={"ML": "0.8 * ML + 1.3"})
    assert records["mag"].tolist() == pytest.approx([5.3, 5, 5])
    assert records["mag_type"].tolist() == ["Mw", "mb", "Mw"]
    assert records["derived"].str.contains(r"\bmag\b").tolist() == [True, False, False]
    map_file = save('[to_mw]\nml = "0.8 * mag + 1.3"', "map.toml")
    for source in (table, records):
        pd.testing.assert_frame_equal(sc.read_flatfile(source, map_file=map_file), records)
    with raises_input_error("invalid_formula", cause="not_numeric"):
        sc.read_flatfile(table, to_mw={"ML": "0.3"})
    with raises_input_error("unused_magnitude_conversion", requested_types="Ms") as raised:
        sc.read_flatfile(table, to_mw={"Ms": "Ms + 1"})
    assert raised.value.values["hint"].values["types"] == "ML, Mw, mb"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("base", "columns", "reason"),
    [
        (STANDARD, {"Sensor depth (ft)": [9, 300]}, "borehole"),
        (STANDARD, {"station_type": ["seismic", "Macroseismic"]}, "felt report"),
        (ESM, {"housing_code": ["BUI", "DAM"]}, "dam or bridge"),
        (ESM, {"hounsing": [None, "Bridge"]}, "dam or bridge"),
        (ESM, {"housing_code": ["BOX", "WEL"]}, "borehole"),
        (ESM, {"housing_code": ["BUB", "GAL"]}, "underground"),
        (ESM, {"hounsing": ["Vault", "Tunnel"]}, "underground"),
        (ESM, {"late_triggered_flag_01": [None, 1]}, "late trigger"),
        (ESM, {"processing_status": ["processed", "bad quality record"]}, "bad quality"),
        (NGA_WEST2, {"GMX's C1": ["A", "G"]}, "upper floor"),
        (NGA_WEST2, {"GMX's C1": ["-999", "Z"]}, "borehole"),
        (NGA_WEST2, {"GMX's C1": ["F", "V"]}, "borehole"),
        (NGA_SUB, {"Geomatrix_Site_Code_1st_Letter": ["F", "T"]}, "borehole"),
        (NGA_WEST2, {"INSTLOC": ["GROUND LEVEL", "3RD FLOOR"]}, "upper floor"),
        (NGA_WEST2, {"INSTLOC": ["DOWNSTREAM", "CREST"]}, "dam or bridge"),
        (NGA_WEST2, {"Late S-trigger": ["?", "Y"]}, "late trigger"),
        (NGA_WEST2, {"Spectra Quality Flag": [-999, 1]}, "bad quality"),
        (NGA_SUB, {"Sensor_Depth_m": [400, 100], "EarthquakeTime": ["2020-07-22", "-999"]}, "borehole"),
        (NGA_SUB, {"Late_P_trigger_flag_1ptYes_0ptNo": [-999, 1]}, "late trigger"),
        (NGA_SUB, {"Intra_Inter_Flag": [0, 4]}, "outer-rise or mantle earthquake"),
    ],
)
def test_flagged_records_are_dropped_unless_kept(base, columns, reason, tmp_path):
    table = build_table(base, columns)
    records = sc.read_flatfile(table)
    assert records["station_id"].tolist() == ["s0"]
    assert count_history(records, "flagged_dropped", reason=reason) == 1
    kept = sc.read_flatfile(table, keep_flagged=True)
    assert kept["kept_despite"].fillna("").tolist() == ["", reason]
    pd.testing.assert_frame_equal(sc.read_flatfile(kept), kept)
    kept.to_csv(tmp_path / "kept.csv", index=False)
    assert len(sc.read_flatfile(tmp_path / "kept.csv")) == 2
    with raises_input_error("all_records_flagged", reasons=reason) as raised:
        sc.read_flatfile(table[1:])
    assert "--keep-flagged" in str(raised.value)


def test_a_map_can_flag_records(save):
    table = build_table(STANDARD, {"snr": [9, 2]})
    assert len(sc.read_flatfile(table, map_file=save('[flags]\nnoisy = "snr < 3"', "map.toml"))) == 1
    with raises_input_error("invalid_condition", cause="unknown_column", condition="snrr < 3"):
        sc.read_flatfile(table, map_file=save('[flags]\nnoisy = "snrr < 3"', "map.toml"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "condition",
    ["STORIES > 9", "`Site Visited` == 'Y'", "site_visited == 'Y'", "matches(Owner, '^usgs')", "EQID == 2"],
)
def test_any_column_of_the_source_selects(condition, save):
    columns = {"EQID": [1, 2, 3], "STORIES": ["2", "12", "NA"], "Site Visited": ["N", "Y", None]}
    path = save(build_table(NGA_WEST2, columns | {"Owner": ["CGS", "USGS Menlo", None]}).to_csv(index=False))
    records = sc.read_flatfile(path, where=condition)
    assert records["station_id"].tolist() == ["s1"]
    assert records.columns.equals(sc.read_flatfile(path).columns)
    assert len(sc.read_flatfile([path, build_table(STANDARD, {"rrup": [5.0]})], where=condition)) == 1


def test_error_message_suggests_a_source_column():
    with pytest.raises(sc.InputError, match="Did you mean housing_code"):
        sc.read_flatfile(build_table(ESM, {"housing_code": ["BUI"]}), where="housing_cod == 'BUI'")


def test_current_gmprocess_headers():
    spectra = {"PSA(T=1.0000, D=0.050)": [1.0], "SA(T=1.0000, D=0.050)": 1.1, "PSA(T=1.0000, D=0.100)": 0.7}
    records = sc.read_flatfile(build_table(GMPROCESS, spectra | {"GC2_rx": 0, "GC2_ry0": 0}))
    assert (records.loc[0, "SA(1.0)"], count_history(records, "unread_intensities")) == (0.01, 2)
    assert "rx" in records.loc[0, "derived"].split()


def test_gmprocess_names_the_component_in_the_file_name(save):
    text = build_table(GMPROCESS, {"Highpass": [0.1]}).to_csv(index=False)
    assert (
        sc.read_flatfile(save(text, "a_metrics_rotd(percentile=100.0).csv")).loc[0, "component"] == "RotD100"
    )
    with raises_input_error("vertical_table"):
        sc.read_flatfile(save(text, "a_default_metrics_z.csv"))


def test_unread_intensities_are_named():
    records = sc.read_flatfile(
        build_table(STANDARD, {"Sa03": [1], "Sa10": 1, "pgv_ns": 1, "sample": 1, "T2": 1})
    )
    assert count_history(records, "unread_intensities", headers="Sa03 and 1 like it, pgv_ns and T2") == 4


@pytest.mark.parametrize(
    "narrow", [{"SamplingRate": [100, 5]}, {"H1Lowpass": [15, 30], "H2Lowpass": [15, 2]}]
)
def test_intensities_outside_a_narrow_band_are_masked(narrow):
    records = sc.read_flatfile(
        build_table(GMPROCESS, narrow | {"SA(0.01)": 2, "SA(0.3)": 3, "SA(1.0)": 1, "PGV": 1})
    )
    is_usable = records[["PGA", "PGV", "SA(0.01)", "SA(0.3)", "SA(1.0)"]].notna()
    assert is_usable.to_numpy().tolist() == [[True] * 5, [False] * 4 + [True]]


@pytest.mark.parametrize(
    ("imt", "value"), [("PGA", 98.0), ("PGA", 1e-12), ("PGV", 4000.0), ("SA(1.0)", 60.0)]
)
def test_impossible_amplitude_drops_only_its_record(imt, value):
    table = build_table(STANDARD | {"PGV": 5.0, "SA(1.0)": 0.1}, {"rrup": [10.0, 20, 30]})
    table.loc[1, imt] = value
    records = sc.read_flatfile(table)
    assert records.index.tolist() == [0, 2]
    assert count_history(records, "impossible_amplitude", imt=imt, value=value) == 1


@pytest.mark.parametrize(
    ("frequency", "imt"),
    [
        ("3.33", "SA(0.3)"),
        ("13.333", "SA(0.075)"),
        ("0.133", "SA(7.5)"),
        ("3", "SA(0.333333)"),
        ("1.3", "SA(0.769231)"),
    ],
)
def test_rounded_frequency_maps_to_its_round_period(frequency, imt):
    assert imt in sc.read_flatfile(build_table(STANDARD, {f"SA({frequency}Hz)": [0.1]}))

"""Each known format, from a small synthetic table and from the real samples."""

import json

import numpy as np
import pandas as pd
import pytest
from assertions import count_history, raises_input_error

import seismocombo as sc
from seismocombo.core.columns import FLAGS, PREDICTORS
from seismocombo.records.quality.short_periods import interpolate_short_period
from seismocombo.records.readers.shakemap import read_rupture

G = 980.665
ESM = "event_id;ev_depth_km;station_code;network_code;epi_dist;Mw;ML;fm_type_code;U_hp;V_hp"
ESM_PEAKS = "U_pga;V_pga;W_pga;rotD50_pga;rotD100_pga;U_T2_000;V_T2_000;rotD50_T2_000"
ESM_TABLE = (
    f"{ESM};vs30_m_sec;vs30_m_sec_WA;{ESM_PEAKS}\n"
    "a;9;AQV;IT;20;5.5;5.1;NF;0.1;0.2;470;600;-40;90;500;62;95;2;8;5\n"
    "b;9;AQV;IT;30;;4.4;U;0.1;0.5;;600;-40;90;500;;;2;8;\n"
)
SYNTHETIC_TABLES = {
    "NGA-West2": (
        "EQID,Station Sequence Number,YEAR,MODY,Earthquake Magnitude,Rake Angle (deg),"
        '"Mechanism Based\non Rake Angle",'
        "ClstD (km),Rx,Vs30 (m/s) selected for analysis,Measured/Inferred Class,"
        "Northern CA/Southern CA - H11 Z2.5 (m),Lowest Usable Freq - Ave. Component (Hz),"
        "PGA (g),T1.000S,T5.000S\n"
        "12,-999,1952,721,7.36,-999,2,38.9,-20,385,2a_4b,2500,0.25,0.16,0.15,0.01\n",
        {"event_id": "12", "rake": 90, "rx": -20, "z2pt5": 2.5, "vs30measured": False, "SA(1.0)": 0.15}
        | {"SA(5.0)": np.nan, "station_id": np.nan, "event_time": pd.Timestamp("1952-07-21")},
    ),
    "NGA-Sub": (
        "NGAsubEQID,NGAsubSSN,Station_Name,Earthquake_Magnitude,Rake_deg,ClstD_km,Ry0_km,"
        "Z1pt0_selected_for_analysis_m,"
        "Shortest_Usable_Period_for_PSa_Ave_Component_sec,PGA_g,T = 0.05,T = 1.0\n"
        "4,-999,AALA,8.1,-888,120,-52,15,0.1,0.2,0.3,0.1\n",
        {"station_id": "AALA", "rake": 90, "ry0": 52, "z1pt0": 15, "SA(0.05)": np.nan, "SA(1.0)": 0.1},
    ),
    "ESM": (
        ESM_TABLE,
        {"station_id": "IT.AQV", "mag": 5.5, "rake": -90, "PGA": 62 / G, "vs30measured": True},
    ),
    "GEM": (
        "event_id,ev_depth_km,station_code,epi_dist,Mw,z1pt0 (m),vs30_m_sec,vs30_meas_type,"
        "rotD50_pga,U_pgv,V_pgv\n"
        "a,20,S,50,6,40,700,inferred from slope,49,-2,8\n",
        {"z1pt0": 40, "vs30measured": False, "PGA": 49 / G, "PGV": 4, "component": "RotD50"},
    ),
    "eGSIM": (
        "event_id,magnitude,event_depth,depth_top_of_rupture,rupture_width,rjb,z1,longest_period,"
        "SA(1.000),SA(9.000)\n"
        "5,7.8,8.6,1.6,37,10,280,6.7,0.4,0.1\n",
        {"ztor": 1.6, "width": 37, "z1pt0": 280, "SA(1.0)": 0.4, "SA(9.0)": np.nan},
    ),
    "gmprocess": (
        "EarthquakeId,EarthquakeMagnitude,StationID,Network,StationCode,RuptureDistance,Highpass,PGA,PGV,"
        '"SA(T=1.0000, D=0.050)",SA(5.000)\nci1,5,NA.X.HN,NA,X,30,0.2,2.5,1.5,1,0.1\n',
        {"station_id": "NA.X", "PGA": 0.025, "PGV": 1.5, "SA(1.0)": 0.01, "SA(5.0)": np.nan},
    ),
    "Kaklamanos-Baise": (
        "EQID,StaSeqNum,M,Rake,Zhyp,W,Repi,Rjb,Vs30,VsFlag,PGA,T0.1S\n1,5,6.5,76,4.7,22,30,,515,1,0.01,0.02\n",
        {"width": 22, "vs30measured": True, "SA(0.1)": 0.02, "component": "geometric_mean"},
    ),
    "ITA18": (
        "EQID,STATID,mag,rupture_complete,JB_complete,fm_type_code,rotD50_pga\n1,2,4.5,12,10,TF,9\n",
        {"rrup": 12, "rjb": 10, "rake": 90, "PGA": 9 / G},
    ),
    "Joyner-Boore 1981": (
        "event,mag,station,dist,accel\n1,7,117,12,0.359\n",
        {"rjb": 12, "PGA": 0.359, "component": "larger"},
    ),
}


@pytest.mark.parametrize("name", SYNTHETIC_TABLES)
def test_formats_are_recognised(name, save):
    text, expected = SYNTHETIC_TABLES[name]
    records = sc.read_flatfile(save(text))
    assert count_history(records, "table_read", format=name) == len(records)
    for column, value in expected.items():
        assert records.loc[0, column] == (
            pytest.approx(value, nan_ok=True) if isinstance(value, float) else value
        )


def test_esm_falls_back_on_horizontals_and_proxies_but_never_the_vertical(save):
    second = sc.read_flatfile(save(ESM_TABLE)).iloc[1]
    assert (second["component"], second["mag"], second["vs30"]) == ("geometric_mean", 4.4, 600)
    assert second["PGA"] == pytest.approx(60 / G)
    assert np.isnan(second["SA(2.0)"])  # V's corner of 0.5 Hz ends the band at 1.6 s.
    assert {"mag", "vs30", "rake"} <= set(second["derived"].split())


@pytest.mark.parametrize(("component", "pga"), [("geometric_mean", 60), ("larger", 90), ("RotD100", 95)])
def test_another_component_can_be_chosen(component, pga, save):
    first = sc.read_flatfile(save(ESM_TABLE), component=component).iloc[0]
    assert (first["component"], first["PGA"]) == (component, pytest.approx(pga / G))


def test_unavailable_component_is_rejected(save):
    with raises_input_error("component_unavailable", actual="larger", requested="RotD50"):
        sc.read_flatfile(save(SYNTHETIC_TABLES["Joyner-Boore 1981"][0]), component="RotD50")


def build_channel(name, pga, flag="0"):
    return {"name": name, "amplitudes": [{"name": "pga", "value": pga, "units": "%g", "flag": flag}]}


def build_station(code, lon, channels, kind="seismic"):
    properties = {"station_type": kind, "vs30": 400, "channels": channels}
    return {"id": code, "geometry": {"coordinates": [lon, 0.0]}, "properties": properties}


def test_shakemap_takes_distances_from_a_dipping_rupture(save):
    km = 1 / 111.195
    ring = [[0, -0.2, 2], [0, 0.2, 2], [10 * km, 0.2, 12], [10 * km, -0.2, 12], [0, -0.2, 2]]
    rupture = {
        "metadata": {"id": "us1", "mag": 6.8, "lon": 0.05, "lat": 0, "depth": 8, "mech": "RS"},
        "features": [{"geometry": {"type": "MultiPolygon", "coordinates": [[ring]]}}],
    }
    duplicated_channels = [
        build_channel("HNE", 4),
        build_channel("HNN", 9),
        build_channel("HNZ", 50),
        build_channel("-.HNE", 1),
        build_channel("-.HNN", 1),
    ]
    stations = [
        build_station("over", 6 * km, duplicated_channels),
        build_station("foot", -20 * km, [build_channel("HN1", 1), build_channel("HN2", 90, "Outlier")]),
        build_station("felt", 0, [], "macroseismic"),
    ]
    station_list = save(
        json.dumps({"metadata": {"eventid": "us1"}, "features": stations}), "stationlist.json"
    )
    with raises_input_error("missing_rupture", event_id="us1"):
        sc.read_flatfile(station_list)
    records = sc.read_flatfile([save(json.dumps(rupture), "elsewhere/fault.json"), station_list])
    assert records["PGA"].tolist() == pytest.approx([0.06, np.nan], nan_ok=True)
    assert records.loc[0, ["dip", "ztor", "width", "rake"]].tolist() == pytest.approx(
        [45, 2, 200**0.5, 90], 1e-3
    )
    expected = [[0, 8 / 2**0.5, 6, 0], [20, np.hypot(20, 2), -20, 0]]
    np.testing.assert_allclose(records[["rjb", "rrup", "rx", "ry0"]], expected, atol=0.01)
    codes = ("felt_report", "flagged_amplitude", "several_channel_pairs")
    assert [count_history(records, code) for code in codes] == [1, 1, 1]


@pytest.mark.parametrize(
    "names",
    [
        ("ew", "ns", "ud"),
        ("HN2", "HN3", "HN1"),
        ("090", "360", "UP"),
        ("01.HNX", "01.HNY", "01.HNZ"),
        ("L", "T", "V"),
    ],
)
def test_shakemap_channel_names_and_point_sources(names, save):
    origin = {"id": "us1", "mag": 6.8, "lon": 0, "lat": 0, "depth": 8, "mech": "RS"}
    save(json.dumps({"metadata": origin, "features": []}), "rupture.json")
    clipped = [build_channel("BHE", 1), build_channel("BHN", 1)]
    feature = build_station("s", 0.3, [*clipped, *map(build_channel, names, (4, 9, 50))])
    feature["properties"]["distances"] = {"rjb": 25, "rrup": 27, "rx": 0, "ry0": 0}
    first = sc.read_flatfile(save(json.dumps({"features": [feature]}), "stationlist.json")).iloc[0]
    assert (first["PGA"], first["rjb"]) == (pytest.approx(0.06), 25)
    assert abs(first["rx"]) > 5


@pytest.fixture(scope="module")
def ridgecrest():
    return sc.read_flatfile("ridgecrest")


def test_ridgecrest_is_complete_and_masked(ridgecrest):
    assert (len(ridgecrest), ridgecrest["event_id"].nunique()) == (22_375, 131)
    assert ridgecrest.filter(regex="^(PG|SA)").shape[1] == 23
    assert ridgecrest[["SA(1.0)", "SA(5.0)", "SA(10.0)"]].isna().sum().tolist() == [718, 14_449, 19_509]
    assert ridgecrest["PGA"].max() == pytest.approx(0.5193, abs=1e-4)
    assert ridgecrest[[*PREDICTORS, *FLAGS]].notna().all(axis=None)
    assert (ridgecrest["SA(0.01)"] == ridgecrest["PGA"]).all()


@pytest.mark.parametrize(("shortest", "repaired"), [(2.0, True), (1.01, False)])
def test_short_periods_are_repaired_only_where_they_repeat_longer_ones(shortest, repaired):
    table = pd.DataFrame({"EarthquakeId": "a", "StationID": list("abcdef"), "EarthquakeMagnitude": 5.0})
    table = table.assign(RuptureDistance=20, SamplingRate=100, PGA=1, **{"SA(0.01)": shortest, "SA(0.1)": 2})
    first = sc.read_flatfile(table).iloc[0]
    assert first[["SA(0.01)", "SA(0.1)"]].tolist() == pytest.approx([0.01 if repaired else 0.0101, 0.02])
    assert ("SA" in first["derived"].split()) == repaired


@pytest.mark.parametrize("name", ["ngawest2_selected.csv", "egsim_turkiye2023.csv"])
def test_repair_reproduces_valid_spectra(name, shared):
    records = sc.read_flatfile(shared / "data/flatfiles" / name)
    for period in (0.01, 0.02, 0.03, 0.05, 0.075):
        error = np.log(
            interpolate_short_period(records["PGA"], records["SA(0.1)"], 0.1, period)
            / records[f"SA({period})"]
        )
        assert abs(error.mean()) < 0.03
        assert error.std() < 0.14


REAL_FLATFILES = {
    "ngawest2_selected.csv": (877, 851, 1.644),  # 25 are at dams or bridges, and 26 triggered late
    "ngawest2_full_header.csv": (10, 10, 0.233),
    "ngasub_interface.csv": (1401, 1397, 2.5386),
    "esm2018_semicolon.csv": (91, 91, 194.38 / G),  # 7 triggered late
    "esm_webservice.csv": (9, 9, 63.681 / G),
    "gem_global.csv": (52, 52, 48.61 / G),
    "egsim_turkiye2023.csv": (489, 489, 1.3058),
    "kaklamanos_baise.csv": (1060, 1060, 0.84014),
    "italy_ita18_pga.csv": (4776, 4776, 1204.3 / G),  # 8 duplicate another record within 15%
    "joyner_boore_1981.csv": (182, 182, 0.81),
    "shakemap_stationlist.json": (262, 260, 1.3128),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", REAL_FLATFILES)
def test_real_flatfiles(name, shared):
    records = sc.read_flatfile(shared / "data/flatfiles" / name, fill={"vs30": 400})
    assert (len(records), records["PGA"].count(), records["PGA"].max()) == pytest.approx(
        REAL_FLATFILES[name], 1e-4
    )
    assert records[[*PREDICTORS, *FLAGS]].notna().all(axis=None)
    assert "SA(90.0)" not in records
    pd.testing.assert_frame_equal(sc.read_flatfile(records), records, check_exact=True)


def test_rupture_distances_agree_with_shakemaps(shared):
    records = sc.read_flatfile(shared / "data/flatfiles/shakemap_stationlist.json")
    rupture = read_rupture(shared / "data/flatfiles/shakemap_rupture.json")
    actual = rupture.compute_predictors(records["lon"].to_numpy(), records["lat"].to_numpy())
    for name in ("rjb", "rrup", "rx"):
        # ShakeMap measures on an ellipsoid and we on a sphere: 0.2% of 470 km.
        np.testing.assert_allclose(actual[name], records[name], atol=1.0)
    assert (actual["ry0"] <= actual["rjb"]).all()


@pytest.mark.parametrize("name", ["interface", "ridgecrest"])
def test_complete_tables_pass_unaltered(name, shared):
    table = pd.read_csv(shared / f"benchmark/{name}.csv.gz", dtype={"event_id": str, "station_id": str})
    for part in (table, table.sample(102, random_state=0), table[table["mag"] >= table["mag"].median()]):
        pd.testing.assert_frame_equal(
            sc.read_flatfile(part)[table.columns], part, check_dtype=False, check_exact=True
        )


@pytest.mark.parametrize(("name", "invalid_count"), [("california", 0), ("italy", 6), ("socal", 5)])
def test_complete_tables_lose_only_invalid_rows(name, invalid_count, shared):
    table = pd.read_csv(shared / f"benchmark/{name}.csv.gz", dtype={"event_id": str, "station_id": str})
    records = sc.read_flatfile(table)
    assert len(table) - len(records) == invalid_count
    if name == "california":  # Anza 2005 is given at 35.533 N, for 33.533.
        table.loc[table["event_id"] == "3", ["hypo_lon", "hypo_lat"]] = np.nan
    pd.testing.assert_frame_equal(records[table.columns], table.loc[records.index], check_dtype=False)


def test_ridgecrest_agrees_with_the_benchmark_table(ridgecrest, shared):
    expected = pd.read_csv(shared / "benchmark/ridgecrest.csv.gz", index_col=["event_id", "station_id"])
    actual = ridgecrest.set_index(["event_id", "station_id"]).loc[expected.index]
    names = ["mag", "rjb", "rrup", "vs30", "z1pt0", "z2pt5", "PGA", "SA(1.0)"]
    np.testing.assert_allclose(actual[names], expected[names], rtol=5e-3)

"""Roles inferred from headers in other spellings and languages, and from values."""

# ruff: noqa: RUF001

import tomllib

import numpy as np
import pandas as pd
import pytest
from assertions import count_history, find_history, raises_input_error

import seismocombo as sc
from seismocombo.records.derivation.geometry import compute_distance_and_azimuth

ROLES = (
    *("event_id", "station_id", "mag", "hypo_depth", "hypo_lat", "hypo_lon"),
    *("lat", "lon", "rhypo", "vs30", "tectonic_region"),
)
HEADERS = {
    "terse": "EQID|STATID|Mww|evdp|evla|evlo|stla|stlo|R_hyp|Vs_30|TectClass",
    "axes": "evt|stn|M|Zhyp|eq_y|eq_x|slat|slon|Rhypo_km|Vs30_m_s|eq.type",
    "verbose": "Earthquake No.|Site Code|Moment Magnitude (Mw)|Focal Depth (km)|Epicentre Latitude (deg)|"
    "Epicentre Longitude (deg)|Site Latitude|Site Longitude|Hypocentral Dist. [km]|Vs,30 (m/s)|Source type",
    "levels": "id_ev|code_sta|Mag|Depth_km|Latitude|Longitude|Latitude.1|Longitude.1|HypoDist|AVS30|region",
    "spanish": "Código del sismo|Estación|Magnitud|Profundidad (km)|Latitud sismo|Longitud sismo|"
    "Latitud estación|Longitud estación|Distancia hipocentral|Vs30|Tipo de sismo",
    "italian": "ID evento|Codice stazione|Magnitudo|Profondità|Lat epicentro|Lon epicentro|Lat stazione|"
    "Lon stazione|Distanza ipocentrale (km)|Vs30|Regime tettonico",
    "german": "Ereignis|Stationsname|Momentenmagnitude|Herdtiefe|Breite Epizentrum|Länge Epizentrum|"
    "Stationsbreite|Stationslänge|Hypozentraldistanz|Vs30|Typ",
    "turkish": "Deprem No|İstasyon Kodu|Büyüklük|Derinlik (km)|Deprem Enlemi|Deprem Boylamı|İstasyon Enlemi|"
    "İstasyon Boylamı|Odak uzaklığı|Vs30|Tektonik",
    "japanese": "地震番号|観測点コード|マグニチュード|震源深さ|震央緯度|"
    "震央経度|観測点緯度|観測点経度|震源距離|AVS30|地震種別",
    "russian": "Событие|Код станции|Магнитуда|Глубина очага, km|Широта эпицентра|Долгота эпицентра|"
    "Широта станции|Долгота станции|Гипоцентральное расстояние|Vs30|Тип",
}


@pytest.fixture(scope="module")
def table():
    """240 records of 20 earthquakes at 30 stations, whose coordinates and depths give Rhypo."""
    rng = np.random.default_rng(0)
    event = np.repeat(np.arange(20), 12)
    station = np.concatenate([rng.permutation(30)[:12] for _ in range(20)])
    table = pd.DataFrame(
        {
            "event_id": np.char.add("e", event.astype(str)),
            "station_id": np.char.add("ST", station.astype(str)),
            "mag": rng.choice([4.5, 5.0, 5.5, 6.0], 20)[event],
            "hypo_depth": rng.uniform(5, 60, 20).round(1)[event],
            "hypo_lat": rng.uniform(38, 39, 20).round(3)[event],
            "hypo_lon": rng.uniform(21, 23, 20).round(3)[event],
            "lat": rng.uniform(38, 39, 30).round(3)[station],
            "lon": rng.uniform(21, 23, 30).round(3)[station],
            "vs30": rng.uniform(200, 900, 30).round()[station],
            "tectonic_region": np.array(["Shallow crustal", "Slab"])[event % 2],
        }
    )
    repi, _ = compute_distance_and_azimuth(*table[["hypo_lon", "hypo_lat", "lon", "lat"]].to_numpy().T)
    rhypo = np.hypot(repi, table["hypo_depth"]).round(1)
    pga = np.exp(table["mag"] - 5 + rng.normal(0, 0.3, 240)) / rhypo
    return table.assign(rhypo=rhypo, PGA=pga, **{"SA(3.0)": pga / 20})


def assert_same_records(records, expected):
    pd.testing.assert_frame_equal(records[expected.columns], expected, check_column_type=False)


@pytest.fixture(scope="module")
def standard_table(table):
    return table.drop(columns="tectonic_region")


def get_candidates(table, **options):
    """Return the headers by role for which reading `table` is refused."""
    with raises_input_error("ambiguous_columns") as raised:
        sc.read_flatfile(table, **options)
    return raised.value.values["candidates"]


@pytest.mark.parametrize("language", HEADERS)
def test_headers_are_read_in_other_spellings_and_languages(language, table, save):
    headers = dict(zip(ROLES, HEADERS[language].split("|"), strict=True))
    records = sc.read_flatfile(save(table.rename(columns=headers).to_csv(index=False)))
    assert_same_records(records, sc.read_flatfile(table))
    reported = [event["values"]["columns"] for event in find_history(records, "roles_inferred")]
    assert any(columns.get("station_id") == headers["station_id"] for columns in reported)


def test_values_identify_columns_with_meaningless_headers(table):
    roles = [role for role in ROLES if role not in ("mag", "rhypo", "vs30")]
    headers = {role: f"col{number}" for number, role in enumerate(roles)}
    records = sc.read_flatfile(table.rename(columns=headers).iloc[:, ::-1])
    assert_same_records(records, sc.read_flatfile(table))
    assert find_history(records, "roles_inferred", evidence="values")[0]["values"]["columns"] == headers


def test_bare_coordinates_that_are_constant_within_earthquakes_are_the_epicentre(table):
    headers = {"hypo_lat": "lat", "hypo_lon": "lon", "lat": "sta_lat", "lon": "sta_lon"}
    assert_same_records(sc.read_flatfile(table.rename(columns=headers)), sc.read_flatfile(table))


@pytest.mark.parametrize("header", ["H", "syvyyttä", "depth_ISC", "x3"])
def test_a_plausible_depth_is_refused_until_it_is_settled(header, table):
    table = table.drop(columns=["lat", "lon"]).rename(columns={"hypo_depth": header})
    assert get_candidates(table) == {"hypo_depth": [header]}
    assert sc.read_flatfile(table, columns={"hypo_depth": header})["hypo_depth"].equals(table[header])
    derived = sc.read_flatfile(table, columns={"hypo_depth": None})
    assert derived["derived"].str.contains("hypo_depth").all()
    pd.testing.assert_frame_equal(sc.read_flatfile(derived.copy()), derived)


def test_depths_with_a_unit_in_each_cell_are_not_passed_over(table):
    depths = table["hypo_depth"].astype(str) + " km"
    assert get_candidates(table.drop(columns="hypo_depth").assign(Tiefe=depths)) == {"hypo_depth": ["Tiefe"]}


def test_a_declined_standard_header_stays_unread_in_a_second_read(table, save):
    records = sc.read_flatfile(table.assign(sensor_depth=100), columns={"sensor_depth": None})
    assert len(sc.read_flatfile(save(records.to_csv(index=False)))) == len(table)


def test_each_plausible_role_is_named_in_one_refusal(table):
    station_depths = table["station_id"].map({"ST1": 100.0}).fillna(0)
    table = table.assign(tectonic_region=table["tectonic_region"].str.len(), fc=table["PGA"] + 0.1)
    table = table.rename(columns={"tectonic_region": "EQ_type"}).assign(depth=station_depths)
    assert get_candidates(table) == {
        "tectonic_region": ["EQ_type"],
        "sensor_depth": ["depth"],
        "highpass": ["fc"],
    }


@pytest.mark.parametrize(
    ("header", "labels"), [("location", ["surface", "Downhole"]), ("is_borehole", [0, 1])]
)
def test_a_column_that_marks_boreholes_is_refused_until_it_is_used(header, labels, table):
    table = table.assign(**{header: np.array(labels)[(table["station_id"] == "ST1").astype(int)]})
    assert get_candidates(table) == {"sensor_depth": [header]}
    records = sc.read_flatfile(table, columns={"sensor_depth": None}, where=f"{header} == {labels[0]!r}")
    assert set(records["station_id"]) == set(table["station_id"]) - {"ST1"}


def test_columns_that_disagree_are_refused_and_those_that_agree_fill_gaps(table):
    depths = table["hypo_depth"]
    assert get_candidates(table.assign(Profondeur=depths + 9)) == {"hypo_depth": ["hypo_depth", "Profondeur"]}
    assert len(sc.read_flatfile(table.assign(Profondeur=depths + 9), columns={"hypo_depth": "hypo_depth"}))
    with_gaps = table.assign(hypo_depth=depths.mask(table.index < 24), Profondeur=depths)
    assert sc.read_flatfile(with_gaps)["hypo_depth"].equals(depths)


def test_mw_outranks_a_magnitude_of_unstated_type_which_fills_its_gaps(table):
    moment = (table["mag"] + 0.6).mask(table.index < 12)
    records = sc.read_flatfile(table.assign(Mw=moment, mag_type="ML"))
    assert records["mag"].equals(moment.fillna(table["mag"]))
    assert records["mag_type"].tolist() == ["ML"] * 12 + ["Mw"] * 228
    assert find_history(records, "magnitudes_disagree", header="Mw", other="mag")
    assert get_candidates(table.assign(Mw_GCMT=moment)) == {"mag": ["mag", "Mw_GCMT"]}
    assert get_candidates(table.rename(columns={"mag": "ML"})) == {"mag_proxy": ["ML"]}


@pytest.mark.parametrize(
    "columns",
    [
        {"fmin (Hz)": 0.5},
        {"Max. usable period": 2.0},
        {"High-pass period": 2.5},
        {"flc_EW": 0.1, "flc_NS": 0.4, "flc_UD": 5.0},
        {"LUF_H1": 0.1, "LUF_H2": 0.5},
    ],
)
def test_usable_band_is_inferred(columns, table):
    records = sc.read_flatfile(table.assign(**columns))
    assert (set(records["longest_period"]), records["SA(3.0)"].count()) == ({2.0}, 0)


def test_ordinary_extra_columns_are_kept_without_a_refusal(table):
    rng = np.random.default_rng(1)
    event, station = pd.factorize(table["event_id"])[0], pd.factorize(table["station_id"])[0]
    by_event = ("stress_drop", "event_term", "inter_event", "centroid_depth_error", "n_records", "fold")
    by_station = ("elevation", "station_term", "basin_depth", "dist_coast", "kappa")
    extras = pd.DataFrame(
        {name: rng.uniform(1, 90, 20)[event] for name in by_event}
        | {name: rng.uniform(1, 900, 30)[station] for name in by_station}
        | {name: rng.uniform(0, 90, 240) for name in ("snr", "azimuth", "foo", "x", 7)}
    ).assign(
        site=np.array(["rock", "soil"])[station % 2],
        event_type=np.array(["mainshock", "aftershock"])[event % 2],
        status="active",
        notes=[["a list"]] * 240,
        is_checked=True,
        log_rhypo=np.log(table["rhypo"]),
        R=table["rhypo"],
    )
    minimal = table[["event_id", "mag", "rhypo", "PGA", "SA(3.0)"]]
    records = sc.read_flatfile(minimal.join(extras))
    assert_same_records(records, sc.read_flatfile(minimal))
    assert set(extras.columns) <= set(records.columns)


def test_written_map_reproduces_the_table_and_leaves_ambiguities_open(table, save, run_cli, tmp_path):
    headers = dict(zip(ROLES, HEADERS["spanish"].split("|"), strict=True))
    table = table.rename(columns=headers).assign(fc=table["PGA"] + 0.3, observador='A "B"')
    path, map_path = save(table.to_csv(index=False)), tmp_path / "map.toml"
    exit_code, stdout, stderr = run_cli("ingest", path, "--write-map", map_path, "--fill", "rake=90")
    assert (exit_code, stdout, "'fc' may hold highpass" in stderr) == (0, "", True)
    text = map_path.read_text(encoding="utf-8")
    assert headers.items() <= tomllib.loads(text)["columns"].items()
    assert '"observador"' in text
    assert run_cli("ingest", path, "--map", map_path)[0] == 2
    assert run_cli("ingest", path, "--column", "highpass=")[0] == 0
    map_path.write_text(text.replace('# highpass = "fc"', 'highpass = "fc"'), encoding="utf-8")
    expected = sc.read_flatfile(path, columns={"highpass": "fc"}, fill={"rake": 90})
    assert_same_records(sc.read_flatfile(path, map_file=map_path), expected)


@pytest.mark.parametrize(
    ("column", "cell", "code"),
    [
        ("mag", "about 5", "not_a_number"),
        ("vs30", -1, "out_of_range"),
        ("event_id", None, "blank_value"),
        ("tectonic_region", "subduction", "unknown_code"),
        ("PGA", np.inf, "not_finite"),
    ],
)
def test_a_few_unusable_rows_are_dropped_and_many_are_refused(column, cell, code, table):
    table = table.astype({column: object})
    table.loc[[3, 100], column] = cell
    records = sc.read_flatfile(table)
    assert records.index.equals(table.index.drop([3, 100]))
    assert count_history(records, "unusable_row") == 2
    table.loc[:20, column] = cell
    with raises_input_error(code):
        sc.read_flatfile(table)


def test_a_few_ragged_rows_are_dropped_and_many_are_refused(table, save):
    text = table.to_csv(index=False)
    records = sc.read_flatfile(save(text.replace("\ne7,", "\ne7,7,", 2)))
    assert (len(records), find_history(records, "ragged_row", row=86)[0]["count"]) == (238, 2)
    with raises_input_error("ragged_row", row=86):
        sc.read_flatfile(save(text.replace("\ne7,", "\ne7,7,")))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["esm_webservice.csv", "gem_global.csv", "ngawest2_full_header.csv"])
def test_written_map_of_a_format_reproduces_its_table(name, shared, run_cli, tmp_path):
    path = shared / "data/flatfiles" / name
    assert run_cli("ingest", path, "--write-map", tmp_path / "map.toml")[0] == 0
    assert_same_records(sc.read_flatfile(path, map_file=tmp_path / "map.toml"), sc.read_flatfile(path))


def test_a_negative_vs30_is_not_taken_for_another_unit(table):
    with raises_input_error("out_of_range", column="vs30", value=-1):
        sc.read_flatfile(table.assign(vs30=-1))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "headers"),
    [
        ("socal_ngawest2.csv.gz", "event_id station_id hypo_depth hypo_lat hypo_lon lat lon"),
        (
            "italy_ita18_pga.csv",
            "EQID STATID - ev_latitude ev_longitude st_latitude st_longitude",
        ),
        (
            "ngawest2_selected.csv",
            "-|Station Sequence Number|Hypocenter Depth (km)|Hypocenter Latitude (deg)|"
            "Hypocenter Longitude (deg)|Station Latitude|Station Longitude",
        ),
    ],
)
def test_real_flatfiles_are_read_with_translated_headers(name, headers, shared):
    # NGA-West2's other columns for a station would serve as well as the translated one.
    source = pd.read_csv(shared / "data/flatfiles" / name)
    source = source.drop(columns=["Station Name", "Station ID  No."], errors="ignore")
    expected = sc.read_flatfile(source)
    roles = [role for role in ROLES if role != "mag"][:7]
    original = dict(zip(roles, headers.split("|" if "|" in headers else None), strict=True))
    for language in ("spanish", "japanese"):
        translated = dict(zip(ROLES, HEADERS[language].split("|"), strict=True))
        renamed = source.rename(columns={header: translated[role] for role, header in original.items()})
        assert_same_records(sc.read_flatfile(renamed), expected)


@pytest.mark.parametrize("codes", [(0, 1), ("A", "B")])
def test_codes_that_sort_earthquakes_by_depth_may_be_the_tectonic_region(standard_table, codes):
    coded = standard_table.assign(X7=np.where(standard_table["hypo_depth"] > 25, *codes))
    assert get_candidates(coded) == {"tectonic_region": ["X7"]}
    shallow = coded.assign(hypo_depth=coded["hypo_depth"] / 4).drop(columns="rhypo")
    assert "tectonic_region" not in sc.read_flatfile(shallow)


@pytest.mark.parametrize("header", ["X7", "Periyot siniri"])
@pytest.mark.parametrize("is_picked", [True, False])
def test_a_usable_period_is_noticed_under_any_header(standard_table, header, is_picked):
    rng = np.random.default_rng(1)
    automatic = np.exp(standard_table["mag"] - 3.5 + rng.normal(0, 0.7, 240))
    periods = 0.8 / rng.choice([0.05, 0.1, 0.2, 0.4], 240) if is_picked else automatic
    assert get_candidates(standard_table.assign(**{header: periods})) == {"longest_period": [header]}


def test_an_intensity_is_not_taken_for_a_usable_period(standard_table):
    assert "X7" in sc.read_flatfile(standard_table.assign(X7=standard_table["PGA"] * 100))


def test_one_rupture_distance_is_not_derived_beside_an_unnamed_column_that_holds_it(standard_table):
    rjb = 0.7 * standard_table["rhypo"]
    assert get_candidates(standard_table.assign(rrup=rjb + 3, X7=rjb)) == {"rjb": ["X7"]}
    assert get_candidates(standard_table.assign(rjb=rjb, X7=rjb + 3)) == {"rrup": ["X7"]}


def test_a_word_inside_an_unknown_suffix_does_not_hide_a_role(standard_table):
    suffixed = standard_table.assign(**{"Rake.CCLD": 90.0, "Rjb.CCLD": 0.7 * standard_table["rhypo"]})
    assert get_candidates(suffixed) == {"rjb": ["Rjb.CCLD"], "rake": ["Rake.CCLD"]}


def test_a_moment_magnitude_with_text_in_it_is_not_passed_over_for_another(standard_table):
    dirty = standard_table.assign(Mw=(standard_table["mag"] + 1).astype(str) + " (est.)")
    assert get_candidates(dirty.rename(columns={"mag": "Mag"})) == {"mag": ["Mag", "Mw"]}


def test_a_row_of_units_may_repeat_those_of_the_headers(tmp_path):
    path = tmp_path / "records.csv"
    path.write_text("event_id,mag,Rrup (km),PGA (gal)\n-,-,km,gal\nq1,6.0,20.5,98.1\n")
    assert sc.read_flatfile(path)["PGA"].item() == pytest.approx(0.1, rel=1e-3)


@pytest.mark.parametrize(
    ("header", "imt"),
    [
        ("Sa 3 s", "SA(3.0)"),
        ("PEAK_ACC_G", "PGA"),
        ("Accélération maximale (g)", "PGA"),
        ("最大加速度", "PGA"),
    ],
)
def test_an_intensity_is_read_under_another_spelling(standard_table, header, imt):
    assert sc.read_flatfile(standard_table.rename(columns={imt: header}))[imt].equals(standard_table[imt])

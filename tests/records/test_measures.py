"""Optional measures, verticals and V/H in flatfiles."""

import numpy as np
import pandas as pd
import pytest
from assertions import count_history, raises_input_error

import seismocombo as sc
from seismocombo.core.imts import get_imt_type

BASE = pd.DataFrame(
    {
        "event_id": list("aabb"),
        "station_id": list("wxyz"),
        "mag": [6, 6, 5, 5],
        "rjb": [10, 30, 12, 40],
        "vs30": 400,
    }
)
PGA = np.array([0.2, 0.08, 0.06, 0.02])


def test_esm_gives_every_measure_and_component():
    esm = BASE.rename(columns={"station_id": "station_code", "mag": "Mw", "rjb": "epi_dist"}).assign(
        **{"ev_depth_km": 9, "rotD50_pga": PGA * 980.665, "W_pga": -PGA * 490.3325},
        **{"rotD50_T2_000": 20.0, "W_T2_000": 8.0, "U_hp": 0.1, "V_hp": 0.1, "W_hp": [0.1, 0.1, 0.1, 0.5]},
        **{"rotD50_ia": 30.0, "rotD50_CAV": 98.0665, "rotD50_T90": 12.0, "rotD50_pgd": 2.0},
    )
    horizontal, vertical, ratio = (
        sc.read_flatfile(esm, component=name) for name in (None, "vertical", "V/H")
    )
    np.testing.assert_allclose(horizontal[["IA", "CAV", "RSD595", "PGD"]], [[0.3, 0.1, 12, 2]] * 4)
    np.testing.assert_allclose(vertical["PGA"], PGA / 2)
    np.testing.assert_allclose(ratio[["PGA", "SA(2.0)"]].T, [[0.5] * 4, [0.4, 0.4, 0.4, np.nan]])
    # Each component has its own filter.
    assert [table["SA(2.0)"].count() for table in (horizontal, vertical)] == [4, 3]
    assert "IA" not in vertical and "IA" not in ratio


@pytest.mark.parametrize("component", ["vertical", "V/H"])
def test_plain_columns_are_what_the_component_declares_and_stay_so(component, tmp_path):
    records = sc.read_flatfile(BASE.assign(PGA=PGA * 3), component=component)
    assert count_history(records, "component_assumed") == 4
    records.to_csv(tmp_path / "records.csv", index=False)
    for source in (records, tmp_path / "records.csv"):
        assert sc.read_flatfile(source)["component"].tolist() == [component] * 4
    with raises_input_error("no_horizontal_records"):
        sc.read_flatfile(records, component="RotD50")
    with raises_input_error("mixed_components"):
        sc.read_flatfile([records, BASE.assign(PGA=PGA)])


def test_a_horizontal_column_never_stands_in_for_a_vertical():
    table = BASE.assign(PGA=PGA, PGV=PGA * 80, PGA_V=PGA / 2)
    np.testing.assert_allclose(sc.read_flatfile(table)["PGA"], PGA)
    for component, expected in {"vertical": PGA / 2, "V/H": 0.5}.items():
        records = sc.read_flatfile(table, component=component)
        np.testing.assert_allclose(records["PGA"], expected)
        assert "PGV" not in records
    unclear = table.rename(columns={"PGA_V": "PGA_V_corrected"})
    with raises_input_error("unread_vertical", header="PGA_V_corrected"):
        sc.read_flatfile(unclear, component="vertical")
    named = sc.read_flatfile(unclear, component="vertical", columns={"PGA_vertical": "PGA_V_corrected"})
    np.testing.assert_allclose(named["PGA"], PGA / 2)
    with raises_input_error("component_unavailable"):
        sc.read_flatfile(BASE.assign(PGA_RotD50=PGA), component="vertical")


def test_rows_are_selected_by_their_component():
    table = BASE.assign(PGA=PGA, component=["Z", "RotD50", "UD", "RotD50"])
    records = sc.read_flatfile(table, component="vertical")
    np.testing.assert_allclose(records["PGA"], PGA[::2])
    assert count_history(records, "other_motion_row") == 2


@pytest.mark.parametrize(
    ("header", "imt", "factor"),
    [
        ("CAV (g-sec)", "CAV", 1),
        ("CAV_cm_s", "CAV", 1 / 980.665),
        ("Arias Intensity (cm/s)", "IA", 0.01),
        ("D5-95 (s)", "RSD595", 1),
        ("Ds575", "RSD575", 1),
        ("PGD (m)", "PGD", 100),
    ],
)
def test_headers_and_their_units_are_recognised(header, imt, factor):
    np.testing.assert_allclose(sc.read_flatfile(BASE.assign(PGA=PGA, **{header: PGA}))[imt], PGA * factor)


@pytest.mark.parametrize(
    "columns",
    [
        {"IA": ["yes", "no", "no", "yes"]},
        {"CAV": [900, 400, 300, 100]},
        {"CAV": [0.5, 0.2, 0.1, 1e4]},
        {"PGD": [-3, -1, -0.2, 0.1]},
        {"PGD_max": PGA},
        {"IA_h1": PGA, "IA_h2": PGA},
    ],
)
@pytest.mark.parametrize("component", [None, "geometric_mean"])
def test_an_optional_column_never_changes_the_spectrum(columns, component):
    records = sc.read_flatfile(BASE.assign(PGA=PGA, **columns), component=component)
    np.testing.assert_allclose(records["PGA"], PGA)
    assert set(records["component"]) == {component or "RotD50"}


@pytest.mark.parametrize("name", ["gem_global.csv", "esm2018_semicolon.csv", "esm_webservice.csv"])
def test_published_tables_agree_with_their_pga(shared, name):
    records = sc.read_flatfile(shared / "data" / "flatfiles" / name)
    for imt in ("IA", "CAV"):
        expected = get_imt_type(imt).estimate_ln_value(np.log(records["PGA"]), records["mag"])
        assert abs((np.log(records[imt]) - expected).median()) < np.log(3)

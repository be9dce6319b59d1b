"""User-defined columns and units, duplicates, merging and selection."""

import numpy as np
import pandas as pd
import pytest
from assertions import count_history, raises_input_error

import seismocombo as sc
from seismocombo.core.errors import suggest_names
from seismocombo.records import select_records

G = 980.665


@pytest.fixture
def table():
    return pd.DataFrame(
        {
            "event_id": [1, 1, 2, 2, 3, 3],
            "station_id": list("ababab"),
            "event_time": np.repeat(["2019-07-04 18:00", "2019-07-06 03:00", "2020-06-04 01:00"], 2),
            "mag": [4.0, 4.0, 5.0, 5.0, 7.0, 7.0],
            "rrup": [20.0, 120, 20, 190, 30, 250],
            "vs30": [300.0, 700] * 3,
            "PGA": [0.02, 0.001, 0.08, 0.002, 0.3, 0.02],
        }
    )


def test_columns_units_and_patterns(table, save):
    user_table = table.rename(columns={"mag": "size"}).drop(columns="PGA")
    user_table = user_table.assign(ew=-40.0, ns=90.0, psa_5Hz=2.0, **{"psa_0.5Hz": 0.1})
    columns = {"MAG": "size", "PGA_h1": "ew", "PGA_h2": "ns", "SA": "psa_{frequency}Hz"}
    records = sc.read_flatfile(user_table, columns=columns, units={"PGA": "gal", "SA": "m/s^2"})
    assert records.loc[0, ["mag", "PGA", "SA(0.2)", "SA(2.0)"]].tolist() == pytest.approx(
        [4, 60 / G, 200 / G, 10 / G]
    )
    lines = "\n".join(f'{name} = "{header}"' for name, header in columns.items())
    map_file = save(f'[columns]\n{lines}\n[units]\nPGA = "gal"\nSA = "m/s2"\n', "map.toml", "utf-8-sig")
    pd.testing.assert_frame_equal(sc.read_flatfile(user_table, map_file=map_file), records)


@pytest.mark.parametrize(
    ("header", "factor"),
    [("PGA (cm/s2)", G), ("pga [cm/s²]", G), ("PGA_gal", G), ("PGA (%g)", 100), ("PGA m/s/s", G / 100)],
)
def test_units_in_headers(header, factor, table):
    records = sc.read_flatfile(table.assign(PGA=table["PGA"] * factor).rename(columns={"PGA": header}))
    np.testing.assert_allclose(records["PGA"], table["PGA"])


def test_logarithms_are_rejected_unless_declared(table):
    logs = table.assign(PGA=np.log(table["PGA"]))
    with raises_input_error("negative_intensities", imt="PGA"):
        sc.read_flatfile(logs)
    np.testing.assert_allclose(sc.read_flatfile(logs, units={"PGA": "ln g"})["PGA"], table["PGA"])


@pytest.mark.parametrize(
    ("column", "values", "unit", "likely_unit"),
    [
        ("PGA", [20, 1, 80, 2, 300, 20], "cm/s2", "cm/s2 or %g"),
        ("rrup", [2e3, 12e3, 2e3, 19e3, 3e3, 15e3], "m", "m (metres)"),
        ("rrup", [2e4, 12e4, 2e4, 19e4, 3e4, 25e4], "m", "m (metres)"),
        ("z1pt0", [0.45, 0.06] * 3, "km", "km"),
        ("z2pt5", [1700, 660] * 3, "m", "m (metres)"),
        ("vs30", [0.3, 0.7] * 3, "km/s", "km/s"),
    ],
)
def test_wrong_units_are_rejected_with_the_likely_unit(column, values, unit, likely_unit, table):
    with raises_input_error("wrong_unit", column=column, likely_unit=likely_unit):
        sc.read_flatfile(table.assign(**{column: values}))
    assert len(sc.read_flatfile(table.assign(**{column: values}), units={column: unit})) == 6


def test_single_rows_do_not_decide_units(table):
    table.loc[0, ["PGA", "rrup"]] = 4.0, 2500
    records = sc.read_flatfile(table.assign(z1pt0=[1, 60, 450, 60, 450, 60]))
    assert records.loc[0, ["PGA", "rrup", "z1pt0"]].tolist() == [4, 2500, 1]


@pytest.mark.parametrize(
    ("arguments", "code", "values"),
    [
        (
            {"columns": {"mag": "magg"}},
            "unknown_header",
            {"header": "magg", "hint": suggest_names("magg", ["mag"])},
        ),
        ({"columns": {"magnitud": "mag"}}, "unknown_column", {"column": "magnitud"}),
        ({"columns": {"SA": "T1"}}, "invalid_spectral_pattern", {"pattern": "T1"}),
        ({"units": {"PGA": "km"}}, "unknown_unit", {"column": "PGA"}),
        ({"fill": {"z1pt0": "deep"}}, "not_a_number", {"header": "z1pt0"}),
    ],
)
def test_invalid_arguments_are_rejected(arguments, code, values, table):
    with raises_input_error(code, **values):
        sc.read_flatfile(table, **arguments)


def test_identical_rows_are_dropped_and_shared_event_station_pairs_counted(table):
    records = sc.read_flatfile(pd.concat([table, table[:2], table[:1].assign(PGA=0.05)]))
    assert (
        len(records),
        count_history(records, "identical_rows"),
        count_history(records, "same_event_and_station"),
    ) == (7, 2, 1)


def test_rows_that_differ_in_an_omitted_column_survive_a_second_read(save):
    records = sc.read_flatfile(save("rownames,event,mag,station,dist,accel\n1,1,7,,12,0.3\n2,1,7,,12,0.3\n"))
    assert len(sc.read_flatfile(records)) == 2


def test_vertical_rows_are_dropped_and_disagreeing_distances_kept(table):
    records = sc.read_flatfile(table.assign(component=["Z", *["geomean"] * 5], rjb=table["rrup"] + 2))
    assert count_history(records, "vertical_row") == 1
    assert count_history(records, "inconsistent_distances", longer="rrup", shorter="rjb") == 5
    assert (records["rjb"] == records["rrup"] + 2).all()
    assert set(records["component"]) == {"geometric_mean"}


def test_missing_vs30_is_logged_or_filled(table):
    table.loc[0, "vs30"] = -999
    assert count_history(sc.read_flatfile(table), "underivable_predictor", column="vs30") == 1
    records = sc.read_flatfile(table, fill={"vs30": 555})
    assert records["vs30"].tolist() == [555, 700, 300, 700, 300, 700]
    assert records["derived"].str.contains(r"\bvs30\b").tolist() == [True] + [False] * 5


def test_reading_is_idempotent_and_does_not_modify_its_input(table):
    before = table.copy()
    records = sc.read_flatfile(table)
    pd.testing.assert_frame_equal(table, before)
    assert not table.attrs
    for part in (records, records.iloc[[4, 1]]):
        reread = sc.read_flatfile(part)
        pd.testing.assert_frame_equal(reread, part, check_exact=True)
        assert reread.attrs == records.attrs


def test_merging_prefixes_colliding_event_ids(table, tmp_path):
    table.to_csv(tmp_path / "north.csv", index=False)
    other = table.assign(station_id=list("cdcdcd"))
    other.loc[other["event_id"] == 3, "event_time"] = "2001-01-01 00:00"
    other.to_csv(tmp_path / "south.csv", index=False)
    merged = sc.read_flatfile([tmp_path / "north.csv", tmp_path / "south.csv", tmp_path / "north.csv"])
    assert merged["event_id"].value_counts().to_dict() == {"1": 4, "2": 4, "north:3": 2, "south:3": 2}
    undated = sc.read_flatfile([source.drop(columns="event_time") for source in (table, other)])
    assert undated["event_id"].nunique() == 6


@pytest.mark.parametrize(
    ("filters", "rows"),
    [
        ({"mag": (5, None)}, [2, 3, 4, 5]),
        ({"distance": (None, 30), "vs30": (200, 400)}, [0, 2, 4]),
        ({"dates": ("2019-07-05", "2019-07-06")}, [2, 3]),
        ({"dates": (None, "2019")}, [0, 1, 2, 3]),
        ({"events": ["1", "3"], "exclude_events": ["1"]}, [4, 5]),
        ({"distance_cut": {4: 100, 6: 300}}, [0, 2, 3, 4, 5]),
        ({"where": "rrup <= interp(mag, [4, 6], [100, 200])"}, [0, 2, 4]),
        ({"where": ["4 < MAG <= 7 & pga > 0.01", "event_id not in [3]"]}, [2]),
        ({"where": "event_time >= '2020-01-01' OR station_id = 'a'"}, [0, 2, 4, 5]),
        ({"where": "rjb < 25 and not backarc"}, [0, 2]),
    ],
)
def test_selection_counts_each_filter(filters, rows, table):
    selected = select_records(sc.read_flatfile(table), **filters)
    assert selected.index.tolist() == rows
    assert count_history(selected, "filter_applied") == 6 - len(rows)


@pytest.mark.parametrize(
    ("condition", "code", "values"),
    [
        ("magg > 5", "invalid_condition", {"cause": "unknown_column"}),
        ("mag >", "invalid_condition", {"cause": "SyntaxError"}),
        ("mag + 1", "invalid_condition", {"cause": "not_boolean"}),
        ("mag.sum() > 1", "invalid_condition", {"cause": "unsupported_syntax"}),
        ("open('x') == 1", "invalid_condition", {"cause": "unsupported_syntax"}),
        ("mag > 9", "empty_selection", {}),
    ],
)
def test_invalid_conditions_are_rejected(condition, code, values, table):
    with raises_input_error(code, **values):
        sc.read_flatfile(table, where=condition)


def test_error_message_suggests_a_column_for_a_misspelt_condition(table):
    with pytest.raises(sc.InputError, match="Did you mean mag"):
        sc.read_flatfile(table, where="magg > 5")

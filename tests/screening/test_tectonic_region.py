"""The pool matches the records' tectonic setting, and records of other settings are never fitted with it."""

import numpy as np
import pandas as pd
import pytest
from assertions import count_history, raises_input_error

import seismocombo as sc
from seismocombo.core.columns import COORDINATES
from seismocombo.screening.preparation import prepare_study
from seismocombo.study.scenario_grid import find_pool_tectonic_region


def build_table(**columns):
    """Build twenty earthquakes of two records each, with `columns` overriding the defaults."""
    events = pd.DataFrame({"event_id": range(20), "mag": 7.0, "hypo_depth": 25.0} | columns)
    records = pd.concat([events.assign(repi=80.0), events.assign(repi=150.0)], ignore_index=True)
    return records.assign(vs30=400, PGA=0.05)


@pytest.mark.parametrize(
    ("stated", "region"),
    [
        ({}, "Active Shallow Crust"),
        ({"tectonic_region": "stable"}, "Stable Shallow Crust"),
        ({"tectonic_region": ["interface"] * 15 + [None] * 5}, "Subduction Interface"),
        ({"tectonic_region": "slab"}, "Subduction IntraSlab"),
    ],
)
def test_the_default_pool_matches_the_stated_region(stated, region):
    study = prepare_study(build_table(**stated))
    assert (find_pool_tectonic_region(study.pool), len(study.records)) == (region, 40)


@pytest.mark.parametrize(
    ("columns", "pool", "code", "values"),
    [
        ({"hypo_depth": [185] + [10] * 19}, "BooreEtAl2014", "too_deep_for_region", {"limit": 50}),
        ({"mag": [9.0] + [7.0] * 19}, "BooreEtAl2014", "too_large_for_region", {"limit": 8.5}),
        ({"tectonic_region": ["slab"] + [None] * 19}, None, "other_region", {"stated_region": "slab"}),
        (
            {"tectonic_region": ["crust"] + ["interface"] * 19},
            None,
            "other_region",
            {"stated_region": "crust"},
        ),
        ({"hypo_depth": [120] + [25] * 19}, "ParkerEtAl2020SInter", "too_deep_for_region", {"limit": 70}),
        ({"hypo_depth": [5] + [60] * 19}, "ParkerEtAl2020SSlab", "too_shallow_for_region", {"limit": 20}),
    ],
)
def test_a_few_records_of_other_regions_are_dropped_and_counted(columns, pool, code, values):
    study = prepare_study(build_table(**columns), pool, confirm_units=True)
    dropped = [event for event in study.records.attrs["history"] if event["step"] == "dropped"]
    assert (len(dropped), count_history(dropped, code, **values)) == (1, 2)
    assert study.records["record"].tolist() == [row for row in range(40) if row % 20]


@pytest.mark.parametrize(
    ("columns", "pool", "hint_code", "text"),
    [
        (
            {"hypo_depth": 185},
            None,
            "state_region",
            "40 are deeper than 50 km.*tectonic_region.*subduction-inslab",
        ),
        (
            {"tectonic_region": "interface"},
            "active-crust",
            "use_default_pool",
            "Leave out -c.*subduction-interface",
        ),
        (
            {"tectonic_region": ["slab"] * 8 + ["crust"] * 12},
            None,
            "select_one_region",
            "--where \"tectonic_region == 'crust'\"",
        ),
    ],
)
def test_many_records_of_other_regions_are_rejected_with_a_hint(columns, pool, hint_code, text):
    with raises_input_error("tectonic_region_mismatch") as raised:
        prepare_study(build_table(**columns), pool)
    assert raised.value.values["hint"].code == hint_code
    raised.match(text)


def test_a_mixed_or_undeclared_pool_serves_the_records_region():
    @sc.gmpe(imts="PGA")
    def local(mag, rrup):
        return 0.6 + 0.6 * (mag - 6) - np.log(np.hypot(rrup, 6))

    for pool in (local, ["BooreEtAl2014", "ChiouYoungs2014", "ParkerEtAl2020SInter"]):
        study = prepare_study(build_table(tectonic_region="interface"), pool)
        assert {candidate.tectonic_region for candidate in study.pool} == {"Subduction Interface"}


@pytest.mark.parametrize(
    ("setting", "pool"), [("interface", "KuehnEtAl2020SInter"), ("slab", "KuehnEtAl2020SSlab")]
)
def test_the_pool_gives_its_geometry_to_records_that_name_no_setting(setting, pool, run_cli, tmp_path):
    records = build_table(mag=np.linspace(6, 8.4, 20), hypo_depth=40).rename(columns={"PGA": "PGA (g)"})
    columns = ["rake", "dip", "width", "ztor", "rx", "ry0", "rjb", "rrup", "rhypo"]
    expected = sc.read_flatfile(records.assign(tectonic_region=setting))[columns]
    records.to_csv(tmp_path / "raw.csv", index=False)
    run_cli("ingest", tmp_path / "raw.csv", "-o", tmp_path / "ingested.csv")
    for source in (records, tmp_path / "ingested.csv"):
        np.testing.assert_allclose(prepare_study(source, pool).records[columns], expected, atol=1e-6)
    model = sc.combine(records, pool)
    as_read, as_given = (model.predict(values).ln_median for values in (sc.read_flatfile(records), records))
    np.testing.assert_allclose(as_read, as_given)


def test_values_stated_or_changed_by_the_user_are_not_derived_again():
    records = sc.read_flatfile(build_table().drop(columns="hypo_depth"), fill={"hypo_depth": 33, "dip": 12})
    study = prepare_study(records.assign(width=55.0), "KuehnEtAl2020SInter")
    assert study.records.loc[0, ["hypo_depth", "dip", "width", "rake"]].tolist() == [33, 12, 55, 90]


def test_subduction_candidates_need_depths():
    with raises_input_error("missing_depths"):
        prepare_study(build_table(tectonic_region="slab").drop(columns="hypo_depth"))


@pytest.mark.slow
@pytest.mark.parametrize("source", [[], ["rake", "dip", "ztor", "width"], [*COORDINATES, "strike", "dip"]])
def test_nga_sub_with_epicentral_distance_alone_is_unbiased(shared, source):
    records = sc.read_flatfile(shared / "data/flatfiles/ngasub_interface.csv")
    columns = ["event_id", "station_id", "record_id", "mag", "hypo_depth", "repi", "vs30", "PGA", "SA(1.0)"]
    complete = prepare_study(records, None, ["PGA", "SA(1.0)"])
    reduced = prepare_study(records[columns + source], "subduction-interface", complete.imts)
    errors = pd.DataFrame((reduced.values.ln_median - complete.values.ln_median).mean(axis=1).T)
    by_earthquake = errors.groupby(complete.records["event_id"].to_numpy()).mean()
    tohoku = "4000001"  # Nearly half of the records.
    for values in (errors, by_earthquake, by_earthquake.drop(index=tohoku)):
        assert values.mean().abs().max() < 0.1

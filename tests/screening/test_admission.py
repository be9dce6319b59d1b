"""The checks that records and candidates are compatible."""

import numpy as np
import pytest
from assertions import count_history, find_history, raises_input_error
from simulated_records import POOL

import seismocombo as sc
from seismocombo.screening import admission
from seismocombo.screening.preparation import prepare_study


@pytest.mark.parametrize(
    ("factor", "code", "unit"),
    [(100, "undeclared_unit", "%g"), (981, "undeclared_unit", "cm/s2"), (0.01, "misdeclared_unit", "%g")],
)
def test_wrong_units_are_never_absorbed_as_a_regional_offset(small_records, factor, code, unit):
    weak = small_records.query("PGA < 0.004" if factor > 1 else "PGA > 0")
    with raises_input_error("implausible_units", imt="PGA") as raised:
        sc.combine(weak.assign(PGA=weak["PGA"] * factor), POOL)
    causes = [raised.value.values["cause"], *raised.value.values["other_causes"]]
    assert (code, unit) in [(cause.code, cause.values["unit"]) for cause in causes]


def test_a_large_regional_offset_is_fitted_and_a_larger_one_needs_confirm_units(small_records):
    for offset, recipe in ((-1.2, sc.Recipe(imts="PGA")), (-2.5, sc.Recipe(imts="PGA", confirm_units=True))):
        records = small_records.assign(PGA=small_records["PGA"] * np.exp(offset))
        predicted = sc.combine(records, POOL, recipe).predict(records).ln_median[:, 0]
        assert abs(np.mean(np.log(records["PGA"].to_numpy()) - predicted)) < 0.15


def test_records_that_lack_a_predictor_are_dropped_and_counted(small_records):
    records = small_records.assign(vs30=small_records["vs30"].mask(small_records.index < 7))
    provenance = sc.combine(records, POOL).provenance["records"]
    assert provenance["count"] == len(records) - 7
    [event] = find_history(provenance["history"], "missing_predictor", column="vs30")
    assert (event["step"], event["count"]) == ("dropped", 7)


def test_an_imt_without_values_is_rejected_unless_allow_unrecorded(small_records):
    records = small_records.assign(PGA=np.nan)
    with raises_input_error("imt_not_recorded", imt="PGA"):
        prepare_study(records, POOL, ["PGA", "SA(1.0)"])
    assert prepare_study(records, POOL, ["PGA", "SA(1.0)"], allow_unrecorded=True).recorded_imt_indices == [1]


def test_a_few_records_in_another_component_are_converted_and_counted(small_records):
    mixed = small_records.assign(component=np.where(small_records.index < 10, "RotD100", "RotD50"))
    study = prepare_study(mixed, POOL, "PGA")
    ratios = small_records["PGA"].to_numpy() / np.exp(study.ln_observed[0])
    # Boore and Kishida (2017): RotD100 is 1.188 times RotD50 at short periods.
    np.testing.assert_allclose(ratios, np.where(small_records.index < 10, 1.188, 1.0))
    assert (study.horizontal, count_history(study.records, "converted_to_common_component")) == ("RotD50", 10)


@pytest.mark.parametrize(
    ("limit", "code"), [("MAX_VALUE_COUNT", "too_many_values"), ("MAX_GROUP_COUNT", "too_many_groups")]
)
def test_an_oversized_study_is_rejected(small_records, monkeypatch, limit, code):
    monkeypatch.setattr(admission, limit, 20)
    with raises_input_error(code, limit=20):
        sc.combine(small_records, POOL)

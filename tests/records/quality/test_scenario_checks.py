"""Input errors in scenarios are rejected, and `predict` reports what it assumed."""

import pandas as pd
import pytest
from assertions import raises_input_error

from seismocombo.records import complete_scenarios


def derive_rrup(**columns):
    return complete_scenarios(pd.DataFrame({"mag": [7], "vs30": 400} | columns), ["rrup"])


@pytest.mark.parametrize(
    ("header", "intended"),
    [
        *(("rak", "rake"), ("raek", "rake"), ("Rak_deg", "rake"), ("ztop", "ztor"), ("rrupp", "rrup")),
        *(("hypo_dept", "hypo_depth"), ("vs30_meas", "vs30measured"), ("hanging_wall", "side")),
    ],
)
def test_misspelt_predictor_is_rejected(header, intended):
    with raises_input_error("misspelt_column", header=header, column=intended):
        derive_rrup(rjb=10, **{header: 1})


def test_unrelated_columns_are_passed_through():
    names = [
        "id",
        "name",
        "site",
        "rate",
        "weight",
        "x",
        "y",
        "region",
        "slope",
        "rank",
        "scenario",
        "with",
        "dips",
    ]
    assert set(names) <= set(derive_rrup(rjb=10, dip=45, width=9, **dict.fromkeys(names, "a")))


@pytest.mark.parametrize(
    "columns",
    [
        {"rjb": 50, "rrup": 10},
        {"repi": 50, "rhypo": 40},
        {"rhypo": 5, "hypo_depth": 20},
        {"rrup": 2, "ztor": 8},
        {"rjb": 30, "repi": 20},
        {"rjb": 10, "rx": -40},
        {"rjb": 10, "ry0": 40},
        {"rjb": 100, "rrup": 100, "repi": 10, "rhypo": 15},
    ],
)
def test_inconsistent_distances_are_rejected(columns):
    with raises_input_error("inconsistent_distances", row=0):
        derive_rrup(**columns)


def test_inconsistencies_of_real_flatfiles_are_accepted():
    derive_rrup(rjb=710.0, rrup=708.9)
    derive_rrup(rjb=0, rrup=40, repi=90, rhypo=95, ry0=15.6)
    derive_rrup(rjb=29, rrup=29.5, repi=6, rhypo=10.6)


@pytest.mark.parametrize(
    ("columns", "code"),
    [({"side": "up"}, "unknown_code"), ({"side": "footwall", "rx": 20}, "side_contradicts_rx")],
)
def test_invalid_side_is_rejected(columns, code):
    with raises_input_error(code):
        derive_rrup(rjb=10, **columns)


def test_predict_reports_the_assumed_side(small_model, run_cli, tmp_path):
    small_model.save(tmp_path / "model.json")
    rows = "7,90,10,400,\n7,90,10,400,footwall\n7,90,10,400,hanging wall\n7,0,10,400,\n"
    (tmp_path / "scenarios.csv").write_text(f"mag,rake,rjb,vs30,Side\n{rows}")
    exit_code, _, stderr = run_cli("predict", tmp_path / "model.json", tmp_path / "scenarios.csv")
    assert (exit_code, "1 of 4 scenarios are taken to be on the footwall" in stderr) == (0, True)
    assumed, footwall, hanging, _ = small_model.predict(tmp_path / "scenarios.csv").ln_median[:, 0]
    assert assumed == footwall != hanging
    assert small_model.predict(mag=7, rake=90, rjb=10, vs30=400, side="hanging wall").ln_median[
        0, 0
    ] == pytest.approx(float(hanging))

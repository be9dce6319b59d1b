"""Exports in another component or damping, and on nonlinear soil."""

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error
from engine_calls import IMTS, OUTPUT_NAMES, evaluate_in_engine
from hazard_jobs import CRUST, build_tree_xml
from hazard_scenarios import draw_scenarios
from soil_convolution import build_soil_table

import seismocombo as sc
from seismocombo.model.conversions.damping import compute_damping_ratio

CONVERSION = {"component": "RotD100", "damping": 0.02}
MODIFIED_GMPE = "[ModifiableGMPE]\ngmpe.BooreEtAl2014 = {}\nset_scale_median_scalar.scaling_factor = 1.2"


@pytest.fixture
def tree(tmp_path):
    regions = {CRUST: [("BooreEtAl2014", 0.5), (MODIFIED_GMPE, 0.5)], "Volcanic": [("SadighEtAl1997", 1.0)]}
    (tmp_path / "mine.xml").write_text(build_tree_xml(regions))
    return tmp_path / "mine.xml"


@pytest.mark.parametrize(
    "options",
    [
        CONVERSION,
        {"damping": 0.3},
        {"component": "random"},
        {"amplification": build_soil_table()},
        {"amplification": build_soil_table(), **CONVERSION},
    ],
)
def test_the_class_equals_predict(small_model, export_branches, options):
    table, gsims = draw_scenarios(small_model, 20), export_branches(small_model, **options)
    expected = small_model.predict(table, imts=IMTS, **options)
    outputs = evaluate_in_engine(gsims, table).transpose(1, 0, 3, 2)
    assert outputs[len(gsims) // 2] == pytest.approx(
        expected[OUTPUT_NAMES].to_dataarray().to_numpy(), abs=1e-6
    )
    weights = [gsim.weight["weight"] for gsim in gsims]
    variance = np.average((outputs[:, 0] - expected["ln_median"].to_numpy()) ** 2, 0, weights)
    assert np.sqrt(variance) == pytest.approx(expected["sigma_mu"].to_numpy(), abs=1e-6)


def test_every_branch_of_a_tree_is_converted_once(small_model, read_tree, tree, tmp_path):
    table, imts = draw_scenarios(small_model, 8), ["SA(1.0)"]
    original = [
        branch.gsim
        for branch in read_tree(sc.export(small_model, tmp_path / "a", tree=tree, weight=0)).branches
    ]
    directory = sc.export(small_model, tmp_path / "b", tree=tree, weight=0, damping=0.3)
    directory = sc.export(
        small_model, tmp_path / "c", tree=directory / "gmpe_logic_tree.xml", weight=0, **CONVERSION
    )
    ratio = compute_damping_ratio(
        0.02, {name: table[name].to_numpy() for name in table}, imts, is_vertical=False
    )
    # Shahi and Baker (2014) at 1 s. The last GMPE is a geometric mean, 3.2% below RotD50.
    ln_component_ratios = [0.216, 0.216, 0.216 + np.log(1.0317)]
    for gsim, branch, ln_ratio in zip(
        original, read_tree(directory).branches, ln_component_ratios, strict=True
    ):
        before, after = (evaluate_in_engine([item], table, imts)[:, 0] for item in (gsim, branch.gsim))
        assert after[0] - before[0] == pytest.approx(ratio.ln_median + ln_ratio, abs=1e-4)
        damped_variance = (before[1] + ratio.correlated_sigma) ** 2 + ratio.record_variance
        assert after[1] ** 2 == pytest.approx(damped_variance + 0.08**2 + 0.01**2)
        assert after[2:].any() == before[2:].any()
        assert branch.gsim.DEFINED_FOR_INTENSITY_MEASURE_COMPONENT.name == "RotD100"
    assert "Medians are RotD100, 2% damping" in " ".join((directory / "README.txt").read_text().split())


def test_avgsa_of_another_gmpe_averages_its_damped_periods(small_model, read_tree, tree, tmp_path):
    averaged = sc.export(small_model, tmp_path / "a", tree=tree, weight=0, avg_periods=[0.2, 1.0])
    for name, source in {"b": tree, "c": averaged / "gmpe_logic_tree.xml"}.items():
        directory = sc.export(
            small_model, tmp_path / name, tree=source, weight=0, avg_periods=[0.2, 1.0], damping=0.2
        )
        gsims, table = [read_tree(directory).branches[0].gsim], draw_scenarios(small_model, 3)
        average = evaluate_in_engine(gsims, table, ["AvgSA"])[0, 0, 0]
        assert average == pytest.approx(
            evaluate_in_engine(gsims, table, ["SA(0.2)", "SA(1.0)"])[0, 0].mean(0)
        )


@pytest.mark.parametrize("option", list(CONVERSION))
def test_an_unconverted_composite_beside_converted_branches_is_rejected(small_model, tree, tmp_path, option):
    directory = sc.export(small_model, tmp_path / "a", tree=tree, weight=0, **{option: CONVERSION[option]})
    with raises_input_error("tree_already_converted", option=option, value=CONVERSION[option]):
        sc.export(small_model, tmp_path / "b", tree=directory / "gmpe_logic_tree.xml", weight=0.5)


def test_csv_tables_state_and_hold_the_conversion(small_model, tmp_path):
    directory = sc.export(small_model, tmp_path, "csv", **CONVERSION)
    rows = pd.read_csv(directory / "ground_motion.csv").query("imt == 'SA(1.0)'").iloc[[500, 2000]]
    assert rows[["component", "damping"]].drop_duplicates().to_dict("records") == [CONVERSION]
    expected = small_model.predict(rows[sorted(small_model.equation.requires)], imts="SA(1.0)", **CONVERSION)
    assert rows["median"].to_numpy() == pytest.approx(np.exp(expected.ln_median[:, 0]).to_numpy(), rel=1e-4)
    assert set(pd.read_csv(directory / "verification.csv")["damping"]) == {2}


def test_tables_beside_gmpes_that_stay_unconverted_are_rejected(small_model, tree, tmp_path):
    with raises_input_error("conversion_of_table_tree"):
        sc.export(small_model, tmp_path / "out", "table", tree=tree, damping=0.02)
    assert not (tmp_path / "out").exists()

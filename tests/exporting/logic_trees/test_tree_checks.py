"""Trees whose branches must agree with each other or with the job."""

from dataclasses import replace
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from assertions import raises_input_error
from engine_calls import evaluate_in_engine
from hazard_jobs import CRUST, build_tree_xml, replace_in_file
from hazard_scenarios import draw_scenarios
from soil_convolution import build_soil_table

import seismocombo as sc
from seismocombo.exporting.engine_patches.tree_checks import read_checked_tree

WEIGHTS = '<uncertaintyWeight>0.5</uncertaintyWeight><uncertaintyWeight imt="PGA">{}</uncertaintyWeight>'


@pytest.fixture
def write_tree(tmp_path):
    def write(*branches):
        (tmp_path / "mine.xml").write_text(build_tree_xml({CRUST: branches}))
        return tmp_path / "mine.xml"

    return write


@pytest.fixture
def check_tree(read_tree, monkeypatch):
    """A function that reads the tree in a directory for a plain `oq` job with the given parameters."""
    monkeypatch.setattr("seismocombo.exporting.engine_patches.registry._applied_scopes", set())

    def check(directory, **parameters):
        defaults = {
            "base_path": directory,
            "inputs": {"gsim_logic_tree": "gmpe_logic_tree.xml"},
            "imtls": ["PGA", "SA(1.0)"],
            "calculation_mode": "classical",
            "postproc_func": "",
            "number_of_logic_tree_samples": 0,
            "collapse_gsim_logic_tree": [],
            "horiz_comp_to_geom_mean": False,
        }
        return read_checked_tree(lambda _: read_tree(directory), SimpleNamespace(**defaults | parameters))

    return check


@pytest.mark.parametrize(
    "job",
    [
        *(
            {"calculation_mode": mode}
            for mode in ("event_based", "scenario", "disaggregation", "classical_risk")
        ),
        {"number_of_logic_tree_samples": 9},
        {"postproc_func": "conditional_spectrum.main"},
    ],
)
def test_weights_by_measure_are_used_or_the_job_is_rejected(
    small_model, write_tree, check_tree, tmp_path, job
):
    tree = write_tree(("BooreEtAl2014", WEIGHTS.format(0.9)), ("AkkarEtAlRjb2014", WEIGHTS.format(0.1)))
    directory = sc.export(small_model, tmp_path / "out", tree=tree, weight=0.5, branches=1)
    for imt, expected in {"PGA": [0.45, 0.05, 0.5], "SA(1.0)": [0.25, 0.25, 0.5]}.items():
        branches = check_tree(directory, **job, imtls=[imt]).branches
        assert [branch.weight["weight"] for branch in branches] == expected
    assert check_tree(directory).branches[0].weight.dic == {"weight": 0.25, "PGA": 0.45}
    with raises_input_error("imt_weights_ignored", region=CRUST):
        check_tree(directory, **job)
    with raises_input_error("imt_weights_collapsed", branch_set="s0"):
        check_tree(directory, collapse_gsim_logic_tree=["s0"])


def test_a_tree_may_name_a_gmpe_by_its_alias(small_model, write_tree, check_tree, tmp_path):
    tree = write_tree(("BooreEtAl2014NoSOF", 1.0))
    directory = sc.export(small_model, tmp_path / "out", tree=tree, weight=0.5, branches=1)
    assert [branch.weight["weight"] for branch in check_tree(directory).branches] == [0.5, 0.5]


def test_a_rotd100_composite_is_converted_beside_other_gmpes(small_model, write_tree, check_tree, tmp_path):
    model = replace(small_model, equation=replace(small_model.equation, horizontal="RotD100"))
    model = replace(
        model, check_values=model.check_values | {"ln_median": model.check_values["ln_median"] * np.nan}
    )
    table, tree = draw_scenarios(model, 5), write_tree(("AkkarEtAlRjb2014", 1.0))
    [alone] = check_tree(sc.export(model, tmp_path / "alone", branches=1)).branches
    directory = sc.export(model, tmp_path / "blend", branches=1, tree=tree, weight=0.5)
    gsims = [alone.gsim, check_tree(directory).branches[1].gsim]
    ln_medians = evaluate_in_engine(gsims, table, ["SA(1.0)"])[0, :, 0]
    # At 1 s, RotD100 / RotD50 = 1.241 (Shahi and Baker), and RotD50 / geometric mean = 1.032.
    assert np.exp(ln_medians[0] - ln_medians[1]) == pytest.approx(1.241 * 1.032, abs=0.002)
    assert gsims[1].DEFINED_FOR_INTENSITY_MEASURE_COMPONENT.name == "GEOMETRIC_MEAN"
    replace_in_file(directory / "gmpe_logic_tree.xml", 'component = "geometric_mean"\n', "")
    with raises_input_error("component_mismatch", component="RotD100", target="geometric_mean"):
        check_tree(directory)
    with raises_input_error("component_mismatch", target="geometric_mean"):
        check_tree(tmp_path / "alone", horiz_comp_to_geom_mean=True)


def test_branches_that_differ_in_damping_are_rejected(small_model, write_tree, check_tree, tmp_path):
    tree = write_tree(("BooreEtAl2014", 1.0))
    directory = sc.export(small_model, tmp_path / "out", tree=tree, weight=0.5, damping=0.02)
    check_tree(directory)
    replace_in_file(directory / "gmpe_logic_tree.xml", '2014"\ndamping = 0.02', '2014"')
    with raises_input_error("damping_mismatch", dampings=[0.02, 0.05]):
        check_tree(directory)


def test_plain_oq_runs_nonlinear_soil_only_where_it_is_exact(small_model, check_tree, tmp_path):
    directory = sc.export(small_model, tmp_path, amplification=build_soil_table(), branches=1)
    check_tree(directory)
    for mode in ("disaggregation", "event_based", "scenario"):
        with raises_input_error("nonlinear_site_mode", mode=mode):
            check_tree(directory, calculation_mode=mode)
    with raises_input_error("nonlinear_site_mode"):
        check_tree(directory, postproc_func="conditional_spectrum.main")
    with raises_input_error("nonlinear_site_component"):
        check_tree(directory, horiz_comp_to_geom_mean=True)


def test_a_blended_median_with_only_the_reduced_sigma_is_rejected(
    small_model, write_tree, check_tree, tmp_path
):
    tree = write_tree(("BooreEtAl2014", 1.0))
    directory = sc.export(small_model, tmp_path / "out", tree=tree, weight=0.5, branches=1, station="s001")
    check_tree(directory)
    replace_in_file(directory / "gmpe_logic_tree.xml", "total_variance = true\n", "")
    with raises_input_error("reduced_sigma_alone", region=CRUST):
        check_tree(directory)


@pytest.mark.parametrize(("weight", "expected"), [(1, [1.0]), (0.4, [0.6, 0.4])])
def test_the_tree_of_each_site_label_gets_the_composite(
    small_model, registered_hazardlib, tmp_path, weight, expected
):
    root = ElementTree.fromstring(build_tree_xml({CRUST: [("BooreEtAl2014", 1.0)]}))
    root.append(ElementTree.fromstring(build_tree_xml({CRUST: [("ChiouYoungs2014", 1.0)]}))[0])
    for tree, label in zip(root, ["Default", "Basin"], strict=True):
        tree.set("logicTreeID", label)
    ElementTree.ElementTree(root).write(path := tmp_path / "mine.xml")
    directory = sc.export(small_model, tmp_path / "out", tree=path, weight=weight, branches=1)
    trees = registered_hazardlib.gsim_lt.GsimLogicTree.read_dict(str(directory / "gmpe_logic_tree.xml"))
    assert list(trees) == ["Default", "Basin"]
    for tree in trees.values():
        assert [branch.weight["weight"] for branch in tree.branches] == expected
        assert type(tree.branches[-1].gsim).__name__ == "SeismoComboGMPE"
    assert [candidate.name for candidate in sc.load_candidates(path)] == ["BooreEtAl2014"]

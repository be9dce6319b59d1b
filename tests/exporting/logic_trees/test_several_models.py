"""One tree for several composites, and a share of a tree for one."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error
from hazard_jobs import CRUST, STUDY_DIRECTORY, build_tree_xml, run_study, snapshot_directory

import seismocombo as sc

SLAB = "Subduction IntraSlab"
ORIGINAL_TREE = {
    CRUST: [("SadighEtAl1997", 0.25), ("BooreEtAl2014", 0.75)],
    "subduction intraslab": [("ZhaoEtAl2006SSlab", 1)],
    "Volcanic": [("FaccioliEtAl2010", 1)],
}
BRANCH_WEIGHTS = np.array([0.184806, 0.630388, 0.184806])


@pytest.fixture(scope="module")
def slab_model(small_records):
    records = small_records.assign(hypo_depth=60.0)[["event_id", "mag", "hypo_depth", "rjb", "vs30", "PGA"]]
    return sc.combine(records, ["ZhaoEtAl2006SSlab"], sc.Recipe(adjust=False, confirm_units=True))


@pytest.fixture
def tree_path(tmp_path):
    (tmp_path / "mine.xml").write_text(build_tree_xml(ORIGINAL_TREE))
    return tmp_path / "mine.xml"


def get_weights(tree, region, imt="weight"):
    return [branch.weight[imt] for branch in tree.branches if branch.trt == region]


def test_each_model_gets_its_region_in_a_new_tree(small_model, slab_model, read_tree, tmp_path):
    gsims = read_tree(sc.export([small_model, slab_model], tmp_path)).values
    assert {region: gsims[region][0].DEFINED_FOR_TECTONIC_REGION_TYPE.value for region in gsims} == {
        CRUST: CRUST,
        SLAB: SLAB,
    }


@pytest.mark.slow
def test_csv_tables_hold_each_model_with_its_stated_values(small_model, slab_model, tmp_path):
    stated = {"vs30": 400, "slab.hypo_depth": 80}
    directory = sc.export([small_model, slab_model], tmp_path, "csv", stated=stated, distance="rrup")
    table = pd.read_csv(directory / "ground_motion.csv", low_memory=False)
    table = table.query("imt == 'PGA' and rrup > 100").iloc[::300]
    for model, region, depth in ((small_model, CRUST, 10), (slab_model, SLAB, 80)):
        rows = table[table["tectonic_region"] == region]
        assert set(rows["hypo_depth"]) == {depth}
        assert set(rows["vs30"]) == {400}
        expected = model.predict(rows[sorted(model.equation.requires)], imts="PGA")["ln_median"]
        assert np.log(rows["median"]).to_numpy() == pytest.approx(expected.to_numpy().ravel(), abs=1e-4)
    weights = pd.read_csv(directory / "branches.csv").groupby("tectonic_region")["weight"].sum()
    assert weights.to_dict() == pytest.approx({CRUST: 1, SLAB: 1})


@pytest.mark.slow
@pytest.mark.parametrize("to", ["openquake", "table"])
def test_a_weight_keeps_the_existing_branches(small_model, slab_model, tree_path, read_tree, tmp_path, to):
    tree = read_tree(sc.export([slab_model, small_model], tmp_path / "out", to, tree=tree_path, weight=0.4))
    assert get_weights(tree, CRUST) == pytest.approx([0.15, 0.45, *0.4 * BRANCH_WEIGHTS], abs=1e-6)
    assert get_weights(tree, "subduction intraslab") == pytest.approx([0.6, *0.4 * BRANCH_WEIGHTS], abs=1e-6)
    assert get_weights(tree, "Volcanic") == [1]
    assert [str(gsim) for gsim in tree.values[CRUST][:2]] == ["[SadighEtAl1997]", "[BooreEtAl2014]"]
    names = re.findall(r'branchID="(.*?)"', (tmp_path / "out" / "gmpe_logic_tree.xml").read_text())
    assert len(set(names)) == len(names)


@pytest.mark.parametrize(("weight", "expected"), [(0, [0.25, 0.75]), (1, BRANCH_WEIGHTS)])
def test_weights_0_and_1_give_the_original_and_the_composite_tree(
    small_model, tree_path, read_tree, tmp_path, weight, expected
):
    tree = read_tree(sc.export(small_model, tmp_path / "out", tree=tree_path, weight=weight))
    assert get_weights(tree, CRUST) == pytest.approx(expected, abs=1e-6)


def test_weights_by_measure_keep_their_share(small_model, read_tree, tmp_path):
    weights_xml = (
        '<uncertaintyWeight>0.5</uncertaintyWeight><uncertaintyWeight imt="PGA">{}</uncertaintyWeight>'
    )
    crust = [("SadighEtAl1997", weights_xml.format(0.9)), ("BooreEtAl2014", weights_xml.format(0.1))]
    (tmp_path / "mine.xml").write_text(build_tree_xml({CRUST: crust}))
    tree = read_tree(sc.export(small_model, tmp_path / "out", tree=tmp_path / "mine.xml", weight=0.4))
    assert get_weights(tree, CRUST, "PGA") == pytest.approx([0.54, 0.06, *0.4 * BRANCH_WEIGHTS], abs=1e-6)
    assert get_weights(tree, CRUST) == pytest.approx([0.3, 0.3, *0.4 * BRANCH_WEIGHTS], abs=1e-6)


def test_a_model_is_never_counted_twice(small_model, tree_path, tmp_path):
    first = sc.export(small_model, tmp_path / "first", tree=tree_path, weight=0.4) / "gmpe_logic_tree.xml"
    with raises_input_error("model_already_in_tree"):
        sc.export(small_model, tmp_path / "second", tree=first, weight=0.4)
    sc.export(replace(small_model, settings={"seed": 1}), tmp_path / "second", tree=first, weight=0.4)


def test_a_model_without_the_terms_stays_ergodic_beside_one_with_them(
    located_model, slab_model, read_tree, tmp_path
):
    gsims = read_tree(sc.export([located_model, slab_model], tmp_path, nonergodic=True)).values
    assert (len(gsims[CRUST]), len(gsims[SLAB])) == (7, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["CRUST"], f"Models 1 and 2 are both for the region '{CRUST}'"),
        (["SLAB", "--region", "Volcanic", "--region", "volcanic"], "both for the region"),
        (["SLAB", "--region", "Volcanic"], "2 models and 1 regions"),
        (["SLAB", "--to", "csv", "--tree", "ORIGINAL_TREE"], "has no logic tree"),
        (["SLAB", "--nonergodic"], "no non-ergodic terms"),
        (["--tree", "ORIGINAL_TREE", "--region", "Craton"], "has no region 'Craton'"),
        (["--tree", "ORIGINAL_TREE", "--weight", "1.5"], "not between 0 and 1"),
        (["--tree", "ORIGINAL_TREE", "--weight", "-0.1"], "not between 0 and 1"),
        (["--tree", "ORIGINAL_TREE", "--weight", "nan"], "not between 0 and 1"),
        (["--weight", "0.4"], "with --tree"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(
    run_cli, model_file, slab_model, tree_path, tmp_path, options, message
):
    slab_model.save(tmp_path / "slab.json")
    files = {"CRUST": model_file, "SLAB": tmp_path / "slab.json", "ORIGINAL_TREE": tree_path}
    before = snapshot_directory(tmp_path)
    code, _, error = run_cli(
        "export", model_file, *(files.get(option, option) for option in options), "-o", tmp_path / "out"
    )
    assert (code, snapshot_directory(tmp_path)) == (2, before)
    assert message in error


def test_a_model_that_the_last_release_exported_is_recognized(tmp_path):
    released = Path(__file__).parents[2] / "model" / "saved" / "format-1-export"
    model = sc.Composite.load(next(released.glob("composite-*.json")))
    with raises_input_error("model_already_in_tree"):
        sc.export(model, tmp_path, tree=released / "gmpe_logic_tree.xml", weight=0.4)


@pytest.mark.slow
@pytest.mark.usefixtures("compiled_engine", "blank_report_images")
def test_the_national_study(run_cli, tmp_path):
    study = STUDY_DIRECTORY.with_name("national")
    before = snapshot_directory(study)
    assert "slab records are too few" in " ".join(run_study(study, tmp_path, run_cli).split())
    assert snapshot_directory(study) == before
    assert "crust and interface" in (tmp_path / "index.html").read_text()
    # The records were simulated from models like those of the accepted tree.
    ratios = pd.read_csv(tmp_path / "hazard" / "comparison.csv")["ratio"]
    assert len(ratios) == 8
    assert ratios.between(0.85, 1.15).all()
    assert (abs(ratios - 1) > 1e-3).all()
    assert (tmp_path / "tree" / "gmpe_logic_tree.xml").read_text().count("<logicTreeBranch ") == 3 * (2 + 13)


def test_regions_named_in_the_wrong_order_are_rejected(small_model, slab_model, tmp_path):
    with raises_input_error("regions_out_of_order", region="Inslab", model_number=1):
        sc.export([small_model, slab_model], tmp_path, region=["Inslab", "Active Crust"])
    assert sc.export([small_model, slab_model], tmp_path, region=["Active Crust", "Vrancea"]).is_dir()


def test_weights_that_do_not_sum_to_one_are_rejected(small_model, tmp_path):
    (tmp_path / "mine.xml").write_text(
        build_tree_xml({CRUST: [("SadighEtAl1997", 0.3), ("BooreEtAl2014", 0.5)]})
    )
    with raises_input_error("invalid_weight_sum", total=pytest.approx(0.8)):
        sc.export(small_model, tmp_path / "out", tree=tmp_path / "mine.xml", weight=0.4)

"""Exports into an existing logic tree, and the validation of the export command's options."""

import re

import numpy as np
import pytest
from hazard_jobs import CRUST, build_tree_xml, snapshot_directory

import seismocombo as sc

SLAB = "Subduction IntraSlab"
SLAB_BRANCHES = [("ZhaoEtAl2006SSlab", 0.25), ("[AbrahamsonEtAl2015SSlab]\nergodic = false", 0.75)]


@pytest.fixture
def tree_file(tmp_path):
    def write(regions):
        (tmp_path / "mine").mkdir(exist_ok=True)
        (tmp_path / "mine" / "gmpe_logic_tree.xml").write_text(build_tree_xml(regions))
        return tmp_path / "mine" / "gmpe_logic_tree.xml"

    return write


def describe_branches(tree, region):
    return [(str(branch.gsim), branch.weight.dic) for branch in tree.branches if branch.trt == region]


def test_one_region_is_replaced_and_the_others_stay(small_model, tree_file, read_tree, tmp_path):
    tree_path = tree_file({SLAB: SLAB_BRANCHES, CRUST: [("SadighEtAl1997", 1)]})
    before = snapshot_directory(tree_path.parent)
    merged = read_tree(sc.export(small_model, tmp_path / "out", tree=tree_path))
    assert describe_branches(merged, SLAB) == describe_branches(read_tree(tree_path.parent), SLAB)
    assert [type(gsim).__name__ for gsim in merged.values[CRUST]] == ["SeismoComboGMPE"] * 3
    assert "reviewed in 2020" in (tmp_path / "out" / "gmpe_logic_tree.xml").read_text()
    assert snapshot_directory(tree_path.parent) == before


def test_composite_weights_are_kept_beside_weights_by_imt(small_model, tree_file, read_tree, tmp_path):
    weights = '<uncertaintyWeight>0.5</uncertaintyWeight><uncertaintyWeight imt="PGA">{}</uncertaintyWeight>'
    slab = [("ZhaoEtAl2006SSlab", weights.format(0.9)), ("YoungsEtAl1997SSlab", weights.format(0.1))]
    tree_path = tree_file({CRUST: [("SadighEtAl1997", 1)], SLAB: slab})
    paths = list(read_tree(sc.export(small_model, tmp_path / "out", tree=tree_path)))
    by_branch = np.array([path.weight for path in paths]).reshape(3, 2, 2).sum(axis=1)
    assert by_branch == pytest.approx(np.array([[0.185] * 2, [0.63] * 2, [0.185] * 2]), abs=1e-3)


@pytest.mark.slow
def test_the_directory_can_be_moved_with_the_files_of_other_regions(
    small_model, tree_file, read_tree, tmp_path
):
    tables = sc.export(small_model, tmp_path / "tables", "table", branches=1)
    [table] = tables.glob("*.hdf5")
    tree_path = tree_file(
        {CRUST: [("SadighEtAl1997", 1)], SLAB: [(f"[GMPETable]\ngmpe_table='../tables/{table.name}'", 1)]}
    )
    moved = sc.export(small_model, tmp_path / "out", tree=tree_path).rename(tmp_path / "elsewhere")
    table.unlink()
    assert read_tree(moved).values[SLAB][0].m_w[-1] == 8.5
    assert str(tmp_path) not in (moved / "gmpe_logic_tree.xml").read_text()


def test_two_composites_can_serve_two_regions(small_model, small_records, tree_file, read_tree, tmp_path):
    other_model = sc.combine(small_records, ["BooreEtAl2014"], sc.Recipe(adjust=False))
    tree_path = tree_file(
        {"active shallow crust": [("SadighEtAl1997", 1)], "Basin &amp; &lt;Range>": SLAB_BRANCHES}
    )
    first = sc.export(small_model, tmp_path / "first", tree=tree_path)
    second = sc.export(
        other_model, tmp_path / "second", tree=first / "gmpe_logic_tree.xml", region="Basin & <Range>"
    )
    gsims = read_tree(second).values
    assert "z1pt0" in gsims["active shallow crust"][0].requires()
    assert "z1pt0" not in gsims["Basin & <Range>"][0].requires()


def test_special_characters_in_station_ids_are_escaped(small_records, read_tree, tmp_path):
    name = 'Peña <"A&B"> = #1'
    records = small_records.replace({"station_id": {"s001": name}})
    model = sc.combine(records, ["BooreEtAl2014"], sc.Recipe(imts=["PGA"]))
    assert read_tree(sc.export(model, tmp_path, station=name)).branches[0].gsim.variant.station == name


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (build_tree_xml({SLAB: SLAB_BRANCHES}), [], f"no region '{CRUST}'.*--region: '{SLAB}'"),
        ("<nrml><logicTree>", [], "not well-formed XML"),
        ("<nrml><sourceModel/></nrml>", [], "no gmpeModel branch set"),
        (None, ["--tree", "absent.xml"], "Cannot read the logic tree"),
        (None, ["--branches", "4"], "1, 3 or 5"),
        (None, ["--station", "s01"], "Did you mean s0"),
        (None, ["--to", "opensha"], "openquake, table, csv"),
        (None, ["--vs30", "400"], "only for a table or CSV"),
        (None, ["--to", "table", "--vs30", "-1"], "stated vs30 is -1"),
        (None, ["--to", "table", "--state", "depth=5"], "Did you mean .*hypo_depth"),
        (None, ["--to", "table", "--state", "dip=steep"], "Write a number"),
        (None, ["--to", "table", "--state", "lower_depth=5"], "out of order"),
        (None, ["--to", "csv", "--distance", "rx"], "not a distance"),
        (None, ["--to", "csv", "--station", "s001", "--vs30", "3000"], "only at its Vs30"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(run_cli, model_file, tmp_path, text, options, message):
    if text:
        (tmp_path / "tree.xml").write_text(text)
        options = ["--tree", tmp_path / "tree.xml"]
    before = snapshot_directory(tmp_path)
    code, _, error = run_cli("export", model_file, "-o", tmp_path / "out", *options)
    assert code == 2
    assert re.search(message, error)
    assert snapshot_directory(tmp_path) == before


def test_an_export_replaces_an_export_but_never_the_users_tree(
    run_cli, model_file, tree_file, read_tree, tmp_path
):
    tree_path = tree_file({CRUST: [("SadighEtAl1997", 1)]})
    before = snapshot_directory(tree_path.parent)
    for options in ([], ["--tree", tree_path]):
        assert run_cli("export", model_file, "-o", tree_path.parent, *options)[0] == 2
    assert snapshot_directory(tree_path.parent) == before
    for count in (3, 5):
        assert run_cli("export", model_file, "-o", tmp_path / "out", "--branches", count, "-q") == (0, "", "")
        assert len(read_tree(tmp_path / "out").branches) == count


@pytest.mark.filterwarnings("ignore:.*experimental")
def test_the_composites_branches_survive_the_collapse_of_another_region(
    small_model, tree_file, read_tree, tmp_path
):
    slab = [("ZhaoEtAl2006SSlab", 0.5), ("YoungsEtAl1997SSlab", 0.5)]
    tree_path = tree_file({CRUST: [("SadighEtAl1997", 1)], SLAB: slab})
    paths = read_tree(sc.export(small_model, tmp_path / "out", tree=tree_path)).collapse(["s1"])
    assert [path.weight[-1] for path in paths] == pytest.approx([0.185, 0.63, 0.185], abs=1e-3)

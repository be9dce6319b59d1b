"""The composite inside the engine's ModifiableGMPE, whatever the working directory."""

import pytest
from engine_calls import evaluate_in_engine
from hazard_jobs import CRUST, build_tree_xml
from hazard_scenarios import draw_scenarios

import seismocombo as sc
from seismocombo.candidates import import_hazardlib

SPELLINGS = [
    "[ModifiableGMPE]\ngmpe.SeismoComboGMPE = {{model_file = '{}'}}\nset_between_epsilon.epsilon_tau = 1.0",
    "[ModifiableGMPE.gmpe.SeismoComboGMPE]\nmodel_file = '{}'\n"
    "[ModifiableGMPE.set_between_epsilon]\nepsilon_tau = 1.0",
]


def assert_is_modified_composite(gsim, model):
    table = draw_scenarios(model, 5)
    expected = model.predict(table, imts="PGA").isel(imt=0)
    median, sigma, _, _ = evaluate_in_engine([gsim], table, ["PGA"])[:, 0, 0]
    assert median == pytest.approx((expected.ln_median + expected.tau).to_numpy())
    assert sigma == pytest.approx(expected.phi.to_numpy())


@pytest.mark.slow
@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_nested_composite_is_read_from_a_tree_and_a_datastore(
    small_model, small_records, read_tree, tmp_path, monkeypatch, spelling, absolute
):
    directory = tmp_path / "my study #1"
    small_model.save(directory / "models" / "model.json")
    name = directory / "models" / "model.json" if absolute else "models/model.json"
    (directory / "gmpe_logic_tree.xml").write_text(build_tree_xml({CRUST: [(spelling.format(name), 1)]}))
    # Files of the same name where the unpatched engine looks.
    other_model = sc.combine(small_records, ["BooreEtAl2014"], sc.Recipe(adjust=False, imts=["PGA"]))
    for decoy in ("model.json", "models/model.json"):
        other_model.save(tmp_path / decoy)
    monkeypatch.chdir(tmp_path)
    tree = read_tree(directory)
    assert_is_modified_composite(tree.branches[0].gsim, small_model)
    restored_tree = object.__new__(type(tree))
    restored_tree.__fromh5__(*tree.__toh5__())
    assert_is_modified_composite(restored_tree.branches[0].gsim, small_model)
    moved = sc.export(other_model, tmp_path / "out", tree=directory / "gmpe_logic_tree.xml", weight=0.5)
    assert_is_modified_composite(read_tree(moved.rename(tmp_path / "moved")).branches[0].gsim, small_model)


def test_python_wraps_a_branch_that_was_read(small_model, export_branches):
    gsims = export_branches(small_model, scaling=True)
    assert_is_modified_composite(
        import_hazardlib().valid.modified_gsim(gsims[6], set_between_epsilon={"epsilon_tau": 1.0}),
        small_model,
    )


def test_an_absolute_path_is_not_resolved_against_the_working_directory(
    registered_hazardlib, small_model, small_records, tmp_path, monkeypatch
):
    small_model.save(path := tmp_path / "crust" / "model.json")
    other_model = sc.combine(small_records, ["BooreEtAl2014"], sc.Recipe(adjust=False, imts=["PGA"]))
    other_model.save(tmp_path / "model.json")
    monkeypatch.chdir(tmp_path)
    valid = registered_hazardlib.valid
    gsim = valid.gsim(f"[SeismoComboGMPE]\nmodel_file = '{path}'")
    valid.gsim("[SeismoComboGMPE]\nmodel_file = 'model.json'")
    assert_is_modified_composite(
        valid.modified_gsim(gsim, set_between_epsilon={"epsilon_tau": 1.0}), small_model
    )

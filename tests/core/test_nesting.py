"""A deeply nested document is refused as bad input, whatever reads it."""

import pytest
from assertions import raises_input_error

import seismocombo as sc
from seismocombo.core.io.logic_tree import read_tree
from seismocombo.model.file.document import FORMAT

DEPTHS = [60, 5000]
TREE = (
    '<nrml><logicTree><logicTreeBranchSet uncertaintyType="gmpeModel"><logicTreeBranch>{}'
    "<uncertaintyWeight>1</uncertaintyWeight></logicTreeBranch></logicTreeBranchSet></logicTree></nrml>"
)


def nest(depth):
    return "[" * depth + "1" + "]" * depth


def list_nested_toml(depth):
    return [
        f"imts = {nest(depth)}",
        "a = " + "{a = " * depth + "1" + "}" * depth,
        "a." * min(depth, 900) + "a = 1",
    ]


@pytest.mark.parametrize("depth", DEPTHS)
def test_recipes_and_maps(tmp_path, depth):
    path = tmp_path / "deep.toml"
    for text in list_nested_toml(depth):
        path.write_text(text)
        with raises_input_error("nested_too_deeply", path=path):
            sc.Recipe.load(path)
        with raises_input_error("nested_too_deeply", source=path):
            sc.read_flatfile("ridgecrest", map_file=path)


@pytest.mark.parametrize("depth", DEPTHS)
def test_trees(tmp_path, depth):
    path = tmp_path / "deep.xml"
    for content in (
        "<a>" * depth + "</a>" * depth,
        f'<uncertaintyModel a="{nest(depth)}">BooreEtAl2014</uncertaintyModel>',
        *(
            f"<uncertaintyModel>[BooreEtAl2014]\n{text}</uncertaintyModel>"
            for text in list_nested_toml(depth)
        ),
    ):
        path.write_text(TREE.format(content))
        with raises_input_error("nested_too_deeply", source=path):
            read_tree(path)


@pytest.mark.parametrize("argument", [nest(60), nest(5000), "-" * 100_000 + "1"], ids=["60", "5000", "signs"])
def test_gmpe_arguments(argument):
    with raises_input_error("malformed_gmpe"):
        sc.load_candidates(f"BooreEtAl2014(a={argument})")


@pytest.mark.parametrize("depth", [2000, 20_000, 500_000])
def test_model_files_and_station_lists(tmp_path, depth):
    path = tmp_path / "deep.json"
    path.write_text(f'{{"format": "{FORMAT}", "format_version": 2, "features": {nest(depth)}}}')
    for read in (sc.Composite.load, sc.read_flatfile):
        with pytest.raises(sc.InputError, match=r"deep\.json"):
            read(path)


@pytest.mark.parametrize(
    "condition",
    ["(" * 500 + "mag > 5" + ")" * 500, "not " * 5000 + "mag > 5", "mag" + " + 1" * 5000 + " > 5"],
    ids=["brackets", "negations", "terms"],
)
def test_conditions(small_records, condition):
    with raises_input_error("invalid_condition") as raised:
        sc.read_flatfile(small_records, where=condition)
    assert "nested" in raised.value.values["reason"]

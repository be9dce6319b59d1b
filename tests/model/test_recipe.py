"""Validation of recipes, and their TOML files."""

import pydantic
import pytest
from assertions import raises_input_error

import seismocombo as sc

RECIPE_TOML = '# Étude près de Nice\nimts = ["pga", "sa(1)"]\nseed = 4\n\n[choice]\nmethod = "stepwise"\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_recipe_file_loads_in_each_encoding(tmp_path, encoding):
    (tmp_path / "recipe.toml").write_bytes(RECIPE_TOML.replace("\n", "\r\n").encode(encoding))
    expected = sc.Recipe(imts=["PGA", "SA(1.0)"], seed=4, choice={"method": "stepwise"})
    assert sc.Recipe.load(tmp_path / "recipe.toml") == expected


def test_names_and_choices_ignore_case_and_spaces():
    assert sc.Recipe(Method=" Published", decomposition="PCA") == sc.Recipe(
        method="published", decomposition="pca"
    )


@pytest.mark.parametrize(
    ("text", "code", "values", "fragment"),
    [
        ("max_regime = 2", "unknown_option", {"option": "max_regime"}, "max_regimes"),
        ("max_regimes = 0", "invalid_option", {"option": "max_regimes", "value": 0}, "max_regimes = 0"),
        ('imts = ["MMI"]', "unknown_imt", {"imt": "MMI"}, "MMI"),
        ('[choice]\nmethod = "best"', "invalid_option", {"location": "choice", "value": "best"}, "choice"),
        ("seed = 1,5", "invalid_recipe_toml", {}, "line 1"),
        ("seed = 1\nSeed = 2", "duplicate_option", {"option": "seed"}, "seed"),
    ],
)
def test_invalid_recipe_error_names_the_file_and_the_cause(tmp_path, text, code, values, fragment):
    path = tmp_path / "bad.toml"
    path.write_text(text)
    with raises_input_error(code, path=path, **values) as raised:
        sc.Recipe.load(path)
    assert fragment in str(raised.value).split("bad.toml")[1]


def test_error_describes_every_invalid_option():
    with raises_input_error("invalid_option", option="seed") as raised:
        sc.Recipe(seed=-1, max_regimes=0)
    assert "max_regimes" in str(raised.value)


def test_recipe_is_frozen():
    with pytest.raises(pydantic.ValidationError):
        sc.Recipe().seed = 1


@pytest.mark.parametrize(("flags", "method"), [((), "default"), (("--published",), "published")])
def test_printed_recipe_round_trips(run_cli, tmp_path, flags, method):
    assert run_cli("recipe", *flags, "-o", tmp_path / "recipe.toml")[0] == 0
    assert sc.Recipe.load(tmp_path / "recipe.toml") == sc.Recipe(method=method)

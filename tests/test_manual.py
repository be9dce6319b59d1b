"""The manual's examples run, its commands parse and its links resolve."""

import doctest
import inspect
import re
import shlex
from importlib import import_module
from pathlib import Path

import joblib
import matplotlib.pyplot as plt
import pytest
import typer.main

import seismocombo
from seismocombo.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "benchmarks" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PACKAGE = Path(seismocombo.__file__).parent


def find_in_pages(pattern):
    matches = {page: re.findall(pattern, page.read_text(encoding="utf-8"), re.M | re.S) for page in PAGES}
    return [pytest.param(page, parts, id=page.name) for page, parts in matches.items() if parts]


@pytest.mark.slow
@pytest.mark.parametrize(("page", "blocks"), find_in_pages(r"^```python\n(.*?)^```"))
def test_the_python_examples_run(page, blocks, example_directory):
    names = {"__name__": "example"}
    for block in blocks:
        exec(compile(block, str(page), "exec"), names)
    plt.close("all")
    assert names["sc"] is seismocombo


@pytest.mark.parametrize(("page", "lines"), find_in_pages(r"^ *seismocombo ([a-z]+\b[^\n]*)$"))
def test_the_commands_parse(page, lines):
    commands = typer.main.get_command(app).commands
    for line in lines:
        name, *arguments = shlex.split(line, comments=True)
        assert commands[name].make_context(name, arguments).params


@pytest.mark.parametrize(("page", "links"), find_in_pages(r"\]\(([^)#:]*)(?:#([^)]*))?\)"))
def test_the_links_resolve(page, links):
    for name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def list_doctest_modules():
    files = [path for path in sorted(PACKAGE.rglob("*.py")) if ">>> " in path.read_text(encoding="utf-8")]
    names = [".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts) for path in files]
    return [name.removesuffix(".__init__") for name in names]


@pytest.fixture(scope="module")
def cached_functions(tmp_path_factory):
    """The slow functions that most doctests call with the same arguments, by name, with a disk cache."""
    memory = joblib.Memory(tmp_path_factory.mktemp("doctest_cache"), verbose=0)
    return {name: memory.cache(getattr(seismocombo, name)) for name in ("read_flatfile", "combine")}


@pytest.mark.slow
@pytest.mark.parametrize("module", list_doctest_modules())
def test_the_doctests_pass(module, cached_functions, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, function in cached_functions.items():
        monkeypatch.setitem(vars(seismocombo), name, function)
    result = doctest.testmod(import_module(module))
    plt.close("all")
    assert result.attempted > 0
    assert not result.failed


def list_public_functions():
    members = {name: getattr(seismocombo, name) for name in dir(seismocombo)}
    members |= {f"plot.{name}": getattr(seismocombo.plot, name) for name in seismocombo.plot.__all__}
    for owner in (seismocombo.Composite, seismocombo.Recipe):
        methods = inspect.getmembers(owner, inspect.isroutine)
        members |= {
            f"{owner.__name__}.{name}": method for name, method in methods if not name.startswith("_")
        }
    return [
        pytest.param(function, id=name)
        for name, function in members.items()
        if inspect.isroutine(function)
        and callable(function)
        and function.__module__.startswith("seismocombo")
    ]


@pytest.mark.parametrize("function", list_public_functions())
def test_a_public_function_gives_its_parameters_and_an_example(function):
    text = inspect.getdoc(function) or ""
    described = re.findall(r"^    \**(\w+):", text.partition("Args:\n")[2].partition("\n\n")[0], re.M)
    assert set(described) == set(inspect.signature(function).parameters) - {"self"}
    assert ">>> " in text

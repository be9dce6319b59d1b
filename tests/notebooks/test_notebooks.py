import re
import runpy
from pathlib import Path

import nbformat
import pytest

DIRECTORY = Path(__file__).parents[2] / "notebooks"
NOTEBOOKS = pytest.mark.parametrize("path", sorted(DIRECTORY.glob("*.ipynb")), ids=lambda path: path.stem)


def list_outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def count_figures(notebook):
    return sum("image/png" in output.get("data", {}) for output in list_outputs(notebook))


@pytest.mark.slow
@NOTEBOOKS
def test_a_notebook_runs_and_draws_its_saved_number_of_figures(
    path, example_directory, monkeypatch, tmp_path
):
    example_directory.with_name("cli").symlink_to(DIRECTORY.with_name("cli"))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    executed = runpy.run_path(str(DIRECTORY / "refresh.py"))["execute_notebook"](path, example_directory)
    assert count_figures(executed) == count_figures(nbformat.read(path, as_version=4)) >= 4


@NOTEBOOKS
def test_a_saved_notebook_is_small_and_has_no_absolute_path(path):
    assert path.stat().st_size < 500_000
    for output in list_outputs(nbformat.read(path, as_version=4)):
        text = {kind: value for kind, value in output.get("data", output).items() if kind != "image/png"}
        assert not re.search(r"(?<![\w/<.])/\w+/[\w.-]+|\b[A-Z]:\\\\", str(text))

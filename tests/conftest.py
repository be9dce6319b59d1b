from pathlib import Path

import pandas as pd
import pytest
from simulated_network import plant_terms, simulate_network
from simulated_records import POOL, simulate_records

import seismocombo as sc
from seismocombo.cli.app import main
from seismocombo.core.io.bundled import get_bundled_directory
from seismocombo.report.html.images import EmbeddedImage


@pytest.fixture(scope="session")
def shared():
    """The directory of real data and reference values beside the checkout. Tests skip without it."""
    directory = Path(__file__).parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip("../shared is absent")
    return directory


@pytest.fixture
def run_cli(capsys):
    """Run a command in this process, and return its exit code, standard output and standard error."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as raised:
            main([str(argument) for argument in arguments])
        return raised.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture
def blank_report_images(monkeypatch):
    """Create the figures of each report but skip rasterizing them, which takes most of a small build."""
    monkeypatch.setattr(
        "seismocombo.report.html.images.ImageRenderer.render",
        lambda self, ax, caption: EmbeddedImage("data:,", 1, 1, caption),
    )


@pytest.fixture(scope="session")
def ridgecrest_sample():
    """The bundled Ridgecrest file as CSV text, with every earthquake but only one station in six."""
    table = pd.read_csv(get_bundled_directory("datasets") / "ridgecrest" / "records.csv.gz", dtype=str)
    return table[pd.factorize(table["StationID"], sort=True)[0] % 6 == 0].to_csv(index=False)


@pytest.fixture
def example_directory(ridgecrest_sample, tmp_path, monkeypatch):
    """A new working directory with a sample in a file "ridgecrest", which overrides the bundled records."""
    (directory := tmp_path / "examples").mkdir()
    (directory / "ridgecrest").write_text(ridgecrest_sample)
    monkeypatch.chdir(directory)
    return directory


@pytest.fixture(scope="session")
def small_records():
    return sc.read_flatfile(simulate_records(imts=("PGA", "SA(0.2)", "SA(1.0)")))


@pytest.fixture(scope="session")
def small_model(small_records):
    return sc.combine(small_records, POOL)


@pytest.fixture(scope="session")
def located_records():
    """A network around the worked study's sites, with planted source, site and path terms."""
    return sc.read_flatfile(
        plant_terms(simulate_network(centre=(-117.5, 35.7)), imts=("PGA", "SA(0.2)", "SA(1.0)"))
    )


@pytest.fixture(scope="session")
def located_model(located_records):
    return sc.combine(located_records, POOL)

"""Fixtures for exports and for runs of the engine."""

import fcntl
import os
import subprocess
import sys
from importlib import import_module

import pytest

import seismocombo as sc
from seismocombo.candidates import import_hazardlib
from seismocombo.exporting.engine_patches.patch import Scope
from seismocombo.exporting.engine_patches.registry import apply_patches
from seismocombo.exporting.hazard import create_engine_environment

RELATION = """
import numpy as np
import seismocombo

@seismocombo.gmpe(imts=["PGA", "SA(0.2)", "SA(1.0)"])
def local(imt, mag, rjb, vs30):
    shape = {"PGA": 0.0, "SA(0.2)": 0.8, "SA(1.0)": -0.3}[imt]
    path = -1.1 * np.log(np.hypot(rjb, 6))
    return 0.9 + shape + 0.7 * (mag - 6) + path - 0.5 * np.log(vs30 / 760), 0.4, 0.55
"""


@pytest.fixture(scope="session")
def model_file(small_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.json"
    small_model.save(path)
    return path


@pytest.fixture(scope="session")
def own_relation(small_records, tmp_path_factory):
    """A model with a user-defined relation, the model's file, and the relation's file."""
    directory = tmp_path_factory.mktemp("relation")
    (directory / "mine.py").write_text(RELATION)
    pool = sc.load_candidates("BooreEtAl2014", directory / "mine.py")
    model = sc.combine(small_records, pool, sc.Recipe(adjust=False))
    assert "local" in [candidate.name for candidate in model.pool]
    model.save(directory / "model.json")
    return model, directory / "model.json", directory / "mine.py"


@pytest.fixture(scope="session")
def registered_hazardlib():
    """Hazardlib in this process, with the classes and the patches that the import hook would give it."""
    hazardlib = import_hazardlib()
    import_module("seismocombo.exporting.gsim")
    apply_patches(Scope.REGISTERED)
    return hazardlib


@pytest.fixture(scope="session")
def read_tree(registered_hazardlib):
    """A function that reads the logic tree in a directory with OpenQuake's parser."""
    return lambda directory: registered_hazardlib.gsim_lt.GsimLogicTree(
        str(directory / "gmpe_logic_tree.xml")
    )


@pytest.fixture(scope="session")
def compiled_engine(tmp_path_factory):
    """Fill numba's cache once for all test workers. The engine's first import compiles for over a minute."""
    with (tmp_path_factory.getbasetemp().parent / "engine.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        environment = create_engine_environment(tmp_path_factory.mktemp("compile"))
        subprocess.run(
            [sys.executable, "-c", "import openquake.calculators.base"], env=environment, check=True
        )


@pytest.fixture(scope="session")
def offline():
    """The command prefix that runs a program in a network namespace with only loopback."""
    user_options = [] if os.geteuid() == 0 else ["--map-root-user"]
    prefix = ["unshare", "--net", *user_options, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if subprocess.run(["env", *prefix, "true"], capture_output=True).returncode:
        pytest.skip("no network namespace to hold the engine, which listens on every interface")
    return prefix


@pytest.fixture
def export_branches(read_tree, tmp_path):
    """A function that exports a model with options, and returns the GMPEs of the tree's branches."""

    def export_and_read(model, **options):
        return [branch.gsim for branch in read_tree(sc.export(model, tmp_path / "out", **options)).branches]

    return export_and_read

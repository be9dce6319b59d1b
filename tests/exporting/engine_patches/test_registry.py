"""When the patches are applied, and that nothing else patches the engine."""

import json
import subprocess
import sys
from pkgutil import resolve_name

import pytest
from hazard_jobs import CRUST, build_tree_xml

from seismocombo.candidates import import_hazardlib
from seismocombo.exporting.engine_patches.patch import EngineVersions, Patch, Scope, get_engine_version
from seismocombo.exporting.engine_patches.registry import PATCHES
from seismocombo.exporting.hazard import create_engine_environment

# Defines `report`, which prints the applied patches and every replaced attribute of the engine or numba.
PREAMBLE = """
import json, sys
import openquake.calculators.base

def snapshot():
    modules = [module for name, module in sys.modules.items() if name.startswith("openquake")]
    owners = [sys.modules["numba"], *modules]
    owners += [value for module in modules for value in vars(module).values() if isinstance(value, type)]
    return [(owner, name, value) for owner in owners for name, value in vars(owner).items()]

attributes = snapshot()

def report():
    from seismocombo.exporting.engine_patches.registry import PATCHES
    replaced = {name for owner, name, value in attributes if vars(owner).get(name) is not value}
    print(json.dumps([sorted(name for name in PATCHES if PATCHES[name].is_applied), sorted(replaced)]))
"""
IMPORT_AND_EXPORT = """
import importlib, pkgutil
import seismocombo as sc

for module in pkgutil.walk_packages(sc.__path__, "seismocombo."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
report()
model = sc.Composite.load(sys.argv[1])
for to in ("openquake", "table", "csv"):
    sc.export(model, to, to)
sc.export(model, "averaged", tree="tree.xml", region="Volcanic", correlation="akkar")
report()
"""
# The main module of the spawned worker is that of `python -m ...engine_process`.
SPAWN_WORKER = """
import multiprocessing
from importlib.util import find_spec

sys.modules["__main__"].__spec__ = find_spec("seismocombo.exporting.hazard.engine_process")
with multiprocessing.get_context("spawn").Pool(1) as pool:
    originals = "__import__('sys').modules['seismocombo.exporting.engine_patches.patch']._originals"
    print(json.dumps(pool.apply(eval, [f"sorted({originals})"])))
"""
UNPICKLE_BRANCH = """
import pickle
from seismocombo.exporting.engine_patches.registry import suspend_patching
from seismocombo.exporting.gsim import SeismoComboGMPE

with suspend_patching():
    gsim = SeismoComboGMPE(model_file=sys.argv[1])
pickle.loads(pickle.dumps(gsim))
report()
"""


@pytest.fixture
def run_script(compiled_engine, tmp_path):
    """A function that runs a script after `PREAMBLE` in `tmp_path`, and parses each line of its output."""

    def run(script, *arguments):
        command = [sys.executable, "-c", PREAMBLE + script, *arguments]
        output = subprocess.check_output(command, env=create_engine_environment(tmp_path), cwd=tmp_path)
        return list(map(json.loads, output.splitlines()))

    return run


def select_patches(scope):
    """Return the entries that `apply_patches` applies for `scope`."""
    return {
        name: patch
        for name, patch in PATCHES.items()
        if scope in patch.scopes and not patch.applied_by and get_engine_version() in patch.engine_versions
    }


@pytest.mark.slow
def test_imports_and_exports_patch_nothing(run_script, model_file, tmp_path):
    (tmp_path / "model.json").write_bytes(model_file.read_bytes())
    nested = "[ModifiableGMPE]\ngmpe.SeismoComboGMPE.model_file = 'model.json'\ncy14_site_term = {}"
    (tmp_path / "tree.xml").write_text(
        build_tree_xml({CRUST: [(nested, 1)], "Volcanic": [("BooreEtAl2014", 1)]})
    )
    assert run_script(IMPORT_AND_EXPORT, model_file) == [[[], []]] * 2


@pytest.mark.slow
def test_unpickling_a_branch_replaces_exactly_the_targets_of_its_scope(run_script, model_file):
    patches = select_patches(Scope.COMPOSITE_LOADED)
    attributes = [patch.target.replace(":", ".").rpartition(".")[2] for patch in patches.values()]
    assert run_script(UNPICKLE_BRANCH, model_file) == [[sorted(patches), sorted(set(attributes))]]


@pytest.mark.slow
def test_a_spawned_worker_of_the_hazard_process_is_patched(run_script):
    expected_targets = sorted(patch.target for patch in select_patches(Scope.HAZARD_PROCESS).values())
    assert run_script(SPAWN_WORKER) == [expected_targets]


def test_every_entry_has_its_own_target_and_one_way_to_be_applied():
    assert len({patch.target for patch in PATCHES.values()}) == len(PATCHES)
    for patch in PATCHES.values():
        assert patch.scopes
        assert (patch.build_replacement is None) != (patch.applied_by is None)


@pytest.mark.usefixtures("compiled_engine")
def test_every_target_exists():
    import_hazardlib()
    for patch in PATCHES.values():
        assert hasattr(*patch.resolve_target()) or get_engine_version() not in patch.engine_versions
        assert patch.applied_by is None or callable(resolve_name(patch.applied_by))


@pytest.mark.parametrize(
    ("versions", "increment"),
    [(EngineVersions(), 1), (EngineVersions(first=(3, 25)), 1), (EngineVersions(last=(3, 9)), 0)],
)
def test_a_patch_is_applied_once_and_only_to_its_engine_versions(versions, increment):
    filters = import_hazardlib().calc.filters
    original = filters.MAXMAG
    patch = Patch("openquake.hazardlib.calc.filters:MAXMAG", versions, (), "", lambda value: value + 1)
    patch.apply()
    patch.apply()
    patched = filters.MAXMAG
    patch.revert()
    assert (patched, filters.MAXMAG) == (original + increment, original)

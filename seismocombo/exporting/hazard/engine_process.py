"""The entry point of the process in which `compare_hazard` runs the engine."""

import os
import pickle
import sys
from importlib import import_module
from pathlib import Path

from numba.core.event import install_listener

from seismocombo.core.errors import InputError
from seismocombo.exporting.engine_patches.patch import Scope
from seismocombo.exporting.engine_patches.registry import apply_patches
from seismocombo.exporting.hazard.compilation_progress import CompilationListener
from seismocombo.exporting.hazard.launcher import print_progress


def load_engine() -> None:
    """Import and patch the engine, with the GMPE class, which a job's original tree may name."""
    import_module("openquake.calculators.base")
    import_module("seismocombo.exporting.gsim")
    apply_patches(Scope.HAZARD_PROCESS)


def main(scratch_directory: Path) -> None:
    """Run the pickled plan in `scratch_directory`, and pickle its tables or its `InputError` there."""
    try:
        with install_listener("numba:compile", CompilationListener(print_progress)):
            load_engine()
        from seismocombo.exporting.hazard.engine_runs import run_plan
        from seismocombo.exporting.serialization import RELATIONS_VARIABLE

        plan, output_directory = pickle.loads((scratch_directory / "plan").read_bytes())
        os.environ[RELATIONS_VARIABLE] = os.pathsep.join(map(str, plan.relations))
        outcome: object = run_plan(plan, scratch_directory, output_directory)
    except InputError as error:
        outcome = error
    (scratch_directory / "outcome").write_bytes(pickle.dumps(outcome))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
# A spawned worker runs its parent's main module under this name.
elif __name__ == "__mp_main__":
    load_engine()

"""Calls of GMPEs as the engine makes them, and runs of hazard plans on the real engine."""

import pickle
import subprocess
import sys

from seismocombo.candidates import import_hazardlib
from seismocombo.exporting.hazard import create_engine_environment

IMTS = ["PGA", "SA(0.2)", "SA(0.45)", "SA(1.0)"]
OUTPUT_NAMES = ["ln_median", "sigma", "tau", "phi"]

# Runs many plans in one process, because starting the engine takes longer than a small job.
RUN_PLANS = """
import contextlib, pickle, sys, tempfile
from pathlib import Path
from seismocombo import InputError
from seismocombo.exporting.hazard.engine_runs import run_plan

outcomes = {}
for name, plan in pickle.loads(Path(sys.argv[1]).read_bytes()).items():
    (directory := Path(sys.argv[1]).with_name("outputs") / name).mkdir(parents=True)
    try:
        with directory.with_name(f"{name}.txt").open("w") as progress, contextlib.redirect_stdout(progress):
            outcomes[name] = run_plan(plan, Path(tempfile.mkdtemp()), directory)
    except InputError as error:
        outcomes[name] = (error, [path.name for path in directory.iterdir()])
Path(sys.argv[1]).write_bytes(pickle.dumps(outcomes))
"""


def evaluate_in_engine(gsims, table, imts=IMTS, split_by_mag=True):
    """Evaluate `gsims` on `table` through the engine's ContextMaker, as (output, gsim, imt, scenario)."""
    maker = import_hazardlib().contexts.ContextMaker("*", gsims, {"imtls": {imt: [0.1] for imt in imts}})
    context = maker.new_ctx(len(table))
    for name in gsims[0].requires():
        context[name] = table[name]
    return maker.get_mean_stds([context], split_by_mag)


def run_plans(plans, scratch_directory):
    """Run `plans`, and return for each name its tables, or its `InputError` and the files that it left.

    The outputs go to `scratch_directory`/outputs/NAME, and the progress messages to NAME.txt beside it.
    """
    (scratch_directory / "plans").write_bytes(pickle.dumps(plans))
    command = [sys.executable, "-c", RUN_PLANS, scratch_directory / "plans"]
    subprocess.run(command, env=create_engine_environment(scratch_directory), check=True)
    return pickle.loads((scratch_directory / "plans").read_bytes())

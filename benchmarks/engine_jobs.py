"""Run OpenQuake's own test jobs (qa_tests_data) through `hazard`, with a composite in place of their GMPEs.

    python benchmarks/engine_jobs.py [PATTERN...] [--oq] [--coarse] [--timeout SECONDS]

Each job runs, is refused before any calculation, has no result (as a disaggregation of zero hazard), exceeds
the timeout, or crashes. To be cheap, each runs in a fork of one process, without its original tree, and with
a model that has any measure of its candidates. With --coarse, a job first runs with `COARSE_PARAMETERS`, and
as it is written only if that fails. With --oq, the engine runs each job in its own calculation mode, losses
included, on the exported tree.
"""

import argparse
import contextlib
import fnmatch
import gc
import io
import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import traceback
from collections import Counter
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest import mock

import seismocombo as sc
from seismocombo.core.io.logic_tree import list_regions, read_tree
from seismocombo.exporting.engine_patches.patch import Scope
from seismocombo.exporting.engine_patches.registry import PATCHES, apply_patches
from seismocombo.exporting.hazard import HazardPlan, create_engine_environment

# ChiouYoungs2014 needs Rx and Z1.0, and CampbellBozorgnia2014 the width and Z2.5.
POOL = ["ChiouYoungs2014", "CampbellBozorgnia2014"]
IMTS = ["PGA", "PGV", "SA(0.01)", "SA(10.0)"]
# The least value of each parameter with --coarse, in km or in magnitude units.
COARSE_PARAMETERS = {
    "area_source_discretization": 40,
    "rupture_mesh_spacing": 5,
    "complex_fault_mesh_spacing": 20,
    "width_of_mfd_bin": 0.5,
}
BASIN_DEPTHS = ("reference_depth_to_1pt0km_per_sec", "reference_depth_to_2pt5km_per_sec")
OUTCOMES = ("ran", "ran coarse", "refused", "no result", "timeout", "crash")
_WORKER_VARIABLE = "SEISMOCOMBO_BENCHMARK_DIRECTORY"


def list_jobs(patterns: list[str]) -> tuple[Path, list[Path]]:
    """Return the directory of the test jobs, and the jobs whose path starts with one of `patterns`."""
    spec = find_spec("openquake.qa_tests_data")
    assert spec and spec.origin
    root = Path(spec.origin).parent
    jobs = [path.relative_to(root) for path in sorted(root.rglob("*.ini"))]
    return root, [
        job for job in jobs if any(fnmatch.fnmatch(str(job), f"{pattern}*") for pattern in patterns)
    ]


def coarsen_parameters(parameters: dict[str, Any]) -> dict[str, str]:
    """Return those of `COARSE_PARAMETERS` that `parameters` set lower, if the job has sources."""
    has_sources = not parameters.get("calculation_mode", "").startswith("scenario")
    return {
        name: str(minimum)
        for name, minimum in COARSE_PARAMETERS.items()
        if has_sources and float(parameters.get(name) or minimum) < minimum
    }


def run_with_hazard(job_path: Path, model_path: Path, directory: Path) -> tuple[str, str]:
    """Run `hazard` on `job_path` in `directory`, with the composite in every region that has sources.

    Returns the outcome and its reason.
    """
    from seismocombo.exporting.hazard import engine_runs

    prepare_runs, run_trees, has_started = engine_runs._prepare_runs, engine_runs._run_trees, []

    def prepare_every_region(plan: HazardPlan, job: Any, models: list[Any], *arguments: Any) -> Any:
        return prepare_runs(replace(plan, region=job.regions), job, models * len(job.regions), *arguments)

    def run_composite_tree(runs: dict[str, Any], *arguments: Any) -> Any:
        has_started.append(True)
        return run_trees({"composite": runs["composite"]}, *arguments)

    (output_directory := directory / "output").mkdir()
    with mock.patch.multiple(engine_runs, _prepare_runs=prepare_every_region, _run_trees=run_composite_tree):
        try:
            plan = HazardPlan(model_path, job_path, workers=1)
            engine_runs.run_plan(plan, directory, output_directory).write_tables(output_directory)
        except sc.InputError as error:
            if error.code == "engine_stopped":
                return "no result", error.values["cause"]
            is_crash = has_started or error.code == "engine_run_failed"
            reason = str(error).replace(str(job_path), "JOB")
            return ("crash", reason) if is_crash else ("refused", f"{error.code}: {reason}")
    return "ran", ""


def run_with_oq(job_path: Path, model_path: Path, directory: Path) -> tuple[str, str]:
    """Run `job_path` in `directory` as `oq` does, on a tree with the composite in every region.

    Returns the outcome and its reason. A job that also fails with its own GMPEs counts as refused.
    """
    from openquake.calculators import base
    from openquake.commonlib import dbapi, logs, readinput
    from openquake.server.db import actions

    def run_calculation(**overrides: Any) -> None:
        parameters = readinput.get_params(str(job_path)) | {"export_dir": str(directory), "exports": ""}
        parameters = {name: value for name, value in (parameters | overrides).items() if value is not None}
        with logs.init(parameters, log_file=str(directory / "engine.log")) as log:
            base.calculators(log.get_oqparam(), log.calc_id).run()

    actions.upgrade_db(dbapi.db)
    apply_patches(Scope.REGISTERED)
    PATCHES["bind_to_loopback"].apply()
    try:
        parameters = readinput.get_params(str(job_path))
        if tree := parameters["inputs"].get("gsim_logic_tree"):
            regions = list_regions(read_tree(Path(tree)))
            models = [sc.Composite.load(model_path)] * len(regions)
            exported = sc.export(models, directory / "export", tree=Path(tree), region=regions)
            inputs = parameters["inputs"] | {"gsim_logic_tree": str(exported / "gmpe_logic_tree.xml")}
            overrides = {"inputs": inputs, "gsim": None}
        elif parameters.get("gsim"):
            overrides = {"gsim": f"[SeismoComboGMPE]\nmodel_file = '{model_path}'"}
        else:
            return "refused", "no_gmpes: The job has no GMPEs to replace."
        run_calculation(**{name: parameters.get(name, "-999") for name in BASIN_DEPTHS}, **overrides)
    except sc.InputError as error:
        return "refused", f"{error.code}: {error}"
    except (Exception, SystemExit):
        reason = traceback.format_exc(-3)
        try:
            run_calculation()
        except (Exception, SystemExit) as error:
            return "refused", f"fails_with_own_gmpes: {error!r}"
        return "crash", reason
    return "ran", ""


def run_job(
    job_path: Path, model_path: Path, directory: Path, arguments: argparse.Namespace
) -> tuple[str, str]:
    """Run `job_path` silently as `arguments` specify. The outcome is "retry" if it fails when coarsened."""
    from openquake.commonlib import readinput

    read_parameters, coarsened = readinput.get_params, {}

    def read_coarse_parameters(*path_arguments: Any) -> Any:
        parameters = read_parameters(*path_arguments)
        coarsened.update(coarsen_parameters(parameters) if arguments.coarse else {})
        return parameters | coarsened

    with (
        mock.patch.object(readinput, "get_params", read_coarse_parameters),
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        try:
            outcome, reason = (run_with_oq if arguments.oq else run_with_hazard)(
                job_path, model_path, directory
            )
        except Exception:
            outcome, reason = "crash", traceback.format_exc(-3)
    if coarsened:
        outcome = "ran coarse" if outcome == "ran" else "retry"
    return outcome, reason


def run_forked(job_path: Path, model_path: Path, arguments: argparse.Namespace) -> tuple[str, str]:
    """Return the result of `run_job` in a fork of this process, with `arguments.timeout` CPU seconds."""
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()

    def run_limited(directory: Path) -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (arguments.timeout, arguments.timeout))
        results.put(run_job(job_path, model_path, directory, arguments))

    with tempfile.TemporaryDirectory() as directory:
        process = context.Process(target=run_limited, args=(Path(directory),))
        process.start()
        process.join()
    if results.empty():
        return "timeout" if process.exitcode == -signal.SIGKILL else "crash", f"exit code {process.exitcode}"
    outcome, reason = results.get()
    if outcome == "retry":
        return run_forked(job_path, model_path, argparse.Namespace(**vars(arguments) | {"coarse": False}))
    return outcome, reason


def run_jobs(arguments: argparse.Namespace, directory: Path) -> None:
    """Run the jobs that `arguments` select on copies in `directory`. Print each outcome and the counts."""
    root, jobs = list_jobs(arguments.patterns)
    import_module("seismocombo.exporting.hazard.engine_runs")
    recipe = sc.Recipe(imts=IMTS, magnitudes=(2.5, 9.5), nonergodic=False)
    model_path = directory / "model.json"
    sc.combine(sc.read_flatfile("ridgecrest", where="mag >= 5.4"), POOL, recipe).save(model_path)
    # Some jobs name the files of another case, and the engine writes beside some inputs.
    shutil.copytree(root, directory / "jobs")
    gc.freeze()
    counts: Counter[tuple[str, str]] = Counter()
    for job in jobs:
        start = os.times().children_user
        outcome, reason = run_forked(directory / "jobs" / job, model_path, arguments)
        counts[job.parts[0], outcome] += 1
        print(f"{outcome:11}{os.times().children_user - start:5.1f} s  {job}  {reason}", flush=True)
    print("\n| Jobs |", " | ".join(OUTCOMES), "|\n" + "|---" * (len(OUTCOMES) + 1) + "|")
    for kind in sorted({kind for kind, _ in counts}):
        print(f"| {kind} |", " | ".join(str(counts[kind, outcome]) for outcome in OUTCOMES), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=[""], help="a path prefix, such as classical/case_27")
    parser.add_argument("--oq", action="store_true", help="run the jobs as plain `oq` does")
    parser.add_argument("--coarse", action="store_true", help="discretize the sources coarsely")
    parser.add_argument("--timeout", type=int, default=60, help="CPU seconds for each job")
    arguments = parser.parse_args()
    if _WORKER_VARIABLE in os.environ:
        run_jobs(arguments, Path(os.environ[_WORKER_VARIABLE]))
        return
    with tempfile.TemporaryDirectory() as directory:
        environment = create_engine_environment(Path(directory)) | {_WORKER_VARIABLE: directory}
        subprocess.run([sys.executable, *sys.argv], env=environment, check=True)


if __name__ == "__main__":
    main()

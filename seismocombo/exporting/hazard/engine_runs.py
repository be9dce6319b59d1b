"""The engine runs of a hazard comparison. This module is used inside the engine's process."""

import copy
import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from openquake.baselib import parallel
from openquake.calculators import base
from openquake.calculators.export import export as export_output
from openquake.commonlib import dbapi, logs, readinput
from openquake.server.db import actions

from seismocombo.core.columns import VERTICAL_COMPONENTS
from seismocombo.core.errors import InputError
from seismocombo.core.io.logic_tree import read_tree
from seismocombo.core.tectonics import parse_region, parse_setting
from seismocombo.exporting.engine_patches.patch import Scope
from seismocombo.exporting.engine_patches.registry import apply_patches
from seismocombo.exporting.gsim import has_nonlinear_site
from seismocombo.exporting.hazard import datastore_reader, epistemic_spread, job_validation, original_tree
from seismocombo.exporting.hazard.curve_results import HazardCurves, HazardTables
from seismocombo.exporting.hazard.engine_errors import translate_engine_errors
from seismocombo.exporting.hazard.field_results import FieldTables, GroundMotionFields
from seismocombo.exporting.hazard.job import Job
from seismocombo.exporting.hazard.job_archive import write_job_archive
from seismocombo.exporting.hazard.launcher import ResultTables, print_progress
from seismocombo.exporting.hazard.parameters import HAZARD_MODES_BY_LOSS_MODE, Parameters
from seismocombo.exporting.hazard.plan import HazardPlan
from seismocombo.exporting.logic_trees import nrml
from seismocombo.exporting.logic_trees.avgsa import reconcile_averaging
from seismocombo.exporting.logic_trees.components import resolve_conversions
from seismocombo.exporting.logic_trees.options import TreeOptions
from seismocombo.exporting.logic_trees.regions import resolve_requested_regions
from seismocombo.exporting.writers.export import write_export
from seismocombo.model.average_sa import is_average_sa
from seismocombo.model.composite import Composite
from seismocombo.model.conversions.conversion import Conversion

_PROGRESS_PATTERN = re.compile(r"\w+ +\d*0%")
_DEFAULT_SAMPLE_COUNT = 50
# The non-ergodic and the ergodic tree of the first model of each region, and of any second one.
_TREE_NAMES = (("nonergodic", "composite"), ("alternative_nonergodic", "alternative"))


class _ProgressHandler(logging.Handler):
    """A logging handler that passes the engine's progress to `report`, at multiples of 10%."""

    def __init__(self, report: Callable[[str], None]) -> None:
        super().__init__()
        self.report = report

    def emit(self, record: logging.LogRecord) -> None:
        if (match := _PROGRESS_PATTERN.match(record.getMessage())) and "100%" not in match[0]:
            self.report(f"  {match[0]}")


def prepare_engine(report: Callable[[str], None]) -> None:
    """Patch the engine in this process, create its scratch database, and send its progress to `report`."""
    apply_patches(Scope.HAZARD_PROCESS)
    # The database is a scratch file, and each log line would otherwise wait for the disk.
    dbapi.db("PRAGMA synchronous = OFF")
    actions.upgrade_db(dbapi.db)
    logging.basicConfig(level=logging.INFO, handlers=[_ProgressHandler(report)], force=True)


def run_plan(plan: HazardPlan, scratch_directory: Path, output_directory: Path) -> ResultTables:
    """Check the job of `plan` against its models, then run it with each tree into `output_directory`."""
    plans = plan.split_alternatives()
    models_by_path = {path: Composite.load(path, list(plan.relations)) for path in plan.model_paths}
    model_sets = [[models_by_path[path] for path in variant.model_paths] for variant in plans]
    if len(plans) > 1:
        _check_alternatives(plans, model_sets)
    prepare_engine(print_progress)
    print_progress(f"Validating {plan.job}...")
    with translate_engine_errors(plan.job, is_reading=True):
        job = Job.read(plan.job, scratch_directory)
    with translate_engine_errors(plan.job, is_reading=False):
        runs, motion = _prepare_runs(plans[0], job, model_sets, scratch_directory, output_directory)
        write_job_archive(job, scratch_directory, output_directory)
        for parameters in runs.values():
            readinput.get_oqparam(copy.deepcopy(parameters))
        set_worker_count(plan.workers, job)
        _report_limitations(job)
        if job.sources is None:
            return FieldTables(_run_trees(runs, output_directory, run_scenario_job), motion)
        curves = _run_trees(
            runs, output_directory, lambda parameters, directory: run_curve_job(job, parameters, directory)
        )
    return HazardTables(curves, job.design_poes, job.oq.investigation_time, motion)


def _check_alternatives(plans: Sequence[HazardPlan], model_sets: Sequence[Sequence[Composite]]) -> None:
    """Report which model of the two `plans` is in which tree, and reject `model_sets` of two components."""
    for first_path, second_path, first, second in zip(
        *(plan.model_paths for plan in plans), *model_sets, strict=True
    ):
        if first.component != second.component and not plans[0].component:
            raise InputError(
                "{first_path} is {first_component} and {second_path} is {second_component}. To compare them, "
                "convert both with --component.",
                code="alternative_components_differ",
                first_path=first_path,
                first_component=first.component,
                second_path=second_path,
                second_component=second.component,
            )
        if first_path != second_path:
            print_progress(f"The composite tree has {first_path}, and the alternative tree {second_path}.")


def _prepare_runs(
    plan: HazardPlan,
    job: Job,
    model_sets: Sequence[Sequence[Composite]],
    scratch_directory: Path,
    output_directory: Path,
) -> tuple[dict[str, Parameters], Conversion | None]:
    """Export each tree to a subdirectory of `output_directory`.

    `model_sets` has the models of `plan`, and then any alternatives for the same regions.
    Return the job parameters by tree, and the `motion` of `HazardTables`.
    """
    models = model_sets[0]
    regions = job.match_regions(
        resolve_requested_regions([model.equation.tectonic_region for model in models], plan.region)
    )
    options, original_path = plan.build_tree_options(), job.resolve_original_tree(regions, scratch_directory)
    if plan.vertical_ratio:
        options = replace(options, vertical_ratio=Composite.load(plan.vertical_ratio, list(plan.relations)))
    if avgsa_imts := list(filter(is_average_sa, job.oq.imtls)):
        options = reconcile_averaging(options, read_tree(original_path), avgsa_imts)
    if job.has_stations and options.nonergodic and not (options.samples or options.branches):
        options = replace(options, samples=_DEFAULT_SAMPLE_COUNT)
        print_progress(f"The job has station data, so --samples defaults to {_DEFAULT_SAMPLE_COUNT}.")
    _check_models(job, models, regions, options)
    for alternatives in model_sets[1:]:
        print_progress("Validating the alternative tree...")
        _check_models(job, alternatives, regions, options)
    baseline_path = original_tree.prepare_baseline_tree(
        original_path, job, options, scratch_directory / "baseline"
    )
    motion = _report_motion(job, models, options, baseline_path)
    trees = {}
    for (nonergodic_name, ergodic_name), tree_models in zip(_TREE_NAMES, model_sets, strict=False):
        if options.nonergodic:
            trees[nonergodic_name] = options, tree_models
        trees[ergodic_name] = options.as_ergodic(), tree_models
    runs, is_duplicate = {}, not options.weight
    for name, (tree_options, tree_models) in trees.items():
        write_export(
            tree_options,
            tree_models,
            output_directory / name,
            tree=baseline_path,
            region=regions,
            avgsa_imts=avgsa_imts,
        )
        tree_path = output_directory / name / nrml.TREE_FILE
        runs[name] = job.build_composite_parameters(tree_path, regions)
        is_duplicate = is_duplicate or original_tree.is_same_tree(
            baseline_path, tree_path, regions, plan.relations
        )
    if is_duplicate:
        print_progress(
            f"The logic tree of {job.path} is identical to the exported one, so there is no original to "
            "compare with. For a comparison, use the job's previous tree, or change the models or options."
        )
    elif reason := original_tree.describe_incomparable_tree(
        baseline_path, list(job.oq.imtls), motion.component if motion else None
    ):
        print_progress(f"The GMPEs of {job.path} are not compared: {reason}.")
    elif job.has_gmpes:
        runs["original"] = job.build_original_parameters(
            baseline_path, rewritten=baseline_path != original_path
        )
    return runs, motion


def _report_motion(
    job: Job, models: Sequence[Composite], options: TreeOptions, baseline_path: Path
) -> Conversion | None:
    """Report the component and damping of `models` with `options`, beside the tree at `baseline_path`.

    Return them, unless they are horizontal and unconverted.
    """
    components = [options.attach_vertical_ratio(model.equation).output_component for model in models]
    if not options.component:
        targets = resolve_conversions(components, read_tree(baseline_path), baseline_path.parent)
        for component, target in zip(components, targets, strict=True):
            if target:
                print_progress(
                    f"The composite is converted from {component} to {target}, to match the other GMPEs."
                )
        components = [target or component for component, target in zip(components, targets, strict=True)]
    motion = replace(options.conversion, component=options.component or components[0])
    converted_note = " The job's own GMPEs are converted too." * (
        options.has_conversion_options and job.has_gmpes
    )
    print_progress(f"Motions are {motion.format_label('')}.{converted_note}")
    notes = (motion.describe_damping_limits(list(job.oq.imtls), region) for region in job.regions)
    for note in dict.fromkeys(filter(None, notes)):
        print_progress(note)
    return motion if options.has_conversion_options or motion.component in VERTICAL_COMPONENTS else None


def _check_models(
    job: Job, models: Sequence[Composite], regions: Sequence[str], options: TreeOptions
) -> None:
    """Reject `models` that cannot serve their `regions` of `job`, and report caveats on the others."""
    equations = [model.equation for model in models]
    model_options = options.resolve_per_model(equations)
    job_validation.check_job(job, options)
    if options.amplification and (options.weight < 1 or set(job.regions) - set(regions)):
        print_progress(job_validation.check_blend_with_amplification(job, options.amplification))
    if options.vertical_ratio:
        job_validation.check_vertical_ratio_coverage(job, options.vertical_ratio.equation)
        print_progress("The V/H model serves every region, at the job's Vs30.")
    if options.weight < 1:
        print_progress(
            f"The composite has weight {options.weight:g}, and the job's GMPEs {1 - options.weight:g}."
        )
    for model, region, resolved_options in zip(models, regions, model_options, strict=True):
        job_validation.check_model(job, model.equation, region, resolved_options)
        prefix = f"{region}: " * (len(models) > 1)
        _report_caveats(job, model, region, resolved_options, prefix)
        if resolved_options.nonergodic:
            print_progress(prefix + job_validation.describe_station_proximity(job, model.equation))
        elif options.nonergodic or (options.station and not resolved_options.station):
            print_progress(f"{prefix}the model has none of the requested terms, so its branches are ergodic.")


def _report_caveats(job: Job, model: Composite, region: str, options: TreeOptions, prefix: str) -> None:
    """Report where `job` uses `model` outside its setting or range in `region`, after `prefix`."""
    equation = model.equation
    if model.caveat:
        print_progress(prefix + model.caveat)
    if parse_region(region) and parse_setting(region) != parse_setting(equation.tectonic_region):
        print_progress(f"The model for region {region} was built for {equation.tectonic_region}.")
    low, high = equation.support.get_range("vs30")
    if options.amplification and not low <= (vs30 := options.amplification.reference_vs30) <= high:
        print_progress(
            f"{prefix}reference Vs30 {vs30:g} m/s is outside the records' range, {low:.0f} to {high:.0f}."
        )
    job_distance, max_distance = job.oq.maximum_distance(region).y.max(), equation.distance_range[1]
    if job_distance > max_distance:
        print_progress(
            f"{prefix}maximum_distance {job_distance:g} km exceeds the model's limit of {max_distance:g} km."
        )


def _report_limitations(job: Job) -> None:
    """Report which results of `job` are omitted."""
    if job.original_parameters["calculation_mode"] in HAZARD_MODES_BY_LOSS_MODE:
        print_progress(
            "Only the ground motion is compared. For losses, run the job with `oq` and the composite's tree."
        )
    if job.oq.calculation_mode == "disaggregation" and job.has_dependent_ruptures:
        print_progress(
            "The job has clustered or mutually exclusive ruptures, so only the engine's disaggregation is "
            "written."
        )


def set_worker_count(worker_count: int | None, job: Job) -> None:
    """Set the engine's `worker_count`: all cores if it is not positive, and by the size of `job` if None."""
    if worker_count is None:
        worker_count = -1 if job.is_large else 1
    if worker_count > 0:
        parallel.num_cores = worker_count
    os.environ["OQ_DISTRIBUTE"] = "processpool" if parallel.num_cores > 1 else "no"


def _run_trees(
    runs: dict[str, Parameters], output_directory: Path, run: Callable[[Parameters, Path], Any]
) -> dict[str, Any]:
    """Return the result of `run` for the parameters and the subdirectory of each tree in `runs`."""
    results = {}
    for tree, parameters in runs.items():
        print_progress(f"Running the job with the {tree} tree...")
        results[tree] = run(parameters, output_directory / tree)
    return results


@contextmanager
def _run_calculation(parameters: Parameters, output_directory: Path, outputs: Sequence[str]) -> Iterator[Any]:
    """Run a job with `parameters`, and yield the finished calculator.

    Its log, and those of `outputs` that it has, are written to `output_directory`.
    """
    output_directory.mkdir(exist_ok=True)
    with logs.init(parameters, log_file=str(output_directory / "engine.log")) as log:
        calculator = base.calculators(log.get_oqparam(), log.calc_id)
        calculator.run()
        store = calculator.datastore
        store.export_dir = str(output_directory)
        # The engine's own disaggregation treats motion on nonlinear soil as lognormal.
        gsims = (branch.gsim for branch in calculator.full_lt.gsim_lt.branches)
        for output in () if any(map(has_nonlinear_site, gsims)) else outputs:
            if output in store or output == "realizations":
                export_output((output, "csv"), store)
        yield calculator


def run_curve_job(job: Job, parameters: Parameters, output_directory: Path) -> HazardCurves:
    """Run `job` with `parameters`, and read its curves with any disaggregation and conditional spectra."""
    parameters = epistemic_spread.request_width_fractiles(parameters)
    with _run_calculation(parameters, output_directory, ("disagg-stats", "disagg-rlzs")) as calculator:
        store, oq = calculator.datastore, calculator.oqparam
        curves = datastore_reader.read_curves(store, oq)
        # Without fractiles the tree has too many paths to enumerate.
        if oq.calculation_mode != "event_based" and oq.quantiles:
            curves = epistemic_spread.add_variance_shares(curves, job.design_poes, calculator)
        curves = epistemic_spread.add_fractile_widths(curves, job.design_poes, job.oq.quantiles)
        if oq.calculation_mode == "disaggregation" and not job.has_dependent_ruptures:
            epsilon_bins = int(job.original_parameters.get("num_epsilon_bins", 1))
            curves = datastore_reader.add_disaggregation(curves, store, oq, epsilon_bins)
        if job.has_conditional_spectra:
            curves = datastore_reader.add_conditional_spectra(curves, store, oq)
        return curves


def run_scenario_job(parameters: Parameters, output_directory: Path) -> GroundMotionFields:
    """Run a scenario job with `parameters`, and read its ground-motion fields."""
    # Every branch has the same number of fields, so weighting them requires the events and the realizations.
    with _run_calculation(parameters, output_directory, ("gmf_data", "events", "realizations")) as calculator:
        return datastore_reader.read_fields(calculator)

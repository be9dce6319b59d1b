"""Time OpenQuake jobs with the composite's three branches against a tree of the same candidates.

    python benchmarks/hazard_speed.py [MODEL] [--only WORDS...]

Without MODEL, the default composite of the Ridgecrest records is fitted first. Jobs run serially, on the
inputs of the worked studies. Times are CPU seconds of the calculation and of reading its results, without the
engine's start-up, and the minimum of two runs. The target is a ratio of at most 1.5, and at most 2 for the
non-ergodic composite's seven branches against the ergodic one's three. With station data it has 50 maps.
"""

import argparse
import configparser
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import seismocombo as sc
from seismocombo.exporting.hazard import create_engine_environment
from seismocombo.exporting.logic_trees import nrml

STUDIES = Path(__file__).parents[1] / "cli"
CRUST = "Active Shallow Crust"
DEPTHS = {"reference_depth_to_1pt0km_per_sec": "350", "reference_depth_to_2pt5km_per_sec": "1.3"}
GRID = ", ".join(
    f"{lon:.3f} {lat:.3f}" for lon in np.linspace(-118, -117, 20) for lat in np.linspace(35, 36, 20)
)
FIELDS = {
    "site_model_file": None,
    "sites": GRID,
    "reference_vs30_value": "400",
    "number_of_ground_motion_fields": "100",
}
# Parameters that override the Ridgecrest study's job, or the one named by "job".
CASES = {
    "classical, 2 sites": {},
    "classical, 2 sites, fine sources": {"area_source_discretization": "10", "width_of_mfd_bin": "0.1"},
    "classical, 400 sites": {"sites": GRID},
    "disaggregation, 2 sites": {
        "calculation_mode": "disaggregation",
        "mag_bin_width": "0.5",
        "distance_bin_width": "20",
        "coordinate_bin_width": "2",
        "num_epsilon_bins": "3",
    },
    "event-based, every branch": {
        "calculation_mode": "event_based",
        "ses_per_logic_tree_path": "10",
        "hazard_curves_from_gmfs": "true",
    },
    "event-based, 100 sampled branches": {
        "calculation_mode": "event_based",
        "number_of_logic_tree_samples": "100",
        "hazard_curves_from_gmfs": "true",
    },
    "conditional spectrum, 2 sites": {
        "postproc_func": "conditional_spectrum.main",
        "imt_ref": "SA(1.0)",
        "cross_correlation": "BakerJayaram2008",
    },
    "AvgSA(1.0), 2 sites": {"intensity_measure_types_and_levels": '{"AvgSA(1.0)": logscale(0.005, 4, 25)}'},
    "amplification, 1 site": {"job": "site/convolution.ini"},
    "scenario, 400 sites": {"job": "risk/stations.ini", "station_data_file": None, **FIELDS},
    "scenario, 400 sites, 5 stations": {
        "job": "risk/stations.ini",
        **FIELDS,
        "number_of_ground_motion_fields": "10",
    },
}


def write_trees(model: sc.Composite, work_directory: Path) -> None:
    """Write the logic trees of `model` and of its candidates to subdirectories of `work_directory`."""
    sc.export(model, work_directory / "composite")
    sc.export(model, work_directory / "nonergodic", nonergodic=True)
    sc.export(model, work_directory / "maps", nonergodic=True, samples=50)
    specs = [candidate.to_spec() for candidate in model.pool]
    branches = [(nrml.format_gmpe(spec["gsim"], spec["arguments"]), 1 / len(specs)) for spec in specs]
    (work_directory / "candidates").mkdir()
    root = nrml.build_tree([CRUST], branches)
    nrml.write_tree(root, work_directory / "candidates" / nrml.TREE_FILE)
    print(f"{len(specs)} candidates", flush=True)


def write_job(overrides: dict[str, str | None], tree: str, work_directory: Path) -> Path:
    """Write a study's job with the logic tree `tree` and `overrides`, in which None removes a parameter."""
    source = work_directory / "studies" / (overrides.get("job") or "ridgecrest/job.ini")
    study = configparser.ConfigParser()
    study.read(source)
    parameters = {name: value for section in study.values() for name, value in section.items()}
    parameters = (
        parameters
        | DEPTHS
        | overrides
        | {"job": None, "gsim_logic_tree_file": f"../../{tree}/{nrml.TREE_FILE}"}
    )
    lines = [f"{name} = {' '.join(value.split())}" for name, value in parameters.items() if value]
    source.with_name("timed.ini").write_text("\n".join(["[general]", *lines]))
    return source.with_name("timed.ini")


def time_jobs(work_directory: Path, name_filters: list[str]) -> None:
    """Time the cases that match `name_filters`, in a process configured like that of `seismocombo hazard`."""
    from seismocombo.exporting.hazard.engine_runs import prepare_engine, run_curve_job, run_scenario_job
    from seismocombo.exporting.hazard.job import Job
    from seismocombo.exporting.hazard.original_tree import prepare_baseline_tree
    from seismocombo.exporting.logic_trees.options import TreeOptions

    def time_job(tree: str, overrides: dict[str, str | None]) -> float:
        output_directory = Path(tempfile.mkdtemp())
        job = Job.read(write_job(overrides, "composite", work_directory), output_directory)
        if tree == "nonergodic" and "amplification" in job.oq.inputs:
            return np.nan
        tree = "maps" if tree == "nonergodic" and job.has_stations else tree
        job = Job.read(write_job(overrides, tree, work_directory), output_directory)
        original_path = job.resolve_original_tree([CRUST], output_directory)
        tree_path = prepare_baseline_tree(original_path, job, TreeOptions(), output_directory / "tree")
        parameters, start = job.build_original_parameters(tree_path, rewritten=True), time.process_time()
        if job.sources is None:
            run_scenario_job(parameters, output_directory)
        else:
            run_curve_job(job, parameters, output_directory)
        return time.process_time() - start

    prepare_engine(lambda _: None)
    print(f"{'job':34}{'composite':>10}{'candidates':>12}{'ratio':>7}{'non-ergodic':>13}{'ratio':>7}")
    for name, overrides in CASES.items():
        if any(name_filter in name for name_filter in name_filters):
            trees = ("composite", "candidates", "nonergodic")
            composite_seconds, candidate_seconds, nonergodic_seconds = np.min(
                [[time_job(tree, overrides) for tree in trees] for _ in range(2)], 0
            )
            print(
                f"{name:34}{composite_seconds:10.2f}{candidate_seconds:12.2f}"
                f"{composite_seconds / candidate_seconds:7.2f}",
                end="",
            )
            print(f"{nonergodic_seconds:13.2f}{nonergodic_seconds / composite_seconds:7.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("model", nargs="?")
    parser.add_argument("--only", nargs="+", default=[""], help="run jobs whose names contain one of these")
    parser.add_argument("--work-directory", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work_directory:
        time_jobs(options.work_directory, options.only)
        return
    model = (
        sc.Composite.load(options.model)
        if options.model
        else sc.combine(sc.read_flatfile("ridgecrest"), "active-crust")
    )
    with tempfile.TemporaryDirectory() as name:
        write_trees(model, Path(name))
        shutil.copytree(STUDIES, Path(name, "studies"))
        command = [sys.executable, __file__, *sys.argv[1:], "--work-directory", name]
        subprocess.run(command, env=create_engine_environment(Path(name)), check=True)


if __name__ == "__main__":
    main()

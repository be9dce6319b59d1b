"""`seismocombo hazard`, with the real engine."""

import contextlib
import json
import re
import shutil
import socket
import subprocess
import sys
import time
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from assertions import raises_input_error
from engine_calls import run_plans
from hazard_jobs import (
    CRUST,
    DISAGGREGATION,
    EVENT_BASED,
    STUDY_DIRECTORY,
    build_tree_xml,
    replace_in_file,
    run_study,
    snapshot_directory,
    write_job,
)

import seismocombo as sc
from seismocombo.exporting.hazard import HazardPlan, compare_hazard, create_engine_environment

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("compiled_engine")]

# The magnitudes that the small model covers.
COVERED = {"low": 4, "high": 8.5}


@pytest.fixture(autouse=True)
def scratch_home(monkeypatch, tmp_path):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("OQ_DATADIR", str(tmp_path / "home"))


def read_local_addresses(pid):
    """Read the local address of every TCP socket in the network namespace of `pid`."""
    rows = Path(f"/proc/{pid}/net/tcp").read_text().splitlines()[1:]
    return {socket.inet_ntoa(int(row.split()[1][:8], 16).to_bytes(4, sys.byteorder)) for row in rows}


def compute_max_relative_difference(tables, min_poe=1e-5):
    """Compute the largest relative difference between the two trees' mean curves, above `min_poe`."""
    composite, original = (tables.runs[tree].poes[:, 0] for tree in ("composite", "original"))
    is_compared = composite > min_poe
    assert is_compared.sum() > 20
    return np.abs(original[is_compared] / composite[is_compared] - 1).max()


@pytest.mark.slow
@pytest.mark.usefixtures("example_directory", "blank_report_images")
def test_worked_study_runs_from_records_to_hazard_curves(run_cli, tmp_path):
    study = shutil.copytree(STUDY_DIRECTORY, tmp_path / "my study")
    before = snapshot_directory(study)
    run_study(study, tmp_path / "out", run_cli)
    assert snapshot_directory(study) == before
    assert not (tmp_path / "home" / "oqdata").exists()

    results = tmp_path / "out" / "hazard"
    curves = pd.read_csv(results / "hazard_curves.csv")
    assert list(curves) == ["tree", "lon", "lat", "imt", "level", "poe"]
    assert curves["tree"].value_counts().to_dict() == {"nonergodic": 250, "composite": 250, "original": 250}
    assert curves.groupby(["tree", "lon", "imt"])["poe"].is_monotonic_decreasing.all()
    spectra = pd.read_csv(results / "hazard_spectra.csv").query("tree == 'composite'").fillna({"fractile": 0})
    levels = spectra.pivot(index=["lon", "imt", "poe"], columns="fractile", values="level")
    assert ((levels[0.05] < levels[0.5]) & (levels[0.5] < levels[0]) & (levels[0] < levels[0.95])).all()
    assert pd.read_csv(results / "comparison.csv")["ratio"].between(0.5, 2).all()
    assert len(pd.read_csv(results / "hazard_fractiles.csv")) == 3 * len(curves)
    assert len(list(results.glob("*.png"))) == 5
    assert len(list((tmp_path / "out" / "tables").glob("*.hdf5"))) == 3


@pytest.mark.slow
def test_worker_pool_listens_on_loopback_and_loads_a_user_relation(own_relation, offline, tmp_path):
    _, model, relation = own_relation
    job = write_job(
        tmp_path / "job", **DISAGGREGATION, sites="-117.67 35.62", exports="csv", export_dir="results"
    )
    before = snapshot_directory(job.parent)
    arguments = ["hazard", model, job, "--relations", relation, "-j", "2", "--json", "-o", tmp_path / "out"]
    addresses, max_process_count = set(), 0
    with psutil.Popen(
        [*offline, sys.executable, "-m", "seismocombo", *arguments], stdout=subprocess.PIPE
    ) as run:
        while run.poll() is None:
            with contextlib.suppress(psutil.Error, OSError):
                if descendants := run.children(recursive=True):
                    max_process_count = max(max_process_count, len(descendants))
                    addresses |= read_local_addresses(descendants[0].pid)
            time.sleep(0.1)
        rows = json.load(run.stdout)
    assert addresses == {"127.0.0.1"}
    assert max_process_count >= 3
    assert snapshot_directory(job.parent) == before
    assert [(row["imt"], row["composite"] > 0.1) for row in rows] == [("PGA", True), ("SA(0.5)", True)]
    for tree in ("composite", "original"):
        [by_magnitude] = (tmp_path / "out" / tree).glob("Mag-mean*.csv")
        poes = pd.read_csv(by_magnitude, skiprows=1).query("imt == 'PGA'")["mean"]
        assert 1 - (1 - poes).prod() == pytest.approx(0.1, rel=0.1)


@pytest.fixture(scope="module")
def outcomes(small_model, small_records, model_file, own_relation, tmp_path_factory):
    """Run every plan of this module in one engine process, and return the outcomes by name."""
    directory = tmp_path_factory.mktemp("plans")

    def create_plan(name, model=model_file, options=None, **parameters):
        return HazardPlan(model, write_job(directory / name, **parameters), **(options or {}))

    def create_single_candidate_plan(name):
        sc.combine(small_records, [name], sc.Recipe(adjust=False)).save(directory / f"{name}.json")
        depths = {"reference_depth_to_1pt0km_per_sec": "300", "reference_depth_to_2pt5km_per_sec": "2"}
        return create_plan(name, directory / f"{name}.json", gsim=name, gsim_logic_tree_file=None, **depths)

    def create_table_plan(source, **stated):
        sc.export(small_model, directory / source / "tables", "table", stated={"vs30": 400, **stated})
        return create_plan(source, sources=[source], gsim_logic_tree_file="tables/gmpe_logic_tree.xml")

    station, vs30 = small_records.loc[0, ["station_id", "vs30"]]
    one_site = {"sites": "-117.67 35.62", "reference_vs30_value": round(vs30)}
    plans = {
        "BooreEtAl2014": create_single_candidate_plan("BooreEtAl2014"),
        "CampbellBozorgnia2014": create_single_candidate_plan("CampbellBozorgnia2014"),
        "areaSource": create_table_plan("areaSource"),
        "simpleFaultSource": create_table_plan(
            "simpleFaultSource", hypo_depth=7.5, lower_depth=15, aspect_ratio=2
        ),
        "events": create_plan("events", **EVENT_BASED | {"hazard_curves_from_gmfs": None, "poes": None}),
        "ergodic": create_plan(
            "ergodic", gsim_logic_tree_file=None, quantile_hazard_curves="0.16 0.84", **one_site
        ),
        "station": create_plan(
            "station", options={"station": station}, gsim_logic_tree_file=None, **one_site
        ),
        "two regions": create_plan("two regions"),
        "zipped": create_plan(
            "zipped", source_model_logic_tree_file="packed.zip", collapse_gsim_logic_tree="crust"
        ),
        "period": create_plan("period", intensity_measure_types_and_levels='{"SA(3)": [0.1], "PGV": [9]}'),
        "small": create_plan("small"),
        "large": create_plan("large"),
        "losses": create_plan("losses", calculation_mode="multi_risk"),
        "parent": create_plan("parent", hazard_calculation_id="7"),
        "no levels": create_plan(
            "no levels", intensity_measure_types_and_levels=None, intensity_measure_types="PGA"
        ),
        "typo": create_plan("typo", truncation_level="three"),
        "lost file": create_plan("lost file", gsim_logic_tree_file="lost.xml"),
        "region": create_plan("region", options={"region": "Volcanic"}),
        "station sites": create_plan("station sites", options={"station": station}),
        "station vs30": create_plan(
            "station vs30", options={"station": station}, **one_site | {"reference_vs30_value": 2000}
        ),
        "relation": create_plan("relation", own_relation[1]),
    }
    replace_in_file(directory / "small" / "sources.xml", 'minMag="5.0"', 'minMag="3.0"')
    replace_in_file(directory / "large" / "sources.xml", 'maxMag="7.0"', 'maxMag="9.0"')
    plans["cut"] = replace(plans["small"], job=directory / "small" / "cut.ini")
    plans["cut"].job.write_text(plans["small"].job.read_text() + "\nminimum_magnitude = 5")
    second_group = '</sourceGroup><sourceGroup tectonicRegion="Volcanic"><areaSource'
    replace_in_file(directory / "two regions" / "sources.xml", "<areaSource", second_group)
    replace_in_file(directory / "two regions" / "sources.xml", 'minMag="5.0"', 'minMag="3.0"')
    original_gmpes = {CRUST: [("BooreEtAl2014", 1)], "Volcanic": [("AkkarEtAlRjb2014", 1)]}
    (directory / "two regions" / "gmpe_logic_tree.xml").write_text(build_tree_xml(original_gmpes))
    plans["two regions"] = replace(plans["two regions"], model=plans["BooreEtAl2014"].model)
    with zipfile.ZipFile(directory / "zipped" / "packed.zip", "w") as archive:
        archive.write(STUDY_DIRECTORY / "source_logic_tree.xml", "ssmLT.xml")
        archive.write(directory / "zipped" / "sources.xml", "sources.xml")
    (directory / "zipped" / "sources.xml").unlink()
    before = snapshot_directory(directory)
    results = run_plans(plans, tmp_path_factory.mktemp("engine"))
    assert snapshot_directory(directory) == before
    return results


@pytest.mark.slow
@pytest.mark.parametrize("case", ["BooreEtAl2014", "CampbellBozorgnia2014", "two regions"])
def test_one_unadjusted_candidate_reproduces_its_curves(outcomes, case):
    # Both are RotD50, as the records are. SA(0.5) lies between fitted periods.
    assert compute_max_relative_difference(outcomes[case]) < 0.001


@pytest.mark.parametrize("source", ["areaSource", "simpleFaultSource"])
def test_tables_reproduce_the_gmpe_class_for_their_stated_values(outcomes, source):
    assert compute_max_relative_difference(outcomes[source], 1e-4) < 0.02


def test_event_based_curves_agree_with_classical_ones(outcomes):
    events, classical = (outcomes[case].runs["composite"].poes[0, 0] for case in ("events", "zipped"))
    is_frequent = classical > 0.2
    # 180 catalogues of 50 years: a poe has a standard error of up to 0.04.
    assert events[is_frequent] == pytest.approx(classical[is_frequent], abs=0.12)
    assert outcomes["events"].poes == (0.1, 0.02)
    assert outcomes["events"].curves()["fractile"].isna().all()


def test_minimum_magnitude_excludes_uncovered_magnitudes(outcomes):
    truncated, expected = (outcomes[case].runs["composite"].poes for case in ("cut", "zipped"))
    assert truncated == pytest.approx(expected, rel=0.01, abs=1e-6)


def test_a_job_without_gmpes_runs_the_composite_alone_with_its_own_fractiles(outcomes):
    curves = outcomes["ergodic"].curves()
    assert set(curves["tree"]) == {"composite"}
    assert set(curves["fractile"].dropna()) == {0.16, 0.84}
    assert "ratio" not in outcomes["ergodic"].side_by_side()


def test_single_station_sigma_steepens_the_curves(outcomes):
    # At the job's SA(0.5), which was not fitted, the error of interpolating the term offsets the reduction.
    levels = {
        case: outcomes[case].design_levels().query("fractile.isna() and imt == 'PGA'")
        for case in ("station", "ergodic")
    }
    level_ratios = {
        case: table["level"].to_numpy()[1::2] / table["level"].to_numpy()[::2]
        for case, table in levels.items()
    }
    assert (level_ratios["station"] < level_ratios["ergodic"]).all()


@pytest.mark.parametrize(
    ("case", "code", "values"),
    [
        ("period", "job_imts_not_covered", {"imts": "PGV, SA(3.0)", "available": "PGA, SA(0.2), SA(1.0)"}),
        ("small", "source_magnitudes_not_covered", {"min_magnitude": 3.1, "max_magnitude": 7.5, **COVERED}),
        ("large", "source_magnitudes_not_covered", {"min_magnitude": 5.1, "max_magnitude": 8.9, **COVERED}),
        ("losses", "unsupported_calculation_mode", {"mode": "multi_risk"}),
        ("parent", "job_imports_results", {"parameter": "hazard_calculation_id"}),
        ("no levels", "job_without_levels", {}),
        ("typo", "engine_error", {}),
        ("lost file", "engine_error", {}),
        ("region", "region_not_in_tree", {"region": "Volcanic", "choices": repr(CRUST)}),
        ("station sites", "site_specific_with_several_sites", {}),
        ("station vs30", "station_vs30_mismatch", {"site_vs30": 2000}),
        ("relation", "missing_user_relation", {"name": "local"}),
    ],
)
def test_unsupported_job_is_rejected_before_any_run(outcomes, case, code, values):
    error, written_files = outcomes[case]
    with raises_input_error(code, **values):
        raise error
    assert written_files == []


@pytest.mark.parametrize(
    ("case", "pattern"),
    [
        ("small", "minimum_magnitude"),
        ("losses", "`oq`"),
        ("no levels", "intensity_measure_types_and_levels"),
        ("typo", "job.ini.*truncation_level"),
        ("lost file", "lost.xml"),
        ("relation", "--relations"),
    ],
)
def test_error_message_names_what_to_change(outcomes, case, pattern):
    error, _ = outcomes[case]
    assert re.search(pattern, str(error))


@pytest.mark.slow
def test_error_keeps_its_code_and_values_across_the_process_boundary(model_file, tmp_path):
    job = write_job(tmp_path / "job", hazard_calculation_id="7")
    with raises_input_error("job_imports_results", job=job, parameter="hazard_calculation_id"):
        compare_hazard(HazardPlan(model_file, job), tmp_path / "out")


@pytest.mark.slow
def test_invalid_job_exits_2_and_writes_nothing(run_cli, model_file, tmp_path):
    (tmp_path / "job.ini").write_text("not a job")
    for job in ("absent.ini", "job.ini"):
        exit_code, _, error = run_cli("hazard", model_file, tmp_path / job, "-o", tmp_path / "out")
        assert (exit_code, job in error, "Traceback" in error) == (2, True, False)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["home", "job.ini"]


def test_engine_keeps_user_config_but_not_subsampling_or_remote_hosts(monkeypatch, tmp_path):
    (tmp_path / "home" / "openquake.cfg").write_text(
        "[performance]\npointsource_distance=7\n[dbserver]\nhost=cluster"
    )
    for name in (
        "OQ_SAMPLE_SITES",
        "OQ_DATABASE",
        "OQ_DISTRIBUTE",
        "NUMBA_DISABLE_JIT",
        "SEISMOCOMBO_RELATIONS",
    ):
        monkeypatch.setenv(name, "users")
    environment = create_engine_environment(tmp_path)
    config = Path(environment["OQ_CONFIG_FILE"]).read_text()
    assert "users" not in environment.values()
    assert "pointsource_distance = 7" in config
    assert "host = 127.0.0.1" in config

"""Exports under the engine's own `oq` command, in a scratch environment."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from hazard_jobs import (
    CRUST,
    DISAGGREGATION,
    EVENT_BASED,
    SCENARIO,
    STUDY_DIRECTORY,
    build_tree_xml,
    replace_in_file,
    snapshot_directory,
    write_job,
    write_point_job,
)
from soil_convolution import build_soil_table

import seismocombo as sc
from seismocombo.exporting.hazard import HazardPlan, compare_hazard, create_engine_environment

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("compiled_engine")]

SAVED = Path(__file__).parents[1] / "model" / "saved"
PRINT_IS_REGISTERED = (
    "from openquake.hazardlib.gsim.base import registry; print('SeismoComboGMPE' in registry)"
)
# With this line first, Python finds no seismocombo.
UNINSTALLED = "import sys; sys.modules['seismocombo'] = None"
OQ = "from openquake.commands.__main__ import oq; oq()"


def run_command(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def create_environment(directory):
    """Create a virtual environment that uses the engine's packages. Return its Python and site-packages."""
    run_command(sys.executable, "-m", "venv", "--without-pip", directory)
    engine_packages = sysconfig.get_path("purelib")
    [site_packages] = directory.glob("lib/*/site-packages")
    (site_packages / "borrowed.pth").write_text(f"import site; site.addsitedir({engine_packages!r})\n")
    return directory / "bin" / "python", site_packages


@pytest.fixture(scope="module")
def run_oq(offline, tmp_path_factory):
    """A function that runs jobs with `oq engine --run` after `register`, and returns their datastores."""
    registered_python, _ = create_environment(tmp_path_factory.mktemp("registered"))
    run_command(registered_python, "-P", "-m", "seismocombo.exporting.registration")

    def run(*jobs, distribute="no", preamble="", python=registered_python):
        home = tmp_path_factory.mktemp("home")
        # A pool of one worker also receives its tasks pickled. Each job spawns a new pool, at 5 s a worker.
        core_count = "1" if distribute == "processpool" else "2"
        environment = create_engine_environment(home)
        environment |= {"OQ_DISTRIBUTE": distribute, "OQ_NUM_CORES": core_count}
        command = [*offline, python, "-c", f"{preamble}\n{OQ}", "engine", "--multi", "--run", *jobs]
        subprocess.run(command, env=environment, cwd=home, check=True)
        return [h5py.File(home / "oqdata" / f"calc_{number + 1}.hdf5") for number in range(len(jobs))]

    return run


@pytest.fixture(scope="module")
def python_with_released_hook(tmp_path_factory):
    """The Python of an environment that release 8ad2f4f registered."""
    python, site_packages = create_environment(tmp_path_factory.mktemp("released_hook"))
    hook = "seismocombo_openquake_hook"
    shutil.copyfile(SAVED / "format-2-export" / "import_hook.txt", site_packages / f"{hook}.py")
    (site_packages / f"{hook}.pth").write_text(f"import {hook}; {hook}.install()\n")
    return python


@pytest.fixture(scope="module")
def jobs(small_model, tmp_path_factory):
    """A classical, a disaggregation and an event-based job, whose directory was moved after the export."""
    directory = tmp_path_factory.mktemp("jobs")
    sc.export(small_model, directory / "written" / "export")
    common = {
        "gsim_logic_tree_file": "../export/gmpe_logic_tree.xml",
        "reference_depth_to_1pt0km_per_sec": -999,
    }
    kinds = {"classical": {}, "disaggregation": DISAGGREGATION, "events": EVENT_BASED}
    for name, parameters in kinds.items():
        write_job(directory / "written" / name, **common, **parameters)
    moved = (directory / "written").rename(directory / "moved")
    return [moved / name / "job.ini" for name in kinds]


@pytest.fixture(scope="module")
def serial(run_oq, jobs):
    return run_oq(*jobs)


@pytest.mark.slow
def test_classical_disaggregation_and_correlated_event_based_jobs_run(serial):
    classical, disaggregation, events = serial
    curves = classical["hcurves-stats"][:, 0]
    assert ((curves[..., 0] > 0.9) & (curves[..., -1] < 0.01)).all()
    assert 1 - np.prod(1 - disaggregation["disagg-stats/Mag"][0, :, 0, 0, 0]) == pytest.approx(0.1, rel=0.1)
    common = curves[0] > 0.2
    assert events["hcurves-stats"][0, 0][common] == pytest.approx(curves[0][common], abs=0.12)
    # The two sites are 0.9 km apart. Without spatial correlation they would differ by sqrt(2) phi, about 0.8.
    fields = pd.DataFrame({name: events["gmf_data"][name][()] for name in ("eid", "sid", "PGA")})
    ln_pga = np.log(fields.pivot(index="eid", columns="sid", values="PGA").dropna())
    assert 0.2 < (ln_pga[0] - ln_pga[1]).std() < 0.55


@pytest.mark.slow
def test_nonlinear_soil_beside_a_converted_gmpe_gives_the_curves_of_hazard(run_oq, model_file, tmp_path):
    job = write_point_job(tmp_path / "job", sites="-117.55 35.66", reference_depth_to_1pt0km_per_sec=-999)
    plan = HazardPlan(model_file, job, amplification=build_soil_table(), damping=0.02, weight=0.5)
    expected = compare_hazard(plan, tmp_path / "out", tell=lambda _: None).runs["composite"].poes[:, 0]
    replace_in_file(job, "= gmpe_logic_tree.xml", "= ../out/composite/gmpe_logic_tree.xml")
    [store] = run_oq(job, distribute="processpool")
    assert store["hcurves-stats"][:, 0] == pytest.approx(expected, rel=1e-4, abs=1e-9)


@pytest.mark.slow
def test_a_process_pool_gives_the_same_results(run_oq, jobs, serial):
    pooled = run_oq(*jobs, distribute="processpool")
    for serial_store, pooled_store in zip(serial, pooled, strict=True):
        assert pooled_store["hcurves-stats"][()] == pytest.approx(
            serial_store["hcurves-stats"][()], rel=1e-4, abs=1e-8
        )
    assert pooled[1]["disagg-stats/Mag"][()] == pytest.approx(serial[1]["disagg-stats/Mag"][()], rel=1e-4)


@pytest.mark.slow
def test_a_tree_exported_by_the_first_release_runs_as_its_model_exported_again_does(run_oq, tmp_path):
    released = shutil.copytree(SAVED / "format-1-export", tmp_path / "released")
    sc.export(sc.Composite.load(next(released.glob("*.json"))), tmp_path / "again")
    levels = '{"SA(0.2)": logscale(0.01, 2, 12), "SA(0.5)": logscale(0.01, 3, 12)}'
    jobs = [
        write_job(
            tmp_path / f"job-{name}",
            gsim_logic_tree_file=f"../{name}/gmpe_logic_tree.xml",
            intensity_measure_types_and_levels=levels,
            reference_depth_to_1pt0km_per_sec=-999,
        )
        for name in ("released", "again")
    ]
    released_curves, current_curves = (store["hcurves-stats"][()] for store in run_oq(*jobs))
    assert (released_curves[..., 0] > 0.9).all()
    assert released_curves == pytest.approx(current_curves, rel=1e-5)


@pytest.mark.slow
def test_a_tree_exported_by_release_8ad2f4f_gives_the_same_curves_with_that_releases_hook(
    run_oq, python_with_released_hook, tmp_path
):
    directory = shutil.copytree(SAVED / "format-2-export", tmp_path / "export")
    [model_path] = directory.glob("*.json")
    argument = f"model_file = '{model_path.name}'"
    branches = {
        "direct": f"[SeismoComboGMPE]\n{argument}",
        "nested": f"[ModifiableGMPE]\ngmpe.SeismoComboGMPE.{argument}\n"
        "set_scale_median_scalar.scaling_factor = 1",
    }
    for name, text in branches.items():
        (directory / f"{name}.xml").write_text(build_tree_xml({CRUST: [(text, 1)]}))
    levels = [0.02, 0.1, 0.5]
    imts_by_tree = {"gmpe_logic_tree": ["SA(0.5)", "AvgSA"], "direct": ["SA(0.5)"], "nested": ["SA(0.5)"]}
    jobs = [
        write_point_job(
            tmp_path / name,
            gsim_logic_tree_file=f"../export/{name}.xml",
            intensity_measure_types_and_levels=dict.fromkeys(imts, levels),
            reference_depth_to_1pt0km_per_sec=-999,
            poes=None,
        )
        for name, imts in imts_by_tree.items()
    ]
    stores = run_oq(*jobs, distribute="processpool", python=python_with_released_hook)
    released, direct, nested = (store["hcurves-stats"][:, 0] for store in stores)
    expected = np.loadtxt(directory / "mean_hazard_curves.csv", delimiter=",")
    assert released.reshape(expected.shape) == pytest.approx(expected, rel=1e-5)
    assert nested == pytest.approx(direct, rel=1e-5)


@pytest.mark.slow
def test_wrapped_amplified_and_averaged_jobs_run(run_oq, small_model, tmp_path):
    sc.export(small_model, tmp_path / "export", branches=1, avg_periods=[0.5])
    [model_path] = (tmp_path / "export").glob("*.json")
    doubled = (
        f"[ModifiableGMPE]\ngmpe.SeismoComboGMPE.model_file = '{model_path.name}'\n"
        "set_scale_median_scalar.scaling_factor = 2"
    )
    (tmp_path / "export" / "wrapped.xml").write_text(build_tree_xml({CRUST: [(doubled, 1)]}))
    (tmp_path / "site.csv").write_text(
        "lon,lat,vs30,z1pt0,vs30measured,ampcode\n-117.67,35.62,760,-999,0,A\n"
    )
    (tmp_path / "soil.csv").write_text('#,,"vs30_ref=760"\nampcode,SA(0.5),sigma_SA(0.5)\nA,2,0\n')
    levels = 0.002 * 2 ** np.arange(0, 10.1, 0.125)
    common = {
        "gsim_logic_tree_file": "../export/gmpe_logic_tree.xml",
        "site_model_file": "../site.csv",
        "poes": None,
    }
    common |= dict.fromkeys(["sites", "reference_vs30_value", "reference_vs30_type"])
    kinds = {
        "unmodified": ("SA(0.5)", {}),
        "averaged": ("AvgSA", {}),
        "wrapped": ("SA(0.5)", {"gsim_logic_tree_file": "../export/wrapped.xml"}),
        "amplified": (
            "SA(0.5)",
            {"amplification_csv": "../soil.csv", "soil_intensities": " ".join(map(str, levels))}
            # The soil's hazard comes mostly from rock levels that the job does not list.
            | {"intensity_measure_types_and_levels": {"SA(0.5)": [0.05, 0.1]}},
        ),
    }
    jobs = [
        write_point_job(
            tmp_path / name,
            **{"intensity_measure_types_and_levels": {imt: levels.tolist()}} | common | parameters,
        )
        for name, (imt, parameters) in kinds.items()
    ]
    unmodified, averaged, wrapped, amplified = (store["hcurves-stats"][0, 0, 0] for store in run_oq(*jobs))
    assert averaged == pytest.approx(unmodified, rel=1e-4)
    # A factor of 2 shifts the curve by eight levels.
    assert wrapped[8:] == pytest.approx(unmodified[:-8], rel=1e-3, abs=1e-7)
    # The last 1% of the curve falls to the truncation limit between two rock levels.
    is_resolved = wrapped > 0.01
    assert wrapped[is_resolved].min() < 0.02
    assert amplified[is_resolved] == pytest.approx(wrapped[is_resolved], rel=0.01)


@pytest.fixture(scope="module")
def defect_stores(run_oq, small_records, tmp_path_factory):
    """The directory, and the datastores by name, of jobs that the unpatched engine gets wrong."""
    directory = tmp_path_factory.mktemp("defects")
    # This candidate has a hanging-wall term.
    model = sc.combine(small_records, ["AbrahamsonEtAl2014"], sc.Recipe(adjust=False))
    model.save(directory / "model.json")
    sc.export(model, directory / "export", branches=1)
    common = {
        "gsim_logic_tree_file": "../export/gmpe_logic_tree.xml",
        "reference_depth_to_1pt0km_per_sec": -999,
    }
    small = {"intensity_measure_types_and_levels": {"PGA": [1e-9, 1.0]}, "poes": None}
    footwall = common | {"sites": "-117.5 35.55, -117.6 35.6", "poes": None}
    stations = SCENARIO | {"station_data_file": "s.csv", "truncation_level": 0}
    # The first job is parsed before any composite is constructed.
    jobs = {
        "small": write_point_job(directory / "small", **common | small),
        "unclamped": write_job(directory / "unclamped", **footwall),
        "clamped": write_job(directory / "clamped", **footwall, minimum_distance=0.001),
        "stations": write_job(directory / "stations", **common | stations),
    }
    replace_in_file(directory / "small" / "sources.xml", "<magnitudes>6.5", "<magnitudes>2.0")
    for name in ("unclamped", "clamped"):
        replace_in_file(directory / name / "sources.xml", "<dip>90", "<dip>45")
        replace_in_file(directory / name / "sources.xml", 'dip="90"', 'dip="45"')
    observations = pd.read_csv(STUDY_DIRECTORY.parent / "risk" / "stations.csv")
    observations.assign(PGA_LN_SIGMA=np.linspace(0, 0.7, len(observations))).to_csv(
        directory / "stations" / "s.csv", index=False
    )
    stores = run_oq(*jobs.values(), distribute="processpool")
    return directory, dict(zip(jobs, stores, strict=True))


@pytest.mark.slow
def test_ruptures_below_magnitude_2_5_are_counted(defect_stores):
    _, stores = defect_stores
    assert stores["small"]["hcurves-stats"][0, 0, 0, 0] == pytest.approx(-np.expm1(-0.02 * 50), rel=1e-5)


def test_a_negligible_minimum_distance_does_not_change_footwall_hazard(defect_stores):
    _, stores = defect_stores
    clamped, unclamped = (stores[name]["hcurves-stats"][()] for name in ("clamped", "unclamped"))
    assert clamped == pytest.approx(unclamped, rel=1e-3)


@pytest.mark.slow
def test_fields_conditioned_on_stations_are_those_of_hazard(defect_stores, tmp_path):
    directory, stores = defect_stores
    plan = HazardPlan(directory / "model.json", directory / "stations" / "job.ini", branches=1)
    expected = compare_hazard(plan, tmp_path / "out").tabulate_fields().query("lon == -117.67")
    fields = stores["stations"]["gmf_data"]
    medians = [fields[imt][fields["sid"][()] == 0][0] for imt in expected["imt"]]
    assert len(medians) == 2
    assert medians == pytest.approx(expected["median"].to_numpy(), rel=1e-4)


@pytest.mark.slow
def test_the_engine_runs_exported_tables_after_seismocombo_is_uninstalled(
    run_oq, small_model, serial, tmp_path
):
    sc.export(small_model, tmp_path / "tables", "table", stated={"vs30": 400})
    job = write_job(tmp_path, gsim_logic_tree_file="tables/gmpe_logic_tree.xml")
    [tabulated] = run_oq(job, preamble=UNINSTALLED)
    # The job's fault is not the source that the tables state, so design levels agree only roughly.
    assert tabulated["hmaps-stats"][()] == pytest.approx(serial[0]["hmaps-stats"][()], rel=0.1)


@pytest.mark.slow
def test_registering_is_repeatable_and_leaves_no_trace_when_undone(tmp_path):
    python, site_packages = create_environment(tmp_path)
    before = {path for path in snapshot_directory(site_packages) if path.is_file()}
    for _ in range(2):
        run_command(python, "-m", "seismocombo", "register")
    assert (
        run_command(python, "-c", "import sys; print({'seismocombo', 'numpy'} & {*sys.modules})") == "set()"
    )
    assert run_command(python, "-c", PRINT_IS_REGISTERED) == "True"
    for _ in range(2):
        run_command(python, "-m", "seismocombo", "register", "--undo")
    assert {path for path in snapshot_directory(site_packages) if path.is_file()} == before

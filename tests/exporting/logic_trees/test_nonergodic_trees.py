"""Non-ergodic logic trees: the class, the drawn maps, and jobs on the real engine."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error
from engine_calls import IMTS, OUTPUT_NAMES, evaluate_in_engine, run_plans
from hazard_jobs import DISAGGREGATION, EVENT_BASED, write_job
from scipy.stats import norm
from simulated_network import build_scenarios, draw_locations

import seismocombo as sc
from seismocombo.exporting.hazard import HazardPlan, create_engine_environment


@pytest.fixture(scope="module")
def table(located_records):
    """New sources, at recorded stations and elsewhere."""
    rng = np.random.default_rng(0)
    stations = located_records.groupby("station_id", as_index=False)[["lon", "lat", "vs30"]].first()
    sites = pd.concat([stations[:20], draw_locations(20, "x", rng, centre=(-117.5, 35.7))])
    sources = draw_locations(5, "ex", rng, centre=(-117.5, 35.7)).sort_values("mag")
    return build_scenarios(sources, sites, *np.indices((5, 40)).reshape(2, -1))


@pytest.fixture
def export_tree(located_model, read_tree, tmp_path):
    def export_and_read(**options):
        branches = read_tree(sc.export(located_model, tmp_path / "out", nonergodic=True, **options)).branches
        return [branch.gsim for branch in branches], np.array(
            [branch.weight["weight"] for branch in branches]
        )

    return export_and_read


def test_the_class_equals_predict_and_finds_stations_by_their_coordinates(located_model, table, export_tree):
    expected, (gsims, weights) = located_model.predict(table, imts=IMTS, nonergodic=True), export_tree()
    values = evaluate_in_engine(gsims, table)
    for central, name in zip(values[:, 3], OUTPUT_NAMES, strict=True):
        assert np.abs(central.T - expected[name].to_numpy()).max() < 1e-6
    spread = np.sqrt(np.average((values[0] - values[0, 3]) ** 2, 0, weights))
    assert np.abs(spread.T - expected["sigma_mu"].to_numpy()).max() < 1e-6


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"samples": 200}], ids=["default", "samples"])
def test_the_branches_give_the_mean_hazard_of_the_total_variance(located_model, table, export_tree, options):
    expected, (gsims, weights) = (
        located_model.predict(table, imts="PGA", nonergodic=True),
        export_tree(**options),
    )
    median, sigma = evaluate_in_engine(gsims, table, ["PGA"])[:2, :, 0]
    total_sigma = np.hypot(expected["sigma"], expected["sigma_mu"]).to_numpy()[:, 0]
    for epsilon in (0, 1, 2, 3):
        level = expected["ln_median"].to_numpy()[:, 0] + epsilon * total_sigma
        assert weights @ norm.sf((level - median) / sigma) == pytest.approx(norm.sf(epsilon), rel=0.03)


def test_samples_are_seeded_maps(located_model, export_tree):
    shifts = np.array([0.0, 0.0005, 0.1, 3.0])
    sites = pd.DataFrame({"lon": -112.0 + shifts, "lat": 30.0, "vs30": 400.0})
    source = pd.DataFrame({"hypo_lon": [-112.2], "hypo_lat": 30.2, "mag": 6.0})
    table, gsims = build_scenarios(source, sites, [0] * 4, range(4)), export_tree(samples=100)[0]
    medians = evaluate_in_engine(gsims, table, ["PGA"])[0, :, 0]
    correlations = np.corrcoef(medians.T)[0]
    assert correlations[1] > 0.9 > correlations[2] > correlations[3] + 0.15
    # A task sees only some of a job's sites, and each export must draw the same.
    again = evaluate_in_engine(export_tree(samples=100)[0], table[2:3], ["PGA"])[0, :, 0]
    assert again[:, 0] == pytest.approx(medians[:, 2], abs=1e-6)


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"samples": 10}, "samples_without_nonergodic"),
        ({"nonergodic": True, "samples": 1}, "invalid_sample_count"),
        ({"nonergodic": True, "samples": 10, "branches": 5}, "samples_with_branches"),
        ({"nonergodic": True, "station": "s0001"}, "station_with_nonergodic"),
        ({"nonergodic": True, "to": "csv"}, "nonergodic_table"),
        ({"nonergodic": True, "to": "table", "samples": 10}, "nonergodic_table"),
    ],
)
def test_conflicting_options_are_rejected(located_model, tmp_path, options, code):
    with raises_input_error(code):
        sc.export(located_model, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.fixture(scope="module")
def located_file(located_model, tmp_path_factory):
    located_model.save(path := tmp_path_factory.mktemp("located") / "model.json")
    return path


def shift_east(job):
    """Move the sites and sources of `job` 40 degrees east, and return it."""
    for path in (job, job.with_name("sources.xml")):
        path.write_text(path.read_text().replace("-11", "-7"))
    return job


@pytest.mark.slow
@pytest.mark.usefixtures("compiled_engine")
def test_jobs_on_the_engine(located_file, model_file, tmp_path):
    yearly = {"investigation_time": "1", "poes": "0.002105 0.000404"}
    jobs = {
        "classical": write_job(tmp_path / "classical", **yearly),
        "far": shift_east(write_job(tmp_path / "far", **yearly)),
        "disaggregation": write_job(tmp_path / "disaggregation", **DISAGGREGATION),
        "event-based": write_job(tmp_path / "events", **EVENT_BASED),
    }
    plans = {name: HazardPlan(located_file, job, nonergodic=True) for name, job in jobs.items()}
    plans["samples"] = HazardPlan(located_file, jobs["classical"], nonergodic=True, samples=200)
    plans["ergodic model"] = HazardPlan(model_file, jobs["classical"], nonergodic=True)
    outcomes = run_plans(plans, tmp_path)

    assert outcomes.pop("ergodic model")[0].code == "no_nonergodic_terms"
    assert all(list(tables.runs) == ["nonergodic", "composite", "original"] for tables in outcomes.values())
    default, sampled = (outcomes[name].runs["nonergodic"].poes for name in ("classical", "samples"))
    is_resolved = default[:, 0] > 1e-4
    assert sampled[:, 0][is_resolved] == pytest.approx(default[:, 0][is_resolved], rel=0.03)
    # Sampled maps let the errors of different paths cancel, so their fractiles are closer together.
    assert (sampled[:, 3] - sampled[:, 1])[is_resolved].sum() < (default[:, 3] - default[:, 1])[
        is_resolved
    ].sum()
    assert outcomes["far"].side_by_side()["nonergodic_ratio"].to_numpy() == pytest.approx(1, abs=0.05)
    ratios = outcomes["classical"].side_by_side()["nonergodic_ratio"]
    assert np.abs(np.log(ratios)).max() > 0.1
    classical, simulated = (
        outcomes[name].runs["nonergodic"].poes[0, 0] for name in ("disaggregation", "event-based")
    )
    assert simulated[classical > 0.2] == pytest.approx(classical[classical > 0.2], rel=0.15)


SCENARIO = """
[general]
calculation_mode = scenario
sites = {sites}
reference_vs30_value = 400
reference_depth_to_1pt0km_per_sec = -999
reference_depth_to_2pt5km_per_sec = -999
rupture_dict = {{"lon": -117.5, "lat": 35.7, "dep": 9, "mag": 6.0, "rake": 0, "strike": 0, "dip": 90}}
gsim_logic_tree_file = out/gmpe_logic_tree.xml
intensity_measure_types = PGA
truncation_level = 0
maximum_distance = 300
number_of_ground_motion_fields = 1
"""
RUN_SCENARIO = """
import sys
from seismocombo.exporting.hazard.engine_runs import base, logs, prepare_engine

prepare_engine(print)
with logs.init(sys.argv[1]) as log:
    calculator = base.calculators(log.get_oqparam(), log.calc_id)
    calculator.run()
    calculator.datastore.read_df("gmf_data").sort_values("sid").to_csv(sys.argv[2])
"""


@pytest.mark.slow
@pytest.mark.usefixtures("compiled_engine")
def test_a_scenario_job_gives_the_terms(located_model, tmp_path):
    sites = (
        draw_locations(300, "x", np.random.default_rng(0), centre=(-117.5, 35.7)).round(4).assign(vs30=400)
    )
    # The engine sorts sites in this order.
    sites = sites.sort_values(["lon", "lat"])
    site_list = ", ".join(f"{lon} {lat}" for lon, lat in zip(sites["lon"], sites["lat"], strict=True))
    (tmp_path / "job.ini").write_text(SCENARIO.format(sites=site_list))
    fields = []
    for nonergodic in (True, False):
        sc.export(located_model, tmp_path / "out", nonergodic=nonergodic, branches=1)
        command = [sys.executable, "-c", RUN_SCENARIO, tmp_path / "job.ini", tmp_path / "fields.csv"]
        (scratch := tmp_path / str(nonergodic)).mkdir()
        subprocess.run(command, env=create_engine_environment(scratch), check=True)
        fields.append(np.log(pd.read_csv(tmp_path / "fields.csv").filter(regex="PGA|gmv_0").to_numpy()[:, 0]))
    source = {"hypo_lon": -117.5, "hypo_lat": 35.7, "hypo_depth": 9.0, "mag": 6.0}
    out = located_model.predict(sites, imts="PGA", nonergodic=True, **source)
    terms = (out["source_term"] + out["site_term"] + out["path_term"]).to_numpy()[:, 0]
    # The engine's rupture has a slightly different Rrup.
    assert fields[0] - fields[1] == pytest.approx(terms, abs=0.03)

"""Jobs whose sites, weights or components must be reconciled with the composite, under `hazard`."""

from dataclasses import replace

import numpy as np
import pytest
from engine_calls import run_plans
from hazard_jobs import CRUST, LOSSES, SCENARIO, build_loss_files, build_tree_xml, write_point_job

from seismocombo.exporting.hazard import HazardPlan

pytestmark = pytest.mark.slow

WEIGHTS = '<uncertaintyWeight>0.5</uncertaintyWeight><uncertaintyWeight imt="PGA">{}</uncertaintyWeight>'
PGA_JOB = {"intensity_measure_types_and_levels": '{"PGA": logscale(0.01, 2, 30)}'}
EVENTS = {"intensity_measure_types_and_levels": None, "ses_per_logic_tree_path": 2000}


@pytest.fixture(scope="module")
def outcomes(compiled_engine, located_model, tmp_path_factory):
    directory, plans = tmp_path_factory.mktemp("ordinary"), {}
    located_model.save(directory / "model.json")
    # The check values are in the model's own component.
    replace(
        located_model,
        equation=replace(located_model.equation, horizontal="RotD100"),
        check_values=located_model.check_values
        | {"ln_median": located_model.check_values["ln_median"] * np.nan},
    ).save(directory / "rotd100.json")
    tree = build_tree_xml(
        {CRUST: [("BooreEtAl2014", WEIGHTS.format(0.98)), ("SadighEtAl1997", WEIGHTS.format(0.02))]}
    )

    def add_plan(name, parameters, model="model.json", **options):
        job = write_point_job(directory / name, **parameters)
        (job.parent / "gmpe_logic_tree.xml").write_text(tree)
        for file_name, text in build_loss_files(-117.67, 35.62, "PGA").items():
            (job.parent / file_name).write_text(text)
        plans[name] = HazardPlan(directory / model, job, **options)

    stations, sampling = located_model.equation.stations, {"number_of_logic_tree_samples": 1000}
    lon, lat = stations.coordinates[np.hypot(*(stations.coordinates - [-117.5, 35.7]).T).argmin()]
    station = stations.station_ids[stations.coordinates[:, 0].tolist().index(lon)]
    add_plan("distant site", {"sites": f"{lon:.5f} {lat + 0.7:.5f}"}, station=station)
    add_plan("no vs30", {"reference_vs30_value": None, "gsim_logic_tree_file": None})
    add_plan("two measures", sampling)
    add_plan("sampled", PGA_JOB | sampling)
    # `hazard` skips the post-processor, which would fail for want of its arguments.
    add_plan("enumerated", PGA_JOB | {"postproc_func": "compute_mrd.main"})
    add_plan("rotd100", PGA_JOB, "rotd100.json")
    distances = {"maximum_distance": {CRUST: 200, "Volcanic": 30}}
    add_plan("unused region", PGA_JOB | distances | {"gsim_logic_tree_file": None, "gsim": "BooreEtAl2014"})
    add_plan("classical losses", PGA_JOB | LOSSES | {"calculation_mode": "classical_risk"})
    add_plan("event losses", EVENTS | LOSSES | {"calculation_mode": "event_based_risk"})
    add_plan("no measures", EVENTS | {"calculation_mode": "event_based"})
    without_fields = PGA_JOB | {"calculation_mode": "event_based", "ground_motion_fields": "false"}
    add_plan("only ruptures", without_fields)
    add_plan("only curves", without_fields | {"hazard_curves_from_gmfs": "true", "max_sites_disagg": 1})
    (directory / "sites.csv").write_text("lon,lat\n-117.67,35.62\n-117.37,35.76\n")
    site_model = {"sites": None, "site_model_file": "../sites.csv", "gsim_logic_tree_file": None}
    add_plan("reference vs30", PGA_JOB | site_model)
    add_plan("no sources", {"calculation_mode": "classical_risk", "source_model_logic_tree_file": None})
    add_plan("distant rupture", SCENARIO | {"sites": "-110 35"})
    return run_plans(plans, directory)


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("distant site", "station_location_mismatch"),
        ("no vs30", "missing_job_predictor"),
        ("two measures", "imt_weights_ignored"),
        ("no measures", "job_without_imts"),
        ("no sources", "job_without_sources"),
        ("only ruptures", "job_without_ground_motion"),
    ],
)
def test_the_job_is_refused_before_any_run(outcomes, name, code):
    error, files = outcomes[name]
    assert (error.code, files) == (code, [])


def test_a_job_without_a_result_is_not_reported_as_a_defect(outcomes):
    error, _ = outcomes["distant rupture"]
    assert error.code == "engine_stopped"


def test_curves_without_fields_need_no_minimum_intensity_at_many_sites(outcomes):
    assert (outcomes["only curves"].runs["composite"].poes[:, 0, 0, 0] > 0).all()


def test_a_sampled_job_of_one_measure_uses_its_weights(outcomes):
    sampled, enumerated = (outcomes[name].side_by_side()["original"] for name in ("sampled", "enumerated"))
    assert sampled.to_numpy() == pytest.approx(enumerated.to_numpy(), rel=0.005)


@pytest.mark.parametrize(("name", "tolerance"), [("classical losses", 1e-6), ("event losses", 0.1)])
def test_a_loss_job_gives_the_hazard_at_its_assets(outcomes, name, tolerance):
    actual = outcomes[name].side_by_side()[["composite", "original"]]
    expected = outcomes["enumerated"].side_by_side().query("lon == -117.67")[actual.columns]
    assert actual.to_numpy() == pytest.approx(expected.to_numpy(), rel=tolerance)


def test_default_levels_start_where_the_engine_stops_discarding_motions(outcomes):
    assert outcomes["event losses"].runs["composite"].levels[0, [0, -1]] == pytest.approx([0.1, 5.0])


@pytest.mark.parametrize("case", ["unused region", "reference vs30"])
def test_an_equivalent_job_without_a_tree_gives_the_same_hazard(outcomes, case):
    actual, expected = (outcomes[name].side_by_side()["composite"] for name in (case, "enumerated"))
    assert actual.to_numpy() == pytest.approx(expected.to_numpy())


def test_a_rotd100_composite_is_compared_in_the_component_of_the_job(outcomes):
    rotd100, rotd50 = (outcomes[name].side_by_side()["composite"] for name in ("rotd100", "enumerated"))
    # The same equation, labelled RotD100, has candidates 1.188 times higher and is converted back.
    assert rotd100.to_numpy() == pytest.approx(rotd50.to_numpy(), rel=0.04)

"""The sensitivity study against planted influences and refits, and its screen against brute force."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error
from simulated_network import ERGODIC, build_scenarios, draw_locations
from simulated_records import POOL, simulate_records

import seismocombo as sc
from seismocombo.fitting.pipeline import Pipeline
from seismocombo.report.page import Report
from seismocombo.report.sections.section import ReportInputs
from seismocombo.report.sections.sensitivity import build_section
from seismocombo.review.sensitivity import SensitivityStudy

SMALL_POOL, RECIPE = POOL[:3], sc.Recipe(imts=["PGA"], nonergodic=False)
SCENARIO_COLUMNS = ["mag", "rjb", "vs30", "rake", "hypo_depth"]


@pytest.fixture(scope="module")
def records():
    """Twelve earthquakes years apart, and a sequence of eight that is 0.8 ln units strong."""
    rng = np.random.default_rng(1)
    sources, sites = draw_locations(20, "e", rng, degrees=0.5), draw_locations(30, "s", rng, degrees=0.5)
    sources["event_time"] = pd.date_range("1990-01-01 03:14:15", periods=20, freq="400D")
    sources.loc[12:, ["hypo_lon", "hypo_lat"]] = np.array([13.0, 42.0]) + rng.uniform(-0.05, 0.05, (8, 2))
    sources.loc[12:, "event_time"] = pd.date_range("2020-01-01 03:14:15", periods=8, freq="2D")
    sources.loc[12:, "mag"] = [5.6, 5.9, 7.1, 6.6, 6.3, 6.1, 6.4, 6.8]
    event = np.repeat(np.arange(20), 12)
    station = np.concatenate([rng.choice(30, 12, replace=False) for _ in range(20)])
    table = build_scenarios(sources, sites, event, station)
    noise = rng.normal(0, 0.2, 20)[event] + rng.normal(0, 0.25, 30)[station] + rng.normal(0, 0.4, len(event))
    return table.assign(PGA=np.exp(ERGODIC(table, "PGA") + noise + 0.8 * (event >= 12)))


@pytest.fixture(scope="module")
def sensitivity(records):
    return sc.compute_sensitivity(records, SMALL_POOL, RECIPE, refit_count=2)


@pytest.fixture(scope="module")
def model(records):
    return sc.combine(records, SMALL_POOL, RECIPE)


def test_a_planted_sequence_comes_first(sensitivity):
    first = sensitivity.iloc[:4]
    assert set(zip(first["kind"], first["id"], first["omitted_records"], strict=True)) == {
        ("sequence", "e0014", 96)
    }
    assert (first["ln_median_change"] < -0.1).all()
    assert set(sensitivity["kind"]) == {"sequence", "earthquake", "station", "candidate"}


@pytest.mark.parametrize("kind", ["sequence", "earthquake", "station", "candidate"])
def test_a_change_equals_that_of_an_independent_refit(records, sensitivity, model, kind):
    rows = sensitivity[sensitivity["kind"] == kind].iloc[:4]
    omitted_id = rows["id"].iloc[0]
    is_omitted = (records["event_id"] == omitted_id) | (records["station_id"] == omitted_id)
    if kind == "sequence":
        is_omitted = records["event_id"] >= "e0012"
    refit = sc.combine(records[~is_omitted], [name for name in SMALL_POOL if name != omitted_id], RECIPE)
    after, before = (fit.predict(rows[SCENARIO_COLUMNS]).isel(imt=0) for fit in (refit, model))
    for name in ("ln_median", "sigma"):
        assert rows[f"{name}_change"].to_numpy() == pytest.approx(after[name] - before[name], abs=0.003)


def test_the_report_puts_the_planted_sequence_first(records, model):
    report = Report.from_model(model, records, None)
    section = build_section(ReportInputs(model, report.study, report.diagnostics, (), None))
    assert section.tables["sensitivity"].rows[0][:2] == ["sequence", "e0014"]
    assert "Approximate" in section.tables["sensitivity"].caption


def test_the_report_has_the_section_at_a_measure_without_residual_diagnostics(records, model):
    report = Report.from_model(model, records, None)
    diagnostics = replace(report.diagnostics, study=replace(report.diagnostics.study, imts=("PGV",)))
    section = build_section(ReportInputs(model, report.study, diagnostics, (), None))
    assert section.tables["sensitivity"].rows[0][:2] == ["sequence", "e0014"]


@pytest.mark.slow
def test_the_screen_keeps_the_leaders_of_brute_force():
    table = simulate_records(events=14, per_event=8, stations=16, imts=("PGA",))
    study = SensitivityStudy.from_pipeline(Pipeline.from_records(table, SMALL_POOL, RECIPE), None)
    refits, screened = study.run(refit_count=100), study.screen_omissions()
    effects = refits["ln_median_change"].abs().groupby([refits["kind"], refits["id"]]).max()
    assert len(effects) == 14 + 16 + 3
    for kind in ("earthquake", "station"):
        assert set(effects[kind].nlargest(2).index) <= set(screened[kind].index[:5])
        assert effects[kind].corr(screened[kind]) > 0.7


def test_omitting_the_only_sequence_leaves_the_candidates_average(records):
    sequence, scenario = (
        records[records["event_id"] >= "e0012"],
        {"id": ["a"], "mag": [6.5], "rjb": [20], "vs30": [400]},
    )
    table = sc.compute_sensitivity(
        sequence, SMALL_POOL[:1], RECIPE, pd.DataFrame(scenario), refit_count=1, jobs=2
    )
    fit, point = sc.combine(sequence, SMALL_POOL[:1], RECIPE), {"mag": 6.5, "rjb": 20, "vs30": 400}
    expected = fit.predict_candidates(**point)["ln_median"].item() - fit.predict(**point)["ln_median"].item()
    assert table.loc[0, ["kind", "scenario_id", "ln_median_change"]].tolist() == [
        "sequence",
        "a",
        pytest.approx(expected),
    ]
    assert "candidate" not in set(table["kind"])


def test_a_candidate_that_alone_has_a_measure_or_a_judgement_can_be_omitted():
    table = simulate_records(
        events=8,
        per_event=8,
        imts=("PGA", "SA(6.0)"),
        truth=lambda rows, imt: ERGODIC(rows, "PGA") - 4 * (imt != "PGA"),
    )
    recipe = sc.Recipe(
        confirm_units=True, choice={"experts": [{"candidate": POOL[0], "error": 0.5, "sd": 0.1}]}
    )
    result = sc.compute_sensitivity(table, ["BooreEtAl2014", "AkkarEtAlRjb2014"], recipe, refit_count=1)
    changes = result[result["id"] == "BooreEtAl2014"].groupby("imt")["ln_median_change"].count()
    assert changes.to_dict() == {"PGA": 4, "SA(6.0)": 0}


def test_the_tornado_bars_span_each_omissions_changes(sensitivity):
    with sc.plot.off_screen():
        ax = sc.plot.tornado(sensitivity, imt="pga")
        with raises_input_error("unknown_imt"):
            sc.plot.tornado(sensitivity, imt="PGV")
    assert ax.get_yticklabels()[0].get_text() == "sequence e0014"
    assert ax.patches[0].get_x() == pytest.approx(sensitivity["ln_median_change"].min())


def test_the_refit_count_must_be_positive(records):
    with raises_input_error("invalid_refit_count"):
        sc.compute_sensitivity(records, SMALL_POOL, refit_count=0)


@pytest.mark.slow
def test_the_command_writes_the_table_and_its_figures(run_cli, records, tmp_path):
    records.to_csv(tmp_path / "records.csv", index=False)
    (tmp_path / "site.csv").write_text("mag,rrup,vs30\n6.5,15,400\n")
    arguments = ("-c", POOL[0], "--scenarios", tmp_path / "site.csv", "--refits", 1, "-o", tmp_path / "out")
    code, printed, _ = run_cli("sensitivity", tmp_path / "records.csv", *arguments)
    assert code == 0 and "e0014" in printed
    assert pd.read_csv(tmp_path / "out" / "sensitivity.csv").loc[0, ["kind", "rrup"]].tolist() == [
        "sequence",
        15,
    ]
    assert len(list((tmp_path / "out").glob("tornado_*.png"))) == 2

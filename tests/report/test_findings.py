"""A clean region has no findings, and each planted defect gives its own. benchmarks/findings.py has rates."""

import json
from dataclasses import replace

import numpy as np
import pytest
from simulated_network import (
    ERGODIC,
    NO_FIELD,
    build_scenarios,
    draw_locations,
    plant_terms,
    simulate_network,
)
from simulated_records import POOL, simulate_records

import seismocombo as sc
from seismocombo.report.page import Report

IMTS = ["PGA", "SA(1.0)"]


def simulate_region(**overrides):
    return simulate_records(
        **{"events": 60, "per_event": 20, "stations": 150, "magnitudes": (4.5, 7.5)} | overrides
    )


@pytest.fixture(scope="module")
def clean_records():
    return simulate_region()


def scale_intensities(records, ln_factor):
    return records.assign(**{imt: records[imt] * np.exp(ln_factor) for imt in IMTS})


def compute_findings(records, training_records=None, **recipe_options):
    """Return the findings on `records` of a model fitted to `training_records`, by default the same."""
    model = sc.combine(
        records if training_records is None else training_records,
        POOL,
        sc.Recipe(nonergodic=False, **recipe_options),
    )
    return Report.from_model(model, records, None).findings


def get_only_finding(findings):
    assert len(findings) == 1, [finding.text for finding in findings]
    return findings[0]


def has_finding(findings, code, **expected_values):
    return any(
        finding.code == code and expected_values.items() <= finding.values.items() for finding in findings
    )


def assert_only_finding(findings, code, **expected_values):
    finding = get_only_finding(findings)
    assert has_finding([finding], code, **expected_values), finding.message
    return finding


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_clean_region_has_no_findings(seed):
    assert compute_findings(simulate_region(seed=seed, per_event=10 + 8 * seed)) == ()


def test_single_station_term_is_not_reported_as_bias():
    records = simulate_region(per_event=1, stations=1, phi_s2s=0.0)
    assert "bias" not in [
        finding.code for finding in compute_findings(scale_intensities(records, 0.5), adjust=False)
    ]


def test_clean_network_has_no_findings():
    assert compute_findings(plant_terms(simulate_network(100, 120, 60), NO_FIELD)) == ()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("predictor", "slope", "direction"),
    [("rrup", -0.12, "fall"), ("vs30", 0.6, "rise"), ("hypo_depth", 0.1, "rise")],
)
def test_unmodelled_trend_is_reported_with_its_slope(clean_records, predictor, slope, direction):
    x = clean_records[predictor] if predictor == "hypo_depth" else np.log(clean_records[predictor])
    findings = compute_findings(scale_intensities(clean_records, slope * (x - x.mean())), clean_records)
    finding = assert_only_finding(findings, "trend", predictor=predictor, direction=direction)
    assert finding.kind == "trend"
    assert abs(finding.values["slope"] - slope) < 2.5 * finding.values["error"]


def test_magnitude_trend_that_the_fit_rejects_is_reported_in_order_of_severity(clean_records):
    findings = compute_findings(scale_intensities(clean_records, -0.5 * (clean_records["mag"] - 6)))
    assert has_finding(findings, "trend", predictor="mag", direction="fall")
    severities = [finding.severity for finding in findings]
    assert severities == sorted(severities, reverse=True)


def test_significant_trend_below_the_effect_threshold_is_not_reported():
    records = simulate_region(events=100, per_event=100, imts=["PGA"])
    records_with_trend = records.assign(PGA=records["PGA"] * (records["rrup"] / 30) ** 0.045)
    report = Report.from_model(sc.combine(records, POOL), records_with_trend, None)
    assert report.diagnostics.residuals["PGA"].slopes["rrup"].p_value < 1e-6
    assert report.findings == ()


def test_offset_of_the_largest_earthquake_is_reported(clean_records):
    largest_id = clean_records["event_id"][clean_records["mag"].idxmax()]
    findings = compute_findings(
        scale_intensities(clean_records, np.log(4) * (clean_records["event_id"] == largest_id))
    )
    assert assert_only_finding(findings, "event_mean", event_id=largest_id).kind == "large earthquake"


def test_faster_attenuation_of_the_largest_earthquake_is_reported(clean_records):
    largest_id = clean_records["event_id"][clean_records["mag"].idxmax()]
    ln_factor = -0.7 * np.log(clean_records["rrup"] / 25) * (clean_records["event_id"] == largest_id)
    # One far record is then seven times too weak, which screening would report too.
    findings = compute_findings(scale_intensities(clean_records, ln_factor), set_aside=False)
    assert_only_finding(findings, "event_attenuation", event_id=largest_id)


def test_near_source_bias_of_large_earthquakes_is_reported(clean_records):
    findings = compute_findings(
        scale_intensities(clean_records, -0.8 * ((clean_records["mag"] > 6.5) & (clean_records["rjb"] < 30)))
    )
    assert has_finding(findings, "large_events_mean", max_rjb=30)


def test_strong_region_leaves_the_pool_and_its_unadjusted_average_is_biased(clean_records):
    records = scale_intensities(clean_records, 0.9)
    assert_only_finding(compute_findings(records), "outside_pool", bound="highest")
    assert [(finding.code, finding.kind) for finding in compute_findings(records, adjust=False)] == [
        ("not_adjusted", "not adjusted"),
        ("bias", "bias"),
        ("large_events_mean", "large earthquakes"),
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("column", "outlier_id"), [("event_id", "e007"), ("station_id", "s011")])
def test_excluded_outlier_is_the_only_finding(clean_records, column, outlier_id):
    findings = compute_findings(
        scale_intensities(clean_records, -np.log(100) * (clean_records[column] == outlier_id))
    )
    finding = assert_only_finding(findings, "outliers_excluded", **{f"{column}s": [outlier_id]})
    assert finding.kind == "set aside"
    assert f"({outlier_id})" in finding.text


def test_earthquake_that_is_an_outlier_at_one_imt_is_left_out_of_all_diagnostics():
    records = simulate_region(imts=["PGA", "SA(0.2)", "SA(1.0)"])
    records.loc[records["event_id"] == "e007", "SA(1.0)"] /= 100
    diagnostics = Report.from_model(sc.combine(records, POOL), records, None).diagnostics
    assert [residuals.partition.event_count for residuals in diagnostics.residuals.values()] == [59, 59, 59]


def test_trigger_level_is_reported_as_truncation_and_not_as_a_trend():
    records = simulate_region(per_event=40)
    assert_only_finding(compute_findings(records[records["PGA"] > 0.02]), "trigger_truncation")


@pytest.mark.slow
def test_history_events_without_codes_are_reported(small_model, tmp_path):
    """Model files of release 0.2.0 and earlier have only `step`, `count` and `detail`."""
    history = [{"step": "truncation", "count": 12, "detail": "records are below {a level}"}]
    provenance = {
        **small_model.provenance,
        "records": {**small_model.provenance["records"], "history": history},
    }
    report = Report.from_model(replace(small_model, provenance=provenance), None, None)
    assert has_finding(report.findings, "trigger_truncation", count=12)
    page = report.write(tmp_path / "report.html", None).read_text(encoding="utf-8")
    assert "12 records are below {a level}" in page


def test_design_scenarios_beyond_the_records_are_reported():
    findings = compute_findings(simulate_region(magnitudes=(4.5, 6.4)))
    event_counts = assert_only_finding(findings, "few_design_earthquakes").values["event_counts"]
    assert list(event_counts.items())[-2:] == [((7, 10), 0), ((7, 30), 0)]


def test_single_source_area_confounds_distance_and_site():
    rng = np.random.default_rng(0)
    sources, sites = draw_locations(60, "e", rng, degrees=0.05), draw_locations(60, "s", rng)
    records = plant_terms(build_scenarios(sources, sites, *np.divmod(np.arange(3600), 60)), NO_FIELD)
    (finding,) = [
        finding for finding in compute_findings(records) if finding.code == "distance_site_confounding"
    ]
    assert finding.values["cause"].code == "single_distance_stations"


def test_vs30_that_decreases_with_distance_confounds_distance_and_site(clean_records):
    table = clean_records[["event_id", "mag", "rjb"]].assign(vs30=1000 * clean_records["rjb"] ** -0.25)
    noise = np.log(clean_records["PGA"]) - ERGODIC(clean_records, "PGA")
    records = table.assign(PGA=np.exp(ERGODIC(table, "PGA") + noise))
    cause = assert_only_finding(compute_findings(records), "distance_site_confounding").values["cause"]
    assert (cause.code, cause.values["stiffness"]) == ("vs30_distance_correlation", "softer")


@pytest.mark.slow
@pytest.mark.usefixtures("blank_report_images")
def test_build_and_validate_print_the_same_findings(run_cli, tmp_path):
    records = simulate_records(events=12, magnitudes=(4.5, 6.2), imts=["PGA"])
    records.assign(PGA=2.5 * records["PGA"]).to_csv(tmp_path / "records.csv", index=False)
    arguments = [tmp_path / "records.csv", "-c", POOL[0], "-c", POOL[2]]
    expected = [
        finding.text
        for finding in Report.from_model(
            sc.combine(arguments[0], arguments[2::2]), arguments[0], None
        ).findings
    ]
    printed = "".join(f"{number:>3}. {text}\n" for number, text in enumerate(expected, start=1))
    assert len(expected) > 1
    assert printed in run_cli("build", *arguments, "-o", tmp_path / "study")[1]
    assert printed in run_cli("validate", *arguments)[1]
    _, out, err = run_cli("validate", *arguments, "--json")
    assert printed in err
    assert json.loads(out)[0]["imt"] == "all"

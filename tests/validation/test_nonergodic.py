"""The scores of the non-ergodic terms and of the station baseline."""

import re

import numpy as np
import pytest
from simulated_network import NO_FIELD, Truth, plant_terms, simulate_network
from simulated_records import POOL, build_mixture_truth, simulate_records

import seismocombo as sc
from seismocombo.fitting.pipeline import Pipeline
from seismocombo.validation.splits import plan_splits
from seismocombo.validation.verdict_table import build_verdict_table

PGA = sc.Recipe(imts=["PGA"])


def validate_overall(records, recipe=PGA, pool=POOL):
    """Validate `recipe` on `records`, and return the "all" rows by method, and the verdict."""
    scores = sc.validate(records, pool, recipe)
    return scores[scores["imt"] == "all"].set_index("method"), sc.verdict(scores)


@pytest.mark.slow
def test_the_score_equals_that_of_explicit_refits(located_records):
    errors = []
    for split in plan_splits(
        Pipeline.from_records(located_records, POOL, PGA).study, PGA.validation, PGA.seed
    ):
        test = located_records.iloc[split.test]
        out = sc.combine(located_records.iloc[split.train], POOL, PGA).predict(test, nonergodic=True)
        squares = (np.log(test["PGA"]) - out["ln_median"].to_numpy()[:, 0]) ** 2
        errors.extend(squares.groupby(test["event_id"]).mean())
    scores, verdict = validate_overall(located_records)
    assert scores.loc["nonergodic", "mse"] == pytest.approx(np.mean(errors), rel=0.01)
    assert "The non-ergodic terms help" in verdict
    table = build_verdict_table(scores).set_index("Test")
    assert table.index.tolist() == ["Ergodic", "Near field", "At stations", "At new sites"]
    for label, column in (("At stations", "recorded_ratio"), ("At new sites", "new_site_ratio")):
        expected = scores.loc[["nonergodic", "best_single_at_stations"], column].map("{:.2f}".format)
        assert table.loc[label, ["Composite", "Baseline"]].tolist() == expected.tolist()
    assert verdict.splitlines()[5].split()[:4] == [
        "At",
        "new",
        "sites",
        table.loc["At new sites", "Composite"],
    ]


@pytest.mark.slow
def test_uncorrelated_station_terms_gain_nothing_at_new_sites():
    scores, _ = validate_overall(
        plant_terms(simulate_network(), Truth((0.0, 1.0), (0.0, 1.0), 0.5, (0.0, 1.0)))
    )
    for method in ("nonergodic", "best_single_at_stations"):
        assert scores.loc[method, "recorded_ratio"] < 0.7
    assert scores.loc["nonergodic", "new_site_ratio"] == pytest.approx(
        scores.loc["composite", "new_site_ratio"], abs=0.06
    )
    assert scores.loc["best_single_at_stations", "new_site_ratio"] > 0.9


@pytest.mark.slow
def test_a_site_field_gains_at_new_sites_where_the_baseline_cannot():
    scores, _ = validate_overall(
        plant_terms(simulate_network(), Truth((0.0, 1.0), (0.6, 80.0), 0.1, (0.0, 1.0)))
    )
    ratios = scores["new_site_ratio"]
    assert ratios["nonergodic"] < 0.8 * ratios["best_single_at_stations"]


@pytest.mark.slow
def test_the_verdict_reports_when_the_terms_do_not_help():
    scores, verdict = validate_overall(plant_terms(simulate_network(60, 100, 30), NO_FIELD))
    assert scores.loc["nonergodic", "mse"] < 1.02 * scores.loc["composite", "mse"]
    assert "The non-ergodic terms do not help" in verdict


@pytest.mark.slow
def test_the_terms_are_scored_at_three_measures_and_change_no_other_score():
    imts = ("PGA", "SA(0.1)", "SA(0.3)", "SA(1.0)", "SA(2.0)")
    records = plant_terms(simulate_network(20, 40, 15), imts=imts)
    scores, ergodic = (sc.validate(records, POOL, sc.Recipe(nonergodic=flag)) for flag in (True, False))
    assert scores["imt"][scores["method"] == "nonergodic"].tolist() == ["all", "PGA", "SA(0.3)", "SA(2.0)"]
    assert "nonergodic" not in set(ergodic["method"])
    assert (
        scores.query("method == 'composite'")["mse"].tolist()
        == ergodic.query("method == 'composite'")["mse"].tolist()
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{"split": "station"}, {"split": "magnitude"}, {"estimator": ".632", "repeats": 3}]
)
def test_other_estimators_score_the_terms_only_on_held_out_records(located_records, options):
    scores, _ = validate_overall(located_records, PGA.changed(validation=options))
    assert ("nonergodic" in scores.index) == ("split" in options)


def test_without_coordinates_station_terms_are_compared_with_the_station_baseline():
    """The truth is the only candidate, so the baseline gains as much from station terms."""
    records = simulate_records(build_mixture_truth({POOL[0]: 1.0}), phi_s2s=0.6, phi_ss=0.3, imts=["PGA"])
    scores, verdict = validate_overall(records, pool=POOL[:1])
    composite_ratio, baseline_ratio = scores.loc[
        ["composite_at_stations", "best_single_at_stations"], "mse_ratio"
    ]
    assert baseline_ratio < 0.6
    assert composite_ratio == pytest.approx(baseline_ratio, rel=0.15)
    assert re.search(rf"At stations +{composite_ratio:.2f} .* {baseline_ratio:.2f} +that, with", verdict)

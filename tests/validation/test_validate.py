"""The estimators, splits and verdict of `validate`, against explicit refits and formulas."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error
from scipy import stats
from simulated_records import POOL, compute_ln_medians, simulate_records

import seismocombo as sc
from seismocombo.fitting.pipeline import Pipeline
from seismocombo.model.recipe.validation import Estimator
from seismocombo.screening.preparation import prepare_study
from seismocombo.stats.error_estimators import press_residuals
from seismocombo.validation.baselines import BASELINES
from seismocombo.validation.fold import Refit
from seismocombo.validation.splits import build_training_study, plan_splits
from seismocombo.validation.validate import validate_pipeline
from seismocombo.validation.verdict import verdict

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
NOISE_VARIANCE = 0.3**2 + 0.35**2 + 0.45**2


@pytest.fixture(scope="module")
def records():
    """Earthquakes with unequal numbers of records, dated in the order of their ids, and SA partly missing."""
    table = simulate_records(events=24)
    table["event_time"] = pd.Timestamp("2001-01-01") + pd.to_timedelta(table.index // 15, "D")
    table.loc[::3, "SA(1.0)"] = np.nan
    return table[table.index % 15 < 4 + table.index // 30].reset_index(drop=True)


@pytest.fixture(scope="module")
def study(records):
    return prepare_study(records, POOL)


@pytest.fixture(scope="module")
def scores(study):
    return validate_study(study, sc.Recipe())


def validate_study(study, recipe, jobs=1):
    return validate_pipeline(Pipeline(study, recipe, jobs=jobs))


def build_recipe(**validation):
    return sc.Recipe(validation=validation)


def get_row(scores, imt="all", method="composite"):
    return scores.set_index(["imt", "method"]).loc[(imt, method)]


@pytest.mark.slow
def test_scores_equal_those_of_explicit_refits(records, study):
    recipe, parts = build_recipe(split="earthquake"), []
    scores = validate_study(study, recipe)
    for train, test in plan_splits(study, recipe.validation, seed=0):
        model, test_records = (
            sc.combine(records.iloc[train], POOL),
            records.iloc[test].dropna(subset="SA(1.0)"),
        )
        out = model.predict(test_records).sel(imt="SA(1.0)").to_dataframe()
        at_stations = (
            model.predict(test_records, station_terms=True).sel(imt="SA(1.0)")["ln_median"].to_numpy()
        )
        best = sc.assess(records.iloc[train], POOL, imts=["SA(1.0)"]).sort_values("llh")["candidate"].iloc[0]
        single = study.values.ln_median[1, POOL.index(best), test_records.index]
        observed, spread = np.log(test_records["SA(1.0)"].to_numpy()), np.hypot(out["sigma"], out["sigma_mu"])
        residual = observed - out["ln_median"].to_numpy()
        losses = {
            "mse": residual**2,
            "llh": -stats.norm.logpdf(residual, 0, spread) / np.log(2),
            "cover90": np.abs(residual) <= 1.645 * spread.to_numpy(),
            "best_single": (observed - single) ** 2,
            "composite_at_stations": (observed - at_stations) ** 2,
        }
        parts.append(pd.DataFrame(losses).groupby(test_records["event_id"].to_numpy()).mean())
    by_event, composite = pd.concat(parts), get_row(scores, "SA(1.0)")
    for name in ("mse", "llh", "cover90"):
        assert composite[name] == pytest.approx(by_event[name].mean(), rel=1e-5)
    for name in ("best_single", "composite_at_stations"):
        assert get_row(scores, "SA(1.0)", name)["mse"] == pytest.approx(by_event[name].mean(), rel=1e-5)
    assert (composite["records"], composite["events"]) == (records["SA(1.0)"].count(), 24)

    # An independent interval for the ratio. With 24 earthquakes, percentiles fall inside Student's t.
    paired = by_event["mse"], by_event["best_single"]
    low, high = stats.bootstrap(
        paired, lambda a, b, axis: a.mean(axis) / b.mean(axis), paired=True, confidence_level=0.9,
        method="percentile", rng=0,
    ).confidence_interval  # fmt: skip
    widened = np.sqrt(1 + 5 / 4) * (high - low)
    assert 1.0 < (composite["ratio_high"] - composite["ratio_low"]) / widened < 1.25


def test_the_table_has_every_method_and_its_overall_rows_are_means_of_the_measures(scores):
    assert scores["imt"].unique().tolist() == ["all", "PGA", "SA(1.0)"]
    assert set(scores["method"]) == {
        "composite",
        "composite_at_stations",
        "best_single_at_stations",
        *BASELINES,
    }
    assert scores.notna().all(axis=None)
    measures = pd.DataFrame([get_row(scores, imt, "stacking") for imt in ("PGA", "SA(1.0)")])
    overall = get_row(scores, method="stacking")
    assert overall["mse_ratio"] == pytest.approx(stats.gmean(measures["mse_ratio"]))
    assert overall["llh"] == pytest.approx(measures["llh"].mean())
    assert overall["composite_ratio"] == pytest.approx(get_row(scores)["mse"] / overall["mse"])
    assert overall["bits_gained"] == pytest.approx(
        get_row(scores, method="best_single")["llh"] - overall["llh"]
    )


@pytest.mark.parametrize("method", ["default", "published"])
def test_no_step_of_a_refit_sees_its_test_earthquakes(study, method):
    recipe = sc.Recipe(method=method, imts=["PGA"], max_regimes=1)
    study = study.with_imts(["PGA"])
    train, test = plan_splits(study, recipe.validation, seed=0)[0]
    corrupted_records, corrupted_values = study.records.copy(), study.ln_observed.copy()
    corrupted_records.loc[test, ["PGA", "mag", "rrup"]] = [1e-9, 9.0, 900.0]
    corrupted_values[:, test] = np.log(1e-9)
    corrupted = replace(study, records=corrupted_records, ln_observed=corrupted_values)
    clean_refit, corrupted_refit = (Refit.fit(version, recipe, train) for version in (study, corrupted))
    assert corrupted_refit.model.to_json() == clean_refit.model.to_json()
    assert (corrupted_refit.baselines[0].weights == clean_refit.baselines[0].weights).all()


@pytest.mark.slow
@pytest.mark.parametrize("estimator", get_args(Estimator))
def test_every_estimator_finds_the_planted_scatter(study, estimator):
    scores = validate_study(study, build_recipe(estimator=estimator, repeats=8, test_share=0.5))
    # BIC is meant for choosing, and overstates the error by design.
    assert 0.8 < get_row(scores)["mse"] / NOISE_VARIANCE < (1.7 if estimator == "bic" else 1.4)
    assert estimator in verdict(scores) or "left out of the fit" in verdict(scores)


@pytest.mark.slow
def test_leaving_out_each_earthquake_gives_the_regression_baseline_its_press(study):
    pga = study.with_imts(["PGA"])
    scores = validate_study(pga, sc.Recipe(adjust=False, validation={"estimator": "leave-one-out"}))
    design = np.column_stack([np.ones(len(pga.events)), pga.values.ln_median[0].T])
    squares = pd.Series(press_residuals(design, pga.ln_observed[0], pga.events) ** 2)
    assert get_row(scores, method="regression")["mse"] == pytest.approx(
        squares.groupby(pga.events).mean().mean()
    )


@pytest.mark.slow
def test_the_bootstraps_match_their_formulas_for_the_regression_baseline(study):
    pga = study.with_imts(["PGA"])
    design, y = np.column_stack([np.ones(len(pga.events)), pga.values.ln_median[0].T]), pga.ln_observed[0]

    def compute_event_losses(rows):
        squares = (y - design @ np.linalg.lstsq(design[rows], y[rows])[0]) ** 2
        return pd.Series(squares).groupby(pga.events).mean().to_numpy()

    def estimate_mse(estimator):
        recipe = sc.Recipe(adjust=False, validation={"estimator": estimator, "repeats": 12})
        return get_row(validate_study(pga, recipe), method="regression")["mse"]

    draws = plan_splits(pga, build_recipe(estimator="bootstrap", repeats=12).validation, seed=0)
    counts = np.array(
        [np.bincount(pga.events[draw.train], minlength=24) / np.bincount(pga.events) for draw in draws]
    )
    losses, apparent = (
        np.array([compute_event_losses(draw.train) for draw in draws]),
        compute_event_losses(slice(None)).mean(),
    )
    out_of_bag = np.ma.array(losses, mask=counts > 0).mean(axis=0).mean()
    assert estimate_mse("bootstrap") == pytest.approx(apparent + np.mean((1 - counts) * losses))
    assert estimate_mse(".632") == pytest.approx(0.368 * apparent + 0.632 * out_of_bag)
    assert estimate_mse(".632") < estimate_mse(".632+") < out_of_bag


def test_an_earthquake_drawn_twice_counts_as_two(study):
    draw = plan_splits(study, build_recipe(estimator="bootstrap").validation, seed=0)[0]
    assert len(np.unique(study.events[draw.train])) < 24
    assert build_training_study(study, draw.train, "earthquake").events.max() + 1 == 24


def test_splits_by_date_magnitude_and_station_separate_their_groups(study):
    def split_column(column, **options):
        splits = plan_splits(study, build_recipe(**options).validation, seed=0)
        return [(study.records[column][train], study.records[column][test]) for train, test in splits]

    [(early, late)] = split_column("event_id", split="date", test_share=0.25)
    assert (early.max(), late.min()) == ("e017", "e018")
    [(small, large)] = split_column("mag", split="magnitude", test_from_magnitude=6.0)
    assert small.max() < 6.0 <= large.min()
    [(small, large)] = split_column("mag", split="magnitude")
    assert small.max() < large.min()
    assert not any(
        set(seen) & set(test_records) for seen, test_records in split_column("station_id", split="station")
    )


def test_a_split_by_station_has_no_station_terms_and_warns_of_optimism(study):
    scores = validate_study(study, build_recipe(split="station"))
    assert not {"composite_at_stations", "best_single_at_stations"} & set(scores["method"])
    assert get_row(scores)["records"] == len(study.records)
    assert "same earthquakes" in verdict(scores)


@pytest.mark.parametrize(
    ("missing_column", "options", "code"),
    [
        ("event_time", {"split": "date"}, "missing_event_time"),
        ("station_id", {"split": "station"}, "too_few_stations"),
        ("event_time", {"split": "magnitude", "test_from_magnitude": 8}, "split_magnitude_out_of_range"),
        ("event_time", {"split": "date", "estimator": ".632"}, "estimator_split_conflict"),
        ("event_time", {"test_from_magnitude": 6}, "test_magnitude_without_split"),
    ],
)
def test_an_impossible_split_is_rejected(records, missing_column, options, code):
    with raises_input_error(code):
        sc.validate(records.drop(columns=missing_column), POOL, build_recipe(**options))


def test_too_many_refits_are_rejected_at_once(study):
    large = study.select_rows(np.tile(np.arange(len(study.records)), 5))
    with raises_input_error("too_many_refits", split="record"):
        validate_study(large, build_recipe(estimator="leave-one-out", split="record"))


def test_two_earthquakes_cannot_be_validated_and_three_can(study):
    scores = validate_study(study.select_rows(np.flatnonzero(study.events >= 22)), sc.Recipe())
    assert scores.empty
    assert (scores.attrs["code"], scores.attrs["values"]["event_count"]) == ("too_few_events", 2)
    assert "cannot be validated" in verdict(scores)
    assert "the records have 2" in verdict(scores)
    assert (
        get_row(validate_study(study.select_rows(np.flatnonzero(study.events >= 21)), sc.Recipe()))["events"]
        == 3
    )


def test_a_measure_of_one_earthquake_is_left_out_and_the_others_are_scored(records):
    rare = records.assign(**{"SA(1.0)": records["SA(1.0)"].where(records["event_id"] == "e023")})
    scores = sc.validate(rare, POOL)
    assert scores["imt"].unique().tolist() == ["all", "PGA"]
    assert scores.notna().all(axis=None)


def test_a_failed_refit_gives_an_empty_table_with_its_cause(study, monkeypatch):
    def raise_error(*_):
        raise sc.InputError("Too few records.", code="too_few_records")

    monkeypatch.setattr(Pipeline, "run", raise_error)
    scores = validate_study(study, sc.Recipe(), jobs=2)
    assert scores.empty
    assert (scores.attrs["code"], scores.attrs["values"]["cause"]["code"]) == (
        "refit_failed",
        "too_few_records",
    )
    assert "failed: Too few records." in verdict(scores)


def test_one_tested_earthquake_gives_no_interval_and_no_claim(study):
    scores = validate_study(study, build_recipe(estimator="hold-out", test_share=0.01))
    assert np.isnan(get_row(scores)["ratio_high"])
    assert "too few earthquakes for an interval" in verdict(scores)
    assert "is better than" not in verdict(scores)


@pytest.mark.parametrize(
    ("ratios", "phrase"),
    [
        ((0.8, 0.7, 0.9), "is better than the best single"),
        ((0.95, 0.85, 1.05), "is not clearly better than the best single"),
        ((1.05, 0.95, 1.15), "is not better than the best single"),
        ((1.2, 1.1, 1.3), "is worse than the best single"),
    ],
)
def test_the_verdict_claims_no_more_than_the_interval_allows(scores, ratios, phrase):
    assert phrase in verdict(
        scores.assign(**dict(zip(["mse_ratio", "ratio_low", "ratio_high"], ratios, strict=True)))
    )


def test_the_verdict_names_the_baselines_that_win_and_a_band_that_is_too_narrow(scores):
    ratios = scores["method"].map({"stacking": 1.2, "bagging": 1.01}).fillna(0.8)
    intervals = {"composite_ratio": ratios, "composite_low": ratios - 0.1, "composite_high": ratios + 0.1}
    text = verdict(scores.assign(**intervals, cover90=0.8, cover_low=0.75, cover_high=0.85))
    assert "It is worse than stacking, and not better than bagging." in text
    assert "holds 80% of the records, so it is too narrow" in text


def test_a_region_unlike_every_candidate_is_found_to_need_the_composite():
    def compute_steeper_median(table, imt):
        return compute_ln_medians(POOL[:1], table, imt)[0] - 0.5 * np.log(table["rrup"].to_numpy() / 25)

    scores = sc.validate(simulate_records(compute_steeper_median, imts=["PGA"]), POOL)
    assert get_row(scores)["ratio_high"] < 0.9
    assert "is better than the best single" in verdict(scores)

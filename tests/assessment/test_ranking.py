"""The public tables of assessment: scores, pairs, localised errors and residuals."""

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error
from simulated_records import build_mixture_truth, simulate_records

import seismocombo as sc
from seismocombo.assessment.ranking import compute_overall_ranking

TAU, PHI = 0.3, np.hypot(0.35, 0.45)


def compute_true_ln_median(mag, rjb):
    return 0.5 + 0.7 * (mag - 6) - np.log(np.hypot(rjb, 6))


@sc.gmpe(imts=["PGA", "SA(1.0)"])
def unbiased(imt, mag, rjb):
    return compute_true_ln_median(mag, rjb), TAU, PHI


@sc.gmpe(imts=["PGA", "SA(1.0)"])
def too_steep(imt, mag, rjb):
    return compute_true_ln_median(mag, rjb) + 0.5 * (mag - 4.5), np.hypot(TAU, PHI)


@sc.gmpe(imts=["PGA"])
def no_sigma(imt, mag, rjb):
    return compute_true_ln_median(mag, rjb) - 0.5


POOL = [too_steep, unbiased, no_sigma]


@pytest.fixture(scope="module")
def records():
    return simulate_records(
        lambda table, imt: compute_true_ln_median(table["mag"], table["rjb"]),
        events=120,
        per_event=20,
        stations=400,
    )


@pytest.fixture(scope="module")
def ranking(records):
    return sc.assess(records, POOL).set_index(["imt", "candidate"])


def test_matches_the_turkiye_reference_scores(shared):
    reference = pd.read_csv(shared / "data/reference/turkiye2023_scores.csv", index_col=["candidate", "imt"])
    names, imts = (list(reference.index.unique(level)) for level in (0, 1))
    actual = sc.assess(shared / "data/flatfiles/egsim_turkiye2023.csv", names, imts, convert_components=False)
    actual = actual.set_index(["candidate", "imt"]).loc[reference.index]
    np.testing.assert_allclose(actual[reference.columns], reference, rtol=2e-4)
    assert actual["llh_low"].isna().all(), "two earthquakes give no interval"


def test_true_model_has_the_theoretical_scores(ranking):
    row, variance = ranking.loc["PGA", "unbiased"], TAU**2 + PHI**2
    assert (row["rank"], row["rank_high"], row["first_share"]) == (1, 1, 1)
    expected = {
        "mean_z": 0,
        "std_z": 1,
        "lh": 0.5,
        "error": variance,
        "stochastic_area": 0,
        "within_std_z": 1,
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected, abs=0.08)
    assert row["llh_low"] < 0.5 * np.log2(2 * np.pi * np.e * variance) < row["llh_high"]
    assert row["multivariate_llh"] < row["llh"]


@pytest.mark.parametrize("score", ["lh", "edr", "stochastic_area", "multivariate_llh"])
def test_each_ranking_score_has_an_interval_that_contains_it(records, ranking, score):
    best = sc.assess(records, POOL, "PGA", rank_by=score).iloc[0]
    assert best["candidate"] == "unbiased"
    assert best[f"{score}_low"] <= best[score] < best[f"{score}_high"]
    assert best[score] == pytest.approx(ranking.loc[("PGA", "unbiased"), score])


def test_unknown_ranking_score_is_rejected(records):
    with raises_input_error("unknown_ranking_score", name="lhh"):
        sc.assess(records, POOL, rank_by="lhh")


def test_intervals_do_not_narrow_with_duplicated_records(records, ranking):
    # Exact copies would be dropped on reading.
    duplicated = pd.concat(
        records.assign(station_id=records["station_id"] + str(index), vs30=records["vs30"] + 1e-9 * index)
        for index in range(3)
    )
    duplicated_ranking = sc.assess(duplicated, POOL).set_index(["imt", "candidate"])
    assert (duplicated_ranking["records"] == 3 * ranking["records"]).all()
    columns = ["llh_low", "llh_high", "error_low", "error_high"]
    pd.testing.assert_frame_equal(duplicated_ranking[columns], ranking[columns])


def test_scores_that_need_a_missing_sigma_are_nan(records, ranking):
    assert list(ranking.loc["SA(1.0)"].index) == ["unbiased", "too_steep"]
    assert ranking.loc[("PGA", "no_sigma"), ["rank", "llh", "edr", "lh", "llh_weight"]].isna().all()
    assert np.isnan(ranking.loc[("PGA", "too_steep"), "multivariate_llh"])
    by_error = sc.assess(records, POOL, "pga", rank_by="error")
    assert list(by_error["candidate"]) == ["unbiased", "no_sigma", "too_steep"]


def test_missing_intensity_affects_only_its_record_and_imt(records, ranking):
    incomplete = records.assign(PGA=records["PGA"].mask(records.index == 7))
    actual = sc.assess(incomplete, POOL).set_index(["imt", "candidate"])
    pd.testing.assert_frame_equal(actual.loc[["SA(1.0)"]], ranking.loc[["SA(1.0)"]])
    without_record = sc.assess(records.drop(7), POOL).set_index(["imt", "candidate"])
    pd.testing.assert_frame_equal(actual.loc[["PGA"]], without_record.loc[["PGA"]])
    terms = sc.residuals(incomplete, unbiased)
    assert terms.groupby("imt").size().to_dict() == {"PGA": len(records) - 1, "SA(1.0)": len(records)}
    assert terms.notna().all(axis=None)


def test_the_order_of_the_records_does_not_matter(records, ranking):
    shuffled = sc.assess(records.sample(frac=1, random_state=0), POOL).set_index(["imt", "candidate"])
    pd.testing.assert_frame_equal(shuffled, ranking)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [[0], [0, 1], [0, 20, 40, 60, 80, 100]])
def test_every_table_is_computed_from_few_records(records, rows):
    subset = records.iloc[rows]
    assert np.isfinite(sc.assess(subset, [unbiased, too_steep], confirm_units=True)["llh"]).all()
    for compute_table in (sc.compare_pairs, sc.localised_errors, sc.residuals):
        assert len(compute_table(subset, POOL, confirm_units=True))
    assert sc.residual_summary(subset, POOL, confirm_units=True)["tau"].isna().all()


def test_expert_judgement_is_blended_by_precision(records, ranking):
    measured, sd = ranking.loc[("PGA", "too_steep"), ["measured_error", "measured_error_sd"]]
    recipe = sc.Recipe(choice={"experts": [{"candidate": "too_steep", "error": 0.2, "sd": sd}]})
    errors = sc.assess(records, POOL, "PGA", recipe=recipe).set_index("candidate")["error"]
    assert errors["too_steep"] == pytest.approx((measured + 0.2) / 2)
    assert errors["unbiased"] == ranking.loc[("PGA", "unbiased"), "error"]


def test_absolute_loss_equals_the_mean_absolute_value_of_a_normal(records):
    error = sc.assess(records, unbiased, "PGA", recipe=sc.Recipe(choice={"loss": "absolute"}))["error"][0]
    assert error == pytest.approx(np.hypot(TAU, PHI) * np.sqrt(2 / np.pi), abs=0.03)


def test_pairs_show_a_constant_shift_and_take_subjective_scores(records):
    recipe = sc.Recipe(choice={"diversity_scores": [{"first": "no_sigma", "second": "unbiased", "score": 1}]})
    pairs = sc.compare_pairs(records, POOL, "PGA", recipe=recipe).set_index(["candidate", "other"])
    shifted = pairs.loc[
        ("unbiased", "no_sigma"), ["correlation", "dissimilarity", "diversity", "error_covariance"]
    ]
    assert list(shifted) == pytest.approx(
        [1, 0.25, 0.25 * np.e, pairs.loc[("unbiased", "unbiased"), "error_covariance"]]
    )
    assert pairs.loc[("unbiased", "too_steep"), "distinctness"] == 1


def test_localised_error_is_large_where_a_candidate_is_biased(records):
    table = sc.localised_errors(records, POOL, "PGA").query("predictor == 'mag'")
    errors = table.pivot(index="value", columns="candidate", values="error")
    excess = (errors["too_steep"] - errors["unbiased"]).to_numpy()
    assert abs(excess[0]) < 0.1
    assert excess[-1] > 1


def test_overall_ranking_uses_only_common_imts(ranking):
    overall = compute_overall_ranking(ranking.reset_index())
    assert list(overall["candidate"]) == ["unbiased", "too_steep", "no_sigma"]
    assert overall["llh"][0] == ranking.loc[("PGA", "unbiased"), "llh"]


def test_residual_terms_sum_to_the_total_and_are_constant_within_groups(records):
    terms = sc.residuals(records, unbiased, "PGA")
    np.testing.assert_allclose(
        terms["total"], np.log(records["PGA"]) - compute_true_ln_median(records["mag"], records["rjb"])
    )
    np.testing.assert_allclose(
        terms[["bias", "event_term", "station_term", "remaining"]].sum(axis=1), terms["total"]
    )
    np.testing.assert_allclose(TAU * terms["event_z"] + PHI * terms["within_z"], terms["total"])
    assert (terms.groupby("event_id")["event_term"].nunique() == 1).all()
    assert (terms.groupby("station_id")["station_term"].nunique() == 1).all()


def test_summary_recovers_planted_scatter_and_a_planted_trend(records):
    summary = sc.residual_summary(records, POOL, "PGA").set_index("candidate")
    assert list(summary.loc["unbiased", ["tau", "phi_s2s", "phi_ss"]]) == pytest.approx(
        [0.3, 0.35, 0.45], abs=0.04
    )
    assert summary.loc["no_sigma", "bias"] - summary.loc["unbiased", "bias"] == pytest.approx(0.5)
    slope, error, p_value = summary.loc["too_steep", ["mag_slope", "mag_slope_error", "mag_p_value"]]
    assert abs(slope + 0.5) < 2.5 * error
    assert error == pytest.approx(np.sqrt((TAU**2 + 0.45**2 / 20) / 120) / records["mag"].std(), rel=0.2)
    assert p_value < 1e-6
    assert (summary.loc["unbiased"].filter(like="p_value") > 0.01).all()


def test_unidentifiable_summary_values_are_nan(records):
    summary = sc.residual_summary(
        records.drop(columns="station_id").assign(vs30=400.0), unbiased, "PGA"
    ).iloc[0]
    assert summary[["phi_s2s", "phi_ss", "vs30_slope"]].isna().all()
    assert summary["phi"] == pytest.approx(PHI, abs=0.03)


def test_residuals_of_a_composite(small_records, small_model):
    terms = sc.residuals(small_records, small_model, "PGA")
    predicted = small_model.predict(small_records).sel(imt="PGA")
    np.testing.assert_allclose(
        terms["total"], np.log(small_records["PGA"]) - predicted["ln_median"].to_numpy()
    )
    assert set(sc.residuals(small_records.drop(columns="PGA"), small_model)["imt"]) == {"SA(0.2)", "SA(1.0)"}
    with raises_input_error("component_mismatch", record_component="larger"):
        sc.residuals(small_records.assign(component="larger"), small_model)


def test_components_are_converted_unless_disabled():
    records = simulate_records(build_mixture_truth({"BooreEtAl2014": 1.0}), events=5).assign(
        component="RotD100"
    )
    converted, unconverted = (
        sc.assess(records, "BooreEtAl2014", "PGA", convert_components=flag)["mean_residual"][0]
        for flag in (True, False)
    )
    assert unconverted - converted == pytest.approx(np.log(1.19), abs=0.04)

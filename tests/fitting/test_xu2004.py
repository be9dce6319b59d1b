"""The published recipe: planted truths, limiting cases, and each of its estimators."""

import numpy as np
import pytest
from assertions import raises_input_error
from simulated_records import POOL, build_mixture_truth, compute_ln_medians, simulate_records
from thesis import planted, real_case

import seismocombo as sc

TRUTH = build_mixture_truth({"BooreEtAl2014": 0.6, "AkkarEtAlRjb2014": 0.4})


def combine_published(records, pool=POOL, **options):
    return sc.combine(records, pool, sc.Recipe(method="published", **options))


def predict_ln_median(model, records, imt="PGA"):
    return model.predict(records)["ln_median"].sel(imt=imt).to_numpy()


@pytest.fixture(scope="module")
def model(small_records):
    return combine_published(small_records)


@pytest.mark.slow
def test_a_change_of_candidate_at_23_km_halves_the_error():
    for seed in range(3):
        (fitted, error), (_, single) = (
            planted.fit_and_score(planted.TWO_REGIMES, seed, max_regimes, size=(100, 40))
            for max_regimes in (3, 1)
        )
        assert error < 0.5 * single
        assert np.abs(np.mean(planted.get_regimes(fitted).edges, axis=1) - 23).min() < 5


def test_one_candidate_throughout_keeps_one_regime():
    assert planted.get_regimes(planted.fit_and_score(planted.evaluate_one_regime_truth, 0)[0]).count == 1


def test_planted_weights_are_recovered_from_noiseless_records():
    records = simulate_records(TRUTH, tau=0, phi_s2s=0, phi_ss=0, imts=["PGA"])
    median = combine_published(records).equation.median
    assert median.compute_effective_weights(0, np.array([20.0]))[:, 0] == pytest.approx(
        [0.6, 0, 0.4, 0, 0], abs=1e-3
    )


def test_one_candidate_is_recalibrated_by_least_squares(small_records):
    fitted = combine_published(
        small_records, POOL[:1], imts=["PGA"], fuzzy=False, noise="normal", max_regimes=1
    )
    candidate = compute_ln_medians(POOL[:1], small_records, "PGA")[0]
    line = np.polyfit(candidate, np.log(small_records["PGA"]), 1)
    assert predict_ln_median(fitted, small_records) == pytest.approx(np.polyval(line, candidate), abs=1e-6)


@pytest.mark.slow
def test_sigma_mu_matches_the_error_with_a_single_candidate():
    assert 0.7 < planted.compute_error_over_sigma_mu(["AkkarEtAlRjb2014"], draw_count=30) < 1.3


def test_model_has_diagnostic_tables_and_round_trips_through_its_file(model, small_records, tmp_path):
    assert model.memberships["membership"].between(0, 1).all()
    assert set(model.memberships["imt"]) == set(model.imts)
    assert model.measures["effective_dimension"].between(2, 6 * planted.get_regimes(model).count).all()
    model.save(tmp_path / "model.json")
    loaded = sc.Composite.load(tmp_path / "model.json")
    assert predict_ln_median(loaded, small_records) == pytest.approx(
        predict_ln_median(model, small_records), abs=1e-8
    )
    assert combine_published(small_records).to_json() == model.to_json()


def test_the_order_of_the_records_does_not_matter(model, small_records):
    shuffled = combine_published(small_records.sample(frac=1, random_state=0))
    assert predict_ln_median(shuffled, small_records) == pytest.approx(
        predict_ln_median(model, small_records), abs=1e-3
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"decomposition": "pca"},
        {"ica_contrast": "logcosh", "ica_algorithm": "symmetric"},
        {"fuzzy": False, "thesis": {"criterion": "cv", "ordering": "achievement", "split_by": "record"}},
        {"thesis": {"criterion": "hybrid", "search": "evolution"}},
        {"thesis": {"criterion": "gcv", "alpha_cut": 0.1}},
        {"noise": "exponential-power", "thesis": {"criterion": "aic", "noise_estimator": "reml"}},
    ],
)
def test_each_estimator_gives_a_distinct_fit_near_the_truth(model, small_records, options):
    fitted = predict_ln_median(
        combine_published(small_records, imts=["PGA"], max_regimes=1, **options), small_records
    )
    assert np.sqrt(np.mean((fitted - TRUTH(small_records, "PGA")) ** 2)) < 0.2
    assert np.abs(fitted - predict_ln_median(model, small_records)).max() > 1e-4


def test_heavy_tails_are_detected_and_downweighted():
    records = simulate_records(TRUTH, imts=["PGA"])
    records.loc[::20, "PGA"] /= 20
    robust, normal = (combine_published(records, max_regimes=1, noise=noise) for noise in ("auto", "normal"))
    errors = [
        np.mean((predict_ln_median(fitted, records) - TRUTH(records, "PGA")) ** 2)
        for fitted in (robust, normal)
    ]
    assert robust.measures["noise_shape"].item() < 1.5
    assert errors[0] < errors[1]


@pytest.mark.slow
def test_a_measure_missing_from_a_regime_falls_back_on_all_its_records():
    records = simulate_records(planted.TWO_REGIMES, tau=0.05, phi_s2s=0, phi_ss=0.1)
    records.loc[records["rrup"] < 60, "SA(1.0)"] = np.nan
    mixed, single = combine_published(records), combine_published(records, max_regimes=1)
    near = records[records["rrup"] < 10]
    assert planted.get_regimes(mixed).count > 1
    assert predict_ln_median(mixed, near, "SA(1.0)") == pytest.approx(
        predict_ln_median(single, near, "SA(1.0)")
    )


def test_one_event_gives_a_wide_sigma_mu_and_three_records_are_rejected(small_records):
    assert combine_published(small_records[:15]).predict(small_records[:15])["sigma_mu"].min() > 0.2
    with raises_input_error("too_few_records_for_published_recipe", imt="PGA", count=3, min_count=4):
        combine_published(small_records[:3])


@pytest.mark.slow
def test_the_real_case_runs_for_both_recipes(shared):
    names = ["Published recipe", "Default recipe"]
    (table,) = real_case.format_tables(2, shared / "benchmark" / "california.csv.gz", names)
    assert all(name in table for name in names)
    assert "nan" not in table

"""The composite beyond its records: large earthquakes, distant sites and long periods."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from simulated_records import POOL, build_mixture_truth, simulate_records

import seismocombo as sc
from seismocombo.core.imts import IMT_TYPES, PGA
from seismocombo.fitting.anchored.monotonicity import build_ordered_pairs
from seismocombo.screening.preparation import prepare_study

SMOOTH_POOL = ["BooreEtAl2014", "ChiouYoungs2014", "AkkarEtAlRjb2014", "CauzziEtAl2014"]
LARGE_AND_NEAR = {
    "mag": np.array([7, 7.5, 8])[:, None, None],
    "rjb": np.array([0, 5, 10, 19])[:, None],
    "vs30": np.array([250, 400, 760]),
}


@pytest.fixture(scope="module")
def reversed_trend_records():
    """Small earthquakes whose motion decreases with magnitude and increases with distance."""

    def compute_truth(table, imt):
        level = build_mixture_truth({"BooreEtAl2014": 1.0})(table.assign(mag=4.8, rjb=30.0), imt)
        return level - 0.3 * (table["mag"] - 4.8) + 0.2 * np.log(table["rjb"] / 30)

    return simulate_records(compute_truth, events=80, magnitudes=(4.2, 5.4), distances=(10, 90), imts=["PGA"])


@pytest.fixture(scope="module")
def reversed_trend_model(reversed_trend_records):
    return sc.combine(reversed_trend_records, SMOOTH_POOL)


@pytest.mark.parametrize("distance", ["rjb", "rrup"])
def test_median_is_monotonic_despite_reversed_trends_in_the_records(reversed_trend_model, distance):
    axes = np.ix_([150, 330, 620, 1500], np.arange(4, 8.51, 0.15), np.r_[0, np.geomspace(0.7, 500, 45)])
    scenarios = dict(zip(("vs30", "mag", distance), axes, strict=True))
    shape = np.broadcast(*axes).shape
    predicted = reversed_trend_model.predict(**scenarios)
    composite = predicted.ln_median.to_numpy().reshape(*shape, 1)
    candidates = reversed_trend_model.predict_candidates(**scenarios).ln_median.to_numpy().reshape(*shape, -1)
    assert np.isfinite(predicted.to_dataarray()).all()
    for axis, violation_sign in ((1, -1), (2, 1)):
        allowed = np.maximum((violation_sign * np.diff(candidates, axis=axis)).max(axis=-1, keepdims=True), 0)
        assert (violation_sign * np.diff(composite, axis=axis) - allowed).max() < 1e-3


@pytest.mark.parametrize("magnitude_trend", [-1, 1])
@pytest.mark.parametrize("distance_trend", [-1, 1])
def test_constraint_pairs_follow_the_trends_of_the_imt_type(small_records, magnitude_trend, distance_trend):
    grid = prepare_study(small_records, POOL[:1], "PGA").grid
    imt_type = replace(PGA, magnitude_trend=magnitude_trend, distance_trend=distance_trend)
    lower, higher = build_ordered_pairs(grid, imt_type)
    _, magnitude_indices, distance_indices = np.indices(grid.shape).reshape(3, -1)
    expected_order = magnitude_trend * magnitude_indices + distance_trend * distance_indices
    assert (expected_order[higher] - expected_order[lower] == 1).all()


def test_median_follows_the_records_if_the_registry_expects_their_trend(reversed_trend_records, monkeypatch):
    def compute_far_to_near_ratio():
        model = sc.combine(reversed_trend_records, SMOOTH_POOL)
        near, far = model.predict(mag=4.8, rjb=[15, 80], vs30=500).ln_median[:, 0].to_numpy()
        return np.exp(far - near)

    assert compute_far_to_near_ratio() < 1
    monkeypatch.setitem(IMT_TYPES, "PGA", replace(PGA, magnitude_trend=-1, distance_trend=1))
    assert compute_far_to_near_ratio() > 1


def test_extrapolated_median_is_the_anchor_and_sigma_mu_covers_the_candidate_spread():
    records = simulate_records(magnitudes=(4.2, 5.4), imts=["PGA"])
    model = sc.combine(records.assign(PGA=records["PGA"] / 2), SMOOTH_POOL)
    scenarios = {"mag": [4.8, 8.5, 8.5, 8.5], "rjb": [30, 0, 30, 500], "vs30": 500}
    predicted = model.predict(**scenarios).isel(imt=0)
    candidates = model.predict_candidates(**scenarios).ln_median.isel(imt=0)
    adjustment = predicted.ln_median - candidates.to_numpy() @ model.equation.median.anchor[0]
    assert adjustment[0] < -0.4
    assert abs(adjustment[1:]).max() < 0.01
    assert (predicted.sigma_mu >= candidates.std("candidate"))[1:].all()
    assert predicted.outside_data.to_numpy().tolist() == [False, True, True, True]


def test_sigma_mu_is_bounded_by_the_candidate_spread_in_extreme_extrapolation(reversed_trend_model):
    scenarios = {"mag": 8.5, "rjb": [0, 100, 500], "vs30": 1500}
    spread = reversed_trend_model.predict_candidates(**scenarios).ln_median.std("candidate")
    assert (reversed_trend_model.predict(**scenarios).sigma_mu < 1.6 * spread + 0.4).all()


def test_the_median_and_sigmas_are_continuous(reversed_trend_model):
    path = np.linspace(0, 1, 3000)
    predicted = reversed_trend_model.predict(mag=4 + 4.5 * path, rjb=500**path, vs30=150 * 10**path)
    steps = abs(predicted.drop_vars("outside_data").diff("record")).to_dataarray()
    assert steps.max() < 0.01


def test_sigma_of_small_earthquakes_is_not_extrapolated_to_large_ones():
    records = simulate_records(events=100, magnitudes=(4, 5), tau=0.15, phi_ss=0.9, imts=["PGA"])
    scenarios = {"mag": [4.5, 8.0], "rjb": 20, "vs30": 500}
    model = sc.combine(records, SMOOTH_POOL)
    predicted, candidates = (
        model.predict(**scenarios).isel(imt=0),
        model.predict_candidates(**scenarios).isel(imt=0),
    )
    assert predicted.tau[0] < 0.25
    assert predicted.phi[0] > 0.9
    for name in ("tau", "phi"):
        assert candidates[name][1].min() - 0.03 < predicted[name][1] < candidates[name][1].max() + 0.03


def test_candidate_spread_enters_sigma_mu_and_not_sigma(small_records):
    model = sc.combine(small_records, POOL, sc.Recipe(adjust=False))
    predicted, candidates = model.predict(**LARGE_AND_NEAR), model.predict_candidates(**LARGE_AND_NEAR)
    prior_weights = model.choice["prior_weight"].to_numpy()
    np.testing.assert_allclose(predicted.sigma, candidates.sigma.to_numpy() @ prior_weights, atol=0.01)
    np.testing.assert_allclose(predicted.sigma_mu, candidates.ln_median.std("candidate"), atol=0.02)


def test_single_unadjusted_candidate_is_reproduced_at_any_period(small_records):
    model = sc.combine(small_records, "BooreEtAl2014", sc.Recipe(adjust=False))
    scenarios = {**LARGE_AND_NEAR, "imts": ["PGA", "SA(0.5)"]}
    predicted, candidates = (
        model.predict(**scenarios),
        model.predict_candidates(**scenarios).isel(candidate=0),
    )
    for name in ("ln_median", "sigma", "tau", "phi"):
        np.testing.assert_allclose(predicted[name], candidates[name], atol=1e-9)
    assert not predicted.sigma_mu.any()


def test_spectra_have_no_step_where_a_candidate_or_the_records_end():
    periods = np.array([0.01, 0.1, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 6.0])
    imts = ["PGA", *(f"SA({period})" for period in periods)]
    records = simulate_records(
        build_mixture_truth({"ChiouYoungs2014": 1.0}), imts=imts, tau=0.1, phi_s2s=0.1, phi_ss=0.2
    )
    records[imts] *= 1.6
    records.loc[3:, ["SA(3.0)", "SA(3.5)", "SA(4.0)", "SA(4.5)", "SA(5.0)", "SA(6.0)"]] = np.nan
    # Akkar and others (2014) ends at 4 s.
    model = sc.combine(records, SMOOTH_POOL)
    scenarios = {"mag": [5, 6, 7.5], "rjb": 15, "vs30": 400}
    composite = model.predict(**scenarios).ln_median
    departure = composite - model.predict_candidates(**scenarios).ln_median.sel(candidate="ChiouYoungs2014")
    assert abs(departure.sel(imt=imts[6:]).diff("imt")).max() < 0.1
    assert abs(departure.sel(imt="SA(0.01)") - departure.sel(imt="PGA")).max() < 0.03


@pytest.mark.parametrize("events", [1, 2])
def test_one_or_two_earthquakes_stay_near_the_anchor_and_cannot_be_validated(events):
    records = simulate_records(events=events, per_event=50, magnitudes=(6, 6.5), imts=["PGA"])
    predicted = sc.combine(records, POOL).predict(records)
    average = sc.combine(records, POOL, sc.Recipe(adjust=False)).predict(records)
    assert abs(predicted.ln_median - average.ln_median).mean() < 0.2
    assert predicted.sigma_mu.min() > 0.18
    assert predicted.tau.min() > 0.25
    scores = sc.validate(records, POOL)
    assert scores.attrs["code"] == "too_few_events"
    assert "cannot be validated" in sc.verdict(scores)


@pytest.mark.slow
@pytest.mark.parametrize("table", ["ridgecrest", "italy"])
def test_fit_to_small_real_earthquakes_stays_near_the_pool_at_large_magnitudes(shared, table):
    records = pd.read_csv(shared / "benchmark" / f"{table}.csv.gz").query("mag < 5.5")
    model = sc.combine(records, "active-crust")
    predicted, candidates = (
        model.predict(**LARGE_AND_NEAR),
        model.predict_candidates(**LARGE_AND_NEAR).ln_median,
    )
    assert (predicted.ln_median < candidates.max("candidate") + 0.25).all()
    assert (predicted.ln_median > candidates.min("candidate") - 0.25).all()
    assert (predicted.sigma_mu > 2 * model.predict(records).sigma_mu.mean("record")).all()


def test_missing_intensities_do_not_extend_the_support_of_their_imt():
    records = simulate_records(events=80, magnitudes=(4.2, 7.4), imts=["PGA", "SA(1.0)", "SA(3.0)"])
    records["SA(3.0)"] = (records["SA(3.0)"] / 2).where(records["mag"] <= 5)
    model, scenarios = sc.combine(records, SMOOTH_POOL), {"mag": [4.7, 7.2], "rjb": 30, "vs30": 500}
    predicted = model.predict(**scenarios, imts="SA(3.0)").isel(imt=0)
    candidates = model.predict_candidates(**scenarios, imts="SA(3.0)").ln_median.isel(imt=0)
    adjustment = predicted.ln_median - candidates.to_numpy() @ model.equation.median.anchor[2]
    assert adjustment[0] < -0.3
    assert abs(adjustment[1]) < 0.03
    assert predicted.sigma_mu[1] >= candidates[1].std()
    flags = {
        imts: model.predict(**scenarios, imts=imts).outside_data.values.tolist()
        for imts in (None, "PGA", "SA(2.0)")
    }
    assert flags == {None: [False, True], "PGA": [False, False], "SA(2.0)": [False, True]}

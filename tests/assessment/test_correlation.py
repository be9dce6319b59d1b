"""Recovery of planted correlations between periods and between sites, and the planted model's rank."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from seismocombo.assessment.correlation import published
from seismocombo.assessment.correlation.jackknife_sums import Standing
from seismocombo.assessment.correlation.periods import PeriodCorrelation
from seismocombo.assessment.correlation.spatial import SpatialCorrelation

IMTS = ["SA(0.1)", "SA(0.2)", "SA(0.5)", "SA(1.0)", "SA(3.0)"]


def simulate_spectra(within, between, event_count=80, per_event=25, seed=0):
    """Simulate residuals with the correlations `within` and `between`, with their group codes.

    A quarter of the variance is between earthquakes. Half of the values at the longest period are missing.
    """
    rng = np.random.default_rng(seed)
    event, station = (
        np.repeat(np.arange(event_count), per_event),
        rng.integers(0, 150, event_count * per_event),
    )

    def draw_residuals(rho, count):
        return rng.multivariate_normal(np.zeros(len(IMTS)), rho, count, method="eigh").T

    z = 0.5 * draw_residuals(between, event_count)[:, event] + 0.5 * draw_residuals(within, 150)[:, station]
    z += np.sqrt(0.5) * draw_residuals(within, len(event)) + 0.3
    z[-1, ::2] = np.nan
    return z, event, station


def estimate_from_simulated_fields(
    compute_correlation, event_count=30, per_event=80, network_size=120.0, seed=0
):
    """Simulate fields by `compute_correlation` in a square of `network_size` km, and estimate theirs."""
    rng = np.random.default_rng(seed)
    sites = np.column_stack([rng.uniform(0, network_size, (400, 2)), np.zeros(400)])
    site_fields = np.linalg.cholesky(
        compute_correlation(cdist(sites, sites)) + 1e-9 * np.eye(400)
    ) @ rng.normal(size=(400, event_count))
    event = np.repeat(np.arange(event_count), per_event)
    station = np.concatenate([rng.choice(400, per_event, replace=False) for _ in range(event_count)])
    z = site_fields[station, event] + rng.normal(0, 0.6, event_count)[event]
    return SpatialCorrelation.from_residuals(["PGA"], z[None], event, sites[station])


def test_period_correlation_equals_pearson_with_one_record_per_event():
    z, event, station = simulate_spectra(
        *[published.compute_total_residual_models(IMTS)["akkar"]] * 2, 300, 1
    )
    estimate = PeriodCorrelation.from_residuals(IMTS, z, event, station)
    np.testing.assert_allclose(estimate.total[0], pd.DataFrame(z.T).corr())
    assert estimate.rank_between_event_models().empty


def test_intervals_cover_planted_period_correlations():
    within, between = (
        published.compute_cross_correlation("BakerJayaram2008", IMTS),
        np.full((5, 5), 0.8) + 0.2 * np.eye(5),
    )
    truths = {"total": 0.75 * within + 0.25 * between, "between": between}
    tables = [
        PeriodCorrelation.from_residuals(IMTS, *simulate_spectra(within, between, seed=seed)).to_table()
        for seed in range(20)
    ]
    pairs = pd.concat(tables).query("imt != other")
    for name, truth in truths.items():
        planted = truth.ravel()[pairs.index]
        assert (pairs[name] - planted).mean() == pytest.approx(0, abs=0.015)
        assert 0.85 < ((pairs[f"{name}_low"] < planted) & (planted < pairs[f"{name}_high"])).mean() < 0.99


@pytest.mark.parametrize("name", ["baker_jayaram", "eshm20"])
def test_the_planted_model_of_total_residuals_is_favoured(name):
    rho = published.compute_total_residual_models(IMTS)[name]
    ranking = PeriodCorrelation.from_residuals(IMTS, *simulate_spectra(rho, rho, 400)).rank_total_models()
    assert (ranking["model"][0], ranking["standing"].iloc[-1]) == (name, Standing.CLEARLY_WORSE)


@pytest.mark.parametrize("name", ["GodaAtkinson2009", "FullCrossCorrelation", "NoCrossCorrelation"])
def test_the_planted_model_of_event_terms_is_favoured(name):
    within = published.compute_cross_correlation("BakerJayaram2008", IMTS)
    estimate = PeriodCorrelation.from_residuals(
        IMTS, *simulate_spectra(within, published.compute_between_event_models(IMTS)[name], per_event=6)
    )
    assert estimate.rank_between_event_models()["model"][0] == name


@pytest.mark.parametrize(("planted", "network_size"), [(10.0, 120.0), (40.0, 120.0), (20.0, 25.0)])
def test_planted_range_is_recovered_even_if_as_large_as_the_network(planted, network_size):
    estimate = pd.concat(
        estimate_from_simulated_fields(
            lambda h: np.exp(-3 * h / planted), network_size=network_size, seed=seed
        ).estimate_ranges()
        for seed in range(10)
    )
    assert abs(estimate["range"].mean() - planted) < 3 * estimate["range"].sem() < 0.3 * planted
    assert ((estimate["low"] < planted) & (planted < estimate["high"])).sum() >= 8
    assert estimate[["unclustered", "clustered"]].iloc[0].tolist() == pytest.approx([8.5, 40.7])


@pytest.mark.parametrize("name", [*published.JB2009.values(), "HM2018", published.NO_MODEL])
def test_the_planted_spatial_model_is_favoured(name):
    ranking = estimate_from_simulated_fields(
        lambda h: np.where(h == 0, 1.0, published.compute_spatial_models("PGA", h)[name]), 100
    ).rank_models()
    assert (ranking["model"][0], ranking["standing"].iloc[-1]) == (name, Standing.CLEARLY_WORSE)


def test_one_event_gives_an_interval_and_a_sparse_network_gives_no_variogram():
    single_event = (
        estimate_from_simulated_fields(lambda h: np.exp(-3 * h / 20), 1, 400).estimate_ranges().iloc[0]
    )
    assert single_event["low"] < 20 < single_event["high"]
    assert not estimate_from_simulated_fields(lambda h: np.exp(-3 * h / 20), 5, 10, 2000.0).variograms


def test_range_below_the_station_spacing_has_a_wide_interval():
    estimate = pd.concat(
        estimate_from_simulated_fields(lambda h: 1.0 * (h == 0), 10, 40, seed=seed).estimate_ranges()
        for seed in range(5)
    )
    assert (estimate["low"] == 1).sum() >= 4
    assert (estimate["high"] > 2).all()


def test_memory_is_bounded_when_one_earthquake_has_200_000_records():
    rng, record_count = np.random.default_rng(0), 200_000
    z, coordinates = rng.normal(size=(1, record_count)), rng.uniform(0, 200, (record_count, 3)) * [1, 1, 0]
    tracemalloc.start()
    estimate = SpatialCorrelation.from_residuals(["PGA"], z, np.zeros(record_count, int), coordinates)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert estimate.rank_models()["model"][0] == published.NO_MODEL

"""Slopes of residuals, and the calibration of their standard errors."""

from dataclasses import replace

import numpy as np
import pytest
from simulated_network import build_scenarios, draw_locations, plant_terms, simulate_network
from simulated_records import POOL, simulate_records

from seismocombo.assessment.partition import Partition
from seismocombo.assessment.trends import fit_trends
from seismocombo.screening.preparation import prepare_study
from seismocombo.stats.random_effects.clustered_errors import ResidualClusters


def fit_slopes(study, residuals):
    """Fit the trends of `residuals`, one for each record of `study`."""
    return fit_trends(
        Partition.from_ln_median(replace(study, ln_observed=residuals[None]), 0, np.zeros(len(residuals)))
    )


def draw_residuals(study, rng):
    """Draw event, station and remaining terms for the records of `study`, and return their sum."""
    terms = rng.normal(0, 0.3, 1000)[study.events] + rng.normal(0, 0.4, 1000)[study.stations]
    return terms + rng.normal(0, 0.45, len(terms))


def test_minimum_standard_error_matches_the_dense_covariance():
    rng = np.random.default_rng(0)
    events, stations, weights = rng.integers(0, 6, 50), rng.integers(0, 9, 50), rng.normal(size=50)
    covariance = 0.1 * (events[:, None] == events) + 0.2 * (stations[:, None] == stations) + 0.3 * np.eye(50)
    estimate = ResidualClusters(events, stations, stations, (0.1, 0.2, 0.3)).estimate_weighted_sum(
        weights, weights, np.zeros(50), 7
    )
    assert (estimate.error**2, estimate.degrees_of_freedom) == pytest.approx(
        (weights @ covariance @ weights, 7)
    )


@pytest.mark.slow
@pytest.mark.parametrize("event_slope_sd", [0.0, 0.15])
def test_planted_slopes_are_recovered_within_their_errors(event_slope_sd):
    study = prepare_study(simulate_records(events=30, per_event=40, imts=["PGA"]), POOL[:1])
    rng, ln_rrup = np.random.default_rng(1), np.log(study.scenarios["rrup"])
    planted = {"mag": 0.2, "rrup": -0.1, "hypo_depth": 0.0, "vs30": 0.3}
    trend = 0.2 * study.scenarios["mag"] - 0.1 * ln_rrup + 0.3 * np.log(study.scenarios["vs30"])
    z = []
    for _ in range(100):
        event_trends = rng.normal(0, event_slope_sd, 30)[study.events] * (ln_rrup - ln_rrup.mean())
        estimate = fit_slopes(study, trend + event_trends + draw_residuals(study, rng))
        z.append([(estimate[name].value - slope) / estimate[name].error for name, slope in planted.items()])
    assert np.mean(z, axis=0) == pytest.approx(0, abs=0.3)
    assert np.std(z, axis=0) == pytest.approx(1, abs=0.2)


def test_one_sequence_shows_no_false_trend_with_distance():
    """A station's paths differ by a few km, and their attenuation differs for reasons other than length."""
    rng = np.random.default_rng(0)
    sources, sites = draw_locations(30, "e", rng, degrees=0.1), draw_locations(100, "s", rng)
    study = prepare_study(
        plant_terms(build_scenarios(sources, sites, *np.divmod(np.arange(3000), 100))), POOL[:1]
    )
    ln_rrup = np.log(study.scenarios["rrup"])
    within_station_ln_rrup = ln_rrup - (np.bincount(study.stations, ln_rrup) / 30)[study.stations]
    slope = fit_slopes(study, draw_residuals(study, rng) - 1.5 * within_station_ln_rrup)["rrup"]
    assert abs(slope.value) < 0.15
    assert slope.p_value > 0.05


@pytest.mark.slow
def test_a_regional_site_field_widens_the_error():
    study = prepare_study(plant_terms(simulate_network(30, 300, 60)), POOL[:1])
    rng, z = np.random.default_rng(2), []
    # Soft sites are in the east, so a regional site term is confounded with a trend in Vs30.
    study = replace(study, records=study.records.assign(vs30=400 * np.exp(13 - study.records["lon"])))
    cells = np.unique(study.records[["lon", "lat"]] // 0.3, axis=0, return_inverse=True)[1]
    for _ in range(40):
        slope = fit_slopes(study, draw_residuals(study, rng) + rng.normal(0, 0.4, 100)[cells])["vs30"]
        z.append(slope.value / slope.error)
    assert np.std(z) < 1.35

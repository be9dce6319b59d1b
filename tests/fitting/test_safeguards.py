"""Parts of the fit that hardly change its average error, each with the case in which it is needed."""

import numpy as np
import pytest
from simulated_records import POOL, simulate_records

import seismocombo as sc

RECIPE = sc.Recipe(imts=["PGA"], confirm_units=True)


def predict_change(records, ln_factors, **scenarios):
    """Return the change in ln PGA at `scenarios` when `records` are multiplied by exp(`ln_factors`)."""
    before, after = (
        sc.combine(table, POOL, RECIPE).predict(**scenarios).ln_median.to_numpy()[:, 0]
        for table in (records, records.assign(PGA=records["PGA"] * np.exp(ln_factors)))
    )
    return after - before


def test_few_earthquakes_suffice_to_fit_an_offset_far_from_the_pool():
    records = simulate_records(
        events=12, per_event=10, magnitudes=(4.5, 6.5), distances=(30, 200), imts=["PGA"]
    )
    change = predict_change(records, 1.3, mag=[5.5, 6.5], rjb=[50, 20], vs30=400)
    np.testing.assert_allclose(change, 1.3, atol=0.15)


def test_a_regional_trend_with_depth_is_fitted():
    records = simulate_records(events=80, per_event=5, magnitudes=(4, 6), imts=["PGA"])
    records["hypo_depth"] = 2.0 + 2 * (records.groupby("event_id").ngroup() % 10)
    shallow, deep = predict_change(
        records, 0.06 * (records["hypo_depth"] - 11), mag=5, rjb=30, vs30=500, hypo_depth=[4, 18]
    )
    assert 0.5 < (deep - shallow) / (0.06 * 14) < 1


def test_the_only_magnitude_dependent_sigma_does_not_speak_for_the_pool():
    constant_sigma_pool = ["AkkarEtAlRjb2014", "BindiEtAl2014Rjb", "CauzziEtAl2014", "ZhaoEtAl2006Asc"]
    constant_sigma_pool += ["BindiEtAl2011", "AkkarCagnan2010", "DerrasEtAl2014"]
    records = simulate_records(events=10, per_event=5, magnitudes=(4, 5.5), imts=["PGA"])
    alone, in_pool = (
        sc.combine(records, pool, RECIPE).predict(mag=7.5, rjb=10, vs30=760).sigma.item()
        for pool in (["BooreEtAl2014"], ["BooreEtAl2014", *constant_sigma_pool])
    )
    assert in_pool > alone + 0.07


@pytest.mark.parametrize("seed", [1, 2])
def test_a_few_repeated_stations_do_not_decide_the_single_station_sigma(seed):
    records = simulate_records(events=20, per_event=6, stations=1500, imts=["PGA"], seed=seed)
    site_shares = sc.combine(records, POOL, RECIPE).equation.variability.site_share
    np.testing.assert_allclose(site_shares, 0.35 / np.hypot(0.35, 0.45), atol=0.15)

"""The limited influence of one record on its site and one earthquake on tau; copies and row order."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from simulated_network import ERGODIC, simulate_network
from simulated_records import POOL, simulate_records

import seismocombo as sc
from seismocombo.core.columns import COORDINATES
from seismocombo.core.imts import get_spectral_positions
from seismocombo.core.priors import PRIORS
from seismocombo.fitting.pipeline import Pipeline
from seismocombo.fitting.variability.influence import EventWeights, SiteResiduals

IMTS = ["PGA", *(f"SA({period})" for period in (0.01, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1.0))]
GAINS = np.array([8, 15, 30, 1 / 8, 1 / 15, 1 / 30] * 2)
SOURCE = {"mag": 6.0, "hypo_lon": 13.0, "hypo_lat": 42.0, "hypo_depth": 10.0}


@pytest.fixture(scope="module")
def network():
    """Records whose residuals correlate between periods. The first twelve have stations of their own."""
    rng, table = np.random.default_rng(0), simulate_network(events=30, stations=60, per_event=20)
    table = table.sample(frac=1, random_state=0).reset_index(drop=True)
    lone_rows = table.index[: len(GAINS)]
    table.loc[lone_rows, "station_id"] = [f"lone{row:02d}" for row in lone_rows]
    table.loc[lone_rows, "lon"] += 0.04
    positions = get_spectral_positions(IMTS)
    correlation = np.exp(-np.abs(positions[:, None] - positions) / 4)
    residuals = sum(
        sd * rng.multivariate_normal(np.zeros(len(IMTS)), correlation, len(table))[pd.factorize(groups)[0]]
        for sd, groups in ((0.3, table["event_id"]), (0.5, table["station_id"]), (0.42, table.index))
    )
    # Weak shaking, so that no gain takes a value beyond the physical limit.
    table[IMTS] = np.exp(np.column_stack([ERGODIC(table, imt) for imt in IMTS]) + residuals - 0.5)
    return table


def predict_site_terms(records, sites, imts, nonergodic):
    """Fit `records` at `imts`, and return the terms (site, imt) of the stations in the table `sites`."""
    records = records if nonergodic else records.drop(columns=list(COORDINATES))
    model = sc.combine(records, POOL[:2], sc.Recipe(imts=imts))
    scenarios = sites[["station_id", "lon", "lat", "vs30"]].assign(**SOURCE)
    with_terms = model.predict(scenarios, **{"nonergodic" if nonergodic else "station_terms": True})
    return (with_terms.ln_median - model.predict(scenarios).ln_median).to_numpy()


@pytest.mark.slow
@pytest.mark.parametrize("nonergodic", [False, True])
@pytest.mark.parametrize("imts", [["PGA"], IMTS], ids=["one measure", "spectrum"])
def test_one_record_with_a_wrong_gain_moves_its_site_little_and_smoothly(network, imts, nonergodic):
    corrupted, sites = network.copy(), network[: len(GAINS)]
    corrupted.loc[sites.index, IMTS] *= GAINS[:, None]
    actual, *baselines = (
        predict_site_terms(records, sites, imts, nonergodic)
        for records in (corrupted, network, network[len(GAINS) :])
    )
    moves = actual - np.array(baselines)
    assert np.abs(moves).max() < 1.0
    if len(imts) > 1:
        # The periods from 0.1 s are neighbours.
        assert np.abs(np.diff(moves[..., 2:])).max() < 0.25
        np.testing.assert_allclose(actual[:, 0], actual[:, 1], atol=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("nonergodic", [False, True])
def test_a_resonance_in_many_records_stays(network, nonergodic):
    at_station = network["station_id"] == network["station_id"].mode()[0]
    resonant, ln_amplification = network.copy(), np.array([0, 0, 0, 0, 0, 0.7, 2.0, 0.7, 0, 0])
    resonant.loc[at_station, IMTS] *= np.exp(ln_amplification)
    before, after = (
        predict_site_terms(records, network[at_station][:1], IMTS, nonergodic)[0]
        for records in (network, resonant)
    )
    np.testing.assert_allclose(after - before, ln_amplification, rtol=0.25, atol=0.1)


@pytest.mark.parametrize("option", ["station_terms", "nonergodic"])
def test_sigma_mu_holds_what_is_withheld_from_an_extreme_lone_record(network, option):
    records, sites = network.copy(), network[:6]
    ln_medians = ERGODIC(records, "PGA")
    event_terms = (np.log(records["PGA"]) - ln_medians).groupby(records["event_id"]).transform("mean")
    site_terms = np.array([1.5, -1.5, 1.5, 0.0, 0.0, 0.0])
    records.loc[sites.index, "PGA"] = np.exp((ln_medians + event_terms)[:6] + site_terms)
    records = records if option == "nonergodic" else records.drop(columns=list(COORDINATES))
    model = sc.combine(records, POOL[:2], sc.Recipe(imts="PGA", set_aside=False))
    scenarios = sites[["station_id", "lon", "lat"]].assign(**SOURCE | {"mag": 4.5}, vs30=sites["vs30"])
    variances = model.predict(scenarios, **{option: True}).sigma_mu[:, 0].to_numpy() ** 2
    assert 0.2**2 < variances[:3].mean() - variances[3:].mean() < 0.6**2


def test_a_lone_record_has_a_limited_level_and_slope_beyond_its_usable_band():
    values = np.array([[0.2] * 10, [0.1, 0.1, 0, 2, 0, 1, 3, 3, np.nan, np.nan]]).T
    residuals = SiteResiduals(values, np.arange(2), np.ones((10, 1)))
    excesses = residuals.compute_excesses(IMTS, PRIORS)
    terms = np.nan_to_num(values[:, 1]) / 2 - excesses[:, 1]
    assert excesses[:, 0] == pytest.approx(0)
    assert 0 < terms[-1] <= terms.max() <= PRIORS.max_record_influence
    max_steps = PRIORS.max_record_slope * np.diff(get_spectral_positions(IMTS))
    assert (np.abs(np.diff(terms)) <= max_steps + 1e-9).all()


@pytest.mark.slow
def test_lone_records_with_wrong_gains_move_sites_little_in_a_sparse_network(shared):
    records = sc.read_flatfile(shared / "benchmark" / "italy.csv.gz", where="mag >= 5")
    sites = records.drop_duplicates("station_id", keep=False)[::12]
    corrupted, imts = records.copy(), ["PGA", "SA(1.0)"]
    corrupted.loc[sites.index, imts] *= np.resize([8, 1 / 8], (len(sites), 1))
    before, after = (
        sc.combine(table, POOL[:2], sc.Recipe(imts=imts)).predict(sites, nonergodic=True).ln_median
        for table in (records, corrupted)
    )
    assert np.abs(after - before).max() < 1.0


def test_a_record_or_earthquake_is_excluded_at_all_measures_or_none(network):
    records, in_event = network.copy(), network["event_id"] == "e0003"
    records.loc[in_event, "SA(1.0)"] /= 100
    row = records.index[~in_event][-1]
    records.loc[row, "SA(0.2)"] /= 1000
    screened = Pipeline.from_records(records, POOL[:2], sc.Recipe(imts=IMTS)).screened
    is_expected = (in_event | (records.index == row))[screened.study.records["record"]].to_numpy()
    assert (~screened.study.recorded == is_expected).all()
    assert "SA(1.0)" in screened.set_aside["reason"].item()


@pytest.mark.slow
def test_ridgecrest_stations_with_one_wild_record_have_no_term():
    recipe = sc.Recipe(imts=["PGA", "SA(0.1)", "SA(0.4)", "SA(0.5)", "SA(1.0)"], nonergodic=False)
    model = sc.combine(sc.read_flatfile("ridgecrest", where="mag >= 5"), POOL[:2], recipe)
    terms = model.stations.pivot(index="station_id", columns="imt", values="term")
    assert (terms.reindex(["NP.5029", "NP.MOD"]).fillna(0.0).abs() < 0.75).all(axis=None)


def compute_tau_ratios(pipeline, event_id):
    """Return tau with `event_id` ten times too strong, over tau without it, at its magnitude and others."""
    study = pipeline.study
    in_event = (study.records["event_id"] == event_id).to_numpy()
    scenarios = {"mag": [study.scenarios["mag"][in_event][0], 5.0, 7.0], "rjb": 20, "vs30": 500}
    corrupted, without = (
        replace(pipeline, study=version).run().model.predict(**scenarios).tau
        for version in (
            replace(study, ln_observed=study.ln_observed + np.log(10) * in_event),
            study.select_rows(np.flatnonzero(~in_event)),
        )
    )
    return corrupted / without


@pytest.mark.slow
@pytest.mark.parametrize("set_aside", [True, False])
def test_a_tenfold_earthquake_leaves_tau_unchanged(set_aside):
    recipe = sc.Recipe(imts="PGA", set_aside=set_aside)
    pipeline = Pipeline.from_records(simulate_records(events=40, imts=["PGA"]), POOL[:2], recipe)
    for index in range(12):
        np.testing.assert_allclose(compute_tau_ratios(pipeline, f"e{index:03d}"), 1, atol=0.15)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "event_id"), [("italy", "109"), ("ridgecrest", "ci38457687")])
def test_a_weak_real_earthquake_made_tenfold_leaves_tau_unchanged(shared, name, event_id):
    recipe = sc.Recipe(imts="PGA", nonergodic=False)
    pipeline = Pipeline.from_records(shared / "benchmark" / f"{name}.csv.gz", POOL[:3], recipe)
    np.testing.assert_allclose(compute_tau_ratios(pipeline, event_id), 1, atol=0.15)


@pytest.mark.parametrize("tau", [0.25, 0.6])
def test_event_weights_lose_little_of_a_normal_variance(tau):
    rng, events = np.random.default_rng(0), np.repeat(np.arange(3000), 10)
    terms = rng.normal(0, tau, 3000)
    weights = EventWeights.from_residuals(
        (terms[events] + rng.normal(0, 0.5, 30000))[None], events, PRIORS
    ).weights
    assert np.sqrt(np.average(terms**2, weights=weights)) == pytest.approx(terms.std(), rel=0.03)


@pytest.mark.slow
def test_copies_and_row_order_change_no_median(network):
    def predict_medians(records):
        model = sc.combine(records, POOL[:2], sc.Recipe(imts="PGA"))
        return [model.predict(network, nonergodic=nonergodic).ln_median for nonergodic in (False, True)]

    expected = predict_medians(network)
    for columns in ([], ["station_id"], ["event_id"], ["station_id", "event_id"]):
        copies = network.assign(**{name: "copy " + network[name] for name in columns})
        records = pd.concat([network, copies]).sample(frac=1, random_state=1)
        np.testing.assert_array_equal(predict_medians(records), expected)

"""One sequence or basin is limited evidence about a region's median, sigma and sigma_mu."""

import numpy as np
import pandas as pd
import pytest
from simulated_sequence import simulate_background, simulate_sequence

import seismocombo as sc
from seismocombo.core.priors import PRIORS
from seismocombo.report.page import Report
from seismocombo.screening.preparation import prepare_study
from seismocombo.study.redundancy import Redundancy, SimilarityCounter
from seismocombo.study.sequences import cluster_basins

POOL = ["BooreEtAl2014", "ChiouYoungs2014", "CampbellBozorgnia2014", "CauzziEtAl2014"]
ERGODIC = sc.Recipe(nonergodic=False)
DESIGN = dict(zip(("mag", "rjb", "vs30"), np.ix_([6, 6.5, 7.5], [2, 10, 30], [250, 450, 760]), strict=True))


def compute_changes(model, reduced_model):
    """Return the largest change at `DESIGN` of the median, in sigma_mu of `model`, and of sigma."""
    full, reduced = model.predict(**DESIGN), reduced_model.predict(**DESIGN)
    median_change = abs(full.ln_median - reduced.ln_median) / full.sigma_mu
    return median_change.max().item(), abs(full.sigma / reduced.sigma - 1).max().item()


def find_sequence_findings(model, records):
    findings = Report.from_model(model, records, None).findings
    return [finding for finding in findings if finding.code == "dominant_sequence"]


@pytest.mark.slow
@pytest.mark.parametrize(("amplitude", "max_magnitude", "offset"), [(-0.8, 7, 0.0), (0.8, 6, 0.5)])
def test_omitting_a_planted_sequence_changes_the_design_values_little(amplitude, max_magnitude, offset):
    background = simulate_background(seed=1).query("mag < @max_magnitude")
    records = pd.concat([background, simulate_sequence(amplitude, seed=1)], ignore_index=True)
    records[["PGA", "SA(3.0)"]] *= np.exp(offset)
    model, reduced_model = (
        sc.combine(table, POOL, ERGODIC) for table in (records, records[: len(background)])
    )
    median_change, sigma_change = compute_changes(model, reduced_model)
    assert median_change < 1.3
    assert sigma_change < 0.12
    [finding] = find_sequence_findings(model, records)
    assert finding.values["event_id"] == records["event_id"][records["mag"].idxmax()]
    assert finding.values["event_count"] == 14


def test_unrelated_earthquakes_in_one_basin_count_less_than_at_unknown_sites():
    background = simulate_background()
    records = pd.concat([background, simulate_sequence(0.8, interval_days=200)], ignore_index=True)
    reduced_model, model, unlocated_model = (
        sc.combine(table, POOL, ERGODIC)
        for table in (background, records, records.drop(columns=["lon", "lat"]))
    )
    changes, unlocated_changes = (compute_changes(fit, reduced_model) for fit in (model, unlocated_model))
    assert np.less(changes, 0.7 * np.array(unlocated_changes)).all()
    assert not find_sequence_findings(model, records)


@pytest.mark.slow
def test_omitting_central_italy_2016_changes_the_design_values_little(shared):
    records = sc.read_flatfile(shared / "data" / "flatfiles" / "esm2018_italy.csv.gz")
    recipe = ERGODIC.changed(imts=["PGA", "SA(5.0)"])
    model, reduced_model = (
        sc.combine(table, POOL, recipe) for table in (records, records[records["event_time"].dt.year < 2016])
    )
    assert np.less(compute_changes(model, reduced_model), [1.3, 0.12]).all()
    assert any("2016-10-30" in finding.text for finding in find_sequence_findings(model, records))


def test_a_tenfold_earthquake_that_is_kept_moves_the_median_little():
    records, recipe = simulate_background(), ERGODIC.changed(imts=["PGA"], set_aside=False)
    is_largest = records["mag"] == records["mag"].max()
    model, perturbed_model = (
        sc.combine(records.assign(PGA=records["PGA"] * np.where(is_largest, factor, 1)), POOL, recipe)
        for factor in (1, 10)
    )
    assert compute_changes(model, perturbed_model)[0] < 0.25


def test_a_well_recorded_earthquake_does_not_outweigh_the_rest_of_its_sequence():
    records = simulate_sequence(0.0).assign(mag=6.0)
    is_first = records["event_id"] == "sequence_0"
    is_retained = is_first | (records.groupby("event_id").cumcount() < 5)
    study = prepare_study(records[is_retained], POOL, ["PGA"])
    counts = Redundancy(study, PRIORS).count_related_beyond_event(np.arange(is_retained.sum()))
    event_weights = np.bincount(study.events, 1 / counts)
    # The first has six times the records of any other.
    assert event_weights[0] < 2.5 * event_weights[1:].mean()


def test_similar_counts_match_a_sum_over_pairs():
    rng = np.random.default_rng(0)
    groups, positions = rng.integers(-1, 4, 200), 0.35 * rng.integers(-5, 9, (2, 200))
    kernel = np.exp(-0.5 * np.sum((positions[:, :, None] - positions[:, None]) ** 2, axis=0) / 0.7**2)
    expected = np.sum(kernel * (groups[:, None] == groups), axis=1) * (groups >= 0)
    np.testing.assert_allclose(
        SimilarityCounter(groups, list(positions), 0.7).count(np.arange(200)), expected
    )


def test_basins_join_near_sites_across_the_date_line():
    sites = {"mag": np.zeros(4), "lon": np.array([179.95, -179.95, 179.0, np.nan]), "lat": np.zeros(4)}
    west, east, distant, unknown = cluster_basins(sites)
    assert west == east != distant
    assert unknown == -1

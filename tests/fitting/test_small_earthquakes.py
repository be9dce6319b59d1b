"""Fits to induced and other small earthquakes, and the magnitude scaling beyond their range."""

import numpy as np
import pandas as pd
import pytest
from simulated_records import POOL, compute_ln_medians, simulate_small_earthquakes

import seismocombo as sc

# The planted offsets are as large as unit errors.
RECIPE = sc.Recipe(confirm_units=True, nonergodic=False)


def predict_median_and_anchor(model, depths):
    """Return the median and anchor (depth, Vs30, distance, magnitude, imt), mostly off the fit's grid."""
    axes = np.ix_(
        depths,
        [250, 900],
        np.append(0, np.geomspace(1, 200, 9)),
        np.arange(model.equation.magnitude_range[0], model.equation.magnitude_range[1] + 0.01, 0.05),
    )
    scenarios = dict(zip(("hypo_depth", "vs30", "rjb", "mag"), axes, strict=True))
    candidates = np.nan_to_num(
        model.predict_candidates(**scenarios).ln_median.transpose("record", "imt", ...)
    )
    anchor = np.einsum("ric,ic->ri", candidates, model.equation.median.anchor)
    shape = (*np.broadcast(*axes).shape, -1)
    return model.predict(**scenarios).ln_median.to_numpy().reshape(shape), anchor.reshape(shape)


def compute_min_slope_ratio(model, depths):
    """Return the smallest ratio of the magnitude slope of `model` to its anchor's, where that exceeds 0.1."""
    slopes, anchor_slopes = (
        np.diff(values, axis=3) / 0.05 for values in predict_median_and_anchor(model, depths)
    )
    rising = anchor_slopes > 0.1
    return (slopes[rising] / anchor_slopes[rising]).min()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pool", "magnitudes", "offset"),
    [
        ("induced", (0, 2.7), 2.0),
        ("induced", (1.5, 3.5), 1.5),
        ("induced", (1, 3), -2.0),
        (POOL, (0, 2.7), 1.5),
    ],
)
def test_large_adjustment_is_fitted_and_its_taper_keeps_half_the_magnitude_slope(pool, magnitudes, offset):
    records = simulate_small_earthquakes(magnitudes=magnitudes, offset=offset, imts=["PGA", "SA(0.2)"])
    model = sc.combine(records, pool, RECIPE)
    assert compute_min_slope_ratio(model, [2, 3.5]) >= 0.5
    assert abs(np.mean(np.log(records["PGA"].to_numpy()) - model.predict(records).ln_median[:, 0])) < 0.15


@pytest.mark.slow
@pytest.mark.parametrize(("magnitudes", "offset"), [((2, 4), 1.0), ((2.1, 4.07), 0.5)])
def test_half_the_slope_remains_between_the_largest_earthquake_and_the_taper(magnitudes, offset):
    records = simulate_small_earthquakes(magnitudes=magnitudes, offset=offset, imts=["PGA", "SA(0.2)"])
    assert compute_min_slope_ratio(sc.combine(records, "active-crust", RECIPE), [1.5, 3]) >= 0.5


def test_remainder_at_large_magnitudes_is_confined_to_short_distances():
    model = sc.combine(simulate_small_earthquakes(magnitudes=(1.7, 3.7), offset=1.0), "active-crust", RECIPE)
    scenarios = {"mag": [3.5, 7.5, 7.5], "rjb": [3, 10, 30], "hypo_depth": [3, 10, 10], "vs30": 500}
    candidates = model.predict_candidates(**scenarios).ln_median.isel(imt=0).to_numpy()
    adjustment = model.predict(**scenarios).ln_median[:, 0] - candidates @ model.equation.median.anchor[0]
    assert abs(adjustment[1]) < adjustment[0] / 2
    assert abs(adjustment[2]) < adjustment[0] / 10


@pytest.mark.slow
@pytest.mark.parametrize("table", ["ridgecrest", "italy"])
def test_real_regions_keep_half_the_slope(shared, table):
    records = pd.read_csv(shared / "benchmark" / f"{table}.csv.gz")
    assert compute_min_slope_ratio(sc.combine(records, "active-crust", RECIPE), [4, 14]) >= 0.5


@pytest.mark.parametrize("pool", ["induced", POOL])
def test_negative_magnitudes_are_fitted_and_not_excluded_as_outliers(pool):
    model = sc.combine(simulate_small_earthquakes(magnitudes=(-1.4, 1.5)), pool, RECIPE)
    unseen = simulate_small_earthquakes(magnitudes=(-1.4, 1.5), seed=1).drop(columns="PGA")
    errors = model.predict(unseen).ln_median[:, 0] - compute_ln_medians(["Atkinson2015"], unseen, "PGA")[0]
    assert model.equation.magnitude_range[0] == -1.5
    assert model.set_aside.empty
    assert np.sqrt(np.mean(errors**2)) < 0.35


def test_a_mistyped_magnitude_is_still_found_among_small_earthquakes():
    records = simulate_small_earthquakes()
    is_mistyped = records["event_id"] == records["event_id"][records["mag"].idxmax()]
    model = sc.combine(records.assign(mag=records["mag"] - 2 * is_mistyped), "induced", RECIPE)
    assert model.set_aside["id"].tolist() == records["event_id"][is_mistyped].unique().tolist()


def test_adjustment_tapers_off_at_negative_magnitudes(tmp_path):
    sc.combine(simulate_small_earthquakes(offset=1.0), "Atkinson2015", RECIPE).save(tmp_path / "model.json")
    model = sc.Composite.load(tmp_path / "model.json")
    scenarios = {"mag": [1.0, -3.0], "repi": 5.0, "hypo_depth": 3.0, "vs30": 500.0}
    adjustment = (
        model.predict(**scenarios).ln_median - model.predict_candidates(**scenarios).ln_median
    ).squeeze()
    assert adjustment[0] > 0.7
    assert abs(adjustment[1]) < 0.01

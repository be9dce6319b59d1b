"""A simulated trigger level is detected and corrected for; a complete table is unchanged."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from simulated_records import POOL, simulate_records

import seismocombo as sc
from seismocombo.records import detect_trigger_level
from seismocombo.screening import truncation
from seismocombo.stats.solvers.truncated import fit_truncated

LEVEL = 0.01


@pytest.fixture(scope="module")
def complete_records():
    return simulate_records(events=60, per_event=40, distances=(5, 300))


def fit_line(x, y):
    ones = np.ones((len(x), 1))
    return fit_truncated(np.column_stack([ones, x]), y, ones, np.array([1e3]))


def get_line(fit):
    """Return the intercept, slope and residual standard deviation of `fit`."""
    return [*fit.coefficients, np.exp(fit.scale_coefficients[0])]


def test_regression_recovers_known_coefficients_and_agrees_with_scipy():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 6000)
    y = 0.5 + x + rng.normal(0, 0.7, len(x))
    fit = fit_line(x[y > 0], y[y > 0])
    assert get_line(fit) == pytest.approx([0.5, 1, 0.7], abs=0.05)

    def compute_loss(parameters):
        mean, sigma = parameters[0] + parameters[1] * x[y > 0], parameters[2]
        return -stats.truncnorm.logpdf(y[y > 0], -mean / sigma, np.inf, mean, sigma).mean()

    # The fit's edge has a width of at least 0.01, and SciPy's has none.
    expected = optimize.minimize(compute_loss, [0.5, 1, 0.7], method="Nelder-Mead").x
    assert get_line(fit) == pytest.approx(expected, abs=0.01)
    complete = fit_line(x, y)
    assert complete.coefficients == pytest.approx(np.polyfit(x, y, 1)[::-1], abs=0.01)
    assert complete.log_likelihood_gain < 3


def test_regression_recovers_a_gradual_loss_and_its_bias():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 20_000)
    y = 0.5 + x + rng.normal(0, 0.7, len(x))
    is_retained = y + rng.normal(0, 0.5, len(x)) > 0
    fit = fit_line(x[is_retained], y[is_retained])
    assert [*get_line(fit), fit.level, fit.width] == pytest.approx([0.5, 1, 0.7, 0, 0.5], abs=0.1)
    rows = is_retained & (x < -0.5)
    bias, sd = fit.compute_moments(0.5 + x[rows], np.full(rows.sum(), 0.7))
    assert np.std((y[rows] - 0.5 - x[rows] - bias) / sd) == pytest.approx(1, abs=0.05)
    assert bias.mean() == pytest.approx(np.mean(y[rows] - 0.5 - x[rows]), abs=0.05)


@pytest.mark.slow
def test_italy_keeps_its_far_median_after_a_signal_to_noise_screen(shared):
    complete = pd.read_csv(shared / "benchmark" / "italy.csv.gz")
    ln_ratio = np.log(complete["PGA"]) + np.random.default_rng(0).normal(0, 0.7, len(complete))
    recipe = sc.Recipe(imts=["PGA"], nonergodic=False)
    medians = [
        sc.combine(records, POOL, recipe).predict(mag=4.5, rjb=100, vs30=600)["ln_median"].item()
        for records in (complete, complete[ln_ratio > ln_ratio.quantile(0.38)])
    ]
    assert abs(medians[1] - medians[0]) < 0.3


@pytest.mark.parametrize("name", ["california", "interface", "italy", "ridgecrest", "socal"])
def test_real_tables_need_no_correction(shared, name):
    assert detect_trigger_level(pd.read_csv(shared / "benchmark" / f"{name}.csv.gz")) is None


def test_sharp_and_blurred_levels_are_found(complete_records):
    rng = np.random.default_rng(1)
    assert detect_trigger_level(complete_records[complete_records["PGA"] > LEVEL]) == pytest.approx(
        LEVEL, rel=0.02
    )
    blurred = complete_records["PGA"] * rng.lognormal(0, 0.15, len(complete_records)) > LEVEL
    with_exceptions = (complete_records["PGA"] > LEVEL) | (rng.random(len(complete_records)) < 0.02)
    for kept in (blurred, with_exceptions):
        assert detect_trigger_level(complete_records[kept]) == pytest.approx(LEVEL, rel=0.3)


def test_complete_tables_have_no_trigger_level(complete_records):
    parts = [
        complete_records,
        complete_records[complete_records["rrup"] < 60],
        complete_records[complete_records["mag"] > 6],
        complete_records[:10],
        complete_records.drop(columns="PGA"),
    ]
    parts += [complete_records.sample(300, random_state=seed) for seed in range(20)]
    assert [detect_trigger_level(part) for part in parts] == [None] * len(parts)


@pytest.mark.parametrize("width", [0.0, 0.5])
def test_fit_corrects_for_truncation(complete_records, monkeypatch, width):
    noise = np.random.default_rng(2).lognormal(0, width, len(complete_records))
    truncated = complete_records[complete_records["PGA"] > LEVEL * noise]
    assert len(sc.read_flatfile(truncated)) == len(truncated)
    far = pd.DataFrame({"mag": [5.5, 6.5], "rjb": [150, 200], "vs30": 500, "hypo_depth": 10})

    def predict_far_median(records):
        return sc.combine(records, POOL).predict(far)["ln_median"].to_numpy()

    unbiased, corrected = predict_far_median(complete_records), predict_far_median(truncated)
    monkeypatch.setattr(truncation, "find_trigger", lambda records: None)
    assert ((predict_far_median(truncated) - unbiased)[:, 0] > 0.2).all()
    assert np.abs(corrected - unbiased).max() < 0.15

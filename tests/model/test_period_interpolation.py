"""Terms at periods that were not fitted: their conditional mean, and the error that sigma_mu holds."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from simulated_network import ERGODIC, build_scenarios, simulate_network
from simulated_records import POOL

import seismocombo as sc
from seismocombo.model.period_correlation import compute_term_correlation, compute_wave_phases
from seismocombo.model.period_interpolation import find_bracket

SAVED_DIRECTORY = Path(__file__).parent / "saved"
IMTS = ["SA(0.2)", "SA(0.5)", "SA(1.0)"]
# Between the station terms of NGA-West2 at `IMTS`.
NGA_WEST2_CORRELATION = np.array([[1.0, 0.702, 0.417], [0.702, 1.0, 0.822], [0.417, 0.822, 1.0]])
OPTIONS = pytest.mark.parametrize("option", ["nonergodic", "station_terms"])


def compute_rms(values):
    return float(np.sqrt(np.mean(np.square(np.asarray(values)))))


def build_station_scenarios(records, mag):
    stations = records.groupby("station_id", as_index=False)[["lon", "lat", "vs30"]].first().dropna()
    source = records[["hypo_lon", "hypo_lat"]].median().to_frame().T.assign(mag=mag, hypo_depth=9.0)
    return build_scenarios(source, stations, [0] * len(stations), range(len(stations)))


@pytest.fixture(scope="module")
def planted():
    """A model fitted at 0.2 and 1 s, scenarios at its stations, and their true ln medians (record, imt)."""
    rng, records = np.random.default_rng(0), simulate_network(40, 120, 60)
    table = build_station_scenarios(records, 5.5)
    terms = 0.45 * rng.multivariate_normal(np.zeros(3), NGA_WEST2_CORRELATION, len(table))
    stations, events = (pd.factorize(records[name], sort=True)[0] for name in ("station_id", "event_id"))
    for imt, term in zip(IMTS, terms.T, strict=True):
        scatter = rng.normal(0, 0.3, 40)[events] + rng.normal(0, 0.4, len(records))
        records[imt] = np.exp(ERGODIC(records, imt) + term[stations] + scatter)
    truth = np.column_stack([ERGODIC(table, imt) for imt in IMTS]) + terms
    return sc.combine(records, POOL, sc.Recipe(imts=IMTS[::2])), table, truth


@OPTIONS
def test_sigma_mu_grows_by_the_planted_interpolation_error(planted, option):
    model, table, truth = planted
    predicted = model.predict(table, imts=IMTS, **{option: True})
    errors, variances = (
        (predicted["ln_median"] - truth).var("record"),
        (predicted["sigma_mu"] ** 2).mean("record"),
    )
    error_growth, growth = (np.sqrt(float(values[1] - values[::2].mean())) for values in (errors, variances))
    assert growth == pytest.approx(error_growth, rel=0.3)


@OPTIONS
def test_outputs_are_continuous_at_fitted_periods(planted, option):
    model, table, _ = planted
    imts = ["SA(0.2)", "SA(1.0)", "SA(0.200001)", "SA(0.999999)"]
    for values in model.predict(table, imts=imts, **{option: True}).drop_vars("outside_data").values():
        np.testing.assert_allclose(values[:, 2:], values[:, :2], atol=1e-4)


def test_the_parts_sum_to_the_term_and_to_sigma_mu(planted):
    model, table, _ = planted
    ergodic, located = (
        model.predict(table, imts=["SA(0.5)", "AvgSA(0.5)"], avg_band=(0.5, 2, 7), nonergodic=nonergodic)
        for nonergodic in (False, True)
    )
    terms = located["source_term"] + located["site_term"] + located["path_term"]
    np.testing.assert_allclose(located["ln_median"], ergodic["ln_median"] + terms, atol=1e-9)
    parts = np.hypot(located["sigma_mu_parameter"], located["sigma_mu_structure"])
    np.testing.assert_allclose(parts, located["sigma_mu"], rtol=0.01)


def test_far_from_the_records_the_total_variance_is_ergodic(planted):
    model, table, _ = planted
    far = table.drop(columns="station_id").assign(lon=table["lon"] + 60, hypo_lon=table["hypo_lon"] + 60)
    ergodic, located = (model.predict(far, imts="SA(0.5)", nonergodic=flag) for flag in (False, True))
    np.testing.assert_allclose(*(np.hypot(out["sigma"], out["sigma_mu"]) for out in (located, ergodic)), 1e-3)
    unknown = model.predict(far.assign(station_id="unknown"), imts="SA(0.5)", station_terms=True)
    for name in ("ln_median", "sigma", "sigma_mu"):
        np.testing.assert_allclose(unknown[name], ergodic[name], 1e-12)


def test_interpolation_errors_partly_cancel_in_avgsa(planted):
    model, table, _ = planted
    periods = np.geomspace(0.2, 1.0, 9).round(4)
    imts = [f"SA({period})" for period in periods]
    predicted = model.predict(table, imts=["AvgSA", *imts], avg_periods=periods, station_terms=True)
    variances = (predicted["sigma_mu"] ** 2).mean("record").to_numpy()
    correlation = compute_term_correlation(imts)
    conditional = correlation - correlation[:, ::8] @ np.linalg.solve(correlation[::8, ::8], correlation[::8])
    fitted_variance = variances[[1, -1]].mean()
    growth = (variances[5] - fitted_variance) * conditional.mean() / conditional[4, 4]
    assert 0.75 * fitted_variance + growth < variances[0] < fitted_variance + growth


def test_a_station_with_a_term_at_one_period_keeps_the_total_variance_between_them():
    ergodic = dict.fromkeys(
        ["ln_median", "sigma_mu", "sigma_mu_parameter", "sigma_mu_terms"], np.zeros((2, 1))
    )
    ergodic |= dict.fromkeys(["tau", "phi_s2s", "phi_ss"], np.ones((2, 1)))
    fitted = ergodic | {"ln_median": np.array([[1.0], [0.0]]), "phi_s2s": np.array([[0.0], [1.0]])}
    bracket = find_bracket(("SA(0.2)", "SA(1.0)"), "SA(0.5)")
    outputs = bracket.interpolate_terms(
        {name: rows[0] for name, rows in ergodic.items()}, ergodic, fitted, []
    )
    weight = outputs["ln_median"][0]
    true_variance = 1 - 2 * weight * NGA_WEST2_CORRELATION[0, 1] + weight**2
    assert np.hypot(outputs["phi_s2s"], outputs["sigma_mu"]) == pytest.approx(np.sqrt(true_variance), rel=0.1)


def test_a_format_2_model_gains_the_interpolation_error():
    model = sc.Composite.load(SAVED_DIRECTORY / "format-2-shared.json")
    table = pd.read_csv(SAVED_DIRECTORY / "format-2-shared.terms.csv").iloc[:, :7]
    variances = (model.predict(table, imts=IMTS, nonergodic=True)["sigma_mu"] ** 2).mean("record").to_numpy()
    assert variances[1] > variances[::2].mean() + 0.1**2


def test_the_correlation_matches_nga_west2_station_terms(shared):
    expected = pd.read_csv(shared / "data/reference/station_term_correlation_ngaw2.csv", index_col=0)
    correlation = compute_term_correlation([f"SA({period})" for period in expected.index])
    np.testing.assert_allclose(correlation, expected, atol=0.08)


@pytest.mark.parametrize(("wave_count", "tolerance"), [(100, 0.06), (10_000, 0.005)])
def test_wave_phases_converge_to_the_correlation(wave_count, tolerance):
    imts = ["PGA", "PGV", *(f"SA({period})" for period in (0.05, 0.1, 0.2, 0.25, 1.0, 3.0, 10.0))]
    phases = compute_wave_phases(imts, wave_count)
    np.testing.assert_allclose(
        np.cos(phases[:, None] - phases).mean(axis=2), compute_term_correlation(imts), atol=tolerance
    )


@pytest.mark.slow
def test_sigma_mu_holds_the_difference_from_a_ridgecrest_fit_at_that_period():
    records = sc.read_flatfile("ridgecrest", where="mag >= 4.9")
    table, pool = build_station_scenarios(records, 6.5), ["BooreEtAl2014", "ChiouYoungs2014"]
    models = [sc.combine(records, pool, sc.Recipe(imts=imts)) for imts in (IMTS, IMTS[::2])]
    for option in ("nonergodic", "station_terms"):
        fitted, interpolated = (model.predict(table, imts="SA(0.5)", **{option: True}) for model in models)
        growth = np.sqrt(compute_rms(interpolated["sigma_mu"]) ** 2 - compute_rms(fitted["sigma_mu"]) ** 2)
        assert growth == pytest.approx(compute_rms(interpolated["ln_median"] - fitted["ln_median"]), rel=0.3)


def test_the_ergodic_sigma_mu_grows_between_periods_in_a_saved_model(small_model, tmp_path):
    small_model.save(tmp_path / "model.json")
    predicted = sc.Composite.load(tmp_path / "model.json").predict(mag=6, rjb=30, vs30=400, imts=IMTS)
    low, middle, high = predicted["sigma_mu"].to_numpy()[0]
    assert 1.01 < middle / np.interp(np.log(0.5), np.log([0.2, 1.0]), [low, high]) < 1.1


def test_a_regional_offset_at_short_periods_holds_up_to_a_tenth_of_a_second():
    """The planted offsets are those of Italy at M 5, where interpolation in ln period is off by 0.4."""
    offsets = {"SA(0.01)": -0.71, "SA(0.05)": -0.8, "SA(0.1)": -0.79, "SA(0.2)": -0.63, "SA(1.0)": -0.2}
    rng, records = np.random.default_rng(0), simulate_network(60, 80, 20)
    scatter = rng.normal(0, 0.2, 60)[pd.factorize(records["event_id"])[0]] + rng.normal(0, 0.4, len(records))
    for imt, offset in offsets.items():
        records[imt] = np.exp(ERGODIC(records, imt) + offset + scatter)
    imts = list(offsets)
    fitted, interpolated = (
        sc.combine(records, POOL[:2], sc.Recipe(imts=names, nonergodic=False)).predict(
            records[::20], imts=imts
        )
        for names in (imts, imts[::4])
    )
    errors = np.sqrt(((interpolated["ln_median"] - fitted["ln_median"]) ** 2).mean("record"))
    assert errors.max() < 0.2
    required = np.hypot(fitted["sigma_mu"].mean("record"), errors)
    np.testing.assert_allclose(interpolated["sigma_mu"].mean("record"), required, rtol=0.3)

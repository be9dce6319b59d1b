"""Posterior samples against a dense Gaussian process, and their invariants."""

from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error
from scipy.spatial.distance import cdist
from simulated_network import build_scenarios, draw_locations
from simulated_records import POOL

import seismocombo as sc
from seismocombo.fitting.nonergodic.fit import NonErgodicFit
from seismocombo.model.period_correlation import compute_term_correlation
from seismocombo.model.terms.nonergodic import record_groups
from seismocombo.model.terms.nonergodic.conditioning import PathwiseDraws
from seismocombo.model.terms.nonergodic.cross_covariance import find_unique_points
from seismocombo.model.terms.nonergodic.kernels import AxisCorrelations, select_points
from seismocombo.model.terms.nonergodic.prior_waves import PriorWaves
from seismocombo.model.variant import Variant

SAVED_DIRECTORY = Path(__file__).parent / "saved"
SOURCE = pd.DataFrame({"hypo_lon": [-117.4], "hypo_lat": 35.8, "hypo_depth": 9.0, "mag": 6.0})
IMTS = ["SA(0.2)", "SA(0.3)", "SA(0.5)", "SA(0.7)", "SA(1.0)"]


@pytest.fixture(scope="module")
def table(located_records):
    """One source, with 60 recorded stations and then 20 other sites."""
    stations = located_records.groupby("station_id")[["lon", "lat", "vs30"]].first()[:60]
    others = draw_locations(20, "x", np.random.default_rng(0), centre=(-117.5, 35.7))
    return build_scenarios(SOURCE, pd.concat([stations, others[list(stations)]]), [0] * 80, range(80))


@pytest.fixture(scope="module")
def scenarios(located_model, table):
    return {
        name: table[name].to_numpy(float)
        for name in located_model.equation.list_required_columns(["nonergodic"])
    }


@pytest.fixture(scope="module")
def samples(located_model, table):
    return located_model.draw_samples(table, sample_count=1000, seed=1, imts=["PGA", *IMTS])["ln_median"]


def compute_field_covariance(field, first_points, second_points):
    first, second = (
        AxisCorrelations(first_points[kernel.axis], second_points[kernel.axis]).compute_dense(kernel)
        for kernel in (field.first, field.second)
    )
    return (first * second).astype(float)


@pytest.fixture(scope="module")
def dense_covariance(located_records, scenarios):
    """The exact posterior covariance of the terms at PGA, with every variance that the fit estimated."""
    with mock.patch.object(
        NonErgodicFit, "fit_terms", autospec=True, side_effect=NonErgodicFit.fit_terms
    ) as spy:
        terms = sc.combine(located_records, POOL).equation.nonergodic
    fit, points = spy.call_args.args[0], terms.locate_scenarios(scenarios)
    records = {
        axis: select_points(terms.nodes[axis], indices) for axis, indices in terms.node_indices.items()
    }
    prior, cross = (
        sum(
            variance * compute_field_covariance(field, first_points, points)
            for field, variance in zip(terms.fields, terms.variances[0], strict=True)
        )
        for first_points in (points, records)
    )
    rows = np.arange(len(cross))
    matrices = [
        *(product.build_submatrix(rows) for product in fit.residuals.geometry.products),
        np.eye(len(rows)),
    ]
    return prior - cross.T @ np.linalg.solve(np.tensordot(fit.variances[0], matrices, 1), cross)


def convert_to_correlation(covariance):
    return covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))


def test_the_waves_reproduce_the_kernel_of_every_field(located_model):
    terms, rng = located_model.equation.nonergodic, np.random.default_rng(0)
    sources, sites = (draw_locations(40, kind, rng, degrees=0.4) for kind in "es")
    points = terms.locate_scenarios(build_scenarios(sources, sites, *rng.integers(0, 8, (2, 30))))
    unique = {axis: find_unique_points(axis_points) for axis, axis_points in points.items()}
    features = np.concatenate(
        [
            PriorWaves(terms.fields, terms.nodes, rng)
            .evaluate(unique, len(terms.fields))
            .reshape(30, len(terms.fields), -1)
            for _ in range(12)
        ],
        axis=2,
    )
    for field, values in zip(terms.fields, features.transpose(1, 0, 2), strict=True):
        errors = values @ values.T / 12 - compute_field_covariance(field, points, points)
        assert np.sqrt(np.mean(errors**2)) < 0.04
        assert np.abs(errors.diagonal()).max() < 0.01


@pytest.mark.parametrize("max_group_count", [3000, 400], ids=["exact", "grouped"])
def test_pathwise_draws_have_the_dense_covariance(
    located_model, scenarios, dense_covariance, monkeypatch, max_group_count
):
    monkeypatch.setattr(record_groups, "MAX_GROUP_COUNT", max_group_count)
    terms = located_model.equation.nonergodic
    [(errors, _)] = PathwiseDraws(terms, 1500, 0).evaluate(terms.locate_scenarios(scenarios), [0])
    covariance = errors @ errors.T / 1500
    for rows in (np.s_[:60], np.s_[60:]):
        drawn, exact = (
            convert_to_correlation(matrix[rows, rows]) for matrix in (covariance, dense_covariance)
        )
        assert np.sqrt(drawn.mean() / exact.mean()) == pytest.approx(1, abs=0.07)


def test_a_portfolio_has_the_dense_deviation_and_correlation(
    located_model, scenarios, samples, dense_covariance
):
    drawn, exact = np.corrcoef(samples.sel(imt="PGA").T), convert_to_correlation(dense_covariance)
    assert np.sqrt(drawn.mean() / exact.mean()) == pytest.approx(1, abs=0.07)
    places = located_model.equation.nonergodic.locate_scenarios(scenarios)["site"]["place"]
    is_distant = (cdist(places, places) > 30) & (cdist(places, places) < 200)
    assert drawn[is_distant].mean() == pytest.approx(exact[is_distant].mean(), abs=0.04)


def test_the_ergodic_error_is_absorbed_between_stations(located_model, scenarios):
    between_stations = {name: values[60:] for name, values in scenarios.items()}
    ergodic, outputs = (
        located_model.equation.evaluate(between_stations, ["PGA"], tags) for tags in ([], ["nonergodic"])
    )
    common_variances = outputs["sigma_mu"] ** 2 - outputs["sigma_mu_terms"] ** 2
    assert np.mean((common_variances - ergodic["sigma_mu_structure"] ** 2) / ergodic["sigma_mu"] ** 2) < 0.03


def test_the_ergodic_sigma_mu_is_common_only_far_from_the_records(located_model, scenarios):
    far = scenarios | {name: scenarios[name] + 60 for name in ("lon", "hypo_lon")}
    ergodic = located_model.equation.evaluate(scenarios, ["PGA"])["sigma_mu"]
    near_share, far_share = (
        np.mean((outputs["sigma_mu"] ** 2 - outputs["sigma_mu_terms"] ** 2) / ergodic**2)
        for outputs in (
            located_model.equation.evaluate(rows, ["PGA"], ["nonergodic"]) for rows in (scenarios, far)
        )
    )
    assert near_share < 0.2
    assert far_share == pytest.approx(1, abs=0.01)


def test_the_mean_over_periods_has_the_deviation_of_a_dense_conditional_distribution(
    located_model, scenarios, samples
):
    outputs = Variant(("nonergodic",)).evaluate(located_model.equation, scenarios, IMTS)
    correlation = compute_term_correlation(IMTS)
    residual = correlation - correlation[:, ::4] @ np.linalg.solve(correlation[::4, ::4], correlation[::4])
    terms, interpolation = outputs["sigma_mu_terms"], outputs["sigma_mu_interpolation"][1:-1]
    common = np.sqrt(outputs["sigma_mu"] ** 2 - terms**2 - outputs["sigma_mu_interpolation"] ** 2)
    variance = (
        np.sum(terms * (correlation @ terms), axis=0)
        + np.sum(interpolation * (convert_to_correlation(residual[1:-1, 1:-1]) @ interpolation), axis=0)
        + common.sum(axis=0) ** 2
    ) / len(IMTS) ** 2
    drawn = samples.sel(imt=IMTS).mean("imt").std("sample").to_numpy()
    np.testing.assert_allclose(drawn, np.sqrt(variance), rtol=0.07)
    assert (drawn < 0.93 * outputs["sigma_mu"].mean(axis=0)).all()


def test_samples_have_the_median_and_sigma_mu_of_predict(located_model, table):
    options = {"imts": ["PGA", "SA(0.5)", "AvgSA", "SA(0.2)", "SA(1.0)"], "avg_periods": [0.2, 0.5, 1.0]}
    drawn = located_model.draw_samples(table, **options)["ln_median"]
    predicted = located_model.predict(table, nonergodic=True, **options)
    assert drawn.dims == ("sample", "record", "imt")
    np.testing.assert_allclose(drawn.mean("sample"), predicted["ln_median"], atol=1e-9)
    np.testing.assert_allclose(drawn.std("sample"), predicted["sigma_mu"], rtol=1e-9)
    average = drawn.sel(imt=["SA(0.2)", "SA(0.5)", "SA(1.0)"]).mean("imt")
    assert np.sqrt(((drawn.sel(imt="AvgSA") - average) ** 2).mean()) < 0.15 * average.std("sample").mean()


def test_a_sample_depends_only_on_the_seed_the_location_and_the_measure(located_model, table):
    whole = located_model.draw_samples(table, sample_count=20, seed=3, imts=IMTS)["ln_median"]
    part, other = (
        located_model.draw_samples(table[::-7], sample_count=20, seed=seed, imts="SA(0.5)")["ln_median"]
        for seed in (3, 4)
    )
    np.testing.assert_allclose(part[:, :, 0], whole[:, ::-7, 2], atol=1e-5)
    assert np.abs(part - other).mean() > 0.1


def test_period_bands_with_other_records_stay_correlated(located_model, table):
    terms = located_model.equation.nonergodic
    weights = terms.weights.copy()
    weights[2, ::10] = 0.0
    split = replace(
        terms,
        weights=weights,
        band_indices=np.array([0, 0, 1]),
        band_variances=terms.band_variances[[0, 0]],
        variance_weights=terms.variance_weights[[0, 0]],
    )
    model = replace(
        located_model,
        equation=replace(located_model.equation, terms=(located_model.equation.stations, split)),
    )
    drawn = model.draw_samples(table, imts=["SA(0.44)", "SA(0.45)"])["ln_median"]
    assert np.corrcoef((drawn - drawn.mean("sample")).to_numpy().reshape(-1, 2).T)[0, 1] > 0.93


@pytest.mark.parametrize("name", ["format-2-nonergodic", "format-2-shared"])
def test_format_2_models_are_sampled(name):
    model = sc.Composite.load(SAVED_DIRECTORY / f"{name}.json")
    rows = pd.read_csv(SAVED_DIRECTORY / f"{name}.terms.csv").iloc[[0, 0, 0], :7]
    rows["lat"] += [0.0, 1e-4, 3.0]
    drawn = model.draw_samples(rows, imts="SA(1.0)")["ln_median"][:, :, 0]
    correlations = np.corrcoef(drawn.T)[0]
    assert correlations[1] > 0.97
    assert 0 < correlations[2] < 0.6


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"sample_count": 1}, "invalid_sample_count"),
        ({"sample_count": 2.5}, "invalid_sample_count"),
        ({"seed": -1}, "invalid_seed"),
        ({"imts": "SA(9.0)"}, "imt_not_covered"),
    ],
)
def test_invalid_options_are_rejected(located_model, table, options, code):
    with raises_input_error(code):
        located_model.draw_samples(table, **options)


def test_an_ergodic_model_has_no_samples(small_model, table):
    with raises_input_error("no_nonergodic_terms"):
        small_model.draw_samples(table)

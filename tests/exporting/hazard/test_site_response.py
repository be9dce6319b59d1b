"""Nonlinear soil and conversions on the engine, against simulations of one rupture."""

import numpy as np
import pandas as pd
import pytest
from engine_calls import run_plans
from hazard_jobs import CONDITIONAL_SPECTRUM, DISAGGREGATION, EVENT_BASED, write_job, write_point_job
from scipy import stats
from simulated_verticals import RATIO_POOL, simulate_verticals
from soil_convolution import build_soil_table, convolve_rupture, interpolate_soil

import seismocombo as sc
from seismocombo.candidates import import_hazardlib
from seismocombo.exporting.hazard import HazardPlan

pytestmark = pytest.mark.slow

IMTS = ["PGA", "SA(0.2)", "SA(1.0)"]
LEVELS = np.geomspace(0.03, 9, 45)
SOIL = build_soil_table(strength=0.95)
# The occurrences of the point source in the job's 50 years, and the job's truncation.
EXPECTED_COUNT, TRUNCATION = 1.0, 4.0
PARAMETERS = {
    "sites": "-117.55 35.66",
    "intensity_measure_types_and_levels": dict.fromkeys(IMTS, LEVELS.tolist()),
    "truncation_level": TRUNCATION,
}
SPECTRUM = DISAGGREGATION | CONDITIONAL_SPECTRUM | PARAMETERS | {"imt_ref": "SA(0.2)", "poes": "0.1 0.005"}


@pytest.fixture(scope="module")
def ratio_model():
    """A V/H model that needs a basin depth, which the jobs do not state."""
    return sc.combine(sc.read_flatfile(simulate_verticals((0, -0.5, -0.3)), component="V/H"), RATIO_POOL)


@pytest.fixture(scope="module")
def results(model_file, ratio_model, compiled_engine, tmp_path_factory):
    """The outcome of each plan by name, and the directory of their outputs."""
    directory = tmp_path_factory.mktemp("site_response")
    ratio_model.save(directory / "ratio.json")
    alone = {"gsim_logic_tree_file": None}
    cases = {
        "soil": (SPECTRUM | alone, {"amplification": SOIL}),
        "rock": (SPECTRUM, {}),
        "damped": (SPECTRUM, {"damping": 0.02, "component": "RotD100"}),
        "vertical": (
            PARAMETERS | {"reference_vs30_value": 760},
            {"vertical_ratio": directory / "ratio.json"},
        ),
        "fields": (EVENT_BASED | PARAMETERS, {"amplification": SOIL}),
        "converted twice": (PARAMETERS | {"horiz_comp_to_geom_mean": "true"}, {"component": "larger"}),
    }
    plans = {
        name: HazardPlan(model_file, write_point_job(directory / name, **parameters), **options)
        for name, (parameters, options) in cases.items()
    }
    job = write_job(directory / "sources", **DISAGGREGATION | PARAMETERS | alone | {"width_of_mfd_bin": 0.5})
    plans["sources"] = HazardPlan(model_file, job, amplification=SOIL, damping=0.1)
    return run_plans(plans, directory), directory / "outputs"


def predict_point_source(model, **options):
    """Predict with `model` and `options` for the point source, at the reference site."""
    repi = import_hazardlib().geo.geodetic.geodetic_distance(-117.5, 35.7, -117.55, 35.66)
    distances = {"rjb": repi, "repi": repi, "rrup": np.hypot(repi, 10), "rhypo": np.hypot(repi, 10)}
    source = {"mag": 6.5, "rake": 0, "dip": 90, "hypo_depth": 10, "ztor": 10, "rx": -4.5}
    return model.predict(vs30=760, vs30measured=True, imts=IMTS, **distances, **source, **options)


@pytest.fixture(scope="module")
def rock(small_model):
    return predict_point_source(small_model)


def test_the_vertical_spectrum_of_one_rupture_is_a_quantile_of_its_prediction(
    results, small_model, ratio_model
):
    vertical = predict_point_source(small_model, vertical_ratio=ratio_model).isel(record=0)
    tables = results[0]["vertical"]
    spectra = tables.design_levels().query("fractile.isna() and tree == 'composite'")
    for poe, spectrum in spectra.groupby("poe"):
        epsilon = stats.norm.isf(-np.log1p(-poe) / EXPECTED_COUNT)
        expected = np.exp(vertical.ln_median + epsilon * np.hypot(vertical.sigma, vertical.sigma_mu))
        assert spectrum["level"].to_numpy() == pytest.approx(expected.to_numpy(), rel=0.02)
    assert spectra["component"].tolist() == ["vertical"] * 6
    assert tables.side_by_side()["ratio"].between(0.6, 1.6).all()


def test_curves_match_a_numerical_convolution(results, rock):
    curves = results[0]["soil"].curves().query("fractile.isna()")
    for imt in IMTS:
        exceedance = convolve_rupture(SOIL, imt, rock.sel(imt=imt), np.log(LEVELS), TRUNCATION)
        rates = -np.log1p(-curves.loc[curves["imt"] == imt, "poe"].to_numpy())
        is_design = (exceedance > 2e-3) & (exceedance < 0.2)
        assert is_design.sum() > 4
        assert rates[is_design] == pytest.approx(EXPECTED_COUNT * exceedance[is_design], rel=0.05)


def simulate_soil_spectra(rock, count=600_000):
    """Simulate ln SA (sample, imt) on `SOIL`. Residuals and the factors' errors follow Baker and Jayaram."""
    hazardlib, rng = import_hazardlib(), np.random.default_rng(0)
    from openquake.hazardlib.cross_correlation import BakerJayaram2008

    imts = list(map(hazardlib.imt.from_string, IMTS))
    correlation = [[BakerJayaram2008().get_correlation(first, second) for second in imts] for first in imts]
    residual, site = stats.multivariate_normal(cov=correlation).rvs((2, count), rng)
    ln_median, sigma, sigma_mu = (
        values[0].to_numpy() for values in (rock.ln_median, np.hypot(rock.tau, rock.phi_ss), rock.sigma_mu)
    )
    ln_rock = ln_median + sigma * residual + sigma_mu * rng.normal(size=(count, 1))
    ln_factor, ln_error, scatter = np.stack(
        [interpolate_soil(SOIL, imt, ln_rock[:, index]) for index, imt in enumerate(IMTS)], axis=-1
    )
    return ln_rock + ln_factor + np.hypot(ln_error, scatter) * site


@pytest.mark.parametrize("poe", [0.1, 0.005])
def test_conditional_spectra_match_a_simulation(results, rock, poe):
    tables, samples = results[0]["soil"], simulate_soil_spectra(rock)
    spectrum = tables.get_conditional_spectra().query("poe == @poe")
    selected = samples[np.abs(samples[:, 1] - np.log(spectrum["median"].iloc[1])) < 0.03]
    assert spectrum["median"].to_numpy() == pytest.approx(np.exp(selected.mean(axis=0)), rel=0.05)
    assert spectrum["sigma"].iloc[[0, 2]].to_numpy() == pytest.approx(selected.std(axis=0)[[0, 2]], abs=0.02)
    covariance = tables.get_conditional_covariance().query("poe == @poe")["covariance"].to_numpy()
    assert covariance.reshape(3, 3) == pytest.approx(np.cov(selected.T), abs=0.015)


def test_the_disaggregation_of_many_ruptures_is_complete(results):
    tables = results[0]["sources"]
    summary, bins = tables.get_disaggregation(), tables.get_disaggregation_bins()
    assert summary["level"].to_numpy() == pytest.approx(tables.side_by_side()["composite"].to_numpy())
    assert bins.groupby("imt")["share"].sum().to_numpy() == pytest.approx(1)
    # Soil that saturates at PGA lets small earthquakes reach its design level.
    assert summary["mean_mag"].is_monotonic_increasing
    assert not list((results[1] / "sources" / "composite").glob("Mag-*"))


def test_the_epsilon_of_one_rupture_is_that_of_its_probability(results):
    summary = results[0]["soil"].get_disaggregation()
    # For a single branch, the mean epsilon of the exceedances is the inverse Mills ratio.
    exceedance = -np.log1p(-summary["poe"].to_numpy()) / EXPECTED_COUNT
    single_branch = stats.norm.pdf(stats.norm.isf(exceedance)) / exceedance
    assert (summary["mean_epsilon"] / single_branch).between(0.65, 1).all()


@pytest.mark.parametrize("tree", ["composite", "original"])
def test_the_covariance_is_symmetric_with_sigma_on_its_diagonal(results, tree):
    tables = results[0]["rock"]
    covariance = tables.get_conditional_covariance().query("tree == @tree")["covariance"].to_numpy()
    sigma = tables.get_conditional_spectra().query("tree == @tree")["sigma"].to_numpy()
    for matrix, diagonal in zip(covariance.reshape(2, 3, 3), sigma.reshape(2, 3), strict=True):
        assert matrix == pytest.approx(matrix.T)
        assert matrix.diagonal() == pytest.approx(diagonal**2)
        assert matrix[1] == pytest.approx(0, abs=1e-9)
        assert np.linalg.eigvalsh(matrix).min() > -1e-9


def test_both_trees_are_converted_and_labelled(results, tmp_path):
    outcomes, outputs = results
    ratios = (
        outcomes["damped"].side_by_side()[["composite", "original"]]
        / outcomes["rock"].side_by_side()[["composite", "original"]]
    )
    assert ratios["composite"].to_numpy() == pytest.approx(ratios["original"].to_numpy(), rel=0.03)
    assert ratios["composite"].iloc[:2].between(1.19, 1.23).all()
    assert ratios["composite"].iloc[2:].between(1.5, 1.85).all()
    assert "Motions are RotD100, 2% damping." in (outputs / "damped.txt").read_text()
    assert "Motions are RotD50, 5% damping." in (outputs / "rock.txt").read_text()
    outcomes["damped"].write_tables(tmp_path)
    assert {"hazard_curves.csv", "hazard_conditional_covariance.csv"} < {
        path.name for path in tmp_path.iterdir()
    }
    for path in tmp_path.iterdir():
        table = pd.read_csv(path)
        assert set(table["component"]) == {"RotD100"}
        assert table["damping"].fillna(0).tolist() == (0.02 * (table["imt"] != "PGA")).tolist()


@pytest.mark.parametrize(
    ("name", "code"),
    [("fields", "nonlinear_site_mode"), ("converted twice", "conversion_conflicts_with_job")],
)
def test_a_job_that_would_be_wrong_is_rejected(results, name, code):
    error, files = results[0][name]
    assert (error.code, files) == (code, [])

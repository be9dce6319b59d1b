"""Predictions at another damping."""

import json

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error

from seismocombo.model.conversions.conversion import Conversion
from seismocombo.model.conversions.damping import compute_damping_ratio

PERIODS = [
    0.01,
    0.02,
    0.03,
    0.05,
    0.075,
    0.1,
    0.15,
    0.2,
    0.25,
    0.3,
    0.4,
    0.5,
    0.75,
    1,
    1.5,
    2,
    3,
    4,
    5,
    7.5,
    10,
]
IMTS = [f"SA({float(period)})" for period in PERIODS]


def compute_ratio(damping, mag, rrup, imts=IMTS, *, is_vertical=False):
    scenarios = {"mag": np.atleast_1d(mag), "rrup": np.atleast_1d(rrup)}
    return compute_damping_ratio(damping, scenarios, imts, is_vertical=is_vertical)


@pytest.mark.parametrize("component", ["rotd50", "vertical"])
def test_the_factors_and_their_sigmas_match_the_reference_values(shared, component):
    cases = json.loads((shared / "data" / "reference" / "rezaeian2014_damping.json").read_text())
    [case] = [case for case in cases if case["comp"] == component]
    ratio = compute_ratio(
        case["damping"] / 100, case["mag"], case["dist_rup"], is_vertical=component == "vertical"
    )
    assert np.exp(ratio.ln_median[:, 0]) == pytest.approx(case["dsf"], rel=2e-3)
    sigma = np.sqrt(ratio.correlated_sigma**2 + ratio.record_variance)
    assert sigma[:, 0] == pytest.approx(case["ln_std"], abs=1e-3)


@pytest.mark.parametrize("is_vertical", [False, True])
@pytest.mark.parametrize("mag", [1.0, 5.0, 7.5])
def test_sa_falls_with_damping(mag, is_vertical):
    ln_ratios = [
        compute_ratio(damping, mag, 30.0, IMTS[3:18], is_vertical=is_vertical).ln_median
        for damping in (0.005, 0.02, 0.0501, 0.1, 0.3)
    ]
    assert (np.diff(ln_ratios, axis=0) < 0).all()
    assert ln_ratios[2] == pytest.approx(0, abs=0.012)


@pytest.mark.parametrize(("damping", "correlation"), [(0.02, 0.10), (0.2, -0.32)])
def test_predict_applies_the_published_equations_at_one_second(small_model, damping, correlation):
    scenario = {"mag": 7.0, "rrup": 10.0, "vs30": 400, "imts": ["PGA", "SA(1.0)"]}
    reference, damped = small_model.predict(**scenario), small_model.predict(damping=damping, **scenario)
    powers = np.log(100 * damping) ** np.arange(3)
    coefficients = [[-0.0884, 0.0892, -0.0214], [0.0498, -0.0236, -0.0047], [0.0502, -0.0343, 0.00232]]
    ln_ratio = np.array([1, 7, np.log(11)]) @ coefficients @ powers
    scatter = abs(-0.102 * np.log(damping / 0.05) - 0.00731 * np.log(damping / 0.05) ** 2)
    pga_sigma, sigma = reference.sigma[0].to_numpy()
    assert (damped.ln_median - reference.ln_median)[0].to_numpy() == pytest.approx([0, ln_ratio])
    expected_variance = sigma**2 + scatter**2 + 2 * correlation * sigma * scatter
    assert damped.sigma[0].to_numpy() == pytest.approx([pga_sigma, np.sqrt(expected_variance)])
    assert np.hypot(damped.tau, damped.phi).to_numpy() == pytest.approx(damped.sigma.to_numpy())
    assert damped.sigma_mu.equals(reference.sigma_mu)
    assert (damped.attrs["component"], damped.attrs["damping"]) == ("RotD50", damping)
    assert "Damping does not change PGA." in damped.attrs["assumed"]


def test_five_percent_changes_nothing(small_model):
    scenario = {"mag": 6.0, "rjb": 10.0, "vs30": 400}
    assert small_model.predict(damping=0.05, component="rotd50", **scenario).identical(
        small_model.predict(**scenario)
    )


def test_avgsa_averages_the_damped_periods(small_model):
    options = {"mag": 6.5, "rjb": 10.0, "vs30": 400, "damping": 0.2, "avg_periods": [0.2, 0.5, 1.0]}
    damped = small_model.predict(imts=["AvgSA", "SA(0.2)", "SA(0.5)", "SA(1.0)"], **options).ln_median[0]
    assert damped[0].item() == pytest.approx(damped[1:].mean().item())


@pytest.mark.parametrize("damping", [5, 2, 0, 0.004, 0.31, -0.02, np.nan, "0.02"])
def test_a_damping_that_is_not_a_fraction_in_range_is_rejected(small_model, damping):
    with raises_input_error("damping_out_of_range"):
        small_model.predict(mag=6, rjb=10, vs30=400, damping=damping)


@pytest.mark.parametrize(
    ("conversion", "source", "imt", "code"),
    [
        (Conversion(damping=0.02), "RotD50", "SA(15.0)", "damping_period_out_of_range"),
        (Conversion(damping=0.02), "V/H", "SA(1.0)", "damping_of_ratio"),
        (Conversion("RotD100"), "vertical", "PGA", "unconvertible_component"),
        (Conversion("vertical"), "RotD50", "PGA", "unconvertible_component"),
    ],
)
def test_a_conversion_without_meaning_is_rejected(conversion, source, imt, code):
    with raises_input_error(code):
        conversion.check_source(source, [imt])


def test_the_command_states_the_component_and_damping_of_each_row(small_model, run_cli, tmp_path):
    small_model.save(tmp_path / "model.json")
    (tmp_path / "scenarios.csv").write_text("mag,rjb,vs30\n7,10,400\n")
    options = ["--component", "RotD100", "--damping", "0.02", "-o", tmp_path / "out.csv"]
    assert run_cli("predict", tmp_path / "model.json", tmp_path / "scenarios.csv", *options)[0] == 0
    table = pd.read_csv(tmp_path / "out.csv")
    expected = small_model.predict(mag=7, rjb=10, vs30=400, component="RotD100", damping=0.02)
    assert table["median"].to_numpy() == pytest.approx(np.exp(expected.ln_median[0]).to_numpy(), rel=1e-5)
    assert set(table["component"]) == {"RotD100"}
    assert table["damping"].tolist() == pytest.approx([np.nan, 0.02, 0.02], nan_ok=True)

"""Figures in another component or damping."""

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error

import seismocombo as sc

CONVERSION = {"component": "RotD100", "damping": 0.02}
SCENARIO = {"mag": 6.5, "vs30": 400, "rake": 0, "hypo_depth": 10}


@pytest.fixture(autouse=True)
def _draw_off_screen():
    with sc.plot.off_screen():
        yield


def get_ordinates(ax):
    """Map the id of each line of `ax` to its y values."""
    return {line.get_gid(): np.asarray(line.get_ydata(), float) for line in ax.lines if line.get_gid()}


def test_the_composite_its_candidates_and_the_records_move_together(small_model, small_records):
    before, after = (
        sc.plot.magnitude_scaling(small_model, small_records, imt="SA(1.0)", rjb=20, vs30=400, **options)
        for options in ({}, CONVERSION)
    )
    ratios = [
        np.divide(new.get_ydata(), old.get_ydata())
        for new, old in zip(after.lines, before.lines, strict=True)
    ]
    curves = [values for values in ratios if len(values) == len(get_ordinates(after)["median"])]
    assert len(curves) > len(small_model.pool)
    record_ratios = get_ordinates(after)["records"] / get_ordinates(before)["records"]
    assert 1.4 < record_ratios.min() < record_ratios.max() < 1.7
    assert np.nanmax(curves, axis=0) == pytest.approx(np.nanmin(curves, axis=0))
    assert 1.4 < np.nanmin(curves) < np.nanmax(curves) < 1.7
    assert after.get_title("left").endswith("\nRotD100, 2% damping")


def test_sigma_is_that_of_predict(small_model):
    ax = sc.plot.sigma(small_model, rjb=10, **SCENARIO, **CONVERSION)
    expected = small_model.predict(rjb=10, imts=["SA(0.2)", "SA(1.0)"], **SCENARIO, **CONVERSION)
    assert get_ordinates(ax)["sigma"][[0, -1]] == pytest.approx(expected.sigma[0].to_numpy())


def test_records_as_recorded_are_rejected(small_model, small_records):
    with raises_input_error("unadjusted_records_with_conversion"):
        sc.plot.attenuation(small_model, small_records, adjust=False, **CONVERSION)


def test_a_hazard_figure_states_the_motion_of_its_table():
    spectrum = {"tree": "composite", "poe": 0.1, "period": [0, 0.2], "level": [0.3, 0.7]}
    ax = sc.plot.hazard_spectra(pd.DataFrame(spectrum).assign(component="vertical", damping=[np.nan, 0.02]))
    assert ax.get_title("left").startswith("vertical, 2% damping")


def test_the_command_draws_only_figures_that_it_can_convert(small_model, run_cli, tmp_path):
    small_model.save(path := tmp_path / "model.json")
    assert run_cli("plot", path, "--damping", "0.2", "-f", "spectra", "-o", tmp_path / "a.svg")[0] == 0
    assert "RotD50, 20% damping" in (tmp_path / "a.svg").read_text()
    code, _, error = run_cli("plot", path, "--damping", "0.2", "-f", "weights", "-o", tmp_path / "b.svg")
    assert (code, "has no other component or damping" in error) == (2, True)

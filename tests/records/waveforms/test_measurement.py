"""Intensity measures of accelerograms: closed forms, brute force, and PEER's and ESM's spectra."""

import numpy as np
import pandas as pd
import pytest
from assertions import count_history
from simulated_waveforms import TIME_STEP, G, build_sine

import seismocombo as sc
from seismocombo.records.waveforms import spectra


@pytest.mark.parametrize("frequency", [2.0, 20.0])
def test_resonance_amplifies_tenfold_even_at_five_samples_per_cycle(frequency, pair):
    circular_motion = pair(build_sine(frequency), build_sine(frequency, phase=np.pi / 2))
    row = sc.read_waveforms(circular_motion, periods=[1 / frequency]).iloc[0]
    assert row[f"SA({1 / frequency})"] == pytest.approx(0.1 / (2 * 0.05), rel=0.015)


@pytest.mark.parametrize(
    ("component", "fraction"),
    [("RotD50", 0.5**0.5), ("RotD100", 1), ("geometric_mean", 0.48**0.5), ("larger", 0.8)],
)
def test_components_of_linearly_polarised_motion(component, fraction, pair):
    row = sc.read_waveforms(
        pair(0.6 * build_sine(1), 0.8 * build_sine(1)), periods=[0.01], component=component
    ).iloc[0]
    expected = np.array([0.1, 0.1 * G / (2 * np.pi), 0.1]) * fraction
    assert row[["PGA", "PGV", "SA(0.01)"]].tolist() == pytest.approx(expected, rel=0.005)
    assert (row["event_id"], row["station_id"], row["component"]) == ("Quake, Chile", "Town", component)


def test_rotd50_equals_brute_force():
    rng = np.random.default_rng(0)
    angles = np.radians(np.arange(180))[:, None]
    for _ in range(30):
        motion = rng.normal(size=(2, 2)) @ rng.standard_t(3, (2, 500))
        peaks = np.abs(np.cos(angles) * motion[0] + np.sin(angles) * motion[1]).max(axis=1)
        assert spectra.compute_peak(motion, "RotD50") == pytest.approx(np.median(peaks), rel=1e-12)


def test_response_includes_free_vibration_after_a_short_record():
    pulse = np.zeros((2, 10))
    pulse[:, 5] = 1
    omega, damped = 2 * np.pi / 5, np.sqrt(1 - 0.05**2)
    expected = omega * TIME_STEP * np.exp(-0.05 / damped * np.arccos(0.05))
    assert np.abs(next(spectra.compute_oscillator_responses(pulse, TIME_STEP, [5.0]))).max() == pytest.approx(
        expected, rel=1e-3
    )


def test_drift_masks_pgv_until_it_is_corrected(pair):
    files = pair(build_sine(1) + 0.002, build_sine(1, phase=np.pi / 2) + 0.002)
    raw = sc.read_waveforms(files, periods=[1])
    assert np.isnan(raw.loc[0, "PGV"])
    assert count_history(raw, "velocity_drift") == 1
    for processing in ({"baseline": True}, {"band": (0.2, 25)}):
        row = sc.read_waveforms(files, periods=[1, 5], **processing).iloc[0]
        assert row["PGV"] == pytest.approx(0.1 * G / (2 * np.pi), rel=0.02)
    assert np.isnan(row["SA(5.0)"])


def test_band_pass_halves_the_amplitude_at_its_corner(pair):
    row = sc.read_waveforms(
        pair(build_sine(12.5), build_sine(12.5)), periods=[], band=(None, 12.5), component="larger"
    ).iloc[0]
    assert row["PGA"] == pytest.approx(0.05, rel=0.01)


def test_rotd50_matches_peer_at_all_111_periods(shared):
    peer = pd.read_csv(shared / "data/reference/rsn8883_peer_spectra.csv")
    records = sc.read_waveforms((shared / "data/accelerograms").glob("*.AT2"), periods=peer["period"])
    np.testing.assert_allclose(records.filter(like="SA(").iloc[0], peer["rotd50"], rtol=0.03)


def test_spectra_match_esm(shared):
    (periods, east), (_, north) = (
        np.loadtxt(path, skiprows=64).T for path in (shared / "data/reference").glob("TK*")
    )
    files = (shared / "data/accelerograms").glob("TK*")
    actual = sc.read_waveforms(files, periods=periods, component="geometric_mean").filter(like="SA(").iloc[0]
    error = np.abs(actual.to_numpy() * G / np.sqrt(east * north) - 1)
    assert error[periods >= 0.05].max() < 0.03
    # Below ten samples per cycle the result depends on how samples are interpolated: linear interpolation
    # loses 7% at 0.03 s, and this record has energy up to 40 Hz.
    assert error.max() < 0.07


@pytest.mark.parametrize(
    ("rate", "band", "masked"),
    [
        (25, None, []),
        (20, None, ["PGA", "SA(0.01)", "SA(0.1)", "CAV", "IA", "RSD575", "RSD595"]),
        (100, (None, 5), ["PGA", "SA(0.01)", "SA(0.1)", "CAV", "IA", "PGD", "RSD575", "RSD595"]),
        (4, None, ["PGA", "PGV", "SA(0.01)", "SA(0.1)", "CAV", "IA", "RSD575", "RSD595"]),
    ],
)
def test_imts_outside_the_usable_band_are_masked_and_counted(rate, band, masked, pair):
    records = sc.read_waveforms(
        pair(build_sine(1), build_sine(2), time_step=1 / rate), periods=[0.01, 0.1, 1], band=band
    )
    row = records.filter(regex="^(PG|SA|CAV|IA|RSD)").iloc[0]
    assert row.index[row.isna()].tolist() == masked
    events = [event for event in records.attrs["history"] if event["step"] == "masked"]
    assert sum(event["count"] for event in events) == len(masked)

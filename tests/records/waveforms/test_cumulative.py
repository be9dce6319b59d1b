"""Arias intensity, CAV, durations, PGD and vertical motion from accelerograms."""

import numpy as np
import pytest
from assertions import count_history, raises_input_error
from simulated_waveforms import TIME, TIME_STEP, G, build_sine, format_at2

import seismocombo as sc
from seismocombo.records.waveforms.cumulative import compute_cumulative_measures

IMTS = ["IA", "CAV", "RSD575", "RSD595"]


@pytest.mark.parametrize("component", ["RotD50", "RotD100", "geometric_mean", "larger"])
@pytest.mark.parametrize("frequency", [2.0, 10.0])
def test_circular_motion_matches_the_closed_forms(pair, component, frequency):
    phase, amplitude, length = 2 * np.pi * frequency * TIME, 0.2, len(TIME) * TIME_STEP
    paths = pair(amplitude * np.sin(phase), amplitude * np.cos(phase))
    row = sc.read_waveforms(paths, [1.0], component=component).iloc[0]
    expected = [
        np.pi * G / 400 * amplitude**2 * length,
        2 / np.pi * amplitude * length,
        0.7 * length,
        0.9 * length,
    ]
    np.testing.assert_allclose(row[IMTS].to_numpy(float), expected, rtol=0.005)


def test_decaying_motion_matches_the_closed_forms():
    decay_time, time = 3.0, np.arange(8000) * 0.005
    channel = 0.3 * np.exp(-time / decay_time) * np.sin(2 * np.pi * 12 * time)
    actual = compute_cumulative_measures(channel[None], 0.005, "vertical")
    durations = decay_time / 2 * np.log([0.95 / 0.25, 0.95 / 0.05])
    expected = [np.pi * G / 800 * 0.3**2 * decay_time, 2 / np.pi * 0.3 * decay_time, *durations]
    np.testing.assert_allclose([actual[imt] for imt in IMTS], expected, rtol=0.005)


def test_rotated_measures_equal_those_of_each_rotated_channel():
    channels = np.array([build_sine(2.0) * np.exp(-TIME / 5), build_sine(3.1, 0.04) + build_sine(2.0, 0.02)])
    angles = np.radians(np.arange(180))
    rotated = np.column_stack([np.cos(angles), np.sin(angles)]) @ channels
    by_angle = [
        list(compute_cumulative_measures(row[None], TIME_STEP, "vertical").values()) for row in rotated
    ]
    for component, reduce in {"RotD50": np.median, "RotD100": np.max}.items():
        actual = list(compute_cumulative_measures(channels, TIME_STEP, component).values())
        np.testing.assert_allclose(actual, reduce(by_angle, axis=0), rtol=1e-9)


def test_pgd_is_the_peak_of_a_known_displacement(pair):
    scaled_time = (TIME - 15) / 0.5
    acceleration = 4.0 * (scaled_time**2 - 1) * np.exp(-(scaled_time**2) / 2) / 0.5**2 / G
    row = sc.read_waveforms(pair(*[acceleration.round(12)] * 2), [1.0], component="geometric_mean").iloc[0]
    assert row["PGD"] == pytest.approx(4.0, rel=0.005)


def test_verticals_are_measured_only_on_request(pair, save):
    paths = [
        *pair(build_sine(2), build_sine(2, phase=np.pi / 2)),
        save(format_at2(build_sine(2, 0.06), "UP"), "a_UP.AT2"),
    ]
    horizontal, vertical, ratio = (
        sc.read_waveforms(paths, [0.5], component=component) for component in ("RotD50", "vertical", "V/H")
    )
    assert count_history(horizontal, "vertical_channel") == 1
    assert [table["component"].item() for table in (vertical, ratio)] == ["vertical", "V/H"]
    np.testing.assert_allclose(ratio[["PGA", "SA(0.5)"]], 0.6, rtol=0.005)
    np.testing.assert_allclose(vertical[IMTS] / horizontal[IMTS], [[0.36, 0.6, 1, 1]], rtol=0.005)
    with raises_input_error("no_usable_accelerograms"):
        sc.read_waveforms(paths[:2], [0.5], component="V/H")

"""Fixtures of the waveform tests."""

import pytest
from simulated_waveforms import (
    format_at2,
)


@pytest.fixture
def pair(save):
    """A function that saves two arrays as the AT2 files of one recording, and returns their paths."""

    def write_pair(first, second, name="a", **header):
        return [
            save(format_at2(samples, label, **header), f"{name}_{label:03}.AT2")
            for samples, label in ((first, 90), (second, 360))
        ]

    return write_pair

"""Compute the metadata and intensity measures of one recording, as a row of the records table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Floats
from seismocombo.core.columns import ROTD50, VERTICAL, VERTICAL_RATIO
from seismocombo.core.errors import InputError
from seismocombo.core.imts import PGA, PGD, PGV, format_spectral_imt
from seismocombo.records.mapping.units import GRAVITY
from seismocombo.records.waveforms import spectra
from seismocombo.records.waveforms.channel import Channel
from seismocombo.records.waveforms.cumulative import compute_cumulative_measures
from seismocombo.records.waveforms.pairing import align_horizontals
from seismocombo.records.waveforms.processing import Band, apply_band_pass, correct_baseline, integrate

_PERIOD_LIMITS = (0.001, 100.0)
# Velocity drifts if its mean over a quarter of the record exceeds this fraction of its peak.
_MAX_DRIFT_FRACTION = 0.15
# Displacement drifts, or has a permanent offset that no candidate predicts, if it ends above this fraction.
_MAX_OFFSET_FRACTION = 0.7
# A recorder's anti-alias filter starts at about this fraction of the sampling rate.
_PASSBAND_FRACTION = 0.4


@dataclass(frozen=True)
class MeasurementOptions:
    """The `periods` (s) and `component` to measure, after any `band` (Hz) and `baseline` correction."""

    periods: tuple[float, ...]
    component: str
    band: Band | None = None
    baseline: bool = False
    imts: tuple[str, ...] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "imts", tuple(map(format_spectral_imt, self.periods)))
        if self.component not in spectra.COMPONENTS:
            raise InputError(
                "Accelerograms give the components {choices}, not {component}.",
                code="unsupported_component",
                component=self.component,
                choices=", ".join(spectra.COMPONENTS),
            )
        min_period, max_period = _PERIOD_LIMITS
        for period in self.periods:
            if not min_period <= period <= max_period:
                raise InputError(
                    "A period of {period:g} s is outside {min_period:g} to {max_period:g} s. Correct it.",
                    code="period_out_of_range",
                    period=period,
                    min_period=min_period,
                    max_period=max_period,
                )
        low, high = self.band or (None, None)
        if not 0 <= (low or 0) < (np.inf if high is None else high):
            raise InputError(
                "The band {low} to {high} Hz is empty. Give the low corner first, as in 0.1:25.",
                code="empty_band",
                low=low,
                high=high,
            )


def measure_recording(channels: Sequence[Channel], options: MeasurementOptions) -> dict[str, Any]:
    """Compute the row of `channels`: two horizontals, one vertical or, for V/H, all three in that order.

    `corner` is the high-pass corner and `highest_frequency` the highest usable frequency, both in Hz. PGV and
    PGD are NaN if the velocity drifts. V/H is relative to RotD50.
    """
    row: dict[str, Any] = {}
    for channel in reversed(channels):
        row |= channel.metadata
    low_corners, high_corners = zip(
        options.band or (None, None), *(channel.corners for channel in channels), strict=True
    )
    passbands = (round(_PASSBAND_FRACTION / channel.time_step, 4) for channel in channels)
    if options.component == VERTICAL_RATIO:
        duration, horizontal = _measure_channels(channels[:2], options, ROTD50)
        _, vertical = _measure_channels(channels[2:], options, VERTICAL)
        values = {imt: vertical[imt] / horizontal[imt] for imt in (PGA.name, PGV.name, *options.imts)}
    else:
        duration, values = _measure_channels(channels, options, options.component)
    start = pd.NaT if channels[0].start is None else pd.to_datetime(channels[0].start, unit="s")
    return row | {
        "start": start,
        "end": start + pd.Timedelta(seconds=duration),
        "corner": max(filter(None, low_corners), default=np.nan),
        "highest_frequency": min([*passbands, *filter(None, high_corners)]),
        "file": "|".join(dict.fromkeys(channel.path.name for channel in channels)),
        "unfiltered": not (low_corners[0] or all(channel.corrected for channel in channels)),
        **values,
    }


def _measure_channels(
    channels: Sequence[Channel], options: MeasurementOptions, component: str
) -> tuple[float, dict[str, float]]:
    """Return the length in s of `channels`, two horizontals or a vertical, and their `component` measures."""
    if component == VERTICAL:
        channels[0].check_amplitude()
    samples = channels[0].acceleration[None] if component == VERTICAL else align_horizontals(*channels)
    time_step = channels[0].time_step
    duration = samples.shape[1] * time_step
    if options.band:
        samples = apply_band_pass(samples, time_step, options.band)
    if options.baseline:
        samples = correct_baseline(samples, time_step)
    velocity = integrate(samples, time_step) * GRAVITY
    displacement, has_drift = integrate(velocity, time_step), _has_drift(velocity)
    has_offset = np.abs(displacement[:, -1]).max() > _MAX_OFFSET_FRACTION * np.abs(displacement).max()
    responses = spectra.compute_oscillator_responses(samples, time_step, options.periods)
    return duration, {
        PGA.name: spectra.compute_peak(samples, component),
        PGV.name: np.nan if has_drift else spectra.compute_peak(velocity, component),
        **{
            imt: spectra.compute_peak(response, component)
            for imt, response in zip(options.imts, responses, strict=True)
        },
        **compute_cumulative_measures(samples, time_step, component),
        PGD.name: np.nan if has_drift or has_offset else spectra.compute_peak(displacement, component),
    }


def _has_drift(velocity: Floats) -> bool:
    """Return whether the mean of `velocity` (2, sample) in any quarter is large relative to its peak."""
    means = [
        np.abs(quarter.mean(axis=1)).max()
        for quarter in np.array_split(velocity, min(4, velocity.shape[1]), axis=1)
    ]
    return bool(max(means) > _MAX_DRIFT_FRACTION * np.abs(velocity).max())

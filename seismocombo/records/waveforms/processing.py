"""Baseline correction and band-pass filtering of accelerograms shaped (channel, sample)."""

import numpy as np
from scipy import fft, signal
from scipy.integrate import cumulative_trapezoid

from seismocombo.core.arrays import Floats
from seismocombo.core.errors import InputError

Band = tuple[float | None, float | None]
_FILTER_ORDER = 4
_TAPER_FRACTION = 0.02  # of the record, at each end
_DRIFT_POWERS = np.arange(2, 7)


def integrate(samples: Floats, time_step: float) -> Floats:
    """Integrate `samples` over time by the trapezoidal rule, from 0. `time_step` is in s."""
    return np.asarray(cumulative_trapezoid(samples, dx=time_step, initial=0))


def upsample(samples: Floats, factor: int) -> Floats:
    """Interpolate the band-limited `samples` to `factor` times their rate, after a short pad of zeros."""
    sample_count = samples.shape[-1]
    padded = np.pad(samples, ((0, 0), (0, fft.next_fast_len(sample_count + 64, real=True) - sample_count)))
    return np.asarray(signal.resample(padded, factor * padded.shape[-1], axis=-1))


def apply_band_pass(acceleration: Floats, time_step: float, band: Band) -> Floats:
    """Taper and zero-pad `acceleration`, then apply a zero-phase Butterworth filter with corners `band` (Hz).

    The pads, 1.5 x order / low corner seconds in total, stay in the result, because removing them makes the
    velocity drift again (Boore 2005, BSSA 95(2)). A high corner at or above the Nyquist frequency is ignored.
    """
    low, high = band
    sample_count = acceleration.shape[-1]
    if low and not 1 / (sample_count * time_step) <= low < 0.5 / time_step:
        raise InputError(
            "a low corner of {corner:g} Hz is outside the range of {duration:g} s sampled at {rate:g} Hz",
            code="corner_out_of_range",
            corner=low,
            duration=sample_count * time_step,
            rate=1 / time_step,
        )
    pad_count = round(0.75 * _FILTER_ORDER / low / time_step) if low else 0
    tapered = signal.detrend(acceleration, type="constant") * signal.windows.tukey(
        sample_count, 2 * _TAPER_FRACTION
    )
    filtered = np.pad(tapered, ((0, 0), (pad_count, pad_count)))
    for corner, filter_type in ((low, "highpass"), (high, "lowpass")):
        if corner and corner < 0.5 / time_step:
            sections = signal.butter(_FILTER_ORDER, corner, filter_type, fs=1 / time_step, output="sos")
            filtered = signal.sosfiltfilt(sections, filtered, padtype=None)
    return np.asarray(filtered)


def correct_baseline(acceleration: Floats, time_step: float) -> Floats:
    """Subtract from `acceleration` the second derivative of a t^2..t^6 fit to displacement, as PEER does."""
    sample_count = acceleration.shape[-1]
    time = np.linspace(0, 1, sample_count)[:, None]
    displacement = integrate(integrate(acceleration, time_step), time_step)
    drift = np.linalg.lstsq(time**_DRIFT_POWERS, displacement.T)[0]
    curvature = _DRIFT_POWERS * (_DRIFT_POWERS - 1) * time ** (_DRIFT_POWERS - 2)
    return np.asarray(acceleration - (curvature @ drift).T / ((sample_count - 1) * time_step) ** 2)

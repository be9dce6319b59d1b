"""Peak motions and 5%-damped response spectra of two horizontals or one vertical: (channel, sample)."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from scipy import signal

from seismocombo.core.arrays import Floats
from seismocombo.core.columns import VERTICAL_COMPONENTS
from seismocombo.records.waveforms.processing import upsample

COMPONENTS = ("RotD50", "RotD100", "geometric_mean", "larger", *VERTICAL_COMPONENTS)
DAMPING = 0.05
# Linear interpolation loses 0.8% of the amplitude at 20 samples per cycle. A recorded signal has at least 2.
_MIN_SAMPLES_PER_CYCLE, _MAX_UPSAMPLING = 20, 8
_ANGLES = np.radians(np.arange(180))
DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_BLOCK_SIZE = 4096


def compute_peak(pair: Floats, component: str) -> float:
    """Return the peak of `pair` in `component`. RotD50 and RotD100 follow Boore (2010), BSSA 100(4)."""
    if component == "RotD50":
        return _compute_rotd50(pair)
    if component == "RotD100":
        return float(np.sqrt((pair[0] ** 2 + pair[1] ** 2).max()))
    return combine_directions(np.abs(pair).max(axis=1), component)


def is_rotated(component: str) -> bool:
    """Return whether `component` is taken over all of `DIRECTIONS`, and not over the recorded channels."""
    return component in ("RotD50", "RotD100")


def combine_directions(values: Floats, component: str) -> float:
    """Reduce the `values` of a measure in each direction or channel to its value in `component`."""
    if component == "RotD50":
        return float(np.median(values))
    return float(np.sqrt(values.prod()) if component == "geometric_mean" else values.max())


def _compute_directional_peaks(points: Floats) -> Floats:
    """Return the peak of `points` (2, sample) along each of the 180 directions."""
    blocks = (points[:, start : start + _BLOCK_SIZE] for start in range(0, points.shape[1], _BLOCK_SIZE))
    return np.asarray(np.max([np.abs(DIRECTIONS @ block).max(axis=1) for block in blocks], axis=0))


def _compute_rotd50(pair: Floats) -> float:
    """Return the median directional peak of `pair`.

    A few samples far from the origin give a lower bound, and only samples beyond that bound are rotated.
    """
    squared_radii = pair[0] ** 2 + pair[1] ** 2
    outer = pair[:, squared_radii >= squared_radii.max() / 2]
    lower_bound = np.sort(
        _compute_directional_peaks(outer[:, np.abs(DIRECTIONS[::30] @ outer).argmax(axis=1)])
    )[89]
    return float(np.median(_compute_directional_peaks(pair[:, squared_radii >= lower_bound**2 * (1 - 1e-9)])))


@lru_cache(4096)
def _design_oscillator_filter(samples_per_cycle: float) -> tuple[Floats, Floats]:
    """Return the IIR filter from ground to pseudo-acceleration, exact for piecewise-linear input."""
    step = 2 * np.pi / samples_per_cycle
    numerator, denominator, _ = signal.cont2discrete(([1.0], [1.0, 2 * DAMPING, 1.0]), step, "foh")
    return numerator[0], denominator


def compute_oscillator_responses(
    acceleration: Floats, time_step: float, periods: Sequence[float]
) -> Iterator[Floats]:
    """Yield the pseudo-acceleration history at each of `periods` (s), with one cycle of free vibration."""
    upsampled = {1: acceleration}
    for period in periods:
        factor = int(
            np.clip(2 ** np.ceil(np.log2(_MIN_SAMPLES_PER_CYCLE * time_step / period)), 1, _MAX_UPSAMPLING)
        )
        if factor not in upsampled:
            upsampled[factor] = upsample(acceleration, factor)
        samples_per_cycle = period * factor / time_step
        padding = np.zeros((len(acceleration), int(samples_per_cycle) + 1))
        yield signal.lfilter(
            *_design_oscillator_filter(samples_per_cycle), np.hstack([upsampled[factor], padding])
        )

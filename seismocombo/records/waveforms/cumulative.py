"""Arias intensity, cumulative absolute velocity and significant durations of accelerations in g.

Channels are shaped (channel, sample): two horizontals or one vertical. RotD50 and RotD100 are the median and
the maximum of a measure over all horizontal directions, as in the ESM database.
"""

import numpy as np

from seismocombo.core.arrays import Floats
from seismocombo.core.imts import CAV, IA, RSD575, RSD595
from seismocombo.records.mapping.units import GRAVITY
from seismocombo.records.waveforms.processing import integrate, upsample
from seismocombo.records.waveforms.spectra import DIRECTIONS, combine_directions, is_rotated

# The fractions of Arias intensity at which each duration starts and ends.
_DURATION_FRACTIONS = {RSD575.name: (0.05, 0.75), RSD595.name: (0.05, 0.95)}
# The sum of |a| misses the zero crossings: by 3% at 10 samples per cycle, and by 0.2% at 40.
_UPSAMPLING = 4


def compute_cumulative_measures(channels: Floats, time_step: float, component: str) -> dict[str, float]:
    """Return IA (m/s), CAV (g s), RSD575 and RSD595 (s) of `channels` in `component`.

    IA = pi / (2 g) times the integral of a^2, and CAV is the integral of |a|. `time_step` is in s.
    """
    fine = upsample(channels, _UPSAMPLING)
    if is_rotated(component):
        # Along the direction (c, s), a^2 = c^2 x^2 + s^2 y^2 + 2 c s x y.
        energies = integrate(np.vstack([channels**2, channels.prod(axis=0)]), time_step)
        weights = np.column_stack([DIRECTIONS**2, 2 * DIRECTIONS.prod(axis=1)])
        absolute_sums = _sum_absolute_projections(fine)
    else:
        energies, weights = integrate(channels**2, time_step), np.eye(len(channels))
        absolute_sums = np.abs(fine).sum(axis=1)
    by_direction = {
        IA.name: np.pi / 2 * GRAVITY / 100 * (weights @ energies[:, -1]).clip(min=0.0),
        CAV.name: absolute_sums * time_step / _UPSAMPLING,
    }
    for imt, fractions in _DURATION_FRACTIONS.items():
        start, end = (_find_crossings(energies, weights, fraction) for fraction in fractions)
        by_direction[imt] = (end - start) * time_step
    return {imt: combine_directions(values, component) for imt, values in by_direction.items()}


def _sum_absolute_projections(pair: Floats) -> Floats:
    """Return the sum of the absolute projections of `pair` (2, sample) on each of `DIRECTIONS`.

    Samples within one degree of azimuth have projections of one sign, so they are summed first.
    """
    sectors = np.floor(np.degrees(np.arctan2(pair[1], pair[0]))).astype(np.intp) % 360
    sums = np.array([np.bincount(sectors, channel, 360) for channel in pair])
    return np.asarray(np.abs(DIRECTIONS @ sums).sum(axis=1))


def _find_crossings(energies: Floats, weights: Floats, fraction: float) -> Floats:
    """Return the fractional sample (direction,) at which `weights @ energies` reaches `fraction` of its end.

    Each direction's curve never decreases, so a bisection finds the sample without forming the curve.
    """

    def evaluate_curves(samples: np.ndarray) -> Floats:
        return np.asarray(np.einsum("dk,kd->d", weights, energies[:, samples]))

    low, high = np.zeros(len(weights), np.intp), np.full(len(weights), energies.shape[1] - 1)
    target = fraction * evaluate_curves(high)
    while (high - low > 1).any():
        middle = (low + high) // 2
        is_below = evaluate_curves(middle) < target
        low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
    before, after = evaluate_curves(low), evaluate_curves(high)
    return np.asarray(low + ((target - before) / np.maximum(after - before, 1e-300)).clip(0.0, 1.0))

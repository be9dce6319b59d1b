"""Kernels in ln period, by which neighbouring intensity measures share information.

Positions come from `get_spectral_positions`, so a type that is not on the spectrum has no neighbours.
"""

from collections.abc import Sequence

import numpy as np

from seismocombo.core.arrays import Bools, Floats
from seismocombo.core.imts import get_spectral_positions
from seismocombo.core.priors import PRIORS


def compute_period_kernel(imts: Sequence[str], length_scale: float) -> Floats:
    """Return g(delta ln T / `length_scale`) between every two of `imts`, shaped (imt, imt)."""
    positions = get_spectral_positions(imts)
    return np.exp(-0.5 * ((positions[:, None] - positions) / length_scale) ** 2)


def normalise_rows(weights: Floats) -> Floats:
    """Scale `weights` to sum to one along the last axis."""
    normalised: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return normalised


def compute_availability_taper(imts: Sequence[str], available: Bools, taper_length: float) -> Floats:
    """Return clip(gap / `taper_length`)^2, shaped (imt, candidate), and 0 where not `available`.

    The gap is the distance in ln period to the nearest of `imts` that the candidate lacks.
    """
    positions = get_spectral_positions(imts)
    gaps = np.abs(positions[:, None] - positions)
    gap_to_unavailable = np.where(available[None], np.inf, gaps[:, :, None]).min(axis=1)
    # The floor keeps a candidate that has PGA but not SA(0.01), or the reverse.
    taper: Floats = np.maximum(np.minimum(gap_to_unavailable / taper_length, 1.0) ** 2, 1e-3) * available
    return taper


def select_key_imts(imts: Sequence[str], record_counts: Floats) -> list[int]:
    """Return the indices in `imts` of up to three key measures, at which shared parameters are estimated.

    They are nearest to key_periods, among those with min_key_share of the largest of `record_counts`.
    """
    positions = np.where(
        record_counts >= PRIORS.min_key_share * record_counts.max(), get_spectral_positions(imts), np.inf
    )
    return sorted({int(np.argmin(np.abs(positions - np.log(period)))) for period in PRIORS.key_periods})

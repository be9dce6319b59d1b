"""The correlation of a source, site or path term between intensity measures.

It is the sum of a Gaussian kernel and a short exponential one, for resonances, in warped ln period. The
constants were fitted to the station terms of NGA-West2, and to the interpolation errors of the Ridgecrest,
southern Californian and Italian terms. With the default priors, for the period T in s:

    rho = 0.9 exp(-(delta y / 1.35)^2 / 2) + 0.1 exp(-|delta x| / 0.45)
    x = ln sqrt(T^2 + 0.06^2),  y = x + 1 / (1 + (T / 0.04)^2)

PGA has T = 0.01 s, and PGV has y = ln 0.7. This matches the correlations of NGA-West2 within 0.08.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from seismocombo.core.arrays import Floats
from seismocombo.core.imts import PGV, get_imt_type, get_spectral_positions
from seismocombo.core.priors import PRIORS

# For types that are not on the spectrum, the period in s that controls them. Any other is uncorrelated.
_CONTROLLING_PERIODS = {PGV: 0.7}


def _compute_coordinates(imts: Sequence[str]) -> tuple[Floats, Floats]:
    """Compute the coordinates of `imts` in the smooth and the rough kernel, in units of their lengths."""
    positions = get_spectral_positions(imts)
    rough = np.logaddexp(2 * positions, 2 * np.log(PRIORS.saturation_period)) / 2
    smooth = rough + (1 - np.tanh(positions - np.log(PRIORS.pga_transition_period))) / 2
    for index, imt in enumerate(imts):
        if period := _CONTROLLING_PERIODS.get(get_imt_type(imt)):
            smooth[index] = np.log(period)
    return smooth / PRIORS.term_period_lengths[0], rough / PRIORS.term_period_lengths[1]


def compute_term_correlation(imts: Sequence[str]) -> Floats:
    """Compute the correlation (imt, imt) between the terms of one location at `imts`.

    >>> compute_term_correlation(["SA(0.1)", "SA(0.2)", "SA(1.0)"])[0].round(2)
    array([1.  , 0.87, 0.3 ])
    """
    smooth, rough = (np.abs(values[:, None] - values) for values in _compute_coordinates(imts))
    correlation: Floats = (1 - PRIORS.rough_share) * np.exp(-0.5 * smooth**2) + PRIORS.rough_share * np.exp(
        -rough
    )
    return correlation


def compute_wave_phases(imts: Sequence[str], wave_count: int) -> Floats:
    """Compute phases (imt, wave) whose differences have `compute_term_correlation` as their mean cosine.

    The `wave_count` frequencies are evenly spaced quantiles of the kernels' normal and Cauchy spectra.
    """
    rough_count = round(PRIORS.rough_share * wave_count)
    smooth_quantiles, rough_quantiles = (
        (np.arange(count) + 0.5) / count for count in (wave_count - rough_count, rough_count)
    )
    smooth, rough = _compute_coordinates(imts)
    return np.hstack(
        [
            np.outer(smooth, ndtri((1 + smooth_quantiles) / 2)),
            np.outer(rough, np.tan(np.pi / 2 * rough_quantiles)),
        ]
    )

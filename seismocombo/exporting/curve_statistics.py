"""Fractiles over the branches of a tree, and design levels from hazard curves."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from seismocombo.core.arrays import Floats

# Replaces a probability of zero on a logarithmic scale.
_MIN_PROBABILITY = 1e-30
# Keeps normal scores finite.
_CUMULATIVE_WEIGHT_RANGE = (1e-15, 1 - 1e-15)


def _interpolate_first_axis(x: Floats, y: Floats, target: float) -> Floats:
    """Interpolate `y` linearly at `x` = `target` along the first axis.

    `x` must not decrease. Outside its range, the nearest `y` is returned.
    """
    upper = np.minimum((x < target).sum(axis=0, keepdims=True), len(x) - 1)
    (x0, x1), (y0, y1) = (
        [np.take_along_axis(values, index, axis=0)[0] for index in (np.maximum(upper - 1, 0), upper)]
        for values in (x, y)
    )
    fraction = np.divide(target - x0, x1 - x0, out=np.zeros(x0.shape), where=x1 > x0)
    result: Floats = y0 + np.clip(fraction, 0, 1) * (y1 - y0)
    return result


def compute_fractile_curve(fractile: float, curves: ArrayLike, weights: ArrayLike) -> Floats:
    """Compute the weighted `fractile` of `curves` (branch, ...), each branch at the middle of its weight.

    The engine plots a branch at the top of its weight, so its median of three symmetric branches is halfway
    between the low and the central one. Here it is the central one.

    The interpolation is in normal scores. Those of a coarse tree have a variance below 1, which would widen
    its fractiles, so they are rescaled. Then 3, 5 or 7 branches of one normal distribution give about the
    same fractiles, and many branches give the empirical ones.
    """
    values, fractions = np.asarray(curves, dtype=float), np.asarray(weights, dtype=float)
    values, fractions = values[fractions > 0], fractions[fractions > 0] / fractions.sum()
    order = np.argsort(values, axis=0)
    midpoints = np.cumsum(fractions[order], axis=0) - fractions[order] / 2
    scores = ndtri(midpoints.clip(*_CUMULATIVE_WEIGHT_RANGE))
    if len(values) > 1:
        scores /= np.sqrt(np.sum(fractions[order] * scores**2, axis=0))
    return _interpolate_first_axis(scores, np.take_along_axis(values, order, axis=0), float(ndtri(fractile)))


def interpolate_level(poe: float, levels: Floats, curves: Floats) -> Floats:
    """Return the level at which each of `curves` (..., level) equals `poe`, by log-log interpolation.

    The result is NaN where a curve does not span `poe`, because its last level would understate the hazard.
    A drop to zero does not locate `poe`, so it does not count as spanning it.
    """
    negative_ln_poes = -np.log(np.maximum(np.moveaxis(curves, -1, 0), _MIN_PROBABILITY))
    ln_levels = np.moveaxis(np.broadcast_to(np.log(levels), curves.shape), -1, 0)
    is_spanned = (curves[..., 0] >= poe) & ((curves <= poe) & (curves > 0)).any(axis=-1)
    return np.where(
        is_spanned, np.exp(_interpolate_first_axis(negative_ln_poes, ln_levels, -np.log(poe))), np.nan
    )

"""Confidence intervals by the leave-one-group-out jackknife.

Replicates have a first axis of length 1 + groups: the full sample, then the sample without each group.
"""

import numpy as np
from scipy.special import stdtrit

from seismocombo.stats.arrays import Bools, Floats


def compute_jackknife_means(totals: Floats, weights: Floats) -> Floats:
    """Compute replicates of sum(`totals`) / sum(`weights`), from one total and one weight per group.

    The result is NaN if all weights are zero. If one group has all the weight, its replicate is the full
    mean.
    """
    total, weight = totals.sum(axis=0), weights.sum(axis=0)
    full_mean = total / np.where(weight > 0, weight, np.nan)
    remaining_weights = weight - weights
    replicates = np.where(
        remaining_weights > 0,
        (total - totals) / np.where(remaining_weights > 0, remaining_weights, 1.0),
        full_mean,
    )
    return np.concatenate([full_mean[None], replicates])


def compute_jackknife_margin(replicates: Floats, present: Bools, level: float) -> Floats:
    """Compute the half-width of the interval at confidence `level`, by Student's t on the groups `present`.

    `present` is a mask (group, ...) that broadcasts against `replicates`. The result is NaN with fewer than
    two groups. For a mean, this is the usual t interval.
    """
    group_count = present.sum(axis=0)
    degrees_of_freedom = np.where(group_count > 1, group_count - 1.0, np.nan)
    centre = (present * replicates[1:]).sum(axis=0) / (degrees_of_freedom + 1)
    variance = (
        degrees_of_freedom / (degrees_of_freedom + 1) * (present * (replicates[1:] - centre) ** 2).sum(axis=0)
    )
    return np.asarray(stdtrit(degrees_of_freedom, (1 + level) / 2) * np.sqrt(variance))

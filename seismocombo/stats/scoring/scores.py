"""Scores of normal predictions against observations.

Those that take a `GroupBootstrap` return the score of the sample, followed by that of each draw.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import erfc

from seismocombo.stats.arrays import Floats, Ints
from seismocombo.stats.sampling.group_bootstrap import GroupBootstrap

_LIKELIHOOD_BIN_COUNT = 128


def compute_log_score_bits(residual: Floats, sigma: Floats | float) -> Floats:
    """Compute -log2 of the normal density of each `residual`. The mean is LLH (Scherbaum and others 2009)."""
    bits: Floats = (residual / sigma) ** 2 / np.log(4) + np.log2(sigma * np.sqrt(2 * np.pi))
    return bits


def compute_likelihood(z: Floats) -> Floats:
    """Compute the two-sided standard normal tail probability of each normalised residual `z`."""
    probability: Floats = erfc(np.abs(z) / np.sqrt(2))
    return probability


def compute_median_likelihood(likelihoods: Floats, draws: GroupBootstrap) -> Floats:
    """Compute LH (Scherbaum and others 2004), the median of `likelihoods`. A perfect model gives 0.5.

    It is exact for the sample. The deviations of `draws` from it are interpolated in histograms, to within
    0.01.
    """
    ordered = np.sort(likelihoods)
    exact = (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
    if len(draws.multiplicities) == 1:
        return np.array([exact])
    bins = np.minimum((likelihoods * _LIKELIHOOD_BIN_COUNT).astype(np.intp), _LIKELIHOOD_BIN_COUNT - 1)
    histograms = draws.multiplicities @ draws.compute_histograms(bins, _LIKELIHOOD_BIN_COUNT)
    counts_below = histograms.cumsum(axis=1) - histograms
    medians = np.zeros(len(histograms))
    for middle_rank in ((draws.row_counts - 1) // 2, draws.row_counts // 2):
        index = np.arange(len(histograms)), np.sum(counts_below <= middle_rank[:, None], axis=1) - 1
        medians += (index[1] + (middle_rank + 0.5 - counts_below[index]) / histograms[index]) / (
            2 * _LIKELIHOOD_BIN_COUNT
        )
    medians += exact - medians[0]
    return np.clip(medians, 0.0, 1.0)


def compute_mean_distance(residual: Floats, sigma: Floats, likelihoods: Floats) -> Floats:
    """Compute E|D| for D normal with mean `residual` and standard deviation `sigma`.

    This is the limit of Kale and Akkar's (2013) sum over distance bins. `likelihoods` must be
    `compute_likelihood(residual / sigma)`, which callers have already computed.
    """
    peak = sigma * np.sqrt(2 / np.pi) * np.exp(-0.5 * (residual / sigma) ** 2)
    distance: Floats = peak + np.abs(residual) * (1 - likelihoods)
    return distance


def compute_trend_factor(observed: Floats, median: Floats, draws: GroupBootstrap) -> Floats:
    """Compute Kale and Akkar's kappa for the predictions `median`.

    It is their mean squared error divided by the residual variance of their linear regression on `observed`,
    and NaN where that variance is zero, as with two rows.
    """
    x, y = observed - observed.mean(), median - median.mean()
    mean_x, mean_y = draws.compute_mean(x), draws.compute_mean(y)
    variance_x, variance_y = draws.compute_mean(x * x) - mean_x**2, draws.compute_mean(y * y) - mean_y**2
    covariance = draws.compute_mean(x * y) - mean_x * mean_y
    residual_variance = variance_y - covariance**2 / np.where(variance_x > 1e-12, variance_x, np.nan)
    return draws.compute_mean((observed - median) ** 2) / np.where(
        residual_variance > 1e-12, residual_variance, np.nan
    )


class GroupTerms(NamedTuple):
    """Residuals under a model in which the rows of each group share one term.

    `bits` (the log score) and `group_z` (the shared term in units of tau) have one value per group.
    `within_z` is each row's residual without that term, in units of phi.
    """

    bits: Floats
    group_z: Floats
    within_z: Floats


def compute_group_terms(residual: Floats, tau: Floats, phi: Floats, groups: Ints) -> GroupTerms:
    """Compute the multivariate log score (Mak and others 2017) and event terms (Abrahamson and Youngs 1992).

    The covariance within each of `groups` is diag(phi^2) + tau tau', so its inverse and determinant need only
    sums. With u = `tau` / `phi` and v = `residual` / `phi`, the shared term is u'v / (1 + u'u).
    """
    u, v = tau / phi, residual / phi
    precision, information = 1 + np.bincount(groups, u * u), np.bincount(groups, u * v)
    group_z = information / precision
    correlation_bits = 0.5 * (information * group_z - np.log(precision)) / np.log(2)
    bits = np.bincount(groups, compute_log_score_bits(residual, phi)) - correlation_bits
    return GroupTerms(bits, group_z, v - u * group_z[groups])

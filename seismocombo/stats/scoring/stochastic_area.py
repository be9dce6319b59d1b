"""The stochastic area metric (Sunny, De Angelis and Edwards 2022)."""

import numpy as np
from scipy.special import ndtr

from seismocombo.stats.arrays import Floats, Ints
from seismocombo.stats.sampling.group_bootstrap import GroupBootstrap

_GRID_SIZE = 128
# Rows with similar sigma form a class, which is evaluated at its mean variance.
_SIGMA_CLASS_COUNT = 8


def compute_stochastic_area(observed: Floats, median: Floats, sigma: Floats, draws: GroupBootstrap) -> Floats:
    """Compute the area between the distribution functions of `observed` and of the model, in their unit.

        integral of |F_observed(x) - mean_i Phi((x - median_i) / sigma_i)| dx

    Both functions are averaged over the cells of a grid, onto which the rows are binned linearly, so that the
    cost is linear in the rows. Returns the area of the sample, followed by that of each of `draws`.
    """
    margin = 3.5 * sigma.max()
    low, high = min(observed.min(), median.min() - margin), max(observed.max(), median.max() + margin)
    step = (high - low) / (_GRID_SIZE - 1)
    observed_cumulative = _bin_linearly((observed - low) / step, 0, 1, draws)[:, 0].cumsum(axis=1)
    modelled_cumulative = _compute_modelled_cumulative((median - low) / step, sigma / step, draws)
    area: Floats = (
        step
        * np.abs(draws.multiplicities @ (observed_cumulative - modelled_cumulative)).sum(axis=1)
        / draws.row_counts
    )
    return area


def _bin_linearly(
    grid_coordinates: Floats, classes: Ints | int, class_count: int, draws: GroupBootstrap
) -> Floats:
    """Split each row between the two grid points around `grid_coordinates`, preserving its mean.

    Returns the row counts (group, class, point).
    """
    left = np.minimum(grid_coordinates.astype(np.intp), _GRID_SIZE - 2)
    bin_indices, bin_count = np.add(left, _GRID_SIZE * classes), class_count * _GRID_SIZE
    right_weights = draws.compute_histograms(bin_indices, bin_count, grid_coordinates - left)
    return (
        draws.compute_histograms(bin_indices, bin_count) - right_weights + np.roll(right_weights, 1, axis=1)
    ).reshape(-1, class_count, _GRID_SIZE)


def _compute_modelled_cumulative(grid_coordinates: Floats, sds: Floats, draws: GroupBootstrap) -> Floats:
    """Compute the expected row count (group, point) below the cell that follows each grid point.

    The rows' medians `grid_coordinates` and their `sds` are in grid steps.
    """
    min_sd = sds.min()
    classes = ((sds - min_sd) * (_SIGMA_CLASS_COUNT / (sds.max() - min_sd + 1e-6))).astype(np.intp)
    variances = np.bincount(classes, sds**2) / np.maximum(np.bincount(classes), 1)
    # Linear binning has added a variance of 1/6, where averaging over a cell should add 1/12.
    kernel_sds = np.sqrt(np.maximum(variances - 1 / 12, 1e-3))
    kernels = ndtr((np.arange(-_GRID_SIZE, _GRID_SIZE) + 0.5) / kernel_sds[:, None])
    spectra = np.fft.rfft(
        _bin_linearly(grid_coordinates, classes, len(kernel_sds), draws), 2 * _GRID_SIZE
    ) * np.fft.rfft(kernels)
    return np.fft.irfft(spectra.sum(axis=1))[:, _GRID_SIZE:]

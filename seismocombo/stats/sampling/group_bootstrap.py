"""Vectorised means over bootstrap draws of groups of rows, and rank statistics of the draws."""

import numpy as np

from seismocombo.stats.arrays import Floats, Ints
from seismocombo.stats.sampling.resampling import draw_bootstrap_counts, encode_groups


class GroupBootstrap:
    """Bootstrap draws of groups, for rows sorted by group.

    Means have a last axis of length 1 + `draw_count`: the original sample, followed by the draws.
    `multiplicities` (draw, group) and `row_counts` (draw,) also start with the original sample.
    """

    def __init__(self, sorted_groups: Ints, draw_count: int, seed: int) -> None:
        self.codes, self.group_count = encode_groups(sorted_groups)
        self.group_sizes = np.bincount(self.codes)
        self._starts = np.cumsum(self.group_sizes) - self.group_sizes
        self.multiplicities: Floats = np.vstack(
            [np.ones(self.group_count), draw_bootstrap_counts(self.group_count, draw_count, seed)]
        )
        self.row_counts: Floats = self.multiplicities @ self.group_sizes

    def sum_by_group(self, values: Floats) -> Floats:
        """Sum `values` (..., row) within each group."""
        return np.add.reduceat(values, self._starts, axis=-1)

    def average_group_sums(self, sums: Floats) -> Floats:
        """Total the group `sums` (..., group) in each draw, and divide by the draw's row count."""
        return sums @ self.multiplicities.T / self.row_counts

    def compute_mean(self, values: Floats) -> Floats:
        """Compute the mean of `values` (..., row) in each draw, weighting rows equally."""
        return self.average_group_sums(self.sum_by_group(values))

    def compute_balanced_mean(self, values: Floats) -> Floats:
        """Compute the mean of `values` (..., row) in each draw, weighting groups equally."""
        means: Floats = (
            self.sum_by_group(values) / self.group_sizes @ self.multiplicities.T / self.group_count
        )
        return means

    def compute_histograms(self, bin_indices: Ints, bin_count: int, weights: Floats | None = None) -> Floats:
        """Count each group's rows, or sum their `weights`, by `bin_indices`. Returns (group, `bin_count`)."""
        flat_indices = bin_indices if self.group_count == 1 else self.codes * bin_count + bin_indices
        return (
            np.bincount(flat_indices, weights, self.group_count * bin_count)
            .reshape(-1, bin_count)
            .astype(float, copy=False)
        )


def compute_ranks(losses: Floats) -> Floats:
    """Rank `losses` along the first axis, from 1 for the smallest. Ties get the lower rank; NaN stays NaN."""
    ranks = np.array([1 + np.sum(losses < model_losses - 1e-12, axis=0) for model_losses in losses])
    return np.where(np.isnan(losses), np.nan, ranks)


def compute_distinctness(losses: Floats) -> Floats:
    """Compute the distinctness index of Mak and others (2017) from `losses` (model, draw).

    Entry (i, j) is the fraction of draws in which i has a lower loss than j, minus the reverse fraction.
    """
    return np.array([np.sign((losses - model_losses).round(12)).mean(axis=1) for model_losses in losses])

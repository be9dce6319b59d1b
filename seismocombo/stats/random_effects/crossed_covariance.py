"""Generalised least squares for observations that share the effects of two crossed factors.

The variances are given, and rows may differ in precision and loading. `reml` estimates the variances, for
rows of equal weight.
"""

from collections.abc import Callable, Sequence
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from scipy.linalg import cholesky, solve_triangular

from seismocombo.stats.arrays import Floats, Ints
from seismocombo.stats.random_effects.incidence import build_incidence
from seismocombo.stats.random_effects.mixed_effects import renumber_groups

Factor = tuple[Ints, Floats | float]

_MIN_BLOCK_SIZE = 4096


class CrossedCovariance:
    """The covariance C = diag(1 / `precisions`) + the sum of Z Z' over two `factors` and any `small` factors.

    A factor is a pair: each observation's group code, and its loading on that group's standard normal
    effect. In `factors`, a row coded -1 forms its own group; in `small`, it has no effect. By Woodbury's
    identity, the factor with the most groups is absorbed (eliminated in closed form), and the others form
    one dense system.
    """

    def __init__(self, precisions: Floats, factors: Sequence[Factor], small: Sequence[Factor] = ()) -> None:
        first, second = ((renumber_groups(codes), loadings) for codes, loadings in factors)
        second_is_dense = second[0].max() < first[0].max()
        all_factors: list[Factor] = [
            (np.maximum(codes, 0), np.where(codes >= 0, loadings, 0.0)) for codes, loadings in small
        ]
        all_factors += [second, first] if second_is_dense else [first, second]
        self._factor_offsets = np.cumsum([0, *(codes.max() + 1 for codes, _ in all_factors)])
        self._dense_count, self._effect_count = self._factor_offsets[-2:]
        self._second_slice = (
            slice(self._factor_offsets[-3], self._dense_count)
            if second_is_dense
            else slice(self._dense_count, None)
        )
        self.precisions = precisions
        self.second_counts = np.bincount(second[0])
        # These define the sparse matrix Z' (effect, observation), scaled by the root of the precisions.
        self._scales = np.sqrt(precisions)
        self._effect_indices = (
            np.column_stack([codes for codes, _ in all_factors]) + self._factor_offsets[:-1]
        ).astype(np.int32)
        self._loadings = np.column_stack([loadings * self._scales for _, loadings in all_factors])

        absorbed, dense_indices, dense_loadings = (
            all_factors[-1][0],
            self._effect_indices[:, :-1],
            self._loadings[:, :-1],
        )
        self._absorbed_sds = 1 / np.sqrt(1 + np.bincount(absorbed, self._loadings[:, -1] ** 2))
        crossings = dense_loadings * (self._loadings[:, -1] * self._absorbed_sds[absorbed])[:, None]
        cells = dense_indices.ravel(), np.repeat(absorbed, len(all_factors) - 1)
        self._crossings = sparse.csc_array(
            (crossings.ravel(), cells), (self._dense_count, len(self._absorbed_sds))
        )
        system = -build_incidence(self._crossings).compute_gram(np.ones(len(self._absorbed_sds)))
        for column_factor, row_factor in combinations_with_replacement(range(len(all_factors) - 1), 2):
            lower = (
                dense_indices[:, row_factor].astype(np.intp) * self._dense_count
                + dense_indices[:, column_factor]
            )
            np.add.at(
                system.reshape(-1), lower, dense_loadings[:, column_factor] * dense_loadings[:, row_factor]
            )
        system[np.diag_indices(self._dense_count)] += 1.0
        self._root = cholesky(system, lower=True, overwrite_a=True, check_finite=False)

    def _build_loading_matrix(self, rows: slice, dtype: DTypeLike = float) -> sparse.csc_array:
        """Build the scaled matrix Z' (effect, observation) for the observations `rows`."""
        effect_indices = self._effect_indices[rows]
        starts = np.arange(0, effect_indices.size + 1, effect_indices.shape[1], dtype=np.int32)
        return sparse.csc_array(
            (self._loadings[rows].ravel().astype(dtype, copy=False), effect_indices.ravel(), starts),
            (self._effect_count, len(effect_indices)),
        )

    def _whiten_sums(self, sums: Floats) -> Floats:
        """Compute L^-1 `sums` (effect, column), where L L' = I + Z'Z for the scaled Z."""
        absorbed = sums[self._dense_count :] * self._absorbed_sds[:, None]
        reduced = sums[: self._dense_count] - self._crossings @ absorbed
        return np.vstack([solve_triangular(self._root, reduced, lower=True, check_finite=False), absorbed])

    def compute_gram_roots(self, values: Floats) -> tuple[Floats, Floats]:
        """Compute A and B, linear in X = `values` (observation, column), such that X' C^-1 X = A'A - B'B."""
        scaled = values * self._scales[:, None]
        return scaled, self._whiten_sums(self._build_loading_matrix(slice(None)) @ scaled)

    def compute_gram_and_effects(self, build_rows: Callable[[slice], Floats]) -> tuple[Floats, Floats]:
        """Compute X' C^-1 X, and the second factor's standardised effects in each column of X.

        `build_rows` returns a new float32 or float64 array with a slice of the rows of X. Processing X in
        blocks bounds the memory.
        """
        block_size = max(_MIN_BLOCK_SIZE, 2 * self._effect_count)
        squares: Floats | float = 0.0
        sums: Floats | float = 0.0
        for start in range(0, len(self._scales), block_size):
            rows = slice(start, start + block_size)
            scaled = build_rows(rows)
            scaled *= self._scales[rows, None].astype(scaled.dtype)
            squares += (scaled.T @ scaled).astype(float)
            sums += (self._build_loading_matrix(rows, scaled.dtype) @ scaled).astype(float)
        whitened_sums = self._whiten_sums(np.asarray(sums))
        return squares - whitened_sums.T @ whitened_sums, self._solve_effects(whitened_sums)[
            self._second_slice
        ]

    def _solve_effects(self, whitened_sums: Floats) -> Floats:
        """Compute the posterior mean of the standardised effects (effect, column) from `whitened_sums`."""
        dense = solve_triangular(
            self._root, whitened_sums[: self._dense_count], lower=True, trans="T", check_finite=False
        )
        return np.vstack(
            [
                dense,
                (whitened_sums[self._dense_count :] - self._crossings.T @ dense)
                * self._absorbed_sds[:, None],
            ]
        )

    def solve(self, values: Floats) -> Floats:
        """Compute C^-1 `values`, for `values` shaped (observation, column)."""
        scaled, whitened_sums = self.compute_gram_roots(values)
        solved: Floats = (
            scaled - self._build_loading_matrix(slice(None)).T @ self._solve_effects(whitened_sums)
        ) * self._scales[:, None]
        return solved

    def estimate_small_factor_effects(self, residuals: Floats, factor_index: int) -> Floats:
        """Estimate the contribution to each of `residuals` of the small factor at `factor_index`."""
        effects = self._solve_effects(self.compute_gram_roots(residuals[:, None])[1])[:, 0]
        contributions: Floats = (
            effects[self._effect_indices[:, factor_index]] * self._loadings[:, factor_index] / self._scales
        )
        return contributions

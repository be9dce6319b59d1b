"""Products with a fixed incidence matrix B, dense or sparse, that crossed-effects solvers use repeatedly."""

import numpy as np
from scipy import sparse

from seismocombo.stats.arrays import Floats

# Above this fraction of non-zero entries, dense BLAS is faster than iterating over pairs of rows.
_MAX_SPARSE_DENSITY = 0.1


class DenseIncidence:
    """An incidence matrix with many non-zero entries."""

    def __init__(self, matrix: sparse.csc_array) -> None:
        self._matrix: Floats = matrix.toarray()

    def compute_gram(self, weights: Floats) -> Floats:
        """Compute B diag(`weights`) B'. Callers may use only the lower triangle."""
        scaled = self._matrix * np.sqrt(weights)
        return scaled @ scaled.T

    def compute_quadratic_forms(self, lower: Floats) -> Floats:
        """Compute b' K b for each column b of B, where K = `lower` + `lower`.T (a lower triangle)."""
        forms: Floats = 2 * np.einsum("ij,ij->j", lower @ self._matrix, self._matrix)
        return forms


class SparseIncidence:
    """An incidence matrix stored as the pairs of rows that share a column, so that a product is one pass."""

    def __init__(self, matrix: sparse.csc_array) -> None:
        matrix = matrix.sorted_indices()
        self._row_count, column_count = matrix.shape
        entry_counts = np.diff(matrix.indptr).astype(np.intp)
        starts = np.repeat(matrix.indptr[:-1], entry_counts)
        partner_counts = np.arange(matrix.nnz) - starts + 1
        partner_indices = np.arange(partner_counts.sum()) - np.repeat(
            np.cumsum(partner_counts) - partner_counts - starts, partner_counts
        )
        cells = (
            np.repeat(matrix.indices.astype(np.intp) * self._row_count, partner_counts)
            + matrix.indices[partner_indices]
        )
        products = np.repeat(matrix.data, partner_counts) * matrix.data[partner_indices]
        bounds = np.concatenate([[0], np.cumsum(entry_counts * (entry_counts + 1) // 2)])
        self._pairs = sparse.csr_array((products, cells, bounds), shape=(column_count, self._row_count**2))

    def compute_gram(self, weights: Floats) -> Floats:
        """Compute the lower triangle of B diag(`weights`) B'."""
        flat: Floats = self._pairs.T @ weights
        return flat.reshape(self._row_count, self._row_count)

    def compute_quadratic_forms(self, lower: Floats) -> Floats:
        """Compute b' K b for each column b of B, where K = `lower` + `lower`.T (a lower triangle)."""
        forms: Floats = 2 * (self._pairs @ lower.ravel())
        return forms


def build_incidence(matrix: sparse.csc_array) -> DenseIncidence | SparseIncidence:
    """Convert `matrix` to the representation that is faster at its density."""
    row_count, column_count = matrix.shape
    return (
        DenseIncidence(matrix)
        if matrix.nnz > _MAX_SPARSE_DENSITY * row_count * column_count
        else SparseIncidence(matrix)
    )

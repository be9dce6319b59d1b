"""A Gaussian process whose covariance is a sum of separable terms, for records on an incomplete grid.

Multiplying a vector by such a covariance takes a few matrix products on the grid, so conjugate gradients give
the exact posterior mean without forming the covariance matrix of the records.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import blas, block_diag, cho_factor, cho_solve, lapack

from seismocombo.stats.arrays import Floats, Ints

Float32s = NDArray[np.float32]

# The fraction of non-zero entries below which a sparse product is faster than a dense one.
MAX_SPARSE_DENSITY = 0.04
# The root mean square residual at which the solver stops, in the unit of the values.
_TOLERANCE = 0.006
_MAX_ITERATIONS = 2000
# Right-hand sides are solved together up to this many grid cells in all.
_MAX_BATCH_CELLS = 1 << 22
# The preconditioner inverts blocks of at most this many records, and adds this share of the noise to effects.
_MAX_BLOCK_SIZE, _JITTER = 1024, 1e-3


@dataclass(frozen=True, eq=False)
class NodeCovariance:
    """A covariance `matrix` between nodes, such as earthquakes or stations, and each record's index in it."""

    matrix: Float32s
    nodes: Ints

    @cached_property
    def operator(self) -> Any:
        """`matrix` in the format that multiplies fastest."""
        is_nonzero = self.matrix != 0
        if np.count_nonzero(is_nonzero) >= MAX_SPARSE_DENSITY * is_nonzero.size:
            return self.matrix
        cells = np.flatnonzero(is_nonzero)
        return sparse.csr_array(
            (self.matrix.take(cells), np.divmod(cells, len(self.matrix))), self.matrix.shape
        )

    @cached_property
    def record_mean(self) -> float:
        """The mean covariance between two records."""
        fractions = (np.bincount(self.nodes, minlength=len(self.matrix)) / len(self.nodes)).astype(np.float32)
        return float(fractions @ self.matrix @ fractions)

    def __mul__(self, other: "NodeCovariance") -> "NodeCovariance":
        """Multiply elementwise by `other`. On different nodes, return the one with the smaller mean."""
        if self.nodes is other.nodes:
            return NodeCovariance(self.matrix * other.matrix, self.nodes)
        return min(self, other, key=lambda factor: float(factor.matrix.mean()))

    def build_submatrix(self, rows: Ints) -> Float32s:
        """Build the covariance matrix of the records with indices `rows`."""
        nodes = self.nodes[rows]
        return self.matrix.take(nodes, axis=0).take(nodes, axis=1)


@dataclass(frozen=True, eq=False)
class ProductCovariance:
    """A separable covariance: that of two records' `first` nodes times that of their `second` nodes."""

    first: NodeCovariance
    second: NodeCovariance

    @cached_property
    def cell_indices(self) -> Ints:
        """Each record's flat index in the grid (second node, first node)."""
        return self.second.nodes * len(self.first.matrix) + self.first.nodes

    @property
    def has_sparse_grid(self) -> bool:
        """Whether the records fill so few cells that a sparse grid multiplies faster."""
        return len(self.first.nodes) < MAX_SPARSE_DENSITY * len(self.first.matrix) * len(self.second.matrix)

    def multiply_vector(self, values: NDArray[Any]) -> Float32s:
        """Multiply the covariance matrix of the records by `values`, one per record."""
        first, second = self.first, self.second
        values, shape = values.astype(np.float32, copy=False), (len(second.matrix), len(first.matrix))
        if not self.has_sparse_grid:
            grid = np.zeros(shape[0] * shape[1], np.float32)
            np.add.at(grid, self.cell_indices, values)
            product: Float32s = ((second.operator @ grid.reshape(shape)) @ first.matrix).ravel()[
                self.cell_indices
            ]
            return product
        # In a large network most of the grid is empty, so the sparse grid multiplies the larger dense factor.
        sparse_grid = sparse.csr_array((values, (second.nodes, first.nodes)), shape)
        if sparse.issparse(second.operator) or shape[0] < shape[1]:
            product = (second.operator @ (sparse_grid @ first.matrix))[second.nodes, first.nodes]
        else:
            product = (first.operator @ (sparse_grid.T.tocsr() @ second.matrix))[first.nodes, second.nodes]
        return np.asarray(product)

    def build_submatrix(self, rows: Ints) -> Float32s:
        """Build the covariance matrix of the records with indices `rows`."""
        return self.first.build_submatrix(rows) * self.second.build_submatrix(rows)

    def __mul__(self, other: "ProductCovariance") -> "ProductCovariance":
        return ProductCovariance(self.first * other.first, self.second * other.second)

    def compute_diagonal(self) -> Float32s:
        """Compute the variance of each record."""
        first, second = (factor.matrix.diagonal()[factor.nodes] for factor in (self.first, self.second))
        return first * second


def select_records(products: Sequence[ProductCovariance], rows: Ints) -> list[ProductCovariance]:
    """Restrict `products` to the records `rows` and their nodes. Shared factors and axes stay shared."""
    factors = {factor for product in products for factor in (product.first, product.second)}
    axes = {id(factor.nodes): factor.nodes for factor in factors}
    renumbered = {key: np.unique(nodes[rows], return_inverse=True) for key, nodes in axes.items()}

    def select(factor: NodeCovariance) -> NodeCovariance:
        kept, nodes = renumbered[id(factor.nodes)]
        is_whole = len(kept) == len(factor.matrix)
        return NodeCovariance(factor.matrix if is_whole else factor.matrix[kept].take(kept, axis=1), nodes)

    selected = {factor: select(factor) for factor in factors}
    return [ProductCovariance(selected[product.first], selected[product.second]) for product in products]


def build_sum_operator(
    products: Sequence[ProductCovariance], variances: Floats
) -> Callable[[NDArray[Any]], Float32s]:
    """Build a function that multiplies values (record,) or (set, record) by the weighted sum of `products`.

    The weights are `variances` (product,), or (set, product) if the sets differ. Products that share their
    second factor take one multiplication by it, for all sets together.
    """
    set_variances = np.atleast_2d(variances).astype(np.float32)
    members: dict[tuple[int, int], dict[NodeCovariance, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, product in enumerate(products):
        members[id(product.first.nodes), id(product.second.nodes)][product.second].append(index)

    def sum_first_factors(indices: list[int]) -> Float32s:
        terms = (set_variances[:, index, None, None] * products[index].first.matrix for index in indices)
        return reduce(np.add, terms)

    grids = [
        [(products[indices[0]], sum_first_factors(indices)) for indices in by_second.values()]
        for by_second in members.values()
    ]

    def multiply(values: NDArray[Any]) -> Float32s:
        sets = np.atleast_2d(values).astype(np.float32, copy=False)
        return reduce(np.add, (_multiply_on_grid(terms, sets) for terms in grids)).reshape(values.shape)

    return multiply


def _multiply_on_grid(terms: Sequence[tuple[ProductCovariance, Float32s]], values: Float32s) -> Float32s:
    """Multiply `values` (set, record) by the sum of `terms`, which share their two axes.

    Each term is a product, and matrices (set or 1, node, node) that replace its first factor.
    """
    product, set_count = terms[0][0], len(values)
    if product.has_sparse_grid:
        result = np.zeros_like(values)
        for term, matrices in terms:
            for index, matrix in enumerate(np.broadcast_to(matrices, (set_count, *matrices.shape[1:]))):
                result[index] += replace(term, first=replace(term.first, matrix=matrix)).multiply_vector(
                    values[index]
                )
        return result
    shape = len(product.second.matrix), set_count, len(product.first.matrix)
    cells = (product.second.nodes * set_count + np.arange(set_count)[:, None]) * shape[
        2
    ] + product.first.nodes
    grid = np.zeros(np.prod(shape), np.float32)
    np.add.at(grid, cells.ravel(), values.ravel())
    total = reduce(
        np.add,
        (
            (term.second.operator @ grid.reshape(shape[0], -1)).reshape(shape).transpose(1, 0, 2) @ matrices
            for term, matrices in terms
        ),
    )
    products: Float32s = total.reshape(set_count, -1).take(product.cell_indices, axis=1)
    return products


def solve_weights(
    products: Sequence[ProductCovariance], variances: Floats, values: Floats, grid: tuple[Ints, Ints]
) -> Floats:
    """Solve C w = `values` for the weights w by preconditioned conjugate gradients. NaN values get weight 0.

    Args:
        products: The terms of C.
        variances: Their weights and, last, the variance of white noise: (variance,) or (set, variance).
        values: The right-hand sides, (record,) or (set, record). All sets share one preconditioner, so their
            variances and their NaN should be similar.
        grid: Each record's node on the two axes that account for most of the variance. The first groups the
            records that correlate most, such as those of one earthquake.
    """
    sets, set_variances = np.atleast_2d(values, variances)
    weights, rows = np.zeros(sets.shape), np.flatnonzero(np.isfinite(sets).any(axis=0))
    if not len(rows):
        return weights.reshape(values.shape)
    # With the records of each group in a slice, the preconditioner needs no indexing.
    rows = rows[np.argsort(grid[0][rows], kind="stable")]
    selected = select_records(products, rows)
    axes = [(product.first.nodes is grid[0], product.second.nodes is grid[1]) for product in products]
    groups, sites = (np.unique(nodes[rows], return_inverse=True)[1] for nodes in grid)
    precondition = _build_preconditioner(selected, set_variances.mean(axis=0), axes, groups, sites)
    grid_size = max(len(product.first.matrix) * len(product.second.matrix) for product in selected)
    batch_size = max(_MAX_BATCH_CELLS // grid_size, 1)
    for start in range(0, len(sets), batch_size):
        batch = slice(start, start + batch_size)
        batch_variances = set_variances[batch] if len(set_variances) > 1 else set_variances
        weights[batch, rows] = _run_conjugate_gradients(
            selected, batch_variances, sets[batch, rows], precondition
        )
    return weights.reshape(values.shape)


def _run_conjugate_gradients(
    products: Sequence[ProductCovariance],
    variances: Floats,
    values: Floats,
    precondition: Callable[[Floats], Floats],
) -> Floats:
    """Iterate on all sets of `values` (set, record) together, dropping each when it has converged.

    The residual's norm oscillates, so the result is the iterates' minimal residual smoothing (Zhou and Walker
    1994), which reaches the tolerance sooner.
    """
    solution, active = np.zeros(values.shape), np.arange(len(values))
    is_observed, residual = np.isfinite(values), np.nan_to_num(values)
    smoothed_residual, offset = residual.copy(), np.zeros(values.shape)  # The iterate is solution + offset.
    direction, squared_norm = np.zeros(values.shape), np.ones((len(values), 1))
    multiply_covariance = build_sum_operator(products, variances[:, :-1])
    for _ in range(_MAX_ITERATIONS):
        is_active = _dot_rows(smoothed_residual, smoothed_residual)[:, 0] > _TOLERANCE**2 * is_observed.sum(
            axis=1
        )
        if not is_active.any():
            return solution
        if not is_active.all():
            state = active, is_observed, residual, smoothed_residual, offset, direction, squared_norm
            active, is_observed, residual, smoothed_residual, offset, direction, squared_norm = (
                array[is_active] for array in state
            )
            if len(variances) > 1:
                variances = variances[is_active]
                multiply_covariance = build_sum_operator(products, variances[:, :-1])
        preconditioned = is_observed * precondition(residual)
        previous_squared_norm, squared_norm = squared_norm, _dot_rows(residual, preconditioned)
        direction = preconditioned + squared_norm / previous_squared_norm * direction
        covariance_direction = is_observed * multiply_covariance(direction) + variances[:, -1:] * direction
        step = squared_norm / _dot_rows(direction, covariance_direction)
        offset += step * direction
        residual -= step * covariance_direction
        change = smoothed_residual - residual
        fraction = _dot_rows(smoothed_residual, change) / _dot_rows(change, change)
        solution[active] += fraction * offset
        offset *= 1 - fraction
        smoothed_residual -= fraction * change
    raise ArithmeticError(f"Conjugate gradients did not converge in {_MAX_ITERATIONS} iterations.")


def _dot_rows(left: Floats, right: Floats) -> Floats:
    """Return the dot product (set, 1) of each row of `left` with that of `right`."""
    products: Floats = np.einsum("ij,ij->i", left, right)[:, None]
    return products


def _build_preconditioner(
    products: Sequence[ProductCovariance],
    variances: Floats,
    axes: Sequence[tuple[bool, bool]],
    groups: Ints,
    sites: Ints,
) -> Callable[[Floats], Floats]:
    """Invert D + Z E Z', an approximation to the covariance of `products`, by Woodbury's identity.

    E is the covariance of one effect along `groups` (record,), which are sorted, and one along `sites`. Z is
    their incidence matrix. D is what remains, taken as independent between groups. For each product, `axes`
    says whether its first factor is between groups and whether its second is between sites. Unlike in
    `stats.random_effects`, effects are correlated between nodes, so neither axis has a closed form.
    """
    group_count, site_count, noise_variance = groups.max() + 1, sites.max() + 1, variances[-1]
    group_effect = np.zeros((group_count, group_count), np.float32)
    site_effect, within_group = np.zeros((2, site_count, site_count), np.float32)
    for product, variance, (is_by_group, is_by_site) in zip(products, variances[:-1], axes, strict=True):
        first_mean, second_mean = product.first.record_mean, product.second.record_mean
        if is_by_group:
            group_effect += np.float32(variance * second_mean) * product.first.matrix
        if is_by_site:
            site_effect += np.float32(variance * first_mean) * product.second.matrix
            within_group += np.float32(variance * (1 - first_mean)) * product.second.matrix
        else:
            noise_variance += variance * (1 - first_mean) * (1 - second_mean)
    # The system is E^-1 + Z' D^-1 Z. The jitter makes E invertible where two nodes coincide.
    system = block_diag(
        *(_invert(effect.astype(float), _JITTER * noise_variance) for effect in (site_effect, group_effect))
    )
    starts = np.flatnonzero((np.arange(len(groups)) - np.searchsorted(groups, groups)) % _MAX_BLOCK_SIZE == 0)
    blocks, site_precision = [], np.zeros((site_count, site_count), np.float32)
    for start, stop in pairwise([*starts.tolist(), len(groups)]):
        block_sites, group_index = sites[start:stop], site_count + groups[start]
        inverse = _invert(within_group[block_sites].take(block_sites, axis=1), noise_variance)
        blocks.append((slice(start, stop), inverse))
        np.add.at(
            site_precision.reshape(-1),
            (block_sites[:, None] * site_count + block_sites).ravel(),
            inverse.ravel(),
        )
        sums = inverse.sum(axis=0, dtype=float)
        system[group_index, :site_count] += np.bincount(block_sites, sums, site_count)
        system[group_index, group_index] += sums.sum()
    system[:site_count, :site_count] += site_precision
    root = cho_factor(system.T, overwrite_a=True, check_finite=False)
    nodes = np.column_stack([sites, site_count + groups]).ravel()
    incidence = sparse.csr_array((np.ones(len(nodes)), nodes, np.arange(0, len(nodes) + 1, 2)))

    def solve_blocks(values: Floats) -> Floats:
        columns = np.ascontiguousarray(values, np.float32)
        return np.concatenate([inverse @ columns[rows] for rows, inverse in blocks], dtype=float)

    def precondition(values: Floats) -> Floats:
        effects = cho_solve(root, incidence.T @ solve_blocks(values.T), check_finite=False)
        return solve_blocks(values.T - incidence @ effects).T

    return precondition


def _invert(matrix: NDArray[Any], diagonal: float) -> NDArray[Any]:
    """Invert the symmetric, positive semi-definite `matrix` plus `diagonal`, overwriting `matrix`."""
    matrix.reshape(-1)[:: len(matrix) + 1] += diagonal
    # Unlike potri, these calls release the interpreter lock.
    factorise, invert = lapack.get_lapack_funcs(("potrf", "trtri"), (matrix,))
    triangle = invert(factorise(matrix.T, lower=True, overwrite_a=True)[0], lower=True, overwrite_c=True)[0]
    inverse: NDArray[Any] = triangle.T @ triangle
    return inverse


class LikelihoodBlock:
    """The Gaussian likelihood of a few hundred records, `rows`, with a dense covariance for each term."""

    def __init__(self, products: Sequence[ProductCovariance], values: Floats, rows: Ints) -> None:
        lower_rows, lower_columns = np.tril_indices(len(rows))
        self._lower_indices = lower_rows * len(rows) + lower_columns
        self._values = values[rows].astype(np.float32)
        factors = {factor for product in products for factor in (product.first, product.second)}
        axes = {id(factor.nodes): (factor.nodes[rows], len(factor.matrix)) for factor in factors}
        cells = {
            key: nodes[lower_rows] * count + nodes[lower_columns] for key, (nodes, count) in axes.items()
        }
        packed = {factor: factor.matrix.take(cells[id(factor.nodes)]) for factor in factors}
        self._terms = np.empty((len(products) + 1, len(lower_rows)), np.float32)
        for product, term in zip(products, self._terms, strict=False):
            np.multiply(packed[product.first], packed[product.second], out=term)
        self._terms[-1] = lower_rows == lower_columns

    def compute_gradient_and_information(self, variances: Floats) -> tuple[Floats, Floats]:
        """Compute the log-likelihood's gradient and information with respect to ln `variances`, noise last.

        The information is the average information of Gilmour and others (1995), which needs no product of two
        inverses.
        """
        record_count = len(self._values)
        covariance = np.zeros(record_count**2, np.float32)
        covariance[self._lower_indices] = variances.astype(np.float32) @ self._terms
        # The transpose is in Fortran order, so LAPACK inverts it in place.
        root, _ = lapack.spotrf(
            covariance.reshape(record_count, record_count).T, overwrite_a=True, clean=False
        )
        weights, _ = lapack.spotrs(root, self._values)
        effects = variances[:, None] * [blas.sspmv(record_count, 1.0, term, weights) for term in self._terms]
        information = effects @ lapack.spotrs(root, effects.T)[0]
        inverse, _ = lapack.spotri(root, overwrite_c=True)
        inverse[np.diag_indices(record_count)] /= 2
        traces = 2 * variances * (self._terms @ inverse.T.ravel()[self._lower_indices])
        return (effects @ weights - traces) / 2, information / 2

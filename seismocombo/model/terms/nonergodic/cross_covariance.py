"""Weighted sums over the records of a field's covariance with each scenario."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from seismocombo.core.arrays import Floats, Ints, Scenarios
from seismocombo.model.terms.nonergodic.far_field import (
    FarField,
    find_far_nodes,
    label_compact_blocks,
    order_by_proximity,
)
from seismocombo.model.terms.nonergodic.kernels import (
    AxisCorrelations,
    Field,
    Kernel,
    Points,
    count_points,
    select_points,
)
from seismocombo.stats.solvers.gaussian_process import MAX_SPARSE_DENSITY

# A matrix product does about this many multiplications in the time that indexing gathers one number.
_GATHER_COST = 30
# From this many scenarios for each point, one matrix product per point is faster than gathering.
_MIN_GROUP_SIZE = 64
# Up to this many points, evaluating duplicates is faster than finding them.
_MAX_UNMERGED_POINTS = 8
# The kernel matrix between a block of scenarios and the nodes should fit in the processor's cache.
_MAX_KERNEL_SIZE, _MIN_BLOCK_POINTS = 1 << 18, 256

# A dense or sparse kernel (unique point, node), and each scenario's row in it.
_KernelRows = tuple[Any, Ints]


def find_unique_points(points: Points) -> tuple[dict[str, Floats], Ints]:
    """Return the unique `points`, and each point's index among them. A job has few sources or few sites."""
    if count_points(points) <= _MAX_UNMERGED_POINTS:
        return dict(points), np.arange(count_points(points))
    columns = [column for values in points.values() for column in np.atleast_2d(values.T)]
    # One hash of each row is much faster than factorising each column. If two collide, nothing is merged.
    codes, hashes = pd.factorize(
        sum(column * np.exp(index) for index, column in enumerate(columns)), use_na_sentinel=False
    )
    if len(hashes) == len(codes):
        return dict(points), codes
    representative_rows = np.empty(len(hashes), np.intp)
    representative_rows[codes] = np.arange(len(codes))
    source_rows = representative_rows[codes]
    if not all(np.array_equal(column[source_rows], column, equal_nan=True) for column in columns):
        return dict(points), np.arange(len(codes))
    return select_points(points, representative_rows), codes


def order_by_site(scenarios: Scenarios) -> Ints | None:
    """Return an order of `scenarios` by blocks of nearby sites, or None if their sites form one block."""
    sites, codes = find_unique_points({name: np.asarray(scenarios[name], float) for name in ("lon", "lat")})
    if count_points(sites) <= _MIN_BLOCK_POINTS:
        return None
    ranks = np.argsort(order_by_proximity(np.column_stack(list(sites.values()))))
    return np.argsort(ranks[codes] // _MIN_BLOCK_POINTS, kind="stable")


def _group_rows(labels: Ints) -> list[Ints]:
    """List the indices at which `labels` has each value from 0 to its maximum."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def split_into_blocks(
    points: Mapping[str, Points], nodes: Mapping[str, Points], *, exact: bool
) -> Iterator[Ints]:
    """Yield the rows of `points` in blocks for `CrossCovariance` with `nodes` and `exact`."""

    def get_block_size(axis: str) -> int:
        return max(_MAX_KERNEL_SIZE // count_points(nodes[axis]), _MIN_BLOCK_POINTS)

    sites, site_codes = find_unique_points(points["site"])
    labels = (
        np.arange(count_points(sites)) // get_block_size("site")
        if exact
        else label_compact_blocks(sites["place"], nodes["site"]["place"], get_block_size("site"))
    )
    for rows in _group_rows(labels[site_codes]):
        if "source" not in points:
            yield rows
            continue
        sources, codes = find_unique_points(select_points(points["source"], rows))
        block_count = max(count_points(sources) // get_block_size("source"), 1)
        yield from (rows[group] for group in _group_rows(codes * block_count // count_points(sources)))


@dataclass(frozen=True, eq=False)
class WeightGrid:
    """Sets of `weights` (set, record), with each record's `node_indices` on a field's two axes."""

    weights: NDArray[Any]
    node_indices: tuple[Ints, Ints]

    @cached_property
    def from_first(self) -> Any:
        return self._build_matrix(*self.node_indices)

    @cached_property
    def from_second(self) -> Any:
        return self._build_matrix(*self.node_indices[::-1])

    def _build_matrix(self, rows: Ints, columns: Ints) -> Any:
        """Arrange the weights as a matrix (node of `rows`, set x node of `columns`), sparse if possible."""
        set_count, column_count = len(self.weights), columns.max() + 1
        cells = np.tile(rows, set_count), (column_count * np.arange(set_count)[:, None] + columns).ravel()
        matrix = sparse.csr_array((self.weights.ravel(), cells), (rows.max() + 1, set_count * column_count))
        return matrix if matrix.nnz < MAX_SPARSE_DENSITY * np.prod(matrix.shape) else matrix.toarray()


class CrossCovariance:
    """The kernels between the scenarios' `points` and the records' `nodes`.

    Unless `exact`, the kernels of a compact block of many sites are interpolated, as `far_field` describes.
    """

    def __init__(
        self, points: Mapping[str, Points], nodes: Mapping[str, Points], *, exact: bool = True
    ) -> None:
        self._codes: dict[str, Ints] = {}
        self._correlations: dict[str, AxisCorrelations] = {}
        self._cache: dict[tuple[Kernel, str], Any] = {}
        self._far_fields: dict[str, FarField] = {}
        for axis, axis_points in points.items():
            unique_points, self._codes[axis] = find_unique_points(axis_points)
            self._correlations[axis] = AxisCorrelations(unique_points, nodes[axis])
            if exact or axis != "site":
                continue
            if (is_far := find_far_nodes(unique_points["place"], nodes[axis]["place"])) is not None:
                self._far_fields[axis] = FarField(unique_points, nodes[axis], is_far)
                self._correlations[axis] = self._far_fields[axis].near

    def compute_weighted_sums(self, field: Field, grid: WeightGrid, *, squared: bool = False) -> Floats:
        """Sum over the records the weights of `grid` times the kernel of `field`, or its square.

        The result is (set, scenario).
        """
        form = "squared" if squared else "whole"
        return self._contract(
            self._get_kernel(field.first, form), self._get_kernel(field.second, form), grid
        ).T

    def compute_sums_by_magnitude(self, field: Field, grid: WeightGrid, magnitude_factor: Floats) -> Floats:
        """Compute the sums (scenario, magnitude, set) that the scenarios would have at other magnitudes.

        `magnitude_factor` (magnitude, node) is that of the first kernel of `field` at those magnitudes.
        """
        first, second = self._get_kernel(field.first, "location"), self._get_kernel(field.second, "whole")
        sums = self._contract(first, second, grid, magnitude_factor)
        return sums.reshape(len(sums), len(magnitude_factor), -1)

    def _get_kernel(self, kernel: Kernel, form: str) -> _KernelRows:
        """Get the cached `form` of `kernel`: "whole", "squared", or its "location" factor.

        The mean's weights are large and of both signs, so the unsquared forms are float64.
        """
        correlations, codes = self._correlations[kernel.axis], self._codes[kernel.axis]
        if (kernel, form) not in self._cache:
            if form == "location" or not (kernel.length or kernel.covariate):
                values: Any = correlations.compute_location_factor(kernel)
            else:
                values = correlations.compute_sparse_or_dense(kernel)
            values = values**2 if form == "squared" else values.astype(float)
            if far_field := self._far_fields.get(kernel.axis):
                values = far_field.build_kernel(kernel, values, 2 if form == "squared" else 1)
            self._cache[kernel, form] = values
        matrix = self._cache[kernel, form]
        return matrix, codes if matrix.shape[0] > 1 else np.zeros_like(codes)

    @staticmethod
    def _contract(
        first_rows: _KernelRows, second_rows: _KernelRows, grid: WeightGrid, factor: Floats | None = None
    ) -> Floats:
        """Contract `grid` with both kernels, in the cheaper order, giving (scenario, row of `factor` x set).

        Each row of `factor` (row, node) multiplies the first kernel.
        """
        (first, first_codes), (second, second_codes) = first_rows, second_rows
        pair_count, row_count = first.shape[0] * second.shape[0], 1 if factor is None else len(factor)
        gather_cost = min(pair_count, _GATHER_COST * len(first_codes))
        # The size of a sparse kernel is its number of stored values.
        first_cost = (first.size + gather_cost) * second.shape[1] * row_count
        second_cost = (second.size + gather_cost) * first.shape[1]
        if first_cost <= second_cost and isinstance(second, np.ndarray):
            scaled = first if factor is None else (first[:, None] * factor).reshape(-1, first.shape[1])
            partial = (scaled @ grid.from_first).reshape(len(first), -1, second.shape[1])
            factor = None
        else:
            partial = second @ grid.from_second
            partial = partial.toarray() if sparse.issparse(partial) else partial
            partial = partial.reshape(len(partial), -1, first.shape[1])
            second, first_codes, second_codes = first, second_codes, first_codes
        node_count = second.shape[1]
        # `factor` scales a kernel that has few rows, and otherwise the products of each scenario.
        if pair_count == gather_cost and (factor is None or len(second) * row_count <= len(first_codes)):
            scaled = second if factor is None else (second[:, None] * factor).reshape(-1, node_count)
            pair_sums = (partial.reshape(-1, node_count) @ scaled.T).reshape(
                len(partial), -1, len(second), len(scaled) // len(second)
            )
            return np.asarray(pair_sums[first_codes, :, second_codes].swapaxes(1, 2), float).reshape(
                len(first_codes), -1
            )
        if factor is not None:
            if len(partial) == 1:
                scaled = (partial[0] * factor[:, None]).reshape(-1, node_count)
                return np.asarray(_gather_rows(second @ scaled.T, second_codes))
            products = _gather_rows(partial, first_codes) * _gather_rows(second, second_codes)[:, None]
            sums = (products.reshape(-1, node_count) @ factor.T).reshape(len(products), -1, row_count)
            return np.asarray(sums.swapaxes(1, 2).reshape(len(sums), -1))
        if len(first_codes) >= _MIN_GROUP_SIZE * len(partial):
            sums = np.empty((len(first_codes), partial.shape[1]))
            for rows, matrix in zip(_group_rows(first_codes), partial, strict=True):
                sums[rows] = second[second_codes[rows]] @ matrix.T
            return sums
        sums = _gather_rows(partial, first_codes) @ _gather_rows(second, second_codes)[:, :, None]
        return np.asarray(sums[:, :, 0], float)


def _gather_rows(matrix: NDArray[Any], codes: Ints) -> NDArray[Any]:
    # Points are numbered by first appearance, so if all are unique they are already in order.
    return matrix if len(matrix) == len(codes) else matrix[codes]

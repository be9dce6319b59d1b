"""Multilinear interpolation in many tables on one grid, with a single search for all of them."""

from collections.abc import Sequence

import numpy as np

from seismocombo.core.arrays import Floats


class GridInterpolator:
    """The cell corners and weights of `points` on a grid of `nodes`. Tables are constant outside it."""

    def __init__(self, nodes: Sequence[Floats], points: Sequence[Floats]) -> None:
        point_count = len(points[0])
        self._corner_indices, self._weights = np.zeros((1, point_count), np.intp), np.ones((1, point_count))
        for axis_nodes, values in zip(nodes, points, strict=True):
            fractional_index = np.interp(values, axis_nodes, np.arange(len(axis_nodes)))
            lower = fractional_index.astype(np.intp)
            upper, fraction = np.minimum(lower + 1, len(axis_nodes) - 1), fractional_index - lower
            self._corner_indices = np.vstack(
                [self._corner_indices * len(axis_nodes) + index for index in (lower, upper)]
            )
            self._weights = np.vstack([self._weights * weight for weight in (1 - fraction, fraction)])

    def interpolate(self, table: Floats) -> Floats:
        """Interpolate `table`, which has one dimension for each grid axis, at every point."""
        values: Floats = np.einsum("ij,ij->j", table.take(self._corner_indices), self._weights)
        return values

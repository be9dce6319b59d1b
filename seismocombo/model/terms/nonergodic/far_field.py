"""Site kernels for many sites, as in a treecode.

Across a compact block of sites, the kernel of a distant node is smooth. So the sum over all distant nodes is
interpolated from a few Chebyshev points, and only the near nodes are evaluated at every site. The error is
that of the kernels' single precision, about 1e-6 in a ln median.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import KDTree

from seismocombo.core.arrays import Bools, Floats, Ints
from seismocombo.core.sphere import EARTH_RADIUS
from seismocombo.model.terms.nonergodic.kernels import (
    AxisCorrelations,
    Kernel,
    Points,
    count_points,
    select_points,
)

# The total degree in the two coordinates. It suffices for nodes beyond this many radii from a block's centre.
_DEGREE, _SEPARATION = 7, 3.0
# The degree in ln Vs30 is the first value, plus the second for each correlation length that the block spans.
_MIN_COVARIATE_DEGREE, _DEGREE_PER_LENGTH = 6, 2.5
# Interpolation saves time in a block of this many sites, with enough nodes of which few are near.
_MIN_SITE_COUNT, _MAX_SITE_COUNT = 480, 2048
_MIN_NODE_COUNT, _MAX_NEAR_SHARE = 300, 0.4
# Beyond this radius in km, the Earth's curvature would need a higher degree.
_MAX_RADIUS_KM = 200.0


def order_by_proximity(coordinates: Floats) -> Ints:
    """Return an order of `coordinates` (point, dimension) in which consecutive points are close together."""
    order: Ints = KDTree(np.nan_to_num(coordinates), _MIN_SITE_COUNT // 4, compact_nodes=False).indices
    return order


def find_far_nodes(sites: Floats, nodes: Floats) -> Bools | None:
    """Mask the `nodes` that are far from all `sites`, or return None if interpolation would save no time."""
    if not _MIN_SITE_COUNT <= len(sites) <= _MAX_SITE_COUNT or len(nodes) < _MIN_NODE_COUNT:
        return None
    _, centre, half_widths = _find_bounding_box(sites)
    radius = np.linalg.norm(half_widths)
    is_far = np.linalg.norm(nodes - centre, axis=1) > _SEPARATION * radius
    # The location of a site without coordinates is not on the Earth.
    is_compact = radius < _MAX_RADIUS_KM and np.linalg.norm(centre) < 2 * EARTH_RADIUS
    return is_far if is_compact and is_far.mean() >= 1 - _MAX_NEAR_SHARE else None


def label_compact_blocks(sites: Floats, nodes: Floats, exact_size: int) -> Ints:
    """Label `sites` by block. A block has far `nodes` to interpolate, or else at most `exact_size` sites."""

    def bisect(rows: Ints) -> Iterator[Ints]:
        block = sites[rows]
        if len(rows) <= exact_size or find_far_nodes(block, nodes) is not None:
            yield rows
            return
        order = np.argpartition(block[:, np.ptp(block, axis=0).argmax()], len(rows) // 2)
        for half in np.split(rows[order], [len(rows) // 2]):
            yield from bisect(half)

    labels = np.empty(len(sites), np.intp)
    for label, rows in enumerate(bisect(np.arange(len(sites)))):
        labels[rows] = label
    return labels


def _find_bounding_box(sites: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the axes (3, 3), centre and half widths of a box about `sites`. The third axis is vertical."""
    axes = np.linalg.svd(sites.mean(axis=0)[None])[2][::-1]
    local = axes @ sites.T
    low, high = local.min(axis=1), local.max(axis=1)
    return axes, (low + high) / 2 @ axes, (high - low) / 2


@cache
def _build_chebyshev_transform(degree: int) -> Floats:
    """Build the matrix that maps values at the Chebyshev points to coefficients up to `degree`."""
    return np.asarray(np.linalg.inv(chebvander(chebpts1(degree + 1), degree)), float)


def _build_interpolation(values: Floats, degree: int) -> tuple[Floats, NDArray[Any]]:
    """Return the Chebyshev points that span `values`, and the polynomials (value, `degree` + 1) at these."""
    centre, half_width = (values.max() + values.min()) / 2, np.ptp(values) / 2
    return centre + half_width * chebpts1(degree + 1), chebvander(
        (values - centre) / (half_width or 1), degree
    )


def _to_dense(matrix: Any) -> NDArray[Any]:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix)


@dataclass(frozen=True)
class InterpolatedKernel:
    """A kernel matrix (site, node) that can only multiply from the left.

    Its columns outside `is_far` are `near`. To those is added `spatial_basis` @ `spatial_coefficients`, times
    `covariate_basis` @ `covariate_coefficients` elementwise, which is zero outside `is_far`.
    """

    near: Any
    is_far: Bools
    spatial_basis: NDArray[Any]
    spatial_coefficients: NDArray[Any]
    covariate_basis: NDArray[Any]
    covariate_coefficients: NDArray[Any]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.spatial_basis), len(self.is_far)

    @property
    def size(self) -> int:
        """The number of stored values, as for a sparse array."""
        return int(self.near.size + self.spatial_basis.size)

    def __matmul__(self, weights: Any) -> NDArray[Any]:
        product = _to_dense(self.near @ weights[~self.is_far])
        if not self.spatial_coefficients.any():
            return product
        if len(self.covariate_coefficients) == 1:
            product += self.spatial_basis @ (
                self.spatial_coefficients * self.covariate_coefficients @ weights
            )
            return product
        scaled = np.einsum("dn,nc->ndc", self.covariate_coefficients, _to_dense(weights), order="C")
        by_degree = self.spatial_basis @ (self.spatial_coefficients @ scaled.reshape(len(scaled), -1))
        product += (self.covariate_basis[:, None] @ by_degree.reshape(len(product), *scaled.shape[1:]))[:, 0]
        return product


class FarField:
    """The kernels between a compact block of `sites` and `nodes`, of which `is_far` masks the far ones."""

    def __init__(self, sites: Points, nodes: Points, is_far: Bools) -> None:
        self._sites, self._nodes, self._is_far = sites, nodes, is_far
        self._spatial_coefficients: dict[tuple[float | None, int], Floats] = {}
        self.near = AxisCorrelations(sites, select_points(nodes, np.flatnonzero(~is_far)))
        axes = _find_bounding_box(sites["place"])[0]
        local = axes @ sites["place"].T
        (x, x_basis), (y, y_basis) = (_build_interpolation(values, _DEGREE) for values in local[:2])
        x, y = np.repeat(x, len(y)), np.tile(y, len(x))
        heights = np.copysign(np.sqrt(np.sum(local[:, 0] ** 2) - x**2 - y**2), local[2, 0])
        self._far = AxisCorrelations({"place": np.column_stack([x, y, heights]) @ axes}, self._nodes)
        x_degrees, y_degrees = np.nonzero(np.tri(_DEGREE + 1)[::-1])
        self._basis = x_basis[:, x_degrees] * y_basis[:, y_degrees]
        transform = _build_chebyshev_transform(_DEGREE)
        self._transform = (transform[x_degrees, :, None] * transform[y_degrees, None]).reshape(-1, len(x))

    def build_kernel(self, kernel: Kernel, near: Any, power: int) -> InterpolatedKernel:
        """Build `kernel` to the `power`, in the precision of `near`, which is its value at the near nodes."""
        if (key := (kernel.length, power)) not in self._spatial_coefficients:
            values = self._far.compute_dense(Kernel(kernel.axis, kernel.length)) ** power
            self._spatial_coefficients[key] = self._transform @ (values * self._is_far).astype(float)
        spatial = self._spatial_coefficients[key]
        basis, coefficients = np.ones((len(self._basis), 1)), np.ones((1, count_points(self._nodes)))
        if kernel.covariate:
            ln_values = np.log(self._sites[kernel.covariate])
            span = np.ptp(ln_values) / kernel.covariate_length
            degree = math.ceil(_MIN_COVARIATE_DEGREE + _DEGREE_PER_LENGTH * span) if span else 0
            ln_points, basis = _build_interpolation(ln_values, degree)
            correlations = AxisCorrelations({kernel.covariate: np.exp(ln_points)}, self._nodes)
            factor = correlations.compute_dense(replace(kernel, length=None))
            coefficients = _build_chebyshev_transform(degree) @ factor**power
        arrays = (
            array.astype(near.dtype, copy=False) for array in (self._basis, spatial, basis, coefficients)
        )
        return InterpolatedKernel(near, self._is_far, *arrays)

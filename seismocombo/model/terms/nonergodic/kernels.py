"""Correlation kernels between sources, sites, magnitudes or distances. A field is a product of two."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial.distance import cdist

from seismocombo.core.arrays import Floats, Ints, Scenarios
from seismocombo.core.sphere import to_cartesian
from seismocombo.core.tectonics import estimate_rupture_length
from seismocombo.model.regional_terms import transform_predictor
from seismocombo.stats.solvers.gaussian_process import MAX_SPARSE_DENSITY

# Points on one axis, as columns. Sources and sites have Cartesian coordinates (point, dimension) in km,
# under "place", which is a key of the model file.
Points = Mapping[str, Floats]

# Beyond this exponent a correlation is exactly zero. Smaller values would become slow subnormal numbers.
_CUTOFF_EXPONENT = np.float32(14.0)
# The decrease in ln corner frequency per magnitude unit, at a constant stress drop (Brune 1970).
_CORNER_SLOPE = float(np.log(10) / 2)


@dataclass(frozen=True)
class Kernel:
    """The correlation exp(-separation / `length`), in km, on one `axis`: source, site, magnitude or distance.

    Without a `length`, separation has no effect. `covariate_share` of the correlation also decays with the
    difference in the transformed `covariate`, over `covariate_length`.

    With a `corner_magnitude`, the covariate of magnitude is -ln(f_c + f_0), scaled to magnitude units: f_c is
    the source's corner frequency, and f_0 that of `corner_magnitude`. Larger earthquakes all excite the same
    frequencies, so they are alike. A source kernel weakens along a long rupture; if it `broadens`, its length
    grows too, and it is then not a product of a magnitude factor and a location factor.
    """

    axis: str
    length: float | None = None
    covariate: str | None = None
    covariate_length: float = 1.0
    covariate_share: float = 1.0
    corner_magnitude: float | None = None
    broadens: bool = False

    def transform_covariate(self, points: Points) -> Floats:
        """Map the covariate of `points` to the scale of `covariate_length`."""
        assert self.covariate
        values = transform_predictor(self.covariate, points[self.covariate])
        if self.corner_magnitude is None:
            return values
        return -np.logaddexp(-_CORNER_SLOPE * values, -_CORNER_SLOPE * self.corner_magnitude) / _CORNER_SLOPE


@dataclass(frozen=True)
class Field:
    """A Gaussian random field that belongs to the source, site or path `part`."""

    name: str
    part: str
    first: Kernel
    second: Kernel


def build_points(scenarios: Scenarios) -> dict[str, dict[str, Floats]]:
    """Build the point of each of `scenarios` on each axis."""
    mag, depth, vs30, rrup, *degrees = (
        np.asarray(scenarios[name], float)
        for name in ("mag", "hypo_depth", "vs30", "rrup", "hypo_lon", "hypo_lat", "lon", "lat")
    )
    hypocentres = np.column_stack([to_cartesian(*degrees[:2]), depth])
    return {
        "source": {"place": hypocentres, "mag": mag, "hypo_depth": depth},
        "site": {"place": to_cartesian(*degrees[2:]), "vs30": vs30},
        "magnitude": {"mag": mag},
        "distance": {"rrup": rrup},
    }


def count_points(points: Points) -> int:
    return len(next(iter(points.values())))


def select_points(points: Points, rows: Ints) -> dict[str, Floats]:
    return {name: values[rows] for name, values in points.items()}


def _compute_truncated_exp(exponents: NDArray[Any]) -> NDArray[np.float32]:
    """Exponentiate the non-positive `exponents` in place, shifted to reach zero at the cutoff."""
    if exponents.min(initial=0) < -_CUTOFF_EXPONENT:
        np.maximum(exponents, -_CUTOFF_EXPONENT, out=exponents)
    np.exp(exponents, out=exponents)
    exponents -= np.exp(-_CUTOFF_EXPONENT)
    return exponents


def _compute_squared_lengths(kernel: Kernel, points: Points) -> NDArray[np.float32]:
    """Compute the squared length of a source `kernel` at `points`, plus the variance along the rupture.

    The rupture length is estimated from magnitude, since a job gives only the hypocentre.
    """
    return ((kernel.length or 0.0) ** 2 + estimate_rupture_length(points["mag"]) ** 2 / 12).astype(np.float32)


def compute_variance_fraction(kernel: Kernel, points: Points) -> NDArray[np.float32]:
    """Compute the fraction of the variance of `kernel` that remains after averaging along each rupture."""
    if kernel.axis != "source" or kernel.length is None:
        return np.ones(count_points(points), np.float32)
    return (kernel.length / np.sqrt(_compute_squared_lengths(kernel, points))).astype(np.float32)


class AxisCorrelations:
    """The cached kernel matrices of one axis between `points` and that axis's `nodes`."""

    def __init__(self, points: Points, nodes: Points) -> None:
        self._points, self._nodes = points, nodes
        self._cache: dict[object, NDArray[np.float32]] = {}

    @cached_property
    def _distances(self) -> NDArray[np.float32]:
        distances: NDArray[np.float32] = cdist(self._points["place"], self._nodes["place"]).astype(np.float32)
        return distances

    def compute_sparse_or_dense(self, kernel: Kernel) -> Any:
        """Compute the matrix of `compute_dense`, as a sparse array if few nodes are in range of `kernel`."""
        if kernel.axis != "site" or kernel.covariate or kernel.length is None:
            return self.compute_dense(kernel)
        is_within_cutoff = self._distances < _CUTOFF_EXPONENT * kernel.length
        if np.count_nonzero(is_within_cutoff) > MAX_SPARSE_DENSITY * is_within_cutoff.size:
            return self.compute_dense(kernel)
        cells = np.flatnonzero(is_within_cutoff)
        values = _compute_truncated_exp(self._distances.ravel()[cells] * np.float32(-1 / kernel.length))
        return sparse.csr_array((values, np.divmod(cells, is_within_cutoff.shape[1])), is_within_cutoff.shape)

    def compute_dense(self, kernel: Kernel) -> NDArray[np.float32]:
        """Compute the correlations (point, node) of `kernel`."""
        if kernel not in self._cache:
            if kernel.axis == "source" and kernel.length and kernel.broadens:
                factors = [self._compute_broadened_correlation(kernel), *self._list_covariate_factor(kernel)]
            else:
                factors = [*self._list_location_factors(kernel), *self._list_magnitude_factors(kernel)]
            self._cache[kernel] = self._multiply(factors, count_points(self._points))
        return self._cache[kernel]

    def compute_location_factor(self, kernel: Kernel) -> NDArray[np.float32]:
        """Compute the factor (point, node) of `kernel` that excludes magnitude; (1, node) if none."""
        return self._multiply(self._list_location_factors(kernel), 1)

    def compute_magnitude_factor(self, kernel: Kernel) -> NDArray[np.float32]:
        """Compute the other factor (point, node) of `kernel`, for which the points need only "mag"."""
        return self._multiply(self._list_magnitude_factors(kernel), count_points(self._points))

    def _multiply(self, factors: list[NDArray[np.float32]], row_count: int) -> NDArray[np.float32]:
        """Multiply `factors`. Without any, return `row_count` rows of ones."""
        if not factors:
            return np.ones((row_count, count_points(self._nodes)), np.float32)
        return reduce(np.multiply, factors)

    def _list_location_factors(self, kernel: Kernel) -> list[NDArray[np.float32]]:
        factors = [] if kernel.covariate == "mag" else self._list_covariate_factor(kernel)
        if kernel.length is None:
            return factors
        if kernel.length not in self._cache:
            exponents = self._distances * np.float32(-1 / kernel.length)
            self._cache[kernel.length] = _compute_truncated_exp(exponents)
        return [self._cache[kernel.length], *factors]

    def _list_magnitude_factors(self, kernel: Kernel) -> list[NDArray[np.float32]]:
        factors = self._list_covariate_factor(kernel) if kernel.covariate == "mag" else []
        if kernel.axis != "source" or kernel.length is None:
            return factors
        return [self._weaken_along_ruptures(kernel, self._compute_inverse_lengths(kernel)), *factors]

    def _compute_inverse_lengths(self, kernel: Kernel) -> NDArray[np.float32]:
        """Compute the inverse (point, node) of the root mean square length of a source `kernel`."""
        point_squares, node_squares = (
            _compute_squared_lengths(kernel, points) for points in (self._points, self._nodes)
        )
        return np.asarray(1 / np.sqrt((point_squares[:, None] + node_squares) / 2), np.float32)

    def _weaken_along_ruptures(
        self, kernel: Kernel, inverse_lengths: NDArray[np.float32], correlations: Any = None
    ) -> NDArray[np.float32]:
        """Multiply `correlations`, by default ones, by the prefactor of Paciorek and Schervish (2006)."""
        weakened = inverse_lengths * inverse_lengths * inverse_lengths
        if correlations is not None:
            weakened *= correlations
        point_lengths, node_lengths = (
            np.sqrt(_compute_squared_lengths(kernel, points)) for points in (self._points, self._nodes)
        )
        weakened *= (np.float32(kernel.length) * point_lengths)[:, None]
        weakened *= node_lengths
        return weakened

    def _compute_broadened_correlation(self, kernel: Kernel) -> NDArray[np.float32]:
        """Compute the covariance (point, node) of a source `kernel` whose length depends on magnitude."""
        inverse_lengths = self._compute_inverse_lengths(kernel)
        correlations = _compute_truncated_exp(self._distances * -inverse_lengths)
        return self._weaken_along_ruptures(kernel, inverse_lengths, correlations)

    def _list_covariate_factor(self, kernel: Kernel) -> list[NDArray[np.float32]]:
        """List the factor (point, node) of `kernel` that depends on its covariate, if it has one."""
        if not kernel.covariate:
            return []
        length, share = kernel.covariate_length, kernel.covariate_share
        if (key := (kernel.covariate, length, share, kernel.corner_magnitude)) not in self._cache:
            point_values, node_values = (
                (kernel.transform_covariate(points) / (length * np.sqrt(2))).astype(np.float32)
                for points in (self._points, self._nodes)
            )
            exponents = point_values[:, None] - node_values
            np.negative(np.square(exponents, out=exponents), out=exponents)
            correlations = self._cache[key] = _compute_truncated_exp(exponents)
            if share != 1:
                correlations *= np.float32(share)
                correlations += np.float32(1 - share)
        return [self._cache[key]]

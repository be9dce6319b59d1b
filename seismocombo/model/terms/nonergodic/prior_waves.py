"""Random Fourier features of the fields' prior (Rahimi and Recht 2007), as functions of location alone.

A kernel is an exponential in separation times a factor in the covariates. The first gives each wave its
frequency. The second gives it an amplitude that varies with the covariates, by the Nystrom method. In model
files of format 2 a source kernel also broadens with magnitude, which the waves omit.
"""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.special import ndtri

from seismocombo.core.arrays import Floats, Ints
from seismocombo.model.terms.nonergodic.kernels import AxisCorrelations, Field, Kernel, Points, count_points

_Float32s = NDArray[np.float32]

WAVE_COUNT = 192
# The covariates' values at which a kernel is factorised. They are closer than any kernel's length.
_LANDMARKS = {
    "mag": np.linspace(1.0, 10.0, 19),
    "hypo_depth": np.r_[0.0, np.geomspace(2.0, 800.0, 20)],
    "vs30": np.geomspace(50.0, 4000.0, 21),
    "rrup": np.r_[0.0, np.geomspace(2.0, 3000.0, 20)],
}
# Relative to the largest. Smaller eigenvalues are the rounding errors of single precision.
_MIN_EIGENVALUE = 1e-4
_MIN_SQUARED_NORM = 1e-20


def gather_points(values: NDArray[Any], codes: Ints, axis: int) -> NDArray[Any]:
    """Take the unique points `codes` along `axis` of `values`, unless it would broadcast to the same.

    Points are numbered by first appearance, so if all are unique they are already in order.
    """
    return values if values.shape[axis] in (1, len(codes)) else values.take(codes, axis, mode="clip")


def _draw_stratified_uniform(rng: np.random.Generator) -> Floats:
    """Draw one value in each of `WAVE_COUNT` equal intervals of (0, 1), in random order."""
    return (rng.permutation(WAVE_COUNT) + rng.random(WAVE_COUNT)) / WAVE_COUNT


class _KernelWaves:
    """The phases and amplitudes that one `kernel`, on the axis of `nodes`, contributes to a field's waves."""

    def __init__(self, kernel: Kernel, nodes: Points, rng: np.random.Generator) -> None:
        self.kernel = kernel
        self._frequencies = None
        if kernel.length:
            # An exponential kernel has a Cauchy spectrum. The frequencies are in cycles per km.
            scales = 2 * np.pi * kernel.length * ndtri((1 + _draw_stratified_uniform(rng)) / 2)
            self._frequencies = rng.normal(size=(nodes["place"].shape[1], WAVE_COUNT)) / scales
        names = [name for name in _LANDMARKS if name in nodes and name in ("mag", kernel.covariate)]
        grid = np.array(list(product(*(_LANDMARKS[name] for name in names))))
        self._landmarks = {**dict(zip(names, grid.T, strict=True)), "place": np.zeros((len(grid), 1))}
        eigenvalues, eigenvectors = np.linalg.eigh(self._compute_covariate_factor(self._landmarks))
        is_kept = eigenvalues > _MIN_EIGENVALUE * eigenvalues[-1]
        eigenvalues, eigenvectors = eigenvalues[is_kept], eigenvectors[:, is_kept]
        # The signs of eigenvectors differ between machines, and the draws must not.
        signs = np.sign(np.geomspace(1.0, 100.0, len(grid)) @ eigenvectors)
        self._projection = signs * eigenvectors / np.sqrt(eigenvalues)
        self._signs = np.sign(rng.normal(size=(len(grid), WAVE_COUNT)))[is_kept]

    def _compute_covariate_factor(self, points: Points) -> Floats:
        """Compute the kernel (point, landmark) between `points` and the landmarks, at zero separation."""
        colocated = {**points, "place": np.zeros((count_points(points), 1))}
        return AxisCorrelations(colocated, self._landmarks).compute_dense(self.kernel).astype(float)

    def evaluate(self, points: Points) -> tuple[_Float32s, _Float32s, Floats]:
        """Compute the phases in radians and the amplitudes (point, wave), and the variance at `points`."""
        loadings = self._compute_covariate_factor(points) @ self._projection
        cycles = (
            np.zeros((len(loadings), 1)) if self._frequencies is None else points["place"] @ self._frequencies
        )
        phases = (2 * np.pi * (cycles - np.rint(cycles))).astype(np.float32)
        return phases, (loadings @ self._signs).astype(np.float32), np.sum(loadings**2, axis=1)


class PriorWaves:
    """Features whose products, summed over a field's waves, approximate the kernel of each of `fields`."""

    def __init__(
        self, fields: Sequence[Field], nodes: Mapping[str, Points], rng: np.random.Generator
    ) -> None:
        self._factors = [
            [_KernelWaves(kernel, nodes[kernel.axis], rng) for kernel in (field.first, field.second)]
            for field in fields
        ]
        self._offsets = np.array([np.pi * _draw_stratified_uniform(rng) for _ in fields], np.float32)

    def evaluate(
        self, points: Mapping[str, tuple[Points, Ints]], field_count: int, dtype: DTypeLike = float
    ) -> Floats:
        """Compute the features (row, field x wave) of the first `field_count` fields.

        `points` holds each axis's unique points, and each row's index among them. The features are scaled
        to the exact variance at each row.
        """
        features = np.empty((len(points["site"][1]), field_count, WAVE_COUNT), dtype)
        for index, factors in enumerate(self._factors[:field_count]):
            phases, amplitudes, variances = zip(
                *(
                    [gather_points(values, codes, 0) for values in factor.evaluate(unique_points)]
                    for factor in factors
                    for unique_points, codes in [points[factor.kernel.axis]]
                ),
                strict=True,
            )
            waves = np.cos(self._offsets[index] + phases[0] + phases[1]) * amplitudes[0] * amplitudes[1]
            squared_norms = np.einsum("ij,ij->i", waves, waves) + _MIN_SQUARED_NORM
            scales = np.sqrt(variances[0] * variances[1] / squared_norms).astype(dtype)
            np.multiply(waves, scales[:, None], out=features[:, index])
        return features.reshape(len(features), -1)

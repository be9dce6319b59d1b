"""The correlation of the median's error with the errors of its magnitude and distance scaling.

The error at a scenario x is g(x) . z, with z standard normal. The vector g holds the coefficients'
covariance and, for the remainder of sigma_mu, the candidates' disagreement. A slope is a difference between
scenarios, so its error has such a vector too. The two slopes' vectors, orthonormalized, are the directions
in which logic tree branches differ.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from seismocombo.core.arrays import Floats
from seismocombo.model.median import Basis, Median, zero_absent_candidates

# The magnitude and distance slopes, from the corners: small near, small far, large near, large far.
_SLOPE_CONTRASTS = np.array([[-1.0, -1.0, 1.0, 1.0], [-1.0, 1.0, -1.0, 1.0]])
_MIN_NORM = 1e-9


def compute_error_vectors(
    median: Median, imt_index: int, candidates: Floats, basis: Basis, distance: Floats, sigma_mu: Floats
) -> Floats:
    """Compute g (dimension, scenario) for one measure, with a norm of at most `sigma_mu`.

    `candidates` (candidate, scenario) are ln medians, and `distance` is the extrapolation distance.
    """
    weights = median.prior_weights[imt_index]
    candidates = zero_absent_candidates(candidates, weights)
    root = np.hstack([median.parameter_root[imt_index], median.structure_root[imt_index]])
    fitted = root.T @ basis.build_design(median.loadings[imt_index].T @ candidates)
    if median.extrapolation:
        fitted *= median.extrapolation.compute_taper(distance)
    fitted = _clip_norms(fitted, sigma_mu**2)
    disagreement = np.sqrt(weights)[:, None] * (candidates - weights @ candidates)
    return np.vstack([fitted, _clip_norms(disagreement, sigma_mu**2 - np.sum(fitted**2, axis=0))])


def _clip_norms(vectors: Floats, variance: Floats) -> Floats:
    """Scale down each column of `vectors` whose squared norm exceeds `variance`."""
    variance_ratios = np.maximum(variance, 0.0) / (np.sum(vectors**2, axis=0) + _MIN_NORM**2)
    clipped: Floats = vectors * np.sqrt(np.minimum(variance_ratios, 1.0))
    return clipped


@dataclass(frozen=True, eq=False)
class ScalingDirections:
    """The `directions` (imt, slope, dimension) of the slopes' errors: unit vectors, or zero if no error."""

    # The change in ln median when the magnitude or distance slope is one standard deviation higher.
    output_names: ClassVar[tuple[str, ...]] = ("by_magnitude", "by_distance")

    directions: Floats

    @classmethod
    def from_error_vectors(cls, corner_vectors: Floats) -> Self:
        """Orthonormalize the slopes of `corner_vectors` (imt, dimension, corner)."""
        magnitude_slope, distance_slope = np.einsum("sc,idc->sid", _SLOPE_CONTRASTS, corner_vectors)
        first = _normalize_rows(magnitude_slope)
        second = _normalize_rows(
            distance_slope - first * np.sum(first * distance_slope, axis=1, keepdims=True)
        )
        return cls(np.stack([first, second], axis=1))

    def compute_shifts(self, imt_index: int, vectors: Floats) -> Mapping[str, Floats]:
        """Project the error `vectors` (dimension, scenario) onto both directions of `imt_index`."""
        return dict(zip(self.output_names, self.directions[imt_index] @ vectors, strict=True))


def _normalize_rows(rows: Floats) -> Floats:
    norms = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.where(norms > _MIN_NORM, rows / np.maximum(norms, _MIN_NORM), 0.0)

"""Pathwise conditioning by Matheron's rule (Wilson and others 2020).

With a draw f of the prior and a draw e of the records' aleatory terms, f(x) - k(x, X) C^-1 (f(X) + e) is a
draw of the posterior mean's error. It needs the records' geometry and the variances, and no residuals.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from seismocombo.core.arrays import Floats, Ints
from seismocombo.model.terms.nonergodic.cross_covariance import find_unique_points
from seismocombo.model.terms.nonergodic.kernels import (
    AxisCorrelations,
    Field,
    Kernel,
    Points,
    count_points,
    select_points,
)
from seismocombo.model.terms.nonergodic.posterior import NonErgodicTerms
from seismocombo.model.terms.nonergodic.prior_waves import WAVE_COUNT, PriorWaves, gather_points
from seismocombo.model.terms.nonergodic.record_groups import build_averaging_matrix

_Float32s = NDArray[np.float32]

# On the axis "event", earthquakes are so far apart that this kernel links only the records of one.
_SAME_EVENT, _EVENT_SPACING = Kernel("event", 1.0), 1000.0
# The fields that vary within an earthquake, with their typical variances relative to the records' noise.
_WITHIN_EVENT_FIELDS = {
    Field("event_pattern", "aleatory", _SAME_EVENT, Kernel("site", 80.0)): 1.5,
}
# The fields that do not, with their shares of the remaining variance between earthquakes. A model has no
# origin times, so sources that are close together count as one sequence.
_BETWEEN_EVENT_FIELDS = {
    Field("sequence", "aleatory", Kernel("source", 100.0), Kernel("distance")): 0.06,
    Field("event", "aleatory", _SAME_EVENT, Kernel("distance")): 0.94,
}
# The variance added to each group's mean. Groups overlap, so their covariance is otherwise singular.
_JITTER = 1e-3
_RECORD_BLOCK_SIZE, _GROUP_BLOCK_SIZE = 1024, 128
# Up to this many nodes, a dense product with the groups' shares is faster than a sparse one.
_MAX_DENSE_NODE_COUNT = 256


class _GroupCovariance:
    """The covariance of a sum of `fields` between any points and groups of records.

    `node_shares` holds, for each axis, the fraction (group, node) of a group's records at each of `nodes`.
    """

    def __init__(
        self,
        fields: Sequence[Field],
        variances: Floats,
        nodes: Mapping[str, Points],
        node_shares: Mapping[str, Any],
    ) -> None:
        self._nodes, self._node_shares = nodes, node_shares
        # Fields with a kernel in common are one product, with the sum of their other kernels.
        self._products: dict[tuple[Kernel, str], dict[Kernel, float]] = defaultdict(
            lambda: defaultdict(float)
        )
        counts = Counter(kernel for field in fields for kernel in (field.first, field.second))
        for field, variance in zip(fields, variances.tolist(), strict=True):
            other, shared = sorted((field.first, field.second), key=counts.__getitem__)
            self._products[shared, other.axis][other] += variance

    def _iterate_factors(self, points: Mapping[str, Points]) -> Iterator[list[tuple[str, _Float32s]]]:
        """Yield the two factors of each product, as their axis and a matrix (group, point of `points`)."""
        correlations = {axis: AxisCorrelations(self._nodes[axis], points[axis]) for axis in points}
        for (shared, axis), others in self._products.items():
            factors = {
                shared.axis: correlations[shared.axis].compute_dense(shared),
                axis: sum(
                    variance * correlations[axis].compute_dense(kernel) for kernel, variance in others.items()
                ),
            }
            yield [(name, self._node_shares[name] @ matrix) for name, matrix in factors.items()]

    def add_between_groups(self, covariance: _Float32s) -> None:
        """Add the covariance between the groups to the lower triangle of `covariance` (group, group)."""
        products = list(self._iterate_factors(self._nodes))
        shares = {
            axis: matrix.toarray() if matrix.shape[1] <= _MAX_DENSE_NODE_COUNT else matrix
            for axis, matrix in self._node_shares.items()
        }
        for start in range(0, len(covariance), _GROUP_BLOCK_SIZE):
            columns, lower_shares = (
                slice(start, start + _GROUP_BLOCK_SIZE),
                {axis: matrix[start:] for axis, matrix in shares.items()},
            )
            total = np.zeros(covariance[start:, columns].shape, np.float32)
            for factors in products:
                first, second = (lower_shares[axis] @ matrix[columns].T for axis, matrix in factors)
                total += np.multiply(first, second, out=first)
            covariance[start:, columns] += total

    def compute_at(self, points: Mapping[str, tuple[Points, Ints]]) -> _Float32s:
        """Compute the covariance (group, row), given each axis's unique `points` and the rows' indices."""
        covariance = np.zeros((self._node_shares["site"].shape[0], len(points["site"][1])), np.float32)
        for factors in self._iterate_factors({axis: unique for axis, (unique, _) in points.items()}):
            first, second = (gather_points(matrix, points[axis][1], 1) for axis, matrix in factors)
            covariance += first * second
        return covariance


@dataclass(frozen=True)
class _BandPrior:
    """One period band's `variances` (field,), `averaging` (group, record) and waves' `coefficients`."""

    variances: Floats
    noise_variance: float
    averaging: Any
    coefficients: Floats


class PathwiseDraws:
    """`draw_count` draws of the fields of `terms`, as functions of location that `seed` determines.

    The period bands share their random numbers, and differ in their variances and records.
    """

    def __init__(self, terms: NonErgodicTerms, draw_count: int, seed: int) -> None:
        self._terms, self._seed = terms, seed
        event_places = (
            _EVENT_SPACING * np.arange(count_points(terms.nodes["source"]), dtype=np.float64)[:, None]
        )
        self._nodes: dict[str, Points] = {**terms.nodes, "event": {"place": event_places}}
        self._node_indices = {**terms.node_indices, "event": terms.node_indices["source"]}
        self._fields, rng = (
            (*terms.fields, *_WITHIN_EVENT_FIELDS, *_BETWEEN_EVENT_FIELDS),
            np.random.default_rng([seed, 0]),
        )
        self._waves = PriorWaves(self._fields, self._nodes, rng)
        self._normals = rng.normal(size=(len(self._fields) * WAVE_COUNT, draw_count))
        self._bands: dict[int, tuple[Floats, _GroupCovariance, Floats]] = {}

    def evaluate(self, points: Mapping[str, Points], bands: Sequence[int]) -> Iterator[tuple[Floats, Floats]]:
        """Yield for each of `bands` the posterior errors and the updates (row, draw) at `points`.

        The two are independent, and sum to the prior draws.
        """
        unique_points = {axis: find_unique_points(axis_points) for axis, axis_points in points.items()}
        features = self._waves.evaluate(unique_points, len(self._terms.fields))
        if priors := {band: self._build_prior(band) for band in bands if band not in self._bands}:
            observations = self._draw_observations(list(priors.values()))
            self._bands.update(zip(priors, map(self._condition, priors.values(), observations), strict=True))
        for band in bands:
            coefficients, covariance, weights = self._bands[band]
            updates = covariance.compute_at(unique_points).T @ weights
            yield features @ coefficients - updates, updates

    def _build_prior(self, band: int) -> _BandPrior:
        terms, is_in_band = self._terms, self._terms.band_indices == band
        *aleatory_variances, noise_variance = self._split_aleatory_variances(
            *terms.aleatory_variances[is_in_band].mean(axis=0)
        )
        variances = np.r_[terms.band_variances[band], aleatory_variances]
        recorded_rows = np.flatnonzero(terms.weights[is_in_band].any(axis=0))
        return _BandPrior(
            variances,
            noise_variance,
            build_averaging_matrix(terms.nodes, terms.node_indices, recorded_rows),
            np.repeat(np.sqrt(variances), WAVE_COUNT)[:, None] * self._normals,
        )

    def _condition(self, prior: _BandPrior, observations: Floats) -> tuple[Floats, _GroupCovariance, Floats]:
        """Return the waves' coefficients, the covariance k and the weights C^-1 `observations` of `prior`."""
        terms, variances, averaging = self._terms, prior.variances, prior.averaging
        node_shares = {
            axis: averaging.astype(np.float32)
            @ sparse.eye_array(count_points(self._nodes[axis]), dtype=np.float32, format="csr")[indices]
            for axis, indices in self._node_indices.items()
        }
        covariance = (prior.noise_variance * averaging @ averaging.T).astype(np.float32).toarray()
        covariance[np.diag_indices_from(covariance)] += _JITTER
        _GroupCovariance(self._fields, variances, self._nodes, node_shares).add_between_groups(covariance)
        # The transpose is in Fortran order, so LAPACK factorises it in place. Rounding is far below _JITTER.
        root = cho_factor(covariance.T, overwrite_a=True, check_finite=False)
        weights = cho_solve(root, observations.astype(np.float32), check_finite=False).astype(float)
        field_count = len(terms.fields)
        repeatable = _GroupCovariance(terms.fields, variances[:field_count], self._nodes, node_shares)
        return prior.coefficients[: field_count * WAVE_COUNT], repeatable, weights

    @cached_property
    def _within_event_correlations(self) -> list[float]:
        """The mean correlation of each of `_WITHIN_EVENT_FIELDS` between two records of one earthquake."""
        events, correlations = self._node_indices["event"], []
        for field in _WITHIN_EVENT_FIELDS:
            nodes, indices = self._nodes[field.second.axis], self._node_indices[field.second.axis]
            counts = sparse.csr_array(
                (np.ones(len(events), np.float32), (events, indices)), (events.max() + 1, count_points(nodes))
            )
            pair_sums = (counts * (counts @ AxisCorrelations(nodes, nodes).compute_dense(field.second))).sum(
                axis=1
            )
            record_counts = counts.sum(axis=1)
            correlations.append(
                np.sum((pair_sums - record_counts) / np.maximum(record_counts - 1, 1)) / len(events)
            )
        return correlations

    def _split_aleatory_variances(self, between: float, within: float) -> list[float]:
        """Split the variances `between` and `within` earthquakes among the aleatory fields and the noise.

        As in the fit, a field counts toward `between` by its mean correlation within an earthquake.
        """
        correlations = self._within_event_correlations
        ratios, shares = (
            np.array(list(fields.values())) for fields in (_WITHIN_EVENT_FIELDS, _BETWEEN_EVENT_FIELDS)
        )
        noise_variance = within / (1 + ratios.sum() - ratios @ correlations)
        remainder = max(between - noise_variance * (ratios @ correlations), 0.0)
        return [*(noise_variance * ratios), *(remainder * shares), noise_variance]

    def _draw_observations(self, priors: Sequence[_BandPrior]) -> list[Floats]:
        """Draw f(X) + e (group, draw) for each of `priors`, evaluating the waves at the records once."""
        rng, draw_count = np.random.default_rng([self._seed, 1]), self._normals.shape[1]
        observations = [np.zeros((prior.averaging.shape[0], draw_count)) for prior in priors]
        by_record = [prior.averaging.astype(np.float32).tocsc() for prior in priors]
        coefficients = [prior.coefficients.astype(np.float32) for prior in priors]
        # Records are taken by site, so that a block has few sites and few groups.
        order = np.argsort(self._node_indices["site"], kind="stable")
        for start in range(0, len(order), _RECORD_BLOCK_SIZE):
            rows = order[start : start + _RECORD_BLOCK_SIZE]
            points = {}
            for axis, indices in self._node_indices.items():
                codes, node_indices = pd.factorize(indices[rows])
                points[axis] = select_points(self._nodes[axis], node_indices), codes
            features = self._waves.evaluate(points, len(self._fields), np.float32)
            noise = rng.normal(size=(len(rows), draw_count))
            for index, prior in enumerate(priors):
                block = by_record[index][:, rows]
                groups = np.unique(block.indices)
                block = block.tocsr()[groups]
                observations[index][groups] += block @ features @ coefficients[index] + np.sqrt(
                    prior.noise_variance
                ) * (block @ noise)
        return observations

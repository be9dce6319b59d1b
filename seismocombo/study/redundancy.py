"""How far records repeat one another's evidence, because they share a sequence or a basin.

A sequence has its own source region and paths, and a basin its own site response. Their records therefore
share an error that varies smoothly with magnitude and distance, and that more records do not average out. A
fit weights each record by the count of those that share its error. That diagonal form bounds the exact
covariance from above, and costs no more to solve than independent records do.
"""

from collections.abc import Sequence

import numpy as np

from seismocombo.core.arrays import Floats, Ints
from seismocombo.core.priors import Priors
from seismocombo.model.regional_terms import transform_predictor
from seismocombo.study.study import Study

_CELLS_PER_SPAN = 2


class SimilarityCounter:
    """Counts items of the same code in `groups`, weighted by g(difference / `span`) on each axis.

    `positions` has one array (item,) for each axis, and is rounded to half of `span`. An item counts itself,
    except that the count is 0 in group -1.
    """

    def __init__(self, groups: Ints, positions: Sequence[Floats], span: float) -> None:
        cells = np.rint(np.array(positions) * _CELLS_PER_SPAN / span).astype(np.intp)
        cells -= cells.min(axis=1, keepdims=True)
        self._shape = (groups.max() + 2, *cells.max(axis=1) + 1)
        self._cell_indices = np.ravel_multi_index((groups + 1, *cells), self._shape)

    def count(self, indices: Ints, weights: Floats | None = None) -> Floats:
        """Return the count for each of the items at `indices`, among those items with their `weights`."""
        cell_indices = np.take(self._cell_indices, indices)
        counts = np.bincount(cell_indices, weights, np.prod(self._shape)).reshape(self._shape).astype(float)
        counts[0] = 0
        for size in self._shape[1:]:
            nodes = np.arange(size) / _CELLS_PER_SPAN
            counts = np.tensordot(counts, np.exp(-0.5 * (nodes[:, None] - nodes) ** 2), (1, 0))
        return np.take(counts, cell_indices)


class Redundancy:
    """Counts the records of `study` that are similar in magnitude and ln distance, over redundancy_span."""

    def __init__(self, study: Study, priors: Priors) -> None:
        positions = [transform_predictor(name, study.scenarios[name]) for name in ("mag", "rrup")]
        sequences = study.sequences[study.events]
        # The same stations record the earthquakes of a sequence, so without coordinates they form one basin.
        is_unlocated = (study.basins < 0) & (np.bincount(study.sequences)[sequences] > 1)
        basins = np.where(is_unlocated, study.basins.max() + 1 + sequences, study.basins)
        self._by_sequence, self._by_basin = (
            SimilarityCounter(groups, positions, priors.redundancy_span) for groups in (sequences, basins)
        )
        self._by_event = SimilarityCounter(study.events, positions[1:], priors.redundancy_span)
        between, *within = priors.typical_variances
        self._half_weight_count = sum(within) / between

    def count_related(self, rows: Ints, weights: Floats | None = None) -> Floats:
        """Return, for each of `rows`, the count of `rows` in its sequence plus the count in its basin."""
        return self._by_sequence.count(rows, weights) + self._by_basin.count(rows, weights)

    def count_related_beyond_event(self, rows: Ints) -> Floats:
        """Return `count_related`, less the count of `rows` in the same earthquake, for a fit of the median.

        For any positive w, sum_j K_ij w_j / w_i on the diagonal bounds a covariance K. The bound is tight
        when w is the weight that a record would have without K. Here w = 1 / (n + phi^2 / tau^2) for an
        earthquake with n similar records, so that a well-recorded earthquake does not outweigh the others.
        """
        weights = 1 / (self._by_event.count(rows) + self._half_weight_count)
        return (
            np.maximum(self.count_related(rows, weights) - self._by_event.count(rows, weights), 0) / weights
        )

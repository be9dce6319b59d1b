"""The support of the records in predictor space, and a scenario's extrapolation distance from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.ndimage import distance_transform_edt, maximum_filter, minimum_filter

from seismocombo.core.arrays import Bools, Floats, Ints, Scenarios
from seismocombo.core.imts import get_spectral_positions
from seismocombo.core.priors import Priors
from seismocombo.model.interpolation import GridInterpolator
from seismocombo.model.regional_terms import transform_predictor

# The gap grid spans ln(Rrup + 5) from 0 km to beyond 2,000 km. Its magnitudes run down from 10 to 0, or
# further if needed to reach the margin below the records at which the adjustment has tapered to zero.
_CELL_SIZE = 0.1
_MAX_MAGNITUDE, _MAGNITUDE_MARGIN = 10.0, 3.0
_DISTANCE_NODES = transform_predictor("rrup", np.zeros(1)) + _CELL_SIZE * np.arange(62)
# The earthquake count grid: cells per `Priors.near_length`, the count at which it saturates, and the
# largest change between adjacent cells.
_NEAR_CELLS, _MAX_EARTHQUAKE_COUNT, _MAX_COUNT_STEP = 2, 12, 4
# `outside_data` flags scenarios beyond this extrapolation distance, or outside these predictors' ranges.
_OUTSIDE_DISTANCE = 0.3
_RANGE_PREDICTORS = ("mag", "rrup", "vs30")


def _build_gap_nodes(magnitude_count: int) -> tuple[Floats, Floats]:
    """Build the magnitude and distance nodes of a gap grid with `magnitude_count` rows."""
    steps = np.arange(1 - magnitude_count, 1, dtype=np.float64) + round(_MAX_MAGNITUDE / _CELL_SIZE)
    return _CELL_SIZE * steps, _DISTANCE_NODES


def _compute_gap_coordinates(scenarios: Scenarios) -> list[Floats]:
    return [transform_predictor(name, scenarios[name]) for name in ("mag", "rrup")]


@dataclass(frozen=True)
class Support:
    """The region of predictor space that each intensity measure's records occupy.

    Attributes:
        ranges: For each predictor, its minimum and maximum (imt, 2).
        gaps: The distance to the nearest record (imt, magnitude, distance), in magnitude units.
        nodes: The transformed magnitude, distance and Vs30 nodes of `earthquake_counts`.
        earthquake_counts: The earthquakes recorded near each node (imt, magnitude, distance, Vs30).
        ordinary_gap: The gap that does not count as extrapolation, from `Priors`.
        ordinary_ln_depth: The same for ln hypocentral depth.
        per_ln_period: The gap that is equivalent to a unit of ln period, from `Priors`.
    """

    ranges: dict[str, Floats]
    gaps: Floats
    nodes: tuple[Floats, ...]
    earthquake_counts: Floats
    ordinary_gap: float
    ordinary_ln_depth: float
    per_ln_period: float

    @classmethod
    def from_records(
        cls, records: Scenarios, events: Ints, sequences: Ints, rows_by_imt: Sequence[Ints], priors: Priors
    ) -> Self:
        """Map the `records`, using each measure's `rows_by_imt`.

        `events` has the earthquake code of each record, and `sequences` the sequence code of each earthquake.
        """
        min_magnitude = min(np.floor(records["mag"].min() - _MAGNITUDE_MARGIN), 0.0)
        gap_nodes = _build_gap_nodes(round((_MAX_MAGNITUDE - min_magnitude) / _CELL_SIZE) + 1)
        gap_cells = np.array(
            [
                np.rint((values - nodes[0]) / _CELL_SIZE).clip(0, len(nodes) - 1)
                for values, nodes in zip(_compute_gap_coordinates(records), gap_nodes, strict=True)
            ],
            dtype=np.intp,
        )
        # A measure without records takes the overall ranges; its gaps are maximal everywhere.
        range_rows = [rows if len(rows) else slice(None) for rows in rows_by_imt]
        ranges = {
            name: np.array([(records[name][rows].min(), records[name][rows].max()) for rows in range_rows])
            for name in (*_RANGE_PREDICTORS, "hypo_depth")
        }
        count_cell_size = priors.near_length / _NEAR_CELLS
        count_cells = np.rint(
            [transform_predictor(name, records[name]) / count_cell_size for name in _RANGE_PREDICTORS]
        ).astype(np.intp)
        # The grid has a margin in which the count falls to zero.
        first, last = count_cells.min(axis=1) - _NEAR_CELLS - 1, count_cells.max(axis=1) + _NEAR_CELLS + 1
        nodes = tuple(
            count_cell_size * np.arange(low, high + 1.0) for low, high in zip(first, last, strict=True)
        )
        count_cells -= first[:, None]
        unique_rows = {rows.tobytes(): rows for rows in rows_by_imt}
        grids = {
            key: (
                _build_gap_grid(gap_cells[:, rows], gap_nodes, priors),
                _build_count_grid(count_cells[:, rows], events[rows], sequences, last - first + 1, priors),
            )
            for key, rows in unique_rows.items()
        }
        gaps, counts = (
            np.array(part) for part in zip(*(grids[rows.tobytes()] for rows in rows_by_imt), strict=True)
        )
        scales = priors.tolerated_gap, priors.tolerated_ln_depth, priors.per_ln_period
        return cls(ranges, gaps, nodes, counts, *scales)

    def with_neighbouring_periods(self, imts: Sequence[str]) -> Self:
        """Return a support in which each of `imts` also uses nearby periods' records.

        This keeps the taper from introducing a step in a spectrum.
        """
        ln_periods = get_spectral_positions(imts)
        period_gaps = self.per_ln_period * (ln_periods[:, None] - ln_periods)
        gaps = np.array([np.min(self.gaps**2 + row[:, None, None] ** 2, axis=0) for row in period_gaps])
        ranges = {name: np.tile(self.get_range(name), (len(imts), 1)) for name in self.ranges}
        return replace(self, ranges=ranges, gaps=np.sqrt(gaps))

    def get_range(self, name: str) -> tuple[float, float]:
        """Return the range of the predictor `name` over the records of all intensity measures."""
        return float(self.ranges[name].min()), float(self.ranges[name].max())

    def compute_distance(self, scenarios: Scenarios, imt_indices: Sequence[int]) -> Floats:
        """Compute the extrapolation distance (imt, scenario) of `scenarios`, in magnitude units.

        It is zero among the records of each of `imt_indices`.
        """
        interpolator = GridInterpolator(
            _build_gap_nodes(self.gaps.shape[1]), _compute_gap_coordinates(scenarios)
        )
        gap = np.array([interpolator.interpolate(self.gaps[index]) for index in imt_indices])

        def compute_range_excess(name: str) -> Floats:
            low, high = transform_predictor(name, self.ranges[name][list(imt_indices)]).T[:, :, None]
            values = transform_predictor(name, scenarios[name])
            excess: Floats = np.maximum(np.maximum(low - values, values - high), 0.0)
            return excess

        depth_excess = np.maximum(compute_range_excess("hypo_depth") - self.ordinary_ln_depth, 0.0)
        total_gap = np.sqrt(gap**2 + compute_range_excess("vs30") ** 2 + depth_excess**2)
        distance: Floats = np.maximum(total_gap - self.ordinary_gap, 0.0)
        return distance

    def count_nearby_earthquakes(self, scenarios: Scenarios, imt_indices: Sequence[int]) -> Floats:
        """Count the earthquakes near `scenarios` in magnitude, distance and Vs30: (imt, scenario)."""
        interpolator = GridInterpolator(
            self.nodes, [transform_predictor(name, scenarios[name]) for name in _RANGE_PREDICTORS]
        )
        return np.array([interpolator.interpolate(self.earthquake_counts[index]) for index in imt_indices])

    def is_outside(self, scenarios: Scenarios, imt_indices: Sequence[int]) -> Bools:
        """Flag the `scenarios` that are outside the records of any of `imt_indices`, or in a wide gap."""
        is_outside: Bools = self.compute_distance(scenarios, imt_indices).max(axis=0) > _OUTSIDE_DISTANCE
        for name in _RANGE_PREDICTORS:
            low, high = self.ranges[name][list(imt_indices)].T
            is_outside |= (scenarios[name] < low.max()) | (scenarios[name] > high.min())
        return is_outside


def _build_count_grid(cells: Ints, events: Ints, sequences: Ints, shape: Ints, priors: Priors) -> Floats:
    """Count the distinct `events` near each node of a grid of `shape`, from the `cells` (axis, record).

    N earthquakes with one code in `sequences` count as n / (1 + (n - 1) / max_sequence_count).
    """
    distinct_events, event_codes = np.unique(events, return_inverse=True)
    is_recorded = np.zeros((len(distinct_events), *shape[1:]), dtype=np.uint8)
    is_recorded[event_codes, cells[1], cells[2]] = 1
    is_recorded_nearby = maximum_filter(is_recorded, size=2 * _NEAR_CELLS + 1, axes=(1, 2)).reshape(
        len(distinct_events), shape[1:].prod()
    )
    magnitudes = np.bincount(event_codes, cells[0]) / np.bincount(event_codes)
    is_similar_magnitude = np.abs(np.arange(shape[0])[:, None] - magnitudes) <= _NEAR_CELLS
    counts: Floats = (is_similar_magnitude.astype(np.float32) @ is_recorded_nearby).astype(float)
    event_sequences = sequences[distinct_events]
    for sequence in np.flatnonzero(np.bincount(event_sequences) > 1):
        is_member = event_sequences == sequence
        members = is_similar_magnitude[:, is_member].astype(np.float32) @ is_recorded_nearby[is_member]
        counts -= members - members / (1 + np.maximum(members - 1, 0) / priors.max_sequence_count)
    counts = np.minimum(counts, _MAX_EARTHQUAKE_COUNT).reshape(shape)
    # Limit the slope, so that sigma_mu does not jump at the edge of the records.
    for _ in range(_MAX_EARTHQUAKE_COUNT // _MAX_COUNT_STEP):
        counts = np.minimum(counts, minimum_filter(counts, size=3, mode="nearest") + _MAX_COUNT_STEP)
    return counts


def _build_gap_grid(cells: Ints, nodes: Sequence[Floats], priors: Priors) -> Floats:
    """Compute the distance from each of `nodes` to the nearest of the records' `cells` (axis, record)."""
    is_empty = np.ones([len(axis) for axis in nodes], dtype=bool)
    if not cells.size:
        return np.full(is_empty.shape, _MAX_MAGNITUDE)
    is_empty[tuple(cells)] = False
    gaps: Floats = distance_transform_edt(
        is_empty, sampling=(_CELL_SIZE, _CELL_SIZE * priors.per_ln_distance)
    )
    return gaps.astype(np.float32).astype(float)

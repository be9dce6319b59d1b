"""The magnitudes and distances that a model covers: those of its pool and records, or of its recipe."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from seismocombo.candidates import Candidate, Pool
from seismocombo.candidates.candidate import Range
from seismocombo.core.tectonics import parse_setting

# Ranges are rounded outward to multiples of these steps.
_MAGNITUDE_STEP, _DISTANCE_STEP_KM = 0.5, 10.0
_MIN_DECLARED_MAGNITUDE, _MAX_DECLARED_DISTANCE_KM = 0.0, 1000.0


@dataclass(frozen=True)
class Coverage:
    """A range of moment `magnitudes`, and one of `distances` in km."""

    magnitudes: Range
    distances: Range

    def extend_to(self, magnitudes: Range, distances: Range) -> Self:
        """Return the coverage that also contains `magnitudes` and `distances`, rounded outward."""
        return type(self)(
            _merge_ranges(self.magnitudes, magnitudes, _MAGNITUDE_STEP),
            _merge_ranges(self.distances, distances, _DISTANCE_STEP_KM),
        )


# The ranges in which hazard studies evaluate any model, whatever its authors declare.
CRUSTAL_COVERAGE, _SUBDUCTION_COVERAGE = (
    Coverage((4.0, 8.5), (0.0, 500.0)),
    Coverage((4.0, 9.5), (0.0, 500.0)),
)
# A pool that ends at or below this magnitude is for small earthquakes. The ranges are from Atkinson (2015).
_SMALL_EVENT_COVERAGE = Coverage((3.0, 6.0), (0.0, 40.0))


def compute_pool_coverage(pool: Pool, region: str | None) -> Coverage:
    """Return the ranges in which `pool` is used in `region`, and in which its candidates are compared."""
    default_coverage = _get_default_coverage(region)
    magnitudes, (_, max_distance) = _compute_declared_ranges(pool, default_coverage)
    if magnitudes[1] > _SMALL_EVENT_COVERAGE.magnitudes[1]:
        return default_coverage
    return Coverage(_merge_ranges(magnitudes, magnitudes, _MAGNITUDE_STEP), (0.0, max_distance))


def compute_coverage(
    records: pd.DataFrame, pool: Pool, region: str | None, magnitudes: Range | None, distances: Range | None
) -> Coverage:
    """Return the stated `magnitudes` and `distances`. One that is None spans both `pool` and `records`."""
    recorded = ((records[name].min(), records[name].max()) for name in ("mag", "rjb"))
    coverage = (
        compute_pool_coverage(pool, region)
        .extend_to(*_compute_declared_ranges(pool, _get_default_coverage(region)))
        .extend_to(*recorded)
    )
    return Coverage(magnitudes or coverage.magnitudes, distances or coverage.distances)


def _get_default_coverage(region: str | None) -> Coverage:
    return CRUSTAL_COVERAGE if parse_setting(region) == "crust" else _SUBDUCTION_COVERAGE


def _compute_declared_ranges(pool: Pool, default_coverage: Coverage) -> tuple[Range, Range]:
    """Return the median of each end of the magnitude and distance ranges that `pool` declares.

    A candidate that declares none has those of `default_coverage`, or of small earthquakes if it is for them.
    """

    def get_ranges(candidate: Candidate) -> tuple[Range, Range]:
        """Return the magnitude and distance ranges of `candidate`."""
        fallback = (
            _SMALL_EVENT_COVERAGE
            if re.search("induced|geotherm", candidate.tectonic_region or "", re.I)
            else default_coverage
        )
        return (
            candidate.magnitude_range or fallback.magnitudes,
            candidate.distance_range or fallback.distances,
        )

    (min_magnitude, max_magnitude), (min_distance, max_distance) = np.median(
        [get_ranges(candidate) for candidate in pool], axis=0
    )
    # A range may be open at either end.
    return (
        (
            float(max(min_magnitude, _MIN_DECLARED_MAGNITUDE)),
            float(min(max_magnitude, default_coverage.magnitudes[1])),
        ),
        (float(max(min_distance, 0.0)), float(min(max_distance, _MAX_DECLARED_DISTANCE_KM))),
    )


def _merge_ranges(first: Range, second: Range, step: float) -> Range:
    """Return the smallest range that contains `first` and `second` and ends at multiples of `step`."""
    low, high = min(first[0], second[0]), max(first[1], second[1])
    return float(step * np.floor(low / step)), float(step * np.ceil(high / step))

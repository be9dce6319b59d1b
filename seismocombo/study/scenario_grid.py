"""A grid of the scenarios that hazard studies use, including those far from the records."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd

from seismocombo.candidates import Pool
from seismocombo.candidates.candidate import Range
from seismocombo.core.arrays import Bools, Floats, Ints, Scenarios
from seismocombo.core.tectonics import parse_setting
from seismocombo.model.scenarios import compute_typical_location, extract_arrays
from seismocombo.records import complete_scenarios
from seismocombo.study.coverage import CRUSTAL_COVERAGE, Coverage, compute_coverage, compute_pool_coverage

# The spacing is finer below the range of tectonic models, since adjustments there can be many ln units.
_MAGNITUDES = np.append(np.arange(-5.0, 3.0, 0.125), np.arange(3.0, 10.0, 0.25))
_DISTANCES = np.append(
    [0, 1.5, 3, 5, 7, 10, 14, 19, 25, 33, 43, 56, 72, 92, 120, 155, 200, 250, 315, 400, 500], [700, 1000]
)
# Cases of Vs30, rake and hypocentral depth, paired so that a few include every extreme. Distance is Rjb.
_VS30 = (150, 220, 400, 760, 1100, 1500)
_RAKES_AND_DEPTHS = {
    "crust": ((90, -90, 0, 90, -90, 0), (15, 8, 5, 7, 18, 12)),
    "interface": ((90,) * 6, (35, 20, 15, 40, 30, 20)),
    "slab": ((-90,) * 6, (100, 50, 45, 120, 80, 70)),
}
# Records shallower than all of those add these cases: a Vs30, and a fraction of the records' depth.
_MIN_REGULAR_DEPTH, _SHALLOW_CASES = 5.0, ((220, 1.0), (760, 1.0), (1100, 0.5))
_SMALL_RUPTURE_MAGNITUDE = 5.0
# Cases that give only magnitude, one distance and Vs30. Their derived depth varies along the grid.
_MINIMAL_CASES = (("rjb", 150), ("rjb", 760), ("rrup", 150), ("rrup", 400), ("rrup", 1500))


def find_pool_tectonic_region(pool: Pool) -> str | None:
    """Return the most frequent `tectonic_region` in `pool`, or None if no candidate has one."""
    regions = Counter(candidate.tectonic_region for candidate in pool if candidate.tectonic_region)
    return regions.most_common(1)[0][0] if regions else None


@dataclass(frozen=True)
class Grid:
    """Scenarios that span `coverage`, in the order of `shape`: (site and source case, magnitude, distance).

    Candidates are compared only at `comparison_indices`, so that a few small, shallow or distant records
    change neither their weights nor their components. `distances` are the nodes in km: Rjb or Rrup, by case.
    """

    scenarios: Scenarios
    shape: tuple[int, int, int]
    coverage: Coverage
    comparison_indices: Ints
    distances: Floats


def build_grid(
    records: pd.DataFrame,
    pool: Pool,
    required: frozenset[str],
    magnitudes: Range | None = None,
    distances: Range | None = None,
) -> Grid:
    """Build the grid for `records` and `pool`, with the `required` columns.

    A column that cannot be derived has the records' typical value throughout. `magnitudes` and `distances`
    override the coverage.
    """
    region, typical_values = find_pool_tectonic_region(pool), compute_typical_location(records, required)
    coverage = compute_coverage(records, pool, region, magnitudes, distances)
    # Depth matters most if the adjustment tapers off at magnitudes whose ruptures are still small.
    depth_quantile = 0.25 if records["mag"].max() < _SMALL_RUPTURE_MAGNITUDE else 0.5
    depth = float(np.clip(np.rint(records["hypo_depth"].quantile(depth_quantile)), 1, _MIN_REGULAR_DEPTH))
    grid = _build_cached_grid(
        region, required.difference(typical_values), coverage, compute_pool_coverage(pool, region), depth
    )
    constant = {name: np.full(len(grid.scenarios["mag"]), value) for name, value in typical_values.items()}
    return replace(grid, scenarios={**grid.scenarios, **constant})


@lru_cache(maxsize=32)
def _build_cached_grid(
    region: str | None, required: frozenset[str], coverage: Coverage, pool_coverage: Coverage, depth: float
) -> Grid:
    """Build the grid over `coverage` for `region`. A small `depth` (km) adds the shallow cases."""
    sources = zip(_VS30, *_RAKES_AND_DEPTHS[parse_setting(region)], strict=True)
    cases = [
        *(
            ("rjb", {"vs30": vs30, "rake": rake, "hypo_depth": hypo_depth})
            for vs30, rake, hypo_depth in sources
        ),
        *((distance, {"vs30": vs30}) for distance, vs30 in _MINIMAL_CASES),
    ]
    shallow_cases = [
        ("rjb", {"vs30": vs30, "hypo_depth": fraction * depth})
        for vs30, fraction in _SHALLOW_CASES
        if depth < _MIN_REGULAR_DEPTH
    ]
    regular_magnitudes = _select_nodes(_MAGNITUDES, *coverage.magnitudes)
    # A short last step constrains the slope at the maximum magnitude itself, and not only its mean below.
    magnitudes = np.insert(
        regular_magnitudes,
        -1,
        regular_magnitudes[-1] - (regular_magnitudes[-1] - regular_magnitudes[-2]) / 10,
    )
    # An adjustment tapers off beyond the farthest record, where a job may have sources at any coverage.
    distances = _select_nodes(_DISTANCES, 0.0, max(coverage.distances[1], CRUSTAL_COVERAGE.distances[1]))
    mag, km = (axis.ravel() for axis in np.meshgrid(magnitudes, distances, indexing="ij"))
    table = pd.concat(
        [pd.DataFrame({"mag": mag, name: km, **case}, dtype=float) for name, case in cases + shallow_cases]
    )
    scenarios = extract_arrays(complete_scenarios(table.reset_index(drop=True), required, region), required)
    is_compared = _is_in_overlap(mag, coverage.magnitudes, pool_coverage.magnitudes) & _is_in_overlap(
        km, (0.0, coverage.distances[1]), pool_coverage.distances
    )
    is_compared &= np.isin(mag, regular_magnitudes)
    shape = len(cases + shallow_cases), len(magnitudes), len(distances)
    return Grid(scenarios, shape, coverage, np.flatnonzero(np.tile(is_compared, len(cases))), distances)


def _select_nodes(nodes: Floats, low: float, high: float) -> Floats:
    """Return `low`, the `nodes` strictly between `low` and `high`, and `high`."""
    return np.array([low, *nodes[(nodes > low) & (nodes < high)], high])


def _is_in_overlap(values: Floats, model_range: Range, pool_range: Range) -> Bools:
    """Mark the `values` in both `model_range` and `pool_range`; in the first if they hardly overlap."""
    low, high = max(model_range[0], pool_range[0]), min(model_range[1], pool_range[1])
    if high - low < min(model_range[1] - model_range[0], pool_range[1] - pool_range[0]) / 5:
        low, high = model_range
    return (values >= low) & (values <= high)

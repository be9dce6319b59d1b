"""Evaluate one candidate on a table, in the largest batches that it computes correctly."""

from collections.abc import Sequence

import numpy as np

from seismocombo.candidates.candidate import Candidate
from seismocombo.core.arrays import Floats, Scenarios
from seismocombo.core.basin import BASIN_DEPTH_ESTIMATORS
from seismocombo.core.columns import DISTANCES

_RUPTURE_COLUMNS = ("mag", "rake", "dip", "hypo_depth", "ztor", "width", "hypo_lon", "hypo_lat")
# Larger batches exceed the CPU cache and run slower.
_MAX_ROWS_PER_CALL = 32_768


def compute_values(candidate: Candidate, scenarios: Scenarios, imts: Sequence[str]) -> Floats:
    """Return the raw ln median, sigma, tau and phi of `candidate` at `scenarios`, shaped (4, imt, row)."""
    out = np.zeros((4, len(imts), len(scenarios["mag"])))
    compute_values_into(out, candidate, scenarios, imts)
    return out


def compute_values_into(out: Floats, candidate: Candidate, scenarios: Scenarios, imts: Sequence[str]) -> None:
    """Write the result of `compute_values` into `out`, which must hold zeros."""
    columns = {name: scenarios[name] for name in sorted(candidate.requires)}
    if candidate.min_distance:
        for name in columns.keys() & DISTANCES:
            columns[name] = np.maximum(columns[name], candidate.min_distance)
    for name in () if candidate.estimates_basin else columns.keys() & BASIN_DEPTH_ESTIMATORS:
        if (is_unknown := columns[name] < 0).any():
            columns[name] = np.where(
                is_unknown, BASIN_DEPTH_ESTIMATORS[name](scenarios["vs30"]), columns[name]
            )
    # Relations evaluate both sides of their conditionals, so ignore warnings. Callers validate the results.
    with np.errstate(all="ignore"):
        if candidate.batch == "table":
            for start in range(0, out.shape[-1], _MAX_ROWS_PER_CALL):
                rows = slice(start, start + _MAX_ROWS_PER_CALL)
                candidate.relation.compute(
                    {name: values[rows] for name, values in columns.items()}, imts, out[..., rows]
                )
        else:
            shared = [name for name in columns if candidate.batch == "row" or name in _RUPTURE_COLUMNS]
            _compute_by_group(out, candidate, columns, imts, shared)


def _compute_by_group(
    out: Floats, candidate: Candidate, columns: Scenarios, imts: Sequence[str], shared: list[str]
) -> None:
    """Call the relation once per group of rows with equal `shared` columns, which are passed as scalars."""
    keys = np.array([columns[name] for name in shared])
    order = np.lexsort(keys)
    for rows in np.split(order, np.flatnonzero(np.diff(keys[:, order]).any(axis=0)) + 1):
        group = {
            name: values[rows[0]].item() if name in shared else values[rows]
            for name, values in columns.items()
        }
        group_out = np.zeros((4, len(imts), len(rows)))
        candidate.relation.compute(group, imts, group_out)
        out[..., rows] = group_out

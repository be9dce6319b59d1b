"""Interpolate and extrapolate tabulated relations in period, magnitude and distance."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from seismocombo.core.arrays import Floats, Ints
from seismocombo.core.imts import get_period


def interpolate_period(imt: str, listed_imts: Sequence[str], evaluate: Callable[[str], Floats]) -> Floats:
    """Return `evaluate(imt)` if `imt` is in `listed_imts`, else interpolate linearly in ln period."""
    if imt in listed_imts:
        return evaluate(imt)
    period = get_period(imt) or 0.0
    by_period = {listed_period: name for name in listed_imts if (listed_period := get_period(name))}
    below = max(listed_period for listed_period in by_period if listed_period < period)
    above = min(listed_period for listed_period in by_period if listed_period > period)
    fraction = math.log(period / below) / math.log(above / below)
    return (1 - fraction) * evaluate(by_period[below]) + fraction * evaluate(by_period[above])


def evaluate_or_interpolate(
    imt: str, listed_imts: Sequence[str], evaluate: Callable[[str], Floats]
) -> Floats:
    """Return `evaluate(imt)` or, if that raises, interpolate between `listed_imts`."""
    try:
        return evaluate(imt)
    except Exception:  # Relations reject a period with any exception type.
        if not listed_imts or imt in listed_imts:
            raise
        return interpolate_period(imt, listed_imts, evaluate)


def compute_log_distance(distance: ArrayLike) -> Floats:
    """Return asinh of `distance` (km), the tables' scale: about ln(2R) beyond a few km, and finite at 0."""
    return np.arcsinh(np.asarray(distance, dtype=np.float64))


def interpolate_bilinear(
    grid: Floats, rows: Floats, columns: Floats, at_row: Floats, at_column: Floats
) -> Floats:
    """Interpolate `grid` (..., row, column) at (`at_row`, `at_column`), extrapolating its edge cells."""
    (i, row_fraction), (j, column_fraction) = (
        _find_intervals(rows, at_row),
        _find_intervals(columns, at_column),
    )
    upper = grid[..., i, j] * (1 - column_fraction) + grid[..., i, j + 1] * column_fraction
    lower = grid[..., i + 1, j] * (1 - column_fraction) + grid[..., i + 1, j + 1] * column_fraction
    return upper * (1 - row_fraction) + lower * row_fraction


def _find_intervals(nodes: Floats, points: Floats) -> tuple[Ints, Floats]:
    """Return each of `points`' interval in `nodes`, and its fractional position there, unclipped."""
    index = np.clip(np.searchsorted(nodes, points) - 1, 0, len(nodes) - 2)
    return index, (points - nodes[index]) / (nodes[index + 1] - nodes[index])

"""A relation tabulated in magnitude and one distance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from seismocombo.candidates.candidate import Columns
from seismocombo.candidates.interpolation import (
    compute_log_distance,
    interpolate_bilinear,
    interpolate_period,
)
from seismocombo.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class TableRelation:
    """A table whose `values` (imt, 4, magnitude, distance) are ln median, sigma, tau and phi; 0 if absent."""

    distance: str
    magnitudes: Floats
    distances: Floats
    imts: tuple[str, ...]
    values: Floats

    def __post_init__(self) -> None:
        axes = (self.magnitudes, self.distances)
        if self.values.shape != (len(self.imts), 4, *map(len, axes)) or not np.isfinite(self.values).all():
            raise ValueError("the table's values do not fill its axes")
        if not all(len(axis) > 1 and (np.diff(axis) > 0).all() for axis in axes):
            raise ValueError("the table's axes do not increase")

    @classmethod
    def from_spec(cls, spec: dict[str, Any]) -> "TableRelation":
        magnitudes, distances, values = (
            np.array(spec[key], float) for key in ("magnitudes", "distances", "values")
        )
        return cls(str(spec["distance"]), magnitudes, distances, tuple(spec["imts"]), values)

    def to_spec(self) -> dict[str, Any]:
        arrays = {"magnitudes": self.magnitudes, "distances": self.distances, "values": self.values}
        lists = {name: array.tolist() for name, array in arrays.items()}
        return {"kind": "table", "distance": self.distance, "imts": list(self.imts), **lists}

    def compute(self, columns: Columns, imts: Sequence[str], out: Floats) -> None:
        """Fill `out` (4, imt, row) by interpolating in magnitude, log distance and ln period."""
        mag, distance = (
            np.atleast_1d(columns["mag"]),
            compute_log_distance(np.atleast_1d(columns[self.distance])),
        )
        evaluate = cache(lambda imt: self._interpolate(self.values[self.imts.index(imt)], mag, distance))
        for index, imt in enumerate(imts):
            out[:, index] = interpolate_period(imt, self.imts, evaluate)

    def _interpolate(self, grid: Floats, mag: Floats, log_distance: Floats) -> Floats:
        """Interpolate `grid` (4, magnitude, distance) at `mag` and `log_distance`.

        Outside the table the standard deviations are constant. The ln median continues its last slope, unless
        it would decrease with magnitude or increase with distance.
        """
        axes = self.magnitudes, compute_log_distance(self.distances)
        clipped_mag, clipped_distance = (
            np.clip(mag, *axes[0][[0, -1]]),
            np.clip(log_distance, *axes[1][[0, -1]]),
        )
        values = interpolate_bilinear(grid, *axes, clipped_mag, clipped_distance)
        edge_ln_median = values[0].copy()
        if (outward := np.sign(mag - clipped_mag)).any():
            change = interpolate_bilinear(grid[0], *axes, mag, clipped_distance) - edge_ln_median
            values[0] += outward * np.maximum(outward * change, 0.0)
        if (log_distance > clipped_distance).any():
            change = (
                interpolate_bilinear(grid[0], *axes, clipped_mag, np.maximum(log_distance, clipped_distance))
                - edge_ln_median
            )
            values[0] += np.minimum(change, 0.0)
        return values

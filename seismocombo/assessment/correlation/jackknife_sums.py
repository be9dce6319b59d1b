"""Jackknife intervals over groups of earthquakes and of stations, and a ranking of models that uses them."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Floats
from seismocombo.stats.sampling.jackknife import compute_jackknife_margin

GROUP_COUNT = 16
_CONFIDENCE_LEVEL = 0.9


class Standing(StrEnum):
    """How a correlation model compares with the one that fits best. The values appear in tables."""

    FAVOURED = "favoured"
    NOT_RULED_OUT = "not ruled out"
    CLEARLY_WORSE = "clearly worse"


@dataclass(frozen=True)
class JackknifeSums:
    """Sufficient statistics for a delete-a-group jackknife.

    Attributes:
        values: Sums (replicate, ...). Replicate 0 has all the data; each other omits one non-empty group.
        event_group_count: The number of replicates that omit earthquakes. The later ones omit stations.
    """

    values: Floats
    event_group_count: int

    @classmethod
    def from_groups(cls, total: Floats, by_events: Floats, by_stations: Floats) -> Self:
        """Subtract from `total` each group's contribution in `by_events` and `by_stations` (group, ...).

        A grouping with only one non-empty group gives no replicates.
        """
        omitted = [sums[sums.reshape(len(sums), -1).any(axis=1)] for sums in (by_events, by_stations)]
        omitted = [sums if len(sums) > 1 else sums[:0] for sums in omitted]
        return cls(np.concatenate([total[None], total - omitted[0], total - omitted[1]]), len(omitted[0]))

    def compute_margin(self, replicates: Floats) -> Floats:
        """Return the half-width of the 90% interval of a statistic, given its `replicates` (replicate, ...).

        The margins over earthquakes and over stations add in quadrature. It is NaN if there are neither.
        """
        margins = [
            compute_jackknife_margin(
                np.concatenate([replicates[:1], np.nan_to_num(grouping_replicates)]),
                np.isfinite(grouping_replicates),
                _CONFIDENCE_LEVEL,
            )
            for grouping_replicates in np.split(replicates[1:], [self.event_group_count])
            if len(grouping_replicates)
        ]
        return np.hypot.reduce(margins, axis=0) if margins else np.full(replicates.shape[1:], np.nan)


def rank_models_by_misfit(misfits: Mapping[str, Floats], sums: JackknifeSums) -> pd.DataFrame:
    """Return each `model` with its rms `misfit` and its `standing`, the best first.

    `misfits` has each model's mean squared misfit in every replicate of `sums`. A model is clearly worse if
    the 90% interval of its excess over the best excludes zero, as does that of every model that fits worse.
    """
    names = sorted(misfits, key=lambda name: misfits[name][0])
    squares = np.column_stack([misfits[name] for name in names])
    excess = squares - squares[:, :1]
    is_worse = np.logical_and.accumulate((excess[0] > sums.compute_margin(excess))[::-1])[::-1]
    standings = np.where(is_worse, Standing.CLEARLY_WORSE.value, Standing.NOT_RULED_OUT.value).tolist()
    return pd.DataFrame(
        {"model": names, "misfit": np.sqrt(squares[0]), "standing": [Standing.FAVOURED.value, *standings[1:]]}
    )

"""Groups of earthquakes that stay on one side of a split, since aftershocks are not independent."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Ints
from seismocombo.study.sequences import compute_origins
from seismocombo.study.study import Study


@dataclass(frozen=True)
class Blocks:
    """The group of each earthquake, and their `kind`: "sequence", "time block", "place" or "earthquake".

    Groups are numbered by their contents, the largest first, so that ids and row order have no effect.
    """

    groups: Ints
    kind: str

    def assign_folds(self, fold_count: int) -> Ints:
        """Return each earthquake's fold. Each group joins the smallest, which spreads magnitudes evenly."""
        fold_sizes, group_folds = np.zeros(fold_count), []
        for size in np.bincount(self.groups):
            group_folds.append(int(fold_sizes.argmin()))
            fold_sizes[group_folds[-1]] += size
        return np.array(group_folds)[self.groups]


def build_blocks(study: Study, fold_count: int) -> Blocks:
    """Group the earthquakes of `study` by sequence.

    A sequence with over half of the earthquakes is cut, in time or else along its principal axis, into
    blocks of the size of one of `fold_count` folds.
    """
    columns = pd.DataFrame({name: study.scenarios[name] for name in ("mag", "rrup")})
    events = columns.groupby(study.events).median().assign(records=np.bincount(study.events))
    epicentres, days = compute_origins(study.scenarios, study.events)
    has_epicentre, has_time = np.isfinite(epicentres[:, 0]), np.isfinite(days)
    if 2 * has_epicentre.sum() > len(events):
        groups, kind = study.sequences.copy(), "sequence"
    elif 2 * has_time.sum() > len(events):
        groups, kind = np.where(has_time, 0, 1 + np.arange(len(events))), "time block"
    else:
        groups, kind = np.arange(len(events)), "earthquake"
    largest = np.flatnonzero(groups == np.bincount(groups).argmax())
    if 2 * len(largest) > len(events) > 1:
        if has_time[largest].all():
            coordinate, kind = days[largest], "time block"
        else:
            centred = np.nan_to_num(epicentres[largest] - np.nanmean(epicentres[largest], axis=0))
            axis = np.linalg.svd(centred, full_matrices=False)[2][0]
            coordinate, kind = centred @ axis * np.sign(axis.sum()), "place"
        order = np.lexsort(
            [*(events[name].to_numpy()[largest] for name in ("rrup", "mag")), coordinate.round(6)]
        )
        block_count = max(round(fold_count * len(largest) / len(events)), 2)
        groups[largest[order]] = groups.max() + 1 + np.arange(len(largest)) * block_count // len(largest)
    summary = events.groupby(groups).agg(
        size=("mag", "size"), mag=("mag", "max"), records=("records", "sum"), rrup=("rrup", "max")
    )
    ranked = summary.sort_values(list(summary.columns), ascending=False).index
    return Blocks(ranked.get_indexer(groups), kind)

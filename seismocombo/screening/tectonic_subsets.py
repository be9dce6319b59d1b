"""The split of a table of several tectonic settings, and of its candidates, by setting."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from seismocombo.candidates import Pool, PoolLike
from seismocombo.candidates.loading import load_setting_candidates
from seismocombo.core.arrays import Ints
from seismocombo.core.columns import IDENTIFIERS
from seismocombo.core.errors import InputError
from seismocombo.core.history import History
from seismocombo.core.tectonics import REGIONS
from seismocombo.records import recorded_imts
from seismocombo.records.provenance import attach_steps, list_steps
from seismocombo.screening.admission import report_unfitted_imts, select_default_imts
from seismocombo.screening.default_pools import load_default_pool
from seismocombo.screening.station_id_collisions import resolve_station_id_collisions
from seismocombo.screening.tectonic_region import (
    MAX_EXCLUDED_FRACTION,
    find_candidate_region,
    find_stated_region,
)


@dataclass(frozen=True, eq=False)
class SettingSubset:
    """The `records` of one `setting`, their `row_indices` in the whole table, and the setting's `pool`."""

    setting: str
    records: pd.DataFrame
    row_indices: Ints
    pool: Pool

    @property
    def names(self) -> set[str]:
        """The names of its candidates, and the ids of its earthquakes and stations."""
        ids = (self.records[column].dropna().unique() for column in IDENTIFIERS if column in self.records)
        return {candidate.name for candidate in self.pool}.union(*ids)


def split_by_setting(
    records: pd.DataFrame, requested_pool: PoolLike | None, imts: Sequence[str] | None = None
) -> list[SettingSubset]:
    """Split `records` and `requested_pool` by tectonic setting.

    A setting without candidates gets its default pool for `imts`. The list is empty if the table is to be
    fitted as one setting: it states only one, or `requested_pool` serves none of them, or serves only one and
    few records are of others.
    """
    if find_stated_region(records) is None or records["tectonic_region"].nunique() < 2:
        return []

    settings = [setting for setting in REGIONS if records["tectonic_region"].eq(setting).any()]
    loaded = {setting: load_setting_candidates(requested_pool or (), setting) for setting in settings}
    pools = {
        setting: tuple(candidate for candidate in pool if find_candidate_region(candidate) == setting)
        for setting, pool in loaded.items()
    }
    pool = sum(loaded.values(), ())
    served = [setting for setting in settings if pools[setting]]
    is_unserved = ~records["tectonic_region"].isin(served) & records["tectonic_region"].notna()
    if requested_pool is not None and (
        not served or (len(served) == 1 and is_unserved.mean() <= MAX_EXCLUDED_FRACTION)
    ):
        return []
    if unmatched := [
        candidate.name for candidate in pool if find_candidate_region(candidate) not in settings
    ]:
        raise InputError(
            "{candidate} is for none of the records' settings ({settings}). Leave it out or, if it is your "
            "own relation, state its tectonic_region.",
            code="candidate_without_setting",
            candidate=unmatched[0],
            settings=", ".join(settings),
        )
    steps = list_steps(records)
    records = resolve_station_id_collisions(records)
    history = History.from_table(records)
    record_settings = _resolve_record_settings(records, history)
    subsets = []
    for setting in settings:
        rows = np.flatnonzero(record_settings.eq(setting).fillna(False))
        subset_history = replace(history, events=[*history.events])
        subset_history.add(
            "selected", len(rows), "records are {setting} records", code="setting_subset", setting=setting
        )
        table = attach_steps(
            records.assign(tectonic_region=record_settings).iloc[rows], steps, subset_history
        )
        setting_pool = pools[setting] or load_default_pool(records, setting, imts)
        if imts is None:
            table = report_unfitted_imts(table, select_default_imts(recorded_imts(table), setting_pool))
        subsets.append(SettingSubset(setting, table, rows, setting_pool))
    return subsets


def _resolve_record_settings(records: pd.DataFrame, history: History) -> pd.Series:
    """Return the setting of each of `records`: its own, or else that of its earthquake.

    An earthquake with two settings is an error. `history` counts the inherited and the missing ones.
    """
    stated = records["tectonic_region"]
    by_event = stated.groupby(records["event_id"])
    if len(conflicting := by_event.nunique().loc[lambda counts: counts > 1]):
        raise InputError(
            "{source} puts earthquake {event_id} in more than one tectonic_region. Correct it, or give each "
            "earthquake its own event_id.",
            code="conflicting_event_regions",
            source=history.source,
            event_id=conflicting.index[0],
        )
    settings = stated.fillna(by_event.transform("first"))
    if settings.isna().mean() > MAX_EXCLUDED_FRACTION:
        raise InputError(
            "{source} has several tectonic settings, but {missing_count:,} of its {record_count:,} records "
            "name none. Fill in their tectonic_region, or state it with --fill tectonic_region=crust.",
            code="missing_tectonic_region",
            source=history.source,
            missing_count=int(settings.isna().sum()),
            record_count=len(records),
        )
    history.add_rows(
        "assumed",
        stated.isna() & settings.notna(),
        "records have their earthquake's tectonic_region",
        code="region_from_event",
    )
    history.add_rows(
        "dropped",
        settings.isna(),
        "records have no tectonic_region, in a table of several",
        code="missing_tectonic_region",
    )
    return settings

"""Remove duplicates: identical rows, reprocessed copies of a record, and one earthquake under two ids."""

from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Bools
from seismocombo.core.columns import CANDIDATE_COLUMNS
from seismocombo.core.history import History
from seismocombo.core.io.cells import Cells
from seismocombo.core.messages import Message, join_names
from seismocombo.records.quality.event_matching import (
    MAX_SENSORS_PER_SITE,
    RecordArrays,
    find_primary_events,
    rank_ids,
)
from seismocombo.records.quality.flags import KEPT_DESPITE_COLUMN

# The largest difference in ln amplitude between duplicates. Reprocessing changes a few per cent, and another
# earthquake some tens.
_MAX_DUPLICATE_DIFFERENCE = 0.15
# The same for two station ids of one table at one location, which may be two instruments.
_MAX_COLOCATED_DIFFERENCE = 0.05
# Real networks have instruments that agree so closely in up to 0.6% of their records. Beyond this share of
# a table, such records are copies.
_MAX_COLOCATED_SHARE = 0.03


def find_identical_rows(frame: pd.DataFrame) -> Bools:
    """Return a mask of the rows of `frame` that are identical to an earlier row.

    For speed, each column is compared only among the rows that agree in all earlier columns.
    """
    rows, groups = np.arange(len(frame)), np.zeros(len(frame), np.int64)
    # Identical rows have equal checksums over a few float columns, and in most tables no two rows do.
    float_indices = [index for index, dtype in enumerate(frame.dtypes) if dtype == np.float64]
    checksums = sum(
        np.nan_to_num(frame.iloc[:, index].to_numpy(), posinf=0, neginf=0) * np.sqrt(index + 2)
        for index in float_indices[:: 1 + len(float_indices) // 4]
    )
    if float_indices and np.diff(np.sort(checksums)).all():
        return np.zeros(len(frame), bool)
    for index in range(frame.shape[1]):
        column = frame.iloc[:, index].iloc[rows]
        codes, distinct = pd.factorize(
            column.astype(str) if column.dtype == object else column, use_na_sentinel=False
        )
        groups = pd.factorize(groups * len(distinct) + codes)[0]
        has_match = np.bincount(groups)[groups] > 1
        rows, groups = rows[has_match], groups[has_match]
        if not len(rows):
            break
    is_identical = np.zeros(len(frame), bool)
    is_identical[rows] = pd.Index(groups).duplicated()
    return is_identical


def drop_identical_rows(cells: Cells, history: History) -> Cells:
    """Drop and count the rows of `cells` that are identical to an earlier row."""
    is_identical = find_identical_rows(cells.frame)
    history.add_rows(
        "dropped", is_identical, "rows are identical to an earlier row in every column", code="identical_rows"
    )
    return Cells(cells.frame[~is_identical], cells.source) if is_identical.any() else cells


def deduplicate_records(
    table: pd.DataFrame, history: History, source_indices: Any = 0, *, is_first_read: bool
) -> pd.DataFrame:
    """Give each earthquake of `table` one id, and keep the most complete of each record's duplicates.

    `source_indices` is each row's source, or 0 for a single source. If `is_first_read`, rows that share an
    event and station but are not duplicates are logged too.
    """
    records = RecordArrays(table, source_indices)
    if not records.amplitudes or "mag" not in table or (records.events < 0).any():
        return table
    primary_events = find_primary_events(records)
    events = primary_events[records.events]
    is_merged = events != records.events
    if is_merged.any():
        table = _merge_duplicate_events(records, primary_events, history)
    # An entry is one event id in one source. Entries may differ in hypocentre and in station names.
    entries = records.events * (records.sources.max() + 1) + records.sources
    is_eligible = table.get(KEPT_DESPITE_COLUMN, pd.Series(np.nan, table.index)).isna().to_numpy()
    is_duplicate = _find_duplicates(records, events, records.stations, entries, is_eligible)
    if records.sites is not records.stations:
        is_duplicate |= _find_duplicates(records, events, records.sites, entries, is_eligible & ~is_duplicate)
    is_duplicate |= _find_exact_copies(records, events, is_eligible & ~is_duplicate)
    history.add_rows(
        "dropped", is_duplicate, "rows repeat another record with small differences", code="duplicate_record"
    )
    if is_first_read:
        has_station = ~is_duplicate & (records.stations >= 0)
        keys = np.sort(events[has_station] * (records.stations.max() + 1) + records.stations[has_station])
        history.add_rows(
            "repeated",
            np.diff(keys) == 0,
            "rows repeat an event and station with other values; kept",
            code="same_event_and_station",
        )
    if not is_merged.any():
        return table[~is_duplicate] if is_duplicate.any() else table
    table = history.drop_rows(table, is_duplicate)
    # A merged earthquake may now match a third entry. Iterate, so that a second read changes nothing.
    return deduplicate_records(
        table.assign(derived=history.build_derived_column(table)), history, is_first_read=False
    )


def _sort_by_precedence(records: RecordArrays, events: Any, rows: Any) -> Any:
    """Sort `rows` so that of any duplicates, the one to keep is first. The table's order has no effect.

    That is the most complete, of the earliest source, and of the entry whose id `events` gives it.
    """
    amplitudes = np.array([values[rows] for values in records.amplitudes])
    station_ranks = np.append(rank_ids(records.station_ids), len(records.station_ids))
    keys = (
        np.isnan(amplitudes).sum(axis=0),
        records.sources[rows],
        (events != records.events)[rows],
        station_ranks[records.stations[rows]],
        rank_ids(records.event_ids)[records.events[rows]],
        np.nansum(amplitudes, axis=0),
        records.rrup[rows],
    )
    return rows[np.lexsort(keys[::-1])]


def _find_exact_copies(records: RecordArrays, events: Any, is_eligible: Bools) -> Bools:
    """Return a mask of the rows that have another's scenario and amplitudes, whatever their ids.

    Only rows of `is_eligible` are compared. Amplitudes of two significant digits may be equal by chance.
    """
    is_copy = np.zeros(len(events), bool)
    amplitudes = reduce(np.fmax, records.amplitudes)
    rows = np.flatnonzero(is_eligible & (amplitudes > 0))
    # Copies have equal checksums. In a large table, amplitudes alone are often equal by chance.
    checksums = amplitudes[rows] + np.pi * np.nan_to_num(records.get_column("rrup")[rows])
    if np.diff(np.sort(checksums)).all():
        return is_copy
    rows = rows[pd.Index(checksums).duplicated(keep=False)]
    two_digits = amplitudes[rows] / 10 ** np.floor(np.log10(amplitudes[rows]) - 1)
    rows = _sort_by_precedence(records, events, rows[np.abs(two_digits - two_digits.round()) > 1e-6])
    predictors = records.table.filter(CANDIDATE_COLUMNS).iloc[rows]
    amplitude_columns = {
        f"amplitude_{index}": values[rows] for index, values in enumerate(records.amplitudes)
    }
    is_copy[rows] = predictors.assign(**amplitude_columns).duplicated()
    return is_copy


def _find_duplicates(
    records: RecordArrays, events: Any, sites: Any, entries: Any, is_eligible: Bools
) -> Bools:
    """Return a mask of the rows that duplicate a row of their event and site that takes precedence.

    `events`, `sites` and `entries` hold an index for each row; only rows of `is_eligible` are compared.
    """
    rows = np.flatnonzero(is_eligible & (sites >= 0))
    all_keys, is_duplicate = events * (sites.max() + 1) + sites, np.zeros(len(events), bool)
    sorted_keys = np.sort(all_keys[rows])
    shared_keys = sorted_keys[1:][np.diff(sorted_keys) == 0]
    if not len(shared_keys):
        return is_duplicate
    rows = _sort_by_precedence(records, events, rows[pd.Index(all_keys[rows]).isin(shared_keys)])
    rows = rows[np.argsort(all_keys[rows], kind="stable")]
    is_colocated = np.zeros(len(events), bool)
    # Each iteration compares the remaining rows with the first of their group.
    for _ in range(MAX_SENSORS_PER_SITE):
        is_first = np.diff(all_keys[rows], prepend=-1) != 0
        references, others = rows[is_first][np.cumsum(is_first) - 1][~is_first], rows[~is_first]
        if not len(others):
            break
        is_other_entry, stations = (
            entries[references] != entries[others],
            records.stations[[references, others]],
        )
        is_other_instrument = ~is_other_entry & (stations[0] != stations[1]) & (stations >= 0).all(axis=0)
        tolerances = np.where(is_other_instrument, _MAX_COLOCATED_DIFFERENCE, _MAX_DUPLICATE_DIFFERENCE)
        is_same = records.compute_difference(references, others) <= tolerances
        is_same &= is_other_entry | records.is_same_distance(references, others, 2.0)
        # Sites of several sources are 1 km wide, and may hold an array.
        is_same &= ~is_other_instrument | (
            np.abs(records.locations[references] - records.locations[others]) < 2e-4
        )
        is_duplicate[others[is_same & ~is_other_instrument]] = True
        is_colocated[others[is_same & is_other_instrument]] = True
        rows = others[~is_same]
    return is_duplicate | is_colocated if is_colocated.mean() > _MAX_COLOCATED_SHARE else is_duplicate


def _merge_duplicate_events(records: RecordArrays, primary_events: Any, history: History) -> pd.DataFrame:
    """Give each duplicate event the id, magnitude and time of its entry in `primary_events`.

    Each row keeps its hypocentre, to which its distances refer.
    """
    table, ids = records.table, records.event_ids
    duplicates = np.flatnonzero(primary_events != np.arange(len(primary_events)))
    history.add(
        "merged",
        len(duplicates),
        "earthquakes are listed under two ids, and count once: {pairs}",
        code="duplicate_event",
        pairs=join_names([f"{ids[event]} as {ids[primary_events[event]]}" for event in duplicates], 5, 100),
    )
    is_merged = np.isin(records.events, duplicates)
    primary_rows = np.where(
        is_merged, records.find_first_rows()[primary_events[records.events]], np.arange(len(table))
    )
    updates = (
        table.filter(["event_id", "event_time", "mag", "mag_type"]).iloc[primary_rows].set_axis(table.index)
    )
    updates = updates.where(updates.notna(), table[updates.columns.drop("mag_type", errors="ignore")])
    method = Message("is that of the same earthquake's other entry", code="from_primary_event")
    history.mark_derived("event_id", is_merged, method)
    history.mark_derived("mag", is_merged & (updates["mag"] != table["mag"]).to_numpy(), method)
    return table.assign(**updates)

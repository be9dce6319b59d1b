"""Merge tables of records, keeping distinct the earthquakes and stations that share an id."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from seismocombo.core.history import History
from seismocombo.records.completion import order_columns
from seismocombo.records.mapping.magnitudes import MOMENT_MAGNITUDE
from seismocombo.records.stated_units import merge_stated_units

_STATION_TOLERANCE = 0.02  # degrees
_EPICENTRE_TOLERANCE = 0.3  # degrees
_MAGNITUDE_TOLERANCE = 0.3


def merge_records(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate `tables`. An id that denotes different things is prefixed with its source's name."""
    names = [History.from_table(table).source for table in tables]
    stems = [Path(name).name.split(".")[0] for name in names]
    labels = [stem if stems.count(stem) == 1 else f"{stem}-{index + 1}" for index, stem in enumerate(stems)]
    statements = (History.from_table(table).provenance.get("stated_units", {}) for table in tables)
    history = History(" + ".join(names), provenance={"stated_units": merge_stated_units(statements)})
    for label, table in zip(labels, tables, strict=True):
        history.events += [
            event | {"detail": f"{event['detail']} [{label}]"} for event in History.from_table(table).events
        ]
    merged = pd.concat([_rename_unparsed_times(table) for table in tables], ignore_index=True)
    merged.attrs = {}
    if "mag_type" in merged:
        merged["mag_type"] = merged["mag_type"].fillna(MOMENT_MAGNITUDE)
    row_labels = pd.Series(labels).repeat([len(table) for table in tables]).reset_index(drop=True)
    for id_column, is_same in (("event_id", _is_same_event), ("station_id", _is_same_station)):
        colliding_ids = _find_colliding_ids(merged, row_labels, id_column, is_same)
        is_renamed = merged[id_column].isin(colliding_ids)
        if is_renamed.any():
            merged[id_column] = merged[id_column].mask(
                is_renamed, row_labels + ":" + merged[id_column].fillna("")
            )
        history.add(
            "renamed",
            len(colliding_ids),
            "values of {column} occur in several sources, and are prefixed with the source's name",
            code="id_collision",
            column=id_column,
        )
    return history.attach(order_columns(merged))


def _rename_unparsed_times(table: pd.DataFrame) -> pd.DataFrame:
    """Rename an `event_time` that is text, so that the merged column holds only times."""
    is_text = "event_time" in table and table["event_time"].dtype.kind != "M"
    return table.rename(columns={"event_time": "event_time_text"}) if is_text else table


def _find_colliding_ids(
    merged: pd.DataFrame,
    row_labels: pd.Series,
    id_column: str,
    is_same: Callable[[pd.DataFrame, str], pd.Series],
) -> pd.Index:
    """Return the values of `id_column` that occur under several `row_labels` and fail the test `is_same`."""
    is_first = ~pd.concat([merged[id_column], row_labels], axis="columns").duplicated()
    first_rows = merged[is_first & merged[id_column].notna()]
    shared_rows = first_rows[first_rows.duplicated(id_column, keep=False)]
    if not len(shared_rows):
        return pd.Index([])
    is_match = is_same(shared_rows, id_column)
    return is_match.index[~is_match]


def _compare_sources(
    rows: pd.DataFrame, id_column: str, tolerances: dict[str, object]
) -> tuple[pd.Series, pd.Series]:
    """Return for each id whether all its `rows` have the columns of `tolerances`, and whether they agree."""
    groups = rows.groupby(id_column)
    is_complete = is_consistent = groups.size() > 0
    for name, tolerance in tolerances.items():
        if name not in rows:
            return is_complete & False, is_complete & False
        is_complete = is_complete & (groups[name].count() == groups.size())
        is_consistent = is_consistent & is_complete & (groups[name].max() - groups[name].min() <= tolerance)
    return is_complete, is_consistent


def _is_same_event(rows: pd.DataFrame, id_column: str) -> pd.Series:
    """Return for each id whether its `rows` agree in magnitude, and in time or (without times) epicentre."""
    has_time, is_same_time = _compare_sources(rows, id_column, {"event_time": pd.Timedelta(days=1)})
    _, is_same_epicentre = _compare_sources(
        rows, id_column, dict.fromkeys(("hypo_lon", "hypo_lat"), _EPICENTRE_TOLERANCE)
    )
    _, is_same_mag = _compare_sources(rows, id_column, {"mag": _MAGNITUDE_TOLERANCE})
    return is_same_mag & (is_same_time | (is_same_epicentre & ~has_time))


def _is_same_station(rows: pd.DataFrame, id_column: str) -> pd.Series:
    """Return for each id whether its `rows` agree in location; without one, in Vs30 if it is not a number."""
    has_location, is_same_location = _compare_sources(
        rows, id_column, dict.fromkeys(("lon", "lat"), _STATION_TOLERANCE)
    )
    _, is_same_vs30 = _compare_sources(rows, id_column, {"vs30": 1.0})
    return is_same_location | (~has_location & is_same_vs30 & ~is_same_vs30.index.str.isdigit())

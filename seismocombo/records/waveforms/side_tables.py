"""Join side tables, which hold metadata of events, stations or records, to the measured records."""

from pathlib import PureWindowsPath

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Bools
from seismocombo.core.errors import InputError
from seismocombo.core.history import History
from seismocombo.core.io.cells import Cells
from seismocombo.records.mapping.column_map import ColumnMap, parse_intensity_column
from seismocombo.records.mapping.headers import Layout
from seismocombo.records.mapping.inference.reporting import log_inference, reject_ambiguities
from seismocombo.records.mapping.table_layout import infer_layout
from seismocombo.records.mapping.translation import assemble_event_time, translate_columns
from seismocombo.records.quality.flags import find_flagged_rows

# A recording that starts up to this long after an origin time can belong to that earthquake.
_MAX_START_DELAY = pd.Timedelta(minutes=3)


def join_side_table(
    records: pd.DataFrame, cells: Cells, user_map: ColumnMap, history: History
) -> tuple[pd.DataFrame, dict[str, Bools]]:
    """Add the values in `cells` to the `records` that they describe, overriding those of the file headers.

    Returns the joined records, and for each flag reason a mask of the records that the table flags.
    """
    layout, inference = infer_layout(cells, user_map, is_metadata=True)
    reject_ambiguities(inference, cells.source)
    log_inference(inference, cells, layout, history)
    metadata_matches = {
        column_name: match
        for column_name, match in layout.matches.items()
        if not parse_intensity_column(column_name)
    }
    side_table = translate_columns(
        cells, Layout(layout.format or ColumnMap(), metadata_matches), user_map, History(cells.source)
    )
    flags = find_flagged_rows(cells, side_table, layout.format or ColumnMap(), ColumnMap())
    side_table = assemble_event_time(side_table).drop(columns=["component", "derived"], errors="ignore")
    is_unique = ~side_table.duplicated().to_numpy()
    side_table = side_table[is_unique]
    row_indices, keys = _match_rows(records, side_table, cells.source)
    if (row_indices < 0).all():
        example = ", ".join(str(records[key].iloc[0]) for key in keys)
        raise InputError(
            "{source}: no {keys} matches a record, such as {example}. Correct it.",
            code="no_matching_rows",
            source=cells.source,
            keys=" and ".join(keys),
            example=example,
        )
    history.add_rows(
        "metadata",
        row_indices >= 0,
        "records take values from {source}",
        code="side_table_joined",
        source=cells.source,
    )
    history.add_rows(
        "missing",
        row_indices < 0,
        "records have no row in {source}",
        code="missing_side_table_row",
        source=cells.source,
    )
    key_columns = [key for key in keys if key != "event_time"]
    values = (
        side_table.drop(columns=key_columns)
        .reset_index(drop=True)
        .reindex(row_indices)
        .set_axis(records.index)
    )
    if "mag" in values and "mag_type" in records:
        records = records.assign(mag_type=records["mag_type"].mask(values["mag"].notna()))
    joined = records.assign(
        **{
            name: column.where(column.notna(), records[name]) if name in records else column
            for name, column in values.items()
        }
    )
    return joined, {
        reason: rows[is_unique][row_indices] & (row_indices >= 0) for reason, rows in flags.items()
    }


def _match_rows(records: pd.DataFrame, side_table: pd.DataFrame, source: str) -> tuple[np.ndarray, list[str]]:
    """Return the row of `side_table` for each of `records` (-1 if none), and the key columns used."""
    shared = [name for name in side_table if name in records and records[name].notna().any()]
    if "file" in side_table:
        row_by_key = _build_row_index(
            side_table["file"].map(_normalize_file_name, na_action="ignore"), source, "file"
        )
        names = (map(_normalize_file_name, files.split("|")) for files in records["file"])
        row_indices = (
            next(
                (
                    row_by_key[key]
                    for name in pair
                    for key in (name, name.rpartition(".")[0])
                    if key in row_by_key
                ),
                -1,
            )
            for pair in names
        )
        return np.fromiter(row_indices, int), ["file"]
    keys = (
        ["record_id"]
        if "record_id" in shared
        else [key for key in ("event_id", "station_id") if key in shared]
    )
    if "event_time" in side_table and "event_id" not in shared and side_table["event_time"].dtype.kind == "M":
        return _match_rows_by_time(records, side_table, keys, source), [
            *keys,
            *(["event_time"] if "event_time" in records else []),
        ]
    if not keys:
        raise InputError(
            "{source} cannot be matched to the records. Give it a file, station_id or event_id column.",
            code="missing_key_column",
            source=source,
        )
    row_by_key = _build_row_index(_join_keys(side_table, keys), source, " and ".join(keys))
    full_keys, short_keys = _join_keys(records, keys), _join_keys(records, keys, without_network=True)
    return np.array(
        [
            row_by_key.get(full_key, row_by_key.get(short_key, -1))
            for full_key, short_key in zip(full_keys, short_keys, strict=True)
        ]
    ), keys


def _match_rows_by_time(
    records: pd.DataFrame, side_table: pd.DataFrame, keys: list[str], source: str
) -> np.ndarray:
    """Match `records` that name no earthquake to the row whose origin time is in or just before them."""
    order = np.argsort(side_table["event_time"].to_numpy())
    origins, side_keys = (
        side_table["event_time"].to_numpy()[order],
        _join_keys(side_table, keys).to_numpy()[order],
    )
    first = np.searchsorted(origins, (records["start"] - _MAX_START_DELAY).to_numpy())
    last = np.searchsorted(origins, records["end"].to_numpy(), side="right")
    row_indices = np.full(len(records), -1)
    for row, record_keys in enumerate(
        zip(_join_keys(records, keys), _join_keys(records, keys, without_network=True), strict=True)
    ):
        matches = [order[index] for index in range(first[row], last[row]) if side_keys[index] in record_keys]
        if len(matches) > 1:
            raise InputError(
                "{source} has {event_count} earthquakes at the time of {file}. Give it a file column.",
                code="ambiguous_event_time",
                source=source,
                event_count=len(matches),
                file=records["file"].iloc[row],
            )
        row_indices[row] = matches[0] if matches and pd.notna(records["start"].iloc[row]) else -1
    return row_indices


def _normalize_file_name(name: str) -> str:
    return PureWindowsPath(name.strip()).name.lower()


def _join_keys(table: pd.DataFrame, keys: list[str], *, without_network: bool = False) -> pd.Series:
    """Concatenate the case-folded `keys` columns of `table`, optionally without stations' network codes."""
    joined = pd.Series("", table.index)
    for key in keys:
        names = table[key].str.casefold()
        joined += "|" + (names.str.split(".").str[-1] if without_network and key == "station_id" else names)
    return joined


def _build_row_index(keys: pd.Series, source: str, key_name: str) -> dict[str, int]:
    """Map each of `keys` to its row index. A duplicate key is an error."""
    is_duplicate = keys.duplicated() & keys.notna()
    if is_duplicate.any():
        raise InputError(
            "{source}, row {row} has the same {keys} as an earlier row. Keep one.",
            code="duplicate_key",
            source=source,
            row=is_duplicate.idxmax(),
            keys=key_name,
        )
    return {key: index for index, key in enumerate(keys) if isinstance(key, str)}

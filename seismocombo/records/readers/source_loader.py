"""Load the cells of a source: a DataFrame, a bundled data set, a table file or a station list."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from seismocombo.core.errors import InputError, suggest_names
from seismocombo.core.history import History
from seismocombo.core.io.bundled import get_bundled_directory
from seismocombo.core.io.cells import Cells, format_cell, is_number
from seismocombo.core.io.contents import read_bytes, record_file_digests
from seismocombo.core.io.table_reader import parse_table
from seismocombo.records.derivation.finite_rupture import FiniteRupture
from seismocombo.records.mapping.column_map import ColumnMap
from seismocombo.records.mapping.headers import build_header_predicate
from seismocombo.records.mapping.units import is_unit, split_header
from seismocombo.records.provenance import describe_file, describe_source
from seismocombo.records.provenance_column import extract_provenance_column
from seismocombo.records.quality.unusable_rows import MAX_UNUSABLE_FRACTION
from seismocombo.records.readers.shakemap import is_json, parse_station_list, reject_xml_station_list
from seismocombo.records.waveforms.formats import detect_waveform_format

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame


def get_source_name(source: Source) -> str:
    """Return the file name of `source`, or the name that a DataFrame has in its `attrs`."""
    return History.from_table(source).source if isinstance(source, pd.DataFrame) else Path(source).name


def load_source(
    source: Source,
    user_map: ColumnMap,
    ruptures: Sequence[FiniteRupture] = (),
    *,
    encoding: str | None = None,
) -> tuple[Cells, History, Sequence[FiniteRupture]]:
    """Return the cells of `source`, its history so far, and the ruptures that apply to it.

    Those are `ruptures`, or for a station list the rupture of its earthquake. `user_map` helps to find the
    header row. `encoding` applies to text tables and JSON. The history's
    `provenance["source"]` describes `source`.
    """
    if isinstance(source, pd.DataFrame):
        history = History.from_table(source)
        cells = Cells(_normalize_index(source), history.source)
        description = describe_source(source)
    else:
        path, history = _resolve_path(source), History(str(source))
        with record_file_digests() as digests:
            data = read_bytes(path)
            if detect_waveform_format(data):
                raise InputError(
                    "{source} is not a flatfile. Measure accelerograms with `seismocombo ingest` first.",
                    code="not_a_flatfile",
                    source=source,
                )
            reject_xml_station_list(data, path)
            if is_json(data):
                cells, rupture = parse_station_list(data, path, ruptures, history, encoding)
                ruptures = [rupture]
            else:
                cells = load_table(data, path, user_map, encoding, max_ragged_fraction=MAX_UNUSABLE_FRACTION)
                history.add(
                    "dropped",
                    len(cells.ragged_rows),
                    "rows have more or fewer cells than the header, such as row {row}",
                    code="ragged_row",
                    row=min(cells.ragged_rows, default=0),
                )
        description = describe_file(source, digests[path])
    if not len(cells):
        raise InputError(
            "{source} is empty: it has no rows below its header. Add the records.",
            code="no_records",
            source=history.source,
        )
    cells, ingestion = extract_provenance_column(Cells(cells.frame, history.source), history)
    history.provenance = history.provenance | {"source": description | ingestion}
    return cells, history, ruptures


def _normalize_index(table: pd.DataFrame) -> pd.DataFrame:
    """Return a view of `table` with a unique index, its identifiers as columns, and no `attrs`."""
    id_levels = [
        name for name in ("event_id", "station_id") if name in table.index.names and name not in table
    ]
    frame = table.reset_index(id_levels) if id_levels else table.copy(deep=False)
    frame.attrs = {}
    return frame if frame.index.is_unique else frame.reset_index(drop=True)


def list_bundled_tables() -> dict[str, Path]:
    """Return the file of each bundled data set, by its name."""
    return {file.parent.name: file for file in get_bundled_directory("datasets").glob("*/records.csv.gz")}


def _resolve_path(source: str | os.PathLike[str]) -> Path:
    """Return the file that `source` names, or else that of the bundled data set of that name."""
    path = Path(source).expanduser()
    if path.exists() and not path.is_dir():
        return path
    bundled_paths = list_bundled_tables()
    if str(source).lower() in bundled_paths:
        return bundled_paths[str(source).lower()]
    if path.is_dir():
        raise InputError(
            "{source} is a directory. Make a flatfile of it: seismocombo ingest {source} -o records.csv",
            code="source_is_directory",
            source=source,
        )
    raise InputError(
        "{source} is neither a file nor a bundled data set.{hint}",
        code="source_not_found",
        source=source,
        hint=suggest_names(path.name, bundled_paths),
    )


def load_table(
    data: bytes,
    path: Path,
    user_map: ColumnMap,
    encoding: str | None = None,
    *,
    max_ragged_fraction: float = 0.0,
) -> Cells:
    """Parse the table in `data`, the contents of `path`, as `parse_table` does, and merge a row of units."""
    is_header = build_header_predicate(user_map)
    cells = parse_table(data, path, is_header, encoding, max_ragged_fraction=max_ragged_fraction)
    return Cells(_merge_units_row(cells.frame), cells.source, cells.ragged_rows)


def _merge_units_row(frame: pd.DataFrame) -> pd.DataFrame:
    """Move the first row of `frame` into the header, if it is a row of units."""
    first_row = [(format_cell(cell) or "").strip("()[] ") for cell in frame.iloc[0]] if len(frame) else []
    if any(map(is_number, first_row)) or not (
        any(map(is_unit, first_row)) or (set(first_row) <= {"", "-"} and first_row)
    ):
        return frame
    headers = [
        f"{name} ({unit})" if unit.strip("-") not in ("", split_header(str(name))[1]) else name
        for name, unit in zip(frame.columns, first_row, strict=True)
    ]
    return frame.iloc[1:].set_axis(headers, axis="columns")

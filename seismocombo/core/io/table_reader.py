"""Read the cells of a saved table: delimited text, a workbook or Parquet."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import python_calamine

from seismocombo.core.columns import PREDICTORS
from seismocombo.core.errors import InputError
from seismocombo.core.imts import parse_imt
from seismocombo.core.io.cells import Cells, format_cell, is_number
from seismocombo.core.io.contents import check_size, decode_text, read_bytes

_DELIMITERS = ",;\t| "
_HEAD_ROW_COUNT = 100
_HEAD_BYTES = 1 << 16
_MAX_COLUMN_COUNT = 16384
_BYTES_PER_CELL = 32
_TEXT = pd.StringDtype("pyarrow")
_SPECTRAL_HEADER = re.compile(r"(?i)(^|_)(t|p?sa|f)[ _=(]*\d+[._p]\d")
_DECIMAL = re.compile(r"-?\d+\.\d+([eE][+-]?\d+)?|-999+")
# The title of a section of a report, as " -- Spectra --" in PEER's search results.
_SECTION_TITLE = re.compile(rb'(?<![^\r\n])[ \t"]*-- \w[^\r\n]* --[ \t",;]*(?![^\r\n])')
# Whether a cell is an expected header. The row with the most of them is the header row.
IsHeader = Callable[[str], bool]


def read_table(path: Path, is_header: IsHeader, encoding: str | None = None) -> Cells:
    """Read the table in the file at `path`. See `parse_table`."""
    return parse_table(read_bytes(path), path, is_header, encoding)


def parse_table(
    data: bytes,
    path: Path,
    is_header: IsHeader,
    encoding: str | None = None,
    *,
    max_ragged_fraction: float = 0.0,
) -> Cells:
    """Parse `data`, the contents of `path`, skipping title rows and empty rows.

    `is_header` identifies the header row, and `encoding` is as for `decode_text`. Up to
    `max_ragged_fraction` of the rows of a text table may have the wrong number of cells. They are skipped,
    and the result's `ragged_rows` has their numbers.
    """
    if data.startswith(b"PAR1"):
        return Cells(_parse_parquet(data, path), str(path))
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return Cells(_drop_empty_rows(_parse_workbook(data, path, is_header)), str(path))
    text = _convert_to_utf8(data, path, encoding)
    frame, ragged_rows = _parse_delimited(text, path, is_header, max_ragged_fraction)
    return Cells(_drop_empty_rows(frame), str(path), ragged_rows)


def _convert_to_utf8(data: bytes, path: Path, encoding: str | None) -> bytes:
    """Return the text in `data` as UTF-8. Valid UTF-8 is not copied, which saves a tenth of the time."""
    first_lines = data[: data.rfind(b"\n", 0, _HEAD_BYTES) + 1]
    if encoding is None and first_lines and decode_text(first_lines, path).encode() == first_lines:
        buffers = [None, pa.py_buffer(np.array([0, len(data)], np.int64)), pa.py_buffer(data)]
        with suppress(pa.ArrowInvalid):
            pa.Array.from_buffers(pa.large_string(), 1, buffers).validate(full=True)
            return data
    return decode_text(data, path, encoding).encode()


def _parse_parquet(data: bytes, path: Path) -> pd.DataFrame:
    """Parse the Parquet `data`, numbering its rows from 1."""
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(data))
        stored_size = sum(
            file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups)
        )
        check_size(max(stored_size, 8 * file.metadata.num_rows * file.metadata.num_columns), path)
        frame = file.read().to_pandas(ignore_metadata=True)
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            "{path} is a damaged Parquet file ({reason}). Save it again.",
            code="file_damaged",
            path=path,
            reason=str(error),
        ) from error
    return frame.drop(columns="__index_level_0__", errors="ignore").set_axis(pd.RangeIndex(1, len(frame) + 1))


def _find_header(rows: Sequence[Sequence[str]], is_header: IsHeader) -> tuple[tuple[int, int], int]:
    """Return the score and the index of the likeliest header among `rows`.

    A row's score is its count of cells that pass `is_header`, then its count of non-empty cells.
    """
    stripped = [list(map(str.strip, row)) for row in rows]
    headers = set(filter(is_header, set().union(*stripped)))
    scores = [(len(headers.intersection(row)), len(row) - row.count("")) for row in stripped]
    best_index = max(range(len(rows)), key=scores.__getitem__, default=0)
    return (scores[best_index] if rows else (0, 0)), best_index


def _build_empty_table_error(path: Path) -> InputError:
    return InputError(
        "{path} is empty. It needs a header row and at least one row below it.", code="empty_table", path=path
    )


def _parse_workbook(data: bytes, path: Path, is_header: IsHeader) -> pd.DataFrame:
    """Parse the one sheet of the workbook `data` that holds the table."""
    try:
        _check_extent(data, path)
        book = python_calamine.load_workbook(io.BytesIO(data))
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names}
    except (python_calamine.CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            "{path} cannot be read as a workbook ({reason}). Save it again, or as CSV.",
            code="file_damaged",
            path=path,
            reason=str(error),
        ) from error
    sheet_headers = {}
    for name, sheet in sheets.items():
        head = sheet.to_python(skip_empty_area=False, nrows=_HEAD_ROW_COUNT)
        sheet_headers[name] = _find_header([[str(cell) for cell in row] for row in head], is_header)
    name = max(sheet_headers, key=sheet_headers.__getitem__)
    (header_count, filled_count), header_index = sheet_headers[name]
    if not filled_count:
        raise _build_empty_table_error(path)
    table_sheets = [
        sheet_name
        for sheet_name, ((count, _), _) in sheet_headers.items()
        if count >= max(3, header_count - 1)
    ]
    if len(table_sheets) > 1:
        raise InputError(
            "{path} has a table on each of the sheets {sheets}. Save each as a file.",
            code="ambiguous_sheets",
            path=path,
            sheets=", ".join(table_sheets),
        )
    rows = sheets[name].to_python(skip_empty_area=False)
    columns = {
        index: _convert_sheet_column(cells)
        for index, cells in enumerate(zip(*rows[header_index + 1 :], strict=True))
    }
    frame = pd.DataFrame(columns, columns=range(len(rows[header_index]))).set_axis(
        rows[header_index], axis="columns"
    )
    return frame.set_axis(pd.RangeIndex(header_index + 2, len(rows) + 1))


def _check_extent(data: bytes, path: Path) -> None:
    """Check the size of each sheet in `data` as a full grid: one distant cell can make it enormous."""
    if not data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            with archive.open(name) as sheet:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', sheet.read(4096))
            if corner:
                width = reduce(lambda number, letter: 26 * number + letter - ord("@"), corner[1], 0)
                check_size(_BYTES_PER_CELL * width * int(corner[2]), path)


def _convert_sheet_column(cells: Sequence[Any]) -> Any:
    if {type(cell) for cell in cells if cell != ""} <= {float, int}:
        return np.array([np.nan if cell == "" else cell for cell in cells])
    return pd.array([format_cell(cell) or None for cell in cells], _TEXT)


def _parse_head(text: bytes, delimiter: str, row_count: int = _HEAD_ROW_COUNT) -> tuple[list[list[str]], int]:
    """Return the first `row_count` rows of the UTF-8 `text`, and their length in bytes."""
    start = text[:_HEAD_BYTES].decode(errors="ignore")
    lines = io.StringIO(start, newline="")
    rows = list(islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), row_count))
    return rows, len(start[: lines.tell()].encode())


def _parse_delimited(
    text: bytes, path: Path, is_header: IsHeader, max_ragged_fraction: float
) -> tuple[pd.DataFrame, list[int]]:
    """Parse the UTF-8 `text` with the delimiter that gives the best header row. Also list its ragged rows."""
    scores = {
        candidate: _find_header(_parse_head(text, candidate)[0], is_header)[0] for candidate in _DELIMITERS
    }
    # A title or a header with spaces splits into many words, so a space is the delimiter of last resort.
    delimiter = max(_DELIMITERS[:-1], key=scores.__getitem__)
    if scores[delimiter][0] < 2 <= scores[" "][0]:
        text, delimiter = re.sub(rb"[ \t]+", b"\t", re.sub(rb"(?m)^[ \t]+|[ \t]+(?=\r?$)", b"", text)), "\t"
    elif (spaced_quote := f'{delimiter} "'.encode()) in text[:_HEAD_BYTES]:
        text = text.replace(spaced_quote, f'{delimiter}"'.encode())
    rows, _ = _parse_head(text, delimiter)
    (_, filled_count), header_index = _find_header(rows, is_header)
    if not filled_count:
        raise _build_empty_table_error(path)
    names = _align_header(rows[header_index], rows[header_index + 1 :])
    if len(names) > _MAX_COLUMN_COUNT:
        raise InputError(
            "{path} has more than {limit:,} columns. Keep only those that you need.",
            code="too_many_columns",
            path=path,
            limit=_MAX_COLUMN_COUNT,
        )
    _, start = _parse_head(text, delimiter, header_index + 1)
    if _SECTION_TITLE.search(text, 0, start) and (next_title := _SECTION_TITLE.search(text, start)):
        text = text[: next_title.start()]
    line_count = _count_lines(text, start)
    parse = partial(
        _parse_rows,
        pa.py_buffer(text)[start:],
        delimiter,
        first_row=header_index + 2,
        path=path,
        max_ragged_count=int(max_ragged_fraction * line_count),
    )
    first_row = next(iter(rows[header_index + 1 :]), [])
    try:
        # A comma-separated file has no decimal commas, so standard columns can be parsed directly as floats.
        frame, ragged_rows = parse(
            [
                delimiter == "," and _is_float_column(name, first_row[index : index + 1])
                for index, name in enumerate(names)
            ]
        )
    except InputError:
        frame, ragged_rows = parse([False] * len(names))
    frame = frame.set_axis(names, axis="columns")
    if line_count > len(frame) + len(ragged_rows) and text.find(b'"', start) >= 0:
        _check_quotes_closed(Cells(frame, str(path)), delimiter)
    return frame, ragged_rows


def _is_float_column(header: str, cells: Sequence[str]) -> bool:
    """Return whether `header` is a standard numeric column, or a spectral one whose `cells` are decimals."""
    is_spectral = bool(_SPECTRAL_HEADER.search(header)) and all(map(_DECIMAL.fullmatch, cells))
    return is_spectral or header in PREDICTORS or bool(parse_imt(header))


def _count_lines(text: bytes, start: int, block_size: int = 1 << 18) -> int:
    """Count the line feeds of `text` from `start`, several times faster than `bytes.count` does."""
    codes = np.frombuffer(text, np.uint8)
    blocks = (codes[offset : offset + block_size] for offset in range(start, len(codes), block_size))
    return sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)


def _check_quotes_closed(cells: Cells, delimiter: str) -> None:
    """Reject a cell of `cells` that contains entire rows, which is the result of an unclosed quote."""
    row_pattern = rf"\n(?:[^\n{delimiter}]*[{delimiter}]){{{min(len(cells.headers) - 1, 10)}}}"
    for column_index in np.flatnonzero(cells.frame.dtypes == _TEXT).tolist():
        spans_rows = cells.get_raw(column_index).str.contains(row_pattern, na=False).to_numpy(bool)
        cells.reject_rows(
            column_index, spans_rows, "continues over other rows. Close its quote.", code="unclosed_quote"
        )


def _align_header(header: list[str], data_rows: list[list[str]]) -> list[str]:
    """Pad or trim `header` to the first full one of `data_rows`; either may end in spare delimiters."""
    named_count = max(index for index, name in enumerate(header) if name.strip()) + 1
    first_row = next((row for row in data_rows[:-1] or data_rows if len(row) >= named_count), header)
    width = len(header) if any(cell.strip() for cell in first_row[len(header) :]) else len(first_row)
    return (header + [""] * width)[:width]


def _parse_rows(
    body: Any, delimiter: str, numeric: list[bool], first_row: int, path: Path, max_ragged_count: int
) -> tuple[pd.DataFrame, list[int]]:
    """Parse `body`, with floats in the columns that `numeric` marks and text in the others.

    A data row of another width may have its values in the wrong columns. The numbers of up to
    `max_ragged_count` such rows are returned, and more are an error. Comment rows are skipped. `first_row`
    is the file's row number of the first row.
    """
    width = len(numeric)
    skipped_rows: list[int] = []
    ragged_rows: list[Any] = []

    def handle_invalid_row(row: Any) -> str:
        filled = [cell for cell in row.text.split(delimiter) if cell.strip()]
        is_comment = not filled or row.text.startswith("#") or not any(map(is_number, filled))
        skipped_rows.append(row.number)
        if is_comment:
            return "skip"
        ragged_rows.append(row)
        # A row of several lines is the result of an unclosed quote, and may contain many records.
        return "skip" if len(ragged_rows) <= max_ragged_count and "\n" not in row.text.strip() else "error"

    names = [str(index) for index in range(width)]
    if not body.size:
        return pd.DataFrame(columns=names), []
    # Blocks that fit the processor's cache parse a quarter faster, unless they hold few rows. No row may
    # be longer than a block, and only a small table has the long cells of `ingest_provenance`.
    block_size = 1 << 21 if body.size < 1 << 24 else int(np.clip(width << 13, 1 << 18, 1 << 21))

    def read(handler: Callable[[Any], str] | None) -> Any:
        return pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=handler is None, block_size=block_size),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=handler,
            ),
            pyarrow.csv.ConvertOptions(
                column_types={
                    name: pa.float64() if is_numeric else pa.large_string()
                    for name, is_numeric in zip(names, numeric, strict=True)
                },
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )

    try:
        try:
            table = read(None)
        except pa.ArrowInvalid:
            # Arrow numbers the invalid rows only when it reads on one thread.
            table = read(handle_invalid_row)
    except pa.ArrowInvalid as error:
        if not ragged_rows:
            raise InputError(
                "{path} cannot be read as a table ({reason}). Look for an unclosed quote.",
                code="unclosed_quote",
                path=path,
                reason=str(error),
            ) from error
        raise InputError(
            "{path}, row {row} has {cell_count} cells where the header has {column_count}. Give every row "
            "the same number of cells, and quote any that contains {delimiter!r}.",
            code="ragged_row",
            path=path,
            row=first_row + ragged_rows[0].number - 1,
            cell_count=ragged_rows[0].actual_columns,
            column_count=width,
            delimiter=delimiter,
        ) from error
    row_numbers = (
        np.delete(np.arange(table.num_rows + len(skipped_rows)), np.array(skipped_rows, dtype=int) - 1)
        + first_row
    )
    frame = table.to_pandas(types_mapper={pa.large_string(): _TEXT}.get).set_axis(row_numbers)
    return frame, [first_row + row.number - 1 for row in ragged_rows]


def _drop_empty_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop the empty rows of `frame`, and its columns with neither a name nor a value."""
    is_kept = [bool(str(name).strip()) or bool(column.notna().any()) for name, column in frame.items()]
    frame = frame.loc[:, is_kept]
    empty_indices = np.arange(len(frame))
    for _, column in frame.items():
        cells = column.iloc[empty_indices]
        is_blank = (
            cells.isna() | (cells.str.strip() == "").fillna(True) if cells.dtype == _TEXT else cells.isna()
        )
        empty_indices = empty_indices[is_blank.to_numpy(bool)]
        if not len(empty_indices):
            return frame
    return frame.drop(index=frame.index[empty_indices])

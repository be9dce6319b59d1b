"""Parse a table's cells as numbers, text, flags and dates, in the spellings that people type."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from seismocombo.core.arrays import Bools, Floats
from seismocombo.core.errors import InputError
from seismocombo.core.messages import Message

SENTINELS = (-999.0, -888.0, -9999.0, -99999.0, -999.9, -999.99)
_MISSING = (
    r"(?i)^(|n/?a|#n/a|n\.a\.|nan|<na>|null|none|no (info|data)[a-z ]*|not available|"
    r"-+|[\x{2013}\x{2014}?]|-(888|9{3,5})([.,]0+)?)$"
)
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_GROUPED = r"^[+-]?[1-9]\d{{0,2}}({group}\d{{3}})+({mark}\d*)?$"
_AMBIGUOUS_MARK = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_BOOLEANS = dict.fromkeys(
    ("true", "t", "yes", "y", "1", "measured", "wahr", "vrai", "vero", "verdadero"), 1.0
)
_BOOLEANS |= dict.fromkeys(("false", "f", "no", "n", "0", "inferred", "falsch", "faux", "falso"), 0.0)
_BOOLEAN_CODES: dict[str, Any] = {**_BOOLEANS, "unknown": ""}
_SAMPLE_RUN_COUNT, _SAMPLE_RUN_LENGTH = 5, 50


class Cells:
    """A table as it was saved, before parsing. The index of `frame` holds the row numbers for messages.

    `ragged_rows` are the numbers of the rows that were skipped for their number of cells.
    """

    def __init__(self, frame: pd.DataFrame, source: str, ragged_rows: Sequence[int] = ()) -> None:
        self.ragged_rows = ragged_rows
        self.frame = frame
        self.source = source
        self._column_cache: dict[int, pd.Series] = {}
        self.headers = [
            " ".join(unicodedata.normalize("NFKC", str(header)).split()) for header in frame.columns
        ]

    def __len__(self) -> int:
        return len(self.frame)

    def get_raw(self, column_index: int) -> pd.Series:
        if column_index not in self._column_cache:
            self._column_cache[column_index] = self.frame.iloc[:, column_index]
        return self._column_cache[column_index]

    def reject_rows(self, column_index: int, mask: Bools, template: str, /, **values: Any) -> None:
        """Raise an `InputError` for the first cell of `mask` in `column_index`, if there is one.

        `template` and `values` are those of a `Message` that continues "the cell ...". The error has that
        message's code and values, and also `source`, `header`, `row`, `cell` and `row_count`.
        """
        if not mask.any():
            return
        problem, first_index, row_count = Message(template, **values), int(mask.argmax()), int(mask.sum())
        cell = self.get_raw(column_index).iloc[first_index]
        location = {
            "source": self.source,
            "header": self.headers[column_index],
            "row": self.frame.index[first_index],
            "cell": "a blank" if pd.isna(cell) else repr(str(cell)[:60]),
            "row_count": row_count,
        }
        prefix = "{source}, column {header!r}, row {row}: {cell} {problem}"
        template = prefix + " ({row_count} rows are like it.)" * (row_count > 1)
        raise InputError(template, code=problem.code, **(problem.values | location), problem=problem)

    def parse_numbers(self, column_index: int) -> Floats:
        """Parse the column at `column_index` as floats, with NaN for a blank or a sentinel such as -999."""
        raw = self.get_raw(column_index)
        values = (
            raw.to_numpy(float, na_value=np.nan)
            if raw.dtype.kind in "fiub"
            else self._parse_number_strings(column_index)
        )
        if (values <= max(SENTINELS)).any():
            values = np.where(
                np.isin(values.astype(np.float32), np.array(SENTINELS, np.float32)), np.nan, values
            )
        self.reject_rows(
            column_index,
            np.isinf(values),
            "is not finite. Correct it or leave the cell empty.",
            code="not_finite",
        )
        return np.asarray(values)

    def parse_text(self, column_index: int, *, literal: bool = False) -> pd.Series:
        """Parse the column at `column_index` as text. "n/a" and the like are missing, unless `literal`."""
        encoded = _to_arrow_strings(self.get_raw(column_index)).combine_chunks().dictionary_encode()
        # The quote is what write_csv puts before text that a spreadsheet would run.
        texts = pc.replace_substring_regex(pc.utf8_trim_whitespace(encoded.dictionary), r"^'([=+\-@])", r"\1")
        if not pc.all(pc.string_is_ascii(texts)).as_py():
            texts = pa.array([unicodedata.normalize("NFC", text) for text in texts.to_pylist()], texts.type)
        texts = _nullify_matches(texts, "^$" if literal else _MISSING)
        return texts.take(encoded.indices).to_pandas().set_axis(self.frame.index)

    def parse_codes(self, column_index: int, codes: dict[str, Any], expected: str) -> pd.Series:
        """Translate the column at `column_index` through `codes`. `expected` describes them in an error.

        The code "*" matches any other label, and the meaning "" is a missing value.
        """
        code_indices, labels = pd.factorize(self.parse_text(column_index, literal=True))
        meanings = {normalize_code(code): meaning for code, meaning in codes.items()}
        blank_flags = pc.match_substring_regex(pa.array(labels, pa.large_string()), _MISSING).to_pylist()
        label_meanings = [
            meanings.get(normalize_code(label), "" if is_blank else codes.get("*"))
            for label, is_blank in zip(labels, blank_flags, strict=True)
        ] + [""]  # for index -1, an empty cell
        unknown = np.array([meaning is None for meaning in label_meanings])[code_indices]
        self.reject_rows(
            column_index,
            unknown,
            "is not recognised. Write {expected}.",
            code="unknown_code",
            expected=expected,
        )
        translated = pd.Series([np.nan if meaning == "" else meaning for meaning in label_meanings])
        return translated.take(code_indices).set_axis(self.frame.index)

    def parse_flags(self, column_index: int, codes: dict[str, Any]) -> Floats:
        """Parse the column at `column_index` as 1, 0 and NaN, by `codes` or else the usual boolean words."""
        if self.get_raw(column_index).dtype.kind == "b" and not codes:
            return self.parse_numbers(column_index)
        return np.asarray(
            self.parse_codes(column_index, codes or _BOOLEAN_CODES, "true or false"), dtype=float
        )

    def infer_column(self, column_index: int) -> pd.Series:
        """Parse the column at `column_index` as numbers if all its cells are numbers, and else as text."""
        raw = self.get_raw(column_index)
        if raw.dtype != pd.StringDtype("pyarrow"):
            return raw
        texts = self.parse_text(column_index, literal=True)
        strings = _to_arrow_strings(texts)
        if pc.any(pc.match_substring_regex(strings, r"^(0[\dxX]|\+|\d{16})")).as_py():
            return texts
        for arrow_type, spelling in (
            (pa.int64(), strings),
            (pa.float64(), self._normalize_decimal_marks(strings)),
        ):
            try:
                return spelling.cast(arrow_type).to_pandas().set_axis(raw.index)
            except pa.ArrowInvalid:
                continue
        return texts

    def parse_times(self, column_index: int) -> pd.Series:
        """Parse the column at `column_index` as UTC times. It stays text if it is ambiguous or invalid."""
        if self.get_raw(column_index).dtype.kind == "M":
            return to_utc(self.get_raw(column_index))
        texts = self.parse_text(column_index)
        codes, distinct = pd.factorize(texts)
        dates = parse_dates(pd.Series(distinct, dtype=str))
        return texts if dates is None else pd.Series(dates.array.take(codes, allow_fill=True), texts.index)

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The decimal marks that occur in a sample of the table's rows."""
        # Runs of rows are views, whereas scattered rows would copy every column.
        starts = range(0, len(self), max(_SAMPLE_RUN_LENGTH, len(self) // _SAMPLE_RUN_COUNT))
        columns = [
            _to_arrow_strings(self.get_raw(index))
            for index, dtype in enumerate(self.frame.dtypes)
            if dtype.kind not in "fiubmMc"
        ]
        parts = [
            part
            for strings in columns
            for start in starts
            for part in strings.slice(start, _SAMPLE_RUN_LENGTH).chunks
        ]
        sample = pa.chunked_array(parts, pa.large_string()).combine_chunks()
        return _find_decimal_marks(pc.utf8_trim_whitespace(sample))

    def _normalize_decimal_marks(self, strings: Any) -> Any:
        """Rewrite `strings` with decimal points and no thousands marks. Ambiguous ones keep a comma."""
        marks = self._decimal_marks
        if len(marks) != 1:
            marks = _find_decimal_marks(strings) or marks
        if len(marks) == 1:
            mark, group = (",", ".") if "," in marks else (".", ",")
            grouped = pc.match_substring_regex(strings, _GROUPED.format(group=f"[{group}]", mark=f"[{mark}]"))
            # "3.125" among decimal commas may be a typing error, unless the column also has "1.200,5".
            if pc.any(pc.and_not(grouped, pc.match_substring_regex(strings, _AMBIGUOUS_MARK))).as_py():
                strings = pc.if_else(grouped, pc.replace_substring(strings, group, ""), strings)
        if marks == {","}:
            with_points = pc.replace_substring(strings, ",", ".")
            is_ambiguous = pc.match_substring_regex(strings, _AMBIGUOUS_MARK.replace("[.,]", "[.]"))
            return pc.if_else(is_ambiguous, pc.replace_substring(strings, ".", ","), with_points)
        if "," not in marks:
            return strings
        return pc.if_else(
            pc.match_substring_regex(strings, _AMBIGUOUS_MARK),
            strings,
            pc.replace_substring(strings, ",", "."),
        )

    def _parse_number_strings(self, column_index: int) -> Floats:
        """Parse the text column at `column_index` as floats: by a bulk cast, or else after normalising it."""
        strings = _to_arrow_strings(self.get_raw(column_index))
        try:
            if self._decimal_marks == {","}:
                return _as_floats(pa.chunked_array(map(_swap_marks, strings.chunks), strings.type))
            return _as_floats(strings)
        except pa.ArrowInvalid:
            pass
        strings = pc.replace_substring(pc.utf8_trim_whitespace(strings), "\N{MINUS SIGN}", "-")
        strings = pc.replace_substring_regex(strings, r"^'|[ '\x{a0}\x{202f}\x{2019}](\d{3})\b", r"\1")
        strings = self._normalize_decimal_marks(_nullify_matches(strings, _MISSING))
        is_invalid = ~np.asarray(pc.match_substring_regex(strings, _NUMBER).fill_null(True))
        is_ambiguous = is_invalid & np.asarray(
            pc.match_substring_regex(strings, _AMBIGUOUS_MARK).fill_null(False)
        )
        self.reject_rows(
            column_index,
            is_ambiguous,
            "may hold a decimal or a thousands mark. Use one decimal mark, and no other.",
            code="ambiguous_decimal_mark",
        )
        self.reject_rows(
            column_index,
            is_invalid,
            "is not a number. Correct it or leave the cell empty.",
            code="not_a_number",
        )
        return _as_floats(pc.if_else(is_invalid, None, strings) if is_invalid.any() else strings)


def build_text_column(labels: Sequence[str | None], label_indices: ArrayLike, index: pd.Index) -> pd.Series:
    """Build the column `labels[label_indices]` without creating a Python string for each row."""
    return (
        pa.array(labels, pa.large_string())
        .take(np.broadcast_to(label_indices, len(index)).copy())
        .to_pandas()
        .set_axis(index)
    )


def normalize_code(code: object) -> str:
    """Remove letter case, spaces, hyphens, leading zeros and a trailing ".0" from `code`, but not a minus."""
    return re.sub(r"[\s_]+|(?!^-\d)-|[.,]0+$|^0+(?=\d)", "", str(code).lower())


def to_utc(times: pd.Series, **options: Any) -> pd.Series:
    return pd.to_datetime(times, utc=True, errors="coerce", **options).dt.tz_localize(None).dt.as_unit("us")


def parse_dates(texts: pd.Series) -> pd.Series | None:
    """Parse `texts` as UTC times; None if one is invalid, or the order of day and month is ambiguous."""
    dates = to_utc(texts, format="ISO8601")
    if dates.notna().all():
        return dates
    parts = texts.str.extract(r"^(\d\d?)[./-](\d\d?)[./-](\d+)").astype(float)
    day_first, month_first = (parts[0] > 12).any(), (parts[1] > 12).any()
    if (parts[2] < 100).any() or (day_first == month_first and (parts[0] - parts[1]).abs().max() > 0):
        return None
    dates = to_utc(texts, format="mixed", dayfirst=bool(day_first))
    return dates if dates.notna().all() else None


def format_cell(value: object) -> str | None:
    """Format `value` as a spreadsheet shows it: 12.0 is "12", and a missing value is None."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _find_decimal_marks(strings: Any) -> set[str]:
    """Return the decimal marks of those `strings` that are unambiguously numbers."""
    unambiguous = _nullify_matches(strings, _AMBIGUOUS_MARK)
    patterns = {mark: rf"^[+-]?\d*[{mark}]\d+([eE][+-]?\d+)?$" for mark in ".,"}
    return {
        mark
        for mark, pattern in patterns.items()
        if pc.any(pc.match_substring_regex(unambiguous, pattern)).as_py()
    }


def _swap_marks(strings: Any) -> Any:
    """Swap commas and points in the buffer of `strings`, so that a thousands mark fails to parse."""
    validity, offsets, characters = strings.buffers()
    swapped = pa.py_buffer(characters.to_pybytes().translate(bytes.maketrans(b",.", b".,")))
    return pa.Array.from_buffers(
        strings.type, len(strings), [validity, offsets, swapped], offset=strings.offset
    )


def _to_arrow_strings(column: pd.Series) -> Any:
    """Convert `column`, of any dtype, to a chunked array of strings."""
    if not isinstance(column.dtype, pd.StringDtype):
        is_hashable = column.dtype != object or all(map(pd.api.types.is_hashable, column))
        codes, distinct = pd.factorize(column if is_hashable else column.astype("str"))
        labels = pa.array([format_cell(value) for value in distinct.tolist()], pa.large_string())
        return pa.chunked_array([labels.take(pa.array(codes, mask=codes < 0))])
    strings = pa.array(column, pa.large_string(), from_pandas=True)
    return strings if isinstance(strings, pa.ChunkedArray) else pa.chunked_array([strings])


def _nullify_matches(strings: Any, pattern: str) -> Any:
    return pc.if_else(pc.match_substring_regex(strings, pattern), None, strings)


def _as_floats(strings: Any) -> Floats:
    return np.asarray(strings.cast(pa.float64()).to_numpy(zero_copy_only=False))


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r'[\s"]*[+-]?[\d.,]+([eE][+-]?\d+)?[\s"]*', cell))

"""A table of the report: formatted cells, and the unrounded values as an embedded CSV file."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from string import Formatter, digits
from typing import Self

import pandas as pd

from seismocombo.core.io.csv_writer import escape_formulas

_MAX_DISPLAYED_ROWS = 300


@dataclass(frozen=True)
class HtmlTable:
    """A formatted table. `is_text` flags non-numeric columns. The CSV at `data_url` has `row_count` rows."""

    caption: str
    headers: list[str]
    is_text: list[bool]
    rows: list[list[str]]
    row_count: int
    data_url: str

    @classmethod
    def from_frame(cls, caption: str, frame: pd.DataFrame, columns: Mapping[str, str]) -> Self:
        """Format `frame`. `columns` maps each header to a `str.format` template over the frame's columns.

        A cell with a missing value shows a dash, and a column with no values is omitted. A template without a
        format specification is a text column.
        """
        nonempty_columns = set(frame.columns[frame.notna().any()])
        columns = {
            header: template
            for header, template in columns.items()
            if nonempty_columns.issuperset(_parse_field_names(template))
        }
        fields = {header: _parse_field_names(template) for header, template in columns.items()}
        row_values = [
            {name: value for name, value in row.items() if pd.notna(value)}
            for row in frame.head(_MAX_DISPLAYED_ROWS).to_dict("records")
        ]
        rows = [[_format_cell(template, row) for template in columns.values()] for row in row_values]
        # A cell of several numbers, such as "0.1 ± 0.2", becomes a column for each.
        csv_columns = {
            header if len(names) == 1 else f"{header}: {name.rstrip(digits)}": frame[name]
            for header, names in fields.items()
            for name in names
        }
        csv_text = escape_formulas(pd.DataFrame(csv_columns)).to_csv(index=False, float_format="%.6g")
        # The byte order mark tells a spreadsheet the encoding.
        data_url = f"data:text/csv;base64,{base64.b64encode(csv_text.encode('utf-8-sig')).decode()}"
        is_text = [":" not in template for template in columns.values()]
        return cls(caption, list(columns), is_text, rows, len(frame), data_url)


def _parse_field_names(template: str) -> list[str]:
    return [name for _, name, _, _ in Formatter().parse(template) if name]


def _format_cell(template: str, row: Mapping[str, object]) -> str:
    try:
        return template.format_map(row)
    except KeyError:
        return "-"

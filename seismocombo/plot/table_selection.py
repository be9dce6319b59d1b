"""Validating the result tables that figures are drawn from, and selecting their rows."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from seismocombo.core.errors import InputError
from seismocombo.core.imts import normalize_imts


def validate_table(table: Any, columns: Sequence[str], source: str, imt: str | None = None) -> pd.DataFrame:
    """Check that `table` has `columns`, and return it, or its rows of `imt` if that is given.

    `source` names the function or command that produces such tables, for error messages.
    """
    if not isinstance(table, pd.DataFrame):
        raise InputError(
            "This figure needs the table that {source} gives; got {actual_type}.",
            code="table_required",
            source=source,
            actual_type=type(table).__name__,
        )
    if table.empty:
        raise InputError(
            "The table from {source} is empty, so there is nothing to draw.",
            code="empty_table",
            source=source,
        )
    if missing := [name for name in columns if name not in table]:
        raise InputError(
            "The table has no column {column}. Pass the table that {source} gives.",
            code="missing_column",
            column=missing[0],
            source=source,
        )
    if imt is None:
        return table
    name = imt if imt == "all" else normalize_imts(imt)[0]
    rows = table[table["imt"] == name]
    if rows.empty:
        raise InputError(
            "The table has no rows of {imt}. Choose from {choices}.",
            code="imt_not_in_table",
            imt=name,
            choices=", ".join(table["imt"].unique()),
        )
    return rows


def select_rows(table: pd.DataFrame, column: str, value: str | None = None) -> pd.DataFrame:
    """Select the rows of `table` in which `column` equals `value`; by default, its first value."""
    rows = table[table[column] == (table[column].iloc[0] if value is None else value)]
    if rows.empty:
        raise InputError(
            "The table has no {column} {value}. Choose from {choices}.",
            code="value_not_in_table",
            column=column,
            value=value,
            choices=", ".join(table[column].unique()),
        )
    return rows

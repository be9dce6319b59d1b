"""Give conditions access to the source's own columns, in the source's units."""

import re
from collections.abc import Iterable, Mapping

import pandas as pd

from seismocombo.core.arrays import Bools
from seismocombo.core.errors import InputError
from seismocombo.core.io.cells import Cells
from seismocombo.records.expressions import (
    SOURCE_PREFIX,
    evaluate_condition,
    list_referenced_columns,
    normalize_column_key,
)


def attach_source_columns(table: pd.DataFrame, conditions: Iterable[str], cells: Cells) -> pd.DataFrame:
    """Return `table`, the translation of `cells`, with the source columns that `conditions` name."""
    referenced = _parse_referenced_columns(conditions, cells)
    return (
        table.assign(**{SOURCE_PREFIX + normalize_column_key(name): referenced[name] for name in referenced})
        if referenced.size
        else table
    )


def _parse_referenced_columns(conditions: Iterable[str], cells: Cells) -> pd.DataFrame:
    """Parse the columns of `cells` that `conditions` name, in the source's own units."""
    # A header matches with or without its unit, and the complete header takes precedence.
    unitless_headers = [re.sub(r"\s*[(\[][^(\[]*$", "", header) for header in cells.headers]
    indices_by_key = {
        normalize_column_key(name): index
        for names in (unitless_headers, cells.headers)
        for index, name in enumerate(names)
    }
    names = {
        name: indices_by_key.get(normalize_column_key(name))
        for condition in conditions
        for name in list_referenced_columns(condition)
    }
    columns = {name: _parse_source_column(cells, index) for name, index in names.items() if index is not None}
    return pd.DataFrame(columns, cells.frame.index)


def _parse_source_column(cells: Cells, index: int) -> pd.Series:
    """Parse the column at `index` as numbers if possible, else as text. Booleans and times are kept."""
    if cells.get_raw(index).dtype.kind in "bM":
        return cells.get_raw(index)
    try:
        return pd.Series(cells.parse_numbers(index), cells.frame.index)
    except InputError:
        return cells.parse_text(index)


def evaluate_map_conditions(conditions: Mapping[str, str], cells: Cells) -> dict[str, Bools]:
    """Return a row mask for each of a map's `conditions` that names any column of `cells`.

    A column that `cells` lacks counts as blank.
    """
    referenced = _parse_referenced_columns(conditions.values(), cells)
    return {
        name: evaluate_condition(condition, referenced.reindex(columns=list_referenced_columns(condition)))
        for name, condition in conditions.items()
        if any(column in referenced for column in list_referenced_columns(condition))
    }

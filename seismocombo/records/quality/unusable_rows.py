"""Drop the few rows of a large table that have an invalid cell. Many such rows are an error."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Bools
from seismocombo.core.columns import COLUMNS, select_columns_by_kind
from seismocombo.core.history import History
from seismocombo.core.io.lenient_cells import LenientCells
from seismocombo.core.messages import Message

MAX_UNUSABLE_FRACTION = 0.02
# More invalid values than this in one column indicate a wrong unit or meaning, even if few rows have it.
_MAX_COLUMN_FRACTION = 0.1


@dataclass(frozen=True)
class _Defect:
    """The `rows` that are invalid in a column of `value_count` values, and their `description`."""

    rows: Bools
    value_count: int
    description: Message


def drop_unusable_rows(
    table: pd.DataFrame,
    cells: LenientCells,
    flagged_rows: Mapping[str, Bools],
    history: History,
    *,
    needs_event_id: bool,
) -> tuple[pd.DataFrame, dict[str, Bools]]:
    """Drop and count the rows of `table` with a cell that `cells` rejected, or an impossible value.

    If they are not few, the first rejection is raised; later checks report the other defects. A record with
    neither an earthquake nor a magnitude is dropped from a table of any size. `flagged_rows` is returned
    without the dropped rows.
    """
    is_dropped = np.zeros(len(table), bool)
    if needs_event_id and {"event_id", "mag"} <= set(table.columns) and table["event_id"].hasnans:
        is_dropped = (table["event_id"].isna() & table["mag"].isna()).to_numpy() & table[
            "event_id"
        ].notna().any()
        history.add_rows("dropped", is_dropped, "rows have no earthquake or magnitude", code="no_event")
    defects = [*_list_rejected_cells(cells), *_list_impossible_values(table, needs_event_id)]
    is_unusable = np.any([np.zeros(len(table), bool), *(defect.rows for defect in defects)], axis=0)
    is_few = (is_unusable & ~is_dropped).sum() <= MAX_UNUSABLE_FRACTION * len(table) and all(
        (defect.rows & ~is_dropped).sum() <= _MAX_COLUMN_FRACTION * defect.value_count for defect in defects
    )
    if not is_few and cells.rejections:
        raise cells.rejections[0][2]
    for defect in defects if is_few else ():
        history.add_rows(
            "dropped",
            defect.rows & ~is_dropped,
            "rows have {defect}",
            code="unusable_row",
            defect=defect.description,
        )
        is_dropped = is_dropped | defect.rows
    remaining_flags = {reason: rows[~is_dropped] for reason, rows in flagged_rows.items()}
    return history.drop_rows(table, is_dropped), remaining_flags


def _list_rejected_cells(cells: LenientCells) -> list[_Defect]:
    return [
        _Defect(
            rows,
            int(cells.get_raw(index).notna().sum()),
            Message(
                "an unreadable {header!r}, such as {cell} in row {row}",
                code=error.code,
                **{name: error.values[name] for name in ("header", "cell", "row")},
            ),
        )
        for index, rows, error in cells.rejections
    ]


def _list_impossible_values(table: pd.DataFrame, needs_event_id: bool) -> list[_Defect]:
    """List the columns of `table` with values out of range, and `event_id` if it is needed and has blanks."""
    defects = []
    if needs_event_id and "event_id" in table and table["event_id"].hasnans:
        is_blank = table["event_id"].isna().to_numpy()
        description = Message(
            "no event_id, such as row {row}", code="blank_value", row=table.index[is_blank.argmax()]
        )
        defects.append(_Defect(is_blank, len(table), description))
    for name in select_columns_by_kind("predictor", "coordinate"):
        if name not in table:
            continue
        values = table[name].to_numpy()
        # A rake up to 360 degrees is wrapped later, and a Vs30 of 0 is missing.
        low, high = (-360, 360) if name == "rake" else (COLUMNS[name].low, COLUMNS[name].high)
        if (is_outside := ((values < low) & (values != 0)) | (values > high)).any():
            description = Message(
                "an impossible {column}, such as {value:g} in row {row}",
                code="out_of_range",
                column=name,
                value=values[is_outside.argmax()],
                row=table.index[is_outside.argmax()],
            )
            defects.append(_Defect(is_outside, int(np.count_nonzero(~np.isnan(values))), description))
    return defects

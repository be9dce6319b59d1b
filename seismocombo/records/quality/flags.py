"""Records that are not free-field motion, or that their source flags as bad.

One rule holds for every format. A sensor counts as free-field if it is on the ground or at the lowest level
of a building or vault, no more than 5 m down. It does not on an upper floor, in a borehole or tunnel, on a
dam or bridge, or at an unstated position in an instrumented structure. The `[flags]` of each column map, and
`waveforms/sensor_flags.py`, translate their format's codes to this rule.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Bools
from seismocombo.core.errors import InputError
from seismocombo.core.history import History
from seismocombo.core.io.cells import Cells, build_text_column
from seismocombo.records.expressions import evaluate_condition
from seismocombo.records.mapping.column_map import ColumnMap, load_standard_map
from seismocombo.records.mapping.source_columns import attach_source_columns, evaluate_map_conditions

KEPT_DESPITE_COLUMN = "kept_despite"
_MAX_VAULT_DEPTH = 5.0  # m: a deeper sensor is in a borehole


def find_flagged_rows(
    cells: Cells, table: pd.DataFrame, format_map: ColumnMap, user_map: ColumnMap
) -> dict[str, Bools]:
    """Return a row mask for each reason in the `flags` of the standard map, `format_map` and `user_map`.

    `table` is the translation of `cells`.
    """
    mask_sets = [
        evaluate_map_conditions(column_map.flags, cells)
        for column_map in (load_standard_map(), format_map)
        if column_map.flags
    ]
    if "sensor_depth" in table:
        mask_sets.append({"borehole": np.abs(table["sensor_depth"].to_numpy()) > _MAX_VAULT_DEPTH})
    if user_map.flags:
        operands = attach_source_columns(table, user_map.flags.values(), cells)
        mask_sets.append(
            {reason: evaluate_condition(condition, operands) for reason, condition in user_map.flags.items()}
        )
    flagged_rows: dict[str, Bools] = {}
    for masks in mask_sets:
        for reason, mask in masks.items():
            flagged_rows[reason] = flagged_rows.get(reason, False) | mask
    return flagged_rows


def drop_flagged_rows(
    table: pd.DataFrame, flagged_rows: Mapping[str, Bools], history: History, *, keep: bool
) -> pd.DataFrame:
    """Drop and count the `flagged_rows` of each reason, or `keep` them with the reason in `kept_despite`.

    A row that already has a `kept_despite` was kept on request, and survives every later read.
    """
    if not flagged_rows:
        return table
    has_column = KEPT_DESPITE_COLUMN in table
    was_kept = table[KEPT_DESPITE_COLUMN].notna().to_numpy() if has_column else np.zeros(len(table), bool)
    reason_numbers = np.zeros(len(table), np.intp)  # 0 is unflagged; reasons count from 1
    for number, (reason, mask) in enumerate(flagged_rows.items(), 1):
        is_new = mask & ~was_kept & (reason_numbers == 0)
        reason_numbers[is_new] = number
        if keep:
            history.add_rows(
                "flagged", is_new, "rows are kept as asked: {reason}", code="flagged_kept", reason=reason
            )
        else:
            history.add_rows(
                "dropped",
                is_new,
                "rows are flagged: {reason} (--keep-flagged keeps them)",
                code="flagged_dropped",
                reason=reason,
            )
    if not reason_numbers.any():
        return table
    if keep:
        reasons = build_text_column([None, *flagged_rows], reason_numbers, table.index)
        if has_column:
            reasons = table[KEPT_DESPITE_COLUMN].where(was_kept, reasons)
        return table.assign(**{KEPT_DESPITE_COLUMN: reasons})
    if reason_numbers.all():
        raise InputError(
            "{source}: every record is flagged ({reasons}). To use them anyway, give --keep-flagged "
            "(keep_flagged=True in Python).",
            code="all_records_flagged",
            source=history.source,
            reasons="; ".join(list(flagged_rows)[number - 1] for number in np.unique(reason_numbers)),
        )
    return history.drop_rows(table, reason_numbers > 0)

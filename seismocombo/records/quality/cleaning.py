"""The cleaning stage: every correction of records that needs no model.

Its steps alternate with mapping and derivation, since each needs the table in a particular form:

1. `deduplication.drop_identical_rows`, on the unparsed cells, which still have every column.
2. `mask_placeholders`, `unusable_rows.drop_unusable_rows` and `clean_rows`, on the translated columns.
3. `short_periods.repair_short_periods`, once one component is selected.
4. `clean_values`, after fill values are applied and before predictors are derived.
5. `deduplication.deduplicate_records`, after sources are merged and records selected.

Checks that need candidates are in `seismocombo.screening`.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Bools
from seismocombo.core.columns import DISTANCES, HORIZONTAL, VERTICAL_COMPONENTS
from seismocombo.core.errors import InputError
from seismocombo.core.history import History
from seismocombo.core.io.cells import Cells
from seismocombo.records.mapping.column_map import ColumnMap, parse_intensity_column
from seismocombo.records.mapping.source_columns import evaluate_map_conditions
from seismocombo.records.quality.coordinates import clean_coordinates
from seismocombo.records.quality.flags import drop_flagged_rows
from seismocombo.records.quality.usable_band import mask_unusable_periods
from seismocombo.records.quality.value_checks import check_predictors, check_units, drop_impossible_amplitudes


def mask_placeholders(
    table: pd.DataFrame, cells: Cells, format_map: ColumnMap, user_map: ColumnMap, history: History
) -> None:
    """Set to NaN, in place, the values of `table` that `format_map` declares to be placeholders.

    The conditions are evaluated on `cells`. A column that `user_map` maps to another header is not changed.
    """
    for name, mask in evaluate_map_conditions(format_map.placeholders, cells).items():
        format_headers = format_map.columns.get(name)
        if name in table and user_map.columns.get(name, format_headers) == format_headers:
            history.add_rows(
                "masked", mask, "values of {column} are placeholders", code="placeholder", column=name
            )
            table[name] = table[name].mask(mask)


def clean_rows(
    table: pd.DataFrame,
    flagged_rows: Mapping[str, Bools],
    history: History,
    motion: str,
    *,
    keep_flagged: bool,
) -> pd.DataFrame:
    """Drop the `flagged_rows` of `table` unless `keep_flagged`, and rows that are not records of `motion`."""
    table = drop_flagged_rows(table, flagged_rows, history, keep=keep_flagged)
    return _drop_notes_and_other_motions(table, motion, history)


def clean_values(table: pd.DataFrame, history: History) -> pd.DataFrame:
    """Check the ranges and units of `table`, and mask or drop unusable intensities and wrong coordinates."""
    check_predictors(table, history.source)
    check_units(table, history)
    table = mask_unusable_periods(table, history)
    table = drop_impossible_amplitudes(table, history)
    return clean_coordinates(table, history)


def _drop_notes_and_other_motions(table: pd.DataFrame, motion: str, history: History) -> pd.DataFrame:
    """Drop the rows of `table` that have no magnitude, distance or intensity, or are not of `motion`."""
    data_columns = [
        name for name in table.columns if name in ("mag", *DISTANCES) or parse_intensity_column(str(name))
    ]
    is_dropped = np.ones(len(table), bool)
    for name in data_columns:
        if is_dropped.any():
            is_dropped &= table[name].isna().to_numpy()
    history.add_rows("dropped", is_dropped, "rows have no magnitude, distance or intensity", code="empty_row")
    if "component" in table:
        if motion == HORIZONTAL:
            is_other = table["component"].isin(VERTICAL_COMPONENTS).to_numpy(bool) & ~is_dropped
            history.add_rows("dropped", is_other, "rows are vertical components", code="vertical_row")
        else:
            is_other = table["component"].fillna(motion).ne(motion).to_numpy(bool) & ~is_dropped
            history.add_rows(
                "dropped", is_other, "rows are not {motion}", code="other_motion_row", motion=motion
            )
        is_dropped = is_dropped | is_other
    if is_dropped.all():
        raise InputError(
            "{source} is empty: no row holds a {motion} record. Select another with --component.",
            code="no_horizontal_records" if motion == HORIZONTAL else "component_unavailable",
            source=history.source,
            motion=motion,
        )
    return history.drop_rows(table, is_dropped)

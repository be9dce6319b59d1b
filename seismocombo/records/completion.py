"""Complete a table in the standard columns: fill gaps, clean values and derive predictors."""

from collections.abc import Mapping

import pandas as pd

from seismocombo.core.columns import FLAGS, IDENTIFIERS, PREDICTORS
from seismocombo.core.errors import InputError
from seismocombo.core.history import History
from seismocombo.core.imts import select_imts
from seismocombo.core.io.cells import build_text_column
from seismocombo.core.messages import Message
from seismocombo.records.derivation.predictors import derive_predictors
from seismocombo.records.mapping.column_map import ColumnMap, FillValues
from seismocombo.records.mapping.magnitudes import convert_magnitudes
from seismocombo.records.mapping.translation import (
    apply_fill_values,
    assemble_event_time,
    fill_column,
    normalize_rake,
)
from seismocombo.records.quality.cleaning import clean_values
from seismocombo.records.quality.usable_band import derive_usable_band
from seismocombo.records.quality.value_checks import reject_rows, reject_summary_rows

_LEADING_COLUMNS = (*IDENTIFIERS, "event_time", "tectonic_region", *PREDICTORS, *FLAGS, "component")


def merge_proxy_columns(table: pd.DataFrame, history: History) -> pd.DataFrame:
    """Merge the proxy columns of `table` into the standard columns that they substitute for.

    These are `vs30_proxy`, `mag_proxy`, the parts of the date and the filter corners. `damping` is checked
    and removed.
    """
    if "damping" in table and not table["damping"].dropna().isin([5, 0.05]).all():
        raise InputError(
            "{source} holds spectra that are not 5% damped. Use the 5% table.",
            code="unsupported_damping",
            source=history.source,
        )
    if "vs30" in table:
        history.add_rows("masked", table["vs30"] == 0, "values of vs30 are zero", code="zero_vs30")
        table = table.assign(vs30=table["vs30"].mask(table["vs30"] == 0))
    if "vs30_proxy" in table:
        if "vs30measured" not in table:
            table = table.assign(vs30measured=table["vs30"].notna().astype(float) if "vs30" in table else 0.0)
        method = Message("from the table's proxy (slope or geology)", code="from_vs30_proxy")
        table = fill_column(table, "vs30", table["vs30_proxy"], method, history)
    if "mag_proxy" in table:
        method = Message("is another type of magnitude: see mag_type", code="from_magnitude_proxy")
        table = fill_column(table, "mag", table["mag_proxy"], method, history)
    table = derive_usable_band(assemble_event_time(table), history)
    return table.drop(columns=["damping", "vs30_proxy", "mag_proxy"], errors="ignore")


def fill_event_ids(table: pd.DataFrame, user_map: ColumnMap, history: History) -> pd.DataFrame:
    """Require an `event_id` in every row of `table`, unless `user_map` fills it.

    Without that column, `event_time` serves as the id.
    """
    reject_summary_rows(table, history.source)
    if "event_id" in user_map.fill:
        return table
    if "event_id" not in table:
        times = table["event_time"]
        method = Message("from event_time", code="from_event_time")
        table = fill_column(table, "event_id", times.astype(str).where(times.notna()), method, history)
    reject_rows(
        table,
        table["event_id"].isna().to_numpy(),
        history.source,
        "event_id",
        "it is blank. Name the earthquake in every row.",
        code="blank_value",
    )
    return table


def complete_records(
    table: pd.DataFrame,
    user_fill: FillValues,
    format_fill: FillValues,
    history: History,
    to_mw: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Fill the gaps of `table` from `user_fill`, then `format_fill`, and after cleaning by derivation.

    `to_mw` has a formula for moment magnitude by magnitude type.
    """
    table = apply_fill_values(normalize_rake(table, history), user_fill, history)
    table = apply_fill_values(normalize_rake(table, history), format_fill, history, is_format_default=True)
    table = convert_magnitudes(table, to_mw or {}, history)
    table = clean_values(table, history)
    if "mag" in table:  # Accelerograms may lack it, and then nothing is assumed about their source.
        table = derive_predictors(table, history)
    if "station_id" not in table:
        table = table.assign(station_id=build_text_column([None], 0, table.index))
    return order_columns(table.assign(derived=history.build_derived_column(table)))


def order_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Order the columns of `table`: identifiers, predictors, intensities, any others, and `derived`."""
    leading = [*(name for name in _LEADING_COLUMNS if name in table), *select_imts(table.columns)]
    others = [name for name in table.columns if name not in {*leading, "derived"}]
    return table[[*leading, *others, "derived"]]

"""Extra predictors: columns that few candidates use, and that cannot be derived.

A table may use their names for something else, so they are checked only when a candidate requires them.
"""

import pandas as pd

from seismocombo.core.columns import COLUMNS, DEFAULT_REGION, GEOLOGY
from seismocombo.core.history import History
from seismocombo.core.messages import Message
from seismocombo.records.mapping.translation import fill_column

_GEOLOGY_INDICES = {"".join(filter(str.isalpha, era)): float(index) for index, era in enumerate(GEOLOGY)}


def parse_extra_predictor(column: pd.Series, name: str) -> pd.Series:
    """Parse `column` as the numbers that candidates take for `name`, with NaN for blank or invalid values."""
    if name == "geology":
        eras = column.astype("string").str.upper().str.replace("[^A-Z]", "", regex=True)
        return eras.map(_GEOLOGY_INDICES).astype(float)
    values = pd.to_numeric(column, errors="coerce").astype(float)
    is_in_range = values.between(COLUMNS[name].low, COLUMNS[name].high)
    return values.where(is_in_range & (values % 1 == 0) if name == "region" else is_in_range)


def has_eshm20_regions(table: pd.DataFrame) -> bool:
    """Return whether `region` in `table` holds ESHM20's numbers. In most tables it is a geographic name."""
    return "region" in table and bool(parse_extra_predictor(table["region"], "region").notna().any())


def fill_default_region(table: pd.DataFrame, history: History) -> pd.DataFrame:
    """Fill `region` in `table` with ESHM20's default wherever it has no ESHM20 region."""
    table = table if has_eshm20_regions(table) else table.drop(columns="region", errors="ignore")
    method = Message("taken as {value}, ESHM20's default", code="assumed_region", value=DEFAULT_REGION)
    return fill_column(table, "region", float(DEFAULT_REGION), method, history)

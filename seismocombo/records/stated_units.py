"""Which intensity measures of a table have a stated unit. The check of units counts that as evidence.

The provenance's `stated_units` gives each such type of measure the range of its values when it was read. A
statement holds for any subset of the records, and lapses once a rescaling takes values outside that range.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from seismocombo.core.history import History
from seismocombo.core.imts import IMT_TYPES, get_imt_type, select_imts
from seismocombo.records.mapping.column_map import strip_variant
from seismocombo.records.mapping.units import strip_period

StatedUnits = dict[str, list[float]]
# Conversion between horizontal components changes a value by less than this factor.
_RANGE_MARGIN = 1.6


def note_stated_units(table: pd.DataFrame, unstated_columns: Collection[str], history: History) -> None:
    """Add to `history` the range in `table` of each type of measure that none of `unstated_columns` has."""
    unstated_types = {strip_period(strip_variant(column)) for column in unstated_columns}
    imts, ranges = select_imts(table.columns), dict(history.provenance.get("stated_units", {}))
    for name in sorted(IMT_TYPES.keys() - unstated_types):
        values = table[[imt for imt in imts if get_imt_type(imt).name == name]].to_numpy(float)
        if np.isfinite(values).any():
            ranges[name] = [float(np.nanmin(values)), float(np.nanmax(values))]
    history.provenance = history.provenance | {"stated_units": ranges}


def merge_stated_units(statements: Iterable[StatedUnits]) -> StatedUnits:
    """Return the union of the ranges in `statements`, for the types that all of them have."""
    first, *others = statements
    return {
        name: [
            function(item[name][end] for item in (first, *others)) for end, function in enumerate((min, max))
        ]
        for name in first
        if all(name in other for other in others)
    }


def has_stated_unit(attrs: Mapping[Any, Any], imt: str, values: pd.Series) -> bool:
    """Return whether a table's `attrs` state the unit of `imt`, and that still applies to its `values`."""
    ranges = attrs.get("provenance", {}).get("stated_units", {})
    low, high = ranges.get(get_imt_type(imt).name, (np.inf, -np.inf))
    return bool(low / _RANGE_MARGIN <= values.min() and values.max() <= high * _RANGE_MARGIN)

"""A sample of a table's rows, and the statistics by which the values of a column indicate its role."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Floats
from seismocombo.core.columns import DISTANCES
from seismocombo.core.io.cells import Cells
from seismocombo.core.io.lenient_cells import LenientCells
from seismocombo.records.mapping.column_map import ColumnMap
from seismocombo.records.mapping.headers import ColumnMatch, Layout, resolve_unit
from seismocombo.records.mapping.inference.vocabulary import is_uninformative, match_roles

_MAX_ROW_COUNT = 2000
_GROUP_ROLES = ("event_id", "event_time", "station_id")
# The fraction of rows in which a relation must hold. Real tables have some wrong rows.
MIN_AGREEMENT = 0.9


def measure_constancy(values: Floats, groups: Floats) -> tuple[float, int]:
    """Return how constant `values` are within `groups`, and the number of pairs of rows that this rests on.

    The constancy is Cohen's kappa for two rows of a group: 1 if they always agree, 0 if they agree only as
    often as any two rows do, and NaN without a pair.
    """
    is_known = ~np.isnan(values + groups)
    values, groups = values[is_known], groups[is_known]
    order = np.argsort(groups, kind="stable")
    is_equal = np.abs(np.diff(values[order])[np.diff(groups[order]) == 0]) < 1e-3
    if not is_equal.size or is_equal.all():
        return (1.0 if is_equal.size else np.nan), is_equal.size
    chance = np.sum((np.unique(values, return_counts=True)[1] / len(values)) ** 2)
    return float((is_equal.mean() - chance) / (1 - chance)), is_equal.size


def measure_correlation(values: Floats, others: Floats) -> float:
    """Return the correlation of `values` with `others` in the rows with both; NaN if it is undefined."""
    is_known = ~np.isnan(values + others)
    values, others = values[is_known], others[is_known]
    is_defined = len(values) > 2 and np.ptp(values) > 1e-9 and np.ptp(others) > 1e-9
    return float(np.corrcoef(values, others)[0, 1]) if is_defined else np.nan


def count_distinct(values: Floats) -> int:
    return len(np.unique(values[~np.isnan(values)]))


def measure_agreement(values: Floats, expected: Floats, absolute: float, relative: float = 0.0) -> float:
    """Return the fraction of `values` within tolerance of `expected`; NaN if no row has both."""
    excess = np.abs(values - expected) - relative * np.abs(expected)
    excess = excess[~np.isnan(excess)]
    return float(np.mean(excess <= absolute)) if excess.size else np.nan


class TableSample:
    """Up to 2,000 rows of `cells`, parsed on demand, with the `layout` that inference extends in place.

    `is_metadata` is set for a table that describes accelerograms, and is no flatfile.
    """

    def __init__(self, cells: Cells, layout: Layout, user_map: ColumnMap, *, is_metadata: bool) -> None:
        self.headers, self.source = cells.headers, cells.source
        self.layout, self.user_map = layout, user_map
        self._all_cells = cells
        self._is_metadata = is_metadata
        self._levels: dict[tuple[object, ...], bool | None] = {}
        # In a sorted table, neighbouring rows agree in most columns, and regularly spaced ones in none.
        self._rows = np.random.default_rng(0).permutation(len(cells))[:_MAX_ROW_COUNT]
        self.row_count = len(self._rows)
        self.get_cells: Callable[[int], LenientCells] = cache(self._select_cells)
        self.get_numbers: Callable[[int], Floats] = cache(self._parse_numbers)
        self.get_text: Callable[[int], pd.Series] = cache(lambda index: self.get_cells(index).parse_text(0))
        self.get_excerpt: Callable[[int], str] = cache(self._join_excerpt)
        self.get_labels: Callable[[int], Floats] = cache(self._encode_labels)

    def _select_cells(self, index: int) -> LenientCells:
        return LenientCells(self._all_cells, self.get_raw(index).iloc[self._rows].to_frame())

    def get_raw(self, index: int) -> pd.Series:
        return self._all_cells.get_raw(index)

    def _join_excerpt(self, index: int) -> str:
        """Join the words in a few cells of the column at `index`, for a quick search."""
        column = self.get_raw(index)
        if column.dtype.kind in "fiubmM":
            return ""
        cells = set(map(str, column.array.take(self._rows[:64]).tolist()))
        return "\n".join(cell for cell in cells if cell[:1] not in "-.0123456789")

    def _parse_numbers(self, index: int) -> Floats:
        """Parse the column at `index` as numbers. The result is all NaN if the column is not numeric."""
        cells, missing = self.get_cells(index), np.full(self.row_count, np.nan)
        if cells.get_raw(0).dtype.kind in "bmMc":
            return missing
        values = cells.parse_numbers(0)
        invalid_count = sum(mask.sum() for _, mask, error in cells.rejections if error.code == "not_a_number")
        is_numeric = invalid_count <= (1 - MIN_AGREEMENT) * np.isfinite(values).sum()
        return np.where(np.isfinite(values), values, np.nan) if is_numeric else missing

    def _encode_labels(self, index: int) -> Floats:
        """Number the distinct cells of the column at `index`, with NaN for a blank."""
        codes = pd.factorize(self.get_text(index))[0]
        return np.where(codes < 0, np.nan, codes)

    def is_numeric(self, index: int) -> bool:
        return not np.isnan(self.get_numbers(index)).all()

    def create_match(self, index: int, role: str) -> ColumnMatch:
        """Match the column at `index` to `role`, in the unit that a map or its header states."""
        format_map = self.layout.format or ColumnMap()
        unit = resolve_unit(
            role, self.headers[index], self.user_map, format_map, is_standard_map=False, source=self.source
        )
        return ColumnMatch(index, unit)

    def convert_values(self, match: ColumnMatch) -> Floats:
        """Return the numbers of `match` in the standard unit."""
        values = self.get_numbers(match.index)
        return match.unit.to_standard(values) if match.unit else values

    def get_values(self, *roles: str) -> Floats:
        """Return each row's first number among the columns that the layout has for `roles`, or NaN."""
        values = np.full(self.row_count, np.nan)
        for match in (match for role in roles for match in self.layout.matches.get(role, ())):
            values = np.where(np.isnan(values), self.convert_values(match), values)
        return values

    def get_groups(self, *roles: str) -> Floats:
        """Return the labels of the first of `roles` that the layout has, or NaN."""
        match = next((self.layout.matches[role][0] for role in roles if role in self.layout.matches), None)
        if match is None:
            return np.full(self.row_count, np.nan)
        indices = [part for part in match.template if isinstance(part, int)] or [match.index]
        return np.asarray(sum(self.get_labels(index) * self.row_count**n for n, index in enumerate(indices)))

    def get_events(self) -> Floats:
        """Return a label of each row's earthquake, or NaN."""
        if "event_id" in self.user_map.fill and "event_id" not in self.layout.matches:
            return np.zeros(self.row_count)
        return self.get_groups("event_id", "event_time")

    def is_event_level(self, values: Floats) -> bool | None:
        """Return whether `values` are constant within each earthquake, or None if the rows cannot tell."""
        if self.is_side_table():
            return "station_id" not in self.layout.matches
        # Several roles ask about each column, and the answer changes only when an id is found.
        key = (values.tobytes(), *(role in self.layout.matches for role in _GROUP_ROLES))
        if key not in self._levels:
            self._levels[key] = self._compute_level(values)
        return self._levels[key]

    def _compute_level(self, values: Floats) -> bool | None:
        events, stations = self.get_events(), self.get_groups("station_id")
        if count_distinct(values) == 1 and count_distinct(events) > 1:
            return None
        is_repeat = pd.Index(events * self.row_count**2 + stations).duplicated() & ~np.isnan(stations)
        constancy, pair_count = measure_constancy(np.where(is_repeat, np.nan, values), events)
        return constancy >= MIN_AGREEMENT if pair_count else None

    def is_side_table(self) -> bool:
        """Return whether the table describes only earthquakes or only stations, and has no records."""
        roles = self.layout.matches.keys()
        if not self._is_metadata or roles & {"file", "record_id", *DISTANCES}:
            return False
        return bool(roles & {"event_id", "event_time", "mag"}) != ("station_id" in roles)

    def list_candidate_indices(self, role: str) -> list[int]:
        """Return the unread columns whose headers suggest `role`, or nothing at all."""
        return [
            index
            for index in self.list_unread_indices()
            if role in match_roles(self.headers[index]) or is_uninformative(self.headers[index], role)
        ]

    def list_unread_indices(self) -> list[int]:
        used_indices = self.layout.collect_used_indices()
        return [index for index in range(len(self.headers)) if index not in used_indices]

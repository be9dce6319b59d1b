"""The predictors of a table during derivation."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Bools, Floats, Ints
from seismocombo.core.columns import COORDINATES, FLAGS, PREDICTORS
from seismocombo.core.history import History
from seismocombo.core.messages import Message


class PredictorTable:
    """The predictors of `table` as arrays, with NaN for unknown values. Only `active_rows` are filled.

    If `is_records`, rows with one `event_id` share their source parameters; scenarios do not.
    """

    def __init__(self, table: pd.DataFrame, history: History, *, is_records: bool) -> None:
        self.history = history
        self.all_nan = np.full(len(table), np.nan)
        self.active_rows = np.ones(len(table), bool)
        names = (*PREDICTORS, *FLAGS, *COORDINATES, "strike", "length")
        self.values: dict[str, Floats] = {
            name: table[name].to_numpy(float) for name in names if name in table
        }
        self.event_ids = table["event_id"] if is_records and "event_id" in table else None

    def __getitem__(self, name: str) -> Floats:
        return self.values.get(name, self.all_nan)

    def find_missing_rows(self, name: str) -> Bools:
        return np.isnan(self[name]) & self.active_rows

    def get_derived_rows(self, name: str) -> Bools:
        return self.history.derived.get(name, np.zeros(len(self.all_nan), bool))

    def fill(self, name: str, method: Message, compute_values: Callable[[], Floats | float]) -> None:
        """Fill the gaps of `name` from `compute_values`, called only if needed, and log `method`."""
        is_missing = self.find_missing_rows(name)
        if is_missing.any():
            estimate = compute_values()
            is_filled = is_missing & ~np.isnan(estimate)
            if is_filled.any():
                self.values[name] = np.where(is_filled, estimate, self[name])
                self.history.mark_derived(name, is_filled, method)

    @cached_property
    def event_indices(self) -> Ints:
        """The index of each row's event. A scenario, or a record without an id, is an event of its own."""
        row_indices = np.arange(len(self.all_nan))
        if self.event_ids is None:
            return row_indices
        codes = pd.factorize(self.event_ids)[0]
        return np.where(codes < 0, len(row_indices) + row_indices, codes)

    def aggregate_by_event(self, values: Floats, statistic: str) -> Floats:
        """Replace `values` by their `statistic`, such as "min", over the rows of each event."""
        if self.event_ids is None or not np.isfinite(values).any():
            return values
        return np.asarray(pd.Series(values).groupby(self.event_indices, sort=False).transform(statistic))


class DerivationReplay(PredictorTable):
    """Repeats the derivation of the values in `derived_masks`, to find those that `is_unchanged` since.

    The others were stated by the user or edited later.
    """

    def __init__(self, table: pd.DataFrame, derived_masks: Mapping[str, Bools]) -> None:
        super().__init__(table, History(""), is_records=True)
        self.original_values = {name: self[name] for name in derived_masks}
        self.is_unchanged = {name: np.zeros(len(table), bool) for name in derived_masks}
        self.values |= {name: np.where(mask, np.nan, self[name]) for name, mask in derived_masks.items()}

    def fill(self, name: str, method: Message, compute_values: Callable[[], Floats | float]) -> None:
        """Derive `name` again and compare, then restore its original values for the later relations."""
        is_missing = self.find_missing_rows(name)
        super().fill(name, method, compute_values)
        if name in self.original_values:
            is_filled = is_missing & ~self.find_missing_rows(name)
            self.is_unchanged[name] |= is_filled & is_equal_to_derived(self.original_values[name], self[name])
            self.values[name] = np.where(is_filled, self.original_values[name], self[name])


def coalesce(first: Floats, second: Floats) -> Floats:
    """Return `first`, with `second` where it is NaN."""
    return np.where(np.isnan(first), second, first)


def is_equal_to_derived(values: Floats, derived: Floats) -> Bools:
    """Return whether `values` equal `derived`, within the rounding of a saved table."""
    return np.abs(values - derived) <= 0.01 + 1e-3 * np.abs(derived)

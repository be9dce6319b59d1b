"""The log of what was done to a table of records. It travels in the table's `attrs["history"]`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from seismocombo.core.arrays import Bools
from seismocombo.core.io.cells import build_text_column
from seismocombo.core.messages import Message, to_json_value

# An entry of `attrs["history"]`, in JSON types: `step`, `count`, the rendered `detail`, `code` and `values`.
# A model file of release 0.2.0 or earlier has only the first three.
HistoryEvent = dict[str, Any]

# The source of a table that was not read from a file.
UNNAMED_SOURCE = "the table"

# Steps that lose records or cast doubt on them, the most severe first.
_SEVERE_STEPS = (
    *("edited", "skipped", "missing", "dropped", "set aside"),
    *("truncation", "truncated", "unread", "magnitude"),
)
_ROUTINE_STEPS = (
    *("read", "inferred", "selected", "converted", "component", "metadata"),
    *("renamed", "kept", "masked", "derived"),
)


def create_event(step: str, count: int, message: Message) -> HistoryEvent:
    """Create the event of kind `step` that `message` describes, which affects `count` rows or values."""
    return {
        "step": step,
        "count": int(count),
        "detail": str(message),
        "code": message.code,
        "values": to_json_value(message.values),
    }


@dataclass
class History:
    """The `events` of the table named `source`, and for each column the rows in which it was `derived`.

    `records/provenance.py` describes `provenance`.
    """

    source: str
    events: list[HistoryEvent] = field(default_factory=list)
    derived: dict[str, Bools] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> "History":
        source, events = table.attrs.get("source", UNNAMED_SOURCE), list(table.attrs.get("history", ()))
        return cls(source, events, provenance=table.attrs.get("provenance", {}))

    def add(self, step: str, count: int, template: str, /, **values: Any) -> None:
        """Log an event of kind `step`, unless `count` is 0. `template` and `values` are a `Message`'s."""
        if count:
            self.events.append(create_event(step, count, Message(template, **values)))

    def add_rows(self, step: str, mask: ArrayLike, template: str, /, **values: Any) -> None:
        """Log an event as `add` does, counting the true elements of `mask`."""
        self.add(step, int(np.count_nonzero(mask)), template, **values)

    def mark_derived(self, column: str, mask: Bools, method: Message) -> None:
        """Flag `column` as derived in the rows of `mask`, and log an event with the code of `method`."""
        if mask.any():
            self.derived[column] = self.derived.get(column, False) | mask
            values = {**method.values, "column": column}
            self.add_rows("derived", mask, "{column} " + method.template, code=method.code, **values)

    def drop_rows(self, table: pd.DataFrame, mask: Bools) -> pd.DataFrame:
        """Return `table` without the rows of `mask`, and remove them from `derived` too."""
        if not mask.any():
            return table
        self.derived = {column: is_derived[~mask] for column, is_derived in self.derived.items()}
        return table[~mask]

    def build_derived_column(self, table: pd.DataFrame) -> pd.Series:
        """Build the `derived` column of `table`: the names that it already has, then those flagged here."""
        codes, labels = np.zeros(len(table), np.intp), [""]
        if "derived" in table:
            codes, existing_labels = pd.factorize(table["derived"].fillna(""))
            labels = list(existing_labels)
        for column, mask in self.derived.items():
            if mask.all():
                labels = [_append_name(label, column) for label in labels]
                continue
            # Each pair encodes the row's previous label, and in its lowest bit whether `column` is derived.
            pairs, codes = _renumber_codes(2 * codes + mask, 2 * len(labels))
            labels = [
                _append_name(labels[pair // 2], column) if pair % 2 else labels[pair // 2] for pair in pairs
            ]
        return build_text_column(labels, codes, table.index)

    def attach(self, table: pd.DataFrame) -> pd.DataFrame:
        """Store the source, the events and any provenance in the `attrs` of `table`, and return it."""
        table.attrs.update(source=self.source, history=self.events)
        if self.provenance:
            table.attrs["provenance"] = self.provenance
        return table


def partition_by_severity(events: list[HistoryEvent]) -> tuple[list[HistoryEvent], list[HistoryEvent]]:
    """Split `events` into those to check, the most severe first, and the routine ones in their order."""
    severe = [event for event in events if event["step"] not in _ROUTINE_STEPS]
    severe.sort(key=lambda event: ((*_SEVERE_STEPS, event["step"]).index(event["step"]), -event["count"]))
    return severe, [event for event in events if event["step"] in _ROUTINE_STEPS]


def strip_history(table: pd.DataFrame) -> pd.DataFrame:
    """Return a view of `table` without `attrs`, which pandas deep-copies on every column access."""
    view = table.copy(deep=False)
    view.attrs = {}
    return view


def build_derived_lookup(table: pd.DataFrame) -> Callable[[str], Bools]:
    """Return a function from a column's name to the rows of `table` whose `derived` column lists it."""
    codes, labels = pd.factorize(table["derived"]) if "derived" in table else (np.full(len(table), -1), [])
    return lambda column: np.array([*(column in label.split() for label in labels), False])[codes]


def _renumber_codes(codes: Any, code_count: int) -> tuple[Any, Any]:
    """Return the distinct `codes` (all below `code_count`) and each row's index in them, without a sort."""
    is_used = np.bincount(codes, minlength=code_count) > 0
    return np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[codes]


def _append_name(label: str, name: str) -> str:
    return " ".join(dict.fromkeys([*label.split(), name]))

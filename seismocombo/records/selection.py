"""Select records by filters, and count the rows that each filter drops."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from seismocombo.core.errors import InputError, suggest_names
from seismocombo.core.history import History, create_event
from seismocombo.core.messages import Message
from seismocombo.records.expressions import evaluate_condition, parse_date_operand
from seismocombo.records.provenance import attach_steps, create_step, list_steps

Range = tuple[float | None, float | None]
# The description of a filter, and a mask of the rows that pass it.
_Filter = tuple[Message, Any]


def select_records(
    records: pd.DataFrame,
    *,
    mag: Range | None = None,
    distance: Range | None = None,
    vs30: Range | None = None,
    dates: tuple[str | None, str | None] | None = None,
    events: Iterable[str] | None = None,
    exclude_events: Iterable[str] | None = None,
    distance_cut: Mapping[float, float] | None = None,
    where: str | Iterable[str] = (),
) -> pd.DataFrame:
    """Return the `records` that pass every filter, adding each filter's count to `attrs["history"]`.

    Args:
        records: A table from `read_flatfile`.
        mag: (minimum, maximum) magnitude. Ends are included, and None leaves an end open.
        distance: The same for Rrup, in km.
        vs30: The same for Vs30, in m/s.
        dates: (first, last) day in UTC, inclusive, as "2019-07-04".
        events: Event ids to keep.
        exclude_events: Event ids to exclude.
        distance_cut: The maximum Rrup in km by magnitude, as {4: 100, 6: 300}: linear between the points,
            and constant beyond.
        where: Conditions on the columns, as "mag >= 5 and rrup < 200". For a column of the source that
            its format omits, give the condition to `read_flatfile`.

    Returns:
        The rows that pass, with their index.

    >>> records = pd.DataFrame({"event_id": ["a", "b", "c"], "mag": [4.0, 5.5, 7.0], "rrup": [150, 150, 30]})
    >>> select_records(records, distance_cut={4: 100, 6: 300}, where="mag < 7")["event_id"].tolist()
    ['b']
    """
    event_ids, excluded_ids = (None if ids is None else _list_texts(ids) for ids in (events, exclude_events))
    conditions = _list_texts(where)
    filters = [
        *_build_range_filters(records, {"mag": mag, "rrup": distance, "vs30": vs30}),
        *_build_date_filters(records, dates),
        *_build_event_filters(records, event_ids, excluded_ids),
        *_build_distance_cut_filter(records, distance_cut),
        *_build_condition_filters(records, conditions),
    ]
    if not filters:
        return records
    options = {
        "mag": mag,
        "distance": distance,
        "vs30": vs30,
        "dates": dates if dates and any(dates) else None,
        "events": event_ids,
        "exclude_events": excluded_ids,
        "distance_cut": distance_cut and [list(point) for point in sorted(distance_cut.items())],
        "where": conditions,
    }
    selected = _apply_filters(records, filters)
    steps = [*list_steps(records), create_step("select_records", options)]
    return attach_steps(selected, steps, History.from_table(selected))


def select_by_conditions(records: pd.DataFrame, conditions: Iterable[str]) -> pd.DataFrame:
    """Return the `records` that meet `conditions`, as part of a step that the caller records."""
    return _apply_filters(records, list(_build_condition_filters(records, conditions)))


def _list_texts(texts: str | Iterable[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(map(str, texts))


def _apply_filters(records: pd.DataFrame, filters: Iterable[_Filter]) -> pd.DataFrame:
    """Return the `records` that pass all `filters`, with each one's count in the history."""
    history = History.from_table(records)
    is_selected = np.ones(len(records), bool)
    for description, passes in filters:
        dropped_count = int(np.count_nonzero(is_selected & ~np.asarray(passes)))
        # Unlike `History.add`, this also logs a filter that dropped nothing.
        message = Message("rows dropped by {filter}", code="filter_applied", filter=description)
        history.events.append(create_event("selected", dropped_count, message))
        is_selected &= np.asarray(passes)
        if not is_selected.any():
            raise InputError(
                "{source}: no record is left after {filter}. Loosen the selection.",
                code="empty_selection",
                source=history.source,
                filter=description,
            )
    return history.attach(records[is_selected])


def _get_required_column(records: pd.DataFrame, name: str) -> pd.Series:
    if name not in records:
        raise InputError(
            "{source} has no {column} to select by. Add it or drop the filter.",
            code="missing_filter_column",
            source=History.from_table(records).source,
            column=name,
        )
    return records[name]


def _build_range_filters(records: pd.DataFrame, ranges: Mapping[str, Range | None]) -> Iterator[_Filter]:
    for name, limits in ranges.items():
        if limits is not None:
            low = -np.inf if limits[0] is None else limits[0]
            high = np.inf if limits[1] is None else limits[1]
            description = Message(
                "{range}", code="range_filter", column=name, range=f"{low:g} <= {name} <= {high:g}"
            )
            yield description, _get_required_column(records, name).between(low, high)


def _build_date_filters(
    records: pd.DataFrame, dates: tuple[str | None, str | None] | None
) -> Iterator[_Filter]:
    """Yield a filter for each end of `dates` that is not None. Both ends are inclusive."""
    first, last = dates or (None, None)
    if first is not None:
        times = _get_required_column(records, "event_time")
        yield (
            Message("dates from {date}", code="start_date_filter", date=first),
            times >= parse_date_operand(first, times),
        )
    if last is not None:
        times = _get_required_column(records, "event_time")
        end = parse_date_operand(last, times)
        # A date without a time of day includes the whole day, and a month or year the whole of that.
        if end == end.normalize():
            end = pd.Period(end, {4: "Y", 7: "M"}.get(len(str(last)), "D")).end_time
        yield Message("dates to {date}", code="end_date_filter", date=last), times <= end


def _build_event_filters(
    records: pd.DataFrame, included: list[str] | None, excluded: list[str] | None
) -> Iterator[_Filter]:
    """Yield filters for the `included` and `excluded` event ids. An id that no record has is an error."""
    for event_ids, is_included in ((included, True), (excluded, False)):
        if event_ids is None:
            continue
        known_ids = set(records["event_id"].unique())
        for event_id in event_ids:
            if event_id not in known_ids:
                raise InputError(
                    "{source} has no event {event_id!r}.{hint}",
                    code="unknown_event",
                    source=History.from_table(records).source,
                    event_id=event_id,
                    hint=suggest_names(event_id, known_ids),
                )
        description = Message(
            "{action} {event_count} events",
            code="event_filter",
            action="keeping" if is_included else "excluding",
            event_count=len(event_ids),
        )
        yield description, records["event_id"].isin(event_ids) == is_included


def _build_distance_cut_filter(records: pd.DataFrame, cut: Mapping[float, float] | None) -> Iterator[_Filter]:
    if cut:
        magnitudes, distances = zip(*sorted(cut.items()), strict=True)
        points = ", ".join(f"{cut[mag]:g} km at M {mag:g}" for mag in magnitudes)
        max_rrup = np.interp(_get_required_column(records, "mag"), magnitudes, distances)
        description = Message("the distance cut ({points})", code="distance_cut_filter", points=points)
        yield description, _get_required_column(records, "rrup") <= max_rrup


def _build_condition_filters(records: pd.DataFrame, conditions: Iterable[str]) -> Iterator[_Filter]:
    for condition in conditions:
        description = Message("{condition}", code="condition_filter", condition=condition)
        yield description, evaluate_condition(condition, records)

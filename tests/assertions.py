"""Assertions on the codes and values of errors and history events."""

from contextlib import contextmanager

import pytest

import seismocombo as sc


@contextmanager
def raises_input_error(code, /, **expected_values):
    """Expect an `InputError` with `code`, whose values include `expected_values`."""
    with pytest.raises(sc.InputError) as raised:
        yield raised
    error = raised.value
    assert error.code == code, repr(error)
    assert {name: error.values.get(name) for name in expected_values} == expected_values, repr(error)


def find_history(source, code, /, **expected_values):
    """Return the events with `code` and `expected_values`. `source` is a table or a list of events."""
    events = source if isinstance(source, list) else source.attrs["history"]
    return [
        event
        for event in events
        if event["code"] == code and expected_values.items() <= event["values"].items()
    ]


def count_history(source, code, /, **expected_values):
    """Return the total count of the events that `find_history` finds."""
    return sum(event["count"] for event in find_history(source, code, **expected_values))

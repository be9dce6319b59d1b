import ast
import copy
import json
import pickle
from pathlib import Path
from string import Formatter

import numpy as np
import pandas as pd
import pytest

import seismocombo as sc
from seismocombo.core.history import History
from seismocombo.core.messages import Message

PACKAGE = Path(sc.__file__).parent
# The index of the template among the positional arguments of each callable that takes one.
TEMPLATE_INDICES = {"InputError": 0, "Message": 0, "history.add": 2, "add_rows": 2, "reject_rows": 2}


def test_braces_in_a_value_are_text():
    error = sc.InputError("{path} has no {column}.", code="missing_column", path="{0.__class__}", column="{")
    assert str(error) == "{0.__class__} has no {."


def test_an_error_without_values_is_its_own_text():
    assert str(sc.InputError("Expected {mag}.")) == "Expected {mag}."


@pytest.mark.parametrize("duplicate", [copy.copy, lambda error: pickle.loads(pickle.dumps(error))])
def test_an_error_keeps_its_code_and_values_between_processes(duplicate):
    cause = Message("has {count} rows", code="row_count", count=2)
    error = duplicate(sc.InputError("{path} {cause}", code="too_short", path=Path("{a}.csv"), cause=cause))
    assert (str(error), error.code, error.values["cause"].code) == (
        "{a}.csv has 2 rows",
        "too_short",
        "row_count",
    )


def test_a_history_event_has_the_documented_keys_and_is_json():
    history = History("table.csv")
    history.add(
        "dropped", np.intp(3), "rows exceed {limit:g}", code="too_large", limit=np.float32(5), row=np.nan
    )
    events = history.attach(pd.DataFrame()).attrs["history"]
    assert json.loads(json.dumps(events, allow_nan=False)) == [
        {
            "step": "dropped",
            "count": 3,
            "detail": "rows exceed 5",
            "code": "too_large",
            "values": {"limit": 5.0, "row": "nan"},
        }
    ]


def find_template_calls():
    for path in sorted(PACKAGE.rglob("*.py")):
        for call in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            for name, index in TEMPLATE_INDICES.items() if isinstance(call, ast.Call) else ():
                if f".{ast.unparse(call.func)}".endswith(f".{name}") and len(call.args) > index:
                    yield f"{path.relative_to(PACKAGE)}:{call.lineno}", call, call.args[index]


@pytest.mark.slow
def test_every_message_has_a_code_and_a_value_for_each_field():
    """Most messages are rarely raised, so a missing value would otherwise appear first to a user."""
    calls, problems = list(find_template_calls()), []
    for location, call, template in calls:
        keywords = {keyword.arg for keyword in call.keywords}
        if isinstance(template, ast.JoinedStr):
            problems.append((location, "f-string"))
        elif isinstance(template, ast.Constant) and None not in keywords:
            fields = [field for _, field, _, _ in Formatter().parse(template.value) if field]
            required = {"code", *(field.split(".")[0].split("[")[0] for field in fields)}
            problems += [(location, name) for name in required - keywords]
    assert len(calls) > 300
    assert problems == []

"""Interpret conditions and formulas such as "mag >= 5 and rrup < 200". They are never run as Python."""

import ast
import operator
import re
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from seismocombo.core.arrays import Bools, Floats
from seismocombo.core.errors import InputError, suggest_names
from seismocombo.core.imts import parse_imt
from seismocombo.core.io.cells import Cells, format_cell, parse_dates

# The prefix of a source's own columns, while they are attached to the records for conditions to use.
SOURCE_PREFIX = "source:"
_MAX_LENGTH = 100_000
_EVALUATION_ERRORS = (SyntaxError, TypeError, ValueError, OverflowError, RecursionError, MemoryError)
_OPERATORS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: lambda a, b: np.multiply(a, b, dtype=float),
    ast.Div: np.divide,
    ast.Pow: np.float_power,
    ast.USub: np.negative,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Not: np.logical_not,
}


def _match_pattern(column: pd.Series, pattern: str) -> Bools:
    """Return where the regular expression `pattern` occurs in the text of `column`, in any letter case."""
    codes, labels = pd.factorize(column)
    is_match = pc.match_substring_regex(
        pa.array(map(format_cell, labels), pa.string()), pattern, ignore_case=True
    )
    return np.asarray(np.array([*is_match.to_pylist(), False])[codes])


_FUNCTIONS: dict[str, Any] = {
    "abs": np.abs,
    "exp": np.exp,
    "ln": np.log,
    "log10": np.log10,
    "sqrt": np.sqrt,
    "min": lambda a, b: np.minimum(a, b),
    "max": lambda a, b: np.maximum(a, b),
    "interp": lambda x, at, values: np.interp(x, at, values),
    "missing": pd.isna,
    "matches": _match_pattern,
}
_QUOTED_OR_OPERATOR = re.compile(
    r"""('[^']*'|"[^"]*"|`[^`]*`)|(&&?|\|\|?|(?<![<>=!])=(?!=)|\b(?i:and|or|not|in)\b)"""
)
_OPERATOR_SPELLINGS = {"&": " and ", "&&": " and ", "|": " or ", "||": " or ", "=": "=="}


def evaluate_condition(condition: str, records: pd.DataFrame) -> Bools:
    """Return a mask of the `records` that meet `condition`. A comparison with a missing value is false."""
    try:
        with np.errstate(all="ignore"):
            mask = np.asarray(_evaluate_node(_parse_expression(condition), records))
        if mask.dtype != bool or mask.shape != (len(records),):
            raise InputError("it is not true or false for each record", code="not_boolean")
    except _EVALUATION_ERRORS as error:
        raise InputError(
            "Cannot use the condition {condition!r}: {reason}. Write conditions as in "
            """"mag >= 5 and rrup < 200", "event_id != 'a1'" or "event_time >= '2019-07-05'".""",
            code="invalid_condition",
            condition=condition[:200],
            **_describe_error(error),
        ) from error
    return mask


def evaluate_formula(formula: str, records: pd.DataFrame, source: str) -> Floats:
    """Return the value of `formula` for each of `records`. `source` names the table in an error."""
    try:
        with np.errstate(all="ignore"):
            values = np.asarray(_evaluate_node(_parse_expression(formula), records))
        if values.dtype.kind != "f" or values.shape != (len(records),) or not np.isfinite(values).all():
            raise InputError("it does not give a number for each record", code="not_numeric")
    except _EVALUATION_ERRORS as error:
        raise InputError(
            '{source}: cannot use the formula {formula!r}: {reason}. Write it as in "0.85 * ML + 0.9".',
            code="invalid_formula",
            source=source,
            formula=formula[:200],
            **_describe_error(error),
        ) from error
    return values


def _parse_expression(text: str) -> ast.expr:
    if len(text) > _MAX_LENGTH:
        raise InputError(
            "it is longer than {limit:,} characters", code="expression_too_long", limit=_MAX_LENGTH
        )
    return ast.parse(_QUOTED_OR_OPERATOR.sub(_convert_token, text).strip(), mode="eval").body


def _convert_token(match: re.Match[str]) -> str:
    """Convert an operator or a backquoted column name in `match` to Python syntax. Strings are unchanged."""
    if match[1]:
        return f"_{normalize_column_key(match[1])}" if match[1][0] == "`" else match[1]
    return _OPERATOR_SPELLINGS.get(match[2], match[2].lower())


@lru_cache(4096)
def normalize_column_key(name: str) -> str:
    """Return the key by which conditions match the column `name`: its letters and digits, in lower case."""
    return re.sub(r"[\W_]", "", name.casefold().replace(".", "pt"))


@lru_cache(256)
def list_referenced_columns(condition: str) -> tuple[str, ...]:
    """List the columns that `condition` names; none if it has a syntax error, which evaluation reports."""
    try:
        nodes = list(ast.walk(_parse_expression(condition)))
    except _EVALUATION_ERRORS:
        return ()
    functions = [node.func for node in nodes if isinstance(node, ast.Call)]
    return tuple(
        dict.fromkeys(node.id for node in nodes if isinstance(node, ast.Name) and node not in functions)
    )


def _describe_error(error: BaseException) -> dict[str, str]:
    """Return the text of `error` as `reason`, and its code or else its class name as `cause`."""
    if isinstance(error, RecursionError | MemoryError):
        return {"reason": "it is nested too deeply, or joins too many terms", "cause": "nested_too_deeply"}
    return {
        "reason": error.msg if isinstance(error, SyntaxError) else str(error).rstrip("."),
        "cause": error.code if isinstance(error, InputError) else type(error).__name__,
    }


def _resolve_column(name: str, records: pd.DataFrame) -> Any:
    """Return the column of `records` that `name` denotes, or the constant for "true" or "false"."""
    if name in records:
        return records[name]
    columns_by_key = {normalize_column_key(str(column)): column for column in records.columns[::-1]}
    if normalize_column_key(name) in columns_by_key:
        return records[columns_by_key[normalize_column_key(name)]]
    # A standard column takes precedence over the source's, which may be in another unit.
    if SOURCE_PREFIX + normalize_column_key(name) in records:
        return records[SOURCE_PREFIX + normalize_column_key(name)]
    if name.lower() in ("true", "false"):
        return name.lower() == "true"
    known_names = [*map(str, records.columns), *records.attrs.get("headers", ())]
    raise InputError(
        "there is no column {column}.{hint}",
        code="unknown_column",
        column=name,
        hint=suggest_names(name, known_names),
    )


def _evaluate_node(node: ast.expr, records: pd.DataFrame) -> Any:
    """Evaluate the syntax tree `node` on `records`, allowing only `_OPERATORS` and `_FUNCTIONS`."""
    match node:
        case ast.Constant(value=str() | int() | float() as value):
            return value
        case ast.Name(id=name):
            return _resolve_column(name, records)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_evaluate_node(item, records) for item in items]
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
            if imt := parse_imt(ast.unparse(node)):
                return _resolve_column(imt, records)
            if name in _FUNCTIONS and (len(arguments) == 1 or not isinstance(_FUNCTIONS[name], np.ufunc)):
                return _FUNCTIONS[name](*(_evaluate_node(argument, records) for argument in arguments))
        case ast.BoolOp(op=op, values=values):
            return reduce(_OPERATORS[type(op)], (_evaluate_node(value, records) for value in values))
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_evaluate_node(operand, records))
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_evaluate_node(left, records), _evaluate_node(right, records))
        case ast.Compare(left=left, ops=ops, comparators=comparators):
            operands = [_evaluate_node(operand_node, records) for operand_node in (left, *comparators)]
            return reduce(np.logical_and, map(_evaluate_comparison, operands, ops, operands[1:]))
    raise InputError(
        "{expression} is not allowed; the functions are {functions}",
        code="unsupported_syntax",
        expression=ast.unparse(node),
        functions=", ".join(_FUNCTIONS),
    )


def _evaluate_comparison(left: Any, op: ast.cmpop, right: Any) -> Any:
    """Compare `left` with `right` by `op`, after converting a constant to the type of its column."""
    if isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE):
        left, right = _convert_for_ordering(left, right), _convert_for_ordering(right, left)
    left, right = _convert_constant(left, right), _convert_constant(right, left)
    if isinstance(op, ast.In | ast.NotIn) and isinstance(left, pd.Series):
        return left.isin(right if isinstance(right, list) else [right]) ^ isinstance(op, ast.NotIn)
    if type(op) not in _OPERATORS:
        raise InputError("compare with <, <=, >, >=, ==, !=, in or not in", code="unsupported_comparison")
    return _OPERATORS[type(op)](left, right)


def _convert_for_ordering(column: Any, other: Any) -> Any:
    """Parse a text `column` as numbers if `other` is a number: as text, 12 sorts before 9."""
    is_text = isinstance(column, pd.Series) and column.dtype.kind == "O" and column.name != "event_time"
    if is_text and isinstance(other, int | float):
        return pd.Series(Cells(column.to_frame(), "the table").parse_numbers(0), column.index)
    return column


def _convert_constant(value: Any, column: Any) -> Any:
    """Convert the constant `value` to the type of `column`, so that event_id == 7 means the text "7"."""
    if not isinstance(column, pd.Series) or isinstance(value, pd.Series | np.ndarray):
        return value
    if isinstance(value, list):
        return [_convert_constant(item, column) for item in value]
    if column.dtype.kind == "M" or column.name == "event_time":
        return parse_date_operand(value, column)
    if column.dtype.kind == "O":
        return format_cell(value)
    return np.nan if isinstance(value, str) and column.isna().all() else float(value)


def parse_date_operand(value: object, times: pd.Series) -> pd.Timestamp:
    """Parse `value` as a date to compare with `times`, which must have been parsed as times."""
    if times.dtype.kind != "M":
        raise InputError(
            "the table's dates, such as {example!r}, are ambiguous or invalid. Write them as 2019-07-04.",
            code="ambiguous_dates",
            example=times.dropna().iloc[0],
        )
    dates = parse_dates(pd.Series([str(value)]))
    if dates is None:
        raise InputError(
            "{value!r} is not a plain date. Write it as 2019-07-04.", code="invalid_date", value=value
        )
    return dates.iloc[0]

"""Messages that carry a code and values, and are rendered as text only when displayed."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any


class Message:
    """A `str.format` template with its values, identified by a code.

    Code and tests decide by `code` and `values`, never by the text. `template` is a literal; text from the
    user goes in `values`, where braces have no meaning. A value may be another `Message`. Without values,
    `template` is the text itself.

    >>> message = Message("{count:,} rows have no {column}", code="missing_value", count=1200, column="mag")
    >>> str(message), message.code, message.values["column"]
    ('1,200 rows have no mag', 'missing_value', 'mag')
    """

    def __init__(self, template: str, /, code: str = "unspecified", **values: Any) -> None:
        self.template = template
        self.code = code
        self.values = values

    def __str__(self) -> str:
        return self.template.format_map(self.values) if self.values else self.template

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r}, code={self.code!r})"


def join_names(names: Sequence[str], max_count: int = 8, max_length: int | None = None) -> str:
    """Join up to `max_count` of `names`, each truncated to `max_length` characters, and count the others.

    >>> join_names(["a", "b", "c"]), join_names(["a", "b", "c"], max_count=1)
    ('a, b and c', 'a and 2 more')
    """
    items = [name[:max_length] for name in names[:max_count]]
    if len(names) > max_count:
        items.append(f"{len(names) - max_count:,} more")
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def to_json_value(value: object) -> Any:
    """Convert a message's `value` to JSON types. A nested `Message` becomes its code and values."""
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value) if abs(float(value)) < float("inf") else str(value)
    if isinstance(value, Message):
        return {"code": value.code, **to_json_value(value.values)}
    if isinstance(value, Mapping):
        return {str(key): to_json_value(item) for key, item in value.items()}
    return [to_json_value(item) for item in value] if isinstance(value, Iterable) else str(value)

"""A limit on the nesting of documents, so that no code that recurses into one can exhaust the stack."""

import tomllib
from collections.abc import Callable, Iterable
from typing import Any

from seismocombo.core.errors import InputError

# No valid recipe, map or logic tree is nested a third as deeply.
MAX_DEPTH = 40


def _list_children(value: Any) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()


def check_depth(
    root: Any, source: object, list_children: Callable[[Any], Iterable[Any]] = _list_children
) -> None:
    """Reject the document `source` if `list_children` leads `MAX_DEPTH` levels below its `root`."""
    level = [root]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in list_children(node)]
    if level:
        raise create_nesting_error(source)


def create_nesting_error(source: object) -> InputError:
    """Create the error for the document `source`, which is nested beyond `MAX_DEPTH`."""
    return InputError(
        "{source} is nested more than {limit} levels deep. Remove the extra brackets or levels.",
        code="nested_too_deeply",
        source=source,
        limit=MAX_DEPTH,
    )


def parse_toml(text: str, source: object) -> dict[str, Any]:
    """Parse `text`, the TOML document `source`, within `MAX_DEPTH`. Bad syntax raises `TOMLDecodeError`."""
    try:
        document = tomllib.loads(text)
    except RecursionError:
        raise create_nesting_error(source) from None
    check_depth(document, source)
    return document

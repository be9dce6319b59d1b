"""Formatting a recipe as a commented TOML file."""

import json
import textwrap
from collections.abc import Iterator
from typing import Any

from seismocombo.model.recipe.options import OptionTable, list_choices


def format_recipe_toml(recipe: OptionTable) -> str:
    """Format every option of `recipe` with its description and choices. An unset one is commented out."""
    return "\n".join(_format_table(recipe, "")).lstrip() + "\n"


def _format_table(options: OptionTable, prefix: str) -> Iterator[str]:
    """Yield the lines of `options`, with subtables last. `prefix` is the dotted path of the table."""
    fields, values = type(options).model_fields, options.model_dump(mode="json")
    subtable_names = [name for name in fields if isinstance(getattr(options, name), OptionTable)]
    for name in sorted(fields, key=subtable_names.__contains__):
        field = fields[name]
        choices = list_choices(field.annotation)
        comment = (field.description or "") + (
            f" One of: {', '.join(map(_format_value, choices))}." if choices else ""
        )
        yield ""
        yield from textwrap.wrap(comment, 100, initial_indent="# ", subsequent_indent="# ")
        if name in subtable_names:
            yield f"[{prefix}{name}]"
            yield from _format_table(getattr(options, name), f"{prefix}{name}.")
        elif field.examples and values[name] in (None, [], {}):
            yield f"# {name} = {_format_value(field.examples[0])}"
        else:
            yield f"# {name} =" if values[name] is None else f"{name} = {_format_value(values[name])}"


def _format_value(value: Any) -> str:
    """Format the JSON `value` as inline TOML."""
    if isinstance(value, dict):
        pairs = (
            f"{_format_value(key)} = {_format_value(item)}" for key, item in value.items() if item is not None
        )
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_format_value, value))}]"
    return json.dumps(value, ensure_ascii=False)

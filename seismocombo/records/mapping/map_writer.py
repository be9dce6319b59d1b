"""Format the layout of a table as a column map for the user to edit."""

import json
import re
from collections.abc import Mapping
from pathlib import PurePath

from seismocombo.core.io.cells import Cells
from seismocombo.records.mapping.column_map import ColumnMap
from seismocombo.records.mapping.headers import ColumnMatch, Layout
from seismocombo.records.mapping.inference.resolution import Inference


def _format_value(value: object) -> str:
    """Format a string, number, boolean or list as TOML, whose syntax for them is JSON's."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _format_entry(key: str, value: object) -> str:
    return f"{key if re.fullmatch(r'[A-Za-z0-9_]+', key) else _format_value(key)} = {_format_value(value)}"


def _format_table(name: str, entries: Mapping[str, object]) -> list[str]:
    return ["", f"[{name}]", *(_format_entry(*entry) for entry in entries.items())] if entries else []


def _format_header(match: ColumnMatch, cells: Cells) -> str:
    parts = (f"{{{cells.headers[part]}}}" if isinstance(part, int) else part for part in match.template)
    return "".join(parts) or cells.headers[match.index]


def format_column_map(cells: Cells, layout: Layout, inference: Inference, user_map: ColumnMap) -> str:
    """Return a map that reads `cells` as `layout` does, with the options of `user_map`.

    The ambiguities of `inference` are comments, so that the map settles none until the user edits it.
    """
    lines = [
        f"# The columns of {_format_value(PurePath(cells.source).name)}. Edit them, and give --map.",
        "# An empty list states that the table has no such column. An omitted role is inferred again.",
        *([_format_entry("component", user_map.component)] if user_map.component else []),
        "",
        "[columns]",
    ]
    for role, ambiguity in inference.ambiguities.items():
        reason = "These columns disagree" if ambiguity.is_conflict else "This role is only plausible"
        choices = [*ambiguity.headers, *([] if ambiguity.is_conflict else [[]])]
        lines += [f"# {reason}. Uncomment one line.", *(f"# {_format_entry(role, item)}" for item in choices)]
    for name, matches in layout.matches.items():
        if name in inference.ambiguities:
            continue
        headers = [_format_header(match, cells) for match in matches]
        comment = f"  # inferred from its {inference.evidence[name]}" if name in inference.evidence else ""
        lines.append(_format_entry(name, headers if len(headers) > 1 else headers[0]) + comment)
    lines += [_format_entry(name, []) for name, headers in user_map.columns.items() if not headers]
    used_indices = layout.collect_used_indices()
    if unread := [header for index, header in enumerate(cells.headers) if index not in used_indices]:
        lines += ["", "# These columns have no role:", *(f"#   {_format_value(header)}" for header in unread)]
    lines += _format_table("units", user_map.units)
    for name, codes in user_map.codes.items():
        lines += _format_table(f"codes.{name}", codes)
    for name in ("fill", "flags", "to_mw"):
        lines += _format_table(name, getattr(user_map, name))
    return "\n".join([*lines, ""])

"""Draft the column map of a flatfile, for `ingest --write-map`."""

from typing import Any

from seismocombo.core.messages import Message
from seismocombo.records.mapping.column_map import build_user_map
from seismocombo.records.mapping.components import normalize_component
from seismocombo.records.mapping.inference.reporting import describe_ambiguity
from seismocombo.records.mapping.map_writer import format_column_map
from seismocombo.records.mapping.table_layout import infer_layout
from seismocombo.records.readers.source_loader import Source, load_source


def draft_column_map(
    source: Source, *, component: str | None = None, encoding: str | None = None, **map_options: Any
) -> tuple[str, list[Message]]:
    """Return the TOML of a map with every role inferred for `source`, and the ambiguities that it leaves.

    `component` and `encoding` are as for `read_flatfile`, and `map_options` as for `build_user_map`.
    """
    user_map = build_user_map(**map_options)
    cells = load_source(source, user_map, encoding=encoding)[0]
    layout, inference = infer_layout(cells, user_map, normalize_component(component) if component else None)
    ambiguities = [describe_ambiguity(*item) for item in inference.ambiguities.items()]
    return format_column_map(cells, layout, inference, user_map), ambiguities

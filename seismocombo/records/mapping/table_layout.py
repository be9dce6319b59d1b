"""Decide the role of every column of a flatfile: by the maps, and then by inference."""

from seismocombo.core.columns import HORIZONTAL, VERTICAL, get_motion
from seismocombo.core.history import History
from seismocombo.core.io.cells import Cells
from seismocombo.records.mapping.column_map import ColumnMap, parse_intensity_column
from seismocombo.records.mapping.declarations import (
    check_damping,
    find_declared_component,
    has_vertical_variants,
    remove_unused_motion,
    select_vertical_columns,
)
from seismocombo.records.mapping.headers import Layout, find_layout
from seismocombo.records.mapping.inference.reporting import log_inference, reject_ambiguities
from seismocombo.records.mapping.inference.resolution import Inference, infer_roles
from seismocombo.records.mapping.inference.sample import TableSample
from seismocombo.records.mapping.layout_checks import check_required_columns, log_layout

# Only a table that seismocombo wrote has all of these.
_OUTPUT_HEADERS = {"event_id", "station_id", "component", "derived"}


def is_output_table(cells: Cells) -> bool:
    """Return whether `cells` is the result of an earlier read, which settled the roles of its columns."""
    return _OUTPUT_HEADERS.issubset(cells.headers)


def infer_layout(
    cells: Cells, user_map: ColumnMap, component: str | None = None, *, is_metadata: bool = False
) -> tuple[Layout, Inference]:
    """Return the layout of `cells` with every certain role, and the evidence and ambiguities.

    `component` is the one that the user requests. `is_metadata` is set for a side table of accelerograms.
    """
    layout = find_layout(cells.headers, user_map, cells.source)
    if is_output_table(cells):
        return layout, Inference()
    return layout, infer_roles(TableSample(cells, layout, user_map, is_metadata=is_metadata), component)


def resolve_layout(
    cells: Cells, user_map: ColumnMap, component: str | None, history: History, *, is_first_read: bool
) -> tuple[Layout, str | None]:
    """Return the checked layout of the flatfile `cells`, and the component of its main intensity columns.

    `component` is the one that the user requests. The layout of a first read is logged in `history`.
    """
    if is_first_read:
        layout, inference = infer_layout(cells, user_map, component)
    else:
        layout, inference = find_layout(cells.headers, user_map, cells.source), Inference()
    declared_component, motion = user_map.component, get_motion(component)
    if (is_first_read and not is_output_table(cells)) or any(map(parse_intensity_column, user_map.columns)):
        if motion == VERTICAL and has_vertical_variants(layout):
            select_vertical_columns(cells, layout)
            declared_component = VERTICAL
        else:
            main_motion = HORIZONTAL if has_vertical_variants(layout) else motion
            declared_component = find_declared_component(cells, layout, user_map, main_motion)
        remove_unused_motion(layout, motion)
        check_damping(cells, layout, user_map)
    check_required_columns(cells, {*layout.matches, *user_map.fill, *inference.ambiguities})
    reject_ambiguities(inference, cells.source)
    if is_first_read:
        log_layout(cells, layout, history)
        log_inference(inference, cells, layout, history)
    return layout, declared_component

"""Check and log the layout of a flatfile: its required columns, and its unread ones."""

import re
from collections.abc import Sequence

from seismocombo.core.columns import COORDINATES, DISTANCES
from seismocombo.core.errors import InputError
from seismocombo.core.history import History, create_event
from seismocombo.core.imts import describe_imt_types
from seismocombo.core.io.cells import Cells
from seismocombo.core.messages import Message, join_names
from seismocombo.records.mapping.column_map import load_standard_map, parse_intensity_column
from seismocombo.records.mapping.headers import Layout

_INTENSITY_HEADER = re.compile(
    r"(?i)(?<![a-z])(pg[avd]|p?s[av]|psd|cav|arias|housner|rotd|gmrot|peak|accel(eration)?)(?![a-z])"
    r"|(?<![a-z])(t|per(iod)?|sd)[ _=(]*\d|^[ft]?[\d.,]+ ?(s|sec|hz)?$"
)


def check_required_columns(cells: Cells, available: set[str]) -> None:
    """Require an event, a magnitude, a distance and an intensity among the `available` standard columns."""
    has_distance = bool(available & set(DISTANCES)) or available >= set(COORDINATES)
    # An example of the column, its description, and whether the table has one.
    requirements = (
        ("event_id", "earthquake identifier (event_id)", bool(available & {"event_id", "event_time"})),
        ("mag", "magnitude (mag)", bool(available & {"mag", "mag_proxy"})),
        ("rrup", f"distance ({', '.join(DISTANCES)} or coordinates)", has_distance),
        ("PGA", f"intensity ({describe_imt_types()})", any(map(parse_intensity_column, available))),
    )
    missing = {name: label for name, label, is_met in requirements if not is_met}
    if missing:
        raise InputError(
            "{source} has no column for {label}. Add it, or name it with --column {column}=HEADER "
            "(columns= in Python). Its columns are {headers}.",
            code="missing_column",
            source=cells.source,
            label=" or ".join(missing.values()),
            column=next(iter(missing)),
            headers=join_names(cells.headers, 15, 40),
        )


def log_layout(cells: Cells, layout: Layout, history: History) -> None:
    """Log the format of `cells` as the first event of `history`, and the columns that `layout` omits."""
    message = Message(
        "rows, as {format}", code="table_read", format=(layout.format or load_standard_map()).name
    )
    history.events.insert(0, create_event("read", len(cells), message))
    used_indices = layout.collect_used_indices()
    unused_headers = [header for index, header in enumerate(cells.headers) if index not in used_indices]
    if not layout.format:
        history.add(
            "kept",
            len(unused_headers),
            "columns have no standard name (see --column): {headers}",
            code="unmapped_columns",
            headers=join_names(unused_headers, 15, 40),
        )
    families = _group_intensity_headers(unused_headers)
    # Whole spectra are listed first, since they are the greater loss.
    labels = [
        first + (f" and {len(others)} like it" if others else "")
        for first, *others in sorted(families, key=lambda family: len(family) == 1)
    ]
    history.add(
        "unread",
        sum(map(len, families)),
        "columns look like intensities and are not read (see --column): {headers}",
        code="unread_intensities",
        headers=join_names(labels, 8, 60),
    )


def _group_intensity_headers(headers: Sequence[str]) -> list[list[str]]:
    """Group those `headers` that resemble intensities into families that differ only in their numbers."""
    families: dict[str, list[str]] = {}
    for header in headers:
        if _INTENSITY_HEADER.search(header):
            families.setdefault(re.sub(r"[\d.,_]*\d", "#", header), []).append(header)
    return list(families.values())

"""Honour or reject the component and the damping that a table's headers and file name state."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from seismocombo.core.columns import HORIZONTAL, VERTICAL, VERTICAL_COMPONENTS
from seismocombo.core.errors import InputError
from seismocombo.core.imts import SA
from seismocombo.core.io.cells import Cells
from seismocombo.core.messages import Message
from seismocombo.records.mapping.column_map import ColumnMap, parse_intensity_column
from seismocombo.records.mapping.components import normalize_component
from seismocombo.records.mapping.headers import Layout
from seismocombo.records.mapping.intensity_headers import (
    UNSUPPORTED,
    IntensityHeader,
    parse_file_name,
    parse_intensity_headers,
)
from seismocombo.records.mapping.units import VERTICAL_BAND_COLUMNS

_STANDARD_DAMPING = 5.0  # percent
_HORIZONTAL_BAND_COLUMNS = ("highpass", "lowpass", "lowest_frequency")


def _list_read_intensities(layout: Layout) -> list[tuple[str, str, int]]:
    """Return the imt, the variant and the source's column index of each intensity in `layout`."""
    return [
        (*imt_and_variant, match.index)
        for name, matches in layout.matches.items()
        if (imt_and_variant := parse_intensity_column(name))
        for match in matches
    ]


def check_damping(cells: Cells, layout: Layout, user_map: ColumnMap) -> None:
    """Reject spectra whose header, or else the user or the file name, states a damping other than 5%."""
    parsed = parse_intensity_headers(cells.headers)
    for index in (index for imt, _, index in _list_read_intensities(layout) if imt.startswith(SA.name)):
        damping: object = parsed[index].damping
        origin = Message("its header {header!r}", code="header", header=cells.headers[index])
        if damping is None and "damping" in user_map.fill:
            is_standard = str(user_map.fill["damping"]) in ("5", "5.0", "0.05")
            damping, origin = (
                None if is_standard else user_map.fill["damping"],
                Message("--fill", code="fill"),
            )
        elif damping is None and "damping" not in layout.matches:
            damping = parse_file_name(PurePath(cells.source).name)[1]
            origin = Message("its file name (if that is wrong, give --fill damping=5)", code="file_name")
        if damping not in (None, _STANDARD_DAMPING):
            raise InputError(
                "{source} holds spectra of {damping}% damping, according to {origin}. Use the 5% spectra, "
                "or omit them with --column SA=.",
                code="unsupported_damping",
                source=cells.source,
                damping=f"{damping:g}" if isinstance(damping, float) else damping,
                origin=origin,
            )


def has_vertical_variants(layout: Layout) -> bool:
    """Return whether `layout` reads verticals from columns beside the main ones."""
    return any(variant == VERTICAL for _, variant, _ in _list_read_intensities(layout))


def select_vertical_columns(cells: Cells, layout: Layout) -> None:
    """Keep only the vertical intensities of `layout`, all as variants."""
    parsed, read = parse_intensity_headers(cells.headers), _list_read_intensities(layout)
    main_indices = [index for _, variant, index in read if variant != VERTICAL]
    is_plain_vertical = bool(_find_vertical_spectrum(cells.headers, parsed, main_indices))
    verticals = {}
    for name in filter(parse_intensity_column, list(layout.matches)):
        matches, (imt, variant) = layout.matches.pop(name), parse_intensity_column(name) or ("", "")
        if variant == VERTICAL:
            verticals[imt] = matches
        elif not variant and (is_plain_vertical or parsed[matches[0].index].component == VERTICAL):
            verticals.setdefault(imt, matches)
    layout.matches.update({f"{imt}_{VERTICAL}": matches for imt, matches in verticals.items()})
    layout.matches.pop("component", None)


def remove_unused_motion(layout: Layout, motion: str) -> None:
    """Remove from `layout` the intensities and filter corners that do not describe `motion`."""
    unused: list[str] = []
    if motion == HORIZONTAL:
        unused = [f"{imt}_{VERTICAL}" for imt, _, _ in _list_read_intensities(layout)]
        unused += VERTICAL_BAND_COLUMNS
    elif motion == VERTICAL and layout.matches.keys() & {"highpass_vertical", "lowest_frequency_vertical"}:
        unused = [name + suffix for name in _HORIZONTAL_BAND_COLUMNS for suffix in ("", "_h2")]
    for name in unused:
        layout.matches.pop(name, None)


def find_declared_component(cells: Cells, layout: Layout, user_map: ColumnMap, motion: str) -> str | None:
    """Return the component of the main intensity columns. If their `motion` is horizontal, reject others.

    A fill value takes precedence, then the headers, `user_map`, the file name and the format's default.
    A component in the headers removes the `component` column from `layout`.
    """
    parsed = parse_intensity_headers(cells.headers)
    read = [item for item in _list_read_intensities(layout) if item[1] != VERTICAL]
    if motion == HORIZONTAL:
        _reject_verticals(cells, layout, parsed, read, is_declared="component" in user_map.fill)
    elif not any(map(parse_intensity_column, user_map.columns)):
        _reject_unread_verticals(cells, parsed, read)
    if "component" in user_map.fill:
        return str(user_map.fill["component"])
    stated = {
        "random" if component in ("h1", "h2") else component: cells.headers[index]
        for _, variant, index in read
        if not variant and (component := parsed[index].component)
    }
    if stated:
        if "component" not in user_map.columns and any(map(parse_intensity_column, user_map.columns)):
            layout.matches.pop("component", None)
        return _select_stated_component(stated, user_map, cells.source)
    return _find_table_component(cells, layout, user_map, motion)


def _reject_unread_verticals(
    cells: Cells, parsed: Sequence[IntensityHeader], read: Sequence[tuple[str, str, int]]
) -> None:
    """Reject `cells` if a measure that is `read` from a plain header has a vertical column beside it."""
    plain_imts = {imt for imt, _, index in read if not parsed[index].component}
    for header, statement in zip(cells.headers, parsed, strict=True):
        if statement.component == VERTICAL and statement.imt in plain_imts:
            raise InputError(
                "{source}: {header!r} seems to be the vertical {imt}, but cannot be read as it is. Name it "
                "with --column '{imt}_vertical={header}', and state any unit with --units.",
                code="unread_vertical",
                source=cells.source,
                header=header,
                imt=statement.imt,
            )


def _reject_verticals(
    cells: Cells,
    layout: Layout,
    parsed: Sequence[IntensityHeader],
    read: Sequence[tuple[str, str, int]],
    *,
    is_declared: bool,
) -> None:
    """Reject `cells` if the `read` intensities are vertical. If `is_declared`, plain headers are not."""
    for _, variant, index in read:
        # U and V may be horizontals, if the user says so.
        is_axis = variant in ("h1", "h2") and not re.search("(?i)ver|ud|z", cells.headers[index])
        if parsed[index].component in VERTICAL_COMPONENTS and not is_axis:
            raise _build_vertical_error(cells.source, cells.headers[index], parsed[index].component)
    vertical_filters = [layout.matches[name] for name in VERTICAL_BAND_COLUMNS if name in layout.matches]
    if vertical_filters and layout.matches.keys().isdisjoint(_HORIZONTAL_BAND_COLUMNS):
        raise InputError(
            "{source} holds vertical motion: it has the column {header!r} and no horizontal filter. "
            "Give --component vertical, or a table of horizontals, such as RotD50.",
            code="vertical_table",
            source=cells.source,
            header=cells.headers[vertical_filters[0][0].index],
        )
    header = _find_vertical_spectrum(cells.headers, parsed, [index for _, _, index in read])
    if header and not is_declared:
        raise _build_vertical_error(cells.source, header, VERTICAL)


def _build_vertical_error(source: str, header: str, component: str) -> InputError:
    return InputError(
        "{source} holds {component} motion, according to its header {header!r}. Give --component "
        "{component}, or name horizontals with --column. If plain headers such as PGA are horizontal, give "
        "--fill component=NAME.",
        code="vertical_table",
        source=source,
        header=header,
        component=component,
    )


def _select_stated_component(stated: dict[str, str], user_map: ColumnMap, source: str) -> str:
    """Return the one component of `stated`, which has a header for each, if `user_map` agrees with it."""
    if UNSUPPORTED in stated:
        raise InputError(
            "{source}: {header!r} is of a component that no model converts. Name another with --column, "
            "or state the nearest component with --fill component=NAME.",
            code="unsupported_component",
            source=source,
            header=stated[UNSUPPORTED],
        )
    if user_map.component:
        stated = {normalize_component(user_map.component): "the map's component"} | stated
    if len(stated) > 1:
        raise InputError(
            "{source} mixes components: {listing}. Name columns of one component with --column, or state "
            "the one to assume with --fill component=NAME.",
            code="mixed_components",
            source=source,
            listing=", ".join(f"{header} is {component}" for component, header in stated.items()),
        )
    return next(iter(stated))


def _find_table_component(cells: Cells, layout: Layout, user_map: ColumnMap, motion: str) -> str | None:
    """Return the component that `user_map`, the file name or the format gives to plain `motion` headers."""
    format_map, file_name = layout.format or ColumnMap(), PurePath(cells.source).name
    named = next(
        (name for pattern, name in format_map.file_names.items() if re.search(pattern, file_name.lower())),
        "" if "component" in layout.matches else parse_file_name(file_name)[0],
    )
    is_vertical = named in VERTICAL_COMPONENTS
    if (is_vertical and named != motion) or (named == UNSUPPORTED and not user_map.component):
        raise InputError(
            "{source} holds {kind}: its file name indicates that component. Give {remedy}a table of "
            "horizontals, such as RotD50. If the name is wrong, give --fill component=NAME.",
            code="vertical_table" if is_vertical else "unsupported_component",
            source=cells.source,
            kind=f"{named} motion" if is_vertical else "motion that no model converts",
            remedy=f"--component {named}, or " * is_vertical,
            header=None,
        )
    return user_map.component or named or format_map.component


def _find_vertical_spectrum(
    headers: Sequence[str], parsed: Sequence[IntensityHeader], read_indices: Sequence[int]
) -> str | None:
    """Return a vertical header, if no other header indicates that the table also has horizontals.

    A plain PGA beside vertical spectra is vertical, unless another column is the vertical PGA.
    """
    verticals = {
        header.imt: index
        for index, header in enumerate(parsed)
        if header.imt and header.component == VERTICAL
    }
    has_horizontals = any(header.imt and header.component not in ("", VERTICAL) for header in parsed) or any(
        not parsed[index].imt or parsed[index].imt in verticals or parsed[index].imt.startswith(SA.name)
        for index in read_indices
    )
    has_spectrum = not read_indices or any(imt.startswith(SA.name) for imt in verticals)
    return headers[min(verticals.values())] if verticals and has_spectrum and not has_horizontals else None

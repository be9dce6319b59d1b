"""The pipeline that reads flatfiles: tables with one row per record."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from seismocombo.core.columns import HORIZONTAL, get_motion
from seismocombo.core.errors import InputError
from seismocombo.core.history import History, build_derived_lookup, strip_history
from seismocombo.core.imts import describe_imt_types, select_imts
from seismocombo.core.io.contents import record_file_digests
from seismocombo.core.io.lenient_cells import LenientCells
from seismocombo.core.messages import Message
from seismocombo.records.completion import complete_records, fill_event_ids, merge_proxy_columns
from seismocombo.records.derivation.finite_rupture import FiniteRupture, fill_from_ruptures
from seismocombo.records.expressions import SOURCE_PREFIX
from seismocombo.records.mapping.column_map import (
    ColumnHeaders,
    ColumnMap,
    FillValues,
    build_user_map,
    is_optional_column,
)
from seismocombo.records.mapping.components import normalize_component, select_component
from seismocombo.records.mapping.declarations import has_vertical_variants
from seismocombo.records.mapping.headers import Layout
from seismocombo.records.mapping.magnitudes import MOMENT_MAGNITUDE
from seismocombo.records.mapping.source_columns import attach_source_columns
from seismocombo.records.mapping.table_layout import is_output_table, resolve_layout
from seismocombo.records.mapping.translation import translate_columns
from seismocombo.records.merging import merge_records
from seismocombo.records.provenance import (
    attach_steps,
    describe_map_options,
    describe_source,
    list_reading_steps,
)
from seismocombo.records.quality.cleaning import clean_rows, mask_placeholders
from seismocombo.records.quality.deduplication import (
    deduplicate_records,
    drop_identical_rows,
    find_identical_rows,
)
from seismocombo.records.quality.flags import find_flagged_rows
from seismocombo.records.quality.short_periods import repair_short_periods
from seismocombo.records.quality.unusable_rows import drop_unusable_rows
from seismocombo.records.quality.value_checks import log_quality_warnings
from seismocombo.records.readers.shakemap import is_rupture_file, read_rupture
from seismocombo.records.readers.source_loader import Source, get_source_name, load_source
from seismocombo.records.selection import select_by_conditions
from seismocombo.records.stated_units import note_stated_units

# What is accepted as records: a DataFrame, a file, a bundled name, or several of these.
RecordsLike: TypeAlias = Source | Sequence[Source]

# A temporary column of a merged table: the index of each row's source.
_SOURCE_INDEX_COLUMN = f"{SOURCE_PREFIX}#"


@dataclass(frozen=True)
class _ReadOptions:
    """The arguments of `read_flatfile` that apply to every source."""

    user_map: ColumnMap
    component: str | None
    where: list[str]
    keep_flagged: bool
    encoding: str | None = None


@dataclass(frozen=True)
class _SourceRecords:
    """The records of one source. Its `headers` supply suggestions for a misspelt condition."""

    table: pd.DataFrame
    headers: Sequence[str] = ()
    is_first_read: bool = True


def read_flatfile(
    source: RecordsLike,
    *,
    columns: ColumnHeaders | None = None,
    units: Mapping[str, str] | None = None,
    map_file: str | Path | None = None,
    fill: FillValues | None = None,
    component: str | None = None,
    where: str | Iterable[str] = (),
    to_mw: Mapping[str, str] | None = None,
    keep_flagged: bool = False,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read records into the standard columns and units, recognising the format.

    Args:
        source: A file, a DataFrame, a bundled name ("ridgecrest"), or a list of these to merge.
            A ShakeMap rupture in the list gives distances to the records of its earthquake.
        columns: The table's header for each standard column, as {"mag": "Mw", "SA": "T{period}s"}.
            None states that the table has no such column. Other roles are inferred; one that is only
            plausible, or that two columns disagree on, is an error until it is given here.
        units: Units other than the standard ones (g, cm/s, km, m/s), as {"PGA": "cm/s2", "distance": "m"}.
        map_file: A TOML file that holds such columns, units, fill values and conversions.
        fill: Values for cells that are missing, in standard units, as {"vs30": 400}.
        component: The component to take, where the table offers several, or that of its plain columns.
            Verticals are read only with "vertical", or with "V/H" for their ratio to the horizontal.
        where: Conditions that the records must meet, as "mag >= 5". They may name standard columns, in
            standard units, or any source column, in its own unit. `select_records` has more filters.
        to_mw: A formula for moment magnitude by type of magnitude, as {"ML": "0.85 * ML + 0.9"}.
        keep_flagged: Keep records from boreholes and structures, late triggers and those flagged as bad.
            `kept_despite` then gives the reason in each.
        encoding: The encoding of text tables, as "cp1254". None reads UTF-8, UTF-16 and Windows-1252.

    Returns:
        One row per record, with PGA and SA in g, PGV in cm/s, IA in m/s, CAV in g s, durations in s, PGD
        in cm and distances in km. `derived` names the
        predictors derived in each row, and `attrs["history"]` counts everything converted, masked, derived
        or dropped. Reading the result again changes nothing.

    >>> mine = pd.DataFrame({"quake": ["a", "b"], "Mw": [5.1, 6.3], "Rjb": [12, 40], "PGA": [98.1, 49.0]})
    >>> records = read_flatfile(mine, columns={"event_id": "quake"}, units={"PGA": "cm/s2"})
    >>> records["PGA"].round(2).tolist()
    [0.1, 0.05]
    """
    records = read_and_merge_sources(
        [],
        source if isinstance(source, list | tuple) else [source],
        columns=columns,
        units=units,
        map_file=map_file,
        fill=fill,
        component=component,
        where=where,
        to_mw=to_mw,
        keep_flagged=keep_flagged,
        encoding=encoding,
    )
    return records if isinstance(source, pd.DataFrame) else records.reset_index(drop=True)


def recorded_imts(records: pd.DataFrame) -> tuple[str, ...]:
    """Return the intensity measures of which `records` has at least one value."""
    return tuple(imt for imt in select_imts(records.columns) if records[imt].notna().any())


def read_and_merge_sources(
    measured: Sequence[pd.DataFrame],
    sources: Sequence[Source],
    *,
    component: str | None = None,
    where: str | Iterable[str] = (),
    keep_flagged: bool = False,
    encoding: str | None = None,
    **map_options: Any,
) -> pd.DataFrame:
    """Read `sources` as `read_flatfile` does, and merge them with the tables `measured` from accelerograms.

    `measured` is already in the standard columns. `map_options` are the arguments of `build_user_map`.
    """
    requested_component = normalize_component(component) if component else None
    conditions = [where] if isinstance(where, str) else list(where)
    with record_file_digests() as digests:
        user_map = build_user_map(**map_options)
        options = _ReadOptions(user_map, requested_component, conditions, keep_flagged, encoding)
        parts = _read_sources(_list_unique_sources(sources), options)
    conversion_only = _ReadOptions(ColumnMap(to_mw=user_map.to_mw), None, [], keep_flagged)
    parts += [
        _read_source(table, conversion_only, ()) if user_map.to_mw else _SourceRecords(table)
        for table in measured
    ]
    if not parts:
        raise InputError(
            "No records were given. Name a flatfile, or the station list that goes with a rupture.",
            code="no_sources",
        )
    if user_map.to_mw:
        _check_conversions_applied([part.table for part in parts], list(user_map.to_mw))
    arguments = describe_map_options(user_map, map_options) | {
        "component": component,
        "where": conditions,
        "keep_flagged": keep_flagged,
        "encoding": encoding,
    }
    steps = list_reading_steps(
        "read_flatfile", [describe_source(part.table) for part in parts], digests, arguments
    )
    records = _merge_and_select(parts, conditions)
    return attach_steps(records, steps, History.from_table(records))


def _list_unique_sources(sources: Sequence[Source]) -> list[Source]:
    """Check the types of `sources`, and list each file or DataFrame once."""
    for source in sources:
        if not isinstance(source, str | os.PathLike | pd.DataFrame):
            raise InputError(
                "Cannot read records from a {type_name}. Give a path or a DataFrame.",
                code="invalid_source_type",
                type_name=type(source).__name__,
            )
    by_identity = {
        id(source) if isinstance(source, pd.DataFrame) else Path(source).resolve(): source
        for source in sources
    }
    return list(by_identity.values())


def _read_sources(sources: Sequence[Source], options: _ReadOptions) -> list[_SourceRecords]:
    """Read each table of `sources`, with the distances that the rupture files among them give."""
    rupture_paths = [
        Path(source)
        for source in sources
        if not isinstance(source, pd.DataFrame) and is_rupture_file(source, options.encoding)
    ]
    ruptures = [read_rupture(path, options.encoding) for path in rupture_paths]
    parts = [
        _read_source(source, options, ruptures)
        for source in sources
        if isinstance(source, pd.DataFrame) or Path(source) not in rupture_paths
    ]
    for path, rupture in zip(rupture_paths, ruptures, strict=True):
        event_id = rupture.origin.get("id")
        if parts and not any((part.table["event_id"] == event_id).any() for part in parts):
            raise InputError(
                "{path} is the rupture of {event_id}, which is no record's event_id.",
                code="unmatched_rupture",
                path=path,
                event_id=event_id,
            )
    return parts


def _read_source(source: Source, options: _ReadOptions, ruptures: Sequence[FiniteRupture]) -> _SourceRecords:
    """Load, map, clean and complete the records of one `source`."""
    user_map = options.user_map
    cells, history, ruptures = load_source(source, user_map, ruptures, encoding=options.encoding)
    is_first_read = not isinstance(source, pd.DataFrame) or not history.events

    layout, declared_component = resolve_layout(
        cells, user_map, options.component, history, is_first_read=is_first_read
    )
    format_map = layout.format or ColumnMap()
    cells = drop_identical_rows(cells, history)
    lenient_cells = LenientCells(cells)
    table = translate_columns(lenient_cells, layout, user_map, history)

    mask_placeholders(table, cells, format_map, user_map, history)
    flagged_rows = find_flagged_rows(cells, table, format_map, user_map)
    table = attach_source_columns(table, options.where, cells)
    needs_event_id = "event_id" not in user_map.fill
    table, flagged_rows = drop_unusable_rows(
        table, lenient_cells, flagged_rows, history, needs_event_id=needs_event_id
    )
    motion = _find_row_motion(
        table, layout, options.component, is_output=not is_first_read or is_output_table(cells)
    )
    table = clean_rows(table, flagged_rows, history, motion, keep_flagged=options.keep_flagged)
    table = select_component(table, declared_component, options.component, history)
    table = repair_short_periods(table, history)

    table = merge_proxy_columns(table, history)
    table = fill_event_ids(table, user_map, history)
    table = fill_from_ruptures(table, ruptures, history)
    table = complete_records(table, user_map.fill, format_map.fill, history, user_map.to_mw)

    if layout.format:
        _add_source_row_if_needed(table)
    if is_first_read:
        _check_has_intensity(table, cells.source)
        log_quality_warnings(table, history)
    # A format implies the units of its spectra, but not those of the optional measures.
    unstated_columns = [
        name
        for name, matches in layout.matches.items()
        if not matches[0].unit and (not layout.format or is_optional_column(name))
    ]
    note_stated_units(table, unstated_columns, history)
    history.source = get_source_name(source)
    return _SourceRecords(history.attach(table), cells.headers, is_first_read)


def _find_row_motion(table: pd.DataFrame, layout: Layout, requested: str | None, *, is_output: bool) -> str:
    """Return the motion of the rows of `table` to keep for the `requested` component.

    If `is_output`, an earlier read has chosen the component, and it stays unless another is requested.
    """
    if is_output and not requested and "component" in table and table["component"].nunique() == 1:
        return get_motion(table["component"].dropna().iloc[0])
    return HORIZONTAL if has_vertical_variants(layout) else get_motion(requested)


def _add_source_row_if_needed(table: pd.DataFrame) -> None:
    """Insert a `source_row` column if rows of `table` differ only in columns that the format omits.

    Without it, a second read would drop them as identical.
    """
    if find_identical_rows(table[[name for name in table if not name.startswith(SOURCE_PREFIX)]]).any():
        table.insert(table.shape[1] - 1, "source_row", table.index.to_numpy())


def _check_has_intensity(table: pd.DataFrame, source: str) -> None:
    if not any(table[imt].notna().any() for imt in select_imts(table.columns)):
        raise InputError(
            "{source} has no usable intensity. Give a positive {choices}.",
            code="no_usable_intensity",
            source=source,
            choices=describe_imt_types(),
        )


def _check_conversions_applied(tables: Sequence[pd.DataFrame], requested_types: Sequence[str]) -> None:
    """Reject conversions of `requested_types` that matched no magnitude, unless all of `tables` are in Mw."""
    types = {name for table in tables if "mag_type" in table for name in table["mag_type"].unique()}
    if types == {MOMENT_MAGNITUDE} or any(build_derived_lookup(table)("mag").any() for table in tables):
        return
    if types:
        hint = Message("Name one of {types}", code="choose_magnitude_type", types=", ".join(sorted(types)))
    else:
        hint = Message("Add --fill mag_type={name}", code="fill_magnitude_type", name=requested_types[0])
    raise InputError(
        "{source}: no magnitude is of type {requested_types}. {hint}.",
        code="unused_magnitude_conversion",
        source=get_source_name(tables[0]),
        requested_types=" or ".join(requested_types),
        hint=hint,
    )


def _merge_and_select(parts: Sequence[_SourceRecords], conditions: Sequence[str]) -> pd.DataFrame:
    """Merge `parts` into one table of the records that meet `conditions`, without duplicates."""
    tables = [part.table for part in parts]
    records = _merge_tables(tables) if len(tables) > 1 else tables[0]
    if conditions:
        # A condition may choose between two duplicates, so selection precedes deduplication.
        records.attrs["headers"] = [header for part in parts for header in part.headers]
        records = select_by_conditions(records, conditions)
        del records.attrs["headers"]
    history = History.from_table(records)
    records = strip_history(records)
    source_indices = records[_SOURCE_INDEX_COLUMN].to_numpy() if len(tables) > 1 else 0
    if temporary_columns := [name for name in records.columns if str(name).startswith(SOURCE_PREFIX)]:
        records = records.drop(columns=temporary_columns)
    is_first_read = any(part.is_first_read for part in parts)
    return history.attach(deduplicate_records(records, history, source_indices, is_first_read=is_first_read))


def _merge_tables(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Merge `tables` without rows identical to an earlier one, adding the index of each row's source."""
    motions = sorted({get_motion(table["component"].iloc[0]) for table in tables})
    if len(motions) > 1:
        raise InputError(
            "The sources mix {motions} records. Merge tables of one component.",
            code="mixed_components",
            motions=" and ".join(motions),
        )
    merged = merge_records(tables)
    history, is_identical = History.from_table(merged), find_identical_rows(merged)
    history.add_rows(
        "dropped",
        is_identical,
        "rows are identical to a row of an earlier source",
        code="identical_across_sources",
    )
    source_indices = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    merged = merged.assign(**{_SOURCE_INDEX_COLUMN: source_indices})
    return history.attach(merged[~is_identical].reset_index(drop=True))

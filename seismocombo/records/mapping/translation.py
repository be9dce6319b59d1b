"""Translate the cells of a source into the standard columns and units, and fill their gaps."""

from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from seismocombo.core.columns import COMPONENTS, COORDINATES, FLAGS, IDENTIFIERS, PREDICTORS
from seismocombo.core.history import History
from seismocombo.core.io.cells import Cells, build_text_column, to_utc
from seismocombo.core.io.lenient_cells import LenientCells
from seismocombo.core.messages import Message, join_names
from seismocombo.records.mapping.codes import MECHANISM_CODES, RAKE_BY_MECHANISM, TECTONIC_REGION_CODES
from seismocombo.records.mapping.column_map import (
    ColumnMap,
    FillValues,
    is_optional_column,
    load_standard_map,
    parse_intensity_column,
    strip_variant,
)
from seismocombo.records.mapping.components import COMPONENT_CODES
from seismocombo.records.mapping.headers import ColumnMatch, Layout, normalize_header
from seismocombo.records.mapping.magnitudes import MOMENT_MAGNITUDE, find_magnitude_type_in_header
from seismocombo.records.mapping.units import get_standard_unit, split_header, strip_period

_TEXT_COLUMNS = (*IDENTIFIERS, "record_id", "mag_type", "derived", "file", "geology", "kept_despite")
_DATE_PARTS = ("year", "month", "day", "month_day")
_NUMERIC_COLUMNS = (
    *(*PREDICTORS, *COORDINATES, *_DATE_PARTS, "mag_proxy", "damping", "sampling_rate"),
    *("highpass_period", "lowest_frequency_h2", "longest_period_h2"),
)
# The default codes of each categorical column, and their description for an error message.
CATEGORICAL_COLUMNS = {
    "mechanism": (MECHANISM_CODES, "strike-slip, normal or reverse, or list the codes in a map file"),
    "tectonic_region": (
        TECTONIC_REGION_CODES,
        "crust, stable, interface or slab, or list the codes in a map file",
    ),
    "component": (COMPONENT_CODES, f"one of {', '.join(COMPONENTS)}, with one row per record"),
}


def translate_columns(cells: Cells, layout: Layout, user_map: ColumnMap, history: History) -> pd.DataFrame:
    """Parse `cells` into the standard columns of `layout`. Without a format, other columns are kept too."""
    codes = (layout.format.codes if layout.format else {}) | user_map.codes
    columns: dict[Any, pd.Series] = {}
    optional_cells = LenientCells(cells)
    for name, matches in layout.matches.items():
        source = optional_cells if is_optional_column(name) else cells
        alternatives = [
            pd.Series(_parse_column(source, name, match, codes.get(name, {})), cells.frame.index, copy=False)
            for match in matches
        ]
        columns[name] = reduce(
            lambda preferred, fallback: preferred.where(preferred.notna(), fallback), alternatives
        )
    for index, rows, _ in optional_cells.rejections:
        history.add_rows(
            "masked",
            rows,
            "cells of {header!r} are unreadable",
            code="unreadable_cells",
            header=cells.headers[index],
        )
    source_indices = {name: matches[0].index for name, matches in layout.matches.items()}
    if (mag_types := _infer_magnitude_types(cells, layout, columns.get("mag_type"))) is not None:
        columns["mag_type"] = mag_types
        source_indices.setdefault("mag_type", len(cells.headers))
    if not layout.format:
        has_intensities = any(map(parse_intensity_column, layout.matches))
        # A second read must not take a kept column for a standard one that this read has settled.
        settled_names = {*layout.matches, *user_map.columns}
        reserved_keys = {
            normalize_header(alias)
            for name, aliases in load_standard_map().columns.items()
            if name in settled_names
            for alias in (aliases if name in user_map.columns and name not in columns else [name])
        }
        for index in sorted(set(range(len(cells.headers))) - layout.collect_used_indices()):
            header = cells.frame.columns[index]
            header = header.strip().removeprefix("'") if isinstance(header, str) else header
            if reserved_keys & {
                normalize_header(name) for name in (str(header), split_header(str(header))[0])
            }:
                header = f"{header}_other"
            while header in columns or (has_intensities and parse_intensity_column(str(header))):
                header = f"{header}_other"
            columns[header], source_indices[header] = cells.infer_column(index), index
    _log_unit_conversions(layout, len(cells), history)
    return pd.DataFrame(
        {name: columns[name] for name in sorted(columns, key=source_indices.__getitem__)}, cells.frame.index
    )


def _parse_column(cells: Cells, name: str, match: ColumnMatch, codes: dict[str, Any]) -> Any:
    """Parse the `match` in `cells` as the standard column `name`. `codes` come from the column maps."""
    if match.template:
        parts = [
            cells.parse_text(part, literal=True) if isinstance(part, int) else part for part in match.template
        ]
        return reduce(lambda joined, part: joined + part, parts)
    if name in _TEXT_COLUMNS:
        return cells.parse_text(match.index)
    if name in FLAGS:
        return cells.parse_flags(match.index, codes)
    if name in CATEGORICAL_COLUMNS:
        default_codes, expected = CATEGORICAL_COLUMNS[name]
        return cells.parse_codes(match.index, default_codes | codes, expected).astype("str")
    if name == "event_time":
        return cells.parse_times(match.index)
    if name == "slope" and match.unit:  # An angle; OpenQuake's slope is its tangent.
        return np.tan(np.radians(match.unit.to_standard(cells.parse_numbers(match.index))))
    if name in _NUMERIC_COLUMNS or get_standard_unit(name) or parse_intensity_column(name):
        values = cells.parse_numbers(match.index)
        return match.unit.to_standard(values) if match.unit else values
    return cells.infer_column(match.index)


def _infer_magnitude_types(cells: Cells, layout: Layout, stated_types: pd.Series | None) -> pd.Series | None:
    """Return each row's magnitude type: that of its column's header if not Mw, else `stated_types`."""
    column_types = [
        (match.index, find_magnitude_type_in_header(cells.headers[match.index]) or default_type)
        for name, default_type in (("mag", MOMENT_MAGNITUDE), ("mag_proxy", "other"))
        for match in layout.matches.get(name, ())
    ]
    if all(mag_type == MOMENT_MAGNITUDE for _, mag_type in column_types):
        return stated_types
    first_present = np.argmax([~np.isnan(cells.parse_numbers(index)) for index, _ in column_types], axis=0)
    header_types = build_text_column(
        [mag_type for _, mag_type in column_types], first_present, cells.frame.index
    )
    if stated_types is None:
        return header_types
    # Beside a column of Mw and one of unstated type, the stated types describe the latter.
    described = (
        ["other"]
        if "mag" in layout.matches and column_types[-1][1] == "other"
        else [MOMENT_MAGNITUDE, "other"]
    )
    is_generic = find_magnitude_type_in_header(cells.headers[column_types[0][0]]) is None
    return stated_types.where(
        stated_types.notna() & header_types.isin([MOMENT_MAGNITUDE, "other"] if is_generic else described),
        header_types,
    )


def _log_unit_conversions(layout: Layout, row_count: int, history: History) -> None:
    """Log one event for each unit conversion in `layout`, with the columns that it applies to."""
    columns_by_conversion: dict[tuple[str, str], dict[str, None]] = {}
    for column, matches in layout.matches.items():
        for unit in (match.unit for match in matches):
            if unit and (unit.factor != 1 or unit.style):
                name = strip_period(strip_variant(column))
                columns_by_conversion.setdefault((unit.name, get_standard_unit(name)), {})[name] = None
    for (source_unit, standard_unit), names in columns_by_conversion.items():
        history.add(
            "converted",
            row_count,
            "rows have {columns} converted from {source_unit} to {standard_unit}",
            code="unit_converted",
            columns=join_names(list(names), 15, 40),
            source_unit=source_unit,
            standard_unit=standard_unit,
        )


def fill_column(
    table: pd.DataFrame, name: str, values: Any, method: Message, history: History
) -> pd.DataFrame:
    """Fill the gaps of the column `name` with `values`, and flag those rows as derived by `method`."""
    fallback = pd.Series(values, table.index)
    stated = table[name] if name in table else fallback.where(np.zeros(len(table), bool))
    history.mark_derived(name, (stated.isna() & fallback.notna()).to_numpy(), method)
    return table.assign(**{name: stated.where(stated.notna(), fallback)})


def apply_fill_values(
    table: pd.DataFrame, fill_values: FillValues, history: History, *, is_format_default: bool = False
) -> pd.DataFrame:
    """Fill the gaps of `table` with `fill_values`, which are the user's unless `is_format_default`."""
    for name, value in fill_values.items():
        if name == "damping":  # It describes the spectra, and is no column of the result.
            continue
        cell = Cells(pd.DataFrame({name: [value]}, index=[1]), "The stated value")
        parsed = pd.Series(_parse_column(cell, name, ColumnMatch(0), {})).iloc[0]
        if is_format_default:
            method = Message("set to {value}, as usual in this format", code="format_default", value=value)
        else:
            method = Message("set to {value}, as stated", code="stated_value", value=value)
        table = fill_column(table, name, parsed, method, history)
    return table


def normalize_rake(table: pd.DataFrame, history: History) -> pd.DataFrame:
    """Wrap `rake` in `table` into -180..180 degrees, and fill its gaps from `mechanism`."""
    if "rake" in table:
        rake = table["rake"].to_numpy()
        is_wrapped = (np.abs(rake) > 180) & (np.abs(rake) <= 360)
        history.add_rows(
            "converted",
            is_wrapped,
            "rakes beyond 180 degrees are brought into -180..180",
            code="rake_wrapped",
        )
        table = table.assign(rake=np.where(is_wrapped, rake - 360 * np.sign(rake), rake))
    if "mechanism" in table:
        mechanisms = Cells(table[["mechanism"]], history.source).parse_codes(
            0, *CATEGORICAL_COLUMNS["mechanism"]
        )
        method = Message("from the mechanism code", code="from_mechanism_code")
        table = fill_column(table, "rake", mechanisms.map(RAKE_BY_MECHANISM).astype(float), method, history)
    return table


def assemble_event_time(table: pd.DataFrame) -> pd.DataFrame:
    """Replace `year`, `month` and `day` (or `month_day`, as MMDD) by `event_time`, if `table` lacks that."""
    if "month_day" in table:
        table = table.assign(month=table["month_day"] // 100, day=table["month_day"] % 100)
        table = table.drop(columns="month_day")
    parts = list(_DATE_PARTS[:3])
    if "event_time" in table or not all(part in table for part in parts):
        return table
    return table.assign(event_time=to_utc(table[parts])).drop(columns=parts)

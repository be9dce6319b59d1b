"""Match the headers of a table to the standard columns, ignoring letter case, spacing and units."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from seismocombo.core.errors import InputError, suggest_names
from seismocombo.core.imts import SA, convert_frequency_to_period, format_spectral_imt
from seismocombo.core.messages import join_names
from seismocombo.records.mapping.column_map import (
    ColumnMap,
    load_format_maps,
    load_standard_map,
    parse_intensity_column,
    strip_variant,
)
from seismocombo.records.mapping.inference.vocabulary import is_role_header
from seismocombo.records.mapping.intensity_headers import parse_intensity_header
from seismocombo.records.mapping.units import (
    Unit,
    find_unit,
    get_standard_unit,
    is_unit,
    parse_unit,
    split_header,
    strip_period,
)

_TEMPLATE_FIELD = re.compile(r"\{([^{}]+)\}")
# A period or frequency in a header, as 0.3, 0,3, 0_300, 0p3, 0pt3 or 3e-1.
_NUMBER_PATTERN = r"(\d+(?:(?:pt|[._,p])\d*)?(?:e-\d+)?|[.,]\d+)"


@lru_cache(4096)
def _split_header_cached(header: str) -> tuple[str, str]:
    """Split off the unit of `header`. A bracketed component or damping, as in "PGA (RotD100)", is no unit."""
    name, suffix = split_header(header)
    statement = parse_intensity_header(suffix)
    is_statement = (statement.component or statement.damping) and parse_intensity_header(header).is_complete
    return (header, "") if is_statement and not is_unit(suffix) else (name, suffix)


@dataclass(frozen=True)
class ColumnMatch:
    """The source of a standard column: the column at `index`, or a `template` of text and column indices."""

    index: int
    unit: Unit | None = None
    template: tuple[str | int, ...] = ()


@dataclass(frozen=True)
class Layout:
    """The `format` of a table, if known, and the `matches` of each standard column in order of preference."""

    format: ColumnMap | None
    matches: dict[str, list[ColumnMatch]]

    def collect_used_indices(self) -> set[int]:
        """Return the indices of the source's columns that any match reads."""
        all_matches = [match for matches in self.matches.values() for match in matches]
        return {
            part for match in all_matches for part in (match.index, *match.template) if isinstance(part, int)
        }


@lru_cache(4096)
def normalize_header(header: str) -> str:
    """Return the key by which `header` is matched: lower case, without separators or a leading "#"."""
    return re.sub(r"^#|[\s_\-\ufeff]+", "", header.casefold())


def _collect_header_keys(maps: Iterable[ColumnMap]) -> set[str]:
    return {
        normalize_header(header)
        for column_map in maps
        for headers in column_map.columns.values()
        for header in headers
    }


@cache
def _load_bundled_header_keys() -> frozenset[str]:
    return frozenset(_collect_header_keys([load_standard_map(), *load_format_maps()]))


def build_header_predicate(user_map: ColumnMap) -> Callable[[str], bool]:
    """Build a function that tests whether a cell is a header that a map or the vocabulary knows."""
    known_keys = _load_bundled_header_keys() | _collect_header_keys([user_map])

    @cache
    def is_known_header(cell: str) -> bool:
        if not cell.lstrip("#(% ")[:1].isalpha() or len(cell) > 100:
            return False
        return (
            normalize_header(cell) in known_keys
            or normalize_header(_split_header_cached(cell)[0]) in known_keys
            or is_role_header(cell)
        )

    return is_known_header


class _HeaderIndex:
    """The `headers` of the table `source`, indexed for searches by name or by pattern."""

    def __init__(self, headers: Sequence[str], source: str) -> None:
        self.headers, self.source = headers, source
        self.indices_by_key: dict[str, list[int]] = {}
        self.indices_by_unitless_key: dict[str, list[int]] = {}
        for index, header in enumerate(headers):
            self.indices_by_key.setdefault(normalize_header(header), []).append(index)
            self.indices_by_unitless_key.setdefault(
                normalize_header(_split_header_cached(header)[0]), []
            ).append(index)

    def _get_unique_index(self, indices: list[int], column: str) -> int:
        if len(indices) > 1:
            raise InputError(
                "{source}: columns {first!r} and {second!r} both give {column}. Remove or rename one.",
                code="duplicate_column",
                source=self.source,
                first=self.headers[indices[0]],
                second=self.headers[indices[1]],
                column=column,
            )
        return indices[0]

    def find_by_name(self, name: str, column: str, *, prefer_exact: bool) -> ColumnMatch | None:
        """Find the header or template `name` for the standard `column`.

        Several matching headers are an error, unless `prefer_exact` is set and one is spelt exactly so.
        """
        if _TEMPLATE_FIELD.search(name):
            return self._find_by_template(name, column)
        indices = self.indices_by_key.get(normalize_header(name))
        if not indices and (column == "mag" or get_standard_unit(strip_variant(column))):
            indices = self.indices_by_unitless_key.get(normalize_header(name))
        if not indices:
            return None
        exact_indices = [index for index in indices if prefer_exact and self.headers[index] == name]
        return ColumnMatch(self._get_unique_index(exact_indices or indices, column))

    def _find_by_template(self, template: str, column: str) -> ColumnMatch | None:
        """Find every header that a `template` such as "{network}.{station}" joins."""
        parts: list[Any] = _TEMPLATE_FIELD.split(template)
        matches = [self.find_by_name(name, column, prefer_exact=True) for name in parts[1::2]]
        if not all(matches):
            return None
        parts[1::2] = [match.index for match in matches if match]
        return ColumnMatch(parts[1], template=tuple(parts))

    def find_spectral(self, patterns: Iterable[str], *, is_ranked: bool) -> dict[str, ColumnMatch]:
        """Find the headers that fit `patterns` such as "T{period}S", by imt.

        If `is_ranked`, an earlier pattern takes precedence. Otherwise two headers for one imt are an error.
        """
        indices_by_imt: dict[str, list[int]] = {}
        for pattern in patterns:
            matched_imts = set(indices_by_imt) if is_ranked else set()
            for index, header in enumerate(self.headers):
                if (imt := _parse_spectral_header(pattern, header)) and imt not in matched_imts:
                    indices_by_imt.setdefault(imt, []).append(index)
        return {
            imt: ColumnMatch(self._get_unique_index(sorted(set(indices)), imt))
            for imt, indices in indices_by_imt.items()
        }


@lru_cache(16384)
def _parse_spectral_header(pattern: str, header: str) -> str | None:
    """Return the imt that `header` denotes if it fits `pattern`, and otherwise None."""
    parts = re.split(r"\{(period|frequency)\}", "".join(pattern.lower().split()))
    if len(parts) != 3:
        raise InputError(
            "The pattern {pattern!r} for SA must hold {{period}} or {{frequency}} once.",
            code="invalid_spectral_pattern",
            pattern=pattern,
        )
    if header.lower().endswith("_t90"):  # ESM's significant duration, among its spectra
        return None
    expression = re.escape(parts[0]) + _NUMBER_PATTERN + re.escape(parts[2])
    for spelling in (header, _split_header_cached(header)[0]):
        if match := re.fullmatch(expression, "".join(spelling.lower().split())):
            value = float(re.sub("pt|[_,p]", ".", match[1]))
            if not value:
                return None
            return format_spectral_imt(value if parts[1] == "period" else convert_frequency_to_period(value))
    return None


def _find_matches(
    header_index: _HeaderIndex, column: str, names: list[str], *, is_standard_map: bool
) -> dict[str, list[ColumnMatch]]:
    """Find the headers `names` that a map lists for `column`. The standard map uses only the first found."""
    imt, variant = parse_intensity_column(column) or (column, "")
    if imt == SA.name:
        suffix = f"_{variant}" if variant else ""
        spectral_matches = header_index.find_spectral(names, is_ranked=not is_standard_map)
        return {spectral_imt + suffix: [match] for spectral_imt, match in spectral_matches.items()}
    matches: list[ColumnMatch] = []
    for name in names:
        match = header_index.find_by_name(name, column, prefer_exact=not is_standard_map)
        if match and match not in matches:
            matches.append(match)
            if is_standard_map:
                break
    return {column: matches} if matches else {}


def resolve_unit(
    column: str,
    header: str,
    user_map: ColumnMap,
    format_map: ColumnMap,
    *,
    is_standard_map: bool,
    source: str,
) -> Unit | None:
    """Return the unit of `column` from `user_map`, else from its `header`, else from `format_map`."""
    name = strip_variant(column)
    user_unit, format_unit = (
        column_map.units.get(name, column_map.units.get(strip_period(name), ""))
        for column_map in (user_map, format_map)
    )
    suffix = _split_header_cached(header)[1]
    if is_standard_map and column == "mag" and suffix.lower() not in ("", "-", "m", "mw", "moment"):
        raise InputError(
            "{source}: {header!r} is not moment magnitude. To use it, give --column 'mag_proxy={header}'.",
            code="not_moment_magnitude",
            source=source,
            header=header,
        )
    header_unit = suffix if get_standard_unit(name) else ""
    if parse_intensity_column(name) and (stated_unit := parse_intensity_header(header).unit):
        header_unit = header_unit if find_unit(header_unit, name) else stated_unit.name
    if name == "slope" and "m/m" in (user_unit, header_unit):
        return None
    unit = parse_unit(user_unit or format_unit, name, source) if user_unit or format_unit else None
    if not user_unit and header_unit and (is_standard_map or find_unit(header_unit, name)):
        parsed = parse_unit(header_unit, name, f"{source}, column {header!r}")
        return unit if unit and unit.factor == parsed.factor else parsed
    return unit


def find_layout(
    headers: Sequence[str], user_map: ColumnMap, source: str, *, only: Collection[str] = ()
) -> Layout:
    """Match `headers` by `user_map`, then by the detected format's map, then by the standard map.

    With `only`, just those standard columns are matched, and no format is detected.
    """
    header_index = _HeaderIndex(headers, source)
    format_map = None if only else _detect_format(header_index)
    layout = Layout(format_map, {})
    for column_map in filter(None, (user_map, format_map, load_standard_map())):
        is_standard_map = column_map is load_standard_map()
        resolved, used_indices = set(map(strip_variant, layout.matches)), layout.collect_used_indices()
        # An empty list means that the table has no such column, whatever its headers say.
        for earlier_map in filter(None, (user_map, format_map if is_standard_map else None)):
            resolved |= {entry for entry, names in earlier_map.columns.items() if not names}
        for entry, names in column_map.columns.items():
            if strip_variant(entry) in resolved or (only and entry not in only):
                continue
            matches_by_column = _find_matches(header_index, entry, names, is_standard_map=is_standard_map)
            if column_map is user_map:
                _check_headers_exist(header_index, entry, names)
            for column, matches in matches_by_column.items():
                if strip_variant(column) in resolved or (
                    is_standard_map and matches[0].index in used_indices
                ):
                    continue
                units = (
                    resolve_unit(
                        column,
                        headers[match.index],
                        user_map,
                        format_map or column_map,
                        is_standard_map=is_standard_map,
                        source=source,
                    )
                    for match in matches
                )
                layout.matches[column] = [
                    ColumnMatch(match.index, unit, match.template)
                    for match, unit in zip(matches, units, strict=True)
                ]
    return layout


def _detect_format(header_index: _HeaderIndex) -> ColumnMap | None:
    """Return the first bundled format whose whole signature is in `header_index`."""
    for format_map in load_format_maps():
        if all(normalize_header(name) in header_index.indices_by_key for name in format_map.signature):
            return format_map
    return None


def _check_headers_exist(header_index: _HeaderIndex, column: str, names: list[str]) -> None:
    """Require every one of the headers `names` that the user gave for `column`."""
    for name in names:
        if not _find_matches(header_index, column, [name], is_standard_map=False):
            headers = header_index.headers
            raise InputError(
                "{source} has no column {header!r}, which was given for {column}.{hint}",
                code="unknown_header",
                source=header_index.source,
                header=name,
                column=column,
                hint=suggest_names(name, headers) or f" Its columns are {join_names(headers, 15, 40)}.",
            )

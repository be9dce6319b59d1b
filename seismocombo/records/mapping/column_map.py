"""Column maps, which give the header and the unit that a table uses for each standard column."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path

import pydantic

from seismocombo.core.columns import VERTICAL, select_columns_by_role
from seismocombo.core.errors import InputError, suggest_names
from seismocombo.core.imts import IMT_TYPES, parse_imt
from seismocombo.core.io.bundled import get_bundled_directory
from seismocombo.core.io.contents import read_text
from seismocombo.core.io.nesting import parse_toml

ColumnHeaders = Mapping[str, str | Sequence[str] | None]
FillValues = Mapping[str, float | bool | str]

# Suffixes of intensity columns beside the main ones: the two recorded horizontals, the maximum over all
# directions, and the vertical.
VARIANTS = ("h1", "h2", "RotD100", VERTICAL)
# Names under which one unit is stated for several columns.
UNIT_GROUPS = {
    "acceleration": tuple(
        name for name, imt_type in IMT_TYPES.items() if imt_type.quantity == "acceleration"
    ),
    "distance": select_columns_by_role("distance"),
}


class ColumnMap(pydantic.BaseModel, frozen=True, extra="forbid"):
    """A flatfile format, or a user's own map. docs/records.md describes the fields."""

    name: str = ""
    signature: list[str] = []
    component: str | None = None
    columns: dict[str, list[str]] = {}
    units: dict[str, str] = {}
    codes: dict[str, dict[str, bool | str]] = {}
    fill: dict[str, bool | float | str] = {}
    to_mw: dict[str, str] = {}
    # Conditions on the source's columns: rows to exclude by reason, and placeholders by standard column.
    flags: dict[str, str] = {}
    placeholders: dict[str, str] = {}
    # Patterns in a file's name that give its component.
    file_names: dict[str, str] = {}

    @pydantic.field_validator("columns", mode="before")
    @classmethod
    def _convert_to_lists(cls, columns: object) -> object:
        if not isinstance(columns, Mapping):
            return columns
        return {
            name: [] if headers in (None, "") else [headers] if isinstance(headers, str) else headers
            for name, headers in columns.items()
        }


@lru_cache(4096)
def parse_intensity_column(name: str) -> tuple[str, str] | None:
    """Split a `name` such as PGA, SA(1.0) or SA_h1 into its imt (or type) and variant; None for others."""
    match = re.fullmatch(rf"(.*?)(?:_({'|'.join(VARIANTS)}))?", name.strip(), re.IGNORECASE | re.DOTALL)
    assert match
    imt = match[1].upper() if match[1].upper() in IMT_TYPES else parse_imt(match[1])
    variant = next((variant for variant in VARIANTS if variant.lower() == (match[2] or "").lower()), "")
    return (imt, variant) if imt else None


def strip_variant(column: str) -> str:
    """Return the standard `column` without a variant suffix: PGA for PGA_h1."""
    return (parse_intensity_column(column) or (column,))[0]


def is_optional_column(column: str) -> bool:
    """Return whether the standard `column` holds an optional measure, in any variant."""
    return strip_variant(column) in IMT_TYPES and IMT_TYPES[strip_variant(column)].is_optional


def normalize_column_name(name: str, parameter: str) -> str:
    """Return the standard spelling of the column `name`, which the user gave in `parameter`."""
    if imt_and_variant := parse_intensity_column(name):
        return "_".join(filter(None, imt_and_variant))
    normalized = name.strip().lower()
    standard_names = load_standard_map().columns
    if normalized not in standard_names:
        raise InputError(
            "{parameter}: {column!r} is not a standard column.{hint} "
            "The standard name comes first, as in mag=Mw or vs30=400.",
            code="unknown_column",
            parameter=parameter,
            column=name,
            hint=suggest_names(normalized, standard_names),
        )
    return normalized


def _read_map(path: Path) -> ColumnMap:
    try:
        return _validate_map(parse_toml(read_text(path), path), str(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            '{path} is not valid TOML: {reason}. Write lines such as mag = "Mw".',
            code="invalid_toml",
            path=path,
            reason=str(error),
        ) from error


def _validate_map(fields: Mapping[str, object], source: str) -> ColumnMap:
    """Build a map from `fields`, reporting the first invalid one as an `InputError` in `source`."""
    try:
        return ColumnMap.model_validate(fields)
    except pydantic.ValidationError as error:
        first_error = error.errors()[0]
        raise InputError(
            "{source}: {field}: {reason}. A map holds `component` and the tables [columns], [units], "
            "[codes], [fill], [flags] and [to_mw].",
            code="invalid_column_map",
            source=source,
            field=".".join(map(str, first_error["loc"])),
            reason=first_error["msg"],
        ) from error


@cache
def load_standard_map() -> ColumnMap:
    """Load the map of the standard columns and their common aliases, which applies to every table."""
    return _read_map(get_bundled_directory("datasets") / "columns.toml")


@cache
def load_format_maps() -> tuple[ColumnMap, ...]:
    """Load the maps of the bundled formats, those with the longest signature first."""
    maps = map(_read_map, sorted((get_bundled_directory("datasets") / "formats").glob("*.toml")))
    return tuple(sorted(maps, key=lambda format_map: -len(format_map.signature)))


def build_user_map(
    map_file: str | Path | None = None,
    columns: ColumnHeaders | None = None,
    units: Mapping[str, str] | None = None,
    fill: FillValues | None = None,
    to_mw: Mapping[str, str] | None = None,
) -> ColumnMap:
    """Build the user's map from `map_file` and the other arguments, which override it.

    The arguments are those of `read_flatfile`. Column names are converted to their standard spelling.
    """
    file_map = _read_map(Path(map_file)) if map_file else ColumnMap()
    arguments = {"columns": columns, "units": units, "fill": fill, "to_mw": to_mw}
    overrides = _validate_map({name: value or {} for name, value in arguments.items()}, "The arguments")
    headers = {
        normalize_column_name(name, "columns"): names
        for name, names in (file_map.columns | overrides.columns).items()
    }
    return file_map.model_copy(
        update={
            "columns": headers,
            "units": _normalize_unit_keys(file_map.units, headers)
            | _normalize_unit_keys(overrides.units, headers),
            "codes": {normalize_column_name(name, "codes"): codes for name, codes in file_map.codes.items()},
            "fill": {
                normalize_column_name(name, "fill"): value
                for name, value in (file_map.fill | overrides.fill).items()
            },
            "to_mw": file_map.to_mw | overrides.to_mw,
        }
    )


def _normalize_unit_keys(units: Mapping[str, str], columns: Mapping[str, list[str]]) -> dict[str, str]:
    """Key `units` by standard column. A key may also be in `UNIT_GROUPS`, or a header listed in `columns`."""
    normalized = {name: unit for group, unit in units.items() for name in UNIT_GROUPS.get(group.lower(), ())}
    names_by_header = {header: name for name, headers in columns.items() for header in headers}
    for key, unit in units.items():
        if key.lower() not in UNIT_GROUPS:
            normalized[strip_variant(normalize_column_name(names_by_header.get(key, key), "units"))] = unit
    return normalized

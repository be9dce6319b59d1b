"""Read a candidate from a magnitude-distance table.

This module is imported lazily, because it needs packages that OpenQuake does not install.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np

from seismocombo.candidates.candidate import Candidate, with_imts
from seismocombo.candidates.components import parse_component
from seismocombo.candidates.tabulated.relation import TableRelation
from seismocombo.core.arrays import Bools, Floats, Ints
from seismocombo.core.columns import DISTANCES, PREDICTORS, ROTD50
from seismocombo.core.errors import InputError
from seismocombo.core.imts import (
    IMT_TYPES,
    describe_imt_types,
    describe_units,
    get_unit,
    parse_imt,
    select_imts,
)
from seismocombo.core.io.cells import Cells
from seismocombo.core.io.table_reader import read_table

_DEVIATIONS = ("sigma", "tau", "phi")
_COLUMN_NAMES = {word: word for word in ("mag", *DISTANCES, "imt", "median", *_DEVIATIONS, "component")}
_COLUMN_NAMES |= dict.fromkeys(("m", "mw", "magnitude"), "mag") | {"lnmedian": "ln_median"}
_HEADER_WITH_UNIT = re.compile(r"(.+?)\s*[(\[]([a-z%][^()\[\]]*)[)\]]", re.IGNORECASE)
_DEVIATION_HEADER = re.compile(
    r"(sigma|tau|phi)[ _-]*(?:\((.+)\)|(.+))|(.+?)[ _-]*(sigma|tau|phi)", re.IGNORECASE
)
_LAYOUT_HINT = (
    f"A table of a relation has the columns mag, one of {', '.join(DISTANCES)}, and either one column for "
    "each measure (PGA, SA(1.0)) or the columns imt and median."
)
# The index of each recognised column by its standard name, such as "mag", "PGA", "sigma" or "sigma PGA".
ColumnIndices = dict[str, int]


def read_table_candidate(path: Path, encoding: str | None = None) -> Candidate:
    """Read a candidate from the medians and any standard deviations in `path`, a table in `encoding`."""
    cells = read_table(path, lambda header: _parse_header(header)[0] is not None, encoding)
    indices = _find_columns(cells)
    distances = [name for name in DISTANCES if name in indices]
    if "mag" not in indices or len(distances) != 1 or not len(cells):
        raise InputError(
            "{source} has {row_count} rows and the columns {headers}. {hint}",
            code="invalid_table_layout",
            source=cells.source,
            row_count=len(cells),
            headers=", ".join(cells.headers),
            hint=_LAYOUT_HINT,
        )
    mag, distance = (_read_axis_column(cells, indices[name], name) for name in ("mag", distances[0]))
    axes = np.unique(mag), np.unique(distance)
    if min(map(len, axes)) < 2:
        raise InputError(
            "{source} needs at least two magnitudes and two distances. Add rows.",
            code="table_grid_too_small",
            source=cells.source,
        )
    nodes = np.searchsorted(axes[0], mag) * len(axes[1]) + np.searchsorted(axes[1], distance)
    grids = {}
    for imt, (rows, median_column) in _locate_medians(cells, indices).items():
        _validate_grid(cells, imt, nodes, rows, axes)
        values = _read_values(cells, indices, imt, median_column, rows)
        grids[imt] = values[:, np.argsort(nodes[rows])].reshape(4, *map(len, axes))
    imts = select_imts(grids)
    relation = TableRelation(distances[0], *axes, imts, np.array([grids[imt] for imt in imts]))
    magnitude_range, distance_range = ((float(axis[0]), float(axis[-1])) for axis in axes)
    requires = frozenset({"mag", relation.distance})
    return with_imts(
        Candidate(
            path.stem,
            relation,
            requires,
            _read_component(cells, indices),
            None,
            magnitude_range,
            distance_range,
        ),
        imts,
    )


def _parse_header(header: str) -> tuple[str | None, str | None]:
    """Return the standard column name for `header` (None if unknown), and any unit that it states."""
    with_unit = _HEADER_WITH_UNIT.fullmatch(header.strip())
    name, unit = with_unit.groups() if with_unit else (header.strip(), None)
    for text, stated_unit in ((header.strip(), None), (name, unit)):
        if (match := _DEVIATION_HEADER.fullmatch(text)) and (
            imt := parse_imt(match[2] or match[3] or match[4])
        ):
            return f"{(match[1] or match[5]).lower()} {imt}", stated_unit
    return parse_imt(name) or _COLUMN_NAMES.get(re.sub(r"[ _]", "", name.lower())), unit


def _find_columns(cells: Cells) -> ColumnIndices:
    """Locate the recognised columns of `cells`, and validate the units in their headers."""
    # A header that starts like a value column but cannot be parsed must not be ignored silently.
    value_prefix = re.compile(rf"(?i)({'|'.join([*_DEVIATIONS, 'std', 'psa', *IMT_TYPES])})(?![a-z])")
    indices: ColumnIndices = {}
    for column_index, header in enumerate(cells.headers):
        name, unit = _parse_header(header)
        if name is None:
            if value_prefix.match(header) and header != "sigma_mu":
                raise InputError(
                    "{source}: the column {header!r} is not recognised. {hint}",
                    code="unknown_table_column",
                    source=cells.source,
                    header=header,
                    hint=_LAYOUT_HINT,
                )
            continue
        if name in indices:
            raise InputError(
                "{source} has two columns for {column}. Keep one.",
                code="duplicate_table_column",
                source=cells.source,
                column=name,
            )
        if unit and unit.lower() not in (accepted_units := _list_accepted_units(name)):
            raise InputError(
                "{source}: the column {header!r} must be in {unit}. Convert it.",
                code="wrong_table_unit",
                source=cells.source,
                header=header,
                unit=accepted_units[0],
            )
        indices[name] = column_index
    return indices


def _list_accepted_units(name: str) -> tuple[str, ...]:
    """List the units that the header of the column `name` may state, the standard one first."""
    if name in DISTANCES:
        return ("km",)
    if parse_imt(name):
        return (get_unit(name),)
    if name == "median":
        return tuple(imt_type.unit for imt_type in IMT_TYPES.values())
    return ("moment magnitude", "mw") if name == "mag" else ("ln units", "ln")


def _read_axis_column(cells: Cells, column_index: int, name: str) -> Floats:
    """Read the magnitude or distance column `name`, and reject values outside its limits."""
    values, limits = cells.parse_numbers(column_index), PREDICTORS[name]
    is_valid = (values >= limits.low) & (values <= limits.high)
    cells.reject_rows(
        column_index,
        ~is_valid,
        "is not a {column}. Give a number from {low:g} to {high:g}.",
        code="invalid_table_axis",
        column=name,
        low=limits.low,
        high=limits.high,
    )
    return values


def _locate_medians(cells: Cells, indices: ColumnIndices) -> dict[str, tuple[Bools, str]]:
    """Return, for each measure in `cells`, a mask of its rows and the name of its median's column."""
    if wide_imts := select_imts(indices):
        return {imt: (np.ones(len(cells), bool), imt) for imt in wide_imts}
    median_column = next((name for name in ("median", "ln_median") if name in indices), None)
    if median_column is None or "imt" not in indices:
        raise InputError(
            "{source} has no medians among {headers}. {hint}",
            code="missing_table_medians",
            source=cells.source,
            headers=", ".join(cells.headers),
            hint=_LAYOUT_HINT,
        )
    labels = cells.parse_text(indices["imt"])
    imts = labels.map({label: parse_imt(label) for label in labels.dropna().unique()})
    cells.reject_rows(
        indices["imt"],
        imts.isna().to_numpy(),
        "is not an intensity measure. Write {choices}.",
        code="unknown_imt",
        choices=describe_imt_types(),
    )
    if median_column == "median" and (unit := _parse_header(cells.headers[indices["median"]])[1]):
        cells.reject_rows(
            indices["imt"],
            imts.map(get_unit).ne(unit.lower()).to_numpy(bool),
            "is not measured in {unit}, the unit of the medians. Give {units}, and no unit in that header.",
            code="wrong_table_unit",
            unit=unit,
            units=describe_units(),
        )
    return {imt: ((imts == imt).to_numpy(bool), median_column) for imt in imts.unique()}


def _validate_grid(cells: Cells, imt: str, nodes: Ints, rows: Bools, axes: tuple[Floats, Floats]) -> None:
    """Raise unless the `rows` of `imt` hold each of the flat grid indices `nodes` exactly once."""

    def describe_node(node: int) -> dict[str, Any]:
        mag_index, distance_index = divmod(node, len(axes[1]))
        return {
            "source": cells.source,
            "imt": imt,
            "mag": axes[0][mag_index],
            "distance": axes[1][distance_index],
        }

    present, counts = np.unique(nodes[rows], return_counts=True)
    if counts.max() > 1:
        node = int(present[counts.argmax()])
        first_row, second_row = cells.frame.index[rows & (nodes == node)][:2]
        raise InputError(
            "{source} gives {imt} at M {mag:g} and {distance:g} km twice (rows {first_row} and "
            "{second_row}). Keep one site and one mechanism, and one row for each.",
            code="duplicate_grid_node",
            first_row=first_row,
            second_row=second_row,
            **describe_node(node),
        )
    if len(present) < len(axes[0]) * len(axes[1]):
        node = int(np.argmax(np.append(present, -1) != np.arange(len(present) + 1)))
        raise InputError(
            "{source} has no {imt} at M {mag:g} and {distance:g} km. Give every magnitude at every distance.",
            code="missing_grid_node",
            **describe_node(node),
        )


def _read_values(cells: Cells, indices: ColumnIndices, imt: str, median_column: str, rows: Bools) -> Floats:
    """Read ln median, sigma, tau and phi of `imt` from its `rows`, shaped (4, row); 0 if absent."""
    values = np.zeros((4, rows.sum()))
    numbers = cells.parse_numbers(indices[median_column])
    if median_column == "ln_median":
        cells.reject_rows(
            indices[median_column],
            rows & np.isnan(numbers),
            "is not a number. Fill it in.",
            code="invalid_table_median",
        )
        values[0] = numbers[rows]
    else:
        cells.reject_rows(
            indices[median_column],
            rows & ~(numbers > 0),
            "is not a median. Give it in {unit}, not its log.",
            code="invalid_table_median",
            unit=get_unit(imt),
        )
        values[0] = np.log(numbers[rows])
    for index, deviation in enumerate(_DEVIATIONS, start=1):
        column_index = indices.get(f"{deviation} {imt}", indices.get(deviation))
        if (
            column_index is not None
            and not np.isnan((numbers := cells.parse_numbers(column_index))[rows]).all()
        ):
            cells.reject_rows(
                column_index,
                rows & ~(numbers >= 0),
                "is not a standard deviation. Give it in ln units.",
                code="invalid_table_sigma",
            )
            values[index] = numbers[rows]
    if not values[1].any() and values[2].any() and values[3].any():
        values[1] = np.hypot(values[2], values[3])
    return values


def _read_component(cells: Cells, indices: ColumnIndices) -> str:
    """Return the one component that the `component` column states, or RotD50 if there is none."""
    names = cells.parse_text(indices["component"]).dropna().unique() if "component" in indices else []
    try:
        components = sorted({parse_component(name) for name in names})
    except InputError as error:
        raise InputError(
            "{source}, column component: {reason}", code=error.code, source=cells.source, reason=error
        ) from error
    if len(components) > 1:
        raise InputError(
            "{source} mixes the components {components}. Keep one.",
            code="mixed_table_components",
            source=cells.source,
            components=", ".join(components),
        )
    return components[0] if components else ROTD50

"""Reading a site's amplification table. This module needs more libraries than OpenQuake installs."""

import re
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Floats
from seismocombo.core.columns import COLUMNS
from seismocombo.core.errors import InputError
from seismocombo.core.imts import (
    PGA,
    describe_imt_types,
    describe_units,
    format_spectral_imt,
    get_imt_type,
    parse_imt,
)
from seismocombo.core.io.cells import Cells
from seismocombo.core.io.table_reader import read_table
from seismocombo.model.amplification import Amplification

AmplificationLike: TypeAlias = Amplification | pd.DataFrame | str | Path

_COLUMNS = ("imt", "amplification", "sigma_ln", "reference_vs30")
_OPTIONAL_COLUMNS = ("rock_level", "scatter_ln")
_COLUMNS_BY_ALIAS = {
    alias: column
    for column, aliases in {
        "imt": "period t",
        "amplification": "factor af",
        "sigma_ln": "sigmalnaf lnsigma",
        "reference_vs30": "vs30ref refvs30 vs30reference",
        "rock_level": "level rock rockmotion inputlevel",
        "scatter_ln": "scatter lnscatter philn philnaf",
    }.items()
    for alias in (column.replace("_", ""), *aliases.split())
}
_UNIT_PATTERN = re.compile(r"[(\[](s|sec|m/s|g|-)[)\]]")
# Ignoring a column with such a header would drop the scatter, and so understate the hazard.
_SCATTER_PATTERN = re.compile(r"scatter|aleat|^phi", re.IGNORECASE)
# Outside these ranges, a factor is a percentage or a logarithm, and an error is a factor or a percentage.
_FACTOR_RANGE, _LN_ERROR_RANGE = (0.05, 30.0), (0.0, 1.0)
# In m/s. No site response analysis starts from softer ground; a smaller value lacks a digit or is in km/s.
_MIN_REFERENCE_VS30 = 150.0
# An analysis may drive its soil somewhat beyond any record. Higher rock levels are in %g or cm/s2.
_MAX_LEVEL_RATIO = 2.0


def read_amplification(source: AmplificationLike) -> Amplification:
    """Read the table or file `source`, which has rows for each `imt` or `period` (s; 0 is PGA).

    Its other columns are `amplification` (a factor), `sigma_ln` and `reference_vs30` (m/s), and optionally
    `scatter_ln`. With the column `rock_level`, in the measure's unit, a measure may have several rows.
    """
    if isinstance(source, Amplification):
        return source
    if isinstance(source, pd.DataFrame):
        cells = Cells(source, "The amplification")
    else:
        cells = read_table(Path(source), lambda header: _identify_column(header) is not None)
    columns = [_identify_column(header) for header in cells.headers]
    has_valid_columns = all(columns.count(column) == 1 for column in _COLUMNS) and all(
        columns.count(column) <= 1 for column in _OPTIONAL_COLUMNS
    )
    if not (len(cells) and has_valid_columns):
        raise InputError(
            "{source} has {row_count} rows and the columns {headers}. Give one column each of imt (or "
            "period, in s), amplification (a factor), sigma_ln (its uncertainty in ln units) and "
            "reference_vs30 (m/s, of the ground that the factor is relative to), and at most one each of "
            "rock_level and scatter_ln.",
            code="invalid_amplification_columns",
            source=cells.source,
            row_count=len(cells),
            headers=", ".join(cells.headers),
        )
    for header, column in zip(cells.headers, columns, strict=True):
        if column is None and "scatter_ln" not in columns and _SCATTER_PATTERN.search(header):
            raise InputError(
                "{source} has the column {header!r}, which is not read. If it is the factor's aleatory "
                "standard deviation in ln units, name it scatter_ln. Otherwise remove it.",
                code="unread_scatter_column",
                source=cells.source,
                header=header,
            )
    imt_column = columns.index("imt")
    reference_vs30 = _parse_reference_vs30(cells, columns.index("reference_vs30"))
    imts = _parse_imt_column(cells, imt_column)
    factors = _parse_in_range(cells, columns.index("amplification"), *_FACTOR_RANGE, "a factor")
    ln_errors, ln_scatters = (
        _parse_in_range(cells, columns.index(name), *_LN_ERROR_RANGE, "a standard deviation in ln units")
        if name in columns
        else np.empty(0)
        for name in ("sigma_ln", "scatter_ln")
    )
    levels = (
        _parse_rock_levels(cells, columns.index("rock_level"), imts)
        if "rock_level" in columns
        else np.empty(0)
    )
    cells.reject_rows(
        imt_column,
        pd.DataFrame({"imt": imts, "level": levels if len(levels) else 0.0}).duplicated().to_numpy(),
        "is given twice. Keep one row, or give each row another rock_level.",
        code="duplicate_imt",
    )
    return Amplification(
        reference_vs30,
        imts,
        *(tuple(values.tolist()) for values in (factors, ln_errors, levels, ln_scatters)),
    )


def _parse_rock_levels(cells: Cells, column_index: int, imts: tuple[str, ...]) -> Floats:
    """Parse the rock motions in `column_index`, each in the unit of its row's measure in `imts`."""
    levels = cells.parse_numbers(column_index)
    max_levels = np.array([_MAX_LEVEL_RATIO * get_imt_type(imt).max_value for imt in imts])
    cells.reject_rows(
        column_index,
        ~((levels > 0) & (levels <= max_levels)),
        "is not a motion on rock above 0 in the unit of its measure ({units}).",
        code="rock_level_out_of_range",
        units=describe_units(imts),
    )
    return levels


def _identify_column(header: str) -> str | None:
    """Return the one of `_COLUMNS` that `header` names, ignoring case, separators and units, or None."""
    return _COLUMNS_BY_ALIAS.get(re.sub(r"[\s_]", "", _UNIT_PATTERN.sub("", header.lower())))


def _parse_in_range(cells: Cells, column_index: int, low: float, high: float, quantity: str) -> Floats:
    """Parse the numbers in `column_index`, and reject any blank or any outside [`low`, `high`]."""
    values = cells.parse_numbers(column_index)
    cells.reject_rows(
        column_index,
        ~((values >= low) & (values <= high)),
        "is not {quantity} from {low:g} to {high:g}.",
        code="amplification_out_of_range",
        quantity=quantity,
        low=low,
        high=high,
    )
    return values


def _parse_reference_vs30(cells: Cells, column_index: int) -> float:
    """Parse the single reference Vs30 in `column_index`. One row may state it and the others be blank."""
    values, max_vs30 = cells.parse_numbers(column_index), COLUMNS["vs30"].high
    is_stated = ~np.isnan(values)
    reference_vs30 = values[is_stated.argmax()]
    if not _MIN_REFERENCE_VS30 <= reference_vs30 <= max_vs30:
        _parse_in_range(cells, column_index, _MIN_REFERENCE_VS30, max_vs30, "a Vs30 in m/s")
    cells.reject_rows(
        column_index,
        is_stated & (values != reference_vs30),
        "differs from {reference_vs30:g}. Give one reference for all rows.",
        code="inconsistent_reference_vs30",
        reference_vs30=float(reference_vs30),
    )
    return float(reference_vs30)


def _parse_imt_column(cells: Cells, column_index: int) -> tuple[str, ...]:
    """Parse the intensity measures or periods in `column_index`."""
    imts = pd.Series(
        [_parse_imt_or_period(str(text)) for text in cells.parse_text(column_index)], dtype=object
    )
    cells.reject_rows(
        column_index,
        imts.isna().to_numpy(),
        "is not an intensity measure. Write {choices}, or a period in s.",
        code="unknown_imt",
        choices=describe_imt_types(),
    )

    return tuple(imts)


def _parse_imt_or_period(text: str) -> str | None:
    """Parse `text` as an intensity measure or a period in s (0 is PGA). Return None if it is neither."""
    try:
        period = float(text.replace(",", "."))
    except ValueError:
        return parse_imt(text)
    return parse_imt(format_spectral_imt(period)) if period else PGA.name

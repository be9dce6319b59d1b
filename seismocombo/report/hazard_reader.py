"""Reading the tables that `seismocombo hazard` writes."""

from pathlib import Path

import pandas as pd

from seismocombo.core.errors import InputError
from seismocombo.core.imts import describe_imt_types, parse_imt
from seismocombo.core.io.contents import read_bytes
from seismocombo.core.io.table_reader import parse_table

_REQUIRED_COLUMNS = ("tree", "imt", "level", "poe")
_NUMERIC_COLUMNS = ("lon", "lat", "fractile", "period", "return_period", "level", "poe", "damping")


def read_hazard_table(path: Path, encoding: str | None = None) -> pd.DataFrame:
    """Read hazard curves, fractiles or uniform hazard spectra from `path`, as written or resaved in Excel."""
    cells = parse_table(
        read_bytes(path), path, lambda header: header.strip().lower() in _REQUIRED_COLUMNS, encoding
    )
    columns = {header.lower(): index for index, header in enumerate(cells.headers)}
    if missing := [name for name in _REQUIRED_COLUMNS if name not in columns]:
        raise InputError(
            "{path} has no column {column}. Give the hazard_curves.csv, hazard_fractiles.csv or "
            "hazard_spectra.csv of `seismocombo hazard`.",
            code="missing_column",
            path=path,
            column=missing[0],
        )
    table = pd.DataFrame(
        {name: cells.parse_numbers(columns[name]) for name in _NUMERIC_COLUMNS if name in columns}
    )
    trees, imts = cells.parse_text(columns["tree"]).str.lower(), cells.parse_text(columns["imt"])
    imts = imts.map({name: parse_imt(name) for name in imts.dropna().unique()})
    cells.reject_rows(
        columns["imt"],
        imts.isna().to_numpy(),
        "is not a measure. Write {choices}.",
        code="unknown_imt",
        choices=describe_imt_types(),
    )
    table = table.assign(tree=trees.to_numpy(), imt=imts.to_numpy())
    if "component" in columns:
        table["component"] = cells.parse_text(columns["component"]).to_numpy()
    for name in sorted({"tree", "component", "lon", "lat", "poe"} & set(table)):
        cells.reject_rows(
            columns[name],
            table[name].isna().to_numpy(),
            "is blank. Fill it in, or remove the row.",
            code="blank_cell",
        )
    return table

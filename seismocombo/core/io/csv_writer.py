"""Write CSV in which a spreadsheet cannot mistake text for a formula."""

import re
import sys
from pathlib import Path

import pandas as pd

from seismocombo.core.io.outputs import stage_file

# What a spreadsheet would run as a formula. A plain signed number is harmless.
_FORMULA = re.compile(r"^(?=[=+\-@\t\r])(?![+-]\d+\.?\d*$)")


def _escape_formula(value: object) -> object:
    return _FORMULA.sub("'", value) if isinstance(value, str) else value


def escape_formulas(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with a leading ' on each cell or header that starts like a formula."""
    escaped = table.copy(deep=False)
    for name in table.columns:
        if table[name].dtype.kind == "O":
            replacements = {
                text: _escape_formula(text)
                for text in table[name].dropna().unique()
                if _escape_formula(text) != text
            }
            if replacements:
                escaped[name] = table[name].astype(object).replace(replacements)
    return escaped.rename(columns=_escape_formula)


def write_csv(table: pd.DataFrame, path: str | Path | None) -> None:
    """Write `table` with its formulas escaped: atomically to `path`, or to standard output if it is None."""
    escaped = escape_formulas(table)
    if path is None:
        escaped.to_csv(sys.stdout, index=False)
        return
    with stage_file(path) as staged:
        escaped.to_csv(staged, index=False)

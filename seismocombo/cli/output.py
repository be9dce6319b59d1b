"""Printing to standard output and standard error."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


def print_note(message: str, *, quiet: bool = False) -> None:
    """Print `message` to standard error unless `quiet`. Standard output is reserved for the result."""
    if not quiet:
        print(message, file=sys.stderr)


def print_table(table: "pd.DataFrame", *, as_json: bool = False) -> None:
    """Print `table` as aligned text or, with `as_json`, as a JSON list of rows."""
    if as_json:
        print(table.to_json(orient="records"))
    else:
        print(table.to_string(index=False, float_format="{:.3f}".format, na_rep=""))

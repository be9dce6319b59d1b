"""Magnitude types, and the user's conversions to moment magnitude."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from seismocombo.core.history import History
from seismocombo.core.io.cells import build_text_column, normalize_code
from seismocombo.core.messages import Message
from seismocombo.records.expressions import evaluate_formula

MOMENT_MAGNITUDE = "Mw"
# Catalogues add letters for the method, as in Mww or MLv.
_TYPE_PATTERNS = {
    MOMENT_MAGNITUDE: r"mw.*|m|w|moment",
    "ML": r"ml[vh]?|l|local|richter",
    "mb": r"mb|b|bodywave",
    "Ms": r"ms(20|z|bb)?|s|surfacewave",
    "Md": r"m[dc]|d|duration|coda",
    "MJMA": r"mj(ma)?|jma|j",
}
_UNKNOWN_TYPE_CODES = ("u", "un", "unk", "unknown")


def parse_magnitude_type(label: str) -> str | None:
    """Return the standard spelling of the magnitude type `label`, or None if it is not a common type."""
    key = normalize_code(label).replace("magnitude", "")
    return next((name for name, pattern in _TYPE_PATTERNS.items() if re.fullmatch(pattern, key)), None)


def find_magnitude_type_in_header(header: str) -> str | None:
    """Return the type that a `header` such as ML, mag_mb or "Magnitude (Ms)" names. A bare M names none."""
    words = (word for word in re.split(r"[\W_]+", header) if len(word) > 1)
    return next(filter(None, map(parse_magnitude_type, words)), None)


def convert_magnitudes(table: pd.DataFrame, to_mw: Mapping[str, str], history: History) -> pd.DataFrame:
    """Normalize `mag_type` in `table`, and apply the formulas `to_mw`, after which a row's type is Mw."""
    if "mag" not in table or "mag_type" not in table:
        return table
    codes, labels = pd.factorize(table["mag_type"].fillna(MOMENT_MAGNITUDE))
    types = [
        MOMENT_MAGNITUDE
        if normalize_code(label) in _UNKNOWN_TYPE_CODES
        else parse_magnitude_type(label) or label
        for label in labels
    ]
    mag = table["mag"].to_numpy()
    for name, formula in to_mw.items():
        type_matches = np.array(
            [
                normalize_code(mag_type) == normalize_code(parse_magnitude_type(name) or name)
                for mag_type in types
            ]
        )
        is_converted = type_matches[codes] & ~np.isnan(mag)
        if is_converted.any():
            operands = table[is_converted].assign(
                **dict.fromkeys(("mag", "M", name, parse_magnitude_type(name) or name), mag[is_converted])
            )
            mag = mag.copy()
            mag[is_converted] = evaluate_formula(formula, operands, history.source)
            history.mark_derived(
                "mag",
                is_converted,
                Message(
                    "converted from {mag_type} as {formula}",
                    code="magnitude_converted",
                    mag_type=name,
                    formula=formula,
                ),
            )
            types = [
                MOMENT_MAGNITUDE if is_match else mag_type
                for mag_type, is_match in zip(types, type_matches, strict=True)
            ]
    return table.assign(mag=mag, mag_type=build_text_column(types, codes, table.index))

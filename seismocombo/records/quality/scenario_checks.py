"""Checks for input errors in scenarios that would otherwise give a plausible but wrong prediction."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Floats
from seismocombo.core.columns import DISTANCES, FLAGS, PREDICTORS
from seismocombo.core.errors import InputError
from seismocombo.core.io.cells import Cells
from seismocombo.records.derivation.geometry import FOOTWALL, HANGING_WALL
from seismocombo.records.quality.value_checks import reject_rows

_SIDE_CODES = {
    **dict.fromkeys(("hanging wall", "hangingwall", "hanging", "hw"), HANGING_WALL),
    **dict.fromkeys(("footwall", "foot wall", "foot", "fw"), FOOTWALL),
}
_SYNONYMS = {
    "hypo_depth": ("depth", "zhypo"),
    "rake": ("mechanism",),
    "side": ("faultside", "hangingwall", "footwall", "fhw", "hw"),
}
# Valid headers that differ from a predictor's name by one letter.
_ALLOWED_HEADERS = {
    "rate",
    "rank",
    "site",
    "size",
    "sid",
    "sids",
    "slide",
    "zip",
    "dir",
    "disp",
    "rep",
    "death",
}
_UNIT_SUFFIX = re.compile(r"[\W_]+(deg|degrees?|km|m)\W*$")
# In each pair, the first distance or depth cannot exceed the second. A flatfile may take its hypocentres,
# ruptures and strikes from different studies, so its rows may violate the bound by this factor plus 10 km.
_TOLERANCE_FACTORS = {
    **dict.fromkeys([("rjb", "rrup"), ("repi", "rhypo"), ("hypo_depth", "rhypo")], 1.5),
    **dict.fromkeys([("rrup", "rhypo"), ("rjb", "rhypo"), ("rjb", "repi"), ("ztor", "rrup")], 4.0),
    **dict.fromkeys(
        [("ztor", "hypo_depth"), ("ry0", "rjb"), ("ry0", "rrup"), ("-rx", "rjb"), ("-rx", "rrup")], np.inf
    ),
}


def reject_misspelt_columns(
    table: pd.DataFrame, recognised_columns: Collection[str], extras: Collection[str], source: str
) -> None:
    """Reject a column outside `recognised_columns` whose name resembles a predictor that `table` lacks.

    `extras` are the extra predictors that the model requires.
    """
    missing_names = [name for name in (*PREDICTORS, *FLAGS, *extras, "side") if name not in table]
    for header in (str(header) for header in table.columns if header not in recognised_columns):
        key = re.sub(r"[\W_]", "", _UNIT_SUFFIX.sub("", header.lower()))
        for name in () if key in _ALLOWED_HEADERS else missing_names:
            if any(
                _is_similar(key, spelling) for spelling in (name.replace("_", ""), *_SYNONYMS.get(name, ()))
            ):
                raise InputError(
                    "{source}: the column {header!r} looks like {column}, but would be ignored. Call it "
                    "{column}{value_hint}; or, if it is something else, give it a dissimilar name.",
                    code="misspelt_column",
                    source=source,
                    header=header,
                    column=name,
                    value_hint=", with the words hanging wall or footwall" if name == "side" else "",
                )


def _is_similar(key: str, name: str) -> bool:
    """Return whether `key` is `name` with one letter inserted, deleted, changed or moved (more if long)."""
    if min(len(key), len(name)) < 3:
        return key == name or key + "0" == name
    is_substitution = len(key) == len(name) and sum(map(str.__ne__, key, name)) == 1
    return is_substitution or sorted(key) == sorted(name) or SequenceMatcher(None, key, name).ratio() >= 0.8


def check_distance_consistency(table: pd.DataFrame, source: str) -> None:
    """Reject distances and depths in `table` that no single rupture and site can have, beyond rounding."""
    values = {name: table[name].to_numpy(float) for name in PREDICTORS if name in table}
    values |= {"-rx": -values["rx"]} if "rx" in values else {}
    for pair, tolerance_factor in _TOLERANCE_FACTORS.items():
        if not values.keys() >= set(pair):
            continue
        lesser, greater = (values[name] for name in pair)
        is_violation = lesser > 1.02 * greater + 1
        if is_violation.any():
            # A manually written scenario has one or two distances. A row with more is from a flatfile.
            is_manual = table.reindex(columns=list(DISTANCES)).notna().to_numpy().sum(axis=1) <= 2
            is_violation &= is_manual | ((lesser - 10) / tolerance_factor > greater)
        first = is_violation.argmax()
        reject_rows(
            table,
            is_violation,
            source,
            pair[1],
            "{greater_name} is {greater:g} km, but cannot be less than {lesser_name} ({lesser:g} km). "
            "Correct one of them, or leave it out to have it derived.",
            code="inconsistent_distances",
            lesser_name=pair[0],
            lesser=lesser[first],
            greater_name=pair[1],
            greater=greater[first],
        )


def parse_fault_sides(table: pd.DataFrame, source: str) -> Floats:
    """Parse the `side` column of `table` into the sign of Rx, with NaN where no side is stated."""
    if "side" not in table:
        return np.full(len(table), np.nan)
    sides = (
        Cells(table[["side"]], source).parse_codes(0, _SIDE_CODES, "hanging wall or footwall").to_numpy(float)
    )
    if "rx" in table:
        reject_rows(
            table,
            sides * table["rx"].to_numpy(float) < 0,
            source,
            "side",
            "it contradicts rx, which is positive on the hanging wall. Correct one of them.",
            code="side_contradicts_rx",
        )
    return np.asarray(sides)

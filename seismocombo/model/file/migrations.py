"""Migrations from each released format of the model file to the next. A migration maps JSON to JSON."""

import base64
from collections.abc import Callable
from typing import Any

import numpy as np

from seismocombo.core.arrays import Floats
from seismocombo.model.file.codecs import ARRAY

Document = dict[str, Any]


def _map_arrays(value: Any, convert: Callable[[Any], Any]) -> Any:
    """Apply `convert` to every array nested in `value`, whether encoded as in format 1 or already decoded."""
    if isinstance(value, np.ndarray) or (isinstance(value, dict) and "float64" in value):
        return convert(value)
    if isinstance(value, dict):
        return {key: _map_arrays(item, convert) for key, item in value.items()}
    return [_map_arrays(item, convert) for item in value] if isinstance(value, list) else value


def _decode_format_1_array(array: Document) -> Floats:
    return np.frombuffer(base64.b64decode(array["float64"]), "<f8").reshape(array["shape"])


def _rename_keys(record: Document, **new_keys: str) -> Document:
    return {new_keys.get(key, key): value for key, value in record.items()}


def _migrate_format_1(document: Document) -> Document:
    """Express a format 1 `document` as a special case of format 2. Format 1 did not save the priors."""
    equation, old_check_values = (
        _map_arrays(document[part], _decode_format_1_array) for part in ("equation", "witness")
    )
    equation = _rename_keys(equation, component="horizontal")
    equation |= {
        "median": _migrate_format_1_median(equation["median"]),
        "variability": _migrate_format_1_variability(equation["variability"]),
        "support": _migrate_format_1_support(equation["support"], len(equation["imts"])),
        "terms": [_migrate_format_1_stations(equation.pop("stations"))],
    }
    check_values = {
        name: np.array(values, dtype=float) for name, values in old_check_values["scenarios"].items()
    }
    migrated = {
        "equation": equation,
        "check_values": check_values | {"ln_median": old_check_values["ln_medians"]},
    }
    tables = document["tables"] | {"set_aside": {"columns": ["kind", "id", "reason"], "data": []}}
    unchanged = {key: part for key, part in document.items() if key != "witness"}
    return {**unchanged, **_map_arrays(migrated, ARRAY.encode), "tables": tables, "priors": {}}


def _migrate_format_1_median(median: Document) -> Document:
    """Migrate `median`. In format 1, sigma_mu did not depend on the number of nearby earthquakes."""
    median = _rename_keys(median, votes="prior_weights", tether="extrapolation")
    if extrapolation := median["extrapolation"]:
        new_fields = {"far_parameter_sd": extrapolation["least_spread"], "enough_earthquakes": 0.0}
        median["extrapolation"] = (
            _rename_keys(extrapolation, fade_length="taper_length", doubt_length="ramp_length") | new_fields
        )
    return median


def _migrate_format_1_variability(variability: Document) -> Document:
    """Migrate `variability`. In format 1, the factor on phi did not depend on distance."""
    new_fields = {"typical_sigma": 0.72, "tau_share": 0.5, "distances": np.zeros(1)}
    return (
        _rename_keys(variability, votes="sigma_weights")
        | new_fields
        | {"phi_factor": variability["phi_factor"][..., None]}
    )


def _migrate_format_1_support(support: Document, imt_count: int) -> Document:
    """Repeat `support` for `imt_count` intensity measures. Format 1 had one support for all of them."""
    ranges = {**support["ranges"], "hypo_depth": support["depths"]}
    return {
        "ranges": {name: np.array([bounds] * imt_count, dtype=float) for name, bounds in ranges.items()},
        "gaps": np.array([support["gaps"]] * imt_count),
        "nodes": [np.zeros(1)] * 3,
        "earthquakes": np.zeros((imt_count, 1, 1, 1)),
        "ordinary_gap": 0.2,
        "ordinary_ln_depth": 0.9,
        "per_ln_period": 0.0,
    }


def _migrate_format_1_stations(stations: Document) -> Document:
    """Migrate `stations`. Format 1 terms were independent of magnitude and shaking, and stored only Vs30."""
    zero_per_station = np.zeros(len(stations["ids"]))
    return stations | {
        "tag": "stations",
        "site": {},
        "usual_magnitudes": zero_per_station,
        "magnitudes": np.zeros(1),
        "terms": stations["terms"][..., None],
        "errors": stations["errors"][..., None],
        "strongest": np.zeros_like(stations["terms"]),
        "nonlinear_shares": zero_per_station,
        "carry_length": 1.0,
    }


def _migrate_format_2(document: Document) -> Document:
    """Return `document` unchanged: format 3 only adds keys, whose defaults in `schema` give format 2.

    A reader of format 2 would ignore those keys and predict other values, so the version had to rise.
    """
    return document


# Keyed by the format version that the migration reads.
MIGRATIONS: dict[int, Callable[[Document], Document]] = {1: _migrate_format_1, 2: _migrate_format_2}

"""The list of earthquakes that a model file keeps of its fit, and their recognition in other records.

An earthquake may have another id, magnitude or epicentre in another table. A false match loses one test
earthquake, but a missed one flatters the model, so the tolerances are wide.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Bools, Floats, Ints
from seismocombo.core.history import strip_history
from seismocombo.core.sphere import EARTH_RADIUS, to_cartesian, to_lon_lat
from seismocombo.model.composite import Composite
from seismocombo.model.scenarios import extract_arrays

# The columns that describe an earthquake. `event_time` is in days from 1970.
_ORIGIN_COLUMNS = ("mag", "hypo_lon", "hypo_lat", "event_time")
# The largest differences between two catalogues' entries for one earthquake. Some give times to the minute.
_MAX_SECONDS, _MAX_KM, _MAX_MAG = 60.0, 50.0, 0.5
# The limits for an equal origin. Without times, wider ones would match most aftershocks of a fitted sequence.
_EQUAL_SECONDS, _EQUAL_KM, _EQUAL_MAG = 1.0, 1.0, 0.05
_SECONDS_PER_DAY = 86400.0
# An earthquake's strongest records identify it in a table that has no origins. The tolerances are relative.
_STRONGEST_COUNT, _AMPLITUDE_TOLERANCE, _DISTANCE_TOLERANCE = 3, 0.002, 0.01
_EPSILON = 1e-6


def tabulate_earthquakes(records: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the origin and the count of `records` of each earthquake, indexed by sorted `event_id`."""
    table = strip_history(records)
    origins = pd.DataFrame(extract_arrays(table, table.columns.intersection(_ORIGIN_COLUMNS)), dtype=float)
    codes, event_ids = pd.factorize(table["event_id"], sort=True)
    earthquakes = origins.reindex(columns=_ORIGIN_COLUMNS).groupby(codes).min()
    return earthquakes.assign(records=np.bincount(codes)).set_axis(event_ids.rename("event_id"))


def encode_earthquakes(records: pd.DataFrame, imts: Sequence[str]) -> dict[str, Any]:
    """Describe the earthquakes of `records` in JSON types, for the provenance of a fit at `imts`.

    `strongest` holds each one's largest values of the best recorded measure, with their Rrup.
    """
    table = strip_history(records)
    imt = str(table[list(imts)].count().idxmax())
    values = pd.DataFrame(
        {"event": pd.factorize(table["event_id"], sort=True)[0], "value": table[imt], "rrup": table["rrup"]}
    )
    ordered = values.dropna().sort_values(["event", "value", "rrup"], ascending=[True, False, True])
    strongest = ordered.groupby("event").head(_STRONGEST_COUNT)
    earthquakes = tabulate_earthquakes(table).round(6).reset_index().astype(object)
    return {
        "origins": earthquakes.where(earthquakes.notna(), None).to_dict("list"),
        "strongest": {
            "imt": imt,
            "event": strongest["event"].tolist(),
            **{name: [float(f"{value:.5g}") for value in strongest[name]] for name in ("value", "rrup")},
        },
    }


def list_fitted_earthquakes(model: Composite) -> pd.DataFrame | None:
    """Tabulate the earthquakes of the fit of `model` as `tabulate_earthquakes` does; None if unknown.

    A file before format 3 has no list. Its non-ergodic terms hold the epicentres and magnitudes, without ids.
    """
    if listed := model.provenance["records"].get("earthquakes"):
        return pd.DataFrame(listed["origins"]).set_index("event_id").astype(float)
    if not model.equation.has_nonergodic_terms:
        return None
    sources = model.equation.nonergodic.nodes["source"]
    points = sources["place"][:, :3]
    if (np.linalg.norm(points, axis=1) > 2 * EARTH_RADIUS).any():
        return None
    lon, lat = to_lon_lat(points)
    origins = {"mag": sources["mag"], "hypo_lon": lon, "hypo_lat": lat, "event_time": np.nan}
    return pd.DataFrame(origins, pd.Index([""] * len(lon), name="event_id"))


def find_fitted_event_ids(model: Composite, records: pd.DataFrame) -> list[str] | None:
    """List the ids in `records` of the earthquakes that `model` was fitted to; None if that is unknown.

    An earthquake that the fit set aside counts, since it took part in the screening.
    """
    earthquakes, fitted = tabulate_earthquakes(records), list_fitted_earthquakes(model)
    if fitted is None:
        counts = model.provenance["records"]
        is_same_table = (counts["count"], counts["events"]) == (len(records), len(earthquakes))
        return earthquakes.index.tolist() if is_same_table else None
    is_fitted = match_earthquakes(earthquakes, fitted) >= 0
    if listed := model.provenance["records"].get("earthquakes"):
        is_fitted |= _match_strongest_records(records, earthquakes, fitted, listed["strongest"])
    return list(earthquakes.index[is_fitted])


def match_earthquakes(earthquakes: pd.DataFrame, reference: pd.DataFrame) -> Ints:
    """Return for each of `earthquakes` its row in `reference`, or -1. Both are from `tabulate_earthquakes`.

    An equal id matches unless the origins contradict it. The remaining rows match by origin.
    """
    first, second = (
        np.column_stack(
            [to_cartesian(*table[["hypo_lon", "hypo_lat"]].to_numpy().T), table[["mag", "event_time"]]]
        )
        for table in (earthquakes, reference)
    )
    row_by_id = {event_id: row for row, event_id in enumerate(reference.index) if event_id}
    matches = np.array([row_by_id.get(event_id, -1) for event_id in earthquakes.index], np.intp)
    km, mags, seconds = _compute_differences(first, second[matches])
    # A day allows for local time. A revised magnitude is no contradiction if the times agree.
    is_contradicted = (km > _MAX_KM) | (seconds > _SECONDS_PER_DAY) | (mags > _MAX_MAG + _EPSILON)
    matches[is_contradicted & ~(seconds <= _MAX_SECONDS)] = -1
    # Equal origins go first, so that the rows of `reference` that they explain match no aftershock.
    for allows_other_catalogue in (False, True):
        free_rows = np.setdiff1d(np.arange(len(reference)), matches)
        free = second[free_rows]
        for index in np.flatnonzero(matches < 0) if len(free) else ():
            km, mags, seconds = _compute_differences(first[index], free)
            is_match = (km <= _EQUAL_KM) & (mags <= _EQUAL_MAG + _EPSILON) & ~(seconds > _EQUAL_SECONDS)
            if allows_other_catalogue:
                is_date_only = (first[index, 4] % 1 == 0) | (free[:, 4] % 1 == 0)
                is_simultaneous = seconds <= np.where(is_date_only, _SECONDS_PER_DAY, _MAX_SECONDS)
                is_match = is_simultaneous & ~(km > _MAX_KM) & (mags <= _MAX_MAG + _EPSILON)
            if is_match.any():
                matches[index] = free_rows[is_match][mags[is_match].argmin()]
    return matches


def _compute_differences(first: Floats, second: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the differences in km, magnitude and s between `first` and `second` (x, y, z, mag, days)."""
    differences = np.abs(first - second)
    return np.linalg.norm(differences[:, :3], axis=1), differences[:, 3], differences[:, 4] * _SECONDS_PER_DAY


def _match_strongest_records(
    records: pd.DataFrame, earthquakes: pd.DataFrame, fitted: pd.DataFrame, strongest: dict[str, Any]
) -> Bools:
    """Return whether each of `earthquakes` has, in `records`, most `strongest` records of one of `fitted`."""
    is_match = np.zeros(len(earthquakes), bool)
    if strongest["imt"] not in records:
        return is_match
    events = earthquakes.index.get_indexer(records["event_id"])
    values, distances = records[[strongest["imt"], "rrup"]].to_numpy(float).T
    order = np.argsort(values)
    limits = np.outer([1 - _AMPLITUDE_TOLERANCE, 1 + _AMPLITUDE_TOLERANCE], strongest["value"])
    hits = []
    for start, end, fitted_event, rrup in zip(
        *np.searchsorted(values[order], limits), strongest["event"], strongest["rrup"], strict=True
    ):
        rows = order[start:end]
        rows = rows[np.isclose(distances[rows], rrup, _DISTANCE_TOLERANCE, 0.01)]
        hits += [(event, fitted_event) for event in np.unique(events[rows])]
    stored_counts = np.bincount(strongest["event"])
    for (event, fitted_event), count in Counter(hits).items():
        mag_difference = abs(earthquakes["mag"].iloc[event] - fitted["mag"].iloc[fitted_event])
        is_match[event] |= 2 * count > stored_counts[fitted_event] and mag_difference <= _MAX_MAG + _EPSILON
    return is_match

"""Identification of a recorded station by its id and coordinates, since one id may name several stations."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seismocombo.core.arrays import Bools, Floats, Ints
from seismocombo.core.errors import InputError
from seismocombo.model.terms.stations import StationTerms

# In degrees of arc. The first covers coordinates that were truncated to two decimals or rounded to minutes,
# and a change of datum. The second covers coordinates that were rounded to one decimal.
_FINE_TOLERANCE, _COARSE_TOLERANCE = 0.01, 0.05
# In degrees. It absorbs the error of coordinates that passed through float32.
_FLOAT_TOLERANCE = 2e-5
_LOCATION_SUFFIX = re.compile(r"@(-?\d+\.\d\d),(-?\d+\.\d\d)$")
UNKNOWN_STATION, AMBIGUOUS_STATION = -1, -2


def has_one_decimal(coordinates: Floats) -> Bools:
    """Return whether both of `coordinates` (..., 2) are multiples of 0.1 degrees."""
    is_rounded: Bools = (np.abs(coordinates - np.round(coordinates, 1)) < _FLOAT_TOLERANCE).all(axis=-1)
    return is_rounded


def is_same_location(first: Floats, second: Floats) -> Bools:
    """Return whether rounding explains the difference of `first` and `second`, (..., 2) as lon and lat.

    The result is false where a coordinate is NaN.
    """
    differences = np.abs((first - second + 180) % 360 - 180) - _FLOAT_TOLERANCE
    arcs = np.maximum(differences[..., 0] * np.cos(np.radians(first[..., 1])), differences[..., 1])
    is_coarse = has_one_decimal(first) | has_one_decimal(second)
    is_same: Bools = (arcs <= _FINE_TOLERANCE) | (is_coarse & (differences <= _COARSE_TOLERANCE).all(axis=-1))
    return is_same


def format_disambiguated_station_id(station_id: str, lon: float, lat: float) -> str:
    """Return the id that distinguishes the station at `lon`, `lat` from others with its `station_id`."""
    return f"{station_id}@{lon:.2f},{lat:.2f}"


def parse_id_coordinates(station_ids: Sequence[str]) -> Floats:
    """Parse the coordinates (station, 2) in `station_ids` of the form ID@LON,LAT. Other ids give NaN."""
    matches = map(_LOCATION_SUFFIX.search, station_ids)
    return np.array([match.groups() if match else (np.nan, np.nan) for match in matches], float).reshape(
        -1, 2
    )


def select_matching_location(coordinates: Floats, locations: Floats) -> Ints:
    """Return the index of the one of `locations` (station, 2) that each of `coordinates` (row, 2) is at.

    A row that is at none gets `UNKNOWN_STATION`, and one that may be at several `AMBIGUOUS_STATION`. A row
    with NaN may be at any station; a station with NaN takes the rows that are at no other.
    """
    matches = is_same_location(coordinates[:, None], locations) | np.isnan(coordinates).any(axis=1)[:, None]
    matches |= ~matches.any(axis=1)[:, None] & np.isnan(locations).any(axis=1)
    counts = matches.sum(axis=1)
    return np.select([counts == 1, counts > 1], [matches.argmax(axis=1), AMBIGUOUS_STATION], UNKNOWN_STATION)


def find_stations_at(stations: StationTerms, coordinates: Floats) -> Ints:
    """Find the index of the nearest of `stations` that each of `coordinates` (row, 2) is at, or -1."""
    nearest = stations.find_nearest(coordinates[:, 0], coordinates[:, 1], 1, np.inf)[1][:, 0]
    locations = np.vstack([stations.coordinates, [np.nan, np.nan]])[nearest]
    return np.where(is_same_location(coordinates, locations), nearest, UNKNOWN_STATION)


def _group_colliding_stations(stations: StationTerms) -> dict[str, list[int]]:
    """Return the indices of the `stations` that had one id in the records, keyed by that id."""
    groups: dict[str, list[int]] = {}
    for index, station_id in enumerate(stations.station_ids):
        if "@" in station_id and (plain_id := _LOCATION_SUFFIX.sub("", station_id)) != station_id:
            groups.setdefault(plain_id, stations.find_indices([plain_id])[: plain_id in stations].tolist())
            groups[plain_id].append(index)
    return groups


def list_unambiguous_ids(stations: StationTerms, station_id: str) -> list[str]:
    """List an id of the form ID@LON,LAT for each of `stations` that had `station_id`, if several had it."""
    indices = _group_colliding_stations(stations).get(station_id, [])
    ids, coordinates = [stations.station_ids[index] for index in indices], stations.coordinates[indices]
    return [
        format_disambiguated_station_id(name, *location) if name == station_id else name
        for name, location in zip(ids, coordinates, strict=True)
        if np.isfinite(location).all()
    ]


def identify_stations(stations: StationTerms, station_ids: NDArray[Any], coordinates: Floats) -> Ints:
    """Return the index in `stations` for each of `station_ids` at `coordinates` (row, 2), which may be NaN.

    A row gets `UNKNOWN_STATION` if its id is not recorded, or is recorded only at another location. An id
    of several stations is rejected unless the coordinates select one.
    """
    if not stations.station_ids:
        return np.full(len(station_ids), UNKNOWN_STATION)
    codes, unique_ids = pd.factorize(station_ids)
    groups = _group_colliding_stations(stations)
    # The station with the most records keeps the plain id in the model, and also answers to ID@LON,LAT.
    plain_ids = {
        format_disambiguated_station_id(name, *stations.coordinates[group[0]]): name
        for name, group in groups.items()
        if name in stations
    }
    model_ids = np.array([plain_ids.get(name, name) for name in unique_ids], dtype=object)
    indices: Ints = np.append(stations.find_indices(model_ids), UNKNOWN_STATION)[codes]
    rows = np.flatnonzero((indices >= 0) & ~np.isnan(coordinates + stations.coordinates[indices]).any(axis=1))
    indices[rows[~is_same_location(coordinates[rows], stations.coordinates[indices[rows]])]] = UNKNOWN_STATION
    for code in np.flatnonzero([name in groups for name in unique_ids]):
        rows, group = np.flatnonzero(codes == code), groups[unique_ids[code]]
        selected = select_matching_location(coordinates[rows], stations.coordinates[group])
        if (selected == AMBIGUOUS_STATION).any():
            raise InputError(
                "The records have {count} stations with the id {station!r}. Give the site's lon and lat, or "
                "use an id with them: {choices}.",
                code="ambiguous_station",
                station=unique_ids[code],
                count=len(group),
                choices=" or ".join(list_unambiguous_ids(stations, unique_ids[code])),
            )
        indices[rows] = np.append(group, UNKNOWN_STATION)[selected]
    return indices

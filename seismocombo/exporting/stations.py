"""Checks for a composite that is specific to one recorded station."""

import numpy as np
from numpy.typing import ArrayLike

from seismocombo.core.arrays import Floats
from seismocombo.core.errors import InputError, suggest_names
from seismocombo.core.sphere import to_cartesian
from seismocombo.model.equation import Equation
from seismocombo.model.station_identity import identify_stations, is_same_location, list_unambiguous_ids

# Relative. It allows for a Vs30 that was rounded when it was copied into a job.
_VS30_TOLERANCE = 0.01


def get_station_vs30(equation: Equation, station: str) -> float:
    """Return the Vs30 in m/s that the records gave for `station`, which must have a station term."""
    stations = equation.stations
    if station in stations and not has_station_term(equation, station):
        raise InputError(
            "No record of the station {station!r} was fitted. If it was set aside, the report gives the "
            "reason, and keep_stations in the recipe restores it.",
            code="station_not_fitted",
            station=station,
        )
    if station not in stations:
        raise InputError(
            "The model has no records from the station {station!r}.{suggestion} "
            "Give a station_id of the records.",
            code="unknown_station",
            station=station,
            suggestion=suggest_names(station, stations.station_ids),
        )
    return float(stations.vs30[stations.station_ids.index(station)])


def get_station_coordinates(equation: Equation, station: str) -> Floats | None:
    """Return the longitude and latitude of the recorded `station`, or None if the model lacks them."""
    coordinates: Floats = equation.stations.coordinates[equation.stations.find_indices([station])[0]]
    return coordinates if np.isfinite(coordinates).all() else None


def resolve_station_id(equation: Equation, station: str | None) -> str | None:
    """Return the id in `equation` of `station`, which may have the form ID@LON,LAT, or else `station`."""
    if station is None or station in equation.stations:
        return station
    (index,) = identify_stations(equation.stations, np.array([station], object), np.full((1, 2), np.nan))
    return equation.stations.station_ids[index] if index >= 0 else station


def check_station_location(equation: Equation, station: str, lon: Floats, lat: Floats) -> None:
    """Reject any site at `lon`, `lat` that is not at `station`, if the model has its coordinates."""
    location, sites = get_station_coordinates(equation, station), np.column_stack([lon, lat])
    if location is None or not len(distant_sites := sites[~is_same_location(sites, location)]):
        return
    site_point, station_point = to_cartesian(*np.array([distant_sites[0], location]).T)
    other_ids = list_unambiguous_ids(equation.stations, station)
    raise InputError(
        "The seismocombo term of station {station} is valid only at {lon:.4f} {lat:.4f}, and the site at "
        "{site_lon:.4f} {site_lat:.4f} is {distance:,.1f} km away. Move the site there, or use --nonergodic "
        "in place of --station.{choices}",
        code="station_location_mismatch",
        station=station,
        lon=location[0],
        lat=location[1],
        site_lon=distant_sites[0, 0],
        site_lat=distant_sites[0, 1],
        distance=float(np.linalg.norm(site_point - station_point)),
        choices=f" The stations with that id are {', '.join(other_ids)}." if other_ids else "",
    )


def has_station_term(equation: Equation, station: str | None) -> bool:
    """Return whether any record of `station` was fitted."""
    stations = equation.stations
    return station in stations and bool(
        stations.record_counts[:, stations.station_ids.index(station or "")].any()
    )


def check_station(equation: Equation, station: str | None, vs30: ArrayLike = ()) -> None:
    """Reject an unknown `station`, or any `vs30` (m/s) other than the one its term was estimated with."""
    if station is None:
        return
    station_vs30 = get_station_vs30(equation, station)
    site_vs30 = np.ravel(vs30)
    mismatches = site_vs30[~(np.abs(site_vs30 - station_vs30) <= _VS30_TOLERANCE * station_vs30)]
    if mismatches.size:
        raise InputError(
            "The term of station {station} is valid only at its Vs30 of {station_vs30:.0f} m/s, and the site "
            "has {site_vs30:g}. Give the site that Vs30, or use the model without a station.",
            code="station_vs30_mismatch",
            station=station,
            station_vs30=station_vs30,
            site_vs30=mismatches[0],
        )

"""Convert between geographic and Earth-centred Cartesian coordinates."""

import numpy as np

from seismocombo.core.arrays import Floats

EARTH_RADIUS = 6371.0


def to_cartesian(lon: Floats, lat: Floats) -> Floats:
    """Convert `lon` and `lat` (degrees) to points (location, 3) in km.

    Chord lengths between them approximate distances at regional ranges, and across the date line.
    """
    lon_radians, lat_radians = np.radians(lon), np.radians(lat)
    directions = (
        np.cos(lat_radians) * np.cos(lon_radians),
        np.cos(lat_radians) * np.sin(lon_radians),
        np.sin(lat_radians),
    )
    points: Floats = EARTH_RADIUS * np.column_stack(directions)
    return points


def to_lon_lat(points: Floats) -> tuple[Floats, Floats]:
    """Convert `points` (location, 3) to longitudes and latitudes in degrees."""
    x, y, z = points.T
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))

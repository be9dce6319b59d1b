"""Different stations with one id, as when tables that number their own stations are concatenated."""

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Floats
from seismocombo.core.history import History
from seismocombo.core.messages import join_names
from seismocombo.model.station_identity import (
    format_disambiguated_station_id,
    has_one_decimal,
    is_same_location,
    select_matching_location,
)


def resolve_station_id_collisions(records: pd.DataFrame) -> pd.DataFrame:
    """Rename the stations of `records` that share an id with one at another location.

    The location with the most records keeps the id. Every other becomes ID@LON,LAT. A record whose
    coordinates do not select one of them loses its id.
    """
    if not {"lon", "lat"} <= set(records.columns):
        return records
    codes, station_ids = pd.factorize(records["station_id"])
    coordinates = records[["lon", "lat"]].to_numpy(float)
    rows = np.flatnonzero((codes >= 0) & ~np.isnan(coordinates).any(axis=1))
    last_coordinates = np.zeros((len(station_ids), 2))
    last_coordinates[codes[rows]] = coordinates[rows]
    is_moved = (coordinates[rows] != last_coordinates[codes[rows]]).any(axis=1)
    ids, colliding_ids = records["station_id"].copy(), []
    for code in np.unique(codes[rows[is_moved]]):
        station_rows = np.flatnonzero(codes == code)
        if len(locations := _find_distinct_locations(coordinates[station_rows])) == 1:
            continue
        selected = select_matching_location(coordinates[station_rows], locations)
        names = [format_disambiguated_station_id(station_ids[code], *location) for location in locations]
        names[np.bincount(selected[selected >= 0], minlength=1).argmax()] = station_ids[code]
        ids.iloc[station_rows] = [names[index] if index >= 0 else None for index in selected]
        colliding_ids.append(station_ids[code])
    if not colliding_ids:
        return records
    history = History.from_table(records)
    history.add(
        "renamed",
        len(colliding_ids),
        "values of station_id have several locations, now distinguished as ID@LON,LAT: {station_ids}",
        code="station_id_collision",
        station_ids=join_names(colliding_ids, 5, 40),
    )
    history.add_rows(
        "masked",
        ids.isna() & records["station_id"].notna(),
        "values of station_id name several stations, and the coordinates do not select one",
        code="ambiguous_station_id",
    )
    return history.attach(records.assign(station_id=ids))


def _find_distinct_locations(coordinates: Floats) -> Floats:
    """Return one of `coordinates` (record, 2) for each station among them, independently of their order.

    Precise coordinates go first, so that rounded ones between two stations do not merge them.
    """
    points, counts = np.unique(coordinates[~np.isnan(coordinates).any(axis=1)], axis=0, return_counts=True)
    points, locations = points[np.lexsort([-counts, has_one_decimal(points)])], []
    while len(points):
        locations.append(points[0])
        points = points[~is_same_location(points, points[0])]
    return np.array(locations)

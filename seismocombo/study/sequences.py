"""The clustering of earthquakes into sequences, by single linkage, and of sites into basins."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from seismocombo.core.arrays import Floats, Ints, Scenarios
from seismocombo.core.priors import PRIORS
from seismocombo.core.sphere import to_cartesian


def compute_origins(records: Scenarios, events: Ints) -> tuple[Floats, Floats]:
    """Return each earthquake's epicentre as a Cartesian point (earthquake, 3) in km, and its time in days.

    `events` gives the earthquake of each of `records`. Unknown values are NaN.
    """
    unknown = np.full(len(events), np.nan)
    columns = {name: records.get(name, unknown) for name in ("hypo_lon", "hypo_lat", "event_time")}
    lon, lat, days = pd.DataFrame(columns, dtype=float).groupby(events).min().to_numpy().T
    return to_cartesian(lon, lat), days


def cluster_sequences(epicentres: Floats, days: Floats) -> Ints:
    """Return the sequence of each earthquake, from the `epicentres` and `days` of `compute_origins`.

    An earthquake without an epicentre is a sequence of its own.
    """
    link_km, link_days = PRIORS.sequence_links
    with_epicentre = np.flatnonzero(np.isfinite(epicentres[:, 0]))
    first, second = with_epicentre[
        KDTree(epicentres[with_epicentre]).query_pairs(link_km, output_type="ndarray")
    ].T
    interval_days, distances = (
        np.abs(days[first] - days[second]),
        np.linalg.norm(epicentres[first] - epicentres[second], axis=1),
    )
    is_linked = np.where(np.isnan(interval_days), distances <= link_km / 2, interval_days <= link_days)
    links = sparse.coo_array(
        (np.ones(is_linked.sum()), (first[is_linked], second[is_linked])), (len(days),) * 2
    )
    groups: Ints = connected_components(links, directed=False)[1].astype(np.intp)
    return groups


def cluster_basins(records: Scenarios) -> Ints:
    """Return the basin of each of `records`, or -1 without coordinates.

    No geology is known, so a basin is the sites within basin_radius of a centre. The centres are sites, taken
    in descending order of their count of neighbours.
    """
    basins = np.full(len(records["mag"]), -1)
    coordinates = records.get("lon", basins * np.nan) + 1j * records.get("lat", basins * np.nan)
    is_located = np.isfinite(coordinates)
    sites, site_indices = np.unique(coordinates[is_located], return_inverse=True)
    points = to_cartesian(sites.real, sites.imag)
    tree, site_basins = KDTree(points), np.full(len(sites), -1)
    neighbour_counts = tree.query_ball_point(points, PRIORS.basin_radius, return_length=True)
    for centre in np.argsort(-neighbour_counts, kind="stable"):
        if site_basins[centre] < 0:
            members = np.array(tree.query_ball_point(points[centre], PRIORS.basin_radius))
            site_basins[members[site_basins[members] < 0]] = centre
    basins[is_located] = np.unique(site_basins, return_inverse=True)[1][site_indices]
    return basins

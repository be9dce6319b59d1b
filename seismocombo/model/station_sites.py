"""The site parameters that a site near recorded stations takes from them, where its own are unknown.

A non-ergodic site term is relative to the parameters that the station's records gave. An unknown basin depth
has no value to interpolate towards, since each candidate estimates its own. So the equation is evaluated with
each nearby station's parameters and with the site's defaults, and the results are averaged.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from seismocombo.core.arrays import Bools, Floats, Ints, Scenarios
from seismocombo.core.basin import BASIN_DEPTH_ESTIMATORS, UNKNOWN_DEPTH
from seismocombo.model.terms.stations import StationTerms

# A station's weight, relative to that of the defaults, is ((_RADIUS_KM - distance) / distance)^2.
_RADIUS_KM = 2.5
_NEIGHBOUR_COUNT = 6
# This fraction of a site's largest weight is subtracted from all, so that few need an evaluation.
_WEIGHT_THRESHOLD = 0.05
_MIN_DISTANCE_KM = 1e-3


def fill_station_depths(stations: StationTerms, scenarios: Scenarios) -> Scenarios:
    """Replace the unknown basin depths of `scenarios` by those of each one's `station_id` in `stations`."""
    names = scenarios.keys() & stations.site_parameters.keys() & BASIN_DEPTH_ESTIMATORS.keys()
    if not (stations.fills_unknown_parameters and names and "station_id" in scenarios):
        return scenarios
    indices, filled = stations.find_indices(scenarios["station_id"]), dict(scenarios)
    for name in names:
        recorded = np.append(stations.site_parameters[name], UNKNOWN_DEPTH)[indices]
        filled[name] = np.where(scenarios[name] == UNKNOWN_DEPTH, recorded, scenarios[name])
    return filled


@dataclass(frozen=True)
class SiteMixture:
    """Scenarios repeated with several sets of site parameters.

    `rows` gives the original scenario of each of `scenarios`, in ascending order. The `weights` of one
    original scenario sum to one.
    """

    scenarios: Scenarios
    rows: Ints
    weights: Floats

    @classmethod
    def from_nearby_stations(
        cls, stations: StationTerms, scenarios: Scenarios, unstated: Mapping[str, Bools]
    ) -> Self | None:
        """Give `scenarios` the parameters of nearby `stations`, or return None if that changes none.

        A parameter is replaced where it is an unknown depth, or where its mask in `unstated` is set. A
        scenario with a recorded `station_id` keeps its parameters.
        """
        depths = scenarios.keys() & BASIN_DEPTH_ESTIMATORS
        masks = {**unstated, **{name: scenarios[name] == UNKNOWN_DEPTH for name in depths}}
        masks = {
            name: mask
            for name, mask in masks.items()
            if name in stations.site_parameters.keys() & scenarios.keys()
            and mask.any()
            and (stations.site_parameters[name] != UNKNOWN_DEPTH).any()
        }
        if not masks:
            return None
        is_incomplete = np.any(list(masks.values()), axis=0)
        if "station_id" in scenarios:
            is_incomplete &= stations.find_indices(scenarios["station_id"]) < 0
        rows = np.flatnonzero(is_incomplete)
        distances, neighbours = stations.find_nearest(
            scenarios["lon"][rows], scenarios["lat"][rows], _NEIGHBOUR_COUNT, _RADIUS_KM
        )
        is_near = np.isfinite(distances[:, 0])
        rows, neighbours = rows[is_near], neighbours[is_near]
        values = {
            name: np.where(
                mask[rows, None], stations.site_parameters[name][neighbours], scenarios[name][rows, None]
            )
            for name, mask in masks.items()
        }
        is_changed = np.any([values[name] != scenarios[name][rows, None] for name in masks], axis=0)
        weights = np.zeros((len(is_incomplete), 1 + _NEIGHBOUR_COUNT))
        weights[rows, 1:] = _compute_station_weights(distances[is_near]) * is_changed
        if not weights.any():
            return None
        weights[:, 0] = (1 - weights.sum(axis=1)).round(12)
        mixed_rows, columns = np.nonzero(weights > 0)
        mixed = {name: np.asarray(column)[mixed_rows] for name, column in scenarios.items()}
        is_station = columns > 0
        cells = np.searchsorted(rows, mixed_rows[is_station]), columns[is_station] - 1
        for name, station_values in values.items():
            mixed[name][is_station] = station_values[cells]
        return cls(mixed, mixed_rows, weights[mixed_rows, columns])

    def average(self, values: Floats) -> Floats:
        """Average `values` (..., mixed scenario) into (..., original scenario)."""
        starts = np.flatnonzero(np.diff(self.rows, prepend=-1))
        averaged: Floats = np.add.reduceat(values * self.weights, starts, axis=-1)
        return averaged


def describe_unfilled_sites(stations: StationTerms, scenarios: Scenarios) -> str:
    """Return a note if an earlier model's `stations` leave depths of `scenarios` unknown, or else ""."""
    if stations.fills_unknown_parameters:
        return ""
    sites = {name: scenarios[name] for name in scenarios.keys() & {"lon", "lat", *BASIN_DEPTH_ESTIMATORS}}
    if SiteMixture.from_nearby_stations(stations, sites, {}) is None:
        return ""
    return (
        "Some sites at or near a recorded station have unknown basin depths. This model is from an earlier "
        "release of seismocombo, and adds their site terms to the default depths instead of the station's. "
        "Build it again, or state z1pt0 and z2pt5."
    )


def _compute_station_weights(distances: Floats) -> Floats:
    """Compute the weights of stations at `distances` (site, station) in km. The defaults have the rest."""
    station_weights = (_RADIUS_KM / distances.clip(_MIN_DISTANCE_KM, _RADIUS_KM) - 1) ** 2
    weights = np.column_stack([np.ones(len(distances)), station_weights])
    weights = np.maximum(weights - _WEIGHT_THRESHOLD * weights.max(axis=1, keepdims=True), 0.0)
    normalized: Floats = weights[:, 1:] / weights.sum(axis=1, keepdims=True)
    return normalized

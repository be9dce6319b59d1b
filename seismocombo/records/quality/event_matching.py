"""Find earthquakes that are listed under two ids, by their origins or by their records."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Bools, Floats
from seismocombo.core.columns import DISTANCES
from seismocombo.core.imts import group_related_imts, select_imts
from seismocombo.records.derivation.geometry import compute_distance_and_azimuth
from seismocombo.records.mapping.magnitudes import MOMENT_MAGNITUDE

# Differences are in ln amplitude. A median above this shows that two events are distinct.
_MIN_DISTINCT_DIFFERENCE = 0.3
# Duplicates differ by less at most stations. The most similar aftershocks of Ridgecrest differ by 0.16.
_MAX_MATCH_DIFFERENCE = 0.08
# At one station, the difference between two similar earthquakes is about uniform from 0 to this.
_CHANCE_DIFFERENCE_RANGE = 0.6
# Rounded amplitudes may be equal by chance, so closer agreement than this is no further evidence.
_DIFFERENCE_FLOOR = 0.005
# The largest accepted probability of a false match, where the records are the evidence.
_MAX_FALSE_MATCH_PROBABILITY = 3e-4
# How many neighbours, in order of amplitude at one station, are searched for a record's duplicate.
_NEIGHBOUR_COUNT = 8
_MAGNITUDE_EPSILON = 1e-6
# More stations than this at one location have nominal coordinates.
MAX_SENSORS_PER_SITE = 10


@dataclass(frozen=True)
class _OriginTolerance:
    """The largest differences in time, epicentre and magnitude between two entries of one earthquake."""

    seconds: float
    km: float
    mag: float


# A catalogue gives separate ids to earthquakes seconds apart, but two agencies disagree by more than that.
_WITHIN_SOURCE = _OriginTolerance(5.0, 10.0, 0.3)
_BETWEEN_SOURCES = _OriginTolerance(15.0, 50.0, 0.5)
# For two entries with different stations, which might otherwise be an earthquake and its aftershock.
_STRICT = _OriginTolerance(5.0, 2.0, 0.2)


class RecordArrays:
    """The columns of `table` that deduplication compares, as arrays.

    `sources`, `events`, `stations` and `sites` hold an index for each row, with -1 for a missing value.
    """

    def __init__(self, table: pd.DataFrame, source_indices: Any) -> None:
        self.table = table
        self.sources = np.broadcast_to(source_indices, len(table))
        self.events, self.event_ids = pd.factorize(table["event_id"])
        self.stations, self.station_ids = pd.factorize(table["station_id"])
        imts = select_imts(table.columns)
        self.amplitudes = [
            table[imts[index]].to_numpy() for index in next(iter(group_related_imts(imts)), [])
        ]
        self.rrup = self.get_column("rrup")
        self.locations = self.get_column("lon") + 1j * self.get_column("lat")
        needs_locations = np.ndim(source_indices) or (self.stations < 0).any()
        self.sites = self._group_by_location() if needs_locations else self._group_colocated_stations()

    def get_column(self, name: str) -> Floats:
        return self.table[name].to_numpy(float) if name in self.table else np.full(len(self.table), np.nan)

    def _group_by_location(self) -> Any:
        """Index sites by coordinates to about 1 km, since sources name stations differently; else by id."""
        locations = pd.factorize(self.locations.round(2))[0]
        return np.where(locations >= 0, locations + self.stations.max() + 1, self.stations)

    def _group_colocated_stations(self) -> Any:
        """Index sites by station, with one index for stations whose coordinates agree to about 10 m."""
        coordinates = np.full(len(self.station_ids), np.nan, complex)
        np.fmax.at(coordinates, self.stations, self.locations)
        locations = pd.factorize(coordinates.round(4))[0]
        counts = np.bincount(locations + 1)[locations + 1]
        is_shared = (locations >= 0) & (counts > 1) & (counts <= MAX_SENSORS_PER_SITE)
        if not is_shared.any():
            return self.stations
        return np.where(is_shared, locations + len(locations), np.arange(len(locations)))[self.stations]

    @cached_property
    def _rows_by_event(self) -> list[Any]:
        order = np.argsort(self.events, kind="stable")
        return np.split(order, np.cumsum(np.bincount(self.events))[:-1])

    @cached_property
    def distance_resolution(self) -> Floats:
        """The rounding step (km) of each row's distances. Rrup may be derived from one that was rounded."""
        steps = np.max([_estimate_resolution(self.get_column(name), 1.0) for name in DISTANCES], axis=0)
        return np.where(_is_nominal_location(self.sites + 1j * self.rrup), np.inf, steps)

    def find_first_rows(self) -> Any:
        """Return the first row of each event. Events are indexed in order of appearance."""
        return np.flatnonzero(np.diff(np.maximum.accumulate(self.events), prepend=-1))

    def find_common_site_rows(self, event_a: int, event_b: int) -> tuple[Any, Any]:
        """Return the rows of `event_a` and of `event_b` at the sites that recorded both."""
        rows_a, rows_b = self._rows_by_event[event_a], self._rows_by_event[event_b]
        sites, indices_a, indices_b = np.intersect1d(
            self.sites[rows_a], self.sites[rows_b], return_indices=True
        )
        return rows_a[indices_a[sites >= 0]], rows_b[indices_b[sites >= 0]]

    def compute_difference(self, rows_a: Any, rows_b: Any) -> Floats:
        """Compute the median |ln ratio| of `rows_a` to `rows_b` over their common measures; inf if none."""
        ratios = np.sort(
            [np.abs(np.log(values[rows_a] / values[rows_b])) for values in self.amplitudes], axis=0
        )
        imt_count, pairs = (~np.isnan(ratios)).sum(axis=0), np.arange(len(rows_a))
        median = (ratios[(imt_count - 1) // 2, pairs] + ratios[imt_count // 2, pairs]) / 2
        return np.where(imt_count > 0, median, np.inf)

    def is_same_distance(self, rows_a: Any, rows_b: Any, tolerance: float) -> Bools:
        """Return whether Rrup of `rows_a` and `rows_b` agree within `tolerance` (km) plus 10%, or is NaN."""
        difference = np.abs(self.rrup[rows_a] - self.rrup[rows_b])
        return np.asarray(~(difference > tolerance + 0.1 * self.rrup[rows_a]))


class _Origins:
    """The time (s), epicentre, magnitude and source of each event, taken from its entry in `first_rows`."""

    def __init__(self, records: RecordArrays, first_rows: Any) -> None:
        self.lon, self.lat, self.mag = (
            records.get_column(name)[first_rows] for name in ("hypo_lon", "hypo_lat", "mag")
        )
        self.epicentres = self.lon + 1j * self.lat
        self.sources, self.record_counts = records.sources[first_rows], np.bincount(records.events)
        times = records.table.get("event_time")
        self.time = np.full(len(first_rows), np.nan)
        if times is not None and times.dtype.kind == "M":
            self.time = (times.to_numpy()[first_rows] - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        self.is_date_only = self.time % 86400 == 0

    @cached_property
    def epicentre_resolution(self) -> Floats:
        """The rounding step (km) of each epicentre."""
        return np.where(
            _is_nominal_location(self.epicentres), np.inf, _estimate_resolution(self.epicentres, 111.0)
        )

    def compute_separation(self, events_a: Any, events_b: Any) -> Floats:
        """Compute the distance (km) between the epicentres of `events_a` and `events_b`."""
        return compute_distance_and_azimuth(
            self.lon[events_a], self.lat[events_a], self.lon[events_b], self.lat[events_b]
        )[0]

    def is_compatible(self, events_a: Any, events_b: Any) -> Bools:
        """Return whether `events_a` and `events_b` are within tolerance in all that is known of both."""
        is_other_source = self.sources[events_a] != self.sources[events_b]
        max_seconds, max_km, max_mag = (
            np.where(is_other_source, getattr(_BETWEEN_SOURCES, name), getattr(_WITHIN_SOURCE, name))
            for name in ("seconds", "km", "mag")
        )
        max_seconds = np.where(self.is_date_only[events_a] | self.is_date_only[events_b], 86400, max_seconds)
        is_distinct = (
            (np.abs(self.time[events_a] - self.time[events_b]) > max_seconds)
            | (self.compute_separation(events_a, events_b) > max_km)
            | (np.abs(self.mag[events_a] - self.mag[events_b]) > max_mag + _MAGNITUDE_EPSILON)
        )
        return np.asarray((events_a != events_b) & ~is_distinct)

    def find_simultaneous_pairs(self) -> list[tuple[int, int]]:
        """Return the pairs of events with the same origin, the closest in time first."""
        order = np.argsort(self.time)
        earlier, later = (
            np.concatenate(parts)
            for parts in zip(*((order[:-lag], order[lag:]) for lag in (1, 2, 3)), strict=True)
        )
        delay = self.time[later] - self.time[earlier]
        # Without an epicentre, only times that are given to the second are evidence.
        has_seconds = self.time[earlier] % 60 + self.time[later] % 60 > 0
        is_testable = ~np.isnan(self.lon[earlier] + self.lon[later]) | has_seconds
        is_close = (
            (delay <= _BETWEEN_SOURCES.seconds)
            & is_testable
            & ~(self.is_date_only[earlier] & self.is_date_only[later])
        )
        order = np.flatnonzero(is_close)[np.argsort(delay[is_close], kind="stable")]
        order = order[self.is_compatible(earlier[order], later[order])]
        return list(zip(earlier[order], later[order], strict=True))


def find_primary_events(records: RecordArrays) -> Any:
    """Return for each event of `records` the index of the event whose id it takes.

    That is the event itself, or its duplicate if that has a moment magnitude or else more records.
    """
    primary_events = np.arange(len(records.event_ids))
    first_rows = records.find_first_rows()
    origins = _Origins(records, first_rows)
    pairs = [pair for pair in origins.find_simultaneous_pairs() if not _has_distinct_records(records, *pair)]
    probabilities = {
        pair: _estimate_false_match_probability(records, origins, *pair)
        for pair in _find_pairs_with_similar_records(records, origins)
    }
    matches = (
        pair for pair, probability in probabilities.items() if probability <= _MAX_FALSE_MATCH_PROBABILITY
    )
    pairs += sorted(matches, key=probabilities.__getitem__)
    if not pairs:
        return primary_events
    mag_types = records.table.get("mag_type", pd.Series(MOMENT_MAGNITUDE, records.table.index))
    is_other_type = (mag_types.fillna(MOMENT_MAGNITUDE) != MOMENT_MAGNITUDE).to_numpy(bool)
    ranks = np.argsort(
        np.lexsort(
            (rank_ids(records.event_ids), origins.sources, -origins.record_counts, is_other_type[first_rows])
        )
    )
    for event_a, event_b in pairs:
        primary, secondary = sorted(primary_events[[event_a, event_b]], key=ranks.__getitem__)
        # An event of one source matches at most one event of another.
        primary_sources, secondary_sources = (
            set(origins.sources[primary_events == event]) for event in (primary, secondary)
        )
        if (
            primary_sources.isdisjoint(secondary_sources)
            or origins.sources[event_a] == origins.sources[event_b]
        ):
            primary_events[primary_events == secondary] = primary
    return primary_events


def rank_ids(ids: pd.Index) -> Any:
    """Rank `ids` by length and then alphabetically, so an id precedes its copy with a prefix or suffix."""
    names = ids.to_numpy(str)
    return np.argsort(np.lexsort((names, np.char.str_len(names))))


def _estimate_resolution(values: Any, km_per_unit: float) -> Floats:
    """Estimate the step (km) to which each of `values` may have been rounded."""
    steps = [
        np.where(np.abs(values.round(decimals) - values) < 1e-5, km_per_unit / 10**decimals, 0)
        for decimals in range(4)
    ]
    return np.asarray(np.maximum(np.max(steps, axis=0), 0.01))


def _is_nominal_location(locations: Any) -> Bools:
    """Return whether each of `locations` occurs more than twice, as one hypocentre may for a whole swarm."""
    codes = pd.factorize(locations, use_na_sentinel=False)[0]
    return np.asarray(np.bincount(codes)[codes] > 2)


def _find_pairs_with_similar_records(records: RecordArrays, origins: _Origins) -> list[tuple[int, int]]:
    """Return the pairs of events with compatible `origins` that often have similar amplitudes at one site."""
    amplitudes = max(records.amplitudes[:3], key=lambda values: np.count_nonzero(values > 0))
    rows = np.flatnonzero((amplitudes > 0) & (records.sites >= 0))
    keys = 1000.0 * records.sites[rows] + np.log(amplitudes[rows])  # sorts by site, then by amplitude
    order = np.argsort(keys)
    rows, keys = rows[order], keys[order]
    mag, close, row_pairs = origins.mag[records.events[rows]], np.arange(len(rows)), []
    for lag in range(1, _NEIGHBOUR_COUNT + 1):
        close = close[close < len(rows) - lag]
        close = close[keys[close + lag] - keys[close] <= _MAX_MATCH_DIFFERENCE]
        similar = close[np.abs(mag[close] - mag[close + lag]) <= _BETWEEN_SOURCES.mag + _MAGNITUDE_EPSILON]
        similar = similar[records.is_same_distance(rows[similar], rows[similar + lag], _WITHIN_SOURCE.km)]
        row_pairs.append(rows[np.stack([similar, similar + lag])])
    rows_a, rows_b = np.concatenate(row_pairs, axis=1)
    events_a, events_b = np.sort([records.events[rows_a], records.events[rows_b]], axis=0)
    _, first_indices, counts = np.unique(
        events_a * len(records.event_ids) + events_b, return_index=True, return_counts=True
    )
    sizes_a, sizes_b = (origins.record_counts[events[first_indices]] for events in (events_a, events_b))
    is_frequent = counts >= 0.1 * np.minimum(sizes_a, sizes_b)
    first_indices, counts = first_indices[is_frequent], counts[is_frequent]
    events_a, events_b = events_a[first_indices], events_b[first_indices]
    # One or two similar records are common, and count only together with an identical location.
    is_same_location = records.rrup[rows_a[first_indices]] == records.rrup[rows_b[first_indices]]
    is_same_location |= np.abs(origins.epicentres[events_a] - origins.epicentres[events_b]) < 1e-4
    is_supported = (counts > 2) | is_same_location
    events_a, events_b = events_a[is_supported], events_b[is_supported]
    is_compatible = origins.is_compatible(events_a, events_b)
    return list(zip(events_a[is_compatible], events_b[is_compatible], strict=True))


def _has_distinct_records(records: RecordArrays, event_a: int, event_b: int) -> bool:
    """Return whether the amplitudes of `event_a` and `event_b` at common sites rule out one earthquake."""
    differences = records.compute_difference(*records.find_common_site_rows(event_a, event_b))
    differences = differences[np.isfinite(differences)]
    return bool(len(differences) and np.median(differences) > _MIN_DISTINCT_DIFFERENCE)


def _estimate_false_match_probability(
    records: RecordArrays, origins: _Origins, event_a: int, event_b: int
) -> float:
    """Estimate how probably another event would match as well as `event_a` and `event_b` do."""
    rows_a, rows_b = records.find_common_site_rows(event_a, event_b)
    differences = records.compute_difference(rows_a, rows_b)
    is_finite = np.isfinite(differences)
    rows_a, rows_b, differences = rows_a[is_finite], rows_b[is_finite], differences[is_finite]
    if not is_finite.any() or np.median(differences) > _MAX_MATCH_DIFFERENCE:
        return 1.0
    separation = origins.compute_separation(event_a, event_b)
    mag_difference = abs(origins.mag[event_a] - origins.mag[event_b])
    if np.isnan(separation):
        # The distances then give a lower bound. One station constrains only one direction.
        separation = np.abs(records.rrup[rows_a] - records.rrup[rows_b]).max()
        resolution = records.distance_resolution[rows_a].min() if len(rows_a) > 1 else np.inf
    else:
        resolution = origins.epicentre_resolution[[event_a, event_b]].max()
    common_count = np.count_nonzero(records.is_same_distance(rows_a, rows_b, _WITHIN_SOURCE.km))
    if common_count < 0.8 * origins.record_counts[[event_a, event_b]].max():
        # Earthquakes seconds apart are assigned identical amplitudes at some stations, so origins must agree.
        is_other_agency = (
            origins.sources[event_a] != origins.sources[event_b]
            and np.median(differences) > _DIFFERENCE_FLOOR
        )
        tolerance = _WITHIN_SOURCE if is_other_agency else _STRICT
        if not (separation <= tolerance.km and mag_difference <= tolerance.mag + _MAGNITUDE_EPSILON):
            return 1.0
    probability = _estimate_origin_probability(separation, resolution, mag_difference)
    probability *= _estimate_amplitude_probability(differences)
    if probability > _MAX_FALSE_MATCH_PROBABILITY:
        return 1.0
    all_events = np.arange(len(records.event_ids))
    return probability * max(
        int(origins.is_compatible(event, all_events).sum()) for event in (event_a, event_b)
    )


def _estimate_origin_probability(separation: Any, resolution: float, mag_difference: float) -> float:
    """Estimate how often aftershocks are within `separation` and `mag_difference` of each other.

    They cluster along a fault. `separation` and its rounding step `resolution` are in km.
    """
    # Nearby events also have similar amplitudes, so proximity is further evidence only at the same location.
    separation = resolution if separation < resolution / 2 else np.maximum(separation, _STRICT.km)
    location_probability = np.fmin(separation / _WITHIN_SOURCE.km, 1) ** 1.5
    return float(location_probability * np.clip(mag_difference, 0.1, _WITHIN_SOURCE.mag) / _WITHIN_SOURCE.mag)


def _estimate_amplitude_probability(differences: Floats) -> float:
    """Estimate how often two earthquakes have `differences` this small at all stations (Fisher's method)."""
    from scipy.special import gammaincc

    p_values = np.clip(differences, _DIFFERENCE_FLOOR, _CHANCE_DIFFERENCE_RANGE) / _CHANCE_DIFFERENCE_RANGE
    return float(gammaincc(len(differences), -np.log(p_values).sum()))

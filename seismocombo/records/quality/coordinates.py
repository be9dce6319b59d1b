"""Check the coordinates of records against their stated distances."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Bools, Floats
from seismocombo.core.columns import COLUMNS, COORDINATES, DISTANCES
from seismocombo.core.errors import InputError
from seismocombo.core.history import History, build_derived_lookup
from seismocombo.core.messages import Message, join_names
from seismocombo.core.tectonics import estimate_rupture_length
from seismocombo.records.derivation.geometry import compute_distance_and_azimuth

# The four coordinate columns by name, in degrees.
Coordinates = dict[str, Floats]
# The names of the longitude and latitude columns of the epicentre or of the site.
ColumnPair = tuple[str, str]

_COLUMN_PAIRS = {"event_id": ("hypo_lon", "hypo_lat"), "station_id": ("lon", "lat")}
# Agencies' locations differ by some km, and so do the ways of measuring a long distance.
_ABSOLUTE_TOLERANCE, _RELATIVE_TOLERANCE = 5.0, 0.1
_DEPTH_TOLERANCE = 35.0  # km: catalogues often fix a depth at 10 or 33 km
_DEFAULT_MAX_REPI = 2000.0  # km: the bound for a record that states no distance
_MIN_RELOCATION_COUNT = 4
_KM_PER_DEGREE = 111.2


@dataclass(frozen=True)
class _RepiBounds:
    """The range `low`..`high` and the `estimate` of Repi (km) that each row's stated distances imply."""

    low: Floats
    estimate: Floats
    high: Floats
    is_all_zero: Bools  # every stated distance is 0

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> "_RepiBounds":
        """Compute the bounds from the distances of `table` that were not derived."""
        all_nan, is_derived = np.full(len(table), np.nan), build_derived_lookup(table)

        def select_stated(name: str) -> Floats:
            return (
                np.where(is_derived(name), np.nan, table[name].to_numpy(float)) if name in table else all_nan
            )

        # Twice the median length (Wells and Coppersmith 1994), since ruptures vary and may be unilateral.
        length = np.fmax(2 * estimate_rupture_length(table["mag"].to_numpy()), select_stated("length"))
        length = np.where(np.isnan(length), np.inf, length)
        depth = select_stated("hypo_depth")
        max_depth = np.where(np.isnan(depth), COLUMNS["hypo_depth"].high, depth + _DEPTH_TOLERANCE)
        lower = upper = estimate = max_distance = all_nan
        for name in (name for name in DISTANCES if name in table):
            distance = horizontal = min_horizontal = select_stated(name)
            if name in ("rrup", "rhypo"):
                horizontal, min_horizontal = (
                    np.sqrt(np.maximum(distance**2 - vertical**2, 0))
                    for vertical in (np.fmax(depth, 0), max_depth)
                )
            lower, upper = np.fmax(lower, min_horizontal), np.fmin(upper, distance)
            estimate = np.where(np.isnan(horizontal), estimate, horizontal)
            max_distance = np.fmax(max_distance, distance)
        low = (lower - length - _ABSOLUTE_TOLERANCE) / (1 + _RELATIVE_TOLERANCE)
        high = (upper + length + _ABSOLUTE_TOLERANCE) / (1 - _RELATIVE_TOLERANCE)
        return cls(low, estimate, np.where(np.isnan(estimate), _DEFAULT_MAX_REPI, high), max_distance == 0)

    def find_violations(self, coordinates: Coordinates, rows: Any = slice(None)) -> Bools:
        """Return whether the Repi from `coordinates` is out of bounds, for each of `rows`."""
        repi = _compute_repi(coordinates, rows)
        return np.asarray((repi < self.low[rows]) | (repi > self.high[rows]))


def _compute_repi(coordinates: Coordinates, rows: Any) -> Floats:
    return compute_distance_and_azimuth(*(coordinates[name][rows] for name in COORDINATES))[0]


def _swap_columns(coordinates: Coordinates, *pairs: ColumnPair) -> Coordinates:
    return coordinates | {name: coordinates[other] for pair in pairs for name, other in (pair, pair[::-1])}


def clean_coordinates(table: pd.DataFrame, history: History) -> pd.DataFrame:
    """Resolve contradictions between the coordinates and the distances of `table`.

    An error in whole columns is rejected. A wrong epicentre or site is corrected or masked, and the rows
    that still contradict their coordinates are dropped.
    """
    if not {"mag", *COORDINATES} <= set(table.columns):
        return table
    coordinates = {name: table[name].to_numpy() for name in COORDINATES}
    bounds = _RepiBounds.from_table(table)
    is_violation = bounds.find_violations(coordinates)
    if not is_violation.any():
        return table
    located_count = np.count_nonzero(~np.isnan(sum(coordinates.values())))
    _reject_column_errors(coordinates, bounds, int(is_violation.sum()), int(located_count), history.source)
    for lon, lat in _COLUMN_PAIRS.values():
        is_zero = is_violation & (coordinates[lon] == 0) & (coordinates[lat] == 0)
        history.add_rows(
            "masked",
            is_zero,
            "rows have {lon} and {lat} of 0, for unknown",
            code="zero_coordinates",
            lon=lon,
            lat=lat,
        )
        coordinates |= {name: np.where(is_zero, np.nan, coordinates[name]) for name in (lon, lat)}
    for id_column, pair in _COLUMN_PAIRS.items():
        ids = table.get(id_column, pd.Series(None, table.index, str))
        coordinates = _correct_locations(pair, ids, coordinates, bounds, history)
    is_dropped = _include_zero_placeholders(
        table, bounds, bounds.find_violations(coordinates) & ~np.isnan(bounds.estimate)
    )
    if is_dropped.any():
        first = int((is_dropped & bounds.find_violations(coordinates)).argmax())
        example = Message(
            "row {row} has {distances} and lies {repi:.0f} km away",
            code="contradictory_row",
            row=table.index[first],
            distances=", ".join(f"{name} {table[name].iloc[first]:g}" for name in DISTANCES if name in table),
            repi=float(_compute_repi(coordinates, first)),
        )
        if is_dropped.sum() > located_count / 3 and (is_dropped.sum() > 2 or is_dropped.all()):
            raise InputError(
                "{source}: the distances of {row_count} of {located_count} rows contradict the coordinates: "
                "{example}. Correct them or their unit, or remove the columns that are wrong.",
                code="distances_contradict_coordinates",
                source=history.source,
                row_count=is_dropped.sum(),
                located_count=located_count,
                example=example,
            )
        history.add_rows(
            "dropped",
            is_dropped,
            "rows have distances that contradict their coordinates: {example}",
            code="distances_contradict_coordinates",
            example=example,
        )
    return history.drop_rows(table.assign(**coordinates), is_dropped)


def _reject_column_errors(
    coordinates: Coordinates, bounds: _RepiBounds, violation_count: int, located_count: int, source: str
) -> None:
    """Raise an `InputError` if a swap or sign change of whole columns removes most violations of `bounds`."""
    if violation_count < 0.1 * located_count:
        return
    corrections = {
        Message("{lon} and {lat} are swapped", code="swapped_pair", lon=lon, lat=lat): _swap_columns(
            coordinates, (lon, lat)
        )
        for lon, lat in _COLUMN_PAIRS.values()
    }
    cause = Message("longitude and latitude are swapped, for epicentres and sites", code="swapped_both_pairs")
    corrections[cause] = _swap_columns(coordinates, *_COLUMN_PAIRS.values())
    for name in ("lon", "lat"):
        cause = Message("{column} has the wrong sign, or hypo_{column} has", code="wrong_sign", column=name)
        corrections[cause] = coordinates | {name: -coordinates[name]}
    remaining = {cause: bounds.find_violations(corrected).sum() for cause, corrected in corrections.items()}
    likeliest_causes = [cause for cause, count in remaining.items() if count <= min(remaining.values())]
    if remaining[likeliest_causes[0]] <= 0.2 * violation_count:
        raise InputError(
            "{source}: the coordinates of {row_count} of {located_count} rows give an impossible distance. "
            "It seems that {explanation}. Correct the table, or name the columns, as in "
            "--column lon=HEADER --column lat=HEADER.",
            code="wrong_coordinate_columns",
            source=source,
            row_count=violation_count,
            located_count=located_count,
            explanation=", or that ".join(map(str, likeliest_causes)),
            causes=likeliest_causes,
        )


def _correct_locations(
    pair: ColumnPair, ids: pd.Series, coordinates: Coordinates, bounds: _RepiBounds, history: History
) -> Coordinates:
    """Swap back, or else mask, each location in the columns `pair` that most of its records contradict.

    `ids` names each row's earthquake or station in the history.
    """
    lon, lat = pair
    is_violation = bounds.find_violations(coordinates)
    locations = pd.factorize(coordinates[lon] + 1j * coordinates[lat], use_na_sentinel=False)[0]
    is_swapped, is_masked = np.zeros((2, len(is_violation)), bool)
    suspect_rows = np.flatnonzero(
        (np.bincount(locations, is_violation) > np.bincount(locations) / 2)[locations]
    )
    for members in pd.Series(suspect_rows).groupby(locations[suspect_rows]).indices.values():
        rows = suspect_rows[members]
        if (
            not bounds.find_violations(_swap_columns(coordinates, pair), rows).any()
            and abs(coordinates[lon][rows[0]]) <= 90
        ):
            is_swapped[rows] = True
        else:
            is_masked[_find_rows_explained_by_relocation(pair, rows, coordinates, bounds)] = True
    swapped_ids, masked_ids = (
        join_names(ids[mask].dropna().unique().tolist(), 5, 40) for mask in (is_swapped, is_masked)
    )
    for name, other in (pair, pair[::-1]):
        method = Message(
            "from {other}, the two being swapped: {ids}",
            code="swapped_location",
            other=other,
            ids=swapped_ids,
        )
        history.mark_derived(name, is_swapped, method)
    history.add_rows(
        "masked",
        is_masked,
        "rows have {lon} and {lat} that their distances contradict, left blank: {ids}",
        code="wrong_location",
        lon=lon,
        lat=lat,
        ids=masked_ids,
    )
    return coordinates | {
        name: np.where(is_masked, np.nan, np.where(is_swapped, coordinates[other], coordinates[name]))
        for name, other in (pair, pair[::-1])
    }


def _find_rows_explained_by_relocation(
    pair: ColumnPair, rows: Any, coordinates: Coordinates, bounds: _RepiBounds
) -> Any:
    """Return those `rows` whose distances agree on another location for `pair`, and so are not in error."""
    from scipy.optimize import least_squares

    other_lon, other_lat = (coordinates[name] for name in COORDINATES if name not in pair)
    usable_rows = rows[(bounds.estimate[rows] > 0) & ~np.isnan(other_lon[rows] + other_lat[rows])]
    lon, lat, repi = other_lon[usable_rows], other_lat[usable_rows], bounds.estimate[usable_rows]
    if len(np.unique(lon)) < _MIN_RELOCATION_COUNT or np.ptp(repi) < _ABSOLUTE_TOLERANCE:
        return rows[:0]

    def compute_misfit(location: Floats) -> Floats:
        return np.asarray(compute_distance_and_azimuth(location[0], location[1], lon, lat)[0] - repi)

    # The misfit has a mirror image across a line of stations, so start from each side of the nearest.
    offsets = (repi.min() + 1) / _KM_PER_DEGREE * np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])
    for start in np.array([lon, lat])[:, repi.argmin()] + offsets:
        fit = least_squares(compute_misfit, start, loss="soft_l1")
        relocated = coordinates | {
            name: np.full(len(other_lon), value) for name, value in zip(pair, fit.x, strict=True)
        }
        consistent_rows = rows[~bounds.find_violations(relocated, rows)]
        # A tolerance as wide as the distances themselves would fit anything, such as distances in degrees.
        if np.median(np.abs(fit.fun)) < 0.15 * np.median(repi) and len(consistent_rows) >= 0.8 * len(rows):
            return consistent_rows
    return rows[:0]


def _include_zero_placeholders(table: pd.DataFrame, bounds: _RepiBounds, is_violation: Bools) -> Bools:
    """Extend `is_violation` to other rows with only zero distances, if `table` writes 0 for unknown.

    Such rows satisfy `bounds` where the rupture is long.
    """
    is_zero = bounds.is_all_zero
    if not (is_zero & is_violation).any():
        return is_violation
    # Rjb is truly 0 above any rupture, so a zero in Rjb alone needs more evidence.
    has_zero_slant = table.reindex(columns=["rrup", "rhypo"]).eq(0).any(axis="columns").to_numpy()
    return np.asarray(is_violation | (is_zero & (has_zero_slant | (is_violation[is_zero].mean() > 0.5))))

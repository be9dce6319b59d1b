"""Find roles from values alone, among columns whose headers do not rule the role out."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Floats
from seismocombo.core.columns import DISTANCES
from seismocombo.records.expressions import list_referenced_columns, normalize_column_key
from seismocombo.records.mapping.column_map import load_standard_map, parse_intensity_column
from seismocombo.records.mapping.inference.claims import (
    DISTINCTIVE_LABELS,
    Claim,
    is_identifier,
    is_unique_within_events,
    weigh_labels,
)
from seismocombo.records.mapping.inference.coordinates import compute_repi
from seismocombo.records.mapping.inference.sample import (
    MIN_AGREEMENT,
    TableSample,
    count_distinct,
    measure_agreement,
    measure_constancy,
    measure_correlation,
)
from seismocombo.records.mapping.inference.vocabulary import parse_concepts
from seismocombo.records.quality.usable_band import USABLE_BAND_FACTOR

# With fewer repeats, a column can be constant within its groups by chance.
_MIN_PAIR_COUNT = 10
_MIN_CONSTANCY = 0.95
# Most interface earthquakes are deeper than this, in km, and few crustal ones are.
_MIN_SUBDUCTION_DEPTH = 17.0
_MAX_REGION_COUNT = 6
# The distinct values among picked filter corners, as a fraction of the rows.
_MAX_PICKED_FRACTION = 0.15
_BOREHOLE_LABEL = "(bore|down).?hole"
_BOREHOLE_HEADER = re.compile(rf"(?i)(is|in)?.?{_BOREHOLE_LABEL}.?(flag)?")
_TRUE_LABEL = "true|t|yes|y|1"
_STATION_CODE = re.compile(r"(\w\w[.-])?[A-Z][A-Z\d]{2,6}")


def find_value_claims(sample: TableSample, role: str) -> list[Claim]:
    """Return the claims to `role` that the values of the unread columns support, the best first."""
    claims = _find_label_claims(sample, role) if role in DISTINCTIVE_LABELS else []
    claims = claims or (_FINDERS[role](sample) if role in _FINDERS else [])
    return sorted(claims, key=lambda claim: (not claim.is_certain, claim.rank))


def _find_label_claims(sample: TableSample, role: str) -> list[Claim]:
    """Find the columns whose words are those of the categorical `role`, under any header."""
    indices = sample.list_unread_indices()
    if role == "tectonic_region":  # `region` is also the name of a predictor.
        indices += [match.index for match in sample.layout.matches.get("region", ())]
    return [
        Claim(index, is_certain)
        for index in indices
        if DISTINCTIVE_LABELS[role].search(sample.get_excerpt(index))
        and (is_certain := weigh_labels(sample, index, role)) is not None
    ]


def _is_named_id(sample: TableSample, index: int) -> bool:
    return bool(parse_concepts(sample.headers[index])[0] & {"id", "name"})


def _find_event_ids(sample: TableSample) -> list[Claim]:
    """Find the labels within which the magnitude is constant."""
    if "event_time" in sample.layout.matches:
        return []
    magnitudes, counts = sample.get_values("mag"), {}
    for index in sample.list_candidate_indices("event_id"):
        if not is_identifier(sample, index):
            continue
        constancy, pair_count = measure_constancy(magnitudes, sample.get_labels(index))
        if constancy >= 0.99 and pair_count >= max(_MIN_PAIR_COUNT, sample.row_count / 3):
            counts[index] = count_distinct(sample.get_labels(index))
    # A bin of magnitude, a depth or a date merges earthquakes, so the id has the most labels.
    max_count, magnitude_count = max(counts.values(), default=0), count_distinct(magnitudes)
    return [
        Claim(
            index,
            magnitude_count > 1 and (count > magnitude_count or _is_named_id(sample, index)),
            sample.is_numeric(index) - 2 * count,
        )
        for index, count in counts.items()
        if count >= MIN_AGREEMENT * max_count
    ]


def _find_station_ids(sample: TableSample) -> list[Claim]:
    """Find the labels that recur between earthquakes, with the same coordinates or else the same Vs30."""
    has_coordinates = {"lon", "lat"} <= sample.layout.matches.keys()
    sites = sample.get_values("vs30")
    if has_coordinates:
        sites = 1e3 * (sample.get_values("lon") + np.pi * sample.get_values("lat")).round(3)
    claims = []
    for index in sample.list_candidate_indices("station_id"):
        if not is_identifier(sample, index):
            continue
        labels, is_text = sample.get_labels(index), not sample.is_numeric(index)
        constancy, pair_count = measure_constancy(sites, labels)
        is_recurring = count_distinct(labels) < np.count_nonzero(~np.isnan(labels))
        if constancy < MIN_AGREEMENT or not is_recurring or not is_unique_within_events(sample, index):
            continue
        rank = -2 * count_distinct(labels) - is_text
        if pair_count >= _MIN_PAIR_COUNT and count_distinct(sites) >= _MIN_PAIR_COUNT:
            # Whole numbers that follow Vs30 could be elevations, but those repeat between sites.
            is_one_to_one = has_coordinates and count_distinct(labels) >= 0.98 * count_distinct(sites)
            is_id = is_text or is_one_to_one or _is_named_id(sample, index)
            claims.append(Claim(index, is_id and bool(np.isnan(labels).mean() < 0.5), rank))
        elif sample.get_text(index).dropna().str.fullmatch(_STATION_CODE.pattern).mean() >= MIN_AGREEMENT or (
            np.isnan(sites).all() and count_distinct(labels) >= 5 * _MIN_PAIR_COUNT
        ):
            claims.append(Claim(index, False, rank))
    return claims


def _list_event_level_columns(sample: TableSample, role: str) -> dict[int, Floats]:
    """Return the values of the candidates for `role` that differ between earthquakes and not within them."""
    columns = {
        index: sample.convert_values(sample.create_match(index, role))
        for index in sample.list_candidate_indices(role)
    }
    return {
        index: values
        for index, values in columns.items()
        if count_distinct(values) > 1 and sample.is_event_level(values)
    }


def _find_depths(sample: TableSample) -> list[Claim]:
    """Find the column that gives Rhypo from Repi, or else those that have the range of depths."""
    repi, rhypo = sample.get_values("repi"), sample.get_values("rhypo")
    repi = np.where(np.isnan(repi), compute_repi(sample), repi)
    # Only near the source does the depth change Rhypo by more than rounding does.
    rows = np.argsort(repi + rhypo)[: np.count_nonzero(~np.isnan(repi + rhypo)) // 4]
    claims = []
    for index, depths in _list_event_level_columns(sample, "hypo_depth").items():
        distinct = np.unique(depths[~np.isnan(depths)])
        # Consecutive or small whole numbers are counts, or the numbers of earthquakes or groups.
        is_counter = np.all(np.diff(distinct) == 1) or (distinct[-1] < 10 and is_identifier(sample, index))
        if distinct[0] < -5 or distinct[-1] > 700 or not 2 <= np.median(distinct) <= 150 or is_counter:
            continue
        if np.mean(depths > 1.1 * rhypo + 5) > 1 - MIN_AGREEMENT:
            continue
        misfit = 1.0
        if len(rows) >= _MIN_PAIR_COUNT and not np.isnan(depths[rows]).any():
            errors = np.abs(np.hypot(repi, depths) - rhypo)[rows]
            misfit = float(np.median(errors) / max(np.median(np.abs(rhypo - repi)[rows]), 1e-9))
        claims.append(Claim(index, misfit < 0.2, round(1000 * misfit)))
    return claims


def _find_region_codes(sample: TableSample) -> list[Claim]:
    """Find the few labels that sort the earthquakes into shallow ones and ones at a subduction's depth."""
    depths, events, claims = sample.get_values("hypo_depth"), sample.get_events(), []
    if not (depths > _MIN_SUBDUCTION_DEPTH).any():
        return []
    for index in sample.list_candidate_indices("tectonic_region"):
        labels = sample.get_labels(index)
        is_code = 2 <= count_distinct(labels) <= _MAX_REGION_COUNT and is_identifier(sample, index)
        if not (is_code and sample.is_event_level(labels)):
            continue
        by_event = pd.DataFrame({"label": labels, "depth": depths}).groupby(events).first()
        by_label = by_event.groupby("label")["depth"]
        is_common = by_label.count() > 1
        shallow_limit = by_label.quantile(0.75)[is_common].min()
        if by_label.median()[is_common].max() > max(_MIN_SUBDUCTION_DEPTH, 1.2 * shallow_limit):
            claims.append(Claim(index, False))
    return claims


def _find_rakes(sample: TableSample) -> list[Claim]:
    """Find the columns with both signs and the spread of rakes, if no mechanism gives the rake."""
    if "mechanism" in sample.layout.matches:
        return []
    return [
        Claim(index, False)
        for index, values in _list_event_level_columns(sample, "rake").items()
        if -180 <= np.nanmin(values) < -60 and 60 < np.nanmax(values) <= 180 and count_distinct(values) > 2
    ]


def _find_rupture_distances(sample: TableSample, role: str) -> list[Claim]:
    """Find the columns that follow the table's distances as `role`, "rrup" or "rjb", would.

    Rjb is sought only beside Rrup, which it cannot exceed.
    """
    if role == "rjb" and "rrup" not in sample.layout.matches:
        return []
    distances = sample.get_values("rrup", "rjb", *DISTANCES)
    distances = np.where(np.isnan(distances), compute_repi(sample), distances)
    other_role, sign = ("rrup", 1) if role == "rjb" else ("rjb", -1)
    return [
        Claim(index, False)
        for index in sample.list_candidate_indices(role)
        if measure_correlation(values := sample.get_numbers(index), distances) > MIN_AGREEMENT
        and measure_agreement(values, distances, 20.0, 0.3) > 0.5
        and np.mean(sign * (values - sample.get_values(other_role)) > 1) < 1 - MIN_AGREEMENT
    ]


def _find_site_velocities(sample: TableSample) -> list[Claim]:
    """Find the columns that are constant at each station, and have the range of Vs30."""
    claims = []
    for index in sample.list_candidate_indices("vs30"):
        values = sample.get_numbers(index)
        if count_distinct(values) < _MIN_PAIR_COUNT or sample.is_event_level(values):
            continue
        low, median, high = np.nanquantile(values, [0.02, 0.5, 0.98])
        constancy, _ = measure_constancy(values, sample.get_groups("station_id"))
        if low > 90 and 200 < median < 900 and high < 3000 and constancy >= MIN_AGREEMENT:
            claims.append(Claim(index, False))
    return claims


def _find_filter_limits(sample: TableSample, role: str) -> list[Claim]:
    """Find the columns that vary by record as a high-pass corner or a longest usable period does.

    A corner falls as the magnitude rises, or is one of a few round values that an analyst picked. `role` is
    "highpass" or "longest_period".
    """
    intensities = sample.get_values(*filter(parse_intensity_column, sample.layout.matches))
    ln_intensities = np.log(np.where(intensities > 0, intensities, np.nan))
    ln_distances, claims = np.log1p(np.abs(sample.get_values("rrup", "rjb", "rhypo", "repi"))), []
    for index in sample.list_candidate_indices(role):
        values = np.where(sample.get_numbers(index) > 0, sample.get_numbers(index), np.nan)
        if count_distinct(values) < 4 or sample.is_event_level(values) is not False:
            continue
        corners = values if role == "highpass" else 1 / (USABLE_BAND_FACTOR * values)
        low, median, high = np.nanquantile(corners, [0.05, 0.5, 0.98])
        station_constancy, pair_count = measure_constancy(values, sample.get_groups("station_id"))
        is_site_value = pair_count >= _MIN_PAIR_COUNT and station_constancy >= MIN_AGREEMENT
        if low < 0.004 or not 0.01 <= median <= 0.8 or high > 5 or is_site_value:
            continue
        is_picked = count_distinct(values) < _MAX_PICKED_FRACTION * np.count_nonzero(values > 0)
        is_falling = measure_correlation(np.log(corners), sample.get_values("mag")) < -0.15
        # A distance, a duration and an intensity depend on magnitude too, but also strongly on distance.
        is_by_distance = abs(measure_correlation(np.log(values), ln_distances)) > 0.6
        is_intensity = measure_correlation(np.log(values), ln_intensities) > 0.7
        if (is_falling or is_picked) and not (is_by_distance or is_intensity):
            claims.append(Claim(index, False))
    return claims


def _list_borehole_markers(sample: TableSample) -> list[int]:
    """Return the columns with a label such as "downhole", or true under a header such as "is_borehole"."""
    conditions = [*load_standard_map().flags.values(), *sample.user_map.flags.values()]
    flag_keys = {normalize_column_key(name) for text in conditions for name in list_referenced_columns(text)}
    return [
        index
        for index in sample.list_unread_indices()
        if normalize_column_key(header := sample.headers[index]) not in flag_keys
        and (is_named := bool(_BOREHOLE_HEADER.fullmatch(header))) | bool(sample.get_excerpt(index))
        and sample.get_text(index)
        .str.fullmatch(_TRUE_LABEL if is_named else _BOREHOLE_LABEL, case=False)
        .any()
    ]


def _find_sensor_depths(sample: TableSample) -> list[Claim]:
    """Find the columns that are constant at each station: 0 at most, and a borehole's depth at the others.

    Columns that mark boreholes without their depth are included, unless a map's flags read them.
    """
    claims = [Claim(index, False) for index in _list_borehole_markers(sample)]
    for index in sample.list_candidate_indices("sensor_depth"):
        depths = np.abs(sample.get_numbers(index))
        if np.mean(depths == 0) < 0.5 or not 20 <= np.nanmax(depths) <= 4000 or sample.is_event_level(depths):
            continue
        constancy, pair_count = measure_constancy(
            np.where(depths > 0, depths, np.nan), sample.get_groups("station_id")
        )
        if constancy >= _MIN_CONSTANCY and pair_count >= 3:
            claims.append(Claim(index, False))
    return claims


_FINDERS: dict[str, Callable[[TableSample], list[Claim]]] = {
    "event_id": _find_event_ids,
    "station_id": _find_station_ids,
    "hypo_depth": _find_depths,
    "sensor_depth": _find_sensor_depths,
    "tectonic_region": _find_region_codes,
    "highpass": partial(_find_filter_limits, role="highpass"),
    "longest_period": partial(_find_filter_limits, role="longest_period"),
    "rake": _find_rakes,
    "rrup": partial(_find_rupture_distances, role="rrup"),
    "rjb": partial(_find_rupture_distances, role="rjb"),
    "vs30": _find_site_velocities,
}

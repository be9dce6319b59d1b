"""Find the four coordinates as the columns that reproduce a table's distances."""

from itertools import product

import numpy as np

from seismocombo.core.arrays import Floats
from seismocombo.core.columns import COLUMNS, COORDINATES
from seismocombo.records.derivation.geometry import compute_distance_and_azimuth
from seismocombo.records.mapping.inference.claims import Claim
from seismocombo.records.mapping.inference.sample import TableSample, measure_correlation
from seismocombo.records.mapping.inference.vocabulary import match_roles

_KM_PER_DEGREE = 111.2
_MAX_ROW_COUNT = 200
# With fewer rows, four unrelated columns can reproduce the distances by chance.
_MIN_ROW_COUNT = 8
_MAX_PAIR_COUNT = 30
# Median errors, relative to the distance plus 10 km. Those of great ruptures are far from Repi.
_MAX_CERTAIN_MISFIT, _MAX_PLAUSIBLE_MISFIT = 0.15, 0.5


def compute_repi(sample: TableSample) -> Floats:
    """Compute Repi from the coordinates that `sample` has so far; NaN where one is missing."""
    return compute_distance_and_azimuth(*map(sample.get_values, COORDINATES))[0]


def _list_candidates(sample: TableSample, role: str) -> list[int]:
    """Return the column that holds the coordinate `role`, or else those of its range and level."""
    if role in sample.layout.matches:
        return [sample.layout.matches[role][0].index]
    indices = []
    for index in filter(sample.is_numeric, sample.list_candidate_indices(role)):
        values = sample.get_numbers(index)
        is_event_level = sample.is_event_level(values)
        is_named = role in match_roles(sample.headers[index])
        is_at_level = is_named if is_event_level is None else is_event_level == role.startswith("hypo")
        if is_at_level and np.mean(np.abs(values) > COLUMNS[role].high) < 0.1:
            indices.append(index)
    return indices


def find_coordinate_claims(sample: TableSample) -> dict[str, Claim]:
    """Return a claim to each coordinate, if one choice of columns reproduces the stated distances."""
    stated = sample.get_values("repi", "rjb", "rhypo", "rrup")
    rows = np.flatnonzero(~np.isnan(stated))
    # The distances to a small rupture are nearest to Repi.
    ranks = np.argsort(sample.get_values("mag")[rows], kind="stable")
    rows = rows[np.sort(ranks[: max(_MAX_ROW_COUNT, len(rows) // 3)])][:_MAX_ROW_COUNT]
    if len(rows) < 2 or not all(candidates := [_list_candidates(sample, role) for role in COORDINATES]):
        return {}
    columns = {index: sample.get_numbers(index)[rows] for indices in candidates for index in indices}
    is_horizontal = ~np.isnan(sample.get_values("repi", "rjb")[rows])
    depths = np.where(is_horizontal, 0, np.nan_to_num(sample.get_values("hypo_depth")[rows], nan=10))
    stated = stated[rows]

    def list_near_pairs(event_indices: list[int], site_indices: list[int]) -> list[tuple[int, int]]:
        # The factor allows for degrees of longitude, which are half as long at a latitude of 60.
        limits = 3 * (stated + 50) / _KM_PER_DEGREE
        correlations = {}
        for event, site in product(event_indices, site_indices):
            offsets = np.abs((columns[event] - columns[site] + 180) % 360 - 180)
            if np.mean(offsets < limits) > 0.7:
                correlations[event, site] = np.nan_to_num(measure_correlation(offsets, stated))
        # Two unrelated columns of small numbers are also near, but their offset does not grow with distance.
        return sorted(correlations, key=correlations.__getitem__, reverse=True)[:_MAX_PAIR_COUNT]

    fits = []
    for longitudes, latitudes in product(
        list_near_pairs(*candidates[::2]), list_near_pairs(*candidates[1::2])
    ):
        indices = (longitudes[0], latitudes[0], longitudes[1], latitudes[1])
        if len(set(indices)) == len(indices):
            computed = np.hypot(
                compute_distance_and_azimuth(*(columns[index] for index in indices))[0], depths
            )
            misfit = float(np.nanmedian(np.abs(computed - stated) / (stated + 10)))
            fits.append((misfit, indices, measure_correlation(computed, stated)))
    if not fits:
        return {}
    (misfit, indices, correlation), *others = sorted(fits)
    is_named = all(
        role in match_roles(sample.headers[i]) for role, i in zip(COORDINATES, indices, strict=True)
    )
    if len(rows) >= _MIN_ROW_COUNT:
        is_certain = misfit < _MAX_CERTAIN_MISFIT and correlation > 0.9
        is_plausible = misfit < _MAX_PLAUSIBLE_MISFIT and correlation > 0.6
    else:
        is_certain, is_plausible = is_named and misfit < _MAX_CERTAIN_MISFIT, misfit < 0.03
    for other_misfit, other_indices, _ in others:
        is_copy = all(
            np.nanmedian(np.abs(columns[index] - columns[other])) < 0.01
            for index, other in zip(indices, other_indices, strict=True)
        )
        is_certain &= is_copy or other_misfit > 1.5 * misfit + 0.002
    claims = {role: Claim(index, is_certain) for role, index in zip(COORDINATES, indices, strict=True)}
    return claims if is_certain or is_plausible else {}

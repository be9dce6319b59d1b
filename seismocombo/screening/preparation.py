"""The construction of a `Study` from records and candidates."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from seismocombo.candidates import evaluate_pool
from seismocombo.candidates.candidate import Range
from seismocombo.core.arrays import Ints
from seismocombo.core.columns import DISTANCES
from seismocombo.core.errors import InputError
from seismocombo.core.imts import normalize_imts, select_imts
from seismocombo.core.messages import Message
from seismocombo.model.candidate_sources import CandidatesLike, CompositeResolver
from seismocombo.model.composite_candidate import reject_composites
from seismocombo.model.scenarios import extract_arrays
from seismocombo.records import RecordsLike, read_flatfile
from seismocombo.records.quality.value_checks import check_amplitude_limits
from seismocombo.screening.admission import (
    admit_records,
    check_imts_recorded,
    check_study_size,
    convert_to_common_component,
    get_source_name,
    report_inconsistent_depths,
    report_unfitted_imts,
    resolve_imts,
)
from seismocombo.screening.site_columns import match_site_columns
from seismocombo.screening.station_id_collisions import resolve_station_id_collisions
from seismocombo.screening.tectonic_region import match_tectonic_region
from seismocombo.screening.units import check_units
from seismocombo.study.scenario_grid import Grid, build_grid
from seismocombo.study.study import Study

# The predictors of regimes, regional terms and figures, which are required whatever the candidates need.
_ALWAYS_REQUIRED = frozenset({"mag", "vs30", "hypo_depth", *DISTANCES})


def prepare_study(
    records: RecordsLike,
    pool: CandidatesLike | None = None,
    imts: str | Iterable[str] | None = None,
    *,
    convert_components: bool = True,
    confirm_units: bool = False,
    allow_unrecorded: bool = False,
    requires_grid: bool = True,
    sort_records: bool = False,
    magnitudes: Range | None = None,
    distances: Range | None = None,
) -> Study:
    """Read the records, load the candidates, check that they are compatible, and evaluate the candidates.

    Args:
        records: Anything that `read_flatfile` takes.
        pool: Anything that `load_candidates` takes. By default, the pools for `imts` in the records' setting.
        imts: The intensity measures. By default, those of `select_default_imts`.
        convert_components: Whether to convert the candidates' medians to the records' horizontal component.
        confirm_units: Whether to skip `check_units`.
        allow_unrecorded: Whether a measure of `imts` may have an empty column.
        sort_records: Whether to put the records in an order that does not depend on the table's.
        requires_grid: Whether the study is for a fit, so that a composite or a candidate that fails on the
            hazard grid is an error. If not, the records' scenarios replace the grid, since a score needs
            no others.
        magnitudes: The recipe's range of magnitudes, if it states one.
        distances: The recipe's range of distances in km, if it states one.
    """
    table = resolve_station_id_collisions(read_flatfile(records))
    requested_imts = None if imts is None else normalize_imts(imts)
    table = table.assign(record=_find_source_rows(records, table))
    table, candidates = match_tectonic_region(table, CompositeResolver().resolve(pool), requested_imts)
    if requires_grid:
        reject_composites(candidates)
    imts = resolve_imts(table, candidates, requested_imts, allow_unrecorded)
    table = report_unfitted_imts(table, imts) if requested_imts is None else table
    check_amplitude_limits(table, imts, get_source_name(table))
    required = _ALWAYS_REQUIRED.union(*(candidate.requires for candidate in candidates))
    table, candidates = match_site_columns(table, candidates)
    table = report_inconsistent_depths(admit_records(table, candidates, required))
    if not allow_unrecorded:
        check_imts_recorded(table, imts)
    check_study_size(table, candidates, imts)
    table, horizontal = convert_to_common_component(table, select_imts(table.columns))
    if not confirm_units:
        table = check_units(table, imts, candidates, horizontal)
    if sort_records:
        table = _sort_records(table, imts)
    target_component = horizontal if convert_components else None
    grid = build_grid(table, candidates, required, magnitudes, distances)
    values = evaluate_pool(candidates, extract_arrays(table, required), imts, target_component)
    ln_observed = np.log(table[list(imts)].to_numpy(float).T, order="C")
    try:
        grid_values = evaluate_pool(candidates, grid.scenarios, imts, target_component)
    except InputError as error:
        if requires_grid:
            # The usual remedy, to remove the rows that fail, does not apply to the grid.
            template = (
                "{candidate} cannot ({cause}). Leave it out." if error.code == "candidate_failed" else ""
            )
            raise InputError(
                "A composite must cover Vs30 from 150 to 1,500 m/s, and magnitudes and distances beyond the "
                "records'. {reason} `assess` can still score it.",
                code=error.code,
                **error.values | {"reason": Message(template, **error.values) if template else error},
            ) from error
        row_count, scenarios = len(table), extract_arrays(table, required)
        grid = Grid(scenarios, (1, 1, row_count), grid.coverage, np.arange(row_count), grid.distances)
        grid_values = values
    return Study(table, candidates, imts, horizontal, ln_observed, values, grid, grid_values)


def _sort_records(table: pd.DataFrame, imts: Sequence[str]) -> pd.DataFrame:
    """Sort `table` by earthquake, distance, station and its values at `imts`.

    Iterative solvers and the blocks of a likelihood depend slightly on the order of the records.
    """
    events, stations = (pd.factorize(table[name], sort=True)[0] for name in ("event_id", "station_id"))
    totals = np.nansum(table[list(imts)].to_numpy(float), axis=1)
    return table.iloc[np.lexsort((totals, stations, table["rrup"], events))].reset_index(drop=True)


def _find_source_rows(source: RecordsLike, table: pd.DataFrame) -> Ints:
    """Return the index in a DataFrame `source` of each row of `table`, since reading may drop rows."""
    if isinstance(source, pd.DataFrame) and source.index.is_unique:
        rows: Ints = source.index.get_indexer(table.index)
        return rows
    return np.arange(len(table))

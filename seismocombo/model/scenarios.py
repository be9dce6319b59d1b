"""Conversion of users' scenario tables, files and keywords to the arrays that an equation evaluates."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from seismocombo.core.arrays import Bools, Scenarios
from seismocombo.core.basin import BASIN_DEPTH_ESTIMATORS, UNKNOWN_DEPTH
from seismocombo.core.columns import (
    COLUMNS,
    DEFAULT_REGION,
    DISTANCES,
    FLAGS,
    GEOLOGY,
    PREDICTORS,
    RUPTURE_DISTANCES,
    select_columns_by_kind,
)
from seismocombo.core.errors import InputError, suggest_names
from seismocombo.core.history import build_derived_lookup
from seismocombo.core.messages import join_names
from seismocombo.model.station_identity import UNKNOWN_STATION, find_stations_at, identify_stations
from seismocombo.model.terms.stations import StationTerms
from seismocombo.records import complete_scenarios, read_scenarios
from seismocombo.records.derivation.predictor_table import is_equal_to_derived
from seismocombo.records.mapping.extra_predictors import parse_extra_predictor

_KEYWORDS = (*COLUMNS, "side")
_SITE_COLUMNS_WITH_DEFAULTS = (*BASIN_DEPTH_ESTIMATORS, *FLAGS, "region")

# A table of scenarios, its file, its columns by name, or its rows.
ScenariosLike: TypeAlias = pd.DataFrame | str | Path | Mapping[str, ArrayLike] | list[Mapping[str, Any]]


def build_scenario_table(table: Any, predictors: Mapping[str, Any]) -> pd.DataFrame:
    """Build one row per scenario from `table` or its file, from `predictors` that broadcast, or both."""
    for name in predictors:
        if name not in _KEYWORDS:
            raise InputError(
                "{name!r} is not a predictor.{suggestion}",
                code="unknown_predictor",
                name=name,
                suggestion=suggest_names(name, _KEYWORDS),
            )
    if isinstance(table, str | Path):
        table = read_scenarios(table)
    try:
        table = pd.DataFrame(table) if isinstance(table, list) else table
        if isinstance(table, pd.DataFrame):
            _reject_overridden_columns(table, predictors)
            return table.assign(**predictors)
        columns = {**({} if table is None else table), **predictors}
        arrays = np.broadcast_arrays(*(np.asarray(values) for values in columns.values()))
    except InputError:
        raise
    except (TypeError, ValueError):
        raise InputError(
            "The scenarios' predictors differ in length. Give a table, or for each predictor one value or "
            "one per scenario.",
            code="predictor_length_mismatch",
        ) from None
    return pd.DataFrame({name: array.ravel() for name, array in zip(columns, arrays, strict=True)})


def resolve_stations(table: pd.DataFrame, stations: StationTerms) -> tuple[pd.DataFrame, str]:
    """Replace each `station_id` of `table` by its id in `stations`, and fill the site parameters it omits.

    An id that is recorded only at another location is removed. A row without a recorded id takes the
    parameters that have no default from a station at its coordinates. Returns the table, and a description of
    the removed ids.
    """
    headers = {str(name).strip().lower(): name for name in table.columns}
    located = pd.DataFrame(
        {name: table.get(headers.get(name), np.nan) for name in ("lon", "lat")}, table.index
    )
    coordinates = located.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    indices, note = np.full(len(table), UNKNOWN_STATION), ""
    if "station_id" in table:
        stated_ids = _extract_array(table, "station_id")
        indices = identify_stations(stations, stated_ids, coordinates)
        table = table.assign(station_id=np.array([*stations.station_ids, None], dtype=object)[indices])
        unknown_ids = stated_ids[indices < 0]
        if len(distant_ids := unknown_ids[stations.find_indices(unknown_ids) >= 0]):
            note = (
                f"{len(distant_ids):,} of {len(table):,} scenarios are far from their station_id "
                f"({join_names(pd.unique(distant_ids).tolist(), 5, 40)}), and do not get its term."
            )
    for name, values in stations.site_parameters.items():
        header = headers.get(name, name)
        is_omitted = table[header].isna().to_numpy() if header in table else np.ones(len(table), bool)
        sources = np.where(is_omitted, indices, UNKNOWN_STATION)
        if name not in _SITE_COLUMNS_WITH_DEFAULTS:
            rows = np.flatnonzero(is_omitted & (indices < 0))
            sources[rows] = find_stations_at(stations, coordinates[rows])
        if (sources >= 0).any():
            recorded = pd.Series(np.append(values, np.nan)[sources], table.index).replace(
                UNKNOWN_DEPTH, np.nan
            )
            recorded = recorded.map(dict(enumerate(GEOLOGY))) if name == "geology" else recorded
            if recorded.notna().any():
                stated = table.get(header, recorded)
                table = table.assign(**{header: stated.astype(object).fillna(recorded).infer_objects()})
    return table, note


def find_unstated_site_parameters(table: pd.DataFrame) -> dict[str, Bools]:
    """Return, for each site flag and for `region`, the rows of `table` in which it takes its default."""
    headers, is_derived = (
        {str(name).strip().lower(): name for name in table.columns},
        build_derived_lookup(table),
    )
    return {
        name: table[headers[name]].isna().to_numpy() | is_derived(name)
        if name in headers
        else np.ones(len(table), bool)
        for name in (*FLAGS, "region")
    }


def replace_vs30(table: pd.DataFrame, vs30: float) -> pd.DataFrame:
    """Return `table` with `vs30` (m/s) replacing any Vs30 column, however its header is spelt."""
    return table.loc[:, [str(name).strip().lower() != "vs30" for name in table.columns]].assign(vs30=vs30)


def _reject_overridden_columns(table: pd.DataFrame, predictors: Mapping[str, Any]) -> None:
    """Reject `predictors` that override a column of `table`; dependent columns would become stale."""
    for name in predictors.keys() & PREDICTORS:
        related_columns = RUPTURE_DISTANCES if name in DISTANCES else (name,)
        if conflicts := [column for column in related_columns if column in table]:
            raise InputError(
                "{name} is given as a keyword, but the table has {columns}. Pass a table of only the columns "
                "to keep, so that those that depend on {name} are derived again.",
                code="keyword_overrides_column",
                name=name,
                columns=", ".join(conflicts),
            )


def extract_arrays(table: pd.DataFrame, names: Iterable[str]) -> Scenarios:
    """Extract the columns `names` of `table` as arrays. Ids are text or None; times are days since 1970.

    A derived basin depth reverts to `UNKNOWN_DEPTH`, so that each candidate applies its own estimate.
    """
    return {name: _extract_array(table, name) for name in sorted(names)}


def _extract_array(table: pd.DataFrame, name: str) -> NDArray[Any]:
    """Extract the column `name` of `table`, as `extract_arrays` describes."""
    column, kind = table[name], COLUMNS[name].kind
    if name in BASIN_DEPTH_ESTIMATORS and (is_derived := build_derived_lookup(table)(name)).any():
        # A flagged row may hold a depth that the user stated or edited later, so the value is compared too.
        depths, estimates = column.to_numpy(), BASIN_DEPTH_ESTIMATORS[name](table["vs30"].to_numpy())
        return np.where(is_derived & is_equal_to_derived(depths, estimates), UNKNOWN_DEPTH, depths)
    if kind == "extra":
        column = parse_extra_predictor(column, name)
    if kind == "text":
        return np.asarray(column.convert_dtypes().astype("string").to_numpy(object, na_value=None))
    if kind == "time":
        times = pd.to_datetime(column, utc=True, format="ISO8601", errors="coerce")
        column = (times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    return np.asarray(column.to_numpy())


def compute_typical_location(records: pd.DataFrame, required: Iterable[str]) -> dict[str, float]:
    """Compute the median in `records` (the mode, for a category) of each underivable `required` column."""
    arrays = extract_arrays(
        records, set(required).intersection(select_columns_by_kind("extra", "coordinate"))
    )
    return {
        name: float(pd.Series(values).mode()[0] if name in ("region", "geology") else np.median(values))
        for name, values in arrays.items()
    }


def prepare_scenario_arrays(
    table: pd.DataFrame, required: frozenset[str], region: str | None
) -> tuple[Scenarios, str]:
    """Extract the `required` columns of `table`, deriving missing predictors for the tectonic `region`.

    Returns the arrays and a description of what was assumed. Ids may be blank.
    """
    underivable = required.intersection(select_columns_by_kind("text", "time"))
    if missing_columns := sorted(underivable.difference(table.columns)):
        raise InputError(
            "The requested terms need a {column} column. Add one, or predict without them.",
            code="missing_term_column",
            column=missing_columns[0],
        )
    completed = complete_scenarios(table, required - underivable, region)
    arrays = {**extract_arrays(completed, required - underivable), **extract_arrays(table, underivable)}
    return arrays, _describe_assumptions(completed)


def _describe_assumptions(completed: pd.DataFrame) -> str:
    """Describe the assumptions in the history of `completed` that affect a prediction most."""
    counts_by_side: dict[str, int] = {}
    default_region_count = 0
    for event in completed.attrs["history"]:
        if event.get("code") == "assumed_side":
            counts_by_side[event["values"]["side"]] = event["count"]
        elif event.get("code") == "assumed_region":
            default_region_count = event["count"]
    notes = [
        f"{count:,} of {len(completed):,} scenarios are taken to be on the {side}. State side as hanging "
        "wall or footwall, or give rx."
        for side, count in counts_by_side.items()
    ]
    if default_region_count:
        notes.append(
            f"{default_region_count:,} of {len(completed):,} scenarios have their region taken as "
            f"{DEFAULT_REGION}, ESHM20's default."
        )
    return " ".join(notes)

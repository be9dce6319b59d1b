"""Checks for impossible values, and for wrong units that a whole column reveals."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Bools
from seismocombo.core.columns import COLUMNS, EXTRAS, GEOLOGY, select_columns_by_kind, select_columns_by_role
from seismocombo.core.errors import InputError
from seismocombo.core.history import History, create_event
from seismocombo.core.imts import ImtType, get_imt_type, select_imts
from seismocombo.core.messages import Message
from seismocombo.records.mapping.extra_predictors import parse_extra_predictor
from seismocombo.records.mapping.magnitudes import MOMENT_MAGNITUDE

_MAX_MEDIAN_DISTANCE = 2000.0  # km
_MIN_SOIL_VELOCITY = 50.0  # m/s
# The labels of a summary row. "SUM" could be a station code.
_SUMMARY_LABELS = {
    "event_id": "(?i)(grand )?totals?:?|sum|mean|average",
    "station_id": "(?i)(grand )?totals?:?",
}
_EXPECTED_EXTRA_VALUES = {"geology": f"one of {', '.join(GEOLOGY)}", "region": "a whole number from 0 to 5"}


def reject_rows(
    table: pd.DataFrame, mask: Bools, source: str, column: str, template: str, /, **values: Any
) -> None:
    """Raise an `InputError` for the first row of `mask` in `column` of `table`, if there is one.

    `template` and `values` are those of a `Message` that states the problem. The error has that message's
    code and values, and also `source`, `column`, `row` and `other_row_count`.
    """
    if not mask.any():
        return
    problem, other_row_count = Message(template, **values), int(mask.sum()) - 1
    raise InputError(
        "{source}, column {column!r}, row {row} and {other_row_count} more: {problem}"
        if other_row_count
        else "{source}, column {column!r}, row {row}: {problem}",
        code=problem.code,
        **problem.values,
        source=source,
        column=column,
        row=table.index[mask.argmax()],
        other_row_count=other_row_count,
        problem=problem,
    )


def reject_summary_rows(table: pd.DataFrame, source: str) -> None:
    """Reject a row of totals or means. Its label is in `event_id`, or without that column in `station_id`."""
    if column := next((name for name in _SUMMARY_LABELS if name in table), None):
        labels = table[column].drop_duplicates().to_frame()
        is_summary = labels[column].str.fullmatch(_SUMMARY_LABELS[column], na=False).to_numpy(bool)
        reject_rows(
            labels, is_summary, source, column, "this row sums up the others. Remove it.", code="summary_row"
        )


def _build_unit_error(source: str, column: str, evidence: Message, likely_unit: str) -> InputError:
    """Build the error for a `column` that is probably in `likely_unit`, whose first word is a unit's name."""
    return InputError(
        "{source}: {column} {evidence}, so it is probably in {likely_unit}. State the unit, as in "
        "--units '{column}={unit}' (units= in Python), or put it in the header.",
        code="wrong_unit",
        source=source,
        column=column,
        evidence=evidence,
        likely_unit=likely_unit,
        unit=likely_unit.split()[0],
    )


def _describe_median(median: float, unit: str) -> Message:
    return Message("has a median of {median:g} {unit}", code="implausible_median", median=median, unit=unit)


def check_predictors(table: pd.DataFrame, source: str) -> None:
    """Reject predictors of `table` outside their valid range, naming the likely unit if the median is too."""
    for name in select_columns_by_kind("predictor", "coordinate"):
        if name not in table:
            continue
        low, high, unit = COLUMNS[name].low, COLUMNS[name].high, COLUMNS[name].unit
        values = table[name].to_numpy()
        is_outside = (values < low) | (values > high)
        if not is_outside.any():
            continue
        median = float(np.nanmedian(np.abs(values)))
        if unit == "km" and median > min(high, _MAX_MEDIAN_DISTANCE):
            raise _build_unit_error(source, name, _describe_median(median, unit), "m (metres)")
        if name == "vs30" and 0 < np.nanmedian(values) < 5:
            raise _build_unit_error(source, name, _describe_median(median, unit), "km/s")
        longitude, value = name.replace("lat", "lon"), values[is_outside.argmax()]
        if name.endswith("lat") and longitude in table and (table[longitude][is_outside].abs() <= high).all():
            reject_rows(
                table,
                is_outside,
                source,
                name,
                "{value:g} is not a latitude. {longitude} and {latitude} seem swapped. Exchange them.",
                code="swapped_latitude",
                value=value,
                longitude=longitude,
                latitude=name,
            )
        reject_rows(
            table,
            is_outside,
            source,
            name,
            "{value:g} is outside {valid_range}. Correct it or leave the cell empty.",
            code="out_of_range",
            value=value,
            valid_range=f"{low:g} to {high:g} {unit}".strip(),
        )
    _check_basin_depth_unit(table, source)


def _check_basin_depth_unit(table: pd.DataFrame, source: str) -> None:
    """Reject a `z1pt0` in km: rock of 1 km/s so shallow would need impossibly slow soil to give the Vs30."""
    if "z1pt0" not in table or "vs30" not in table or not 0 < table["z1pt0"].max() < 10:
        return
    depth, vs30 = table["z1pt0"].to_numpy(), table["vs30"].to_numpy()
    is_testable = (depth > 0) & (vs30 < 900)
    is_impossible = 30 / vs30 > depth / _MIN_SOIL_VELOCITY + (30 - depth) / 1000
    if is_testable.any() and is_impossible[is_testable].mean() > 0.5:
        evidence = Message(
            "is at most {max_depth:g} m, too shallow for its Vs30",
            code="shallow_basin",
            max_depth=np.nanmax(depth),
        )
        raise _build_unit_error(source, "z1pt0", evidence, "km")


def check_extra_predictors(table: pd.DataFrame, required: Iterable[str], source: str) -> None:
    """Reject invalid values in those extra predictors of `table` that are `required` by a candidate."""
    for name in sorted(set(required).intersection(EXTRAS, table.columns)):
        column = COLUMNS[name]
        is_invalid = (table[name].notna() & parse_extra_predictor(table[name], name).isna()).to_numpy()
        expected = _EXPECTED_EXTRA_VALUES.get(
            name, f"a number from {column.low:g} to {column.high:g} {column.unit}"
        )
        reject_rows(
            table,
            is_invalid,
            source,
            name,
            "{value} is not {expected}, as a candidate needs ({label}). "
            "Correct it, or rename the column if it means something else.",
            code="invalid_extra_predictor",
            value=table[name].iloc[is_invalid.argmax()],
            expected=expected,
            label=column.label,
        )


def check_distance_units(table: pd.DataFrame, source: str) -> None:
    """Reject a distance column of `table` whose median is so large that it must be in metres."""
    for name in select_columns_by_role("distance"):
        if name not in table or not (np.abs(table[name].to_numpy()) > _MAX_MEDIAN_DISTANCE).any():
            continue
        if (median := table[name].abs().median()) > _MAX_MEDIAN_DISTANCE:
            raise _build_unit_error(source, name, _describe_median(median, "km"), "m (metres)")


def check_units(table: pd.DataFrame, history: History) -> None:
    """Reject distance and intensity columns of `table` that cannot be in the standard units.

    For an optional measure, `history` gets the error instead. It is raised if that measure is requested.
    """
    check_distance_units(table, history.source)
    for imt in select_imts(table.columns):
        if error := _find_limit_error(table, imt, history.source):
            if not get_imt_type(imt).is_optional:
                raise error
            history.events.append(create_event("units", len(table), error))


def check_amplitude_limits(table: pd.DataFrame, imts: Iterable[str], source: str) -> None:
    """Reject any of `imts` that exceeds its physical limit in many records of `table`."""
    for imt in imts:
        if get_imt_type(imt).is_optional and (error := _find_limit_error(table, imt, source)):
            raise error


def _get_table_imt_type(table: pd.DataFrame, imt: str) -> ImtType:
    """Return the type of `imt` in the motion of `table`, which all of its rows share."""
    return get_imt_type(imt, table["component"].iloc[0] if "component" in table and len(table) else None)


def _find_limit_error(table: pd.DataFrame, imt: str, source: str) -> InputError | None:
    """Return the error of a wrong unit, if `imt` exceeds its physical limit in many records of `table`."""
    values, imt_type = table[imt].to_numpy(), _get_table_imt_type(table, imt)
    excess_count, value_count = np.count_nonzero(values > imt_type.max_value), np.count_nonzero(values > 0)
    if not (excess_count > 0.1 * value_count and (excess_count > 2 or excess_count == value_count)):
        return None
    evidence = Message(
        "exceeds {limit:g} {unit} in {excess_count} of {value_count} records",
        code="exceeds_physical_limit",
        limit=imt_type.max_value,
        unit=imt_type.unit,
        excess_count=excess_count,
        value_count=value_count,
    )
    return _build_unit_error(source, imt_type.name, evidence, " or ".join(imt_type.mistaken_units) or "UNIT")


def drop_impossible_amplitudes(table: pd.DataFrame, history: History) -> pd.DataFrame:
    """Drop each record of `table` with an intensity beyond its physical limits, as its others are suspect.

    An optional measure is only masked, and not even that if its whole column has a wrong unit.
    """
    is_dropped = np.zeros(len(table), bool)
    for imt in select_imts(table.columns):
        values, imt_type = table[imt].to_numpy(), _get_table_imt_type(table, imt)
        is_impossible = values > imt_type.max_value
        if imt_type.min_value:
            is_impossible |= values < imt_type.min_value
        if not is_impossible.any():
            continue
        is_impossible &= ~is_dropped
        if imt_type.is_optional:
            if not _find_limit_error(table, imt, history.source):
                history.add_rows(
                    "masked",
                    is_impossible,
                    "values of {imt} are impossible",
                    code="impossible_amplitude",
                    imt=imt,
                )
                table = table.assign(**{imt: np.where(is_impossible, np.nan, values)})
            continue
        first = is_impossible.argmax()
        example = {"imt": imt, "value": values[first], "unit": imt_type.unit, "row": table.index[first]}
        history.add_rows(
            "dropped",
            is_impossible,
            "rows have an impossible {imt}, such as {value:g} {unit} in row {row}",
            code="impossible_amplitude",
            **example,
        )
        is_dropped |= is_impossible
        if is_dropped.all():
            raise InputError(
                "{source}: every record has an impossible amplitude, such as {imt} of {value:g} {unit} in "
                "row {row}. State the unit with --units (units= in Python).",
                code="all_amplitudes_impossible",
                source=history.source,
                **example,
            )
    return history.drop_rows(table, is_dropped)


def log_quality_warnings(table: pd.DataFrame, history: History) -> None:
    """Log the inconsistent and missing values of `table`, which are not changed."""
    for longer, shorter in (("rrup", "rjb"), ("rhypo", "repi"), ("rhypo", "rrup"), ("rjb", "ry0")):
        if longer in table and shorter in table:
            # Tables round their distances, and measure some on a sphere and others on an ellipsoid.
            deficit = table[shorter].to_numpy() - table[longer].to_numpy()
            is_inconsistent = deficit > 0.005 * table[shorter].to_numpy() + 0.5
            history.add_rows(
                "inconsistent",
                is_inconsistent,
                "rows have {longer} below {shorter}, by up to {max_deficit:.1f} km; kept as they are",
                code="inconsistent_distances",
                longer=longer,
                shorter=shorter,
                max_deficit=deficit[is_inconsistent].max(initial=0.0),
            )
    if "mag" in table:
        magnitudes = table.groupby("event_id", sort=False)["mag"]
        history.add_rows(
            "inconsistent",
            magnitudes.max() - magnitudes.min() > 0.05,
            "earthquakes have more than one magnitude; kept as they are",
            code="inconsistent_magnitudes",
        )
    if "mag_type" in table:
        for mag_type, count in (
            table["mag_type"].value_counts().drop(MOMENT_MAGNITUDE, errors="ignore").items()
        ):
            history.add(
                "magnitude",
                count,
                "rows have a magnitude of another type, {mag_type}; --to-mw states a conversion",
                code="other_magnitude_type",
                mag_type=mag_type,
            )
    if "event_time" in table and table["event_time"].dtype.kind != "M":
        history.add_rows(
            "dates",
            table["event_time"].notna(),
            "dates stay text: write them as 2019-07-04 to use them",
            code="unparsed_dates",
        )
    for name in ("mag", "rrup", "vs30"):
        history.add(
            "missing",
            int(table[name].isna().sum()) if name in table else len(table),
            "rows lack {label}, which cannot be derived; --fill {column}=VALUE states one",
            code="underivable_predictor",
            column=name,
            label="a distance" if name == "rrup" else name,
        )

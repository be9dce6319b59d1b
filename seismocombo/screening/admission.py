"""Checks that the records and the candidates are compatible, which run before anything is fitted."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from seismocombo.candidates import Pool
from seismocombo.candidates.components import compute_ln_ratio_to_rotd50
from seismocombo.candidates.pools import find_default_pool
from seismocombo.core.columns import IDENTIFIERS, ROTD50, get_motion
from seismocombo.core.errors import InputError
from seismocombo.core.history import History
from seismocombo.core.imts import get_imt_type, normalize_imts
from seismocombo.core.tectonics import parse_region
from seismocombo.model.conditional import DRIVING_IMTS, find_conditional_gsim
from seismocombo.records import recorded_imts

MAX_VALUE_COUNT = 250_000_000
MAX_GROUP_COUNT = 8_000
_DEPTH_TOLERANCE_KM = 1.0


def get_source_name(records: pd.DataFrame) -> str:
    """Return the name by which messages refer to `records`."""
    return str(records.attrs.get("source") or "The table")


def resolve_imts(
    records: pd.DataFrame,
    pool: Pool,
    requested_imts: str | Iterable[str] | None,
    allow_unrecorded: bool = False,
) -> tuple[str, ...]:
    """Validate `requested_imts`, and the motion of `pool`. If None, return `select_default_imts`.

    With `allow_unrecorded`, a requested measure needs a column but no values.
    """
    recorded, component = recorded_imts(records), get_main_component(records)
    _check_motion(pool, component)
    imts = select_default_imts(recorded, pool) if requested_imts is None else normalize_imts(requested_imts)
    region = parse_region(pool[0].tectonic_region) or "crust"
    imts = replace_unrecorded_imts(records, region, imts)
    for imt in imts:
        if not any(candidate.supports(imt) for candidate in pool):
            pool_name = find_default_pool(region, component, imt)
            raise InputError(
                "No candidate covers {imt}. Leave it out, or add a candidate that has it"
                + (", as with -c {pool}." if get_imt_type(imt).is_optional and pool_name else "."),
                code="imt_not_in_pool",
                imt=imt,
                pool=pool_name,
            )
        if imt not in (records if allow_unrecorded else recorded):
            raise build_unrecorded_imt_error(records, imt)
    if not imts:
        raise InputError(
            "No candidate covers an intensity measure of {source} ({recorded}). Add a candidate that does.",
            code="no_common_imt",
            source=get_source_name(records),
            recorded=", ".join(recorded) or "it has none",
        )
    return imts


def get_main_component(records: pd.DataFrame) -> str:
    """Return the most frequent `component` of `records`."""
    return (
        str(records["component"].value_counts().sort_index().idxmax()) if "component" in records else ROTD50
    )


def replace_unrecorded_imts(records: pd.DataFrame, region: str, imts: Sequence[str]) -> tuple[str, ...]:
    """Replace by its drivers each of `imts` that `records` lack and a conditional GMPE for `region` has."""
    component = get_main_component(records)
    expansions = (
        DRIVING_IMTS
        if find_conditional_gsim(region, component, imt) and imt not in recorded_imts(records)
        else [imt]
        for imt in imts
    )
    return tuple(dict.fromkeys(name for expansion in expansions for name in expansion))


def select_default_imts(recorded: Sequence[str], pool: Pool) -> tuple[str, ...]:
    """Return the measures of `recorded` to fit with `pool`, if none are named.

    An optional measure needs a candidate that has no spectra, or a table that has none.
    """
    supported = [imt for imt in recorded if any(candidate.supports(imt) for candidate in pool)]
    specialised = [
        candidate
        for candidate in pool
        if not candidate.period_range
        and all(get_imt_type(imt).is_optional for imt in candidate.non_spectral_imts)
    ]
    has_spectra = not all(get_imt_type(imt).is_optional for imt in recorded)
    return tuple(
        imt
        for imt in supported
        if not (has_spectra and get_imt_type(imt).is_optional)
        or any(candidate.supports(imt) for candidate in specialised)
    )


def report_unfitted_imts(records: pd.DataFrame, imts: Sequence[str]) -> pd.DataFrame:
    """List, in the history of `records`, its optional measures that are not among the default `imts`."""
    others = [imt for imt in recorded_imts(records) if get_imt_type(imt).is_optional and imt not in imts]
    history = History.from_table(records)
    history.add(
        "selected",
        len(others),
        "other measures are in the table, and are fitted only if --imt names them: {imts}",
        code="optional_imts_not_fitted",
        imts=", ".join(others),
    )
    return history.attach(records)


def _check_motion(pool: Pool, component: str) -> None:
    """Reject a candidate of `pool` that predicts another motion than that of the records' `component`."""
    for candidate in pool:
        if get_motion(candidate.component) != get_motion(component):
            raise InputError(
                "{candidate} predicts {component} motion, and the records are {motion}. Choose {motion} "
                "models, or select other records with --component.",
                code="vertical_candidate",
                candidate=candidate.name,
                component=get_motion(candidate.component),
                motion=get_motion(component),
            )


def build_unrecorded_imt_error(records: pd.DataFrame, imt: str) -> InputError:
    """Build the error for a requested `imt` of which `records` has no values."""
    return InputError(
        "{source} has no values of {imt}. Choose from {recorded}.",
        code="imt_not_recorded",
        source=get_source_name(records),
        imt=imt,
        recorded=", ".join(recorded_imts(records)),
    )


def admit_records(records: pd.DataFrame, pool: Pool, required: frozenset[str]) -> pd.DataFrame:
    """Return the `records` that have every `required` predictor, and count the others in the history.

    If no record is left, the error names the candidate of `pool` that needs the missing column.
    """
    history = History.from_table(records)
    columns, is_complete = sorted({"event_id", *required}), np.ones(len(records), bool)
    # One access for all columns, since pandas copies the history on every access.
    for column, has_value in zip(columns, records.reindex(columns=columns).notna().to_numpy().T, strict=True):
        if not (is_complete & has_value).any():
            raise InputError(
                "{source} has no values of {column}, which {required_by} needs. Add the column, name yours "
                "with --column {column}=NAME, or state a value with --fill {column}=VALUE.",
                code="missing_predictor",
                source=get_source_name(records),
                column=column,
                required_by=next(
                    (candidate.name for candidate in pool if column in candidate.requires), "the fit"
                ),
            )
        history.add_rows(
            "dropped",
            is_complete & ~has_value,
            "records with no {column}",
            code="missing_predictor",
            column=column,
        )
        is_complete &= has_value
    admitted = records[is_complete].reset_index(drop=True)
    admitted.attrs = {**records.attrs, "history": history.events}
    return admitted


def check_imts_recorded(records: pd.DataFrame, imts: Sequence[str]) -> None:
    """Reject any of `imts` that has no value among the admitted `records`."""
    for imt, values in zip(imts, records[list(imts)].to_numpy(float).T, strict=True):
        if np.isnan(values).all():
            raise InputError(
                "{source} has no value of {imt} with complete predictors. Leave it out.",
                code="imt_without_complete_records",
                source=get_source_name(records),
                imt=imt,
            )


def report_inconsistent_depths(records: pd.DataFrame) -> pd.DataFrame:
    """Count, in the history of `records`, the earthquakes that have more than one `hypo_depth`."""
    depths = records.groupby("event_id", sort=False)["hypo_depth"]
    history = History.from_table(records)
    history.add_rows(
        "inconsistent",
        depths.max() - depths.min() > _DEPTH_TOLERANCE_KM,
        "earthquakes have more than one depth; kept as they are",
        code="inconsistent_depth",
    )
    return history.attach(records)


def check_study_size(records: pd.DataFrame, pool: Pool, imts: Sequence[str]) -> None:
    """Reject `records`, `pool` and `imts` that would exhaust memory, or take hours to partition."""
    if len(records) * len(pool) * len(imts) > MAX_VALUE_COUNT:
        raise InputError(
            "{record_count:,} records, {candidate_count} candidates and {imt_count} measures exceed the "
            "limit of {limit:,} values. Choose fewer measures with --imt, or fewer candidates.",
            code="too_many_values",
            record_count=len(records),
            candidate_count=len(pool),
            imt_count=len(imts),
            limit=MAX_VALUE_COUNT,
        )
    if min(records[column].nunique() for column in IDENTIFIERS) > MAX_GROUP_COUNT:
        raise InputError(
            "{source} exceeds the limit of {limit:,} in both earthquakes and stations. "
            "Select a region or a range of magnitudes with --where.",
            code="too_many_groups",
            source=get_source_name(records),
            limit=MAX_GROUP_COUNT,
        )


def convert_to_common_component(records: pd.DataFrame, imts: Sequence[str]) -> tuple[pd.DataFrame, str]:
    """Convert the `imts` of `records` to their most frequent horizontal component, by published ratios.

    Returns the converted table and that component.
    """
    target = get_main_component(records)
    counts = records.get("component", pd.Series([target])).value_counts().sort_index()
    for component, count in counts[counts > 0].drop(target).items():
        rows = records["component"] == component
        factors = {
            imt: np.exp(compute_ln_ratio_to_rotd50(target, imt) - compute_ln_ratio_to_rotd50(component, imt))
            for imt in imts
        }
        records = records.assign(
            **{imt: records[imt].mask(rows, records[imt] * factors[imt]) for imt in imts}
        )
        records["component"] = records["component"].mask(rows, target)
        history = History.from_table(records)
        history.add(
            "converted",
            count,
            "records from {component} to {target}",
            code="converted_to_common_component",
            component=component,
            target=target,
        )
        records.attrs["history"] = history.events
    return records, target

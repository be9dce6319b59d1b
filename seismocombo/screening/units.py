"""The check of units: the possible units are weighed against each other by posterior probability."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from seismocombo.candidates import Pool
from seismocombo.core.arrays import Bools, Floats, Ints
from seismocombo.core.columns import VERTICAL_RATIO
from seismocombo.core.errors import InputError
from seismocombo.core.history import History, strip_history
from seismocombo.core.imts import get_imt_type, group_related_imts, select_imts
from seismocombo.core.messages import Message
from seismocombo.core.tectonics import parse_region, parse_setting
from seismocombo.records.stated_units import has_stated_unit
from seismocombo.screening.admission import get_source_name
from seismocombo.screening.unit_posterior import (
    build_offset_covariance,
    compute_unit_posterior,
    list_unit_errors,
)
from seismocombo.screening.unit_references import (
    REFERENCE_SHIFTS,
    RELIABLE_DISTANCE_KM,
    RELIABLE_MAGNITUDE,
    evaluate_pool_and_variants,
    evaluate_reference,
    load_reference,
)
from seismocombo.stats.outliers import compute_group_medians
from seismocombo.study.scenario_grid import find_pool_tectonic_region

# The smallest common unit error, in ln units: m/s2 read as g.
LN_GRAVITY = float(np.log(9.81))
# The probability of a wrong unit above which a measure is refused. Fewer regions calibrate the subduction
# references, so a smaller doubt counts there.
_MAX_PROBABILITY = {"crust": 0.1, "interface": 0.05, "slab": 0.05}
# The same for a stated unit of small earthquakes, whose stress drop and damping can move them tenfold.
_MAX_SMALL_EVENT_PROBABILITY = 0.5
# A statement makes a wrong unit about this much less probable. A stated unit that would have been refused
# without it is reported. Below that probability from the fixed reference alone, the pool is not evaluated.
_STATEMENT_FACTOR = 0.1
# A unit that is less probable than this is omitted from a message.
_NEGLIGIBLE_PROBABILITY = 0.01
# The measures whose ratios to the requested ones are evidence, if the table has them.
_AUXILIARY_IMTS = ("PGA", "PGV", "SA(0.3)", "SA(1.0)")
# The standard deviations of one earthquake's and of one record's ln residual.
_EVENT_SD, _RECORD_SD = 0.55, 0.75
_MIN_RECORD_COUNT, _MAX_RECORD_COUNT = 10, 2000
_MIN_EVENT_COUNT = 5
# Without enough large and near records, all earthquakes from this magnitude are compared.
_MODERATE_MAGNITUDE = 4.0


def check_units(records: pd.DataFrame, imts: Sequence[str], pool: Pool, component: str) -> pd.DataFrame:
    """Reject any of `imts` whose unit in `records`, which are in `component`, is in doubt. Return `records`.

    The spectrum is judged as a whole, and each optional measure alone, beside the table's peaks.
    """
    if component == VERTICAL_RATIO:
        _check_ratios(records, imts)
        return records
    for group in group_related_imts(imts):
        records = _check_group(records, [imts[index] for index in group], pool, component)
    return records


def _check_ratios(records: pd.DataFrame, imts: Sequence[str]) -> None:
    """Reject any of `imts` whose median in `records` is no plausible V/H."""
    for imt, median in records[list(imts)].median().items():
        imt_type = get_imt_type(str(imt), VERTICAL_RATIO)
        if abs(np.log(median / imt_type.pga_scaling[0])) > np.log(imt_type.max_model_ratio):
            raise InputError(
                "{source}: {imt} has a median of {median:.3g}, where a V/H of about {expected:g} is usual. "
                "Name the verticals beside the horizontals, as --column PGA_vertical=HEADER. If these are "
                "ratios, pass --confirm-units or confirm_units=True.",
                code="implausible_ratio",
                source=get_source_name(records),
                imt=imt,
                median=median,
                expected=imt_type.pga_scaling[0],
            )


def _check_group(records: pd.DataFrame, imts: Sequence[str], pool: Pool, horizontal: str) -> pd.DataFrame:
    """Do `check_units` for the related `imts`.

    The evidence is the offset from the fixed reference for the region of `pool`, from `pool` and from its
    regional versions, all converted to the `horizontal` component of `records`. The history of the
    result has an event if a stated unit passes, but the evidence alone favours another.
    """
    region, table = parse_region(find_pool_tectonic_region(pool)), strip_history(records)
    setting = parse_setting(region)
    reference = load_reference(setting)[0]
    candidate_imts = [
        imt
        for imt in select_imts(table.columns)
        if imt in (*imts, *_AUXILIARY_IMTS) and (reference.supports(imt) or get_imt_type(imt).is_optional)
    ]
    rows_by_imt = _select_rows_by_imt(table, candidate_imts)
    compared_imts = list(rows_by_imt)
    is_requested = np.isin(compared_imts, imts)
    if not is_requested.any():
        return records
    all_rows = np.unique(np.concatenate(list(rows_by_imt.values())))
    masks = np.array([np.isin(all_rows, rows) for rows in rows_by_imt.values()])
    table = table.iloc[all_rows]
    observed, events = np.log(table[compared_imts].to_numpy(float).T), pd.factorize(table["event_id"])[0]
    is_stated = np.array([has_stated_unit(records.attrs, imt, table[imt]) for imt in compared_imts])

    ln_reference, region_sds, shape_sds = evaluate_reference(table, compared_imts, region, horizontal)
    offsets = _compute_offsets(observed - ln_reference, masks, events)
    offset_sds = np.array(
        [
            np.sqrt(
                np.median(sds[mask]) ** 2 + _EVENT_SD**2 / len(set(events[mask])) + _RECORD_SD**2 / mask.sum()
            )
            for sds, mask in zip(region_sds, masks, strict=True)
        ]
    )
    covariance = build_offset_covariance(compared_imts, offset_sds, float(np.median(shape_sds)))
    reference_offsets = offsets - np.array(REFERENCE_SHIFTS[setting])[:, None]
    ln_factors, posterior = compute_unit_posterior(compared_imts, [reference_offsets], covariance, is_stated)
    min_reported_probability = _STATEMENT_FACTOR * _MAX_PROBABILITY[setting]
    if (posterior @ (ln_factors != 0))[is_requested].max() < min_reported_probability:
        return records
    ln_medians = evaluate_pool_and_variants(table, compared_imts, pool, horizontal)
    if model_count := ln_medians.shape[1]:
        pool_offsets = np.array(
            [_compute_offsets(observed - ln_medians[:, index], masks, events) for index in range(model_count)]
        )
        offset_groups = [reference_offsets, _fill_missing_offsets(pool_offsets, offsets)]
        posterior = compute_unit_posterior(compared_imts, offset_groups, covariance, is_stated)[1]
    is_small = table.groupby(events)["mag"].first().median() < _MODERATE_MAGNITUDE
    max_probabilities = np.where(
        is_stated & is_small, _MAX_SMALL_EVENT_PROBABILITY, _MAX_PROBABILITY[setting]
    )
    probabilities = is_requested * (posterior @ (ln_factors != 0))
    is_refused = probabilities > max_probabilities
    if is_refused.any():
        index = int(is_refused.argmax())
        raise _build_unit_error(
            get_source_name(records),
            compared_imts[index],
            float(offsets[index]),
            ln_factors[:, index],
            posterior,
            is_stated=bool(is_stated[index]),
        )
    index, history = int((probabilities * is_stated).argmax()), History.from_table(records)
    history.add(
        "units",
        len(records) * bool(is_stated[index] and probabilities[index] > min_reported_probability),
        "records are taken in their stated unit, but their {imt} is typically {ratio:.2g} times what is "
        "usual, as if it were in {cause}",
        code="doubtful_unit",
        imt=compared_imts[index],
        ratio=float(np.exp(offsets[index])),
        cause=_rank_causes(compared_imts[index], ln_factors[:, index], posterior)[0][1],
    )
    return history.attach(records)


def _select_rows_by_imt(records: pd.DataFrame, imts: Sequence[str]) -> dict[str, Ints]:
    """Return the rows of `records` to compare at each of `imts` that has enough values."""
    is_recorded = np.isfinite(records[list(imts)].to_numpy(float).T)
    # A few records at a long period can be far from the reference although their unit is right.
    min_count = max(min(_MIN_RECORD_COUNT, is_recorded.sum(axis=1).max(initial=0) // 2), 1)
    magnitudes, events = records["mag"].to_numpy(), pd.factorize(records["event_id"])[0]
    is_reliable = (magnitudes >= RELIABLE_MAGNITUDE) & (records["rrup"].to_numpy() <= RELIABLE_DISTANCE_KM)
    return {
        imt: _select_reference_records(has_imt, is_reliable, magnitudes, events, min_count)
        for imt, has_imt in zip(imts, is_recorded, strict=True)
        if has_imt.sum() >= min_count
    }


def _select_reference_records(
    is_recorded: Bools, is_reliable: Bools, magnitudes: Floats, events: Ints, min_count: int
) -> Ints:
    """Return the rows to compare with the reference, thinned to about `_MAX_RECORD_COUNT`.

    They are those that `is_recorded` and `is_reliable` mark or, if fewer than `min_count`, the recorded ones
    of the larger earthquakes.
    """
    rows = np.flatnonzero(is_recorded & is_reliable)
    if len(rows) < min_count:
        rows = np.flatnonzero(is_recorded)
        event_magnitudes = np.sort(magnitudes[rows][np.unique(events[rows], return_index=True)[1]])
        threshold = event_magnitudes[-max(len(event_magnitudes) // 4, _MIN_EVENT_COUNT) :][0]
        rows = rows[magnitudes[rows] >= min(threshold, _MODERATE_MAGNITUDE)]
    return rows[:: 1 + len(rows) // _MAX_RECORD_COUNT]


def _compute_offsets(residuals: Floats, masks: Bools, events: Ints) -> Floats:
    """Return each measure's median over `events` of their median `residuals` (imt, record) in `masks`."""
    offsets = np.full(len(masks), np.nan)
    for index, (values, mask) in enumerate(zip(residuals, masks & np.isfinite(residuals), strict=True)):
        if mask.any():
            mean = values[mask].mean()
            by_event, counts = compute_group_medians(values[mask] - mean, events[mask], int(events.max()) + 1)
            offsets[index] = np.median(by_event[counts > 0]) + mean
    return offsets


def _fill_missing_offsets(pool_offsets: Floats, reference_offsets: Floats) -> Floats:
    """Fill the gaps of `pool_offsets` (model, imt) with `reference_offsets` plus the mean difference."""
    differences = np.ma.masked_invalid(pool_offsets - reference_offsets)
    fallback = reference_offsets + differences.mean(axis=1, keepdims=True).filled(0.0)
    return np.where(np.isfinite(pool_offsets), pool_offsets, fallback)


def _rank_causes(imt: str, ln_factors: Floats, posterior: Floats) -> list[tuple[float, Message]]:
    """List the probability and the cause of each unit error of `imt`, the likeliest first.

    `ln_factors` and `posterior` are each hypothesis's error in `imt` and its probability.
    """
    causes = [
        (float(posterior[ln_factors == error.ln_factor].sum()), error.cause)
        for error in list_unit_errors(imt)
    ]
    return sorted(causes, key=lambda item: -item[0])


def _build_unit_error(
    source: str, imt: str, offset: float, ln_factors: Floats, posterior: Floats, *, is_stated: bool
) -> InputError:
    """Build the error for an `imt` that is `offset` ln units from the reference, with its plausible units.

    `ln_factors` and `posterior` are as for `_rank_causes`.
    """
    imt_type = get_imt_type(imt)
    ranked = _rank_causes(imt, ln_factors, posterior)
    other_causes = [cause for probability, cause in ranked[1:] if probability > _NEGLIGIBLE_PROBABILITY]
    right_probability = float(posterior[ln_factors == 0].sum())
    choices = [
        f"{cause} ({probability:.0%})"
        for probability, cause in sorted(
            [*ranked, (right_probability, imt_type.unit)], key=lambda item: -item[0]
        )
        if probability > _NEGLIGIBLE_PROBABILITY
    ]
    # A stated unit changes the prior, so it settles a doubt but not a near certainty.
    if is_stated or right_probability < _NEGLIGIBLE_PROBABILITY:
        hint = Message(
            "Correct the unit with --units {name}=UNIT (units= in Python), and check that distances are in "
            "km. If both are right, pass --confirm-units or confirm_units=True.",
            code="correct_unit",
            name=imt_type.name,
        )
    else:
        hint = Message(
            "The table states no unit. State it with --units {name}=UNIT (units= in Python), as in "
            "--units {name}={unit}, or in the header.",
            code="state_unit",
            name=imt_type.name,
            unit=imt_type.unit,
        )
    return InputError(
        "{source}: {imt} is typically {ratio:.3g} times what is usual for such earthquakes and distances "
        "(median residual {offset:+.1f} ln units). Its units are probably {choices}. {hint}",
        code="implausible_units",
        source=source,
        imt=imt,
        ratio=float(np.exp(offset)),
        offset=offset,
        cause=ranked[0][1],
        other_causes=other_causes,
        choices=" or ".join(choices),
        probability=1 - right_probability,
        hint=hint,
    )

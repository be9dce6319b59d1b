"""Probe which intensity measures a relation supports, and how it must be called."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from seismocombo.candidates.batches import compute_values
from seismocombo.candidates.candidate import Batch, Candidate, Range
from seismocombo.candidates.probing.scenarios import (
    build_mixed_scenarios,
    build_scenarios,
    build_zero_distance_scenarios,
    slice_scenarios,
    with_default_site_columns,
)
from seismocombo.core.arrays import Floats, Scenarios
from seismocombo.core.basin import BASIN_DEPTH_ESTIMATORS, UNKNOWN_DEPTH
from seismocombo.core.errors import InputError
from seismocombo.core.imts import format_spectral_imt
from seismocombo.core.messages import Message

STANDARD_PERIODS = (
    *(0.01, 0.02, 0.025, 0.03, 0.04, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.75),
    *(1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 7.5, 10.0),
)
_MIN_DISTANCE = 1.0  # km
_BATCH_TOLERANCE = 1e-9  # ln units
# In ln units. Regional basin terms differ by up to 0.8; using -999 as a depth gives a far larger difference.
_MAX_BASIN_EFFECT = 1.5


def create_rejection_error(
    candidate: Candidate | str, reason: str, hint: str = "", /, *, code: str, **values: object
) -> InputError:
    """Create the error that rejects `candidate`. `reason` and `hint` are templates over `values`.

    Besides `values`, the error has the name as `candidate` and the `reason` as a `Message`.
    """
    return InputError(
        "{candidate} cannot be used: {reason}." + (hint and " " + hint),
        code=code,
        candidate=candidate if isinstance(candidate, str) else candidate.name,
        reason=Message(reason, code=code, **values),
        **values,
    )


def _create_probe_error(candidate: Candidate, error: Exception) -> InputError:
    return create_rejection_error(
        candidate,
        "it fails on an ordinary scenario ({cause})",
        code="candidate_probe_failed",
        cause=f"{type(error).__name__}: {error}",
    )


def require_imt(candidate: Candidate, imt: str) -> None:
    """Reject `candidate`, stating the relation's own exception, unless it can predict `imt`."""
    try:
        probe_imt(candidate, imt)
    except Exception as error:
        raise _create_probe_error(candidate, error) from error


def probe_imt(candidate: Candidate, imt: str) -> Floats:
    """Return ln median, sigma, tau and phi of `candidate` at `imt`, M 6 and 20 km. Exceptions propagate."""
    scenario = build_scenario_in_range(candidate, 6.0, 20.0)
    values = compute_values(replace(candidate, batch="row"), scenario, [imt])[:, 0, 0]
    if not math.isfinite(values[0]):
        raise ValueError(f"no finite median for {imt}")
    return values


def build_scenario_in_range(candidate: Candidate, mag: float, rjb: float) -> Scenarios:
    """Build one scenario at `mag` and `rjb` (km), each clipped to the declared range of `candidate`."""
    scenario = build_scenarios(
        np.clip(mag, *(candidate.magnitude_range or (mag, mag))),
        np.clip(rjb, *(candidate.distance_range or (rjb, rjb))),
    )
    return with_default_site_columns(scenario)


def can_predict(candidate: Candidate, imt: str) -> bool:
    """Return whether `candidate` gives a finite median at `imt`."""
    try:
        probe_imt(candidate, imt)
    except Exception:  # Relations reject a measure with any exception type.
        return False
    return True


def find_period_range(candidate: Candidate, periods: Iterable[float]) -> Range | None:
    """Return the shortest and longest of `periods` (s) that `candidate` can predict, or None."""
    ordered = sorted(set(periods))
    shortest = next(
        (period for period in ordered if can_predict(candidate, format_spectral_imt(period))), None
    )
    if shortest is None:
        return None
    return shortest, next(
        period for period in reversed(ordered) if can_predict(candidate, format_spectral_imt(period))
    )


def list_probe_imts(candidate: Candidate) -> list[str]:
    """List the non-spectral measures of `candidate`, and SA at the ends and middle of its period range.

    The middle period is not a tabulated one, so it tests interpolation.
    """
    low, high = candidate.period_range or (0.0, 0.0)
    periods = dict.fromkeys((low, round(math.sqrt(low * high), 3), high)) if high else {}
    return [
        *sorted(candidate.non_spectral_imts),
        *filter(candidate.supports, map(format_spectral_imt, periods)),
    ]


def probe_call_options(candidate: Candidate, imts: Sequence[str]) -> Candidate:
    """Return `candidate` with `batch` and `min_distance` found by probing at `imts`, or reject it."""
    try:
        candidate = replace(candidate, batch=_find_largest_batch(candidate, imts))
    except Exception as error:
        raise _create_probe_error(candidate, error) from error
    # A model's pseudo-depth may be zero at only a few periods, so probe the whole spectrum.
    spectrum = list(filter(candidate.supports, map(format_spectral_imt, STANDARD_PERIODS)))
    is_finite = all(_is_finite_at_source(candidate, imt_group) for imt_group in (imts, spectrum) if imt_group)
    return replace(candidate, min_distance=0.0 if is_finite else _MIN_DISTANCE)


def _find_largest_batch(candidate: Candidate, imts: Sequence[str]) -> Batch:
    """Return the largest batch that reproduces row-by-row values. Some GMPEs differ without raising."""
    scenarios, by_row = evaluate_row_by_row(candidate, imts)
    batches: tuple[Batch, ...] = ("table", "rupture")
    for batch in batches:
        try:
            batched = compute_values(replace(candidate, batch=batch), scenarios, imts)
        except Exception:
            continue
        if np.allclose(batched, by_row, rtol=0, atol=_BATCH_TOLERANCE, equal_nan=True):
            return batch
    return "row"


def evaluate_row_by_row(candidate: Candidate, imts: Sequence[str]) -> tuple[Scenarios, Floats]:
    """Evaluate the mixed scenarios one by one. Return those that succeed, and their values (4, imt, row)."""
    candidate, mixed = replace(candidate, batch="row"), build_mixed_scenarios()
    values, failure = {}, None
    for row in range(len(mixed["mag"])):
        try:
            values[row] = compute_values(candidate, slice_scenarios(mixed, slice(row, row + 1)), imts)
        except Exception as error:  # A model may reject a magnitude or site outside its range.
            failure = error
    if failure and len(values) < 3:
        raise failure
    evaluated = {name: column[list(values)] for name, column in mixed.items()}
    return evaluated, np.concatenate(list(values.values()), axis=-1)


def can_estimate_basin_depth(candidate: Candidate, imts: Sequence[str]) -> bool:
    """Return whether `candidate` treats `UNKNOWN_DEPTH` as a request to estimate the basin depth."""
    if candidate.requires.isdisjoint(BASIN_DEPTH_ESTIMATORS):
        return False
    scenario = {
        **build_scenario_in_range(candidate, 6.0, 20.0),
        **dict.fromkeys(BASIN_DEPTH_ESTIMATORS, np.array([UNKNOWN_DEPTH])),
    }
    try:
        with_own_depth, with_californian_depth = (
            compute_values(replace(candidate, estimates_basin=flag), scenario, imts)[0]
            for flag in (True, False)
        )
    except Exception:  # Some GMPEs require a measured depth.
        return False
    return bool((np.abs(with_own_depth - with_californian_depth) < _MAX_BASIN_EFFECT).all())


def _is_finite_at_source(candidate: Candidate, imts: Sequence[str]) -> bool:
    """Return whether the medians of `candidate` at `imts` are finite at zero distance."""
    try:
        return bool(np.isfinite(compute_values(candidate, build_zero_distance_scenarios(), imts)[0]).all())
    except (ArithmeticError, ValueError):
        return False
    except Exception:  # The failure is not caused by the distance.
        return True

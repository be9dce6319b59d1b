"""Evaluate every candidate of a pool on a table of scenarios."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from seismocombo.candidates.batches import compute_values_into
from seismocombo.candidates.candidate import Candidate, Pool
from seismocombo.candidates.components import compute_ln_conversion
from seismocombo.core.arrays import Bools, Floats, Scenarios
from seismocombo.core.basin import BASIN_DEPTH_ESTIMATORS
from seismocombo.core.columns import DEFAULT_REGION, FLAGS
from seismocombo.core.errors import InputError


@dataclass(frozen=True)
class PoolValues:
    """Ln medians (in each measure's unit) and standard deviations (ln), shaped (imt, candidate, record).

    NaN marks an intensity measure, or a standard deviation, that the candidate lacks.
    """

    ln_median: Floats
    sigma: Floats
    tau: Floats
    phi: Floats


def evaluate_pool(pool: Pool, scenarios: Scenarios, imts: Sequence[str], component: str | None) -> PoolValues:
    """Evaluate `pool` at `scenarios` and `imts`, converting medians to `component` unless it is None."""
    columns = _validate_columns(pool, scenarios)
    out = np.zeros((4, len(imts), len(pool), len(scenarios["mag"])))
    for index, candidate in enumerate(pool if out.size else ()):
        _evaluate_candidate(out[:, :, index], candidate, columns, imts, component)
    return PoolValues(*out)


def _validate_columns(pool: Pool, scenarios: Scenarios) -> Scenarios:
    """Return the `scenarios` columns that `pool` requires, as finite floats or booleans.

    Integers and NaN make some GMPEs return plausible but wrong values.
    """
    required_by = {
        name: candidate.name for candidate in reversed(pool) for name in sorted(candidate.requires)
    }
    if "vs30" in scenarios and required_by.keys() & BASIN_DEPTH_ESTIMATORS:
        required_by.setdefault("vs30", "An unknown basin depth")
    if "region" in required_by and "region" not in scenarios:
        scenarios = {**scenarios, "region": np.full(len(scenarios["mag"]), DEFAULT_REGION)}
    columns = {}
    for name, candidate_name in required_by.items():
        if name not in scenarios:
            raise InputError(
                "{candidate} needs the column {column}. Add it, or remove that candidate.",
                code="missing_candidate_column",
                candidate=candidate_name,
                column=name,
            )
        values = np.asarray(scenarios[name], dtype=np.float64)
        if not np.isfinite(values).all():
            row = np.flatnonzero(~np.isfinite(values))[0] + 1
            raise InputError(
                "{candidate} needs {column}, which is missing in row {row}. Fill it in.",
                code="missing_candidate_value",
                candidate=candidate_name,
                column=name,
                row=row,
            )
        columns[name] = values == 1 if name in FLAGS else values
    return columns


def _evaluate_candidate(
    out: Floats, candidate: Candidate, columns: Scenarios, imts: Sequence[str], component: str | None
) -> None:
    """Write the values of `candidate` into `out` (4, imt, row), with NaN for unsupported `imts`."""
    is_supported, supported_imts, ln_conversions = _plan_evaluation(candidate, tuple(imts), component)
    if len(supported_imts) == len(imts):
        _evaluate_supported_imts(out, candidate, columns, supported_imts, ln_conversions)
        return
    out[:, ~is_supported] = np.nan
    if supported_imts:
        supported_out = np.zeros((4, len(supported_imts), out.shape[-1]))
        _evaluate_supported_imts(supported_out, candidate, columns, supported_imts, ln_conversions)
        out[:, is_supported] = supported_out


@lru_cache(maxsize=1024)
def _plan_evaluation(
    candidate: Candidate, imts: tuple[str, ...], component: str | None
) -> tuple[Bools, list[str], Floats]:
    """Return a mask and a list of the `imts` that `candidate` supports, and their ln conversions.

    It is cached because a hazard run calls it thousands of times.
    """
    supported_imts = [imt for imt in imts if candidate.supports(imt)]
    ln_conversions = np.array([[compute_ln_conversion(candidate, component, imt)] for imt in supported_imts])
    return np.isin(imts, supported_imts), supported_imts, ln_conversions


def _evaluate_supported_imts(
    out: Floats, candidate: Candidate, columns: Scenarios, imts: list[str], ln_conversions: Floats
) -> None:
    """Fill `out`, add `ln_conversions` to the medians, and set absent standard deviations to NaN."""
    try:
        compute_values_into(out, candidate, columns, imts)
    except Exception as error:
        raise InputError(
            "{candidate} failed on these scenarios ({cause}). Remove the rows that it cannot evaluate, or "
            "that candidate.",
            code="candidate_failed",
            candidate=candidate.name,
            cause=f"{type(error).__name__}: {error}",
        ) from error
    ln_median, sigma, tau, phi = out
    if not math.isfinite(ln_median.sum()):
        index, row = np.argwhere(~np.isfinite(ln_median))[0]
        raise _create_non_finite_error(candidate, columns, imts[index], row)
    if ln_conversions.any():
        ln_median += ln_conversions
    if not sigma.min() > 0:
        sigma[~(sigma > 0)] = np.nan
    if not phi.min() > 0:
        is_missing = ~(phi > 0)
        tau[is_missing] = phi[is_missing] = np.nan


def _create_non_finite_error(candidate: Candidate, columns: Scenarios, imt: str, row: int) -> InputError:
    """Create the error for a non-finite median of `imt`, with the predictors of `row` as values."""
    predictors = {name: float(columns[name][row]) for name in sorted(candidate.requires)}
    return InputError(
        "{candidate} gives no finite {imt} at {scenario}. Remove that scenario or that candidate.",
        code="non_finite_median",
        candidate=candidate.name,
        imt=imt,
        scenario=", ".join(f"{name} {value:g}" for name, value in predictors.items()),
        **predictors,
    )

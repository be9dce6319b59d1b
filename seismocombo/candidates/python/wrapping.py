"""Build a candidate from a `@gmpe` function by probing it."""

import warnings
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import numpy as np

from seismocombo.candidates.candidate import Candidate, with_imts
from seismocombo.candidates.probing.capabilities import (
    STANDARD_PERIODS,
    can_predict,
    create_rejection_error,
    evaluate_row_by_row,
    probe_call_options,
    probe_imt,
    require_imt,
)
from seismocombo.candidates.python.relation import FunctionRelation
from seismocombo.core.errors import InputError
from seismocombo.core.imts import (
    IMT_TYPES,
    PGA,
    format_spectral_imt,
    get_imt_type,
    get_period,
    group_related_imts,
)

# The periods to probe if a function declares no `imts`: the standard ones and round values between them.
_PROBE_PERIODS = sorted(
    {
        *STANDARD_PERIODS,
        *np.arange(1, 20) / 100,
        *np.arange(4, 20) / 20,
        *np.arange(10, 20) / 10,
        *range(2, 10),
    }
)


def build_function_candidate(relation: FunctionRelation) -> Candidate:
    """Probe `relation` and return its candidate. A scalar function gets scalars, row by row if necessary."""
    with warnings.catch_warnings(action="ignore"):
        try:
            with_arrays = _probe_relation(relation)
        except InputError as error:
            with suppress(InputError):
                return _probe_relation(replace(relation, takes_scalars=True))
            raise error
        if with_arrays.batch != "table":
            with suppress(InputError):
                return _probe_relation(replace(relation, takes_scalars=True))
        return with_arrays


def _probe_relation(relation: FunctionRelation) -> Candidate:
    """Find the measures, call options and check values of `relation`, and return its candidate."""
    declaration = relation.declaration
    candidate = Candidate(
        declaration.name,
        relation,
        frozenset({"mag", *declaration.parameters} - {"imt"}),
        declaration.component,
        declaration.tectonic_region,
        declaration.magnitude_range,
        declaration.distance_range,
    )
    imts = declaration.imts or _find_distinct_imts(candidate)
    for imt in imts or (PGA.name,):
        require_imt(candidate, imt)
    relation = replace(relation, listed_imts=imts)
    candidate = probe_call_options(with_imts(replace(candidate, relation=relation), imts), imts)
    # Optional measures are left to the model's own check, so the values match those in older model files.
    checked_imts = [imts[index] for index in group_related_imts(imts)[0]]
    values = np.nan_to_num(evaluate_row_by_row(candidate, checked_imts)[1], posinf=0.0, neginf=0.0)
    check_values = (*values.mean(axis=(0, 1)).tolist(), *values.mean(axis=(0, 2)).tolist())
    return replace(candidate, relation=replace(relation, check_values=check_values))


def _find_distinct_imts(candidate: Candidate) -> tuple[str, ...]:
    """Return the measures that `candidate` predicts, except those that repeat another's median."""
    non_spectral = [name for name, imt_type in IMT_TYPES.items() if not imt_type.has_period]
    probe_imts = [*non_spectral, *map(format_spectral_imt, _PROBE_PERIODS)]
    medians = {imt: probe_imt(candidate, imt)[0] for imt in probe_imts if can_predict(candidate, imt)}
    # Off the spectrum, a median equal to any other shows that the function ignores that `imt`.
    # A last branch for PGV also receives the optional measures, so those do not count against it.
    counts = Counter(medians.values())
    usual_counts = Counter(median for imt, median in medians.items() if not get_imt_type(imt).is_optional)
    medians = {
        imt: median
        for imt, median in medians.items()
        if get_imt_type(imt).is_on_spectrum
        or (counts if get_imt_type(imt).is_optional else usual_counts)[median] == 1
    }
    spectral = [imt for imt in medians if get_period(imt)]
    if len(spectral) == len(_PROBE_PERIODS) and medians[spectral[-1]] == medians[format_spectral_imt(5.0)]:
        if all(medians[imt] == medians.get(PGA.name) for imt in spectral):
            return tuple(imt for imt in medians if imt not in spectral)
        raise create_rejection_error(
            candidate,
            "it gives the same median at 5 s and at 10 s, so it returns values for periods that it lacks",
            'List its measures, as @gmpe(imts=["PGA", "SA(1.0)"]).',
            code="undeclared_imts",
        )
    return tuple(medians)

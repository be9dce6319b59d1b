"""Detect wrong units, and medians that are not natural logs, by comparison with a reference GMPE."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from seismocombo.candidates.batches import compute_values
from seismocombo.candidates.candidate import Candidate
from seismocombo.candidates.openquake.corrections import MAX_SIGMA
from seismocombo.candidates.openquake.relation import GsimRelation
from seismocombo.candidates.openquake.wrapping import build_gsim_candidate
from seismocombo.candidates.probing.capabilities import (
    build_scenario_in_range,
    create_rejection_error,
    list_probe_imts,
)
from seismocombo.core.arrays import Floats, Scenarios
from seismocombo.core.columns import VERTICAL_RATIO
from seismocombo.core.errors import InputError
from seismocombo.core.imts import PGA, PGV, SA, describe_units, format_spectral_imt, get_imt_type, get_period

_REFERENCE_GMPE = "BooreEtAl2014"
# Its range ends at M 3. Below that its PGA decreases too slowly, and at M 1 it is 30 times too high.
_MIN_REFERENCE_MAGNITUDE, _SMALL_MAGNITUDE_GMPE = 3.0, "Atkinson2015"
_STANDARD = (6.0, 20.0)  # magnitude, km
_WEAK_MOTION = (4.5, 200.0)
_SMALL_EVENT = (3.0, 2.0)
_GREAT_EVENT = (8.0, 400.0)
_MAX_LN_DIFFERENCE = math.log(PGA.max_model_ratio)


def validate_amplitude(candidate: Candidate) -> Candidate:
    """Return `candidate`, or reject it if at M 6 and 20 km it is over 30 times off Boore and others (2014).

    An optional measure or a ratio is compared with its typical value there, within its `max_model_ratio`.
    The scenario is clipped to the candidate's ranges, and below M 3 the reference is Atkinson (2015).
    OpenQuake's own equations may pass at a small or a great earthquake instead, since some are made only for
    those. If only measures off the spectrum fail, they are removed, since the user cannot correct them.
    """
    imts = _list_imts_to_check(candidate)
    relation = candidate.relation
    if isinstance(relation, GsimRelation) and not relation.has_embedded_table:
        scenarios = (_STANDARD, _SMALL_EVENT, _GREAT_EVENT)
        failed = [
            imt for imt in imts if all(_find_amplitude_error(candidate, imt, *point) for point in scenarios)
        ]
        if 0 < len(failed) < len(imts) and not any(get_imt_type(imt).is_on_spectrum for imt in failed):
            return replace(candidate, non_spectral_imts=candidate.non_spectral_imts.difference(failed))
        imts = failed
    elif get_imt_type(imts[0], candidate.component).gain_exponent:
        _check_logarithm(candidate, imts[0])
    for imt in imts:
        if error := _find_amplitude_error(candidate, imt, *_STANDARD):
            raise error
    return candidate


def _find_amplitude_error(candidate: Candidate, imt: str, mag: float, rjb: float) -> InputError | None:
    """Return an error if the median or a standard deviation of `imt` at `mag` and `rjb` is implausible."""
    scenario = build_scenario_in_range(candidate, mag, rjb)
    ln_median, *deviations = _evaluate_or_nan(candidate, scenario, imt)
    ln_expected, imt_type = (
        _compute_reference_ln_median(scenario, imt, candidate.component),
        get_imt_type(imt, candidate.component),
    )
    if not abs(ln_median - ln_expected) < math.log(imt_type.max_model_ratio):
        lacks_range = not candidate.magnitude_range and not isinstance(candidate.relation, GsimRelation)
        return create_rejection_error(
            candidate,
            "its {imt} at {scenario} is {actual:.3g} {unit}, where about {expected:.2g} is expected",
            "Check its units ({units}); a function returns the natural log of the median."
            + " If it is for other magnitudes, declare its magnitude_range." * lacks_range,
            code="implausible_amplitude",
            imt=imt,
            scenario=_format_scenario(scenario),
            actual=math.exp(min(ln_median, 700)),
            expected=math.exp(ln_expected),
            unit=imt_type.unit,
            units=describe_units(
                [imt] if imt_type.is_optional else [PGA.name, PGV.name, SA.name], candidate.component
            ),
        )
    if any(value < 0 or value > MAX_SIGMA for value in deviations):
        return create_rejection_error(
            candidate,
            "its standard deviation of {imt} is not within 0 to {max_sigma:g}",
            "Give it in ln units.",
            code="implausible_sigma",
            imt=imt,
            max_sigma=MAX_SIGMA,
        )
    return None


def _evaluate_or_nan(candidate: Candidate, scenario: Scenarios, imt: str) -> Floats:
    """Return ln median, sigma, tau and phi of `candidate` at `scenario`, or NaN if the relation raises."""
    try:
        return compute_values(replace(candidate, batch="row"), scenario, [imt])[:, 0, 0]
    except Exception:  # The scenario is outside the relation's range.
        return np.full(4, np.nan)


def _list_imts_to_check(candidate: Candidate) -> list[str]:
    """List the measures of `candidate` to check, those on the spectrum first.

    Models differ most at long periods, so SA is checked at the supported periods nearest 0.2 and 1 s.
    """
    low, high = candidate.period_range or (0.0, 0.0)
    spectral = [format_spectral_imt(min(max(period, low), high)) for period in (0.2, 1.0)] if high else []
    imts = [imt for imt in list_probe_imts(candidate) if get_period(imt) is None] + spectral
    return sorted(dict.fromkeys(imts), key=lambda imt: not get_imt_type(imt).is_on_spectrum)


def _check_logarithm(candidate: Candidate, imt: str) -> None:
    """Reject `candidate` if it returns the median of `imt`, or its log10, instead of its natural log.

    Either can resemble a natural log at strong motion, but not at weak motion.
    """
    strong, weak = (build_scenario_in_range(candidate, *point) for point in (_STANDARD, _WEAK_MOTION))
    strong_value, weak_value = (_evaluate_or_nan(candidate, scenario, imt)[0] for scenario in (strong, weak))
    weak_expected = _compute_reference_ln_median(weak, imt, candidate.component)
    if not weak_value - weak_expected > _MAX_LN_DIFFERENCE:
        return
    strong_expected = _compute_reference_ln_median(strong, imt, candidate.component)
    if (
        strong_value > 0
        and weak_value > 0
        and abs(math.log(strong_value) - strong_expected) < _MAX_LN_DIFFERENCE
    ):
        code, hint = "linear_median", "It seems to return the median itself. Return its natural log."
    elif (
        # In narrow ranges the two scenarios are similar, and a wrong unit would give the same values.
        weak_value < strong_value < 0
        and abs(strong_value * math.log(10) - strong_expected) < math.log(3)
        and abs(weak_value * math.log(10) - weak_expected) < math.log(5)
    ):
        code, hint = "log10_median", "It seems to return log10 of the median. Multiply it by ln 10."
    else:
        return
    raise create_rejection_error(
        candidate,
        "it gives ln {imt} = {actual:.3g} at {scenario}, where about {expected:.3g} is expected",
        hint,
        code=code,
        imt=imt,
        scenario=_format_scenario(weak),
        actual=weak_value,
        expected=weak_expected,
    )


def _compute_reference_ln_median(scenario: Scenarios, imt: str, component: str) -> float:
    """Return the reference GMPE's ln median of `imt`. A ratio, or a type it lacks, is scaled from its PGA.

    Vertical motion is within a factor of 2 of the horizontal, so only the `component` V/H differs.
    """
    name = _REFERENCE_GMPE if scenario["mag"][0] >= _MIN_REFERENCE_MAGNITUDE else _SMALL_MAGNITUDE_GMPE
    reference, period = build_gsim_candidate(name, {}, Path()), get_period(imt)
    if period and reference.period_range:
        imt = format_spectral_imt(np.clip(period, *reference.period_range))
    if reference.supports(imt) and component != VERTICAL_RATIO:
        return float(_evaluate_or_nan(reference, scenario, imt)[0])
    ln_pga = _evaluate_or_nan(reference, scenario, PGA.name)[0]
    return float(get_imt_type(imt, component).estimate_ln_value(ln_pga, scenario["mag"][0]))


def _format_scenario(scenario: Scenarios) -> str:
    return f"M {scenario['mag'][0]:g} and {scenario['rjb'][0]:g} km"

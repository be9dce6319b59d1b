"""The ratio of one horizontal component to another.

Each component is RotD50 times a ratio that is independent of it. That of RotD100 is the records', or else
that of Shahi and Baker (2014). The others are those with which candidates are converted.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from seismocombo.candidates.components import compute_ln_ratio_to_rotd50
from seismocombo.core.imts import get_imt_type, get_period
from seismocombo.model.conversions.coefficients import interpolate_coefficients, interpolate_on_spectrum
from seismocombo.model.conversions.random_ratio import RandomRatio

ROTD100 = "RotD100"
# The period in s whose scatter a measure that is not on the spectrum takes.
_TYPICAL_PERIOD = 0.5
# Beyer and Bommer (2006): the periods in s, and the standard deviations in log10 of a random component about
# the geometric mean.
_RANDOM_PERIODS, _RANDOM_LOG10_SIGMAS = (0.15, 0.8), (0.07, 0.11)


def _get_equivalent_period(imt: str) -> float | None:
    return get_period(imt) or get_imt_type(imt).equivalent_period


def compute_published_rotd100_ratio(imt: str) -> float:
    """Return ln(RotD100 / RotD50) at `imt`, for a model whose records do not have both."""
    if period := _get_equivalent_period(imt):
        return interpolate_coefficients("rotd100", period)["ln_ratio"]
    return compute_ln_ratio_to_rotd50(ROTD100, imt)


def _compute_rotd100_ratio(imt: str, recorded_ratios: Mapping[str, float]) -> float:
    """Return ln(RotD100 / RotD50) at `imt`. Between `recorded_ratios`, their departure is interpolated."""
    if imt in recorded_ratios:
        return recorded_ratios[imt]
    departures = {
        name: ln_ratio - compute_published_rotd100_ratio(name) for name, ln_ratio in recorded_ratios.items()
    }
    return compute_published_rotd100_ratio(imt) + interpolate_on_spectrum(departures, imt, default=0.0)


def _compute_moments(component: str, imt: str, recorded_ratios: Mapping[str, float]) -> list[float]:
    """Compute the mean of ln(`component` / RotD50) at `imt`, and its variances between and within events."""
    period = _get_equivalent_period(imt) or _TYPICAL_PERIOD
    if component == ROTD100:
        row = interpolate_coefficients("rotd100", period)
        return [_compute_rotd100_ratio(imt, recorded_ratios), row["tau"] ** 2, row["phi"] ** 2]
    random_sigma = np.log(10) * np.interp(np.log(period), np.log(_RANDOM_PERIODS), _RANDOM_LOG10_SIGMAS)
    return [compute_ln_ratio_to_rotd50(component, imt), 0.0, random_sigma**2 * (component == "random")]


def compute_component_ratio(
    source: str, target: str, imts: Sequence[str], recorded_ratios: Mapping[str, float]
) -> RandomRatio:
    """Compute the ratio of the component `target` to `source` at `imts`.

    `recorded_ratios` holds ln(RotD100 / RotD50) for the measures whose records had both.
    """
    target_moments, source_moments = (
        np.array([_compute_moments(component, imt, recorded_ratios) for imt in imts])
        for component in (target, source)
    )
    ln_ratio, event_variance, record_variance = (target_moments - source_moments).T[:, :, None]
    return RandomRatio(ln_ratio, event_variance=event_variance, record_variance=record_variance)

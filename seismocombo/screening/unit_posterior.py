"""The posterior probability of each possible unit of a table's intensity measures.

The evidence is each measure's offset from some ground-motion models. The offsets of a real region are
correlated between measures, so a ratio such as PGA to PGV weighs more than either offset does alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import logsumexp, softmax

from seismocombo.core.arrays import Bools, Floats
from seismocombo.core.imts import get_imt_type, get_period
from seismocombo.core.messages import Message

# For each standard unit, the units that it is confused with, and how many of each make one standard unit.
_CONFUSED_UNITS = {
    "g": {"m/s2": 9.81, "%g": 100.0, "cm/s2": 981.0},
    "cm/s": {"m/s": 0.01, "mm/s": 10.0},
    "m/s": {"cm/s": 100.0},
    "g s": {"m/s": 9.81, "cm/s": 981.0},
    "cm": {"m": 0.01, "mm": 10.0},
}
# The prior odds of each wrong unit against the right one, if the table states no unit: values that are in
# another unit, and values that were converted from a unit that they did not have.
_UNDECLARED_ODDS, _MISDECLARED_ODDS = 0.12, 0.06
# The prior odds of each wrong unit if the table, its format or the user states the unit.
_STATED_ODDS = 0.01
# The factors on those odds if PGA and SA differ in unit, and if one period differs from the others.
_MIXED_UNITS_FACTOR, _SINGLE_PERIOD_FACTOR = 0.3, 0.02
# Offsets are correlated as a common part plus a part that decays over this distance in ln period.
_COMMON_FRACTION, _CORRELATION_LENGTH = 0.45, 2.5
# PGA varies as SA does at this period in s, and so do shorter periods. PGV varies as SA at the second.
_SHORTEST_PERIOD, _PGV_PERIOD = 0.07, 0.5
# The independent standard deviation of a measure's offset, as a fraction of its total one.
_SA_NUGGET, _PGV_NUGGET = 0.2, 0.4
# One region in ten is atypical: its standard deviations are larger by this factor.
_SCALES, _SCALE_WEIGHTS = np.array([1.0, 1.6]), np.array([0.9, 0.1])


@dataclass(frozen=True)
class UnitError:
    """A `cause` that makes values exp(`ln_factor`) times too large, and its prior `odds` if unstated."""

    cause: Message
    ln_factor: float
    odds: float


def list_unit_errors(imt: str) -> list[UnitError]:
    """List the ways in which the unit of `imt` can be wrong."""
    standard_unit = get_imt_type(imt).unit
    errors = []
    for unit, factor in _CONFUSED_UNITS.get(standard_unit, {}).items():
        undeclared = Message("{unit}", code="undeclared_unit", unit=unit)
        misdeclared = Message(
            "{actual} already, but converted from {unit}",
            code="misdeclared_unit",
            actual=standard_unit,
            unit=unit,
        )
        errors += [
            UnitError(undeclared, float(np.log(factor)), _UNDECLARED_ODDS),
            UnitError(misdeclared, -float(np.log(factor)), _MISDECLARED_ODDS),
        ]
    return errors


def compute_unit_posterior(
    imts: Sequence[str], offset_groups: Sequence[Floats], covariance: Floats, is_stated: Bools
) -> tuple[Floats, Floats]:
    """Return the ln factors (hypothesis, imt) by which `imts` may be too large, and their probabilities.

    Args:
        imts: The intensity measures.
        offset_groups: The records' ln offsets (model, imt) from groups of models. The region is equally
            likely to resemble each group, and each model within it.
        covariance: The covariance (imt, imt) of the offsets if the units are right.
        is_stated: Whether each measure's unit is stated.
    """
    ln_factors, ln_priors = _build_hypotheses(imts, is_stated)
    offsets = np.vstack(offset_groups)
    model_weights = np.concatenate([np.full(len(group), 1 / len(group)) for group in offset_groups])
    cholesky = np.linalg.cholesky(covariance)
    white_offsets, white_factors = (
        solve_triangular(cholesky, values.T, lower=True).T for values in (offsets, ln_factors)
    )
    squared_distances = np.square(white_offsets[:, None] - white_factors).sum(axis=2)
    ln_likelihoods = logsumexp(
        -0.5 * squared_distances / _SCALES[:, None, None] ** 2,
        axis=(0, 1),
        b=np.outer(_SCALE_WEIGHTS / _SCALES ** len(imts), model_weights)[:, :, None],
    )
    return ln_factors, softmax(ln_priors + ln_likelihoods)


def _build_hypotheses(imts: Sequence[str], is_stated: Bools) -> tuple[Floats, Floats]:
    """Build the ln factors (hypothesis, imt) and ln prior odds of every combination of units of `imts`.

    Each type of measure has one unit, except that any single period may have its own.
    """
    type_names = np.array([get_imt_type(imt).name for imt in imts])
    names = list(dict.fromkeys(type_names))
    masks = np.array([type_names == name for name in names])

    def list_choices(mask: Bools) -> list[tuple[float, float]]:
        errors = list_unit_errors(imts[int(mask.argmax())])
        return [(error.ln_factor, _STATED_ODDS if is_stated[mask].all() else error.odds) for error in errors]

    ln_factors, priors = [], []
    for choices in product(*([(0.0, 1.0), *list_choices(mask)] for mask in masks)):
        choices_by_unit: dict[str, dict[float, float]] = {}
        for name, (ln_factor, odds) in zip(names, choices, strict=True):
            shared = choices_by_unit.setdefault(get_imt_type(name).unit, {})
            shared[ln_factor] = min(odds, shared.get(ln_factor, odds))
        ln_factors.append(np.array([ln_factor for ln_factor, _ in choices]) @ masks)
        priors.append(
            np.prod(
                [
                    np.prod(list(shared.values())) * _MIXED_UNITS_FACTOR ** (len(shared) - 1)
                    for shared in choices_by_unit.values()
                ]
            )
        )
    for mask in np.eye(len(imts), dtype=bool)[masks.sum(axis=1) @ masks > 1]:
        for ln_factor, odds in list_choices(mask):
            ln_factors.append(ln_factor * mask)
            priors.append(odds * _SINGLE_PERIOD_FACTOR)
    return np.array(ln_factors), np.log(priors)


def build_offset_covariance(imts: Sequence[str], correlated_sds: Floats, independent_sd: float) -> Floats:
    """Build the covariance of a real region's offsets at `imts`, from the sds of their two parts."""
    is_on_spectrum = np.array([get_imt_type(imt).is_on_spectrum for imt in imts])
    periods = np.where(
        is_on_spectrum, [max(get_period(imt) or 0, _SHORTEST_PERIOD) for imt in imts], _PGV_PERIOD
    )
    decay = np.exp(-np.abs(np.subtract.outer(np.log(periods), np.log(periods))) / _CORRELATION_LENGTH)
    loadings = np.sqrt(1 - np.where(is_on_spectrum, _SA_NUGGET, _PGV_NUGGET) ** 2)
    correlation: Floats = (_COMMON_FRACTION + (1 - _COMMON_FRACTION) * decay) * np.outer(loadings, loadings)
    np.fill_diagonal(correlation, 1.0)
    covariance: Floats = correlation * np.outer(correlated_sds, correlated_sds)
    return covariance + independent_sd**2 * np.eye(len(imts))

"""The outputs at a period between two fitted ones, and the uncertainty that the interpolation adds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from seismocombo.core.arrays import Floats
from seismocombo.core.imts import get_period, parse_imt
from seismocombo.core.priors import PRIORS
from seismocombo.model.period_correlation import compute_term_correlation
from seismocombo.model.terms.protocol import SIGMA_MU_TERMS

# The name of the output that holds the error of interpolating the terms. sigma_mu includes it.
SIGMA_MU_INTERPOLATION = "sigma_mu_interpolation"

_ALEATORY_NAMES = ("tau", "phi_s2s", "phi_ss")
_MIN_VARIANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Bracket:
    """The two fitted `imts` on either side of a period. Its methods take their arrays (2, scenario).

    `linear_weights` interpolate in `_warp_periods`. `conditional_weights` give the conditional mean of a term
    from its values at `imts`, and `residual_share` is its conditional variance over its prior variance.
    """

    imts: tuple[str, str]
    linear_weights: Floats
    conditional_weights: Floats
    residual_share: float

    def blend(self, values: Floats | Sequence[Floats]) -> Floats:
        """Interpolate the two rows of `values` with `linear_weights`."""
        blended: Floats = self.linear_weights[0] * values[0] + self.linear_weights[1] * values[1]
        return blended

    def compute_adjustment_effect(
        self, outputs: Mapping[str, Floats], departures: Floats, shares: tuple[float, float]
    ) -> dict[str, Floats]:
        """Add the error of interpolating the median's adjustment to sigma_mu in the ergodic `outputs`.

        The adjustment's variance along the spectrum is `shares` of its parameter variance and of its
        squared `departures` from the candidates' average. A region that differs much also differs in shape.
        """
        variance = self.residual_share * (
            shares[0] * outputs["sigma_mu_parameter"] ** 2 + shares[1] * self.blend(departures**2)
        )
        return {name: np.sqrt(outputs[name] ** 2 + variance) for name in ("sigma_mu", "sigma_mu_structure")}

    def interpolate_terms(
        self,
        ergodic: Mapping[str, Floats],
        fitted_ergodic: Mapping[str, Floats],
        fitted: Mapping[str, Floats],
        term_names: Sequence[str],
    ) -> dict[str, Floats]:
        """Compute the outputs that the terms change at this period, given its `ergodic` outputs.

        `fitted_ergodic` and `fitted` are the outputs at `imts` without and with the terms, and `term_names`
        name those that are parts of the terms' mean.
        """
        means = fitted["ln_median"] - fitted_ergodic["ln_median"]
        outputs = {name: self.conditional_weights @ fitted[name] for name in term_names}
        outputs["ln_median"] = ergodic["ln_median"] + self.conditional_weights @ means
        # Variances are interpolated, since a station may have a term at only one of the two periods.
        removed, blended_removed = np.zeros((2, means.shape[1]))
        for name in _ALEATORY_NAMES:
            before, after = (self.blend(values[name] ** 2) for values in (fitted_ergodic, fitted))
            outputs[name] = ergodic[name] * np.sqrt(after / np.maximum(before, _MIN_VARIANCE))
            removed += ergodic[name] ** 2 - outputs[name] ** 2
            blended_removed += before - after
        # What the terms move from sigma to sigma_mu follows the curvature of the ergodic sigma.
        curvature = np.divide(
            removed, blended_removed, out=np.ones_like(removed), where=blended_removed > _MIN_VARIANCE
        )
        added = self.blend(fitted["sigma_mu"] ** 2 - fitted_ergodic["sigma_mu"] ** 2)
        # The explained variance and the squared mean both estimate the variance of the mean. With equal
        # weights they predict the error best, as a site with a large term also has a rougher spectrum.
        mean_variance = (np.maximum(blended_removed - added, 0.0) + self.blend(means**2)) / 2
        error_variance = self.residual_share * mean_variance
        for name in ("sigma_mu", "sigma_mu_parameter"):
            outputs[name] = np.sqrt(ergodic[name] ** 2 + curvature * added + error_variance)
        outputs[SIGMA_MU_TERMS] = np.sqrt(curvature * self.blend(fitted[SIGMA_MU_TERMS] ** 2))
        outputs[SIGMA_MU_INTERPOLATION] = np.sqrt(error_variance)
        return outputs


def _warp_periods(periods: Floats) -> Floats:
    """Map `periods` (s) to ln period, compressed below plateau_period."""
    ln_ratios = np.log(periods / PRIORS.plateau_period)
    return np.maximum(ln_ratios, PRIORS.plateau_slope * ln_ratios)


@lru_cache(maxsize=1024)
def find_bracket(fitted_imts: tuple[str, ...], imt: str) -> Bracket | None:
    """Find the two of `fitted_imts` between which `imt` is interpolated; None if it is fitted or beyond."""
    # The engine may request a type that is not registered, which no model covers.
    period = get_period(imt) if parse_imt(imt) and imt not in fitted_imts else None
    if period is None:
        return None
    fitted_periods = sorted((value, name) for name in fitted_imts if (value := get_period(name)))
    below = [entry for entry in fitted_periods if entry[0] < period]
    above = [entry for entry in fitted_periods if entry[0] > period]
    if not below or not above:
        return None
    (low_period, low_imt), (high_period, high_imt) = below[-1], above[0]
    low, middle, high = _warp_periods(np.array([low_period, period, high_period]))
    fraction = (middle - low) / (high - low)
    correlation = compute_term_correlation([low_imt, high_imt, imt])
    weights = np.linalg.solve(correlation[:2, :2], correlation[:2, 2])
    residual_share = max(1 - float(weights @ correlation[:2, 2]), 0.0)
    return Bracket((low_imt, high_imt), np.array([1 - fraction, fraction]), weights, residual_share)


def build_residual_operator(fitted_imts: tuple[str, ...], imts: Sequence[str]) -> tuple[list[str], Floats]:
    """Build the matrix that maps a term of unit variance to its standardized interpolation error at `imts`.

    Returns the measures of its columns, and the matrix (imt, column). The rows of `fitted_imts` are zero.
    """
    columns = list(dict.fromkeys([*imts, *fitted_imts]))
    operator = np.zeros((len(imts), len(columns)))
    for row, imt in zip(operator, imts, strict=True):
        if bracket := find_bracket(fitted_imts, imt):
            row[[columns.index(name) for name in (imt, *bracket.imts)]] = 1.0, *-bracket.conditional_weights
            row /= np.sqrt(max(bracket.residual_share, _MIN_VARIANCE))
    return columns, operator


@lru_cache(maxsize=64)
def compute_residual_correlation(fitted_imts: tuple[str, ...], imts: tuple[str, ...]) -> Floats:
    """Compute the correlation (imt, imt) between the errors of interpolating `imts` from `fitted_imts`."""
    columns, operator = build_residual_operator(fitted_imts, imts)
    return operator @ compute_term_correlation(columns) @ operator.T

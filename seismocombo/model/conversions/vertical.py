"""Vertical motion as the product of a horizontal prediction and a V/H ratio (Gülerce and Abrahamson 2011).

A record whose horizontal motion is high tends to have a low ratio. So each part of the variance is

    var(ln V) = var(ln H) + var(ln V/H) + 2 rho sd(ln H) sd(ln V/H).
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from seismocombo.core.arrays import Floats
from seismocombo.core.columns import VERTICAL_COMPONENTS, VERTICAL_RATIO
from seismocombo.core.errors import InputError
from seismocombo.model.conversions.coefficients import interpolate_on_spectrum
from seismocombo.model.conversions.random_ratio import replace_moments
from seismocombo.model.equation import Equation
from seismocombo.model.terms.nonergodic.posterior import NonErgodicTerms
from seismocombo.model.terms.protocol import SIGMA_MU_TERMS

# The parts of the residual, in the order of `Equation.horizontal_correlations`.
RESIDUAL_PARTS = ("tau", "phi_s2s", "phi_ss")
# The correlations of a model whose records had no horizontals: the means over ESM's Italian records.
TYPICAL_CORRELATIONS = (0.0, -0.45, -0.3)


def attach_vertical_ratio(equation: Equation, ratio: Equation | None) -> Equation:
    """Return the horizontal `equation` with the V/H model `ratio`, if there is one."""
    if ratio is None:
        return equation
    check_vertical_ratio(equation.horizontal, ratio)
    return replace(equation, vertical_ratio=ratio)


def check_vertical_ratio(source: str, ratio: Equation) -> None:
    """Reject a `ratio` that is not a V/H model, or a `source` that is not horizontal."""
    if ratio.horizontal != VERTICAL_RATIO:
        raise InputError(
            "--vertical-ratio needs a V/H model; got one of the component {component}. Build it with "
            "--component V/H.",
            code="not_a_vertical_ratio",
            component=ratio.horizontal,
        )
    if source in VERTICAL_COMPONENTS:
        raise InputError(
            "--vertical-ratio multiplies horizontal motion; got a model of the component {component}. Give "
            "the horizontal model first.",
            code="vertical_ratio_of_vertical",
            component=source,
        )


def interpolate_correlations(ratio: Equation, imts: Sequence[str]) -> Floats:
    """Interpolate at `imts` the correlations (part, imt, 1) of the V/H `ratio` with horizontal motion."""
    correlations = []
    for index, typical in enumerate(TYPICAL_CORRELATIONS):
        values_by_imt = {imt: values[index] for imt, values in ratio.horizontal_correlations.items()}
        correlations.append([[interpolate_on_spectrum(values_by_imt, imt, typical)] for imt in imts])
    return np.array(correlations)


def condition_on_site(
    ratio: Mapping[str, Floats],
    ergodic: Mapping[str, Floats],
    site: Mapping[str, Floats],
    correlation: Floats,
) -> dict[str, Floats]:
    """Return the ergodic V/H outputs `ratio`, given a site's horizontal outputs `site`.

    The site's horizontal term is the departure of `site` from `ergodic`. It predicts the ratio's site term by
    their `correlation`, so that a resonance of the horizontal motion is not passed whole to the vertical.
    """
    slope = correlation * ratio["phi_s2s"] / np.maximum(ergodic["phi_s2s"], ratio["phi_s2s"]).clip(min=1e-12)
    return {
        **ratio,
        "ln_median": ratio["ln_median"] + slope * (site["ln_median"] - ergodic["ln_median"]),
        "phi_s2s": ratio["phi_s2s"] * np.sqrt(1 - correlation**2),
    }


def multiply_by_vertical_ratio(
    horizontal: Mapping[str, Floats], ratio: Mapping[str, Floats], correlations: Floats
) -> dict[str, Floats]:
    """Return the outputs of vertical motion from those of RotD50, `horizontal`, and those of V/H, `ratio`.

    `correlations` are from `interpolate_correlations`. The errors of the two ergodic medians are independent,
    and those of their terms are correlated as site terms are.
    """
    covariances = {
        name: correlation * horizontal[name] * ratio[name]
        for name, correlation in zip(RESIDUAL_PARTS, correlations, strict=True)
    }
    variances = {
        name: horizontal[name] ** 2 + ratio[name] ** 2 + 2 * covariance
        for name, covariance in covariances.items()
    }
    scale = 1 + sum(covariances.values()) / np.maximum(horizontal["sigma"] ** 2, 1e-12)
    vertical = replace_moments(horizontal, horizontal["ln_median"] + ratio["ln_median"], variances, scale)
    term_covariance = correlations[1] * horizontal.get(SIGMA_MU_TERMS, 0.0) * ratio.get(SIGMA_MU_TERMS, 0.0)
    for name in horizontal.keys() & ratio.keys():
        if name.startswith("sigma_mu"):
            has_terms = name in ("sigma_mu", "sigma_mu_parameter", SIGMA_MU_TERMS)
            variance = horizontal[name] ** 2 + ratio[name] ** 2 + 2 * has_terms * term_covariance
            vertical[name] = np.sqrt(variance.clip(min=0.0))
        elif name in NonErgodicTerms.output_names:
            vertical[name] = horizontal[name] + ratio[name]
    return vertical

"""Measures that a conditional GMPE derives from the composite's own PGA and SA, and so from its terms."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from seismocombo.candidates.components import compute_ln_ratio_to_rotd50
from seismocombo.candidates.openquake.relation import evaluate_conditional_gsim
from seismocombo.core.arrays import Floats, Scenarios
from seismocombo.core.columns import HORIZONTAL, get_motion
from seismocombo.core.tectonics import parse_region
from seismocombo.model.equation import Equation, fill_total_sigmas

# OpenQuake's conditional GMPEs by region and measure. They take and give RotD50.
_GSIMS = {("interface", "IA"): "MacedoEtAl2019SInter", ("slab", "IA"): "MacedoEtAl2019SSlab"}
DRIVING_IMTS = ("PGA", "SA(1.0)")


def find_conditional_gsim(tectonic_region: str | None, component: str, imt: str) -> str | None:
    """Return the name of the conditional GMPE for `imt` in `component` and `tectonic_region`, if any."""
    is_horizontal = get_motion(component) == HORIZONTAL
    return _GSIMS.get((parse_region(tectonic_region) or "", imt)) if is_horizontal else None


def list_conditional_imts(equation: Equation) -> dict[str, str]:
    """Return the conditional GMPE of each measure that `equation` has not fitted, but can drive."""
    return {
        imt: gsim
        for _, imt in _GSIMS
        if (gsim := find_conditional_gsim(equation.tectonic_region, equation.output_component, imt))
        and imt not in equation.imts
        and all(map(equation.has_imt, DRIVING_IMTS))
    }


def replace_conditional_imts(equation: Equation, imts: Sequence[str]) -> list[str]:
    """List `imts` without duplicates, and with `DRIVING_IMTS` instead of those conditional on `equation`."""
    conditional_imts = list_conditional_imts(equation)
    expansions = (DRIVING_IMTS if imt in conditional_imts else [imt] for imt in imts)
    return list(dict.fromkeys(name for expansion in expansions for name in expansion))


def add_conditional_outputs(
    equation: Equation, outputs: dict[str, Floats], scenarios: Scenarios, imts: Sequence[str]
) -> dict[str, Floats]:
    """Return the outputs at `imts`, given the `outputs` of `equation` at `replace_conditional_imts`."""
    evaluated_imts, gsims = replace_conditional_imts(equation, imts), list_conditional_imts(equation)
    rows = []
    for imt in imts:
        indices = list(map(evaluated_imts.index, DRIVING_IMTS if imt in gsims else [imt]))
        values = {name: array[indices] for name, array in outputs.items()}
        rows.append(_derive_outputs(gsims[imt], imt, values, scenarios, equation) if imt in gsims else values)
    return {name: np.vstack([row[name] for row in rows]) for name in outputs}


def _derive_outputs(
    gsim: str, imt: str, drivers: dict[str, Floats], scenarios: Scenarios, equation: Equation
) -> dict[str, Floats]:
    """Derive the outputs of `imt` by `gsim` from those of the `drivers` (driver, scenario) of `equation`.

    The median is linear in the drivers' ln medians, so its slopes weight their terms and their epistemic
    uncertainty, which counts as fully correlated. The conditional model's own scatter does not repeat.
    """
    to_rotd50 = [[-compute_ln_ratio_to_rotd50(equation.horizontal, name)] for name in DRIVING_IMTS]
    evaluate = partial(evaluate_conditional_gsim, gsim, scenarios, DRIVING_IMTS)
    values = np.array([drivers["ln_median"] + to_rotd50, drivers["sigma"], drivers["tau"], drivers["phi"]])
    ln_median, _, tau, phi = evaluate(values)
    slopes = np.array([evaluate(values + step[:, None])[0] - ln_median for step in np.eye(len(DRIVING_IMTS))])
    derived = {name: np.sum(slopes * array, axis=0) for name, array in drivers.items()}
    # The GMPE's own propagation, with and without the part that repeats at a site.
    values[3] = drivers["phi_ss"]
    phi_ss = evaluate(values)[3]
    derived |= {
        "ln_median": ln_median + compute_ln_ratio_to_rotd50(equation.horizontal, imt),
        "tau": tau,
        "phi_ss": phi_ss,
        "phi_s2s": np.sqrt(np.maximum(phi**2 - phi_ss**2, 0.0)),
    }
    fill_total_sigmas(derived)
    return derived

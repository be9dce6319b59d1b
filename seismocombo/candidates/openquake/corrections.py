"""Corrections of OpenQuake's GMPEs that use a wrong unit or give a wrong standard deviation."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from seismocombo.candidates.candidate import Columns
from seismocombo.candidates.probing.scenarios import build_scenarios, with_default_site_columns
from seismocombo.core.arrays import Floats
from seismocombo.core.imts import get_imt_type

# The scenario at which a unit is measured: magnitude, Rjb in km, and the typical PGA there in g.
_MAGNITUDE, _DISTANCE, _PGA = 6.0, 20.0, 0.11
# No published standard deviation reaches this, in ln units.
MAX_SIGMA = 3.0


def build_probe_columns(fixed: Columns) -> Columns:
    """Build the context of one ordinary scenario, with the constant predictors `fixed`."""
    return {**with_default_site_columns(build_scenarios(_MAGNITUDE, _DISTANCE)), **fixed, "sids": 0}


def measure_ln_unit_factor(
    compute: Callable[[Columns, Sequence[str], Floats], None], fixed: Columns, imt: str
) -> float:
    """Return ln `engine_unit_factor` of `imt` if `compute` uses that unit, and 0 if the standard one.

    The unit is the one that brings the median nearer to the typical value. `fixed` are constant predictors.
    """
    imt_type, out = get_imt_type(imt), np.zeros((4, 1, 1))
    compute(build_probe_columns(fixed), [imt], out)
    ln_factor = math.log(imt_type.engine_unit_factor)
    excess = out[0, 0, 0] - imt_type.estimate_ln_value(math.log(_PGA), _MAGNITUDE)
    return ln_factor if abs(excess - ln_factor) < abs(excess) else 0.0


def correct_sigmas(instance: Any, values: Columns, imts: Sequence[Any], out: Floats) -> None:
    """Correct `out` (4, imt, row) if `instance` is WangEtAl2025, at the engine's `imts`.

    Outside the magnitudes between which tau and phi are interpolated, OpenQuake 3.25 and 3.26 return that
    limiting magnitude instead of the coefficient for it.
    """
    if type(instance).__name__ != "WangEtAl2025":
        return
    for index, imt in enumerate(imts):
        coefficients, (_, sigma, tau, phi) = instance.COEFFS[imt], out[:, index]
        for name, deviation in (("tau", tau), ("phi", phi)):
            limit = np.where(np.asarray(values["mag"]) <= 6.0, *(coefficients[name + end] for end in "12"))
            np.copyto(deviation, limit, where=deviation > MAX_SIGMA)
        np.hypot(tau, phi, out=sigma)

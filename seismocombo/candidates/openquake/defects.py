"""Detect the GMPEs that `corrections` would correct, among the other branches of a logic tree."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from seismocombo.candidates.openquake.corrections import (
    MAX_SIGMA,
    build_probe_columns,
    measure_ln_unit_factor,
)
from seismocombo.candidates.openquake.relation import compute_uncorrected, get_average_members, walk_gsims
from seismocombo.core.imts import get_imt_type, parse_imt


def find_uncorrected_gsim(instance: Any, imts: Iterable[str]) -> tuple[str, str] | None:
    """Return the name of a GMPE in `instance`, and one of `imts` at which its unit or its sigma is wrong.

    A candidate is corrected, but the engine evaluates the other branches of a logic tree as they are.
    """
    optional_imts = [imt for imt in imts if parse_imt(imt) and get_imt_type(imt).is_optional]
    # A ModifiableGMPE may hold the user's own correction.
    for gsim in [instance] if type(instance).__name__ == "ModifiableGMPE" else walk_gsims(instance):
        if not type(gsim).__module__.startswith("openquake.") or get_average_members(gsim):
            continue
        declared = {item.__name__ for item in gsim.DEFINED_FOR_INTENSITY_MEASURE_TYPES}
        for imt in filter(declared.__contains__, optional_imts):
            compute, out = partial(compute_uncorrected, gsim), np.zeros((4, 1, 1))
            compute(build_probe_columns({}), [imt], out)
            if out[1].max() > MAX_SIGMA or measure_ln_unit_factor(compute, {}, imt):
                return type(getattr(gsim, "gmpe", gsim)).__name__, imt
    return None

"""Replacements in the convolution of hazard on rock with a site's amplification."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtr

from seismocombo.core.arrays import Floats
from seismocombo.core.errors import InputError
from seismocombo.exporting.engine_patches.patch import WorkerPatcher

# The largest factors by which soil raises and lowers motion, scatter included, and the ratio between
# consecutive rock levels.
_MAX_AMPLIFICATION, _MAX_DEAMPLIFICATION, _LEVEL_RATIO = 20.0, 10.0, 1.15
# The width of the integration bins, in ln units.
_BIN_WIDTH = 0.01


def is_convolved(oq: Any) -> bool:
    """Return whether the job with the parameters `oq` convolves its curves with an amplification."""
    has_curves = oq.calculation_mode in ("classical", "disaggregation")
    return has_curves and "amplification" in oq.inputs and oq.amplification_method == "convolution"


def extend_rock_levels(oq: Any) -> None:
    """Extend the rock levels of `oq` well beyond its soil levels. The engine drops hazard outside them."""
    if not oq.soil_intensities:
        raise InputError(
            "seismocombo needs the levels of the soil's curves for a convolution. Set soil_intensities in "
            "{job}.",
            code="missing_soil_intensities",
            job=oq.inputs["job_ini"],
        )
    if oq.hazard_calculation_id:
        from openquake.commonlib import datastore

        # The rock curves are already computed, at the levels of that calculation.
        with datastore.read(oq.hazard_calculation_id) as parent:
            oq.hazard_imtls = {imt: list(parent["oqparam"].imtls[imt]) for imt in oq.hazard_imtls}
        return
    levels = np.concatenate(list(oq.hazard_imtls.values()))
    low = min(levels.min(), min(oq.soil_intensities) / _MAX_AMPLIFICATION)
    high = max(levels.max(), max(oq.soil_intensities) * _MAX_DEAMPLIFICATION)
    rock_levels = np.geomspace(low, high, math.ceil(math.log(high / low, _LEVEL_RATIO)) + 1).tolist()
    oq.hazard_imtls = dict.fromkeys(oq.hazard_imtls, rock_levels)


def _check_rock_levels(rock_levels: Floats, soil_levels: Floats) -> None:
    """Reject `rock_levels` that are too narrow for `soil_levels`, as an earlier calculation's can be."""
    low, high = min(soil_levels) / _MAX_AMPLIFICATION, max(soil_levels) * _MAX_DEAMPLIFICATION
    if min(rock_levels) > low * _LEVEL_RATIO or max(rock_levels) < high / _LEVEL_RATIO:
        raise InputError(
            "seismocombo stopped this job: OpenQuake would drop the hazard outside the rock levels, "
            "{min_level:g} to {max_level:g}. Run the sources and the amplification in one job, without --hc, "
            "or compute the rock curves from {low:g} to {high:g}.",
            code="rock_levels_too_narrow",
            min_level=min(rock_levels),
            max_level=max(rock_levels),
            low=low,
            high=high,
        )


def convolve_curves(amplifier: Any, code: bytes, imt: str, poes: Any) -> Floats:
    """Convolve the rock `poes` (level, branch) of `imt` with the amplification `code` of `amplifier`.

    Returns the probabilities of exceedance (soil level, branch).
    """
    if code == b"" and len(amplifier.ampcodes) == 1:
        [code] = amplifier.ampcodes
    _check_rock_levels(amplifier.imtls[imt], amplifier.amplevels)
    ln_levels = np.log(amplifier.imtls[imt])
    edges = np.arange(ln_levels[0], ln_levels[-1] + 2 * _BIN_WIDTH, _BIN_WIDTH)
    centres = edges[:-1] + _BIN_WIDTH / 2
    factors, sigmas = amplifier._interp(code, imt, np.exp(centres))
    # The spread of motion within a bin keeps the integrand smooth when the amplification has no scatter.
    sigmas = np.hypot(sigmas, _BIN_WIDTH / math.sqrt(12))
    exceedance = ndtr((centres + np.log(factors) - np.log(amplifier.amplevels)[:, None]) / sigmas)
    curves = np.reshape(poes, (len(ln_levels), -1)).T.astype(float)
    edge_poes = np.zeros((len(curves), len(edges)))
    for row, curve in zip(edge_poes, curves, strict=True):
        if (is_positive := curve > 0).any():
            row[:] = np.exp(
                np.interp(edges, ln_levels[is_positive], np.log(curve[is_positive]), right=-np.inf)
            )
    soil_poes: Floats = exceedance @ -np.diff(edge_poes).T
    return soil_poes


def check_reference_vs30(
    original: Any, amplifier: Any, vs30: Any, tolerance: float, gsims_by_region: dict[str, Any]
) -> None:
    """Run `Amplifier.check` without the GMPEs that take Vs30 and declare no reference velocity."""
    checked_gsims = [
        gsim
        for gsims in gsims_by_region.values()
        for gsim in gsims
        if hasattr(gsim, "DEFINED_FOR_REFERENCE_VELOCITY") or "vs30" not in gsim.REQUIRES_SITES_PARAMETERS
    ]
    original(amplifier, vs30, tolerance, {"*": checked_gsims})
    amplifier.worker_patcher = WorkerPatcher()

"""Exact probabilities of exceedance on nonlinear soil, where the engine assumes a lognormal distribution."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from seismocombo.core.errors import InputError


def generate_soil_poes(original: Any, maker: Any, ctx: Any) -> Iterator[tuple[Any, ...]]:
    """Yield the slices of `ContextMaker._gen_poes` (`original`) for `ctx`, exact on nonlinear soil."""
    from seismocombo.exporting.gsim import build_soil_distributions

    exact_poes = {
        index: np.vstack(
            [
                distribution.compute_exceedance(ln_levels, maker.truncation_level)
                for distribution, ln_levels in zip(distributions, maker.loglevels.array, strict=True)
            ],
            dtype=np.float32,
        )
        for index, distributions in build_soil_distributions(maker, ctx).items()
    }
    for poes, *moments, rows in original(maker, ctx):
        for index, branch_poes in exact_poes.items():
            poes[:, :, index] = branch_poes[:, rows].T
        yield poes, *moments, rows


def check_nonlinear_job(oq: Any, *, is_hazard_process: bool) -> None:
    """Reject a job `oq` whose results would assume that motion on nonlinear soil is lognormal.

    `seismocombo hazard`, which `is_hazard_process`, computes disaggregations and conditional spectra itself.
    """
    modes = ("classical", "preclassical", *["disaggregation"] * is_hazard_process)
    if oq.calculation_mode not in modes or oq.postproc_func.startswith("conditional_spectrum"):
        raise InputError(
            "An amplification that depends on rock_level needs a classical job, or `seismocombo hazard` for "
            "a disaggregation or conditional spectrum; got {mode}. For ground-motion fields, give the job an "
            "amplification_csv.",
            code="nonlinear_site_mode",
            mode=oq.postproc_func or oq.calculation_mode,
        )
    if oq.horiz_comp_to_geom_mean:
        raise InputError(
            "horiz_comp_to_geom_mean does not apply to an amplification that depends on rock_level. Remove "
            "it from the job, and give --component geometric_mean.",
            code="nonlinear_site_component",
        )

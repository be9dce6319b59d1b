"""Checks that stop a job whose results would be wrong, under `hazard` and under plain `oq` alike."""

from collections.abc import Iterable
from typing import Any

from seismocombo.core.errors import InputError
from seismocombo.exporting.logic_trees.nrml import CLASS_NAME


def check_conditioned_imts(oq: Any) -> None:
    """Reject intensity measures of the job `oq` that the engine cannot condition on stations."""
    if non_spectral_imts := [imt for imt in oq.imtls if not imt.startswith(("PGA", "SA("))]:
        raise InputError(
            "seismocombo cannot run {job}: the engine conditions only PGA and SA on stations, and the job "
            "requests {imt}. Request it in a job without station_data_file.",
            code="imt_not_conditionable",
            job=oq.inputs["job_ini"],
            imt=non_spectral_imts[0],
        )


def check_amplified_outputs(oq: Any, has_conditional_spectra: bool) -> None:
    """Reject outputs of the job `oq` that the engine computes on rock in spite of its amplification file."""
    # A classical loss calculation reads the rock curves.
    is_rock_mode = oq.calculation_mode.startswith(("disaggregation", "classical_"))
    needs_rock = has_conditional_spectra or "station_data" in oq.inputs or is_rock_mode
    if needs_rock and "amplification" in oq.inputs:
        raise InputError(
            "With the amplification of {job}, the engine would treat motions on soil as motions on rock. "
            "Remove it from the job; for one site, give it to seismocombo as --amplification.",
            code="unsupported_with_job_amplification",
            job=oq.inputs["job_ini"],
        )


def check_branches(inputs: Any, gsims: Iterable[Any]) -> None:
    """Reject composites among `gsims` whose export options conflict with a job's `inputs`."""
    unwrapped_gsims = (getattr(gsim, "gmpe", gsim) for gsim in gsims)
    for gsim in (gsim for gsim in unwrapped_gsims if type(gsim).__name__ == CLASS_NAME):
        variant = gsim.variant
        if "amplification" in inputs and (variant.term_tags or variant.station or variant.amplification):
            raise InputError(
                "{job} amplifies rock motion itself, and its composite already includes the site's response. "
                "Run `seismocombo export` without --nonergodic, --station and --amplification.",
                code="amplified_branch_amplified_again",
                job=inputs["job_ini"],
            )
        if "station_data" in inputs and "nonergodic" in variant.term_tags and gsim.branch.epsilon:
            raise InputError(
                "Conditioning on stations would absorb a non-ergodic branch's uniform shift into the event "
                "term. For {job}, run `seismocombo export --nonergodic --samples 50`.",
                code="conditioned_parallel_branch",
                job=inputs["job_ini"],
            )

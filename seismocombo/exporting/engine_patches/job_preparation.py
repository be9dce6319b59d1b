"""The step added to the engine's validation of a job, under `hazard` and under plain `oq` alike."""

from typing import Any

from seismocombo.exporting.engine_patches.convolution import extend_rock_levels, is_convolved
from seismocombo.exporting.engine_patches.distances import extend_maximum_distance
from seismocombo.exporting.engine_patches.job_checks import check_amplified_outputs


def prepare_job(original: Any, oq: Any) -> None:
    """Verify the patches that the job `oq` depends on, correct its parameters, and run `OqParam.validate`."""
    # The registry imports this module.
    from seismocombo.exporting.engine_patches.registry import verify_patches

    verify_patches(oq)
    check_amplified_outputs(oq, oq.postproc_func.startswith("conditional_spectrum"))
    extend_maximum_distance(oq)
    if is_convolved(oq) and oq.hazard_imtls:
        extend_rock_levels(oq)
    original(oq)

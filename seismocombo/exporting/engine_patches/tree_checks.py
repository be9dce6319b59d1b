"""Checks of a job's logic tree that has a composite, which need the job or the other branches."""

from pathlib import Path
from typing import Any

from seismocombo.candidates.openquake.defects import find_uncorrected_gsim
from seismocombo.core.columns import get_motion
from seismocombo.core.errors import InputError
from seismocombo.core.io.logic_tree import (
    REGION_ATTRIBUTE,
    find_branch_sets,
    find_default_branch_sets,
    read_tree,
)
from seismocombo.exporting.engine_patches.nonlinear_soil import check_nonlinear_job
from seismocombo.exporting.engine_patches.patch import Scope
from seismocombo.exporting.logic_trees import components, imt_weights
from seismocombo.exporting.logic_trees.nrml import CLASS_NAME
from seismocombo.model.conversions.damping import REFERENCE_DAMPING

_CONVERTING_CLASSES = (CLASS_NAME, "SeismoComboConverted")


def read_checked_tree(original: Any, oq: Any, *args: Any, **kwargs: Any) -> Any:
    """Read the tree of the job `oq` with the engine's `original`, and check it if it has a composite."""
    tree = original(oq, *args, **kwargs)
    if composites := [gsim for branch in tree.branches if (gsim := _find_composite(branch.gsim))]:
        components.check_one_motion(
            get_motion(components.get_gsim_component(branch.gsim)) for branch in tree.branches
        )
        if any(components.get_gsim_component(gsim) in components.PEAK_COMPONENTS for gsim in composites):
            _check_components(tree, oq)
        _check_reduced_sigma(tree)
        _check_other_gsims(tree, oq)
        _check_damping(tree)
        if any(gsim.variant.has_nonlinear_site for gsim in composites):
            _check_nonlinear_site(tree, oq)
        if "gsim_logic_tree" in oq.inputs:
            _apply_imt_weights(tree, oq)
    return tree


def _find_composite(gsim: Any) -> Any:
    """Return the composite that `gsim` is or wraps, or None."""
    wrapped = components.iterate_wrapped_gsims(gsim)
    return next((inner for inner in wrapped if type(inner).__name__ == CLASS_NAME), None)


def _find_converting_gsim(gsim: Any) -> Any:
    """Return the outermost GMPE in `gsim` that has a conversion, or None."""
    wrapped = components.iterate_wrapped_gsims(gsim)
    return next((inner for inner in wrapped if type(inner).__name__ in _CONVERTING_CLASSES), None)


def _check_components(tree: Any, oq: Any) -> None:
    """Reject a composite of a peak component if the rest of `tree`, or the job `oq`, has another."""
    peak_weights: list[tuple[str, float]] = []
    other_weights: list[tuple[str, float]] = []
    for branch in tree.branches:
        composite = _find_composite(branch.gsim)
        component = components.get_gsim_component(_find_converting_gsim(branch.gsim) or branch.gsim)
        is_peak_composite = composite and component in components.PEAK_COMPONENTS
        (peak_weights if is_peak_composite else other_weights).append((component, branch.weight["weight"]))
    target = components.select_common_component(other_weights) or components.select_common_component(
        peak_weights
    )
    if oq.horiz_comp_to_geom_mean:
        # The engine converts the larger component, but not RotD100.
        peak_weights = [(component, weight) for component, weight in peak_weights if component != "larger"]
        target = components.GEOMETRIC_MEAN
    if mismatched := [component for component, weight in peak_weights if weight and component != target]:
        raise InputError(
            "The seismocombo composite predicts the component {component}, and the rest of this job "
            '{target}. Add the line component = "{target}" to each of its branches, or export it again '
            "with --tree, which converts it.",
            code="component_mismatch",
            component=mismatched[0],
            target=target,
        )


def _check_damping(tree: Any) -> None:
    """Reject `tree` if its branches differ in damping."""
    gsims = (_find_converting_gsim(branch.gsim) for branch in tree.branches)
    dampings = {gsim.conversion.damping if gsim else REFERENCE_DAMPING for gsim in gsims}
    if len(dampings) > 1:
        raise InputError(
            "The branches of this tree have the dampings {dampings}. Run `seismocombo export --tree` with "
            "--damping, which converts them all.",
            code="damping_mismatch",
            dampings=sorted(dampings),
        )


def _check_nonlinear_site(tree: Any, oq: Any) -> None:
    """Reject a job `oq`, or a wrapper in `tree`, that would treat motion on nonlinear soil as lognormal."""
    # The registry imports this module.
    from seismocombo.exporting.engine_patches.registry import is_scope_applied

    check_nonlinear_job(oq, is_hazard_process=is_scope_applied(Scope.HAZARD_PROCESS))
    for branch in tree.branches:
        composite = _find_composite(branch.gsim)
        if composite and composite.variant.has_nonlinear_site and composite is not branch.gsim:
            raise InputError(
                "{gmpe} cannot modify a composite whose amplification depends on rock_level. Remove it from "
                "the branch, and change the amplification instead.",
                code="nonlinear_site_wrapped",
                gmpe=type(branch.gsim).__name__,
            )


def _check_other_gsims(tree: Any, oq: Any) -> None:
    """Reject a branch of `tree` whose unit or sigma is wrong at a measure of the job `oq`."""
    for branch in tree.branches:
        if branch.weight["weight"] and (defect := find_uncorrected_gsim(branch.gsim, oq.imtls)):
            raise InputError(
                "seismocombo stopped this job: in this version of OpenQuake, {gmpe} gives {imt} in a wrong "
                "unit or with a wrong standard deviation. Remove its branch from the tree; it can be a "
                "candidate of the composite.",
                code="defective_tree_gmpe",
                gmpe=defect[0],
                imt=defect[1],
            )


def _check_reduced_sigma(tree: Any) -> None:
    """Reject a region of `tree` whose branches with a reduced sigma are all medians without sigma_mu."""
    from seismocombo.exporting.gsim import is_only_median

    for region, gsims in tree.values.items():
        composites = [gsim for gsim in map(_find_composite, gsims) if gsim and gsim.variant.has_reduced_sigma]
        if composites and not any(
            not gsim.branch.is_median or gsim.variant.total_variance or is_only_median(gsim)
            for gsim in composites
        ):
            raise InputError(
                "The seismocombo composite for {region!r} has a reduced sigma and no branches for "
                "sigma_mu, which understates hazard. Export it again, or add the line total_variance = true "
                "to its branch.",
                code="reduced_sigma_alone",
                region=region,
            )


def _apply_imt_weights(tree: Any, oq: Any) -> None:
    """Give `tree` the weights of the measures of the job `oq` where the engine would use the default ones."""
    # The registry imports this module.
    from seismocombo.exporting.engine_patches.registry import is_scope_applied

    root = read_tree(Path(oq.base_path, oq.inputs["gsim_logic_tree"]))
    collapsed = [region for region in tree.values if tree.bsetdict[region] in oq.collapse_gsim_logic_tree]
    for branch_set in find_branch_sets(root):
        if (region := branch_set.get(REGION_ATTRIBUTE)) in collapsed and len(
            imt_weights.read_job_weights(branch_set, [*oq.imtls, "default"])
        ) > 1:
            raise InputError(
                "seismocombo stopped this job: OpenQuake would drop the weights by measure for {region!r} "
                "when it collapses them. Remove {branch_set} from collapse_gsim_logic_tree.",
                code="imt_weights_collapsed",
                region=region,
                branch_set=tree.bsetdict[region],
            )
    # `hazard` averages scenarios, disaggregations and conditional spectra itself.
    uses_default_weights = (
        imt_weights.ignores_imt_weights(oq)
        if is_scope_applied(Scope.HAZARD_PROCESS)
        else imt_weights.has_default_weighted_outputs(oq)
    )
    if not (uses_default_weights and imt_weights.set_default_weights(root, oq.imtls, tree.values)):
        return
    for branch_set in find_default_branch_sets(root):
        if (region := branch_set.get(REGION_ATTRIBUTE)) not in collapsed:
            [weights] = imt_weights.read_job_weights(branch_set, ["default"])
            branches = [branch for branch in tree.branches if branch.trt == region]
            for branch, weight in zip(branches, weights, strict=False):
                branch.weight.dic = dict.fromkeys(branch.weight.dic, weight)

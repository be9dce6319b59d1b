"""Weights by intensity measure, in the jobs for which the engine uses only a branch's default weight."""

from collections.abc import Collection
from typing import Any
from xml.etree.ElementTree import Element

from seismocombo.core.errors import InputError
from seismocombo.core.io.logic_tree import REGION_ATTRIBUTE, find_branch_sets


def ignores_imt_weights(oq: Any) -> bool:
    """Return whether the job with the engine's parameters `oq` is sampled or event-based."""
    return bool(oq.number_of_logic_tree_samples) or oq.calculation_mode.startswith(("event_based", "ebrisk"))


def has_default_weighted_outputs(oq: Any) -> bool:
    """Return whether the engine averages any output of the job `oq` with the default weights.

    Only the curves of an enumerated classical job use the weights by measure. Mean disaggregations,
    post-processors such as the conditional spectrum, a scenario's average fields and losses do not.
    """
    is_curve_job = oq.calculation_mode in ("classical", "preclassical") and not oq.postproc_func
    return ignores_imt_weights(oq) or not is_curve_job


def read_job_weights(branch_set: Element, imts: Collection[str]) -> set[tuple[float, ...]]:
    """Read the distinct lists of weights that the branches of `branch_set` have at `imts`."""
    branch_weights = [
        {weight.get("imt"): float(weight.text or 0) for weight in branch.iter("uncertaintyWeight")}
        for branch in branch_set.iter("logicTreeBranch")
    ]
    return {tuple(weights.get(imt, weights[None]) for weights in branch_weights) for imt in imts}


def set_default_weights(root: Element, imts: Collection[str], regions: Collection[str]) -> bool:
    """Give each branch of `regions` under `root` its weight at `imts` as its only one.

    Returns whether a default weight changed. Rejects weights that differ between `imts`.
    """
    is_changed = False
    for branch_set in find_branch_sets(root):
        if not imts or (region := branch_set.get(REGION_ATTRIBUTE)) not in regions:
            continue
        weights, *others = read_job_weights(branch_set, imts)
        if others:
            raise InputError(
                "seismocombo stopped this job: the weights for {region!r} differ between its measures "
                "({imts}), and OpenQuake applies them only to classical curves with "
                "number_of_logic_tree_samples = 0. Run one job for each measure, or remove the weights by "
                "measure from the tree. `seismocombo hazard` also applies them to a scenario, a "
                "disaggregation and a conditional spectrum.",
                code="imt_weights_ignored",
                region=region,
                imts=", ".join(imts),
            )
        for branch, weight in zip(branch_set.iter("logicTreeBranch"), weights, strict=True):
            for element in branch.iter("uncertaintyWeight"):
                is_changed |= "imt" not in element.attrib and float(element.text or 0) != weight
                element.text = f"{weight:.12g}"
    return is_changed

"""The job's original tree as a baseline: it must define AvgSA as the composite does, and differ from it."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from seismocombo.candidates.openquake.defects import find_uncorrected_gsim
from seismocombo.core.columns import get_motion
from seismocombo.core.imts import get_imt_type, parse_imt
from seismocombo.core.io.logic_tree import REGION_ATTRIBUTE, find_branch_sets, read_tree
from seismocombo.exporting.hazard.job import Job
from seismocombo.exporting.logic_trees import nrml
from seismocombo.exporting.logic_trees.avgsa import apply_averaging, construct_gmpe, parse_gmpe
from seismocombo.exporting.logic_trees.components import list_tree_motions
from seismocombo.exporting.logic_trees.conversions import apply_conversion, check_earlier_conversions
from seismocombo.exporting.logic_trees.imt_weights import ignores_imt_weights, set_default_weights
from seismocombo.exporting.logic_trees.options import TreeOptions
from seismocombo.model.average_sa import is_average_sa
from seismocombo.model.composite import Composite


def prepare_baseline_tree(tree: Path, job: Job, options: TreeOptions, directory: Path) -> Path:
    """Return the path `tree`, or that of a copy in `directory` with the additions that an export makes.

    Those are explicit weights by intensity measure, and the conversions and any AvgSA of `options`. If the
    engine would use the default weights, they become those of the measures of `job`.
    """
    root, has_average_sa = read_tree(tree), any(map(is_average_sa, job.oq.imtls))
    check_earlier_conversions(root, options)
    is_reweighted = ignores_imt_weights(job.oq) and set_default_weights(root, job.oq.imtls, job.regions)
    if not (nrml.fill_imt_weights(root) or is_reweighted or has_average_sa or options.has_conversion_options):
        return tree
    directory.mkdir()
    nrml.copy_branch_files(root, tree.parent, directory)
    if options.has_conversion_options:
        apply_conversion(root, options, directory)
    if has_average_sa:
        apply_averaging(root, options, directory)
    nrml.write_tree(root, directory / nrml.TREE_FILE)
    return directory / nrml.TREE_FILE


def _iterate_branches(root: Element, regions: Sequence[str]) -> Iterator[tuple[Element, str, dict[str, Any]]]:
    """Yield each branch of `regions` under `root`, with the name and the arguments of its GMPE."""
    for branch_set in find_branch_sets(root):
        for branch in (
            branch_set.findall("logicTreeBranch") if branch_set.get(REGION_ATTRIBUTE) in regions else ()
        ):
            yield branch, *parse_gmpe(next(branch.iter("uncertaintyModel")))


def describe_incomparable_tree(tree: Path, imts: Sequence[str], component: str | None) -> str:
    """State why the GMPEs of `tree` cannot be compared with a composite in `component` at `imts`, or ""."""
    root = read_tree(tree)
    if other_motions := list_tree_motions(root, tree.parent) - {get_motion(component)}:
        return f"they predict {min(other_motions)} motion"
    optional_imts = [imt for imt in imts if parse_imt(imt) and get_imt_type(imt).is_optional]
    for model in root.iter("uncertaintyModel") if optional_imts else ():
        if defect := find_uncorrected_gsim(construct_gmpe(*parse_gmpe(model), tree.parent), optional_imts):
            return "OpenQuake's {} gives {} in a wrong unit or with a wrong standard deviation".format(
                *defect
            )
    return ""


def is_same_tree(original: Path, exported: Path, regions: Sequence[str], relations: Sequence[Path]) -> bool:
    """Return whether the trees `original` and `exported` have equal models and weights in all `regions`.

    `relations` are the files of the user's own GMPEs, which loading a model needs.
    """

    @cache
    def read_canonical_text(path: Path, key: str) -> str:
        # An earlier release may have serialized the same model differently.
        return (
            Composite.load(path, list(relations)).to_json()
            if key == "model_file"
            else path.read_text("utf-8")
        )

    def describe_branches(tree: Path, region: str) -> list[tuple[Any, ...]]:
        descriptions = []
        for branch, _, arguments in _iterate_branches(read_tree(tree), [region]):
            files = {
                key: read_canonical_text(tree.parent / arguments[key], key)
                for key in arguments
                if key.endswith("_file")
            }
            weights = {round(float(weight.text or 0), 6) for weight in branch.iter("uncertaintyWeight")}
            descriptions.append((arguments | files, weights))
        return descriptions

    if any(name != nrml.CLASS_NAME for _, name, _ in _iterate_branches(read_tree(original), regions)):
        return False
    pairs = ([describe_branches(tree, region) for tree in (original, exported)] for region in regions)
    return all(len(old) == len(new) and all(branch in new for branch in old) for old, new in pairs)

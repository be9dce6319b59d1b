"""Replacements that keep a logic tree's branches and check them. `original` is the engine's function."""

from collections.abc import Collection
from typing import Any

from seismocombo.core.errors import InputError
from seismocombo.exporting.engine_patches.job_checks import check_branches
from seismocombo.exporting.engine_patches.patch import WorkerPatcher
from seismocombo.model.average_sa import is_average_sa
from seismocombo.model.branches import MAX_SAMPLED_BRANCHES

# The engine's alphabet has only characters below this code point.
_FIRST_UNUSED_CODE_POINT = 0x100


def extend_alphabet(alphabet: str) -> str:
    """Return `alphabet` extended to one character for each of `MAX_SAMPLED_BRANCHES` branches."""
    offsets = range(len(alphabet), MAX_SAMPLED_BRANCHES)
    return alphabet + "".join(chr(_FIRST_UNUSED_CODE_POINT + offset) for offset in offsets)


def collapse_branch_sets(original: Any, tree: Any, branch_set_ids: Collection[str]) -> Any:
    """Collapse the sets of `tree` that are in `branch_set_ids`, and keep every branch of the others."""
    collapsed = original(tree, branch_set_ids)
    collapsed.branches = [
        branch
        for region in dict.fromkeys(branch.trt for branch in tree.branches)
        for branch in (collapsed if tree.bsetdict[region] in branch_set_ids else tree).branches
        if branch.trt == region
    ]
    return collapsed


def initialize_context_maker(original: Any, maker: Any, *args: Any, **kwargs: Any) -> None:
    """Initialize the ContextMaker `maker`, and reject GMPEs that cannot serve its job, as for AvgSA."""
    original(maker, *args, **kwargs)
    maker.worker_patcher = WorkerPatcher()
    check_branches(getattr(maker.oq, "inputs", ()), maker.gsims)
    if any(map(is_average_sa, maker.imtls)):
        from seismocombo.exporting.avgsa_gsim import lacks_avgsa

        if unsupported_gsims := list(filter(lacks_avgsa, maker.gsims)):
            raise InputError(
                "The job requests AvgSA, which {gmpe} lacks. Export the tree again with --correlation, such "
                "as baker_jayaram: its GMPEs are then averaged as the composite is.",
                code="gmpe_lacks_avgsa",
                gmpe=type(unsupported_gsims[0]).__name__,
            )

"""Read the branches of an OpenQuake GMPE logic tree."""

import ast
import math
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from seismocombo.candidates.openquake.arguments import Arguments, parse_gsim
from seismocombo.core.errors import InputError
from seismocombo.core.io.logic_tree import REGION_ATTRIBUTE, find_default_branch_sets, match_region, read_tree


@dataclass(frozen=True)
class Branch:
    """One branch: the name of a GMPE, its arguments and its weight."""

    gsim: str
    arguments: Arguments
    weight: float


def read_branches(path: Path) -> dict[str, list[Branch]]:
    """Read the branches of positive weight in `path` by tectonic region, without instantiating GMPEs."""
    regions: dict[str, list[Branch]] = {}
    for branch_set in find_default_branch_sets(read_tree(path)):
        region = branch_set.get(REGION_ATTRIBUTE, "")
        branches = [_parse_branch(path, element) for element in branch_set.findall("logicTreeBranch")]
        weights = [branch.weight for branch in branches]
        if not is_normalised(weights):
            raise InputError(
                "{path}: the weights for {region!r} sum to {total:g}. Make them sum to 1.",
                code="unnormalised_branch_weights",
                path=path,
                region=region,
                total=sum(weights),
            )
        regions[region] = [branch for branch in branches if branch.weight > 0]
    return regions


def is_normalised(weights: list[float]) -> bool:
    """Return whether `weights` sum to 1, with a tolerance that accepts three weights of 0.33."""
    return math.isclose(sum(weights), 1.0, abs_tol=0.011)


def select_region(
    path: Path, regions: list[str], requested: str | None, other_regions: set[str | None]
) -> str:
    """Select from the `regions` of the tree at `path`.

    The choice is `requested`, else the only region, else the one that the other candidates, whose regions
    are `other_regions`, all have.
    """
    implied = next(iter(other_regions)) if len(other_regions) == 1 and len(regions) > 1 else None
    if (region := match_region(regions, requested or implied)) is not None:
        return region
    values = {"path": path, "choices": ", ".join(regions), "example": f"{path}:{regions[0]}"}
    if requested:
        raise InputError(
            "{path} has no branches for {region!r}. Choose from {choices}, as '{example}'.",
            code="unknown_tree_region",
            region=requested,
            **values,
        )
    raise InputError(
        "{path} covers several tectonic regions. Choose from {choices}, as '{example}'.",
        code="ambiguous_tree_region",
        **values,
    )


def _parse_branch(path: Path, element: ElementTree.Element) -> Branch:
    """Parse and validate the logicTreeBranch `element` of the tree at `path`."""
    branch_id = element.get("branchID", "?")
    model = element.find("uncertaintyModel")
    # Weights for a single intensity measure are ignored: a branch from a file has one prior weight.
    weights = [weight.text for weight in element.findall("uncertaintyWeight") if "imt" not in weight.attrib]
    if model is None or not (model.text or "").strip() or not weights:
        raise InputError(
            "{path}, branch {branch_id}: give it an uncertaintyModel and an uncertaintyWeight.",
            code="incomplete_branch",
            path=path,
            branch_id=branch_id,
        )
    try:
        gsim, arguments = parse_gsim(model.text or "")
        weight = float(weights[0] or "")
    except ValueError as error:
        raise InputError(
            "{path}, branch {branch_id} cannot be read ({cause}). Correct it.",
            code="malformed_branch",
            path=path,
            branch_id=branch_id,
            cause=str(error),
        ) from error
    if not 0 <= weight <= 1:
        raise InputError(
            "{path}, branch {branch_id} has the weight {weight:g}. Give one from 0 to 1.",
            code="invalid_branch_weight",
            path=path,
            branch_id=branch_id,
            weight=weight,
        )
    return Branch(
        gsim, arguments | {key: _parse_attribute(text) for key, text in model.attrib.items()}, weight
    )


def _parse_attribute(text: str) -> object:
    """Parse the `text` of an XML attribute as a Python literal if it is one, as OpenQuake does."""
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return text

"""The component in which a composite must be used beside the other GMPEs of a logic tree."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from seismocombo.candidates.openquake.hazardlib import import_hazardlib
from seismocombo.candidates.openquake.wrapping import find_component
from seismocombo.core.columns import ALL_COMPONENTS, HORIZONTAL, get_motion
from seismocombo.core.errors import InputError

# These exceed the other components by 11% to 29%. The others are within a few percent of each other, and
# logic trees usually mix them unconverted.
PEAK_COMPONENTS = ("RotD100", "larger")
GEOMETRIC_MEAN = "geometric_mean"


def iterate_wrapped_gsims(gsim: Any) -> Iterator[Any]:
    """Yield `gsim`, and then any GMPE that it wraps as ModifiableGMPE does."""
    while hasattr(gsim, "compute"):
        yield gsim
        gsim = getattr(gsim, "gmpe", None)


def get_gsim_component(gsim: Any) -> str:
    """Return the component of `gsim`. One that records cannot have counts as the geometric mean."""
    component = find_component(gsim)
    return component if component in ALL_COMPONENTS else GEOMETRIC_MEAN


def list_tree_motions(root: Element, directory: Path) -> set[str]:
    """Return the motions that the branches of the tree `root` predict. Its files are in `directory`.

    Only a branch that names one of our classes, or one that may be vertical, is constructed: that is slow.
    """
    from seismocombo.exporting.logic_trees.avgsa import construct_gmpe, parse_gmpe

    gsim_base, motions = import_hazardlib().gsim.base, set()
    registry, aliases = gsim_base.registry, gsim_base.gsim_aliases
    for model in root.iter("uncertaintyModel"):
        text = " ".join([model.text or "", *model.attrib.values()])
        # The registry holds a function for an alias, so the alias is replaced by its definition.
        text = re.sub(r"\w+", lambda word: aliases.get(word[0], word[0]), text)
        classes = [
            registry[word] for word in re.findall(r"\w+", text) if isinstance(registry.get(word), type)
        ]
        labels = " ".join(
            f"{item.__name__} {item.DEFINED_FOR_INTENSITY_MEASURE_COMPONENT}" for item in classes
        )
        if "SeismoCombo" in text or re.search("(?i)vert", labels):
            motions.add(get_motion(get_gsim_component(construct_gmpe(*parse_gmpe(model), directory))))
        else:
            motions.add(HORIZONTAL)
    return motions


def check_one_motion(motions: Iterable[str]) -> None:
    """Reject a logic tree whose branches would predict more than one of the `motions`."""
    if len(distinct := sorted(set(motions))) > 1:
        raise InputError(
            "The logic tree would mix {motions} branches, whose average means nothing. Give every region "
            "models of one component, and a vertical or V/H composite all the weight of its region.",
            code="mixed_motions",
            motions=" and ".join(distinct),
        )


def resolve_conversions(model_components: Sequence[str], root: Element, directory: Path) -> list[str | None]:
    """Return the component to which each of `model_components` must be converted in the tree `root`, or None.

    The files of the tree's GMPEs are in `directory`.
    """
    if not set(model_components).intersection(PEAK_COMPONENTS):
        return [None] * len(model_components)
    from seismocombo.exporting.logic_trees.avgsa import construct_gmpe, parse_gmpe

    others = [(component, 1.0) for component in model_components if component not in PEAK_COMPONENTS]
    for branch in root.iter("logicTreeBranch"):
        gsim = construct_gmpe(*parse_gmpe(next(branch.iter("uncertaintyModel"))), directory)
        others.append((get_gsim_component(gsim), float(branch.findtext("uncertaintyWeight") or 0)))
    target = select_common_component(others) or model_components[0]
    return [target if name in PEAK_COMPONENTS and name != target else None for name in model_components]


def select_common_component(weighted_components: Iterable[tuple[str, float]]) -> str | None:
    """Return the component with the largest total weight in `weighted_components`, or None if it has none."""
    totals: defaultdict[str, float] = defaultdict(float)
    for component, weight in weighted_components:
        totals[component] += weight
    # The components that are not peaks count as one, since they need no conversion among themselves.
    average_weight = sum(weight for name, weight in totals.items() if name not in PEAK_COMPONENTS)
    return max(
        (name for name, weight in totals.items() if weight > 0),
        key=lambda name: (totals[name] if name in PEAK_COMPONENTS else average_weight, totals[name]),
        default=None,
    )

"""One component and damping for all branches of a logic tree."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import toml

from seismocombo.core.errors import InputError
from seismocombo.exporting.avgsa_gsim import SeismoComboAvgSA
from seismocombo.exporting.converted_gsim import SeismoComboConverted
from seismocombo.exporting.logic_trees.avgsa import construct_gmpe, parse_gmpe
from seismocombo.exporting.logic_trees.components import PEAK_COMPONENTS
from seismocombo.exporting.logic_trees.nrml import CLASS_NAME
from seismocombo.exporting.logic_trees.options import TreeOptions
from seismocombo.model.conversions.damping import REFERENCE_DAMPING

_CONVERTING_CLASSES = (CLASS_NAME, SeismoComboConverted.__name__)


def check_earlier_conversions(root: Element, options: TreeOptions) -> None:
    """Reject a branch under `root` that an earlier export converted in a way that `options` leave unset."""
    for name, arguments in map(parse_gmpe, root.iter("uncertaintyModel")):
        if arguments.get("averaged", name) not in _CONVERTING_CLASSES:
            continue
        is_unmatched = {
            "damping": options.damping is None and arguments.get("damping") not in (None, REFERENCE_DAMPING),
            "component": options.component is None and arguments.get("component") in PEAK_COMPONENTS,
        }
        for option in filter(is_unmatched.get, is_unmatched):
            raise InputError(
                "The tree has a branch with {option} = {value}, so the composite would differ from it. Give "
                "--{option}, which converts every branch.",
                code="tree_already_converted",
                option=option,
                value=arguments[option],
            )


def apply_conversion(root: Element, options: TreeOptions, directory: Path) -> None:
    """Convert every branch under `root` as `options` request. The branches' files are in `directory`."""
    conversion_arguments = options.write_conversion_arguments(directory)
    for model in root.iter("uncertaintyModel"):
        name, arguments = _add_conversion(*parse_gmpe(model), conversion_arguments)
        # This rejects a GMPE that cannot be converted.
        construct_gmpe(name, dict(arguments), directory)
        model.attrib.clear()
        model.text = toml.dumps({name: arguments})


def _add_conversion(
    name: str, arguments: dict[str, Any], conversion_arguments: Mapping[str, object]
) -> tuple[str, dict[str, Any]]:
    """Return the name and arguments of the GMPE `name` with `conversion_arguments` added to `arguments`."""
    if name == SeismoComboAvgSA.__name__:
        # Each period is converted before the average is taken.
        averaged, arguments = _add_conversion(arguments.pop("averaged"), arguments, conversion_arguments)
        return name, {"averaged": averaged, **arguments}
    if name not in _CONVERTING_CLASSES:
        name, arguments = SeismoComboConverted.__name__, {"converted": name, **arguments}
    return name, {**arguments, **conversion_arguments}

"""Creation and editing of ground-motion logic trees in OpenQuake's NRML. `root` is a tree's root element."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from itertools import count, filterfalse
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from seismocombo.candidates.openquake.arguments import is_installed_file
from seismocombo.core.errors import InputError
from seismocombo.core.io.logic_tree import NAMESPACE, REGION_ATTRIBUTE, find_branch_sets

TREE_FILE = "gmpe_logic_tree.xml"
DIGEST_LENGTH = 12
_WEIGHT_TOLERANCE = 1e-6
CLASS_NAME = "SeismoComboGMPE"
# The engine resolves arguments with these suffixes against the tree's directory.
_FILE_SUFFIXES = ("_file", "_table")
_FILE_ARGUMENT = re.compile(rf"""(\w*(?:{"|".join(_FILE_SUFFIXES)})\s*=\s*)(["'])(.+?)\2""")

# The TOML text and the weight of each branch.
WeightedModels = Sequence[tuple[str, float]]


def format_gmpe(name: str, arguments: Mapping[str, object]) -> str:
    """Format the GMPE `name` and its `arguments` as TOML, which accepts JSON's strings, numbers and lists."""
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in arguments.items())
    return "\n".join([f"[{name}]", *lines])


def rename_by_content(path: Path) -> str:
    """Add a digest of its content to the name of `path`, and return the new name.

    The engine identifies files by their base name alone.
    """
    name = f"{path.stem}-{_compute_digest(path)}{path.suffix}"
    path.replace(path.with_name(name))
    return name


def is_named_by_content(path: Path) -> bool:
    """Return whether the name of `path` ends in a digest, as `rename_by_content` writes it."""
    return bool(re.search(rf"-[0-9a-f]{{{DIGEST_LENGTH}}}$", path.stem))


def _compute_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:DIGEST_LENGTH]


def build_tree(regions: Iterable[str], models: WeightedModels = ()) -> Element:
    """Build a tree that has the branches `models` in each of `regions`."""
    root = Element("nrml", xmlns=NAMESPACE)
    tree = SubElement(root, "logicTree", logicTreeID="lt1")
    for number, region in enumerate(regions, 1):
        attributes = {"uncertaintyType": "gmpeModel", "branchSetID": f"bs{number}", REGION_ATTRIBUTE: region}
        SubElement(tree, "logicTreeBranchSet", attributes)
        add_branches(root, region, models)
    return root


def _find_region_sets(root: Element, region: str) -> list[Element]:
    """Return the branch set of `region` in the default tree, and in the tree of each site label."""
    return [branch_set for branch_set in find_branch_sets(root) if branch_set.get(REGION_ATTRIBUTE) == region]


def find_model_files(root: Element, region: str) -> set[str]:
    """Return the `model_file` arguments in the branches of `region`, including nested ones."""
    models = [
        model
        for branch_set in _find_region_sets(root, region)
        for model in branch_set.iter("uncertaintyModel")
    ]
    matches = (match for model in models for match in _FILE_ARGUMENT.finditer(model.text or ""))
    names = {match[3] for match in matches if match[1].startswith("model_file")}
    return names | {model.attrib["model_file"] for model in models if "model_file" in model.attrib}


def scale_weights(root: Element, region: str, factor: float) -> None:
    """Multiply the weights of the branches of `region` by `factor`. A factor of 0 removes the branches."""
    for branch_set in _find_region_sets(root, region):
        if not factor:
            del branch_set[:]
        elif factor < 1:
            _scale_set_weights(branch_set, region, factor)


def _scale_set_weights(branch_set: Element, region: str, factor: float) -> None:
    """Multiply the weights in `branch_set` of `region` by `factor`, and check that they summed to 1."""
    total = 0.0
    for weight in branch_set.iter("uncertaintyWeight"):
        try:
            value = float(weight.text or "")
        except ValueError:
            raise InputError(
                "A branch for {region!r} has the weight {weight!r}. Write a number.",
                code="invalid_branch_weight",
                region=region,
                weight=weight.text,
            ) from None
        weight.text = f"{factor * value:.12g}"
        total += value * ("imt" not in weight.attrib)
    if abs(total - 1) > _WEIGHT_TOLERANCE:
        raise InputError(
            "The weights for {region!r} sum to {total:.9g}. Make them sum to 1.",
            code="invalid_weight_sum",
            region=region,
            total=total,
        )


def add_branches(root: Element, region: str, models: WeightedModels) -> None:
    """Append `models` to each branch set of `region`, with branch ids that are unique in the file."""
    for branch_set in _find_region_sets(root, region):
        used_ids = {branch.get("branchID") for branch in root.iter("logicTreeBranch")}
        numbered_ids = (f"{branch_set.get('branchSetID')}_{number}" for number in count(1))
        for (text, weight), branch_id in zip(
            models, filterfalse(used_ids.__contains__, numbered_ids), strict=False
        ):
            branch = SubElement(branch_set, "logicTreeBranch", branchID=branch_id)
            SubElement(branch, "uncertaintyModel").text = text
            SubElement(branch, "uncertaintyWeight").text = f"{weight:.12g}"


def fill_imt_weights(root: Element) -> bool:
    """Give each branch a weight for every imt that any branch names. Return whether any was added.

    The engine omits a branch without such a weight from that imt's product, which weights its set equally.
    """
    imts = dict.fromkeys(weight.attrib["imt"] for weight in root.iterfind(".//uncertaintyWeight[@imt]"))
    is_changed = False
    for branch in root.iter("logicTreeBranch"):
        weights_by_imt = {weight.get("imt"): weight.text for weight in branch.findall("uncertaintyWeight")}
        for imt in (imt for imt in imts if imt not in weights_by_imt):
            SubElement(branch, "uncertaintyWeight", imt=imt).text = weights_by_imt.get(None)
            is_changed = True
    return is_changed


def copy_branch_files(root: Element, source_directory: Path, directory: Path) -> None:
    """Copy the files that branches name from `source_directory` into `directory`, and update the names.

    The directory is then self-contained, and can be moved.
    """

    def copy_file(name: str) -> str:
        path = source_directory / name
        if not path.is_file():
            if is_installed_file(path.name):
                return name
            raise InputError(
                "The logic tree names the file {name}, and there is no file {path}. Correct the name, or "
                "put the file there.",
                code="missing_branch_file",
                name=name,
                path=path,
            )
        relative_path = Path("files", _compute_digest(path), path.name)
        (directory / relative_path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, directory / relative_path)
        return relative_path.as_posix()

    for model in root.iter("uncertaintyModel"):
        model.text = _FILE_ARGUMENT.sub(
            lambda match: match[1] + match[2] + copy_file(match[3]) + match[2], model.text or ""
        )
        for key, value in model.items():
            if key.endswith(_FILE_SUFFIXES):
                model.set(key, copy_file(value))


def write_tree(root: Element, path: Path) -> None:
    """Indent `root`, and write it to `path` as UTF-8."""
    ElementTree.indent(root)
    path.write_bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n")


def find_imt_weighted_sets(root: Element) -> list[str]:
    """Return the ids of the branch sets in which some branch's weight depends on the intensity measure."""
    return [
        branch_set.get("branchSetID", "")
        for branch_set in find_branch_sets(root)
        if any(
            len({float(weight.text or 0) for weight in branch.iter("uncertaintyWeight")}) > 1
            for branch in branch_set.iter("logicTreeBranch")
        )
    ]

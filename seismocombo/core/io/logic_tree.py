"""Read ground-motion logic trees in OpenQuake's NRML."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tomllib import TOMLDecodeError
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from seismocombo.core.errors import InputError
from seismocombo.core.io.nesting import check_depth, parse_toml

NAMESPACE = "http://openquake.org/xmlns/nrml/0.5"
REGION_ATTRIBUTE = "applyToTectonicRegionType"


def read_tree(path: Path) -> Element:
    """Read the logic tree at `path`, keeping its comments and removing the namespace from its tags."""
    parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
    try:
        root = ElementTree.parse(path, parser).getroot()
    except OSError as error:
        raise InputError(
            "Cannot read the logic tree {path}: {reason}. Check the path.",
            code="file_unreadable",
            path=path,
            reason=error.strerror,
        ) from None
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(
            "The logic tree {path} is not well-formed XML ({reason}). Correct that line.",
            code="malformed_xml",
            path=path,
            reason=str(error),
        ) from None
    check_depth(root, path, iter)
    # The engine needs NRML as the default namespace, which ElementTree writes only as a plain attribute.
    namespace, brace, _ = root.tag.rpartition("}")
    root.set("xmlns", namespace[1:] or NAMESPACE)
    for element in root.iter():
        if isinstance(element.tag, str):
            element.tag = element.tag.removeprefix(namespace + brace)
    for element in (*root.iter("uncertaintyModel"), *root.iter("uncertaintyWeight")):
        _join_text(element)
        # Whatever parses these later reports any error of syntax.
        for text in (element.text or "", *(f"value = {value}" for value in element.attrib.values())):
            with suppress(TOMLDecodeError):
                parse_toml(text, path)
    if not find_branch_sets(root):
        raise InputError(
            "{path} has no gmpeModel branch set. Give a ground-motion logic tree.",
            code="no_branch_set",
            path=path,
        )
    for tree in root.iter("logicTree"):
        regions = [branch_set.get(REGION_ATTRIBUTE, "") for branch_set in find_branch_sets(tree)]
        if duplicates := [region for region in regions if regions.count(region) > 1]:
            raise InputError(
                "{path} has two branch sets for {region!r}. Keep one.",
                code="duplicate_branch_set",
                path=path,
                region=duplicates[0],
            )
    return root


def _join_text(element: Element) -> None:
    """Move the text that follows each comment in `element` into its `text`, where readers look for it."""
    for comment in element:
        element.text, comment.tail = (element.text or "") + (comment.tail or ""), None


def find_branch_sets(root: Element) -> list[Element]:
    return root.findall(".//logicTreeBranchSet[@uncertaintyType='gmpeModel']")


def find_default_branch_sets(root: Element) -> list[Element]:
    """Find the branch sets of the first tree under `root`. Any further trees are for sites with a label."""
    return find_branch_sets(next(root.iter("logicTree"), root))


def list_regions(root: Element) -> list[str]:
    return [branch_set.get(REGION_ATTRIBUTE, "") for branch_set in find_default_branch_sets(root)]


def match_region(regions: Iterable[str], requested: str | None) -> str | None:
    """Return the one of `regions` that equals `requested`, ignoring case; None if there is not exactly one.

    If `requested` is None, every region matches.
    """
    names = list(dict.fromkeys(regions))
    if requested in names:
        return requested
    matches = [name for name in names if requested is None or name.lower() == requested.strip().lower()]
    return matches[0] if len(matches) == 1 else None

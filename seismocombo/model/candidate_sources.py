"""The public `load_candidates`, which also takes composites: objects, model files and exported trees."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from seismocombo.candidates import Candidate, Pool, PoolLike, loading
from seismocombo.candidates.logic_trees import Branch, read_branches, select_region
from seismocombo.candidates.openquake.wrapping import build_gsim_candidate
from seismocombo.core.errors import InputError
from seismocombo.model.composite import Composite
from seismocombo.model.composite_candidate import build_composite_candidate

CandidatesLike: TypeAlias = Composite | PoolLike | Iterable["CandidatesLike"]

_MODEL_SOURCE = re.compile(r"(?P<path>[^\[\n].*\.json)(?P<terms>:non-?ergodic)?", re.I)
_TREE_SOURCE = re.compile(r"(?P<path>[^\[\n].*?\.xml)(?::(?P<region>.+))?", re.I)
_COMPOSITE_CLASS, _AVGSA_CLASS = "SeismoComboGMPE", "SeismoComboAvgSA"
_AVERAGING_ARGUMENTS = ("correlation", "avg_periods", "avg_band")
# The arguments that spread a composite's branches about its median, or that only relabel its outputs.
_NEUTRAL_ARGUMENTS = {
    *("epsilon", "sigma_factor", "sample", "samples", "seed", "slopes", "scaling_file"),
    *("sigma_mu_floor", "total_variance", "component", *_AVERAGING_ARGUMENTS),
}


def load_candidates(
    *sources: CandidatesLike,
    tectonic_region: str | None = None,
    encoding: str | None = None,
    nonergodic: bool = False,
    relations: PoolLike = (),
) -> Pool:
    """Load and validate the candidates that `sources` name, in order and without duplicates.

    Args:
        *sources: Each is a pool's name, with any region as `"subduction-interface:Japan"`; a GMPE's name,
            with any arguments as `"KothaEtAl2020(c3_epsilon=1.7)"` or in a logic tree's TOML; an OpenQuake
            GMPE; a function marked with `@gmpe`; the path of a logic tree (.xml), of a table (.csv, .hdf5) or
            of marked functions (.py, which is run); or a list of these. Medians are in g (PGV in cm/s) and
            distances in km. To be scored or plotted, a source may also be a `Composite`, its file (.json) or
            its exported tree.
        tectonic_region: The branch set to take from a logic tree that has several, as "Subduction Interface".
        encoding: The encoding of text tables, as "cp1254". None reads UTF-8, UTF-16 and Windows-1252.
        nonergodic: Give every composite its source, site and path terms. `"model.json:nonergodic"` does so
            for one.
        relations: Your own relations in a saved composite, as `Composite.load` takes them.

    Returns:
        A tuple of candidates, each with its `name`, the columns that it `requires`, its horizontal
        `component`, and its `period_range` in s.

    Raises:
        InputError: One error names every published candidate that cannot be used, with the reason.

    Examples:
        >>> [candidate.name for candidate in load_candidates("BooreEtAl2014", "Idriss1995")]
        ['BooreEtAl2014', 'Idriss1995']
    """
    resolver = CompositeResolver(nonergodic, relations, tectonic_region)
    return loading.load_candidates(
        resolver.resolve(sources), tectonic_region=tectonic_region, encoding=encoding
    )


@dataclass(frozen=True)
class CompositeResolver:
    """Replaces the composites among candidate sources by candidates. See `load_candidates` for the fields."""

    nonergodic: bool = False
    relations: PoolLike = ()
    tectonic_region: str | None = None

    def resolve(self, source: Any) -> Any:
        """Return `source`, which may be nested, with every composite in it as a `Candidate`."""
        if isinstance(source, Composite):
            return build_composite_candidate(source, "composite", nonergodic=self.nonergodic)
        if isinstance(source, set | frozenset):
            source = sorted(source, key=str)
        if isinstance(source, Iterable) and not isinstance(source, str | bytes | dict):
            return [self.resolve(item) for item in source]
        text = os.fspath(source).strip() if isinstance(source, str | os.PathLike) else ""
        if file := _MODEL_SOURCE.fullmatch(text):
            model = Composite.load(Path(file["path"]).expanduser(), self.relations)
            return _wrap_model(model, file["path"], nonergodic=self.nonergodic or bool(file["terms"]))
        if (file := _TREE_SOURCE.fullmatch(text)) and Path(file["path"]).expanduser().is_file():
            return self._load_exported_tree(file["path"], file["region"]) or source
        return source

    def _load_exported_tree(self, name: str, requested_region: str | None) -> list[Candidate]:
        """Load one region of the tree file `name`, or nothing if the tree has no composite.

        The branches of one composite become one candidate, with its central median and their total weight.
        """
        path = Path(name).expanduser()
        regions = read_branches(path)
        if not any(branch.gsim == _COMPOSITE_CLASS for branches in regions.values() for branch in branches):
            return []
        region = select_region(path, list(regions), requested_region or self.tectonic_region, set())
        candidates: dict[str, Candidate] = {}
        weights: dict[str, float] = {}
        for branch in regions[region]:
            is_composite = branch.gsim == _COMPOSITE_CLASS
            arguments = {
                key: value
                for key, value in branch.arguments.items()
                if not (is_composite and key in _NEUTRAL_ARGUMENTS)
            }
            key = repr((branch.gsim, arguments))
            if key not in candidates:
                candidates[key] = (
                    self._load_composite_branch(name, arguments)
                    if is_composite
                    else _load_published_branch(branch, path.parent)
                )
            weights[key] = weights.get(key, 0.0) + branch.weight
        return [
            replace(candidate, prior_weight=weights[key], is_branch=True)
            for key, candidate in candidates.items()
        ]

    def _load_composite_branch(self, tree_name: str, arguments: dict[str, Any]) -> Candidate:
        """Load the composite that a branch of the tree `tree_name` describes by `arguments`."""
        terms = arguments.get("terms", [])
        unsupported = sorted(arguments.keys() - {"model_file", "terms", "sigma"})
        if unsupported or terms not in ([], ["nonergodic"]) or "model_file" not in arguments:
            raise InputError(
                "{path} adapts its composite with `{argument}`, so it cannot be a candidate for all records. "
                "Give the model's .json file instead.",
                code="adapted_composite_branch",
                path=tree_name,
                argument=next(iter(unsupported), "terms"),
            )
        model_path = Path(tree_name).expanduser().parent / str(arguments["model_file"])
        model = Composite.load(model_path, self.relations)
        if arguments.get("sigma") == "candidates":
            model = replace(model, equation=model.equation.with_candidate_sigma())
        return _wrap_model(model, tree_name, nonergodic=self.nonergodic or bool(terms))


def _wrap_model(model: Composite, name: str, *, nonergodic: bool) -> Candidate:
    """Build the candidate of `model`. An error names its file, `name`."""
    try:
        return build_composite_candidate(model, name, nonergodic=nonergodic)
    except InputError as error:
        raise InputError("{path}: {reason}", code=error.code, path=name, reason=error) from error


def _load_published_branch(branch: Branch, directory: Path) -> Candidate:
    """Load the GMPE of `branch`, without the AvgSA wrapper of an export. Its files are in `directory`."""
    name, arguments = branch.gsim, branch.arguments
    if name == _AVGSA_CLASS:
        arguments = {key: value for key, value in arguments.items() if key not in _AVERAGING_ARGUMENTS}
        name = str(arguments.pop("averaged", ""))
    return build_gsim_candidate(name, arguments, directory)

"""Load a pool of validated candidates from names, files, functions and OpenQuake objects."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any, Protocol, TypeAlias

from seismocombo.candidates.candidate import Candidate, Pool, with_imts
from seismocombo.candidates.catalogue import list_gmpe_names
from seismocombo.candidates.logic_trees import is_normalised, read_branches, select_region
from seismocombo.candidates.openquake.arguments import Arguments, is_builtin_gsim, parse_gsim
from seismocombo.candidates.openquake.wrapping import build_gsim_candidate
from seismocombo.candidates.pools import NamedPool, find_pool, load_bundled_pools
from seismocombo.candidates.probing.amplitude import validate_amplitude
from seismocombo.candidates.python.published import load_published_relations
from seismocombo.candidates.python.relation import create_function_relation, load_relations_file
from seismocombo.candidates.python.wrapping import build_function_candidate
from seismocombo.core.errors import InputError, suggest_names
from seismocombo.core.io.logic_tree import match_region
from seismocombo.core.tectonics import REGIONS, parse_region

_FILE_SOURCE = re.compile(
    r"(?P<path>[^\[\n].*?\.(?:xml|py|csv|tsv|txt|xlsx|hdf5))(?:(?<=\.xml):(?P<region>.+))?", re.I
)


class OpenQuakeGmpe(Protocol):
    """One of OpenQuake's GMPEs, or its class."""

    REQUIRES_DISTANCES: Set[str]


# The sources that `load_candidates` accepts.
_SingleSource: TypeAlias = str | os.PathLike[str] | Candidate | OpenQuakeGmpe | Callable[..., Any]
PoolLike: TypeAlias = _SingleSource | Iterable["PoolLike"]


@dataclass(frozen=True)
class _TreeSource:
    """A logic tree file whose branches are loaded last, because the other sources may imply its region."""

    path: Path
    region: str | None


def load_candidates(
    *sources: PoolLike, tectonic_region: str | None = None, encoding: str | None = None
) -> Pool:
    """Load and validate the candidates that `sources` name, in order and without duplicates.

    Args:
        *sources: Each is a pool's name, with any region as `"subduction-interface:Japan"`; a GMPE's name,
            with any arguments as `"KothaEtAl2020(c3_epsilon=1.7)"` or in a logic tree's TOML; an OpenQuake
            GMPE; a function marked with `@gmpe`; the path of a logic tree (.xml), of a table (.csv, .hdf5) or
            of marked functions (.py, which is run); or a list of these. Medians are in g (PGV in cm/s) and
            distances in km.
        tectonic_region: The branch set to take from a logic tree that has several, as "Subduction Interface".
        encoding: The encoding of text tables, as "cp1254". None reads UTF-8, UTF-16 and Windows-1252.

    Returns:
        A tuple of candidates, each with its `name`, the columns that it `requires`, its horizontal
        `component`, and its `period_range` in s.

    Raises:
        InputError: One error names every candidate that cannot be used, with the reason.

    >>> [candidate.name for candidate in load_candidates("BooreEtAl2014", "Idriss1995")]
    ['BooreEtAl2014', 'Idriss1995']
    """
    errors: list[InputError] = []
    single_sources = _rescale_loaded_branches(list(_flatten_sources(sources)))
    loaded = [
        _load_source(source, errors, encoding, is_only_source=len(single_sources) == 1)
        for source in single_sources
    ]
    other_regions = {
        candidate.tectonic_region for group in loaded if isinstance(group, list) for candidate in group
    } - {None}
    candidates: list[Candidate] = []
    for group in loaded:
        if isinstance(group, _TreeSource):
            group = _load_tree_branches(
                group, tectonic_region, other_regions, errors, is_only_source=len(single_sources) == 1
            )
        candidates += group
    if errors:
        raise _combine_errors(errors)
    if not candidates:
        raise InputError(
            "No candidate was named. Name a pool, such as active-crust, or some GMPEs.", code="no_candidates"
        )
    return _deduplicate_candidates(candidates)


def load_setting_candidates(sources: PoolLike, setting: str) -> Pool:
    """Load `sources`, taking from a logic tree of several regions only the branches for `setting`.

    `setting` is a key of `REGIONS`. The pool is empty if the only sources are trees without that setting.
    """
    selected = []
    for source in _flatten_sources([sources]):
        file = _FILE_SOURCE.fullmatch(source.strip()) if isinstance(source, str) else None
        path = Path(file["path"]).expanduser() if file and not file["region"] else Path()
        if (
            path.suffix.lower() != ".xml"
            or not path.is_file()
            or len(regions := list(read_branches(path))) == 1
        ):
            selected.append(source)
        elif matches := [region for region in regions if parse_region(region) == setting]:
            standard_name = match_region(matches, REGIONS[setting].name)
            selected.append(f"{path}:{select_region(path, matches, standard_name, set())}")
    return load_candidates(selected) if selected else ()


def _combine_errors(errors: list[InputError]) -> InputError:
    """Return the only one of `errors`, or an error that lists each distinct one on its own line."""
    if len(errors) == 1:
        return errors[0]
    summary = "\n".join(dict.fromkeys(map(str, errors)))
    return InputError("{summary}", code="unusable_candidates", summary=summary, errors=errors)


def is_compound_source(text: str) -> bool:
    """Return whether `text` is a pool, a file or a GMPE with arguments, as opposed to a search word."""
    return bool(find_pool(text) or _FILE_SOURCE.fullmatch(text.strip()) or "=" in text)


def _flatten_sources(sources: Iterable[Any]) -> Iterator[Any]:
    """Yield the single sources in the nested `sources`, with paths as strings."""
    for source in sources:
        if isinstance(source, set | frozenset):  # Sort for a deterministic order.
            yield from _flatten_sources(sorted(source, key=str))
        elif isinstance(source, Iterable) and not isinstance(source, str | bytes | dict):
            yield from _flatten_sources(source)
        else:
            yield os.fspath(source) if isinstance(source, os.PathLike) else source


def _rescale_loaded_branches(sources: list[Any]) -> list[Any]:
    """Rescale a previously loaded tree among other `sources`, as if it had been loaded with them."""
    tree = [source for source in sources if isinstance(source, Candidate) and source.is_branch]
    if len(tree) == len(sources) or not is_normalised([branch.prior_weight for branch in tree]):
        return sources
    scaled = {
        id(branch): _as_branch(branch, branch.prior_weight, len(tree), is_only_source=False)
        for branch in tree
    }
    return [scaled.get(id(source), source) for source in sources]


def _load_source(
    source: Any, errors: list[InputError], encoding: str | None, *, is_only_source: bool
) -> list[Candidate] | _TreeSource:
    """Load the candidates of `source`. An error is appended to `errors`, so all are reported together."""
    if isinstance(source, Candidate):
        return [source]
    try:
        if not isinstance(source, str):
            return [validate_amplitude(_load_from_object(source))]
        if pool := find_pool(source):
            return _load_named_pool(pool, is_only_source=is_only_source)
        if file := _FILE_SOURCE.fullmatch(source.strip()):
            return _load_from_file(Path(file["path"]).expanduser(), file["region"], encoding)
        return [_load_by_name(*_parse_gmpe_source(source), Path())]
    except InputError as error:
        errors.append(error)
        return []


def _load_named_pool(pool: NamedPool, *, is_only_source: bool) -> list[Candidate]:
    """Load the members of `pool`, with its labels, tectonic region and any branch weights."""
    members = [
        replace(member, name=pool.labels.get(member.name, member.name), tectonic_region=pool.tectonic_region)
        for member in load_candidates(pool.members)
    ]
    if pool.imt_types:
        members = [with_imts(member, list(filter(member.supports, pool.imt_types))) for member in members]
    if not pool.branches:
        return members
    branches = []
    for candidate, weights in zip(members, pool.branches.values(), strict=True):
        weights_by_imt = dict(zip(pool.measures, weights, strict=True)) if isinstance(weights, list) else {}
        weight = fmean(weights) if isinstance(weights, list) else weights
        factors = tuple((imt, imt_weight / weight) for imt, imt_weight in weights_by_imt.items())
        branches.append(
            replace(
                _as_branch(candidate, weight, len(members), is_only_source=is_only_source),
                weight_factors=factors,
            )
        )
    return branches


def _as_branch(candidate: Candidate, weight: float, branch_count: int, *, is_only_source: bool) -> Candidate:
    """Mark `candidate` as a branch. Beside other sources (weight 1), scale `weight` to a mean of 1."""
    return replace(
        candidate, prior_weight=weight if is_only_source else weight * branch_count, is_branch=True
    )


def _parse_gmpe_source(text: str) -> tuple[str, Arguments]:
    """Parse `text` into a GMPE's name and arguments."""
    try:
        return parse_gsim(text)
    except ValueError as error:
        raise InputError(
            "{text!r} cannot be read as a GMPE ({cause}). Write it as KothaEtAl2020(c3_epsilon=1.7).",
            code="malformed_gmpe",
            text=text,
            cause=str(error),
        ) from error


def _load_by_name(name: str, arguments: Arguments, directory: Path) -> Candidate:
    """Load the GMPE called `name`, in any case. File `arguments` are relative to `directory`."""
    if not is_builtin_gsim(name):
        known_names = list_gmpe_names()
        canonical_name = next(
            (known_name for known_name in known_names if known_name.lower() == name.lower()), None
        )
        if canonical_name is None:
            raise InputError(
                "There is no GMPE or pool called {name!r}.{hint} `seismocombo gmpes WORD` searches them.",
                code="unknown_candidate",
                name=name,
                hint=suggest_names(name, [*known_names, *load_bundled_pools()]),
            )
        name = canonical_name
    if name not in load_published_relations():
        return validate_amplitude(build_gsim_candidate(name, arguments, directory))
    if arguments:
        raise InputError(
            "{name} takes no arguments. Remove them.", code="unexpected_gmpe_arguments", name=name
        )
    return validate_amplitude(build_function_candidate(load_published_relations()[name]))


def _load_from_object(source: Any) -> Candidate:
    """Build a candidate from `source`: an OpenQuake GMPE, its class, or a `@gmpe` function."""
    source_class = source if isinstance(source, type) else type(source)
    if hasattr(source_class, "REQUIRES_DISTANCES"):
        if not source_class.__module__.startswith("openquake."):
            raise InputError(
                "{name} is not one of OpenQuake's own GMPEs. Write it with @gmpe.",
                code="external_gsim_class",
                name=source_class.__name__,
            )
        # The JSON round trip converts numpy values to built-in types.
        arguments = (
            {}
            if source is source_class
            else json.loads(json.dumps(source.kwargs, default=_convert_argument_to_json))
        )
        return build_gsim_candidate(source_class.__name__, arguments, Path())
    if not callable(source):
        raise InputError(
            "{source} is not a candidate. Give a name, a file or a function marked with @gmpe.",
            code="invalid_candidate_source",
            source=repr(source),
        )
    return build_function_candidate(create_function_relation(source))


def _convert_argument_to_json(value: Any) -> Any:
    """Convert a numpy or path `value` of a GMPE's argument for `json.dumps`."""
    if not hasattr(value, "tolist") and not isinstance(value, Path):
        raise InputError(
            "A GMPE's argument {value} cannot be saved in a model file. Give numbers, text or tables.",
            code="unserializable_gmpe_argument",
            value=repr(value),
        )
    return str(value) if isinstance(value, Path) else value.tolist()


def _load_from_file(path: Path, region: str | None, encoding: str | None) -> list[Candidate] | _TreeSource:
    """Load the candidates in the file at `path`, by its suffix. `region` and `encoding` are its own."""
    if not path.is_file():
        raise InputError(
            "There is no file {path}. Check the candidate's name.", code="file_not_found", path=path
        )
    match path.suffix.lower():
        case ".xml":
            return _TreeSource(path, region)
        case ".py":
            return [
                validate_amplitude(build_function_candidate(relation))
                for relation in load_relations_file(path)
            ]
        case ".hdf5":
            return [replace(_load_by_name("GMPETable", {"gmpe_table": str(path)}, Path()), name=path.stem)]
    from seismocombo.candidates.tabulated.reading import read_table_candidate

    return [validate_amplitude(read_table_candidate(path, encoding))]


def _load_tree_branches(
    tree: _TreeSource,
    requested_region: str | None,
    other_regions: set[str | None],
    errors: list[InputError],
    *,
    is_only_source: bool,
) -> list[Candidate]:
    """Load the branches of one region of `tree`, merging the weights of identical ones."""
    regions = read_branches(tree.path)
    region = select_region(tree.path, list(regions), tree.region or requested_region, other_regions)
    weights: dict[Candidate, float] = {}
    for branch in regions[region]:
        try:
            candidate = _load_by_name(branch.gsim, branch.arguments, tree.path.parent)
        except InputError as error:
            errors.append(InputError("{path}: {reason}", code=error.code, path=tree.path, reason=error))
            continue
        candidate = replace(candidate, tectonic_region=region or candidate.tectonic_region)
        weights[candidate] = weights.get(candidate, 0.0) + branch.weight
    return [
        _as_branch(candidate, weight, len(regions[region]), is_only_source=is_only_source)
        for candidate, weight in weights.items()
    ]


def _deduplicate_candidates(candidates: list[Candidate]) -> Pool:
    """Merge duplicate `candidates`, keeping a tree's weight, and number distinct ones that share a name.

    Two pools may each use one GMPE for their own measures. The merged candidate has the measures of both.
    """
    by_name: dict[str, Candidate] = {}
    for candidate in candidates:
        name, count = candidate.name, 1
        while name in by_name and by_name[name].relation.to_spec() != candidate.relation.to_spec():
            count += 1
            name = f"{candidate.name} ({count})"
        earlier = by_name.get(name, candidate)
        by_name[name] = replace(
            candidate if earlier.prior_weight == 1 and candidate.prior_weight != 1 else earlier,
            name=name,
            non_spectral_imts=earlier.non_spectral_imts | candidate.non_spectral_imts,
            period_range=earlier.period_range or candidate.period_range,
        )
    return tuple(by_name.values())

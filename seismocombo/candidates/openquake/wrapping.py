"""Build a candidate from an OpenQuake GMPE by reading its declarations and probing it."""

import json
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from seismocombo.candidates.candidate import Candidate
from seismocombo.candidates.components import UNSPECIFIED
from seismocombo.candidates.openquake.argument_names import check_argument_names
from seismocombo.candidates.openquake.arguments import Arguments, embed_files, format_gsim_name
from seismocombo.candidates.openquake.hazardlib import import_hazardlib
from seismocombo.candidates.openquake.relation import (
    FIXED,
    MAINSHOCK_PREDICTORS,
    GsimRelation,
    get_average_members,
    get_members_by_imt,
    walk_gsims,
)
from seismocombo.candidates.pools import get_corrected_component, get_published_ranges
from seismocombo.candidates.probing.capabilities import (
    STANDARD_PERIODS,
    can_estimate_basin_depth,
    can_predict,
    create_rejection_error,
    find_period_range,
    list_probe_imts,
    probe_call_options,
    probe_imt,
    require_imt,
)
from seismocombo.core.columns import (
    CANDIDATE_COLUMNS,
    VERTICAL,
    VERTICAL_COMPONENTS,
    VERTICAL_RATIO,
    get_motion,
)
from seismocombo.core.imts import IMT_TYPES, SA, describe_imt_types, format_spectral_imt, get_period

_Label = TypeVar("_Label")
_COLUMNS = frozenset(CANDIDATE_COLUMNS)
_COMPONENTS = {
    "GEOMETRIC_MEAN": "geometric_mean",
    "RANDOM_HORIZONTAL": "random",
    "GREATER_OF_TWO_HORIZONTAL": "larger",
    "HORIZONTAL": UNSPECIFIED,
    "MEDIAN_HORIZONTAL": UNSPECIFIED,
    # The peak of the horizontal vector equals the largest peak in any direction.
    "PEAK_SRSS_HORIZONTAL": "RotD100",
    "VECTORIAL": "vectorial",
    "VERTICAL": VERTICAL,
    "VERTICAL_TO_HORIZONTAL_RATIO": VERTICAL_RATIO,
}


def build_gsim_candidate(name: str, arguments: Arguments, directory: Path) -> Candidate:
    """Probe the GMPE `name` and return its candidate. File `arguments` are relative to `directory`."""
    label, relation = build_gsim_relation(name, arguments, directory)
    if arguments:
        check_argument_names(name, arguments, relation.instance)
    return _probe_gsim(label, relation)


def build_gsim_relation(name: str, arguments: Arguments, directory: Path) -> tuple[str, GsimRelation]:
    """Return the display name and the relation of the GMPE or alias `name` with `arguments`."""
    try:
        arguments = embed_files(arguments, directory)
        label, gsim = format_gsim_name(name, arguments), name
        alias = import_hazardlib().gsim.base.gsim_aliases.get(name)
        if alias and arguments.keys() - {FIXED}:
            [(gsim, alias_arguments)] = tomllib.loads(alias).items()
            arguments = embed_files(alias_arguments, directory) | arguments
        instance = GsimRelation(gsim, json.dumps(arguments)).instance
        unused = sorted(arguments.get(FIXED, {}).keys() - (set(instance.requires()) - {"mag"}))
    except Exception as error:
        raise create_rejection_error(
            name,
            "OpenQuake cannot set it up ({cause})",
            "Check its arguments.",
            code="gsim_setup_failed",
            cause=str(error),
        ) from error
    if unused:
        raise create_rejection_error(
            name,
            "it has no {columns} to fix",
            "Check its arguments.",
            code="unused_fixed_predictors",
            columns=", ".join(unused),
        )
    return label, GsimRelation(gsim, json.dumps(arguments))


def with_fixed_predictor(candidate: Candidate, name: str, value: float) -> Candidate:
    """Return `candidate` with the column `name` fixed at `value`, if it is an OpenQuake GMPE that uses it."""
    relation = candidate.relation
    if not isinstance(relation, GsimRelation) or name not in candidate.requires:
        return candidate
    arguments = json.loads(relation.arguments)
    arguments[FIXED] = arguments.get(FIXED, {}) | {name: value}
    fixed = replace(relation, arguments=json.dumps(arguments))
    return replace(candidate, relation=fixed, requires=candidate.requires - {name})


def _select_by_weight(members: list[tuple[Any, float]], get_label: Callable[[Any], _Label]) -> _Label:
    """Return the `get_label` value that has the largest total weight among the `members` of an average."""
    weights: dict[_Label, float] = defaultdict(float)
    for member, weight in members:
        weights[get_label(member)] += weight
    return max(weights, key=weights.__getitem__)


def find_component(instance: Any) -> str:
    """Return the standard name of the component that `instance` predicts."""
    if members := get_average_members(instance):
        vertical = [name for member, _ in members if (name := find_component(member)) in VERTICAL_COMPONENTS]
        return vertical[0] if vertical else _select_by_weight(members, find_component)
    if corrected := get_corrected_component(base_class.__name__ for base_class in type(instance).__mro__):
        return corrected
    declared = instance.DEFINED_FOR_INTENSITY_MEASURE_COMPONENT
    if isinstance(declared, frozenset):
        [declared] = declared
    if re.search("Vert(?![a-z])", type(instance).__name__):  # One such model is declared horizontal.
        return VERTICAL
    name = getattr(declared, "name", "HORIZONTAL")
    return _COMPONENTS.get(name, name)


def get_declared_region(instance: Any) -> str | None:
    """Return the tectonic region that `instance` declares, or None."""
    if members := get_average_members(instance):
        return _select_by_weight(members, get_declared_region)
    if type(instance).__name__ == "GMPETable":  # It declares active crust for every table.
        return None
    declared = instance.DEFINED_FOR_TECTONIC_REGION_TYPE
    region = getattr(declared, "value", declared)
    return region if region and isinstance(region, str) else None


def list_declared_imt_types(instance: Any) -> list[str]:
    """List the `IMT_TYPES` that `instance` declares. Some GMPEs return wrong values for other types."""
    if members := get_average_members(instance):
        by_member = [list_declared_imt_types(member) for member, _ in members]
        return [name for name in IMT_TYPES if all(name in names for names in by_member)]
    declared = {getattr(item, "__name__", item) for item in instance.DEFINED_FOR_INTENSITY_MEASURE_TYPES}
    if type(instance).__name__ == "ModifiableGMPE":  # It does not declare its conditional measures.
        declared |= instance.params.get("conditional_gmpe", {}).keys()
    return [name for name in IMT_TYPES if name in declared]


def build_declared_candidate(label: str, relation: GsimRelation) -> Candidate:
    """Build the candidate `label` from the declarations of `relation`, without probing it."""
    instance, table = relation.instance, relation.table
    fixed = MAINSHOCK_PREDICTORS | relation.to_spec()["arguments"].get(FIXED, {})
    requires = {"mag", *instance.requires()} - fixed.keys()
    inner_gsim = getattr(instance, "gmpe", instance)  # Unwrap a wrapper, such as a site term.
    ranges = (table.magnitudes, table.distances) if table else get_published_ranges(type(inner_gsim).__name__)
    return Candidate(
        label,
        relation,
        frozenset(requires),
        find_component(instance),
        get_declared_region(instance),
        *ranges,
    )


@lru_cache(maxsize=256)
def _probe_gsim(label: str, relation: GsimRelation) -> Candidate:
    """Validate `relation`, probe its predictors, measures and call options, and return its candidate."""
    candidate, imt_types = (
        build_declared_candidate(label, relation),
        list_declared_imt_types(relation.instance),
    )
    validate_declaration(candidate, imt_types)
    first_imt = format_spectral_imt(1.0) if imt_types[0] == SA.name else imt_types[0]
    candidate = _add_undeclared_predictors(candidate, first_imt)
    non_spectral = frozenset(name for name in imt_types if name != SA.name and can_predict(candidate, name))
    periods = _list_probe_periods(candidate, relation.instance) if SA.name in imt_types else []
    candidate = replace(
        candidate, non_spectral_imts=non_spectral, period_range=find_period_range(candidate, periods)
    )
    if not list_probe_imts(candidate):
        require_imt(candidate, first_imt)
    is_by_imt = bool(get_members_by_imt(relation.instance))
    if is_by_imt or not all(can_predict(candidate, imt) for imt in list_probe_imts(candidate)):
        tabulated = [
            imt for imt in map(format_spectral_imt, sorted(set(periods))) if can_predict(candidate, imt)
        ]
        candidate = replace(
            candidate, relation=replace(relation, listed_imts=(*sorted(non_spectral), *tabulated))
        )
    candidate = probe_call_options(candidate, list_probe_imts(candidate))
    return replace(candidate, estimates_basin=can_estimate_basin_depth(candidate, list_probe_imts(candidate)))


def validate_declaration(candidate: Candidate, imt_types: list[str]) -> None:
    """Reject `candidate` if its component, its declared `imt_types` or its inputs make it unusable."""
    members = (
        get_average_members(candidate.relation.instance)
        if isinstance(candidate.relation, GsimRelation)
        else []
    )
    if len({get_motion(find_component(member)) for member, _ in members}) > 1:
        raise create_rejection_error(
            candidate,
            "it averages {component} motion with another",
            "Average models of one component.",
            code="vertical_candidate",
            component=candidate.component,
        )
    if not imt_types:
        raise create_rejection_error(
            candidate,
            "it predicts none of {choices}",
            "Remove it.",
            code="no_supported_imts",
            choices=describe_imt_types(),
        )
    if isinstance(candidate.relation, GsimRelation) and candidate.relation.instance.conditional:
        raise create_rejection_error(
            candidate,
            "it is conditional on another GMPE",
            "Use it inside a ModifiableGMPE, as the pools arias-interface and arias-inslab do.",
            code="conditional_candidate",
        )
    if unsupported := sorted(candidate.requires - _COLUMNS):
        entries = ", ".join(f"{name!r}: ..." for name in unsupported)
        raise create_rejection_error(
            candidate,
            "it needs {columns}, which records do not carry",
            "Remove it, or state one value for all records with the argument {example}.",
            code="unsupported_predictors",
            columns=", ".join(unsupported),
            example=f"{FIXED}={{{entries}}}",
        )


def _add_undeclared_predictors(candidate: Candidate, imt: str) -> Candidate:
    """Return `candidate` with the predictors that it reads at `imt` without declaring them."""
    missing = None
    try:
        probe_imt(candidate, imt)
    except AttributeError as error:
        missing = error.name
    except ValueError as error:  # numpy reports a missing field only in the text of this exception.
        match = re.search(r"no field of name '?(\w+)", str(error))
        missing = match[1] if match else None
    except Exception:  # Later probes report other failures.
        pass
    if missing and missing in _COLUMNS - candidate.requires:
        return _add_undeclared_predictors(replace(candidate, requires=candidate.requires | {missing}), imt)
    return candidate


def _list_probe_periods(candidate: Candidate, instance: Any) -> list[float]:
    """List the tabulated and standard periods, within the tables if `candidate` accepts any period."""
    tabulated = _list_tabulated_periods(instance) or list(STANDARD_PERIODS)
    shortest = min(tabulated) if can_predict(candidate, "SA(0.0001)") else 0.0
    longest = max(tabulated) if can_predict(candidate, "SA(1000.0)") else float("inf")
    return [period for period in (*tabulated, *STANDARD_PERIODS) if shortest <= period <= longest]


def _list_tabulated_periods(instance: Any) -> list[float]:
    """List the SA periods (s) in the tables of `instance` and of the GMPEs that it wraps."""
    periods = [get_period(imt) or 0.0 for imt in get_members_by_imt(instance)]
    for gsim in walk_gsims(instance):
        periods += list(getattr(gsim, "imls", {}).get("T", ()))
        for name in dir(gsim):
            if isinstance(table := getattr(gsim, name, None), import_hazardlib().gsim.base.CoeffsTable):
                periods += [imt.period for imt in table if imt.string.startswith("SA(")]
    return [get_period(format_spectral_imt(period)) or 0.0 for period in periods if period > 0]

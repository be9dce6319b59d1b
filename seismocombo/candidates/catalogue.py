"""List, search and describe the available GMPEs."""

import inspect
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from seismocombo.candidates.candidate import Candidate, Range
from seismocombo.candidates.openquake.arguments import is_builtin_gsim
from seismocombo.candidates.openquake.hazardlib import import_hazardlib
from seismocombo.candidates.openquake.relation import GsimRelation
from seismocombo.candidates.openquake.wrapping import (
    build_declared_candidate,
    build_gsim_relation,
    list_declared_imt_types,
    validate_declaration,
)
from seismocombo.candidates.python.published import load_published_relations
from seismocombo.candidates.python.relation import FunctionRelation
from seismocombo.core.errors import InputError
from seismocombo.core.imts import IMT_TYPES, get_imt_type

CatalogueEntry = dict[str, Any]

_NOTES_BY_FLAG = {
    "non_verified": "not independently verified",
    "experimental": "experimental",
    "adapted": "adapted",
}


def list_gmpe_names() -> list[str]:
    """Return the sorted names of OpenQuake's GMPEs and aliases, and of the bundled relations."""
    return sorted([*filter(is_builtin_gsim, import_hazardlib().gsim.registry), *load_published_relations()])


def search_gmpes(words: Iterable[str]) -> list[CatalogueEntry]:
    """Return the GMPEs with all `words` in their name, region or description, without probing them."""
    search_words = [word.lower() for word in words]
    matches = []
    for name in list_gmpe_names():
        entry, description = _describe_declaration(name)
        text = f"{name} {entry['region']} {description}".lower()
        if all(word in text for word in search_words):
            matches.append(entry)
    return sorted(matches, key=lambda entry: not all(word in entry["name"].lower() for word in search_words))


def describe_candidate(candidate: Candidate) -> CatalogueEntry:
    """Return the full catalogue entry of a loaded `candidate`."""
    periods = [f"SA {_format_range(candidate.period_range)} s"] if candidate.period_range else []
    return _build_entry(candidate, [*sorted(candidate.non_spectral_imts), *periods]) | {
        "magnitudes": _format_range(candidate.magnitude_range),
        "distances": _format_range(candidate.distance_range),
        "weight": candidate.prior_weight,
    }


def _describe_declaration(name: str) -> tuple[CatalogueEntry, str]:
    """Return the entry of the GMPE `name` from its declarations, and its docstring."""
    if name in load_published_relations():
        return _describe_published_relation(name, load_published_relations()[name])
    try:
        _, relation = build_gsim_relation(name, {}, Path())
    except InputError:
        note = "needs arguments, or files that OpenQuake does not install"
        return {"name": name, "region": "", "component": "", "measures": "", "needs": "", "note": note}, ""
    candidate, imt_types = (
        build_declared_candidate(name, relation),
        list_declared_imt_types(relation.instance),
    )
    entry = _build_entry(candidate, imt_types)
    try:
        validate_declaration(candidate, imt_types)
    except InputError as error:
        entry["note"] = f"cannot be used: {error.values['reason']}"
    return entry, inspect.getdoc(relation.instance) or ""


def _describe_published_relation(name: str, relation: FunctionRelation) -> tuple[CatalogueEntry, str]:
    """Return the entry and the docstring of the bundled `relation` called `name`."""
    declaration = relation.declaration
    requires = frozenset(declaration.parameters) - {"imt"}
    candidate = Candidate(name, relation, requires, declaration.component, declaration.tectonic_region)
    declared_types = {get_imt_type(imt).name for imt in declaration.imts or ()}
    imt_types = [type_name for type_name in IMT_TYPES if type_name in declared_types]
    return _build_entry(candidate, imt_types), relation.function.__doc__ or ""


def _build_entry(candidate: Candidate, imt_labels: list[str]) -> CatalogueEntry:
    """Build the catalogue entry of `candidate`, with `imt_labels` as its measures."""
    instance = candidate.relation.instance if isinstance(candidate.relation, GsimRelation) else None
    notes = [note for flag, note in _NOTES_BY_FLAG.items() if getattr(instance, flag, False)]
    if successor := getattr(instance, "superseded_by", None):
        notes.append(f"superseded by {successor.__name__}")
    return {
        "name": candidate.name,
        "region": candidate.tectonic_region or "",
        "component": candidate.component,
        "measures": ", ".join(imt_labels),
        "needs": " ".join(sorted(candidate.requires)),
        "note": "; ".join(notes),
    }


def _format_range(bounds: Range | None) -> str:
    return f"{bounds[0]:g}-{bounds[1]:g}" if bounds else ""

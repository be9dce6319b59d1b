"""Deserialize a pool from the specs in a model file, which are untrusted data."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, get_args

import numpy as np

from seismocombo.candidates.candidate import Batch, Candidate, Pool, Range, Relation
from seismocombo.candidates.openquake.relation import GsimRelation
from seismocombo.candidates.python.published import load_published_relations
from seismocombo.candidates.python.relation import (
    FunctionRelation,
    create_function_relation,
    load_relations_file,
)
from seismocombo.candidates.python.wrapping import build_function_candidate
from seismocombo.candidates.tabulated.relation import TableRelation
from seismocombo.core.columns import CANDIDATE_COLUMNS
from seismocombo.core.errors import InputError


def deserialize_pool(specs: list[dict[str, Any]], relations: Any = ()) -> Pool:
    """Rebuild a pool from the `specs` of `Candidate.to_spec`. Nothing they name is imported, opened or run.

    `relations` supplies the specs of kind "function": `@gmpe` functions or .py files, one or a list.
    """
    user_relations = list(_collect_user_relations(relations))
    try:
        return tuple(
            _deserialize_candidate(spec, _deserialize_relation(spec, user_relations)) for spec in specs
        )
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            "A candidate in the model cannot be set up ({cause}). The file is damaged or was made with "
            "another version of OpenQuake. Build the model again.",
            code="damaged_candidate_spec",
            cause=f"{type(error).__name__}: {error}",
        ) from error


def _collect_user_relations(relations: Any) -> Iterator[FunctionRelation]:
    """Yield the function relations in `relations`: a path, a function, a candidate or a list of those."""
    if isinstance(relations, str | os.PathLike):
        yield from load_relations_file(Path(relations))
    elif isinstance(relations, Iterable):
        for item in relations:
            yield from _collect_user_relations(item)
    elif isinstance(relations, Candidate):
        if isinstance(relations.relation, FunctionRelation):
            yield FunctionRelation(relations.relation.function, relations.relation.declaration)
    elif relations is not None:
        yield create_function_relation(relations)


def _deserialize_relation(spec: dict[str, Any], user_relations: list[FunctionRelation]) -> Relation:
    """Rebuild the relation of `spec` according to its `kind`."""
    match spec["kind"]:
        case "openquake":
            relation = GsimRelation(str(spec["gsim"]), json.dumps(spec["arguments"]), tuple(spec["listed"]))
            relation.instance.requires()  # Fail at load time, not during a hazard run.
            return relation
        case "table":
            return TableRelation.from_spec(spec)
        case "published":
            return build_function_candidate(load_published_relations()[spec["function"]]).relation
        case "function":
            return _match_user_relation(spec, user_relations)
    raise ValueError(f"unknown kind {spec['kind']!r}")


def _match_user_relation(spec: dict[str, Any], user_relations: list[FunctionRelation]) -> Relation:
    """Return the one of `user_relations` that has the name, inputs and check values in `spec`."""
    name, expected = spec["function"], spec["check_values"]
    same_name = [relation for relation in user_relations if relation.declaration.name == name]
    if not same_name:
        raise InputError(
            "The model uses your own relation {name}, and a model file holds no code. Name the file that "
            "defines it: --relations FILE.py, or relations=[...] in Python.",
            code="missing_user_relation",
            name=name,
        )
    for relation in same_name:
        candidate = build_function_candidate(relation)
        actual = candidate.relation.to_spec()["check_values"]
        is_unchanged = len(actual) == len(expected) and np.allclose(actual, expected, rtol=0, atol=1e-9)
        if (
            is_unchanged
            and candidate.component == spec["component"]
            and candidate.requires == set(spec["requires"])
        ):
            return candidate.relation
    raise InputError(
        "Your relation {name} has changed since the model was built. Give the version that it was built "
        "with, or build the model again.",
        code="user_relation_changed",
        name=name,
    )


def _deserialize_candidate(spec: dict[str, Any], relation: Relation) -> Candidate:
    """Rebuild the candidate of `spec` around `relation`. Older model files lack the last three keys."""
    if spec["batch"] not in get_args(Batch) or not {"mag"} <= set(spec["requires"]) <= {*CANDIDATE_COLUMNS}:
        raise ValueError("unknown batch or predictors")
    return Candidate(
        name=str(spec["name"]),
        relation=relation,
        requires=frozenset(spec["requires"]),
        component=str(spec["component"]),
        tectonic_region=spec["tectonic_region"] and str(spec["tectonic_region"]),
        magnitude_range=_deserialize_range(spec["magnitude_range"]),
        distance_range=_deserialize_range(spec["distance_range"]),
        prior_weight=float(spec["prior_weight"]),
        non_spectral_imts=frozenset(spec["peaks"]),
        period_range=_deserialize_range(spec["period_range"]),
        batch=spec["batch"],
        min_distance=float(spec["least_distance"]),
        estimates_basin=bool(spec.get("estimates_basin", False)),
        is_branch=bool(spec.get("is_branch", False)),
        weight_factors=tuple((str(imt), float(factor)) for imt, factor in spec.get("weight_factors", ())),
    )


def _deserialize_range(bounds: list[float] | None) -> Range | None:
    if bounds is None:
        return None
    low, high = bounds
    return float(low), float(high)

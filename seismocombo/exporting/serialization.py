"""The serialized form in which a model is sent to the engine's workers."""

import hashlib
import json
import os
import pickle
import zlib
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from seismocombo.core.errors import InputError
from seismocombo.model.conversions.vertical import attach_vertical_ratio
from seismocombo.model.equation import Equation
from seismocombo.model.file.document import parse_equation

# Lists the Python files of the user's relations. Only the person who runs a job can make it execute code:
# a tree or a model file cannot.
RELATIONS_VARIABLE = "SEISMOCOMBO_RELATIONS"
# The errors of loading a model that a change of this variable can fix.
_RELATION_ERROR_CODES = (
    "missing_user_relation",
    "user_relation_changed",
    "file_not_found",
    "no_relations",
    "unmarked_function",
)


@dataclass(frozen=True)
class SerializedModel:
    """A pickled, compressed `Equation`, for workers that may have no access to the model file.

    The branches of a tree share one instance, so a task holds it once and a worker unpickles it once.
    """

    digest: str
    content: bytes = field(compare=False, repr=False)


@lru_cache(maxsize=8)
def serialize_model(
    model_json: bytes,
    source_name: str,
    relation_paths: str,
    term_tags: tuple[str, ...] = (),
    use_candidate_sigma: bool = False,
    corners_json: bytes = b"",
    vertical_ratio: SerializedModel | None = None,
) -> SerializedModel:
    """Parse a model file, and serialize its equation.

    Args:
        model_json: The content of the model file.
        source_name: The file's name, for error messages.
        relation_paths: The value of `RELATIONS_VARIABLE`.
        term_tags: The terms to keep besides the station terms.
        use_candidate_sigma: Whether the candidates' sigma replaces the fitted one.
        corners_json: The content of the scaling file, or empty if the branches do not differ in scaling.
        vertical_ratio: The V/H model by which the equation is multiplied, if any.
    """
    paths = [path for path in relation_paths.split(os.pathsep) if path]
    try:
        equation = parse_equation(model_json, source_name, paths)
    except InputError as error:
        if error.code not in _RELATION_ERROR_CODES:
            raise
        raise InputError(
            "{cause} For `oq`, list relation files in {variable}.",
            code="relations_not_loaded",
            cause=error,
            variable=RELATIONS_VARIABLE,
        ) from None
    if use_candidate_sigma:
        equation = equation.with_candidate_sigma()
    if corners_json:
        corners = {name: np.array(values) for name, values in json.loads(corners_json).items()}
        equation = equation.with_scaling(corners)
    if vertical_ratio:
        equation = attach_vertical_ratio(equation, deserialize_model(vertical_ratio))
    # Non-ergodic terms are most of a model's size, so they are kept only if the tree uses them.
    used_terms = (equation.stations, *map(equation.get_term, term_tags))
    content = pickle.dumps(replace(equation, terms=used_terms))
    return SerializedModel(hashlib.sha256(content).hexdigest(), zlib.compress(content, 1))


@lru_cache(maxsize=8)
def deserialize_model(model: SerializedModel) -> Equation:
    """Return the equation in `model`."""
    equation: Equation = pickle.loads(zlib.decompress(model.content))
    return equation

"""Serialization of a model file, and parsing with checks of its version, checksum and candidates."""

import hashlib
import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from seismocombo.candidates import deserialize_pool, evaluate_pool
from seismocombo.core.arrays import Scenarios
from seismocombo.core.errors import InputError
from seismocombo.core.io.nesting import create_nesting_error
from seismocombo.core.sphere import EARTH_RADIUS, to_lon_lat
from seismocombo.model.equation import Equation
from seismocombo.model.file import schema
from seismocombo.model.file.codecs import UnknownTagError
from seismocombo.model.file.migrations import MIGRATIONS, Document
from seismocombo.model.station_identity import parse_id_coordinates

FORMAT = "seismocombo-composite"
FORMAT_VERSION = 3
MAX_BYTES = 500_000_000
# In ln units. A candidate whose median has changed by more is no longer the one that was fitted.
_DRIFT_TOLERANCE = 0.005


def _compute_checksum(document: Document) -> str:
    """Return the SHA-256 of `document` without its own checksum, as JSON with sorted keys."""
    content = {key: value for key, value in document.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _create_damaged_file_error(source_name: str, cause: str, *, code: str) -> InputError:
    return InputError(
        "The model file {path} is damaged ({cause}). Restore it from a copy, or build it again.",
        code=code,
        path=source_name,
        cause=cause,
    )


@contextmanager
def translate_decoding_errors(source_name: str) -> Iterator[None]:
    """Raise an `InputError` that names `source_name` if the block finds content that violates the schema."""
    try:
        yield
    except InputError:
        raise
    except RecursionError:
        raise create_nesting_error(source_name) from None
    except UnknownTagError as error:
        raise InputError(
            "The model file {path} has the term {tag}, which this release lacks. Upgrade seismocombo.",
            code="unknown_term_tag",
            path=source_name,
            tag=str(error),
        ) from None
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, zlib.error) as error:
        raise _create_damaged_file_error(source_name, repr(error), code="model_schema_mismatch") from None


def serialize_document(equation: Equation, check_values: Scenarios, **metadata: Any) -> str:
    """Return the text of the model file for `equation`. `metadata` describes the fit and is never evaluated.

    `check_values` holds a few scenarios and the candidates' `ln_median` for them at the time of the fit,
    so that loading detects a later change in any candidate.
    """
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        **metadata,
        "candidates": [candidate.to_spec() for candidate in equation.pool],
        "check_values": schema.CHECK_VALUES.encode(check_values),
        "equation": {key: codec.encode(getattr(equation, key)) for key, codec in schema.EQUATION.items()},
    }
    checksum = _compute_checksum(json.loads(json.dumps(document, allow_nan=False)))
    # One line per top-level key: indenting every cell of the tables would double their size.
    lines = (
        f"{json.dumps(key)}: {json.dumps(value)}" for key, value in {**document, "checksum": checksum}.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"


def parse_document(text: str | bytes, source_name: str) -> Document:
    """Parse and verify a model file's `text`, and migrate it to the current format.

    `source_name` identifies the file in error messages.
    """
    try:
        document: Document = json.loads(text)
    except (ValueError, RecursionError) as error:
        cause = f"not valid JSON: {error}"
        raise _create_damaged_file_error(source_name, cause, code="model_invalid_json") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(
            "{path} is not a seismocombo model file. Give the model.json that `build` wrote.",
            code="not_a_model_file",
            path=source_name,
        )
    version = document.get("format_version")
    if not isinstance(version, int) or version not in (*MIGRATIONS, FORMAT_VERSION):
        raise InputError(
            "The model file {path} has format version {version!r}, and this release reads up to version "
            "{max_version}. Upgrade seismocombo.",
            code="unsupported_model_format",
            path=source_name,
            version=version,
            max_version=FORMAT_VERSION,
        )
    with translate_decoding_errors(source_name):
        checksum = _compute_checksum(document)
    if document.get("checksum") != checksum:
        cause = "its content does not match its checksum"
        raise _create_damaged_file_error(source_name, cause, code="model_checksum_mismatch")
    with translate_decoding_errors(source_name):
        for old_version in range(version, FORMAT_VERSION):
            document = MIGRATIONS[old_version](document)
    return document


def read_document(path: str | Path) -> Document:
    """Read the model file at `path`, and parse it as `parse_document` does."""
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise InputError(
                "{path} is too large to be a model file. Give the model.json of a build.",
                code="model_file_too_large",
                path=str(path),
            )
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(
            "Cannot read the model file {path}: {cause}. Check the path.",
            code="model_file_unreadable",
            path=str(path),
            cause=error.strerror,
        ) from None
    return parse_document(content, str(path))


def decode_equation(document: Document, source_name: str, relations: Iterable[Any] = ()) -> Equation:
    """Decode the equation of a parsed `document`, and check that its candidates have not drifted.

    `relations` are the user's own GMPEs, as functions or Python files.
    """
    with translate_decoding_errors(source_name):
        fields = {key: codec.decode_key(document["equation"], key) for key, codec in schema.EQUATION.items()}
        equation = Equation(pool=deserialize_pool(document["candidates"], tuple(relations)), **fields)
        _check_candidate_drift(equation, document, source_name)
        return _recover_station_coordinates(equation) if equation.stations.coordinates is None else equation


def _recover_station_coordinates(equation: Equation) -> Equation:
    """Give the stations of `equation` the coordinates that its non-ergodic terms or their ids hold."""
    stations = equation.stations
    coordinates = parse_id_coordinates(stations.station_ids)
    if equation.has_nonergodic_terms:
        terms, shared = equation.nonergodic, equation.nonergodic.shared_sites
        ids, points = (
            (shared.station_ids, shared.coordinates)
            if shared
            else (terms.station_ids, terms.nodes["site"]["place"])
        )
        indices, points = stations.find_indices(list(ids)), points[: len(ids)]
        is_located = (indices >= 0) & (np.linalg.norm(points, axis=1) < 2 * EARTH_RADIUS)
        coordinates[indices[is_located]] = np.column_stack(to_lon_lat(points[is_located]))
    located = replace(stations, coordinates=coordinates)
    return replace(equation, terms=tuple(located if term is stations else term for term in equation.terms))


def parse_equation(text: str | bytes, source_name: str, relations: Iterable[Any] = ()) -> Equation:
    """Parse a model file's `text` and decode its equation, as `decode_equation` does."""
    return decode_equation(parse_document(text, source_name), source_name, relations)


def _check_candidate_drift(equation: Equation, document: Document, source_name: str) -> None:
    """Reject `equation` if a candidate no longer reproduces the check values in `document`."""
    check_values = schema.CHECK_VALUES.decode(document["check_values"])
    expected = check_values.pop("ln_median")
    actual = evaluate_pool(equation.pool, check_values, equation.imts, equation.horizontal).ln_median
    has_drifted = (np.isfinite(expected) & ~(np.abs(actual - expected) <= _DRIFT_TOLERANCE)).any(axis=(0, 2))
    if has_drifted.any():
        raise InputError(
            "{path} was fitted to values that {candidates} no longer gives. Use OpenQuake {engine_version}, "
            "or build the model again.",
            code="candidate_drift",
            path=source_name,
            candidates=", ".join(candidate.name for candidate in compress(equation.pool, has_drifted)),
            engine_version=document["provenance"]["versions"]["openquake.engine"],
        )

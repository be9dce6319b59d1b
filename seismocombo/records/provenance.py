"""The sources of a table of records, and the steps that made it. They travel in `attrs["provenance"]`.

The provenance is JSON data, so that a build can be replayed from it:

- `steps`: each has an `action`, the name of the function that it applied, with its keyword `options`. A step
  that reads has `sources` and other `files`. The action "edit" is a change that seismocombo did not make.
  Two options are not keywords as they stand: `map` is the contents of `map_file`, and `distance_cut` a list
  of the mapping's items.
- A source or file has a `name` and, if it is a file, its `path` as given and its `sha256`. A source that has
  a provenance of its own has `steps` too, and an ingested file also has the `history` of its ingestion.
- `stated_units`: see `stated_units.py`.
- `checksum`: that of the table after the last step, which reveals a later edit.
"""

import hashlib
import json
import os
import re
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from seismocombo.core.arrays import Floats
from seismocombo.core.history import History, strip_history
from seismocombo.core.io.bundled import get_bundled_directory
from seismocombo.records.mapping.column_map import ColumnMap

Provenance = dict[str, Any]
Step = dict[str, Any]
EDIT_STEP: Step = {"action": "edit"}
# An id with a leading zero, such as 007, is text.
_NUMBER = re.compile(r"-?(?!0\d)(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def describe_file(path: str | os.PathLike[str], sha256: str) -> dict[str, Any]:
    """Describe the file at `path`, whose bytes have the digest `sha256`."""
    return {"name": Path(path).name, "path": str(path), "sha256": sha256}


def describe_source(table: pd.DataFrame) -> dict[str, Any]:
    """Describe the source of `table`: the one that it was just loaded from, or else `table` itself."""
    history = History.from_table(table)
    description: dict[str, Any] | None = history.provenance.get("source")
    if description:
        return description
    return {"name": history.source} | ({"steps": steps} if (steps := list_steps(table)) else {})


def describe_map_options(user_map: ColumnMap, map_options: Mapping[str, Any]) -> dict[str, Any]:
    """Return `map_options` and, as `map`, the `user_map` that they give if they include a `map_file`."""
    resolved = user_map.model_dump(exclude_defaults=True) if map_options.get("map_file") else None
    return {**map_options, "map": resolved}


def create_step(action: str, options: Mapping[str, Any], **inputs: Any) -> Step:
    """Create the step that applied `action` with `options` to `inputs`. Empty values are omitted."""
    step = {"action": action, **inputs, "options": _omit_empty(options)}
    converted: Step = json.loads(json.dumps(_omit_empty(step), default=_convert_to_json))
    return converted


def _omit_empty(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in values.items()
        if not (value is None or value is False or (isinstance(value, list | tuple | dict) and not value))
    }


def _convert_to_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


def list_steps(table: pd.DataFrame) -> list[Step]:
    """List the steps that made `table`, ending with `EDIT_STEP` if it has changed since the last."""
    provenance = table.attrs.get("provenance", {})
    is_edited = "checksum" in provenance and provenance["checksum"] != compute_checksum(table)
    return [*provenance.get("steps", ()), *[EDIT_STEP] * is_edited]


def list_reading_steps(
    action: str, sources: Sequence[Mapping[str, Any]], digests: Mapping[Path, str], options: Mapping[str, Any]
) -> list[Step]:
    """List the steps of a table that `action` read with `options` from the described `sources`.

    `digests` has the other files that it read. Reading one DataFrame with no option adds no step.
    """
    bundled_directory = get_bundled_directory("datasets")
    source_paths = {Path(source["path"]) for source in sources if "path" in source}
    files = [
        describe_file(path, sha256)
        for path, sha256 in digests.items()
        if path not in source_paths and not path.is_relative_to(bundled_directory)
    ]
    step = create_step(action, options, sources=sources, files=files)
    if len(sources) == 1 and sources[0].keys() <= {"name", "steps"} and "options" not in step:
        return list(sources[0].get("steps", ()))
    return [step]


def attach_steps(table: pd.DataFrame, steps: list[Step], history: History) -> pd.DataFrame:
    """Attach `history` to `table`, with `steps` as those that made its present contents."""
    history.provenance = {
        "steps": steps,
        "stated_units": history.provenance.get("stated_units", {}),
    } | ({"checksum": compute_checksum(table)} if steps else {})
    return history.attach(table)


def compute_checksum(table: pd.DataFrame) -> str:
    """Compute a checksum of the headers and cells of `table`, which saving it as CSV does not change.

    The order of rows and of columns is ignored, and numbers are compared in single precision.
    """
    row_hashes, products = np.zeros((2, len(table)), np.uint64)
    for header, column in strip_history(table).items():
        # A multilinear hash, with an odd 64-bit multiplier for each header.
        digest = hashlib.sha256(str(header).removeprefix("'").encode(errors="replace")).digest()
        row_hashes += np.multiply(_hash_cells(column), np.uint64(int.from_bytes(digest[:8]) | 1), products)
    return f"{int(_mix_bits(_mix_bits(row_hashes)).sum()):016x}"


def _hash_cells(column: pd.Series) -> Any:
    """Hash each cell of `column` to 32 bits. A number has one hash whether it is stored as text or not."""
    if column.dtype.kind in "fiu":
        return _hash_numbers(column.to_numpy(float, na_value=np.nan))
    codes, labels = pd.factorize(column if column.dtype != object else column.astype("str"))
    texts = [text.strip().removeprefix("'") for text in labels.astype("str").tolist()]
    numbers = np.array([float(text) if _NUMBER.fullmatch(text) else np.nan for text in texts])
    text_hashes = np.array([zlib.crc32(text.encode(errors="replace")) or 1 for text in texts], np.uint32)
    return np.append(np.where(np.isnan(numbers), text_hashes, _hash_numbers(numbers)), np.uint32(1))[codes]


def _hash_numbers(values: Floats) -> Any:
    """Return the bits of `values` in single precision, and 1 for NaN, as for a blank text."""
    with np.errstate(over="ignore"):
        rounded = values.astype(np.float32)
    bits = rounded.view(np.uint32)
    bits[np.isnan(rounded)] = 1
    bits[rounded == 0] = 2  # Both zeros are equal, and a column of them must change the checksum.
    return bits


def _mix_bits(hashes: Any) -> Any:
    product = hashes * _HASH_MULTIPLIER
    return product ^ (product >> np.uint64(32))

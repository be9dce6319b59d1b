"""Resolution of a composite's file arguments, also inside a wrapper such as ModifiableGMPE.

The engine resolves only a branch's outermost `*_file` arguments against its tree. It resolves a nested one
against the working directory, and strips the directory from an absolute one. It leaves a `file:` URI
unchanged, also in the datastore, so nested arguments are converted to URIs before the engine parses them.
"""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import toml

from seismocombo.exporting.logic_trees.nrml import CLASS_NAME

_URI_PREFIX = "file:///"


def parse_file_argument(argument: str) -> Path:
    """Return the path in `argument`, which is a path or a `file:` URI."""
    return Path(url2pathname(urlsplit(argument).path) if argument.startswith(_URI_PREFIX) else argument)


def _resolve_paths(arguments: Mapping[str, Any], directory: str) -> dict[str, Path]:
    """Return the `*_file` entries of `arguments`, resolved against `directory`."""
    return {
        key: Path(directory, parse_file_argument(value))
        for key, value in arguments.items()
        if key.endswith("_file")
    }


def _convert_to_uris(table: Mapping[str, Any], directory: str, is_composite: bool = False) -> dict[str, Any]:
    """Copy the TOML `table`, with the files of every composite in it as URIs under `directory`."""
    paths = _resolve_paths(table, directory) if is_composite else {}
    nested_tables = {
        key: _convert_to_uris(value, directory, key == CLASS_NAME)
        for key, value in table.items()
        if isinstance(value, Mapping)
    }
    return {**table, **nested_tables, **{key: path.absolute().as_uri() for key, path in paths.items()}}


def parse_gsim(original: Any, value: Any, basedir: str = "") -> Any:
    """Run `valid.gsim` (`original`) on `value`, with any composite's files resolved against `basedir`."""
    from openquake.hazardlib import valid
    from openquake.hazardlib.gsim.base import registry

    text = valid.to_toml(value)
    if CLASS_NAME in text:
        [(name, arguments)] = toml.loads(text).items()
        if name == CLASS_NAME:
            paths = {key: str(path) for key, path in _resolve_paths(arguments, basedir).items()}
            return registry[name](**arguments | paths)
        value = toml.dumps({name: _convert_to_uris(arguments, basedir)})
    return original(value, basedir)


def modify_gsim(original: Any, gmpe: Any, **modifications: Any) -> Any:
    """Run `valid.modified_gsim` (`original`) on `gmpe`, with a composite's files given as URIs."""
    if type(gmpe).__name__ == CLASS_NAME:
        gmpe = copy.copy(gmpe)
        gmpe._toml = toml.dumps({CLASS_NAME: gmpe.kwargs | gmpe.file_uris}).strip()
    return original(gmpe, **modifications)

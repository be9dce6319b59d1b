"""Parse the arguments of an OpenQuake GMPE, and make them safe to store in a model file.

Some GMPEs open the files that their arguments name. Such a file is read once, when the user names it, and is
then embedded in the arguments. Arguments from a model file can refer only to files that OpenQuake installs.
"""

import ast
import filecmp
import hashlib
import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from seismocombo.candidates.openquake.hazardlib import import_hazardlib
from seismocombo.core.io.nesting import check_depth, create_nesting_error, parse_toml

Arguments = dict[str, Any]

_FILE_ARGUMENT = re.compile(r".*(_file|_table|_tab|_fle|path)")
# Files that OpenQuake reads as plain numbers. It passes others to GDAL, whose formats can refer to any path.
_TEXT_FILE_ARGUMENTS = ("gamma_fle", "source_function_tab", "delta_gamma_tab", "kappa_file")
_SAFE_STRING = re.compile(r"(?!.*\.\.)[\w .,+()-]*")


class UnsafeArgumentError(ValueError):
    """An argument that could make OpenQuake open an arbitrary file or run a user's class."""


def parse_gsim(text: str) -> tuple[str, Arguments]:
    """Parse `text` (`Name`, `Name(key=value)` or a branch's TOML) into a GMPE's name and arguments."""
    text = text.strip()
    if text.startswith("["):
        tables = parse_toml(re.sub(r"^(\[[\w.]+\])[ \t]+(?=\w)", r"\1\n", text), "it")
        if len(tables) != 1:
            raise ValueError("it must name one GMPE")
        return next(iter(tables.items()))
    name, bracket, argument_text = text.partition("(")
    if not bracket:
        return text, {}
    try:
        call = ast.parse(f"gmpe({argument_text}", mode="eval").body
    except SyntaxError as error:
        raise ValueError(error.msg) from error
    except (RecursionError, MemoryError):
        raise create_nesting_error("it") from None
    check_depth(call, "it", ast.iter_child_nodes)
    if not isinstance(call, ast.Call) or call.args:
        raise ValueError("every argument needs a name")
    return name.strip(), {str(keyword.arg): _evaluate_literal(keyword.value) for keyword in call.keywords}


def _evaluate_literal(node: ast.expr) -> Any:
    """Evaluate `node` as a Python literal. A bare name is a string, because shells strip quotes."""
    if isinstance(node, ast.Name):
        return {"true": True, "false": False}.get(node.id, node.id)
    return ast.literal_eval(node)


def format_gsim_name(name: str, arguments: Arguments) -> str:
    """Return `name` with its `arguments`, as `KothaEtAl2020(c3_epsilon=1.7)`, to distinguish variants."""
    displayed = _map_file_arguments(
        arguments, lambda _, file: file["name"] if isinstance(file, dict) else file
    )
    return (
        f"{name}({', '.join(f'{key}={value!r}' for key, value in displayed.items())})" if displayed else name
    )


def embed_files(arguments: Arguments, directory: Path) -> Arguments:
    """Return `arguments` with each user's file name, relative to `directory`, replaced by its contents."""

    def embed_file(key: str, value: Any) -> Any:
        path = directory / str(value)
        installed_path = _list_installed_files().get(path.name)
        if installed_path and (not path.is_file() or filecmp.cmp(path, installed_path, shallow=False)):
            return path.name
        if not path.is_file():
            raise ValueError(f"there is no file {path}")
        if key == "gmpe_table":
            return {"name": path.name, "datasets": _read_hdf5(path)}
        if key in _TEXT_FILE_ARGUMENTS:
            return {"name": path.name, "text": path.read_text(encoding="utf-8-sig")}
        raise ValueError(f"a model file cannot hold its {key}")

    return _map_file_arguments(arguments, embed_file)


def unpack_files(arguments: Arguments, directory: Path) -> Arguments:
    """Write the files embedded in `arguments` to `directory`, and return arguments with their paths.

    Any other path, and any GMPE class from outside OpenQuake, raises `UnsafeArgumentError`.
    """
    for text in _walk_strings(_map_file_arguments(arguments, lambda *_: None)):
        if not _SAFE_STRING.fullmatch(text):
            raise UnsafeArgumentError(
                f"the argument {text!r} may hold only letters, digits and simple punctuation"
            )
        if not is_builtin_gsim(text) and text in import_hazardlib().gsim.registry:
            raise UnsafeArgumentError(f"{text} is not one of OpenQuake's own GMPEs")

    def unpack_file(key: str, value: Any) -> str:
        if isinstance(value, str) and value in _list_installed_files():
            return str(_list_installed_files()[value])
        if not isinstance(value, dict) or key not in ("gmpe_table", *_TEXT_FILE_ARGUMENTS):
            raise UnsafeArgumentError(f"its {key} is neither embedded nor one of OpenQuake's files")
        # OpenQuake caches tables by file name, so name the file by a hash of its contents.
        path = directory / hashlib.sha256(json.dumps(value).encode()).hexdigest()
        if key == "gmpe_table":
            _write_hdf5(path, value["datasets"])
        else:
            path.write_text(value["text"], encoding="utf-8")
        return str(path)

    return _map_file_arguments(arguments, unpack_file)


def is_builtin_gsim(name: str) -> bool:
    """Return whether OpenQuake itself defines `name`. Other classes in its registry may run user code."""
    entry = import_hazardlib().gsim.registry.get(name)
    return entry is not None and entry.__module__.startswith("openquake.")


def is_installed_file(name: str) -> bool:
    """Return whether OpenQuake installs a data file called `name`, which its GMPEs find by that name."""
    return name in _list_installed_files()


def _map_file_arguments(arguments: Arguments, transform: Callable[[str, Any], Any]) -> Arguments:
    """Return `arguments` with `transform(key, value)` applied to each file argument, at any depth."""
    result = {}
    for key, value in arguments.items():
        if _FILE_ARGUMENT.fullmatch(key) and value:
            result[key] = transform(key, value)
        else:
            result[key] = _map_file_arguments(value, transform) if isinstance(value, dict) else value
    return result


def _walk_strings(value: Any, in_list: bool = False) -> Iterator[str]:
    """Yield every key and string in `value`, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        if in_list:
            raise ValueError("a list of tables is not a supported argument")
        for key, item in value.items():
            yield key
            yield from _walk_strings(item)
    elif isinstance(value, list):
        for item in value:
            yield from _walk_strings(item, in_list=True)


@cache
def _list_installed_files() -> dict[str, Path]:
    """Return the paths of the data files that OpenQuake installs with its GMPEs, by file name."""
    directory = Path(import_hazardlib().gsim.__file__).parent
    return {
        path.name: path for path in sorted(directory.rglob("*")) if path.suffix in (".hdf5", ".txt", ".csv")
    }


def _read_hdf5(path: Path) -> dict[str, Any]:
    """Read the datasets and the distance metric of the GMPE table at `path`, as JSON data."""
    import h5py

    datasets = {}

    def collect_dataset(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset):
            datasets[name] = {"values": item[()].tolist()}

    with h5py.File(path, "r") as file:
        file.visititems(collect_dataset)
        metric = file["Distances"].attrs["metric"]
    datasets["Distances"]["metric"] = metric.decode() if isinstance(metric, bytes) else str(metric)
    return datasets


def _write_hdf5(path: Path, datasets: dict[str, Any]) -> None:
    """Write the `datasets` that `_read_hdf5` returned to `path`."""
    import h5py

    with h5py.File(path, "w") as file:
        for name, dataset in datasets.items():
            file[name] = np.array(dataset["values"], dtype=np.float64)
        file["Distances"].attrs["metric"] = str(datasets["Distances"]["metric"])

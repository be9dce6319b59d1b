"""Atomic output files and directories that never overwrite an input."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from seismocombo.core.errors import InputError

_protected_inputs: ContextVar[tuple[Path, ...]] = ContextVar("inputs", default=())


@contextmanager
def protect_input_files(inputs: Iterable[Path]) -> Iterator[None]:
    """Prevent any output from replacing or removing `inputs`, under any name, inside the block."""
    # Unlike Path.is_file, os.path.isfile accepts a string of any length.
    token = _protected_inputs.set((*_protected_inputs.get(), *filter(os.path.isfile, inputs)))
    try:
        yield
    finally:
        _protected_inputs.reset(token)


def _is_input(path: Path) -> bool:
    return path.is_file() and any(map(path.samefile, _protected_inputs.get()))


def check_not_input(output: Path) -> None:
    """Raise an `InputError` if `output` is a protected input file."""
    if _is_input(output):
        raise InputError(
            "The output would overwrite {path}, which is also an input. Choose another output path.",
            code="output_is_input",
            path=output,
        )


def find_marked_files(directory: Path, markers: Mapping[str, str]) -> list[str]:
    """List the files in `directory` that seismocombo wrote.

    `markers` maps each file name to text that our file has in its first 1,000 bytes.
    """
    names = []
    for name, marker in markers.items():
        if (directory / name).is_file():
            with (directory / name).open("rb") as stream:
                names += [name] * (marker.encode() in stream.read(1000))
    return names


def check_overwritable(directory: Path, markers: Mapping[str, str]) -> None:
    """Raise an `InputError` if a file in `directory` has a name in `markers` but lacks its marker."""
    for name, marker in markers.items():
        check_not_input(directory / name)
        if (directory / name).is_file() and not find_marked_files(directory, {name: marker}):
            raise InputError(
                "The output would overwrite {path}, which seismocombo did not write. "
                "Choose another directory.",
                code="foreign_output",
                path=directory / name,
            )


@contextmanager
def _create_staging_directory(target: Path) -> Iterator[Path]:
    """Yield a temporary directory on the file system of `target`, so that a move to `target` is atomic."""
    existing_parent = next(parent for parent in target.parents if parent.exists())
    try:
        staging = Path(tempfile.mkdtemp(prefix=".seismocombo-", dir=existing_parent))
    except OSError as error:
        raise InputError(
            "Cannot write {path}: {reason}. Choose another output path.",
            code="output_not_writable",
            path=target,
            reason=error.strerror,
        ) from error
    try:
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def stage_file(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path to write to. That file replaces `path` only if the block succeeds."""
    target = Path(path).resolve()
    if target.is_dir():
        raise InputError(
            "{path} is a directory. Give the name of a file to write.", code="output_is_directory", path=path
        )
    check_not_input(target)
    with _create_staging_directory(target) as staging:
        yield staging / target.name
        target.parent.mkdir(parents=True, exist_ok=True)
        (staging / target.name).replace(target)


@contextmanager
def stage_directory(path: str | Path, stale_patterns: Iterable[str] = ()) -> Iterator[Path]:
    """Yield an empty directory whose files move into `path` if the block succeeds.

    Other files in `path` stay, except those that match a glob in `stale_patterns`: they would be mistaken
    for results of this run.
    """
    target = Path(path).resolve()
    if target.exists() and not target.is_dir():
        raise InputError(
            "{path} is a file. Give the name of a directory to write to.", code="output_is_file", path=path
        )
    with _create_staging_directory(target / "any") as staging:
        yield staging
        moves = {file: target / file.relative_to(staging) for file in staging.rglob("*") if file.is_file()}
        for destination in moves.values():
            check_not_input(destination)
            if destination.is_dir() or any(parent.is_file() for parent in destination.parents):
                raise InputError(
                    "Cannot write {path}: it is a directory, or one of its parents is a file. Move that.",
                    code="output_path_conflict",
                    path=destination,
                )
        for file, destination in moves.items():
            destination.parent.mkdir(parents=True, exist_ok=True)
            file.replace(destination)
        for stale_file in {file for pattern in stale_patterns for file in target.glob(pattern)} - set(
            moves.values()
        ):
            if not _is_input(stale_file):
                stale_file.unlink()

"""Locate the data that is distributed with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[2]


def get_bundled_directory(name: str) -> Path:
    """Return the directory `name`, "gmpes" or "datasets": in the package if installed, else beside it."""
    installed = _PACKAGE / "_bundled" / name
    return installed if installed.is_dir() else _PACKAGE.parent / name

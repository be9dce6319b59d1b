"""Small replacements of the engine's I/O. `original` is the engine's function."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np


def create_loopback_socket(original: Any, end_point: str, *args: Any, **kwargs: Any) -> Any:
    """Create the engine's socket, with the wildcard address in `end_point` replaced by loopback."""
    return original(end_point.replace("//0.0.0.0:", "//127.0.0.1:"), *args, **kwargs)


def unzip_to_temporary_directory(original: Any, archive_path: str, name: str) -> Any:
    """Extract `name` from a temporary copy of `archive_path`, unless it is already extracted beside it."""
    if not Path(archive_path).with_suffix(".xml").exists():
        archive_path = shutil.copy(archive_path, tempfile.mkdtemp())
    return original(archive_path, name)


def build_event_slices(original: Any, event_ids: Any, offset: int = 0) -> Any:
    """Run `build_slice_by_event` on a writable copy of `event_ids`."""
    return original(np.array(event_ids), offset)

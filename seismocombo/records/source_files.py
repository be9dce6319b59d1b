"""Find the files that a provenance names, and verify them by SHA-256."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from seismocombo.core.errors import InputError
from seismocombo.records.provenance import Step
from seismocombo.records.readers.source_loader import list_bundled_tables

FileDescription = Mapping[str, Any]


@dataclass
class SourceFiles:
    """The verified files of a provenance. A relative path is tried in each of `directories`.

    Attributes:
        paths: The location of each file that was found, by its SHA-256 and recorded path.
        missing: The recorded paths of the others.
    """

    directories: Sequence[Path]
    paths: dict[tuple[str, str], Path] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)

    def verify(self, steps: Sequence[Step], nearby: Sequence[Path] = ()) -> None:
        """Find every file of `steps` and of their sources' steps, also in the directories `nearby`.

        A file that exists only with other contents is an error.
        """
        for step in steps:
            for file in (*step.get("sources", ()), *step.get("files", ())):
                path = self._locate(file, nearby) if "path" in file else None
                # The sources of an ingested table are often beside it.
                self.verify(file.get("steps", ()), [*nearby, path.parent] if path else nearby)

    def find_path(self, file: FileDescription) -> Path | None:
        """Return the verified location of `file`, or None if it is missing or is no file."""
        return self.paths.get((file["sha256"], file["path"])) if "path" in file else None

    def require_path(self, file: FileDescription) -> Path:
        """Return the verified location of `file`, which must not be missing."""
        if path := self.find_path(file):
            return path
        raise InputError(
            "The model's source {path} cannot be found. Name its directory with --sources.",
            code="source_missing",
            path=file["path"],
        )

    def _locate(self, file: FileDescription, nearby: Sequence[Path]) -> Path | None:
        """Return the first location of `file` that has its SHA-256, or None if it is at none of them."""
        digests = {}
        for path in dict.fromkeys(self._list_locations(file, nearby)):
            # A device or a pipe could block forever.
            if path.is_file():
                with path.open("rb") as stream:
                    digests[path] = hashlib.file_digest(stream, "sha256").hexdigest()
                if digests[path] == file["sha256"]:
                    self.paths[file["sha256"], file["path"]] = path
                    return path
        for path, digest in digests.items():
            raise InputError(
                "{path} has changed since the model was built: its SHA-256 is {actual}, not {expected}. "
                "Restore it, or name the directory of the original with --sources.",
                code="source_changed",
                path=path,
                actual=digest,
                expected=file["sha256"],
            )
        self.missing.append(file["path"])
        return None

    def _list_locations(self, file: FileDescription, nearby: Sequence[Path]) -> Iterator[Path]:
        """Yield the recorded path of `file` in each directory, then its name alone, then a bundled table."""
        recorded = Path(file["path"]).expanduser()
        for path in (recorded, recorded.name):
            yield from (directory / path for directory in (*self.directories, *nearby))
        if bundled_path := list_bundled_tables().get(file["path"].lower()):
            yield bundled_path

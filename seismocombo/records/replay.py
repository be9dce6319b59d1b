"""Make a table of records again from the steps of its provenance, which are untrusted data."""

import json
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from seismocombo.core.errors import InputError
from seismocombo.core.history import History
from seismocombo.core.io.csv_writer import write_csv
from seismocombo.records.flatfile import read_and_merge_sources
from seismocombo.records.provenance import EDIT_STEP, Step, attach_steps
from seismocombo.records.provenance_column import add_provenance_column
from seismocombo.records.readers.shakemap import is_rupture_file
from seismocombo.records.readers.source_loader import Source
from seismocombo.records.selection import select_records
from seismocombo.records.source_files import FileDescription, SourceFiles
from seismocombo.records.waveforms.reading import SkippedFileWarning, read_waveforms


@dataclass(frozen=True)
class StepReplay:
    """Applies recorded steps to the verified `files`, and to no other.

    An ingested table or a map that is missing is written again, below `scratch_directory`.
    """

    files: SourceFiles
    scratch_directory: Path

    def run(self, steps: Sequence[Step], name: str) -> pd.DataFrame:
        """Return the table called `name` that `steps` made, with `steps` as its provenance."""
        if not steps or EDIT_STEP in steps:
            raise InputError(
                "{name} cannot be made again: {reason}. Save such records with `seismocombo ingest`, and "
                "build from that file.",
                code="irreproducible_records",
                name=name,
                reason="it was edited after it was read" if steps else "no source file is recorded for it",
            )
        first, *selections = steps
        readers = {"read_flatfile": self._read_tables, "read_waveforms": self._measure_waveforms}
        records = readers[first["action"]](first)
        for step in selections:
            options = step["options"]
            records = select_records(
                records, **options | {"distance_cut": dict(options.get("distance_cut", ()))}
            )
        history = History.from_table(records)
        history.source = name
        return attach_steps(records, list(steps), history)

    def _read_tables(self, step: Step) -> pd.DataFrame:
        """Repeat a `step` of `read_flatfile`, whose sources may include tables measured by `ingest`."""
        options, sources = self._restore_options(step), []
        measured = []
        for source in step["sources"]:
            actions = [earlier["action"] for earlier in source.get("steps", ())]
            if "path" not in source and actions == ["read_waveforms"]:
                measured.append(self.run(source["steps"], source["name"]))
            else:
                sources.append(self._restore_source(source))
        map_path = step.get("options", {}).get("map_file")
        paths = [
            self.files.require_path(file)
            for file in step.get("files", ())
            if not (map_path and _is_same_path(file, map_path))
        ]
        ruptures = [path for path in paths if is_rupture_file(path, options.get("encoding"))]
        records = read_and_merge_sources(measured, [*sources, *ruptures], **options)
        return records.reset_index(drop=True)

    def _measure_waveforms(self, step: Step) -> pd.DataFrame:
        """Repeat a `step` of `read_waveforms`."""
        options = self._restore_options(step)
        options["metadata"] = [
            self.files.require_path(_find_description(step, path)) for path in options.get("metadata", ())
        ]
        with warnings.catch_warnings(action="ignore", category=SkippedFileWarning):  # The history names them.
            return read_waveforms(list(map(self.files.require_path, step["sources"])), **options)

    def _restore_source(self, source: FileDescription) -> Source:
        """Return the file of `source`, or else make the table again from its own steps."""
        if "path" not in source:
            return self.run(source.get("steps", ()), source["name"])
        if self.files.find_path(source) or EDIT_STEP in source.get("steps", [EDIT_STEP]):
            return self.files.require_path(source)
        # The table is saved and read, as it was at first, since that can change the types of its columns.
        path = self._create_scratch_path("records.csv")
        write_csv(add_provenance_column(self.run(source["steps"], source["name"])), path)
        return path

    def _restore_options(self, step: Step) -> dict[str, Any]:
        """Return the keyword arguments of `step`, with its map as a verified or rewritten file."""
        options = dict(step.get("options", {}))
        contents = options.pop("map", {})
        if options.get("map_file"):
            path = self.files.find_path(_find_description(step, options["map_file"]))
            if path is None:
                path = self._create_scratch_path("map.toml")
                path.write_text("\n".join(_format_toml_items(contents)), encoding="utf-8")
            options["map_file"] = path
        return options

    def _create_scratch_path(self, name: str) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch_directory)) / name


def _is_same_path(file: FileDescription, path: str) -> bool:
    return Path(file["path"]).expanduser() == Path(path).expanduser()


def _find_description(step: Step, path: str) -> FileDescription:
    """Return the description of the file that an option of `step` names by `path`."""
    for file in step.get("files", ()):
        if _is_same_path(file, path):
            return dict(file)
    raise InputError(
        "{name} cannot be made again: no source file is recorded for it. Save it as a file, and build again.",
        code="irreproducible_records",
        name=path,
    )


def _format_toml_items(table: Mapping[str, Any]) -> list[str]:
    """Format the items of `table` as TOML. Its strings, numbers and lists are written as in JSON."""
    return [
        f"{json.dumps(key, ensure_ascii=False)} = "
        + (
            f"{{{', '.join(_format_toml_items(value))}}}"
            if isinstance(value, Mapping)
            else json.dumps(value, ensure_ascii=False)
        )
        for key, value in table.items()
    ]

"""The output directory of `build`: one composite's files, or a subdirectory for each tectonic setting."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path

from seismocombo.cli.build_result import BuildResult
from seismocombo.core.io.outputs import check_overwritable, find_marked_files
from seismocombo.core.tectonics import REGIONS
from seismocombo.exporting.logic_trees.nrml import TREE_FILE
from seismocombo.exporting.writers.export import export, find_stale_patterns
from seismocombo.model.composite import Composite
from seismocombo.model.file.document import FORMAT
from seismocombo.report.index_page import INDEX_TITLE, IndexEntry, write_index

_INDEX_FILE, _EXPORT_DIRECTORY = "index.html", "openquake"
_MODEL_FILE_MARKERS = {"model.json": FORMAT, "report.html": "<title>Composite ground-motion model"}


def _list_markers(settings: Collection[str]) -> dict[str, str]:
    """Map each file of a build to the text that distinguishes it from a user's file of that name.

    `settings` is empty for a build of one setting.
    """
    nested = {
        f"{setting}/{name}": marker for setting in settings for name, marker in _MODEL_FILE_MARKERS.items()
    }
    return {**nested, _INDEX_FILE: f"<title>{INDEX_TITLE}"} if settings else _MODEL_FILE_MARKERS


def check_output_directory(output_directory: Path, settings: Collection[str]) -> list[str]:
    """Reject an `output_directory` in which a build of `settings` would overwrite a user's files.

    Returns the files of an earlier build, which must be removed so that they are not taken for new ones.
    """
    check_overwritable(output_directory, _list_markers(settings))
    return [
        *find_marked_files(output_directory, _list_markers(()) | _list_markers(REGIONS)),
        *find_stale_patterns(output_directory, _EXPORT_DIRECTORY),
    ]


def get_setting_directory(setting: str, settings: Collection[str], output_directory: Path) -> Path:
    """Return the directory of `setting`, which is a subdirectory only if there are several `settings`."""
    return output_directory / setting if len(settings) > 1 else output_directory


def export_models(models: list[Composite], directory: Path) -> None:
    """Write the logic tree of all `models` into `directory`."""
    export(models, directory / _EXPORT_DIRECTORY)


def write_index_page(builds: Mapping[str, BuildResult], directory: Path) -> None:
    """Write the index page of `builds` into `directory`, if there are several."""
    if len(builds) > 1:
        entries = {
            setting: IndexEntry(build.model, [finding.text for finding in build.findings])
            for setting, build in builds.items()
        }
        write_index(entries, directory / _INDEX_FILE)


def print_json(builds: Mapping[str, BuildResult], output_directory: Path) -> None:
    """Print the paths and results of `builds` as one JSON object."""
    summaries = {
        setting: build.to_dict(get_setting_directory(setting, builds, output_directory))
        for setting, build in builds.items()
    }
    result = (
        {"settings": summaries, "index": str(output_directory / _INDEX_FILE)}
        if len(summaries) > 1
        else summaries.popitem()[1]
    )
    print(json.dumps(result | {"logic_tree": str(output_directory / _EXPORT_DIRECTORY / TREE_FILE)}))


def print_summary(builds: Mapping[str, BuildResult], output_directory: Path) -> None:
    """Print the summary of each of `builds`, and what was written to `output_directory`."""
    for setting, build in builds.items():
        if len(builds) > 1:
            print(f"\n=== {setting} ===")
        build.print_summary()
    export_path = output_directory / _EXPORT_DIRECTORY
    if len(builds) > 1:
        index_path = output_directory / _INDEX_FILE
        print(f"\nWrote a model and a report for each setting, {index_path} and {export_path}.")
    else:
        print(
            f"Wrote {output_directory / 'model.json'}, {output_directory / 'report.html'} and {export_path}."
        )

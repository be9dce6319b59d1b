"""Moving a finished comparison's files from the scratch directory to the output directory."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from seismocombo.core.io.outputs import stage_directory
from seismocombo.exporting.writers.export import find_stale_patterns

JOB_ARCHIVE = "hazard_job.zip"
_EXPORTED_TREES = ("composite", "nonergodic", "alternative", "alternative_nonergodic")
_TREE_NAMES = (*_EXPORTED_TREES, "original")
# The engine's exports end with the calculation id. A disaggregation's name is like Mag_Dist-mean-0_1.csv.
_EXPORT_PREFIXES = ("[DLMT]*-[0-9]*", "gmf-data", "sitemesh", "sigma_epsilon", "events", "realizations")
_ENGINE_FILE_PATTERNS = ("engine.log", *(f"{name}_[0-9]*.csv" for name in _EXPORT_PREFIXES))


def _list_stale_patterns(output_directory: Path) -> list[str]:
    """List the patterns of files that an earlier run may have left in `output_directory`."""
    exported = [
        pattern for tree in _EXPORTED_TREES for pattern in find_stale_patterns(output_directory, tree)
    ]
    return [*exported, *(f"{tree}/{pattern}" for tree in _TREE_NAMES for pattern in _ENGINE_FILE_PATTERNS)]


def check_output_directory(output_directory: Path) -> None:
    """Reject an `output_directory` that `move_outputs` could not write to, before the engine runs."""
    _list_stale_patterns(output_directory)
    with stage_directory(output_directory):
        pass


def move_outputs(source_directory: Path, output_directory: Path, stale_patterns: Iterable[str] = ()) -> None:
    """Move the contents of `source_directory` to `output_directory` atomically.

    Files of an earlier run, and those that match `stale_patterns`, are removed.
    """
    with stage_directory(
        output_directory, [*_list_stale_patterns(output_directory), *stale_patterns]
    ) as staging_directory:
        for entry in source_directory.iterdir():
            shutil.move(entry, staging_directory)

"""A copy of a job and of the files that it reads, kept beside the results."""

import os
import zipfile
from pathlib import Path

from openquake.commonlib import readinput

from seismocombo.exporting.hazard.job import Job
from seismocombo.exporting.hazard.output_files import JOB_ARCHIVE
from seismocombo.exporting.hazard.plan import list_job_files


def write_job_archive(job: Job, scratch_directory: Path, output_directory: Path) -> None:
    """Zip `job` and its input files into `output_directory`, keeping their relative paths.

    Files that the engine unpacked to `scratch_directory` are left out, since their archive is included.
    """
    named_paths = [job.path, *list_job_files(job.path), *readinput.get_input_files(job.oq)]
    # Symbolic links are not resolved, so that the archive has the names that the job uses.
    paths = {Path(os.path.abspath(path)) for path in named_paths}  # noqa: PTH100
    files = sorted(
        path
        for path in paths
        if os.path.isfile(path) and not path.is_relative_to(scratch_directory)  # noqa: PTH113
    )
    root = os.path.commonpath([path.parent for path in files])
    with zipfile.ZipFile(
        output_directory / JOB_ARCHIVE, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        for path in files:
            archive.write(path, path.relative_to(root))

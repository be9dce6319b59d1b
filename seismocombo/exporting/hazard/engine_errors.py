"""Conversion of exceptions in the engine's process to errors that say whether the job is the cause."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from seismocombo.core.errors import InputError
from seismocombo.exporting.engine_patches.patch import get_engine_version

# The engine's checks of a job raise none of these. They indicate a mismatch between it and this package.
_INTERFACE_ERRORS = (AttributeError, ImportError, NameError, TypeError)


def _find_origin(error: BaseException) -> str:
    """Return "module:line" for the innermost frame of `error` that is in OpenQuake or in seismocombo."""
    locations = [
        f"{frame.f_globals.get('__name__')}:{line}" for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    return [location for location in locations if location.startswith(("openquake.", "seismocombo."))][-1]


@contextmanager
def translate_engine_errors(job: Path, *, is_reading: bool) -> Iterator[None]:
    """Convert any exception in the block to an `InputError` that names `job`.

    The engine has no specific exception type for an invalid job. The job is blamed only for an exception
    that the engine raises while `is_reading` the user's own files, before any composite is added to them.
    """
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        # An error from a task is preceded by its traceback, whose lines are indented.
        cause = " ".join(line for line in str(error).splitlines() if line and not line.startswith("  "))
        origin = _find_origin(error)
        # The engine replaces this optional module by None if it is not installed.
        if isinstance(error, AttributeError) and origin.startswith("openquake.baselib.onnx:"):
            raise InputError(
                "A model in {job} needs onnxruntime. Run `pip install onnxruntime`.",
                code="onnxruntime_missing",
                job=job,
            ) from None
        if is_reading and origin.startswith("openquake.") and not isinstance(error, _INTERFACE_ERRORS):
            raise InputError(
                "OpenQuake cannot run {job} ({error_type}: {cause}). Correct the job.",
                code="engine_error",
                job=job,
                error_type=type(error).__name__,
                cause=cause,
            ) from None
        # A calculator raises these if there is no result, as for a rupture that is far from every site.
        if type(error) in (RuntimeError, SystemExit) and origin.startswith("openquake.calculators."):
            raise InputError(
                "OpenQuake has no result for {job}: {cause}", code="engine_stopped", job=job, cause=cause
            ) from None
        raise InputError(
            "seismocombo failed to run {job} on OpenQuake {version} ({error_type}: {cause}; at {origin}). "
            "If `oq engine --run` completes this job, the failure is a defect of seismocombo: report it "
            "with this message.",
            code="engine_run_failed",
            job=job,
            version=get_engine_version(),
            error_type=type(error).__name__,
            cause=cause,
            origin=origin,
        ) from None

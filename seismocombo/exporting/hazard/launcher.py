"""Starting the engine's process, which is confined to a scratch directory and exits with its caller."""

import configparser
import os
import pickle
import site
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from seismocombo.core.errors import InputError
from seismocombo.exporting.hazard.curve_results import HazardTables
from seismocombo.exporting.hazard.field_results import FieldTables
from seismocombo.exporting.hazard.plan import HazardPlan

ResultTables = HazardTables | FieldTables

# The prefix of the engine process's output lines that are progress messages for the user.
PROGRESS_PREFIX = "seismocombo: "
# Environment variables that would make the engine silently subsample the job, or run very slowly.
_EXCLUDED_VARIABLE_PREFIXES = ("OQ_", "NUMBA_DISABLE_JIT", "SEISMOCOMBO_RELATIONS")
_SUPERVISOR_PATH = Path(__file__).with_name("process_supervisor.py")


def print_progress(message: str) -> None:
    """In the engine's process, print `message` with the prefix that marks a line for the user."""
    print(PROGRESS_PREFIX + message, flush=True)


@contextmanager
def run_engine(
    plan: HazardPlan, report_progress: Callable[[str], None]
) -> Iterator[tuple[ResultTables, Path]]:
    """Run `plan`, passing each progress message to `report_progress`.

    Yields the result tables and a directory of the engine's files, which exists until the block ends. An
    `InputError` in the engine's process is raised here with its code and values.
    """
    plan.validate()
    with tempfile.TemporaryDirectory(prefix="seismocombo-") as scratch_name:
        scratch_directory = Path(scratch_name)
        (scratch_directory / "outputs").mkdir()
        (scratch_directory / "plan").write_bytes(pickle.dumps((plan, scratch_directory / "outputs")))
        # -P keeps the user's working directory off the import path.
        command = [sys.executable, "-P", "-m", "seismocombo.exporting.hazard.engine_process", scratch_name]
        with _run_supervised(command, scratch_directory) as lines:
            last_lines: deque[str] = deque(maxlen=12)
            for line in lines:
                if line.startswith(PROGRESS_PREFIX):
                    report_progress(line.removeprefix(PROGRESS_PREFIX).rstrip())
                else:
                    last_lines.append(line)
            if not (scratch_directory / "outcome").exists():
                raise InputError(
                    "OpenQuake stopped without a result on {job}. Last {line_count} lines of output:\n"
                    "{output}",
                    code="engine_crashed",
                    job=plan.job,
                    line_count=len(last_lines),
                    output="".join(last_lines),
                )
            outcome: ResultTables | InputError = pickle.loads((scratch_directory / "outcome").read_bytes())
            if isinstance(outcome, InputError):
                raise outcome
            yield outcome, scratch_directory / "outputs"


@contextmanager
def _run_supervised(command: list[str], scratch_directory: Path) -> Iterator[Iterator[str]]:
    """Yield the output lines of `command`.

    When the block or this process ends, the command is terminated and `scratch_directory` is removed.
    """
    supervisor = subprocess.Popen(
        [sys.executable, "-I", "-S", _SUPERVISOR_PATH, scratch_directory, *command],
        env=create_engine_environment(scratch_directory),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        # A signal to this process's group must not reach the supervisor.
        start_new_session=True,
    )
    try:
        yield iter(supervisor.stdout or ())
    finally:
        # Closing the pipe is not sufficient, since a fork of this process may also hold it open.
        supervisor.communicate("\n")


def create_engine_environment(scratch_directory: Path) -> dict[str, str]:
    """Create an engine's home, data and config in `scratch_directory`, and return its environment."""
    config = configparser.ConfigParser(interpolation=None)
    # The user's configuration applies, since some of it changes results.
    config.read([Path.home() / "openquake.cfg", os.environ.get("OQ_CONFIG_FILE", "")], encoding="utf-8")
    database = {"host": "127.0.0.1", "file": str(scratch_directory / "oqdata" / "db.sqlite3")}
    # 3.27 renames the section.
    config.read_dict({"dbserver": database, "server": database})
    (scratch_directory / "oqdata").mkdir(exist_ok=True)
    with (scratch_directory / "openquake.cfg").open("w", encoding="utf-8") as file:
        config.write(file)
    return {
        # Packages and compiled code are still loaded from the real home directory.
        "PYTHONUSERBASE": site.getuserbase(),
        "XDG_CACHE_HOME": str(Path.home() / ".cache"),
        # The engine sets this too, but after numpy has loaded. Idle threads would spin beside its workers.
        "OPENBLAS_NUM_THREADS": "1",
        **{
            name: value
            for name, value in os.environ.items()
            if not name.startswith(_EXCLUDED_VARIABLE_PREFIXES)
        },
        "HOME": str(scratch_directory),
        "TMPDIR": str(scratch_directory),
        "OQ_DATADIR": str(scratch_directory / "oqdata"),
        "OQ_CONFIG_FILE": str(scratch_directory / "openquake.cfg"),
        "OQ_DISTRIBUTE": "no",
        # Under the name "openquake" the engine would use a database server.
        "LOGNAME": "seismocombo",
        # Without this, the engine queries GEM's server for the latest version.
        "CI": "1",
        "PYTHONIOENCODING": "utf-8",
    }

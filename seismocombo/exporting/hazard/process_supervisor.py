"""A supervisor that terminates the engine and removes its scratch directory when the parent process exits.

    python process_supervisor.py SCRATCH_DIRECTORY COMMAND...

A killed parent cannot clean up, but its pipes close, so the supervisor blocks on its standard input. It is
run by path and imports only the standard library, so that it starts immediately.
"""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

# In s. A process that ignores SIGTERM frees the engine's shared memory, and exits when it has done so.
_GRACE_PERIOD = 2.0


def _terminate_process_group(engine: "subprocess.Popen[bytes]") -> None:
    """Terminate `engine` and every process that it started."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(engine.pid)], capture_output=True)
        return
    # An empty group raises, which ends the loop. macOS raises PermissionError for a group of zombies.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(engine.pid, signal.SIGTERM)
        deadline = time.monotonic() + _GRACE_PERIOD
        while time.monotonic() < deadline:
            engine.poll()
            os.killpg(engine.pid, 0)
            time.sleep(0.02)
        os.killpg(engine.pid, signal.SIGKILL)


def main(scratch_directory: str, command: list[str]) -> None:
    """Run `command` until it exits or the parent requests shutdown, then remove `scratch_directory`."""
    shutdown_requested, finished = threading.Event(), threading.Event()

    def wait_for_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        shutdown_requested.set()
        finished.set()

    def wait_for_engine() -> None:
        engine.wait()
        finished.set()

    # A scheduler may signal every process of a job. The supervisor must still outlive its parent.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: None)
    engine = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT, start_new_session=True
    )
    # The parent reads until every writer has closed the pipe.
    os.close(sys.stdout.fileno())
    for target in (wait_for_parent, wait_for_engine):
        threading.Thread(target=target, daemon=True).start()
    finished.wait()
    # A crashed engine also leaves its workers running.
    _terminate_process_group(engine)
    shutdown_requested.wait()
    shutil.rmtree(scratch_directory, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])

"""The engine's process is not started for invalid input, and does not outlive `hazard`."""

import os
import signal
import subprocess
import sys

import psutil
import pytest
from hazard_jobs import snapshot_directory, write_job
from processes import is_alive, wait_until

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("MODEL MODEL MODEL JOB", "3 models are for the region 'Active Shallow Crust'"),
        ("MODEL JOB --weight 1.5", "weight 1.5 is not between 0 and 1"),
        ("MODEL JOB --weight nan", "weight nan is not between 0 and 1"),
        ("MODEL JOB --region Volcanic", "job.ini has no region 'Volcanic'"),
        ("MODEL JOB --samples 20", "Add --nonergodic"),
        ("MODEL JOB --jobs 0", "0 workers"),
        ("MODEL MODEL", "Give your job.ini last"),
        ("JOB JOB", "job.ini is damaged"),
    ],
)
def test_invalid_input_exits_2_before_the_engine_starts(
    run_cli, model_file, tmp_path, monkeypatch, arguments, message
):
    files = {"MODEL": model_file, "JOB": write_job(tmp_path / "job")}
    before = snapshot_directory(tmp_path)
    monkeypatch.delattr(subprocess, "Popen")
    exit_code, _, error = run_cli(
        "hazard", *(files.get(argument, argument) for argument in arguments.split()), "-o", tmp_path / "out"
    )
    assert (exit_code, message in error) == (2, True), error
    assert snapshot_directory(tmp_path) == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and process groups")
@pytest.mark.usefixtures("compiled_engine")
@pytest.mark.parametrize(
    ("signal_name", "kill_function", "process_count"),
    # The supervisor and the engine, and later multiprocessing's tracker and two workers.
    [("SIGINT", "killpg", 2), ("SIGTERM", "kill", 2), ("SIGKILL", "killpg", 2), ("SIGKILL", "kill", 5)],
)
def test_stopping_hazard_leaves_no_process_and_no_file(
    model_file, tmp_path, signal_name, kill_function, process_count
):
    job = write_job(tmp_path / "job", area_source_discretization=2)
    (tmp_path / "scratch").mkdir()
    before = snapshot_directory(tmp_path)
    with psutil.Popen(
        [sys.executable, "-m", "seismocombo", "hazard", model_file, job, "-j", "2", "-o", tmp_path / "out"],
        env=os.environ | {"TMPDIR": str(tmp_path / "scratch")},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell's background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as hazard:
        wait_until(
            lambda: len(hazard.children(recursive=True)) >= process_count or hazard.poll() is not None, 300
        )
        descendants = hazard.children(recursive=True)
        getattr(os, kill_function)(hazard.pid, signal.Signals[signal_name])
        hazard.wait()
        wait_until(lambda: not any(map(is_alive, descendants)), 20 if signal_name == "SIGKILL" else 0)
        for process in (survivors := list(filter(is_alive, descendants))):
            process.kill()
        stderr = hazard.stderr.read()
    assert "Traceback" not in stderr
    assert len(descendants) >= process_count, (descendants, stderr)
    assert survivors == []
    assert snapshot_directory(tmp_path) == before

"""A build that receives SIGINT or SIGTERM."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from processes import is_alive, wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and process groups")


def list_process_group(group_id):
    for process in psutil.process_iter():
        with suppress(ProcessLookupError):
            if os.getpgid(process.pid) == group_id:
                yield process


@pytest.mark.slow
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_build_leaves_no_workers_and_no_output(
    small_records, small_model, tmp_path, signal_number
):
    # With eight measures, a second process draws the report.
    more_imts = {f"SA({period})": small_records["SA(0.2)"] for period in (0.1, 0.15, 0.25, 0.3, 0.4)}
    small_records.assign(**more_imts).to_csv(tmp_path / "records.csv", index=False)
    (tmp_path / "slow.toml").write_text('[validation]\nestimator = "monte-carlo"\nrepeats = 1000\n')
    (tmp_path / "out").mkdir()
    small_model.save(tmp_path / "out" / "model.json")
    before = sorted(tmp_path.rglob("*"))
    arguments = "build records.csv -c BooreEtAl2014 -c CauzziEtAl2014 --recipe slow.toml --jobs 2 -o out"
    with subprocess.Popen(
        [sys.executable, "-m", "seismocombo", *arguments.split()],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell's background job inherits SIG_IGN for SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as build:
        assert any(line.startswith("Validating") for line in build.stderr)
        build.send_signal(signal_number)
        assert "Traceback" not in build.stderr.read()
    assert build.returncode == 128 + signal_number
    # From Python 3.14 a pool of threads has a resource tracker, which ends as the command does.
    assert wait_until(lambda: not any(map(is_alive, list_process_group(build.pid))), 1)
    assert sorted(tmp_path.rglob("*")) == before
    assert (tmp_path / "out" / "model.json").read_text() == small_model.to_json()

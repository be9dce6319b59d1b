"""What the user is told about the engine: its failures, and the progress of its compilation."""

from pathlib import Path

import numba
import pytest
from assertions import raises_input_error
from numba.core.event import install_listener

from seismocombo.candidates import import_hazardlib
from seismocombo.exporting.engine_patches import distances
from seismocombo.exporting.hazard import compilation_progress
from seismocombo.exporting.hazard.engine_errors import translate_engine_errors


def reject_value():
    import_hazardlib().valid.positivefloat("-1")


@pytest.mark.parametrize(
    ("fail", "is_reading", "code"),
    [
        (reject_value, True, "engine_error"),
        (reject_value, False, "engine_run_failed"),
        (lambda: import_hazardlib().valid.positivefloat([1]), True, "engine_run_failed"),
        (lambda: distances.parse_maximum_distance(float, "far"), True, "engine_run_failed"),
    ],
)
def test_only_a_rejection_by_the_engine_while_reading_blames_the_job(fail, is_reading, code):
    with raises_input_error(code), translate_engine_errors(Path("job.ini"), is_reading=is_reading):
        fail()


def test_a_model_that_needs_onnxruntime_says_so(monkeypatch):
    import_hazardlib()
    from openquake.baselib import onnx

    monkeypatch.setattr(onnx, "onnxruntime", None)
    with raises_input_error("onnxruntime_missing"), translate_engine_errors(Path("job.ini"), is_reading=True):
        onnx.get_session("model.onnx")


def test_compilation_is_reported_and_loading_from_the_cache_is_not(monkeypatch, tmp_path):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(compilation_progress, "_REPORT_INTERVAL", 0.0)

    def increment(value):
        return value + 1

    def collect_messages(cache):
        messages = []
        with install_listener("numba:compile", compilation_progress.CompilationListener(messages.append)):
            numba.njit("f8(f8)", cache=cache)(increment)
        return messages

    assert collect_messages(cache=False) == []
    announcement, progress = collect_messages(cache=True)
    assert announcement.startswith("Compiling OpenQuake")
    assert progress.startswith("  compiling function 1,")
    assert collect_messages(cache=True) == []

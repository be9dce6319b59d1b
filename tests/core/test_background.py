"""A background task gives the result or the error of a direct call, and its process ends with the block."""

import multiprocessing
import os
import threading
import time
from functools import partial

import pytest

from seismocombo.core.background import start_background_process


@pytest.mark.parametrize("enabled", [True, False])
def test_task_runs_in_another_process_only_if_enabled_and_raises_its_error_in_the_caller(enabled):
    with start_background_process(os.getpid, enabled=enabled) as submit:
        assert (submit(os.getpid)() != os.getpid()) == enabled
        wait_for_result = submit(partial(divmod, 1, 0))
        with pytest.raises(ZeroDivisionError):
            wait_for_result()


def test_process_is_not_forked_from_a_caller_with_threads(recwarn):
    timer = threading.Timer(60, print)
    timer.start()
    try:
        with start_background_process(os.getpid) as submit:
            submit(os.getpid)()
    finally:
        timer.cancel()
    assert not recwarn.list


def test_leaving_the_block_ends_a_running_task():
    existing = set(multiprocessing.active_children())
    with start_background_process(os.getpid) as submit:
        submit(os.getpid)()
        submit(partial(time.sleep, 3600))
        [process] = set(multiprocessing.active_children()) - existing
    assert not process.is_alive()

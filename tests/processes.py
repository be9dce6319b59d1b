"""Helpers for tests of the processes that a command starts."""

import time

import psutil


def wait_until(condition, timeout):
    """Poll `condition` for up to `timeout` seconds, and return its last value."""
    deadline = time.monotonic() + timeout
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False

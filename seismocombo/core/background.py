"""Run tasks in a second process while the caller does other work.

Threads cannot overlap with work that holds the interpreter lock, such as drawing figures. The process is
spawned, because a fork of a process with threads can deadlock. Only the commands use this, since spawning
imports the caller's main module again.
"""

import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from typing import Any, Protocol, TypeVar, cast

Result = TypeVar("Result")


class Submit(Protocol):
    """Queues a picklable `task`, and returns a function that waits for its result or raises its error."""

    def __call__(self, task: Callable[[], Result], /) -> Callable[[], Result]: ...


@contextmanager
def start_background_process(preload: Callable[[], object], *, enabled: bool = True) -> Iterator[Submit]:
    """Yield a `Submit` to a new process, which first calls `preload`. Leaving the block ends the process.

    If not `enabled`, there is no process, and a task runs in the caller when its result is requested.
    """
    if not enabled:
        yield lambda task: task
        return
    context = multiprocessing.get_context("spawn")
    reader, writer = context.Pipe(duplex=False)
    with reader, ProcessPoolExecutor(1, context, _initialize_process, (reader,)) as executor, writer:
        executor.submit(preload)
        yield lambda task: executor.submit(cast(Any, _PickledTask(task))).result


class _PickledTask:
    """Unpickles as `task` did at construction, once. Neither process then keeps its bytes.

    The executor pickles later, in a thread, when the caller may be changing the task's inputs.
    """

    def __init__(self, task: Callable[[], object]) -> None:
        self._contents = [pickle.dumps(task)]

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self._contents.pop(),)


def _initialize_process(reader: Connection) -> None:
    """Exit when the parent closes the pipe of `reader`, or dies. The parent handles Ctrl-C."""

    def exit_on_close() -> None:
        wait([reader])
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_on_close, daemon=True).start()

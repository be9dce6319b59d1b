"""Run independent tasks in parallel, with results that do not depend on the number of workers.

Workers are threads, which share the records and the candidates' values and cannot outlive the program.
Inside `joblib.parallel_config(backend=...)` or `use_cluster` they are that backend's.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

from joblib import Parallel, delayed, parallel_config
from threadpoolctl import ThreadpoolController

from seismocombo.core.errors import InputError
from seismocombo.core.progress import show_progress, track_progress

Task = TypeVar("Task")
Result = TypeVar("Result")

_dask_client: ContextVar[Any] = ContextVar("dask_client", default=None)


def run_tasks(
    function: Callable[[Task], Result], tasks: Iterable[Task], jobs: int, description: str
) -> list[Result]:
    """Return `[function(task) for task in tasks]`, on `jobs` workers (-1: every core) with a progress bar.

    The tasks never go to a cluster: they are short, such as one intensity measure of a fit.
    """
    with stream_tasks(function, tasks, jobs, description, remote=False) as results:
        return list(results)


@contextmanager
def stream_tasks(
    function: Callable[[Task], Result],
    tasks: Iterable[Task],
    jobs: int,
    description: str,
    remote: bool = True,
) -> Iterator[Iterator[Result]]:
    """Yield an iterator over the results of `run_tasks`, in order. Leaving the block cancels pending tasks.

    If `remote`, the tasks go to the cluster of `use_cluster`. Bind large shared inputs to `function` with
    `functools.partial`, and keep each of `tasks` small.
    """
    if jobs == 0:
        raise InputError(
            "--jobs cannot be 0. Give a number of workers, or -1 to use every core.",
            code="invalid_jobs",
            jobs=jobs,
        )
    task_list = list(tasks)
    cluster = _dask_client.get() if remote else None
    with limit_blas_threads(), ExitStack() as stack:
        if cluster is not None:
            # Scattered, the shared inputs reach each worker once, and not with every task.
            stack.enter_context(parallel_config("dask", client=cluster, scatter=[function]))
        if cluster is None and (jobs == 1 or len(task_list) < 2):
            results = (_run_task(function, task) for task in task_list)
        else:
            parallel = Parallel(jobs, prefer="threads", return_as="generator", batch_size=1)
            results = parallel(delayed(_run_task)(function, task) for task in task_list)
        stack.enter_context(closing(results))
        yield track_progress(results, description, len(task_list))


@contextmanager
def use_cluster(scheduler: str | None) -> Iterator[None]:
    """Run remote tasks on the Dask cluster at the address `scheduler` inside the block, if it is not None."""
    if not scheduler:
        yield
        return
    try:
        from distributed import Client

        client = Client(scheduler, set_as_default=False)
    except ImportError:
        raise InputError(
            "A cluster needs Dask. Run: pip install 'dask[distributed]'",
            code="missing_dependency",
            package="dask",
        ) from None
    except (OSError, ValueError) as error:
        raise InputError(
            "Cannot reach a Dask scheduler at {address}: {reason}. "
            "Give the address that `dask scheduler` prints.",
            code="scheduler_unreachable",
            address=scheduler,
            reason=str(error),
        ) from None
    token = _dask_client.set(client)
    with client:
        try:
            yield
        finally:
            _dask_client.reset(token)


def _run_task(function: Callable[[Task], Result], task: Task) -> Result:
    with limit_blas_threads(), show_progress(False):
        return function(task)


@cache
def _create_threadpool_controller() -> Any:
    import_module("scipy.linalg")  # SciPy brings a BLAS of its own, which must be loaded to be found.
    return ThreadpoolController()


class _BlasThreadLimit:
    """A reference-counted limit of one BLAS thread. It applies to the process, so threads must share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holder_count = 0
        self._limit = ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._holder_count:
                self._limit.enter_context(_create_threadpool_controller().limit(limits=1, user_api="blas"))
            self._holder_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._holder_count -= 1
                if not self._holder_count:
                    self._limit.close()


# Inside `with limit_blas_threads():`, BLAS sums in one order for any number of cores and workers.
limit_blas_threads = _BlasThreadLimit()

import socket
import threading

import dask
import pandas as pd
import pytest
from assertions import raises_input_error
from distributed import Client, LocalCluster
from simulated_records import POOL
from threadpoolctl import threadpool_info, threadpool_limits

import seismocombo as sc
from seismocombo.core.parallel import limit_blas_threads, run_tasks

RECIPE = sc.Recipe(imts=["PGA"], validation={"estimator": ".632+", "repeats": 4})


@pytest.fixture(scope="module")
def serial_scores(small_records):
    return sc.validate(small_records, POOL, RECIPE)


def get_blas_thread_counts(_=None):
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_results_keep_the_order_of_the_tasks_when_the_first_finishes_last():
    last_is_done = threading.Event()

    def wait_for_the_last(index):
        if index == 2:
            last_is_done.set()
        assert index or last_is_done.wait(60)
        return index

    assert run_tasks(wait_for_the_last, range(3), 2, "Counting") == [0, 1, 2]


@pytest.mark.parametrize("jobs", [1, 2])
def test_blas_has_one_thread_in_every_task_and_is_restored_afterwards(jobs):
    with limit_blas_threads():
        pass  # Loads every BLAS, so that the limit below reaches them all.
    with threadpool_limits(2):
        before = get_blas_thread_counts()
        assert run_tasks(get_blas_thread_counts, range(4), jobs, "Counting") == [{1}] * 4
        assert get_blas_thread_counts() == before


def test_an_interrupt_cancels_pending_tasks():
    started, release = [], threading.Event()

    def run_task(index):
        started.append(index)
        if index == 0:
            raise KeyboardInterrupt
        release.wait(60)

    with pytest.raises(KeyboardInterrupt):
        run_tasks(run_task, range(100), 2, "Counting")
    release.set()
    assert len(started) < 10


def test_zero_jobs_is_rejected():
    with raises_input_error("invalid_jobs", jobs=0):
        run_tasks(abs, [1], 0, "Counting")


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [3, -1])
def test_scores_are_identical_whatever_the_number_of_workers(small_records, serial_scores, jobs):
    pd.testing.assert_frame_equal(
        sc.validate(small_records, POOL, RECIPE, jobs=jobs), serial_scores, check_exact=True
    )


@pytest.mark.slow
def test_scores_are_identical_on_a_dask_cluster(small_records, serial_scores):
    local = {
        "host": "127.0.0.1",
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=1, threads_per_worker=2, dashboard_address=None, **local) as cluster:
        scores = sc.validate(small_records, POOL, RECIPE, scheduler=cluster.scheduler_address)
        with Client(cluster) as client:
            [executed] = client.run(lambda dask_worker: dask_worker.state.executed_count).values()
    assert executed == RECIPE.validation.repeats
    pd.testing.assert_frame_equal(scores, serial_scores, check_exact=True)


def test_an_unreachable_scheduler_is_an_input_error(small_records):
    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "100ms"}):
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with raises_input_error("scheduler_unreachable", address=address):
            sc.validate(small_records, POOL, scheduler=address)

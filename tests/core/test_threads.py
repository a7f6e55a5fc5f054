import gc
import threading
import time
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.linalg  # noqa: F401  (loads its BLAS before the tests count them)
from threadpoolctl import threadpool_info

from sparsesig._core import cpus, threads
from sparsesig._core.threads import (
    as_one_team,
    begin_threads,
    map_threads,
    single_threaded_blas,
    using_workers,
    worker_count,
)


def test_results_keep_their_order_and_nested_loops_share_the_workers():
    busy, most = set(), []

    def leaf(i):
        busy.add(i)
        most.append(len(busy))
        time.sleep(0.001)
        busy.remove(i)
        return i

    with using_workers(3):
        rows = map_threads(lambda i: map_threads(leaf, range(10 * i, 10 * i + 10)), range(7))
        assert worker_count() == 3
    assert [i for row in rows for i in row] == list(range(70))
    assert max(most) <= 3


@pytest.mark.parametrize("at_once", [1, 2])
def test_an_inner_loop_gets_the_workers_that_the_outer_one_leaves_idle(at_once):
    together = threading.Barrier(4, timeout=60)

    def inner(_):
        return map_threads(lambda _: together.wait(), range(4 // at_once))

    with using_workers(4):
        arrivals = map_threads(inner, range(at_once), at_once=at_once)
    assert sorted(i for row in arrivals for i in row) == [0, 1, 2, 3]


def test_a_loop_keeps_nothing_for_the_garbage_collector():
    gc.disable()
    try:
        with using_workers(1):
            result = weakref.ref(map_threads(lambda _: np.zeros(3), range(4))[0])
        assert result() is None
    finally:
        gc.enable()


def test_an_interrupt_stops_the_remaining_work():
    started, interrupted = [], threading.Event()

    def work(i):
        started.append(i)
        if threading.current_thread() is threading.main_thread() or i == 0:
            interrupted.set()
            raise KeyboardInterrupt
        interrupted.wait()

    with using_workers(2), pytest.raises(KeyboardInterrupt):
        map_threads(work, range(1_000_000))
    assert len(started) < 1_000_000


def test_the_blas_limit_outlasts_inner_users_and_is_then_lifted():
    def counts():
        return [lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == "blas"]

    with single_threaded_blas():
        pass
    before = counts()
    with single_threaded_blas():
        with single_threaded_blas():
            pass
        assert min(counts()) == 1
    assert counts() == before


def test_the_last_user_lifts_the_blas_limit_whichever_thread_it_is_on():
    before, first, last = threadpool_info(), single_threaded_blas(), single_threaded_blas()
    with ThreadPoolExecutor(1) as other:
        other.submit(first.__enter__).result()
        with last:
            other.submit(first.__exit__, None, None, None).result()
        assert threadpool_info() == before
        with single_threaded_blas():
            assert {p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas"} == {1}


def test_minus_one_means_every_cpu():
    everything = worker_count()
    with using_workers(everything + 1), using_workers(-1):
        assert worker_count() == everything
    with pytest.raises(ValueError, match="workers"), using_workers(-2):
        pass


def test_a_blas_with_a_limit_for_each_thread_is_limited_on_all_that_work(monkeypatch):
    class OpenMPBuild(threading.local):
        num_threads = 4

        def set_num_threads(self, count):
            self.num_threads = count

    blas, together = OpenMPBuild(), threading.Barrier(3, timeout=60)
    limiter = types.SimpleNamespace(restore_original_limits=lambda: None)
    controller = types.SimpleNamespace(lib_controllers=[blas], limit=lambda limits: limiter)
    monkeypatch.setattr(threads, "_blas_controller", lambda: controller)

    def count(_):
        together.wait()
        return blas.num_threads

    with using_workers(3):
        with single_threaded_blas():
            assert map_threads(count, range(3)) == [1, 1, 1]
        assert map_threads(count, range(3)) == [4, 4, 4]


def test_the_work_is_done_where_no_thread_can_be_started(monkeypatch):
    def refuse(self):
        raise RuntimeError("can't start new thread")

    def work():
        monkeypatch.setattr(threading.Thread, "start", refuse)
        with using_workers(3), single_threaded_blas():
            return map_threads(abs, [-1, -2, -3])

    monkeypatch.setattr(threads._state, "pool", threads._Pool())
    # The thread that limits BLAS owns that limit for life, so it must not be the main one.
    with ThreadPoolExecutor(1) as passing:
        assert passing.submit(work).result() == [1, 2, 3]


@pytest.mark.parametrize(
    ("value", "count"), [("3", 3), ("2,4", 2), ("99", 6), ("", 6), ("0", 6), ("many", 6)]
)
def test_the_default_obeys_the_environment_and_the_quota(monkeypatch, value, count):
    monkeypatch.setattr("joblib.cpu_count", lambda: 6)
    monkeypatch.setattr(cpus, "_granted", cpus._granted.__wrapped__)
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert worker_count() == count
    with using_workers(5):
        assert worker_count() == 5


@pytest.mark.parametrize("workers", [1, 2])
def test_a_loop_that_was_begun_is_completed_in_order(workers):
    has_run = threading.Event()
    with using_workers(workers), as_one_team():
        finish = begin_threads(lambda n: has_run.set() or n * n, range(9))
        assert has_run.wait(30 * (workers - 1)) == (workers == 2)
        assert finish() == [n * n for n in range(9)]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_loop_that_is_not_urgent_waits_for_the_next(workers):
    has_run, both = threading.Event(), threading.Barrier(workers)
    with using_workers(workers), as_one_team():
        finish = begin_threads(lambda n: has_run.set() or n, [7], is_urgent=False)
        map_threads(lambda _: (has_run.is_set(), both.wait(30)), range(workers))
        assert has_run.wait(30 * (workers - 1)) == (workers == 2)
        assert finish() == [7]

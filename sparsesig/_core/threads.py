"""A thread pool for kernels that release the GIL. It is safe to nest, to share and to fork."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import cache
from queue import SimpleQueue
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from .checks import as_integer
from .cpus import usable_cpus

Item = TypeVar("Item")
Output = TypeVar("Output")

# Waking a thread costs about as much as this many multiply-adds in a vectorised kernel.
_WORK_PER_THREAD = 4_000_000
_SMALLEST_THREADED_FFT = 1 << 17  # samples
_MOST_THREADS = 256

_workers: ContextVar[int | None] = ContextVar("workers", default=None)
_team: "ContextVar[_Team | None]" = ContextVar("team", default=None)
_blas_is_limited: ContextVar[bool] = ContextVar("blas_is_limited", default=False)


class _Pool:
    """Threads that start on demand. The standard executor refuses work once the main one ends.

    A job may never start, so whoever offers one must be able to do without it.
    """

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Future[None], Callable[[], None]]] = SimpleQueue()
        self._lock = threading.Lock()
        self._size = self._unfinished = 0

    def offer(self, job: Callable[[], None]) -> Future[None]:
        future: Future[None] = Future()
        with self._lock:
            if self._size <= min(self._unfinished, _MOST_THREADS - 1):
                with suppress(RuntimeError):  # the process is exiting, or may have no more threads
                    threading.Thread(target=self._serve, name="sparsesig", daemon=True).start()
                    self._size += 1
            if self._size:
                self._unfinished += 1
                self._jobs.put((future, job))
        return future

    def withdraw(self, future: Future[None]) -> None:
        """Cancel the job if it has not started, and otherwise wait for it."""
        try:
            if not future.cancel():
                future.result()
        finally:
            with self._lock:
                self._unfinished = max(self._unfinished - 1, 0)

    def _serve(self) -> None:
        while True:
            self._run(*self._jobs.get())

    @staticmethod
    def _run(future: Future[None], job: Callable[[], None]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                job()
                future.set_result(None)
            except BaseException as error:
                future.set_exception(error)


class _ProcessState:
    """Threads and locks, none of which survives a fork."""

    def __init__(self) -> None:
        self.reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        self.pool = _Pool()
        self.blas_lock = threading.Lock()
        self.blas_users = 0
        self.blas_limit: Any = None


_state = _ProcessState()


class _Team:
    """The threads of one call. A loop at any depth may borrow those that are idle."""

    def __init__(self, size: int) -> None:
        self.idle, self._lock = size - 1, threading.Lock()
        self.backlog: _Loop | None = None  # for the next thread that falls idle

    def borrow(self) -> bool:
        with self._lock:
            is_free = self.idle > 0
            self.idle -= is_free
        return is_free

    def change(self, count: int) -> None:
        with self._lock:
            self.idle += count

    def give_back(self, _: object) -> None:
        self.change(1)
        if (backlog := self.backlog) is not None:
            backlog.recruit(working=0)


def worker_count() -> int:
    """How many threads the current call may use. Inside `map_threads`, that changes with time."""
    if (team := _team.get()) is not None:
        return 1 + max(team.idle, 0)
    return _workers.get() or usable_cpus()


def fft_workers(size: int) -> int:
    return worker_count() if size >= _SMALLEST_THREADED_FFT else 1


@contextmanager
def using_workers(workers: int | None) -> Iterator[None]:
    """Apply a user's ``workers=`` to everything inside the block. None keeps the current count."""
    if workers is None:
        yield
        return
    is_all = as_integer(workers, "workers", at_least=None) == -1  # as in SciPy
    count = _workers.set(None if is_all else as_integer(workers, "workers"))
    team = _team.set(None)
    try:
        yield
    finally:
        _team.reset(team)
        _workers.reset(count)


def map_threads(
    function: Callable[[Item], Output],
    items: Sequence[Item],
    on_done: Callable[[], object] | None = None,
    *,
    at_once: int = _MOST_THREADS,
) -> list[Output]:
    """Return ``[function(item) for item in items]``, computed by the workers.

    The caller works too, so Ctrl-C or an error stops the run once the items in hand are done.
    No more than `at_once` are in hand; the other workers help with the loops inside them.
    """
    return _Loop(function, items, on_done, at_once).run()


def begin_threads(
    function: Callable[[Item], Output], items: Sequence[Item], *, is_urgent: bool = True
) -> Callable[[], list[Output]]:
    """Begin a `map_threads` on the idle workers, and return a function that completes it.

    That must be called once, on this thread. Do both inside `as_one_team`. If it is not urgent,
    it leaves the workers to the next loop, and begins as that one runs out of work for them.
    """
    loop = _Loop(function, items, None, _MOST_THREADS)
    if is_urgent:
        loop.recruit(working=0)
    else:
        loop.team.backlog = loop
    return loop.run


@contextmanager
def as_one_team() -> Iterator[None]:
    """Let all loops in the block share one budget of workers, even if they overlap."""
    token = _team.set(_team.get() or _Team(worker_count()))
    try:
        yield
    finally:
        _team.reset(token)


class _Loop:
    """One `map_threads`. As closures, these methods would form a cycle that kept large arrays."""

    def __init__(
        self,
        function: Callable[[Any], Any],
        items: Sequence[Any],
        on_done: Callable[[], object] | None,
        at_once: int,
    ) -> None:
        self._function, self._items, self._on_done = function, items, on_done
        self._results: list[Any] = [None] * len(items)
        self._waiting, self._at_once = list(reversed(range(len(items)))), at_once
        self._lock, self._helpers = threading.RLock(), list[Future[None]]()
        self.team = _team.get() or _Team(worker_count())
        self._blas_limit = single_threaded_blas if _blas_is_limited.get() else nullcontext

    def run(self) -> list[Any]:
        if self.team.backlog is self:
            self.team.backlog = None
        try:
            self._work()
        finally:
            self.team.change(1)  # while this thread waits, another may work in its place
            with ExitStack() as leaving:
                leaving.callback(self.team.change, -1)
                for helper in self._helpers:
                    leaving.callback(_state.pool.withdraw, helper)
        return self._results

    def recruit(self, working: int) -> None:
        """Ask idle threads to help, if there is more to do than for the `working` callers."""
        team, helpers = self.team, self._helpers
        with self._lock:
            while len(helpers) + working < min(len(self._waiting), self._at_once) and team.borrow():
                helpers.append(_state.pool.offer(self._assist))
                helpers[-1].add_done_callback(team.give_back)

    def _take(self) -> int | None:
        with self._lock:
            self.recruit(working=1)
            return self._waiting.pop() if self._waiting else None

    def _work(self) -> None:
        token = _team.set(self.team)
        try:
            while (index := self._take()) is not None:
                self._results[index] = self._function(self._items[index])
                if self._on_done is not None:
                    with self._lock:
                        self._on_done()
        finally:
            _team.reset(token)
            with self._lock:
                self._waiting.clear()

    def _assist(self) -> None:
        with self._blas_limit():
            self._work()


def run_in_ranges(function: Callable[[int, int], object], count: int, work: float) -> None:
    """Call ``function(start, stop)`` on ranges that together cover ``range(count)``.

    `work` is the total in multiply-adds; small jobs stay on this thread. The ranges depend on the
    number of workers, so each index must give the same bits in any range.
    """
    parts = min(count, int(work // _WORK_PER_THREAD))
    if parts <= 1 or (parts := min(parts, worker_count())) == 1:
        function(0, count)
    else:
        map_threads(lambda i: function(i * count // parts, (i + 1) * count // parts), range(parts))


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS from competing with the pool, on this thread and on those that help it."""
    with _process_wide_blas_limit(), ExitStack() as undo:
        # A library that the first limit did not reach, such as an OpenMP build, has one per thread.
        for library in _blas_controller().lib_controllers:
            if (count := library.num_threads or 1) > 1:
                undo.callback(library.set_num_threads, count)
                library.set_num_threads(1)
        undo.callback(_blas_is_limited.reset, _blas_is_limited.set(True))
        yield


@contextmanager
def _process_wide_blas_limit() -> Iterator[None]:
    """Its users are counted, so that the last one lifts it."""
    with _state.blas_lock:
        if _state.blas_users == 0:
            controller = _blas_controller()
            _state.blas_limit = _on_a_passing_thread(lambda: controller.limit(limits=1))
        _state.blas_users += 1
    try:
        yield
    finally:
        with _state.blas_lock:
            _state.blas_users -= 1
            if _state.blas_users == 0:
                _on_a_passing_thread(_state.blas_limit.restore_original_limits)


def _on_a_passing_thread(function: Callable[[], Output]) -> Output:
    """While the thread that set a limit lives, threadpoolctl ignores all others."""
    results: list[Output] = []
    thread = threading.Thread(target=lambda: results.append(function()))
    try:
        thread.start()
    except RuntimeError:  # the process is exiting, or may have no more threads
        return function()
    thread.join()
    return results[0]


@cache
def _blas_controller() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, seen only once it is loaded)

    return ThreadpoolController().select(user_api="blas")

"""How many threads to use, Python work on them, and keeping BLAS from adding its own."""

import ctypes
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Self, TypeVar

from talweg._checks import check_count
from talweg._core.runtime.native import worker

Item = TypeVar("Item")
Result = TypeVar("Result")

LONG_JOB = 250_000  # entries for each thread, beside which stopping and starting a thread costs little


def count_threads(n_threads: Any) -> int:
    """None means the cores that the process is allowed, within OMP_NUM_THREADS, which joblib sets for its workers."""
    if n_threads is not None:
        return check_count(n_threads, "n_threads")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(min(cores, int(limit)), 1) if limit.isdecimal() else cores


@contextmanager
def starting_threads() -> Iterator[None]:
    """Python reports a stack that does not fit in memory as a RuntimeError."""
    try:
        yield
    except RuntimeError as error:
        if "can't start new thread" in str(error):
            raise MemoryError("There is no room for another thread; free some memory, or pass n_threads=1") from error
        raise


def map_in_threads(function: Callable[[Item], Result], items: Iterable[Item], n_threads: int) -> Iterator[Result]:
    """Like `map`: results come in order, and only a few are held at a time. Compiled work ends when the caller does."""
    from concurrent.futures import Future, ThreadPoolExecutor

    is_abandoned = threading.Event()
    pool = ThreadPoolExecutor(n_threads, initializer=setattr, initargs=(worker, "is_abandoned", is_abandoned))
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            with starting_threads():
                pending.append(pool.submit(function, item))
            if len(pending) > n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
        pool.shutdown()
    finally:
        is_abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)


class _Blas:
    """One BLAS library, through its threadpoolctl controller."""

    def __init__(self, controller: Any) -> None:
        self.controller, library = controller, controller.dynlib
        self.count: ctypes.c_int | None = None
        has_own_pool = getattr(controller, "threading_layer", None) == "pthreads"
        if has_own_pool and hasattr(library, "blas_cpu_number") and hasattr(library, "blas_thread_shutdown_"):
            self.count = ctypes.c_int.in_dll(library, "blas_cpu_number")  # OpenBLAS's setter would restart its pool

    def swap_threads(self, count: int) -> int:
        """Set 1, or put back what this returned."""
        if self.count is not None:
            before, self.count.value = self.count.value, count
            return before
        # From 3.8, threadpoolctl heeds only the thread that first set a limit. Ours take turns, and keep no claim.
        release = getattr(self.controller, "clear_controlling_thread", lambda force: None)
        before = int(self.controller.num_threads)
        release(force=True)
        self.controller.set_num_threads(count)
        release(force=True)
        return before

    def stop_pool(self) -> None:
        """OpenBLAS's threads spin for 0.1 s after a call, which can double the time of a fit that follows it.

        This is the function that OpenBLAS itself calls before a fork. Its next threaded call starts them again.
        """
        if self.count is not None:
            self.controller.dynlib.blas_thread_shutdown_()


@cache
def _blas_libraries() -> list[_Blas]:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return list(map(_Blas, ThreadpoolController().select(user_api="blas").lib_controllers))


class _SerialBlas:
    """Holds BLAS to one thread while any fit runs.

    Our own threads call it side by side. A pool of its own would spin against them, and make results depend on its
    size. The setting belongs to the whole process, so the last fit to leave restores it.
    """

    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._settings: list[tuple[_Blas, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._settings = [(library, library.swap_threads(1)) for library in _blas_libraries()]
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users = max(self._users - 1, 0)
            if not self._users:
                for library, threads in self._settings:
                    library.swap_threads(threads)

    def for_job(self, entries: int, threads: int) -> Self:
        """Before a long job on several threads, stop BLAS's idle ones, if nobody else can be using them."""
        if threads > 1 and entries > LONG_JOB * threads and threading.active_count() == 1:
            for library in _blas_libraries():
                library.stop_pool()
        return self


serial_blas = _SerialBlas()

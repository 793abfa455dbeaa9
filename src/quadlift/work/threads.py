"""Jobs on this machine: one thread a core, each with a single-threaded BLAS."""

import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

_current = threading.local()
_blas_lock = threading.Lock()
_blas_limit = ExitStack()
_blas_users = 0


def _renew_lock() -> None:
    """A forked child has none of the threads that might hold it."""
    global _blas_lock
    _blas_lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


class _Abandoned(BaseException):
    """Unwinds a job whose result nobody waits for any more."""


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Make rounding independent of the number of cores. The limit is the process's, so users are counted."""
    from threadpoolctl import threadpool_limits

    global _blas_users
    with _blas_lock:
        if not _blas_users:
            _blas_limit.enter_context(threadpool_limits(1, "blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()


def report(fraction: float) -> None:
    """Say from inside a long job how much of it is done. An interrupted job ends here."""
    if listener := getattr(_current, "listener", None):
        listener(fraction)


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_on_threads(
    jobs: Sequence[Callable[[], Any]], on_progress: Callable[[int, float], None]
) -> Generator[tuple[int, Any], None, None]:
    """Yield (index, result) as the jobs finish. The first failure is raised, and stops the others."""
    waiting = deque(enumerate(jobs))
    finished: queue.SimpleQueue[tuple[int, Any, BaseException | None]] = queue.SimpleQueue()
    stop = threading.Event()

    def serve() -> None:
        def listener(fraction: float) -> None:
            if stop.is_set():
                raise _Abandoned
            on_progress(index, fraction)

        _current.listener = listener
        while not stop.is_set():
            try:
                index, job = waiting.popleft()
            except IndexError:
                return
            try:
                finished.put((index, job(), None))
            except BaseException as failure:
                finished.put((index, None, failure))
                return

    def collect() -> tuple[int, Any]:
        index, result, failure = finished.get()
        if failure is not None:
            raise failure
        return index, result

    # Daemons, unlike a ThreadPoolExecutor's threads, do not hold up the exit after Ctrl-C.
    threads = [threading.Thread(target=serve, daemon=True) for _ in range(min(core_count(), len(jobs)))]
    with one_blas_thread():
        try:
            for thread in threads:
                thread.start()
            for _ in jobs:
                yield collect()
        finally:
            stop.set()
            # A moment for jobs to reach their next `report`, so that they leave files and JAX in peace.
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join(1 / len(threads))

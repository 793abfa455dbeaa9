"""Jobs on a `dask.distributed` cluster, whose scheduler reruns those of a worker that is lost."""

import functools
import os
import sys
import uuid
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from quadlift.errors import FitError, OptionError
from quadlift.work.threads import one_blas_thread

_CONNECT_SECONDS = 10
_inherited: list[Any] = []  # clients of a parent process, which would never answer in this one


def _active_client() -> Any:
    # Whoever made a client has imported the library; nobody else should pay for that.
    imported = sys.modules.get("distributed")
    try:
        return imported and imported.default_client()
    except (AttributeError, ValueError):  # half imported, or without a client
        return None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _inherited.append(_active_client()))


def find_client(scheduler: Any, stack: ExitStack) -> Any:
    """The client that was passed, a new one for an address (closed with `stack`), the active one or None."""
    if scheduler is None:
        client = _active_client()
        return None if client in _inherited else client
    try:
        import distributed
    except ImportError as failure:
        raise OptionError('A scheduler needs Dask: pip install "dask[array,distributed]".') from failure
    if isinstance(scheduler, distributed.Client):
        return scheduler
    try:
        return stack.enter_context(distributed.Client(scheduler, timeout=_CONNECT_SECONDS))
    except (OSError, TypeError, ValueError) as failure:
        raise OptionError(
            f"Cannot reach a Dask scheduler at {scheduler!r} ({failure}). Give the address that "
            "`dask scheduler` printed, such as tcp://host:8786, or leave it out to work on this machine."
        ) from failure


def thread_count(client: Any) -> int:
    with _needing_scheduler(client):
        return max(sum(client.nthreads().values()), 1)


def run_on_cluster(
    client: Any, jobs: Sequence[Callable[[], Any]], in_order: bool
) -> Generator[tuple[int, Any], None, None]:
    """Yield (index, result), in order or as the jobs finish. A result waits on its worker until then."""
    import distributed

    name = f"quadlift-{uuid.uuid4().hex}"
    futures = {}
    try:
        with _needing_scheduler(client):
            with warnings.catch_warnings():
                # Scattered data would be lost with its worker, so each job carries its own.
                warnings.filterwarnings("ignore", "Sending large graph")
                for index, job in enumerate(jobs):
                    # As an argument, the job's dataclasses and tuples would be taken apart by Dask.
                    futures[client.submit(functools.partial(_run, job), key=f"{name}-{index}")] = index
            for future in list(futures) if in_order else distributed.as_completed(futures, loop=client.loop):
                yield futures[future], future.result()
                del futures[future]
                future.release()
    except distributed.KilledWorker as failure:
        raise FitError(
            "One job ended every Dask worker that tried it, most likely for lack of memory. "
            "Give the workers more memory or fewer threads."
        ) from failure
    finally:
        if futures and client.status == "running":
            with suppress(OSError):  # the scheduler may be gone
                client.cancel(list(futures))


@contextmanager
def _needing_scheduler(client: Any) -> Iterator[None]:
    """Dask reports a lost scheduler by errors of many kinds, depending on what it was doing."""
    from distributed.comm import CommClosedError

    try:
        yield
    except Exception as failure:
        is_cut_off = isinstance(failure, CancelledError | CommClosedError) or isinstance(
            failure.__cause__, CommClosedError
        )
        if client.status == "running" and not is_cut_off:
            raise
        raise FitError(
            "The connection to the Dask scheduler was lost, or the scheduler cancelled the work. "
            "Start it again and repeat the fit, which resumes from its checkpoints."
        ) from failure


def _run(job: Callable[[], Any]) -> Any:
    with one_blas_thread():
        return job()

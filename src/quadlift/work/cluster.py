"""Jobs on a `dask.distributed` cluster, whose scheduler reruns those of a worker that is lost."""

import functools
import sys
import uuid
import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from typing import Any

from quadlift.errors import FitError, OptionError
from quadlift.work.threads import one_blas_thread

_CONNECT_SECONDS = 10


def find_client(scheduler: Any, stack: ExitStack) -> Any:
    """The client that was passed, a new one for an address (closed with `stack`), the active one or None."""
    if scheduler is None:
        # Whoever made a client has imported the library; nobody else should pay for that.
        imported = sys.modules.get("distributed")
        try:
            return imported and imported.default_client()
        except ValueError:
            return None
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


def run_on_cluster(
    client: Any, jobs: Sequence[Callable[[], Any]], in_order: bool
) -> Generator[tuple[int, Any], None, None]:
    """Yield (index, result), in order or as the jobs finish. A result waits on its worker until then."""
    import distributed

    name = f"quadlift-{uuid.uuid4().hex}"
    futures = {}
    try:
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
            client.cancel(list(futures))


def _run(job: Callable[[], Any]) -> Any:
    with one_blas_thread():
        return job()

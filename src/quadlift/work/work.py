"""The one object through which long steps are run."""

import functools
import time
import typing
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from typing import Any, TypeVar

from quadlift.atomic import PathLike
from quadlift.work.checkpoints import Checkpoints
from quadlift.work.cluster import find_client, run_on_cluster, thread_count
from quadlift.work.progress import Bars
from quadlift.work.threads import run_on_threads

Item = TypeVar("Item")
Result = TypeVar("Result")


class Work:
    """A context manager that runs jobs. Its checkpoints are removed when its block ends without an error.

    A result that passes through `until_saved` keeps them for longer.

    Args:
        scheduler: the address of a Dask scheduler, or a client. By default the active client if there
            is one, else the threads of this machine.
        progress: whether to show progress; by default only on a terminal or in a notebook.
        checkpoint: a folder for finished results, or False for none. By default slow results are kept
            in the user's cache folder.
    """

    def __init__(
        self, scheduler: Any = None, progress: bool | None = None, checkpoint: PathLike | bool | None = None
    ) -> None:
        self._scheduler = scheduler
        self._client: Any = None
        self._bars = Bars(progress)
        self._stack = ExitStack()
        folder = None if isinstance(checkpoint, bool) else checkpoint
        self._checkpoints = None if checkpoint is False else Checkpoints(folder)

    def __enter__(self) -> "Work":
        self._client = find_client(self._scheduler, self._stack)
        self._stack.callback(self._bars.close)
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._stack.close()
        self._client = None
        if failure is None and self._checkpoints and not self._checkpoints.is_held:
            self._checkpoints.clear()

    @property
    def cluster_threads(self) -> int:
        """How many jobs the cluster runs at once; 0 without a cluster."""
        return thread_count(self._client) if self._client else 0

    def task(self, label: str, total: float | None) -> AbstractContextManager[Callable[..., None]]:
        """Show the progress of a serial loop: `with work.task(label, total) as advance`."""
        return self._bars.bar(label, total)

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], label: str, key: str | None = None
    ) -> list[Result]:
        """`function` of each item, in order. For a cluster, both must be picklable.

        With a `key`, which must tell apart everything that the results depend on, finished results
        are checkpointed. They are read back as the function's return annotation says.
        """
        jobs = [functools.partial(function, item) for item in items]
        store = self._checkpoints if key is not None else None
        keys = [f"{key} {label} {index} of {len(jobs)}" for index in range(len(jobs))]
        results: list[Any] = [store and store.load(name, _result_type(function)) for name in keys]
        missing = [index for index, result in enumerate(results) if result is None]
        start = time.monotonic()
        with closing(self._run([jobs[index] for index in missing], label, self._client, False)) as finished:
            for place, result in finished:
                results[missing[place]] = result
                if store:
                    store.save(keys[missing[place]], result, time.monotonic() - start)
        return results

    def stream(
        self, jobs: Sequence[Callable[[], Result]], label: str, *, local: bool = False
    ) -> Generator[Result, None, None]:
        """The results in order, one by one, for those too large to hold together.

        `local` keeps the jobs off the cluster, for data that only this process can reach.
        """
        early: dict[int, Result] = {}
        with closing(self._run(jobs, label, None if local else self._client, True)) as finished:
            for index in range(len(jobs)):
                while index not in early:
                    early.update([next(finished)])
                yield early.pop(index)

    def remember(self, key: str | None, function: Callable[..., Result], *arguments: Any) -> Result:
        """`function(*arguments)`, run here and checkpointed like an item of `map`."""
        if key is None or self._checkpoints is None:
            return function(*arguments)
        result = self._checkpoints.load(key, _result_type(function))
        if result is None:
            start = time.monotonic()
            result = function(*arguments)
            self._checkpoints.save(key, result, time.monotonic() - start)
        return result

    def until_saved(self, result: Result) -> Result:
        """Return `result`, for which the checkpoints stay until a `saving(result)` block succeeds."""
        if self._checkpoints:
            self._checkpoints.hold_for(result)
        return result

    def _run(
        self, jobs: Sequence[Callable[[], Any]], label: str, client: Any, in_order: bool
    ) -> Generator[tuple[int, Any], None, None]:
        done = [0.0] * len(jobs)
        with self.task(label, len(jobs)) as advance:

            def on_progress(index: int, fraction: float) -> None:
                advance(fraction - done[index])
                done[index] = fraction

            source = run_on_cluster(client, jobs, in_order) if client else run_on_threads(jobs, on_progress)
            with closing(source):
                for index, result in source:
                    on_progress(index, 1.0)
                    yield index, result
                    del result


def _result_type(function: Any) -> Any:
    while isinstance(function, functools.partial):
        function = function.func
    return typing.get_type_hints(function)["return"]

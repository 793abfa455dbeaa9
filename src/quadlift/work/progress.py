"""Progress bars on standard error, which vanish when their step is done."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class Bars:
    """`shown` None means only on a terminal or in a notebook."""

    def __init__(self, shown: bool | None) -> None:
        is_watched = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        self._shown = is_watched if shown is None else shown
        self._display: Any = None

    @contextmanager
    def bar(self, label: str, total: float | None) -> Iterator[Callable[..., None]]:
        """Yield `advance(amount=1)`, which any thread may call."""
        if not self._shown:
            yield lambda amount=1: None
            return
        display = self._display = self._display or _start_display()
        task = display.add_task(label, total=total)

        def advance(amount: float = 1) -> None:
            if task in display.task_ids:
                display.advance(task, amount)

        try:
            yield advance
        finally:
            if not display.console.is_interactive and not display.console.is_jupyter:
                # A log file cannot be redrawn, so it gets one line a step.
                display.console.print(label, markup=False, highlight=False)
            display.remove_task(task)

    def close(self) -> None:
        if self._display is not None:
            self._display.stop()
            self._display = None


def _start_display() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    display = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    )
    display.start()
    return display

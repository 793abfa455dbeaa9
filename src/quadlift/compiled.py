"""Compile the loops over time with Numba, once for each installation."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core import event


def kernel(function: Callable[..., Any]) -> Any:
    """The function as machine code that releases the GIL. It may call only kernels of its own file.

    Numba's cache notices a change to that file alone.
    """
    return _compiled(function)


def inner(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing, and is merged into its callers. Small steps then cost half as much."""
    return _compiled(function, _nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def _compiled(function: Callable[..., Any], **options: Any) -> Any:
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath={"contract", "reassoc"}, **options)(
        function
    )
    with suppress(RuntimeError):  # no folder can be written to, which only costs time
        compiled.enable_caching()
        _notice.is_kept = True
    return compiled


class _Notice(event.Listener):
    """Explains the wait when the first kernel that is not in the cache is compiled."""

    is_due, is_kept = True, False

    def on_start(self, started: event.Event) -> None:
        if self.is_due and started.data["dispatcher"].py_func.__module__.startswith("quadlift."):
            self.is_due = False
            again = (
                "once after installing" if self.is_kept else "in every process until NUMBA_CACHE_DIR is set"
            )
            print(f"quadlift is compiling its kernels, which takes some seconds {again}.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


_notice = _Notice()
event.register("numba:compile", _notice)

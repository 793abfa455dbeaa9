"""Compile the loops over time with Numba, once for each installation."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Any:
    """The function as machine code that releases the GIL. It may call only kernels of its own file.

    Numba's cache notices a change to that file alone.
    """
    return numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})(function)

"""Checks on the arguments that the problems share."""

import numpy as np
from numpy.typing import ArrayLike

from quadlift.errors import OptionError


def output_times(times: ArrayLike | None, until: float, count: int) -> np.ndarray:
    """The times asked for, or by default `count` even ones from 0 to `until`."""
    if times is None:
        return np.linspace(0, until, count)
    given = np.asarray(times, float)
    if given.ndim != 1 or len(given) < 2 or not np.isfinite(given).all() or (np.diff(given) <= 0).any():
        raise OptionError(
            "times must be a 1D array of two or more finite, increasing numbers, such as "
            f"np.linspace(0, {until:g}, {count}); got {np.array2string(given, threshold=8)}."
        )
    return given


def check_count(name: str, value: int, least: int) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise OptionError(f"{name} must be a whole number of at least {least}; got {value!r}.")

"""Checks of what comes with one run's states: its times, inputs and parameters."""

from typing import Any

import numpy as np

from quadlift.data.arrays import numeric
from quadlift.data.clock import Clock
from quadlift.errors import DataError


def checked_times(times: Any, clock: Clock, what: str) -> np.ndarray:
    """Strictly rising (T,) numbers on `clock`. A MATLAB row or column counts as one-dimensional."""
    numbers = clock.numbers(times)
    if numbers.size != max(numbers.shape, default=1) or not numbers.size:
        raise DataError(f"{what} must be one time for each snapshot, but has shape {numbers.shape}.")
    numbers = numbers.ravel()
    _check_finite(numbers, what, "row")
    if (stalled := np.diff(numbers) <= 0).any():
        row = int(stalled.argmax()) + 1
        fault = "repeats" if numbers[row] == numbers[row - 1] else "goes back"
        raise DataError(
            f"{what} must increase, but time {fault} at row {row}: {clock.label(numbers[row])} follows "
            f"{clock.label(numbers[row - 1])}. Sort the rows, drop repeats, or split the run at restarts."
        )
    return numbers


def checked_inputs(inputs: Any, times: np.ndarray, what: str) -> np.ndarray:
    """(T, m) from a table or, for one input, a 1D array."""
    values = _real(inputs, what)
    if values.ndim not in (1, 2) or len(values) != len(times) or not values.size:
        hint = (
            "Transpose it: time comes first." if values.shape[1:] == times.shape else "Give a row for each."
        )
        raise DataError(f"{what} has shape {values.shape}, but there are {len(times)} times. {hint}")
    _check_finite(values, what, "row")
    return values.reshape(len(times), -1)


def checked_parameters(parameters: Any, what: str) -> np.ndarray:
    """(p,) from a number or a vector."""
    values = _real(parameters, what)
    if values.size != max(values.shape, default=1) or not values.size:
        raise DataError(
            f"{what} must be one number or vector, but has shape {values.shape}. "
            "Give what varies in time as inputs."
        )
    _check_finite(values.ravel(), what, "entry")
    return values.ravel()


def _real(values: Any, what: str) -> np.ndarray:
    array = numeric(values, what)
    if array.dtype.kind == "c":
        raise DataError(f"{what} is complex. Give its real and imaginary parts as separate columns.")
    return array.astype(np.float64, order="C")


def _check_finite(values: np.ndarray, what: str, item: str) -> None:
    if not (finite := np.isfinite(values)).all():
        first = tuple(np.argwhere(~finite)[0])
        fault = "NaN" if np.isnan(values[first]) else "infinity"
        raise DataError(f"{what} holds {fault} in {item} {first[0]}. Fill in the value or drop that {item}.")

"""Check the times, inputs and parameters of a forecast, and put them in the solver's form."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from quadlift.data import Layout, Run
from quadlift.dynamics import Dynamics
from quadlift.dynamics.signal import NO_INPUTS, Signal, follow, interpolate
from quadlift.dynamics.solution import Solution, solve
from quadlift.errors import DataError

LONGEST_FORECAST = 2e6  # in the model's time unit, about a sixth of an oscillation
_PLAIN = (float, int)
_FUNCTION_PIECE = 0.1  # likewise; an input function's features down to a quarter of this are seen


@dataclass(frozen=True)
class Inputs:
    """Inputs (time, m) sampled at times of their own, which must cover the forecast."""

    times: ArrayLike
    values: ArrayLike


InputsLike = ArrayLike | Inputs | Callable[[float], ArrayLike] | None


def checked_times(times: Any, layout: Layout, dynamics: Dynamics, what: str = "times") -> np.ndarray:
    numbers = np.array(layout.clock.numbers(times))
    if numbers.ndim != 1 or not len(numbers):
        raise DataError(f"`{what}` must be a 1D array of one or more times, got shape {numbers.shape}.")
    wrong = ~np.isfinite(numbers)
    wrong[1:] |= numbers[1:] <= numbers[:-1]
    if wrong.any():
        row = wrong.argmax()
        raise DataError(
            f"`{what}` must be finite and increase, but row {row} is {numbers[row]:g}. Sort them."
        )
    span, limit = numbers[-1] - numbers[0], LONGEST_FORECAST * dynamics.time_unit
    if span > limit:
        raise DataError(
            f"`{what}` spans {span:g}, and this model's limit is {limit:.3g}. "
            "Check that the times are in the training data's unit, or forecast in several legs."
        )
    return numbers


def checked_step(step: Any, layout: Layout, dynamics: Dynamics) -> float:
    """One span of time, given as a number or a duration."""
    span, limit = replace(layout.clock, epoch=None).numbers(step), LONGEST_FORECAST * dynamics.time_unit
    if span.ndim or not 0 <= span <= limit:
        raise DataError(
            f"`dt` must be one number from 0 to {limit:.3g}, in the training data's unit; got {step}."
        )
    return float(span)


def plain_list(values: Any, count: int) -> list[float] | None:
    """The quick way past the checks below: `count` finite floats as a list, or None for anything else."""
    if type(values) is np.ndarray and values.ndim == 1:
        values = values.tolist()
    elif type(values) is not list:
        values = [] if values is None else list(values) if type(values) is tuple else [values]
    for value in values:
        if not (isinstance(value, _PLAIN) and math.isfinite(value)):
            return None
    return values if len(values) == count else None


def checked_values(values: Any, what: str, names: tuple[str, ...], rows: int | None) -> np.ndarray:
    """Inputs or parameters as (rows, count), or as (count,) where `rows` is None."""
    shape = (len(names),) if rows is None else (rows, len(names))
    if values is None:
        if not names:
            return np.zeros(shape)
        raise DataError(
            f"The model was trained with {len(names)} {what} ({', '.join(names)}), and got 0. "
            f"Pass `{what}` of shape {shape}."
        )
    array = finite_numbers(values, what)
    if array.shape != shape and not (len(names) == 1 and array.shape == shape[:-1]):
        remedy = f"Pass `{what}` of shape {shape}." if names else f"Leave `{what}` out."
        each = "" if rows is None else f" for each of {rows} rows"
        raise DataError(f"The model takes {len(names)} {what}{each}, and got shape {array.shape}. {remedy}")
    return array.reshape(shape)


def checked_rows(values: Any, what: str, names: tuple[str, ...], rows: int) -> np.ndarray:
    """As `checked_values`, where one vector may also stand for every row."""
    if values is None or finite_numbers(values, what).shape in ((), (len(names),)):
        return np.tile(checked_values(values, what, names, None), (rows, 1))
    return checked_values(values, what, names, rows)


def finite_numbers(values: Any, what: str) -> np.ndarray:
    try:
        array = np.asarray(values).astype(float, casting="same_kind")
    except (TypeError, ValueError) as failure:
        raise DataError(f"`{what}` must be an array of real numbers: {failure}") from failure
    if not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0, 0]
        raise DataError(f"`{what}` holds NaN or infinity in row {row}. Replace or remove that value.")
    return array


class Schedule:
    """The checked times and inputs of a free run."""

    def __init__(
        self, layout: Layout, dynamics: Dynamics, times: Any, inputs: InputsLike, hold: bool
    ) -> None:
        self._layout, self._dynamics, self._given, self.hold = layout, dynamics, inputs, hold
        m = len(layout.input_names)
        self._mean, self._scale = dynamics.drive_mean[:m], dynamics.drive_scale[:m]
        self.times = checked_times(times, layout, dynamics)
        self._elapsed = (self.times - self.times[0]) / dynamics.time_unit
        if inputs is None and not m:
            self._signal = NO_INPUTS
        else:
            self._signal = self._follow(inputs) if callable(inputs) else self._interpolate(inputs)
        self.inputs = self._signal(self._elapsed) * self._scale + self._mean if m else None

    def solve(self, starts: np.ndarray, parameters: np.ndarray) -> Solution:
        """Latent paths from `starts` (count, r), with `parameters` (count, p) in the user's units."""
        dynamics, m = self._dynamics, len(self._mean)
        standard = (parameters - dynamics.drive_mean[m:]) / dynamics.drive_scale[m:]
        return solve(dynamics.weights, starts, self._elapsed, self._signal, standard)

    def input_record(self) -> Inputs | None:
        """The inputs wherever they bend or jump, which may be between the output times."""
        if self.inputs is None:
            return None
        elapsed = np.union1d(self._elapsed, self._signal.breaks.clip(0, self._elapsed[-1]))
        times = self.times[0] + elapsed * self._dynamics.time_unit
        return Inputs(times, self._signal(elapsed) * self._scale + self._mean)

    def bridge_from(self, history: Run) -> "Schedule":
        """The schedule from the end of a history to the start of this one."""
        ends, inputs = np.array([history.times[-1], self.times[0]]), self._given
        if history.inputs is not None and self.inputs is not None and not callable(inputs):
            if ends[1] - ends[0] <= 1.5 * np.diff(history.times).max(initial=0):  # just the next sample
                inputs = Inputs(ends, np.array([history.inputs[-1], self.inputs[0]]))
            elif not isinstance(inputs, Inputs):
                inputs = Inputs(self.times, self.inputs)
        return Schedule(self._layout, self._dynamics, ends, inputs, self.hold)

    def _standardised(self, values: Any, rows: int) -> np.ndarray:
        return (checked_values(values, "inputs", self._layout.input_names, rows) - self._mean) / self._scale

    def _follow(self, function: Callable[[float], ArrayLike]) -> Signal:
        first, last = self.times[[0, -1]]
        checked_values(function(first), "inputs", self._layout.input_names, None)

        def sample(elapsed: np.ndarray) -> np.ndarray:
            times = np.minimum(first + self._dynamics.time_unit * elapsed, last)
            return self._standardised([np.ravel(function(t)) for t in times], len(times))

        return follow(sample, self._elapsed[-1], _FUNCTION_PIECE)

    def _interpolate(self, inputs: Any) -> Signal:
        if not isinstance(inputs, Inputs):
            return interpolate(self._elapsed, self._standardised(inputs, len(self.times)), self.hold)
        times = checked_times(inputs.times, self._layout, self._dynamics, "inputs.times")
        first, last = self.times[[0, -1]]
        slack, label = 1e-9 * (last - first), self._layout.clock.label
        if times[0] > first + slack or times[-1] < last - slack:
            raise DataError(
                f"`inputs` run from {label(times[0])} to {label(times[-1])}, and do not cover the forecast "
                f"from {label(first)} to {label(last)}. Extend them or shorten the forecast."
            )
        elapsed = (times - first) / self._dynamics.time_unit
        elapsed[0] = min(elapsed[0], 0)
        return interpolate(elapsed, self._standardised(inputs.values, len(times)), self.hold)

"""Check the times, inputs and parameters of a forecast, and put them in the solver's form."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from quadlift.data import Layout
from quadlift.data.arrays import numeric
from quadlift.data.columns import check_index, sampled
from quadlift.dynamics import Dynamics
from quadlift.dynamics.signal import NO_INPUTS, Signal, follow, interpolate
from quadlift.dynamics.solution import Solution, solve
from quadlift.errors import DataError

LONGEST_FORECAST = 2e6  # in the model's time unit, about a sixth of an oscillation
_PLAIN = (float, int)
_FUNCTION_PIECE = 0.1  # likewise; an input function's features down to a quarter of this are seen
_LEG = 10_000 * _FUNCTION_PIECE  # of a function, which is followed a leg at a time to bound the memory
_SAMPLED_AT_ONCE = 2**16


@dataclass(frozen=True)
class Inputs:
    """Inputs (time, m) sampled at times of their own, which must cover the forecast."""

    times: ArrayLike
    values: ArrayLike


InputsLike = ArrayLike | Inputs | Callable[[float], ArrayLike] | None
Watch = Callable[[np.ndarray, np.ndarray], None]  # of times and of the inputs at them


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


def checked_values(values: Any, what: str, layout: Layout, rows: int | None) -> np.ndarray:
    """Inputs or parameters as (rows, count), or as (count,) where `rows` is None."""
    names = layout.drive_names(what)
    shape = (len(names),) if rows is None else (rows, len(names))
    if values is None:
        if not names:
            return np.zeros(shape)
        raise DataError(
            f"The model was trained with {len(names)} {what} ({', '.join(names)}), and got 0. "
            f"Pass `{what}` of shape {shape}."
        )
    array = finite_numbers(layout.columns(values, names, what), what)
    is_one_row = rows is None and array.shape == (1, *shape)
    if array.shape != shape and not is_one_row and not (len(names) == 1 and array.shape == shape[:-1]):
        remedy = f"Pass `{what}` of shape {shape}." if names else f"Leave `{what}` out."
        each = "" if rows is None else f" for each of {rows} rows"
        raise DataError(f"The model takes {len(names)} {what}{each}, and got shape {array.shape}. {remedy}")
    return array.reshape(shape)


def checked_rows(values: Any, what: str, layout: Layout, rows: int) -> np.ndarray:
    """As `checked_values`, where one vector may also stand for every row."""
    names = layout.drive_names(what)
    values = layout.columns(values, names, what)
    if values is None or finite_numbers(values, what).shape in ((), (len(names),)):
        return np.tile(checked_values(values, what, layout, None), (rows, 1))
    return checked_values(values, what, layout, rows)


def finite_numbers(values: Any, what: str) -> np.ndarray:
    array = numeric(values, f"`{what}`")
    if array.dtype.kind == "c":
        raise DataError(f"`{what}` must be an array of real numbers, and it is complex.")
    array = array.astype(float)
    if not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0, 0]
        raise DataError(
            f"`{what}` holds NaN, infinity or a masked value in row {row}. Replace or remove that value."
        )
    return array


class Schedule:
    """The checked times and inputs of a free run."""

    def __init__(
        self, layout: Layout, dynamics: Dynamics, times: Any, inputs: InputsLike, hold: bool
    ) -> None:
        self._layout, self._dynamics, self._given, self.hold = layout, dynamics, inputs, hold
        names = layout.input_names
        self._mean, self._scale = dynamics.drive_mean[: len(names)], dynamics.drive_scale[: len(names)]
        self.times = checked_times(times, layout, dynamics)
        self._elapsed = (self.times - self.times[0]) / dynamics.time_unit
        self._signal, self.inputs = NO_INPUTS, None
        if callable(inputs):
            checked_values(inputs(self.times[0]), "inputs", layout, None)
            self.inputs = self._sample(inputs, self.times) if names else None
        elif names or inputs is not None:
            self._signal = self._interpolate(inputs)
            self.inputs = self._signal(self._elapsed) * self._scale + self._mean if names else None

    def solve(self, starts: np.ndarray, parameters: np.ndarray, watch: Watch | None = None) -> Solution:
        """Latent paths from `starts` (count, r), with `parameters` (count, p) in the user's units.

        `watch` is shown the inputs wherever they bend or jump, which may be between the output times.
        """
        dynamics, m, elapsed = self._dynamics, len(self._mean), self._elapsed
        standard = (parameters - dynamics.drive_mean[m:]) / dynamics.drive_scale[m:]
        latent, done, state = np.empty((len(starts), len(elapsed), starts.shape[1])), 0, starts
        for begin, end, signal in self._legs():
            stop = elapsed.searchsorted(end, "right")
            times = np.append(elapsed[done:stop], end) - begin
            if watch and m:
                bends = np.union1d(times, signal.breaks.clip(0, end - begin))
                watch(
                    self.times[0] + (begin + bends) * dynamics.time_unit,
                    signal(bends) * self._scale + self._mean,
                )
            paths, failure_time, failed = solve(dynamics.weights, state, times, signal, standard, starts)
            if failure_time is not None:
                path = np.concatenate([latent[failed, :done], paths[0]])
                return Solution(path[None], begin + failure_time, failed)
            latent[:, done:stop], state, done = paths[:, :-1], paths[:, -1], int(stop)
        return Solution(latent)

    def bridge(self, time: float, last_inputs: np.ndarray | None, is_next_sample: bool) -> "Schedule":
        """The schedule from an earlier `time` until this one, whose inputs may leave out that step."""
        ends, inputs = np.array([time, self.times[0]]), self._given
        if last_inputs is not None and self.inputs is not None and not callable(inputs):
            inputs = inputs if isinstance(inputs, Inputs) else Inputs(self.times, self.inputs)
            is_covered = self._signal.breaks[0] <= (ends[0] - ends[1]) / self._dynamics.time_unit
            if is_next_sample and not is_covered:
                inputs = Inputs(ends, np.array([last_inputs, self.inputs[0]]))
        return Schedule(self._layout, self._dynamics, ends, inputs, self.hold)

    def _legs(self) -> Iterator[tuple[float, float, Signal]]:
        """Spans of elapsed time, each with the standardised inputs from its beginning on."""
        function, last = self._given, float(self._elapsed[-1])
        if not callable(function) or self.inputs is None:
            yield 0.0, last, self._signal
            return

        def standardised(begin: float, elapsed: np.ndarray) -> np.ndarray:
            times = np.minimum(self.times[0] + self._dynamics.time_unit * (begin + elapsed), self.times[-1])
            return (self._sample(function, times) - self._mean) / self._scale

        for begin, end in pairwise([0.0, *np.arange(_LEG, last, _LEG).tolist(), last]):
            yield begin, end, follow(partial(standardised, begin), end - begin, _FUNCTION_PIECE)

    def _sample(self, function: Callable[[float], ArrayLike], times: np.ndarray) -> np.ndarray:
        blocks = np.array_split(times, 1 + len(times) // _SAMPLED_AT_ONCE)
        return np.concatenate(
            [checked_values(sampled(function, b), "inputs", self._layout, len(b)) for b in blocks]
        )

    def _interpolate(self, inputs: Any) -> Signal:
        layout, times, (first, last) = self._layout, self.times, self.times[[0, -1]]
        if isinstance(inputs, Inputs):
            times, inputs = checked_times(inputs.times, layout, self._dynamics, "inputs.times"), inputs.values
        slack, label = 1e-9 * (last - first), layout.clock.label
        if times[0] > first + slack or times[-1] < last - slack:
            raise DataError(
                f"`inputs` run from {label(times[0])} to {label(times[-1])}, and do not cover the forecast "
                f"from {label(first)} to {label(last)}. Extend them or shorten the forecast."
            )
        check_index(inputs, times, layout.clock, "`inputs`")
        values = checked_rows(inputs, "inputs", layout, len(times))
        elapsed = (times - first) / self._dynamics.time_unit
        elapsed[0] = min(elapsed[0], 0)
        return interpolate(elapsed, (values - self._mean) / self._scale, self.hold)

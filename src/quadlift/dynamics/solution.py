"""Solve the latent equation. Times are in the model's unit, and inputs and parameters standardised."""

from functools import cache
from math import isqrt
from types import ModuleType
from typing import NamedTuple

import numpy as np

from quadlift.dynamics.signal import NO_INPUTS, Signal

_STEPS_PER_CALL = 2000  # Ctrl-C is noticed only between calls
_CALLS_WORTH_SPARING = 2  # by implicit steps


class Solution(NamedTuple):
    latent: np.ndarray  # (starts, times, r); after a blow-up, only the failed start up to that time
    failure_time: float | None = None
    failed_start: int = 0


class Terms(NamedTuple):
    """The weights that are not zero, row by row. Indices are unsigned, which spares the kernel a test."""

    pairs: np.ndarray  # (products in use, 2): the entries of v = (1, z, drive) that each multiplies
    row_ends: np.ndarray  # (1 + r,): the terms of dzₐ/dt are those from row_ends[a] to row_ends[a + 1]
    columns: np.ndarray  # each term's row of `pairs`
    weights: np.ndarray

    @classmethod
    def of(cls, weights: np.ndarray) -> "Terms":
        used = weights.any(axis=0)
        kept = weights[:, used]
        rows, columns = kept.nonzero()
        row_ends = rows.searchsorted(np.arange(len(weights) + 1)).astype(np.uint64)
        return cls(
            _pairs(weights.shape[1])[used], row_ends, columns.astype(np.uint32), _own(kept[rows, columns])
        )

    def dense(self) -> tuple[np.ndarray, np.ndarray]:
        """The pairs, and a row of weights on them for each equation."""
        weights = np.zeros((len(self.row_ends) - 1, len(self.pairs)))
        weights[np.arange(len(weights)).repeat(np.diff(self.row_ends).astype(int)), self.columns] = (
            self.weights
        )
        return self.pairs.astype(np.int64), weights


def solve(
    weights: np.ndarray,
    starts: np.ndarray,
    times: np.ndarray,
    inputs: Signal,
    parameters: np.ndarray,
    origins: np.ndarray | None = None,
) -> Solution:
    """Paths from `starts` (count, r) at time 0, with `parameters` (count, p), until one blows up.

    Paths that continue earlier ones have their growth judged against the `origins` of those.
    """
    terms, times, inputs = Terms.of(weights), _own(times), inputs.for_kernels()
    latent = np.empty((len(starts), len(times), len(weights)))
    for number, path in enumerate(latent):
        size = _size((starts if origins is None else origins)[number])
        done, failure_time = _follow(
            terms, inputs, _own(parameters[number]), _own(starts[number]), times, path, size
        )
        if failure_time is not None:
            return Solution(path[None, :done], failure_time, number)
    return Solution(latent)


def step(
    terms: Terms,
    state: np.ndarray,
    span: float,
    constants: np.ndarray,
    inputs: Signal = NO_INPUTS,
    now: float = 0.0,
) -> float | None:
    """Move `state` in place over `span`, under `inputs` and `constants`. Returns the time of a blow-up."""
    path = np.empty((1, len(state)))
    return _follow(terms, inputs, constants, state, np.array([now + span]), path, _size(state), now)[1]


def _follow(
    terms: Terms,
    inputs: Signal,
    constants: np.ndarray,
    state: np.ndarray,
    times: np.ndarray,
    path: np.ndarray,
    size: float,
    now: float = 0.0,
) -> tuple[int, float | None]:
    """Fill `path`, and move `state` along it. Returns the rows done, and the time of a blow-up."""
    taylor = _kernels()
    status, done = taylor.PAUSED, 0
    while status == taylor.PAUSED:
        before = now
        status, now, done = taylor.advance(
            *terms, *inputs, constants, state, now, times, path, done, size, _STEPS_PER_CALL
        )
        if status == taylor.PAUSED and times[-1] - now > _CALLS_WORTH_SPARING * (now - before):
            from quadlift.dynamics.stiff import follow_if_stiff

            step = (now - before) / _STEPS_PER_CALL
            if found := follow_if_stiff(
                terms.dense(), inputs, constants, state, now, step, times[done:], path[done:]
            ):
                return done + found[0], found[1]
    return done, None if status == taylor.ARRIVED else now


def _size(state: np.ndarray) -> float:
    return float(max(1.0, *map(abs, state.tolist())))


@cache
def _kernels() -> ModuleType:
    """Imported on first use, as Numba is slow to load."""
    from quadlift.dynamics import taylor

    return taylor


@cache
def _pairs(count: int) -> np.ndarray:
    return np.column_stack(np.triu_indices(isqrt(2 * count))).astype(np.uint32)


def _own(values: np.ndarray) -> np.ndarray:
    """A copy of the one type of array that the kernel is compiled for."""
    return np.array(values, np.float64, order="C")

"""Join snapshots that are kept one by one, as files, groups or structs, into one run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from quadlift.readers.contents import Entries, Variable, unit_clash
from quadlift.readers.naming import PLAIN_TIME_NAME, SPACE_NAME, TIME_NAME, leaf_of, numbers_in
from quadlift.readers.stored import Array, Key, Stored, unstack


@dataclass(frozen=True, eq=False)
class _Stack:
    parts: tuple[Array, ...]
    dtype: np.dtype

    def __call__(self, key: Key) -> np.ndarray:
        rows = np.arange(len(self.parts))[key[0]]
        blocks = [self.parts[row][key[1:]] for row in (rows if len(rows) else [0])]
        return np.array(blocks, self.dtype)[: len(rows)]


def has_series_of_times(entries: Entries) -> bool:
    named = (entry for name, entry in entries.items() if TIME_NAME.fullmatch(leaf_of(name)))
    return any(isinstance(entry, Variable) and entry.is_vector and entry.runs[0].size > 1 for entry in named)


def step_clock(steps: Sequence[Entries]) -> str | None:
    """The variable that holds one time in each of several steps, and another in each."""
    if len(steps) < 2 or has_series_of_times(steps[0]):
        return None
    for name, first in steps[0].items():
        if isinstance(first, Variable) and (
            first.role == "times" or PLAIN_TIME_NAME.fullmatch(leaf_of(name))
        ):
            parts = _in_every(steps, name)
            is_scalar = parts and first.runs[0].size == 1 and len({part.unit for part in parts}) == 1
            if is_scalar and len(set(_scalars(parts).tolist())) == len(steps):
                return name
    return None


def times_in_names(names: Sequence[str]) -> np.ndarray | None:
    """The numbers in the names, where those are times and do not count the steps."""
    numbers = numbers_in(names)
    if numbers is None or re.search(r"(?i)(\b|_)(t|time) ?= ?[-\d][^/]*$", names[0]):
        return numbers
    counts = np.allclose(10 * (numbers - numbers[0] // 1), np.arange(len(names)))  # a1.0, a1.1, ... a1.9
    return numbers if (numbers % 1).any() and not (counts and len(names) <= 10) else None


def as_one_run(steps: Sequence[Entries], names: Sequence[str] | None = None) -> Entries:
    """The steps in the order of their times, which they hold themselves or else have in their `names`."""
    clock, joined = step_clock(steps), Entries()
    if clock:
        steps = [steps[i] for i in np.argsort(_scalars(_in_every(steps, clock)))]
    elif names and (times := times_in_names(names)) is not None:
        joined["time"] = Variable((times,), role="times")
    for name, first in steps[0].items():
        parts = _in_every(steps, name)
        if isinstance(first, str) or (first.role == "auxiliary" and first.runs[0].size > 1):
            joined.setdefault(name, first)
        elif not parts:
            joined[name] = "not of one shape in every step"
        elif name == clock:
            joined[name] = replace(first, runs=(_scalars(parts),), dims=first.dims or None, role="times")
        else:
            joined.setdefault(name, _stacked(name, parts, steps[0].get(clock or "")))
    return joined


def _stacked(name: str, parts: list[Variable], clock: Variable | str | None) -> Variable:
    first, arrays = parts[0], [part.runs[0] for part in parts]
    could_be_fixed = arrays[0].size == 1 or SPACE_NAME.fullmatch(leaf_of(name))
    if could_be_fixed and all(np.array_equal(arrays[0], other) for other in arrays[1:]):
        return first
    dims = list(first.dims or ())
    (along,) = (isinstance(clock, Variable) and clock.dims) or ("time",)
    if along in dims:  # an axis of length 1
        arrays = [unstack(array, dims.index(along))[0] for array in arrays]
        dims.remove(along)
    elif len(first.shape) == 2 and 1 in first.shape and not dims:  # MATLAB's row or column
        arrays = [unstack(array, first.shape.index(1))[0] for array in arrays]
    dtype = np.result_type(*{array.dtype for array in arrays})
    values = Stored.whole(_Stack(tuple(arrays), dtype), (len(arrays), *arrays[0].shape), dtype)
    fault = next((part.fault for part in parts if part.fault), None) or unit_clash(name, parts)
    return replace(first, runs=(values,), dims=(along, *dims) if dims else None, time_first=True, fault=fault)


def _in_every(steps: Sequence[Entries], name: str) -> list[Variable]:
    """The variable of each step, if all have it in one shape."""
    parts = [part for step in steps if isinstance(part := step.get(name), Variable) and len(part.runs) == 1]
    return parts if len(parts) == len(steps) and len({part.shape for part in parts}) == 1 else []


def _scalars(parts: list[Variable]) -> np.ndarray:
    return np.concatenate([np.ravel(np.asarray(part.runs[0])) for part in parts])

"""Decide whether the arguments of `Dataset` hold one run or several, and deal them out by run."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from quadlift.data.labelled import library_of
from quadlift.errors import DataError


def split_states(states: Any, times: Any) -> list[Any] | None:
    """The runs, or None if `states` is a single one. Nested lists are runs only if `times` is nested."""

    def is_runs(value: Any) -> bool:
        return _is_list(value) and (not value or _is_array(value[0]) or _is_nested(times))

    if is_runs(states):
        return list(states)
    if isinstance(states, Mapping) and library_of(states) is None and any(map(is_runs, states.values())):
        counts = {name: len(runs) if is_runs(runs) else 1 for name, runs in states.items()}
        if len(set(counts.values())) > 1 or not all(map(is_runs, states.values())):
            raise DataError(f"Each field must list the same number of runs, but they have {counts}.")
        return [dict(zip(states, run, strict=True)) for run in zip(*states.values(), strict=True)]
    if _is_nested(times) and len(times) > 1 and np.size(times[0]) > 1:
        raise DataError(f"times lists {len(times)} runs, but states is a single one. Give a list of runs.")
    return None


def split_times(times: Any, count: int) -> list[Any]:
    """One array of times may serve all runs."""
    is_table = getattr(times, "ndim", 1) == 2 and len(times) == count and times.shape[1] > 1
    return _one_each(times, count, "times") if _is_nested(times) or is_table else [times] * count


def split_inputs(inputs: Any, count: int) -> list[Any]:
    if inputs is None:
        return [None] * count
    if _is_list(inputs) or getattr(inputs, "ndim", 0) == 3:
        return _one_each(inputs, count, "inputs")
    if count > 1:
        raise DataError(f"inputs is a single run's, but there are {count} runs. Give a list, one for each.")
    return [inputs]


def split_parameters(parameters: Any, count: int) -> list[Any]:
    """A number or vector for each run, from a list, an array, a table or a mapping of columns."""
    if parameters is None:
        return [None] * count
    if count == 1 and not (_is_list(parameters) and len(parameters) == 1):
        return [parameters]
    if isinstance(parameters, Mapping) or (library_of(parameters) == "pandas" and parameters.ndim == 2):
        columns = [_one_each(parameters[name], count, f"parameters[{name!r}]") for name in parameters]
        return [dict(zip(parameters, row, strict=True)) for row in zip(*columns, strict=True)]
    return _one_each(parameters, count, "parameters")


def _one_each(values: Any, count: int, what: str) -> list[Any]:
    entries = list(values) if np.iterable(values) else [values]
    if len(entries) != count:
        raise DataError(
            f"{what} has {len(entries)} entries, but states has {count} runs. Give one entry for each run."
        )
    return entries


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def _is_array(value: Any) -> bool:
    return isinstance(value, Mapping) or len(getattr(value, "shape", ())) > 0


def _is_nested(value: Any) -> bool:
    return (
        _is_list(value)
        and bool(value)
        and (_is_array(value[0]) or isinstance(value[0], list | tuple | range))
    )

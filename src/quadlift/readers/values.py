"""The numbers behind a choice, run by run and with time first."""

import os
from math import prod
from typing import Any

import numpy as np

from quadlift.data import Clock, Layout
from quadlift.errors import OptionError
from quadlift.readers.choice import Choice
from quadlift.readers.options import option
from quadlift.readers.stored import Array, axis_first


def run_count(choice: Choice) -> int:
    return len(choice.contents.variables[choice.states[0]].runs)


def time_first(choice: Choice, name: str) -> list[Array]:
    runs, axis = choice.contents.variables[name].runs, choice.axes[name]
    if len(runs) != run_count(choice):
        raise OptionError(
            f"{choice.contents.path}: {choice.contents.listing([name, choice.states[0]])} differ in their number "
            "of runs. Name variables that belong together."
        )
    return [np.asarray(run)[None] if axis is None else axis_first(run, axis) for run in runs]


def side_by_side(choice: Choice, names: tuple[str, ...]) -> list[np.ndarray]:
    """The variables as the columns of one (time, columns) array for each run."""
    runs = zip(*(time_first(choice, name) for name in names), strict=True)
    return [np.hstack([np.asarray(part).reshape(len(part), -1) for part in run]) for run in runs]


def column_labels(choice: Choice, names: tuple[str, ...], width: int) -> tuple[str, ...]:
    """A label for each of the `width` inputs or parameters, from which the variable can be found again."""
    labels: list[str] = []
    for name in names:
        variable = choice.contents.variables[name]
        axis = choice.axes.get(name)
        count = prod(variable.shape) // (1 if axis is None else variable.shape[axis])
        count = width if len(names) == 1 else 1 if choice.contents.columns and variable.is_vector else count
        own = [label(choice, name)] if count == 1 else [f"{label(choice, name)}[{i}]" for i in range(count)]
        labels += variable.channels or own
    return tuple(labels) if len(labels) == width else ()


def label(choice: Choice, name: str) -> str:
    """A variable's name without its group, unless it takes that to tell it from another in use."""
    used = (*choice.states, *choice.inputs, *choice.parameters)
    is_clear = (
        not choice.contents.columns
        and [choice.contents.leaf(other) for other in used].count(choice.contents.leaf(name)) == 1
    )
    return choice.contents.variables[name].label or (
        choice.contents.leaf(name) if is_clear and not choice.contents.leaf(name).isdigit() else name
    )


def times(choice: Choice, like: Layout | None) -> tuple[list[np.ndarray], Clock | None]:
    """Each run's times and their clock, which is None where they are dates or plain numbers."""
    lengths = [len(run) for run in time_first(choice, choice.states[0])]
    if choice.times is None:
        return [(choice.dt or 1.0) * np.arange(length) for length in lengths], like.clock if like else None
    variable = choice.contents.variables[choice.times]
    runs = [np.asarray(run).ravel() for run in variable.runs]
    has_unit = variable.unit and runs[0].dtype.kind not in "Mm"
    clock = Clock.from_cf(str(variable.unit), variable.calendar or "standard") if has_unit else None
    return runs * (len(lengths) // len(runs)), clock


def parameters(choice: Choice) -> list[np.ndarray]:
    runs = zip(*(_parameter(choice, name) for name in choice.parameters), strict=True)
    return [np.concatenate(run) for run in runs]


def given_parameters(given: Any, runs: int, like: Layout | None) -> Any:
    """Values from the option itself: "1,2" is a vector for all runs, and "1,2;3,4" one for each."""
    if isinstance(given, str):
        try:
            rows = [[float(word) for word in row.split(",")] for row in given.split(";")]
        except ValueError:
            raise OptionError(f"{option('parameters')} must be names or numbers, but is {given!r}.") from None
        if len(rows) > 1:
            return rows
        given = rows[0]
    if not isinstance(given, int | float | list | tuple | np.ndarray) or np.asarray(given, object).ndim > 1:
        return given
    one_each = np.size(given) == runs and (like is None or len(like.parameter_names) == 1)
    return list(np.ravel(given)) if one_each and np.ndim(given) else [given] * runs


def sources(choice: Choice) -> list[str]:
    """For each run, a text that changes when its file does; empty where the values lie in other files."""
    path = choice.contents.path
    if not os.path.isfile(path) or not choice.contents.is_whole:
        return []
    status = os.stat(path)
    mark = (
        os.path.realpath(path),
        status.st_ino,
        status.st_size,
        status.st_ctime_ns,
        choice.states,
        choice.axes,
    )
    shape = choice.contents.variables[choice.states[0]].shape
    return [repr((*mark, shape, run)) for run in range(run_count(choice))]


def _parameter(choice: Choice, name: str) -> list[np.ndarray]:
    contents, count = choice.contents, run_count(choice)
    runs = [np.asarray(run) for run in contents.variables[name].runs]
    if contents.columns:
        if (runs[0] != runs[0][0]).any():
            raise OptionError(
                f"{contents.path}: the parameter {name} changes within the run. Pass it with {option('inputs')}."
            )
        return [runs[0][0].ravel()]
    if len(runs) == count:
        return [run.ravel() for run in runs]
    if len(runs) == 1 and runs[0].size == 1:
        return [runs[0].ravel()] * count
    if len(runs) == 1 and runs[0].shape.count(count) == 1:
        return list(np.moveaxis(runs[0], runs[0].shape.index(count), 0).reshape(count, -1))
    raise OptionError(
        f"{contents.path}: the parameters {contents.listing([name])} must have exactly one axis as long as the "
        f"{count} runs. Pass one variable for each parameter, or their values, with {option('parameters')}."
    )

"""The numbers behind a choice, run by run and with time first."""

import os
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from quadlift.data import Clock, Layout
from quadlift.data.arrays import select
from quadlift.data.decoding import decoded
from quadlift.errors import OptionError
from quadlift.readers.choice import Choice
from quadlift.readers.options import Options, option
from quadlift.readers.stored import Array, axis_first


def time_first(choice: Choice, name: str) -> list[Array]:
    runs, axis = choice.contents.variables[name].runs, choice.axes[name]
    if len(runs) != _stored_runs(choice):
        raise OptionError(
            f"{choice.contents.path}: {choice.contents.listing([name, choice.states[0]])} differ in their "
            "number of runs. Name variables that belong together."
        )
    return _pieces(choice, [np.asarray(run)[None] if axis is None else axis_first(run, axis) for run in runs])


def side_by_side(choice: Choice, names: tuple[str, ...]) -> list[np.ndarray]:
    """The variables as the columns of one (time, columns) array for each run."""
    runs = zip(*(time_first(choice, name) for name in names), strict=True)
    return [np.hstack([np.asarray(part).reshape(len(part), -1) for part in run]) for run in runs]


def column_labels(choice: Choice, names: tuple[str, ...], width: int) -> tuple[str, ...]:
    """A label for each of the `width` inputs or parameters, from which its variable can be found again."""
    labels: list[str] = []
    for name in names:
        variable, axis = choice.contents.variables[name], choice.axes.get(name)
        if len(names) in (1, width):
            count = width // len(names)
        else:
            count = prod(variable.shape) // (1 if axis is None else variable.shape[axis])
        stem = label(choice, name)
        labels += variable.channels or ([stem] if count == 1 else [f"{stem}[{i}]" for i in range(count)])
    return tuple(labels) if len(labels) == width else ()


def label(choice: Choice, name: str) -> str:
    """A variable's name without its group, unless it takes that to tell it from another in use."""
    contents = choice.contents
    short = contents.leaf(name)
    if short != name:
        used = [contents.leaf(other) for other in (*choice.states, *choice.inputs, *choice.parameters)]
        short = name if short.isdigit() or used.count(short) > 1 else short
    return contents.variables[name].label or short


def column_units(choice: Choice) -> dict[str, str]:
    units: dict[str, str] = {}
    for name in (*choice.states, *choice.inputs, *choice.parameters):
        variable = choice.contents.variables[name]
        if variable.unit:
            units |= dict.fromkeys(variable.channels or [label(choice, name)], variable.unit)
    return units


def times(choice: Choice, like: Layout | None) -> tuple[list[np.ndarray], Clock | None]:
    """Each run's times and their clock, which is None where they are dates or plain numbers."""
    if choice.times is None:
        steps = [np.arange(len(run)) for run in time_first(choice, choice.states[0])]
        return [(choice.dt or 1.0) * numbers for numbers in steps], like.clock if like else None
    variable = choice.contents.variables[choice.times]
    runs, clock = [np.asarray(run).ravel() for run in variable.runs], None
    if runs[0].dtype.kind not in "Mm":
        numbers, clock = decoded(np.concatenate(runs), variable.unit, variable.calendar or "standard")
        runs = np.split(numbers, np.cumsum([len(run) for run in runs[:-1]], dtype=int))
    return _pieces(choice, runs * (_stored_runs(choice) // len(runs))), clock


def parameters(choice: Choice) -> list[np.ndarray]:
    runs = zip(*(_parameter(choice, name) for name in choice.parameters), strict=True)
    joined = [np.concatenate(run) for run in runs]
    return joined if choice.contents.columns else [joined[run] for run, _ in choice.pieces]


def given_parameters(given: Any, runs: int, like: Layout | None) -> list[Any]:
    """Values from the option, by run: "1,2" is one vector or two numbers, and "1,2;3,4" two vectors."""
    try:
        rows = [row.split(",") for row in given.split(";")] if isinstance(given, str) else given
        table = np.array(rows, float, ndmin=2)
    except (TypeError, ValueError):
        table = np.empty((0, 0))
    if table.shape == (1, runs) and (like is None or len(like.parameter_names) == 1):
        table = table.T
    if len(table) not in (1, runs):
        raise OptionError(
            f"{option('parameters')} must name variables, or give a number or a vector for each of the "
            f"{runs} runs, as in '1,2;3,4'. It is {given!r}."
        )
    return list(table) * (runs // len(table))


def sources(choice: Choice, options: Options) -> tuple[str, ...]:
    """For each run, a text that changes when its values do; none where they lie in other files."""
    path = choice.contents.path
    if not os.path.isfile(path) or not choice.contents.is_whole:
        return ()
    status = os.stat(path)
    file = (os.path.realpath(path), status.st_ino, status.st_size, status.st_ctime_ns)
    reading = repr((file, choice.states, choice.axes, replace(options, parameters=None, like=None)))
    return tuple(f"{reading} {run}" for run in range(len(choice.pieces)))


def _stored_runs(choice: Choice) -> int:
    return len(choice.contents.variables[choice.states[0]].runs)


def _pieces(choice: Choice, runs: list[Any]) -> list[Any]:
    return [runs[run] if rows is None else select(runs[run], rows) for run, rows in choice.pieces]


def _parameter(choice: Choice, name: str) -> list[np.ndarray]:
    contents, count = choice.contents, _stored_runs(choice)
    runs = [np.asarray(run) for run in contents.variables[name].runs]
    if contents.columns:
        runs = _pieces(choice, runs)
        if any((run != run[0]).any() for run in runs):
            raise OptionError(
                f"{contents.path}: the parameter {name} changes within the run. "
                f"Pass it with {option('inputs')}."
            )
        return [run[0].ravel() for run in runs]
    if len(runs) == count:
        return [run.ravel() for run in runs]
    if len(runs) == 1 and runs[0].size == 1:
        return [runs[0].ravel()] * count
    if len(runs) == 1 and runs[0].shape.count(count) == 1:
        return list(np.moveaxis(runs[0], runs[0].shape.index(count), 0).reshape(count, -1))
    raise OptionError(
        f"{contents.path}: the parameters {contents.listing([name])} must have exactly one axis "
        f"as long as the {count} runs. Pass a variable for each, or values, with {option('parameters')}."
    )

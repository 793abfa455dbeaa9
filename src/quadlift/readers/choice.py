"""Decide what each variable of a file is for, whatever its format, or refuse with the candidates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from quadlift.errors import FileError, OptionError
from quadlift.readers import timing
from quadlift.readers.axes import input_axis, time_axis
from quadlift.readers.contents import Contents, Variable
from quadlift.readers.guessing import guessed_states, known_drive, known_states, one_clock
from quadlift.readers.options import Options, find, members, resolve
from quadlift.readers.rearranging import rearranged
from quadlift.readers.restarts import runs_in
from quadlift.readers.stored import axis_first

Chosen = tuple[str, ...]
Piece = tuple[int, np.ndarray | None]  # a run of the file, and its rows if not all


@dataclass(frozen=True, eq=False)
class Choice:
    """Names of variables by their part. With neither `times` nor `dt`, the states have no times."""

    contents: Contents
    states: Chosen
    times: str | None
    dt: float | None
    inputs: Chosen
    parameters: Chosen
    coordinates: Chosen
    axes: dict[str, int | None]  # the time axis of the states and inputs; None for a lone snapshot
    pieces: tuple[Piece, ...] = ()  # one for each run that is read

    @property
    def is_timed(self) -> bool:
        return self.times is not None or self.dt is not None


def choose(contents: Contents, options: Options) -> Choice:
    contents, options = rearranged(contents, options)
    states = () if members(contents, options.states) else resolve(contents, options.states, "states")
    inputs, parameters = _drive(contents, options, states)
    coordinates = resolve(contents, options.coordinates, "coordinates")
    states, times = _states_and_times(contents, options, states, {*inputs, *parameters, *coordinates})

    axes = {name: time_axis(contents, name, times, options) for name in states}
    axes |= {name: input_axis(contents, name, states[0], axes[states[0]]) for name in inputs}
    dt = options.dt or (None if times else _stated_step(contents))
    choice = _in_pieces(
        Choice(contents, states, None if dt else times, dt, inputs, parameters, coordinates, axes)
    )
    for name in filter(None, (*states, *inputs, *parameters, choice.times)):
        if fault := _fault(choice, contents.variables[name]):
            raise FileError(f"{fault} (column {name})" if contents.columns else f"{contents.path}: {fault}")
    return choice


def names_variables(parameters: Any) -> bool:
    """Whether the `parameters` option gives names, rather than the values themselves."""
    words = parameters if isinstance(parameters, list | tuple) else [parameters]
    return all(isinstance(word, str) and not re.fullmatch(r"[-+.]*\d[-+.\deE,; ]*", word) for word in words)


def _drive(contents: Contents, options: Options, states: Chosen) -> tuple[Chosen, Chosen]:
    """The inputs and the parameters: those that are named, or else those that are known as such."""
    if options.inputs is None:
        inputs = tuple(name for name in known_drive(contents, "inputs", options.like) if name not in states)
    else:
        signals = [n for n in members(contents, options.inputs) if contents.variables[n].role == "channel"]
        inputs = resolve(contents, signals or options.inputs, "inputs")
    if options.parameters is None:
        known = known_drive(contents, "parameters", options.like)
        return inputs, tuple(name for name in known if name not in (*states, *inputs))
    are_named = names_variables(options.parameters)
    return inputs, resolve(contents, options.parameters, "parameters") if are_named else ()


def _states_and_times(
    contents: Contents, options: Options, states: Chosen, taken: set[str]
) -> tuple[Chosen, str | None]:
    """Whichever of the two is named or known narrows the search for the other."""
    clocks = list(timing.named_times(contents, options))
    taken = taken | set(clocks)
    if twice := taken.intersection(states):
        raise OptionError(f"{contents.path}: {twice.pop()} is named for two purposes. Name each once.")
    free = [name for name, v in contents.variables.items() if name not in taken and v.role != "auxiliary"]
    group = members(contents, options.states)
    pool = [name for name in free if name in group] if group else free
    states = states or known_states(contents, pool, options.like)
    for names in (pool, free) if group else (free,):  # a group's own times come first
        clocks = clocks or timing.time_candidates(contents, _without(names, states), options)
    pool = _without(pool, clocks)
    times = one_clock(contents, clocks, states or pool, options)
    return states or guessed_states(contents, pool, times, options.like), times


def _in_pieces(choice: Choice) -> Choice:
    """Leave out rows that an event or a restart supersedes, and part runs where the clock starts afresh."""
    variables, count = choice.contents.variables, len(choice.contents.variables[choice.states[0]].runs)
    clocks = variables[choice.times].runs if choice.times else ()
    pieces, dropped = list[Piece](), 0
    for run in range(count):

        def values_at(rows: np.ndarray, run: int = run) -> np.ndarray:
            fields = (axis_first(variables[name].runs[run], choice.axes[name] or 0) for name in choice.states)
            return np.hstack([field[rows].reshape(len(rows), -1) for field in fields])

        times = np.asarray(clocks[run % len(clocks)]).ravel() if clocks else None
        found = None if times is None else runs_in(times, values_at)
        pieces += [(run, rows) for rows in found] if found else [(run, None)]
        dropped += len(times) - sum(map(len, found)) if found and times is not None else 0
    remarks = [f"{dropped} rows are left out, as later rows cover their times."] * bool(dropped)
    remarks += ["A new run begins where the time starts again."] * (len(pieces) > count)
    contents = replace(choice.contents, remarks=(*choice.contents.remarks, *remarks))
    return replace(choice, contents=contents, pieces=tuple(pieces))


def _fault(choice: Choice, variable: Variable) -> str | None:
    """Gaps in rows that are left out do not matter."""
    rows = [rows for _, rows in choice.pieces if rows is not None]
    is_cut = variable.fault and rows and choice.contents.columns and len(variable.runs) == 1
    return variable.rows(np.concatenate(rows)).fault if is_cut else variable.fault


def _stated_step(contents: Contents) -> float | None:
    runs = [run for name in find(contents, "dt") for run in contents.variables[name].runs]
    steps = {np.asarray(run).item() if run.size == 1 and run.dtype.kind in "iuf" else 0 for run in runs}
    return float(min(steps)) if len(steps) == 1 and min(steps) > 0 else None


def _without(names: list[str], others: Sequence[str]) -> list[str]:
    excluded = set(others)
    return [name for name in names if name not in excluded]

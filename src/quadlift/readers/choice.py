"""Decide what each variable of a file is for, whatever its format, or refuse with the candidates."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from quadlift.data import Field, Layout
from quadlift.data.alignment import find_names
from quadlift.errors import FileError, OptionError
from quadlift.readers import timing
from quadlift.readers.contents import Contents, Variable, spread
from quadlift.readers.naming import SPACE_NAME
from quadlift.readers.options import Options, find, members, option, resolve
from quadlift.readers.rearranging import rearranged
from quadlift.readers.restarts import runs_in
from quadlift.readers.stored import axis_first

_FEW_CHANNELS = 10  # beside a larger snapshot, single series are diagnostics and not rivals


@dataclass(frozen=True, eq=False)
class Choice:
    """Names of variables by their part. With neither `times` nor `dt`, the states have no times."""

    contents: Contents
    states: tuple[str, ...]
    times: str | None
    dt: float | None
    inputs: tuple[str, ...]
    parameters: tuple[str, ...]
    coordinates: tuple[str, ...]
    axes: dict[str, int | None]  # the time axis of the states and inputs; None for a lone snapshot
    pieces: tuple[
        tuple[int, np.ndarray | None], ...
    ] = ()  # of each run: the file's run, and its rows if not all

    @property
    def is_timed(self) -> bool:
        return self.times is not None or self.dt is not None


def choose(contents: Contents, options: Options) -> Choice:
    contents, options = rearranged(contents, options)
    like = options.like
    signals = [n for n in members(contents, options.inputs) if contents.variables[n].role == "channel"]
    inputs = resolve(contents, signals or options.inputs, "inputs")
    parameters = (
        resolve(contents, options.parameters, "parameters") if names_variables(options.parameters) else ()
    )
    coordinates = resolve(contents, options.coordinates, "coordinates")
    group = members(contents, options.states)
    states = () if group else resolve(contents, options.states, "states")
    if options.inputs is None:
        inputs = tuple(name for name in known(contents, "inputs", like) if name not in states)
    if options.parameters is None:
        parameters = tuple(
            name for name in known(contents, "parameters", like) if name not in (*states, *inputs)
        )
    named_times = timing.named_times(contents, options)

    taken = {*inputs, *parameters, *coordinates, *named_times}
    if twice := taken.intersection(states):
        raise OptionError(f"{contents.path}: {twice.pop()} is named for two purposes. Name each once.")

    free = [name for name, v in contents.variables.items() if name not in taken and v.role != "auxiliary"]
    pool = [name for name in free if name in group] if group else free
    states = states or _known_states(contents, pool, like)
    clocks = list(named_times)
    for names in (pool, free) if group else (free,):  # a group's own times come first
        clocks = clocks or timing.time_candidates(contents, _without(names, states), options)
    pool = _without(pool, clocks)
    times = _one_clock(contents, clocks, states or pool, options)
    states = states or _guessed_states(contents, pool, times, like)

    axes = {
        name: timing.time_axis(contents, name, times, _field(contents, name, like), options)
        for name in states
    }
    axes |= {name: _input_axis(contents, name, states[0], axes[states[0]]) for name in inputs}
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


def known(contents: Contents, what: str, like: Layout | None) -> tuple[str, ...]:
    """The inputs or parameters that the model knows by name, or else that the file calls so."""
    if like:
        labels = like.input_names if what == "inputs" else like.parameter_names
        if not labels or (found := _by_labels(contents, labels, contents.variables)):
            return found if labels else ()
    if marked := tuple(name for name, variable in contents.variables.items() if variable.role == what):
        return marked
    called = tuple(name for name in find(contents, what) if contents.variables[name].role is None)
    return called if len(called) == 1 else ()


def _by_labels(contents: Contents, labels: Sequence[str], allowed: Container[str]) -> tuple[str, ...]:
    """The variables of these names, letter case aside, if each is there. u[0] and u[1] may be one array."""
    stems = (label.rpartition("[")[0] for label in labels)
    words = [
        s if find(contents, s) and not find(contents, w) else w for w, s in zip(labels, stems, strict=True)
    ]
    found = [[name for name in find(contents, word) if name in allowed] for word in dict.fromkeys(words)]
    if all(len(names) == 1 for names in found):
        return tuple(names[0] for names in found)
    others = [
        name for name in contents.variables if name in allowed and not timing.is_time_like(contents, name)
    ]
    places = find_names([*dict.fromkeys(words)], [contents.leaf(name) for name in others])
    return tuple(others[place] for place in places or ())


def _known_states(contents: Contents, pool: list[str], like: Layout | None) -> tuple[str, ...]:
    """The states that the model knows by name, or else that the file marks or calls so."""
    roles = {name: contents.variables[name].role for name in pool}
    channels = tuple(name for name in pool if roles[name] == "channel")
    if like:
        wishes = [like.fields[0].channel_names] if (contents.columns or channels) and not like.named else []
        for labels in (*wishes, [field.name for field in like.fields]):
            if found := _by_labels(contents, labels, roles):
                return found
    if marked := tuple(name for name in pool if roles[name] in ("states", "field")):
        return marked
    if len(set(map(contents.group, channels))) == 1:
        return channels
    called = tuple(name for name in pool if contents.leaf(name) == "states")
    return called if len(called) == 1 else ()


def _in_pieces(choice: Choice) -> Choice:
    """Leave out rows that an event or a restart supersedes, and part runs where the clock starts afresh."""
    variables, count = choice.contents.variables, len(choice.contents.variables[choice.states[0]].runs)
    clocks = variables[choice.times].runs if choice.times else ()
    pieces, dropped = list[tuple[int, np.ndarray | None]](), 0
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


def _one_clock(contents: Contents, clocks: list[str], pool: Sequence[str], options: Options) -> str | None:
    """Of the candidates for the times, the one that goes with the candidates for the states."""
    insist = options.times is not None
    if insist and (len(clocks) > 1 or not contents.variables[clocks[0]].is_vector):
        raise OptionError(
            f"{contents.path}: {option('times')} must name one vector, not {contents.listing(clocks)}."
        )

    def fits(clock: str, name: str) -> bool:
        if contents.variables[clock].runs[0].size == 1 and not contents.columns and not options.like:
            return False  # such as t0, which would match any axis of length 1
        return bool(timing.time_axes(contents, name, clock, _field(contents, name, options.like)))

    fitting = [clock for clock in clocks if any(fits(clock, name) for name in pool)]
    if len(fitting) > 1 and len(pool) == 1:  # train/t goes with train/x
        group = contents.group(pool[0])
        fitting = [clock for clock in fitting if contents.group(clock) == group] or fitting
    if options.dt is not None:
        return fitting[0] if fitting else None
    pool = [name for name in pool if any(fits(clock, name) for clock in fitting)] or pool
    if any(not _equal(contents.variables[fitting[0]], contents.variables[other]) for other in fitting[1:]):
        states = (
            ""
            if len(pool) == 1 or contents.columns
            else f", and {option('states')} from {contents.listing(pool)}"
        )
        raise OptionError(
            f"{contents.path} has several variables that could be the times: {contents.listing(fitting)}. "
            f"Choose one, as in {option('times', fitting[0])}{states}."
        )
    long = [clock for clock in clocks if insist or contents.variables[clock].runs[0].size > 1]
    # Times that fit nothing are kept for a refusal with both shapes, unless a snapshot needs none.
    snapshot = any(
        None in timing.time_axes(contents, n, None, _field(contents, n, options.like)) for n in pool
    )
    return next(iter(fitting or ([] if snapshot else long)), None)


def _guessed_states(
    contents: Contents, pool: list[str], times: str | None, like: Layout | None
) -> tuple[str, ...]:
    variables = contents.variables
    pool = [name for name in pool if variables[name].runs[0].dtype.kind in "biufc"]
    pool = [name for name in pool if variables[name].role not in ("spare", "parameters")]
    pool = [name for name in pool if not timing.is_time_like(contents, name)]
    if like and like.named:
        raise OptionError(
            f"{contents.path} holds {contents.listing()}, but the model has the fields "
            f"{', '.join(like.slices)}. Name a variable for each, in that order, with {option('states')}."
        )
    fields = {name: _field(contents, name, like) for name in pool}
    candidates = [
        name for name in pool if fields[name] and timing.time_axes(contents, name, times, fields[name])
    ]
    if contents.columns and pool and not candidates:
        return tuple(pool)
    if not candidates:
        candidates = [
            n for n in pool if variables[n].runs[0].size > 1 and timing.time_axes(contents, n, times)
        ]
    if like or not times:
        grids = [n for n in candidates if variables[n].is_vector and SPACE_NAME.fullmatch(contents.leaf(n))]
        candidates = _without(candidates, [*grids, "coordinates"]) or candidates
    if any(_is_field(variables[name], variables.get(times or "")) for name in candidates):
        candidates = [name for name in candidates if not variables[name].is_vector]
    if len(candidates) == 1 and times and not like:
        candidates += _same_snapshots(contents, candidates[0], times, pool)
    if len(candidates) == 1:
        return (candidates[0],)
    if not candidates:
        matching = f" that match the times {contents.listing([times])}" if times else ""
        unusable = "".join(f" {name} is {reason}." for name, reason in list(contents.skipped.items())[:5])
        raise OptionError(
            f"{contents.path} has no states{matching}. It holds {contents.listing()}.{unusable} "
            f"Name them with {option('states')}, and the times with {option('times')} or {option('dt')}."
        )
    raise OptionError(
        f"{contents.path} has several variables that could be the states: {contents.listing(candidates)}. "
        f"Choose one, as in {option('states', candidates[0])}, or several with commas between. "
        f"Name any that drive the system with {option('inputs')}. {' '.join(contents.remarks)}".rstrip()
    )


def _is_field(variable: Variable, clock: Variable | None) -> bool:
    rows = clock.runs[0].size if clock else max(variable.shape, default=1)
    return not variable.is_vector and prod(variable.shape) > _FEW_CHANNELS * rows


def _same_snapshots(contents: Contents, name: str, times: str, pool: list[str]) -> list[str]:
    """Variables that look like a shorter or longer run of the same system; a square one is an operator."""
    variable, axis = contents.variables[name], timing.time_axes(contents, name, times)[0]
    shape = timing.snapshot_shape(variable, axis)
    others = {other: contents.variables[other] for other in pool if other != name}
    return [
        other
        for other, v in others.items()
        if not v.dims and spread(v.shape) == spread(variable.shape) > 1 and len(set(v.shape)) > 1
        if timing.snapshot_shape(v, axis) == shape and v.shape[axis or 0] > _FEW_CHANNELS
    ]


def _field(contents: Contents, name: str, like: Layout | None) -> Field | None:
    """The model's field that this variable would be."""
    if like is None:
        return None
    variable = contents.variables[name]
    if like.named:
        return next((f for f in like.fields if f.name == (variable.label or contents.leaf(name))), None)
    # A column is one channel, unless the table is too narrow to hold a snapshot in each row.
    is_channel = (
        contents.columns and len(variable.shape) == 1 and prod(like.fields[0].shape) <= len(contents.columns)
    )
    return None if is_channel or variable.role == "channel" else like.fields[0]


def _input_axis(contents: Contents, name: str, states: str, axis: int | None) -> int | None:
    if axis is None:
        return None
    variable, rows = contents.variables[name], contents.variables[states].shape[axis]
    axes = [other for other, length in enumerate(variable.shape) if length == rows]
    if not axes or spread(variable.shape) > 2:
        raise OptionError(
            f"{contents.path}: the inputs {contents.listing([name])} must have one row of values for each of "
            f"the {rows} snapshots of {states}. Name others with {option('inputs')}."
        )
    return axes[-1] if axis else axes[0]  # square inputs lie as the states do


def _stated_step(contents: Contents) -> float | None:
    runs = [run for name in find(contents, "dt") for run in contents.variables[name].runs]
    steps = {np.asarray(run).item() if run.size == 1 and run.dtype.kind in "iuf" else 0 for run in runs}
    return float(min(steps)) if len(steps) == 1 and min(steps) > 0 else None


def _without(names: list[str], others: Sequence[str]) -> list[str]:
    excluded = set(others)
    return [name for name in names if name not in excluded]


def _equal(first: Variable, second: Variable) -> bool:
    pairs = zip(first.runs, second.runs, strict=False)
    return all(np.array_equal(np.ravel(np.asarray(a)), np.ravel(np.asarray(b))) for a, b in pairs)

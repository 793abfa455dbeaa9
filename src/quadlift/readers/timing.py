"""Which variable of a file holds the times, and along which axis of another they run."""

import re
from collections.abc import Iterable

import numpy as np

from quadlift.data import Field
from quadlift.data.clock import seconds_in
from quadlift.errors import OptionError
from quadlift.readers.contents import Contents, Variable, squeezed
from quadlift.readers.naming import COUNTER_NAME, PLAIN_TIME_NAME, SPACE_NAME, TIME_NAME, TIME_STEP_NAME
from quadlift.readers.options import Options, option, resolve
from quadlift.readers.stored import Array

_VAGUE_NAME = re.compile(r"(arr_|t)?\d+|T")
_FEWEST_SNAPSHOTS = 5  # a shorter axis holds components, if there is a longer one


def named_times(contents: Contents, options: Options) -> tuple[str, ...]:
    """What the option names. "0" is the first column, where a probe of that name cannot be the times."""
    names = resolve(contents, options.times, "times")
    if str(options.times).isdecimal() and not advances(contents.variables[names[0]]):
        return resolve(contents, int(str(options.times)), "times")
    return names


def time_candidates(contents: Contents, pool: Iterable[str], options: Options | None = None) -> list[str]:
    """The variables with the best claim to be the times: marked as such, else named so, else looking so."""
    vectors = {name: v for name in pool if (v := contents.variables[name]).is_vector}
    marked = [name for name, v in vectors.items() if v.is_marked_time]
    plain = [name for name in vectors if PLAIN_TIME_NAME.fullmatch(contents.leaf(name))]
    rising = [name for name in vectors if is_time_like(contents, name)]
    if contents.columns:  # "time" outranks "cpu time", and anything in seconds
        rising = [name for name in rising if not is_counter(contents, name)]
        rising = [name for name in rising if _mostly_rises(vectors[name].runs[0])] or rising
        rising = [name for name in rising if name in marked or (name in plain and name != "t")] or rising
        rising = rising or [name for name, v in vectors.items() if seconds_in(v.unit) and advances(v)]
    else:
        rising = [name for name in rising if not COUNTER_NAME.fullmatch(contents.leaf(name))] or rising
    # Times that do not rise are still taken, so that the row at fault is named.
    if sure := [name for name in marked if name in rising] or rising or marked or plain:
        return sure
    if contents.columns:
        return _unnamed_times(contents, vectors)
    if options and options.dt is not None:
        return []
    if options and options.like:  # the model's shapes confirm whatever fits
        likely = [name for name in vectors if not SPACE_NAME.fullmatch(contents.leaf(name))]
    else:
        likely = [name for name in vectors if _VAGUE_NAME.fullmatch(contents.leaf(name))]
    return [name for name in likely if vectors[name].runs[0].size > 2 and _rises(vectors[name])]


def is_time_like(contents: Contents, name: str) -> bool:
    variable = contents.variables[name]
    is_named = variable.is_marked_time or bool(TIME_NAME.fullmatch(contents.leaf(name)))
    return variable.is_vector and is_named and advances(variable)


def is_counter(contents: Contents, name: str) -> bool:
    """Whether a column keeps the books: it numbers the rows or the solver's steps, or gives their length."""
    variable = contents.variables[name]
    if variable.role or not contents.columns or len(contents.variables) < 2 or len(variable.shape) > 1:
        return variable.role == "spare"
    values = np.asarray(variable.runs[0])
    if len(values) < 3 or values.dtype.kind not in "iuf":
        return False
    steps = np.diff(values)
    if TIME_STEP_NAME.fullmatch(name) and (steps <= 0).any():
        return True
    if seconds_in(variable.unit):
        return False
    if COUNTER_NAME.fullmatch(name):
        return not (values % 1).any() and (_mostly_rises(values) or "iter" in name.lower())
    is_first = name == contents.columns[0] and values[0] in (0, 1)
    is_telling = is_first or len(values) >= _FEWEST_SNAPSHOTS
    return is_telling and values[0] % 1 == 0 and bool((steps == 1).all()) and not TIME_NAME.fullmatch(name)


def advances(variable: Variable) -> bool:
    """Rising, but for events, restarts and new runs."""
    runs = [np.asarray(run).ravel() for run in variable.runs]
    return all(
        run.dtype.kind in "iufMm"
        and (run.size == 1 or (run[1:] > run[:-1]).sum() > 2 * (run[1:] < run[:-1]).sum())
        for run in runs
    )


def time_axes(
    contents: Contents, name: str, times: str | None, field: Field | None = None
) -> list[int | None]:
    """The axes of a variable along which time could run; None stands for a lone snapshot of `field`."""
    variable, clock = contents.variables[name], contents.variables[times] if times else None
    if len({run.ndim for run in variable.runs}) > 1:
        return []
    axes: list[int | None] = [*range(len(variable.shape)), *[None] * (field is not None)]
    if contents.columns or variable.time_first:
        axes = [axis for axis in axes if not axis]
    elif variable.dims:
        wanted = clock.dims if clock and clock.dims else [d for d in variable.dims if TIME_NAME.fullmatch(d)]
        if wanted:
            axes = [axis for axis in axes if axis is None or variable.dims[axis] in wanted]
    if clock:
        lengths = [run.size for run in clock.runs] * (len(variable.runs) if len(clock.runs) == 1 else 1)
        axes = [axis for axis in axes if [_length(run.shape, axis) for run in variable.runs] == lengths]
    if field:
        axes = [axis for axis in axes if squeezed(snapshot_shape(variable, axis)) == squeezed(field.shape)]
    # Runs may differ in length, but not in anything else.
    axes = [a for a in axes if len({_without(run.shape, a) for run in variable.runs}) == 1] or axes
    return axes[:1] if all(_length(variable.shape, axis) == 1 for axis in axes) else axes


def time_axis(
    contents: Contents, name: str, times: str | None, field: Field | None, options: Options
) -> int | None:
    """The one axis of a variable along which time runs, or a refusal."""
    variable, rank = contents.variables[name], len(contents.variables[name].shape)
    subject = f"{contents.path}: {contents.listing([name])}"
    axes = time_axes(contents, name, times, field) or time_axes(contents, name, times)
    if options.time_axis is not None and not variable.is_vector and axes != [None]:
        if not -rank <= options.time_axis < rank:
            raise OptionError(
                f"{subject} has no axis {options.time_axis}. {option('time_axis')} counts from 0."
            )
        if not times or options.time_axis % rank in axes:
            return options.time_axis % rank
        if axes:
            raise OptionError(
                f"{subject} does not run through {contents.listing([times])} along axis {options.time_axis}. "
                f"Pass {option('time_axis', axes[0])}."
            )
    if not axes:
        raise OptionError(
            f"{subject} has no axis that matches the times {contents.listing([times] if times else [])}. "
            f"Name others with {option('times')} or {option('states')}."
        )
    if not times and len(axes) > 1:
        axes = _plausible(contents, variable, axes)
    if len(axes) > 1:
        step = "" if times or options.dt else f" {no_times(contents)}"
        choices = " or ".join(option("time_axis", axis) for axis in axes if axis is not None)
        raise OptionError(f"{subject} could have time along several axes. Pass {choices}.{step}")
    if axes[0] not in (None, 0, rank - 1) and not (variable.dims or field or variable.is_vector):
        raise OptionError(
            f"{subject} has time in the middle. Pass {option('run_axis', 0)} if its first axis counts runs, "
            f"or {option('time_axis', axes[0])} if that is part of the state."
        )
    return axes[0]


def no_times(contents: Contents) -> str:
    """What to do about a file in which no times were found."""
    rising = [
        name
        for name, v in contents.variables.items()
        if v.is_vector and v.runs[0].size > 1 and advances(v) and (contents.columns or _rises(v))
    ]
    named = (
        f", or {option('times', rising[0])} to take them from one of {contents.listing(rising)}"
        if rising
        else ""
    )
    return f"No times were found, and no time step is assumed. Pass the step as {option('dt')}{named}."


def snapshot_shape(variable: Variable, axis: int | None) -> tuple[int, ...]:
    return _without(variable.shape, axis)


def _unnamed_times(table: Contents, vectors: dict[str, Variable]) -> list[str]:
    """An evenly spaced first column. Whole numbers may count steps, so any later such column is a rival."""
    first = next(iter(table.variables), "")
    if first not in vectors or len(table.variables) < 2 or not is_even(vectors[first]):
        return []
    values = np.asarray(vectors[first].runs[0])
    if SPACE_NAME.fullmatch(first) or (
        is_counter(table, first) and (values[0] in (0, 1) or COUNTER_NAME.fullmatch(first))
    ):
        return []
    return [first] if (values % 1).any() else [name for name, v in vectors.items() if is_even(v)]


def _plausible(contents: Contents, variable: Variable, axes: list[int | None]) -> list[int | None]:
    """Leave out axes that are too short for time, or that a vector such as x shows to be space."""
    grids = {
        v.runs[0].size
        for n, v in contents.variables.items()
        if v.is_vector and SPACE_NAME.fullmatch(contents.leaf(n))
    }
    for is_plausible in (lambda n: n > 1, lambda n: n >= _FEWEST_SNAPSHOTS, lambda n: n not in grids):
        axes = [axis for axis in axes if is_plausible(_length(variable.shape, axis))] or axes
    return axes


def _mostly_rises(run: Array) -> bool:
    values = np.ravel(np.asarray(run))
    return bool(2 * (values[1:] > values[:-1]).sum() >= len(values))


def _rises(variable: Variable) -> bool:
    runs = [np.asarray(run).ravel() for run in variable.runs]
    return all(run.dtype.kind in "iufMm" and (run[1:] > run[:-1]).all() for run in runs)


def is_even(variable: Variable) -> bool:
    """Evenly spaced and rising, up to the rounding of a printed number."""
    if variable.runs[0].dtype.kind not in "iuf" or not advances(variable):
        return False
    values = np.unique(np.asarray(variable.runs[0], float))
    if len(values) < _FEWEST_SNAPSHOTS:
        return False
    even = np.linspace(values[0], values[-1], len(values))
    return bool(np.abs(values - even).max() <= 0.05 * (even[1] - even[0]))


def _length(shape: tuple[int, ...], axis: int | None) -> int:
    return 1 if axis is None else shape[axis]


def _without(shape: tuple[int, ...], axis: int | None) -> tuple[int, ...]:
    return tuple(length for other, length in enumerate(shape) if other != axis)

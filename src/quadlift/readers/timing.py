"""Which variable of a file holds the times, and along which axis of another they run."""

import re

import numpy as np

from quadlift.data import Field
from quadlift.errors import OptionError
from quadlift.readers.contents import SPACE_NAME, TIME_NAME, Contents, Variable, squeezed
from quadlift.readers.options import Options, option

_PLAIN_NAME = re.compile(r"t|(?i:times?)")
_VAGUE_NAME = re.compile(r"(arr_|t)?\d+|T")
_FEWEST_SNAPSHOTS = 5  # a shorter axis holds components, if there is a longer one


def time_candidates(contents: Contents, pool: list[str], options: Options) -> list[str]:
    """The variables with the best claim to be the times: marked as such, else named so, else looking so."""
    vectors = {name: v for name in pool if (v := contents.variables[name]).is_vector}
    marked = [name for name, v in vectors.items() if v.role == "times" or v.runs[0].dtype.kind in "Mm"]
    plain = [name for name in vectors if _PLAIN_NAME.fullmatch(contents.leaf(name))]
    rising = [name for name in vectors if is_time_like(contents, name)]
    # Times that do not rise are still taken, so that the row at fault is named.
    if sure := [name for name in marked if name in rising] or rising or marked or plain:
        return sure
    if contents.columns:
        first = next(iter(vectors), "")
        is_first = (
            first in contents.columns[:1] and len(contents.variables) > 1 and not is_counter(contents, first)
        )
        return [first] if is_first and _is_even(vectors[first]) and not SPACE_NAME.fullmatch(first) else []
    if options.dt is not None:
        return []
    if options.like:  # the model's shapes confirm whatever fits
        likely = [name for name in vectors if not SPACE_NAME.fullmatch(contents.leaf(name))]
    else:
        likely = [name for name in vectors if _VAGUE_NAME.fullmatch(contents.leaf(name))]
    return [name for name in likely if vectors[name].runs[0].size > 2 and _rises(vectors[name])]


def is_time_like(contents: Contents, name: str) -> bool:
    variable = contents.variables[name]
    is_marked = variable.role == "times" or variable.runs[0].dtype.kind in "Mm"
    return (
        variable.is_vector
        and (is_marked or bool(TIME_NAME.fullmatch(contents.leaf(name))))
        and _rises(variable)
    )


def is_counter(contents: Contents, name: str) -> bool:
    """Whether this first column only numbers the rows, as pandas and spreadsheets do."""
    if contents.columns[:1] != (name,) or len(contents.variables) < 2:
        return False
    values = np.asarray(contents.variables[name].runs[0])
    if values.ndim > 1 or len(values) < 3 or values.dtype.kind not in "iuf":
        return False
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def time_axes(
    contents: Contents, name: str, times: str | None, field: Field | None = None
) -> list[int | None]:
    """The axes of a variable along which time could run; None stands for a lone snapshot of `field`."""
    variable, clock = contents.variables[name], contents.variables[times] if times else None
    if len({run.ndim for run in variable.runs}) > 1:
        return []
    axes: list[int | None] = [*range(len(variable.shape)), *[None] * (field is not None)]
    if contents.columns:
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
        name for name, v in contents.variables.items() if v.is_vector and v.runs[0].size > 1 and _rises(v)
    ]
    named = (
        f", or {option('times', rising[0])} to take them from one of {contents.listing(rising)}"
        if rising
        else ""
    )
    return f"No times were found, and no time step is assumed. Pass the step as {option('dt')}{named}."


def snapshot_shape(variable: Variable, axis: int | None) -> tuple[int, ...]:
    return _without(variable.shape, axis)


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


def _rises(variable: Variable) -> bool:
    runs = [np.asarray(run).ravel() for run in variable.runs]
    return all(run.dtype.kind in "iufMm" and (run[1:] > run[:-1]).all() for run in runs)


def _is_even(variable: Variable) -> bool:
    """Evenly spaced and rising, up to the rounding of a printed number."""
    if variable.runs[0].size < _FEWEST_SNAPSHOTS or not _rises(variable):
        return False
    values = np.asarray(variable.runs[0], float)
    even = np.linspace(values[0], values[-1], len(values))
    return bool(np.abs(values - even).max() <= 0.05 * (even[1] - even[0]))


def _length(shape: tuple[int, ...], axis: int | None) -> int:
    return 1 if axis is None else shape[axis]


def _without(shape: tuple[int, ...], axis: int | None) -> tuple[int, ...]:
    return tuple(length for other, length in enumerate(shape) if other != axis)

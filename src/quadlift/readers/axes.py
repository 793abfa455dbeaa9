"""Along which axis of a variable time runs."""

from math import prod

from quadlift.data import Field, Layout
from quadlift.errors import OptionError
from quadlift.readers.contents import Contents, Variable, spread, squeezed
from quadlift.readers.naming import SPACE_NAME, TIME_NAME
from quadlift.readers.options import Options, option
from quadlift.readers.timing import FEWEST_SNAPSHOTS, no_times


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
        axes = [
            axis for axis in axes if squeezed(snapshot_shape(variable.shape, axis)) == squeezed(field.shape)
        ]
    # Runs may differ in length, but not in anything else.
    axes = [a for a in axes if len({snapshot_shape(run.shape, a) for run in variable.runs}) == 1] or axes
    return axes[:1] if all(_length(variable.shape, axis) == 1 for axis in axes) else axes


def time_axis(contents: Contents, name: str, times: str | None, options: Options) -> int | None:
    """The one axis of a variable along which time runs, or a refusal."""
    field = model_field(contents, name, options.like)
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


def input_axis(contents: Contents, name: str, states: str, axis: int | None) -> int | None:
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


def model_field(contents: Contents, name: str, like: Layout | None) -> Field | None:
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


def snapshot_shape(shape: tuple[int, ...], axis: int | None) -> tuple[int, ...]:
    return tuple(length for other, length in enumerate(shape) if other != axis)


def _plausible(contents: Contents, variable: Variable, axes: list[int | None]) -> list[int | None]:
    """Leave out axes that are too short for time, or that a vector such as x shows to be space."""
    grids = {
        v.runs[0].size
        for n, v in contents.variables.items()
        if v.is_vector and SPACE_NAME.fullmatch(contents.leaf(n))
    }
    for is_plausible in (lambda n: n > 1, lambda n: n >= FEWEST_SNAPSHOTS, lambda n: n not in grids):
        axes = [axis for axis in axes if is_plausible(_length(variable.shape, axis))] or axes
    return axes


def _length(shape: tuple[int, ...], axis: int | None) -> int:
    return 1 if axis is None else shape[axis]

"""Join the chosen variables of one or more files into a Dataset, with their names, units and positions."""

from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any

import numpy as np

from quadlift.data import Clock, Dataset, Description, Layout, Run
from quadlift.data.alignment import standing_in
from quadlift.data.units import unit_in
from quadlift.errors import DataError
from quadlift.readers import placing, values
from quadlift.readers.choice import Choice, names_variables
from quadlift.readers.contents import Variable, squeezed, unit_clash
from quadlift.readers.failures import blaming
from quadlift.readers.options import Options

LOADED_BYTES = 2**28  # larger states stay on disk, where the format allows it


@dataclass(frozen=True)
class _States:
    fields: dict[str, list[Any]]  # the runs of each
    named: bool
    description: Description
    coordinates: dict[str, Any] = field(default_factory=dict)


def assemble(choices: list[Choice], options: Options) -> Dataset:
    """With `options.like`, the result has the model's fields and clock, but the inputs that were found."""
    size = sum(run.nbytes for c in choices for name in c.states for run in c.contents.variables[name].runs)
    given = None
    if options.parameters is not None and not names_variables(options.parameters):
        count = sum(len(choice.pieces) for choice in choices)
        given = values.given_parameters(options.parameters, count, options.like)
    _check_units(choices)
    runs: list[Run] = []
    for choice in choices:
        parameters = given and given[len(runs) : len(runs) + len(choice.pieces)]
        try:
            with blaming(choice.contents.path):
                data = _dataset(choice, parameters, options, load=size <= LOADED_BYTES)
            if not runs:
                layout = _with_drive_of(data.layout, options.like) if options.like else data.layout
            runs += Dataset.of(data, layout)
        except DataError as failure:
            raise DataError(f"{choice.contents.path}: {failure}") from None
    return Dataset.of(runs, layout)


def _with_drive_of(own: Layout, like: Layout) -> Layout:
    units = {name: unit for name in own.input_names + own.parameter_names if (unit := own.unit_of(name))}
    return replace(
        like,
        input_names=own.input_names,
        parameter_names=own.parameter_names,
        column_units=like.column_units | units,
    )


def _check_units(choices: list[Choice]) -> None:
    """Column by column, since a table's channels may each have their own."""
    first: dict[str, tuple[str, Variable]] = {}
    for choice in choices:
        for name in (*choice.states, *choice.inputs, *choice.parameters):
            variable, is_lone = choice.contents.variables[name], choice.states == (name,)
            key = "" if is_lone else values.label(choice, name).casefold()
            if not variable.unit:
                continue
            path, known = first.setdefault(key, (choice.contents.path, variable))
            if clash := unit_clash(name, [known, variable]):
                raise DataError(f"{path} and {choice.contents.path}: {clash}")


def _dataset(choice: Choice, parameters: Any, options: Options, load: bool) -> Dataset:
    variables, like = choice.contents.variables, options.like
    joins_arrays = like and len(choice.states) > 1  # u[0], u[1] and v are a model's three channels
    are_columns = choice.contents.columns and all(
        choice.axes[name] == 0 and (joins_arrays or len(variables[name].shape) == 1) for name in choice.states
    )
    are_channels = all(variables[name].role == "channel" for name in choice.states)
    if (are_columns or are_channels) and not (like and like.named):
        states = _channels(choice)
    else:
        states = _fields(choice, like, options.states is not None)
    if like:
        states = _in_model_shape(states, like)
    fields = {name: list(map(np.asarray, runs)) if load else runs for name, runs in states.fields.items()}

    times, clock = values.times(choice, like)
    if clock is None and times[0].dtype.kind not in "Mm":
        clock = Clock()
    sources, units = values.sources(choice, options), values.column_units(choice)
    description = replace(states.description, clock=clock, sources=sources, column_units=units)
    inputs = None
    if choice.inputs:
        inputs = values.side_by_side(choice, choice.inputs)
        description = replace(
            description, input_names=values.column_labels(choice, choice.inputs, inputs[0].shape[1])
        )
    if choice.parameters:
        parameters = values.parameters(choice)
        labels = values.column_labels(choice, choice.parameters, parameters[0].size)
        description = replace(description, parameter_names=labels)
    if like:
        description = _as_picked(description, like, options)
    runs = fields if states.named else next(iter(fields.values()))
    return Dataset(runs, times, inputs, parameters, states.coordinates, description=description)


def _as_picked(description: Description, like: Layout, options: Options) -> Description:
    """Columns that an option names stand in for the model's, whatever the file calls them."""
    units = dict(description.column_units)

    def renamed(own: tuple[str, ...], expected: tuple[str, ...]) -> tuple[str, ...]:
        names = standing_in(expected, own)
        for old, new in zip(own, names, strict=True):
            units[new] = unit_in(description.column_units, old) or ""
        return names

    changes: dict[str, Any] = {}
    if options.states is not None and not like.named:
        channels, expected = description.channel_names.items(), like.fields[0].channel_names
        changes["channel_names"] = {name: renamed(own, expected) for name, own in channels}
    if options.inputs is not None:
        changes["input_names"] = renamed(description.input_names, like.input_names)
    if options.parameters is not None:
        changes["parameter_names"] = renamed(description.parameter_names, like.parameter_names)
    return replace(description, column_units=units, **changes)


def _channels(choice: Choice) -> _States:
    """Columns of a table, as one array."""
    description = Description()
    unit, *others = {choice.contents.variables[name].unit for name in choice.states}
    if unit and not others:
        description.units[description.name] = unit
    runs = values.side_by_side(choice, choice.states)
    if not all(name.isdigit() for name in choice.states):
        description.channel_names[description.name] = values.column_labels(
            choice, choice.states, runs[0].shape[1]
        )
    return _States({description.name: runs}, False, description)


def _fields(choice: Choice, like: Layout | None, is_picked: bool) -> _States:
    """Each variable as a field of its own."""
    contents = choice.contents
    labels = [values.label(choice, name) for name in choice.states]
    if like and like.named and (is_picked or len(labels) == 1):
        labels = list(standing_in(list(like.slices), labels))
    names = dict(zip(labels, choice.states, strict=True))
    mesh = contents.mesh
    if mesh:
        mesh = replace(mesh, association={label: mesh.association[name] for label, name in names.items()})
    named = len(names) > 1 or (like.named if like else contents.variables[choice.states[0]].role == "field")
    states = _States({}, named, Description(name=labels[0], mesh=mesh))
    for label, name in names.items():
        _add_field(states, choice, label, name)
    return states


def _add_field(states: _States, choice: Choice, label: str, name: str) -> None:
    contents, description = choice.contents, states.description
    variable, runs = contents.variables[name], values.time_first(choice, name)
    states.fields[label], shape = runs, runs[0].shape[1:]
    if positions := choice.coordinates or placing.position_names(contents, name, shape):
        states.coordinates[label] = placing.positions(contents, positions, shape)
    if variable.unit:
        description.units[label] = variable.unit
    if variable.channels:
        description.channel_names[label] = variable.channels

    dims = tuple(dim for axis, dim in enumerate(variable.dims or ()) if axis != choice.axes[name])
    names = placing.axis_names(contents, name, shape, dims)
    if not dims and None not in names:
        dims = tuple(contents.leaf(str(axis)) for axis in names)
    axes = [contents.variables[axis] if axis else None for axis in names]
    description.dims[label] = dims
    description.axes[label] = tuple(
        None if axis is None else np.asarray(axis.runs[0]).ravel() for axis in axes
    )
    description.axis_units.update({dim: a.unit for dim, a in zip(dims, axes, strict=False) if a and a.unit})


def _in_model_shape(states: _States, like: Layout) -> _States:
    """Add or drop axes of length 1, in which formats differ. The labels of the others still count."""
    for label, runs in states.fields.items():
        ours = next((f for f in like.fields if f.name == label or not like.named), None)
        own, labels = runs[0].shape[1:], states.description
        if ours is None or ours.shape == own or squeezed(ours.shape) != squeezed(own):
            continue
        both: list[tuple[dict[str, Any], tuple[str, ...]]] = [(labels.dims, ours.dims), (labels.axes, ())]
        for by_axis, fillers in both:
            kept = iter([entry for entry, size in zip(by_axis.pop(label, ()), own, strict=False) if size > 1])
            filled = zip_longest(ours.shape, fillers)
            by_axis[label] = tuple(next(kept, filler) if size > 1 else filler for size, filler in filled)
        if None in labels.dims[label]:
            del labels.dims[label]
        if own[-1:] != ours.shape[-1:]:
            labels.channel_names.pop(label, None)
        states.coordinates.pop(label, None)
        states.fields[label] = [np.asarray(run).reshape(len(run), *ours.shape) for run in runs]
    return states

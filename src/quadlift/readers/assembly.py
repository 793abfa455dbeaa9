"""Join the chosen variables of one or more files into a Dataset, with their names, units and positions."""

from dataclasses import replace
from typing import Any

import numpy as np

from quadlift.data import Clock, Dataset, Description, Layout
from quadlift.errors import DataError, OptionError
from quadlift.readers import placing, values
from quadlift.readers.choice import Choice, names_variables
from quadlift.readers.contents import squeezed
from quadlift.readers.formats import blaming
from quadlift.readers.options import Options, option

LOADED_BYTES = 2**28  # larger states stay on disk, where the format allows it


def assemble(choices: list[Choice], options: Options) -> Dataset:
    """With `options.like`, the result has the model's fields and clock, and the inputs that were found."""
    size = sum(run.nbytes for c in choices for name in c.states for run in c.contents.variables[name].runs)
    given = None if names_variables(options.parameters) else options.parameters
    counts = [values.run_count(choice) for choice in choices]
    if given is not None:
        given = values.given_parameters(given, sum(counts), options.like)
        if not isinstance(given, list | tuple | np.ndarray) or len(given) != sum(counts):
            raise OptionError(
                f"{option('parameters')} must give one number or vector for each of the {sum(counts)} runs, "
                "as in [[1, 2], [3, 4]] or '1,2;3,4'."
            )
    runs, layout = [], options.like
    for choice, first, count in zip(choices, np.cumsum([0, *counts]), counts, strict=False):
        own = None if given is None else list(given[first : first + count])
        try:
            with blaming(choice.contents.path):
                data = _dataset(choice, own, options.like, load=size <= LOADED_BYTES)
            if layout is None or (layout is options.like and not runs):
                drive = {key: getattr(data.layout, key) for key in ("input_names", "parameter_names")}
                layout = replace(layout or data.layout, **drive)
            runs += Dataset.of(data, layout)
        except DataError as failure:
            raise DataError(f"{choice.contents.path}: {failure}") from None
    return Dataset.of(runs, layout)


def _dataset(choice: Choice, parameters: Any, like: Layout | None, load: bool) -> Dataset:
    variables = choice.contents.variables
    labels = [values.label(choice, name) for name in choice.states]
    if like and like.named and len(labels) == len(like.fields) and set(labels).isdisjoint(like.slices):
        labels = list(like.slices)
    named = like.named if like else len(labels) > 1 or variables[choice.states[0]].role == "field"
    is_columns = choice.contents.columns and all(
        choice.axes[n] == 0 and len(variables[n].shape) == 1 for n in choice.states
    )
    if is_columns and not (like and like.named):
        fields = {"states": values.side_by_side(choice, choice.states)}
        named, coordinates = False, {}
        units = {variables[name].unit for name in choice.states}
        unit = units.pop() if len(units) == 1 else None
        has_header = not all(label.isdigit() for label in labels)
        description = Description(
            units={"states": unit} if unit else {},
            channel_names={"states": tuple(labels)} if has_header else {},
        )
    else:
        names = dict(zip(labels, choice.states, strict=True))
        fields = {label: values.time_first(choice, name) for label, name in names.items()}
        named = named or len(fields) > 1
        description, coordinates = _labels(
            choice, names, {label: runs[0].shape[1:] for label, runs in fields.items()}
        )
    if load:
        fields = {label: [np.asarray(run) for run in runs] for label, runs in fields.items()}
    if like:
        fields, description, coordinates = _in_model_shape(fields, description, coordinates, like)

    times, clock = values.times(choice, like)
    inputs = values.side_by_side(choice, choice.inputs) if choice.inputs else None
    parameters = values.parameters(choice) if choice.parameters else parameters
    description = replace(
        description,
        clock=clock or (Clock() if like and times[0].dtype.kind not in "Mm" else None),
        input_names=values.column_labels(choice, choice.inputs, inputs[0].shape[1]) if inputs else (),
        parameter_names=values.column_labels(choice, choice.parameters, np.size(parameters[0]))
        if parameters
        else (),
        sources=tuple(values.sources(choice)),
    )
    return Dataset(
        fields if named else next(iter(fields.values())),
        times,
        inputs,
        parameters,
        coordinates,
        description=description,
    )


def _labels(
    choice: Choice, names: dict[str, str], shapes: dict[str, tuple[int, ...]]
) -> tuple[Description, dict[str, Any]]:
    """The description and the coordinates of fields, given each one's variable and snapshot shape."""
    contents = choice.contents
    description, coordinates = Description(name=next(iter(names))), {}
    for label, name in names.items():
        variable, shape = contents.variables[name], shapes[label]
        dims = tuple(dim for axis, dim in enumerate(variable.dims or ()) if axis != choice.axes[name])
        axes = placing.axis_names(contents, name, shape, dims)
        if positions := choice.coordinates or placing.position_names(contents, name, shape):
            coordinates[label] = placing.positions(contents, positions, shape)
        if variable.unit:
            description.units[label] = variable.unit
        if variable.channels:
            description.channel_names[label] = variable.channels
        description.dims[label] = dims or (
            tuple(values.label(choice, str(n)) for n in axes) if all(axes) else ()
        )
        for dim, axis in zip(description.dims[label], axes, strict=False):
            if axis and (unit := contents.variables[axis].unit):
                description.axis_units[dim] = unit
        description.axes[label] = tuple(
            n and np.ravel(np.asarray(contents.variables[n].runs[0])) for n in axes
        )
    if mesh := contents.mesh:
        mesh = replace(mesh, association={label: mesh.association[name] for label, name in names.items()})
    return replace(description, mesh=mesh), coordinates


def _in_model_shape(
    fields: dict[str, list[Any]], description: Description, coordinates: dict[str, Any], like: Layout
) -> tuple[dict[str, list[Any]], Description, dict[str, Any]]:
    """Add or drop axes of length 1, in which formats differ. The labels then no longer fit, and go."""
    wanted = {field.name: field.shape for field in like.fields}
    for label, runs in list(fields.items()):
        shape = wanted.get(label) if like.named else like.fields[0].shape
        own = runs[0].shape[1:]
        if shape is not None and shape != own and squeezed(shape) == squeezed(own):
            fields = fields | {label: [np.asarray(run).reshape(len(run), *shape) for run in runs]}
            description, coordinates = Description(name=description.name), {}
    return fields, description, coordinates

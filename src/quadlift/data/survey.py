"""Work out the fields of a data set from its runs' shapes, their first rows and their labels."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from quadlift.data import arrays
from quadlift.data.description import Description
from quadlift.data.field import Field
from quadlift.data.limits import check_limits
from quadlift.data.placement import placement
from quadlift.errors import DataError

_ROWS_FOR_MASK = 3


def named_arrays(states: Any, name: str, run: int) -> dict[str, Any]:
    """One run's states as arrays by field name; `name` is that of a single array."""
    given = states if isinstance(states, Mapping) else {name: states}
    fields = {str(key): arrays.held(values, f"{key} of run {run}") for key, values in given.items()}
    if not fields:
        raise DataError(f"Run {run} has no fields. Give at least one array of shape (time, ...).")
    for key, array in fields.items():
        if not array.shape or not math.prod(array.shape):
            raise DataError(f"{key} of run {run} has shape {array.shape}. Give a filled array, time first.")
    return fields


def check_shapes(runs: list[dict[str, Any]]) -> None:
    """Refuse data past the limits, and runs whose snapshots are not like those of the first."""
    check_limits(
        sum(max(array.shape[0] for array in run.values()) for run in runs),
        sum(math.prod(array.shape[1:]) for array in runs[0].values()),
    )
    for number, run in enumerate(runs):
        if set(run) != set(runs[0]):
            raise DataError(f"Run {number} has the fields {list(run)}, but run 0 has {list(runs[0])}.")
        for name, array in run.items():
            if array.shape[1:] != runs[0][name].shape[1:]:
                raise DataError(
                    f"{name} has shape {array.shape} in run {number} but {runs[0][name].shape} in run 0. "
                    "Runs may differ only in length: put time first (transpose if need be) and use one grid."
                )


def check_length(fields: dict[str, Any], count: int, run: int, runs: int) -> None:
    """Refuse states that do not have `count` rows, and say what seems to have happened."""
    for name, array in fields.items():
        if array.shape[0] == count:
            continue
        if count in array.shape[1:]:
            axis = array.shape.index(count)
            hint = f"It looks transposed: time must come first, as in np.moveaxis(states, {axis}, 0)."
        elif count == runs:
            hint = "A list holds runs; join a list of snapshots with np.stack."
        else:
            hint = "Give one time for each snapshot, with time as the first axis."
        raise DataError(f"{name} of run {run} has shape {array.shape}, but there are {count} times. {hint}")


def survey_fields(runs: list[dict[str, Any]], coordinates: Any, labels: Description) -> tuple[Field, ...]:
    if not isinstance(coordinates, Mapping):
        coordinates = dict.fromkeys(runs[0], coordinates)
    if unknown := set(coordinates) - set(runs[0]):
        raise DataError(f"coordinates names {sorted(unknown)}, but the fields are {list(runs[0])}.")
    fields = []
    for name, array in runs[0].items():
        is_complex = any(run[name].dtype.kind == "c" for run in runs)
        field = labelled_field(name, array, labels)
        field = replace(field, is_complex=is_complex, mask=_mask(name, array))
        if coordinates.get(name) is not None:
            field = replace(field, **placement(coordinates[name], name, field.shape))
        fields.append(field)
    return tuple(fields)


def labelled_field(name: str, array: Any, labels: Description) -> Field:
    """A field with its shape and labels, for which no value is read."""
    shape = tuple(map(int, array.shape[1:]))
    axes = tuple(None if v is None else np.array(v, np.float64) for v in labels.axes.get(name, ()))
    dims, channels = tuple(labels.dims.get(name, ())), tuple(labels.channel_names.get(name, ()))
    if (
        {len(axes), len(dims)} - {0, len(shape)}
        or any(v is not None and v.shape != (n,) for v, n in zip(axes, shape, strict=False))
        or (channels and len(channels) != (shape or (1,))[-1])
    ):
        raise DataError(f"The dims, axes or channel names of {name!r} do not fit snapshots of shape {shape}.")
    axes = axes or (None,) * len(shape)
    unit, names = labels.units.get(name), labels.axis_labels.get(name, ())
    return Field(name, shape, unit=unit, dims=dims, axes=axes, channel_names=channels, axis_labels=names)


def _mask(name: str, array: Any) -> np.ndarray | None:
    """The cells that are missing at first. Every later row is held to this when it is read."""
    missing = np.asarray(np.isnan(arrays.read(array, slice(0, _ROWS_FOR_MASK))).all(axis=0))
    if missing.all():
        raise DataError(f"{name} of run 0 is all NaN from row 0 on. Drop the empty rows or this field.")
    return missing if missing.any() else None

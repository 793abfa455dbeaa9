"""Take xarray and pandas objects apart into arrays and labels, without importing either library."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from quadlift.data.alignment import arrangement
from quadlift.data.arrays import numeric
from quadlift.data.decoding import decoded
from quadlift.data.description import Description
from quadlift.data.field import Field
from quadlift.errors import DataError

_LOADED_AT_ONCE = 2**28  # bytes; a larger variable without Dask chunks is read in slices


def library_of(value: Any) -> str | None:
    """Which of xarray and pandas a labelled array or table comes from, if either."""
    if hasattr(value, "coords") and hasattr(value, "sizes"):
        return "xarray"
    return "pandas" if hasattr(value, "iloc") else None


def unlabel(states: Any, times: Any, description: Description) -> tuple[Any, Any, Description]:
    """One run's states as plain arrays, its times, and `description` with the labels added.

    `times` may name a column or a coordinate. Without it, the object's own time labels are used.
    """
    if library_of(states) == "pandas":
        return _from_pandas(states, times, description)
    if library_of(states) == "xarray":
        return _from_xarray(states, times, description)
    if isinstance(states, Mapping) and states and all(library_of(v) == "xarray" for v in states.values()):
        import xarray

        try:
            merged = xarray.merge([v.rename(k) for k, v in states.items()], join="exact", compat="override")
        except ValueError as failure:
            raise DataError(
                f"Fields that share a dimension must share its coordinates: {failure}"
            ) from failure
        return _from_xarray(merged, times, description)
    return states, times, _from_tables(states, description) if isinstance(states, Mapping) else description


def is_text(labels: Any) -> bool:
    return isinstance(next(iter(labels), None), str)


def time_index(values: Any) -> Any:
    """The times with which the rows of a pandas or xarray object are labelled, if they are."""
    if library_of(values) == "xarray":
        return next(
            (values[dim] for dim in values.sizes if dim in values.coords and _is_time(values[dim])), None
        )
    if library_of(values) != "pandas" or is_text(values.index):
        return None
    index = values.index
    if index.dtype.kind in "iu" and index.name is None:
        return None  # unnamed integers only count the rows, and taking them for times would assume a step
    return index.to_timestamp() if hasattr(index, "to_timestamp") else index


def aligned(values: Any, field: Field, what: str) -> np.ndarray:
    """Snapshots with any leading axes as an array, in the order of the field's own labels."""
    if library_of(values) is None or not 0 < values.ndim >= len(field.shape):
        return numeric(values, what)
    if library_of(values) == "xarray":
        known = {dim.casefold() for dim in field.dims}
        dims = sorted(values.dims, key=lambda dim: (str(dim).casefold() in known, not _is_time(values[dim])))
        own = [dim for dim in values.dims if dim in dims[len(dims) - len(field.shape) :]]
        values = values.transpose(..., *own)
        return arrangement(field, _field_of(values, own), spare=True)(numeric(values, what))
    if len(field.shape) != 1:
        return numeric(values, what)
    labels = values.axes[-1]
    is_placed = labels.dtype.kind == "f" or (labels.dtype.kind in "iu" and labels.name is not None)
    axes = (labels.to_numpy() if is_placed else None,)
    theirs = Field(field.name, labels.shape, axes=axes, channel_names=tuple(map(str, labels)))
    return numeric(arrangement(field, theirs, spare=True)(values.to_numpy()), what)


def _field_of(array: Any, dims: Sequence[Any]) -> Field:
    """The labels of a DataArray whose snapshots have these dimensions."""
    labels = [array[dim].values if dim in array.coords else np.empty(0, object) for dim in dims]
    names = [tuple(map(str, v)) if v.dtype.kind in "OUT" else () for v in labels] or [()]
    return Field(
        str(array.name),
        tuple(array.sizes[dim] for dim in dims),
        unit=str(array.attrs["units"]) if "units" in array.attrs else None,
        dims=tuple(map(str, dims)),
        axes=tuple(v if v.dtype.kind in "iuf" else None for v in labels),
        channel_names=names[-1],
        axis_labels=tuple(names[:-1]) if any(names[:-1]) else (),
    )


def _from_tables(fields: Mapping[Any, Any], description: Description) -> Description:
    """The columns of those fields that are tables, whose rows must be labelled alike."""
    tables = {str(name): table for name, table in fields.items() if library_of(table) == "pandas"}
    indexes = [index for table in tables.values() if (index := time_index(table)) is not None]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise DataError(f"The fields {list(tables)} have different indexes. Resample them to the same times.")
    names = {name: tuple(map(str, table.columns)) for name, table in tables.items() if table.ndim == 2}
    return replace(description, channel_names=names | description.channel_names) if names else description


def _from_pandas(table: Any, times: Any, description: Description) -> tuple[Any, Any, Description]:
    if isinstance(times, str):
        if table.ndim == 1 or times not in table.columns:
            raise DataError(
                f"times={times!r} is not one of the columns {list(getattr(table, 'columns', ()))}."
            )
        table, times = table.drop(columns=times), table[times]
    elif times is None:
        times = table.index if is_text(table.index) else time_index(table)
    names = tuple(map(str, table.columns)) if table.ndim == 2 else (table.name,) * isinstance(table.name, str)
    kinds = [dtype.kind for dtype in (table.dtypes if table.ndim == 2 else [table.dtype])]
    if others := [name for name, kind in zip(names, kinds, strict=False) if kind not in "biufc"]:
        raise DataError(f"The columns {others} do not hold numbers. Drop them, or name one as `times`.")
    if table.ndim == 2:
        description = replace(
            description, channel_names={description.name: names} | description.channel_names
        )
    elif names:
        description = replace(description, name=names[0])
    is_plain = len(set(kinds)) == 1 and (values := table.to_numpy()).dtype != object
    if not is_plain:
        values = table.to_numpy(complex if "c" in kinds else float, na_value=np.nan)
    return values, times, description


def _from_xarray(labelled: Any, times: Any, description: Description) -> tuple[Any, Any, Description]:
    time = _time_coordinate(labelled, times)
    if time.ndim == 0:
        labelled = labelled.expand_dims(time.name)
        time = labelled[time.name]
    (along,) = time.dims
    if times is None or isinstance(times, str):
        times = time.values if time.name in labelled.coords or isinstance(times, str) else None
        if description.clock is None and time.dtype.kind in "iuf" and "units" in time.attrs:
            calendar = time.attrs.get("calendar", "standard")
            numbers, clock = decoded(time.values, str(time.attrs["units"]), calendar)
            times = None if times is None else numbers
            description = replace(description, clock=clock)

    bounds = {coordinate.attrs.get("bounds") for coordinate in labelled.coords.values()}
    if isinstance(labelled, Mapping):
        arrays = {
            str(name): array
            for name, array in labelled.items()
            if along in array.dims and array.dtype.kind in "biufc" and name not in {*bounds, time.name}
        }
    else:
        description = replace(description, name=str(labelled.name or description.name))
        arrays = {description.name: labelled}

    states, fields = {}, {}
    for name, array in arrays.items():
        array = array.transpose(along, ...)
        is_stored = array.chunks is None and array.nbytes > _LOADED_AT_ONCE
        states[name] = array.variable if is_stored else array.data
        fields[name] = _field_of(array, array.dims[1:])
    description = _with_labels(description, fields, labelled)
    return states if isinstance(labelled, Mapping) else states[description.name], times, description


def _with_labels(description: Description, fields: dict[str, Field], labelled: Any) -> Description:
    """What the description already says outranks the labels of the xarray object."""

    def by_field(attribute: str) -> dict[str, Any]:
        return {name: label for name, field in fields.items() if (label := getattr(field, attribute))}

    labelled_dims = {dim: labelled[dim].attrs for field in fields.values() for dim in field.dims}
    axis_units = {dim: str(attrs["units"]) for dim, attrs in labelled_dims.items() if "units" in attrs}
    return replace(
        description,
        units=by_field("unit") | description.units,
        axis_units=axis_units | description.axis_units,
        dims=by_field("dims") | description.dims,
        axes=by_field("axes") | description.axes,
        channel_names=by_field("channel_names") | description.channel_names,
        axis_labels=by_field("axis_labels") | description.axis_labels,
    )


def _time_coordinate(labelled: Any, times: Any) -> Any:
    if isinstance(times, str):
        known = [*labelled.coords, *(labelled if isinstance(labelled, Mapping) else ())]
        if times not in known or labelled[times].ndim > 1:
            raise DataError(f"times={times!r} must name a 1D coordinate; there are {known}.")
        return labelled[times]
    found = [name for name in labelled.sizes if _is_time(labelled[name])]
    found = found or [
        name for name, values in labelled.coords.items() if values.ndim < 2 and _is_time(values)
    ]
    if len(found) == 1:
        return labelled[found[0]]
    if times is not None and not isinstance(labelled, Mapping) and labelled.ndim:
        return labelled[labelled.dims[0]]
    raise DataError(
        f"Cannot tell which of the dimensions {dict(labelled.sizes)} is time. "
        'Name its coordinate with times="...", or rename it to "time".'
    )


def _is_time(coordinate: Any) -> bool:
    return (
        str(coordinate.name).lower() in ("time", "times", "t")
        or coordinate.attrs.get("axis") == "T"
        or coordinate.dtype.kind == "M"
        or (coordinate.dtype == object and hasattr(coordinate.values.flat[0], "calendar"))
    )

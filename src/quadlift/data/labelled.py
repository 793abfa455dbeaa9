"""Take xarray and pandas objects apart into arrays and labels, without importing either library."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from quadlift.data.clock import Clock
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
    return states, times, description


def column_names(table: Any) -> tuple[str, ...]:
    """The labels of inputs or parameters that were given as a mapping or a pandas object."""
    if isinstance(table, Mapping):
        return tuple(map(str, table))
    if library_of(table) == "pandas" and table.ndim == 2:
        return tuple(map(str, table.columns))
    return (table.name,) if library_of(table) and isinstance(table.name, str) else ()


def snapshots_of(states: Any, fields: tuple[Field, ...]) -> Any:
    """Labelled states with their columns and dimensions in the fields' order; others as they are."""
    if library_of(states) == "pandas":
        labels = {str(label): label for label in (states.columns if states.ndim == 2 else states.index)}
        names = fields[0].channel_names
        return states[[labels[name] for name in names]] if names and set(names) <= set(labels) else states
    if library_of(states) != "xarray":
        return states

    def ordered(array: Any, field: Field) -> Any:
        return array.transpose(..., *field.dims) if set(field.dims) <= set(array.dims) else array

    if isinstance(states, Mapping):
        return {f.name: ordered(states[f.name], f) for f in fields if f.name in states} or dict(states)
    return ordered(states, fields[0])


def _from_pandas(table: Any, times: Any, description: Description) -> tuple[Any, Any, Description]:
    if isinstance(times, str):
        if table.ndim == 1 or times not in table.columns:
            raise DataError(f"times={times!r} is not one of the columns {list(column_names(table))}.")
        table, times = table.drop(columns=times), table[times]
    elif times is None and (table.index.dtype.kind not in "iu" or table.index.name is not None):
        # Unnamed integers only count the rows, and taking them for times would assume a step.
        times = table.index.to_timestamp() if hasattr(table.index, "to_timestamp") else table.index
    names = column_names(table)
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
            clock = Clock.from_cf(str(time.attrs["units"]), time.attrs.get("calendar", "standard"))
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

    states, units, dims, axes, channels = {}, {}, {}, {}, {}
    for name, array in arrays.items():
        array = array.transpose(along, ...)
        is_stored = array.chunks is None and array.nbytes > _LOADED_AT_ONCE
        states[name] = array.variable if is_stored else array.data
        dims[name] = tuple(map(str, array.dims[1:]))
        labels = [array[dim].values if dim in array.coords else None for dim in array.dims[1:]]
        axes[name] = tuple(v if v is not None and v.dtype.kind in "iuf" else None for v in labels)
        if labels and labels[-1] is not None and labels[-1].dtype.kind in "OUT":
            channels[name] = tuple(map(str, labels[-1]))
        if "units" in array.attrs:
            units[name] = str(array.attrs["units"])
    labelled_dims = {dim: labelled[dim].attrs for names in dims.values() for dim in names}
    axis_units = {dim: str(attrs["units"]) for dim, attrs in labelled_dims.items() if "units" in attrs}
    description = replace(
        description,
        units=units | description.units,
        axis_units=axis_units | description.axis_units,
        dims=dims | description.dims,
        axes=axes | description.axes,
        channel_names=channels | description.channel_names,
    )
    return states if isinstance(labelled, Mapping) else states[description.name], times, description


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

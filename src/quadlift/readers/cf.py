"""NetCDF and Zarr, through xarray, which undoes fill values and packing."""

from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr

from quadlift.readers.contents import Contents, Variable, contents_of
from quadlift.readers.stored import Key, Stored

# Times stay numbers, so that their unit and calendar are kept.
_UNDECODED = {"decode_times": False, "decode_timedelta": False}


def open_netcdf(path: Path) -> Contents:
    return _contents(
        xr.open_groups(path.resolve(), engine="netcdf4", auto_complex=True, cache=False, **_UNDECODED)
    )


def open_zarr(path: Path) -> Contents:
    import zarr

    root = zarr.open(path.resolve(), mode="r")
    arrays = {"states": root} if isinstance(root, zarr.Array) else dict(root.members(max_depth=None))
    arrays = {name: array for name, array in arrays.items() if isinstance(array, zarr.Array)}
    if isinstance(root, zarr.Group) and any(map(_has_dimension_names, arrays.values())):
        options = {"engine": "zarr", "consolidated": False, "cache": False}
        return _contents(xr.open_groups(path.resolve(), **options, **_UNDECODED))
    return contents_of(
        {
            name: Variable(
                (Stored.whole(array.__getitem__, array.shape, array.dtype, array.chunks),)
            ).with_attributes(array.attrs)
            for name, array in sorted(arrays.items())
        }
    )


def _has_dimension_names(array: Any) -> bool:
    """xarray opens only those stores."""
    return "_ARRAY_DIMENSIONS" in array.attrs or bool(getattr(array.metadata, "dimension_names", None))


def _contents(groups: dict[str, xr.Dataset]) -> Contents:
    tree: dict[str, Any] = {}
    for location, dataset in groups.items():
        group = tree
        for part in filter(None, location.split("/")):
            group = group.setdefault(part, {})
        group |= {str(name): _variable(dataset, str(name)) for name in dataset.variables}
        dataset.close()  # xarray opens the file again whenever values are asked for
    return contents_of(tree)


def _variable(dataset: xr.Dataset, name: str) -> Variable:
    array = dataset[name]
    bounds = {
        other.attrs.get(key) for other in dataset.variables.values() for key in ("bounds", "climatology")
    }
    role = None
    if name in dataset.coords or name in bounds:
        role = "times" if _is_time(array) and array.dims == (name,) else "auxiliary"
    if role == "auxiliary" and array.ndim == 1 and _is_time(array) and array.dims[0] not in dataset.coords:
        role = "times"
    chunks = array.encoding.get("chunksizes") or array.encoding.get("chunks")
    values = Stored.whole(partial(_fetch, array.variable), array.shape, array.dtype, chunks)
    dims = tuple(map(str, array.dims))
    return Variable((values,), dims, role=role, coordinates=_positions(array)).with_attributes(array.attrs)


def _is_time(array: xr.DataArray) -> bool:
    marks = array.attrs
    return (
        " since " in str(marks.get("units"))
        or marks.get("axis") == "T"
        or marks.get("standard_name") == "time"
    )


def _positions(array: xr.DataArray) -> tuple[str, ...]:
    """The coordinates of a curved grid or of scattered points: those whose dimensions have no axis values."""
    found = {
        str(name): coordinate.dims
        for name, coordinate in array.coords.items()
        if coordinate.dtype.kind == "f" and not _is_time(coordinate) and 0 < coordinate.ndim == array.ndim - 1
        if coordinate.ndim > 1 or coordinate.dims[0] not in array.coords
    }
    return tuple(found) if len(set(found.values())) == 1 else ()


def _fetch(variable: xr.Variable, key: Key) -> Any:
    return variable[key].values

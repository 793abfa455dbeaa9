"""NetCDF and Zarr, through xarray, which undoes fill values and packing."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from quadlift.errors import FileError
from quadlift.readers.contents import TIME_NAME, Contents, Variable, contents_of
from quadlift.readers.formats import blaming
from quadlift.readers.numpy_files import PICKLED
from quadlift.readers.stored import Key, Stored

_NEVER_WRITTEN = 9.969209968386869e36  # NetCDF's default fill value, which xarray leaves as it is


def open_netcdf(path: Path) -> Contents:
    return _through_xarray(path, engine="netcdf4", auto_complex=True)


def open_zarr(path: Path) -> Contents:
    import zarr

    root = zarr.open(path.resolve(), mode="r")
    nodes = {"states": root} if isinstance(root, zarr.Array) else dict(root.members(max_depth=None))
    arrays = {name: node for name, node in sorted(nodes.items()) if isinstance(node, zarr.Array)}
    for name, array in arrays.items():
        if "pickle" in str((array.filters, array.compressors, array.serializer)).lower():
            raise FileError(f"{path}: {name} holds {PICKLED}.")
    if isinstance(root, zarr.Group) and any(map(_has_dimension_names, arrays.values())):
        return _through_xarray(path, engine="zarr", consolidated=False)
    tree = {}
    for name, array in arrays.items():
        values = Stored.whole(partial(_fetch, path, array), array.shape, array.dtype, array.chunks)
        tree[name] = Variable((values,)).with_attributes(array.attrs)
    return contents_of(tree)


def _has_dimension_names(array: Any) -> bool:
    """xarray opens only those stores."""
    return "_ARRAY_DIMENSIONS" in array.attrs or bool(getattr(array.metadata, "dimension_names", None))


def _through_xarray(path: Path, **backend: Any) -> Contents:
    # Times stay numbers, so that their unit and calendar are kept.
    groups = xr.open_groups(
        path.resolve(), decode_times=False, decode_timedelta=False, cache=False, **backend
    )
    tree: dict[str, Any] = {}
    for location, dataset in groups.items():
        group = tree
        for part in filter(None, location.split("/")):
            group = group.setdefault(part, {})
        group |= {str(name): _variable(path, dataset, str(name)) for name in dataset.variables}
        dataset.close()  # xarray opens the file again whenever values are asked for
    return contents_of(tree)


def _variable(path: Path, dataset: xr.Dataset, name: str) -> Variable:
    array = dataset[name]
    bounds = {
        other.attrs.get(key) for other in dataset.variables.values() for key in ("bounds", "climatology")
    }
    role = "auxiliary" if name in dataset.coords or name in bounds else None
    if role and array.ndim == 1 and _is_time(array):
        # A reference time runs along the same dimension as the time itself.
        own_axis = dataset.coords.get(array.dims[0])
        role = "times" if array.dims == (name,) or own_axis is None or not _is_time(own_axis) else role
    chunks = array.encoding.get("chunksizes") or array.encoding.get("chunks")
    values = Stored.whole(partial(_fetch, path, array.variable), array.shape, array.dtype, chunks)
    dims = tuple(map(str, array.dims))
    return Variable((values,), dims, role=role, coordinates=_positions(array)).with_attributes(array.attrs)


def _is_time(array: xr.DataArray) -> bool:
    marks = array.attrs
    is_marked = " since " in str(marks.get("units")) or marks.get("axis") == "T"
    return is_marked or marks.get("standard_name") == "time" or bool(TIME_NAME.fullmatch(str(array.name)))


def _positions(array: xr.DataArray) -> tuple[str, ...]:
    """The coordinates of a curved grid or of scattered points: those whose dimensions have no axis values."""
    found = {
        str(name): coordinate.dims
        for name, coordinate in array.coords.items()
        if coordinate.dtype.kind == "f" and not _is_time(coordinate) and 0 < coordinate.ndim == array.ndim - 1
        if coordinate.ndim > 1 or coordinate.dims[0] not in array.coords
    }
    return tuple(found) if len(set(found.values())) == 1 else ()


def _fetch(path: Path, array: Any, key: Key) -> np.ndarray:
    with blaming(path):
        block = np.asarray(array[key])
    if block.dtype.kind == "f" and block.itemsize >= 4 and (missing := block == _NEVER_WRITTEN).any():
        return np.where(missing, np.nan, block)
    return block

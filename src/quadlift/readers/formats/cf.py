"""NetCDF and Zarr, through xarray."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from quadlift.errors import FileError
from quadlift.readers.contents import Contents, Variable
from quadlift.readers.failures import blaming
from quadlift.readers.formats.numpy_files import PICKLED
from quadlift.readers.formats.packing import Packing
from quadlift.readers.formats.trees import contents_of
from quadlift.readers.naming import TIME_NAME
from quadlift.readers.stored import Key, Stored


def open_netcdf(path: Path) -> Contents:
    from netCDF4 import default_fillvals

    # Bytes have no value to spare, so their default does not mark a gap.
    fills = {code: fill for code, fill in default_fillvals.items() if code[1:] != "1"}
    return _through_xarray(path, fills, engine="netcdf4", auto_complex=True)


def open_zarr(path: Path) -> Contents:
    import zarr

    root = zarr.open(path.resolve(), mode="r")
    nodes = {"states": root} if isinstance(root, zarr.Array) else dict(root.members(max_depth=None))
    arrays = {name: node for name, node in sorted(nodes.items()) if isinstance(node, zarr.Array)}
    for name, array in arrays.items():
        if "pickle" in str((array.filters, array.compressors, array.serializer)).lower():
            raise FileError(f"{path}: {name} holds {PICKLED}.")
    if isinstance(root, zarr.Group) and any(map(_has_dimension_names, arrays.values())):
        return _through_xarray(path, {}, engine="zarr", consolidated=False)
    tree = {}
    for name, array in arrays.items():
        values = _stored(path, array, Packing.of(array.dtype, dict(array.attrs)), array.chunks)
        tree[name] = Variable((values,)).with_attributes(array.attrs)
    return contents_of(tree)


def _has_dimension_names(array: Any) -> bool:
    """xarray opens only those stores."""
    return "_ARRAY_DIMENSIONS" in array.attrs or bool(getattr(array.metadata, "dimension_names", None))


def _through_xarray(path: Path, fills: dict[str, Any], **backend: Any) -> Contents:
    # Times stay numbers, so that their unit and calendar are kept.
    groups = xr.open_groups(
        path.resolve(),
        decode_times=False,
        decode_timedelta=False,
        mask_and_scale=False,
        cache=False,
        **backend,
    )
    tree: dict[str, Any] = {}
    for location, dataset in groups.items():
        group = tree
        for part in filter(None, location.split("/")):
            group = group.setdefault(part, {})
        group |= {str(name): _variable(path, dataset, str(name), fills) for name in dataset.variables}
        dataset.close()  # xarray opens the file again whenever values are asked for
    return contents_of(tree)


def _variable(path: Path, dataset: xr.Dataset, name: str, fills: dict[str, Any]) -> Variable:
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
    attributes = dict(array.attrs)
    if role:  # longitudes often run past their stated range
        attributes = {key: value for key, value in attributes.items() if not key.startswith("valid_")}
    # Zarr's default for chunks that were not written, which xarray passes on.
    if path.suffix.lower() == ".zarr" and attributes.get("_FillValue") == 0:
        del attributes["_FillValue"]
    packing = Packing.of(array.dtype, attributes, fills.get(array.dtype.str[1:]))
    values = _stored(path, array.variable, packing, chunks)
    dims = tuple(map(str, array.dims))
    return Variable((values,), dims, role=role, coordinates=_positions(array)).with_attributes(array.attrs)


def _is_time(array: xr.DataArray) -> bool:
    marks = array.attrs
    is_marked = (
        any(word in str(marks.get("units")) for word in (" since ", " as %Y")) or marks.get("axis") == "T"
    )
    return is_marked or marks.get("standard_name") == "time" or bool(TIME_NAME.fullmatch(str(array.name)))


def _positions(array: xr.DataArray) -> tuple[str, ...]:
    """The coordinates of a curved grid or of scattered points: those whose dimensions have no axis values."""
    found = {
        str(name): coordinate.dims
        for name, coordinate in array.coords.items()
        if Packing.of(coordinate.dtype, coordinate.attrs).dtype.kind == "f"
        and not _is_time(coordinate)
        and 0 < coordinate.ndim == array.ndim - 1
        if coordinate.ndim > 1 or coordinate.dims[0] not in array.coords
    }
    return tuple(found) if len(set(found.values())) == 1 else ()


def _stored(path: Path, array: Any, packing: Packing, chunks: Any) -> Stored:
    return Stored.whole(partial(_fetch, path, array, packing), array.shape, packing.dtype, chunks)


def _fetch(path: Path, array: Any, packing: Packing, key: Key) -> np.ndarray:
    with blaming(path):
        return packing.unpack(np.asarray(array[key]))

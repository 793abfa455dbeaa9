"""HDF5, through h5py."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from quadlift.readers.contents import Contents, Variable
from quadlift.readers.failures import blaming
from quadlift.readers.formats.numpy_files import members
from quadlift.readers.formats.packing import Packing
from quadlift.readers.formats.trees import contents_of
from quadlift.readers.stored import Key, Stored

_COMPLEX_PARTS = ("real", "imag")
_OTHER_SCALES = ("scale", "scalefactor", "scale factor", "scaling_factor", "gain", "slope")


def open_hdf5(path: Path) -> Contents:
    with h5py.File(path, "r") as file:
        tree = _group(file, ())
        linked = file.visititems_links(lambda name, link: _lies_elsewhere(file, name, link) or None)
    return replace(contents_of(tree), is_whole=not linked)


def stored(dataset: h5py.Dataset) -> Stored:
    dtype = dataset.dtype
    if dtype.names == _COMPLEX_PARTS:
        dtype = np.result_type(dtype["real"], np.complex64)
    packing = Packing.of(dtype, dataset.attrs)
    fetch = partial(_fetch, Path(dataset.file.filename).resolve(), dataset.name, packing)
    return Stored.whole(fetch, dataset.shape, packing.dtype, dataset.chunks)


def _group(group: h5py.Group, ancestors: tuple[h5py.Group, ...]) -> dict[str, Any]:
    # Time steps and parameters are often kept as attributes.
    tree: dict[str, Any] = {
        name: np.asarray(value)
        for name, value in group.attrs.items()
        if np.asarray(value).dtype.kind in "iuf"
    }
    for name, member in group.items():
        if isinstance(member, h5py.Dataset):
            tree[name] = _dataset(member)
        elif isinstance(member, h5py.Group) and member not in (*ancestors, group):  # links can form loops
            tree[name] = _group(member, (*ancestors, group))
    return tree


def _dataset(dataset: h5py.Dataset) -> Any:
    if dataset.shape is None:
        return "empty"
    if dataset.dtype.names not in (None, _COMPLEX_PARTS):
        return members(dataset[...])
    labels = tuple(dim.label for dim in dataset.dims)
    variable = Variable((stored(dataset),), dims=labels if labels and all(labels) else None)
    scale = next((key for key in dataset.attrs if key.lower() in _OTHER_SCALES), None)
    if scale and variable.runs[0].dtype.kind in "iu" and np.any(dataset.attrs[scale] != 1):
        fault = (
            f"{dataset.name} holds whole numbers with an attribute {scale!r}, whose meaning is not standard. "
            "Unpack them, or give scale_factor and add_offset for value = stored * scale_factor + add_offset."
        )
        variable = replace(variable, fault=fault)
    return variable.with_attributes(dataset.attrs)


def _lies_elsewhere(file: h5py.File, name: str, link: Any) -> bool:
    if isinstance(link, h5py.ExternalLink):
        return True
    member = file.get(name)
    return isinstance(member, h5py.Dataset) and bool(member.is_virtual or member.external)


def _fetch(path: Path, name: str, packing: Packing, key: Key) -> np.ndarray:
    with blaming(path), h5py.File(path, "r") as file:
        block = np.asarray(file[name][key])
    return block["real"] + 1j * block["imag"] if block.dtype.names else packing.unpack(block)

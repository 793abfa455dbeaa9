"""NumPy's .npy and .npz. Arrays of Python objects are pickles, and are never loaded."""

import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from quadlift.errors import FileError
from quadlift.readers.contents import NOTE, Contents, annotated
from quadlift.readers.failures import blaming
from quadlift.readers.formats.trees import contents_of
from quadlift.readers.stored import Key, Stored

PICKLED = "pickled Python objects, which are never loaded: save plain numeric arrays"


def open_npy(path: Path) -> Contents:
    with path.open("rb") as file:
        if _is_pickled(file):
            raise FileError(f"{path} holds {PICKLED}.")
    mapped = np.load(path, mmap_mode="r")
    if mapped.dtype.names:
        return replace(
            contents_of(members(np.array(mapped))), columns=mapped.dtype.names if mapped.ndim == 1 else ()
        )
    order = slice(None, None, -1 if np.isfortran(mapped) else 1)  # as saving a transposed array leaves it
    stored = Stored.whole(partial(_fetch, path.resolve()), mapped.shape[order], mapped.dtype)
    return contents_of({"states": stored.transpose(list(range(mapped.ndim))[order])})


def open_npz(path: Path) -> Contents:
    tree = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as stream:
                is_pickled = _is_pickled(stream)
                stream.seek(0)
                entry = (
                    PICKLED if is_pickled else members(np.lib.format.read_array(stream, allow_pickle=False))
                )
            tree[member.removesuffix(".npy")] = entry
    note = tree.pop(NOTE, "{}")
    return annotated(contents_of(tree), str(note))


def members(values: np.ndarray) -> Any:
    """A record array as the group of its columns; any other array as it is."""
    return {name: values[name] for name in values.dtype.names} if values.dtype.names else values


def _is_pickled(stream: Any) -> bool:
    first = np.lib.format.read_magic(stream) == (1, 0)
    header = np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
    return header(stream)[2].hasobject


def _fetch(path: Path, key: Key) -> np.ndarray:
    # Mapped afresh each time: pages of a mapping that is kept stay in the process's memory.
    with blaming(path):
        mapped = np.load(path, mmap_mode="r")
    return np.array((mapped.T if np.isfortran(mapped) else mapped)[key])

"""Forecasts as MATLAB files: the usual version where they fit in memory, and v7.3, streamed, where not."""

import re
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from quadlift.readers.contents import NOTE
from quadlift.writers.arrays import fill
from quadlift.writers.entries import Entry, as_note, entries_of
from quadlift.writers.results import Results

ASSEMBLED_BYTES = 2**28
_HEADER = (
    b"MATLAB 7.3 MAT-file, written by quadlift, HDF5 schema 1.00 .".ljust(116) + bytes(8) + b"\x00\x02IM"
)
_COMPLEX = np.dtype([("real", "<f8"), ("imag", "<f8")])


def write_matlab(results: Results, path: Path) -> None:
    entries = entries_of(results, _identifier)
    if sum(prod(entry.shape) * entry.dtype.itemsize for entry in entries) > ASSEMBLED_BYTES:
        _write_v73(results, entries, path)
        return
    from scipy.io import savemat

    arrays = {entry.name: np.empty(entry.shape, entry.dtype) for entry in entries}
    fill(arrays, entries, results)
    savemat(str(path), arrays | {NOTE: as_note(entries)}, appendmat=False, oned_as="column")


def _write_v73(results: Results, entries: list[Entry], path: Path) -> None:
    import h5py

    numeric = [entry for entry in entries if entry.dtype.kind != "U"]
    texts = {entry.name: np.asarray(entry.values).tolist() for entry in entries if entry.dtype.kind == "U"}
    # No chunk cache: on a full disk it cannot be flushed, and HDF5 then crashes at the next file.
    with h5py.File(path, "w", userblock_size=512, track_order=True, rdcc_nbytes=0) as file:
        for name, lines in (texts | {NOTE: [as_note(entries)]}).items():
            codes = np.array(lines).view("<u4").reshape(len(lines), -1)
            file[name] = np.where(codes, codes, ord(" ")).astype("<u2").T
            file[name].attrs.update(MATLAB_class=np.bytes_("char"), MATLAB_int_decode=np.int32(2))
        fill({entry.name: _Reversed(file, entry) for entry in numeric}, numeric, results)
    with path.open("r+b") as raw:
        raw.write(_HEADER)


class _Reversed:
    """A MATLAB array in an HDF5 file, where it has at least two axes and they come in reverse order."""

    def __init__(self, file: Any, entry: Entry) -> None:
        shape = (*entry.shape, 1)[: max(len(entry.shape), 2)]
        # Chunks of whole snapshots, so that writing some rows does not touch the whole file.
        rows = min(max(2**16 // prod(shape[1:]), 1), shape[0])
        dtype = _COMPLEX if entry.dtype.kind == "c" else np.dtype("<f8")
        self._dataset = file.create_dataset(entry.name, shape[::-1], dtype, chunks=(*shape[:0:-1], rows))
        self._dataset.attrs["MATLAB_class"] = np.bytes_("double")

    def __setitem__(self, rows: slice, values: np.ndarray) -> None:
        dtype = self._dataset.dtype
        block = np.ascontiguousarray(np.atleast_2d(values.T), complex if dtype.names else float)
        self._dataset[..., rows] = block.view(dtype)


def _identifier(name: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_]", "_", name)
    return (name if name[:1].isalpha() else f"x{name}")[:58]  # MATLAB allows 63, and a number may be added

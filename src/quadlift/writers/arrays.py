"""Forecasts as .npz, HDF5 and NetCDF files."""

import re
import zipfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from quadlift.readers.contents import NOTE
from quadlift.writers.entries import Entry, as_note, entries_of
from quadlift.writers.results import Results


def write_npz(results: Results, path: Path) -> None:
    entries = entries_of(results, _without_slashes, lone="states")
    first, *others = (entry for entry in entries if entry.field is not None)
    # A zip file takes one member at a time, so all fields but one wait in files beside it.
    spools = {entry: path.with_suffix(f".{number}") for number, entry in enumerate(others)}
    with zipfile.ZipFile(path, "w") as archive:
        with ExitStack() as stack:
            streams = {first: stack.enter_context(archive.open(f"{first.name}.npy", "w", force_zip64=True))}
            streams |= {entry: stack.enter_context(spool.open("wb")) for entry, spool in spools.items()}
            for entry, stream in streams.items():
                header = {"descr": entry.dtype.str, "fortran_order": False, "shape": entry.shape}
                np.lib.format.write_array_header_1_0(stream, header)
            for _, states in results.blocks:
                for entry, stream in streams.items():
                    stream.write(np.ascontiguousarray(states[str(entry.field)], entry.dtype).data.cast("B"))
        for entry, spool in spools.items():
            archive.write(spool, f"{entry.name}.npy")
        whole = {entry.name: entry.values for entry in entries if entry.values is not None}
        for name, values in (whole | {NOTE: np.array(as_note(entries))}).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as stream:
                np.save(stream, values, allow_pickle=False)


def write_hdf5(results: Results, path: Path) -> None:
    import h5py

    entries = entries_of(results, _without_slashes)
    with h5py.File(path, "w", track_order=True) as file:
        for entry in entries:
            dtype = h5py.string_dtype() if entry.dtype.kind == "U" else entry.dtype
            dataset = file.create_dataset(entry.name, entry.shape, dtype)
            dataset.attrs.update(entry.attributes)
            for dim, label in zip(dataset.dims, entry.dims, strict=True):
                dim.label = label
        fill(file, entries, results)


def write_netcdf(results: Results, path: Path) -> None:
    import netCDF4

    entries = [entry for entry in entries_of(results, _netcdf_name, times="time") if entry.name != "dates"]
    with netCDF4.Dataset(path, "w", auto_complex=True) as file:
        lengths = {d: n for entry in entries for d, n in zip(entry.dims, entry.shape, strict=True)}
        for dim, length in lengths.items():
            file.createDimension(dim, length)
        for entry in entries:
            missing = np.nan if entry.field is not None and entry.dtype.kind == "f" else None
            dtype: Any = str if entry.dtype.kind == "U" else entry.dtype
            file.createVariable(entry.name, dtype, entry.dims, fill_value=missing).setncatts(entry.attributes)
        fill(file.variables, entries, results)


def fill(arrays: Mapping[str, Any], entries: list[Entry], results: Results) -> None:
    """Put the values into arrays that have been created, by name."""
    for entry in entries:
        if entry.values is not None:
            arrays[entry.name][:] = entry.values.astype(object) if entry.dtype.kind == "U" else entry.values
    for rows, states in results.blocks:
        for entry in entries:
            if entry.field is not None:
                arrays[entry.name][rows] = states[entry.field]


def _without_slashes(name: str) -> str:
    return re.sub(r"[/\\\0]|^\.|^$", "_", name)


def _netcdf_name(name: str) -> str:
    return re.sub(r"[/\0-\x1f\x7f]|^\W|\s$|^$", "_", name)

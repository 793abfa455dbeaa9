"""MATLAB files: up to v7 through SciPy, v7.3 through h5py. Shapes are the ones that MATLAB shows."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from quadlift.errors import FileError
from quadlift.readers.contents import NOTE, Contents, annotated, spread
from quadlift.readers.formats import modelica, simulink
from quadlift.readers.formats.trees import contents_of
from quadlift.readers.stored import Stored

_NUMERIC = re.compile(r"double|single|logical|u?int\d+")
_OBJECT = "a MATLAB object or sparse matrix: save it as a full numeric array"


def open_matlab(path: Path) -> Contents:
    with path.open("rb") as file:
        start = file.read(32)
    if start.startswith((b"# Created by Octave", b"# name:", b"Octave-1-", b"\x89HDF")):
        raise FileError(f"{path} is in a format of Octave's own. Write it again with: save -v7 {path.name}")
    if scipy.io.matlab.matfile_version(path)[0] < 2:
        saved = scipy.io.loadmat(path)
        if "Aclass" in saved:
            return modelica.open_results(path)
        note = "".join(saved.pop(NOTE, ["{}"]))
        tree = {name: _from_scipy(value) for name, value in saved.items() if not name.startswith("__")}
    else:
        import h5py

        with h5py.File(path, "r") as file:
            note = file[NOTE][...].tobytes().decode("utf-16-le") if NOTE in file else "{}"
            tree = {name: _from_h5py(node) for name, node in file.items() if name[0] != "#" and name != NOTE}
    return simulink.with_timed_matrices(annotated(contents_of(simulink.with_signals(tree)), note))


def _from_scipy(value: Any) -> Any:
    if type(value) is not np.ndarray:
        return _OBJECT
    if value.dtype.names:
        return [{name: _from_scipy(entry[name]) for name in value.dtype.names} for entry in value.ravel("F")]
    return _cell(value, _from_scipy) if value.dtype == object else value


def _from_h5py(node: Any) -> Any:
    from quadlift.readers.formats.hdf5 import stored

    kind = node.attrs.get("MATLAB_class", b"")
    kind = kind.decode() if isinstance(kind, bytes) else kind
    if "MATLAB_empty" in node.attrs:
        return "empty or not numeric"
    if kind == "char":
        return np.array([node[...].astype("<u2").tobytes().decode("utf-16-le", "replace")])
    if kind == "struct":
        # The fields of a struct array are lists of references without a class of their own.
        if any("MATLAB_class" in member.attrs for member in node.values()):
            return {name: _from_h5py(member) for name, member in node.items()}
        columns = [[_from_h5py(node.file[link]) for link in member[...].flat] for member in node.values()]
        return [dict(zip(node, entry, strict=True)) for entry in zip(*columns, strict=True)]
    if kind == "cell":
        return _cell(node[...].T, lambda link: _from_h5py(node.file[link]))
    if not _NUMERIC.fullmatch(kind) or "MATLAB_sparse" in node.attrs:
        return _OBJECT
    return stored(node).transpose(list(reversed(range(node.ndim))))


def _cell(cells: np.ndarray, convert: Callable[[Any], Any]) -> Any:
    """A list of runs; or, where each run has several entries such as {times, states}, one list for each."""
    if cells.size == 0:
        return "empty"
    rows = [[convert(cell) for cell in row] for row in cells.reshape(len(cells), -1)]
    columns = [list(column) for column in zip(*rows, strict=True)]
    everything = [entry for column in columns for entry in column]
    if _alike(everything) and (min(len(rows), len(columns)) == 1 or _form(everything[0]) != 1):
        return everything
    longer, shorter = (columns, rows) if len(rows) >= len(columns) else (rows, columns)
    lists = longer if all(map(_alike, longer)) else shorter
    return {str(number): entries for number, entries in enumerate(lists, 1)}


def _alike(entries: list[Any]) -> bool:
    return len({_form(entry) for entry in entries}) == 1


def _form(entry: Any) -> int | type:
    return spread(entry.shape) if isinstance(entry, np.ndarray | Stored) else type(entry)

"""Which files are meant, and which layer opens each."""

import glob
import os
from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from quadlift.atomic import PathLike
from quadlift.errors import FileError, OptionError
from quadlift.extras import require
from quadlift.readers.contents import Contents, Entries
from quadlift.readers.failures import blaming
from quadlift.readers.naming import in_order, numbers_in, without_numbers
from quadlift.readers.options import option
from quadlift.readers.steps import as_one_run, step_clock
from quadlift.readers.tables.points import columns_as_steps, rows_as_steps, tables_as_steps
from quadlift.readers.timing import time_candidates

Paths = PathLike | Iterable[PathLike]

_SNAPSHOTS = (".vtu", ".vts", ".vtr", ".vti", ".vtp", ".vtk", ".vtm", ".pvtu")
# module, function, optional library, suffixes; a layer is imported only when a file needs it
_LAYERS = (
    ("formats.numpy_files", "open_npy", None, (".npy",)),
    ("formats.numpy_files", "open_npz", None, (".npz",)),
    ("formats.matlab", "open_matlab", None, (".mat",)),
    ("formats.hdf5", "open_hdf5", None, (".h5", ".hdf5", ".hdf")),
    ("formats.cf", "open_netcdf", None, (".nc", ".nc4", ".cdf")),
    ("formats.cf", "open_zarr", "zarr", (".zarr",)),
    ("tables.text", "open_text", None, (".csv", ".tsv", ".txt", ".dat", ".out", ".lvm", ".tec", "")),
    ("tables.frames", "open_workbook", "openpyxl", (".xlsx", ".xlsm")),
    ("tables.frames", "open_workbook", "xlrd", (".xls",)),
    ("tables.frames", "open_parquet", "pyarrow", (".parquet", ".pq")),
    ("formats.meshes", "open_series", "pyvista", (".pvd", ".xdmf", ".xmf", ".foam", *_SNAPSHOTS)),
)


def open_files(paths: Paths, sheet: str | None = None) -> list[Contents]:
    """The contents of each file or sheet. Files of one snapshot each are joined into one series."""
    files = expand(paths)
    names = list(map(str, files))
    # A shell lists u_10 before u_2.
    series = files if numbers_in(names) is None else list(map(Path, in_order(names)))
    if all(path.suffix.lower() in _SNAPSHOTS for path in files):
        return [_as_series(_open(*series), files)]
    opened = {path: _sheets(_open(path), path, sheet) for path in files}
    with blaming(files[0]):
        steps = [contents for path in series for contents in opened[path]]
        if joined := tables_as_steps(steps) or _files_as_steps(steps):
            return [_as_series(joined, files)]
        return [_with_steps(contents) for path in files for contents in opened[path]]


def _open(path: Path, *more: Path) -> Any:
    for module, function, library, suffixes in _LAYERS:
        if path.suffix.lower() in suffixes and (path.suffix or not path.is_dir()):
            if library:
                require(path, library)
            with blaming(path):
                return getattr(import_module(f"quadlift.readers.{module}"), function)(path, *more)
    known = " ".join(suffix for *_, suffixes in _LAYERS for suffix in suffixes if suffix)
    advice = "Name files in it, or a pattern" if path.is_dir() else "Convert or rename it"
    raise FileError(f"{path} is of no format that quadlift reads. {advice}; the known suffixes are {known}.")


def _sheets(
    opened: Contents | dict[str, Contents | FileError], path: Path, sheet: str | None
) -> list[Contents]:
    """Of a workbook, the sheets that are named, or else those with times if they are numbered like runs."""
    if isinstance(opened, Contents):
        return [replace(opened, path=str(path))]
    if sheet is None:
        timed = [n for n, s in opened.items() if isinstance(s, FileError) or time_candidates(s, s.variables)]
        names = timed or list(opened)
    else:
        names = [sheet] if sheet in opened else [name.strip() for name in str(sheet).split(",")]
    if set(names) - set(opened) or (sheet is None and len(set(map(without_numbers, names))) > 1):
        raise OptionError(
            f"{path} has tables on the sheets {', '.join(opened)}. Choose one, as in "
            f"{option('sheet', next(iter(opened)))}, or several runs with commas between."
        )
    sheets = []
    for name in names:
        if isinstance(table := opened[name], FileError):
            raise table
        sheets.append(table)
    return sheets


def _files_as_steps(files: list[Contents]) -> Contents | None:
    steps: list[Entries] = [dict(contents.variables) for contents in files]
    if files[0].columns or not step_clock(steps):
        return None
    return Contents.of(as_one_run(steps))


def _with_steps(table: Contents) -> Contents:
    return (table.columns and (columns_as_steps(table) or rows_as_steps(table))) or table


def _as_series(contents: Contents, files: list[Path]) -> Contents:
    return replace(contents, path=f"{files[0]} and {len(files) - 1} more" if files[1:] else str(files[0]))


def expand(paths: Paths) -> list[Path]:
    files: list[Path] = []
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        name = os.path.expanduser(given)
        matches = [name] if os.path.exists(name) else in_order(glob.glob(name, recursive=True))
        if not matches:
            raise FileError(f"There is no file {given}. Check the name and the folder.")
        files += map(Path, matches)
    if not files:
        raise FileError("The list of files is empty. Name at least one.")
    return files

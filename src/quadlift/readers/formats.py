"""Which files are meant, and which layer opens each."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from quadlift.atomic import PathLike
from quadlift.errors import FileError, QuadliftError
from quadlift.readers.contents import Contents, natural_order

Paths = PathLike | Iterable[PathLike]

_SNAPSHOTS = (".vtu", ".vts", ".vtr", ".vti", ".vtp", ".vtk", ".vtm", ".pvtu")
# module, function, optional library, suffixes; a layer is imported only when a file needs it
_LAYERS = (
    ("numpy_files", "open_npy", None, (".npy",)),
    ("numpy_files", "open_npz", None, (".npz",)),
    ("matlab", "open_matlab", None, (".mat",)),
    ("hdf5", "open_hdf5", None, (".h5", ".hdf5", ".hdf")),
    ("cf", "open_netcdf", None, (".nc", ".nc4", ".cdf")),
    ("cf", "open_zarr", "zarr", (".zarr",)),
    ("table", "open_table", None, (".csv", ".tsv", ".txt", ".dat", ".out")),
    ("meshes", "open_series", "pyvista", (".pvd", ".xdmf", ".xmf", ".foam", *_SNAPSHOTS)),
)


def open_files(paths: Paths) -> list[Contents]:
    """The contents of each file; VTK files of one snapshot each are joined into one series."""
    files = expand(paths)
    if all(path.suffix.lower() in _SNAPSHOTS for path in files):
        return [_open(*files)]
    return [_open(path) for path in files]


def require(library: str, path: PathLike) -> None:
    if find_spec(library) is None:
        raise FileError(f"{path} needs the library {library}. Install it with: pip install {library}")


@contextmanager
def blaming(path: PathLike) -> Iterator[None]:
    """Name the file when a library fails on it; they raise all kinds of errors for damaged files."""
    try:
        yield
    except QuadliftError:
        raise
    except MemoryError as failure:
        raise FileError(
            f"{path} does not fit in memory. Save it as HDF5, which is read in parts."
        ) from failure
    except Exception as failure:
        raise FileError(
            f"Cannot read {path}: {str(failure).rstrip('.') or type(failure).__name__}. "
            "Check that it is readable, complete and of the format that its suffix names."
        ) from failure


def _open(path: Path, *more: Path) -> Contents:
    for module, function, library, suffixes in _LAYERS:
        if path.suffix.lower() in suffixes:
            if library:
                require(library, path)
            with blaming(path):
                contents = getattr(import_module(f"quadlift.readers.{module}"), function)(path, *more)
            return replace(contents, path=f"{path} and {len(more)} more" if more else str(path))
    known = " ".join(suffix for *_, suffixes in _LAYERS for suffix in suffixes)
    advice = "Name files in it, or a pattern" if path.is_dir() else "Convert or rename it"
    raise FileError(f"{path} is of no format that quadlift reads. {advice}; the known suffixes are {known}.")


def expand(paths: Paths) -> list[Path]:
    files: list[Path] = []
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        name = os.path.expanduser(given)
        matches = (
            [name] if os.path.exists(name) else sorted(glob.glob(name, recursive=True), key=natural_order)
        )
        if not matches:
            raise FileError(f"There is no file {given}. Check the name and the folder.")
        files += map(Path, matches)
    if not files:
        raise FileError("The list of files is empty. Name at least one.")
    return files

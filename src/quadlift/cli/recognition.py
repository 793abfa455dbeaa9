"""Tell a command's earlier result, which it may replace, from a file that may be someone's only data."""

import os
import re
import zipfile
from pathlib import Path


def is_model(path: Path) -> bool:
    return path.suffix.lower() == ".quadlift" or b'"quadlift model"' in head(path)


def is_page(path: Path) -> bool:
    return path.suffix.lower() in (".html", ".htm") or b"<title>quadlift report" in head(path)


def is_figure(path: Path) -> bool:
    return path.suffix.lower() in (".png", ".svg", ".pdf", ".gif")


def is_export(path: Path) -> bool:
    if path.suffix.lower() in (".onnx", ".fmu"):
        return True
    if path.suffix.lower() == ".c":
        from quadlift.exporting.files import is_generated

        return is_generated(path)
    names = _names_in(path)
    return {"A", "H", "equation"} <= names or {"A", "C", "latent", "rate"} <= names


def is_forecast(path: Path) -> bool:
    from quadlift.readers.contents import NOTE

    if path.suffix.lower() == ".csv":
        # Every digit, and CRLF after each line but the last, as `write_csv` leaves it.
        is_exact = re.match(rb"time[^\n]*\r\n.*?[\d.]{17}", head(path), re.DOTALL)
        return bool(is_exact and re.fullmatch(rb"[^\r]\n", _last_two_bytes(path)))
    if path.suffix.lower() == ".pvd":
        return f' {NOTE}="'.encode() in head(path)
    return NOTE in _names_in(path)


def head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(2**20)


def _last_two_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(-2, os.SEEK_END)
        return file.read()


def _names_in(path: Path) -> set[str]:
    """Those of the arrays in a .npz, .mat, HDF5 or NetCDF file, and of their attributes."""
    from scipy.io.matlab import MatReadError, whosmat

    try:
        if path.suffix.lower() == ".npz":
            with zipfile.ZipFile(path) as archive:
                return {name.removesuffix(".npy") for name in archive.namelist()}
        if head(path).startswith(b"MATLAB 5"):
            return {name for name, *_ in whosmat(path)}
        import h5py

        with h5py.File(path) as file:
            return {*file, *(name for node in file.values() if node is not None for name in node.attrs)}
    except (OSError, ValueError, TypeError, MatReadError, zipfile.BadZipFile):
        return set()

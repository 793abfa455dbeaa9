"""The digits of an OpenFOAM field that VTK, which keeps single precision, rounds away."""

import gzip
import re
from contextlib import suppress
from pathlib import Path

import numpy as np

_FIELD = re.compile(rb"internalField\s+(?:uniform\s([^;]*);|nonuniform\s+List<\w+>\s*\d+\s*\()")
_SYMMETRIC_ORDER = [0, 3, 5, 1, 4, 2]  # VTK lists the diagonal first


def time_folders(case: Path) -> dict[float, Path]:
    folders = {}
    for folder in case.parent.iterdir():
        with suppress(ValueError):
            folders[float(folder.name)] = folder
    return folders


def in_full(rounded: np.ndarray, file: Path) -> np.ndarray:
    """The cell values in the file if they round to VTK's, which also knows macros and included files."""
    text = _bytes_in(file)
    if not (field := _FIELD.search(text)):
        return rounded
    with suppress(ValueError):
        if field[1] is None and re.search(rb"format\s+binary", text[: field.start()]):
            values = np.frombuffer(text, float, rounded.size, field.end())
        else:
            listed = field[1] or text[field.end() : text.index(b";", field.end())]
            values = np.array(listed.translate(bytes.maketrans(b"()", b"  ")).split(), float)
        values = np.broadcast_to(values.reshape(-1, *rounded.shape[1:]), rounded.shape)
        values = values[:, _SYMMETRIC_ORDER] if rounded.shape[1:] == (6,) else values
        if np.allclose(values, rounded, 1e-6, np.finfo(np.float32).tiny):
            return values
    return rounded


def _bytes_in(file: Path) -> bytes:
    if file.is_file():
        return file.read_bytes()
    zipped = file.with_name(f"{file.name}.gz")  # with writeCompression on
    return gzip.decompress(zipped.read_bytes()) if zipped.is_file() else b""

"""The model file: versioned JSON plus named arrays. docs/model-format.md describes it."""

from typing import Any, TypeVar

from quadlift import parts
from quadlift.atomic import PathLike
from quadlift.errors import FileError

FORMAT, VERSION = "quadlift model", 1

T = TypeVar("T")


def write(model: Any, path: PathLike) -> None:
    parts.write(path, model, {"format": FORMAT, "version": VERSION})


def read(kind: type[T], path: PathLike) -> T:
    try:
        header = parts.read_header(path)
        if header.get("format") != FORMAT or not isinstance(header.get("version"), int):
            raise ValueError("its header names no model format")
        if header["version"] <= VERSION:
            return parts.read(path, kind)
    except OSError as failure:
        raise FileError(f"Cannot open {path}: {failure.strerror}. Check the path.") from failure
    except ValueError as failure:
        raise FileError(
            f"{path} is damaged or is not a quadlift model: {failure}. Copy the file again, or refit."
        ) from failure
    raise FileError(
        f"{path} has model format {header['version']}, and this quadlift reads up to {VERSION}. "
        "Upgrade quadlift."
    )

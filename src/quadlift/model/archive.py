"""The model file: versioned JSON plus named arrays. docs/model-format.md describes it."""

from functools import partial
from typing import Any, TypeVar

from quadlift import parts
from quadlift.atomic import PathLike
from quadlift.errors import FileError
from quadlift.model.migrations import VERSION, migrated
from quadlift.model.schema import SCHEMA

FORMAT = "quadlift model"

T = TypeVar("T")


def write(model: Any, path: PathLike) -> None:
    parts.write(path, model, {"format": FORMAT, "version": VERSION}, SCHEMA)


def read(kind: type[T], path: PathLike) -> T:
    try:
        header = parts.read_header(path)
        version = header.get("version")
        if header.get("format") != FORMAT or not isinstance(version, int) or version < 1:
            raise ValueError("its header names no model format")
        if version <= VERSION:
            return parts.read(path, kind, SCHEMA, partial(migrated, version=version))
    except OSError as failure:
        raise FileError(f"Cannot open {path}: {failure.strerror}. Check the path.") from failure
    except ValueError as failure:
        raise FileError(
            f"{path} is damaged or is not a quadlift model: {failure}. Copy the file again, or refit."
        ) from failure
    raise FileError(
        f"{path} has model format {version}, and this quadlift reads up to {VERSION}. Upgrade quadlift."
    )

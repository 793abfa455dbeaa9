"""What commands put out. A path that is unwritable, or holds an input, is refused before any work."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from quadlift.atomic import PathLike, check_writable
from quadlift.errors import FileError


def print_json(results: dict[str, Any]) -> None:
    print(json.dumps(results, indent=2, allow_nan=False))


def check_output(out: Path, sources: Iterable[PathLike]) -> None:
    """`sources` are the files and patterns that the command reads."""
    if is_among(out, sources):
        raise FileError(
            f"Cannot write {out}: this command reads from it. Choose another name for the output."
        )
    check_writable(out)


def is_among(out: Path, sources: Iterable[PathLike]) -> bool:
    from quadlift.readers.formats import expand as expand

    return out.exists() and any(_holds(path, out) for source in sources for path in expand(source))


def _holds(source: Path, out: Path) -> bool:
    if source.samefile(out) or source.resolve() in out.resolve().parents:
        return True
    # These only index other files, and XDMF keeps its values in a .h5 that a forecast could be named like.
    is_index = source.suffix.lower() in (".xdmf", ".xmf", ".pvd")
    return is_index and out.name.encode() in source.read_bytes()

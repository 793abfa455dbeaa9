"""What commands put out. A path that is unwritable, or holds an input or data, is refused before any work."""

import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from quadlift.atomic import PathLike, check_writable
from quadlift.cli.recognition import head
from quadlift.errors import FileError

Overwrite = Annotated[
    bool, Parameter(negative=(), help="Replace the output even if it is no earlier result of this command.")
]


def print_json(results: dict[str, Any]) -> None:
    print(json.dumps(results, indent=2, allow_nan=False))


def check_output(
    out: Path, sources: Iterable[PathLike], is_result: Callable[[Path], bool], overwrite: bool
) -> None:
    """`sources` are the files and patterns that the command reads, and `is_result` knows what it writes."""
    if is_among(out, sources):
        raise FileError(
            f"Cannot write {out}: this command reads from it. Choose another name for the output."
        )
    check_writable(out)
    if not overwrite and may_hold_data(out, is_result):
        raise FileError(
            f"Cannot write {out}: it is no earlier result of this command, so it may be your data. "
            "Choose another name for the output, or pass --overwrite."
        )


def may_hold_data(out: Path, is_result: Callable[[Path], bool]) -> bool:
    """Whether the file holds numbers, as text or in binary, that the command did not write."""
    try:
        return out.exists() and bool(re.search(rb"[\d\0]", head(out))) and not is_result(out)
    except OSError:
        return True


def is_among(out: Path, sources: Iterable[PathLike]) -> bool:
    from quadlift.readers.opening import expand

    return out.exists() and any(_holds(path, out) for source in sources for path in expand(source))


def _holds(source: Path, out: Path) -> bool:
    if source.samefile(out) or source.resolve() in out.resolve().parents:
        return True
    # These only index other files, and XDMF keeps its values in a .h5 that a forecast could be named like.
    is_index = source.suffix.lower() in (".xdmf", ".xmf", ".pvd")
    return is_index and out.name.encode() in source.read_bytes()

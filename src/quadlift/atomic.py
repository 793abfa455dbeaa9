"""Write files so that a failure, a full disk or Ctrl-C leaves what was there before."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from quadlift.errors import FileError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path to write to, which takes the place of `path` once the block succeeds."""
    with _scratch_beside(path) as (scratch, target):
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)


def check_writable(path: PathLike) -> None:
    """Refuse now, before any long work, a path that `replacing` would refuse later."""
    with _scratch_beside(path) as (scratch, _):
        scratch.touch()


@contextmanager
def _scratch_beside(path: PathLike) -> Iterator[tuple[Path, Path]]:
    target = Path(path).resolve()
    try:
        if target.exists() and not target.is_file():
            raise FileError(f"Cannot write {path}: it is a folder or a device. Name a file.")
        with tempfile.TemporaryDirectory(prefix=".quadlift-", dir=target.parent) as folder:
            yield Path(folder, target.name), target
    except OSError as failure:
        raise FileError(
            f"Cannot write {path}: {failure.strerror or failure}. "
            "Choose a folder that exists, is writable and has free space."
        ) from failure

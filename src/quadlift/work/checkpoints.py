"""Finished results on disk, under a key for what they were computed from."""

import functools
import hashlib
import os
import shutil
import sys
import time
import warnings
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from quadlift import atomic, parts
from quadlift.errors import FileError

# By default a result is kept only if computing it again would take much longer than writing it.
_WORTH_SECONDS = 1.0
_WORTH_BYTES_PER_SECOND = 1e8
_STALE_SECONDS = 14 * 86400
_SUFFIX = ".checkpoint"

_unsaved: weakref.WeakKeyDictionary[Any, "Checkpoints"] = weakref.WeakKeyDictionary()


class Checkpoints:
    """`folder` None is the user's cache folder; a named one keeps every result, however cheap."""

    def __init__(self, folder: atomic.PathLike | None) -> None:
        self._named = folder is not None
        self._folder = _cache_folder() if folder is None else Path(folder)
        self._used: set[Path] = set()
        self.is_held = False  # for a result that is not saved yet
        self._saving_failed = False
        if self._named:
            self._make_folder()
            atomic.check_writable(self._path(""))

    def load(self, key: str, annotation: Any) -> Any:
        """The result saved under `key`, or None if there is none or it is damaged."""
        path = self._path(key)
        self._used.add(path)
        try:
            return parts.read(path, annotation)
        except (OSError, ValueError):
            return None

    def save(self, key: str, result: Any, seconds: float) -> None:
        """Keep a result that took `seconds` to compute. The work goes on if that fails."""
        if not self._named:
            size = sum(array.nbytes for array in parts.pack(result)[1].values())
            if seconds < max(_WORTH_SECONDS, size / _WORTH_BYTES_PER_SECOND):
                return
        try:
            self._make_folder()
            parts.write(self._path(key), result, {})
        except FileError as failure:
            warnings.warn(f"This work cannot resume if it is interrupted. {failure}", stacklevel=1)

    def hold_for(self, result: Any) -> None:
        """Keep the checkpoints until `result` is saved, or is let go of by a program that has not failed."""
        self.is_held, _unsaved[result] = True, self
        weakref.finalize(result, self._let_go, os.getpid())

    def _let_go(self, owner: int) -> None:
        has_failed = self._saving_failed or hasattr(sys, "last_value") or sys.exception()
        if self.is_held and owner == os.getpid() and not has_failed:
            self.clear()

    def clear(self) -> None:
        """Remove what this work used and, in the cache folder, what others abandoned long ago."""
        self.is_held = False
        for path in self._used:
            with suppress(OSError):
                path.unlink()
        if self._named:
            return
        with suppress(OSError):
            for path in self._folder.iterdir():
                if time.time() - path.stat().st_mtime > _STALE_SECONDS:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()

    def _path(self, key: str) -> Path:
        return self._folder / (hashlib.sha256(f"{_code_mark()} {key}".encode()).hexdigest()[:40] + _SUFFIX)

    def _make_folder(self) -> None:
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as failure:
            raise FileError(
                f"Cannot keep checkpoints in {self._folder}: {failure.strerror}. Name a writable folder."
            ) from failure


@contextmanager
def saving(result: Any) -> Iterator[None]:
    """Wrap the saving of a result, after which the checkpoints that were held for it can go."""
    held = _unsaved.get(result)
    if held:
        held._saving_failed = True
    yield
    if held and held.is_held:
        held.clear()


def _cache_folder() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("quadlift") / "checkpoints"


@functools.cache
def _code_mark() -> str:
    """Changes with the library's source, so that no other version's results are taken up."""
    digest = hashlib.sha256()
    for path in sorted(Path(parts.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()

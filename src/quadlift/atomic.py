"""Write files so that a failure, a full disk, Ctrl-C or SIGTERM leaves what was there, and nothing else."""

import os
import shutil
import signal
import threading
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from quadlift.errors import FileError, OptionError

PathLike = str | os.PathLike[str]

_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_scratch_owners: dict[Path, int] = {}  # by process, as a forked child must leave its parent's alone


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path to write to, which takes the place of `path` once the block succeeds."""
    with _scratch_beside(path) as (scratch, target):
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        copy_permissions(target, scratch)
        scratch.replace(target)


def check_writable(path: PathLike) -> None:
    """Refuse now, before any long work, a path that `replacing` would refuse later."""
    with _scratch_beside(path) as (scratch, _):
        scratch.touch()


def checked_suffix(path: PathLike, known: Collection[str]) -> str:
    """The suffix in lower case, which says what to write."""
    if (suffix := Path(path).suffix.lower()) not in known:
        raise OptionError(f"Cannot write {path}: its suffix must be one of {' '.join(known)}.")
    return suffix


def copy_permissions(old: Path, new: Path) -> None:
    """The mode and access lists of `old`, if it exists, and its group and owner as far as this user may."""
    if not old.exists():
        return
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(new, -1, old.stat().st_gid)
            os.chown(new, old.stat().st_uid, -1)
    with suppress(PermissionError):  # some file systems have no permissions to set
        shutil.copystat(old, new)
        os.utime(new)


@contextmanager
def _scratch_beside(path: PathLike) -> Iterator[tuple[Path, Path]]:
    target = Path(path).resolve()
    folder = target.parent / f".quadlift-{os.urandom(6).hex()}"
    try:
        if target.exists() and not target.is_file():
            raise FileError(f"Cannot write {path}: it is a folder or a device. Name a file.")
        if target.exists() and not os.access(target, os.W_OK):
            raise FileError(f"Cannot write {path}: it is read-only. Make it writable, or name another file.")
        with _removed_in_any_case(folder):
            folder.mkdir(0o700)
            yield folder / target.name, target
    except OSError as failure:
        raise FileError(
            f"Cannot write {path}: {failure.strerror or failure}. "
            "Choose a folder that exists, is writable and has free space."
        ) from failure


@contextmanager
def _removed_in_any_case(folder: Path) -> Iterator[None]:
    """Signals that end Python without unwinding are caught meanwhile, unless the program handles them."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in _ENDING_SIGNALS:
                if signal.getsignal(number) == signal.SIG_DFL:
                    stack.callback(signal.signal, number, signal.signal(number, _tidy_and_end))
        _scratch_owners[folder] = os.getpid()
        stack.callback(_scratch_owners.pop, folder)
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield


def _tidy_and_end(number: int, _: object) -> None:
    for folder, owner in list(_scratch_owners.items()):
        if owner == os.getpid():
            shutil.rmtree(folder, ignore_errors=True)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # the first process of a container survives its own signals

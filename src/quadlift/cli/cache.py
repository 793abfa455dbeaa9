"""Keep JAX's compiled code between commands, as compiling is much of training a network."""

import os
import time
import warnings
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

_KEPT_SECONDS = 14 * 86400


def keep_compiled_code() -> None:
    """Call before JAX is imported. A cache that the user has set up for JAX is left to them."""
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    folder = user_cache_path("quadlift") / "jax"
    with suppress(OSError):  # a read-only home only costs time
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if _is_private(folder):
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
            os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
            # JAX compiles afresh where an entry is damaged or the disk is full.
            warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
            for entry in os.scandir(folder):
                if time.time() - entry.stat().st_mtime > _KEPT_SECONDS:
                    os.unlink(entry)


def _is_private(folder: Path) -> bool:
    """The entries are machine code, so nobody else may be able to write them."""
    status = folder.stat()
    return os.name != "posix" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)

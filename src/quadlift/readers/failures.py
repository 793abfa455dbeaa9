"""Turn whatever a library raises about a file into a refusal that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager

from quadlift.atomic import PathLike
from quadlift.errors import FileError, QuadliftError


@contextmanager
def blaming(path: PathLike) -> Iterator[None]:
    """Name the file when a library fails on it; they raise all kinds of errors for damaged files."""
    try:
        yield
    except QuadliftError:
        raise
    except MemoryError as failure:
        raise FileError(
            f"{path} does not fit in memory. Save it as HDF5, which is read in parts."
        ) from failure
    except Exception as failure:
        raise FileError(
            f"Cannot read {path}: {str(failure).rstrip('.') or type(failure).__name__}. "
            "Check that it is readable, complete and of the format that its suffix names."
        ) from failure

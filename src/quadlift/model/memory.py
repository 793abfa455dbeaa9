"""Refuse a result that does not fit in memory: before it is computed, where that can be foreseen."""

from collections.abc import Iterator
from contextlib import contextmanager

from quadlift.errors import OptionError

_SURELY_FREE = 2**28  # bytes


@contextmanager
def within_memory(rows: int, values: int) -> Iterator[None]:
    """Guard a block that makes `rows` rows of `values` numbers."""
    needed = 8 * rows * values
    try:
        if needed >= _SURELY_FREE:
            import psutil

            # Putting the values in the user's form may copy them.
            if 2 * needed > (free := psutil.virtual_memory().available):
                raise MemoryError(f"{free / 2**30:.3g} GiB are free")
        yield
    except MemoryError as failure:
        raise OptionError(
            f"There is too little memory for {rows:,} rows of {values:,} values, which take "
            f"{needed / 2**30:.3g} GiB ({failure}). Ask for fewer times, for probes with `at`, or stream "
            "the forecast to a file with quadlift.write."
        ) from None

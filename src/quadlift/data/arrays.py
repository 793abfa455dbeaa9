"""One way to hold and read arrays, whether they are in memory or lazy (Dask, h5py, Zarr, memmap)."""

import sys
import threading
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from quadlift.errors import DataError

Rows = slice | np.ndarray

WHOLE = slice(None)

_IN_MEMORY = ("jax", "jaxlib", "pandas")
_NETCDF_LOCK = threading.Lock()  # its C library crashes when two threads are in it


def numeric(values: Any, what: str) -> np.ndarray:
    """A NumPy array of numbers in their own type, with NaN for what is masked. Not always a copy."""
    try:
        has_masks = isinstance(values, list | tuple) and any(isinstance(v, np.ma.MaskedArray) for v in values)
        array = np.ma.stack(values) if has_masks else np.asanyarray(values)
        if array.dtype == object:
            array = array.astype(np.float64)
    except (TypeError, ValueError) as failure:
        raise DataError(f"{what} must be a rectangular array of numbers: {failure}") from failure
    _check_numbers(array.dtype, what)
    if np.ma.is_masked(array):
        return np.ma.filled(array.astype(np.result_type(array.dtype, np.float32)), np.nan)
    return np.asarray(array)


def held(values: Any, what: str) -> Any:
    """`values` untouched if they are lazy, else as a NumPy array."""
    is_stored = hasattr(values, "shape") and isinstance(getattr(values, "dtype", None), np.dtype)
    if not is_stored or not is_lazy(values) or _library(values) in _IN_MEMORY:
        return numeric(values, what)
    _check_numbers(values.dtype, what)
    if np.isnan(values.shape).any():
        raise DataError(f"{what} has unknown shape {values.shape}. Call compute_chunk_sizes() on it first.")
    return values


def is_lazy(array: Any) -> bool:
    return isinstance(array, np.memmap) or not isinstance(array, np.ndarray | np.generic)


def is_persisted(array: Any) -> bool:
    """Whether this is a Dask array whose chunks live on a cluster."""
    distributed = sys.modules.get("distributed")
    return bool(distributed and hasattr(array, "dask") and distributed.futures_of(array))


def read(array: Any, rows: Rows, *rest: slice) -> np.ndarray:
    """`array[rows, *rest]` in memory. Stores are only ever asked for rising slices."""
    if isinstance(array, RowView):
        stored = _as_rows(array.rows[rows])
        if array.arrange is None:
            return read(array.array, stored, *rest)
        return array.arrange(read(array.array, stored))[(WHOLE, *rest)]
    if isinstance(array, np.ndarray) or (isinstance(rows, slice) and (rows.step or 1) > 0):
        with _NETCDF_LOCK if _library(array) == "netCDF4" else nullcontext():
            return _fetch(array[(rows, *rest)])
    wanted, order = np.unique(np.arange(array.shape[0])[rows], return_inverse=True)
    if hasattr(array, "dask"):
        return _fetch(array[(wanted, *rest)])[order]
    stretches = np.split(wanted, np.flatnonzero(np.diff(wanted) > 1) + 1)
    return np.concatenate([read(array, _as_rows(stretch), *rest) for stretch in stretches])[order]


def select(array: Any, rows: Rows) -> Any:
    """`array[rows]` without reading a lazy array."""
    if not is_lazy(array) or hasattr(array, "dask"):
        return array[rows]
    if isinstance(array, RowView):
        return replace(array, rows=array.rows[rows])
    return RowView(array, np.arange(array.shape[0])[rows])


class Arrangement(NamedTuple):
    """How to turn snapshots of one field into those of another: reorder the axes, then pick along each."""

    axes: tuple[int, ...]
    picks: tuple[slice | np.ndarray, ...]

    @property
    def changes_nothing(self) -> bool:
        return self.axes == tuple(sorted(self.axes)) and all(pick is WHOLE for pick in self.picks)

    def shape_from(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(len(np.arange(shape[axis])[pick]) for axis, pick in zip(*self, strict=True))

    def __call__(self, array: Any) -> Any:
        """Leading axes stay as they are."""
        lead = array.ndim - len(self.axes)
        array = array.transpose((*range(lead), *(lead + axis for axis in self.axes)))
        for axis, pick in enumerate(self.picks, lead):
            array = array[(WHOLE,) * axis + (pick,)]
        return array


def rearranged(array: Any, arrange: Arrangement) -> Any:
    """`arrange(array)` without reading a lazy array."""
    if arrange.changes_nothing:
        return array
    if not is_lazy(array) or hasattr(array, "dask"):
        return arrange(array)
    return RowView(array, np.arange(array.shape[0]), arrange)


@dataclass(frozen=True, eq=False)
class RowView:
    """Some rows of a store, perhaps rearranged, which the store would read at once if it were indexed."""

    array: Any
    rows: np.ndarray
    arrange: Arrangement | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        snapshot = self.array.shape[1:]
        return (len(self.rows), *(self.arrange.shape_from(snapshot) if self.arrange else snapshot))

    @property
    def dtype(self) -> np.dtype:
        return self.array.dtype

    @property
    def chunks(self) -> Any:
        return None if self.arrange else getattr(self.array, "chunks", None)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: Any) -> np.ndarray:
        rows, *rest = key if isinstance(key, tuple) else (key,)
        if isinstance(rows, int | np.integer):
            return read(self, np.array([rows]))[(0, *rest)]
        return read(self, rows)[(WHOLE, *rest)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


def _as_rows(indices: np.ndarray) -> Rows:
    """A slice where one will do, since stores read those fastest."""
    if len(indices) < 2:
        return slice(int(indices[0]), int(indices[0]) + 1) if len(indices) else slice(0, 0)
    steps = np.diff(indices)
    if steps[0] > 0 and (steps == steps[0]).all():
        return slice(int(indices[0]), int(indices[-1]) + 1, int(steps[0]))
    return indices


def _fetch(piece: Any) -> np.ndarray:
    if hasattr(piece, "dask") and not is_persisted(piece):
        # The caller is already one of many threads or workers.
        piece = piece.compute(scheduler="synchronous")
    elif hasattr(piece, "dask"):
        piece = piece.compute()
    return numeric(piece, "states")


def _library(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def _check_numbers(dtype: np.dtype, what: str) -> None:
    if dtype.kind not in "biufc":
        raise DataError(f"{what} must hold numbers, but its type is {dtype}. Leave out text and dates.")

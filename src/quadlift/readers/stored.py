"""An array that stays on disk, and can be sent to another process that sees the same disk."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

Key = tuple[slice | np.ndarray, ...]


@dataclass(frozen=True, eq=False)
class Stored:
    """A view of an array on disk: reordering its axes reads nothing, and indexing reads only that part.

    `fetch` must be picklable. It gets one entry for each stored axis: a rising slice or rising indices.
    """

    fetch: Callable[[Key], Any]
    stored_shape: tuple[int, ...]
    dtype: np.dtype
    axes: tuple[int, ...]  # the stored axes on show, in order
    fixed: tuple[tuple[int, int], ...] = ()  # the other stored axes, each with its one index
    stored_chunks: tuple[int, ...] | None = None

    @classmethod
    def whole(
        cls, fetch: Callable[[Key], Any], shape: tuple[int, ...], dtype: Any, chunks: Any = None
    ) -> "Stored":
        return cls(fetch, tuple(shape), np.dtype(dtype), tuple(range(len(shape))), (), chunks)

    @property
    def chunks(self) -> tuple[int, ...] | None:
        """The blocks that are read fastest, or None if those are whole rows."""
        if self.stored_chunks:
            return tuple(self.stored_chunks[axis] for axis in self.axes)
        if self.axes[0] == min(self.axes):
            return None
        return tuple(self.stored_shape[axis] if axis >= self.axes[0] else 1 for axis in self.axes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.stored_shape[axis] for axis in self.axes)

    @property
    def ndim(self) -> int:
        return len(self.axes)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[()], dtype)

    def __getitem__(self, key: Any) -> np.ndarray:
        wanted = dict(self.fixed) | dict(zip(self.axes, self._per_axis(key), strict=True))
        parts = [_rising(wanted[axis], length) for axis, length in enumerate(self.stored_shape)]
        block = np.asarray(self.fetch(tuple(read for read, _ in parts)))
        for axis in reversed(range(block.ndim)):
            if (order := parts[axis][1]) is not None:
                block = block.take(order, axis)
        kept = [axis for axis in self.axes if np.ndim(wanted[axis]) or isinstance(wanted[axis], slice)]
        return block.transpose([sorted(kept).index(axis) for axis in kept])

    def transpose(self, order: list[int]) -> "Stored":
        return replace(self, axes=tuple(self.axes[axis] for axis in order))

    def _per_axis(self, key: Any) -> list[Any]:
        given = list(key) if isinstance(key, tuple) else [key]
        gap = next((i for i, entry in enumerate(given) if entry is Ellipsis), len(given))
        before, after = given[:gap], given[gap + 1 :]
        return before + [slice(None)] * (self.ndim - len(before) - len(after)) + after


Array = np.ndarray | Stored


def axis_first(values: Array, axis: int) -> Array:
    return values.transpose([axis, *(other for other in range(values.ndim) if other != axis)])


def unstack(values: Array, axis: int) -> list[Array]:
    """The arrays along one axis, none of them read."""
    values = axis_first(values, axis)
    if isinstance(values, np.ndarray):
        return [values[i, ...] for i in range(len(values))]
    first, *rest = values.axes
    return [replace(values, axes=tuple(rest), fixed=(*values.fixed, (first, i))) for i in range(len(values))]


def _rising(index: Any, length: int) -> tuple[slice | np.ndarray, Any]:
    """What to read along an axis, and what then to take from that (None for all of it)."""
    if isinstance(index, slice) and (index.step or 1) > 0:
        return slice(*index.indices(length)), None
    if isinstance(index, slice):
        rising = range(length)[index][::-1]
        read = slice(rising.start, rising.stop, rising.step) if rising else slice(0, 0)
        return read, np.arange(len(rising))[::-1]
    if isinstance(index, int | np.integer):
        position = range(length)[index]
        return slice(position, position + 1), 0
    positions, order = np.unique(np.arange(length)[index], return_inverse=True)
    return (positions, order) if len(positions) else (slice(0, 0), None)

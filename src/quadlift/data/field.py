"""One named variable of the state: its shape, its missing cells and where its cells lie."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from quadlift.data.arrays import numeric
from quadlift.errors import DataError


@dataclass(frozen=True, eq=False)
class Field:
    """`shape` is that of one snapshot, and `mask` is True at cells that are always missing.

    `grid_axes` are the axes that run through space, and `coordinates` has their shape and then the
    number of space dimensions. Any other axis holds components, such as those of a velocity.
    """

    name: str
    shape: tuple[int, ...]
    is_complex: bool = False
    mask: np.ndarray | None = None
    unit: str | None = None
    dims: tuple[str, ...] = ()
    axes: tuple[np.ndarray | None, ...] = ()
    channel_names: tuple[str, ...] = ()
    coordinates: np.ndarray | None = None
    grid_axes: tuple[int, ...] | None = None
    axis_labels: tuple[tuple[str, ...], ...] = ()  # as `channel_names`, for each axis before the last

    @cached_property
    def cells(self) -> int:
        """How many cells are not masked."""
        return math.prod(self.shape) - (0 if self.mask is None else int(self.mask.sum()))

    @property
    def size(self) -> int:
        """How many entries of the flat vector the field takes."""
        return self.cells * (2 if self.is_complex else 1)

    def cell_names(self) -> list[str]:
        """A name for each unmasked cell."""
        if len(self.shape) == 1 and self.channel_names:
            names = list(self.channel_names)
        else:
            names = [f"{self.name}{list(cell) if self.cells > 1 else ''}" for cell in np.ndindex(self.shape)]
        return names if self.mask is None else [names[cell] for cell in np.flatnonzero(~self.mask)]

    def axis_names(self, axis: int) -> tuple[str, ...]:
        """The names of the cells along an axis, if they have any."""
        if axis == len(self.shape) - 1:
            return self.channel_names
        return self.axis_labels[axis] if self.axis_labels else ()

    def axis_values(self, axis: int) -> np.ndarray | None:
        """The positions of the cells along an axis, if one number places each."""
        if self.coordinates is not None and self._grid_axes == (axis,) and self.coordinates.shape[1] == 1:
            return self.coordinates[:, 0]
        return self.axes[axis] if self.axes else None

    def positions(self) -> np.ndarray:
        """(cells, d): from the coordinates, else the axes, else the indices. Components share a position."""
        grid = self._grid_axes
        if not grid:
            return np.zeros((self.cells, 1))
        index = self._indices()
        if self.coordinates is not None:
            return self.coordinates[tuple(index[axis] for axis in grid)]
        axes = self.axes or (None,) * len(self.shape)
        columns = [index[a] if (values := axes[a]) is None else values[index[a]] for a in grid]
        return np.stack(columns, axis=-1).astype(np.float64)

    def components(self) -> np.ndarray:
        """(cells,): which component each cell holds, counted from 0; all 0 for a scalar field."""
        others = [axis for axis in range(len(self.shape)) if axis not in self._grid_axes]
        if not others:
            return np.zeros(self.cells, np.intp)
        index = self._indices()
        return np.ravel_multi_index([index[a] for a in others], [self.shape[a] for a in others])

    @property
    def _grid_axes(self) -> tuple[int, ...]:
        return tuple(range(len(self.shape))) if self.grid_axes is None else self.grid_axes

    def _indices(self) -> tuple[np.ndarray, ...]:
        present = np.arange(self.cells) if self.mask is None else np.flatnonzero(~self.mask)
        return np.unravel_index(present, self.shape)


def placement(coordinates: Any, name: str, shape: tuple[int, ...]) -> dict[str, Any]:
    """The attributes of a field of this shape that the user's `coordinates` set."""
    what = f"coordinates of {name!r}"
    is_axes = isinstance(coordinates, tuple) or (
        isinstance(coordinates, list) and len(coordinates) <= len(shape) and np.ndim(coordinates[0]) == 1
    )
    if is_axes:
        axes = [_finite(axis, what) for axis in coordinates]
        grid = _find(tuple(axis.size for axis in axes), shape) if all(a.ndim == 1 for a in axes) else None
        if grid is None:
            raise _mismatch(what, f"axes of shapes {[axis.shape for axis in axes]}", shape)
        by_axis = dict(zip(grid, axes, strict=True))
        return {"axes": tuple(by_axis.get(axis) for axis in range(len(shape))), "grid_axes": grid}

    points = _finite(coordinates, what)
    given = points.shape
    if points.ndim == 1:
        points = points[:, None]
    if points.ndim == 2 and len(shape) > 1 and len(points) == math.prod(shape):
        points = points.reshape(*shape, -1)
    grid = _find(points.shape[:-1], shape)
    # More than a few columns means (d, points), or one coordinate on the whole grid.
    if grid is None or not 1 <= points.shape[-1] <= 4:
        raise _mismatch(what, f"shape {given}", shape)
    return {"coordinates": points, "grid_axes": grid}


def _find(grid: tuple[int, ...], shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """The axes of `shape` that `grid` covers; components may come before or after them."""
    for start in (0, len(shape) - len(grid)):
        covers = grid and start >= 0 and shape[start : start + len(grid)] == grid
        if covers and math.prod(shape) <= 16 * math.prod(grid):
            return tuple(range(start, start + len(grid)))
    return None


def _finite(values: Any, what: str) -> np.ndarray:
    array = numeric(values, what)
    if array.dtype.kind == "c" or not np.isfinite(array).all():
        raise DataError(f"The {what} must be real and finite. Give every cell a position, masked ones too.")
    return array.astype(np.float64)


def _mismatch(what: str, came: str, shape: tuple[int, ...]) -> DataError:
    expected = ", ".join(map(str, (*shape, "d")))
    return DataError(
        f"The {what} have {came}, but a snapshot has shape {shape}. Give positions of shape "
        f"({expected}) in d <= 4 dimensions, or a tuple of one 1D array for each axis."
    )

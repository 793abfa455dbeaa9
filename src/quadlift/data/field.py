"""One named variable of the state: its shape, its missing cells and where its cells lie."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np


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

    @property
    def grid(self) -> tuple[int, ...]:
        """The axes that run through space: all of them, unless coordinates say otherwise."""
        return tuple(range(len(self.shape))) if self.grid_axes is None else self.grid_axes

    def ticks(self, axis: int) -> np.ndarray:
        """The values along an axis, or else its indices."""
        values = self.axes[axis] if self.axes else None
        return np.arange(self.shape[axis]) if values is None else values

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
        if self.coordinates is not None and self.grid == (axis,) and self.coordinates.shape[1] == 1:
            return self.coordinates[:, 0]
        return self.axes[axis] if self.axes else None

    def positions(self) -> np.ndarray:
        """(cells, d): from the coordinates, else the axes, else the indices. Components share a position."""
        grid = self.grid
        if not grid:
            return np.zeros((self.cells, 1))
        index = self._indices()
        if self.coordinates is not None:
            return self.coordinates[tuple(index[axis] for axis in grid)]
        return np.stack([self.ticks(axis)[index[axis]] for axis in grid], axis=-1).astype(np.float64)

    def components(self) -> np.ndarray:
        """(cells,): which component each cell holds, counted from 0; all 0 for a scalar field."""
        others = [axis for axis in range(len(self.shape)) if axis not in self.grid]
        if not others:
            return np.zeros(self.cells, np.intp)
        index = self._indices()
        return np.ravel_multi_index([index[a] for a in others], [self.shape[a] for a in others])

    def _indices(self) -> tuple[np.ndarray, ...]:
        present = np.arange(self.cells) if self.mask is None else np.flatnonzero(~self.mask)
        return np.unravel_index(present, self.shape)

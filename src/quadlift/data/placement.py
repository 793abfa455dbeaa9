"""Check the user's coordinates against a field, and find which of its axes they cover."""

import math
from typing import Any

import numpy as np

from quadlift.data.arrays import numeric
from quadlift.errors import DataError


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

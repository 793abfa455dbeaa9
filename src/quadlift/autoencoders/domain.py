"""Where a field has values: its distinct points, scaled to [-1, 1], and the region around them."""

from functools import cached_property
from typing import Any

import numpy as np

from quadlift.data import Field


class Domain:
    """Entry i of the field's part of the flat vector is output `channel[i]` at `points[point[i]]`.

    The channels are the field's components, and after them the imaginary parts of a complex field.
    """

    def __init__(self, field: Field) -> None:
        self.field = field
        positions, component = field.positions(), field.components()
        grid = range(len(field.shape)) if field.grid_axes is None else field.grid_axes
        self.component_shape = tuple(size for axis, size in enumerate(field.shape) if axis not in grid)
        components = int(np.prod(self.component_shape))
        point = np.arange(len(positions))
        if components > 1:
            positions, point = np.unique(positions, axis=0, return_inverse=True)
        parts = 2 if field.is_complex else 1
        self.point = np.tile(point, parts)
        self.channel = np.concatenate([component + part * components for part in range(parts)])
        self.channels = parts * components

        self.dimension = positions.shape[1]
        self.low, self.high = positions.min(axis=0), positions.max(axis=0)
        half = (self.high - self.low) / 2
        # A plane mesh in space has one coordinate that varies by rounding alone, which must not be blown up.
        flat = half <= 1e-12 * np.maximum(abs(positions).max(axis=0), half.max())
        self._half_width = np.where(flat, half.max() or 1.0, half)
        self.points = self.normalise(positions)

    def normalise(self, positions: np.ndarray) -> np.ndarray:
        return (positions - (self.low + self.high) / 2) / self._half_width

    def covers(self, points: np.ndarray) -> np.ndarray:
        """Which normalised points lie within about a cell of the field's own: not outside, nor in a hole."""
        if self.field.mask is None and self.field.coordinates is None:
            return (abs(points) - self._box).max(axis=1) <= 0
        tree, reach = self._neighbourhoods
        distance, nearest = tree.query(points)
        return distance <= reach[nearest]

    @cached_property
    def _spacing(self) -> np.ndarray:
        """The widest step along each axis. It is the cell size on a grid, and near 0 for scattered points."""
        return np.array([np.diff(np.sort(column)).max(initial=0) for column in self.points.T]) + 1e-6

    @cached_property
    def _box(self) -> np.ndarray:
        return self.points.max(axis=0) + self._spacing

    @cached_property
    def _neighbourhoods(self) -> tuple[Any, np.ndarray]:
        from scipy.spatial import KDTree

        tree = KDTree(self.points)
        local = tree.query(self.points, [min(4 * self.dimension + 1, len(self.points))])[0][:, 0]
        # In thin cells all the nearest points lie across the cell, and say nothing of its length.
        least = max(np.quantile(local, 0.9), np.linalg.norm(self._spacing) / 2)
        return tree, np.maximum(local, least)

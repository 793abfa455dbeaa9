"""Which cell of a grid, a mesh or a cloud of points lies under each pixel."""

from importlib.util import find_spec

import numpy as np

from quadlift.data import Mesh

_POINT_PIXELS = 320
_SHEET_CELLS = (5, 6, 7, 8, 9, 22, 23, 28)  # VTK's triangles, polygons and quadrilaterals
_HIDDEN_DEPTH = 0.2  # of the picture's width: how far behind its neighbours a hidden point lies
# A pixel is blank if it lies further from its nearest point than this share of that point's neighbourhood.
_NEIGHBOURS, _REACH = 12, 0.7


def nearest(values: np.ndarray, most: int) -> tuple[np.ndarray, tuple[float, float]]:
    """For equal pixels along an axis with these values, the index under each, and their outer edges."""
    order = np.argsort(values, kind="stable")
    ordered = values[order].astype(float)
    steps = np.diff(ordered)
    count = min(len(values), most) if np.allclose(steps, steps[:1], 0.01, 0) else most
    centres = np.linspace(ordered[0], ordered[-1], count)
    half = (centres[-1] - centres[0]) / max(2 * count - 2, 1) or 0.5
    return order[(ordered[1:] - steps / 2).searchsorted(centres)], (centres[0] - half, centres[-1] + half)


def cover(
    points: np.ndarray, plane: list[int], mesh: Mesh | None, by_cell: bool
) -> tuple[np.ndarray, tuple[float, ...]]:
    """The point under each pixel (up, across) of the middle `plane`, -1 outside; and the plane's edges."""
    corners = points if mesh is None else mesh.points
    low, high = corners.min(axis=0), corners.max(axis=0)
    size = (high - low)[plane]
    counts = np.maximum(_POINT_PIXELS * size / size.max(), _POINT_PIXELS / 4).astype(int)
    across, up = (
        low[a] + (np.arange(n) + 0.5) / n * (high - low)[a] for a, n in zip(plane, counts, strict=True)
    )
    pixels = np.tile((low + high) / 2, (len(up) * len(across), 1))
    pixels[:, plane] = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)

    under = np.full(len(pixels), -1)
    if mesh is not None and mesh.cells is not None and find_spec("pyvista"):
        import pyvista as pv

        grid = pv.UnstructuredGrid(mesh.cells, mesh.cell_types, mesh.points)
        under = np.asarray(grid.find_containing_cell(pixels))
    if not by_cell or (under < 0).all():
        under = _nearest_points(points, pixels[:, : points.shape[1]], under >= 0)
    return under.reshape(len(up), len(across)), (low[plane[0]], high[plane[0]], low[plane[1]], high[plane[1]])


def is_surface(mesh: Mesh | None, grid_dimensions: int) -> bool:
    """Whether points in space are known to form a sheet, of which a slice would show only a line."""
    if mesh is None:
        return grid_dimensions == 2
    if mesh.cell_types is None:
        return 1 in (mesh.dimensions or ())
    return bool(np.isin(mesh.cell_types, _SHEET_CELLS).all())


def cover_from_above(
    points: np.ndarray, plane: list[int], depth: int
) -> tuple[np.ndarray, tuple[float, ...]]:
    """As `cover`, for a surface seen from high `depth`. Its near side hides its far side."""
    flat, height = points[:, plane], points[:, depth]
    size, count = np.ptp(flat, axis=0), max(1, int(np.sqrt(len(flat) / _NEIGHBOURS)))
    patch = ((flat - flat.min(axis=0)) / size * count).astype(int) @ [count + 1, 1]
    top = np.full(patch.max() + 1, -np.inf)
    np.maximum.at(top, patch, height)
    seen = np.flatnonzero(height >= top[patch] - _HIDDEN_DEPTH * size.min())
    under, extent = cover(flat[seen], [0, 1], None, False)
    return np.where(under < 0, -1, seen[under]), extent


def _nearest_points(points: np.ndarray, pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Where no pixel is known to be `inside`, the gaps between the points say which are."""
    from scipy.spatial import KDTree

    # Stretching the box to a cube evens out the cells of a long, thin domain.
    size = np.ptp(points, axis=0)
    size = np.where(size > 1e-6 * size.max(), size, np.inf)
    tree = KDTree(points / size, balanced_tree=False, compact_nodes=False)
    distance, under = tree.query(pixels / size)
    if not inside.any():
        used, places = np.unique(under, return_inverse=True)
        radius = tree.query(tree.data[used], [min(_NEIGHBOURS + 1, len(points))])[0][:, 0]
        # In thin cells all neighbours lie across the cell, so the mean spacing is a floor.
        spacing = len(points) ** (-1 / np.isfinite(size).sum())
        inside = distance <= np.maximum(_REACH * radius[places], spacing)
    return np.where(inside, under, -1)

"""Decide how a state is pictured: a few channels as lines, 1D as a space-time image, the rest as frames."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from quadlift.data import Field, Layout
from quadlift.data.units import unit_in
from quadlift.evaluation.scoring import channel_names
from quadlift.plots import raster
from quadlift.plots.style import with_unit

MOST_VIEWS = 6
_LINES_A_VIEW = 6
_PIXELS = 256
_MOST_COMPONENTS = 4  # an axis up to this long, with no positions, holds components and not space


@dataclass(frozen=True, eq=False)
class View:
    """`cells` index the flat state, and are -1 where a picture is blank.

    They are (lines,), each with one of the `labels`; or the (along,) pixels of a profile or the
    (up, across) pixels of a frame, whose axes have `labels` and the outer edges `extent`.
    """

    kind: Literal["lines", "profile", "frames"]
    name: str
    cells: np.ndarray
    labels: tuple[str, ...]
    extent: tuple[float, ...] = ()
    note: str = ""  # how three dimensions became two


class _Placement(NamedTuple):
    """As a View, where `pixels` count through one component's places in space."""

    pixels: np.ndarray
    labels: tuple[str, ...]
    extent: tuple[float, ...]
    note: str = ""


def views_of(layout: Layout) -> tuple[list[View], bool]:
    """The first few views, and whether they are all that there are."""
    views = list(islice(_all_views(layout), MOST_VIEWS + 1))
    return views[:MOST_VIEWS], len(views) <= MOST_VIEWS


def _all_views(layout: Layout) -> Iterator[View]:
    lines = []
    for field in layout.fields:
        if not (names := channel_names(field)):
            yield from _pictures(field, layout)
        units = [field.unit or unit_in(layout.column_units, name) for name in names]
        for part, first in _parts(field, layout):
            lines += [(with_unit(name + part, units[i]), first + i) for i, name in enumerate(names)]
    for first in range(0, len(lines), _LINES_A_VIEW):
        labels, cells = zip(*lines[first : first + _LINES_A_VIEW], strict=True)
        yield View("lines", ", ".join(labels), np.array(cells), labels)


def _parts(field: Field, layout: Layout) -> list[tuple[str, int]]:
    """What each real part adds to the field's name, and where it starts in the flat state."""
    first = layout.slices[field.name].start
    return [(", real", first), (", imaginary", first + field.cells)] if field.is_complex else [("", first)]


def _pictures(field: Field, layout: Layout) -> Iterator[View]:
    grid = _space_axes(field)
    present = np.ones(field.shape, bool) if field.mask is None else ~field.mask
    numbers = np.where(present, present.cumsum().reshape(field.shape) - 1, -1)
    numbers = np.moveaxis(numbers, grid, range(-len(grid), 0))
    pixels, labels, extent, note = _place(field, grid, layout)
    components = numbers.shape[: -len(grid)]
    for component in np.ndindex(components):
        cells = np.where(pixels < 0, -1, numbers[component].ravel()[pixels])
        name = f"{field.name}{list(component) if np.prod(components) > 1 else ''}"
        for part, first in _parts(field, layout):
            kind: Literal["profile", "frames"] = "profile" if cells.ndim == 1 else "frames"
            shifted = np.where(cells < 0, -1, first + cells)
            yield View(kind, with_unit(name + part, field.unit), shifted, labels, extent, note)


def _space_axes(field: Field) -> list[int]:
    if field.coordinates is not None:
        return list(field.grid_axes or range(field.coordinates.ndim - 1))
    axes = field.axes or (None,) * len(field.shape)
    long = [a for a in field.grid if field.shape[a] > (_MOST_COMPONENTS if axes[a] is None else 1)]
    return long or [int(np.argmax(field.shape))]


def _place(field: Field, grid: list[int], layout: Layout) -> _Placement:
    if field.coordinates is not None and np.ptp(points := _points(field), axis=0).any():
        return _place_points(field, points, layout)
    axes = field.axes or (None,) * len(field.shape)
    values = {a: field.ticks(a) for a in grid}
    default = ["x", "y", "z", "w"] if any(axes[a] is not None for a in grid) else []
    default += ["cell"] if len(grid) == 1 else [f"axis {a}" for a in grid]
    names = {a: field.dims[a] if field.dims else name for a, name in zip(grid, default, strict=False)}
    shown = sorted(sorted(grid, key=lambda a: -field.shape[a])[:2])
    if names[shown[-1]].lower().startswith(("x", "lon")):  # stored as (y, x)
        shown.reverse()

    is_strip = len(shown) == 2 and min(field.shape[a] for a in shown) <= _PIXELS // 4
    resampled = {a: raster.nearest(values[a], _PIXELS * (2 if is_strip else 1)) for a in shown}
    middle = {a: field.shape[a] // 2 for a in grid if a not in shown}
    index = middle | dict(zip(shown, np.meshgrid(*(resampled[a][0] for a in shown)), strict=True))
    return _Placement(
        np.asarray(np.ravel_multi_index([index[a] for a in grid], [field.shape[a] for a in grid])),
        tuple(with_unit(names[a], layout.axis_units.get(names[a])) for a in shown),
        tuple(edge for a in shown for edge in resampled[a][1]),
        _slice_note({names[a]: values[a][row] for a, row in middle.items()}),
    )


def _points(field: Field) -> np.ndarray:
    coordinates = np.asarray(field.coordinates)
    return coordinates.reshape(-1, coordinates.shape[-1])


def _place_points(field: Field, points: np.ndarray, layout: Layout) -> _Placement:
    size = np.ptp(points, axis=0)
    varying = [int(a) for a in np.argsort(-size, kind="stable") if size[a] > 1e-6 * size.max()]
    plane = sorted(varying[:2])
    labels = tuple("xyzw"[a] for a in plane)
    if len(plane) == 1:
        pixels, edges = raster.nearest(points[:, plane[0]], _PIXELS)
        return _Placement(pixels, labels, edges)
    if len(varying) == 3 and raster.is_surface(layout.mesh, np.asarray(field.coordinates).ndim - 1):
        pixels, extent = raster.cover_from_above(points, plane, varying[2])
        return _Placement(pixels, labels, extent, f"a surface seen along {'xyzw'[varying[2]]}")
    by_cell = layout.mesh is not None and layout.mesh.association.get(field.name) == "cell"
    pixels, extent = raster.cover(points, plane, layout.mesh, by_cell)
    cuts = {"xyzw"[a]: points[:, a].min() + size[a] / 2 for a in varying[2:]}
    return _Placement(pixels, labels, extent, _slice_note(cuts))


def _slice_note(cuts: dict[str, float]) -> str:
    return "slice at " + ", ".join(f"{name} = {value:.4g}" for name, value in cuts.items()) if cuts else ""

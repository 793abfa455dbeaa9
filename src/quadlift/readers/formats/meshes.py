"""Series of snapshots on a mesh, through PyVista. Positions are those of the first snapshot."""

import json
import warnings
import zlib
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pyvista as pv
from vtkmodules.vtkCommonCore import vtkIdList

from quadlift.data import Mesh
from quadlift.errors import FileError
from quadlift.readers.contents import NOTE, Contents, Variable
from quadlift.readers.failures import blaming
from quadlift.readers.formats import openfoam
from quadlift.readers.steps import times_in_names
from quadlift.readers.stored import Key, Stored

Step = tuple[Path, int | None]  # a file, and which of its times if it has any

_TIME_FIELDS = ("TimeValue", "TIME", "Time", "time")  # as ParaView, VisIt and others call it
_POINTS = "points"
_MOVES = f"The mesh moves. Positions are those at the first time, and the motion is the field {_POINTS}."


@dataclass(frozen=True)
class _Series:
    """Reads one array, or else the points, at the steps that are asked for."""

    steps: tuple[Step, ...]
    name: str | None
    place: str
    shape: tuple[int, ...]
    dtype: np.dtype
    cells: int  # a checksum of the first step's
    folders: tuple[Path | None, ...] = ()  # of each step of an OpenFOAM case

    def __call__(self, key: Key) -> np.ndarray:
        rows = np.arange(len(self.steps))[key[0]]
        block = np.empty((len(rows), *self.shape), self.dtype)
        readers: dict[Path, Any] = {}
        for row, snapshot in zip(rows, block[:, None], strict=True):
            path, _ = self.steps[row]
            with blaming(path):
                grid = _grid(self.steps[row], readers)
                values = _arrays(grid, self.place).get(self.name) if self.name else np.asarray(grid.points)
                if values is not None and self.name and self.folders and (folder := self.folders[row]):
                    values = openfoam.in_full(values, folder / self.name)
            if values is not None and self.dtype.kind == "c":
                values = np.ascontiguousarray(values, np.float64).view(complex)
            if values is None or values.size != snapshot.size or _checksum(grid) != self.cells:
                fault = "lacks" if values is None else "has another mesh for"
                raise FileError(
                    f"{path}: step {row} {fault} {self.name or _POINTS}. "
                    "Every step must hold it on the same mesh: remove that step, or resample the series."
                )
            snapshot[0] = values.reshape(self.shape)
        return block[(slice(None), *key[1:])]


def open_series(*paths: Path) -> Contents:
    steps, times = _steps(paths)
    readers: dict[Path, Any] = {}
    grid = _grid(steps[0], readers).copy()
    if not grid.n_points:
        raise FileError(
            f"{paths[0]} holds no mesh. Check that it, and the files that it names, are complete."
        )
    notes = json.loads(grid.field_data[NOTE][0]) if NOTE in grid.field_data else {}
    folders = (
        tuple(map(openfoam.time_folders(paths[0].resolve()).get, times)) if paths[0].suffix == ".foam" else ()
    )
    arrays: dict[tuple[str | None, str], np.ndarray] = {
        (name, place): values
        for place in ("cell", "point")
        for name, values in _arrays(grid, place).items()
        if values.dtype.kind in "biuf" and not name.startswith("vtk")
    }
    if moves := _moves(grid.points, steps, readers):
        arrays[None, "point"] = np.asarray(grid.points)
        warnings.warn(f"{paths[0]}: {_MOVES}", stacklevel=2)

    variables, association, cells = {}, {}, _checksum(grid)
    for (name, place), values in arrays.items():
        label, note = name or _POINTS, notes.get(name, {})
        label = f"{label}_{place}" if label in variables else label
        dtype = complex if note.get("complex") else np.result_type(values, float if folders else np.float32)
        shape = tuple(note.get("shape", values.shape))
        variables[label] = _variable(
            _Series(steps, name, place, shape, np.dtype(dtype), cells, folders), note
        )
        association[label] = place
    for place in sorted(set(association.values())):
        points = grid.points if place == "point" else grid.cell_centers().points
        variables[f"{place}_positions"] = Variable((np.array(points),), role="auxiliary")
    if times:
        clock = Variable((np.array(times),), ("time",), role="times").with_attributes(notes.get("", {}))
        variables["time_" if "time" in variables else "time"] = clock
    regridded = any(attributes.get("regridded") for attributes in notes.values())
    mesh = None if regridded else _plain(grid, association)
    return Contents(variables, mesh=mesh, is_whole=False, remarks=(_MOVES,) * moves)


def _moves(first: np.ndarray, steps: tuple[Step, ...], readers: dict[Path, Any]) -> bool:
    """The second and the middle step count too, as a periodic motion may end where it began."""
    rows = (row for row in {1, len(steps) // 2, len(steps) - 1} if 0 < row < len(steps))
    later = (_grid(steps[row], readers).points for row in rows)
    return any(points.shape == first.shape and (points != first).any() for points in later)


def _steps(paths: tuple[Path, ...]) -> tuple[tuple[Step, ...], list[float]]:
    """With their times: those of an index, those that the files hold, or those in the files' names."""
    reader = _reader(paths[0])
    if len(paths) == 1 and isinstance(reader, pv.TimeReader) and (times := list(reader.time_values)):
        return tuple((paths[0].resolve(), i) for i in range(len(times))), times
    held = list(takewhile(lambda time: time is not None, map(_own_time, paths)))
    if len(set(held)) == len(paths):
        times, paths = sorted(held), tuple(paths[i] for i in np.argsort(held))
    else:
        named = times_in_names([*map(str, paths)])
        times = [] if named is None else named.tolist()
    return tuple((path.resolve(), None) for path in paths), times


def _own_time(path: Path) -> Any:
    with blaming(path):
        reader = _reader(path)
        if isinstance(reader, pv.PointCellDataSelection):
            reader.disable_all_point_arrays()
            reader.disable_all_cell_arrays()
        fields = reader.read().field_data
    return next((float(np.ravel(fields[name])[0]) for name in _TIME_FIELDS if name in fields), None)


def _checksum(grid: Any) -> int:
    """Of which points make up each cell. Remeshing changes it, even where it keeps their number."""
    cells = grid.cells if isinstance(grid, pv.UnstructuredGrid) else getattr(grid, "faces", ())
    return zlib.crc32(np.ascontiguousarray(cells, np.int64).data)


def _variable(reading: _Series, note: dict[str, Any]) -> Variable:
    """`note` is what quadlift recorded, if it wrote the series: how the values by location were shaped."""
    shape, place = reading.shape, reading.place
    series = Stored.whole(reading, (len(reading.steps), *shape), reading.dtype)
    if not note.get("regridded"):
        dims = ("time", place, "component")[: series.ndim]
        return Variable((series,), dims, coordinates=(f"{place}_positions",)).with_attributes(note)
    series = series.transpose([0, *(np.argsort(note["order"]) + 1).tolist()])
    return Variable((series,), ("time", *(f"dim_{axis}" for axis in range(len(shape))))).with_attributes(note)


def _reader(path: Path) -> Any:
    reader = pv.get_reader(path)
    if isinstance(reader, pv.OpenFOAMReader):
        reader.cell_to_point_creation = False  # the solver's own values are those in the cells
        reader.disable_all_patch_arrays()
        reader.enable_patch_array("internalMesh")
    return reader


def _grid(step: Step, readers: dict[Path, Any]) -> Any:
    path, index = step
    if path not in readers:
        readers.clear()  # a reader keeps its last result in memory
        readers[path] = _reader(path)
    if index is not None:
        readers[path].set_active_time_point(index)
    grid = readers[path].read()
    if not isinstance(grid, pv.MultiBlock):
        return grid
    blocks = list(grid.recursive_iterator(skip_none=True))
    return blocks[0] if len(blocks) == 1 else grid.combine()


def _arrays(grid: Any, place: str) -> dict[str, np.ndarray]:
    arrays = grid.point_data if place == "point" else grid.cell_data
    return {name: np.asarray(values) for name, values in arrays.items()}


def _plain(grid: Any, association: dict[str, str]) -> Mesh:
    points = np.array(grid.points)
    if isinstance(grid, pv.ImageData | pv.RectilinearGrid | pv.StructuredGrid):
        return Mesh(points, dimensions=tuple(map(int, grid.dimensions)), association=association)
    grid = grid.cast_to_unstructured_grid()
    return Mesh(points, _connectivity(grid), np.array(grid.celltypes), association=association)


def _connectivity(grid: Any) -> np.ndarray:
    """VTK's flat list of cells. Rebuilding a polyhedron takes its faces, which `grid.cells` leaves out."""
    if pv.CellType.POLYHEDRON not in grid.celltypes:
        return np.array(grid.cells)
    stream, ids = [], vtkIdList()
    for cell in range(grid.n_cells):
        grid.GetFaceStream(cell, ids)
        stream += [ids.GetNumberOfIds(), *map(ids.GetId, range(ids.GetNumberOfIds()))]
    return np.array(stream)

"""Series of snapshots on a mesh, through PyVista. Positions are those of the first snapshot."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyvista as pv
from vtkmodules.vtkCommonCore import vtkIdList

from quadlift.data import Mesh
from quadlift.errors import FileError
from quadlift.readers.contents import NOTE, Contents, Variable
from quadlift.readers.formats import blaming
from quadlift.readers.stored import Key, Stored

Step = tuple[Path, int | None]  # a file, and which of its times if it has any


@dataclass(frozen=True)
class _Series:
    """Reads one array at the steps that are asked for."""

    steps: tuple[Step, ...]
    name: str
    place: str
    shape: tuple[int, ...]
    dtype: np.dtype

    def __call__(self, key: Key) -> np.ndarray:
        rows = np.arange(len(self.steps))[key[0]]
        block = np.empty((len(rows), *self.shape), self.dtype)
        readers: dict[Path, Any] = {}
        for row, snapshot in zip(rows, block[:, None], strict=True):
            path, _ = self.steps[row]
            with blaming(path):
                values = _arrays(_grid(self.steps[row], readers), self.place).get(self.name)
            if values is not None and self.dtype.kind == "c":
                values = np.ascontiguousarray(values, np.float64).view(complex)
            if values is None or values.size != snapshot.size:
                fault = "lacks" if values is None else "has another mesh for"
                raise FileError(
                    f"{path}: step {row} {fault} {self.name}. "
                    "Every step must hold it on the same mesh: remove that step, or resample the series."
                )
            snapshot[0] = values.reshape(self.shape)
        return block[(slice(None), *key[1:])]


def open_series(*paths: Path) -> Contents:
    reader = _reader(paths[0])
    times = list(reader.time_values) if isinstance(reader, pv.TimeReader) and len(paths) == 1 else []
    steps: list[Step] = [(paths[0].resolve(), i) for i in range(len(times))]
    steps = steps or [(path.resolve(), None) for path in paths]
    grid = _grid(steps[0], {steps[0][0]: reader})
    if not grid.n_points:
        raise FileError(
            f"{paths[0]} holds no mesh. Check that it, and the files that it names, are complete."
        )
    notes = json.loads(grid.field_data[NOTE][0]) if NOTE in grid.field_data else {}

    variables, association = {}, {}
    for place in ("cell", "point"):
        for name, values in _arrays(grid, place).items():
            if values.dtype.kind not in "biuf" or name.startswith("vtk"):
                continue
            label = f"{name}_{place}" if name in variables else name
            variables[label] = _variable(tuple(steps), name, place, values, notes.get(name, {}))
            association[label] = place
    for place in sorted(set(association.values())):
        points = grid.points if place == "point" else grid.cell_centers().points
        variables[f"{place}_positions"] = Variable((np.array(points),), role="auxiliary")
    if times:
        clock = Variable((np.array(times),), ("time",), role="times").with_attributes(notes.get("", {}))
        variables["time_" if "time" in variables else "time"] = clock
    regridded = any(attributes.get("regridded") for attributes in notes.values())
    return Contents(variables, mesh=None if regridded else _plain(grid, association), is_whole=False)


def _variable(
    steps: tuple[Step, ...], name: str, place: str, first: np.ndarray, note: dict[str, Any]
) -> Variable:
    """`note` is what quadlift recorded, if it wrote the series: how the values by location were shaped."""
    shape = tuple(note.get("shape", first.shape))
    dtype = np.dtype(complex if note.get("complex") else np.result_type(first, np.float32))
    series = Stored.whole(_Series(steps, name, place, shape, dtype), (len(steps), *shape), dtype)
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

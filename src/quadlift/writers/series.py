"""Forecasts as a PVD series for ParaView: an index, and a folder beside it with one file for each time."""

import json
import os
import re
from contextlib import suppress
from itertools import count
from math import prod
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from quadlift.atomic import copy_permissions, replacing
from quadlift.data import Field, Layout, Mesh
from quadlift.errors import FileError, OptionError
from quadlift.readers.contents import NOTE
from quadlift.writers.results import Results, time_attributes

MAX_STEPS = 100_000
_STEP_FILE = re.compile(r"step_\d+\.vt[sup]")


def check_series(layout: Layout, rows: int) -> None:
    if rows > MAX_STEPS:
        raise OptionError(
            f"A PVD series has a file for each time, and the limit is {MAX_STEPS:,}, not {rows:,}. "
            "Ask for fewer times, or write .nc or .h5."
        )
    grids = {tuple(field.shape[axis] for axis in field.grid) for field in layout.fields}
    if layout.mesh is None and (len(grids) > 1 or not 1 <= len(min(grids)) <= 3):
        shapes = ", ".join(f"{field.name} {field.shape}" for field in layout.fields)
        raise OptionError(
            f"A PVD series needs all fields on one grid of 1 to 3 dimensions, but they are {shapes}. "
            "Write .nc, .h5 or .npz."
        )


def write_series(results: Results, index: Path) -> None:
    """The steps go to a folder of their own, so an earlier series stays whole until the index is replaced."""
    index = index.resolve()
    earlier = _folder_of(index)
    names = (f"{index.stem}_steps{f'_{n}' if n > 1 else ''}" for n in count(1))
    folder = next(index.parent / name for name in names if not os.path.lexists(index.parent / name))
    with replacing(index) as scratch:
        steps = scratch.with_name(folder.name)
        steps.mkdir()
        root = ElementTree.Element("VTKFile", {"type": "Collection", "version": "0.1", NOTE: folder.name})
        collection = ElementTree.SubElement(root, "Collection")
        for time, name in zip(results.forecast.times.tolist(), _write_steps(results, steps), strict=True):
            ElementTree.SubElement(
                collection, "DataSet", timestep=repr(time), part="0", file=f"{folder.name}/{name}"
            )
        ElementTree.indent(root)
        ElementTree.ElementTree(root).write(scratch, encoding="utf-8", xml_declaration=True)
        if earlier:
            copy_permissions(earlier, steps)
        steps.rename(folder)
    if earlier:
        with suppress(OSError):  # whatever else was put there stays
            for step in earlier.iterdir():
                if _STEP_FILE.fullmatch(step.name):
                    step.unlink()
            earlier.rmdir()


def _folder_of(index: Path) -> Path | None:
    """The folder of steps that quadlift made for this index, if it did."""
    try:
        name = ElementTree.parse(index).getroot().get(NOTE, "")
    except (OSError, ElementTree.ParseError):
        return None
    is_own = re.fullmatch(re.escape(index.stem) + r"_steps(_\d+)?", name) and (index.parent / name).is_dir()
    return index.parent / name if is_own else None


def _write_steps(results: Results, folder: Path) -> list[str]:
    layout = results.layout
    grid, suffix = _on_mesh(layout.mesh) if layout.mesh else _on_grid(layout.fields[0])
    # VTK writes names into its XML as they are.
    keys = {
        name: re.sub(r'[<>&"\0-\x1f]', lambda mark: f"%{ord(mark[0]):02X}", name) for name in layout.slices
    }
    notes: dict[str, Any] = {keys[field.name]: _note(field, layout) for field in layout.fields}
    grid.field_data[NOTE] = [json.dumps(notes | {"": time_attributes(layout.clock)})]
    names: list[str] = []
    for _, states in results.blocks:
        for snapshots in zip(*(states[field.name] for field in layout.fields), strict=True):
            for field, snapshot in zip(layout.fields, snapshots, strict=True):
                in_cells = layout.mesh and layout.mesh.association.get(field.name) == "cell"
                arrays = grid.cell_data if in_cells else grid.point_data
                arrays[keys[field.name]] = _by_location(field, snapshot)
            names.append(f"step_{len(names):06d}{suffix}")
            grid.save(folder / names[-1])
            _check_complete(folder / names[-1])
    return names


def _check_complete(step: Path) -> None:
    """VTK reports a full disk on the terminal, and raises nothing."""
    with step.open("rb") as file:
        file.seek(max(step.stat().st_size - 32, 0))
        if b"</VTKFile>" not in file.read():
            raise FileError(f"Could not write all of {step.name}. Choose a folder with more free space.")


def _note(field: Field, layout: Layout) -> dict[str, Any]:
    """What it takes to read a field back in its own shape."""
    order = sorted(range(len(field.shape)), key=lambda axis: axis not in field.grid)
    return {
        "units": field.unit,
        "shape": [field.shape[axis] for axis in order],
        "complex": field.is_complex,
        "regridded": layout.mesh is None,
        "order": order,
        NOTE: json.dumps({"role": "field" if layout.named else "states", "label": field.name}),
    }


def _by_location(field: Field, snapshot: np.ndarray) -> np.ndarray:
    """(locations, components), with real and imaginary parts as neighbouring components."""
    axes = field.grid
    values = np.moveaxis(snapshot, axes, range(len(axes))).reshape(prod(field.shape[a] for a in axes), -1)
    values = np.ascontiguousarray(values, complex if field.is_complex else float).view(np.float64)
    return values[:, 0] if values.shape[1] == 1 else values


def _on_mesh(mesh: Mesh) -> tuple[Any, str]:
    import pyvista as pv

    if mesh.dimensions is None:
        return pv.UnstructuredGrid(mesh.cells, mesh.cell_types, mesh.points), ".vtu"
    grid = pv.StructuredGrid()
    grid.points, grid.dimensions = mesh.points, mesh.dimensions
    return grid, ".vts"


def _on_grid(field: Field) -> tuple[Any, str]:
    import pyvista as pv

    axes = field.grid
    shape = tuple(field.shape[axis] for axis in axes)
    positions = field.coordinates
    if positions is None:
        positions = np.stack(np.meshgrid(*map(field.ticks, axes), indexing="ij"), axis=-1)
        if field.dims and field.dims[axes[-1]].lower().startswith(("x", "lon")):  # stored as (z, y, x)
            positions = positions[..., ::-1]
    points = np.zeros((prod(shape), 3))
    points[:, : positions.shape[-1]] = positions.reshape(len(points), -1)[:, :3]
    if len(shape) == 1 and positions.shape[-1] > 1:
        return pv.PolyData(points), ".vtp"
    return _on_mesh(Mesh(points, dimensions=(*shape[::-1], 1, 1)[:3]))

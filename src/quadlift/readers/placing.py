"""Where the cells of a field lie: the values along its axes, or a position for each cell."""

from typing import Any

import numpy as np

from quadlift.errors import OptionError
from quadlift.readers.contents import Contents, Variable
from quadlift.readers.naming import SPACE_NAME
from quadlift.readers.options import option


def axis_names(
    contents: Contents, name: str, shape: tuple[int, ...], dims: tuple[str, ...]
) -> list[str | None]:
    """For each axis of a snapshot, the variable that holds its values, where exactly one does."""
    group = contents.group(name)
    found = []
    for axis, length in enumerate(shape):
        if dims:
            names = [
                n for n in (group + dims[axis], dims[axis]) if _is_axis(contents.variables.get(n), length)
            ]
            found.append(names[0] if names else None)
        else:
            names = _space_vectors(contents, name, length) if shape.count(length) == 1 else []
            found.append(names[0] if len(names) == 1 else None)
    return found


def position_names(contents: Contents, name: str, shape: tuple[int, ...]) -> tuple[str, ...]:
    """The variables that the file offers as a field's positions."""
    variable, group = contents.variables[name], contents.group(name)
    if variable.coordinates or variable.dims or variable.role:
        return tuple(group + other for other in variable.coordinates)
    if group + "coordinates" in contents.variables:
        return (group + "coordinates",)
    scattered = sorted(_space_vectors(contents, name, shape[0])) if len(shape) == 1 else []
    return tuple(scattered) if [contents.leaf(n) for n in scattered] in (["x", "y"], ["x", "y", "z"]) else ()


def positions(contents: Contents, names: tuple[str, ...], shape: tuple[int, ...]) -> Any:
    """Coordinates as `Dataset` takes them: from one array of points, or from one variable a direction."""
    arrays = [np.squeeze(contents.variables[name].runs[0]) for name in names]
    sizes = tuple(array.size for array in arrays)
    if all(array.ndim == 1 for array in arrays) and sizes in (shape[: len(sizes)], shape[-len(sizes) :]):
        return tuple(arrays)
    if len(arrays) == 1:
        points = np.asarray(contents.variables[names[0]].runs[0])
        by_direction = points.ndim == 2 and len(points) <= 3 < points.shape[1]  # as MATLAB's meshes are
        return points.T if by_direction else points
    if len({array.shape for array in arrays}) > 1:
        raise OptionError(
            f"{contents.path}: {contents.listing(names)} do not fit snapshots of shape {shape}. For "
            f"{option('coordinates')}, name one vector for each axis in order, or arrays of one shape."
        )
    return np.stack(arrays, axis=-1)


def _space_vectors(contents: Contents, name: str, length: int) -> list[str]:
    if contents.columns:
        return []
    others = (
        other for other in contents.variables if other != name and SPACE_NAME.fullmatch(contents.leaf(other))
    )
    return [other for other in others if length > 3 and _is_axis(contents.variables[other], length)]


def _is_axis(variable: Variable | None, length: int) -> bool:
    if variable is None or not variable.is_vector or variable.runs[0].size != length:
        return False
    return variable.runs[0].dtype.kind in "iuf" and bool(np.isfinite(variable.runs[0]).all())

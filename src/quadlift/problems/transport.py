"""Sharp shapes carried along at a steady speed, which no small linear basis can follow."""

import numpy as np
from numpy.typing import ArrayLike

from quadlift.data import Dataset
from quadlift.errors import OptionError
from quadlift.problems.arguments import check_count, output_times


def pulse(cells: int = 256, times: ArrayLike | None = None, width: float = 0.02) -> Dataset:
    """A near-Gaussian pulse that starts at x = 0.25 and laps the periodic domain [0, 1) once a unit of time.

    It solves u_t + u_x = 0 exactly. By default there are 200 times from 0 to 2.5.
    """
    check_count("cells", cells, 4)
    _check_width(width)
    times = output_times(times, 2.5, 200)
    x = np.arange(cells) / cells
    chord = np.sin(np.pi * (x - 0.25 - times[:, None])) / np.pi
    return Dataset(np.exp(-0.5 * (chord / width) ** 2), times, coordinates=(x,))


def front(points: int = 4000, times: ArrayLike | None = None, width: float = 0.02) -> Dataset:
    """A circular front that spreads over the nodes of an unstructured triangle mesh of the unit disc.

    It is the travelling wave of a bistable reaction, u = 1 behind and 0 ahead, centred at (−1, 0)
    with radius 0.3 + t. By default there are 41 times from 0 to 1.4. The nodes are the dataset's
    coordinates, and the mesh is their Delaunay triangulation.
    """
    check_count("points", points, 4)
    _check_width(width)
    times = output_times(times, 1.4, 41)
    index = np.arange(points)
    # A sunflower spiral spreads nodes evenly, with no rows or columns that a grid method could use.
    spiral = np.sqrt((index + 0.5) / points) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * index)
    ahead = abs(spiral + 1) - 0.3 - times[:, None]
    nodes = np.column_stack([spiral.real, spiral.imag])
    return Dataset(0.5 - 0.5 * np.tanh(ahead / width), times, coordinates=nodes)


def _check_width(width: float) -> None:
    if not 0 < width < np.inf:
        raise OptionError(f"width must be a positive number; got {width!r}.")

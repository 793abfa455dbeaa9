"""Inviscid Burgers' equation in two dimensions, u_t + (u²/2)_x + (u²/2)_y = 0, for 0 ≤ t ≤ 1.

The square [0, 0.5]² starts at u = 1 and the rest of (−0.1, 1.5)² at 0. A shock runs along the
diagonal, and a rarefaction follows it.
"""

import numpy as np

from quadlift.data import Dataset
from quadlift.problems.arguments import check_count

COURANT = 0.8  # summed over both directions; the upwind scheme is monotone up to 1


def burgers(cells: int = 512, snapshots: int = 101) -> Dataset:
    """Solve by first-order upwind finite volumes. The states are (snapshots, cells, cells), float32."""
    check_count("cells", cells, 4)
    check_count("snapshots", snapshots, 2)
    edges, width = np.linspace(-0.1, 1.5, cells + 1, retstep=True)
    times, interval = np.linspace(0, 1, snapshots, retstep=True)
    substeps = int(np.ceil(2 * interval / (COURANT * width)))
    half_step = np.float32(0.5 * interval / (substeps * width))

    covered = np.diff(edges.clip(0, 0.5)) / width
    states = np.empty((snapshots, cells, cells), np.float32)
    states[0] = np.outer(covered, covered)
    for row in range(1, snapshots):
        u = states[row]
        u[:] = states[row - 1]
        for _ in range(substeps):
            leaving = half_step * u * u  # u ≥ 0, so each cell feeds the next in x and the next in y
            u -= 2 * leaving
            u[1:] += leaving[:-1]
            u[:, 1:] += leaving[:, :-1]
    centres = edges[:-1] + width / 2
    return Dataset(states, times, coordinates=(centres, centres))

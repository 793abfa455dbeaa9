"""SIPPY: linear subspace identification, which needs inputs."""

import numpy as np

from benchmarks.rivals.models import Linear


def choices(problem):
    if problem.train[0].inputs is None:
        return None
    return {
        "method": ("N4SID", "MOESP", "CVA", "PARSIM-K"),
        "order": (2, 3, 4, 5, 6, 8, 12),
        "horizon": (5, 10, 20, 40),
    }


def suits(space, method, order, horizon):
    return order < horizon and (method != "PARSIM-K" or horizon <= 10)  # its cost grows quickly


def fit(space, method, order, horizon):
    from sippy_unipi import system_identification

    settings = {"SS_f": horizon, "SS_p": horizon, "SS_fixed_order": order, "SS_D_required": True}
    return _StateSpace(system_identification(space.paths[0].T, space.drives[0].T, method, **settings))


class _StateSpace:
    def __init__(self, found):
        self._system, self._feedthrough, self.size = Linear(found.A, found.B, found.C), found.D, len(found.A)

    def run(self, past, drive):
        """From the start that best explains the past."""
        direct, known = drive[1:] @ self._feedthrough.T, len(past) - 1
        forced = self._system.outputs(np.zeros(self.size), drive[:known]) + direct[:known]
        free = [self._system.outputs(start, 0 * drive[:known]).ravel() for start in np.eye(self.size)]
        start = np.linalg.lstsq(np.transpose(free), (past[1:] - forced).ravel())[0]
        return (self._system.outputs(start, drive[:-1]) + direct)[known:]

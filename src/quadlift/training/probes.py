"""A penalty on how far nudged copies of the path drift from it.

Data lies on a thin set, and a fit to it alone may repel everything beside that set: it replays its
training data and then blows up. Fresh nudges at every step teach the set to attract.
"""

from typing import NamedTuple

import numpy as np

from quadlift.dynamics.signal import DEGREE
from quadlift.training.rollout import Steps, roll, sensitivities

_PAIRS, _LOOKS, _SUBSTEPS = 16, 8, 3  # each pair is compared once a time unit
_NUDGE = 0.05
_TOLERATED = 10  # squared growth, past which the penalty is only logarithmic
_LOST = 100.0  # a squared distance at which a pair tells nothing more


class Drift(NamedTuple):
    penalty: float
    apart: np.ndarray
    emphasis: np.ndarray  # of each look in the Gauss-Newton step


class DriftSlopes(NamedTuple):
    """The Jacobian of the emphasised distances by weights[:, columns]."""

    slopes: np.ndarray
    kept: np.ndarray
    root: np.ndarray

    @property
    def matrix(self) -> np.ndarray:
        return self.slopes.T @ self.slopes

    def gradient(self, drift: Drift) -> np.ndarray:
        return (drift.apart[self.kept] * self.root).ravel() @ self.slopes


class Probes:
    """Pairs of starts, one on the path and one nudged off it, each with the drive held at its value there."""

    def __init__(self, latent: np.ndarray, drive: np.ndarray, random: np.random.Generator) -> None:
        rows, r = random.choice(len(latent), _PAIRS), latent.shape[1]
        self._starts = np.vstack(
            [latent[rows], latent[rows] + random.normal(size=(_PAIRS, r)) * _NUDGE / np.sqrt(r)]
        )
        restart = np.arange(2 * _PAIRS * _LOOKS) % _LOOKS == 0
        held = np.pad(
            np.tile(drive[rows].repeat(_LOOKS, axis=0), (2, 1))[:, None], ((0, 0), (0, DEGREE), (0, 0))
        )
        self._steps = Steps(restart, np.ones(len(restart)), _SUBSTEPS * ~restart, held)

    def drift(self, weights: np.ndarray) -> Drift:
        paths = roll(weights, self._steps, self._starts).reshape(2, _PAIRS, _LOOKS, -1)
        apart = paths[1] - paths[0]
        squared = (apart**2).sum(axis=2)
        lost = np.logical_or.accumulate((squared > _LOST) | (abs(paths).max(axis=(0, 3)) > 20), axis=1)
        growth = np.where(lost, _LOST, squared) / (_TOLERATED * _NUDGE**2)
        emphasis = ~lost / (1 + growth) / (_NUDGE**2 * lost.size)
        return Drift(_TOLERATED * np.log1p(growth).mean(), apart.reshape(lost.size, -1), emphasis.ravel())

    def linearise(self, weights: np.ndarray, columns: np.ndarray, drift: Drift) -> DriftSlopes:
        r, kept = len(weights), drift.emphasis > 0
        on_path, nudged = np.split(sensitivities(weights, self._steps, self._starts, columns)[:, :, r:], 2)
        root = np.sqrt(drift.emphasis[kept])[:, None]
        return DriftSlopes(
            ((nudged[kept] - on_path[kept]) * root[:, :, None]).reshape(-1, nudged.shape[2]), kept, root
        )

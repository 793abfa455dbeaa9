"""A penalty on how far nudged copies of the path drift from it.

Data lies on a thin set, and a fit to it alone may repel everything beside that set: it replays its
training data and then blows up. Fresh nudges at every step teach the set to attract.
"""

from typing import NamedTuple

import numpy as np

from quadlift.dynamics.law import Law
from quadlift.dynamics.stepping import Steps, roll, sensitivities

_PAIRS, _LOOKS = 16, 8  # each pair is compared each time that z has moved by its own size
_TOLERANCE = 1e-4
_NUDGE = 0.05
_TOLERATED = 10  # squared growth, past which the penalty is only logarithmic
_LOST = 100.0  # a squared distance at which a pair tells nothing more


class Drift(NamedTuple):
    penalty: float
    apart: np.ndarray
    emphasis: np.ndarray  # of each look in the Gauss-Newton step


class DriftSlopes(NamedTuple):
    """The Jacobian of the emphasised distances by the law's unknowns."""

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

    def __init__(
        self, latent: np.ndarray, drive: np.ndarray, pace: float, random: np.random.Generator
    ) -> None:
        rows, r = random.choice(len(latent), _PAIRS), latent.shape[1]
        self._starts = np.vstack(
            [latent[rows], latent[rows] + random.normal(size=(_PAIRS, r)) * _NUDGE / np.sqrt(r)]
        )
        self._steps = Steps.held(np.tile(drive[rows], (2, 1)), _LOOKS, pace)

    def drift(self, law: Law) -> Drift:
        paths = roll(law, self._steps, self._starts, _TOLERANCE, reach=20).reshape(2, _PAIRS, _LOOKS, -1)
        apart = paths[1] - paths[0]
        squared = (apart**2).sum(axis=2)
        lost = np.logical_or.accumulate(~(squared < _LOST), axis=1)
        growth = np.where(lost, _LOST, squared) / (_TOLERATED * _NUDGE**2)
        emphasis = ~lost / (1 + growth) / (_NUDGE**2 * lost.size)
        return Drift(
            _TOLERATED * np.log1p(growth).mean(),
            np.nan_to_num(apart).reshape(lost.size, -1),
            emphasis.ravel(),
        )

    def linearise(self, law: Law, drift: Drift) -> DriftSlopes:
        r, kept = len(law.weights), drift.emphasis > 0
        on_path, nudged = np.split(
            sensitivities(law, self._steps, self._starts, _TOLERANCE, np.eye(r))[:, :, r:], 2
        )
        root = np.sqrt(drift.emphasis[kept])[:, None]
        return DriftSlopes(
            ((nudged[kept] - on_path[kept]) * root[:, :, None]).reshape(-1, nudged.shape[2]), kept, root
        )

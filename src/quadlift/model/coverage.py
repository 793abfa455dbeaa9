"""How well the training data covers a point of (base states, drive).

The measure is the variance that the data would leave there in an unknown smooth law: that of a Gaussian
process, whose prior grows like a quadratic's. It needs no values of the law, so it can rank future runs.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

_REACH = 2.0  # standard deviations of the data, over which the law is expected to bend
_LEAST_SPREAD = 0.01  # of the widest coordinate's, so that a constant one does not make everything new


@dataclass(frozen=True, eq=False)
class Coverage:
    """`points` are a sample of the training data, at which the law is known to within `blur` of its size."""

    points: np.ndarray
    blur: float

    def covariance(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self._prior(first, second) - self._explained(first).T @ self._explained(second)

    def _explained(self, points: np.ndarray) -> np.ndarray:
        return self._inverse_root @ self._prior(self.points, points)

    @cached_property
    def _inverse_root(self) -> np.ndarray:
        known = self._prior(self.points, self.points) + self.blur**2 * np.eye(len(self.points))
        return np.linalg.inv(np.linalg.cholesky(known))

    def _prior(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        a, b = self._standard(first), self._standard(second)
        inner = a @ b.T
        apart = (a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * inner
        return (1 + inner) ** 2 * np.exp(-np.maximum(apart, 0) / (2 * _REACH**2))

    def _standard(self, points: np.ndarray) -> np.ndarray:
        spread = self.points.std(axis=0)
        spread = np.maximum(spread, _LEAST_SPREAD * spread.max() or 1.0)
        return (points - self.points.mean(axis=0)) / (spread * np.sqrt(len(spread)))


def spread_along(path: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` rows, spread half by their number and half by the way travelled, so that bursts show."""
    way = np.cumulative_sum(np.linalg.norm(np.diff(path, axis=0), axis=1), include_initial=True)
    progress = np.linspace(0, 1, len(path)) + way / (way[-1] or 1.0)
    return np.unique(progress.searchsorted(np.linspace(0, progress[-1], count)).clip(max=len(path) - 1))

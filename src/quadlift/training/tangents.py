"""Sums over a path's derivatives, which are sparse: a window moves with its own start and no other."""

import numpy as np
from scipy.linalg import block_diag

_BLOCK = 128  # rows whose intermediate products stay in the processor's cache


class Tangents:
    """How a path moves with its unknowns: each window's start, then the weights that all windows share."""

    def __init__(self, derivatives: np.ndarray, restart: np.ndarray) -> None:
        rows, r, _ = derivatives.shape
        self._own, self._shared = derivatives[:, :, :r].copy(), derivatives[:, :, r:].copy()
        self._firsts = np.flatnonzero(restart)
        self._windows = list(map(slice, self._firsts, [*self._firsts[1:], rows]))
        self._blocks = [slice(first, first + _BLOCK) for first in range(0, rows, _BLOCK)]
        self.unknowns = r * len(self._firsts) + self._shared.shape[2]

    def summed(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Σ over rows of left (rows, a) ⊗ (right (rows, b, r) @ dz), as (a, b, unknowns)."""
        (rows, a), (_, b, r), count = left.shape, right.shape, self._shared.shape[2]
        total = np.zeros((a, b, self.unknowns))
        if not b:
            return total
        own = (right @ self._own).reshape(rows, b * r)
        for index, window in enumerate(self._windows):
            total[:, :, index * r : (index + 1) * r] = (left[window].T @ own[window]).reshape(a, b, r)
        shared = np.zeros((a, b * count))
        for block in self._blocks:
            shared += left[block].T @ (right[block] @ self._shared[block]).reshape(-1, b * count)
        total[:, :, -count:] = shared.reshape(a, b, count)
        return total

    def pulled(self, pull: np.ndarray) -> np.ndarray:
        """Σ over rows of pull (rows, r) @ dz, as (unknowns,)."""
        starts = np.add.reduceat(np.einsum("ia,iab->ib", pull, self._own), self._firsts)
        return np.concatenate([starts.ravel(), np.tensordot(pull, self._shared)])

    def squared(self, metric: np.ndarray) -> np.ndarray:
        """Σ over rows of dzᵀ metric dz, as (unknowns, unknowns), for positive definite metrics."""
        _, r, count = self._shared.shape
        root = np.linalg.cholesky(metric).transpose(0, 2, 1)
        own, shared = root @ self._own, root @ self._shared
        starts = block_diag(*np.add.reduceat(own.transpose(0, 2, 1) @ own, self._firsts))
        mixed = np.vstack([own[w].reshape(-1, r).T @ shared[w].reshape(-1, count) for w in self._windows])
        flat = shared.reshape(-1, count)
        return np.block([[starts, mixed], [mixed.T, flat.T @ flat]])

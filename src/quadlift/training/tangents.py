"""Sums over a path's derivatives, which are sparse: a window moves with its own start and no other."""

import numpy as np

from quadlift.compiled import kernel

_BLOCK = 128  # rows whose intermediate products stay in the processor's cache


class Tangents:
    """How a path moves with its unknowns: each window's start, then the weights that all windows share."""

    def __init__(self, derivatives: np.ndarray, restart: np.ndarray, size: int) -> None:
        rows, r = len(derivatives), size
        self._own, self._shared = derivatives[:, :, :r], derivatives[:, :, r:]
        self._firsts = np.flatnonzero(restart)
        self._window = restart.cumsum() - 1
        self._blocks = [slice(first, first + _BLOCK) for first in range(0, rows, _BLOCK)]
        self.unknowns = r * len(self._firsts) + self._shared.shape[2]

    def summed(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Σ over rows of left (rows, a) ⊗ (right (rows, b, r) @ dz), as (a, b, unknowns)."""
        (rows, a), b, r, count = left.shape, right.shape[1], self._own.shape[2], self._shared.shape[2]
        total = np.zeros((a, b, self.unknowns))
        if not b:
            return total
        own = self._by_window(left[:, None], (right @ self._own).reshape(rows, 1, b * r))
        total[:, :, :-count] = own.reshape(-1, a, b, r).transpose(1, 2, 0, 3).reshape(a, b, -1)
        shared = np.zeros((a, b * count))
        for block in self._blocks:
            shared += left[block].T @ (right[block] @ self._shared[block]).reshape(-1, b * count)
        total[:, :, -count:] = shared.reshape(a, b, count)
        return total

    def pulled(self, pull: np.ndarray) -> np.ndarray:
        """Σ over rows of pull (rows, r) @ dz, as (unknowns,)."""
        starts = np.add.reduceat(np.einsum("ia,iab->ib", pull, self._own), self._firsts)
        return np.concatenate([starts.ravel(), np.tensordot(pull, self._shared)])

    def squared(self, root: np.ndarray) -> np.ndarray:
        """Σ over rows of (root dz)ᵀ (root dz), as (unknowns, unknowns)."""
        r, count = self._own.shape[2], self._shared.shape[2]
        own, shared = root @ self._own, root @ self._shared
        total = np.zeros((self.unknowns, self.unknowns))
        places = np.arange(self.unknowns - count).reshape(-1, r)
        total[places[:, :, None], places[:, None]] = self._by_window(own, own)
        total[:-count, -count:] = self._by_window(own, shared).reshape(-1, count)
        flat = shared.reshape(-1, count)
        total[-count:, :-count], total[-count:, -count:] = total[:-count, -count:].T, flat.T @ flat
        return total

    def _by_window(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Σ of leftᵀ right over each window's rows, for stacks of matrices."""
        total = np.zeros((len(self._firsts), left.shape[2], right.shape[2]))
        _add_products(np.ascontiguousarray(left), np.ascontiguousarray(right), self._window, total)
        return total


@kernel
def _add_products(left: np.ndarray, right: np.ndarray, window: np.ndarray, total: np.ndarray) -> None:
    for row in range(len(left)):
        own = window[row]
        for k in range(left.shape[1]):
            for a in range(left.shape[2]):
                factor = left[row, k, a]
                for b in range(right.shape[2]):
                    total[own, a, b] += factor * right[row, k, b]

"""The operators as users see them."""

import textwrap
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import ArrayLike

from quadlift.errors import DataError


@dataclass(frozen=True)
class QuadraticSystem:
    """dz/dt = A z + H (z⊗z) + b + B u + N (u⊗z) + G (u⊗u), in the user's units of time and input.

    ⊗ is `numpy.kron`. Without inputs, B, N and G have no columns.
    """

    A: np.ndarray
    H: np.ndarray
    b: np.ndarray
    B: np.ndarray
    N: np.ndarray
    G: np.ndarray

    def rate(self, z: ArrayLike, u: ArrayLike | None = None) -> np.ndarray:
        """dz/dt at one latent state."""
        point = self._point(z, u)
        return self._tensor() @ point @ point

    def jacobian(self, z: ArrayLike, u: ArrayLike | None = None) -> np.ndarray:
        """The derivative of the rate by z."""
        return self._slopes(z, u)[:, 1 : 1 + len(self.b)]

    def input_jacobian(self, z: ArrayLike, u: ArrayLike | None = None) -> np.ndarray:
        """The derivative of the rate by u."""
        return self._slopes(z, u)[:, 1 + len(self.b) :]

    @property
    def term_count(self) -> int:
        """How many terms the printed equations have."""
        tensor = self._tensor()
        return int(np.count_nonzero(np.triu(tensor + tensor.transpose(0, 2, 1))))

    def outline(self) -> str:
        """What stands in for equations that are too long to show."""
        return f"{len(self.b)} equations with {self.term_count:,} terms; print(model.operators()) lists them."

    def __str__(self) -> str:
        r, m = self.B.shape
        names = ["", *(f"z{i + 1}" for i in range(r)), *(f"u{i + 1}" for i in range(m))]
        lines = []
        for name, matrix in zip(names[1:], self._tensor(), strict=False):
            terms = []
            for i, j in combinations_with_replacement(range(len(names)), 2):
                value = matrix[i, j] if i == j else matrix[i, j] + matrix[j, i]
                factors = [f"{names[i]}^2"] if i == j > 0 else [n for n in (names[i], names[j]) if n]
                if value:  # underscores keep a term on one line
                    terms.append("_".join(["-" if value < 0 else "+", f"{abs(value):.5g}", *factors]))
            equation = f"d{name}/dt = {' '.join(terms).removeprefix('+_') or 0}"
            lines.append(textwrap.fill(equation, 100, subsequent_indent=" " * 9, break_on_hyphens=False))
        return "\n".join(lines).replace("_", " ")

    def _slopes(self, z: ArrayLike, u: ArrayLike | None) -> np.ndarray:
        tensor = self._tensor()
        return (tensor + tensor.transpose(0, 2, 1)) @ self._point(z, u)

    def _tensor(self) -> np.ndarray:
        """All terms as one quadratic form in (1, z, u)."""
        r, m = self.B.shape
        z, u = slice(1, 1 + r), slice(1 + r, None)
        tensor = np.zeros((r, 1 + r + m, 1 + r + m))
        tensor[:, 0] = np.column_stack([self.b, self.A, self.B])
        tensor[:, z, z] = self.H.reshape(r, r, r)
        tensor[:, u, z] = self.N.reshape(r, m, r)
        tensor[:, u, u] = self.G.reshape(r, m, m)
        return tensor

    def _point(self, z: ArrayLike, u: ArrayLike | None) -> np.ndarray:
        z, u = np.atleast_1d(z), np.atleast_1d([] if u is None else u)
        r, m = self.B.shape
        if (z.shape, u.shape) != ((r,), (m,)):
            raise DataError(
                f"Expected z of shape ({r},) and u of shape ({m},), got {z.shape} and {u.shape}. "
                "Pass one latent state and the inputs at that moment."
            )
        return np.concatenate([[1.0], z, u])

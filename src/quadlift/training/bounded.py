"""Laws whose every path is bounded by construction."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from quadlift.dynamics.law import Law
from quadlift.dynamics.polynomial import in_coordinates, products, to_weights
from quadlift.training.cholesky import Cholesky

_LEAST_DAMPING = 2e-3
_AT_ONCE = 64  # derivatives


class _Pieces(NamedTuple):
    rotations: np.ndarray  # (r, 1 + r + drive, r), of which the part skew in the outer axes counts
    damping: np.ndarray  # L
    forcing: np.ndarray  # on the products of (1, drive)
    frame: np.ndarray  # T
    centre: np.ndarray  # m


@dataclass(frozen=True)
class Bounded:
    """Operators whose every path is bounded (Goyal, Pontes Duff and Benner, arXiv 2308.13819).

    With y = T (z - m) and v = (1, y, drive),  dy/dt = Σ vᵢ Sᵢ y - R y + c(drive),  every Sᵢ being skew and
    R = L Lᵀ + ε I. The skew terms conserve ‖y‖, so that falls wherever it exceeds ‖c‖ / λ_min(R).
    """

    unknowns: np.ndarray
    latent_dim: int
    drive_dim: int

    @classmethod
    def near(
        cls, weights: np.ndarray, latent: np.ndarray, drive: np.ndarray, random: np.random.Generator
    ) -> "Bounded":
        """A bounded field that is close to the given one on these latent states and round them."""
        (_, r), q = latent.shape, drive.shape[1]
        sizes = [int(np.prod(shape)) for shape in _shapes(r, q)]
        start = np.concatenate(
            [
                np.zeros(sizes[0]),
                0.3 * np.eye(r).ravel(),
                np.zeros(sizes[2]),
                np.eye(r).ravel(),
                2 * random.normal(size=r),
            ]
        )
        features = products(latent + 0.03 * random.normal(size=latent.shape), drive)
        root = np.linalg.qr(features / np.sqrt(len(features))).R.T

        def misfit(unknowns: np.ndarray) -> np.ndarray:
            return np.concatenate(
                [((cls(unknowns, r, q).weights - weights) @ root).ravel(), 1e-3 * (unknowns - start)]
            )

        def slopes(unknowns: np.ndarray) -> np.ndarray:
            return np.vstack(
                [(cls(unknowns, r, q).slopes @ root).reshape(len(start), -1).T, 1e-3 * np.eye(len(start))]
            )

        # By the normal equations, as SciPy's solvers take minutes over a thousand unknowns.
        unknowns, misses, damping, jacobian = start, misfit(start), 1e-3, None
        for _ in range(max(3000 // len(start), 10)):
            if jacobian is None:
                jacobian = slopes(unknowns)
                matrix = jacobian.T @ jacobian
            damped = matrix + damping * np.diag(matrix.diagonal())
            trial = unknowns - Cholesky(damped).solve(misses @ jacobian)
            if np.linalg.norm(found := misfit(trial)) < np.linalg.norm(misses):
                unknowns, misses, damping, jacobian = trial, found, max(damping / 5, 1e-10), None
            else:
                damping *= 10
        return cls(unknowns, r, q)

    @property
    def weights(self) -> np.ndarray:
        return self._weights(self.unknowns)

    @cached_property
    def law(self) -> Law:
        law = Law.quadratic(self.weights)
        return law._replace(free=np.ones_like(law.free))

    @cached_property
    def slopes(self) -> np.ndarray:
        """The derivatives (unknowns, *W.shape), exact by a complex step."""
        nudges = np.array_split(1e-30j * np.eye(len(self.unknowns)), 1 + len(self.unknowns) // _AT_ONCE)
        return np.concatenate([self._weights(self.unknowns + some).imag * 1e30 for some in nudges])

    def at(self, unknowns: np.ndarray) -> "Bounded":
        return replace(self, unknowns=unknowns)

    def energy_frame(self) -> tuple[np.ndarray, np.ndarray]:
        """T, scaled so that T z keeps its size, and m."""
        pieces = self._pieces(self.unknowns)
        return pieces.frame * np.sqrt(self.latent_dim) / np.linalg.norm(pieces.frame), pieces.centre

    def _pieces(self, unknowns: np.ndarray) -> _Pieces:
        shapes = _shapes(self.latent_dim, self.drive_dim)
        parts = np.split(unknowns, np.cumsum([np.prod(shape) for shape in shapes[:-1]]), axis=-1)
        return _Pieces(
            *(part.reshape(*part.shape[:-1], *shape) for part, shape in zip(parts, shapes, strict=True))
        )

    def _weights(self, unknowns: np.ndarray) -> np.ndarray:
        r, width = self.latent_dim, 1 + self.latent_dim + self.drive_dim
        rotations, damping, forcing, frame, centre = self._pieces(unknowns)
        tensor, y = np.zeros((*frame.shape[:-1], width, width), unknowns.dtype), slice(1, 1 + r)
        tensor[..., y] = rotations - rotations.swapaxes(-1, -3)
        tensor[..., 0, y] -= damping @ damping.mT + _LEAST_DAMPING * np.eye(r)
        outside = np.r_[0, 1 + r : width]
        tensor[..., outside[:, None], outside] = forcing
        return to_weights(in_coordinates(tensor, frame, -(frame @ centre[..., None])[..., 0]))


def _shapes(r: int, drive: int) -> list[tuple[int, ...]]:
    return [(r, 1 + r + drive, r), (r, r), (r, 1 + drive, 1 + drive), (r, r), (r,)]

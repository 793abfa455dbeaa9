"""Constructed coordinates: functions of a few base states, in which their nonlinear law is quadratic."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from quadlift.dynamics.polynomial import extended

Array = Any  # NumPy, or any array that follows the array API


@dataclass(frozen=True, eq=False)
class Lift:
    """z = (c, monomials, cos θ, sin θ), with v = (1, c, drive) and θ = v @ angles.

    A monomial is the product of the entries of v that its row of `factors` indexes. Of the drive, only
    parameters occur. Paths that start on this manifold stay on it, and no others mean anything.
    """

    base_dim: int
    factors: np.ndarray  # (monomials, degree) of integers, padded with 0
    angles: np.ndarray  # (1 + base_dim + drive, waves)

    def __call__(self, base: Array, drive: Array) -> Array:
        """Latent states (rows, r) of base states (rows, base_dim). Complex steps pass through exactly."""
        xp, v = base.__array_namespace__(), extended(base, drive)
        parts = [base]
        if len(self.factors):
            monomials = xp.take(v, xp.asarray(self.factors[:, 0]), axis=1)
            for column in self.factors.T[1:]:
                monomials = monomials * xp.take(v, xp.asarray(column), axis=1)
            parts.append(monomials)
        if self.angles.size:
            parts += [xp.cos(v @ self.angles), xp.sin(v @ self.angles)]
        return xp.concat(parts, axis=1)

    def tangents(self, base: np.ndarray, drive: np.ndarray) -> np.ndarray:
        """The derivatives (r, base_dim) of one latent state by its base state."""
        nudged = base + 1e-30j * np.eye(self.base_dim)
        return self(nudged, np.tile(drive, (self.base_dim, 1))).imag.T * 1e30

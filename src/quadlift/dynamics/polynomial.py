"""The form in which dynamics are trained and stored: dz/dt = W · products(1, z, drive).

The drive is the standardised inputs followed by the standardised parameters, and time is counted in
the model's own unit. One weight matrix thus holds every constant, linear, bilinear and quadratic term.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import isqrt
from typing import Any

import numpy as np

from quadlift.dynamics.system import QuadraticSystem

Array = Any  # NumPy or JAX


def product_count(latent_dim: int, drive_dim: int) -> int:
    """The number of columns of W."""
    width = 1 + latent_dim + drive_dim
    return width * (width + 1) // 2


def extended(latent: Array, drive: Array) -> Array:
    """v = (1, z, drive), along the last axis."""
    xp = latent.__array_namespace__()
    return xp.concat([xp.ones_like(latent[..., :1]), latent, drive], axis=-1)


def products(latent: Array, drive: Array) -> Array:
    """All vᵢvⱼ with i ≤ j, row by row, along the last axis."""
    v = extended(latent, drive)
    first, second = np.triu_indices(v.shape[-1])
    return v[..., first] * v[..., second]


def to_tensor(weights: np.ndarray) -> np.ndarray:
    """The Q, symmetric in its last two axes, with dzₐ/dt = Σ Q[a, i, j] vᵢ vⱼ."""
    width = isqrt(2 * weights.shape[1])
    upper = np.zeros((len(weights), width, width))
    upper[:, *np.triu_indices(width)] = weights
    return (upper + upper.transpose(0, 2, 1)) / 2


def to_weights(tensor: np.ndarray) -> np.ndarray:
    """The W of any such tensor, symmetric or not, or of a stack of them."""
    first, second = np.triu_indices(tensor.shape[-1])
    return (tensor[..., first, second] + tensor[..., second, first]) / (1 + (first == second))


def in_coordinates(tensor: np.ndarray, frame: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """The tensor of the same dynamics in z, given that in y = frame @ z + offset. All may be stacks."""
    r, width, stack = frame.shape[-1], tensor.shape[-1], frame.shape[:-2]
    substitution = np.tile(np.eye(width, dtype=frame.dtype), (*stack, 1, 1, 1))
    substitution[..., 0, 1 : 1 + r, : 1 + r] = np.concatenate([offset[..., None], frame], axis=-1)
    substituted = (substitution.mT @ tensor @ substitution).reshape(*stack, r, -1)
    return (np.linalg.inv(frame) @ substituted).reshape(tensor.shape)


def with_tangent(weights: np.ndarray, parameters: int) -> np.ndarray:
    """The W of the states (z, δz) under the drive (inputs, parameters, δparameters): it is quadratic too."""
    tensor, r = to_tensor(weights), len(weights)
    width = tensor.shape[1]
    places = np.eye(width + r + parameters)
    own, change = places[np.r_[: 1 + r, 1 + 2 * r : width + r]], np.zeros((width, len(places)))
    change[1 : 1 + r], change[width - parameters :] = places[1 + r : 1 + 2 * r], places[width + r :]
    return to_weights(np.concatenate([own.T @ tensor @ own, 2 * own.T @ tensor @ change]))


def rk4_step(field: Callable[[Array, float], Array], state: Array, step: Array) -> Array:
    """One classical Runge-Kutta step; `field(state, fraction)` is the rate at 0, 0.5 or 1 of the step."""
    first = field(state, 0.0)
    second = field(state + step / 2 * first, 0.5)
    third = field(state + step / 2 * second, 0.5)
    fourth = field(state + step * third, 1.0)
    return state + step / 6 * (first + 2 * second + 2 * third + fourth)


@dataclass(frozen=True)
class Dynamics:
    """The weights W, with the units that tie them to the user's time, inputs and parameters."""

    weights: np.ndarray
    time_unit: float
    drive_mean: np.ndarray
    drive_scale: np.ndarray
    hold: bool = False  # whether sampled inputs are held until the next sample

    def standardise(self, drive: np.ndarray) -> np.ndarray:
        return (drive - self.drive_mean) / self.drive_scale

    def system(self, parameters: np.ndarray) -> QuadraticSystem:
        """The operators at these parameters, in the user's units of time and input."""
        r, m = len(self.weights), len(self.drive_mean) - len(parameters)
        # v = substitution @ (1, z, u)
        substitution = np.eye(1 + r + len(self.drive_mean), 1 + r + m)
        substitution[1 + r :, 0] = self.standardise(np.concatenate([np.zeros(m), parameters]))
        substitution[1 + r : 1 + r + m, 1 + r :] /= self.drive_scale[:m]
        tensor = substitution.T @ to_tensor(self.weights) @ substitution / self.time_unit
        z, u = slice(1, 1 + r), slice(1 + r, None)
        return QuadraticSystem(
            A=2 * tensor[:, 0, z],
            H=tensor[:, z, z].reshape(r, r * r),
            b=tensor[:, 0, 0],
            B=2 * tensor[:, 0, u],
            N=2 * tensor[:, u, z].reshape(r, m * r),
            G=tensor[:, u, u].reshape(r, m * m),
        )

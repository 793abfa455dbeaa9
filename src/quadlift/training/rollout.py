"""RK4 through consecutive rows, with the derivatives of the path by the weights and the start."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from quadlift.dynamics.polynomial import extended, products, rk4_step, to_tensor
from quadlift.precision import exact

_ROWS_PER_CALL = 256  # one compiled shape serves data of any length
_CLAMP = 50.0  # keeps a bad trial step finite; whitened data never comes near


class Steps(NamedTuple):
    """How each row is reached from the one before it."""

    restart: np.ndarray  # (rows,) True where a window begins instead
    duration: np.ndarray  # (rows,)
    substeps: np.ndarray  # (rows,)
    drive: np.ndarray  # (rows, 4, drive): a cubic in the fraction of the duration


def roll(weights: np.ndarray, steps: Steps, starts: np.ndarray) -> np.ndarray:
    """The path (rows, r) from one start a window."""
    return _in_calls(None, weights, steps, starts[:, :, None])[:, :, 0]


def sensitivities(weights: np.ndarray, steps: Steps, starts: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Derivatives (rows, r, r + r × columns) of the path by its start, then by weights[:, columns]."""
    count, r = starts.shape
    tangents = np.broadcast_to(np.eye(r, r + r * len(columns)), (count, r, r + r * len(columns)))
    return _in_calls(tuple(columns), weights, steps, np.dstack([starts, tangents]))[:, :, 1:]


def _in_calls(
    columns: tuple[int, ...] | None, weights: np.ndarray, steps: Steps, starts: np.ndarray
) -> np.ndarray:
    rows, r = len(steps.restart), len(weights)
    padded = -rows % _ROWS_PER_CALL
    each_start = starts[np.cumsum(steps.restart) - 1, :, 0]
    inputs = [
        np.concatenate([part, np.zeros_like(part, shape=(padded, *part.shape[1:]))])
        for part in (*steps, each_start)
    ]
    tensor, state = to_tensor(weights), np.zeros(starts.shape[1:])
    path = np.empty((rows + padded, r, starts.shape[2]))
    with exact():
        for first in range(0, rows, _ROWS_PER_CALL):
            block = slice(first, first + _ROWS_PER_CALL)
            path[block] = _kernel(columns)(tensor, state, *(part[block] for part in inputs))
            state = path[block.stop - 1]
    return path[:rows]


@cache
def _kernel(columns: tuple[int, ...] | None) -> Any:
    import jax
    import jax.numpy as jnp

    def rate(tensor: Any, state: Any, drive: Any) -> Any:
        """The state is z, followed by its tangents where `columns` is given."""
        z, r = state[:, 0], len(state)
        v = extended(z, drive)
        half_slope = (tensor * v).sum(axis=2)
        value = (half_slope * v).sum(axis=1, keepdims=True)
        if columns is None:
            return value
        forcing = jnp.kron(jnp.eye(r), products(z, drive)[None, np.array(columns)])
        return jnp.hstack(
            [value, 2 * half_slope[:, 1 : 1 + r] @ state[:, 1:] + jnp.pad(forcing, ((0, 0), (r, 0)))]
        )

    def run(tensor: Any, state: Any, *rows: Any) -> Any:
        def reach(state: Any, row: Any) -> Any:
            restart, duration, substeps, cubic, start = row

            def substep(index: Any, state: Any) -> Any:
                def field(state: Any, fraction: float) -> Any:
                    s = (index + fraction) / substeps
                    return rate(tensor, state, cubic[0] + s * (cubic[1] + s * (cubic[2] + s * cubic[3])))

                moved = rk4_step(field, state, duration / substeps)
                return jnp.clip(moved, -_CLAMP, _CLAMP) if columns is None else moved

            fresh = jnp.hstack([start[:, None], jnp.eye(len(start), state.shape[1] - 1)])
            state = jax.lax.fori_loop(0, substeps, substep, jnp.where(restart, fresh, state))
            return state, state

        return jax.lax.scan(reach, state, rows)[1]

    return jax.jit(run)

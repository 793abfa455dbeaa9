"""SOAP (Vyas and others, arXiv 2409.11321): Adam in the eigenbasis of each matrix's gradient covariance.

The rotation evens out the curvature between a layer's units, which costs little on small layers and
reaches sharp features in far fewer steps.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

MOMENTUM, MEMORY = 0.95, 0.99
REFRESH_STEPS = 25


class _Moments(NamedTuple):
    """Of one matrix or stack of matrices. `mean` and `square` are held in the rotated basis."""

    mean: jax.Array
    square: jax.Array
    row_covariance: jax.Array
    column_covariance: jax.Array
    rows: jax.Array
    columns: jax.Array


def soap() -> optax.GradientTransformation:
    """The direction of descent, with no learning rate, for a tree of matrices or stacks of matrices."""
    return optax.GradientTransformation(_start, _update)


def _start(weights: Any) -> tuple[jax.Array, list[_Moments]]:
    def moments(matrix: jax.Array) -> _Moments:
        rows, columns = (
            jnp.broadcast_to(jnp.eye(size, dtype=matrix.dtype), (*matrix.shape[:-2], size, size))
            for size in matrix.shape[-2:]
        )
        return _Moments(0 * matrix, 0 * matrix, 0 * rows, 0 * columns, rows, columns)

    return jnp.float32(0), [moments(matrix) for matrix in jax.tree.leaves(weights)]


def _update(gradients: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
    step, moments = state[0] + 1, state[1]
    leaves, structure = jax.tree.flatten(gradients)
    moments = [_observe(*pair) for pair in zip(moments, leaves, strict=True)]
    unbias = jnp.sqrt(1 - MEMORY**step) / (1 - MOMENTUM**step)
    directions = [unbias * m.rows @ (m.mean / (jnp.sqrt(m.square) + 1e-12)) @ m.columns.mT for m in moments]
    moments = jax.lax.cond(step % REFRESH_STEPS == 0, lambda: [*map(_rebase, moments)], lambda: moments)
    return jax.tree.unflatten(structure, directions), (step, moments)


def _observe(moments: _Moments, gradient: jax.Array) -> _Moments:
    rotated = moments.rows.mT @ gradient @ moments.columns
    return moments._replace(
        mean=MOMENTUM * moments.mean + (1 - MOMENTUM) * rotated,
        square=MEMORY * moments.square + (1 - MEMORY) * rotated**2,
        row_covariance=MEMORY * moments.row_covariance + gradient @ gradient.mT,
        column_covariance=MEMORY * moments.column_covariance + gradient.mT @ gradient,
    )


def _rebase(moments: _Moments) -> _Moments:
    rows, columns = _eigenvectors(moments.row_covariance), _eigenvectors(moments.column_covariance)
    left, right = rows.mT @ moments.rows, moments.columns.mT @ columns
    return moments._replace(
        mean=left @ moments.mean @ right,
        square=left**2 @ moments.square @ right**2,
        rows=rows,
        columns=columns,
    )


def _eigenvectors(covariance: jax.Array) -> jax.Array:
    # One at a time: JAX spreads a batch over its thread pool and waits, which deadlocks concurrent fits.
    return jax.lax.map(_eigenvectors, covariance) if covariance.ndim > 2 else jnp.linalg.eigh(covariance)[1]

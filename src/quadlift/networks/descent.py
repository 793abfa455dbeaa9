"""The loop of first-order training: compiled runs of gradient steps over batches that the caller draws."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
import optax

from quadlift.errors import FitError
from quadlift.precision import REPEATABLE

Loss = Callable[..., jax.Array]


class Descent:
    """Minimises `loss(weights, batch, *shared)` along an optimiser's `direction`.

    Descents with the same loss, direction and shapes share their compiled code.
    """

    def __init__(self, loss: Loss, direction: optax.GradientTransformation, weights: Any) -> None:
        self.weights = jax.device_put(weights)
        self._state = _start(direction, self.weights)
        self._steps = partial(_steps, loss, direction)

    def run(self, batches: Any, rates: np.ndarray, *shared: Any) -> None:
        """Take a step for each learning rate, on the matching entry of the first axis of `batches`."""
        self.weights, self._state, losses = self._steps(
            self.weights, self._state, batches, np.float32(rates), shared
        )
        if not np.isfinite(losses).all():
            raise FitError("Training diverged: its loss is no longer finite. Try another seed.")


@partial(jax.jit, static_argnums=0)
def _start(direction: optax.GradientTransformation, weights: Any) -> Any:
    return direction.init(weights)


@partial(jax.jit, static_argnums=(0, 1), compiler_options=REPEATABLE)
def _steps(
    loss: Loss,
    direction: optax.GradientTransformation,
    weights: Any,
    state: Any,
    batches: Any,
    rates: Any,
    shared: tuple[Any, ...],
) -> tuple[Any, Any, jax.Array]:
    def step(carried: tuple[Any, Any], given: tuple[Any, jax.Array]) -> tuple[tuple[Any, Any], jax.Array]:
        (weights, state), (batch, rate) = carried, given
        value, gradients = jax.value_and_grad(loss)(weights, batch, *shared)
        moves, state = direction.update(gradients, state, weights)
        return (jax.tree.map(lambda weight, move: weight - rate * move, weights, moves), state), value

    (weights, state), losses = jax.lax.scan(step, (weights, state), (batches, rates))
    return weights, state, losses


def clip_spikes(allowed: float = 2.0) -> optax.GradientTransformation:
    """Shorten a gradient to `allowed` times the running norm, so that one batch cannot undo the rest."""

    def update(gradients: Any, usual: Any, params: Any = None) -> tuple[Any, jax.Array]:
        norm = optax.tree.norm(gradients)
        usual = jax.numpy.where(usual > 0, usual, norm)
        kept = jax.numpy.minimum(norm, allowed * usual)
        share = kept / (norm + 1e-30)
        return jax.tree.map(lambda gradient: share * gradient, gradients), 0.95 * usual + 0.05 * kept

    return optax.GradientTransformation(lambda _: jax.numpy.float32(0), update)

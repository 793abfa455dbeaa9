"""Solve the latent equation by Taylor series.

The series of a quadratic system follows from a short exact recurrence. Its last terms set the step, so
the steps do not depend on the output times; the series itself gives the values between steps, and its
shrinking radius reveals a blow-up.
"""

from functools import cache
from itertools import pairwise
from math import comb
from typing import Any, NamedTuple

import numpy as np

from quadlift.dynamics.polynomial import to_tensor
from quadlift.dynamics.signal import DEGREE, Signal
from quadlift.precision import exact

_ORDER = 12
_TOLERANCE = 1e-9
_STEPS_PER_CALL = 64
_MOST_LANES = 1024
# Training data has latent states and time scales near 1; these lie far beyond any that a model learned.
_RUNAWAY_GROWTH = 1e6
_RUNAWAY_STEP = 1e-4


class Solution(NamedTuple):
    latent: np.ndarray  # (starts, times, r); after a blow-up, only the failed start up to that time
    failure_time: float | None = None
    failed_start: int = 0


def solve(
    weights: np.ndarray, starts: np.ndarray, times: np.ndarray, inputs: Signal, parameters: np.ndarray
) -> Solution:
    """Paths from `starts` (count, r) at time 0, with `parameters` (count, p), up to the first blow-up.

    Times are in the model's unit, and inputs and parameters standardised.
    """
    tensor = to_tensor(weights)
    parts = []
    with exact():
        for first in range(0, len(starts), _MOST_LANES):
            lanes = slice(first, first + _MOST_LANES)
            part = _solve_together(tensor, starts[lanes], times, inputs, parameters[lanes])
            if part.failure_time is not None:
                return part._replace(failed_start=first + part.failed_start)
            parts.append(part.latent)
    return Solution(parts[0] if len(parts) == 1 else np.concatenate(parts))


def _solve_together(
    tensor: np.ndarray, starts: np.ndarray, times: np.ndarray, inputs: Signal, parameters: np.ndarray
) -> Solution:
    count, r = starts.shape
    # Repeating starts up to a power of two keeps the compiled shapes few.
    lanes = np.arange(1 << (count - 1).bit_length()) % count
    state, parameters = starts[lanes].T, parameters[lanes].T
    size = max(1.0, abs(starts).max())
    latent = np.empty((len(times), r * len(lanes)))
    now, done, failure_time = 0.0, 0, None
    while done < len(times) and failure_time is None:
        ahead = np.searchsorted(inputs.breaks, now, "right") - 1 + np.arange(_STEPS_PER_CALL + 1)
        known = np.minimum(ahead, len(inputs.breaks) - 1)
        breaks = np.where(ahead == known, inputs.breaks[known], np.inf)
        results = _stepper()(tensor, state, now, times[-1], breaks, inputs.pieces[known], parameters, size)
        state, begins, ends, series, sound = (np.asarray(result) for result in results)
        steps = _STEPS_PER_CALL if sound.all() else sound.argmin()
        if steps < _STEPS_PER_CALL:
            failure_time = float(begins[steps])
        stops = times[done:].searchsorted(ends[:steps], "right")
        counts = np.diff(stops, prepend=0)
        powers = np.vander(
            times[done : done + counts.sum()] - begins[:steps].repeat(counts), _ORDER + 1, True
        )
        terms, outputs = series.reshape(_STEPS_PER_CALL, _ORDER + 1, -1), latent[done:]
        for step, (first, stop) in enumerate(pairwise([0, *stops.tolist()])):
            np.dot(powers[first:stop], terms[step], out=outputs[first:stop])
        done += len(powers)
        now = float(ends[-1])
    paths = latent[:done].reshape(done, r, len(lanes)).transpose(2, 0, 1)[:count]
    if done == len(times):
        return Solution(paths)
    failed = int(abs(state[:, :count]).max(axis=0).argmax())
    return Solution(paths[failed, None], failure_time, failed)


@cache
def _stepper() -> Any:
    import jax
    import jax.numpy as jnp

    orders = np.arange(_ORDER + 1)
    binomials = np.array([[comb(j, i) for j in range(DEGREE + 1)] for i in orders])
    exponents = np.maximum(np.arange(DEGREE + 1) - orders[:, None], 0)

    def expand(tensor: Any, state: Any, input_series: Any, parameters: Any) -> Any:
        """The Taylor terms (order, r, lanes) of z, from (k + 1) z[k + 1] = Σ Q(v[j], v[k - j])."""
        r, lanes = state.shape
        first = (orders == 0)[:, None, None]
        inputs = jnp.broadcast_to(input_series[..., None], (*input_series.shape, lanes))
        v = jnp.concat([first * jnp.ones((1, lanes)), first * state, inputs, first * parameters], axis=1)

        def add_term(k: Any, v: Any) -> Any:
            # Q is symmetric, so the first half of the pairs count twice and the rest not at all.
            half = orders[: (_ORDER + 1) // 2]
            mirrored = (1 + jnp.sign(k - 2 * half))[:, None, None] * v[k - half]
            pairs = sum(v[j, :, None] * mirrored[j, None] for j in half)
            return v.at[k + 1, 1 : 1 + r].set(jnp.tensordot(tensor, pairs) / (k + 1))

        return jax.lax.fori_loop(0, _ORDER, add_term, v)[:, 1 : 1 + r]

    def advance(
        tensor: Any, state: Any, now: Any, end: Any, breaks: Any, pieces: Any, parameters: Any, size: Any
    ) -> Any:
        def step(carry: Any, _: None) -> Any:
            state, now = carry
            piece = (breaks <= now).sum() - 1
            input_series = binomials * (now - breaks[piece]) ** exponents @ pieces[piece]
            series = expand(tensor, state, input_series, parameters)
            tails = (abs(series[-2:]) / jnp.maximum(abs(state).max(axis=0), 1)).max(axis=(1, 2))
            reach = ((_TOLERANCE / tails) ** (1 / orders[-2:])).min()
            # The sliver in which an input jumps needs short steps for a harmless reason.
            shortest = jnp.minimum(_RUNAWAY_STEP / size, (breaks[piece + 1] - breaks[piece]) / 1000)
            sound = (reach > shortest) & (abs(state).max() < _RUNAWAY_GROWTH * size)
            later = jnp.where(sound, jnp.minimum(now + reach, jnp.minimum(breaks[piece + 1], end)), now)
            moved = (series * ((later - now) ** orders)[:, None, None]).sum(axis=0)
            return (jnp.where(sound, moved, state), later), (now, later, series, sound)

        (state, _), records = jax.lax.scan(step, (state, now), length=_STEPS_PER_CALL)
        return state, *records

    return jax.jit(advance)

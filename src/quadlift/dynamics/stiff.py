"""Take over a forecast from the Taylor solver where stability, not accuracy, keeps its steps short."""

from math import comb

import numpy as np

from quadlift.dynamics.law import Law
from quadlift.dynamics.signal import DEGREE, Signal
from quadlift.dynamics.stepping import Steps, features, roll

_STABLE_REACH = 3.0  # of a step times the fastest decay; the series cannot go much further
_TOLERANCE = 1e-10
_PATIENCE = 100_000
_RUNAWAY = 1e6


def follow_if_stiff(
    terms: tuple[np.ndarray, np.ndarray],
    inputs: Signal,
    constants: np.ndarray,
    state: np.ndarray,
    now: float,
    step: float,
    times: np.ndarray,
    path: np.ndarray,
) -> tuple[int, float | None] | None:
    """If it is stiff, fill `path` and move `state`. Returns the rows done, and the time of a blow-up."""
    pairs, weights = terms
    law, r = Law(weights, weights != 0, pairs, np.empty((0, len(state))), 0), len(state)
    drive = np.tile(np.r_[inputs(np.array([now]))[0], constants], (2 * r, 1))
    # Central differences are exact for a quadratic.
    rates = features(law, state + np.vstack([np.eye(r), -np.eye(r)]), drive) @ weights.T
    if not -np.linalg.eigvals((rates[:r] - rates[r:]) / 2).real.min() * step > _STABLE_REACH:
        return None
    knots = np.union1d(np.r_[now, times], inputs.breaks.clip(now, times[-1]))
    steps = Steps(knots == now, np.diff(knots, prepend=now), _cubics(inputs, constants, knots))
    found = roll(law, steps, state[None], _TOLERANCE, _RUNAWAY * max(1, abs(state).max()), _PATIENCE)
    path[:], reached = found[knots.searchsorted(times)], int(np.isfinite(found[:, 0]).sum())
    state[:] = found[reached - 1]
    return int(times.searchsorted(knots[reached - 1], "right")), None if reached == len(knots) else knots[
        reached
    ]


def _cubics(inputs: Signal, constants: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """The drive from each knot's predecessor on, in the fraction of the way."""
    before, orders = np.r_[knots[0], knots[:-1]], np.arange(DEGREE + 1)
    terms = orders[: inputs.pieces.shape[1]]
    piece = np.maximum(inputs.breaks.searchsorted(before, "right") - 1, 0)
    binomials = np.array([[comb(j, i) for j in terms] for i in orders])
    shift = binomials * (before - inputs.breaks[piece])[:, None, None] ** np.maximum(
        terms - orders[:, None], 0
    )
    cubics = (knots - before)[:, None, None] ** orders[:, None] * (shift @ inputs.pieces[piece])
    return np.dstack(
        [
            cubics,
            np.broadcast_to((orders == 0)[:, None] * constants, (len(knots), DEGREE + 1, len(constants))),
        ]
    )

"""Advance the latent state within a graph, by RK4 steps whose size is controlled."""

import numpy as np

from quadlift.dynamics.polynomial import rk4_step
from quadlift.exporting.functions import rate
from quadlift.exporting.graph.interpolation import Drive
from quadlift.exporting.graph.tracing import Traced
from quadlift.model.drive import LONGEST_FORECAST

_TOLERANCE = 1e-10
_FIRST_STEP = 0.05
_RUNAWAY_GROWTH = 1e6
# Each step costs 1 from a store that fills as time passes. Steps that dwindle empty it, so every run ends.
_STORE, _REFILL = 2000.0, 1000.0


def latent_path(
    weights: np.ndarray, fastest: float, start: Traced, elapsed: Traced, drive: Drive
) -> tuple[Traced, Traced]:
    """States (time, r) at the `elapsed` times, and which are valid. From a failure on they are NaN.

    `fastest` is a rate that sound runs reach, for which a stiff model is granted more steps.
    """
    xp, refill = start.graph, max(_REFILL, 10 * fastest)
    size = 1 + xp.sum(abs(start))

    def to_row(row: Traced, state: Traced, step: Traced, store: Traced) -> tuple[list[Traced], list[Traced]]:
        width = elapsed[row] - elapsed[xp.maximum(row - 1, 0)]
        drive_at = drive(row)

        def advance(state: Traced, begin: Traced, step: Traced) -> Traced:
            drives = {share: drive_at((begin + share * step) / width) for share in (0.0, 0.5, 1.0)}
            return rk4_step(lambda z, share: rate(weights, z, drives[share]), state, step)

        def attempt(left: Traced, state: Traced, proposed: Traced, store: Traced) -> list[Traced]:
            """One step against two of half the size, whose difference sets the size and adds an order."""
            begin, step = width - left, xp.minimum(proposed, left)
            halves = advance(advance(state, begin, step / 2), begin + step / 2, step / 2)
            correction = (halves - advance(state, begin, step)) / 15
            error = xp.sum(abs(correction)) / (1 + xp.sum(abs(state))) / _TOLERANCE
            good = error < 1
            factor = xp.where(error < 1e3, 0.9 * (error + 1e-4) ** -0.2, 0.2)
            cut_short = good & (step < proposed)
            taken = xp.where(good, step, 0)
            state = xp.where(good, halves + correction, state)
            store = xp.minimum(store + xp.where(cut_short, 0, refill * size * taken - 1), _STORE)
            store = xp.where(xp.sum(abs(state)) < _RUNAWAY_GROWTH * size, store, 0)
            return [left - taken, state, xp.where(cut_short, proposed, step * factor), store]

        rises = xp.where(row > 0, width, 1) > 0
        store = xp.where(rises & (elapsed[row] < LONGEST_FORECAST), store, 0)
        _, state, step, store = xp.repeat(
            attempt, lambda left, _, __, store: (left > 0) & (store > 0), [width, state, step, store]
        )
        return [state, step, store], [xp.where(store > 0, state, np.nan), store > 0]

    first_store = xp.where(size < np.inf, _STORE, 0.0)
    latent, valid = xp.scan(to_row, xp.length(elapsed), [start, _FIRST_STEP, first_store])
    return latent, valid

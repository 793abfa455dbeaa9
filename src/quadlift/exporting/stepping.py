"""Advance the latent state within a graph: splined inputs, and RK4 steps whose size is controlled."""

from collections.abc import Callable
from math import isqrt

import numpy as np

from quadlift.dynamics.polynomial import extended, rk4_step
from quadlift.exporting.tracing import Traced
from quadlift.model.drive import LONGEST_FORECAST

_TOLERANCE = 1e-10
_FIRST_STEP = 0.05
_RUNAWAY_GROWTH = 1e6
# Each step costs 1 from a store that fills as time passes. Steps that dwindle empty it, so every run ends.
_STORE, _REFILL = 2000.0, 1000.0

# The drive on the interval that ends at a row, as a function of the share of it that has passed.
Drive = Callable[[Traced], Callable[[Traced], Traced]]


def latent_path(
    weights: np.ndarray, fastest: float, start: Traced, elapsed: Traced, drive: Drive
) -> tuple[Traced, Traced]:
    """States (time, r) at the `elapsed` times, and which are valid. From a failure on they are NaN.

    `fastest` is a rate that sound runs reach, for which a stiff model is granted more steps.
    """
    xp, used = start.graph, weights.any(axis=0) | (np.arange(weights.shape[1]) == 0)
    first, second = (indices[used] for indices in np.triu_indices(isqrt(2 * len(used))))
    refill = max(_REFILL, 10 * fastest)

    def rate(state: Traced, drive: Traced) -> Traced:
        v = extended(state, drive)
        return weights[:, used] @ (v[first] * v[second])

    size = 1 + xp.sum(abs(start))

    def to_row(row: Traced, state: Traced, step: Traced, store: Traced) -> tuple[list[Traced], list[Traced]]:
        width = elapsed[row] - elapsed[xp.maximum(row - 1, 0)]
        drive_at = drive(row)

        def advance(state: Traced, begin: Traced, step: Traced) -> Traced:
            drives = {share: drive_at((begin + share * step) / width) for share in (0.0, 0.5, 1.0)}
            return rk4_step(lambda z, share: rate(z, drives[share]), state, step)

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


def constant(value: Traced) -> Drive:
    return lambda _: lambda _: value


def held(values: Traced) -> Drive:
    def on_interval(row: Traced) -> Callable[[Traced], Traced]:
        value = values[values.graph.maximum(row - 1, 0)]
        return lambda _: value

    return on_interval


def splined(elapsed: Traced, values: Traced) -> Drive:
    """The spline that `predict` uses, as cubics between the values and slopes at each interval's ends."""
    xp, slopes = values.graph, _slopes(elapsed, values)
    hermite = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [-3, 3, -2, -1], [2, -2, 1, 1]])

    def on_interval(row: Traced) -> Callable[[Traced], Traced]:
        ends = xp.stack([xp.maximum(row - 1, 0), row])
        width = elapsed[ends] @ np.array([-1, 1])
        cubic = hermite @ xp.concat([values[ends], width * slopes[ends]])
        return lambda share: share ** np.arange(4) @ cubic

    return on_interval


def _slopes(elapsed: Traced, values: Traced) -> Traced:
    """Those of the not-a-knot spline at each row, from its tridiagonal system by Thomas's algorithm."""
    xp = values.graph
    count = xp.length(elapsed)

    def interval(number: Traced) -> tuple[Traced, Traced]:
        first = xp.maximum(xp.minimum(number, count - 2), 0)
        second = xp.minimum(first + 1, count - 1)
        width = elapsed[second] - elapsed[first]
        return width, (values[second] - values[first]) / width

    def end_equation(outer: Traced, inner: Traced) -> tuple[Traced, Traced]:
        """own slope + coupling × neighbour's slope = side. Three rows give a parabola, and two a line."""
        (near, near_chord), (far, far_chord) = interval(outer), interval(inner)
        both, degree = near + far, xp.astype(count - 1, float)
        side = ((near + 2 * both) * far * near_chord + near * near * far_chord) / (both * far)
        return xp.where(count > 3, both / far, degree - 1), xp.where(count > 3, side, degree * near_chord)

    first_coupling, first_side = end_equation(xp.asarray(0), xp.asarray(1))
    last_coupling, last_side = end_equation(count - 2, count - 3)

    def eliminate(row: Traced, ratio: Traced, partial: Traced) -> tuple[list[Traced], list[Traced]]:
        (before, before_chord), (after, after_chord) = interval(row - 1), interval(row)
        diagonal = 2 * (before + after)

        def choose(first: Traced | float, inside: Traced, last: Traced | float) -> Traced:
            return xp.where(row < 1, first, xp.where(row < count - 1, inside / diagonal, last))

        lower, upper = choose(0.0, after, last_coupling), choose(first_coupling, before, 0.0)
        side = choose(first_side, 3 * (after * before_chord + before * after_chord), last_side)
        pivot = 1 - lower * ratio
        reduced = [upper / pivot, (side - lower * partial) / pivot]
        return reduced, reduced

    zeros = np.zeros(values.shape[1])
    ratios, partials = xp.scan(eliminate, count, [0.0, zeros])

    def substitute(done: Traced, following: Traced) -> tuple[list[Traced], list[Traced]]:
        slope = partials[-1 - done] - ratios[-1 - done] * following
        return [slope], [slope]

    (backwards,) = xp.scan(substitute, count, [zeros])
    return xp.scan(lambda row: ([], [backwards[-1 - row]]), count)[0]

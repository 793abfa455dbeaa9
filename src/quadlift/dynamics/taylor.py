"""Kernels that follow dz/dt = W · products(1, z, drive) by Taylor series.

The series follows from a short exact recurrence: term k of a product vᵢvⱼ is Σ vᵢ[l] vⱼ[k - l], and
(k + 1) z[k + 1] is W times those. Its last terms set the step, so the steps do not depend on the output
times, and the series itself gives the values between steps.
"""

import math

import numpy as np

from quadlift.compiled import inner, kernel

ARRIVED, PAUSED, RAN_AWAY = range(3)

_TOLERANCE = 1e-11  # of a step; nothing pulls a constructed lift back to its manifold
_ORDER = 15  # about -ln(tolerance) / 2, which makes the work for a given span least
# Training data has latent states and time scales near 1; these lie far beyond any that a model learned.
_RUNAWAY_GROWTH = 1e6
_HASTY_GROWTH, _HASTY_STEP = 1e4, 1e-4  # growth that shortens the steps would take too long to go further


@kernel
def advance(
    pairs: np.ndarray,
    row_ends: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    breaks: np.ndarray,
    pieces: np.ndarray,
    constants: np.ndarray,
    state: np.ndarray,
    now: float,
    times: np.ndarray,
    path: np.ndarray,
    done: int,
    size: float,
    most_steps: int,
) -> tuple[int, float, int]:
    """Move `state` in place from `now` towards the last of `times`, and fill `path` from row `done` on.

    The first four arguments are `Terms`, and the next two a `Signal` of the inputs, which the rest of the
    drive, `constants`, follows. Growth is judged against `size`. Returns why it stopped, the time of
    `state` and the rows done, with which a PAUSED run can go on, here or in another integrator.
    """
    r, m, degree, end = len(state), pieces.shape[2], pieces.shape[1] - 1, times[-1]
    series = np.zeros((1 + r + m + len(constants), _ORDER + 1))  # of each entry of v = (1, z, drive)
    products, emphasis = np.zeros(len(pairs)), np.zeros(r)
    series[0, 0] = 1.0
    for i in range(len(constants)):
        series[1 + r + m + i, 0] = constants[i]
    piece, beyond = 0, len(breaks)
    while beyond - piece > 1:
        middle = (piece + beyond) // 2
        piece, beyond = (middle, beyond) if breaks[middle] <= now else (piece, middle)

    for _ in range(most_steps):
        while piece + 1 < len(breaks) and breaks[piece + 1] <= now:
            piece += 1
        later = breaks[piece + 1] if piece + 1 < len(breaks) and breaks[piece + 1] < end else end
        for a in range(r):
            series[1 + a, 0], emphasis[a] = state[a], 1 / abs(state[a]) if abs(state[a]) > 1 else 1.0
        for i in range(m):  # Horner's shift of the input's polynomial to `now`
            for k in range(degree + 1):
                series[1 + r + i, k] = pieces[piece, k, i]
            for lowest in range(degree):
                for k in range(degree - 1, lowest - 1, -1):
                    series[1 + r + i, k] += (now - breaks[piece]) * series[1 + r + i, k + 1]

        order, power, tail, earlier_tail, reaches = 0, 1.0, 0.0, 0.0, False
        while order < _ORDER and not reaches:
            for p in range(len(pairs)):
                i, j = pairs[p, 0], pairs[p, 1]
                products[p] = _product(series, i, j, order) if i else series[j, order]
            order += 1
            share, earlier_tail, tail = 1 / order, tail, 0.0
            for a in range(r):
                total, first = 0.0, row_ends[a]
                if row_ends[a + 1] - first == len(pairs):  # a full row, which vector instructions can take
                    for p in range(len(pairs)):
                        total += weights[first + np.uint64(p)] * products[p]
                else:
                    for entry in range(first, row_ends[a + 1]):
                        total += weights[entry] * products[columns[entry]]
                if not math.isfinite(total):
                    return RAN_AWAY, now, done
                series[1 + a, order] = total * share
                relative = abs(total) * share * emphasis[a]
                tail = relative if relative > tail else tail
            # A short step needs fewer terms, once those of a product of two inputs are in.
            reaches = order > 2 * degree and (earlier_tail + tail * (later - now)) * power <= _TOLERANCE
            power *= later - now

        reach = math.inf
        if not reaches:
            reach = (_TOLERANCE / tail) ** (1 / _ORDER)
            earlier_reach = (_TOLERANCE / earlier_tail) ** (1 / (_ORDER - 1))
            reach = earlier_reach if earlier_reach < reach else reach
            later = now + reach if now + reach < later else later
        while done < len(times) and times[done] <= later:
            for a in range(r):
                path[done, a] = _sum(series, 1 + a, order, times[done] - now)
            done += 1
        limit = size * (_HASTY_GROWTH if reach < _HASTY_STEP else _RUNAWAY_GROWTH)
        ran_away = later == now
        for a in range(r):
            state[a] = _sum(series, 1 + a, order, later - now)
            ran_away |= not abs(state[a]) < limit
        now = later
        if done == len(times):
            return ARRIVED, now, done
        if ran_away:
            return RAN_AWAY, now, done
    return PAUSED, now, done


@inner
def _product(series: np.ndarray, i: int, j: int, order: int) -> float:
    """One term of the product of two rows, summed from both ends so that the additions overlap."""
    low, high, rising, falling = np.uint64(0), np.uint64(order), 0.0, 0.0
    while low < high:
        rising += series[i, low] * series[j, high]
        falling += series[i, high] * series[j, low]
        low, high = low + np.uint64(1), high - np.uint64(1)
    return rising + falling + (series[i, low] * series[j, low] if low == high else 0.0)


@inner
def _sum(series: np.ndarray, row: int, order: int, elapsed: float) -> float:
    total = 0.0
    for k in range(order, -1, -1):
        total = total * elapsed + series[row, np.uint64(k)]
    return total

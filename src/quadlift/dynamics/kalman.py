"""Kernels of the extended Kalman filter. Readings count one by one, so nothing is inverted."""

import math

import numpy as np

from quadlift.compiled import inner, kernel

_SERIES_TERMS, _SERIES_REACH = 5, 0.25  # of the matrix exponential, before it is squared


@kernel
def lifted(
    base: np.ndarray, drive: np.ndarray, factors: np.ndarray, angles: np.ndarray, point: np.ndarray
) -> None:
    """Fill `point` with v = (1, z, drive) in column 0, and then its derivatives by (base, drive).

    `factors` and `angles` are those of a `Lift`. Columns that `point` has no room for are left out.
    """
    n, columns = len(base), point.shape[1]
    first_drive, waves = len(point) - len(drive), angles.shape[1]
    for i in range(len(point)):
        for c in range(columns):
            point[i, c] = 0.0
    for i in range(1 + n + len(drive)):
        row = i if i <= n else first_drive + i - n - 1
        point[row, 0] = 1.0 if i == 0 else base[i - 1] if i <= n else drive[i - n - 1]
        if 0 < i < columns:
            point[row, i] = 1.0
    for k in range(len(factors)):
        row = 1 + n + k
        point[row, 0] = 1.0
        for i in factors[k]:
            value, before = point[i if i <= n else first_drive + i - n - 1, 0], point[row, 0]
            for c in range(columns):
                point[row, c] *= value
            if 0 < i < columns:
                point[row, i] += before
    for k in range(waves):
        row, angle = 1 + n + len(factors) + k, 0.0
        for i in range(len(angles)):
            angle += angles[i, k] * point[i if i <= n else first_drive + i - n - 1, 0]
        point[row, 0], point[row + waves, 0] = math.cos(angle), math.sin(angle)
        for c in range(1, columns):
            point[row, c] = -point[row + waves, 0] * angles[c, k]
            point[row + waves, c] = point[row, 0] * angles[c, k]


@kernel
def through_network(point: np.ndarray, hidden: np.ndarray, output: np.ndarray, result: np.ndarray) -> None:
    """Fill `result` with a `Network`'s values and slopes at `point`. Both matrices are transposed."""
    features = np.zeros((output.shape[1], point.shape[1]))
    _multiply(hidden, point, features[len(point) :])
    for i in range(len(features)):
        value = math.tanh(features[i, 0])
        for c in range(point.shape[1]):
            features[i, c] = (
                point[i, c] if i < len(point) else features[i, c] * (1 - value * value) if c else value
            )
    _multiply(output, features, result)


@kernel
def transition(
    pairs: np.ndarray,
    row_ends: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    span: float,
    result: np.ndarray,
) -> None:
    """exp(span J), for the mean Jacobian of the base states at two points. It holds for stiff laws too."""
    n = len(result)
    scaled, spare, norm = np.zeros((n, n)), np.zeros((n, n)), 0.0
    for a in range(n):
        for entry in range(row_ends[a], row_ends[a + 1]):
            i, j, weight = pairs[columns[entry], 0], pairs[columns[entry], 1], weights[entry] * span / 2
            for b in range(n):
                early = before[i, 0] * before[j, 1 + b] + before[j, 0] * before[i, 1 + b]
                scaled[a, b] += weight * (
                    early + after[i, 0] * after[j, 1 + b] + after[j, 0] * after[i, 1 + b]
                )
        for b in range(n):
            norm += scaled[a, b] ** 2
            result[a, b] = a == b
    halvings, share = 0, 1.0
    while math.sqrt(norm) * share > _SERIES_REACH and halvings < 64:
        halvings, share = halvings + 1, share / 2
    for k in range(_SERIES_TERMS, -halvings, -1):
        _multiply(scaled if k > 0 else result, result, spare)
        for a in range(n):
            for b in range(n):
                result[a, b] = (a == b) + spare[a, b] * share / k if k > 0 else spare[a, b]


@kernel
def spread(covariance: np.ndarray, moving: np.ndarray, process: np.ndarray, span: float) -> None:
    """P becomes F P Fᵀ + span Q, in place."""
    n = len(covariance)
    left = np.zeros((n, n))
    _multiply(moving, covariance, left)
    for a in range(n):
        for b in range(a + 1):
            total = span * process[a, b]
            for c in range(n):
                total += left[a, c] * moving[b, c]
            covariance[a, b] = covariance[b, a] = total


@kernel
def correct(
    move: np.ndarray,
    covariance: np.ndarray,
    expected: np.ndarray,
    observed: np.ndarray,
    variances: np.ndarray,
    gains: np.ndarray,
) -> float:
    """Update in place the `move` from the state at which `expected` (value, then slopes) was taken.

    A row of `gains` gets the reading's gain, innovation and precision. Returns the mean squared innovation,
    in units of its variance.
    """
    n, surprise, count = len(move), 0.0, 0
    for k in range(len(observed)):
        if math.isnan(observed[k]):
            continue
        miss, variance = observed[k] - expected[k, 0], 0.0
        for a in range(n):
            total = 0.0
            for b in range(n):
                total += covariance[a, b] * expected[k, 1 + b]
            gains[k, a] = total
            miss, variance = miss - expected[k, 1 + a] * move[a], variance + expected[k, 1 + a] * total
        # The margin keeps rounding from making the covariance indefinite.
        precision = 1 / (abs(variance) * (1 + 1e-10) + variances[k])
        for a in range(n):
            for b in range(n):
                covariance[a, b] -= gains[k, a] * gains[k, b] * precision
        for a in range(n):
            gains[k, a] *= precision
            move[a] += gains[k, a] * miss
        gains[k, n], gains[k, n + 1] = miss, precision
        surprise, count = surprise + miss * miss * precision, count + 1
    return surprise / (count if count else 1)


@kernel
def watch_noise(
    expected: np.ndarray,
    observed: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    allowed: np.ndarray,
    recent: np.ndarray,
    remembered: float,
) -> None:
    """Measure each reading's noise by the second differences of its misses, which a smooth error leaves out.

    `before` and `after` are the moves from where `expected` was taken, so the filter's own corrections do not
    count, and nor does a covariance of the state that is `allowed`. The rows of `recent` keep the last miss,
    its last change, their count, and the noise's variance.
    """
    for k in range(len(observed)):
        if not math.isnan(observed[k]):
            change, miss = observed[k] - expected[k, 0] - recent[0, k], observed[k] - expected[k, 0]
            for a in range(len(before)):
                change, miss = change - expected[k, 1 + a] * before[a], miss - expected[k, 1 + a] * after[a]
            earlier, recent[0, k], recent[1, k] = recent[1, k], miss, change
            recent[2, k] += recent[2, k] < remembered
            if recent[2, k] > 2:
                variance = (change - earlier) ** 2 / 6
                for a in range(len(before)):
                    for b in range(len(before)):
                        variance -= expected[k, 1 + a] * allowed[a, b] * expected[k, 1 + b]
                recent[3, k] += (variance - recent[3, k]) / (recent[2, k] - 2)


@kernel
def noise_scores(
    spans: np.ndarray,
    moving: np.ndarray,
    shifts: np.ndarray,
    expected: np.ndarray,
    observed: np.ndarray,
    process: np.ndarray,
    variances: np.ndarray,
    covariance: np.ndarray,
    of_process: np.ndarray,
    of_readings: np.ndarray,
) -> None:
    """Filter a linearised run, then smooth its disturbances, to add up the likelihood's two-part slopes.

    Those by the process noise and by the readings' variances are half of part 0 less part 1. `shifts` lead
    from each row's point of linearisation to the prediction from the one before.
    """
    n = len(process)
    move, pull, moved = np.zeros((n, 1)), np.zeros((n, 1)), np.zeros((n, 1))
    gains, doubt, lean = np.zeros((len(spans), len(variances), n + 2)), np.zeros((n, n)), np.zeros(n)
    back, state = np.zeros((n, n)), np.zeros(n)
    for row in range(len(spans)):
        _multiply(moving[row], move, moved)
        for a in range(n):
            state[a] = moved[a, 0] + shifts[row, a]
        spread(covariance, moving[row], process, spans[row])
        correct(state, covariance, expected[row], observed[row], variances, gains[row])
        for a in range(n):
            move[a, 0] = state[a]
    for row in range(len(spans) - 1, -1, -1):
        for k in range(len(variances) - 1, -1, -1):
            gain, slope = gains[row, k], expected[row, k, 1:]
            miss, variance = gain[n] * gain[n + 1], gain[n + 1]
            for a in range(n):
                lean[a] = 0.0
                for b in range(n):
                    lean[a] += doubt[a, b] * gain[b]
                miss, variance = miss - gain[a] * pull[a, 0], variance + gain[a] * lean[a]
            of_readings[0, k] += miss * miss
            of_readings[1, k] += variance
            for a in range(n):
                pull[a, 0] += slope[a] * miss
                for b in range(n):
                    doubt[a, b] += slope[a] * (slope[b] * variance - lean[b]) - lean[a] * slope[b]
        for a in range(n):
            for b in range(n):
                of_process[0, a, b] += spans[row] * pull[a, 0] * pull[b, 0]
                of_process[1, a, b] += spans[row] * doubt[a, b]
                back[a, b] = moving[row, b, a]
        _multiply(back, pull, moved)
        pull, moved = moved, pull
        spread(doubt, back, process, 0.0)


@inner
def _multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    for a in range(len(left)):
        for b in range(right.shape[1]):
            total = 0.0
            for c in range(left.shape[1]):
                total += left[a, c] * right[c, b]
            out[a, b] = total

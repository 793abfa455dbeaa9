"""Runge-Kutta steps of a law from row to row, with the exact derivatives of those steps.

An embedded error estimate sets each step. Cash and Karp's explicit pair gives way to the L-stable
diagonally implicit pair of Hairer and Wanner wherever stability, not accuracy, would keep it short.
"""

from typing import Any, NamedTuple

import numpy as np

from quadlift.compiled import inner, kernel
from quadlift.dynamics.law import Law

_DIAGONAL = 0.25
# Explicit, then implicit: the stages, then the weights of the step and those of its embedded rival.
_TABLEAUS = np.array(
    [
        [
            [0, 0, 0, 0, 0, 0],
            [1 / 5, 0, 0, 0, 0, 0],
            [3 / 40, 9 / 40, 0, 0, 0, 0],
            [3 / 10, -9 / 10, 6 / 5, 0, 0, 0],
            [-11 / 54, 5 / 2, -70 / 27, 35 / 27, 0, 0],
            [1631 / 55296, 175 / 512, 575 / 13824, 44275 / 110592, 253 / 4096, 0],
            [37 / 378, 0, 250 / 621, 125 / 594, 0, 512 / 1771],
            [2825 / 27648, 0, 18575 / 48384, 13525 / 55296, 277 / 14336, 1 / 4],
        ],
        [
            [_DIAGONAL, 0, 0, 0, 0, 0],
            [1 / 2, _DIAGONAL, 0, 0, 0, 0],
            [17 / 50, -1 / 25, _DIAGONAL, 0, 0, 0],
            [371 / 1360, -137 / 2720, 15 / 544, _DIAGONAL, 0, 0],
            [25 / 24, -49 / 48, 125 / 16, -85 / 12, _DIAGONAL, 0],
            [0, 0, 0, 0, 0, 0],
            [25 / 24, -49 / 48, 125 / 16, -85 / 12, _DIAGONAL, 0],
            [59 / 48, -17 / 96, 225 / 32, -85 / 12, 0, 0],
        ],
    ]
)
_NODES = _TABLEAUS.sum(axis=2)
_EXPLICIT_REACH = 3.0  # of the step times the Jacobian's norm
_STEPS_BETWEEN_CHECKS = 8  # for stiffness
_NEWTON_STEPS = 8
_PATIENCE, _HEAD_START, _IMPLICIT_EFFORT = 12, 20, 3


class Steps(NamedTuple):
    """How each row is reached from the one before it."""

    restart: np.ndarray  # (rows,) True where a window begins instead
    duration: np.ndarray  # (rows,)
    drive: np.ndarray  # (rows, 4, drive): a cubic in the fraction of the duration

    @classmethod
    def held(cls, drives: np.ndarray, rows: int, duration: float) -> "Steps":
        """A window of evenly spaced rows for each constant drive."""
        cubics = np.pad(drives.repeat(rows, axis=0)[:, None], ((0, 0), (0, 3), (0, 0)))
        return cls(np.arange(len(cubics)) % rows == 0, np.full(len(cubics), duration), cubics)


def roll(
    law: Law,
    steps: Steps,
    starts: np.ndarray,
    tolerance: float,
    reach: float = 1e3,
    patience: int = _PATIENCE,
) -> np.ndarray:
    """The path (rows, r) from one start a window.

    It is NaN from where a window passes `reach`, or has taken over `patience` steps for each row and
    unit of time (and more, as a tolerance under 1e-6 takes).
    """
    path = _shot(law, steps, starts, tolerance, reach, patience, np.empty((0, len(law.weights))))[0]
    path[np.isinf(path[:, 0])] = np.nan
    return path


def escapes(law: Law, starts: np.ndarray, drives: np.ndarray, span: float, reach: float) -> np.ndarray:
    """Which runs pass `reach` within the span, each with its drive held."""
    steps, view = Steps.held(drives, 2, span), np.empty((0, len(law.weights)))
    return np.isinf(_shot(law, steps, starts, 1e-3, reach, _PATIENCE, view)[0][1::2, 0])


def effort(law: Law, steps: Steps, starts: np.ndarray, tolerance: float) -> float:
    """How many explicit steps' worth of work a row takes."""
    path, _, spent = _shot(law, steps, starts, tolerance, 1e3, _PATIENCE, np.empty((0, len(law.weights))))
    return max(spent / max(np.isfinite(path[:, 0]).sum(), len(path) / 2), 1.0)


def sensitivities(
    law: Law, steps: Steps, starts: np.ndarray, tolerance: float, view: np.ndarray
) -> np.ndarray:
    """Derivatives (rows, len(view), r + unknowns) of `view` @ z by its start and the law's unknowns."""
    return _shot(law, steps, starts, tolerance, 1e3, _PATIENCE, view)[1]


def features(law: Law, states: np.ndarray, drive: np.ndarray) -> np.ndarray:
    """φ at each row."""
    values = np.empty((len(states), law.weights.shape[1]))
    _all_features(_sparse(law), np.hstack([np.ones((len(states), 1)), states, drive]).copy(), values)
    return values


def _shot(
    law: Law,
    steps: Steps,
    starts: np.ndarray,
    tolerance: float,
    reach: float,
    patience: int,
    view: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float]:
    used = law.free.any(axis=0) | (np.arange(law.free.shape[1]) >= len(law.factors))
    if not used.all():  # a sparse law needs few of its dictionary's terms
        factors = law.factors[used[: len(law.factors)]]
        law = law._replace(weights=law.weights[:, used], free=law.free[:, used], factors=factors)
    sparse, rows, r = _sparse(law), len(steps.restart), len(law.weights)
    path = np.full((rows, r), np.nan)
    tangents = np.zeros((rows, len(view), r + len(sparse[1]) + law.directions.size))
    arrays = map(_plain, (*steps, starts, view))
    spent = _shoot(
        sparse,
        *arrays,
        float(tolerance),
        float(reach),
        patience * max(1e-6 / tolerance, 1) ** 0.4,
        path,
        tangents,
    )
    return path, tangents, spent


def _sparse(law: Law) -> tuple[Any, ...]:
    """Where each equation's weights end, their terms and values, the factors, directions and harmonics."""
    ends = np.cumulative_sum(law.free.sum(axis=1), include_initial=True).astype(np.uint64)
    terms, directions = law.free.nonzero()[1].astype(np.uint64), _plain(law.directions)
    return (
        ends,
        terms,
        law.weights[law.free],
        _plain(law.factors.astype(np.uint64)),
        directions,
        int(law.harmonics),
    )


def _plain(array: np.ndarray) -> np.ndarray:
    """Any other layout would be compiled for anew."""
    return np.require(array, requirements=["C", "W"])


@kernel
def _all_features(law: Any, points: np.ndarray, values: np.ndarray) -> None:
    for row in range(len(points)):
        _features(law, points, values, row)


@inner
def _features(law: Any, v: np.ndarray, phi: np.ndarray, i: int) -> None:
    _, _, _, factors, directions, harmonics = law
    for term in range(len(factors)):
        value = v[i, factors[term, 0]]
        for place in range(1, factors.shape[1]):
            value *= v[i, factors[term, place]]
        phi[i, term] = value
    for d in range(len(directions)):
        angle = 0.0
        for a in range(directions.shape[1]):
            angle += directions[d, a] * v[i, 1 + a]
        cos, sin, real, imaginary = np.cos(angle), np.sin(angle), 1.0, 0.0
        for j in range(harmonics):
            real, imaginary = real * cos - imaginary * sin, real * sin + imaginary * cos
            term = len(factors) + 2 * (d * harmonics + j)
            phi[i, term], phi[i, term + 1] = real, imaginary


@inner
def _rate(law: Any, v: np.ndarray, phi: np.ndarray, rates: np.ndarray, i: int) -> None:
    ends, terms, values = law[0], law[1], law[2]
    _features(law, v, phi, i)
    for a in range(rates.shape[1]):
        total = 0.0
        for p in range(ends[a], ends[a + 1]):
            total += values[p] * phi[i, terms[p]]
        rates[i, a] = total


@inner
def _jacobian(law: Any, v: np.ndarray, phi: np.ndarray, i: int, scratch: Any) -> float:
    """Fill in the rate's derivatives by z and by each angle at stage i, and return the former's norm."""
    ends, terms, values, factors, directions, harmonics = law
    jacobian, by_angle, slopes, _ = scratch
    r, (count, degree) = len(jacobian), factors.shape
    for term in range(count):
        before = after = 1.0
        for place in range(degree):
            slopes[term, place] = before
            before *= v[i, factors[term, place]]
        for place in range(degree - 1, -1, -1):
            slopes[term, place] *= after
            after *= v[i, factors[term, place]]
    norm = 0.0
    for a in range(r):
        for b in range(jacobian.shape[1]):
            jacobian[a, b] = 0.0
        for d in range(len(directions)):
            by_angle[d, a] = 0.0
        for p in range(ends[a], ends[a + 1]):
            term = int(np.int64(terms[p]))
            if term < count:
                for place in range(degree):
                    jacobian[a, factors[term, place]] += values[p] * slopes[term, place]
            else:
                wave = (term - count) // 2
                slope = phi[i, term - 1] if (term - count) % 2 else -phi[i, term + 1]
                by_angle[wave // harmonics, a] += values[p] * (1 + wave % harmonics) * slope
        total = 0.0
        for b in range(r):
            for d in range(len(directions)):
                jacobian[a, 1 + b] += by_angle[d, a] * directions[d, b]
            total += abs(jacobian[a, 1 + b])
        norm = max(norm, total)
    return norm


@inner
def _invert(step: float, scratch: Any) -> None:
    """Gauss-Jordan elimination, which leaves the inverse of I - step γ J in the right half."""
    jacobian, both = scratch[0], scratch[3]
    r = len(both)
    for a in range(r):
        for b in range(r):
            both[a, b], both[a, r + b] = (a == b) - step * _DIAGONAL * jacobian[a, 1 + b], a == b
    for column in range(r):
        pivot = column
        for a in range(column + 1, r):
            if abs(both[a, column]) > abs(both[pivot, column]):
                pivot = a
        factor = 1 / both[pivot, column]
        for b in range(2 * r):
            both[pivot, b], both[column, b] = both[column, b], factor * both[pivot, b]
        for a in range(r):
            factor = both[a, column]
            if a != column and factor != 0:
                for b in range(2 * r):
                    both[a, b] -= factor * both[column, b]


@inner
def _correct(residual: np.ndarray, both: np.ndarray, a: int) -> float:
    total = 0.0
    for b in range(len(both)):
        total += both[a, len(both) + b] * residual[b]
    return total


@inner
def _attempt(
    law: Any,
    z: np.ndarray,
    cubic: np.ndarray,
    begin: float,
    share: float,
    step: float,
    implicit: int,
    tolerance: float,
    stages: Any,
    scratch: Any,
) -> float:
    """One step over a `share` of the row. Returns its error over the tolerance."""
    v, phi, rates, known, residual, moved = stages
    r, count, both = len(z), 6 - implicit, scratch[3]
    for i in range(count):
        s = begin + share * _NODES[implicit, i]
        for e in range(cubic.shape[1]):
            v[i, 1 + r + e] = cubic[0, e] + s * (cubic[1, e] + s * (cubic[2, e] + s * cubic[3, e]))
        for a in range(r):
            total = 0.0
            for j in range(i):
                total += _TABLEAUS[implicit, i, j] * rates[j, a]
            known[a] = v[i, 1 + a] = z[a] + step * total
            if implicit and i:
                v[i, 1 + a] += step * _DIAGONAL * rates[i - 1, a]
        _rate(law, v, phi, rates, i)
        if not implicit:
            continue
        for iteration in range(_NEWTON_STEPS + 1):
            if iteration == _NEWTON_STEPS:
                return np.inf
            if i + iteration == 0 or iteration > 1:
                _jacobian(law, v, phi, i, scratch)
                _invert(step, scratch)
            for a in range(r):
                residual[a] = known[a] + step * _DIAGONAL * rates[i, a] - v[i, 1 + a]
            change = 0.0
            for a in range(r):
                correction = _correct(residual, both, a)
                v[i, 1 + a] += correction
                change += abs(correction) / (1 + abs(z[a]))
            _rate(law, v, phi, rates, i)
            if change < tolerance / 10:
                break
        # The law itself would multiply what Newton left by the stiffness.
        for a in range(r):
            rates[i, a] = (v[i, 1 + a] - known[a]) / (step * _DIAGONAL)
    for a in range(r):
        total = rival = 0.0
        for j in range(count):
            total += _TABLEAUS[implicit, 6, j] * rates[j, a]
            rival += _TABLEAUS[implicit, 7, j] * rates[j, a]
        moved[a], residual[a] = z[a] + step * total, step * (total - rival)
    error = 0.0
    for a in range(r):
        error += ((_correct(residual, both, a) if implicit else residual[a]) / (1 + abs(z[a]))) ** 2
    return np.sqrt(error) / tolerance


@inner
def _multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """Zeros on the left are skipped, as large laws are sparse."""
    count = left.shape[1]
    for a in range(len(left)):
        for p in range(right.shape[1]):
            out[a, p] = 0.0
        for b in range(0, count, 2):
            c = min(b + 1, count - 1)
            first, second = left[a, b], left[a, c] * (c > b)
            if first != 0 or second != 0:
                for p in range(right.shape[1]):
                    out[a, p] += first * right[b, p] + second * right[c, p]


@inner
def _differentiate(
    law: Any,
    step: float,
    implicit: int,
    stages: Any,
    scratch: Any,
    tangents: np.ndarray,
    out: np.ndarray,
    work: Any,
) -> None:
    """Carry the tangents over the step just taken, by the adjoint of each stage: ∂(z after) / ∂(its rate)."""
    ends, terms, _, _, directions, _ = law
    v, phi = stages[0], stages[1]
    jacobian, by_angle, _, both = scratch
    adjoints, pulled, turned, transition, column, gathered = work
    r, count = len(transition), 6 - implicit
    for a in range(r):
        for b in range(r):
            transition[a, b] = a == b
    for i in range(count - 1, -1, -1):
        _jacobian(law, v, phi, i, scratch)
        for a in range(r):
            for b in range(r):
                adjoints[i, a, b] = pulled[i, a, b] = 0.0
            adjoints[i, a, a] = step * _TABLEAUS[implicit, 6, i]
            for j in range(i + 1, count):
                factor = step * _TABLEAUS[implicit, j, i]
                for b in range(r):
                    adjoints[i, a, b] += factor * pulled[j, a, b]
        if implicit:
            _invert(step, scratch)
            for b in range(r):
                for a in range(r):
                    column[a], adjoints[i, a, b] = adjoints[i, a, b], 0.0
                for a in range(r):
                    for c in range(r):
                        adjoints[i, c, b] += both[a, r + c] * column[a]
        for a in range(r):
            for c in range(r):
                factor = jacobian[a, 1 + c]
                if factor != 0:
                    for b in range(r):
                        pulled[i, c, b] += factor * adjoints[i, a, b]
        for a in range(r):
            for b in range(r):
                transition[b, a] += pulled[i, a, b]
        for d in range(len(directions)):
            for b in range(r):
                total = 0.0
                for a in range(r):
                    total += by_angle[d, a] * adjoints[i, a, b]
                turned[i, d, b] = total
    _multiply(transition, tangents, out)
    for i in range(count):
        for p in range(len(terms)):
            gathered[i, p] = phi[i, terms[p]]
    for a in range(r):
        for b in range(r):
            first, second, third = adjoints[0, a, b], adjoints[1, a, b], adjoints[2, a, b]
            fourth, fifth, sixth = adjoints[3, a, b], adjoints[4, a, b], (1 - implicit) * adjoints[5, a, b]
            if first == 0 and third == 0:
                continue
            for p in range(ends[a], ends[a + 1]):
                early = first * gathered[0, p] + second * gathered[1, p] + third * gathered[2, p]
                late = fourth * gathered[3, p] + fifth * gathered[4, p] + sixth * gathered[5, p]
                out[b, np.uint64(r) + p] += early + late
    for d in range(len(directions)):
        for i in range(count):
            for b in range(r):
                for a in range(r):
                    out[b, r + len(terms) + d * r + a] += turned[i, d, b] * v[i, 1 + a]


@kernel
def _shoot(
    law: Any,
    restart: np.ndarray,
    duration: np.ndarray,
    drive: np.ndarray,
    starts: np.ndarray,
    view: np.ndarray,
    tolerance: float,
    reach: float,
    patience: float,
    path: np.ndarray,
    viewed: np.ndarray,
) -> float:
    factors, angles, r = law[3], len(law[4]), path.shape[1]
    width, terms = 1 + r + drive.shape[2], len(factors) + 2 * angles * law[5]
    z, moved = np.zeros(r), np.zeros(r)
    stages = np.zeros((6, width)), np.zeros((6, terms)), np.zeros((6, r)), np.zeros(r), np.zeros(r), moved
    scratch = np.zeros((r, width)), np.zeros((angles, r)), np.zeros(factors.shape), np.zeros((r, 2 * r))
    work = (
        np.zeros((6, r, r)),
        np.zeros((6, r, r)),
        np.zeros((6, angles, r)),
        np.zeros((r, r)),
        np.zeros(r),
        np.zeros((6, len(law[1]))),
    )
    tangents, spare = np.zeros((r, viewed.shape[2])), np.zeros((r, viewed.shape[2]))
    for i in range(6):
        stages[0][i, 0] = 1.0
    window, alive, implicit, wanted = -1, False, np.int64(0), np.inf
    spent = allowed = 0.0
    for row in range(len(path)):
        if restart[row]:
            window, alive, implicit, wanted = window + 1, True, np.int64(0), np.inf
            allowed = spent + _HEAD_START * patience
            for a in range(r):
                z[a] = starts[window, a]
                for p in range(tangents.shape[1]):
                    tangents[a, p] = a == p
        span = left = 0.0 if restart[row] else duration[row]
        attempts, allowed = 0, allowed + patience * (1 + span)
        while alive and left > 0:
            step = left if wanted >= left else min(wanted, left / 2)
            error = _attempt(
                law, z, drive[row], 1 - left / span, step / span, step, implicit, tolerance, stages, scratch
            )
            attempts, spent = attempts + 1, spent + (_IMPLICIT_EFFORT if implicit else 1)
            alive = spent < allowed
            if not error <= 1:
                wanted = step * max(0.2, 0.85 * error**-0.25) if error < np.inf else step / 5
                continue
            if len(view):
                _differentiate(law, step, implicit, stages, scratch, tangents, spare, work)
                tangents, spare = spare, tangents
            left -= step
            # A step that the row cut short says little against a longer one.
            growth = 5.0 if error < 1e-4 else 0.9 / np.sqrt(np.sqrt(error))
            wanted = max(step * min(growth, 5.0), wanted if left == 0 and growth > 1 else 0.0)
            for a in range(r):
                z[a] = moved[a]
                if not abs(z[a]) < reach:
                    alive, path[row, 0] = False, np.inf
            if implicit or attempts >= _STEPS_BETWEEN_CHECKS:
                norm = _jacobian(law, stages[0], stages[1], np.int64(4), scratch)
                is_limited = min(wanted, span) * norm > _EXPLICIT_REACH * (1 if implicit else 0.7)
                implicit = np.int64(is_limited and (implicit > 0 or left > _STEPS_BETWEEN_CHECKS * wanted))
        if alive:
            for a in range(r):
                path[row, a] = z[a]
            if len(view):
                _multiply(view, tangents, viewed[row])
    return spent

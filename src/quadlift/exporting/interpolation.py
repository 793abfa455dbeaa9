"""The inputs between their samples, within a graph: the rules of `dynamics.splines`, for any number of rows.

Arrays are (intervals, channels), and flags are the numbers 0 and 1, as runtimes do little with booleans.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from quadlift.dynamics.splines import STEEPEST, SWING, UNEVEN
from quadlift.exporting.tracing import Traced

# The drive on the interval that ends at a row, as a function of the share of it that has passed.
Drive = Callable[[Traced], Callable[[Traced], Traced]]

_HERMITE = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [-3, 3, -2, -1], [2, -2, 1, 1]])


def constant(value: Traced) -> Drive:
    return lambda _: lambda _: value


def held(values: Traced) -> Drive:
    def on_interval(row: Traced) -> Callable[[Traced], Traced]:
        value = values[values.graph.maximum(row - 1, 0)]
        return lambda _: value

    return on_interval


def splined(elapsed: Traced, values: Traced) -> Drive:
    """The cubics that `predict` uses."""
    xp, intervals = values.graph, _Intervals(elapsed, values)
    straight = xp.maximum(intervals.flat(), intervals.steps())
    ends = intervals.ends(xp.maximum(straight, intervals.swinging(intervals.ends(straight))))

    def on_interval(row: Traced) -> Callable[[Traced], Traced]:
        cubic = _HERMITE @ xp.stack([end[xp.maximum(row - 1, 0)] for end in ends])
        return lambda share: share ** np.arange(4) @ cubic

    return on_interval


class _Intervals:
    def __init__(self, elapsed: Traced, values: Traced) -> None:
        xp = self.xp = values.graph
        last_row = xp.length(elapsed) - 1
        self.count = xp.maximum(last_row, 1)
        self.index, self.values = xp.arange(self.count), values
        following = xp.minimum(self.index + 1, last_row)
        self.first, self.second = values[self.index], values[following]
        self.widths = (elapsed[following] - elapsed[self.index])[:, None]
        self.secants = (self.second - self.first) / self.widths

    def flat(self) -> Traced:
        xp, widths, level = self.xp, self.widths, 1 - _flag(abs(self.secants) > 0)
        is_uneven = xp.maximum(
            *(_flag(abs(xp.log(w / widths)) > np.log(1.5)) for w in self.beside(widths, widths))
        )
        is_mostly_level = 1 - _flag(xp.sum(2 * level - 1, axis=0) < 0)
        is_set = xp.max(level * xp.maximum(self.beside(level, 0.0)[0], is_uneven), axis=0)
        return level * xp.maximum(is_set, is_mostly_level)

    def steps(self) -> Traced:
        xp, steepness = self.xp, abs(self.secants)
        is_short = xp.maximum(*self.beside(self.widths, 0.0)) > UNEVEN * self.widths
        return _flag(is_short) * _flag(steepness > STEEPEST * xp.maximum(*self.beside(steepness, 0.0)))

    def swinging(self, ends: list[Traced]) -> Traced:
        xp = self.xp
        high, low = xp.max(self.values, axis=0), -xp.max(-self.values, axis=0)
        weights = np.array([[0.25], [0.5], [0.75]]) ** np.arange(4) @ _HERMITE
        inside = xp.stack(ends, axis=-1) @ weights.T
        goes_beyond = xp.max(abs(inside - (high + low)[:, None] / 2), axis=2) > (0.5 + SWING) * (high - low)
        return _flag(self.widths > UNEVEN * xp.minimum(*self.beside(self.widths, np.inf))) * _flag(
            goes_beyond
        )

    def ends(self, straight: Traced) -> list[Traced]:
        """The values and then the scaled slopes at both ends, of separate splines between straight lines."""
        xp, secants = self.xp, self.secants
        opens, closes = (xp.maximum(straight, other) for other in self.beside(straight, 1.0))
        *slopes, rises, falls = self._solve(opens, closes)
        is_limited = xp.max(straight, axis=0) * (1 - rises * falls) > 0
        low, high = xp.minimum(STEEPEST * secants, 0), xp.maximum(STEEPEST * secants, 0)
        slopes = [xp.where(is_limited, xp.minimum(xp.maximum(slope, low), high), slope) for slope in slopes]
        return [self.first, self.second, *(self.widths * slope for slope in slopes)]

    def beside(self, values: Traced, missing: Any) -> tuple[Traced, Traced]:
        """Those of the interval before, and of the one after."""
        xp, index, last = self.xp, self.index, self.count - 1
        return (
            xp.where((index > 0)[:, None], values[xp.maximum(index - 1, 0)], missing),
            xp.where((index < last)[:, None], values[xp.minimum(index + 1, last)], missing),
        )

    def _solve(self, opens: Traced, closes: Traced) -> list[Traced]:
        """Left and right slopes by Thomas's algorithm, and whether each spline's samples rise and fall."""
        xp, widths, secants = self.xp, self.widths, self.secants
        (before, after), (earlier, later) = self.beside(widths, widths), self.beside(secants, 0.0)

        def outer_equation(
            is_end: Traced, is_next_end: Traced, width: Traced, secant: Traced
        ) -> list[Traced]:
            """outer slope + coupling × inner slope = side. One interval is a line, and two a parabola."""
            share, degree = widths / (widths + width), 2 - is_end
            cubic = (2 + share) * secants + share * share * secant / (1 - share)
            is_short = is_end + is_next_end > 0
            return [
                xp.where(is_short, degree - 1, 1 / (1 - share)),
                xp.where(is_short, degree * secants, cubic),
            ]

        first = outer_equation(closes, self.beside(closes, 1.0)[1], after, later)
        last = outer_equation(opens, self.beside(opens, 1.0)[0], before, earlier)
        diagonal = 2 * (before + widths)
        lowers = (1 - opens) * widths / diagonal
        uppers = xp.where(opens > 0, first[0], before / diagonal)
        sides = xp.where(opens > 0, first[1], 3 * (widths * earlier + before * secants) / diagonal)
        moves = _flag(secants > 0), _flag(secants < 0)

        def eliminate(k: Traced, ratio: Traced, partial: Traced, *seen: Traced) -> tuple[Any, Any]:
            """left slope = partial - ratio × right slope."""
            pivot = 1 - lowers[k] * ratio
            reduced = [uppers[k] / pivot, (sides[k] - lowers[k] * partial) / pivot]
            reduced += [
                xp.maximum(move[k], (1 - opens[k]) * so_far) for move, so_far in zip(moves, seen, strict=True)
            ]
            return reduced, reduced

        zeros = np.zeros(secants.shape[1])
        ratios, partials, *moved = xp.scan(eliminate, self.count, [zeros] * 4)
        closing = [(last[1] - last[0] * partials) / (1 - last[0] * ratios), *moved]

        def substitute(done: Traced, *following: Traced) -> tuple[Any, Any]:
            k = -1 - done
            right, *seen = (
                xp.where(closes[k] > 0, own[k], other) for own, other in zip(closing, following, strict=True)
            )
            left = partials[k] - ratios[k] * right
            return [left, *seen], [left, right, *seen]

        return [backwards[-1 - self.index] for backwards in xp.scan(substitute, self.count, [zeros] * 3)]


def _flag(condition: Traced) -> Traced:
    return condition.graph.astype(condition, float)

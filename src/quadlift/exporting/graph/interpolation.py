"""The inputs between their samples, within a graph."""

from collections.abc import Callable

import numpy as np

from quadlift.dynamics.splines import Rows, Samples
from quadlift.exporting.graph.tracing import Traced

# The drive on the interval that ends at a row, as a function of the share of it that has passed.
Drive = Callable[[Traced], Callable[[Traced], Traced]]


def constant(value: Traced) -> Drive:
    return lambda _: lambda _: value


def held(values: Traced) -> Drive:
    def on_interval(row: Traced) -> Callable[[Traced], Traced]:
        value = values[values.graph.maximum(row - 1, 0)]
        return lambda _: value

    return on_interval


def splined(elapsed: Traced, values: Traced) -> Drive:
    """The cubics that `predict` uses."""
    xp, rows = values.graph, _GraphRows(elapsed)
    cubics = Samples(rows, elapsed, values[rows.numbers]).without_overshoot()

    def on_interval(row: Traced) -> Callable[[Traced], Traced]:
        cubic = xp.stack([terms[xp.maximum(row - 1, 0)] for terms in cubics])
        return lambda share: share ** np.arange(4) @ cubic

    return on_interval


class _GraphRows(Rows):
    """Rows whose number is known only when the graph runs."""

    def __init__(self, like: Traced) -> None:
        self.xp, self._count = like.graph, like.graph.length(like)
        self.numbers = self.xp.arange(self._count)

    def shifted(self, x: Traced, by: int) -> Traced:
        xp, wanted = self.xp, self.numbers + by
        rows = xp.minimum(xp.maximum(wanted, 0), self._count - 1)
        return xp.where((abs(rows - wanted) < 1)[:, None], x[rows], 0.0)

    def may_hold(self, mask: Traced) -> bool:
        return True

    def solve(self, lower: Traced, upper: Traced, sides: Traced) -> Traced:
        """By Thomas's algorithm."""

        def eliminate(row: Traced, ratio: Traced, partial: Traced) -> tuple[list[Traced], list[Traced]]:
            pivot = 1 - lower[row] * ratio
            reduced = [upper[row] / pivot, (sides[row] - lower[row] * partial) / pivot]
            return reduced, reduced

        zeros = np.zeros(sides.shape[1])
        ratios, partials = self.xp.scan(eliminate, self._count, [zeros, zeros])

        def substitute(done: Traced, following: Traced) -> tuple[list[Traced], list[Traced]]:
            slope = partials[-1 - done] - ratios[-1 - done] * following
            return [slope], [slope]

        return self.xp.scan(substitute, self._count, [zeros])[0][-1 - self.numbers]

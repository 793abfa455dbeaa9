"""Follow an equilibrium as one input or parameter changes, by pseudo-arclength continuation."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from quadlift.analysis.equilibrium import NEUTRAL, eigenvalues_at
from quadlift.analysis.flow import Flow

_LONGEST_STEP, _SHORTEST_STEP = 0.01, 1e-7
_MOST_STEPS = 2000
_FARTHEST = 10.0  # in sizes of the trained region


class Point(NamedTuple):
    """`place` is the state over the trained region's size, then the share of the swept range."""

    place: np.ndarray
    tangent: np.ndarray
    eigenvalues: np.ndarray

    @property
    def growing(self) -> int:
        return int((self.eigenvalues.real > NEUTRAL).sum())


@dataclass(frozen=True)
class Branch:
    """The curve of equilibria for values from `low` to `high` in one column of the drive."""

    flow: Flow
    column: int
    low: float
    high: float

    def value(self, point: Point) -> float:
        return self._value(point.place[-1])

    def state(self, point: Point) -> np.ndarray:
        return point.place[:-1] * self.flow.size

    def latent(self, point: Point) -> np.ndarray:
        return self._flow_at(point.place).latent(self.state(point))

    def through(self, state: np.ndarray, value: float) -> list[Point]:
        """The points of the curve through this equilibrium, in order along it."""
        place = np.append(state / self.flow.size, (value - self.low) / (self.high - self.low))
        null = np.linalg.svd(self._equations(place)[1])[2][-1]
        start = self._point(place, np.copysign(1, null[-1]) * null)
        onward = self._walk(start)
        if len(onward) > 1 and onward[-1] is start:
            return onward
        back = self._walk(start._replace(tangent=-start.tangent))[:0:-1]
        return [point._replace(tangent=-point.tangent) for point in back] + onward

    def crossings(self, points: list[Point]) -> list[tuple[Point, Point]]:
        """Two points close either side of each place where an eigenvalue's real part changes sign."""
        return [pair for first, last in pairwise(points) for pair in self._bisect(first, last)]

    def _bisect(self, first: Point, last: Point) -> list[tuple[Point, Point]]:
        if first.growing == last.growing:
            return []
        chord = last.place - first.place
        length = np.linalg.norm(chord)
        middle = self._correct(first.place + chord / 2, chord / length) if length > 1e-9 else None
        if middle is None or np.linalg.norm(middle.place - first.place) > 0.9 * length:
            return [(first, last)]
        return self._bisect(first, middle) + self._bisect(middle, last)

    def _walk(self, start: Point) -> list[Point]:
        """On from `start` until the curve leaves the range, runs far off or closes."""
        points, step = [start], _LONGEST_STEP
        farthest = _FARTHEST + self.flow.excess(self.state(start))
        while len(points) < _MOST_STEPS and step > _SHORTEST_STEP:
            last = points[-1]
            stride = step * (1 + self.flow.excess(self.state(last)))
            point = self._correct(last.place + stride * last.tangent, last.tangent)
            # A sharp turn or a long correction means a jump to another curve.
            if point is None or point.tangent @ last.tangent < 0.99 or _apart(point, last) > 1.01 * stride:
                step /= 2
            elif not 0 <= point.place[-1] <= 1:
                return points + self._end_between(last, point)
            elif self.flow.excess(self.state(point)) > farthest:
                break
            elif len(points) > 5 and _apart(last, start) < stride and last.tangent @ start.tangent > 0.9:
                return [*points, start]
            else:
                points.append(point)
                step = min(2 * step, _LONGEST_STEP)
        return points

    def _end_between(self, inside: Point, outside: Point) -> list[Point]:
        chord = outside.place - inside.place
        share = (np.clip(outside.place[-1], 0, 1) - inside.place[-1]) / chord[-1]
        end = self._correct(inside.place + share * chord, np.sign(chord[-1]) * np.eye(len(chord))[-1])
        return [end] if end is not None and share > 1e-9 else []

    def _correct(self, place: np.ndarray, normal: np.ndarray) -> Point | None:
        """Where the curve meets the plane through `place`."""
        for _ in range(8):
            rate, slopes = self._equations(place)
            bordered = np.vstack([slopes, normal])
            sides = np.column_stack([np.append(-rate, 0), np.eye(len(place))[-1]])
            step, tangent = np.linalg.lstsq(bordered, sides)[0].T
            place = place + step
            if abs(step).max() < 1e-10 and abs(rate).max() < 1e-8 * (1 + abs(slopes).max()):
                return self._point(place, tangent)
        return None

    def _point(self, place: np.ndarray, tangent: np.ndarray) -> Point:
        eigenvalues = eigenvalues_at(self._flow_at(place), place[:-1] * self.flow.size)
        return Point(place, tangent / np.linalg.norm(tangent), eigenvalues)

    def _equations(self, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rate, by_state, by_drive = self._flow_at(place).expand(place[:-1] * self.flow.size)
        width = (self.high - self.low) / self.flow.model.dynamics.drive_scale[self.column]
        return rate, np.column_stack([by_state * self.flow.size, by_drive[:, self.column] * width])

    def _flow_at(self, place: np.ndarray) -> Flow:
        return self.flow.with_value(self.column, self._value(place[-1]))

    def _value(self, share: float) -> float:
        return float(self.low + share * (self.high - self.low))


def _apart(first: Point, second: Point) -> float:
    return float(np.linalg.norm(first.place - second.place))

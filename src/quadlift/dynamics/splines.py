"""Cubics through samples: the not-a-knot spline, and where set points make it a straight line instead.

Arrays are (rows, channels), row k standing for sample k and for the interval after it. Masks are 0 or 1.
The same lines run on NumPy and, with other `Rows`, in an exported graph.
"""

from typing import Any, NamedTuple

import numpy as np

Array = Any  # NumPy, or any array that follows the array API

# Ratios of neighbouring spacings. They are not round, so that rounding does not decide about round times.
_UNEVEN, _VERY_UNEVEN = 1.45, 2.9
_STEEPEST = 3.0  # slope over secant, up to which a cubic is monotone (Fritsch and Carlson)
_SWING = 0.1  # of the samples' range; the peaks of a smooth record lie no further beyond it


class Rows:
    """What is done along the rows."""

    xp: Any = np

    def shifted(self, x: Array, by: int) -> Array:
        """In row k, row k + `by` of x, or 0 where there is none."""
        moved = np.zeros_like(x)
        moved[max(-by, 0) : max(len(x) - by, 0)] = x[max(by, 0) : max(len(x) + by, 0)]
        return moved

    def may_hold(self, mask: Array) -> bool:
        return bool(mask.any())

    def solve(self, lower: Array, upper: Array, sides: Array) -> Array:
        """The s with lower[k] s[k - 1] + s[k] + upper[k] s[k + 1] = sides[k]."""
        from scipy.linalg import solve_banded

        # Channels with equations of their own are put end to end.
        bands = [self.shifted(upper, -1), np.ones_like(lower), self.shifted(lower, 1)]
        stacked = sides.reshape(lower.size, -1, order="F")
        slopes = solve_banded((1, 1), [band.ravel("F") for band in bands], stacked, check_finite=False)
        return slopes.reshape(sides.shape, order="F")


class Cubics(NamedTuple):
    """On each interval, the coefficients of the powers of the share of it that has passed."""

    constant: Array
    linear: Array
    square: Array
    cube: Array


class Samples:
    def __init__(self, rows: Rows, times: Array, values: Array) -> None:
        self._rows, self._xp, self._at, self._values = rows, rows.xp, rows.shifted, values
        self._exists = self._at(0 * times[:, None] + 1, 1)
        self._widths = self._xp.where(self._exists > 0, self._at(times[:, None], 1) - times[:, None], 1.0)
        self._secants = self._exists * (self._at(values, 1) - values) / self._widths

    def smooth(self) -> Cubics:
        return self._hermite(*self._slopes(self._exists))

    def without_overshoot(self) -> Cubics:
        """As `smooth`, but straight along flat stretches and steps, whose corners then do not ring."""
        xp, widths = self._xp, self._exists * self._widths
        before, after = (xp.where(self._at(widths, by) > 0, self._at(widths, by), widths) for by in (-1, 1))
        shorter, longer = xp.minimum(before, after) / self._widths, xp.maximum(before, after) / self._widths
        straight = xp.maximum(self._flat(shorter, longer), self._steps(longer))
        cubics, long = self._cornered(straight), self._exists * self._mask(shorter < 1 / _VERY_UNEVEN)
        if self._rows.may_hold(long) and self._rows.may_hold(swinging := long * self._swinging(cubics)):
            return self._cornered(xp.maximum(straight, swinging))
        return cubics

    def _flat(self, shorter: Array, longer: Array) -> Array:
        """Intervals between equal samples, unless those may all be even samples on either side of a peak."""
        xp, level = self._xp, self._exists - self._mask(abs(self._secants) > 0)
        uneven = self._mask(shorter < 1 / _UNEVEN) + self._mask(longer > _UNEVEN)
        telling = xp.sum(level * (self._at(level, 1) + uneven), axis=0)
        return level * self._mask(telling + self._mask(xp.sum(2 * level - self._exists, axis=0) > -0.5) > 0)

    def _steps(self, longer: Array) -> Array:
        """Short intervals that are far steeper than both of their neighbours."""
        steepness = abs(self._secants)
        beside = self._xp.maximum(self._at(steepness, -1), self._at(steepness, 1))
        return self._mask((longer > _VERY_UNEVEN) & (steepness > _STEEPEST * beside))

    def _swinging(self, cubics: Cubics) -> Array:
        """Intervals whose middle lies well beyond all the samples."""
        high, low = self._xp.max(self._values, axis=0), -self._xp.max(-self._values, axis=0)
        middle = cubics.constant + cubics.linear / 2 + cubics.square / 4 + cubics.cube / 8
        return self._mask(abs(middle - (high + low) / 2) > (0.5 + _SWING) * (high - low))

    def _cornered(self, straight: Array) -> Cubics:
        """Lines with splines between them, which near the lines are monotone where their samples are."""
        if not self._rows.may_hold(straight):
            return self.smooth()
        xp, at, secants, curved = self._xp, self._at, self._secants, self._exists - straight
        turns = xp.minimum(at(curved * secants, -1) * secants, at(curved * secants, 1) * secants) < 0
        is_limited = xp.where(turns, 0.0, at(straight, -1) + at(straight, 1)) > 0
        low, high = xp.minimum(_STEEPEST * secants, 0), xp.maximum(_STEEPEST * secants, 0)
        slopes = [xp.where(is_limited, xp.minimum(xp.maximum(s, low), high), s) for s in self._slopes(curved)]
        return self._hermite(*(xp.where(straight > 0, secants, s) for s in slopes))

    def _slopes(self, curved: Array) -> tuple[Array, Array]:
        """At both ends of each interval, for a separate spline on each stretch of `curved` ones."""
        at, xp = self._at, self._xp
        curves, secants = ({by: at(x, by) for by in range(-3, 3)} for x in (curved, self._secants))
        widths = {by: xp.where(curves[by] > 0, at(self._widths, by), 1.0) for by in range(-2, 2)}

        def end(own: int, inner: int, third: int) -> tuple[Array, Array]:
            """One interval is a line, two are a parabola, and of more the outer two are one cubic."""
            is_cubic, share = curves[inner] * curves[third] > 0, widths[own] / (widths[own] + widths[inner])
            cubic_side = (2 + share) * secants[own] + share * share / (1 - share) * secants[inner]
            side = xp.where(is_cubic, cubic_side, (1 + curves[inner]) * secants[own])
            return xp.where(is_cubic, 1 / (1 - share), curves[inner]), side

        inside = curves[-1] * curves[0]  # where the curvature is continuous
        opens, closes, both = curves[0] - inside, curves[-1] - inside, 2 * (widths[-1] + widths[0])
        (forward, opening), (backward, closing) = end(0, 1, 2), end(-1, -2, -3)
        lower, upper = inside * widths[0] / both, inside * widths[-1] / both
        sides = 3 * (lower * secants[-1] + upper * secants[0]) + opens * opening + closes * closing
        slopes = self._rows.solve(lower + closes * backward, upper + opens * forward, sides)
        return slopes, at(slopes, 1)

    def _hermite(self, left: Array, right: Array) -> Cubics:
        first, rise, last = (self._widths * slope for slope in (left, self._secants, right))
        return Cubics(self._values, first, 3 * rise - 2 * first - last, first + last - 2 * rise)

    def _mask(self, condition: Array) -> Array:
        return self._xp.astype(condition, np.float64)

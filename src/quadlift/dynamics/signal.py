"""Values as piecewise cubics of time: splined samples, held samples or a followed function."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from quadlift.dynamics.splines import Cubics, Rows, Samples

DEGREE = 3
_MOST_HALVINGS = 24
_MOST_EXTRA_PIECES = 200_000  # a function that is rough everywhere cannot be followed more closely


class Signal(NamedTuple):
    """From `breaks[i]` on, the value is Σ pieces[i, k] (t - breaks[i])^k."""

    breaks: np.ndarray  # (pieces,)
    pieces: np.ndarray  # (pieces, DEGREE + 1, channels)

    def __call__(self, times: np.ndarray, side: str = "right") -> np.ndarray:
        """Values at `times`; at a jump, those on the given side."""
        index = np.maximum(np.searchsorted(self.breaks, times, side) - 1, 0)  # type: ignore[call-overload]
        powers = (times - self.breaks[index])[..., None] ** np.arange(self.pieces.shape[1])
        return np.einsum("...k,...kc->...c", powers, self.pieces[index])

    def for_kernels(self) -> "Signal":
        return Signal(*(np.array(part, np.float64, order="C") for part in self))


NO_INPUTS = Signal(np.zeros(1), np.zeros((1, 1, 0)))


def interpolate(times: np.ndarray, values: np.ndarray, hold: bool = False) -> Signal:
    """Inputs (time, channels) held until the next sample, or as a spline in which steps do not overshoot."""
    if not values.size:
        times, values = times[:1], values[:1]
    if hold or len(times) == 1:
        pieces = np.zeros((len(times), DEGREE + 1, values.shape[1]))
        pieces[:, 0] = values
        return Signal(times, pieces)
    return _in_time(times, Samples(Rows(), times, values).without_overshoot())


def spline(times: np.ndarray, values: np.ndarray) -> Signal:
    """The plain cubic spline, for states: unlike `interpolate`, it is linear in the values."""
    return (
        _in_time(times, Samples(Rows(), times, values).smooth())
        if len(times) > 1
        else interpolate(times, values)
    )


def _in_time(times: np.ndarray, cubics: Cubics) -> Signal:
    widths = np.diff(times)[:, None]
    return Signal(times[:-1], np.stack([terms[:-1] / widths**k for k, terms in enumerate(cubics)], axis=1))


def follow(function: Callable[[np.ndarray], np.ndarray], end: float, width: float) -> Signal:
    """Cubics of at most `width` that match `function` on [0, end], halved where it bends or jumps.

    `function` maps (times,) to (times, channels) of about unit size.
    """
    nodes = np.array([0, 0.25, 0.75, 1, 0.5])  # the last one checks the cubic through the others
    powers = nodes[:, None] ** np.arange(DEGREE + 1)
    starts = np.arange(0, max(end, 1e-9 * width), width)
    widths = np.diff(starts, append=max(end, 1e-9 * width))
    allowance = len(starts) + _MOST_EXTRA_PIECES
    breaks, pieces = [], []
    for halvings in range(_MOST_HALVINGS + 1):
        times = np.minimum(starts[:, None] + widths[:, None] * nodes, end)
        values = function(times.ravel()).reshape(*times.shape, -1)
        cubics = np.linalg.inv(powers[:-1]) @ values[:, :-1]
        allowance -= len(starts)
        rough = abs(powers[-1] @ cubics - values[:, -1]).max(axis=1) > 1e-6
        rough &= halvings < _MOST_HALVINGS and 2 * rough.sum() <= allowance
        breaks.append(starts[~rough])
        pieces.append((cubics / widths[:, None, None] ** np.arange(DEGREE + 1)[:, None])[~rough])
        if not rough.any():
            break
        widths = np.tile(widths[rough] / 2, 2)
        starts = np.concatenate([starts[rough], starts[rough] + widths[: rough.sum()]])
    order = np.argsort(np.concatenate(breaks))
    return Signal(np.concatenate(breaks)[order], np.concatenate(pieces)[order])

"""A tanh for vector instructions. NumPy's, in double precision, would be most of a forecast's time."""

import numpy as np

from quadlift.compiled import kernel

_SATURATED = 20.0  # from here on, tanh rounds to 1


@kernel
def apply_tanh(values: np.ndarray) -> None:
    """In place, on a flat array: Lambert's continued fraction at x / 32, then five doublings of the angle."""
    for i in range(len(values)):
        x = values[i]
        x = (_SATURATED if x > _SATURATED else -_SATURATED if x < -_SATURATED else x) / 32
        square = x * x
        odd = x * (2027025 + square * (270270 + square * (6930 + square * 36)))
        even = 2027025 + square * (945945 + square * (51975 + square * (630 + square)))
        for _ in range(5):
            odd, even = 2 * odd * even, even * even + odd * odd
        values[i] = odd / even

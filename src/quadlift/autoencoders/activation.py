"""Activations for vector instructions. With NumPy's tanh they would be most of a forecast's time."""

import numpy as np

from quadlift.compiled import kernel

_SATURATED = 20.0  # from here on, tanh rounds to 1
_TEN = np.float32(10)  # likewise, in single precision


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


@kernel
def apply_silu(rows: np.ndarray, bias: np.ndarray) -> None:
    """x (1 + tanh x) of x = rows + bias, in place and in single precision, by the same means at x / 8."""
    for row in range(len(rows)):
        for i in range(len(bias)):
            x = rows[row, i] + bias[i]
            y = (_TEN if x > _TEN else -_TEN if x < -_TEN else x) * np.float32(1 / 8)
            square = y * y
            odd = y * (np.float32(945) + square * (np.float32(105) + square))
            even = np.float32(945) + square * (np.float32(420) + square * np.float32(15))
            for _ in range(3):
                odd, even = (odd + odd) * even, even * even + odd * odd
            rows[row, i] = x + x * (odd / even)

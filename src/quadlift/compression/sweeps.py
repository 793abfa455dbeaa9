"""Kernels for passes with little arithmetic a value, where matrix products would mostly be copying."""

import numpy as np

from quadlift.compiled import kernel

_COLUMNS = 1024  # whose sums or basis stay in the cache from row to row


@kernel
def add_rows(
    tile: np.ndarray,
    origin: np.ndarray,
    targets: np.ndarray,
    factors: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Add each row, less `origin`, to one of the `sums` by its factor, and to the last by its count."""
    for first in range(0, len(origin), _COLUMNS):
        part = slice(first, first + _COLUMNS)
        zero, total, squared = origin[part], sums[-1][part], squares[part]
        for row in range(len(tile)):
            values, target, factor, count = (
                tile[row][part],
                sums[targets[row]][part],
                factors[row],
                counts[row],
            )
            for j in range(len(zero)):
                value = values[j] - zero[j]
                target[j] += factor * value
                total[j] += count * value
                squared[j] += count * value * value


@kernel
def project_rows(
    tile: np.ndarray,
    mean: np.ndarray,
    factors: np.ndarray,
    basis: np.ndarray,
    coefficients: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Add the coefficients and squared norms of the scaled rows, in fours that share loads of the basis."""
    scaled, totals = np.zeros((4, _COLUMNS)), np.zeros(4)
    for first in range(0, len(mean), _COLUMNS):
        part = slice(first, first + _COLUMNS)
        zero, factor = mean[part], factors[part]
        for top in range(0, len(tile), 4):
            count = min(4, len(tile) - top)
            for i in range(count):
                values, square = tile[top + i][part], 0.0
                for j in range(len(zero)):
                    scaled[i, j] = value = (values[j] - zero[j]) * factor[j]
                    square += value * value
                squares[top + i] += square
            for k in range(len(basis)):
                vector, a, b, c, d = basis[k][part], 0.0, 0.0, 0.0, 0.0
                for j in range(len(vector)):
                    a, b = a + vector[j] * scaled[0, j], b + vector[j] * scaled[1, j]
                    c, d = c + vector[j] * scaled[2, j], d + vector[j] * scaled[3, j]
                totals[0], totals[1], totals[2], totals[3] = a, b, c, d
                for i in range(count):
                    coefficients[top + i, k] += totals[i]

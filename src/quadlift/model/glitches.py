"""Find rows of a record that do not belong with their neighbours."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

FEWEST_ROWS = 8  # that show what is usual
_GLITCH = 5.0  # times the upper quartile of the changes from row to row: eight standard deviations of noise
_HARMLESS = 0.005  # of the fluctuation


def glitches_in(values: np.ndarray) -> np.ndarray:
    """The rows of scaled values that lie far from the median of five, given how much the others change."""
    if len(values) < FEWEST_ROWS or not np.isfinite(values).all():
        return np.zeros(len(values), bool)
    around = sliding_window_view(np.pad(values, ((2, 2), (0, 0)), "reflect"), 5, axis=0)
    changes = np.linalg.norm(np.diff(values, axis=0), axis=1)
    # A glitch makes two large changes, and a quick transient more.
    nearby = np.sort(sliding_window_view(np.pad(changes, 3), 6), axis=1)[:, -3]
    limit = np.maximum(_GLITCH * np.maximum(np.quantile(changes, 0.75), nearby), _HARMLESS)
    return np.linalg.norm(values - np.median(around, axis=2), axis=1) > limit

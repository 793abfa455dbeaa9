"""How far a model's law and its readings are to be trusted."""

from typing import NamedTuple

import numpy as np

LEAST_VARIANCE = 1e-14
_FEWEST, _REMEMBERED = 3, 50  # rows


class NoiseModel(NamedTuple):
    """Variances of the base states, and of scaled readings."""

    spread: np.ndarray  # (base, base): of the training states about their mean
    process: np.ndarray  # (base, base): what the law leaves unexplained in a unit of the model's time
    readings: np.ndarray  # of each channel, or of each POD coefficient of a field
    rest: float  # of each cell of a field, outside its modes
    error: float  # of a free run: a miss of about this size may be the model's own


class ExtraNoise:
    """Finds sensors that are noisier than was thought, as they are read.

    White noise makes successive changes of a miss oppose each other, which an error in the state does not.
    """

    def __init__(self, count: int) -> None:
        self.variances, self.is_found = np.zeros(count), False
        self._sums, self._rows = np.zeros((2, count)), 0.0
        self._miss = self._change = np.full(count, np.nan)

    def note(self, before: np.ndarray, after: np.ndarray) -> None:
        """The misses of one row, before and after the state was corrected with it."""
        change = before - self._miss
        moments = np.nan_to_num([-change * self._change, (change**2 + self._change**2) / 2])
        self._miss, self._change = after, change
        if not moments.any():
            return
        self._rows = min(self._rows + 1, _REMEMBERED)
        self._sums += (moments - self._sums) / self._rows
        opposed, squares = self._sums
        # Their ratio is a half for white noise, and about 0 for anything that persists.
        is_white = self._rows >= _FEWEST and np.mean(opposed / (squares + LEAST_VARIANCE)) > 1 / 4
        self.variances, self.is_found = is_white * squares / 2, bool(is_white)

"""The error to expect of a forecast, from its lead time and from how new its path is to the model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from quadlift.model.coverage import Coverage, spread_along

LOST = 2**0.5  # the error of a forecast that has nothing to do with the truth
_DEGREES_OF_FREEDOM = 3  # a few runs measure the size of the error only roughly
_NOVELTY_ROWS = 1000


class Growth(NamedTuple):
    """Errors at rising lead times, and the power of the lead time by which they go on after the last."""

    leads: np.ndarray
    errors: np.ndarray
    power: float

    def at(self, leads: np.ndarray) -> np.ndarray:
        return np.interp(leads, self.leads, self.errors) * np.maximum(leads / self.leads[-1], 1) ** self.power


@dataclass(frozen=True, eq=False)
class Bands:
    """Errors are root mean squares of the scaled state, and the two curves leave out the `noise`."""

    held_out: Growth
    replay: Growth
    noise: float
    shares: np.ndarray | None  # of each channel in the squared error, about 1; None for a field
    coverage: Coverage
    held_out_novelty: float

    def errors(self, leads: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Along a path of (base states, drive). What was new on the way still counts afterwards."""
        rows = spread_along(points, _NOVELTY_ROWS)
        novelty = self.coverage.novelty(points[rows])
        so_far = np.interp(leads, leads[rows], novelty.cumsum() / np.arange(1, 1 + len(rows)))
        # More data would mend only part of an error: the rest comes from the model's form.
        unseen = self.held_out.at(leads) * (1 + np.sqrt(so_far / self.held_out_novelty)) / 2
        return np.maximum(unseen, self.replay.at(leads))

    def half_width(self, errors: np.ndarray, shares: np.ndarray, level: float) -> np.ndarray:
        """(rows, cells), in scaled units: the model's error follows Student's law, and the noise Gauss's."""
        from scipy.special import ndtri, stdtrit

        gauss, student = ndtri((1 + level) / 2), stdtrit(_DEGREES_OF_FREEDOM, (1 + level) / 2)
        # The size of a saturated error is not in doubt.
        model = np.minimum(student * errors, gauss * np.maximum(errors, LOST))
        return np.sqrt(model[:, None] ** 2 * shares + (gauss * self.noise) ** 2)

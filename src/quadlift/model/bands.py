"""The error to expect of a forecast, from the errors that were measured and from its own path."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from quadlift.model.committee import Committee

LOST = 2**0.5  # the error of a forecast that has nothing to do with the truth
_DEGREES_OF_FREEDOM = 3  # a few runs measure the size of the error only roughly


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
    committee: Committee | None

    def errors(self, leads: np.ndarray, reach: np.ndarray, doubt: np.ndarray) -> np.ndarray:
        """`reach` is 1 within the trained range and grows beyond it, and `doubt` is the committee's error."""
        # All refits share the model's form, and the terms that it lacks are at least quadratic.
        measured = np.maximum(self.held_out.at(leads), self.replay.at(leads)) * _so_far(reach**2)
        # A forecast is at worst unrelated to a truth of its own size, or of the training data's.
        most = LOST * _so_far(reach)
        doubt = np.minimum(doubt, most)
        return np.minimum(np.hypot(measured, np.maximum(doubt, _so_far(doubt))), most)

    def half_width(self, errors: np.ndarray, shares: np.ndarray, level: float) -> np.ndarray:
        """(rows, cells), in scaled units: the model's error follows Student's law, and the noise Gauss's."""
        from scipy.special import ndtri, stdtrit

        gauss, student = ndtri((1 + level) / 2), stdtrit(_DEGREES_OF_FREEDOM, (1 + level) / 2)
        # The size of a saturated error is not in doubt.
        model = np.minimum(student * errors, gauss * np.maximum(errors, LOST))
        return np.sqrt(model[:, None] ** 2 * shares + (gauss * self.noise) ** 2)


def _so_far(values: np.ndarray) -> np.ndarray:
    """The running root mean square: what went wrong on the way still counts afterwards."""
    return np.sqrt((values**2).cumsum() / np.arange(1, 1 + len(values)))

"""The region that a model was trained on, and where a forecast leaves it."""

from typing import NamedTuple

import numpy as np

from quadlift.data import Layout

# Shares of the trained range. Latent paths get more, as a settling oscillation still grows a little.
_LATENT_MARGIN, _DRIVE_MARGIN = 0.1, 0.02


class Ranges(NamedTuple):
    latent: np.ndarray  # (2, r): lowest and highest
    drive: np.ndarray  # (2, inputs + parameters), in the user's units
    misfit: float  # the largest reconstruction error that a familiar snapshot has

    def latent_excursions(self, layout: Layout, times: np.ndarray, latent: np.ndarray) -> list[str]:
        outside = _outside(latent.T.copy(), self.latent[..., None], _LATENT_MARGIN)  # long rows are quicker
        if not outside.any():
            return []
        strayed = np.flatnonzero(outside.any(axis=0))
        subject = "The start lies outside" if strayed[0] == 0 else "The latent path leaves"
        return [f"{subject} the trained range from time {layout.clock.label(times[strayed[0]])}."]

    def drive_excursions(self, layout: Layout, times: np.ndarray, drive: np.ndarray) -> list[str]:
        """A sentence for each input and parameter that leaves its range."""
        notes = []
        names = [f"Input {n}" for n in layout.input_names] + [
            f"Parameter {n}" for n in layout.parameter_names
        ]
        outside = _outside(drive, self.drive, _DRIVE_MARGIN)
        for column in np.flatnonzero(outside.any(axis=0)):
            row, (low, high) = outside[:, column].argmax(), self.drive[:, column]
            notes.append(
                f"{names[column]} is {drive[row, column]:.6g}, outside the trained range {low:.6g} to "
                f"{high:.6g}, from time {layout.clock.label(times[row])}."
            )
        return notes


def _outside(values: np.ndarray, limits: np.ndarray, margin: float) -> np.ndarray:
    low, high = limits
    slack = margin * (high - low) + 1e-12 * abs(high)
    return (values < low - slack) | (values > high + slack)

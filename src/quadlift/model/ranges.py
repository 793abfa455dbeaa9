"""The region that a model was trained on, and where a forecast leaves it."""

from typing import NamedTuple

import numpy as np

from quadlift.data import Layout
from quadlift.model.ties import find_ties

# Shares of the trained range. Latent paths get more, as a settling oscillation still grows a little.
_LATENT_MARGIN, _DRIVE_MARGIN = 0.1, 0.02


class Ranges(NamedTuple):
    latent: np.ndarray  # (2, r): lowest and highest
    drive: np.ndarray  # (2, inputs + parameters), in the user's units
    misfit: float  # the largest reconstruction error that a familiar snapshot has
    ties: np.ndarray | None = None  # (ties, 1 + r + drive): within range, |tie · (1, z, drive)| ≤ 1

    @classmethod
    def of(cls, layout: Layout, latent: list[np.ndarray], drive: list[np.ndarray], misfit: float) -> "Ranges":
        """From each training run's latent states (rows, r), and its drive there in the user's units."""
        return cls(
            _extremes(latent), _extremes(drive), misfit, find_ties(latent, drive, len(layout.input_names))
        )

    def tie_notes(self, layout: Layout) -> list[str]:
        """For a summary, a sentence for each combination that never varied."""
        ties = () if self.ties is None else self.ties
        return [
            f"{self._tied(layout, tie)}, so the model has not learned to move them apart." for tie in ties
        ]

    def broken_ties(
        self, layout: Layout, times: np.ndarray, latent: np.ndarray, drive: np.ndarray
    ) -> list[str]:
        if self.ties is None or not self.ties.size:
            return []
        broken = abs(self.ties[:, :1] + self.ties[:, 1:] @ np.hstack([latent, drive]).T) > 1
        label = layout.clock.label
        return [
            f"{self._tied(layout, tie)}, and here they part from time {label(times[rows.argmax()])}."
            for tie, rows in zip(self.ties, broken, strict=True)
            if rows.any()
        ]

    def latent_excursions(self, layout: Layout, times: np.ndarray, latent: np.ndarray) -> list[str]:
        outside = _outside(latent.T.copy(), self.latent[..., None], _LATENT_MARGIN)  # long rows are quicker
        if not outside.any():
            return []
        row = outside.any(axis=0).argmax()
        subject = "The latent path leaves" if row else "The start lies outside"
        return [f"{subject} the trained range from time {layout.clock.label(times[row])}."]

    def drive_excursions(self, layout: Layout, times: np.ndarray, drive: np.ndarray) -> list[str]:
        """A sentence for each input and parameter that leaves its range."""
        notes, outside = [], _outside(drive, self.drive, _DRIVE_MARGIN)
        for column in np.flatnonzero(outside.any(axis=0)):
            row, (low, high) = outside[:, column].argmax(), self.drive[:, column]
            name = _drive_names(layout)[column]
            notes.append(
                f"{name[0].upper()}{name[1:]} is {drive[row, column]:.6g}, outside the trained range "
                f"{low:.6g} to {high:.6g}, from time {layout.clock.label(times[row])}."
            )
        return notes

    def telling_rows(self, inputs: np.ndarray) -> np.ndarray:
        """Those of `inputs` that `drive_excursions` needs: the first, and where each input first strays."""
        outside = _outside(inputs, self.drive[:, : inputs.shape[1]], _DRIVE_MARGIN)
        return np.union1d([0], outside.argmax(axis=0))

    def _tied(self, layout: Layout, tie: np.ndarray) -> str:
        of_state, of_drive = np.split(tie[1:], [self.latent.shape[1]])
        names = " and ".join(_drive_names(layout)[column] for column in np.flatnonzero(of_drive))
        how = "followed the state, as under feedback" if of_state.any() else "moved together"
        return f"In training, {names} always {how}"


def _drive_names(layout: Layout) -> list[str]:
    return [f"input {n}" for n in layout.input_names] + [f"parameter {n}" for n in layout.parameter_names]


def _extremes(runs: list[np.ndarray]) -> np.ndarray:
    values = np.concatenate(runs)
    return np.array([values.min(axis=0), values.max(axis=0)])


def _outside(values: np.ndarray, limits: np.ndarray, margin: float) -> np.ndarray:
    low, high = limits
    slack = margin * (high - low) + 1e-12 * abs(high)
    return (values < low - slack) | (values > high + slack)

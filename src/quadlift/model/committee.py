"""How far the data leaves a forecast open: the distance to those of models that each missed a part of it."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from quadlift.autoencoders.compressed import Network
from quadlift.dynamics.estimation import fit_starts
from quadlift.dynamics.law import Law

if TYPE_CHECKING:
    from quadlift.dynamics.stepping import Steps

_SOLVER_ERROR = 1e-8  # that the truth and a forecast have from their integrators
_COMPARED_ROWS = 2000


class Member(NamedTuple):
    """A law of the base states, and their decoder to the leading modes, whose norm is the scaled error."""

    law: Law
    decoder: Network

    def outputs(self, steps: "Steps", drive: np.ndarray, rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
        from quadlift.dynamics.stepping import roll

        return self.decoder(np.hstack([roll(self.law, steps, starts, _SOLVER_ERROR), drive])[rows])


class Committee(NamedTuple):
    """The `refits` have nearly the coordinates of the `model`, and match its outputs over an `opening`."""

    model: Member
    refits: tuple[Member, ...]
    opening: float  # in the model's time unit; zero where one snapshot is a whole state
    rank: int  # of the refit that stands for all, from the nearest to the model
    gain: float  # the model's error over that distance

    def errors(
        self, times: np.ndarray, drive: np.ndarray, restart: np.ndarray, starts: np.ndarray
    ) -> np.ndarray:
        """The error at each row of windows that begin at `restart`; infinite after a blow-up."""
        every, window = np.arange(len(times)), restart.cumsum() - 1
        compared = np.unique(np.linspace(0, len(times) - 1, _COMPARED_ROWS).round().astype(int))
        early = np.flatnonzero(abs(times - times[restart][window]) <= self.opening)
        whole = _straight(times, drive, restart), drive, compared
        opening = _straight(times[early], drive[early], restart[early]), drive[early], every[: len(early)]

        def misses(refit: Member, wanted: np.ndarray, guesses: np.ndarray) -> np.ndarray:
            return refit.outputs(*opening, guesses) - wanted

        with np.errstate(all="ignore"):
            wanted, own, apart = self.model.outputs(*opening, starts), self.model.outputs(*whole, starts), []
            for refit in self.refits:
                found = fit_starts(partial(misses, refit, wanted), starts, np.flatnonzero(restart[early]), 3)
                # The nudge shows chaos even where the data leaves no doubt about the law.
                apart.append(np.linalg.norm(refit.outputs(*whole, found + _SOLVER_ERROR) - own, axis=1))
            typical = np.sort(np.nan_to_num(apart, nan=np.inf, posinf=np.inf), axis=0)[self.rank]
            # A distance as large as the data has stopped growing, so the gain no longer lowers it.
            return (typical * np.maximum(self.gain, np.minimum(typical, 1)))[compared.searchsorted(every)]


def _straight(times: np.ndarray, drive: np.ndarray, restart: np.ndarray) -> "Steps":
    """With the drive straight between the rows, which serves as all members get the same."""
    from quadlift.dynamics.stepping import Steps

    before, zero = np.roll(drive, 1, axis=0), np.zeros_like(drive)
    cubics = np.stack([before, drive - before, zero, zero], axis=1)
    return Steps(restart, abs(np.diff(times, prepend=0)) * ~restart, cubics)

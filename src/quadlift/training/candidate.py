"""A model in training, in the units of a `Record`."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from quadlift.autoencoders.compressed import Network
from quadlift.dynamics.estimation import fit_starts
from quadlift.dynamics.law import Law
from quadlift.dynamics.stepping import roll
from quadlift.preparation.table import Table
from quadlift.training.bounded import Bounded
from quadlift.training.projection import Ridge

ROUNDING = 1e-8  # an error that training cannot lower
LOOSEST = 1e-4  # tolerance of a step


class Reader(NamedTuple):
    """What an encoder reads: (modes and drive, now and at `lags` earlier rows, - centre) @ mixing."""

    modes: int
    lags: int
    centre: np.ndarray
    mixing: np.ndarray

    def __call__(self, table: Table) -> np.ndarray:
        return (observations(table, self.modes, self.lags) - self.centre) @ self.mixing


def observations(table: Table, modes: int, lags: int) -> np.ndarray:
    past = table.past[:, :lags]
    past = np.dstack([past[:, :, :modes], past[:, :, past.shape[2] - table.drive.shape[1] :]])
    return np.hstack([table.coefficients[:, :modes], table.drive, past.reshape(len(past), -1)])


class Learning(NamedTuple):
    """Priors for coordinates that are trained with the law: on the encoder's output and on hidden weights."""

    encoder: Ridge
    hidden: float
    drift: float  # of nudged copies of the path
    pace: float = 1.0  # the time in which they move by their own size
    units: int = 0  # of the decoder, that are trained; any others only add detail
    spare: int = 0  # units that each network gains once it has proved worth more training


class Smoothing(NamedTuple):
    """The usual slopes of the random units that replace each `trained` network; 0 leaves it as it is."""

    encoder: float
    decoder: float
    trained: tuple[Reader, Network, Network] | None = None


@dataclass(frozen=True)
class Candidate:
    """Its coordinates are learned if it has `learning`, the data's own if it has `anchors`, and else any."""

    family: str
    settings: str  # tell it from the family's other starts
    form: Law | Bounded
    priors: np.ndarray  # on the law's weights, over the misfit
    reader: Reader
    encoder: Network
    decoder: Network
    learning: Learning | None = None
    smoothing: Smoothing | None = None
    anchors: np.ndarray | None = None  # how much an error in each coordinate counts
    moments: np.ndarray | None = (
        None  # the means of (1, z) z that fix the scale of coordinates which could drift
    )
    emphasis: np.ndarray | float = 1.0  # on each channel's error
    companions: int = 0  # states that carry other modes between the samples
    growth: float | None = None  # the fastest that training may give the linear part
    error: float = 0.01  # the root of the misfit
    trust: float = 0.03  # in the encoder: the weight of its error against the decoder's, when estimating
    span: float = 0.0  # of the windows that it has been trained on
    rows: int = 0
    is_white: bool = False  # whether its residuals are only noise
    trace: tuple[float, ...] = field(default=(), repr=False)  # the error after each step
    stop: str = "it is a regression, and was not refined"

    @property
    def law(self) -> Law:
        return self.form if isinstance(self.form, Law) else self.form.law

    @property
    def base_dim(self) -> int:
        return len(self.law.weights)

    def for_training(self) -> "Candidate":
        """With its trained networks, if smooth ones stand in for them."""
        if not (self.smoothing and self.smoothing.trained):
            return self
        (reader, encoder, decoder), smoothing = self.smoothing.trained, self.smoothing._replace(trained=None)
        return replace(self, reader=reader, encoder=encoder, decoder=decoder, smoothing=smoothing)

    def encode(self, table: Table) -> np.ndarray:
        return self.encoder(self.reader(table))

    def misses(self, table: Table, path: np.ndarray) -> np.ndarray:
        return self.decoder(np.hstack([path, table.drive])) - table.coefficients

    def tolerance(self, span: float) -> float:
        """So tight that the law does not learn the integrator's own error."""
        return float(np.clip(0.01 * self.error / max(span, 1), 1e-9, LOOSEST))

    def estimated_starts(self, table: Table, restart: np.ndarray, opening: np.ndarray) -> np.ndarray:
        """Each window's start from its `opening` rows, as `forecast` takes it from a history."""
        table, restart = table.take(opening), restart[opening]
        encoded, firsts = self.encode(table), np.flatnonzero(restart)
        starts, place = encoded[restart], np.arange(len(restart)) - firsts[restart.cumsum() - 1]
        # A nonlinear path from a poor guess is soon too far off to show the way.
        for share in (0.2, 1.0) if self.law.degrees.max() > 1 else (1.0,):
            rows = place <= share * place.max()
            residuals = partial(self._residuals, table.take(rows), restart[rows], encoded[rows])
            starts = fit_starts(residuals, starts, np.flatnonzero(restart[rows]), 3)
        return starts

    def _residuals(
        self, table: Table, restart: np.ndarray, encoded: np.ndarray, starts: np.ndarray
    ) -> np.ndarray:
        path = roll(self.law, table.steps(restart), starts, self.tolerance(1.0))
        return np.hstack([self.misses(table, path), self.trust * (path - encoded)])

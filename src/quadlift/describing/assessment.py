"""The errors that a summary reports, from the validation's free runs."""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from quadlift.describing.assembly import sample, scaled_rows
from quadlift.model.bands import LOST
from quadlift.model.space import Decoder
from quadlift.selection.study import Study
from quadlift.selection.validation import EXACT, Windows
from quadlift.training.candidate import Candidate

_GLITCH = 3  # times the errors around it


class Squares(NamedTuple):
    """Squared errors at the rows of some windows, relative to the data's spread; NaN where not measured."""

    windows: Windows
    forecast: np.ndarray
    reconstruction: np.ndarray
    channels: np.ndarray | None = None  # each one's share of the forecast's, about 1, where they are few

    @property
    def error(self) -> float:
        return self.total(self.forecast)

    def total(self, squares: np.ndarray) -> float:
        """The root mean square over the longest windows."""
        rows = (self.windows.horizon == 0) & (self.windows.weight > 0) & ~np.isnan(squares)
        return float(np.sqrt(np.average(squares[rows], weights=self.windows.weight[rows])))


def beyond_noise(errors: Any, noise: float) -> Any:
    """The model's own part, at most a lost forecast's. One far below the noise cannot be told from none."""
    return np.sqrt(np.clip(errors**2 - noise**2, max(noise / 4, EXACT) ** 2, max(LOST, noise) ** 2))


def of_candidate(
    study: Study, candidate: Candidate, windows: Windows, decoder: Decoder | None = None
) -> Squares:
    """With the candidate's own decoder, or with another one at full state size."""
    path, encoded = windows.path(candidate, study.training.is_noisy, 1e-9), candidate.encode(windows.table)
    if decoder:
        return of_decoder(study, decoder, windows, path, encoded)
    forecast, reconstruction = (windows.squares(candidate, z) / study.spread**2 for z in (path, encoded))
    is_glitch = np.zeros(len(path), bool)
    if not all(run.is_sound.all() for run in study.training.runs):
        # Where there are glitches, some went unnoticed. They stand alone, where a model's error lasts.
        nearby = np.sort(sliding_window_view(np.pad(forecast, 2, "edge"), 5), axis=1)[:, -2]
        is_glitch = forecast > _GLITCH**2 * nearby
        forecast = np.where(is_glitch, nearby, forecast)
    shares = None
    if (channels := study.training.channels) is not None:
        misses = np.nan_to_num(candidate.misses(windows.table, path) @ channels).clip(-LOST, LOST)
        shares = (windows.weight * ~is_glitch) @ misses**2 + np.finfo(float).tiny
        shares /= shares.mean()
    return Squares(windows, forecast, reconstruction, shares)


def of_decoder(
    study: Study, decoder: Decoder, windows: Windows, path: np.ndarray, encoded: np.ndarray
) -> Squares:
    table, rows = windows.table, sample(study, (windows.horizon == 0) & ~windows.opening)
    truth, squares = scaled_rows(study, table.run[rows], table.row[rows]), np.full((2, len(path)), np.nan)
    for square, states in zip(squares, (path[rows], encoded[rows]), strict=True):
        misses = decoder.decode(np.nan_to_num(states), table.drive[rows]) - truth
        square[rows] = np.where(np.isnan(states[:, 0]), np.inf, (misses**2).mean(axis=1)) / study.spread**2
    return Squares(windows, *squares)


def of_persistence(study: Study, windows: Windows) -> np.ndarray:
    """Squared errors of repeating the last snapshot before each run."""
    table, origins = windows.table, windows.origins
    moved = ((table.coefficients - table.coefficients[origins]) ** 2).sum(axis=1)
    return (moved + table.lost + table.lost[origins]) / study.spread**2


def of_mean(study: Study, windows: Windows) -> np.ndarray:
    """Squared errors of predicting the training data's mean."""
    return ((windows.table.coefficients**2).sum(axis=1) + windows.table.lost) / study.spread**2

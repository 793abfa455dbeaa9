"""Recognise snapshots that a model trained on, from the few that its summary remembers."""

from functools import cache

import numpy as np

from quadlift.data import Run
from quadlift.model import Model
from quadlift.model.summary import LatentPath

_COMPARED_ROWS = 4
_SAME_STATE = 1e-3  # of the latent range; a copy rounded to a few digits stays within it
_SAME_TIME = 1e-3  # of the run's usual step


def trained_rows(model: Model, run: Run) -> np.ndarray:
    """True at the rows that were, or may have been, trained on."""
    fingerprints = model.summary.fingerprints
    if run.fingerprint in fingerprints:
        return np.ones(len(run), bool)
    slack = _SAME_TIME * np.median(np.diff(run.times))
    tolerance = _SAME_STATE * np.ptp(model.ranges.latent, axis=0).max()
    trained = np.zeros(len(run), bool)

    @cache
    def encoded(row: int) -> np.ndarray:
        first = max(0, run.times.searchsorted(run.times[row] - model.history_span, "right") - 1)
        return model.encode_run(run[first : row + 1])[-1]

    for path in model.summary.paths:
        if run.parameters is not None and not np.allclose(run.parameters, path.parameters, 1e-6, 0):
            continue
        rows, places = _shared_times(run, path, slack, model.history_span)
        picks = np.unique(np.linspace(0, len(rows) - 1, min(len(rows), _COMPARED_ROWS)).astype(int))
        apart = (abs(encoded(rows[pick]) - path.latent[places[pick]]).max() for pick in picks)
        if not len(rows) or any(distance > tolerance for distance in apart):
            continue
        if run[rows].fingerprint in fingerprints:
            trained[rows] = True
        else:
            # The path is thinned, so any row in its span may have been trained on.
            begin, end = path.times[0] - model.history_span, path.times[-1]
            trained |= (run.times >= begin - slack) & (run.times <= end + slack)
    return trained


def _shared_times(run: Run, path: LatentPath, slack: float, lead: float) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the run, and of the path, that fall at the same times and have `lead` of past."""
    rows = np.minimum(run.times.searchsorted(path.times - slack), len(run) - 1)
    shared = (abs(run.times[rows] - path.times) <= slack) & (run.times[rows] - run.times[0] >= lead)
    rows, firsts = np.unique(rows[shared], return_index=True)
    return rows, np.flatnonzero(shared)[firsts]

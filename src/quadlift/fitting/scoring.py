"""Compare candidates by free runs from encoded rows, in the compressed coordinates."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from quadlift.dynamics.signal import DEGREE
from quadlift.model.history import ENCODER_WEIGHT
from quadlift.training.objective import Candidate, leading_modes
from quadlift.training.rollout import Steps, roll
from quadlift.training.table import Table

LONG_RUNS = 16
_SHORT_SPAN, _OPENING_SPAN = 4.0, 5.0
_DETAIL_WEIGHT = 0.05
_WORST = 10.0


class Scored(NamedTuple):
    candidate: Candidate
    score: float  # like an error; lower is better
    error: float  # of the free runs through the last table's stretches
    overfit: float  # how many times worse it does there than on the first table


def scored(candidate: Candidate, *tables: Table, has_path: bool = False) -> Scored:
    """Long runs count most, but short ones tell the candidates apart where chaos defeats them all.

    `has_path` says that the candidate's path is one that it fitted to the first table.
    """
    by_mode = []  # squared errors, by table and falling span
    for table in tables:
        latent = candidate.encoder(table.observed)
        spans = [*(table.longest / np.array([1, 2, 3])), min(_SHORT_SPAN, table.longest / 4)]
        is_fitted = has_path and table is tables[0] and not table.exact_starts
        latent = candidate.latent if is_fitted else latent
        estimate = not (table.exact_starts or is_fitted)
        by_mode.append(
            [_squared_errors(candidate, table, latent, table.windows(span), 1e-6, estimate) for span in spans]
        )
    # The fine detail of a front is the decoder's business, and says little about the latent path.
    is_leading = np.arange(table.coefficients.shape[1]) < leading_modes(latent.shape[1])
    errors = np.minimum(np.array(by_mode) @ np.where(is_leading, 1, _DETAIL_WEIGHT), _WORST**2)
    errors[0] = np.maximum(errors[0], tables[0].noise ** 2)  # anything lower is fitted noise
    training, last = _combined(errors[0]), _combined(errors[-1])
    escapes = count_escapes(candidate.form.weights, latent, table.drive, min(3 * tables[0].longest, 150))
    # Held-out data is scarce and its verdict noisy, so the fit to the training data keeps a say of its own.
    score = _combined(errors.mean(axis=0)) ** (2 / 3) * training ** (1 / 3) * (1 + escapes / LONG_RUNS)
    return Scored(candidate, score, float(np.sqrt(by_mode[-1][0].sum())), last / training)


def quickest_best(candidates: Iterable[Candidate], *tables: Table) -> Candidate:
    """The best of many by one coarse free run through each table."""

    def error(candidate: Candidate) -> float:
        return sum(
            _squared_errors(candidate, t, candidate.encoder(t.observed), t.first, 1e-4, False).sum()
            for t in tables
        )

    return min(candidates, key=error)


def count_escapes(weights: np.ndarray, latent: np.ndarray, drive: np.ndarray, span: float) -> int:
    """How many of `LONG_RUNS` runs from perturbed rows, with the drive held, go far beyond the data."""
    random, looks = np.random.default_rng(0), 32
    rows = np.linspace(0, len(latent) - 1, LONG_RUNS).astype(int)
    starts = latent[rows] + 0.05 * latent.std(axis=0) * random.normal(size=latent[rows].shape)
    restart = np.arange(LONG_RUNS * looks) % looks == 0
    held = np.pad(drive[rows].repeat(looks, axis=0)[:, None], ((0, 0), (0, DEGREE), (0, 0)))
    duration = span / (looks - 1)
    steps = Steps(restart, np.full(len(restart), duration), int(np.ceil(8 * duration)) * ~restart, held)
    reach = abs(roll(weights, steps, starts)).reshape(LONG_RUNS, -1).max(axis=1)
    return int((~(reach < min(10 * abs(latent).max(), 49))).sum())


def _combined(squared_errors: np.ndarray) -> float:
    """The geometric mean of the errors over falling spans."""
    capped = [error + 1e-30 for error in squared_errors]
    # A start beside an unstable equilibrium has no predictable timing, and must not decide alone.
    for longer in (1, 0):
        capped[longer] = min(capped[longer], 25 * capped[longer + 1])
    return float(np.prod(capped) ** (0.5 / len(capped)))


def _squared_errors(
    candidate: Candidate,
    table: Table,
    latent: np.ndarray,
    restart: np.ndarray,
    tolerance: float,
    estimate: bool,
) -> np.ndarray:
    """By mode; infinite after a blow-up."""
    weights = candidate.form.weights
    steps = table.steps(restart, table.jacobians(weights, latent), tolerance)
    starts = _estimated_starts(candidate, table, latent, steps) if estimate else latent[restart]
    path = roll(weights, steps, starts)
    if not abs(path).max() < 49:
        return np.full(table.coefficients.shape[1], np.inf)
    return table.share @ _misses(candidate, table, path) ** 2


def _estimated_starts(candidate: Candidate, table: Table, latent: np.ndarray, steps: Steps) -> np.ndarray:
    """Each window's start from the first third of it at most, as `forecast` would take it from a history."""
    firsts, window = np.flatnonzero(steps.restart), np.cumsum(steps.restart) - 1
    elapsed = table.times - table.times[firsts][window]
    opening = elapsed <= np.minimum(_OPENING_SPAN, np.maximum.reduceat(elapsed, firsts) / 3)[window]
    steps, starts = steps._replace(substeps=steps.substeps * opening), latent[firsts]

    def residuals(starts: np.ndarray) -> np.ndarray:
        path = roll(candidate.form.weights, steps, starts)
        return opening[:, None] * np.hstack(
            [_misses(candidate, table, path), ENCODER_WEIGHT * (path - latent)]
        )

    for _ in range(2):
        here = residuals(starts)
        slopes = np.stack(
            [(residuals(starts + 1e-6 * unit) - here) / 1e-6 for unit in np.eye(starts.shape[1])], axis=1
        )
        matrix, gradient = (np.add.reduceat(slopes @ part, firsts) for part in (slopes.mT, here[:, :, None]))
        starts = starts - np.linalg.solve(matrix + 1e-9 * np.eye(len(matrix[0])), gradient)[:, :, 0]
    return starts


def _misses(candidate: Candidate, table: Table, path: np.ndarray) -> np.ndarray:
    return candidate.decoder(np.hstack([path, table.drive])) - table.coefficients

"""Compare candidates by free runs from encoded rows, in the compressed coordinates."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from quadlift.dynamics.signal import DEGREE
from quadlift.training.objective import Candidate
from quadlift.training.rollout import Steps, roll
from quadlift.training.table import Table

LONG_RUNS = 16
_SHORT_SPAN = 4.0
_WORST = 10.0


class Scored(NamedTuple):
    candidate: Candidate
    score: float  # like an error; lower is better
    error: float  # of the free runs through the last table's stretches


def scored(candidate: Candidate, *tables: Table) -> Scored:
    """Long runs count most, but short ones tell the candidates apart where chaos defeats them all."""
    errors = []  # squared, by table and falling span
    for table in tables:
        is_fitted = table is tables[0] and not table.exact_starts  # as `forecast` would estimate them
        latent = candidate.latent if is_fitted else candidate.encoder(table.observed)
        spans = [*(table.longest / np.array([1, 2, 3])), min(_SHORT_SPAN, table.longest / 4)]
        errors.append([_squared_error(candidate, table, latent, table.windows(span)) for span in spans])
    mean = np.mean(errors, axis=0)
    # A start beside an unstable equilibrium has no predictable timing, and must not decide alone.
    for longer in (1, 0):
        mean[longer] = min(mean[longer], 25 * mean[longer + 1])
    escapes = count_escapes(candidate.form.weights, latent, table.drive, min(3 * tables[0].longest, 150))
    error = np.sqrt(errors[-1][0])
    score = mean.prod() ** (1 / 8) * (1 + escapes / LONG_RUNS)
    return Scored(candidate, float(score), float(error) if error < _WORST else np.inf)


def quickest_best(candidates: Iterable[Candidate], *tables: Table) -> Candidate:
    """The best of many by one coarse free run through each table."""

    def error(candidate: Candidate) -> float:
        return sum(_squared_error(candidate, t, candidate.encoder(t.observed), t.first, 1e-4) for t in tables)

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


def _squared_error(
    candidate: Candidate, table: Table, latent: np.ndarray, restart: np.ndarray, tolerance: float = 1e-6
) -> float:
    weights = candidate.form.weights
    path = roll(weights, table.steps(restart, table.jacobians(weights, latent), tolerance), latent[restart])
    if not abs(path).max() < 49:
        return _WORST**2
    wrong = table.share @ (candidate.decoder(np.hstack([path, table.drive])) - table.coefficients) ** 2
    return min(float(wrong.sum()), _WORST**2)

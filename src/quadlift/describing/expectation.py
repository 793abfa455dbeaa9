"""From the errors of the validation's free runs to those that new runs will have."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from quadlift.describing.assessment import Squares, of_persistence
from quadlift.model.bands import LOST, Bands, Growth
from quadlift.model.coverage import Coverage, spread_along
from quadlift.model.forecaster import Forecaster
from quadlift.model.summary import Horizon
from quadlift.selection.study import Study
from quadlift.selection.validation import UNTIMED, Windows

_POINTS, _MOST_RUNS = 400, 100
_LEAST_BLUR = 0.01
_GLITCH = 3  # times the errors around it
_SOLVER_ERROR = 1e-8  # that the truth and a forecast have from their integrators
_ENDS = np.r_[
    2.0 ** np.arange(-7, -3), np.arange(1, 9) / 8
]  # of the bins, as shares of the rows by lead time


class Expectation(NamedTuple):
    error: float
    by_horizon: tuple[Horizon, ...]
    bands: Bands


def expected(
    study: Study,
    model: Forecaster,
    latent: list[np.ndarray],
    held_out: Squares,
    replay: Squares,
    noise: float,
) -> Expectation:
    """`latent` are the encodings of all runs, and `noise` is relative to the data's spread, as errors are."""
    points, runs, is_held_out = _sampled(study, model, latent)
    coverage = Coverage(points, float(np.clip(replay.error, _LEAST_BLUR, 1)))
    tested = float(coverage.left_out(is_held_out).mean())
    unseen, seen = (_growth(study, squares, noise) for squares in (held_out, replay))

    if study.split.held_out[0].first:
        # Only the ends of runs were held out, and the error goes on growing over a whole one.
        spans = np.median([np.ptp(run.times) for run in study.data]), unseen.leads[-1]
        wanted, found = (np.mean(unseen.at(np.linspace(0, span, 100)) ** 2) for span in spans)
    else:
        # The held-out runs are one draw. What the others would score if left out follows from their novelty.
        wanted, found = np.median([coverage.left_out(runs == run).mean() for run in np.unique(runs)]), tested
    further = np.clip(held_out.error**2 - noise**2, 0, LOST**2) * max(wanted / found - 1, 0)
    replayed = min(replay.error, UNTIMED * held_out.error)
    error = max(held_out.error, min(max(np.sqrt(held_out.error**2 + further), replayed), LOST))

    whole = np.where(held_out.windows.horizon == 0, held_out.forecast, np.nan)
    leads, errors = _by_lead(study, held_out.windows, whole)
    moved = np.where(np.isnan(whole), np.nan, of_persistence(study, held_out.windows))
    persistence = _by_lead(study, held_out.windows, moved)[1]
    shares = None
    if held_out.channels is not None and replay.channels is not None:
        # A channel's share differs from run to run, so none is taken to be far below the others.
        shares = (2 * held_out.channels + 2 * replay.channels + 1) / 5
    return Expectation(
        float(error),
        tuple(Horizon(*row) for row in np.c_[leads, errors, persistence].tolist()),
        Bands(unseen, seen, noise * study.spread, shares, coverage, tested),
    )


def _sampled(
    study: Study, model: Forecaster, latent: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points (base states, drive) that stand for all the data, each one's run, and which were held out."""
    firsts = {part.run: part.first for part in study.split.held_out}
    numbers = [number for number, path in enumerate(latent) if len(path)]
    tested = [number for number in numbers if number in firsts]
    numbers = sorted({*numbers[:: -(-len(numbers) // _MOST_RUNS)], *tested[:1]})
    total, columns = sum(len(latent[number]) for number in numbers), []
    for number in numbers:
        run, path = study.training.runs[number], latent[number]
        rows = np.arange(len(run.times))[-len(path) :]
        is_sound = run.is_sound[rows] | ~run.is_sound[rows].any()
        points, rows = np.hstack([path[:, : model.base_dim], run.drive[rows]])[is_sound], rows[is_sound]
        kept = spread_along(points, max(2, _POINTS * len(path) // total))
        is_held_out = rows[kept] >= min(firsts[number], rows[-1]) if number in firsts else kept < 0
        columns.append((points[kept], np.full(len(kept), number), is_held_out))
    points, runs, is_held_out = map(np.concatenate, zip(*columns, strict=True))
    return points, runs, is_held_out


def _by_lead(study: Study, windows: Windows, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rising lead times, and the root mean of these squares since the one before. NaN is left out."""
    leads = (windows.table.times - windows.table.times[windows.origins]) * study.training.units.time_unit
    leads = leads.astype(np.float32).astype(float)  # rounding must not part equal ones
    rows = (windows.weight > 0) & ~np.isnan(squares)
    ends = np.unique(np.quantile(leads[rows & (windows.horizon == 0)], _ENDS, method="higher"))
    bins, weight = ends[:-1].searchsorted(leads[rows]), windows.weight[rows]
    return ends, np.sqrt(np.bincount(bins, weight * squares[rows]) / np.bincount(bins, weight))


def _growth(study: Study, squares: Squares, noise: float) -> Growth:
    # A glitch that went unnoticed stands alone, where a model's error lasts.
    nearby = np.sort(sliding_window_view(np.pad(squares.forecast, 2, "edge"), 5), axis=1)[:, -2]
    lasting = np.where(squares.forecast > _GLITCH**2 * nearby, nearby, squares.forecast)
    # Shorter windows only add detail. If one fails where the whole run does not, it has no size to add.
    lasting[np.isinf(lasting) & (squares.windows.horizon > 0)] = np.nan
    leads, errors = _by_lead(study, squares.windows, lasting)
    # Noise is only estimated, so an error far below it cannot be told from none.
    own = np.clip(errors**2 - noise**2, max(noise / 4, _SOLVER_ERROR) ** 2, max(LOST, noise) ** 2)
    widths = np.diff(leads, prepend=0)
    so_far = (own * widths).cumsum() / leads
    earlier = np.interp(leads[-1] / 4, leads, so_far)
    power = np.clip(np.log(so_far[-1] / earlier) / np.log(4) / 2, 0, 1)
    # Another run's errors peak at other times, so a lull is not to be relied on.
    return Growth(leads, np.sqrt(np.maximum(own, so_far)) * study.spread, float(power))

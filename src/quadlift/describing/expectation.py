"""From the errors of the validation's free runs to those that new runs will have."""

from typing import NamedTuple

import numpy as np

from quadlift.describing.assessment import Squares, beyond_noise, of_persistence
from quadlift.describing.refits import Refits
from quadlift.model.bands import LOST, Bands, Growth
from quadlift.model.summary import Horizon
from quadlift.selection.study import Study
from quadlift.selection.validation import UNTIMED, Windows

# Of the bins, as shares of the rows by lead time.
_ENDS = np.r_[2.0 ** np.arange(-7, -3), np.arange(1, 9) / 8]


class Expectation(NamedTuple):
    error: float
    basis: str  # a sentence on what set it, if not the held-out error
    by_horizon: tuple[Horizon, ...]
    bands: Bands


def expected(study: Study, held_out: Squares, replay: Squares, refits: Refits, noise: float) -> Expectation:
    """`noise` is relative to the data's spread, as errors are."""
    unseen, seen = (_growth(study, squares, noise) for squares in (held_out, replay))
    # An imagined run may be unlike any real one, so it cannot stray far from what was measured.
    further = min(refits.onward, UNTIMED * max(held_out.error, refits.typical, replay.error))
    if not study.split.held_out[0].first:
        # The held-out runs are one draw, and may be harder than most. The committee widens hard forecasts.
        typical = min(refits.typical or np.inf, held_out.error)
        unseen = unseen._replace(
            errors=unseen.errors * beyond_noise(typical, noise) / beyond_noise(held_out.error, noise)
        )
    elif study.training.input_count:
        # What new inputs leave wrong goes on adding up over a whole run, and all refits share it.
        leads = np.linspace(0, np.median([np.ptp(run.times) for run in study.data]), 100)
        further = max(further, np.sqrt(np.mean(unseen.at(leads) ** 2)) / study.spread)
    elif refits.onward:  # without inputs, errors grow by a drift that the refits show, on new ground only
        unseen = unseen._replace(power=0.0)
    replayed = min(replay.error, UNTIMED * held_out.error)
    # Refits set out from a model that knew their parts, so they may raise the error but not lower it.
    figures = {
        "the median of those errors": refits.typical,
        "an estimate for a whole further run, which no data tests": np.hypot(further, noise),
        "raised by the replay of the training data, which is no held-out test": replayed,
    }
    basis = max(figures, key=figures.__getitem__)
    error = max(held_out.error, min(figures[basis], LOST))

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
        f" The expected error is {basis}." if error > held_out.error else "",
        tuple(Horizon(*row) for row in np.c_[leads, errors, persistence].tolist()),
        Bands(unseen, seen, noise * study.spread, shares, refits.committee),
    )


def _by_lead(study: Study, windows: Windows, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rising lead times, and the root mean of these squares since the one before. NaN is left out."""
    leads = (windows.table.times - windows.table.times[windows.origins]) * study.training.units.time_unit
    leads = leads.astype(np.float32).astype(float)  # rounding must not part equal ones
    rows = (windows.weight > 0) & ~np.isnan(squares)
    ends = np.unique(np.quantile(leads[rows & (windows.horizon == 0)], _ENDS, method="higher"))
    bins, weight = ends[:-1].searchsorted(leads[rows]), windows.weight[rows]
    return ends, np.sqrt(np.bincount(bins, weight * squares[rows]) / np.bincount(bins, weight))


def _growth(study: Study, squares: Squares, noise: float) -> Growth:
    # Shorter windows only add detail. If one fails where the whole run does not, it has no size to add.
    lasting = np.where(np.isinf(squares.forecast) & (squares.windows.horizon > 0), np.nan, squares.forecast)
    leads, errors = _by_lead(study, squares.windows, lasting)
    own = beyond_noise(errors, noise) ** 2
    widths = np.diff(leads, prepend=0)
    so_far = (own * widths).cumsum() / leads
    earlier = np.interp(leads[-1] / 4, leads, so_far)
    power = np.clip(np.log(so_far[-1] / earlier) / np.log(4) / 2, 0, 1)
    # Another run's errors peak at other times, so a lull is not to be relied on.
    own[-1] = max(own[-1], (1 + 2 * power) * so_far[-1])  # where that trend has got to
    return Growth(leads, np.sqrt(np.maximum(own, so_far)) * study.spread, float(power))

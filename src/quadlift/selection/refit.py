"""Train the winner, with its own settings, on everything."""

from contextlib import suppress

import numpy as np

from quadlift.families.family import Family
from quadlift.selection.jobs import Job, Result, plan, ranked
from quadlift.selection.search import Found
from quadlift.selection.validation import EXACT
from quadlift.training.candidate import Candidate

_LABEL = "Training on all data"
_ROWS, _STEPS = 1600, 10
_QUICK = 1.5  # seconds
_TOLERATED = 1.2  # times the winner's score, beyond a standard error


def refitted(found: Found, winner: Result, family: Family) -> Result:
    """More training can go wrong too, and the winner then stays as it is."""
    results = (
        _trained(found, winner) if winner.candidate.trace else _regressed(found, winner.candidate, family)
    )
    good = (
        r for r in ranked(results) if r.is_as_good_as(winner, _TOLERATED) and r.size <= found.task.largest
    )
    return next(good, winner)


def _trained(found: Found, winner: Result) -> tuple[Result, ...]:
    candidate, record, validation = winner.candidate, found.study.everything, found.study.validation
    rows = _ROWS if record.exact_starts else 4 * _ROWS
    # Networks on clean data gain more from steps than from rows, so they first train on half.
    if candidate.learning and record.exact_starts and candidate.error > 10 * EXACT:
        problem, seconds = plan(candidate, record, rows // 2, _STEPS, 2.0)
        if seconds < _QUICK:
            job = Job((candidate,), validation, problem, _STEPS, (found.task.seed, 1))
            candidate = ranked([winner, *found.race.outcomes([job], _LABEL)[0]])[0].candidate
    problem, _ = plan(candidate, record, rows, _STEPS, 2.0)
    job = Job((candidate,), validation, problem, _STEPS, (found.task.seed,), strictness=0.0)
    return found.race.outcomes([job], _LABEL)[0]


def _regressed(found: Found, candidate: Candidate, family: Family) -> tuple[Result, ...]:
    size = candidate.base_dim - candidate.companions
    with suppress(np.linalg.LinAlgError):
        for start in family.propose(found.task._replace(record=found.study.everything, size=size)):
            if twins := tuple(one for one in start if one.settings == candidate.settings):
                return found.race.outcomes([Job(twins, found.study.validation)], _LABEL)[0]
    return ()

"""Train the winner, with its own settings, on everything."""

from contextlib import suppress

import numpy as np

from quadlift.families.family import Family
from quadlift.selection.jobs import Job, Result, plan
from quadlift.selection.search import Found
from quadlift.selection.validation import EXACT

_ROWS, _STEPS = 1600, 10
_QUICK = 1.5  # seconds
_TOLERATED = 1.2  # times the winner's score, beyond a standard error


def refitted(found: Found, winner: Result, family: Family) -> Result:
    """More training can go wrong too, and the winner then stays as it is."""
    candidate, record, validation = winner.candidate, found.study.everything, found.study.validation
    if candidate.trace:
        rows = _ROWS << 2 * (not record.exact_starts)
        # Networks on clean data gain more from steps than from rows, so they first train on half.
        if candidate.learning and record.exact_starts and candidate.error > 10 * EXACT:
            problem, seconds = plan(candidate, record, rows // 2, _STEPS, 2.0)
            job = Job((candidate,), validation, problem, _STEPS, (found.task.seed, 1))
            results = found.race.outcomes([job] if seconds < _QUICK else [], "Training on all data")
            candidate = next(
                (r.candidate for done in results for r in done if r.value < winner.value), candidate
            )
        problem, _ = plan(candidate, record, rows, _STEPS, 2.0)
        job = Job((candidate,), validation, problem, _STEPS, (found.task.seed,), strictness=0.0)
    else:
        starts = family.propose(found.task._replace(record=record, size=candidate.base_dim))
        twin = None
        with suppress(np.linalg.LinAlgError):
            twin = next(
                (one for start in starts for one in start if one.settings == candidate.settings), None
            )
        if twin is None:
            return winner
        job = Job((twin,), validation)
    for result in sorted(
        found.race.outcomes([job], "Training on all data")[0], key=lambda result: result.value
    ):
        limit = _TOLERATED * winner.value * np.exp(winner.score.standard_error(result.score))
        if result.value <= limit and result.size <= found.task.largest:
            return result
    return winner

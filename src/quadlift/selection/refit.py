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
    candidate, validation = winner.candidate, found.study.validation
    if not candidate.trace:
        jobs, largest = (
            [Job((twin,), validation) for twin in _twins(found, candidate, family)],
            found.task.largest,
        )
    else:
        starts, largest = [_warmed(found, winner)], int(winner.size)
        # A regression on everything is a second way in, free of what training made of too little data.
        if family.is_regressed and found.task.record.exact_starts and not winner.is_exact:
            starts += _twins(found, candidate, family)
        rows = _ROWS if found.task.record.exact_starts else 4 * _ROWS
        problems = (plan(start, found.study.everything, rows, _STEPS, 2.0)[0] for start in starts)
        jobs = [
            Job((start,), validation, problem, _STEPS, (found.task.seed,), strictness=0.0)
            for start, problem in zip(starts, problems, strict=True)
        ]
    results = ranked(result for results in found.race.outcomes(jobs, _LABEL) for result in results)
    return next((r for r in results if r.is_as_good_as(winner, _TOLERATED) and r.size <= largest), winner)


def _warmed(found: Found, winner: Result) -> Candidate:
    """Networks on clean data gain more from steps than from rows, so they first train on half."""
    candidate, record = winner.candidate, found.study.everything
    if not (candidate.learning and record.exact_starts and candidate.error > 10 * EXACT):
        return candidate
    problem, seconds = plan(candidate, record, _ROWS // 2, _STEPS, 2.0)
    if seconds >= _QUICK:
        return candidate
    job = Job((candidate,), found.study.validation, problem, _STEPS, (found.task.seed, 1))
    return ranked([winner, *found.race.outcomes([job], _LABEL)[0]])[0].candidate


def _twins(found: Found, candidate: Candidate, family: Family) -> list[Candidate]:
    """The start that the family makes of everything with the same settings, if there is one."""
    task = found.task._replace(record=found.study.everything, size=candidate.base_dim - candidate.companions)
    with suppress(np.linalg.LinAlgError):
        for start in family.propose(task):
            if twins := [one for one in start if one.settings == candidate.settings]:
                return twins
    return []

"""Train the winner, with its own settings, on everything."""

from contextlib import suppress
from itertools import compress

import numpy as np

from quadlift.families.family import Family
from quadlift.selection.jobs import Job, Result, plan, ranked
from quadlift.selection.search import Found
from quadlift.selection.validation import EXACT
from quadlift.training.candidate import Candidate

_LABEL = "Training on all data"
_ROWS, _STEPS = 1600, 10
_PATIENCE = 2.0
_SURPRISING = 20  # times the misfit
_QUICK = 1.5  # seconds
_TOLERATED = 1.2  # times the winner's score, beyond a standard error


def refitted(found: Found, winner: Result, family: Family) -> Result:
    """More training can go wrong too, and the winner then stays as it is."""
    candidate, is_clean = winner.candidate, found.task.record.exact_starts
    largest = winner.size if candidate.trace else found.task.largest
    if not candidate.trace:
        jobs = [Job((twin,), found.study.validation) for twin in _twins(found, candidate, family)]
        results = [result for results in found.race.outcomes(jobs, _LABEL) for result in results]
    elif candidate.learning and is_clean and candidate.error > 10 * EXACT:
        return _in_stages(found, winner)
    else:
        # A regression on everything is a second way in, free of what training made of too little data.
        twins = (
            _twins(found, candidate, family)
            if family.is_regressed and is_clean and not winner.is_exact
            else []
        )
        results = _trained(found, [candidate, *twins], _ROWS if is_clean else 4 * _ROWS)
    return next(
        (r for r in ranked(results) if r.is_as_good_as(winner, _TOLERATED) and r.size <= largest), winner
    )


def _in_stages(found: Found, winner: Result) -> Result:
    """Networks gain more from steps than from rows, and need more of both where the held-out data was new."""
    is_quick = plan(winner.candidate, found.study.everything, _ROWS // 2, _STEPS, _PATIENCE)[1] < _QUICK
    was_new = winner.score.held_out > _SURPRISING * winner.candidate.error
    latest = winner
    for rows in compress((_ROWS // 2, _ROWS, 2 * _ROWS), (is_quick, True, was_new)):
        results = ranked(_trained(found, [latest.candidate], rows))
        latest = next((result for result in results if result.is_as_good_as(winner, _TOLERATED)), latest)
    return latest


def _trained(found: Found, starts: list[Candidate], rows: int) -> list[Result]:
    problems = (plan(start, found.study.everything, rows, _STEPS, _PATIENCE)[0] for start in starts)
    jobs = [
        Job((start,), found.study.validation, problem, _STEPS, (found.task.seed, rows), strictness=0.0)
        for start, problem in zip(starts, problems, strict=True)
    ]
    return [result for results in found.race.outcomes(jobs, _LABEL) for result in results]


def _twins(found: Found, candidate: Candidate, family: Family) -> list[Candidate]:
    """The start that the family makes of everything with the same settings, if there is one."""
    task = found.task._replace(record=found.study.everything, size=candidate.base_dim - candidate.companions)
    with suppress(np.linalg.LinAlgError):
        for start in family.propose(task):
            if twins := [one for one in start if one.settings == candidate.settings]:
                return twins
    return []

"""Train on ever longer windows: short ones find the basin, and whole runs remove the drift in phase."""

import numpy as np

from quadlift.training.objective import Candidate
from quadlift.training.shooting import improve
from quadlift.training.starts import calmed
from quadlift.training.table import Table
from quadlift.work import report

_SHORTEST_SPAN = 2.0
_HOPELESS = 0.7
_MOST_STARTS = 300  # unknowns
_TOLERATED_LOSS = 5  # a longer window that costs more than this is past what the system lets one predict


def climb(candidate: Candidate, table: Table, steps: int, random: np.random.Generator) -> Candidate | None:
    """Train from the candidate's own span upward, with up to `steps` steps a rung. None if it never ran."""
    shortest = max(_SHORTEST_SPAN, table.durations.sum() * candidate.size / _MOST_STARTS)

    def rung(candidate: Candidate, span: float, steps: int) -> Candidate | None:
        report(np.log(span + 1) / np.log(max(span, table.longest) + 1) * 0.9)
        return improve(candidate, table, min(span, table.longest), steps, random)

    span = max(shortest, candidate.span)
    for _ in range(12):
        if best := rung(candidate, span, 2 * steps):
            break
        candidate, span = (
            (candidate, max(span / 3, shortest)) if span > shortest else (calmed(candidate), span)
        )
    else:
        return None
    while best.span < table.longest / 1.4 and best.error < _HOPELESS:
        for growth in (3, 1.7):
            longer = rung(best, best.span * growth, steps)
            if longer and longer.error < _TOLERATED_LOSS * best.error:
                break
        else:
            break
        best = longer
    return best

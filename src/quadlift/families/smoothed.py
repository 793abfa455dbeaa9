"""The leading learned lifts with wide, smooth networks in place of their trained ones.

Trained units bend sharply to fit the runs that they saw. Between distant runs, smooth ones often do better.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from quadlift.dynamics.stepping import roll
from quadlift.families.family import Family, Start, Task
from quadlift.training.candidate import Smoothing
from quadlift.training.readouts import smoothed

_ROWS, _LEADERS = 800, 2
_ENCODER_SLOPES, _DECODER_SLOPES = (0.0, 0.2), (0.0, 0.1, 0.3)


def _propose(task: Task) -> Iterator[Start]:
    if not task.record.exact_starts or len(task.record.series) < 2:
        return
    table, random = task.record.table(_ROWS), np.random.default_rng(task.seed)
    for candidate, *_ in task.leaders[:_LEADERS]:
        if candidate.learning and candidate.trace:
            restart = table.windows(candidate.span)
            starts = candidate.encode(table.take(restart))
            path = roll(candidate.law, table.steps(restart), starts, candidate.tolerance(candidate.span))
            if np.isfinite(path).all():
                named = replace(candidate, settings=f"{candidate.settings}, smoothed")
                yield tuple(
                    smoothed(replace(named, smoothing=Smoothing(*slopes)), table, path, random)
                    for slopes in product(_ENCODER_SLOPES, _DECODER_SLOPES)
                    if any(slopes)
                )


SMOOTHED = Family("smoothed", "", _propose, rounds=(), is_regressed=False)

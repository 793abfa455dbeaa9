"""Learned coordinates that keep a steady pace, which a coordinate decoder can follow into new ground."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from quadlift.families.family import Family, Start, Task
from quadlift.families.learned import VARIANTS, learned_start

_SIZES = (1, 2, 3)
_FORBIDDEN = 1e3


def _propose(task: Task) -> Iterator[Start]:
    for size in [task.size] if task.size else _SIZES:
        # Few modes tell where a front is, and each one that the encoder reads is as large as a snapshot.
        variant = VARIANTS[0]._replace(learning=VARIANTS[0].learning._replace(drift=0.0), modes=max(size, 2))
        if start := learned_start(task, size, variant, 0):
            # A single state cannot turn, so it should not speed up or slow down either.
            priors = np.where(start.law.degrees > (size > 1), _FORBIDDEN, start.priors)
            yield (replace(start, family=STEADY.name, priors=priors),)


STEADY = Family(
    "steady",
    "a law that moves at a steady pace, in coordinates that small neural networks learn",
    _propose,
    rounds=(14,),
    is_regressed=False,
)

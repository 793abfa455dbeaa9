"""Lifts by sines and cosines: a linear law plus any smooth function along each of a few directions."""

from collections.abc import Iterator

import numpy as np

from quadlift.dynamics.law import Law
from quadlift.families.family import Family, Start, Task
from quadlift.families.frames import measured_frame
from quadlift.families.hidden import hidden_frames
from quadlift.families.linear import linear_monomials
from quadlift.families.regression import GAIN

_FREQUENCY = 2 * np.pi / 3.6  # states span 2; the rest of a period leaves room to stray, and joins the ends
_FEW, _MOST_STATES = 4, 10


def _propose(task: Task) -> Iterator[Start]:
    record = task.record
    if record.lags:
        frames = list(hidden_frames(task))
    else:
        frames = (
            [measured_frame(record, record.rank)]
            if record.rank <= min(_MOST_STATES, task.largest - 2)
            else []
        )
    for frame in frames:
        r = frame.base.base_dim
        axes = np.eye(r)[: frame.leading]
        first, second = np.triu_indices(len(axes), 1)
        diagonals = np.vstack([axes[first] + axes[second], axes[first] - axes[second]]) / np.sqrt(2)
        # Few directions afford sharp functions, such as friction, and many afford mixed ones.
        choices = [axes, np.vstack([axes, diagonals])] if 1 < len(axes) <= 3 else [axes]
        choices += list(axes[1:2, None]) if record.lags else []
        for number, directions in enumerate(choices):
            most = min(max(task.largest - r, 0) // (2 * len(directions)), 30)
            for harmonics in sorted({most, *([min(1, most), min(_FEW, most)] if number == 0 else [])} - {0}):
                law = Law.zero(r, linear_monomials(r, record), _FREQUENCY * directions, harmonics)
                linear, integrals = Law.zero(r, law.monomials), frame.integrals
                if not integrals or integrals.fit(law).left < GAIN * integrals.fit(linear).left:
                    settings = f"{harmonics} harmonics along {len(directions)} directions (set {number})"
                    yield frame.start(WAVES.name, settings, law)


WAVES = Family(
    "waves",
    "a law with sines and cosines, which become extra states to make it quadratic",
    _propose,
    rounds=(4, 10, 20),
)

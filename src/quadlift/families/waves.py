"""Lifts by sines and cosines: a linear law plus any smooth function along each of a few directions."""

from collections.abc import Iterator

import numpy as np

from quadlift.dynamics.law import Law
from quadlift.families.family import Family, Start, Task
from quadlift.families.frames import Frame, hidden_frames, measured_frame, roughness
from quadlift.families.linear import linear_monomials
from quadlift.families.polynomial import GAIN, RIDGES
from quadlift.families.regression import LawFit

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
        axes = np.eye(r)[: 3 if record.lags else r]
        first, second = np.triu_indices(len(axes), 1)
        diagonals = np.vstack([axes[first] + axes[second], axes[first] - axes[second]]) / np.sqrt(2)
        # Few directions afford sharp functions, such as friction, and many afford mixed ones.
        choices = [axes, np.vstack([axes, diagonals])] if 1 < len(axes) <= 3 else [axes]
        choices += list(axes[1:2, None]) if record.lags else []
        for number, directions in enumerate(choices):
            most = min(max(task.largest - r, 0) // (2 * len(directions)), 30)
            for harmonics in sorted({most, *([min(1, most), min(_FEW, most)] if number == 0 else [])} - {0}):
                law = Law.zero(r, linear_monomials(r, record), _FREQUENCY * directions, harmonics)
                yield from _start(
                    frame, law, f"{harmonics} harmonics along {len(directions)} directions (set {number})"
                )


def _start(frame: Frame, law: Law, settings: str) -> Iterator[Start]:
    if not frame.integrals:
        yield (frame.candidate(WAVES.name, settings, law),)
        return
    linear = Law.zero(len(law.weights), law.monomials)
    fit = LawFit(frame.integrals, law, roughness(law))
    if fit.left > GAIN * LawFit(frame.integrals, linear, roughness(linear)).left:
        return
    laws = fit.dense(RIDGES)
    yield tuple(
        frame.candidate(WAVES.name, f"{settings} with ridge {ridge:g}", dense)
        for ridge, dense in zip(RIDGES, laws, strict=True)
    )


WAVES = Family("waves", "a law of sines and cosines, made quadratic by those", _propose, rounds=(4, 10, 20))

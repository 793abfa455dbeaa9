"""States for a linear model: the directions of the past that say most about the future."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from quadlift.preparation.record import Record
from quadlift.preparation.table import DELAYED_MODES

_SAMPLES = 4000
_HORIZONS = ((1.5, 10), (6.0, 20), (24.0, 48))  # in time, and at most in rows: fast, usual and lightly damped
_RIDGE = 1e-13
_FAINT = 1e-7
_GAUSS = np.polynomial.legendre.leggauss(8)
# Fractions of a step, from its start to its end, and a rule that averages over it.
NODES, WEIGHTS = np.r_[0, (_GAUSS[0] + 1) / 2, 1], np.pad(_GAUSS[1] / 2, 1)


class Sequence(NamedTuple):
    """Samples of states, most telling first, and of the same a `step` later, with what was measured then."""

    label: str
    states: np.ndarray
    later: np.ndarray
    step: float
    drive: np.ndarray  # (samples, NODES, drive)
    measured: np.ndarray  # (samples, 1 + the record's lags, modes + drive): now and before


def sequences(record: Record) -> Iterator[Sequence]:
    """Of snapshots, the POD coefficients (as in DMD). Of histories, one for each horizon (N4SID)."""
    recent = -record.step * np.arange(1 + record.lags)
    if not record.lags:
        values, drive = record.around(record.step * NODES, _SAMPLES)
        measured = np.dstack([values, drive])[:, :1]
        yield Sequence("POD", values[:, 0], values[:, -1], record.step, drive, measured)
        return
    shortest, tried = np.median([run.times[-1] - run.times[0] for run in record.series]), set()
    for span, most in _HORIZONS:
        span = min(max(span, most / 2 * record.step), shortest / 4)
        stride = max(1, round(span / most / record.step))
        count = int(np.clip(span / record.step / stride, 2, most))
        if (stride, count) in tried:
            continue
        tried.add((stride, count))
        step = stride * record.step
        values, drive = record.around(
            np.r_[step * np.arange(-count, count + 1), step * NODES, recent], _SAMPLES
        )
        if len(values) < 4:
            continue
        measured = np.dstack([values[:, -len(recent) :], drive[:, -len(recent) :]])
        outputs = values[:, : 2 * count + 1, :DELAYED_MODES]
        inputs, between = (
            drive[:, : 2 * count + 1, : record.input_count],
            drive[:, 2 * count + 1 : -len(recent)],
        )
        # A smooth input's past and future explain each other, and the outputs alone then do better.
        for label, known in [("", inputs), (", outputs alone", inputs[:, :, :0])][: 1 + bool(inputs.size)]:
            states, later = _projected(outputs, known, count)
            label = f"a horizon of {count} times {stride} rows{label}"
            yield Sequence(label, states, later, step, between, measured)


def _projected(outputs: np.ndarray, inputs: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    def flat(values: np.ndarray) -> np.ndarray:
        return values.reshape(len(values), -1)

    both = np.dstack([outputs, inputs]) - np.dstack([outputs, inputs]).mean(axis=(0, 1))
    past, shifted = flat(both[:, : count + 1]), flat(both[:, 1 : count + 2])
    future, causes = flat(both[:, count:, : outputs.shape[2]]), flat(both[:, count + 1 :, outputs.shape[2] :])
    known = causes.shape[1] + past.shape[1]
    triangle: Any = np.linalg.qr(np.hstack([causes, past, future]) / np.sqrt(len(past)), mode="r")
    regressors = np.vstack([triangle[:, :known], np.sqrt(_RIDGE) * np.eye(known)])
    slopes = np.linalg.lstsq(regressors, np.pad(triangle[:, known:], ((0, known), (0, 0))))[0][
        causes.shape[1] :
    ]
    # Only the part of the past that the coming inputs do not explain counts.
    own = triangle[causes.shape[1] :, causes.shape[1] : known]
    _, strengths, mixes = np.linalg.svd(own @ slopes, full_matrices=False)
    mixing = slopes @ mixes[strengths > _FAINT * strengths.max(initial=0)].T
    return past @ mixing, shifted @ mixing

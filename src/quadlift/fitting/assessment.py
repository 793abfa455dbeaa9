"""Measure a forecaster as a user would: by free runs, against the full states."""

import warnings
from typing import NamedTuple

import numpy as np

from quadlift.data import Dataset
from quadlift.errors import BlowUpError, ExtrapolationWarning
from quadlift.fitting.assembly import encodings, sampled_rows
from quadlift.fitting.study import Study
from quadlift.model.forecaster import Forecaster
from quadlift.model.history import history_rows
from quadlift.training.table import Part

_MOST_RUNS, _MOST_ROWS = 24, 20_000


class Errors(NamedTuple):
    forecast: float
    reconstruction: float
    mean: float  # of predicting the training data's mean


def measure(study: Study, model: Forecaster, parts: tuple[Part, ...]) -> Errors:
    """Run freely from each part's first row, or from an opening history, and score the rows after that."""
    parts = tuple(part for part in parts if part.stop - _first_encodable(study, part.run) > 1)
    parts = parts[:: -(-len(parts) // _MOST_RUNS)]
    starts = {part.run: _start_row(study, model, part) for part in parts}
    scored = tuple(Part(run, starts[run] + 1, min(stop, starts[run] + _MOST_ROWS)) for run, _, stop in parts)
    mean = (
        study.coefficients(study.training).mean(axis=0) @ study.compressed.modes * np.sqrt(model.layout.size)
    )
    squares, count = np.zeros(3), 0
    for number, rows in sampled_rows(study, scored):
        truth, drive = (
            model.scaling.apply(study.data[number].flat(rows)),
            study.reduced.runs[number].drive[rows],
        )
        path = _free_run(study, model, number, starts[number], rows[-1] + 1)
        squares[0] += (
            np.inf
            if path is None
            else _squared(model.decoder.decode(path[rows - starts[number]], drive) - truth)
        )
        encoded = encodings(study, model, number)[rows - _first_encodable(study, number)]
        squares[1:] += _squared(model.decoder.decode(encoded, drive) - truth), _squared(truth - mean)
        count += truth.size
    return Errors(*map(float, np.sqrt(squares / count) / spread(study)))


def is_sampled(study: Study, parts: tuple[Part, ...]) -> bool:
    """Whether `measure` leaves out some of these rows."""
    lengths = [stop - first for _, first, stop in parts]
    kept = sum(len(rows) for _, rows in sampled_rows(study, parts))
    return len(parts) > _MOST_RUNS or max(lengths) > _MOST_ROWS or kept < sum(lengths)


def spread(study: Study) -> float:
    """The root mean square of all scaled data."""
    return float(np.sqrt((study.reduced.sizes**2).sum() + study.lost(study.everything)))


def noise_level(study: Study) -> float:
    return study.reduced.noise / spread(study)


def uses_history(study: Study, model: Forecaster) -> bool:
    return history_rows(model, study.data[0], noise_level(study)) > 0


def _first_encodable(study: Study, number: int) -> int:
    return len(study.data[number]) - len(study.observed[number])


def _start_row(study: Study, model: Forecaster, part: Part) -> int:
    opening = history_rows(model, study.data[part.run][: part.stop], noise_level(study))
    return max(
        part.first, _first_encodable(study, part.run), 0 if part.first else min(opening - 1, part.stop - 2)
    )


def _free_run(study: Study, model: Forecaster, number: int, start: int, stop: int) -> np.ndarray | None:
    run = study.data[number]
    times, inputs = run.times[start:stop], None if run.inputs is None else run.inputs[start:stop]
    try:
        if not uses_history(study, model):
            return model.integrate(
                encodings(study, model, number)[start], times, inputs, run.parameters
            ).latent
        with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
            return model.forecast(Dataset.of([run[: start + 1]]), times, inputs).latent
    except BlowUpError:
        return None


def _squared(values: np.ndarray) -> float:
    return float(np.vdot(values, values))

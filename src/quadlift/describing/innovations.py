"""Measure a model's noise: the levels under which its filter finds the training data most likely."""

from dataclasses import replace

import numpy as np

from quadlift.autoencoders.compressed import CompressedDecoder
from quadlift.data import Dataset, Run
from quadlift.dynamics import kalman
from quadlift.model import Model
from quadlift.model.estimator import Estimator, standardised
from quadlift.model.levels import noise_of
from quadlift.model.noise import LEAST_VARIANCE, NoiseModel
from quadlift.model.readings import Readings

_MOST_ROWS, _FEWEST_ROWS, _MOST_RUNS = 1000, 40, 4
_MOST_VALUES = 2**23  # that are read, and of the arithmetic in one round
_ROUNDS = 30
_DAMPING = 0.7  # the power of each round's factors; whole ones can swing


def with_noise_model(model: Model, data: Dataset) -> Model:
    """Unchanged if its decoder is too slow to filter with, or the data too short."""
    if not isinstance(model.decoder, CompressedDecoder):
        return model
    noise, readings, n = noise_of(model, model.summary), Readings(model), model.base_dim
    rows = np.clip(
        _MOST_VALUES // max(model.layout.size, n * n * (n + len(readings))), _FEWEST_ROWS, _MOST_ROWS
    )
    count = max(1, min(len(data), _MOST_RUNS, rows // _FEWEST_ROWS))
    runs = [data[i * len(data) // count] for i in range(count)]
    runs = [run[: run.times.searchsorted(run.times[0] + model.history_span) + rows // count] for run in runs]
    with np.errstate(all="ignore"):
        records = [record for run in runs if (record := _linearised(model, noise, readings, run))]
        for _ in range(_ROUNDS):
            if not records or (better := _likelier(noise, records)) is None:
                return model
            noise = better
    if readings.modes is not None and (spare := model.layout.size - len(readings)):
        scaled = model.scaling.apply(runs[0].flat(next(model.row_blocks(min(len(runs[0]), _FEWEST_ROWS)))))
        rest = ((scaled - scaled @ readings.modes.T @ readings.modes) ** 2).sum(axis=1) / spare
        noise = noise._replace(rest=float(np.median(rest)) + LEAST_VARIANCE)
    return replace(model, noise_model=noise)


def _linearised(model: Model, noise: NoiseModel, readings: Readings, run: Run) -> list[np.ndarray] | None:
    """The leading arguments of `noise_scores`, along the path that the filter takes through the run."""
    lead = run.times.searchsorted(run.times[0] + model.history_span) + 1
    if len(run) < lead + 2:
        return None
    start = model.encode_run(run[:lead])[-1, : model.base_dim]
    run, rows = run[lead - 1 :], []
    times, inputs, drive = standardised(model, run, model.dynamics.hold)
    observed = readings.along(run)
    estimator = Estimator(model, noise, start, noise.process + noise.rest * noise.spread)
    steps = estimator.follow(times, inputs, drive, readings, observed, noise.readings)
    for row, (moving, predicted, is_sound) in enumerate(steps):
        expected = readings.expected(estimator.chart.point(estimator.base, drive[row].copy()))
        rows.append(
            (moving, predicted - estimator.base, expected, observed[row] * (1 if is_sound else np.nan))
        )
    return [np.diff(times[: len(rows)], prepend=0), *map(np.array, zip(*rows, strict=True))]


def _likelier(noise: NoiseModel, records: list[list[np.ndarray]]) -> NoiseModel | None:
    """Scale each variance by the ratio of what the smoothed disturbances show to what it predicts."""
    n = len(noise.process)
    of_process, of_readings = np.zeros((2, n, n)), np.zeros((2, len(noise.readings)))
    for record in records:
        start = (
            min(1, 1e4 * noise.process.trace() / noise.spread.trace() + 100 * noise.readings.mean())
            * noise.spread
        )
        kalman.noise_scores(*record, noise.process, noise.readings, start, of_process, of_readings)
    if not (np.isfinite(of_process).all() and np.isfinite(of_readings).all()):
        return None
    # One imagined reading that agrees holds still whatever the data says nothing about.
    shown, predicted = abs(of_readings) * noise.readings + 1
    readings = noise.readings * (shown / predicted) ** _DAMPING + LEAST_VARIANCE
    root = _power(noise.process, 0.5)
    shown, predicted = root @ of_process @ root + np.eye(n)
    factor = _power(_power(predicted, -0.5) @ shown @ _power(predicted, -0.5), _DAMPING)
    return noise._replace(process=root @ factor @ root + LEAST_VARIANCE * noise.spread, readings=readings)


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, 1e-14 * abs(values).max()) ** exponent @ vectors.T

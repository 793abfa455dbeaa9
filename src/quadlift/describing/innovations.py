"""Measure a model's noise: the levels under which its filter finds the training data most likely."""

from dataclasses import replace
from typing import NamedTuple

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


class _Track(NamedTuple):
    """The filter's way through a run."""

    linearised: tuple[np.ndarray, ...]  # the leading arguments of `noise_scores`
    squares: np.ndarray  # of each row's miss: NaN for a glitch, and infinite after a blow-up


def with_noise_model(model: Model, data: Dataset) -> Model:
    """Unchanged if its decoder is too slow to filter with, or the data too short."""
    if not isinstance(model.decoder, CompressedDecoder):
        return model
    guess, readings, n = noise_of(model, model.summary), Readings(model), model.base_dim
    rows = np.clip(
        _MOST_VALUES // max(model.layout.size, n * n * (n + len(readings))), _FEWEST_ROWS, _MOST_ROWS
    )
    count = max(1, min(len(data), _MOST_RUNS, rows // _FEWEST_ROWS))
    runs = [data[i * len(data) // count] for i in range(count)]
    runs = [run[: run.times.searchsorted(run.times[0] + model.history_span) + rows // count] for run in runs]
    runs = [run for run in runs if len(run) >= _lead(model, run) + 2]
    if not runs:
        return model

    def tracks(noise: NoiseModel) -> list[_Track]:
        return [_track(model, noise, readings, run) for run in runs]

    with np.errstate(all="ignore"):
        first = tracks(guess)
        if (noise := _likeliest(guess, first, keeps_shape=False)) is None:
            return model
        # Noise along hidden directions can suit the linearised law and lead the real one astray.
        if len(readings) < n and (plain := _likeliest(guess, first, keeps_shape=True)):
            squares = [np.concatenate([track.squares for track in tracks(one)]) for one in (plain, noise)]
            noise = plain if np.nansum(squares[0] - squares[1]) < 0 else noise
    if readings.modes is not None and (spare := model.layout.size - len(readings)):
        scaled = model.scaling.apply(runs[0].flat(next(model.row_blocks(min(len(runs[0]), _FEWEST_ROWS)))))
        rest = ((scaled - scaled @ readings.modes.T @ readings.modes) ** 2).sum(axis=1) / spare
        noise = noise._replace(rest=float(np.median(rest)) + LEAST_VARIANCE)
    return replace(model, noise_model=noise)


def _lead(model: Model, run: Run) -> int:
    """The rows that the first encoding takes."""
    return int(run.times.searchsorted(run.times[0] + model.history_span)) + 1


def _track(model: Model, noise: NoiseModel, readings: Readings, run: Run) -> _Track:
    lead = _lead(model, run)
    start = model.encode_run(run[:lead])[-1, : model.base_dim]
    run, rows = run[lead - 1 :], []
    times, inputs, drive = standardised(model, run, model.dynamics.hold)
    observed, squares = readings.along(run), np.full(len(run), np.inf)
    estimator = Estimator(model, noise, start, noise.process + noise.rest * noise.spread)
    steps = estimator.follow(times, inputs, drive, readings, observed, noise.readings)
    for row, (moving, predicted, is_sound) in enumerate(steps):
        expected = readings.expected(estimator.chart.point(estimator.base, drive[row].copy()))
        rows.append(
            (moving, predicted - estimator.base, expected, observed[row] * (1 if is_sound else np.nan))
        )
    moving, shifts, expected, sound = map(np.array, zip(*rows, strict=True))
    misses = sound - expected[..., 0] - np.vecdot(expected[..., 1:], shifts[:, None])
    squares[: len(rows)] = np.vecdot(misses, misses)
    return _Track((np.diff(times[: len(rows)], prepend=0), moving, shifts, expected, sound), squares)


def _likeliest(noise: NoiseModel, tracks: list[_Track], keeps_shape: bool) -> NoiseModel | None:
    """Each round scales each variance by what the smoothed disturbances show, over what it predicts.

    If it `keeps_shape`, the process noise is scaled alike in all directions.
    """
    n = len(noise.process)
    for _ in range(_ROUNDS):
        of_process, of_readings = np.zeros((2, n, n)), np.zeros((2, len(noise.readings)))
        doubt = min(1, 1e4 * noise.process.trace() / noise.spread.trace() + 100 * noise.readings.mean())
        for track in tracks:
            kalman.noise_scores(
                *track.linearised,
                noise.process,
                noise.readings,
                doubt * noise.spread,
                of_process,
                of_readings,
            )
        if not (np.isfinite(of_process).all() and np.isfinite(of_readings).all()):
            return None
        # One imagined reading that agrees holds still whatever the data says nothing about.
        shown, predicted = abs(of_readings) * noise.readings + 1
        readings = noise.readings * (shown / predicted) ** _DAMPING + LEAST_VARIANCE
        root = _power(noise.process, 0.5)
        shown, predicted = root @ of_process @ root + np.eye(n)
        ratio = _power(predicted, -0.5) @ shown @ _power(predicted, -0.5)
        factor = _power(np.eye(n) * shown.trace() / predicted.trace() if keeps_shape else ratio, _DAMPING)
        noise = noise._replace(
            process=root @ factor @ root + LEAST_VARIANCE * noise.spread, readings=readings
        )
    return noise


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, 1e-14 * abs(values).max()) ** exponent @ vectors.T

"""Estimate the latent state from a noisy or partial stretch of measurements."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from quadlift.autoencoders.compressed import CompressedDecoder, CompressedEncoder
from quadlift.data import Run
from quadlift.dynamics.estimation import fit_starts
from quadlift.errors import DataError
from quadlift.model.drive import Inputs, Schedule
from quadlift.model.glitches import FEWEST_ROWS, glitches_in
from quadlift.model.noise import LEAST_VARIANCE, NoiseModel
from quadlift.model.space import LatentSpace

NOTICEABLE_NOISE = 0.005  # of the fluctuation; above it, one snapshot makes a poor start
_LONGEST_OPENING = 0.25  # of a run
_MOST_ROWS = 2000
_MOST_STEPS, _SETTLED, _NUDGE = 20, 1e-12, 1e-6  # forecasts are exact enough to converge fully
_MEDIAN_SIZE = 0.6745  # of a standard normal number
_NOISIER = 4.0  # a ratio of variances that a short history does not show by chance


def history_rows(model: LatentSpace, run: Run, noise: float) -> int:
    """How many opening rows a test spends on estimating the start; 0 where the first snapshot will do."""
    if not model.needs_history and noise < NOTICEABLE_NOISE:
        return 0
    elapsed = run.times - run.times[0]
    needed = int(elapsed.searchsorted(model.history_span * (1 - 1e-6))) + 1
    wanted = int(elapsed.searchsorted(model.history_span + model.memory)) + 1
    return max(needed, min(wanted, int(_LONGEST_OPENING * len(run))))


class Start(NamedTuple):
    latent: np.ndarray
    covariance: np.ndarray | None = None  # of the base states, where the filter has run
    variances: np.ndarray | None = None  # of the readings that it has taken


class _Window(NamedTuple):
    """Rows of a history, and the free run that explains them best."""

    rows: Run
    path: np.ndarray
    state: np.ndarray  # at the time that was asked for
    misses: np.ndarray


def estimate_at(model: LatentSpace, history: Run, time: float, hold: bool) -> Start:
    """The state at a `time` within the history, for forecasts and for filters.

    A free run through the rows nearby finds the state, and shows up glitches and noise. The filter then
    follows it to the end of the history, allowing for what the law leaves unexplained.
    """
    window = _best_path(model, history, history, time, hold)
    glitches = window.rows.times[glitches_in(window.misses)]
    encoder = model.encoder
    if isinstance(encoder, CompressedEncoder) and model.needs_history:  # it reads rows before the window
        lead = history[_with_lead(model, history.times, window.rows.times)]
        scaled = np.concatenate(
            [model.scaling.apply(lead.flat(rows)) @ encoder.modes.T for rows in model.row_blocks(len(lead))]
        )
        glitches = np.union1d(glitches, lead.times[glitches_in(scaled) & (lead.times < window.rows.times[0])])
    if len(glitches):
        with suppress(DataError):  # too little is left without them
            window = _best_path(model, history, history[~np.isin(history.times, glitches)], time, hold)
    if model.noise_model is None or time < history.times[-1] or not np.isfinite(window.path).all():
        return Start(window.state)
    return _filtered(model, model.noise_model, history, window, hold)


def _filtered(model: LatentSpace, noise: NoiseModel, history: Run, window: _Window, hold: bool) -> Start:
    from quadlift.model.estimator import Estimator, standardised
    from quadlift.model.readings import Readings

    rows, readings = history[history.times.searchsorted(window.rows.times[0]) :], Readings(model)
    times, inputs, drive = standardised(model, rows, hold)
    observed, variances = readings.along(rows), noise.readings
    observed[~np.isin(rows.times, window.rows.times)] = np.nan
    if len(window.path) >= FEWEST_ROWS:  # a history may be noisier than the training data was
        misses = readings.of_coefficients(window.misses)
        rough = (np.median(abs(np.diff(misses, 2, axis=0)), axis=0) / _MEDIAN_SIZE) ** 2 / 6
        variances = np.where(rough > _NOISIER * variances, rough, variances)
    doubt = min(1.0, (window.misses**2).mean(axis=0).sum() / model.layout.size) + LEAST_VARIANCE
    # These rows have set the start already, so only the law's noise may move the estimate off its path.
    estimator = Estimator(model, noise, window.path[0, : model.base_dim], LEAST_VARIANCE * noise.spread)
    if sum(1 for _ in estimator.follow(times, inputs, drive, readings, observed, variances)) < len(rows):
        return Start(window.state)
    latent = estimator.chart.point(estimator.base, drive[-1].copy())[1 : 1 + model.latent_dim, 0]
    return Start(latent, estimator.covariance + doubt * noise.spread / len(window.path), variances)


def _best_path(model: LatentSpace, history: Run, sound: Run, time: float, hold: bool) -> _Window:
    """Through the `sound` rows of the history near `time`."""
    window, encoded = _nearby(model, sound, time)
    count, lift, decoder, base = len(encoded), model.lift, model.decoder, model.base_dim
    drive = model.dynamics.standardise(model.drive(count, window.inputs, window.parameters))
    times = np.union1d(window.times, [time])
    inputs = None if history.inputs is None else Inputs(history.times, history.inputs)
    schedule = Schedule(model.layout, model.dynamics, times, inputs, hold)
    parameters = np.array([[] if history.parameters is None else history.parameters])
    trust = model.encoder.trust if isinstance(model.encoder, CompressedEncoder) else 1.0
    if isinstance(decoder, CompressedDecoder):
        scaled = (model.scaling.apply(window.flat(block)) for block in model.row_blocks(count))
        measured = np.concatenate([block @ decoder.modes.T for block in scaled])

    def path_from(start: np.ndarray) -> np.ndarray:
        solution = schedule.solve(lift(start, drive[:1]) if lift else start, parameters)
        return (
            solution.latent[0]
            if solution.failure_time is None
            else np.full((len(times), model.latent_dim), np.nan)
        )

    rows = times.searchsorted(window.times)

    def misses(path: np.ndarray) -> np.ndarray:
        if not isinstance(decoder, CompressedDecoder):
            return (path - encoded)[:, :base]
        return decoder.coefficients(path, drive) - measured

    def residuals(start: np.ndarray) -> np.ndarray:
        path = path_from(start)[rows]
        apart = trust * (path - encoded)[:, :base]
        if not isinstance(decoder, CompressedDecoder):
            return apart
        return np.hstack([apart, misses(path) / np.sqrt(model.layout.size)])

    path = path_from(
        fit_starts(residuals, encoded[:1, :base], np.zeros(1, int), _MOST_STEPS, _SETTLED, _NUDGE)
    )
    if np.isnan(path).any():
        return _Window(window, path[rows], encoded[window.times <= time][-1], encoded)
    return _Window(window, path[rows], path[times.searchsorted(time)], misses(path[rows]))


def _nearby(model: LatentSpace, history: Run, time: float) -> tuple[Run, np.ndarray]:
    """The latest rows that span the model's memory and begin by `time`, with their encodings."""
    times, label = history.times, model.layout.clock.label
    earliest = np.searchsorted(times - times[0], model.history_span * (1 - 1e-6))
    latest = np.searchsorted(times, time, "right") - 1
    if latest < earliest:
        raise DataError(
            f"The history must begin at least {model.history_span:.6g} before the forecast, which starts at "
            f"{label(time)}, and it runs without a gap from {label(times[0])} to {label(times[-1])}. "
            "Pass a longer history, or start the forecast later."
        )
    first = max(earliest, min(latest, times.searchsorted(times[-1] - model.memory)), latest + 1 - _MOST_ROWS)
    stop = max(latest + 1, min(times.searchsorted(times[first] + model.memory, "right"), first + _MOST_ROWS))
    return history[first:stop], model.encode_run(history[_with_lead(model, times, times[first:stop])])[
        first - stop :
    ]


def _with_lead(model: LatentSpace, times: np.ndarray, window: np.ndarray) -> slice:
    """The rows of a window, after those that the encoder needs for its first."""
    lead = max(0, times.searchsorted(window[0] - model.history_span, "right") - 1)
    return slice(lead, times.searchsorted(window[-1], "right"))

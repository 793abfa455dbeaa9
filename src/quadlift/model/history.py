"""Estimate the latent state from a noisy or partial stretch of measurements."""

import numpy as np

from quadlift.autoencoders.compressed import CompressedDecoder, CompressedEncoder
from quadlift.data import Run
from quadlift.dynamics.estimation import fit_starts
from quadlift.errors import DataError
from quadlift.model.drive import Inputs, Schedule
from quadlift.model.space import LatentSpace

NOTICEABLE_NOISE = 0.005  # of the fluctuation; above it, one snapshot makes a poor start
_LONGEST_OPENING = 0.25  # of a run
_MOST_ROWS = 2000
_MOST_STEPS = 12


def history_rows(model: LatentSpace, run: Run, noise: float) -> int:
    """How many opening rows a test spends on estimating the start; 0 where the first snapshot will do."""
    if not model.needs_history and noise < NOTICEABLE_NOISE:
        return 0
    elapsed = run.times - run.times[0]
    needed = int(elapsed.searchsorted(model.history_span * (1 - 1e-6))) + 1
    wanted = int(elapsed.searchsorted(model.history_span + model.memory)) + 1
    return max(needed, min(wanted, int(_LONGEST_OPENING * len(run))))


def state_at(model: LatentSpace, history: Run, time: float, hold: bool) -> np.ndarray:
    """The latent state at a `time` within the history, on the path that best explains the rows nearby."""
    window, encoded = _nearby(model, history, time)
    count, lift, decoder = len(encoded), model.lift, model.decoder
    base = lift.base_dim if lift else model.latent_dim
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

    def residuals(start: np.ndarray) -> np.ndarray:
        path = path_from(start)[times.searchsorted(window.times)]
        apart = trust * (path - encoded)[:, :base]
        if not isinstance(decoder, CompressedDecoder):
            return apart
        return np.hstack([apart, (decoder.coefficients(path, drive) - measured) / np.sqrt(model.layout.size)])

    start = fit_starts(residuals, encoded[:1, :base], np.zeros(1, int), _MOST_STEPS)
    state = path_from(start)[times.searchsorted(time)]
    return encoded[window.times <= time][-1] if np.isnan(state).any() else state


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
    lead = max(0, times.searchsorted(times[first] - model.history_span, "right") - 1)
    return history[first:stop], model.encode_run(history[lead:stop])[first - stop :]

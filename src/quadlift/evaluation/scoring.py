"""Run the model freely over each run, and sum its errors a block of rows at a time."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from quadlift.data import Dataset, Field, Layout, Run, split_at_gaps
from quadlift.errors import BlowUpError, DataError, ExtrapolationWarning
from quadlift.evaluation.overlap import trained_rows
from quadlift.evaluation.results import Evaluation, RunScore
from quadlift.model import Forecast, Model
from quadlift.model.history import history_rows
from quadlift.model.readings import Readings
from quadlift.work import Work

Observer = Callable[[int, slice, np.ndarray, np.ndarray], None]

_FEW_CHANNELS = 12


class _Trial(NamedTuple):
    """A free run, and the rows of the truth that it is scored on."""

    truth: Run
    history: int
    forecast: Forecast
    blow_up: float | None


class _Sums(NamedTuple):
    """By cell, over some rows: the truth's mean less an origin, its squares about that, squared errors."""

    rows: int
    mean: np.ndarray
    spread: np.ndarray
    wrong: np.ndarray

    def merge(self, other: "_Sums") -> "_Sums":
        """Chan's update, which never subtracts two large sums."""
        rows, shift = self.rows + other.rows, other.mean - self.mean
        spread = self.spread + other.spread + shift**2 * (self.rows * other.rows / rows)
        return _Sums(rows, self.mean + shift * (other.rows / rows), spread, self.wrong + other.wrong)


def evaluate(
    model: Model, data: Dataset, *, progress: bool | None = None, observe: Observer | None = None
) -> Evaluation:
    """Score a free run over each run of `data`, which may be larger than memory.

    `observe(run number, scored rows, truth, forecast)` is shown each block of flat states, from any thread.
    """
    (data, gaps), columns = scored_runs(model, data), _columns(model.layout)
    trials = [_run_freely(model, run) for run in data]
    origin = trials[0].truth.flat(0)[0]  # about which a constant cell sums to exactly zero
    squares = [np.full((len(columns), len(trial.truth)), np.inf) for trial in trials]

    def score(trial: _Trial, rows: slice) -> _Sums:
        truth, predicted = trial.truth.flat(rows), _decode(trial, rows)
        if observe:
            observe(trial.truth.number, rows, truth, predicted)
        predicted -= truth[: len(predicted)]
        for line, cells in zip(squares[trial.truth.number], columns.values(), strict=True):
            line[rows][: len(predicted)] = np.einsum("ij,ij->i", predicted[:, cells], predicted[:, cells])
        truth -= origin
        truth -= (mean := truth.mean(axis=0))
        return _Sums(len(truth), mean, *(np.einsum("ij,ij->j", part, part) for part in (truth, predicted)))

    jobs = [partial(score, trial, rows) for trial in trials for rows in model.row_blocks(len(trial.truth))]
    with Work(progress=progress, checkpoint=False) as work:
        blocks = work.stream(jobs, "Evaluating", local=True)
        sums = next(blocks)
        for block in blocks:
            sums = sums.merge(block)
    if not sums.spread.any():
        raise DataError(
            "Every snapshot of the data is the same, and errors are measured against its fluctuation. "
            "Evaluate on a run that changes."
        )

    variances = {name: sums.spread[cells].sum() / sums.rows for name, cells in columns.items()}
    runs = [_run_score(model, *items, variances) for items in zip(data, trials, squares, strict=True)]
    weights, bias = model.scaling.scale**-2.0, origin - model.scaling.mean + sums.mean
    blew_up = any(trial.blow_up is not None for trial in trials)
    return Evaluation(
        model,
        tuple(runs),
        scaled_error=np.inf if blew_up else float(np.sqrt(sums.wrong @ weights / (sums.spread @ weights))),
        mean_error=float(np.sqrt(1 + sums.rows * (bias @ bias) / sums.spread.sum())),
        gaps=gaps,
        noise=float(np.sqrt(_noise_square(model) * sums.rows / sums.spread.sum())),
    )


def _noise_square(model: Model) -> float:
    """The squared norm of the noise in a training snapshot, in the data's units."""
    level = model.summary.noise if model.bands is None else model.bands.noise
    shares = np.ones(model.layout.size)
    if model.noise_model is not None and Readings(model).modes is None:  # each channel has its own
        shares = model.noise_model.readings
    return level**2 * float(shares @ model.scaling.scale**2 / shares.mean())


def scored_runs(model: Model, data: Dataset) -> tuple[Dataset, str | None]:
    """The runs as an evaluation numbers them, which are split at gaps, and a sentence on any such."""
    if not isinstance(model, Model) or not isinstance(data, Dataset):
        raise DataError(
            f"Expected a Model and a Dataset, got a {type(model).__name__} and a {type(data).__name__}. "
            "Open a model file with quadlift.load, and data with quadlift.read or Dataset(states, times)."
        )
    return split_at_gaps(Dataset.of(data, model.layout), model.history_span)


def channel_names(field: Field) -> list[str]:
    """A name for each unmasked cell of a field that is a few channels; none for one that fills a space."""
    is_placed = field.coordinates is not None or any(axis is not None for axis in field.axes)
    return [] if field.cells > _FEW_CHANNELS or (is_placed and field.cells > 1) else field.cell_names()


def _columns(layout: Layout) -> dict[str, slice]:
    """The parts of the flat vector that get a figure of their own, by a name that no other has."""
    parts: list[tuple[str, slice]] = []
    for field in layout.fields:
        whole, names = layout.slices[field.name], channel_names(field)
        channels = [(name, slice(whole.start + i, whole.stop, field.cells)) for i, name in enumerate(names)]
        parts += channels or [(field.name, whole)]
    return dict(parts) if len(dict(parts)) == len(parts) else layout.slices


def _run_freely(model: Model, run: Run) -> _Trial:
    history = history_rows(model, run, model.summary.noise)
    if len(run) <= max(history, 1):
        raise DataError(
            f"Run {run.number} has {len(run)} snapshots, and the model needs at least {max(history, 1)} "
            f"(spanning {model.history_span:.6g}) to start from, so none is left to score. Give a longer run."
        )
    ahead, blow_up = run[max(history - 1, 0) :], None
    try:
        with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
            if history:
                forecast = model.forecast(Dataset.of([run[:history]]), ahead.times, ahead.inputs)
            else:
                start = model.layout.unflatten(run.flat(0)[0])
                forecast = model.predict(start, run.times, run.inputs, run.parameters)
    except BlowUpError as failure:
        forecast, blow_up = failure.partial, float(failure.time)
    return _Trial(run[history:], history, forecast, blow_up)


def _decode(trial: _Trial, rows: slice) -> np.ndarray:
    """The flat forecast at these scored rows, of which a blow-up leaves fewer."""
    forecast, skipped = trial.forecast, bool(trial.history)
    if rows.start + skipped >= len(forecast.times):
        return np.empty((0, forecast.model.layout.size))
    return forecast.flat(slice(rows.start + skipped, rows.stop + skipped))


def _run_score(
    model: Model, run: Run, trial: _Trial, squares: np.ndarray, variances: dict[str, float]
) -> RunScore:
    by_field = zip(variances.items(), squares, strict=True)
    return RunScore(
        number=run.number,
        history=trial.history,
        times=trial.truth.times,
        trained=trained_rows(model, run)[trial.history :],
        errors=np.sqrt(squares.sum(axis=0) / sum(variances.values())),
        field_errors={name: np.sqrt(line / variance) for (name, variance), line in by_field if variance},
        forecast=trial.forecast,
        blow_up=trial.blow_up,
    )

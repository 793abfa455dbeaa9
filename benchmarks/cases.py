"""The problems, each split into training data and truths that no method sees."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import quadlift as ql
from benchmarks.measuring import peak_bytes, timed, warm_seconds
from quadlift.errors import FitError


@dataclass(frozen=True)
class Case:
    """Each run of `test` is forecast freely from its first snapshot, and scored on the others."""

    train: "ql.Dataset"
    test: "ql.Dataset"
    simulate: Callable[[], object] | None = None  # the full model, over the test runs

    def forecast(self, predict):
        """`predict(x0, times)` gives states."""
        return [predict(run.states[0], run.times) for run in self.test]

    def error(self, predict):
        """Over the size of the truth about its mean state, so that predicting that mean scores 1."""
        try:
            predicted = np.concatenate([states[1:] for states in self.forecast(predict)])
        except (ql.BlowUpError, ArithmeticError):
            return np.inf
        true = np.concatenate([run.states[1:] for run in self.test])
        error = np.linalg.norm(predicted - true) / np.linalg.norm(true - true.mean(axis=0))
        return float(np.nan_to_num(error, nan=np.inf, posinf=np.inf))


def reactor(rows=1201):
    train = ql.problems.reactor(np.linspace(0, 60, rows))

    def simulate():
        return ql.problems.reactor(np.linspace(60, 120, 1201), start=train[0].states[-1])

    return Case(train, simulate(), simulate)


def refined(states, cells):
    """The reactor's snapshots on a finer grid: each of its two fields is interpolated to half the cells."""
    fields = states.reshape(2 * len(states), -1)
    coarse, fine = np.linspace(0, 1, fields.shape[1]), np.linspace(0, 1, cells // 2)
    return np.array([np.interp(fine, coarse, field) for field in fields]).reshape(len(states), cells)


def burgers(cells):
    """Every other snapshot is trained on, and those between them are the truth."""
    run = ql.problems.burgers(cells)[0]
    between = np.r_[0, 1 : len(run) : 2]
    return Case(ql.Dataset.of([run[::2]]), ql.Dataset.of([run[between]]), lambda: ql.problems.burgers(cells))


class Result(NamedTuple):
    error: float
    fit_seconds: float
    forecast_seconds: float
    peak: int


def assess(case, fit):
    """`fit(train)` gives `predict`. Returns the Result, and `predict` unless the fit was refused."""
    warnings.simplefilter("ignore")
    try:
        seconds, predict = timed(lambda: fit(case.train))
    except FitError:
        return Result(np.inf, np.nan, np.nan, peak_bytes()), None
    error = case.error(predict)
    forecast_seconds = warm_seconds(lambda: case.forecast(predict)) if np.isfinite(error) else np.nan
    return Result(error, seconds, forecast_seconds, peak_bytes()), predict


def fit_quadlift(train, **options):
    model = ql.fit(train, checkpoint=False, progress=False, **options)
    return lambda x0, times: model.predict(x0, times).states

"""The problems, each split into training data and truths that no method sees."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import quadlift as ql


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

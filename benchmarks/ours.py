"""quadlift on one problem, told nothing but whether its inputs are held."""

import warnings

import numpy as np

import quadlift as ql
from benchmarks.measuring import timed, warm_seconds
from benchmarks.problems.problem import Entry

LEVEL = 0.9


def forecast(model, run, history):
    """Through the rest of the run, from its last known row."""
    rest = run[history - 1 :]
    if history == 1:
        return model.predict(run.states[0], run.times, run.inputs, run.parameters)
    return model.forecast(ql.Dataset.of([run[:history]]), rest.times, rest.inputs)


def enter(problem):
    """The Entry, with what the model says of its own error."""
    warnings.simplefilter("ignore", ql.errors.ExtrapolationWarning)

    def forecasts():
        return [forecast(model, run, problem.history) for run in problem.test]

    def states():
        return [each.states[1:] for each in forecasts()]

    try:
        seconds, model = timed(
            lambda: ql.fit(problem.train, hold=problem.is_held, checkpoint=False, progress=False)
        )
        predicted = states()
    except ql.QuadliftError as refusal:
        return Entry(setting=str(refusal))
    bands = [np.reshape(each.interval(LEVEL), (2, len(each.times), -1))[:, 1:] for each in forecasts()]
    low, high = np.concatenate(bands, axis=1)
    true = np.concatenate(problem.truths)
    return Entry(
        error=problem.error(predicted),
        size=model.latent_dim,
        fit_seconds=seconds,
        forecast_seconds=warm_seconds(states),
        shown=predicted[0].reshape(problem.truths[0].shape),
        band=bands[0],
        claimed=model.summary.model_error,
        covered=np.mean((low <= true) & (true <= high)),
    )

import warnings
from dataclasses import replace

import numpy as np
import pytest
from handmade import layout_of, model_of
from scipy.signal import lsim

import quadlift as ql
from quadlift.model.ranges import Ranges

T = np.linspace(0, 30, 301)
LAYOUT = layout_of(inputs=["heater", "cooler", "fan"])
ROOM = np.array([[-0.5, 0.3], [0.2, -0.4]])


def waves(seed):
    random = np.random.default_rng(seed)
    return np.sin(np.outer(T, random.uniform(0.2, 2, 5)) + random.uniform(0, 6, 5)).sum(axis=1) / 3


def response(matrix, push, start):
    size = len(matrix)
    return lsim((matrix, np.eye(size, 1), np.eye(size), np.zeros((size, 1))), push, T, start)[2]


def test_inputs_that_moved_together_are_named_in_the_summary_and_the_forecast():
    model = model_of(lambda z, u: ROOM @ z + [u[0] + u[2], -u[1]], like=LAYOUT, drives=[[-9] * 3, [9] * 3])
    inputs = np.c_[waves(0), 1 - 2 * waves(0), waves(1)]
    ranges = Ranges.of(LAYOUT, [model.integrate([1, 0], T, inputs).latent], [inputs], 0.01)
    (note,) = ranges.tie_notes(LAYOUT)
    assert note.startswith("In training, input heater and input cooler always moved together")
    model = replace(model, ranges=model.ranges._replace(ties=ranges.ties))
    assert not model.integrate([1, 0], T, np.c_[waves(2), 1 - 2 * waves(2), waves(3)]).warnings
    with pytest.warns(ql.ExtrapolationWarning, match="heater and input cooler.*part from time 10"):
        model.integrate([1, 0], T, inputs + np.outer(T >= 10, [1, 0, 0]))


def test_an_input_under_feedback_is_named():
    gain, layout = np.array([0.8, 0.3]), layout_of(inputs=["heater", "sun"])
    path = response(ROOM - np.outer([1, 0], gain), waves(0), [1, -1])
    ranges = Ranges.of(layout, [path], [np.c_[-path @ gain, waves(0)]], 0.01)
    (note,) = ranges.tie_notes(layout)
    assert "input heater always followed the state" in note
    assert not ranges.broken_ties(layout, T, path[::-1], np.c_[-path[::-1] @ gain, waves(1)])
    assert ranges.broken_ties(layout, T, path, np.c_[waves(2), waves(1)])


@pytest.mark.parametrize("push", [np.sin(0.2 * T), np.sin(2 * T), T, np.tanh(T / 5 - 3), waves(0), 0 * T])
@pytest.mark.parametrize("size", [2, 8])
def test_one_smooth_run_ties_nothing(push, size):
    rod = np.eye(size, k=1) + np.eye(size, k=-1) - 2 * np.eye(size)
    path, layout = response(ROOM if size == 2 else rod, push, np.zeros(size)), layout_of(inputs=["heater"])
    assert Ranges.of(layout, [path], [push[:, None]], 0.01).tie_notes(layout) == []


def test_integrate_warns_and_predict_many_does_so_once():
    model = model_of()
    with pytest.warns(ql.ExtrapolationWarning, match="start lies outside"):
        model.integrate([5, 0], T)
    with pytest.warns(ql.ExtrapolationWarning, match="2 of 3 forecasts.*start 1") as caught:
        model.predict_many(model.decode([[0.1, 0], [5, 0], [6, 0]]), T)
    assert len(caught) == 1
    with warnings.catch_warnings(action="error"):
        model.predict_many(model.decode([[0.1, 0], [0.2, 0]]), T)


def test_a_model_that_cannot_forecast_says_so_whenever_it_is_used():
    model, z = model_of(error=0.9), [0.1, 0]
    x = model.decode(z)
    for use in (
        lambda: model.predict(x, T),
        lambda: model.predict_many([x], T),
        lambda: model.forecast(ql.Dataset(x[None], [0]), T),
        lambda: model.integrate(z, T),
        lambda: model.step(z, 0.1),
    ):
        with pytest.warns(ql.ExtrapolationWarning, match="cannot forecast"):
            use()
    assert "cannot forecast" in str(ql.evaluate(model, ql.Dataset(model_of().integrate(z, T).states, T)))

"""The times, inputs and parameters of a forecast, in the forms in which users hold them."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from handmade import layout_of, model_of

import quadlift as ql
from quadlift.data.description import Description
from quadlift.errors import DataError, OptionError

pytestmark = pytest.mark.filterwarnings("ignore::quadlift.ExtrapolationWarning")

T = np.linspace(0, 5, 11)
INPUTS = pd.DataFrame({"Cooler": 0.1 * T, "spare": 9.0, "heater": 1 - 0.1 * T}, T)


@pytest.fixture(scope="module")
def room():
    layout = layout_of(inputs=["heater", "cooler"], parameters=["gain", "loss"])
    return model_of(lambda z, d: [d[2] * d[0] - 2 * d[1] - d[3] * z[0]], [0.0], layout)


@pytest.fixture(scope="module")
def lag():
    return model_of(lambda z, u: [u[0] - z[0]], [0.0], layout_of(inputs=["push"]), drives=[[-1], [1]])


@pytest.mark.parametrize(
    "inputs",
    [
        INPUTS,
        INPUTS.reset_index(drop=True),
        dict(INPUTS.items()),
        ql.Inputs(T[::5], INPUTS.iloc[::5]),
        INPUTS.rename_axis("time").to_xarray(),
        INPUTS.rename_axis("time").to_xarray().to_array(),
        xr.DataArray([1 - 0.1 * T, 0.1 * T], {"time": T}, ["column", "time"]),
        lambda t: {"cooler": 0.1 * t, "heater": 1 - 0.1 * t},
    ],
)
def test_inputs_and_parameters_are_matched_by_name(room, inputs):
    expected = room.integrate([0], T, np.c_[1 - 0.1 * T, 0.1 * T], [3, 0.5])
    for parameters in ({"loss": 0.5, "gain": 3}, pd.Series({"LOSS": 0.5, "gain": 3})):
        np.testing.assert_allclose(room.integrate([0], T, inputs, parameters).latent, expected.latent, 1e-9)


def test_rows_of_parameters_and_single_steps_are_matched_by_name(room):
    table = pd.DataFrame({"loss": [0.5, 0.7], "gain": [3, 4]})
    forecasts = room.predict_many(np.ones((2, 12)), T, INPUTS, table)
    assert [forecast.parameters.tolist() for forecast in forecasts] == [[3, 0.5], [4, 0.7]]
    assert room.step([0], 1, INPUTS.iloc[0], table.iloc[0]) == room.step([0], 1, [1, 0], [3, 0.5])


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        (INPUTS.rename(columns={"heater": "fan"}), r"\['heater', 'cooler'\], but got"),
        (INPUTS.set_axis(T + 100), "index of 11 times from 100"),
        (ql.Inputs(T, INPUTS.set_axis(1000 * T)), "index"),
        (np.ma.masked_greater(np.c_[T, T], 4), "masked value in row 9"),
        (lambda t: np.ma.masked_greater([t, t], 4), "masked"),
    ],
)
def test_inputs_that_do_not_match_are_refused(room, inputs, words):
    with pytest.raises(DataError, match=words):
        room.integrate([0], T, inputs, [3, 0.5])


def test_a_function_is_followed_over_a_long_span_in_little_memory(lag, monkeypatch):
    monkeypatch.setattr("quadlift.model.drive._LEG", 10.0)
    times = np.array([0, 30, 333.3, 500])
    tracemalloc.start()
    forecast = lag.integrate([-0.5], times, lambda t: np.sin(t) + 5 * (401 < t < 402))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500_000
    np.testing.assert_allclose(forecast.latent[:, 0], (np.sin(times) - np.cos(times)) / 2, atol=1e-6)
    assert "Input push is" in forecast.warnings[0] and "from time 401" in forecast.warnings[0]


def test_a_slow_runaway_under_a_function_is_a_blow_up(monkeypatch):
    monkeypatch.setattr("quadlift.model.drive._LEG", 1.0)
    model = model_of(lambda z, u: [z[0] + u[0]], [0.0], layout_of(inputs=["push"]), span=1.0)
    with pytest.raises(ql.BlowUpError) as caught:
        model.integrate([1], np.arange(30), lambda t: 0)
    np.testing.assert_allclose(caught.value.partial.latent[:, 0], np.exp(np.arange(14)))


def test_a_function_of_no_inputs_drives_nothing():
    model = model_of()
    forecast = model.integrate([0.1, 0], T, lambda t: [])
    np.testing.assert_array_equal(forecast.latent, model.integrate([0.1, 0], T).latent)


def test_running_out_of_memory_is_a_refusal(lag):
    def greedy(time):
        raise MemoryError

    with pytest.raises(OptionError, match="too little memory"):
        lag.integrate([0], [0, 1], lambda t: 0 if t in (0, 1) else greedy(t))


def test_a_history_with_a_gap_counts_from_after_it_and_obeys_the_inputs(lag):
    times = np.r_[T, T + 1000]
    states = lag.decode(np.r_[np.full(11, 0.9), np.zeros(11)][:, None], np.zeros(22))
    history, later = ql.Dataset(states, times, np.zeros(22)), np.array([1007.0, 1008])
    forecast = lag.forecast(history, later, ql.Inputs([1005, 1008], [1, 1]))
    np.testing.assert_allclose(forecast.latent[:, 0], 1 - np.exp(1005 - later), atol=1e-6)
    with pytest.raises(DataError, match="do not cover"):
        lag.forecast(history, later, [1, 1])


@pytest.mark.parametrize(
    ("names", "constant"), [("a", 0.3), ("ab", [0.1, 0.2]), ("ab", {"b": 0.2, "a": 0.1})]
)
def test_constant_inputs_are_held(names, constant):
    model, times = model_of(like=layout_of(inputs=names)), np.linspace(0, 5, 11)
    samples = np.tile([0.3] if names == "a" else [0.1, 0.2], (11, 1))
    truth = model.integrate([0.5, 0], times, samples)
    np.testing.assert_array_equal(model.integrate([0.5, 0], times, constant).latent, truth.latent)
    run = ql.Dataset(truth.states, times, samples, description=Description(input_names=tuple(names)))[0]
    np.testing.assert_allclose(
        model.forecast(run[:6], times[5:], constant).latent, truth.latent[5:], atol=1e-6
    )

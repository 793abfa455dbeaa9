"""The filter, against known paths, the Riccati equation and the noise that was put in."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from handmade import layout_of, model_of, oscillator
from lifted import constructed, driven_oscillator, pendulum
from scipy.linalg import expm, solve_discrete_are
from scipy.signal import lsim
from untrained import with_coordinate_decoder, with_networks

import quadlift as ql
from quadlift.autoencoders.compressed import CompressedDecoder, Network
from quadlift.compression import Scaling
from quadlift.data import Field, Layout
from quadlift.describing.innovations import with_noise_model
from quadlift.dynamics.lift import Lift
from quadlift.errors import DataError
from quadlift.model.noise import NoiseModel
from quadlift.model.readings import Chart, Readings

pytestmark = pytest.mark.filterwarnings("ignore::quadlift.ExtrapolationWarning")

TIMES = np.linspace(0, 20, 201)


def noisy(values, level, seed=0):
    return values + level * np.random.default_rng(seed).normal(size=np.shape(values))


def knowing_its_noise(model, readings, process=1e-8):
    unit = np.eye(model.base_dim)
    variances = np.full(len(Readings(model)), readings)
    return replace(model, noise_model=NoiseModel(unit, process * unit, variances, readings, readings**0.5))


@pytest.mark.parametrize("model", [pendulum(), driven_oscillator(), with_networks(model_of())])
def test_the_slopes_of_the_readings_are_those_of_decode(model):
    n, d = model.base_dim, len(model.dynamics.drive_mean)
    at = np.random.default_rng(0).normal(size=n + d)

    def decoded(point):
        base, drive = point[None, :n], point[None, n:]
        return model.decoder.decode(model.lift(base, drive) if model.lift else base, drive)[0]

    slopes = [(decoded(at + nudge) - decoded(at - nudge)) / 2e-6 for nudge in 1e-6 * np.eye(n + d)]
    found = Readings(model).expected(Chart(model).point(at[:n], at[n:], by_drive=True))
    np.testing.assert_allclose(found.T, [decoded(at), *slopes], atol=1e-6)


def test_a_linear_model_settles_on_the_riccati_covariance():
    model = knowing_its_noise(model_of(), 0.04, 0.01)
    tracker = model.filter(sensors=[0])
    for t in TIMES:
        estimate = tracker.update(t, model.decode([0, 0])[:1])
    moving, seen = expm(0.1 * model.operators().A), Readings(model).expected(np.eye(3))[:1, 1:]
    before = solve_discrete_are(moving.T, seen.T, 0.001 * np.eye(2), 0.04)
    after = before - before @ seen.T @ seen @ before / (seen @ before @ seen.T + 0.04)
    np.testing.assert_allclose(estimate.covariance, after, rtol=1e-4)


@pytest.mark.parametrize("hold", [False, True])
def test_uneven_noisy_and_missing_readings_keep_a_lift_on_its_manifold(hold):
    model, random = pendulum(), np.random.default_rng(0)
    times = np.cumsum(random.uniform(0.02, 0.2, 150))
    torque, start = 0.1 * np.sin(times), model.decode(model.summary.paths[0].latent[0], 0.0)
    truth = model.predict(start, times, torque, hold=hold)
    readings = np.where(random.random(truth.states.shape) < 0.3, np.nan, noisy(truth.states, 0.05))
    tracker = model.filter(noise=0.05, hold=hold)
    found = np.array([tracker.update(*row).latent for row in zip(times, readings, torque, strict=True)])
    assert abs(found - truth.latent)[75:].max() < 0.025
    np.testing.assert_allclose(found[:, 2:].T, [np.cos(found[:, 0]), np.sin(found[:, 0])], atol=1e-12)


@pytest.mark.parametrize("noise", [0.02, None])
def test_two_sensors_give_a_field_from_no_history(noise):
    model = model_of(oscillator, (0.5, 0, 0.25), layout_of((60,)))
    truth, sensors = model.integrate((0, -0.5, 0.25), TIMES).states, ql.place_sensors(model, 2)
    tracker = model.filter(sensors=sensors, noise=noise)
    found = [tracker.update(*row).states for row in zip(TIMES, noisy(truth[:, sensors], 0.02), strict=True)]
    assert np.std((found - truth)[100:]) < 0.01


@pytest.mark.parametrize("seed", range(12))
def test_sensors_that_are_noisier_than_the_training_data_are_found_out(seed):
    model = knowing_its_noise(model_of(oscillator, (0.5, 0, 0.25), layout_of((60,))), 1e-10, 1e-10)
    truth, sensors = model.integrate((0, -0.5, 0.25), TIMES[:80]), ql.place_sensors(model, 2)
    tracker, readings = model.filter(sensors=sensors), noisy(truth.states[:, sensors], 0.04, seed)
    found = [tracker.update(*row).states for row in zip(truth.times, readings, strict=True)]
    assert np.std((found - truth.states)[20:]) < 0.03


def test_sensors_may_be_named():
    model = model_of(like=ql.Dataset({"level": TIMES, "flow": TIMES, "heat": TIMES}, TIMES))
    by_name, by_index = model.filter(sensors=["heat", "level"]), model.filter(sensors=[2, 0])
    np.testing.assert_array_equal(by_name.update(0, [2.1, 1.2]).latent, by_index.update(0, [2.1, 1.2]).latent)


@pytest.mark.parametrize("model", [model_of(like=layout_of((60,))), with_coordinate_decoder(model_of())])
def test_whole_and_partial_snapshots_of_a_field_are_followed(model):
    truth, tracker = model.integrate((0.4, 0), TIMES[:40]), model.filter()
    readings = truth.states.copy()
    readings[::3, ::2] = np.nan
    for row in zip(truth.times, readings, strict=True):
        estimate = tracker.update(*row)
    np.testing.assert_allclose(estimate.latent, truth.latent[-1], atol=2e-3)


def test_a_stiff_model_is_followed():
    model = model_of(lambda z, _: [-0.1 * z[0], 1e4 * (z[0] ** 2 - z[1])], (1, 1), span=5)
    truth, tracker = model.integrate((0.9, 0.81), TIMES[:40]), model.filter(noise=0.02)
    for row in zip(truth.times, noisy(truth.states, 0.02), strict=True):
        estimate = tracker.update(*row)
    np.testing.assert_allclose(estimate.latent, truth.latent[-1], atol=5e-3)


def test_a_glitch_is_skipped_and_a_jump_is_followed():
    model = knowing_its_noise(model_of(), 1e-4)
    first, second = (model.integrate(start, TIMES) for start in [(0.5, 0), (-0.5, 0.5)])
    readings = noisy(np.where(TIMES[:, None] < 10, first.states, second.states), 0.005)
    readings[50] += 30
    tracker = model.filter()
    found = np.array([tracker.update(*row).latent for row in zip(TIMES, readings, strict=True)])
    assert abs(found - first.latent)[20:100].max() < 0.005
    assert abs(found - second.latent)[110:].max() < 0.005


@pytest.mark.parametrize("row", [0, 25, 59, 60])
@pytest.mark.parametrize("model", [model_of(), knowing_its_noise(model_of(), 1e-8)])
def test_a_filter_and_a_forecast_share_a_start_that_no_glitch_spoils(model, row):
    truth = model.integrate((0.5, 0), TIMES)
    readings = noisy(truth.states[:61], 0.01)
    readings[row] += 5
    history = ql.Dataset(readings, TIMES[:61])
    forecast, tracker = model.forecast(history, TIMES[70:]), model.filter(history)
    np.testing.assert_allclose(forecast.latent, truth.latent[70:], atol=6e-3)
    for _ in range(2):
        np.testing.assert_allclose(tracker.predict(TIMES[70:]).latent, forecast.latent, atol=1e-12)


def test_a_fit_measures_the_noise_of_the_law_and_of_each_channel(tmp_path):
    model, random = model_of(like=layout_of((3,)), training_error=0.3), np.random.default_rng(0)
    moving, latent, levels = expm(0.1 * model.operators().A), [np.zeros(2)], np.array([0.01, 0.02, 0.04])
    for _ in range(999):
        latent.append(moving @ latent[-1] + np.sqrt(0.1 * np.array([0.01, 0.002])) * random.normal(size=2))
    data = ql.Dataset(noisy(model.decode(latent), levels), 0.1 * np.arange(1000))
    with_noise_model(model, data).save(tmp_path / "m.quadlift")
    found = ql.load(tmp_path / "m.quadlift").noise_model
    np.testing.assert_allclose(found.process, np.diag([0.01, 0.002]), atol=1e-3)
    np.testing.assert_allclose(found.readings**0.5 * model.scaling.scale, levels, rtol=0.2)


def test_a_law_that_is_wrong_about_a_hidden_state_still_predicts_the_next_sample():
    """The plant is linear. The noise that is likeliest for the linearised law gains only 13% on repeating."""
    both = constructed(
        lambda z, u: [-0.3 * z[0] + np.sin(8 * z[1]) / 8 + u[0], -0.5 * z[0] - 0.3 * z[1]],
        Lift(2, np.zeros((0, 1), int), 8 * np.eye(4, 1, -2)),
        (0.5, 0),
        layout_of((2,), ["u"]),
        training_error=0.03,
        error=0.2,
    )
    model = replace(
        both,
        layout=layout_of((1,), ["u"]),
        scaling=Scaling(np.zeros(1), np.ones(1)),
        encoder=replace(both.encoder, modes=np.eye(1), centre=np.zeros(2), mixing=np.diag([1.0, 0])),
        decoder=CompressedDecoder(np.eye(1), Network(np.zeros((1, 0)), np.eye(6, 1, -1))),
    )
    times = 0.1 * np.arange(400)
    inputs = 0.3 * np.sin(0.4 * times) + 0.2 * np.sin(1.1 * times)
    readings = noisy(lsim(([1, 0.3], [1, 0.6, 0.59]), inputs, times)[1], 0.001)
    tracker, misses = with_noise_model(model, ql.Dataset(readings[:, None], times, inputs)).filter(), []
    for t, reading, u in zip(times, readings, inputs, strict=True):
        misses.append(tracker.update(t, None, u).states - reading)
        tracker.update(t, reading, u)
    assert np.std(misses[1:]) < 0.8 * np.std(np.diff(readings))


@pytest.mark.parametrize(
    ("use", "words"),
    [
        (lambda model: model.filter(sensors=[12]), "from 0 to 11"),
        (lambda model: model.filter(sensors=["level"]), "names such as 'states"),
        (lambda model: model.filter(noise=[1, 2]), "each of the 12"),
        (lambda model: model.filter().predict([0, 1]), "no estimate yet"),
        (lambda model: model.filter(sensors=[1, 2]).update(0, [1, 2, 3]), "2 real"),
        (lambda model: model.filter().update(0, np.full(12, np.inf)), "finite"),
        (lambda model: model.filter().update(np.nan, np.ones(12)), "finite time"),
        (lambda model: [(f := model.filter()).update(1, np.ones(12)), f.update(0, None)], "cannot go back"),
        (lambda model: [(f := model.filter()).update(1, np.ones(12)), f.update(1e12, None)], "data's unit"),
    ],
)
def test_bad_arguments_are_named(use, words):
    with pytest.raises(ql.QuadliftError, match=words):
        use(model_of())


@pytest.mark.parametrize("sensors", [["heat", "level"], [2, 0]])
@pytest.mark.parametrize("form", [dict, pd.Series, lambda row: pd.DataFrame([row])])
def test_whatever_carries_names_is_matched_by_them(sensors, form):
    fields = Field("states", (3,), channel_names=("level", "flow", "heat"))
    model = model_of(like=Layout((fields,), input_names=("a", "b"), parameter_names=("c", "d")))
    model = replace(model, dynamics=replace(model.dynamics, drive_scale=np.array([1.0, 2, 3, 4])))
    inputs, parameters = form({"b": 0.4, "a": 0.1}), form({"d": 0.3, "c": -0.2})
    plain = model.filter(sensors=sensors, noise=[0.1, 0.5], parameters=[-0.2, 0.3])
    named = model.filter(sensors=sensors, noise=form({"level": 0.5, "heat": 0.1}), parameters=parameters)
    for time in (0, 1):
        expected = plain.update(time, [0.2, 0.7], [0.1, 0.4]).latent
        np.testing.assert_array_equal(
            named.update(time, form({"level": 0.7, "heat": 0.2}), inputs).latent, expected
        )
    np.testing.assert_array_equal(
        model.step(expected, 1, inputs, parameters), model.step(expected, 1, [0.1, 0.4], [-0.2, 0.3])
    )
    with pytest.raises(DataError, match="Expected the sensors"):
        named.update(2, form({"level": 0.7, "flow": 0.2}), inputs)


def test_readings_may_be_keyed_by_their_indices():
    first, second = (model_of().filter(sensors=[2, 0]) for _ in range(2))
    np.testing.assert_array_equal(
        first.update(0, {0: 0.7, 2: 0.2}).latent, second.update(0, [0.2, 0.7]).latent
    )

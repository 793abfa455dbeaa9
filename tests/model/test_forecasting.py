"""One contract for every kind of encoder and decoder, on models whose dynamics are known."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from handmade import data_of, layout_of, model_of, oscillator
from scipy.integrate import solve_ivp
from untrained import with_convolutions, with_coordinate_decoder, with_networks

import quadlift as ql
from quadlift.errors import DataError, OptionError

pytestmark = pytest.mark.filterwarnings("ignore::quadlift.ExtrapolationWarning")

TIMES = np.linspace(0, 12, 49)
KINDS = [with_networks, with_coordinate_decoder, with_convolutions]


@pytest.fixture(params=KINDS)
def driven(request):
    return request.param(model_of(like=layout_of((16,), ["push"], ["gain"]), time_unit=0.5))


def push(t):
    return 0.25 + 0.1 * np.sin(t)


def test_the_operators_are_the_model(driven):
    forecast = driven.predict(np.linspace(1, 2, 16), TIMES, push, [0.2])
    system = driven.operators([0.2])
    solved = solve_ivp(
        lambda t, z: system.rate(z, push(t)),
        (0, 12),
        forecast.latent[0],
        t_eval=TIMES,
        rtol=1e-10,
        atol=1e-12,
    )
    np.testing.assert_allclose(forecast.latent, solved.y.T, atol=1e-6)


def test_a_forecast_is_encode_then_advance_then_decode(driven):
    start, inputs = np.linspace(1, 2, 16), push(TIMES)
    forecast = driven.predict(start, TIMES, inputs, 0.2)
    np.testing.assert_allclose(forecast.latent[0], driven.encode(start, inputs[0], 0.2))
    np.testing.assert_allclose(forecast.states, driven.decode(forecast.latent, inputs, 0.2))
    np.testing.assert_allclose(np.concatenate([states for _, states in forecast.chunks()]), forecast.states)


def test_a_forecast_does_not_depend_on_the_output_times(driven):
    fine, coarse = (
        driven.predict(np.ones(16), times, push, 0.2).latent for times in (TIMES, TIMES[[0, 7, 30]])
    )
    np.testing.assert_allclose(coarse, fine[[0, 7, 30]], atol=1e-7)


def test_a_saved_model_forecasts_the_same(driven, tmp_path):
    driven.save(tmp_path / "m.quadlift")
    loaded = ql.load(tmp_path / "m.quadlift")
    before, after = (model.predict(np.ones(16), TIMES, push, 0.2).states for model in (driven, loaded))
    np.testing.assert_array_equal(after, before)
    assert str(loaded) == str(driven)


def test_many_starts_at_once_match_one_at_a_time(driven):
    starts, gains = np.random.default_rng(0).uniform(1, 2, (3, 16)), [0.1, 0.2, 0.3]
    for start, gain, forecast in zip(
        starts, gains, driven.predict_many(starts, TIMES, push, gains), strict=True
    ):
        np.testing.assert_allclose(
            forecast.latent, driven.predict(start, TIMES, push, gain).latent, atol=1e-6
        )


def test_a_held_input_gives_the_exact_step_response():
    model = model_of(lambda z, u: [u[0] - z[0]], [0.0], layout_of(inputs=["u"]))
    forecast = model.predict(model.decode([0.0], 0.0), [0, 1, 2], [1, 0, 0], hold=True)
    np.testing.assert_allclose(forecast.latent[:, 0], [0, 1 - np.exp(-1), np.exp(-1) - np.exp(-2)], atol=1e-9)


def test_a_blow_up_gives_its_time_and_the_part_before_it():
    model = model_of(lambda z, _: [z[0] ** 2], [-1.0], time_unit=2.0)
    with pytest.raises(ql.BlowUpError, match="blows up at time 1") as caught:
        model.predict(model.decode([0.5]), 10 + 0.3 * np.arange(50))
    assert caught.value.time == pytest.approx(14, abs=0.01)
    partial = caught.value.partial
    assert len(partial.times) == len(partial.states) == 14
    np.testing.assert_allclose(partial.latent[:, 0], 2 / (14 - partial.times), rtol=1e-7)
    with pytest.raises(ql.BlowUpError, match="from start 1"):
        model.predict_many(model.decode([[-1.0], [0.5]]), TIMES)


@pytest.mark.parametrize("begin", [3.0, 6.0, 6.1, 9.0])
def test_a_noisy_history_gives_a_better_start_than_its_last_snapshot(begin):
    model, times = model_of(oscillator, (0.5, 0, 0.25)), np.linspace(0, 6, 121)
    later = np.linspace(begin, 20, 30)
    truth = model.integrate((0.5, 0, 0.25), np.r_[0, later]).latent[1:]
    states = model.integrate((0.5, 0, 0.25), times).states
    noisy = states + 0.05 * np.random.default_rng(0).normal(size=states.shape)
    estimated = model.forecast(ql.Dataset(noisy, times), later).latent
    assert abs(estimated - truth).max() < 0.015 < abs(model.encode(noisy) - model.encode(states)).mean()


def test_inputs_must_bridge_a_gap_after_the_history():
    model = model_of(like=layout_of(inputs=["push"]))
    run = data_of(model)[0]
    history, later = ql.Dataset.of([run[:50]]), run[50:]
    np.testing.assert_allclose(
        model.forecast(history, later.times, later.inputs).states, later.states, atol=1e-6
    )
    with pytest.raises(DataError, match="do not cover"):
        model.forecast(history, later.times[20:], later.inputs[20:])


def test_a_model_with_hidden_state_asks_for_a_history():
    model = with_networks(model_of(), lags=(0.5, 1.0))
    with pytest.raises(DataError, match=r"Use `forecast"):
        model.predict(np.ones(12), TIMES)
    with pytest.raises(DataError, match="longer history"):
        model.forecast(ql.Dataset(np.ones((3, 12)), [0, 0.1, 0.2]), [0.2, 1])


def test_a_forecast_says_what_leaves_the_trained_range_and_when():
    model = model_of(like=layout_of(inputs=["push"], parameters=["gain"]))
    run = data_of(model)[0]
    with warnings.catch_warnings(action="error"):
        assert model.predict(run.states[0], run.times, run.inputs, run.parameters).warnings == ()
    with pytest.warns(ql.ExtrapolationWarning, match=r"latent path leaves.*Input push is 3.*from time 5\."):
        model.predict(run.states[0], TIMES, np.where(TIMES < 5, 0.1, 3), 0.1, hold=True)
    with pytest.warns(ql.ExtrapolationWarning, match="The start.*Parameter gain is 0.5"):
        model.predict(run.states[0] + (-1) ** np.arange(12), TIMES, 0.1 + 0 * TIMES, 0.5)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"x0": np.ones(11)}, r"\(11,\).*\(12,\)"),
        ({"x0": np.ones((2, 12))}, "one snapshot"),
        ({"x0": np.full(12, np.nan)}, "NaN"),
        ({"times": [0, 1, 1]}, "row 2"),
        ({"times": [0, 1, 1e9]}, "training data's unit"),
        ({"inputs": None}, r"1 inputs \(push\)"),
        ({"inputs": np.ones(4)}, r"3 rows.*\(4,\)"),
        ({"inputs": [0, np.inf, 0]}, "row 1"),
        ({"inputs": ql.Inputs([0, 1], [0, 0])}, "do not cover"),
        ({"parameters": [1, 2]}, r"1 parameters.*\(2,\)"),
        ({"at": [0.5]}, 'decoder="coordinate"'),
    ],
)
def test_bad_arguments_are_named(change, words):
    model = model_of(like=layout_of(inputs=["push"], parameters=["gain"]))
    good = {"x0": np.ones(12), "times": [0, 1, 2], "inputs": [0, 0, 0], "parameters": 0.2}
    with pytest.raises(ql.QuadliftError, match=words):
        model.predict(**good | change)


def test_a_result_past_memory_is_refused_but_can_be_streamed():
    model = model_of(like=layout_of((1_000_000,)))
    forecast = model.integrate((0.5, 0), np.linspace(0, 1, 2_000_000))
    with pytest.raises(OptionError, match=r"fewer times.*quadlift\.write"):
        _ = forecast.states
    rows, states = next(forecast.chunks())
    assert states.shape == (rows.stop, 1_000_000)


def test_a_step_in_an_input_function_is_followed_through_a_product_with_the_state():
    model = model_of(lambda z, u: [u[0] - z[0] - u[0] * z[0]], [0.0], layout_of(inputs=["u"]))
    latent = model.integrate([0.0], TIMES, lambda t: float(t > 1.2345)).latent[:, 0]
    np.testing.assert_allclose(latent, (1 - np.exp(-2 * np.maximum(TIMES - 1.2345, 0))) / 2, atol=1e-6)


def test_an_input_that_strays_between_the_output_times_is_reported():
    model = model_of(like=layout_of(inputs=["push"]))
    pulse = ql.Inputs([0, 4, 4.01, 10], [0.1, 0.9, 0.1, 0.1])
    forecast = model.integrate((0.2, 0), [0, 10], pulse)
    assert any(note.startswith("Input push is 0.9") and "time 4." in note for note in forecast.warnings)


def test_a_large_model_prints_on_one_screen():
    small = model_of()
    weights = np.random.default_rng(0).normal(size=(64, 65 * 33))
    large = replace(small, dynamics=replace(small.dynamics, weights=weights))
    assert "dz2/dt" in str(small) and "64 equations with 137,280 terms" in str(large)
    assert len(str(large).splitlines()) < 40 and len(large._repr_html_()) < 10_000


def test_a_start_that_the_coordinate_decoder_reproduces_is_familiar_to_an_encoder_of_few_modes():
    model, latent, drive = with_coordinate_decoder(model_of(like=layout_of((3000,)))), np.eye(2), np.eye(2, 0)
    scaled = model.decoder.decode(latent, drive)
    assert model.misfit(scaled, latent, drive).max() < 1e-5
    noise = 0.1 * np.random.default_rng(0).normal(size=scaled.shape)
    np.testing.assert_allclose(model.misfit(scaled + noise, latent, drive), 0.1, rtol=0.1)

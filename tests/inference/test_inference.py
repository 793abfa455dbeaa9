import json

import numpy as np
import pytest
from handmade import layout_of, model_of
from lifted import driven_oscillator

import quadlift as ql
from quadlift.cli import run

TIMES = np.linspace(0, 15, 76)


def measured(model, parameters, noise, seed=0):
    """The states and inputs of a run."""
    start = model.decode(model.summary.paths[0].latent[0], 0.0, parameters)
    forecast = model.predict(start, TIMES, 0.05 * np.sin(2 * TIMES), parameters)
    return forecast.states + noise * np.random.default_rng(seed).normal(
        size=forecast.states.shape
    ), forecast.inputs


@pytest.mark.filterwarnings("ignore::quadlift.ExtrapolationWarning")
def test_a_parameter_of_a_lift_is_found_and_its_deviation_is_the_scatter():
    model = driven_oscillator(error=0.0)
    states, inputs = measured(model, 0.3, 0)
    exact, rough = (ql.calibrate(m, ql.Dataset(states, TIMES, inputs)) for m in (model, driven_oscillator()))
    assert exact.deviations < 1e-6 < 1e-4 < rough.deviations
    assert exact.parameters == pytest.approx([0.3], abs=1e-6)
    found = [
        ql.calibrate(model, ql.Dataset(measured(model, 0.3, 0.05, s)[0], TIMES, inputs)) for s in range(12)
    ]
    scores = [(each.parameters[0] - 0.3) / each.deviations[0] for each in found]
    assert 0.5 < np.sqrt(np.mean(np.square(scores))) < 1.6


def test_parameters_that_only_act_together_are_not_determined():
    model = model_of(like=layout_of(inputs=["u"], parameters=["a", "b"]))
    with pytest.warns(ql.ExtrapolationWarning):
        states, inputs = measured(model, [0.2, 0.3], 0.01)
    with pytest.warns(ql.ExtrapolationWarning, match="does not determine a"):
        assert ql.calibrate(model, ql.Dataset(states, TIMES, inputs)).parameters.sum() == pytest.approx(
            0.5, 0.02
        )


@pytest.mark.filterwarnings("ignore::quadlift.ExtrapolationWarning")
def test_the_command_calibrates_a_file(tmp_path, capsys):
    model = driven_oscillator()
    states, inputs = measured(model, 0.1, 0.001)
    states[30] += 20
    model.save(tmp_path / "m.quadlift")
    np.savez(tmp_path / "run.npz", states=states, times=TIMES, u=inputs)
    assert run(["calibrate", str(tmp_path / "m.quadlift"), str(tmp_path / "run.npz"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["parameters"] == {"mu": pytest.approx(0.1, abs=1e-3)}
    assert (
        "No parameters explain"
        in ql.calibrate(model, ql.Dataset(np.roll(states, 38, 0), TIMES, inputs)).warnings[-1]
    )


def test_sensors_are_distinct_and_together_see_every_state():
    model = model_of(like=layout_of((200,)))
    assert np.linalg.cond(model.decoder.modes[:, ql.place_sensors(model, 2)]) < 2
    assert len(set(ql.place_sensors(model, 200))) == 200


def test_what_cannot_be_done_is_named():
    with pytest.raises(ql.QuadliftError, match="from 1 to 12"):
        ql.place_sensors(model_of(), 13)
    with pytest.raises(ql.QuadliftError, match="no parameters"):
        ql.calibrate(model_of(), ql.Dataset(np.ones((76, 12)), TIMES))

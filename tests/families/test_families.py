"""Each family wins, in a default fit, on the kind of system that it is for."""

from itertools import pairwise

import numpy as np
import pytest
from simulated import error, solved, spiral, study_of, van_der_pol

import quadlift as ql
from quadlift.families.family import Task
from quadlift.families.linear import LINEAR
from quadlift.families.polynomial import POLYNOMIAL
from quadlift.families.waves import WAVES

pytestmark = pytest.mark.filterwarnings("ignore::quadlift.ExtrapolationWarning")

TIMES = np.arange(120) * 0.1


def fitted(simulate, family, **options):
    """The model, and its error from an unseen start."""
    starts = [(2, 0), (-2, 0.5), (0.3, -1), (0, 2), (-1, -2)]
    model = ql.fit(ql.Dataset([simulate(start) for start in starts], TIMES), **options)
    assert model.summary.choices["kind"].startswith(family.description)
    unseen = simulate((1, 1))
    return model, error(model.predict(unseen[0], TIMES).states, unseen)


def test_a_linear_field_is_exact_to_rounding():
    mixing = np.random.default_rng(0).normal(size=(2, 50))
    model, missed = fitted(lambda x: spiral(TIMES) @ [[x[0], x[1]], [-x[1], x[0]]] @ mixing, LINEAR)
    assert model.latent_dim == 2 and not model.operators().H.any() and missed < 1e-7


def test_van_der_pol_is_lifted_exactly_and_survives_saving(tmp_path):
    model, missed = fitted(lambda start: van_der_pol(TIMES, start), POLYNOMIAL)
    assert model.latent_dim <= 4 and missed < 1e-5
    model.save(tmp_path / "model")
    times = np.linspace(0, 200, 400)
    assert error(ql.load(tmp_path / "model").predict([1, 0], times).states, van_der_pol(times)) < 1e-3


def test_a_saturating_law_is_lifted_by_waves():
    def rate(_, x):
        return [-0.3 * x[0] + np.tanh(2 * x[1]), -0.3 * x[1] - 2 * x[0] / (1 + x[0] ** 2)]

    assert fitted(lambda start: solved(rate, start, TIMES), WAVES)[1] < 1e-3


def test_chaos_is_followed_for_as_long_as_its_exact_law_allows():
    def lorenz(_, x):
        return [10 * (x[1] - x[0]), x[0] * (28 - x[2]) - x[1], x[0] * x[1] - 8 / 3 * x[2]]

    times = np.arange(1500) * 0.02
    states = solved(lorenz, [-8, 7, 27], times)
    model = ql.fit(ql.Dataset(states[:1400], times[:1400]))
    assert (
        model.latent_dim == 3
        and error(model.predict(states[1400], times[1400:]).states, states[1400:]) < 1e-3
    )


def test_a_driven_rod_with_a_ringing_solver_is_followed_past_one_period_of_its_input():
    cells, times = 60, 0.01 * np.arange(400)
    spread = 0.005 * 0.2 * cells**2 * np.diff(np.eye(cells + 2), 2, axis=0)
    inputs, states = np.sin(3 * times), [np.linspace(0, 1, cells) ** 8]
    for pair in pairwise(inputs):  # Crank-Nicolson, whose fast modes change sign at each step
        known = states[-1] + spread[:, 1:-1] @ states[-1] + spread[:, 0] * sum(pair)
        states.append(np.linalg.solve(np.eye(cells) - spread[:, 1:-1], known))
    states = np.array(states)
    model = ql.fit(ql.Dataset(states[:250], times[:250], inputs[:250]))
    assert error(model.predict(states[0], times, inputs=inputs).states, states) < 1e-5


def test_a_small_linear_system_may_change_sign_at_every_step():
    random = np.random.default_rng(0)
    modes, mixing = np.array([0.97, 0.8, -0.9]) ** np.arange(40)[:, None], random.normal(size=(3, 50))
    *runs, unseen = (modes * start @ mixing for start in random.normal(size=(7, 3)))
    model = ql.fit(ql.Dataset(runs, TIMES[:40]))
    assert model.latent_dim == 4 and error(model.predict(unseen[0], TIMES[:40]).states, unseen) < 1e-6


def test_held_inputs_give_the_exact_linear_law_by_regression():
    inputs, states = np.random.default_rng(0).normal(size=len(TIMES)), [0.0]
    for value in inputs[:-1]:
        states.append(np.exp(-0.2) * states[-1] + (1 - np.exp(-0.2)) * value)
    record = study_of(np.array(states)[:, None], TIMES, inputs, hold=True).training
    (start,) = next(LINEAR.propose(Task(record, 1, 1, 0)))
    _, rate, gain = start.law.weights[0] / record.units.time_unit
    gain *= start.decoder.output[1, 0] * record.channels[0, 0] * np.std(states[:96]) / inputs.std()
    np.testing.assert_allclose([rate, gain], [-2, 2], rtol=1e-6)


def test_a_cubic_field_from_new_starts_gets_a_cubic_law_of_its_modes():
    def rate(_, u):
        return 0.02 * 41**2 * np.diff(u, 2, prepend=0, append=0) + u - u**3

    waves = np.sin(np.outer([1, 2], np.pi * np.arange(1, 41) / 41))
    *runs, unseen = (
        solved(rate, start, TIMES[:50])
        for start in np.random.default_rng(0).uniform(-0.5, 0.5, (13, 2)) @ waves
    )
    model = ql.fit(ql.Dataset(runs, TIMES[:50]), target_error=0.003)
    assert model.summary.choices["kind"].startswith(POLYNOMIAL.description)
    assert error(model.predict(unseen[0], TIMES[:50]).states, unseen) < 0.005

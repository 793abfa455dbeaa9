"""The parts of the default training, against finite differences and known answers."""

from dataclasses import replace

import numpy as np
import pytest
from quadlift.training.forms import Bounded
from quadlift.training.rollout import Steps, roll
from quadlift.training.series import reduce
from quadlift.training.starts import network_start
from quadlift.training.table import Part, tabulate
from scipy.integrate import solve_ivp

import quadlift as ql
from quadlift.compression import compress
from quadlift.dynamics import products
from quadlift.training import observation
from quadlift.training.objective import GaussNewton, Objective
from quadlift.training.probes import Probes
from quadlift.work import Work

TIMES = np.arange(1500) * 0.05


def reduced(states, times=TIMES, inputs=None, hold=False):
    data = ql.Dataset(states, times, inputs)
    with Work(checkpoint=False) as work:
        return reduce(data, compress(data, work), hold)


def table_of(series, rows):
    observer = observation.snapshot_observer(series)
    parts = tuple(Part(number, 0, len(run.times)) for number, run in enumerate(series.runs))
    return tabulate(series, observer, [observer(run) for run in series.runs], parts, rows)


@pytest.fixture(scope="module")
def van_der_pol():
    return solve_ivp(
        lambda _, x: [x[1], (1 - x[0] ** 2) * x[1] - x[0]],
        (0, 75),
        [1, 0],
        t_eval=TIMES,
        rtol=1e-10,
        atol=1e-12,
    ).y.T


def test_a_rollout_converges_to_the_solution_at_fourth_order():
    weights = np.array([[0, -0.5, 1, -0.3, 0.2, 0]])  # on 1, z, u, z², zu, u²
    exact = solve_ivp(
        lambda t, z: weights @ products(z, np.array([t**3])), (0, 1), [1.0], rtol=1e-12, atol=1e-14
    )

    def error(substeps):
        steps = Steps(
            np.array([True, False]),
            np.ones(2),
            np.array([0, substeps]),
            np.tile(np.eye(4)[3][:, None], (2, 1, 1)),
        )
        return abs(roll(weights, steps, np.ones((1, 1)))[1, 0] - exact.y[0, -1])

    assert np.log2(error(16) / error(32)) == pytest.approx(4, abs=0.3)


@pytest.mark.parametrize("bounded", [False, True])
def test_the_gradient_matches_central_differences(van_der_pol, bounded):
    random = np.random.default_rng(0)
    table = table_of(reduced(van_der_pol[:300], TIMES[:300], np.sin(TIMES[:300])), 300)
    candidate = network_start(table, 2, 0, random)
    if bounded:
        candidate = replace(
            candidate, form=Bounded.near(candidate.form.weights, candidate.latent, table.drive, random)
        )
    objective, probes = Objective(candidate, table, 2.0), Probes(candidate.latent, table.drive, random)

    def cost(unknowns):
        point = objective.at(unknowns, 0.01)
        return objective.cost(point, probes.drift(point.form.weights), 0.01)

    point = objective.at(objective.start, 0.01)
    drift = probes.drift(point.form.weights)
    model = GaussNewton(objective, point, probes, drift, 0.01)
    for direction in 1e-6 * random.normal(size=(4, len(objective.start))):
        change = (cost(objective.start + direction) - cost(objective.start - direction)) / 2
        assert 2 * model.gradient(point, drift) @ direction == pytest.approx(change, rel=1e-4)
    assert np.linalg.eigvalsh(model.matrix)[0] > -1e-9


@pytest.mark.parametrize("level", [0, 0.01, 0.15])
def test_noise_is_measured_and_not_mistaken_for_hidden_state(van_der_pol, level):
    noise = level * van_der_pol.std(axis=0) * np.random.default_rng(0).normal(size=van_der_pol.shape)
    both, one = reduced(van_der_pol + noise), reduced((van_der_pol + noise)[:, 0])
    assert both.noise == pytest.approx(level, rel=0.12)
    assert not observation.has_hidden_state(observation.unexplained_change(both))
    assert observation.has_hidden_state(observation.unexplained_change(one))


def test_the_kinks_that_a_held_input_causes_are_not_noise():
    inputs, states = np.random.default_rng(0).normal(size=len(TIMES)), [0.0]
    for value in inputs[:-1]:
        states.append(0.95 * states[-1] + 0.05 * value)
    assert reduced(np.array(states), inputs=inputs, hold=True).noise == 0


@pytest.mark.parametrize("noise", [0, 0.1])
def test_the_time_unit_of_a_circle_is_one_radian(noise):
    circle = np.c_[np.cos(2 * TIMES), np.sin(2 * TIMES)]
    circle += noise * np.random.default_rng(0).normal(size=circle.shape)
    assert reduced(circle).units.time_unit == pytest.approx(0.5, rel=0.06)


def test_long_data_is_cut_to_stretches_that_include_its_extreme():
    times = np.arange(50_000) * 0.5
    amplitude = 1 + np.exp(-(((times - 9000) / 20) ** 2))
    table = table_of(reduced(amplitude[:, None] * np.c_[np.cos(times), np.sin(times)], times), 1000)
    assert len(table.row) <= 1200 and 18_000 in table.row and table.share.sum() == pytest.approx(1)

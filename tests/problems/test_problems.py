import numpy as np
import pytest
from scipy.integrate import solve_ivp

from quadlift import problems
from quadlift.errors import OptionError


def swing(outlet):
    return np.ptp(outlet) / 2


def test_reactor_spirals_out_to_a_limit_cycle_of_the_known_period():
    run = problems.reactor()[0]
    assert run.states.shape == (1201, 198)
    outlet = run.states[:, -1]
    assert swing(outlet[:140]) < 0.7 * swing(outlet[-140:])
    assert swing(outlet[-280:-140]) == pytest.approx(swing(outlet[-140:]), rel=0.01)
    late = outlet[600:] - outlet[600:].mean()
    rises = np.flatnonzero((late[:-1] < 0) & (late[1:] >= 0))
    assert np.diff(run.times[rises]).mean() == pytest.approx(6.88, abs=0.03)


def test_reactor_settles_below_the_hopf_point_and_oscillates_above():
    data = problems.reactor(np.linspace(0, 60, 301), damkohler=[0.16, 0.168])
    assert [run.parameters.tolist() for run in data] == [[0.16], [0.168]]
    assert swing(data[0].states[-40:, -1]) < 1e-4
    assert swing(data[1].states[-40:, -1]) > 0.03


def test_reactor_without_reaction_reaches_the_exact_cooled_profile():
    run = problems.reactor([0, 10, 20, 30], 0.0, coolant=lambda t: 0.9, start=np.ones(198))[0]
    growth = np.roots([1 / 5, -1, -2.5])  # θ − 0.9 is a sum of two exponentials
    amounts = np.linalg.solve([growth - 5, growth * np.exp(growth)], [5 * (0.9 - 1), 0])
    exact = 0.9 + np.exp(np.outer(np.arange(1, 100) / 100, growth)) @ amounts
    np.testing.assert_allclose(run.states[-1], np.r_[np.ones(99), exact], atol=3e-5)
    assert run.inputs.tolist() == [[0.9]] * 4
    assert run.parameters is None


def test_reactor_makes_one_run_for_each_coolant():
    times = np.linspace(0, 1, 6)
    cold, warm = problems.reactor(times, coolant=[lambda t: 1 - 0.01 * t, lambda t: 1 + 0.01 * t])
    np.testing.assert_allclose(warm.inputs[:, 0], 1 + 0.01 * times)
    assert warm.states[-1, 99:].mean() > cold.states[-1, 99:].mean()


def test_pendulum_is_exactly_quadratic_once_lifted():
    def lift(states):
        angle, rate = states.T
        return np.array([angle, rate, np.sin(angle), np.cos(angle)]).T

    linear, quadratic = np.zeros((4, 4)), np.zeros((4, 4, 4))
    linear[0, 1], linear[1, 1], linear[1, 2] = 1, -0.025, -1
    quadratic[2, 1, 3], quadratic[3, 1, 2] = 1, -1
    for run in problems.pendulum():
        path = solve_ivp(
            lambda _, z: linear @ z + quadratic.reshape(4, 16) @ np.kron(z, z),
            (0, 25), lift(run.states[0]), "DOP853", run.times, rtol=1e-11, atol=1e-12,
        ).y.T  # fmt: skip
        np.testing.assert_allclose(path, lift(run.states), atol=1e-6)


def exact_burgers(centres, t):
    """Along each diagonal the problem is a 1D box of ones: a fan behind, a shock ahead."""
    x, y = np.meshgrid(centres, centres, indexing="ij")
    along, length = np.minimum(x, y), np.maximum(0.5 - abs(x - y), 0)
    shock = np.where(t < 2 * length, length + t / 2, np.sqrt(2 * length * t))
    return np.where(along < shock, np.clip(along / t, 0, 1), 0)


@pytest.mark.parametrize("row", [2, 4])
def test_burgers_converges_to_the_exact_solution_at_nearly_first_order(row):
    errors = []
    for cells in (50, 100, 200):
        run = problems.burgers(cells, snapshots=5)[0]
        centres = -0.1 + 1.6 * (np.arange(cells) + 0.5) / cells
        errors.append(abs(run.states[row] - exact_burgers(centres, run.times[row])).mean())
    assert (np.log2(np.divide(errors[:-1], errors[1:])) > 0.55).all()
    assert errors[-1] < 0.01


def test_burgers_conserves_mass_and_stays_in_range():
    states = problems.burgers(37, snapshots=6)[0].states
    np.testing.assert_allclose(states.mean((1, 2)) * 1.6**2, 0.25, rtol=1e-5)
    assert states.min() >= 0
    assert states.max() <= 1 + 1e-6


def test_pulse_moves_one_cell_in_the_time_of_one_cell_and_wraps_round():
    states = problems.pulse(64, np.arange(70) / 64)[0].states
    np.testing.assert_allclose(states[1:], np.roll(states[:-1], 1, axis=1), atol=1e-12)


def test_front_lies_on_a_circle_that_grows_at_unit_speed():
    data = problems.front(500)
    distance = np.linalg.norm(data.layout.fields[0].positions() - [-1, 0], axis=1)
    np.testing.assert_array_equal(data[0].states > 0.5, distance < 0.3 + data[0].times[:, None])


@pytest.mark.parametrize(
    ("problem", "options", "named"),
    [
        (problems.reactor, {"times": [0, 2, 1]}, "increasing"),
        (problems.reactor, {"start": np.ones(99)}, "198"),
        (problems.reactor, {"damkohler": [0.1, 0.2, 0.3], "coolant": [np.cos, np.sin]}, "3 Damköhler"),
        (problems.reactor, {"damkohler": []}, "0 Damköhler"),
        (problems.pendulum, {"starts": [1, 2, 3]}, "angle, rate"),
        (problems.burgers, {"cells": 2.5}, "cells"),
        (problems.pulse, {"width": 0}, "width"),
    ],
)
def test_bad_arguments_are_named(problem, options, named):
    with pytest.raises(OptionError, match=named):
        problem(**options)

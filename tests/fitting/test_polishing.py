import numpy as np
import pytest
from scipy.integrate import solve_ivp

from quadlift.dynamics.law import Law
from quadlift.fitting.polishing import polished
from quadlift.preparation.split import Part
from quadlift.preparation.table import Series, tabulate

TIMES = np.linspace(0, 60, 601)
PREDATION = np.array([[0, 1, 0, 0, -1, 0], [0, 0, -1, 0, 1, 0.0]])  # on 1, x, y, xx, xy, yy


def path_of(weights, start):
    def rate(_, z):
        return weights @ np.outer([1, *z], [1, *z])[np.triu_indices(1 + len(z))]

    return solve_ivp(rate, (0, 60), start, t_eval=TIMES, rtol=1e-9, atol=1e-9).y.T


def polished_weights(weights, states):
    run = Series(TIMES, states, np.empty((601, 0)), np.zeros(601), np.ones(601, bool))
    table = tabulate([run], (Part(0, 0, 601),), 1000, np.empty(0), 0.0, False)
    return polished(Law.quadratic(weights), table, states, False).weights


@pytest.mark.parametrize("offset", [0.01, 3.0])
def test_the_true_law_is_found_from_a_near_one_or_one_that_blows_up(offset):
    weights = polished_weights(PREDATION + offset, path_of(PREDATION, [2.5, 1]))
    np.testing.assert_allclose(weights, PREDATION, atol=1e-3)


def test_the_phase_is_kept_on_a_path_that_no_quadratic_law_has():
    x, y = path_of(PREDATION, [2.5, 1]).T
    states = np.c_[x + 0.15 * np.sin(2 * y), y]
    replay = path_of(polished_weights(PREDATION + 0.01, states), states[0])
    assert np.linalg.norm(replay - states) < 0.1 * np.linalg.norm(states - states.mean(axis=0))


def test_a_chaotic_law_is_not_spoilt_by_windows_that_nothing_can_follow():
    lorenz = np.zeros((3, 10))  # in tens of its usual units, and a fifth of its unit of time
    lorenz[[0, 0, 1, 1, 1, 2, 2], [1, 2, 1, 2, 6, 3, 5]] = np.array([-10, 10, 28, -1, -10, -8 / 3, 10]) / 5
    states = path_of(lorenz, [0.5, 0.8, 2.0]) + 0.01 * np.random.default_rng(0).normal(size=(601, 3))
    np.testing.assert_allclose(polished_weights(lorenz + 0.01, states), lorenz, atol=0.5)

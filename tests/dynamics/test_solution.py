import numpy as np
import pytest
from scipy.integrate import solve_ivp

from quadlift.dynamics import product_count, products, taylor
from quadlift.dynamics.polynomial import to_weights
from quadlift.dynamics.signal import NO_INPUTS, interpolate
from quadlift.dynamics.solution import Terms, solve


def weights_of(r, terms):
    """`terms` are (row, i, j, weight), with all three counted in v = (1, z)."""
    tensor = np.zeros((r, 1 + r, 1 + r))
    for row, i, j, weight in terms:
        tensor[row - 1, i, j] += weight
    return to_weights(tensor)


def solve_one(weights, start, times):
    return solve(weights, np.array([start]), np.array(times), NO_INPUTS, np.empty((1, 0)))


@pytest.mark.parametrize(("r", "m", "p"), [(1, 0, 0), (2, 1, 0), (5, 2, 1), (64, 1, 2)])
@pytest.mark.parametrize("density", [1.0, 0.2])
def test_random_systems_agree_with_scipy(r, m, p, density):
    random = np.random.default_rng(r)
    shape = (r, product_count(r, m + p))
    weights = random.normal(size=shape) * (random.random(shape) < density) * 0.3 / r
    start, parameters, times = random.uniform(-1, 1, r), random.normal(size=p), np.linspace(0, 1.5, 7)
    inputs = interpolate(np.array([-0.1, 0.4, 0.7, 1.1, 1.6]), random.normal(size=(5, m)))

    def rate(t, z):
        return weights @ products(z, np.r_[inputs(np.array(t)), parameters])

    truth = solve_ivp(rate, (0, 1.5), start, "DOP853", times, rtol=1e-12, atol=1e-12).y.T
    found = solve(weights, start[None], times, inputs, parameters[None]).latent[0]
    np.testing.assert_allclose(found, truth, atol=1e-9)


def test_a_lifted_pendulum_stays_on_its_circle():
    weights = weights_of(3, [(1, 0, 3, -1), (2, 1, 3, -1), (3, 1, 2, 1)])  # speed, cosine, sine
    speed, cosine, sine = solve_one(weights, [0, np.cos(2.5), np.sin(2.5)], np.arange(2000.0)).latent[0].T
    np.testing.assert_allclose(cosine**2 + sine**2, 1, atol=1e-8)
    np.testing.assert_allclose(speed**2 / 2 - cosine, -np.cos(2.5), atol=1e-8)


def test_a_stiff_system_is_not_a_blow_up():
    solution = solve_one(weights_of(2, [(1, 0, 1, -1), (2, 0, 2, -2e5), (2, 1, 1, 2e5)]), [1, 0], [0, 0.5])
    assert solution.failure_time is None
    np.testing.assert_allclose(solution.latent[0, -1], [np.exp(-0.5), np.exp(-1) / (1 - 1e-5)], rtol=1e-8)


@pytest.mark.parametrize(
    ("terms", "time"),
    [
        ([(1, 1, 1, 1)], 1.0),
        ([(1, 0, 1, 1)], np.log(1e6)),
        ([(1, 0, 1, 1), (2, 1, 3, 10), (3, 1, 2, -10)], np.log(1e4)),  # spins ever faster
        ([(1, 1, 1, 1e200)], 0.0),
    ],
)
def test_a_runaway_is_found(terms, time):
    assert solve_one(weights_of(3, terms), [1, 1, 0], [0, 100]).failure_time == pytest.approx(time, 0.15)


def test_a_paused_run_hands_back_its_state_and_time():
    terms = Terms.of(weights_of(2, [(1, 0, 2, -1), (2, 0, 1, 1)]))
    state, times, path = np.array([1.0, 0.0]), np.linspace(0, 50, 51), np.empty((51, 2))
    status, now, done = taylor.advance(*terms, *NO_INPUTS, np.empty(0), state, 0.0, times, path, 0, 1.0, 3)
    assert status == taylor.PAUSED and times[done - 1] <= now < times[done]
    np.testing.assert_allclose(state, [np.cos(now), np.sin(now)], atol=1e-11)

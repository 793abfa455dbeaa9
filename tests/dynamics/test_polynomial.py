import numpy as np
import pytest

from quadlift.dynamics import Dynamics, product_count, products, rk4_step
from quadlift.dynamics.polynomial import in_coordinates, to_tensor, to_weights
from quadlift.dynamics.signal import follow, interpolate
from quadlift.errors import DataError


def random_dynamics(random, r, drive):
    weights = random.normal(size=(r, product_count(r, drive)))
    return Dynamics(weights, 0.37, random.normal(size=drive), random.uniform(0.5, 2, drive))


def test_rk4_is_of_fourth_order_with_a_field_that_depends_on_time():
    def error(steps):
        z, h = 1.0, 1 / steps
        for index in range(steps):
            z = rk4_step(lambda z, at, index=index: z * np.cos((index + at) * h), z, h)
        return abs(z - np.exp(np.sin(1)))

    assert np.log2(error(16) / error(32)) == pytest.approx(4, abs=0.15)


@pytest.mark.parametrize("seed", range(8))
def test_the_operators_in_user_units_give_the_stored_rate(seed):
    random = np.random.default_rng(seed)
    r, m, p = random.integers([1, 0, 0], [5, 3, 3])
    dynamics = random_dynamics(random, r, m + p)
    z, u, parameters = random.normal(size=r), random.normal(size=m), random.normal(size=p)
    s = dynamics.system(parameters)
    written_out = s.A @ z + s.H @ np.kron(z, z) + s.b + s.B @ u + s.N @ np.kron(u, z) + s.G @ np.kron(u, u)
    stored = dynamics.weights @ products(z, dynamics.standardise(np.r_[u, parameters])) / 0.37
    np.testing.assert_allclose(written_out, stored, atol=1e-11)
    np.testing.assert_allclose(s.rate(z, u), stored, atol=1e-11)


def test_jacobians_match_central_differences():
    random = np.random.default_rng(0)
    system, z, u = random_dynamics(random, 3, 2).system(np.empty(0)), *np.split(random.normal(size=5), [3])
    by_z = [(system.rate(z + d, u) - system.rate(z - d, u)) / 2 for d in np.eye(3)]
    by_u = [(system.rate(z, u + d) - system.rate(z, u - d)) / 2 for d in np.eye(2)]
    np.testing.assert_allclose(system.jacobian(z, u).T, by_z, atol=1e-11)
    np.testing.assert_allclose(system.input_jacobian(z, u).T, by_u, atol=1e-11)
    with pytest.raises(DataError, match=r"u of shape \(2,\)"):
        system.rate(z)


def test_a_change_of_coordinates_keeps_the_motion():
    random = np.random.default_rng(1)
    weights, frame = random_dynamics(random, 3, 1).weights, random.normal(size=(3, 3))
    offset, z, drive = np.split(random.normal(size=7), [3, 6])
    moved = to_weights(in_coordinates(to_tensor(weights), frame, offset))
    np.testing.assert_allclose(
        frame @ moved @ products(z, drive), weights @ products(frame @ z + offset, drive)
    )


def test_equations_are_printed_term_by_term():
    weights = np.array([[0, 0, 1, 0, 0, 0], [0.5, -2, 0, 0, 3, -1.0]])
    text = str(Dynamics(weights, 1.0, np.empty(0), np.empty(0)).system(np.empty(0)))
    assert text == "dz1/dt = 1 z2\ndz2/dt = 0.5 - 2 z1 + 3 z1 z2 - 1 z2^2"


def test_samples_are_splined_or_held():
    times, between = np.array([0, 0.3, 1, 1.5, 2.0]), np.array([0.1, 0.3, 1.2, 2.0])
    values = times[:, None] ** 3
    np.testing.assert_allclose(interpolate(times, values)(between)[:, 0], between**3, atol=1e-12)
    np.testing.assert_allclose(interpolate(times, values, hold=True)(between)[:, 0], [0, 0.027, 1, 8])


def test_a_function_is_followed_through_a_jump():
    def function(times):
        return (np.sin(9 * times) + (times > 1.234))[:, None]

    times = np.r_[np.linspace(0, 3, 500), 1.23399, 1.23401]
    np.testing.assert_allclose(follow(function, 3.0, 0.1)(times), function(times), atol=1e-5)

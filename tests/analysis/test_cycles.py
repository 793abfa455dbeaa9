import numpy as np
import pytest
from handmade import layout_of, model_of, oscillator

import quadlift as ql


def rossler(c):
    return lambda z, _: [-z[1] - z[2], z[0] + 0.2 * z[1], 0.2 + z[2] * (z[0] - c)]


def lorenz(z, _):
    """In tenths of its usual time and state."""
    return [z[1] - z[0], 2.8 * z[0] - 0.1 * z[1] - z[0] * z[2], z[0] * z[1] - 0.8 / 3 * z[2]]


@pytest.mark.parametrize(("growth", "time_unit"), [(0.25, 1e-12), (0.05, 1e9), (0.001, 1.0)])
def test_the_cycle_of_the_normal_form_is_exact(growth, time_unit):
    model = model_of(oscillator, (0.3, 0, 0), layout_of(inputs=["u"], parameters=["mu"]), time_unit=time_unit)
    (cycle,) = ql.limit_cycles(model, parameters=[growth])
    assert cycle.stable and cycle.near
    assert cycle.period / time_unit == pytest.approx(2 * np.pi, rel=1e-7)
    np.testing.assert_allclose(np.hypot(*cycle.orbit.latent.T[:2]), np.sqrt(growth), rtol=1e-6)
    exponents = np.roots([1, 1, 2 * growth])  # of the radius and z3
    exact = np.append(1, np.exp(2 * np.pi * exponents))
    np.testing.assert_allclose(np.sort_complex(cycle.multipliers), np.sort_complex(exact), atol=1e-5)
    np.testing.assert_allclose(cycle.orbit.states[-1], cycle.orbit.states[0], atol=1e-7)


@pytest.mark.parametrize(
    ("rate", "start"),
    [
        (lambda z, _: [-0.1 * z[0] - z[1], z[0] - 0.1 * z[1]], (1, 0)),
        (lambda z, _: [-1e-4 * z[0] - z[1], z[0] - 1e-4 * z[1]], (1, 0)),
        (lambda z, _: [0.1 * z[0] - z[1], z[0] + 0.1 * z[1]], (1, 0)),
        (lambda z, _: [z[0] * (1 - z[1]), z[1] * (z[0] - 1)], (0.5, 1)),
        (lambda z, _: [0.02 * z[0] ** 2, -z[1]], (1, 1)),
        (lorenz, (0.1, 0.1, 2)),
        (rossler(5.7), (1, 1, 0)),
    ],
    ids=["spiral", "slow spiral", "growing spiral", "closed family", "blow-up", "Lorenz", "Rössler"],
)
def test_what_is_no_limit_cycle_is_not_reported(rate, start):
    assert ql.limit_cycles(model_of(rate, start)) == []


def test_a_doubled_cycle_has_its_whole_period():
    model = model_of(rossler(3.5), (1, 1, 0), span=100)
    (cycle,) = ql.limit_cycles(model)
    start, half, end = model.integrate(cycle.orbit.latent[0], cycle.period * np.array([0, 0.5, 1])).latent
    assert abs(end - start).max() < 1e-6 < 0.1 < abs(half - start).max()
    assert 11 < cycle.period < 12


def test_an_unstable_cycle_that_the_training_run_follows_is_reported():
    def rate(z, drive):
        return [*oscillator(z, drive), 0.05 * z[3]]

    (cycle,) = ql.limit_cycles(model_of(rate, (0.5, 0, 0.25, 1e-4)))
    assert not cycle.stable
    assert cycle.multipliers[1] == pytest.approx(np.exp(0.1 * np.pi), abs=1e-5)


def test_a_cycle_in_twelve_mixed_coordinates():
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(12, 12)))[0]

    def rate(z, drive):
        y = turn @ z
        return turn.T @ [*oscillator(y, drive), *(y[0] * y[1] - np.linspace(0.2, 3, 9) * y[3:])]

    result = ql.analyse(model_of(rate, 0.3 * turn[0]))
    assert [point.kind for point in result.equilibria] == ["unstable focus"]
    (cycle,) = result.cycles
    assert cycle.period == pytest.approx(2 * np.pi)
    assert cycle.multipliers[1] == pytest.approx(np.exp(-0.4 * np.pi), abs=1e-5)

import numpy as np
import pytest
from simulated import solved, van_der_pol

from quadlift.dynamics import products
from quadlift.dynamics.law import Law, monomials_of
from quadlift.dynamics.quadratisation import lifted_size, quadratise
from quadlift.dynamics.signal import NO_INPUTS
from quadlift.dynamics.solution import solve


def rate_of(law, z, drive):
    v, angles = np.r_[1, z, drive], np.outer(law.directions @ z, 1 + np.arange(law.harmonics))
    return (
        law.weights @ np.r_[v[law.factors].prod(axis=1), np.dstack([np.cos(angles), np.sin(angles)]).ravel()]
    )


@pytest.mark.parametrize("seed", range(24))
def test_the_lifted_path_is_the_lift_of_the_base_path(seed):
    random = np.random.default_rng(seed)
    r, inputs, parameters, harmonics = 1 + seed % 3, seed // 3 % 2, seed // 6 % 2, seed // 12 * 2
    states, driving = range(1, 1 + r), range(1 + r, 1 + r + inputs)
    monomials = monomials_of([*states, *range(driving.stop, driving.stop + parameters)], 4 - harmonics)
    monomials += [(u,) for u in driving] + [(i, u) for i in states for u in driving if not harmonics]
    law = Law.zero(r, monomials, random.normal(size=(harmonics, r)), harmonics)
    law = law._replace(free=random.random(law.free.shape) < 0.5)
    law = law._replace(weights=0.3 * random.normal(size=law.free.shape) * law.free)
    needed, spare = lifted_size(law, inputs), seed % 2 * 2
    lift, weights = quadratise(law, inputs, inputs + parameters, needed + spare)
    assert len(weights) == needed + spare

    def drive(t):
        return np.r_[[np.sin(3 * t)] * inputs, [0.7] * parameters]

    times = np.linspace(0, 0.6, 5)
    base = solved(lambda t, z: rate_of(law, z, drive(t)), random.uniform(-0.5, 0.5, r), times)
    lifted = lift(base, np.array([drive(t) for t in times])) if lift else base
    path = solved(lambda t, z: weights @ products(z, drive(t)), lifted[0], times)
    np.testing.assert_allclose(path, lifted, atol=1e-8)


def test_van_der_pol_needs_one_more_state_and_stays_on_its_manifold():
    # In Liénard's form, with y = x - x³/3 - dx/dt, and in the usual one.
    lienard = np.array([[1, -1, -1 / 3], [1, 0, 0]])
    usual = np.array([[0, 1, 0], [-1, 1, -1.0]])
    for weights, cubic in (lienard, (1, 1, 1)), (usual, (1, 1, 2)):
        law = Law.zero(2, [(1,), (2,), cubic])._replace(weights=weights, free=weights != 0)
        assert lifted_size(law, 0) == 3
    (lift, weights), times, none = quadratise(law, 0, 0), np.linspace(0, 3000, 6001), np.empty((1, 0))
    start = lift(np.array([[1.0, 0.0]]), none)
    path = solve(weights, start, times, NO_INPUTS, none).latent[0]
    np.testing.assert_allclose(path[:100, :2], van_der_pol(times[:100]), atol=1e-6)
    np.testing.assert_allclose(path, lift(path[:, :2], np.empty((len(path), 0))), atol=1e-7)
    nudged = solve(weights, start + 0.1 * np.eye(3)[2], times[:60], NO_INPUTS, none).latent[0, -1:]
    np.testing.assert_allclose(nudged, lift(nudged[:, :2], none), atol=1e-7)


def test_a_quadratic_law_is_left_alone_and_a_cubed_input_has_no_lift():
    assert quadratise(Law.zero(2, monomials_of([1, 2, 3], 2)), 1, 1)[0] is None
    assert lifted_size(Law.zero(1, [(1,), (2, 2, 2)]), 1) == np.inf

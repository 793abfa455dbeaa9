import numpy as np
import pytest

from quadlift.dynamics import products
from quadlift.dynamics.polynomial import in_coordinates, to_tensor, to_weights
from quadlift.dynamics.trapping import trapping_radius
from quadlift.training.bounded import Bounded


def test_a_damped_constant_push_has_its_equilibrium_on_the_ball():
    assert trapping_radius(np.array([[6.0, -2, 0]]), np.zeros(1), np.empty(0)) == pytest.approx(3)


@pytest.mark.parametrize("weights", [[[0, -1, 0.1]], [[0, 0.1, 0]]], ids=["a product that pumps", "growth"])
def test_unbounded_operators_get_no_ball(weights):
    assert trapping_radius(np.array(weights), np.zeros(1), np.empty(0)) == np.inf


@pytest.mark.parametrize("seed", range(5))
def test_any_bounded_form_flows_inward_outside_its_ball(seed):
    random, r = np.random.default_rng(seed), 3
    form = Bounded(random.normal(size=r * 5 * r + r * r + r * 4 + r * r + r), r, 1)
    frame, centre = form.energy_frame()
    weights = to_weights(in_coordinates(to_tensor(form.weights), np.linalg.inv(frame), np.zeros(r)))
    radius = trapping_radius(weights, frame @ centre, np.array([2.0]))
    outward = random.normal(size=(2000, r))
    outward *= radius * random.uniform(1.001, 3, (2000, 1)) / np.linalg.norm(outward, axis=1, keepdims=True)
    rates = products(frame @ centre + outward, random.uniform(-2, 2, (2000, 1))) @ weights.T
    assert np.isfinite(radius) and (np.vecdot(rates, outward) < 0).all()

import jax.numpy as jnp
import numpy as np
import optax
import pytest

from quadlift.errors import FitError
from quadlift.networks.coordinate.soap import soap
from quadlift.networks.descent import Descent, clip_spikes


def test_plain_steps_follow_their_own_batches_and_rates():
    descent = Descent(lambda w, target: (w - target) ** 2 / 2, optax.identity(), np.float32(0))
    descent.run(np.float32([4, 10]), np.array([0.5, 0.25]))
    assert descent.weights == 4  # halfway to 4, then a quarter of the way from 2 to 10
    with pytest.raises(FitError, match="diverged"):
        descent.run(np.float32([np.inf]), np.ones(1))


def test_a_spike_is_cut_to_twice_the_usual_gradient():
    descent = Descent(lambda w, slope: w * slope, clip_spikes(), np.float32(0))
    descent.run(np.float32([1, 1, 1000]), np.ones(3))
    assert descent.weights == pytest.approx(-4)


def test_soap_solves_a_rotated_ill_conditioned_problem_that_adam_cannot():
    random = np.random.default_rng(0)
    rotation = np.linalg.qr(random.normal(size=(8, 8)))[0]
    inputs = (random.normal(size=(3000, 32, 8)) * np.geomspace(1, 0.02, 8) @ rotation).astype("f4")
    true = random.normal(size=(8, 3)).astype("f4")

    def distance(direction):
        descent = Descent(lambda w, x: jnp.mean((x @ (w - true)) ** 2), direction, np.zeros((8, 3), "f4"))
        descent.run(inputs, np.linspace(0.05, 0, 3000))
        return np.linalg.norm(descent.weights - true)

    assert distance(soap()) < 0.05 * distance(optax.scale_by_adam())

"""Linear systems seen through one sensor, against SciPy's simulation of them."""

import numpy as np
import pytest
from scipy.signal import lsim
from simulated import error

import quadlift as ql

pytestmark = pytest.mark.filterwarnings("ignore::quadlift.ExtrapolationWarning")

TIMES = np.arange(700) * 0.1


def push(times):
    random = np.random.default_rng(0)
    return np.sin(np.outer(times, np.geomspace(0.2, 4, 14)) + random.uniform(0, 7, 14)).sum(axis=1)


def fitted(system, delay=0.0):
    fine = np.arange(20 * len(TIMES)) * 0.005
    outputs, inputs = lsim(system, push(fine - delay), fine)[1][::20], push(TIMES)
    past = ql.Dataset(outputs[:550], TIMES[:550], inputs[:550])
    model = ql.fit(past)
    return model, error(model.forecast(past, TIMES[550:], inputs[550:]).states, outputs[550:])


@pytest.mark.parametrize(
    ("zeros", "poles"),
    [
        ([], [0, -1]),
        ([], [-0.005 - 1j, -0.005 + 1j, -0.01 - 2.7j, -0.01 + 2.7j]),
        ([-3, 1], [-0.2 - 1.4j, -0.2 + 1.4j]),
    ],
    ids=["integrator", "lightly damped", "feedthrough"],
)
def test_a_linear_plant_gets_its_own_order_and_poles(zeros, poles):
    model, missed = fitted((zeros, poles, 1.0))
    assert model.needs_history and model.latent_dim == len(poles) and missed < 2e-3
    np.testing.assert_allclose(np.poly(model.operators().A), np.poly(poles), atol=2e-3)


def test_dead_time_is_followed_with_a_few_more_states():
    model, missed = fitted(([], [-0.5], 1.0), delay=0.7)
    assert model.latent_dim <= 10 and missed < 0.005

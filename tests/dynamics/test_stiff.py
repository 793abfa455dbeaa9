from dataclasses import replace

import numpy as np
import pytest
from handmade import layout_of, model_of
from simulated import robertson, solved

pytestmark = pytest.mark.filterwarnings("ignore::quadlift.ExtrapolationWarning")


def test_stiff_kinetics_are_forecast_and_stepped_as_radau_solves_them():
    model, times = (
        model_of(lambda z, _: robertson(0, z), [1, 0, 0], span=1),
        np.r_[0, np.geomspace(1e-4, 1e5)],
    )
    # The weights came from a regression, whose rounding would leak mass.
    model = replace(model, dynamics=replace(model.dynamics, weights=model.dynamics.weights.round(4)))
    exact = solved(robertson, [1, 0, 0], times, "Radau")
    np.testing.assert_allclose(model.integrate([1, 0, 0], times).latent, exact, atol=1e-7)
    np.testing.assert_allclose(model.step([1, 0, 0], 1e5), exact[-1], atol=1e-7)


def test_a_stiff_forecast_follows_its_inputs_and_parameters():
    layout = layout_of(inputs=["push"], parameters=["gain"])
    model = model_of(lambda z, u: [u[1] * z[1] - z[0], 1e6 * (u[0] - z[1])], [0, 0], layout, span=0.001)
    times = np.linspace(0, 10, 401)
    latent = model.integrate([0, 0], times, np.sin(times), [0.3]).latent
    exact = np.c_[0.15 * (np.sin(times) - np.cos(times) + np.exp(-times)), np.sin(times)]
    np.testing.assert_allclose(latent, exact, atol=1e-4)

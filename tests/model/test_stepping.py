import numpy as np
import pytest
from handmade import layout_of, model_of, oscillator

import quadlift as ql
from quadlift.errors import DataError


@pytest.mark.parametrize("dt", [0, 1e-3, 0.7, 40])
def test_a_step_with_a_held_input_is_exact_at_any_length(dt):
    layout = layout_of(inputs=["push"], parameters=["gain"])
    model = model_of(lambda z, u: [u[0] - u[1] * z[0]], [0.0], layout, time_unit=2.0)
    z = np.array([1.0])
    moved = model.step(z, dt, inputs=0.3, parameters=[0.2])
    np.testing.assert_allclose(moved, [1.5 - 0.5 * np.exp(-0.1 * dt)], atol=1e-10)
    assert z[0] == 1


@pytest.mark.filterwarnings("ignore::quadlift.ExtrapolationWarning")
def test_steps_add_up_to_a_free_run():
    model = model_of(oscillator, (0.5, 0, 0.25))
    z = (0.3, 0.1, 0)
    for _ in range(50):
        z = model.step(z, 0.2)
    np.testing.assert_allclose(z, model.integrate((0.3, 0.1, 0), [0, 10]).latent[-1], atol=1e-9)


def test_a_step_that_blows_up_says_when():
    with pytest.raises(ql.BlowUpError) as caught:
        model_of(lambda z, _: [z[0] ** 2], [-1.0]).step([2], 1)
    assert caught.value.time == pytest.approx(0.5, abs=1e-3)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"z": [1, 2, 3]}, r"`z` must have shape \(2,\)"),
        ({"z": np.array([np.nan, 0])}, "NaN"),
        ({"z": np.array([1j, 0])}, "real"),
        ({"dt": -1.0}, "`dt`"),
        ({"dt": np.nan}, "`dt`"),
        ({"dt": [1, 2]}, "`dt`"),
        ({"inputs": None}, r"1 inputs \(push\)"),
        ({"inputs": [np.inf]}, "infinity"),
        ({"inputs": [1, 2]}, "1 inputs"),
        ({"parameters": 1.0}, "Leave `parameters` out"),
    ],
)
def test_bad_arguments_are_named(change, words):
    with pytest.raises(DataError, match=words):
        model_of(like=layout_of(inputs=["push"])).step(**{"z": [0.1, 0], "dt": 0.1, "inputs": [0.2]} | change)

import control
import numpy as np
import pytest
from handmade import data_of, layout_of, model_of
from scipy import signal
from scipy.io import loadmat
from untrained import with_convolutions, with_coordinate_decoder, with_networks

import quadlift as ql
from quadlift.errors import DataError, OptionError


def driven(z, d):
    return [-0.3 * z[0] - z[1] + d[0] * z[1] + d[0] ** 2, z[0] - 0.2 * z[1] + 0.1 * z[0] ** 2 + d[1]]


@pytest.fixture(scope="module")
def model():
    return model_of(driven, like=layout_of((80,), ["u"], ["p"]), time_unit=0.01)


def test_the_matrices_are_the_derivatives_of_the_equation(model):
    (z1, z2), u = (0.3, -0.2), 0.15
    linear = ql.linearise(model, model.decode([z1, z2], [u], [0.2]), [u], [0.2])
    np.testing.assert_allclose(linear.A / 100, [[-0.3, u - 1], [1 + 0.2 * z1, -0.2]])
    np.testing.assert_allclose(linear.B / 100, [[z2 + 2 * u], [0]], atol=1e-12)
    np.testing.assert_allclose(linear.rate / 100, driven([z1, z2], [u, 0.2]))


@pytest.mark.parametrize("variant", [with_networks, with_coordinate_decoder, with_convolutions])
def test_a_small_input_moves_the_states_as_the_linear_model_says(model, variant):
    model, times = variant(model), np.linspace(0, 0.1, 101)
    (rest, *_), push = ql.equilibria(model), 1e-3 * np.sin(70 * times)
    up, down = (model.integrate(rest.latent, times, 0.25 + sign * push, [0.25]).states for sign in (1, -1))
    linear = ql.linearise(model, rest)
    _, response, _ = signal.lsim(signal.StateSpace(*linear), push, times)
    np.testing.assert_allclose(response, (up - down) / 2, atol=2e-3 * abs(response).max())
    assert abs(linear.D).max() > 0.01


def test_control_libraries_take_a_model_without_inputs():
    model, times = model_of(), np.linspace(0, 5, 11)
    linear = ql.linearise(model)
    assert sorted(control.ss(*linear).poles().imag) == pytest.approx([-1, 1])
    _, response, _ = signal.lsim(signal.StateSpace(*linear), 0, times, X0=[0.5, 0])
    np.testing.assert_allclose(
        response, model.integrate([0.5, 0], times).states - model.decode([0, 0]), atol=1e-8
    )


def test_a_dataset_stands_for_its_last_row(model, tmp_path):
    path = model.summary.paths[1]
    linear = ql.linearise(model, data_of(model)[1:])
    np.testing.assert_allclose(linear.A, ql.linearise(model, None, [0.4], [0.4], latent=path.latent[-1]).A)
    linear.save(tmp_path / "linear.mat")
    saved = loadmat(tmp_path / "linear.mat")
    np.testing.assert_array_equal(saved["C"], linear.C)
    np.testing.assert_allclose(saved["y"][:, 0], data_of(model)[1].states[-1])
    assert linear.to_dict()["inputs"] == {"u": 0.4}
    assert "with u = 0.4, p = 0.4" in str(linear)


def test_an_unclear_point_is_refused(model):
    with pytest.raises(OptionError, match="Pass one of them"):
        ql.linearise(model, np.zeros(80), latent=[0, 0])
    with pytest.raises(OptionError, match="brings its own"):
        ql.linearise(model, ql.equilibria(model)[0], inputs=[1])
    with pytest.raises(DataError, match=r"shape \(2,\), got \(3, 2\)"):
        ql.linearise(model, np.zeros((3, 80)))
    with pytest.raises(OptionError, match="no equilibrium near"):
        ql.linearise(model_of(lambda z, _: [0.1], (0.0,)))


def test_the_inputs_of_a_dataset_go_by_their_names():
    model = model_of(like=layout_of(inputs=("heat", "cool")))
    states, times = data_of(model)[0].states[:3], [0, 1, 2]
    swapped = ql.Dataset(states, times, {"cool": [0.3] * 3, "heat": [0.2] * 3})
    assert ql.linearise(model, swapped).to_dict()["inputs"] == {"heat": 0.2, "cool": 0.3}

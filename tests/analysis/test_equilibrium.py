import json

import numpy as np
import pytest
from handmade import layout_of, model_of, oscillator

import quadlift as ql
from quadlift.data import Field, Layout
from quadlift.errors import DataError


@pytest.mark.parametrize(
    ("matrix", "kind"),
    [
        ([[-1, 0], [1, -2]], "stable node"),
        ([[0.02, 0], [1, 0.01]], "unstable node"),
        ([[0.01, 0], [1, -2]], "saddle"),
        ([[-0.1, -1], [1, -0.1]], "stable focus"),
        ([[0.01, -1], [1, 0.01]], "unstable focus"),
        ([[0, -1], [1, 0]], "centre"),
    ],
)
@pytest.mark.parametrize("time_unit", [1e-12, 1e9])
def test_kinds_and_eigenvalues_in_any_time_unit(matrix, kind, time_unit):
    rest = np.array([0.4, 0.1])
    (point,) = ql.equilibria(model_of(lambda z, _: matrix @ (z - rest), time_unit=time_unit))
    assert (point.kind, point.stable) == (kind, kind.startswith("stable"))
    np.testing.assert_allclose(point.latent, rest, atol=1e-9)
    exact = np.sort_complex(np.linalg.eigvals(matrix))[::-1]
    np.testing.assert_allclose(point.eigenvalues * time_unit, exact, atol=1e-9)


def test_the_nearest_comes_first_and_a_far_one_is_marked():
    model = model_of(lambda z, _: [(z[0] - 1) * (z[0] - 300) / 299], (0.0,))
    near, far = ql.equilibria(model)
    assert [near.latent[0], far.latent[0]] == pytest.approx([1, 300])
    assert (near.near, far.near) == (True, False)
    assert "may be spurious" in str(far)
    np.testing.assert_allclose(near.state, model.decode([1.0]))


def test_every_root_of_a_rotated_product_of_logistic_equations_is_found():
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    model = model_of(lambda z, _: turn.T @ (turn @ z * (1 - turn @ z)), turn.T @ [0.1, 0.2, 0.3])
    corners = np.array([turn @ point.latent for point in ql.equilibria(model)])
    np.testing.assert_allclose(corners, corners.round(), atol=1e-9)
    assert len(corners) == len(np.unique(corners.round() @ [1, 2, 4])) == 8


@pytest.mark.parametrize("rate", [lambda z, _: [0.01], lambda z, _: [0.01 + 0.01 * z[0] ** 2]])
def test_a_drift_has_no_equilibrium(rate):
    result = ql.analyse(model_of(rate, (0.0,)))
    assert result.equilibria == result.cycles == []
    assert "none found" in str(result)


def test_a_line_of_equilibria_is_one_degenerate_point():
    (point,) = ql.equilibria(model_of(lambda z, _: [z[1] - z[0], z[0] - z[1]]))
    assert point.kind == "degenerate point"
    assert point.latent[0] == pytest.approx(point.latent[1])


def test_inputs_and_parameters_are_held_and_default_to_their_mean():
    layout = layout_of(inputs=["heat"], parameters=["load"])
    model = model_of(lambda z, d: [d[0] * d[1] - z[0]], (0.0,), layout, drives=[[1, 2], [3, 4]])
    assert ql.equilibria(model)[0].latent == pytest.approx([6])
    result = ql.analyse(model, inputs=[1.5], parameters=[5])
    assert result.equilibria[0].latent == pytest.approx([7.5])
    assert result.warnings == ["load = 5 lies outside the trained range 2 to 4."]
    with pytest.raises(DataError, match="takes 1 inputs"):
        ql.equilibria(model, inputs=[1, 2])


def test_the_result_is_strict_json_with_masked_and_complex_states():
    mask = np.array([False, True, False, False])
    layout = Layout((Field("wave", (4,), True, mask), Field("level", (), unit="m")), named=True)
    result = ql.analyse(model_of(oscillator, (0.3, 0, 0), layout, error=0.7))
    found = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    point, wave = found["equilibria"][0], result.equilibria[0].state["wave"]
    assert point["state"]["wave"][:2] == [[wave[0].real, wave[0].imag], [None, None]]
    np.testing.assert_allclose(point["eigenvalues"], [[0.25, 1], [0.25, -1], [-1, 0]], atol=1e-9)
    assert found["limit_cycles"][0]["period"] == pytest.approx(2 * np.pi)
    for words in ("unstable focus", "0.25 ± 1i", "level: 2 m", "period 6.28319", "cannot forecast"):
        assert words in str(result)

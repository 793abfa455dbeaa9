import sys

import casadi
import control
import lifted
import numpy as np
import pytest
from handmade import layout_of, model_of
from untrained import with_convolutions

import quadlift as ql
from quadlift.errors import OptionError


def test_casadi_functions_match_python(case):
    system, point = ql.to_casadi(case.model), (case.z, case.u, case.p)
    np.testing.assert_allclose(system.encode(case.x, case.past_u, case.p).full()[:, 0], case.z, atol=1e-11)
    np.testing.assert_allclose(system.output(*point).full()[:, 0], case.y, atol=1e-11)
    for symbol in (casadi.SX, casadi.MX):
        z = symbol.sym("z", len(case.z))
        rate = system.rate(z, case.u, case.p)
        value, slopes = casadi.Function("f", [z], [rate, casadi.jacobian(rate, z)])(case.z)
        np.testing.assert_allclose(value.full()[:, 0], case.rate, atol=1e-10)
        np.testing.assert_allclose(
            slopes.full(), case.model.operators(case.p).jacobian(case.z, case.u), atol=1e-10
        )


def test_probes_are_those_values_in_that_order(case):
    probes, point = [len(case.y) - 1, 0], (case.z, case.u, case.p)
    np.testing.assert_allclose(
        ql.to_casadi(case.model, probes=probes).output(*point).full()[:, 0], case.y[probes]
    )
    params = dict(zip(case.model.layout.parameter_names, case.p, strict=True))
    system = ql.to_control(case.model, probes=probes)
    np.testing.assert_allclose(system.output(0, case.z, case.u, params), case.y[probes])
    np.testing.assert_allclose(system.dynamics(0, case.z, case.u, params), case.rate, atol=1e-10)


def test_a_large_decoder_takes_scalar_symbols_too():
    model, z = model_of(like=layout_of((20_000,))), casadi.SX.sym("z", 2)
    values = casadi.Function("f", [z], [ql.to_casadi(model).output(z, [], [])])([0.3, 0.1])
    np.testing.assert_allclose(values.full()[:, 0], model.decode([0.3, 0.1]))


def test_python_control_simulates_as_predict_does():
    model, times = lifted.driven_oscillator(), np.linspace(0, 5, 26)
    x0, inputs, system = model.decode([0.3, -0.2, 0, 0], [0], [0]), 0.02 * times, ql.to_control(model)
    assert (system.input_labels, system.params) == (["u"], {"mu": pytest.approx(0.1)})
    response = control.input_output_response(
        system,
        times,
        inputs,
        model.encode(x0, [0], [0.4]),
        params={"mu": 0.4},
        solve_ivp_kwargs={"rtol": 1e-9, "atol": 1e-9},
    )
    np.testing.assert_allclose(response.outputs.T, model.predict(x0, times, inputs, [0.4]).states, atol=1e-6)


def test_python_control_holds_any_decoder_and_a_model_without_inputs():
    model = with_convolutions(model_of(like=layout_of((80,))))
    response = control.input_output_response(ql.to_control(model), np.linspace(0, 1, 5), 0, [0.5, 0])
    np.testing.assert_allclose(
        response.outputs[:, -1], model.integrate([0.5, 0], [0, 1]).states[1], atol=1e-3
    )
    with pytest.raises(OptionError, match=r"convolutional .* cannot go into CasADi"):
        ql.to_casadi(model)


@pytest.mark.parametrize("name", ["casadi", "control"])
def test_a_missing_library_is_named(name, monkeypatch):
    monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(OptionError, match=f"pip install {name}"):
        getattr(ql, f"to_{name}")(model_of())

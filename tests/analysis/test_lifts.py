"""The analyses report the system, whatever its lift adds."""

from dataclasses import replace

import lifted
import numpy as np
import pytest
from handmade import layout_of, model_of
from scipy import signal

import quadlift as ql

PERIOD, MULTIPLIER = 6.6632868593, 8.597e-4  # of Van der Pol's cycle at a damping of 1


@pytest.mark.parametrize("pull", [None, 0.0, 0.05, 3.0], ids=str)
def test_van_der_pol_has_two_eigenvalues_and_two_multipliers(pull):
    model = lifted.van_der_pol() if pull is None else lifted.as_learned(lifted.van_der_pol(), pull)
    result = ql.analyse(model)
    (rest,), (cycle,) = [point for point in result.equilibria if point.near], result.cycles
    np.testing.assert_allclose(rest.latent, 0, atol=1e-6)
    np.testing.assert_allclose(rest.eigenvalues, np.roots([1, -1, 1]), atol=1e-6)
    np.testing.assert_allclose(ql.linearise(model).eigenvalues, rest.eigenvalues)
    assert cycle.stable and cycle.near and cycle.period == pytest.approx(PERIOD, rel=1e-5)
    np.testing.assert_allclose(cycle.multipliers, [1, MULTIPLIER], atol=1e-5)
    np.testing.assert_allclose(cycle.orbit.latent[:, 2], cycle.orbit.latent[:, 0] ** 2, atol=1e-4)


@pytest.mark.parametrize(("noise", "count"), [(0.0, 2), (0.01, 3)])
def test_a_clean_history_shows_which_directions_are_the_systems(noise, count):
    model = lifted.as_learned(lifted.van_der_pol(noise=noise, error=0.012), 0.3)
    encoder = model.encoder
    mixing = np.vstack([encoder.mixing, 0 * encoder.mixing])
    encoder = replace(encoder, lags=np.array([0.4]), centre=np.zeros(4), mixing=mixing)
    result = ql.analyse(replace(model, encoder=encoder))
    np.testing.assert_allclose(
        result.equilibria[0].eigenvalues, [*np.roots([1, -1, 1]), -0.3][:count], atol=1e-6
    )
    assert len(result.cycles[0].multipliers) == count


def test_an_equilibrium_off_a_learned_manifold_is_not_near():
    model = lifted.as_learned(lifted.van_der_pol(), 1.0)
    weights = model.dynamics.weights.copy()
    weights[2, -1] += 0.5  # z3 now also rests at 2, where x is 0
    real, spurious = ql.equilibria(replace(model, dynamics=replace(model.dynamics, weights=weights)))[:2]
    np.testing.assert_allclose([real.latent, spurious.latent], [[0, 0, 0], [0, 0, 2]], atol=1e-9)
    assert real.near and not spurious.near


def test_a_stiff_relaxation_oscillation_has_one_equilibrium_and_dorodnitsyns_period():
    result = ql.analyse(lifted.van_der_pol(300.0, span=600))
    (_,), (cycle,) = result.equilibria, result.cycles
    assert cycle.period == pytest.approx((3 - 2 * np.log(2)) * 300 + 7.014 * 300 ** (-1 / 3), rel=1e-4)
    assert cycle.stable and abs(cycle.multipliers[1]) < 1e-4


@pytest.mark.parametrize("lags", [(), (0.5,)])
def test_a_pendulum_hangs_and_stands(lags):
    hanging, *standing = (e for e in ql.equilibria(lifted.pendulum(lags=lags), [0.1]) if e.near)
    angle = np.arcsin(0.1)
    np.testing.assert_allclose(hanging.latent, [angle, 0, np.cos(angle), 0.1], atol=1e-9)
    np.testing.assert_allclose(hanging.eigenvalues, np.roots([1, 0.2, np.cos(angle)]))
    assert {point.kind for point in standing} == {"saddle"}
    assert standing[0].base[0] == pytest.approx(np.pi - angle)


def test_a_lift_is_linearised_in_its_base_states():
    model, times = lifted.pendulum(), np.linspace(0, 10, 201)
    linear, push = ql.linearise(model, inputs=[0.05]), 1e-4 * np.sin(times)
    np.testing.assert_allclose(linear.A, [[0, 1], [-np.sqrt(1 - 0.05**2), -0.2]], atol=1e-9)
    np.testing.assert_allclose(linear.B, [[0], [1]], atol=1e-9)
    np.testing.assert_array_equal(linear.projection, np.eye(2, 4))
    up, down = (model.integrate(linear.latent, times, 0.05 + sign * push).states for sign in (1, -1))
    response = signal.lsim(signal.StateSpace(*linear), push, times)[1]
    np.testing.assert_allclose(response, (up - down) / 2, atol=1e-3 * abs(response).max())


def test_a_sweep_follows_a_manifold_that_moves_with_the_parameter():
    model = lifted.driven_oscillator()
    result = ql.sweep(model, "mu", np.linspace(-0.3, 0.5, 9), inputs=[0.1])
    (hopf,), mu, (x, _, square, product) = result.bifurcations, result.values, result.latent.T
    assert hopf.kind == "Hopf" and hopf.value == pytest.approx((0.1 / (1 + hopf.value / 2)) ** 2, abs=1e-6)
    np.testing.assert_allclose(
        [x, square, product], [0.1 / (1 + mu / 2), x**2, x * (mu - 0.1) / 0.4], atol=1e-9
    )
    assert result.eigenvalues.shape[1] == 2
    assert [cycle.value for cycle in result.cycles] == pytest.approx([0.1, 0.2, 0.3, 0.4, 0.5])
    for cycle in result.cycles:
        assert cycle.stable and cycle.amplitude == pytest.approx(2 * np.sqrt(cycle.value), rel=0.25)


@pytest.mark.parametrize("flaw", [0, 1e-4, -1e-4])
def test_a_slightly_flawed_conservative_system_has_a_centre_and_no_cycle(flaw):
    result = ql.analyse(lifted.van_der_pol(flaw))  # which has a true cycle, but too weak for data to show
    assert (result.equilibria[0].kind, result.equilibria[0].stable, result.cycles) == ("centre", False, [])


@pytest.mark.parametrize("analysis", [ql.analyse, ql.equilibria, ql.limit_cycles, ql.linearise, ql.sweep])
def test_each_analysis_warns_once_of_what_it_cannot_know(analysis):
    layout = layout_of(inputs=["u"], parameters=["p"])
    for model, inputs, words in [
        (model_of(like=layout), [0.45], "outside the trained range"),
        (model_of(like=layout, error=0.7), None, "cannot forecast"),
    ]:
        with pytest.warns(ql.ExtrapolationWarning, match=words) as caught:
            analysis(model, inputs=inputs)
        assert [warning.filename for warning in caught] == [__file__]


def test_linearising_far_from_the_data_warns():
    with pytest.warns(ql.ExtrapolationWarning, match="state lies outside"):
        ql.linearise(model_of(), latent=[9, 9])


@pytest.mark.filterwarnings("ignore::quadlift.errors.ExtrapolationWarning")
def test_inputs_that_were_tied_in_training_are_named_where_an_analysis_parts_them():
    model = model_of(like=layout_of(inputs=["heater", "cooler"]))
    together, feedback = (
        replace(model, ranges=model.ranges._replace(ties=np.array([tie])))
        for tie in ([0, 0, 0, 30.0, -30], [0, 30.0, 0, 30, 0])
    )
    assert ql.analyse(together, [0.3, 0.3]).warnings == []
    assert "input cooler always moved together" in ql.analyse(together, [0.2, 0.3]).warnings[0]
    assert "moved together" in ql.linearise(together, inputs=[0.3, 0.3]).warnings[0]
    assert "heater always followed the state" in ql.analyse(feedback).warnings[0]

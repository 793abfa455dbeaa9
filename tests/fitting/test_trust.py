"""What whole fits say about themselves: bands, conserved totals and sparse equations."""

import re

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import quadlift as ql
from quadlift.describing.equations import shifted
from quadlift.dynamics.law import Law, monomials_of
from quadlift.dynamics.stepping import features
from quadlift.errors import OptionError

pytestmark = pytest.mark.filterwarnings("ignore::quadlift.ExtrapolationWarning")


def solved(rate, start, times):
    return solve_ivp(rate, times[[0, -1]], start, "DOP853", times, rtol=1e-11, atol=1e-12).y.T


def named(names, states):
    return dict(zip(names, states.T, strict=True))


def terms_of(model):
    """Each printed equation, as its coefficients by term."""
    sums = [line.partition("= ")[2] for line in model.summary.equations.splitlines()]
    found = (re.findall(r"(- )?([\d.]*) ?([a-z][a-z^\d ]*)?(?: \+ | (?=- )|$)", text) for text in sums)
    return [
        {term: float(size or 1) * (-1 if sign else 1) for sign, size, term in row if size or term}
        for row in found
    ]


def test_bands_hold_about_their_share_of_new_noisy_data():
    random, times = np.random.default_rng(0), np.arange(150) * 0.2

    def run():
        clean = solved(lambda _, x: [x[1], -x[0] - 0.1 * x[1]], random.uniform(0.5, 1, 2), times)
        return clean * [1, 1000] + [0.01, 10] * random.normal(size=clean.shape)

    model, new = ql.fit(ql.Dataset([run() for _ in range(5)], [times] * 5), 2), run()
    forecast = model.forecast(ql.Dataset(new[:40], times[:40]), times[40:])
    for level in 0.5, 0.9:
        low, high = forecast.interval(level)
        assert ((low < new[40:]) & (new[40:] < high)).mean(axis=0) == pytest.approx(level, abs=0.15)
    assert model.summary.error == pytest.approx(0.01 / new[:, 0].std(), rel=0.3)
    assert model.summary.by_horizon[-1].persistence > 10 * model.summary.by_horizon[-1].error
    assert "conserved" not in model.summary.choices


def test_a_total_that_differs_between_runs_is_named_and_kept(tmp_path):
    def rate(_, x):
        reacted = x[0] ** 2 / (1 + x[0]) - 0.3 * x[1]
        return [-2 * reacted, reacted]

    times, amounts = np.linspace(0, 6, 40), [1, 1.5, 2, 2.5, 3]
    runs = [named("ab", solved(rate, [a, 0.1 * (a % 1)], times)) for a in amounts]
    ql.fit(ql.Dataset(runs, [times] * 5), 2, training="opinf").save(tmp_path / "m")
    model = ql.load(tmp_path / "m")
    assert model.summary.choices["conserved"].startswith("a + 2 b.")
    states = model.predict({"a": 1.8, "b": 0.02}, times).states
    np.testing.assert_allclose(states["a"] + 2 * states["b"], 1.84, rtol=1e-12)
    stepped = model.decode(model.step(model.encode({"a": 1.8, "b": 0.02}), 5.0))
    assert stepped["a"] + 2 * stepped["b"] == pytest.approx(1.84, rel=1e-12)
    assert "in forecasts, steps and exports" in model.summary.choices["conserved"]


def test_a_lifted_law_keeps_a_total_that_it_was_only_fitted_to():
    def rate(_, x):
        reacted = x[0] ** 2 / (1 + x[0]) - 0.3 * x[1]
        return [-2 * reacted, reacted]

    times = np.linspace(0, 6, 40)
    runs = [solved(rate, [a, 0.1 * (a % 1)], times) for a in [1, 1.5, 2, 2.5, 3]]
    model = ql.fit(ql.Dataset(runs, times), target_error=1e-3)
    start = model.encode([1.8, 0.02])
    totals = model.decode([start, model.step(start, 5.0)]) @ [1, 2]
    assert model.lift and totals == pytest.approx(1.84, rel=1e-10)


def test_the_mass_of_a_field_is_kept_by_a_model_too_small_to_hold_it():
    times, x = np.linspace(0, 2, 30), np.linspace(0, 2 * np.pi, 48, endpoint=False)
    runs = [mass + np.outer(np.exp(-times), np.cos(x)) for mass in (1, 1.02, 1.04, 1.06)]
    model = ql.fit(ql.Dataset(runs, [times] * 4), 1, training="opinf")
    assert "sum of states" in model.summary.choices["conserved"]
    assert "only within the error" in model.summary.choices["conserved"]
    np.testing.assert_allclose(model.predict(runs[0][0] + 0.01, times).states.mean(axis=1), 1.01, rtol=1e-12)


def test_lorenz_comes_back_in_its_own_names():
    def rate(_, s):
        return [10 * (s[1] - s[0]), s[0] * (28 - s[2]) - s[1], s[0] * s[1] - 8 / 3 * s[2]]

    times = np.arange(800) * 0.005
    model = ql.fit(ql.Dataset(named("xyz", solved(rate, [-8, 7, 27], times)), times), sparse=True)
    expected = [{"x": -10, "y": 10}, {"x": 28, "y": -1, "x z": -1}, {"z": -8 / 3, "x y": 1}]
    assert terms_of(model) == [pytest.approx(row, rel=1e-3) for row in expected]
    assert model.operators().term_count == 7 and "dx/dt" in str(model) and "dx/dt" in model._repr_html_()


def test_a_forced_van_der_pol_comes_back_with_an_input_that_is_not_centred():
    def force(t):
        return 0.5 + 0.4 * np.sin(0.1 * t**2)

    times = np.arange(500) * 0.04
    states = solved(lambda t, s: [s[1], 1.5 * (1 - s[0] ** 2) * s[1] - s[0] + 2 * force(t)], [0.3, 0], times)
    model = ql.fit(ql.Dataset(named("xv", states), times, force(times)), sparse=True)
    expected = [{"v": 1}, {"x": -1, "v": 1.5, "x^2 v": -1.5, "u1": 2}]
    assert terms_of(model) == [pytest.approx(row, rel=1e-3) for row in expected]
    forecast = model.predict({"x": 0.3, "v": 0}, times, force)
    np.testing.assert_allclose(forecast.states["x"], states[:, 0], atol=1e-3)


def test_a_parameter_appears_by_name():
    times, values = np.arange(100) * 0.1, [1.0, 1.5, 2.0, 2.5, 3.0]
    runs = [solved(lambda _, s, k=k: [s[1], -k * s[0] - 0.2 * s[1]], [1, k % 1], times) for k in values]
    model = ql.fit(
        ql.Dataset([named("xv", run) for run in runs], [times] * 5, parameters=values), sparse=True
    )
    assert terms_of(model) == [pytest.approx(row, rel=1e-3) for row in ({"v": 1}, {"v": -0.2, "x p1": -1})]


@pytest.mark.parametrize("seed", range(3))
def test_a_shifted_law_has_the_same_rates(seed):
    random = np.random.default_rng(seed)
    law = Law.zero(2, monomials_of([1, 2, 3], 3)[::2], random.normal(size=(2, 2)), 2)
    law = law._replace(weights=random.normal(size=law.weights.shape))
    points, shift = random.normal(size=(9, 3)), random.normal(size=3)

    def rates(law, points):
        return features(law, points[:, :2].copy(), points[:, 2:].copy()) @ law.weights.T

    np.testing.assert_allclose(rates(shifted(law, shift), points + shift), rates(law, points), atol=1e-10)


def test_sparse_bounded_dynamics_are_refused():
    with pytest.raises(OptionError, match="sparse"):
        ql.fit(ql.Dataset(np.sin(np.arange(20)), np.arange(20)), sparse=True, dynamics="bounded")


def test_a_target_error_leaves_fewer_terms_that_still_meet_it():
    def rate(_, s):
        return [s[1], -s[0] - 0.2 * s[1] - 0.002 * s[0] ** 2]

    times = np.arange(100) * 0.1
    data = ql.Dataset([named("xv", solved(rate, [a, a % 0.4], times)) for a in (1, -0.7, 0.5, 1.3)], times)
    exact, rough = (ql.fit(data, sparse=True, target_error=target) for target in (1e-5, 0.02))
    assert terms_of(exact)[1] == pytest.approx({"x": -1, "v": -0.2, "x^2": -0.002}, rel=1e-3)
    assert terms_of(rough)[1] == pytest.approx({"x": -1, "v": -0.2}, rel=0.02)
    assert exact.summary.error < 1e-5 < rough.summary.error < 0.02


def test_van_der_pol_comes_back_with_one_added_state():
    times = np.arange(150) * 0.1
    states = solved(lambda _, s: [s[1], 1.5 * (1 - s[0] ** 2) * s[1] - s[0]], [0.3, 0], times)
    model = ql.fit(ql.Dataset(named("xv", states), times), sparse=True)
    expected = [{"v": 1}, {"x": -1, "v": 1.5, "x^2 v": -1.5}]
    assert terms_of(model) == [pytest.approx(row, rel=1e-3) for row in expected]
    assert model.added_states == ["z3 = z1^2"]

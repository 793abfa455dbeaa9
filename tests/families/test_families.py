"""Each family wins, in a default fit, on the kind of system that it is for."""

import numpy as np
import pytest
from simulated import error, solved, spiral, van_der_pol

import quadlift as ql
from quadlift.families.linear import LINEAR
from quadlift.families.polynomial import POLYNOMIAL
from quadlift.families.waves import WAVES

pytestmark = pytest.mark.filterwarnings("ignore::quadlift.ExtrapolationWarning")

TIMES = np.arange(120) * 0.1


def fitted(simulate, family, **options):
    """The model, and its error from an unseen start."""
    starts = [(2, 0), (-2, 0.5), (0.3, -1), (0, 2), (-1, -2)]
    model = ql.fit(ql.Dataset([simulate(start) for start in starts], TIMES), **options)
    assert model.summary.choices["kind"].startswith(family.description)
    unseen = simulate((1, 1))
    return model, error(model.predict(unseen[0], TIMES).states, unseen)


def test_a_linear_field_is_exact_to_rounding():
    mixing = np.random.default_rng(0).normal(size=(2, 50))
    model, missed = fitted(lambda x: spiral(TIMES) @ [[x[0], x[1]], [-x[1], x[0]]] @ mixing, LINEAR)
    assert model.latent_dim == 2 and not model.operators().H.any() and missed < 1e-7


def test_van_der_pol_is_lifted_exactly_and_survives_saving(tmp_path):
    model, missed = fitted(lambda start: van_der_pol(TIMES, start), POLYNOMIAL)
    assert model.latent_dim <= 4 and missed < 1e-5
    model.save(tmp_path / "model")
    times = np.linspace(0, 200, 400)
    assert error(ql.load(tmp_path / "model").predict([1, 0], times).states, van_der_pol(times)) < 1e-3


def test_a_saturating_law_is_lifted_by_waves():
    def rate(_, x):
        return [-0.3 * x[0] + np.tanh(2 * x[1]), -0.3 * x[1] - 2 * x[0] / (1 + x[0] ** 2)]

    assert fitted(lambda start: solved(rate, start, TIMES), WAVES)[1] < 1e-3


def test_chaos_is_followed_for_as_long_as_its_exact_law_allows():
    def lorenz(_, x):
        return [10 * (x[1] - x[0]), x[0] * (28 - x[2]) - x[1], x[0] * x[1] - 8 / 3 * x[2]]

    times = np.arange(1500) * 0.02
    states = solved(lorenz, [-8, 7, 27], times)
    model = ql.fit(ql.Dataset(states[:1400], times[:1400]))
    assert (
        model.latent_dim == 3
        and error(model.predict(states[1400], times[1400:]).states, states[1400:]) < 1e-3
    )

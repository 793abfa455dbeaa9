"""Data at the edge of what can be fitted gives a right model or a clear refusal, and no stray warning."""

import numpy as np
import pytest
from scipy.signal import lsim
from simulated import error, spiral, van_der_pol

import quadlift as ql
from quadlift.errors import FitError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::quadlift.ExtrapolationWarning")

TIMES = np.arange(150) * 0.15


def missed(model, states, times=TIMES, **drive):
    return error(model.predict(states[0], times, **drive).states, states)


def test_six_snapshots_tell_a_linear_law_but_not_a_hidden_state():
    times = 3 * TIMES[:6]
    assert missed(ql.fit(ql.Dataset(spiral(times), times)), spiral(TIMES)) < 1e-6
    with pytest.raises(FitError, match="Give longer runs"):
        ql.fit(ql.Dataset(spiral(times)[:, 0], times), hidden_state=True)


@pytest.mark.parametrize(("runs", "rows"), [(40, 3), (200, 10)])
def test_many_very_short_runs_tell_a_cubic_law(runs, rows):
    starts = np.random.default_rng(0).uniform(-2, 2, (runs, 2))
    model = ql.fit(ql.Dataset([van_der_pol(TIMES[:rows], start) for start in starts], TIMES[:rows]))
    assert missed(model, van_der_pol(TIMES)) < 1e-4


def test_constant_and_duplicated_channels_add_no_state():
    states = spiral(TIMES) @ [[1, 0, 1, 0], [0, 1, 0, 0]] + [0, 0, 0, 7]
    model = ql.fit(ql.Dataset(states, TIMES))
    assert model.latent_dim == 2 and missed(model, states) < 1e-6


def test_a_channel_of_pure_noise_does_not_spoil_the_others():
    states = np.c_[spiral(TIMES), np.random.default_rng(0).normal(size=150)]
    past = ql.Dataset(states[:110], TIMES[:110])
    assert error(ql.fit(past).forecast(past, TIMES[110:]).states[:, :2], states[110:, :2]) < 0.1


@pytest.mark.parametrize("seed", [0, 1])
def test_pure_noise_is_not_certified(seed):
    noise = np.random.default_rng(seed).normal(size=(150, 2))
    assert not ql.fit(ql.Dataset(noise, TIMES)).summary.can_forecast


def test_a_state_that_drops_to_rest_at_once_is_replayed():
    states = np.eye(60)[0]
    assert missed(ql.fit(ql.Dataset(states, TIMES[:60])), states, TIMES[:60]) < 1e-3


def test_more_inputs_than_snapshots_give_a_model_that_knows_its_error():
    inputs = np.random.default_rng(0).normal(size=(20, 30))
    model = ql.fit(ql.Dataset(spiral(TIMES[:20]), TIMES[:20], inputs), 2, hidden_state=True)
    assert model.needs_history and model.summary.error > model.summary.training_error


def test_held_inputs_are_exact():
    inputs = np.random.default_rng(0).normal(size=30).repeat(5)
    states = lsim(([[0, 1], [-2, -0.4]], [[0], [1]], np.eye(2), [[0], [0]]), inputs, TIMES, interp=False)[1]
    model = ql.fit(ql.Dataset(states[:100], TIMES[:100], inputs[:100]), hold=True)
    assert missed(model, states, inputs=inputs) < 1e-6


@pytest.mark.parametrize(("size", "training"), [(5, "default"), (40, "default"), (5, "opinf")])
def test_a_size_above_the_rank_is_given_and_does_no_harm(size, training):
    model = ql.fit(ql.Dataset(spiral(TIMES[:100]), TIMES[:100]), size, training=training)
    assert model.latent_dim == size and missed(model, spiral(TIMES)) < 1e-5


def test_the_summary_gives_the_held_out_error_that_the_baseline_is_to_be_compared_with():
    states = van_der_pol(TIMES)
    summary = ql.fit(ql.Dataset(states, TIMES), latent_dim=2, training="opinf").summary
    assert summary.held_out_error == pytest.approx(summary.baseline_error, rel=0.2)
    assert f"was {100 * summary.figures()['this model on held-out data']:.3g}% off" in summary.measured

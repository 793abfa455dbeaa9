"""What is measured before training: noise, glitches, hidden state and the unit of time."""

import numpy as np
import pytest
from scipy.signal import lfilter
from simulated import noisy, solved, study_of, van_der_pol

from quadlift.preparation.hidden import unexplained_change

TIMES = np.arange(1500) * 0.05


@pytest.fixture(scope="module")
def cycle():
    return van_der_pol(TIMES)


@pytest.mark.parametrize("level", [0, 0.01, 0.15])
def test_noise_is_measured_and_not_mistaken_for_hidden_state_or_glitches(cycle, level):
    states = noisy(cycle, level)
    both, one = study_of(states, TIMES).training, study_of(states[:, 0], TIMES).training
    assert both.noise == pytest.approx(level, rel=0.12) and both.runs[0].is_sound.all()
    assert unexplained_change(both) < 0.15 < unexplained_change(one)


@pytest.mark.parametrize("step", [0.4, 0.7, 1.0])
def test_a_coarse_clean_signal_is_hardly_taken_for_noise(step):
    times = np.arange(200) * step
    assert study_of(van_der_pol(times, damping=2), times).training.noise < 0.03


def test_the_kinks_that_a_held_input_causes_are_not_noise():
    inputs = np.random.default_rng(0).normal(size=len(TIMES))
    assert study_of(lfilter([0, 0.05], [1, -0.95], inputs), TIMES, inputs, hold=True).training.noise == 0


@pytest.mark.parametrize("level", [0, 0.02])
def test_glitches_are_found_and_little_else(cycle, level):
    random, states = np.random.default_rng(1), noisy(cycle, level)
    rows = random.choice(len(TIMES), 30, replace=False)
    states[rows, random.integers(2, size=30)] += random.choice([-1, 1], 30) * random.uniform(2, 5, 30)
    is_sound = study_of(states, TIMES).training.runs[0].is_sound
    assert not is_sound[rows].any() and (~is_sound).sum() <= 36


@pytest.mark.parametrize(
    "states",
    [
        lambda: van_der_pol(TIMES, damping=8),
        lambda: van_der_pol(4 * TIMES, damping=5),
        lambda: np.sign(np.sin(TIMES)),
        lambda: np.round(3 * np.sin(TIMES)),
        lambda: np.exp(-20 * TIMES),
        lambda: solved(lambda _, x: [x[1], -np.sin(x[0])], [3.1, 0], TIMES),
    ],
    ids=["relaxation", "coarse relaxation", "square", "quantised", "sudden decay", "slow top"],
)
def test_sharp_clean_signals_have_no_glitches(states):
    assert study_of(states(), TIMES).training.runs[0].is_sound.all()


@pytest.mark.parametrize("noise", [0, 0.14])
def test_the_time_unit_of_a_circle_is_one_radian(noise):
    circle = noisy(np.c_[np.cos(2 * TIMES), np.sin(2 * TIMES)], noise)
    assert study_of(circle, TIMES).training.units.time_unit == pytest.approx(0.5, rel=0.06)


def test_long_data_is_cut_to_stretches_that_include_its_extreme():
    times = np.arange(50_000) * 0.5
    amplitude = 1 + np.exp(-(((times - 9000) / 20) ** 2))
    table = study_of(amplitude[:, None] * np.c_[np.cos(times), np.sin(times)], times).training.table(1000)
    assert len(table.row) <= 1200 and 18_000 in table.row and table.share.sum() == pytest.approx(1)

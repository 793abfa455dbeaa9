"""The cross-validation of the final model, against fits that really lack the data and against new runs."""

import re

import numpy as np
import pytest
from simulated import error, solved

import quadlift as ql

pytestmark = pytest.mark.filterwarnings("ignore::quadlift.ExtrapolationWarning")


def test_a_run_unlike_the_others_shows_though_it_was_not_held_out():
    times, mixing = np.linspace(0, 4, 30), np.array([[1.0, 0.3, 0], [0, 1, 0.3], [0.3, 0, 1]])
    starts = [(1, 2, 3), (2, 1, 0), (1, 1, 0), (-1, 2, 0), (2, -1, 0)]  # only the first has the third mode
    runs = [np.exp(-np.outer(times, [0.5, 1, 2])) * start @ mixing for start in starts]
    noisy = np.array(runs) + 1e-3 * np.random.default_rng(0).normal(size=np.shape(runs))
    measured = ql.fit(ql.Dataset(list(noisy), times), 3).summary.measured
    first, *others = map(float, re.findall(r"([\d.e+-]+)%", measured.partition("with errors")[2]))
    assert len(others) == 3 and max(others) < 1 and first > 5 * max(others)


def test_few_runs_are_each_left_out_whole():
    times = np.linspace(0, 12, 80)

    def run(angle):
        return solved(lambda _, x: [x[1], -np.sin(x[0]) - 0.1 * x[1]], [angle, 0], times)

    model = ql.fit(ql.Dataset([run(angle) for angle in (0.6, 1.0, 1.4)], times), target_error=0.1)
    found = np.median([error(model.predict([a, 0], times).states, run(a)) for a in (0.7, 0.9, 1.1, 1.3)])
    assert model.summary.measured.partition("with errors")[2].partition(". ")[0].count("%") == 3
    assert found / 2 < model.summary.error < 10 * found


def test_an_exact_law_of_chaos_is_good_for_a_while_and_its_bands_know_when_that_ends():
    def lorenz(_, s):
        return [10 * (s[1] - s[0]), s[0] * (28 - s[2]) - s[1], s[0] * s[1] - 8 / 3 * s[2]]

    times = np.arange(1500) * 0.02
    model = ql.fit(ql.Dataset(solved(lorenz, [-8, 7, 27], times), times))
    assert "good for about" in model.summary.verdict and 3 < model.summary.horizon < 25
    truth = solved(lorenz, [5, 5, 20], times)
    low, high = model.predict(truth[0], times).interval(0.9)
    assert ((low <= truth) & (truth <= high)).mean() > 0.75
    assert (high - low)[:200].max() < 0.1 and (high - low)[-1].min() > 10

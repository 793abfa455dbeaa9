import numpy as np
import pytest
from scipy.integrate import solve_ivp

from quadlift.data import Dataset, split_at_gaps

T = np.linspace(0, 30, 301)


def split(times):
    return split_at_gaps(Dataset(np.sin(times), times, np.cos(times)))


def test_recordings_far_apart_become_runs():
    data, sentence = split(np.r_[T, T + 86_400])
    assert sentence == "The data has a gap from 30 to 86400, and was split there into 2 runs."
    np.testing.assert_array_equal(data[1].times, T + 86_400)
    np.testing.assert_array_equal(data[1].inputs[:, 0], np.cos(T + 86_400))


def test_lone_snapshots_are_left_out_and_counted():
    data, sentence = split(np.r_[-50, T, 100, T[:10] + 200, T + 300, 900])
    assert [len(run) for run in data] == [301, 10, 301]
    assert "5 gaps" in sentence and "leaves out 3 snapshots" in sentence


def relaxation(method):
    def rate(_, x):
        return [x[1], 300 * (1 - x[0] ** 2) * x[1] - x[0]]

    return solve_ivp(rate, (0, 800), [2, 0], method).t


@pytest.mark.parametrize(
    "times",
    [
        T[:2],
        np.r_[0, np.logspace(-3, 3, 400)],
        np.logspace(-6, 6, 13),
        np.r_[T, 30 + 100 * T[1:]],
        np.delete(T, np.arange(100, 110)),
        np.sort(np.r_[T, T[::2] + 1e-9]),
        *(np.sort(np.random.default_rng(seed).uniform(0, 1, 100_000)) for seed in range(3)),
        *map(relaxation, ["Radau", "BDF", "LSODA"]),
    ],
)
def test_uneven_times_are_no_gaps(times):
    data, sentence = split(times)
    assert (len(data), sentence) == (1, None)

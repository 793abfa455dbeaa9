"""Small systems solved by SciPy, and the steps of a fit that come before training."""

import numpy as np
from scipy.integrate import solve_ivp

from quadlift.compression import compress
from quadlift.data import Dataset
from quadlift.preparation.record import reduce
from quadlift.preparation.split import split
from quadlift.selection.study import Study
from quadlift.work import Work


def error(predicted, true):
    return np.linalg.norm(predicted - true) / np.linalg.norm(true - true.mean(axis=0))


def solved(rate, start, times, method="DOP853"):
    return solve_ivp(rate, times[[0, -1]], start, method, times, rtol=1e-11, atol=1e-13).y.T


def spiral(times):
    return np.exp(-0.1 * times)[:, None] * np.c_[np.cos(times), np.sin(times)]


def van_der_pol(times, start=(1, 0), damping=1.0):
    return solved(lambda _, x: [x[1], damping * (1 - x[0] ** 2) * x[1] - x[0]], start, times)


def robertson(_, x):
    slow, back, fast = 0.04 * x[0], 1e4 * x[1] * x[2], 3e7 * x[1] ** 2
    return [back - slow, slow - back - fast, fast]


def noisy(states, level, seed=0):
    return states + level * states.std(axis=0) * np.random.default_rng(seed).normal(size=states.shape)


def study_of(states, times, inputs=None, hold=False):
    data = Dataset(states, times, inputs)
    parts = split(data)
    with Work(checkpoint=False) as work:
        compressed = compress(data, work, parts.is_training)
    return Study(data, parts, compressed, reduce(data, compressed, parts.training, hold))

"""Plants under inputs: one long record is trained on, and the answer to other inputs is forecast."""

import numpy as np
from scipy.signal import lsim

import quadlift as ql
from benchmarks.problems.problem import Problem, noise, solve

TRAINING_ROWS, TEST_ROWS, HISTORY = 2500, 600, 60


def _records(rate, start, step, fastest, sensors, channels=1, spoil=None):
    """`rate(state, u)` gets sums of 40 waves, of deviation 1, up to the angular frequency `fastest`."""

    def record(seed, rows, spoil):
        random = np.random.default_rng(seed)
        frequencies = random.uniform(0, fastest, (channels, 40))
        phases = random.uniform(0, 2 * np.pi, (channels, 40))

        def drive(t):
            return np.sin(frequencies * t + phases).sum(axis=1) / np.sqrt(20)

        times = step * np.arange(rows)
        states = solve(lambda t, state: rate(state, drive(t)), start, times, 1e-10)[:, sensors]
        return ql.Dataset(spoil(states) if spoil else states, times, np.array([drive(t) for t in times]))

    train, test = record(1, TRAINING_ROWS, spoil), record(2, TEST_ROWS, None)
    return Problem(train, test, HISTORY, is_noisy=spoil is not None)


def suspension():
    """Linear, hidden states, 10% noise (a quarter car)"""
    strut, masses = np.array([[-1, 1], [1, -1]]), np.array([[250], [45]])
    tyre = np.array([[0], [160_000]])
    forces = np.hstack([16_000 * strut - tyre * [0, 1], 1000 * strut])
    car = np.vstack([np.eye(2, 4, 2), forces / masses]), np.vstack([0 * tyre, tyre / masses])

    def record(seed, rows, spoil=np.asarray):
        """The road is white noise held between rows, which suits subspace methods best."""
        times, road = 0.01 * np.arange(rows), np.random.default_rng(seed).standard_normal(rows)
        heights = lsim((*car, np.eye(2, 4), np.zeros((2, 1))), road, times, interp=False)[1]
        return ql.Dataset(spoil(heights), times, road)

    return Problem(
        record(1, TRAINING_ROWS, noise(0.1)), record(2, TEST_ROWS), HISTORY, is_noisy=True, is_held=True
    )


def valve():
    """A saturating input, 1% noise (three linear lags, one sensor)"""

    def rate(state, command):
        flow, level, speed = state
        return 2 * (np.tanh(1.5 * command[0]) - flow), speed, flow - level - 0.5 * speed

    return _records(rate, np.zeros(3), 0.2, 2.5, [1], spoil=noise(0.01))


def tanks():
    """Two inputs, square-root outflows (four tanks)"""

    def rate(levels, commands):
        pumps, out = 1 + 0.25 * commands, np.sqrt(levels)
        fed = 0.7 * pumps[0] + 0.3 * out[2], 0.6 * pumps[1] + 0.4 * out[3], pumps[1], pumps[0]
        return (fed - out) * [1, 0.7, 1.6, 1.2]

    return _records(rate, np.ones(4), 0.25, 1.5, [0, 1, 2, 3], channels=2)


def neuron():
    """Driven spikes with a hidden state (FitzHugh-Nagumo)"""

    def rate(state, current):
        voltage, recovery = state
        charging = voltage - voltage**3 / 3 - recovery + 0.35 + 0.3 * current[0]
        return charging, 0.08 * (voltage + 0.7 - 0.8 * recovery)

    return _records(rate, [-1, -0.4], 0.4, 0.8, [0])

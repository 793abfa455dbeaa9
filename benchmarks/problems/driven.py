"""Plants under inputs: one long record is trained on, and the answer to other inputs is forecast."""

import numpy as np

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
    """Linear, two of four states seen, 10% noise (a quarter car)"""

    def rate(state, road):
        body, wheel, body_speed, wheel_speed = state
        strut = 16_000 * (wheel - body) + 1000 * (wheel_speed - body_speed)
        return body_speed, wheel_speed, strut / 250, (160_000 * (road[0] - wheel) - strut) / 45

    return _records(rate, np.zeros(4), 0.01, 80, [0, 1], spoil=noise(0.1))


def valve():
    """A saturating input before linear lags, one sensor, 1% noise"""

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
    """Spikes under a current, with a hidden state (FitzHugh-Nagumo)"""

    def rate(state, current):
        voltage, recovery = state
        charging = voltage - voltage**3 / 3 - recovery + 0.35 + 0.3 * current[0]
        return charging, 0.08 * (voltage + 0.7 - 0.8 * recovery)

    return _records(rate, [-1, -0.4], 0.4, 0.8, [0])

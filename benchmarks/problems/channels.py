"""A few channels left to themselves, forecast from starts or parameters that were not trained on."""

from functools import partial

import numpy as np

from benchmarks.problems.problem import noise, solve, split


def _starts(low, high, count):
    return np.random.default_rng(1).uniform(low, high, (count, len(low)))


def brusselator():
    """A sparse cubic law"""

    def rate(_, state):
        x, y = state
        return 1 - 3.5 * x + x * x * y, 2.5 * x - x * x * y

    times = 0.04 * np.arange(500)
    return split([solve(rate, start, times) for start in _starts([0.3, 1], [2.5, 3.5], 9)], times, 3)


def predators():
    """A rational law (Rosenzweig-MacArthur)"""

    def rate(_, state):
        prey, hunters = state
        eaten = prey * hunters / (1 + prey)
        return prey * (1 - prey / 3.5) - eaten, eaten - 0.5 * hunters

    times = 0.15 * np.arange(400)
    return split([solve(rate, start, times) for start in _starts([0.4, 0.4], [3, 2], 9)], times, 3)


def oregonator():
    """Stiff kinetics with sudden jumps"""

    def rate(_, state):
        x, y, z = state
        return (0.002 * y - x * y + x * (1 - x)) / 0.04, (z - 0.002 * y - x * y) / 0.0004, x - z

    times = 0.02 * np.arange(700)
    # The first row goes, as no method can see the fast species settle within it.
    runs = [solve(rate, start, times)[1:] for start in _starts([0.05, 0.5, 0.02], [0.8, 2, 0.25], 7)]
    return split(runs, times[1:], 2)


def lorenz():
    """Chaos (four Lyapunov times)"""

    def rate(_, state):
        x, y, z = state
        return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z

    times = 0.01 * np.arange(450)
    path = solve(rate, [-5, -7, 20], 0.01 * np.arange(10 * len(times)))
    return split(np.split(path, 10), times, 4)


def glycolysis():
    """A new parameter, 5% noise (Selkov, across a Hopf bifurcation)"""

    def rate(_, state, supply):
        x, y = state
        turned = (0.08 + x * x) * y
        return turned - x, supply - turned

    times, supplies = 0.2 * np.arange(300), [0.25, 0.35, 0.45, 0.55, 0.65, 0.75, 0.3, 0.5, 0.7]
    starts = _starts([0.2, 0.5], [1.2, 2], len(supplies))
    runs = [solve(partial(rate, supply=s), start, times) for s, start in zip(supplies, starts, strict=True)]
    return split(runs, times, 3, supplies, noise(0.05))


def tumbling():
    """Glitches and 2% noise (a rigid body, 1% of values wild)"""
    inertia = np.array([1, 2, 3.5])

    def rate(_, spin):
        return (np.cross(inertia * spin, spin) - 0.06 * spin) / inertia

    times = 0.1 * np.arange(300)
    runs = [solve(rate, start, times) for start in _starts([-1.2, -1.2, -0.6], [1.2, 1.2, 0.6], 11)]
    return split(runs, times, 3, spoil=noise(0.02, glitches=0.01))

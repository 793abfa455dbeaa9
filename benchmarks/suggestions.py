"""Error against the number of runs, where `suggest` chooses them and where chance does."""

import warnings

import numpy as np
from scipy.integrate import solve_ivp
from scipy.stats import qmc

import quadlift as ql
from benchmarks.markdown import percent, table

FIRST, COUNTS, REPEATS, TESTS = 2, (4, 8, 16, 32), 5, 16


def tank(parameters, times):
    """A draining tank that feeds a second: square roots, with the two valves as parameters."""

    def rate(_, levels):
        flows = parameters * np.sqrt(levels)
        return [1 - flows[0], flows[0] - flows[1]]

    return solve_ivp(rate, times[[0, -1]], [0.3, 2.0], t_eval=times, rtol=1e-9, atol=1e-11).y.T


def rod(parameters, times):
    """A hot spot spreads along a rod with cold ends; the parameter is the logarithm of its diffusivity."""
    waves, x = np.arange(1, 6), np.linspace(0, 1, 64)
    return (
        np.exp(-np.outer(times, 10 ** parameters[0] * waves**2)) / waves @ np.sin(np.pi * np.outer(waves, x))
    )


PROBLEMS = {  # the simulation, its times, the lowest and highest parameters, and the latent size
    "two tanks, 2 parameters": (tank, np.linspace(0, 10, 41), np.array([[0.6, 0.6], [1.6, 1.6]]), 2),
    "cooling rod, 1 parameter": (rod, np.linspace(0, 4, 41), np.array([[-1.5], [0.0]]), 2),
}


def errors(problem, counts, seed, is_guided):
    """The error over the whole range of parameters, after each count of runs."""
    simulate, times, limits, size = problem
    drawn = np.random.default_rng(seed).uniform(*limits, (max(counts), limits.shape[1]))
    tests = qmc.scale(qmc.Halton(limits.shape[1], scramble=False).random(TESTS), *limits)

    def data(values):
        return ql.Dataset(
            [simulate(p, times) for p in values], [times] * len(values), parameters=list(values)
        )

    def fitted(values):
        return ql.fit(data(values), size, progress=False, checkpoint=False)

    values = list(drawn[:FIRST])
    model = fitted(values) if is_guided else None
    for count in counts:
        if is_guided:
            values += [run.parameters for run in ql.suggest(model, count - len(values), within=limits)]
        model = fitted(values if is_guided else drawn[:count])
        yield ql.evaluate(model, data(tests), progress=False).error


def measure(_, quick):
    counts, seeds = (COUNTS[:1], [0]) if quick else (COUNTS, range(REPEATS))
    rows = []
    with warnings.catch_warnings(action="ignore", category=ql.ExtrapolationWarning):
        for name, problem in PROBLEMS.items():
            for how, is_guided in (("suggest", True), ("random", False)):
                found = [list(errors(problem, counts, seed, is_guided)) for seed in seeds]
                rows.append([name, how, *map(percent, np.median(found, axis=0))])
    return table(["problem", "runs chosen by", *(f"{count} runs" for count in counts)], rows)

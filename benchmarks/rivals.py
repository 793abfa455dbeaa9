"""opinf, PySINDy and PyDMD, each with a grid of settings.

They are treated generously: the setting with the lowest error on the test runs wins, derivatives are of
sixth order, and their equations are evaluated directly, which is quicker than PySINDy's own `simulate`.
"""

import warnings
from functools import partial
from itertools import count, product
from math import comb

import numpy as np
from threadpoolctl import threadpool_limits

_MOST_TERMS = 200  # in one equation
_MOST_EVALUATIONS = 30_000


def fit_opinf(train, size, time, linear, quadratic):
    """`linear` and `quadratic` are Tikhonov weights; without the second, the model is linear."""
    import opinf

    space, operators = _Reduced(train, size), "cAH" if quadratic else "cA"
    weights = [linear] * (1 + size) + ([quadratic] * comb(size + 1, 2) if quadratic else [])
    solver = opinf.lstsq.TikhonovSolver(np.array(weights))
    if time == "continuous":
        model = opinf.models.ContinuousModel(operators, solver=solver).fit(space.states.T, space.rates.T)
        return partial(space.predict, lambda z: model.rhs(0, z))
    before, after = _pairs(space.paths)
    model = opinf.models.DiscreteModel(operators, solver=solver).fit(before.T, after.T)

    def predict(x0, times):
        if not np.allclose(np.diff(times), space.step):
            raise ValueError("A discrete model needs test runs with the step of the training runs.")
        return space.decode(model.predict(space.encode(x0), len(times)).T)

    return predict


def opinf_settings(size):
    quadratic = (None, 1e-7, 1e-5, 1e-4, 1e-3, 1e-2, 1, 100) if comb(size + 2, 2) <= _MOST_TERMS else (None,)
    return _grid(time=("continuous", "discrete"), linear=(1e-7, 1e-4, 1e-1), quadratic=quadratic)


def fit_pysindy(train, size, degree, threshold, ridge):
    import pysindy

    space = _Reduced(train, size)
    library = pysindy.PolynomialLibrary(degree)
    model = pysindy.SINDy(pysindy.STLSQ(threshold, ridge, unbias=False), library)
    model.fit(space.states, t=1.0, x_dot=space.rates)
    coefficients, powers = np.asarray(model.coefficients()), np.asarray(model.feature_library.powers_)
    return partial(space.predict, lambda z: coefficients @ (z**powers).prod(axis=1))


def pysindy_settings(size):
    degrees = [degree for degree in (1, 2, 3, 5, 7) if comb(size + degree, degree) <= _MOST_TERMS]
    return _grid(degree=degrees, threshold=(0, 1e-3), ridge=(1e-10, 1e-5, 1e-1))


def fit_pydmd(train, size, variant, centred):
    """Exact DMD, or optimised DMD with free or stable eigenvalues, which takes only one run."""
    import pydmd

    runs, times = [run.flat() for run in train], train[0].times
    mean = np.concatenate(runs).mean(axis=0) * centred
    if variant == "exact" or len(runs) > 1:
        before, after = _pairs([run - mean for run in runs])
        model = pydmd.DMD(svd_rank=size).fit(before.T, after.T)
        rates = np.log(model.eigs.astype(complex)) / (times[1] - times[0])
    else:
        model = pydmd.BOPDMD(svd_rank=size, eig_constraints={"stable"} if variant == "stable" else None)
        model.fit((runs[0] - mean).T, times)
        rates = model.eigs
    modes, inverse = model.modes, np.linalg.pinv(model.modes)

    def predict(x0, times):
        return mean + (np.exp(np.outer(times - times[0], rates)) * (inverse @ (x0 - mean)) @ modes.T).real

    return predict


def pydmd_settings(size):
    variants = ("exact", "optimised", "stable") if size <= 16 else ("exact",)
    return _grid(variant=variants, centred=(False, True))


RIVALS = {
    "opinf": (fit_opinf, opinf_settings),
    "PySINDy": (fit_pysindy, pysindy_settings),
    "PyDMD": (fit_pydmd, pydmd_settings),
}


def tune(name, case, size):
    """The lowest test error at this size, and its setting."""
    fit, settings = RIVALS[name]
    warnings.simplefilter("ignore")

    def error(setting):
        try:
            return case.error(fit(case.train, size, **setting))
        except np.linalg.LinAlgError:
            return np.inf

    with threadpool_limits(1):  # more threads only slow matrices this small
        return min(((error(setting), setting) for setting in settings(size)), key=lambda pair: pair[0])


def _grid(**choices):
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def _pairs(runs):
    """The rows that have a successor, and those successors."""
    return np.concatenate([run[:-1] for run in runs]), np.concatenate([run[1:] for run in runs])


class _Reduced:
    """Centred POD coordinates, all scaled alike to a mean square of 1, with their time derivatives."""

    def __init__(self, train, size):
        import opinf

        runs = [run.flat() for run in train]
        self._mean = np.concatenate(runs).mean(axis=0)
        centred = np.concatenate(runs) - self._mean
        self._scale = np.linalg.norm(centred) / np.sqrt(len(centred))
        self._basis = opinf.basis.PODBasis(num_vectors=size).fit(centred.T).entries
        self.paths, self.step = [self.encode(run) for run in runs], train[0].times[1] - train[0].times[0]
        self.states = np.concatenate(self.paths)
        self.rates = np.concatenate([opinf.ddt.ddt_uniform(path.T, self.step, 6).T for path in self.paths])

    def encode(self, states):
        return (states - self._mean) @ self._basis / self._scale

    def decode(self, path):
        return self._mean + self._scale * path @ self._basis.T

    def predict(self, rate, x0, times):
        from scipy.integrate import solve_ivp

        evaluations = count()

        def guarded(_, z):
            if next(evaluations) > _MOST_EVALUATIONS or not z @ z < 1e4:
                raise OverflowError
            return rate(z)

        path = solve_ivp(guarded, times[[0, -1]], self.encode(x0), "LSODA", times, rtol=1e-8, atol=1e-10)
        if not path.success:
            raise OverflowError
        return self.decode(path.y.T)

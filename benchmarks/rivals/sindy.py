"""PySINDy: thresholded least squares on polynomials, fitted to derivatives, in weak form, or as a map."""

from math import comb

import numpy as np
from scipy.signal import fftconvolve

from benchmarks.rivals.inference import MOST_TERMS
from benchmarks.rivals.models import Polynomial, factors
from benchmarks.rivals.space import delay_choices

MOST_COEFFICIENTS = 5000  # its equations are thresholded one by one
WEAK_WIDTHS = {"weak over 17 rows": 17, "weak over 41 rows": 41}


def choices(problem):
    is_forced = problem.train[0].inputs is not None or problem.train[0].parameters is not None
    return {
        "form": ("continuous", "discrete", *WEAK_WIDTHS),
        "delays": delay_choices(problem),
        "degree": (1, 2, 3, 4, 5, 7, 9),
        "input_degree": (0, 1, 3, 5, 9) if is_forced else (0,),
        "normalised": (False, True),
        "threshold": (0, 1e-5, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3),
        "ridge": (0, 1e-14, 1e-12, 1e-10, 1e-8, 1e-6, 1e-4, 1e-2),
    }


def suits(space, form, delays, degree, input_degree, **_):
    states, forcing = space.size * delays, space.forcing_size(delays, form == "discrete")
    terms = comb(states + (0 if input_degree else forcing) + degree, degree) + forcing * input_degree
    return terms <= min(MOST_TERMS, MOST_COEFFICIENTS / space.size) and (delays == 1 or form == "discrete")


def fit(space, form, delays, degree, input_degree, normalised, threshold, ridge):
    import pysindy

    is_map = form == "discrete"
    powers = _library(space.size * delays, space.forcing_size(delays, is_map), degree, input_degree)
    terms, targets = _regression(space, form, delays, factors(powers))
    # A triangular factor poses the same least squares in fewer rows. One scale lets one threshold serve.
    reduced = np.linalg.qr(np.hstack([terms, targets]), "r")[: len(powers)] / np.sqrt(len(terms))
    scale = np.sqrt(np.mean(targets**2, axis=0))
    optimiser = pysindy.STLSQ(threshold, ridge, max_iter=10, normalize_columns=normalised, unbias=not ridge)
    optimiser.fit(reduced[:, : len(powers)], reduced[:, len(powers) :] / scale)
    coefficients = np.asarray(optimiser.coef_) * scale[:, None]
    if is_map:  # it was fitted to the increments, which are the sparser
        coefficients += (powers.sum(axis=1) == 1) * powers[:, : space.size].T
    return Polynomial(space, powers, coefficients, delays * is_map)


def _library(states, forcing, degree, input_degree):
    """Exponents: of all variables together, or with `input_degree` of the states and of each input apart."""
    import pysindy

    def exponents(count, *settings):
        return np.asarray(pysindy.PolynomialLibrary(*settings).fit(np.ones((1, count))).powers_)

    if not input_degree:
        return exponents(states + forcing, degree)
    apart = exponents(forcing, input_degree, False)[1:]
    return np.vstack(
        [np.pad(exponents(states, degree), [(0, 0), (0, forcing)]), np.pad(apart, [(0, 0), (states, 0)])]
    )


def _regression(space, form, delays, indices):
    def terms(states, forcing):
        variables = np.vstack([states.T, forcing.T, np.ones(len(states))])
        return variables[indices].prod(axis=1).T

    if form == "discrete":
        before, after, forcing = space.steps(delays)
        return terms(before, forcing), (after - before)[:, : space.size]
    runs = [terms(path, drive) for path, drive in zip(space.paths, space.drives, strict=True)]
    if form == "continuous":
        return np.concatenate(runs), np.concatenate(space.rates)
    # The test functions of PySINDy's WeakPDELibrary, but centred on every row and not on a random few.
    s, spacing = np.linspace(-1, 1, WEAK_WIDTHS[form], retstep=True)
    bump, slope = (1 - s**2) ** 6, -12 * s * (1 - s**2) ** 5 * spacing

    def against(test, runs):
        return np.concatenate([fftconvolve(run, test[:, None] / bump.sum(), "valid", 0) for run in runs])

    return against(bump, runs), against(slope, space.paths)

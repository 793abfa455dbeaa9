"""The rivals' models, run by compiled loops, as the libraries' own simulators are too slow to sweep with."""

from dataclasses import dataclass

import numba
import numpy as np
from scipy.integrate import odeint
from scipy.interpolate import CubicSpline

from benchmarks.rivals.space import Space, delayed

ESCAPED = 1e3  # in coordinates of order 1


class Polynomial:
    """The rate per row, or with `delays` the next state, as a polynomial in the states and their forcing."""

    def __init__(self, space: Space, powers, coefficients, delays=None):
        used = coefficients.any(axis=0)
        self._law = factors(powers)[used], np.ascontiguousarray(coefficients[:, used])
        self._space, self._delays, self.size = space, delays, space.size * (delays or 1)

    def run(self, past, drive):
        if self._delays:
            forcing = self._space.forcing(drive[len(past) - self._delays :], self._delays)
            return _iterate(*self._law, delayed(past, self._delays)[-1].copy(), forcing)
        rows = np.arange(len(drive), dtype=float)
        spline = CubicSpline(rows, drive).c if drive.size else np.empty((4, len(rows) - 1, 0))
        path, report = odeint(
            _rate,
            past[-1],
            rows[len(past) - 1 :],
            (*self._law, spline),
            rtol=1e-10,
            atol=1e-12,
            full_output=True,
        )
        if "successful" not in report["message"]:
            raise OverflowError
        return path[1:]


@dataclass(frozen=True)
class Linear:
    """x' = A x + B u and y = C x."""

    A: np.ndarray
    B: np.ndarray
    C: np.ndarray

    def outputs(self, start, forcing):
        """After each step."""
        pushes = (forcing @ self.B.T).astype(self.A.dtype)
        return (_recur(np.ascontiguousarray(self.A), start.astype(self.A.dtype), pushes) @ self.C.T).real


def factors(powers):
    """For each monomial, the indices of its factors, padded with -1."""
    degrees = powers.sum(axis=1)
    indices = np.full((len(powers), degrees.max()), -1)
    for row, degree, each in zip(indices, degrees, powers, strict=True):
        row[:degree] = np.repeat(np.arange(len(each)), each)
    return indices


@numba.njit(cache=True)
def _evaluate(indices, coefficients, state, forcing):
    if not np.abs(state).max() < ESCAPED:
        raise OverflowError
    variables, terms = np.concatenate((state, forcing)), np.ones(len(indices))
    for term, row in enumerate(indices):
        for index in row:
            if index < 0:
                break
            terms[term] *= variables[index]
    return coefficients @ terms


@numba.njit(cache=True)
def _rate(state, time, indices, coefficients, spline):
    row = min(int(time), spline.shape[1] - 1)
    forcing = np.zeros(spline.shape[2])
    for power in range(4):
        for channel in range(len(forcing)):
            forcing[channel] = forcing[channel] * (time - row) + spline[power, row, channel]
    return _evaluate(indices, coefficients, state, forcing)


@numba.njit(cache=True)
def _iterate(indices, coefficients, state, forcing):
    size = len(coefficients)
    path = np.empty((len(forcing), size))
    for row in range(len(path)):
        path[row] = _evaluate(indices, coefficients, state, forcing[row])
        state = np.concatenate((path[row], state[:-size]))
    return path


@numba.njit(cache=True)
def _recur(matrix, state, pushes):
    path = np.empty(pushes.shape, pushes.dtype)
    for row in range(len(path)):
        state = matrix @ state + pushes[row]
        path[row] = state
    return path

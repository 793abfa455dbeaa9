"""Fields on grids."""

import numpy as np
from scipy.integrate import solve_ivp

import quadlift as ql
from benchmarks.problems.problem import Problem, solve, split


def _continued(states, step, trained):
    """One run, whose first `trained` rows are trained on and whose rest is forecast."""
    run = ql.Dataset(states, step * np.arange(len(states)))[0]
    return Problem(ql.Dataset.of([run[:trained]]), ql.Dataset.of([run[trained - 1 :]]), is_field=True)


def _spectral(linear, nonlinear, start, step, substeps, rows):
    """Fourier coefficients with the rate linear * c + nonlinear(c), by integrating-factor Runge-Kutta."""
    h, c, path = step / substeps, start, [start]
    half = np.exp(linear * h / 2)
    for _ in range(rows - 1):
        for _ in range(substeps):
            k1 = nonlinear(c)
            k2 = nonlinear(half * (c + h / 2 * k1))
            k3 = nonlinear(half * c + h / 2 * k2)
            k4 = nonlinear(half * (half * c + h * k3))
            c = half * (half * (c + h / 6 * k1) + h / 3 * (k2 + k3)) + h / 6 * k4
        path.append(c)
    return np.array(path)


def beam():
    """An exactly linear field (five modes of a beam, 2 × 100 cells)"""
    order, x = np.arange(1, 6), np.linspace(0, 1, 100)
    poles = order**2 * (-0.01 + 1j)
    modes = np.exp(np.outer(0.03 * np.arange(800), poles)) * np.sin(0.3 * np.pi * order) / order**2
    shapes = np.sin(np.pi * np.outer(order, x))
    return _continued(np.stack([modes.imag @ shapes, (poles * modes).imag @ shapes], axis=1), 0.03, 400)


def phases():
    """A field from new starts (Allen-Cahn, 100 cells)"""
    x, width = np.linspace(0, 1, 102, retstep=True)

    def rate(_, u):
        return 0.01 * np.diff(u, 2, prepend=0, append=0) / width**2 + u - u**3

    times = 0.05 * np.arange(100)
    weights = np.random.default_rng(1).uniform(-0.4, 0.4, (20, 3))
    starts = weights @ np.sin(np.pi * np.outer([1, 2, 3], x[1:-1]))
    return split([solve(rate, start, times, 1e-10) for start in starts], times, 4, is_field=True)


def nerve():
    """A sharp pulse that laps a ring (Barkley, 2 × 200 cells)"""
    x, width = np.linspace(0, 50, 200, endpoint=False, retstep=True)

    def rate(_, state):
        u, v = state.reshape(2, -1)
        spread = np.diff(u, 2, prepend=u[-1], append=u[0]) / width**2
        return np.concatenate([spread + 25 * u * (1 - u) * (u - (v + 0.02) / 0.75), u - v])

    start = np.concatenate([abs(x - 12) < 2, abs(x - 7) < 3]).astype(float)
    times = 30 + 0.17 * np.arange(500)
    states = solve_ivp(rate, (0, times[-1]), start, t_eval=times, rtol=1e-8, atol=1e-10).y.T
    return _continued(states.reshape(-1, 2, len(x)), 0.17, 300)


def vortices():
    """A 2D flow at a new viscosity (two vortices merge, 64 × 64 cells)"""
    x = np.linspace(-np.pi, np.pi, 64, endpoint=False)
    ky, kx = np.fft.fftfreq(64, 1 / 64)[:, None], np.arange(33)
    squared = kx**2 + ky**2
    inverse = 1 / np.maximum(squared, 1)
    derivatives = 1j * np.stack(np.broadcast_arrays(ky * inverse, -kx * inverse, kx, ky))

    def advection(vorticity):
        u, v, along_x, along_y = np.fft.irfft2(derivatives * vorticity)
        return -np.fft.rfft2(u * along_x + v * along_y) * (squared < 21**2)

    start = np.fft.rfft2(np.exp(-np.pi * ((abs(x) - np.pi / 4) ** 2 + x[:, None] ** 2)))
    viscosities = [0.002, 0.003, 0.004, 0.005, 0.006, 0.0025, 0.0045]
    runs = [np.fft.irfft2(_spectral(-nu * squared, advection, start, 0.25, 2, 120)) for nu in viscosities]
    return split(runs, 0.25 * np.arange(120), 2, viscosities, is_field=True)


def flame():
    """A chaotic field (Kuramoto-Sivashinsky, 64 cells, two Lyapunov times)"""
    k, x = 2 * np.pi / 22 * np.arange(33), np.linspace(0, 2 * np.pi, 64, endpoint=False)

    def steepening(c):
        return -0.5j * k * np.fft.rfft(np.fft.irfft(c) ** 2)

    start = np.fft.rfft(np.cos(x) + np.sin(2 * x + 1))
    path = np.fft.irfft(_spectral(k**2 - k**4, steepening, start, 0.25, 5, 17 * 160))
    return split(np.split(path, 17)[1:], 0.25 * np.arange(160), 4, is_field=True)

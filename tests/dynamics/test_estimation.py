import numpy as np
from simulated import van_der_pol

from quadlift.dynamics.estimation import fit_starts

TIMES = np.linspace(0, 2, 12)


def test_linear_windows_get_their_least_squares_starts():
    design, measured = np.c_[np.cos(TIMES), np.sin(TIMES)], np.random.default_rng(0).normal(size=(3, 12))
    found = fit_starts(
        lambda starts: (starts @ design.T - measured).reshape(-1, 1), np.zeros((3, 2)), 12 * np.arange(3), 4
    )
    np.testing.assert_allclose(found, np.linalg.lstsq(design, measured.T)[0].T, atol=1e-8)


def test_a_hidden_velocity_is_found_though_another_window_has_blown_up():
    positions = van_der_pol(TIMES, (1.5, -0.8))[:, :1]

    def residuals(starts):
        return np.vstack([np.full((12, 1), np.nan), van_der_pol(TIMES, starts[1])[:, :1] - positions])

    found = fit_starts(residuals, np.array([[9.0, 9.0], [1.4, 0.0]]), np.array([0, 12]), 10)
    np.testing.assert_allclose(found, [[9, 9], [1.5, -0.8]], atol=1e-5)

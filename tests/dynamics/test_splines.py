import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from quadlift.dynamics.signal import interpolate, spline


def fine(times):
    return np.linspace(times[0], times[-1], 2001)


@pytest.mark.parametrize("rows", [2, 3, 4, 5, 40])
def test_the_spline_is_scipys(rows):
    random = np.random.default_rng(rows)
    times, values = random.uniform(0.01, 1, rows).cumsum(), random.normal(size=(rows, 2))
    expected = CubicSpline(times, values)(fine(times))
    np.testing.assert_allclose(spline(times, values)(fine(times)), expected, atol=1e-10)


@pytest.mark.parametrize("per_cycle", [2.5, 3, 4, 6, 7.3, 50])
def test_even_samples_of_a_wave_keep_the_plain_spline(per_cycle):
    times = 0.1 * np.arange(120)
    values = np.cos(2 * np.pi * times[:, None] / (0.1 * per_cycle) + [0, np.pi / 2, 1, 2]).round(6)
    np.testing.assert_array_equal(interpolate(times, values).pieces, spline(times, values).pieces)


@pytest.mark.parametrize("seed", range(10))
def test_random_samples_of_a_smooth_signal_keep_the_plain_spline(seed):
    times = np.sort(np.random.default_rng(seed).uniform(0, 60, 400))
    values = (np.sin(times) + 0.5 * np.cos(1.7 * times))[:, None]
    expected = spline(times, values)(fine(times))
    np.testing.assert_allclose(interpolate(times, values)(fine(times)), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("times", "values"),
    [
        ([0, 10, 10.5, 30], [0, 0, 0.2, 0.2]),
        ([0, 10, 20, 30], [0, 0, 1, 1]),
        ([0, 1, 30], [0, 1, 1]),
        ([0, 1, 30], [0, 1, 1.1]),
        ([0, 10, 10.5, 11, 30], [0, 0, 0.9, 1, 1]),
        ([0, 10, 10.1, 20, 20.1, 30], [0, 0.1, 1, 0.9, 0.4, 0.5]),
        (range(12), [0, 0, 0, 1, 1, 0, 0, 0, 0.9, 1, 1, 1]),
    ],
)
def test_set_points_stay_between_their_samples(times, values):
    times, values = np.array(times, float), np.array(values, float)
    smooth = np.sin(times / 20)
    found = interpolate(times, np.c_[values, smooth])(fine(times))
    row = np.minimum(times.searchsorted(fine(times), "right"), len(times) - 1)
    low, high = np.sort([values[row - 1], values[row]], axis=0)
    assert (found[:, 0] >= low - 1e-12).all() and (found[:, 0] <= high + 1e-12).all()
    np.testing.assert_allclose(found[:, 1], CubicSpline(times, smooth)(fine(times)), atol=1e-10)


def test_a_wave_after_a_rest_keeps_its_corner():
    times = np.linspace(-5, 10, 151)
    found = interpolate(times, np.sin(np.maximum(times, 0))[:, None])(fine(times))[:, 0]
    np.testing.assert_allclose(found, np.sin(np.maximum(fine(times), 0)), atol=1e-5)

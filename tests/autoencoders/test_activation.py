import numpy as np

from quadlift.autoencoders.activation import apply_tanh


def test_the_quick_tanh_is_numpys_to_rounding():
    values = np.r_[np.linspace(-30, 30, 10_001), 1e-300, -1e-8, 1e300, -np.inf, np.nan]
    expected = np.tanh(values)
    apply_tanh(values)
    np.testing.assert_allclose(values, expected, rtol=2e-15)

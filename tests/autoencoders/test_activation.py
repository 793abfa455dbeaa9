import numpy as np

from quadlift.autoencoders.activation import apply_silu, apply_tanh


def test_the_quick_tanh_is_numpys_to_rounding():
    values = np.r_[np.linspace(-30, 30, 10_001), 1e-300, -1e-8, 1e300, -np.inf, np.nan]
    expected = np.tanh(values)
    apply_tanh(values)
    np.testing.assert_allclose(values, expected, rtol=2e-15)


def test_the_quick_silu_is_right_to_single_precision():
    rows, bias = np.linspace(-30, 30, 9900, dtype=np.float32).reshape(-1, 33), np.ones(33, np.float32)
    x = rows.astype(float) + 1
    apply_silu(rows, bias)
    np.testing.assert_allclose(rows, x * (1 + np.tanh(x)), rtol=5e-7, atol=2e-6)

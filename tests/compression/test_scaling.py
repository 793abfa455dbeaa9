import numpy as np
import pytest

from quadlift.compression import compress, measure_scaling
from quadlift.data import Dataset
from quadlift.errors import DataError
from quadlift.work import Work

T = np.linspace(0, 1, 100)[:, None]
X = np.linspace(0, 1, 240)
NOISE = np.random.default_rng(0).normal(size=(100, 240))
WAVE = np.sin(7 * X - 9 * T)
WALLED = np.sin(np.pi * X) * np.cos(9 * T) + 0.3 * np.sin(2 * np.pi * X) * np.sin(9 * T)
PULSE = np.exp(-(((X - 0.3 - 0.2 * T) / 0.04) ** 2))
CIRCLE = np.hstack([np.sin(9 * T), np.cos(9 * T)])


def scaled(states):
    data = Dataset(states, T)
    with Work(checkpoint=False) as work:
        scaling = measure_scaling(data, work)
    flat = data[0].flat()
    np.testing.assert_allclose(scaling.undo(scaling.apply(flat)), flat, atol=1e-12 * abs(flat).max())
    return scaling.apply(flat), scaling.scale


def test_named_fields_are_scaled_on_their_own():
    values, _ = scaled({"a": 1e-12 * WAVE, "b": 1e7 + PULSE, "c": (1 + 3j) * WALLED})
    for part in np.split(values, [240, 480], axis=1):
        assert (part**2).mean() == pytest.approx(1)
        np.testing.assert_allclose(part.mean(axis=0), 0, atol=1e-6)


def test_a_few_channels_are_scaled_to_equal_size():
    values, scale = scaled(np.sin(9 * T) * [1000, 600, 1, 1e-15, 0] + [0, 0, 0, 0, 5])
    np.testing.assert_allclose(values.std(axis=0) / values[:, 0].std(), [1, 1, 1, 1, 0])
    assert scale[1] / scale[0] == pytest.approx(0.6)


@pytest.mark.parametrize("jitter", [1e7 + 1e-9 * NOISE[:, :1], 1e-17 * NOISE[:, :1], np.zeros((100, 1))])
@pytest.mark.parametrize("named", [False, True])
def test_rounding_jitter_is_constant(jitter, named):
    states = {"a": CIRCLE, "b": jitter} if named else np.hstack([CIRCLE, jitter])
    assert abs(scaled(states)[0][:, 2]).max() < 1e-7
    with Work(checkpoint=False) as work:
        assert len(compress(Dataset(states, T), work).modes) == 2


def test_jitter_does_not_drown_a_tiny_signal():
    values, _ = scaled(np.hstack([1e-12 * CIRCLE, 1e7 + 1e-9 * NOISE[:, :1]]))
    assert abs(values[:, 2]).max() < 1e-7 < 1 < values[:, 0].std()


def test_states_that_never_change_are_refused():
    with pytest.raises(DataError, match="never change"):
        scaled(np.ones((100, 3)))


@pytest.mark.parametrize(
    "variables",
    [
        (100 * WAVE, 1e5 * WAVE**2, 0.01 * WAVE),
        (WALLED, 1e3 * WALLED),
        (300 * WALLED, WAVE),
        (PULSE, 1e-4 * PULSE),
    ],
)
@pytest.mark.parametrize(("axis", "is_flat"), [(1, True), (1, False), (2, True), (2, False)])
def test_stacked_and_interleaved_variables_are_scaled_as_if_named(variables, axis, is_flat):
    states = np.stack(variables, axis)
    values, _ = scaled(states.reshape(100, -1) if is_flat else states)
    for part in np.moveaxis(values.reshape(states.shape), axis, 0):
        assert (part**2).mean() == pytest.approx(1, rel=0.02)


def test_blocks_may_differ_in_length():
    values, _ = scaled(np.hstack([WAVE, 1e3 * WAVE[:, :71]]))
    assert [(part**2).mean() for part in np.split(values, [240], axis=1)] == pytest.approx([1, 1])


@pytest.mark.parametrize(
    "states",
    [
        PULSE,
        PULSE + 1e-3 * NOISE,
        WALLED,
        np.tanh((X - 0.1 - 0.4 * T) / 0.005),
        (0.1 + 0.4 * T > X) + 1e-3 * WAVE,
        np.exp(-30 * X) * WAVE,
        np.exp(-8 * X) * np.sin(4 * np.pi * X) * np.cos(9 * T),
        WAVE[:, None, ::8] * np.exp(-20 * X[::20, None]),
        (WAVE[:, None, ::8] * PULSE[:, ::4, None]).reshape(100, -1),
        np.hstack([WAVE, 8 * WAVE]),
    ],
)
def test_one_field_keeps_one_scale(states):
    assert np.ptp(scaled(states)[1]) == 0

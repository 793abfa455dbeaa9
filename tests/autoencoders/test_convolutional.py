import numpy as np
import pytest
from scipy.signal import correlate

from quadlift.autoencoders.convolutional import Layers, arrange, decode_images, encode_images, halved
from quadlift.data import Dataset
from quadlift.errors import DataError

GRIDS = [(2,), (7,), (12,), (5, 8), (6, 3)]
NO_DRIVE = np.zeros((1, 0))


def unbiased(matrix):
    return np.pad(matrix, ((1, 0), (0, 0)))


def passing(size):
    """A dense head that changes nothing positive."""
    return unbiased(np.eye(size)), unbiased(np.eye(size))


def convolve(kernel, image):
    features = np.prod(halved(image.shape[:-1], 1)) * kernel.shape[1]
    return encode_images(Layers((unbiased(kernel),), passing(features)), image[None], NO_DRIVE)[0]


@pytest.mark.parametrize("grid", GRIDS)
def test_an_encoder_layer_is_a_stride_two_convolution(grid):
    random = np.random.default_rng(0)
    image, kernel = random.random(grid), random.random((5,) * len(grid))
    expected = correlate(image, kernel, "same")[(slice(None, None, 2),) * len(grid)]
    np.testing.assert_allclose(convolve(kernel.T.reshape(-1, 1), image[..., None]), expected.ravel())


@pytest.mark.parametrize("grid", GRIDS)
def test_a_decoder_layer_is_the_transposed_convolution(grid):
    random = np.random.default_rng(0)
    taps = (5,) * len(grid)
    image, kernel = random.random((*grid, 2)), random.random((3, *taps, 2))
    coarse = random.random(np.prod(halved(grid, 1)) * 3)
    layers = Layers((unbiased(kernel.reshape(3, -1)),), passing(len(coarse)))
    spread = decode_images(layers, coarse[None], NO_DRIVE, grid)[0]
    gathering = kernel.swapaxes(1, -2).reshape(3, -1).T
    assert np.vdot(spread, image) == pytest.approx(coarse @ convolve(gathering, image))


def test_fields_components_and_complex_parts_become_channels():
    random = np.random.default_rng(0)
    wave, velocity = random.random((8, 6, 7)) * (1 + 2j), random.random((8, 2, 6, 7))
    wave[:, 2, 3] = np.nan
    data = Dataset({"wave": wave, "v": velocity}, np.arange(8.0), coordinates=(np.arange(6), np.arange(7)))
    entry = arrange(data.layout)
    image = np.where(entry < 0, np.nan, data[0].flat(0)[0, entry])
    expected = np.stack([wave[0].real, 2 * wave[0].real, *velocity[0]], axis=-1)
    np.testing.assert_allclose(image, expected)


@pytest.mark.parametrize(
    ("shapes", "coordinates", "message"),
    [
        ({"u": (3, 4, 5)}, None, r"'u' has shape \(3, 4, 5\)"),
        ({"u": (20,)}, np.random.default_rng(0).random((20, 2)), "scattered points"),
        ({"u": (20,), "v": (21,)}, None, "one grid"),
    ],
)
def test_what_is_no_grid_is_refused(shapes, coordinates, message):
    states = {name: np.random.default_rng(0).random((8, *shape)) for name, shape in shapes.items()}
    with pytest.raises(DataError, match=message):
        arrange(Dataset(states, np.arange(8.0), coordinates=coordinates).layout)

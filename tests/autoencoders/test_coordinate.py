import jax.numpy as jnp
import numpy as np
import pytest

from quadlift import parts
from quadlift.autoencoders.coordinate import CoordinateDecoder, CoordinateNetwork, domains_of
from quadlift.compression import Scaling
from quadlift.data import Dataset
from quadlift.errors import OptionError

RANDOM = np.random.default_rng(0)
LATENT, DRIVE = RANDOM.normal(size=(5, 2)), RANDOM.normal(size=(5, 1))
X, Y = np.linspace(2, 5, 47), np.linspace(-1, 1, 23)
GRID = np.stack(np.meshgrid(X, Y, indexing="ij"), axis=-1)
ISLAND = np.hypot(GRID[..., 0] - 3.5, GRID[..., 1]) < 0.5


def snapshots(*shape):
    return np.random.default_rng(1).normal(size=(8, *shape))


def untrained(states, coordinates=None):
    """A decoder with random weights and units, and the layout that it serves."""
    layout = Dataset(states, np.arange(8.0), coordinates=coordinates).layout
    random = np.random.default_rng(2)
    domains = domains_of(layout.fields)
    channels, dimension = domains[-1][1].stop, max(domain.dimension for domain, _ in domains)
    shapes = (4, 8), (dimension, 8), (2, 9, 8), (9, channels)
    networks = tuple(
        CoordinateNetwork(*(random.normal(0, 0.3, shape).astype("f4") for shape in shapes)) for _ in range(2)
    )
    units = [Scaling(random.normal(size=n), random.uniform(1, 2, n)) for n in (layout.size, 3, channels)]
    return CoordinateDecoder(layout.fields, *units, networks), layout


def decoded(decoder, layout):
    return layout.unflatten(decoder.scaling.undo(decoder.decode(LATENT, DRIVE)))


def probed(decoder, positions):
    (values,) = decoder.decode_at(LATENT, DRIVE, positions).values()
    return values


def test_the_network_is_the_stated_function_on_numpy_and_on_jax():
    network = untrained(snapshots(47, 23))[0].networks[0]
    state, point = np.array([0.3, -1, 2]), np.array([0.5, -0.2])
    x = np.r_[1, state, point] @ np.vstack([network.state, network.position])
    for layer in (*network.hidden, network.output):
        x = np.r_[1, 2 * x / (1 + np.exp(-2 * x))] @ layer
    np.testing.assert_allclose(network(state, point), x, atol=1e-12)
    np.testing.assert_allclose(network(jnp.asarray(state), jnp.asarray(point)), x, atol=1e-5)


@pytest.mark.parametrize("count", [3, 1000])
def test_probes_at_the_cells_equal_the_decoded_state(count):
    decoder, layout = untrained(snapshots(47, 23), (X, Y))
    i, j = np.random.default_rng(3).integers((47, 23), size=(count, 2)).T
    np.testing.assert_allclose(probed(decoder, GRID[i, j]), decoded(decoder, layout)[:, i, j], atol=1e-5)


def test_a_state_does_not_depend_on_the_others_decoded_with_it():
    decoder, _ = untrained(snapshots(100))
    latent, drive = np.tile(LATENT, (5, 1)), np.tile(DRIVE, (5, 1))
    together = decoder.decode(latent, drive)
    assert together.dtype == np.float64
    np.testing.assert_allclose(together[-1:], decoder.decode(LATENT[-1:], DRIVE[-1:]), atol=1e-6)


def test_without_coordinates_the_positions_are_cell_indices():
    decoder, layout = untrained(snapshots(4, 5, 6))
    np.testing.assert_allclose(probed(decoder, [[3, 0, 4]])[:, 0], decoded(decoder, layout)[:, 3, 0, 4], 1e-4)


def test_complex_vectors_on_a_masked_grid_keep_their_form():
    states = snapshots(2, 47, 23) * (1 + 2j)
    states[..., ISLAND] = np.nan
    decoder, layout = untrained(states, GRID)
    expected = decoded(decoder, layout)[..., ~ISLAND].swapaxes(1, 2)
    np.testing.assert_allclose(probed(decoder, GRID[~ISLAND]), expected, atol=1e-5)


def test_positions_go_to_the_fields_of_their_dimension():
    decoder, layout = untrained(
        {"wall": snapshots(47), "flow": snapshots(47, 23)}, {"wall": X, "flow": (X, Y)}
    )
    assert list(decoder.decode_at(LATENT, DRIVE, [[3, 0]])) == ["flow"]
    np.testing.assert_allclose(probed(decoder, X[:, None]), decoded(decoder, layout)["wall"], atol=1e-5)


def test_a_graded_plane_mesh_serves_its_inside_and_refuses_the_rest():
    random = np.random.default_rng(4)
    nodes = np.c_[random.random((2000, 2)) ** 2, 0.1 + 1e-17 * random.normal(size=2000)]
    decoder, _ = untrained(snapshots(2000), nodes)
    assert np.isfinite(probed(decoder, np.c_[random.random((500, 2)), np.full(500, 0.1)])).all()
    with pytest.raises(OptionError, match="outside"):
        probed(decoder, [[0.5, 0.5, 0.4]])


def test_thin_cells_are_served_along_their_length():
    nodes = np.stack(np.meshgrid(np.linspace(0, 1, 300), np.arange(4.0)), axis=-1).reshape(-1, 2)
    assert probed(untrained(snapshots(1200), nodes)[0], [[0.5, 1.5]]).shape == (5, 1)


@pytest.mark.parametrize(
    ("masked", "positions", "message"),
    [
        (False, [[3, 0], [5.2, 0]], r"Position 1, \[5.2, 0.0\], lies outside"),
        (True, [[2.2, 0], [3.5, 0]], "Position 1.*masked"),
        (False, [[3, 0, 0]], r"\(points, 2\), but got \(1, 3\)"),
        (False, [3, 0], r"\(points, 2\), but got \(2,\)"),
        (False, np.zeros((0, 2)), r"got \(0, 2\)"),
        (False, [[3, np.nan]], "NaN"),
    ],
)
def test_positions_that_cannot_be_served_are_refused(masked, positions, message):
    decoder, _ = untrained(np.where(masked & ISLAND, np.nan, snapshots(47, 23)), (X, Y))
    with pytest.raises(OptionError, match=message):
        probed(decoder, positions)


def test_a_stored_decoder_gives_the_same_values():
    decoder, _ = untrained(snapshots(47), (X,))
    restored = parts.unpack(CoordinateDecoder, *parts.pack(decoder))
    np.testing.assert_array_equal(probed(restored, [2.5, 4.1]), probed(decoder, [2.5, 4.1]))

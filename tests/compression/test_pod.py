import dask.array as da
import h5py
import numpy as np
import pytest

from quadlift.compression import compress, measure_scaling, passes, pod, tiles
from quadlift.data import Dataset, Description
from quadlift.errors import DataError
from quadlift.work import Work


def compressed(states, **options):
    times = [np.arange(len(run)) for run in states] if isinstance(states, list) else np.arange(len(states))
    with Work(checkpoint=False) as work:
        return compress(Dataset(states, times, **options), work)


def with_spectrum(rows, cells, values, seed=0):
    """Centred, smooth in time, and with exactly these singular values."""
    in_time = np.cos(np.pi * np.outer(np.arange(rows) + 0.5, 1 + np.arange(len(values))) / rows)
    in_space = np.linalg.qr(np.random.default_rng(seed).normal(size=(cells, len(values)))).Q
    return (in_time * np.sqrt(2 / rows) * values) @ in_space.T


def assert_consistent(result, data):
    np.testing.assert_allclose(result.modes @ result.modes.T, np.eye(len(result.modes)), atol=1e-9)
    for run, coefficients, lost in zip(data, result.coefficients, result.lost, strict=True):
        scaled = result.scaling.apply(run.flat())
        np.testing.assert_allclose(coefficients, scaled @ result.modes.T, atol=1e-9)
        residual = ((scaled - coefficients @ result.modes) ** 2).sum(axis=1)
        np.testing.assert_allclose(lost, residual, atol=1e-12 * scaled.shape[1], rtol=1e-6)


@pytest.fixture(autouse=True, params=["ordinary", "vast"])
def either_kind_of_pass(request, monkeypatch):
    if request.param == "vast":
        monkeypatch.setattr(passes, "_VAST", 0)


@pytest.fixture
def small_tiles(monkeypatch):
    for name, value in [("TILE_CELLS", 3000), ("_TILE_ROWS", 16), ("_BLOCK_CELLS", 1024)]:
        monkeypatch.setattr(tiles, name, value)


@pytest.mark.parametrize("shape", [(60, 900), (900, 60), (300, 700), (700, 300)])
@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-12, 0), (1e5, 1e7)])
def test_a_known_spectrum_is_found_and_cut_at_its_tail(shape, unit, offset):
    values = 0.3 ** np.arange(30)
    states = unit * with_spectrum(*shape, values) + offset
    result = compressed(states)
    assert len(result.modes) in (17, 18, 19) and result.noise == 0  # 0.3**17 is 1.3e-9, right at the cut
    found = result.singular_values[:14] * result.scaling.scale[0] / unit
    np.testing.assert_allclose(found, values[:14], rtol=1e-4)
    assert_consistent(result, Dataset(states, np.arange(len(states))))


def test_a_quick_transient_costs_no_further_passes_and_no_modes(monkeypatch):
    monkeypatch.setattr(pod, "_refined_span", None)
    states = np.exp(-np.outer(np.arange(900), np.arange(1, 301) ** 2 / 400))
    result = compressed(states @ np.linalg.qr(np.random.default_rng(0).normal(size=(300, 300))).Q)
    expected = np.linalg.svd(states - states.mean(axis=0), compute_uv=False)[:20]
    np.testing.assert_allclose(result.singular_values[:20] * result.scaling.scale[0], expected, rtol=1e-4)


def test_a_slow_spectrum_is_refined_to_nearly_the_best_modes():
    values = 1 / np.arange(1, 351)
    result = compressed(with_spectrum(400, 500, values))
    assert (len(result.modes), result.noise) == (128, 0)
    assert result.lost[0].sum() * result.scaling.scale[0] ** 2 < 1.25 * (values[128:] ** 2).sum()


@pytest.mark.parametrize("unit", [1, 1e-25, 1e25])
@pytest.mark.parametrize("shape", [(100, 500), (400, 500)])
def test_float32_is_kept_to_its_rounding_level(shape, unit):
    states = (unit * (1 + 300 * with_spectrum(*shape, 0.5 ** np.arange(6)))).astype(np.float32)
    result = compressed(states)
    assert 6 <= len(result.modes) <= 8
    assert result.noise == 0
    assert np.sqrt(result.lost[0].mean() / shape[1]) < 5e-7
    assert_consistent(result, Dataset(states, np.arange(len(states))))


@pytest.mark.parametrize("shape", [(50, 3000), (900, 40), (200, 200), (600, 1500)])
@pytest.mark.parametrize("level", [0.1, 1e-4])
def test_white_noise_is_measured_and_cut(shape, level):
    clean = with_spectrum(*shape, np.array([1, 0.7, 0.4]))
    noise = level * clean.std()
    result = compressed(clean + noise * np.random.default_rng(1).normal(size=shape))
    assert len(result.modes) == 3
    assert result.noise * result.scaling.scale[0] == pytest.approx(noise, rel=0.03)


@pytest.mark.parametrize(("rows", "cells"), [(50, 3000), (200, 200), (600, 100), (400, 500)])
def test_transport_is_not_noise(rows, cells):
    x, t = np.linspace(0, 1, cells), np.linspace(0, 1, rows)[:, None]
    for states in (x < t, (x - 3.3 * t) % 1 < 0.2, np.exp(-(((x - t) / 0.01) ** 2))):
        assert compressed(states).noise == 0


def test_few_channels_report_no_noise():
    result = compressed(np.random.default_rng(0).normal(size=(500, 8)) + np.arange(500)[:, None])
    assert (len(result.modes), result.noise) == (8, 0)


@pytest.mark.parametrize("chunks", [(1, -1, -1), (-1, 1, 1), (70, 7, 5)])
def test_tiles_do_not_change_the_result(chunks, request):
    whole = with_spectrum(300, 600, 0.5 ** np.arange(8)).reshape(300, 30, 20)
    whole[:, :3] = whole[:, 9, 4] = np.nan
    fields = {"wave": whole + 1j * whole[::-1], "heat": 1e4 * whole[:, 5] ** 2, "gauge": whole[:, 7, 7]}
    runs = [{name: values[rows] for name, values in fields.items()} for rows in np.s_[:130, 130:]]
    times = [np.arange(130), np.arange(170)]
    with Work(checkpoint=False) as work:
        expected = compress(Dataset(runs, times), work)
        request.getfixturevalue("small_tiles")
        data = Dataset([run | {"wave": Chunked(run["wave"], chunks)} for run in runs], times)
        result = compress(data, work)
        np.testing.assert_allclose(measure_scaling(data, work).scale, expected.scaling.scale, rtol=1e-12)
    np.testing.assert_allclose(result.modes[:8], expected.modes[:8], atol=1e-9)
    assert_consistent(result, data)


class Chunked:
    """A store that counts what is read from it, and can fail part-way."""

    def __init__(self, values, chunks=(1, -1), fail_after=np.inf):
        self.values, self.shape, self.dtype = values, values.shape, values.dtype
        self.chunks = tuple(n if size < 0 else size for size, n in zip(chunks, self.shape, strict=True))
        self.reads, self.fail_after = [], fail_after

    def __getitem__(self, key):
        if self.passes > self.fail_after:
            raise KeyboardInterrupt
        self.reads.append(self.values[key].size)
        return self.values[key]

    @property
    def passes(self):
        return sum(self.reads) / self.values.size


LOW_RANK = with_spectrum(300, 400, 0.5 ** np.arange(5))


def test_low_rank_data_is_read_twice_in_small_pieces(small_tiles):
    store = Chunked(LOW_RANK, (10, 50))
    with Work(checkpoint=False) as work:
        compress(Dataset(store, np.arange(300)), work)
    assert 2 <= store.passes < 2.05
    assert max(store.reads) <= 3000


def test_a_stray_value_in_lazy_data_is_named(small_tiles):
    bad = LOW_RANK.copy()
    bad[201, 333] = np.inf
    with pytest.raises(DataError, match="run 1, row 201 holds infinity at cell 333"):
        compressed([da.from_array(LOW_RANK, 100), da.from_array(bad, 100)])


def test_memory_bounds_the_number_of_modes(monkeypatch):
    monkeypatch.setattr(pod, "BASIS_BYTES", 8 * 400 * 40)
    states = with_spectrum(300, 400, 0.95 ** np.arange(200))
    result = compressed(states)
    assert 32 <= len(result.modes) <= 40
    assert_consistent(result, Dataset(states, np.arange(300)))


def test_the_key_follows_the_contents():
    changed = LOW_RANK.copy()
    changed[17, 5] += 1e-9
    keys = [compressed(x).key for x in (LOW_RANK, LOW_RANK.copy(), changed)]
    assert keys[0] == keys[1] != keys[2]
    assert compressed(LOW_RANK, parameters=1).key != compressed(LOW_RANK, parameters=2).key


def interrupted(data, folder):
    with pytest.raises(KeyboardInterrupt), Work(checkpoint=folder) as work:
        compress(data, work)
        raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("sources", "fail_after", "passes_left"), [(("a",), 1.3, 1), (("a",), 9, 0), ((), 9, 1)]
)
def test_finished_passes_are_not_repeated(tmp_path, small_tiles, sources, fail_after, passes_left):
    def dataset(store):
        return Dataset(store, np.arange(300), description=Description(sources=sources))

    interrupted(dataset(Chunked(LOW_RANK, (10, 50), fail_after)), tmp_path)
    store = Chunked(LOW_RANK, (10, 50))
    with Work(checkpoint=tmp_path) as work:
        resumed = compress(dataset(store), work)
    assert round(store.passes) == passes_left
    assert not list(tmp_path.iterdir())
    with Work(checkpoint=False) as work:
        assert resumed.key == compress(dataset(store), work).key


@pytest.mark.parametrize("wrap", [lambda stored: stored, lambda stored: da.from_array(stored, name="same")])
def test_edited_data_does_not_resume(tmp_path, wrap):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["x"] = LOW_RANK
    with h5py.File(tmp_path / "x.h5") as file:
        interrupted(Dataset(wrap(file["x"]), np.arange(300)), tmp_path / "kept")
    assert list((tmp_path / "kept").iterdir())
    with h5py.File(tmp_path / "x.h5", "r+") as file:
        file["x"][77, 5] = 1.0
    with h5py.File(tmp_path / "x.h5") as file, Work(checkpoint=tmp_path / "kept") as work:
        data = Dataset(wrap(file["x"]), np.arange(300))
        assert_consistent(compress(data, work), data)


@pytest.mark.parametrize("shape", [(8, 300), (300, 8)])
def test_the_same_rows_in_another_order_do_not_resume(tmp_path, shape):
    states = np.random.default_rng(0).integers(9, size=shape)
    swapped = states[[0, 2, 1, *range(3, len(states))]]
    interrupted(Dataset(Chunked(states), np.arange(len(states))), tmp_path)
    with Work(checkpoint=tmp_path) as work:
        data = Dataset(Chunked(swapped), np.arange(len(states)))
        assert_consistent(compress(data, work), data)

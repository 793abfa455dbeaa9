import numpy as np
import pytest

from quadlift import problems
from quadlift.compression import measure_scaling
from quadlift.data import Dataset
from quadlift.networks.coordinate import points
from quadlift.networks.coordinate.training import _has_converged, _without_networks, train_coordinate_decoder
from quadlift.networks.rows import TrainingRows
from quadlift.work import Work


@pytest.fixture
def work():
    with Work(checkpoint=False) as opened:
        yield opened


def relative(predicted, true):
    return np.linalg.norm(predicted - true) / np.linalg.norm(true - true.mean(axis=0))


def on_circle(times):
    return np.c_[np.cos(2 * np.pi * times), np.sin(2 * np.pi * times)]


def train_on_pulse(work, steps, seed=0):
    data = problems.pulse(128, np.arange(16) / 16, width=0.02)
    path = [on_circle(data[0].times)], [np.zeros((16, 0))]
    scaling = measure_scaling(data, work)
    return data, train_coordinate_decoder(
        data, scaling, [np.arange(16)], *path, seed=seed, work=work, steps=steps
    )


def test_a_pulse_is_placed_between_the_snapshots_where_their_span_cannot(work):
    data, decoder = train_on_pulse(work, 1200)
    times = (np.arange(16) + 0.5) / 16
    true = problems.pulse(128, times, width=0.02)[0].states
    floor = relative(true @ np.linalg.pinv(data[0].states) @ data[0].states, true)
    predicted = decoder.scaling.undo(decoder.decode(on_circle(times), np.zeros((16, 0))))
    assert relative(predicted, true) < floor / 6

    (finer,) = decoder.decode_at(on_circle(times), np.zeros((16, 0)), np.arange(300) / 300).values()
    assert relative(finer, problems.pulse(300, times, width=0.02)[0].states) < floor / 6


def test_the_seed_fixes_the_decoder(work):
    first, again, other = (train_on_pulse(work, 200, seed)[1].networks[0].hidden for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_fields_of_any_grid_and_units_are_learned_from_several_driven_runs(work):
    nodes, x = np.random.default_rng(0).random((150, 2)), np.linspace(0, 1, 40)

    def fields(t, height):
        front = height * np.tanh((nodes[:, 0] - t[:, None]) / 0.2)
        wave = np.exp(3j * (x - t[:, None]))
        wave[:, 5] = np.nan
        return {"velocity": 1e7 + np.stack([front, -nodes[:, 1] * front], axis=-1), "wave": 1e-9 * wave}

    times, heights = np.linspace(0, 1, 21), [1.0, 1.5, 2.0]
    data = Dataset(
        [fields(times, h) for h in heights], [times] * 3, coordinates={"velocity": nodes, "wave": x}
    )
    rows, scaling = np.arange(0, 21, 2), measure_scaling(data, work)
    drive = [np.full((11, 1), height) for height in heights]
    decoder = train_coordinate_decoder(
        data, scaling, [rows] * 3, [times[rows, None]] * 3, drive, seed=0, work=work, steps=1000
    )
    predicted = data.layout.unflatten(scaling.undo(decoder.decode(times[1::2, None], np.full((10, 1), 1.75))))
    for name, true in fields(times[1::2], 1.75).items():
        assert relative(np.nan_to_num(predicted[name]), np.nan_to_num(true)) < 0.06


def test_a_small_pool_of_lazy_data_favours_the_front_yet_stands_for_all_points(work, tmp_path, monkeypatch):
    monkeypatch.setattr(points, "POOL_POINTS", 20_000)
    run = problems.front(3000)[0]
    np.save(tmp_path / "front.npy", run.states)
    data = Dataset(np.load(tmp_path / "front.npy", mmap_mode="r"), run.times)
    states, random = run.times[:, None], np.random.default_rng(0)
    decoder = _without_networks(data, measure_scaling(data, work), states)
    pool = points.Pool(TrainingRows(data, [np.arange(41)]), states, decoder, random, work)
    candidates = pool.draw(50_000, random)
    drawn = points.batches(candidates, candidates.value, (100, 500), random)

    in_front = abs(run.states - 0.5) < 0.4
    for samples in (candidates, drawn):
        values = decoder.value_scaling.undo(samples.value)
        assert (abs(values - 0.5) < 0.4).mean() > 2 * in_front.mean()
        assert np.average(abs(values - 0.5) < 0.4, weights=samples.weight) == pytest.approx(
            in_front.mean(), 0.1
        )
        assert np.average(values, weights=samples.weight) == pytest.approx(run.states.mean(), 0.05)


def test_training_winds_down_at_a_small_error_or_a_noise_floor_only():
    falling = np.geomspace(1, 0.01, 30)
    assert not _has_converged([*falling], rounds=40)
    assert _has_converged([*falling / 10], rounds=40)
    assert _has_converged([*np.maximum(falling, 0.3)], rounds=40)

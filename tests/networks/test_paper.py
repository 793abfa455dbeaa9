import numpy as np
import pytest

import quadlift as ql
from quadlift.autoencoders.convolutional import decode_images, encode_images
from quadlift.compression import measure_scaling
from quadlift.networks.paper import pairs as pairs_module
from quadlift.networks.paper.normalisation import Normaliser, folded_decoder, folded_encoder
from quadlift.networks.paper.pairs import Pairs
from quadlift.networks.paper.training import _initial_weights
from quadlift.work import Work


def relative(predicted, true):
    return np.linalg.norm(predicted - true) / np.linalg.norm(true - true.mean(axis=0))


@pytest.mark.parametrize("grid", [(37,), (40,), (35, 66)])
def test_folded_layers_give_each_snapshot_alone_what_it_had_in_its_batch(grid):
    random = np.random.default_rng(0)
    images, drive = random.random((6, *grid, 2)), random.random((6, 1))
    weights = _initial_weights((*grid, 2), 3, 1, random)
    down = Normaliser(
        [random.normal(size=(2, a.shape[1])) for a in (*weights.encoder.convolutions, np.eye(3))]
    )
    up = Normaliser([random.normal(size=(2, len(a) - 1)) for a in weights.decoder.convolutions])
    latent = encode_images(weights.encoder, images, drive, down)
    decoded = decode_images(weights.decoder, latent, drive, grid, up)
    encoder, decoder = (
        folded_encoder(weights.encoder, down.maps),
        folded_decoder(weights.decoder, up.maps, len(grid)),
    )
    np.testing.assert_allclose(encode_images(encoder, images[:1], drive[:1]), latent[:1], atol=1e-3)
    np.testing.assert_allclose(decode_images(decoder, latent[:1], drive[:1], grid), decoded[:1], atol=1e-3)


@pytest.mark.parametrize("kept_values", [0, 10**6])
def test_pairs_are_neighbours_among_the_given_rows_in_either_order(kept_values, monkeypatch):
    monkeypatch.setattr(pairs_module, "KEPT_VALUES", kept_values)
    clock = np.cumsum(np.random.default_rng(0).uniform(1, 2, 10))
    times = [clock, clock + 100, clock + 200]
    data = ql.Dataset([np.outer(t, np.ones(5)) for t in times], times)
    with Work(checkpoint=False) as work:
        scaling = measure_scaling(data, work)
    rows = [np.arange(10), np.arange(0), np.arange(7)]
    pairs = Pairs(data, scaling, rows, [t[:, None] for t in times], 2.0, False)
    for images, drive, step, stages in zip(*pairs.draw(20, 6, np.random.default_rng(0)), strict=True):
        origin, end = drive[..., 0]  # the drive and the states are both the time
        np.testing.assert_allclose(
            images[:, :, :1, 0] * (times[2][6] - clock[0]) + clock[0], drive, rtol=1e-5
        )
        np.testing.assert_allclose(2 * step, end - origin, rtol=1e-4)
        np.testing.assert_allclose(stages[..., 0], [origin, (origin + end) / 2, end], rtol=1e-5)
        assert abs(step).max() <= 1
    origins = pairs.draw(20, 6, np.random.default_rng(0)).drive[:, 0]
    np.testing.assert_allclose(np.unique(origins), np.r_[times[0], times[2][:7]], rtol=1e-6)


def test_a_masked_complex_decay_is_forecast_at_a_new_rate():
    x, times = np.linspace(0, 1, 9), np.cumsum(np.random.default_rng(0).uniform(20, 80, 20))

    def decay(rate):
        return np.outer(
            np.exp(-rate * (times - times[0]) / 500), np.where(x == 0.5, np.nan, 1 + x) * (1 + 2j)
        )

    rates = [0.5, 0.75, 1.0, 1.5]
    data = ql.Dataset([*map(decay, rates)], [times] * 4, parameters=[[rate] for rate in rates])
    model = ql.fit(data, 1, training="paper", steps=600, checkpoint=False)
    true = decay(1.25)
    predicted = model.predict(true[0], times, parameters=[1.25]).states
    assert relative(predicted[:, x != 0.5], true[:, x != 0.5]) < 0.08


@pytest.mark.filterwarnings("ignore::quadlift.ExtrapolationWarning")
def test_a_shock_on_an_odd_oblong_grid_is_learned_to_its_last_snapshot(tmp_path):
    run = ql.problems.burgers(24, 13)[0]
    true = run.states[:, :21, :18]
    model = ql.fit(ql.Dataset(true, run.times), 1, training="paper", steps=900, checkpoint=False)
    replay = model.predict(true[0], run.times).states
    assert relative(replay, true) < 0.3
    # The reported error is that of the last snapshots before they were trained on.
    last = np.linalg.norm(replay[-1] - true[-1]) / np.sqrt(true.var(axis=0).sum())
    assert last < 0.6 * model.summary.error
    model.save(tmp_path / "shock.quadlift")
    np.testing.assert_array_equal(
        ql.load(tmp_path / "shock.quadlift").predict(true[0], run.times).states, replay
    )

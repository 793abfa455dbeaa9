import numpy as np
import pytest

from quadlift import parts, problems
from quadlift.autoencoders.convolutional import ConvolutionalDecoder
from quadlift.compression import measure_scaling
from quadlift.data import Dataset
from quadlift.dynamics import products, rk4_step
from quadlift.networks import paper
from quadlift.work import Work


def train(data, drive, steps, **options):
    with Work(checkpoint=False) as work:
        scaling = measure_scaling(data, work)
        rows = [np.arange(len(run)) for run in data]
        return scaling, *paper.train_paper(
            data, scaling, rows, drive, 1, seed=0, work=work, steps=steps, **options
        )


def free_run_error(run, drive, scaling, encoder, decoder, weights, time_unit):
    true = scaling.apply(run.flat())
    path = [encoder.encode(true[:1], drive[:1])[0]]
    for step in np.diff(run.times) / time_unit:
        path.append(rk4_step(lambda z, _: weights @ products(z, drive[0]), path[-1], step))
    return np.linalg.norm(decoder.decode(np.array(path), drive) - true) / np.linalg.norm(true - true.mean(0))


def test_minibatches_learn_a_decay_whose_rate_is_a_parameter(monkeypatch):
    monkeypatch.setattr(paper, "BATCH_VALUES", 24 * 16)
    x, times = np.linspace(0, 1, 9), np.cumsum(np.random.default_rng(0).uniform(20, 80, 20))

    def decay(rates):
        profile = np.where(x == 0.5, np.nan, 1 + x) * (1 + 2j)
        return Dataset(
            [np.outer(np.exp(-r * (times - times[0]) / 500), profile) for r in rates], [times] * len(rates)
        )

    rates = [0.5, 1.0, 1.5]
    learned = train(decay(rates), [np.full((20, 1), r - 1) for r in rates], 1500, time_unit=500)
    assert free_run_error(decay([1.25])[0], np.full((20, 1), 0.25), *learned, time_unit=500) < 0.15


def test_one_batch_learns_a_shock_on_an_odd_oblong_grid():
    run = problems.burgers(24, 13)[0]
    data, drive = Dataset(run.states[:, :21, :18], run.times), np.zeros((13, 0))
    scaling, encoder, decoder, weights = train(data, [drive], 400, time_unit=0.5)
    assert free_run_error(data[0], drive, scaling, encoder, decoder, weights, time_unit=0.5) < 0.3

    scaled = scaling.apply(data[0].flat())
    images = encoder.picture.image(scaled)
    assert (images.min(), images.max()) == pytest.approx((0, 1), abs=1e-9)
    np.testing.assert_allclose(encoder.picture.scaled(images), scaled, atol=1e-9)
    latent = encoder.encode(scaled, drive)
    np.testing.assert_allclose(encoder.encode(scaled[3:4], drive[3:4]), latent[3:4], atol=1e-9)
    restored = parts.unpack(ConvolutionalDecoder, *parts.pack(decoder))
    np.testing.assert_array_equal(restored.decode(latent, drive), decoder.decode(latent, drive))

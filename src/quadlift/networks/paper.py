"""The training of Goyal and Benner (arXiv 2111.12995). With Π one RK4 step, in mean squares,

    loss = ‖x − Φ(Ψ(x))‖ + (‖z[i+1] − Π_h(z[i])‖ + ‖z[i] − Π_−h(z[i+1])‖) / h + 1e-5 ‖W‖₁.

The paper standardises z inside its networks, so a snapshot's code depends on its batch. Here the
step errors are divided by the variance of z instead, and a penalty keeps z near standard.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from quadlift.autoencoders.convolutional import (
    KERNEL,
    ConvolutionalDecoder,
    ConvolutionalEncoder,
    Layers,
    Picture,
    arrange,
    decode_images,
    encode_images,
    halved,
)
from quadlift.compression import Scaling
from quadlift.data import Dataset
from quadlift.dynamics import product_count, products, rk4_step
from quadlift.dynamics.signal import interpolate
from quadlift.networks.descent import Descent
from quadlift.networks.rows import TrainingRows
from quadlift.precision import exact
from quadlift.work import Work

STEPS = 15_000
CHANNELS = {1: (8, 16, 32, 64), 2: (4, 8, 16, 32, 64)}
COARSEST_CELLS, DENSE_UNITS = 256, 32
RATE, OPERATOR_RATE, DECAY, DECAY_STEPS = 1e-3, 5e-3, 0.8, 2000
SPARSITY, STANDARDNESS = 1e-5, 1e-3
BATCH_VALUES, LEAST_PAIRS = 2**19, 4


class Weights(NamedTuple):
    encoder: Layers
    decoder: Layers
    operators: np.ndarray


class Batch(NamedTuple):
    """Images, and the steps from image `first` to the next one."""

    images: np.ndarray
    drive: np.ndarray
    present: np.ndarray  # 1 at the pixels that are not masked
    first: np.ndarray
    step: np.ndarray
    stage_drive: np.ndarray  # (3, steps, drive): at the start, middle and end of each step


_DIRECTION = optax.chain(
    optax.scale_by_adam(),
    optax.masked(optax.scale(OPERATOR_RATE / RATE), Weights(False, False, True)),  # type: ignore[arg-type]
)


def train_paper(
    data: Dataset,
    scaling: Scaling,
    rows: list[np.ndarray],
    drive: list[np.ndarray],
    latent_dim: int,
    *,
    seed: int,
    work: Work,
    steps: int = STEPS,
    time_unit: float = 1.0,
    hold: bool = False,
) -> tuple[ConvolutionalEncoder, ConvolutionalDecoder, np.ndarray]:
    """Train on the `rows` of each run, given the drive at those rows, splined or held between them.

    The weights W of dz/dt = W · products(z, drive) count time in `time_unit`.
    """
    random = np.random.default_rng(seed)
    frames = _Frames(data, scaling, rows, drive, time_unit, hold)
    start = _initial_weights(frames.picture.entry.shape, latent_dim, drive[0].shape[1], random)
    with exact(), work.task("Training as in the paper", steps) as advance:
        descent = Descent(paper_loss, _DIRECTION, start)
        whole = jax.device_put(_one_step(frames.all())) if frames.fit_one_batch else None
        for step in range(steps):
            rate = RATE * DECAY ** (step // DECAY_STEPS)
            descent.run(whole or _one_step(frames.draw(random)), np.array([rate]))
            advance()
    encoder, decoder, operators = jax.device_get(descent.weights)
    picture = frames.picture
    return (
        ConvolutionalEncoder(picture, encoder),
        ConvolutionalDecoder(picture, decoder),
        operators.astype(float),
    )


def paper_loss(weights: Weights, batch: Batch) -> jax.Array:
    latent = encode_images(weights.encoder, batch.images, batch.drive)
    decoded = decode_images(weights.decoder, latent, batch.drive, batch.images.shape[1:-1])
    reconstruction = jnp.mean(batch.present * (decoded - batch.images) ** 2) / batch.present.mean()

    def advanced(z: jax.Array, stages: np.ndarray, step: np.ndarray) -> jax.Array:
        return rk4_step(lambda z, at: products(z, stages[round(2 * at)]) @ weights.operators.T, z, step)

    before, after, step = latent[batch.first], latent[batch.first + 1], batch.step[:, None]
    forward = after - advanced(before, batch.stage_drive, step)
    backward = before - advanced(after, batch.stage_drive[::-1], -step)
    mean, variance = latent.mean(axis=0), latent.var(axis=0) + 1e-12
    dynamics = jnp.mean((forward**2 + backward**2) / (step * variance))
    drift = jnp.mean(mean**2 + jnp.log(variance) ** 2)
    return reconstruction + dynamics + STANDARDNESS * drift + SPARSITY * abs(weights.operators).sum()


def _one_step(batch: Batch) -> Batch:
    return Batch(*(part[None].astype(np.int32 if part.dtype.kind == "i" else np.float32) for part in batch))


class _Frames:
    """The training rows of all runs, numbered through, and read as images when a batch needs them."""

    def __init__(
        self,
        data: Dataset,
        scaling: Scaling,
        rows: list[np.ndarray],
        drive: list[np.ndarray],
        time_unit: float,
        hold: bool,
    ) -> None:
        self._rows, self._scaling, self._drive = TrainingRows(data, rows), scaling, np.concatenate(drive)
        self._first = np.flatnonzero(np.diff(self._rows.run) == 0)
        steps, stages = [], []
        for run, indices, values in zip(data, rows, drive, strict=True):
            times = (run.times[indices] - run.times[0]) / time_unit
            signal = interpolate(times, values, hold)
            steps.append(np.diff(times))
            stages.append([values[:-1], signal(times[:-1] + steps[-1] / 2), signal(times[1:], "left")])
        self._step, self._stages = np.concatenate(steps), np.concatenate(stages, axis=1)
        self._frames_a_batch = max(2 * LEAST_PAIRS, BATCH_VALUES // data.layout.size)
        self.fit_one_batch = len(self._rows) <= self._frames_a_batch
        self.picture = self._unit_picture(arrange(data.layout))

    def all(self) -> Batch:
        return self._batch(np.arange(len(self._rows)), self._first, slice(None))

    def draw(self, random: np.random.Generator) -> Batch:
        """Steps spread evenly over the data, so that even a few show the variance of z."""
        count = self._frames_a_batch // 2
        steps = ((np.arange(count) + random.random(count)) * len(self._first) / count).astype(int)
        return self._batch((self._first[steps, None] + [0, 1]).ravel(), 2 * np.arange(count), steps)

    def _batch(self, frames: np.ndarray, first: np.ndarray, steps: np.ndarray | slice) -> Batch:
        distinct, repeats = np.unique(frames, return_inverse=True)
        images = self.picture.image(self._scaling.apply(self._rows.read(distinct)))[repeats]
        present = self.picture.gain > 0
        return Batch(images, self._drive[frames], present, first, self._step[steps], self._stages[:, steps])

    def _unit_picture(self, entry: np.ndarray) -> Picture:
        """Images in which each channel of the training rows spans [0, 1]."""
        low, high = np.full((2, len(self._scaling.mean)), [[np.inf], [-np.inf]])
        for first in range(0, len(self._rows), self._frames_a_batch):
            flat = self._rows.read(np.arange(first, min(first + self._frames_a_batch, len(self._rows))))
            low, high = np.minimum(low, flat.min(axis=0)), np.maximum(high, flat.max(axis=0))
        present, grid = entry >= 0, tuple(range(entry.ndim - 1))
        entry = entry.clip(min=0)
        low = low[entry].min(grid, where=present, initial=high.max())
        span = high[entry].max(grid, where=present, initial=low.min()) - low
        span = np.where(span > 0, span, self._scaling.scale[entry].max(grid))
        pixel = np.flatnonzero(present)[np.argsort(entry[present])]
        gain, offset = self._scaling.scale[entry] / span, (self._scaling.mean[entry] - low) / span
        return Picture(entry, pixel, present * gain, present * offset)


def _initial_weights(
    image: tuple[int, ...], latent_dim: int, drive_dim: int, random: np.random.Generator
) -> Weights:
    grid = image[:-1]
    channels = [image[-1], *CHANNELS[len(grid)]]
    while math.prod(halved(grid, len(channels) - 1)) > COARSEST_CELLS:
        channels.append(channels[-1])
    features = math.prod(halved(grid, len(channels) - 1)) * channels[-1]
    taps = KERNEL ** len(grid)

    def layer(inputs: int, outputs: int, summed: float = 1) -> np.ndarray:
        matrix = random.standard_normal((inputs, outputs)) / np.sqrt(inputs * summed)
        return np.pad(matrix, ((1, 0), (0, 0))).astype(np.float32)

    encoder = Layers(
        tuple(layer(taps * fine, coarse) for fine, coarse in pairwise(channels)),
        (layer(features + drive_dim, DENSE_UNITS), layer(DENSE_UNITS, latent_dim)),
    )
    decoder = Layers(
        tuple(layer(coarse, taps * fine, taps) for coarse, fine in pairwise(channels[::-1])),
        (layer(latent_dim + drive_dim, DENSE_UNITS), layer(DENSE_UNITS, features)),
    )
    return Weights(encoder, decoder, np.zeros((latent_dim, product_count(latent_dim, drive_dim)), np.float32))

"""The paper's loss and its descent. With Π one RK4 step, in mean squares,

    loss = ‖x − Φ(Ψ(x))‖ + (‖z[i+1] − Π_h(z[i])‖ + ‖z[i] − Π_−h(z[i+1])‖) / h + 1e-5 ‖W‖₁.

The authors take every snapshot in every step. Small batches cost a tenth of that, but they are noisy: so
the rate ends at zero, and the normalisation is frozen halfway. From then on the step errors are divided
by the variance of z, which would otherwise shrink, and a penalty keeps z near standard.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from quadlift.autoencoders.convolutional import (
    KERNEL,
    ConvolutionalDecoder,
    ConvolutionalEncoder,
    Layers,
    decode_images,
    encode_images,
    halved,
)
from quadlift.dynamics import product_count, products, rk4_step
from quadlift.networks.descent import Descent
from quadlift.networks.paper.normalisation import Normaliser, folded_decoder, folded_encoder
from quadlift.networks.paper.pairs import BLOCK_VALUES, Batch, Pairs
from quadlift.precision import exact

STEPS = 15_000
CHANNELS = {1: (8, 16, 32, 64), 2: (4, 8, 16, 32, 64)}
COARSEST_CELLS, DENSE_UNITS = 256, 32
RATE, OPERATOR_RATE, DECAY, DECAY_STEPS = 1e-3, 5e-3, 0.8, 2000
SPARSITY, WEIGHT_DECAY, STANDARDNESS = 1e-5, 1e-6, 1e-3
BATCH_VALUES, LEAST_PAIRS, MOST_PAIRS = 2**16, 4, 96
MEASURED_VALUES = 2**19  # from which the frozen means and variances come
ROUND_STEPS = 25  # in one compiled call
FROZEN_FROM, COOLING = 0.5, 0.3  # shares of a run


class Weights(NamedTuple):
    encoder: Layers
    decoder: Layers
    affines: tuple[np.ndarray, ...]  # the scale and shift of each normalisation, but for that of z
    operators: np.ndarray


_UNIT_AFFINE = np.array([[1], [0]], np.float32)
_OPERATORS: Any = Weights(False, False, False, True)  # type: ignore[arg-type]
_NETWORKS: Any = Weights(True, True, True, False)  # type: ignore[arg-type]
_DIRECTION = optax.chain(
    optax.add_decayed_weights(WEIGHT_DECAY, _NETWORKS),
    optax.scale_by_adam(),
    optax.masked(optax.scale(OPERATOR_RATE / RATE), _OPERATORS),
)


class PaperTraining:
    """Each `run` goes on from the last, and may be given more pairs, drawn in the same picture."""

    def __init__(self, pairs: Pairs, latent_dim: int, seed: int) -> None:
        self._random, self._picture = np.random.default_rng(seed), pairs.picture
        size = self._picture.entry.size
        self._count = min(len(pairs), int(np.clip(BATCH_VALUES // size, LEAST_PAIRS, MOST_PAIRS)))
        self._round = int(np.clip(BLOCK_VALUES // (2 * self._count * size), 1, ROUND_STEPS))
        start = _initial_weights(self._picture.entry.shape, latent_dim, pairs.drive_dim, self._random)
        with exact():
            self._descent = Descent(paper_loss, _DIRECTION, start)
        self._taken, self._is_frozen = 0, False
        self._frozen = [np.full_like(m, np.nan) for m in self._normaliser(pairs).moments]

    def run(self, pairs: Pairs, steps: int, advance: Callable[[int], None]) -> None:
        present = (self._picture.gain > 0).astype(np.float32)
        for first in range(0, steps, self._round):
            if not self._is_frozen and first >= FROZEN_FROM * steps:
                self._frozen, self._is_frozen = self._normaliser(pairs).moments, True
            step = first + np.arange(self._round)
            cooled = ((1 - step / steps) / COOLING).clip(0, 1)  # steps past the end change no weight
            rates = RATE * DECAY ** ((self._taken + step) // DECAY_STEPS) * cooled
            with exact():
                self._descent.run(
                    pairs.draw(self._round, self._count, self._random), rates, present, self._frozen
                )
            advance(min(self._round, steps - first))
        self._taken += steps

    def result(self, pairs: Pairs) -> tuple[ConvolutionalEncoder, ConvolutionalDecoder, np.ndarray]:
        """With the W of dz/dt = W · products(z, drive), in the pairs' unit of time."""
        weights, maps = jax.device_get(self._descent.weights), self._normaliser(pairs).maps
        sites = 1 + len(weights.encoder.convolutions)
        decoder = folded_decoder(weights.decoder, maps[sites:], self._picture.entry.ndim - 1)
        return (
            ConvolutionalEncoder(self._picture, folded_encoder(weights.encoder, maps[:sites])),
            ConvolutionalDecoder(self._picture, decoder),
            weights.operators.astype(float),
        )

    def _normaliser(self, pairs: Pairs) -> Normaliser:
        """After a pass over one large batch."""
        count = min(len(pairs), max(self._count, MEASURED_VALUES // self._picture.entry.size))
        batch = Batch(*(part[0] for part in pairs.draw(1, count, self._random)))
        weights = jax.device_get(self._descent.weights)
        return _autoencoded(weights, batch, self._frozen if self._is_frozen else None)[2]


def _autoencoded(weights: Weights, batch: Batch, frozen: Any) -> tuple[Any, Any, Normaliser]:
    """The codes of all images, and the decoding of the origins alone, which saves a quarter of the work."""
    depth, count = len(weights.encoder.convolutions), len(batch.step)
    normaliser = Normaliser([*weights.affines[:depth], _UNIT_AFFINE, *weights.affines[depth:]], frozen)
    images, drive = (part.reshape(2 * count, *part.shape[2:]) for part in (batch.images, batch.drive))
    # An encoder that saw the parameters would spread the runs apart, to make their step errors look small.
    latent = encode_images(weights.encoder, images, 0 * drive, normaliser)
    decoded = decode_images(weights.decoder, latent[:count], drive[:count], images.shape[1:-1], normaliser)
    return latent, decoded, normaliser


def paper_loss(weights: Weights, batch: Batch, present: np.ndarray, frozen: Any) -> jax.Array:
    """`present` is 1 at the pixels that are not masked."""
    latent, decoded, _ = _autoencoded(weights, batch, frozen)
    reconstruction = jnp.mean(present * (decoded - batch.images[0]) ** 2) / present.mean()

    # Both directions at once: each end of a pair is stepped to the other.
    ends = latent.reshape(2, len(batch.step), -1)
    step = jnp.stack([batch.step, -batch.step])[..., None]
    stages = jnp.stack([batch.stage_drive, batch.stage_drive[::-1]], axis=1)
    reached = rk4_step(lambda z, at: products(z, stages[round(2 * at)]) @ weights.operators.T, ends, step)
    mean, variance = latent.mean(axis=0), latent.var(axis=0) + 1e-12
    dynamics = 2 * jnp.mean((reached - ends[::-1]) ** 2 / (abs(step) * variance))
    drift = jnp.mean(mean**2 + jnp.log(variance) ** 2)
    return reconstruction + dynamics + STANDARDNESS * drift + SPARSITY * abs(weights.operators).sum()


def _initial_weights(
    image: tuple[int, ...], latent_dim: int, drive_dim: int, random: np.random.Generator
) -> Weights:
    grid = image[:-1]
    channels = [image[-1], *CHANNELS[len(grid)]]
    while math.prod(halved(grid, len(channels) - 1)) > COARSEST_CELLS:
        channels.append(channels[-1])
    features = math.prod(halved(grid, len(channels) - 1)) * channels[-1]
    taps = KERNEL ** len(grid)

    def layer(inputs: int, outputs: int, silent: int = 0) -> np.ndarray:
        """The last, `silent` inputs start with no weight."""
        matrix = random.uniform(-1, 1, (1 + inputs, outputs)) / np.sqrt(inputs)
        return np.pad(matrix, ((0, silent), (0, 0))).astype(np.float32)

    def transposed(inputs: int, outputs: int) -> np.ndarray:
        matrix = random.uniform(-1, 1, (inputs, outputs)) / np.sqrt(outputs)
        return np.pad(matrix, ((1, 0), (0, 0))).astype(np.float32)

    encoder = Layers(
        tuple(layer(taps * fine, coarse) for fine, coarse in pairwise(channels)),
        (layer(features, DENSE_UNITS, drive_dim), layer(DENSE_UNITS, latent_dim)),
    )
    decoder = Layers(
        tuple(transposed(coarse, taps * fine) for coarse, fine in pairwise(channels[::-1])),
        (layer(latent_dim, DENSE_UNITS, drive_dim), layer(DENSE_UNITS, features)),
    )
    affines = tuple(_UNIT_AFFINE.repeat(count, axis=1) for count in channels[1:] + channels[:0:-1])
    operators = np.zeros((latent_dim, product_count(latent_dim, drive_dim)), np.float32)
    return Weights(encoder, decoder, affines, operators)

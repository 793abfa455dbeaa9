"""Batch normalisation, and its folding into the layers, after which a snapshot's code is its own."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from quadlift.autoencoders.convolutional import KERNEL, Layers

Array = Any  # NumPy or JAX


class Normaliser:
    """For one pass through a network. Each call takes the next of `affines`: a scale and a shift a channel.

    It standardises with the `frozen` mean and variance where those are numbers, and else with the batch's.
    """

    def __init__(self, affines: Sequence[Array], frozen: Sequence[Array] | None = None) -> None:
        self._affines, self._frozen = affines, frozen
        self.moments: list[Array] = []
        self.maps: list[tuple[Array, Array]] = []

    def __call__(self, x: Array) -> Array:
        xp, place = x.__array_namespace__(), len(self.maps)
        rows = xp.reshape(x, (-1, x.shape[-1]))
        moments = xp.stack([rows.mean(axis=0), rows.var(axis=0)])
        if self._frozen is not None:
            moments = xp.where(xp.isnan(self._frozen[place]), moments, self._frozen[place])
        (mean, variance), (scale, shift) = moments, self._affines[place]
        gain = scale / xp.sqrt(variance + 1e-5)
        self.moments.append(moments)
        self.maps.append((gain, shift - gain * mean))
        return x * gain + self.maps[-1][1]


def folded_encoder(layers: Layers, maps: list[tuple[np.ndarray, np.ndarray]]) -> Layers:
    normalised = *layers.convolutions, layers.dense[1]
    *convolutions, head = (_folded(layer, *pair, 1) for layer, pair in zip(normalised, maps, strict=True))
    return Layers(tuple(convolutions), (layers.dense[0], head))


def folded_decoder(layers: Layers, maps: list[tuple[np.ndarray, np.ndarray]], dimension: int) -> Layers:
    head = _folded(layers.dense[1], *maps[0], 1)
    # Each fine cell takes exactly one of the two taps that lie under a coarse cell.
    under = math.prod(np.ix_(*[np.isin(np.arange(KERNEL), (2, 3)).astype(int)] * dimension))
    convolutions = (
        _folded(layer, *pair, np.reshape(under, (-1, 1)))
        for layer, pair in zip(layers.convolutions[:-1], maps[1:], strict=True)
    )
    return Layers((*convolutions, layers.convolutions[-1]), (layers.dense[0], head))


def _folded(layer: np.ndarray, gain: np.ndarray, offset: np.ndarray, shifted: np.ndarray | int) -> np.ndarray:
    """The layer's outputs are groups of channels, and `shifted` is 1 for the groups that take the offset."""
    grouped = layer.reshape(len(layer), -1, len(gain)) * gain
    grouped[0] += shifted * offset
    return grouped.reshape(layer.shape).astype(np.float32)

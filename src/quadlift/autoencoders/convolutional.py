"""The convolutional autoencoder of Goyal and Benner, for 1D and 2D grids of any size.

Kernel-5, stride-2 convolutions with ELU halve the grid, a small dense head gives the latent state,
and the decoder mirrors both. Convolutions are written as slices and one matrix product, so the same
code runs on NumPy and on JAX. The first row of each layer is its bias.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from quadlift.data import Field, Layout
from quadlift.errors import DataError

Array = Any  # NumPy, or any array that follows the array API
Normalise = Callable[[Array], Array]

KERNEL = 5


class Picture(NamedTuple):
    """The map between scaled flat states and images (time, *grid, channels), masked cells being 0."""

    entry: np.ndarray  # (*grid, channels): the entry of the flat vector that each pixel shows
    pixel: np.ndarray  # (n,): the reverse, as an index into the flattened image
    gain: np.ndarray  # (*grid, channels), 0 where masked
    offset: np.ndarray

    def image(self, scaled: Array) -> Array:
        xp = scaled.__array_namespace__()
        pixels = xp.take(scaled, xp.asarray(self.entry.ravel()), axis=1)
        return xp.reshape(pixels, (-1, *self.entry.shape)) * self.gain + self.offset

    def scaled(self, images: Array) -> Array:
        xp = images.__array_namespace__()
        pixels = xp.take(xp.reshape(images, (-1, self.entry.size)), xp.asarray(self.pixel), axis=1)
        return (pixels - self.offset.ravel()[self.pixel]) / self.gain.ravel()[self.pixel]


class Layers(NamedTuple):
    convolutions: tuple[np.ndarray, ...]
    dense: tuple[np.ndarray, ...]


@dataclass(frozen=True, eq=False)
class ConvolutionalEncoder:
    picture: Picture
    layers: Layers

    def encode(self, scaled: Array, drive: Array) -> Array:
        return _in_blocks(
            lambda x, e: encode_images(self.layers, self.picture.image(x), e), scaled, drive, self.picture
        )


@dataclass(frozen=True, eq=False)
class ConvolutionalDecoder:
    picture: Picture
    layers: Layers

    def decode(self, latent: Array, drive: Array) -> Array:
        grid = self.picture.entry.shape[:-1]
        return _in_blocks(
            lambda z, e: self.picture.scaled(decode_images(self.layers, z, e, grid)),
            latent,
            drive,
            self.picture,
        )


def _unchanged(x: Array) -> Array:
    return x


def encode_images(layers: Layers, images: Array, drive: Array, normalise: Normalise = _unchanged) -> Array:
    """Training may `normalise` what each convolution gives, and the latent state."""
    xp = images.__array_namespace__()
    x = images
    for layer in layers.convolutions:
        for axis in range(1, x.ndim - 1):
            x = _gather_taps(x, axis)
        x = _elu(normalise(_affine(layer, x)))
    x = xp.concat([xp.reshape(x, (-1, math.prod(x.shape[1:]))), drive], axis=1)
    return normalise(_affine(layers.dense[1], _elu(_affine(layers.dense[0], x))))


def decode_images(
    layers: Layers, latent: Array, drive: Array, grid: tuple[int, ...], normalise: Normalise = _unchanged
) -> Array:
    """Training may `normalise` what each convolution takes."""
    xp = latent.__array_namespace__()
    x = _affine(layers.dense[1], _elu(_affine(layers.dense[0], xp.concat([latent, drive], axis=1))))
    depth = len(layers.convolutions)
    x = xp.reshape(x, (-1, *halved(grid, depth), x.shape[1] // math.prod(halved(grid, depth))))
    for level, layer in zip(reversed(range(depth)), layers.convolutions, strict=True):
        x = _affine(layer, _elu(normalise(x)))
        for axis, size in enumerate(halved(grid, level), start=1):
            x = _scatter_taps(x, axis, size)
    return x


def halved(grid: tuple[int, ...], times: int) -> tuple[int, ...]:
    return tuple(-(-size // 2**times) for size in grid)


def arrange(layout: Layout) -> np.ndarray:
    """(*grid, channels): the entry of the flat vector at each pixel, or -1 where it is masked."""
    parts = [part for field in layout.fields for part in _arrange(field, layout.slices[field.name].start)]
    if len({part.shape[:-1] for part in parts}) > 1:
        shapes = {field.name: field.shape for field in layout.fields}
        raise DataError(
            f"The convolutional autoencoder needs all fields on one grid, but their shapes are {shapes}. "
            "Interpolate them onto one grid, or use the default training."
        )
    return np.concatenate(parts, axis=-1)


def _arrange(field: Field, first_entry: int) -> list[np.ndarray]:
    axes = range(len(field.shape)) if field.grid_axes is None else field.grid_axes
    grid = tuple(field.shape[axis] for axis in axes if field.shape[axis] > 1)
    if field.coordinates is not None and len(grid) == 1 and not _lie_in_order(field.coordinates):
        fault = "lies on scattered points"
    elif len(grid) not in (1, 2):
        fault = f"has shape {field.shape} (if an axis holds components, give coordinates for the others)"
    else:
        present = np.ones(field.shape, bool) if field.mask is None else ~field.mask
        real = np.where(present, first_entry - 1 + present.cumsum().reshape(field.shape), -1)
        parts = [real, np.where(present, real + field.cells, -1)] if field.is_complex else [real]
        return [np.moveaxis(part, axes, range(len(axes))).reshape(*grid, -1) for part in parts]
    raise DataError(
        f"The convolutional autoencoder needs a 1D or 2D grid, but {field.name!r} {fault}. "
        "Use the default training, which takes any states."
    )


def _lie_in_order(coordinates: np.ndarray) -> bool:
    """Whether points follow one another along a line, with no coordinate turning back."""
    steps = np.diff(coordinates.reshape(-1, coordinates.shape[-1]), axis=0)
    return bool(((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)).all())


def _gather_taps(x: Array, axis: int) -> Array:
    """Halve `axis`, and give cell i the channels of cells 2i - 2 to 2i + 2."""
    xp = x.__array_namespace__()
    size = x.shape[axis]
    margin = xp.zeros_like(_cut(x, axis, 0, 1))
    padded = xp.concat([margin, margin, x, margin, margin], axis=axis)
    return xp.concat([_cut(padded, axis, tap, tap + size, 2) for tap in range(KERNEL)], axis=-1)


def _scatter_taps(x: Array, axis: int, size: int) -> Array:
    """The transpose of `_gather_taps`: double `axis` to `size`, adding up the taps that meet."""
    xp = x.__array_namespace__()
    count, channels = x.shape[axis], x.shape[-1] // KERNEL
    taps = xp.unstack(xp.reshape(x, (-1, *x.shape[1:-1], KERNEL, channels)), axis=-2)
    margin = xp.zeros_like(_cut(taps[0], axis, 0, 1))
    from_next = [xp.concat([_cut(tap, axis, 1, count), margin], axis=axis) for tap in taps[:2]]
    from_previous = xp.concat([margin, _cut(taps[4], axis, 0, count - 1)], axis=axis)
    pairs = xp.stack([from_next[0] + taps[2] + from_previous, from_next[1] + taps[3]], axis=axis + 1)
    doubled = xp.reshape(pairs, (-1, *x.shape[1:axis], 2 * count, *x.shape[axis + 1 : -1], channels))
    return _cut(doubled, axis, 0, size)


def _cut(x: Array, axis: int, *limits: int) -> Array:
    return x[(slice(None),) * axis + (slice(*limits), ...)]


def _affine(layer: Array, x: Array) -> Array:
    xp = x.__array_namespace__()
    rows = xp.reshape(x, (-1, x.shape[-1])) @ layer[1:, :] + layer[0, :]
    return xp.reshape(rows, (-1, *x.shape[1:-1], layer.shape[1]))


def _elu(x: Array) -> Array:
    xp = x.__array_namespace__()
    return xp.where(x > 0, x, xp.exp(xp.minimum(x, 0)) - 1)


def _in_blocks(function: Callable[[Array, Array], Array], x: Array, drive: Array, picture: Picture) -> Array:
    """The taps take several times the memory of the images, so few rows are done at once."""
    if not isinstance(x, np.ndarray):
        return function(x, drive)
    block = max(1, 2**18 // picture.entry.size)
    starts = range(0, max(len(x), 1), block)
    return np.concatenate([function(x[row : row + block], drive[row : row + block]) for row in starts])

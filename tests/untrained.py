"""Give a handmade model the other kinds of encoder and decoder, with random weights."""

from dataclasses import replace

import numpy as np

from quadlift.autoencoders.compressed import CompressedDecoder, CompressedEncoder, Network
from quadlift.autoencoders.convolutional import (
    KERNEL,
    ConvolutionalDecoder,
    ConvolutionalEncoder,
    Layers,
    Picture,
    arrange,
    halved,
)
from quadlift.autoencoders.coordinate import CoordinateDecoder, CoordinateNetwork, domains_of
from quadlift.compression import Scaling


def with_networks(model, lags=()):
    """Nonlinear compressed networks, whose encoder also looks `lags` back."""
    draw, (r, d), modes = _drawer(), _sizes(model), model.encoder.modes
    seen = (r + d) * (1 + len(lags))
    encoding = Network(draw(1 + r, 4), draw(5 + r, r))
    encoder = CompressedEncoder(modes, np.array(lags, float), draw(seen), draw(seen, r), encoding)
    decoder = CompressedDecoder(modes, Network(draw(1 + r + d, 4), 9 * draw(5 + r + d, r)))
    return replace(model, encoder=encoder, decoder=decoder)


def with_coordinate_decoder(model, width=8):
    draw, fields, states = _drawer(np.float32), model.layout.fields, sum(_sizes(model))
    domains = domains_of(fields)
    channels, dimension = domains[-1][1].stop, max(domain.dimension for domain, _ in domains)
    shapes = (1 + states, width), (dimension, width), (2, 1 + width, width), (1 + width, channels)
    networks = tuple(CoordinateNetwork(*(draw(*shape) for shape in shapes)) for _ in range(2))
    units = [Scaling(draw(n).astype(float), np.linspace(1, 2, n)) for n in (states, channels)]
    return replace(model, decoder=CoordinateDecoder(fields, model.scaling, *units, networks))


def with_convolutions(model):
    draw, (r, d), entry = _drawer(np.float32), _sizes(model), arrange(model.layout)
    *grid, channels = entry.shape
    pixel = np.argsort(entry, axis=None)[(entry < 0).sum() :]
    picture = Picture(entry, pixel, 0.5 * (entry >= 0), 0.1 * (entry >= 0))
    taps, features = KERNEL ** len(grid), 4 * int(np.prod(halved(tuple(grid), 2)))
    down = Layers(
        (draw(1 + taps * channels, 3), draw(1 + taps * 3, 4)), (draw(1 + features + d, 6), draw(7, r))
    )
    up = Layers((draw(5, taps * 3), draw(4, taps * channels)), (draw(1 + r + d, 6), draw(7, features)))
    return replace(
        model, encoder=ConvolutionalEncoder(picture, down), decoder=ConvolutionalDecoder(picture, up)
    )


def _sizes(model):
    return model.latent_dim, len(model.dynamics.drive_mean)


def _drawer(dtype=float):
    random = np.random.default_rng(0)
    return lambda *shape: (random.normal(size=shape) * 0.7 / np.sqrt(max(shape[-2:]))).astype(dtype)

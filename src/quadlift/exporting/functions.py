"""The model as plain functions of arrays, which each target traces in its own way.

They take and give the user's units: x is a flat snapshot, z a latent state, u the inputs, p the parameters.
"""

from math import isqrt
from typing import Any

import numpy as np

from quadlift.autoencoders.compressed import CompressedDecoder, CompressedEncoder
from quadlift.autoencoders.coordinate import CoordinateDecoder, mean_output
from quadlift.compression import Scaling
from quadlift.dynamics.polynomial import extended
from quadlift.model import Model

Array = Any  # traced, or any other that follows the array API


def history_times(model: Model) -> np.ndarray:
    """When the snapshots that the encoder needs were taken, counted from the start of the forecast."""
    lags = model.encoder.lags if isinstance(model.encoder, CompressedEncoder) else np.zeros(0)
    return np.append(-lags[::-1], 0)


def standardised(model: Model, inputs: Array, parameters: Array) -> Array:
    """The drive (rows, m + p) for rows of inputs."""
    m, p = inputs.shape[-1], parameters.shape[-1]
    return model.dynamics.standardise(inputs @ np.eye(m, m + p) + parameters @ np.eye(p, m + p, m))


def encoded(model: Model, flat: Array, drive: Array) -> Array:
    """The latent state at the last of the rows, which are at the `history_times`."""
    encoder, scaled = model.encoder, model.scaling.apply(flat)
    if not isinstance(encoder, CompressedEncoder):
        return encoder.encode(scaled, drive)[0]
    latest_first = encoder.observe(scaled, drive)[np.arange(flat.shape[0])[::-1]]
    return encoder.encode_observation(flat.__array_namespace__().reshape(latest_first, (1, -1)))[0]


def rate(weights: np.ndarray, latent: Array, drive: Array) -> Array:
    """dz/dt in the model's time unit, from only those products that have a weight."""
    used = weights.any(axis=0) | (np.arange(weights.shape[1]) == 0)
    first, second = (indices[used] for indices in np.triu_indices(isqrt(2 * len(used))))
    v = extended(latent, drive)
    return (v[..., first] * v[..., second]) @ weights[:, used].T


def decoded(model: Model, latent: Array, drive: Array, entries: np.ndarray) -> Array:
    """These entries of the flat state, from one row of each. The decoder is not the convolutional one."""
    decoder, xp = model.decoder, latent.__array_namespace__()
    if isinstance(decoder, CompressedDecoder):
        scaling = Scaling(model.scaling.mean[entries], model.scaling.scale[entries])
        return scaling.undo(
            CompressedDecoder(decoder.modes[:, entries], decoder.network).decode(latent, drive)
        )[0]
    assert isinstance(decoder, CoordinateDecoder)
    state, parts, order = decoder.state_scaling.apply(xp.concat([latent, drive], axis=1)), [], []
    for (domain, channels), own in zip(decoder.domains, model.layout.slices.values(), strict=True):
        if len(wanted := np.flatnonzero((own.start <= entries) & (entries < own.stop))):
            cells = entries[wanted] - own.start
            points, rows = np.unique(domain.point[cells], return_inverse=True)
            values = decoder.value_scaling.undo(mean_output(decoder.networks, state, domain.points[points]))
            parts.append(values[rows, channels.start + domain.channel[cells]])
            order.append(wanted)
    return xp.concat(parts)[np.argsort(np.concatenate(order))]

"""The default autoencoder: small networks between the latent state and a few POD coefficients."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from quadlift.dynamics.lift import Lift
from quadlift.dynamics.signal import spline

Array = Any  # NumPy, or any array that follows the array API

_MANY_ACTIVATIONS = 4096  # fewer are not worth loading a kernel for


class Network(NamedTuple):
    """One tanh layer beside a linear path: y = (1, x, tanh((1, leading x) @ hidden)) @ output.

    With no hidden units it is affine.
    """

    hidden: np.ndarray  # (1 + leading inputs, units)
    output: np.ndarray  # (1 + inputs + units, outputs)

    def features(self, x: Array) -> Array:
        leading, units = self.hidden.shape
        if not (isinstance(x, np.ndarray) and x.dtype == np.float64 and len(x) * units >= _MANY_ACTIVATIONS):
            xp = x.__array_namespace__()
            affine = xp.concat([xp.ones_like(x[:, :1]), x], axis=1)
            return xp.concat([affine, xp.tanh(affine[:, :leading] @ self.hidden)], axis=1)
        from quadlift.autoencoders.activation import apply_tanh

        # With a row for each feature, the units lie together and are filled in place.
        features = np.empty((1 + x.shape[1] + units, len(x)))
        features[0], features[1:-units] = 1, x.T
        apply_tanh(np.matmul(self.hidden.T, features[:leading], out=features[-units:]).ravel())
        return features.T

    def __call__(self, x: Array) -> Array:
        return self.features(x) @ self.output


@dataclass(frozen=True)
class CompressedEncoder:
    """z = network(observation @ mixing), the observation being the POD coefficients, then the drive.

    Where one snapshot does not determine the future, the observation also holds its values `lags` earlier.
    With a `lift`, the network gives only the base states, and z is constructed from those.
    """

    modes: np.ndarray
    lags: np.ndarray
    centre: np.ndarray
    mixing: np.ndarray
    network: Network
    lift: Lift | None = None
    trust: float = 0.03  # the weight of its own error against the decoder's, when a state is estimated

    def encode(self, scaled: Array, drive: Array) -> Array:
        return self.encode_observation(self.observe(scaled, drive))

    def observe(self, scaled: Array, drive: Array) -> Array:
        return scaled.__array_namespace__().concat([scaled @ self.modes.T, drive], axis=1)

    def encode_observation(self, observation: Array) -> Array:
        base = self.network((observation - self.centre) @ self.mixing)
        if self.lift is None:
            return base
        return self.lift(base, observation[:, len(self.modes) : len(self.centre) // (1 + len(self.lags))])


@dataclass(frozen=True)
class CompressedDecoder:
    """scaled state = network(z, drive) @ modes."""

    modes: np.ndarray
    network: Network

    def decode(self, latent: Array, drive: Array) -> Array:
        return self.coefficients(latent, drive) @ self.modes

    def coefficients(self, latent: Array, drive: Array) -> Array:
        return self.network(latent.__array_namespace__().concat([latent, drive], axis=1))


def with_history(times: np.ndarray, values: np.ndarray, lags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row of `values` followed by those `lags` earlier, and which rows have that much past."""
    if not len(lags):
        return values, np.ones(len(times), bool)
    elapsed = times - times[0]
    past = spline(elapsed, values)(np.maximum(elapsed[:, None] - lags, 0))
    return np.hstack([values, past.reshape(len(times), -1)]), elapsed >= lags[-1] * (1 - 1e-6)

"""A decoder that is a function of position: u = D(z, drive, position).

It can place a front anywhere, which no combination of the snapshots can. One network serves all
fields, with an output for each of their components.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from quadlift.autoencoders.domain import Domain
from quadlift.compression import Scaling
from quadlift.data import Field
from quadlift.data.arrays import numeric
from quadlift.errors import OptionError
from quadlift.precision import exact

Array = Any  # NumPy, or any array that follows the array API

_TILE = 2048  # evaluations at a time: their activations stay in the processor's cache
_FEW_POINTS = 64  # up to here NumPy is done before JAX has compiled


class CoordinateNetwork(NamedTuple):
    """Layers of x (1 + tanh x), which is SiLU but for scale. The first row of a layer is its bias."""

    state: np.ndarray  # (1 + latent and drive, width)
    position: np.ndarray  # (dimensions, width)
    hidden: np.ndarray  # (layers, 1 + width, width)
    output: np.ndarray  # (1 + width, channels)

    def __call__(self, states: Array, points: Array) -> Array:
        """(..., channels). The leading axes broadcast, so a state meets many points at the cost of one."""
        xp = states.__array_namespace__()
        x = _affine(self.state, states) + points @ self.position[: points.shape[-1], :]
        leading = x.shape[:-1]
        x = xp.reshape(x, (-1, x.shape[-1]))
        for layer in range(self.hidden.shape[0]):
            x = _affine(self.hidden[layer, ...], x * (1 + xp.tanh(x)))
        return xp.reshape(_affine(self.output, x * (1 + xp.tanh(x))), (*leading, self.output.shape[1]))


def _affine(layer: Array, x: Array) -> Array:
    return x @ layer[1:, :] + layer[0, :]


@dataclass(frozen=True, eq=False)
class CoordinateDecoder:
    """`state_scaling` standardises (z, drive), and `value_scaling` each channel of the user's values."""

    fields: tuple[Field, ...]
    scaling: Scaling
    state_scaling: Scaling
    value_scaling: Scaling
    network: CoordinateNetwork

    def decode(self, latent: np.ndarray, drive: np.ndarray) -> np.ndarray:
        """Scaled flat states, (time, n)."""
        states = self.state_scaling.apply(np.hstack([latent, drive]))
        scaled = np.empty((len(states), len(self.scaling.mean)))
        block = max(1, 2**20 // scaled.shape[1])
        for first in range(0, len(states), block):
            rows = slice(first, first + block)
            parts = [
                self._values(states[rows], domain.points, channels)[:, domain.point, domain.channel]
                for domain, channels in self.domains
            ]
            scaled[rows] = self.scaling.apply(np.hstack(parts))
        return scaled

    def decode_at(self, latent: np.ndarray, drive: np.ndarray, positions: ArrayLike) -> dict[str, np.ndarray]:
        """(time, positions, *components) in the user's units, for each field of the positions' dimension."""
        positions = self._checked(positions)
        states = self.state_scaling.apply(np.hstack([latent, drive]))
        probes = {}
        for domain, channels in self.domains:
            if domain.dimension != positions.shape[1]:
                continue
            points = domain.normalise(positions)
            if not (inside := domain.covers(points)).all():
                raise OptionError(
                    f"Position {inside.argmin()}, {positions[inside.argmin()].tolist()}, lies outside the "
                    f"cells of {domain.field.name!r}, which span {domain.low.tolist()} to "
                    f"{domain.high.tolist()} less any holes or masked cells. Give positions inside, in the "
                    "units of the data's coordinates (cell indices if it had none)."
                )
            values = self._values(states, points, channels)
            if domain.field.is_complex:
                real, imaginary = np.split(values, 2, axis=-1)
                values = real + 1j * imaginary
            probes[domain.field.name] = values.reshape(*values.shape[:2], *domain.component_shape)
        return probes

    @cached_property
    def domains(self) -> list[tuple[Domain, slice]]:
        return domains_of(self.fields)

    def _values(self, states: np.ndarray, points: np.ndarray, channels: slice) -> np.ndarray:
        """(states, points, channels) in the user's units."""
        network = self.network._replace(output=self.network.output[:, channels])
        if len(points) <= _FEW_POINTS:
            outputs = np.empty((len(states), len(points), network.output.shape[1]))
            rows = _TILE // len(points)
            for first in range(0, len(states), rows):
                outputs[first : first + rows] = network(states[first : first + rows, None], points)
        else:
            outputs = _compiled_outputs(network, states, points)
        return self.value_scaling.mean[channels] + self.value_scaling.scale[channels] * outputs

    def _checked(self, positions: ArrayLike) -> np.ndarray:
        given = numeric(positions, "positions")
        dimensions = sorted({domain.dimension for domain, _ in self.domains})
        columns = given[:, None] if given.ndim == 1 and dimensions == [1] else given
        if columns.ndim != 2 or columns.shape[1] not in dimensions or not len(columns):
            expected = " or ".join(f"(points, {dimension})" for dimension in dimensions)
            raise OptionError(
                f"Expected positions of shape {expected}, but got {given.shape}. Give one row a position."
            )
        if columns.dtype.kind == "c" or not np.isfinite(columns).all():
            raise OptionError("The positions hold complex numbers, NaN or infinity. Give finite real ones.")
        return columns.astype(float)


def domains_of(fields: tuple[Field, ...]) -> list[tuple[Domain, slice]]:
    """Each field's domain, with the outputs of the network that are its channels."""
    domains = [Domain(field) for field in fields]
    ends = np.cumsum([domain.channels for domain in domains]).tolist()
    return [(domain, slice(end - domain.channels, end)) for domain, end in zip(domains, ends, strict=True)]


def _compiled_outputs(network: CoordinateNetwork, states: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Every state at every point, in float32. Tiles have one shape, so a grid is compiled for once."""
    import jax

    count = -(-len(points) // _TILE)
    size = -(-len(points) // count)
    tiles = np.resize(points, (count, size, points.shape[1])).astype(np.float32)
    rows = _TILE // size
    padded = np.resize(states, (-(-len(states) // rows), rows, 1, states.shape[1])).astype(np.float32)
    with exact():
        on_device = jax.device_put((network, tiles))
        outputs = np.array([_tiled()(*on_device, block) for block in padded])
    outputs = outputs.swapaxes(1, 2).reshape(-1, count * size, outputs.shape[-1])
    return outputs[: len(states), : len(points)]


@cache
def _tiled() -> Callable[[CoordinateNetwork, Array, Array], Array]:
    import jax

    return jax.jit(lambda network, tiles, states: jax.lax.map(lambda tile: network(states, tile), tiles))

"""A decoder that is a function of position: u = D(z, drive, position).

It can place a front anywhere, which no combination of the snapshots can. A network serves all fields,
with an output for each of their components.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from quadlift.autoencoders.domain import Domain
from quadlift.compression import Scaling
from quadlift.data import Field
from quadlift.data.arrays import numeric
from quadlift.errors import OptionError
from quadlift.work.threads import run_on_threads

Array = Any  # NumPy, or any array that follows the array API

_TILE = 1024  # evaluations at a time: their activations stay in the processor's cache
_TILES_A_JOB = 32  # enough to be worth a thread
_FEW_POINTS = 64  # probes, which are smooth enough to differentiate only in double precision


class CoordinateNetwork(NamedTuple):
    """Layers of x (1 + tanh x), which is SiLU but for scale. The first row of a layer is its bias."""

    state: np.ndarray  # (1 + latent and drive, width)
    position: np.ndarray  # (dimensions, width)
    hidden: np.ndarray  # (layers, 1 + width, width)
    output: np.ndarray  # (1 + width, channels)

    def __call__(self, states: Array, points: Array) -> Array:
        """(..., channels). The leading axes broadcast, so a state meets many points at the cost of one."""
        xp = states.__array_namespace__()
        x = states @ self.state[1:, :] + points @ self.position[: points.shape[-1], :]
        leading = x.shape[:-1]
        x = _silu(xp.reshape(x, (-1, x.shape[-1])), self.state[0, :])
        for layer in range(self.hidden.shape[0]):
            x = _silu(x @ self.hidden[layer, 1:, :], self.hidden[layer, 0, :])
        return xp.reshape(x @ self.output[1:, :] + self.output[0, :], (*leading, self.output.shape[1]))


def _silu(rows: Array, bias: Array) -> Array:
    """The activation of rows + bias, which may overwrite the rows."""
    if isinstance(rows, np.ndarray) and rows.dtype == np.float32:
        from quadlift.autoencoders.activation import apply_silu

        apply_silu(rows, np.array(bias, np.float32))
        return rows
    x = rows + bias
    return x * (1 + x.__array_namespace__().tanh(x))


@dataclass(frozen=True, eq=False)
class CoordinateDecoder:
    """The mean of `networks`, which agree on the snapshots and err independently between them.

    `state_scaling` standardises (z, drive), and `value_scaling` each channel of the user's values.
    """

    fields: tuple[Field, ...]
    scaling: Scaling
    state_scaling: Scaling
    value_scaling: Scaling
    networks: tuple[CoordinateNetwork, ...]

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

    def distance(self, scaled: np.ndarray, latent: np.ndarray, drive: np.ndarray) -> np.ndarray:
        """The root mean square of `decode` less `scaled`, by row, from a fixed sample of the cells."""
        states, first = self.state_scaling.apply(np.hstack([latent, drive])), 0
        squares, random = np.zeros(len(states)), np.random.default_rng(0)
        for domain, channels in self.domains:
            size = len(domain.point)
            own = random.choice(size, min(size, _TILE), replace=False)
            values = self._values(states, domain.points[domain.point[own]], channels)
            cells, values = first + own, values[:, np.arange(len(own)), domain.channel[own]]
            wrong = (values - self.scaling.mean[cells]) / self.scaling.scale[cells] - scaled[:, cells]
            squares += size * (wrong**2).mean(axis=1)
            first += size
        return np.sqrt(squares / first)

    def ignoring(self, base_dim: int, latent_dim: int) -> "CoordinateDecoder":
        """The same decoder for a longer latent state, of which it reads the first `base_dim` entries."""
        added, old = np.full(latent_dim - base_dim, base_dim), self.state_scaling
        scaling = Scaling(np.insert(old.mean, added, 0), np.insert(old.scale, added, 1))
        networks = tuple(n._replace(state=np.insert(n.state, 1 + added, 0, axis=0)) for n in self.networks)
        return replace(self, state_scaling=scaling, networks=networks)

    @cached_property
    def domains(self) -> list[tuple[Domain, slice]]:
        return domains_of(self.fields)

    def _values(self, states: np.ndarray, points: np.ndarray, channels: slice) -> np.ndarray:
        """(states, points, channels) in the user's units."""
        networks = tuple(network._replace(output=network.output[:, channels]) for network in self.networks)
        outputs = _everywhere(networks, states, points)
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


def mean_output(networks: tuple[CoordinateNetwork, ...], states: Array, points: Array) -> Array:
    """The decoder's whole function, in standardised units."""
    return sum(network(states, points) for network in networks) / len(networks)


def _everywhere(
    networks: tuple[CoordinateNetwork, ...], states: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """Every state at every point, a tile at a time."""
    outputs = np.empty((len(states), len(points), networks[0].output.shape[1]))
    if len(points) > _FEW_POINTS:
        states, points = states.astype(np.float32), points.astype(np.float32)
    height = max(1, _TILE // len(points))
    tiles = list(product(range(0, len(states), height), range(0, len(points), _TILE)))

    def fill(share: list[tuple[int, int]]) -> None:
        for row, point in share:
            rows, columns = slice(row, row + height), slice(point, point + _TILE)
            outputs[rows, columns] = mean_output(networks, states[rows, None], points[columns])

    if len(tiles) <= _TILES_A_JOB:
        fill(tiles)
    else:
        jobs = [partial(fill, tiles[i : i + _TILES_A_JOB]) for i in range(0, len(tiles), _TILES_A_JOB)]
        list(run_on_threads(jobs, lambda *_: None))
    return outputs

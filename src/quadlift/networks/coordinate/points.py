"""Choose the points on which the coordinate decoder trains.

The error of a transported field sits in a few cells, so points are chosen twice. One pass over the
data keeps a bounded pool, rich in the cells that change between snapshots. Each round of steps then
draws from the pool by the present error. Weights undo both choices: the loss stays the mean square.
"""

from typing import NamedTuple

import numpy as np

from quadlift.autoencoders.coordinate import CoordinateDecoder
from quadlift.compression import Scaling
from quadlift.networks.rows import TrainingRows
from quadlift.work import Work

POOL_POINTS = 2_000_000
READ_VALUES, READ_ROWS = 2**28, 256  # past both, evenly spread rows stand in for the rest


class Samples(NamedTuple):
    """The network's `channel` should be `value` at (state, point); `weight` is its share in the loss."""

    state: np.ndarray
    point: np.ndarray
    channel: np.ndarray
    value: np.ndarray
    weight: np.ndarray


class Pool:
    """A sample of the (row, entry) pairs of the data, weighted to stand for them all."""

    def __init__(
        self,
        rows: TrainingRows,
        states: np.ndarray,
        decoder: CoordinateDecoder,
        random: np.random.Generator,
        work: Work,
    ) -> None:
        dimension = max(domain.dimension for domain, _ in decoder.domains)
        self._states = decoder.state_scaling.apply(states).astype(np.float32)
        self._points = np.concatenate(
            [np.pad(d.points, ((0, 0), (0, dimension - d.dimension)))[d.point] for d, _ in decoder.domains],
            dtype=np.float32,
        )
        self._channels = np.concatenate([c.start + d.channel for d, c in decoder.domains], dtype=np.int32)
        values = Scaling(
            *(a[self._channels] for a in (decoder.value_scaling.mean, decoder.value_scaling.scale))
        )
        to_scaled_units = (values.scale / decoder.scaling.scale) ** 2

        size = len(self._channels)
        count = min(len(states), max(READ_ROWS, READ_VALUES // size))
        chosen = np.linspace(0, len(states) - 1, count).round().astype(int)
        block = max(4, 2**21 // size)
        kept = []
        with work.task("Sampling points", -(-count // block)) as advance:
            for first in range(0, count, block):
                picked = chosen[first : first + block]
                neighboured = chosen[np.arange(first - 1, first + len(picked) + 1).clip(0, count - 1)]
                flat = values.apply(rows.read(neighboured)).astype(np.float32)
                chance = _chances(flat, POOL_POINTS / count)
                row, entry = np.nonzero(random.random(chance.shape, np.float32) < chance)
                weight = to_scaled_units[entry] / chance[row, entry]
                kept.append((picked[row], entry, flat[1 + row, entry], weight.astype(np.float32)))
                advance()
        self._row, self._entry, self._value, self._weight = map(np.concatenate, zip(*kept, strict=True))
        self._weight *= len(self._weight) / (count * size)

    def draw(self, count: int, random: np.random.Generator) -> Samples:
        index = random.integers(len(self._row), size=count)
        entry = self._entry[index]
        return Samples(
            self._states[self._row[index]],
            self._points[entry],
            self._channels[entry],
            self._value[index],
            self._weight[index],
        )


def _chances(flat: np.ndarray, quota: float) -> np.ndarray:
    """The chance to keep each entry of the inner rows: about `quota` a row, most where values change."""
    steps = abs(np.diff(flat, axis=0))
    change = steps[:-1] + steps[1:] + 1e-12
    share = 0.4 + 0.6 * change / change.mean(axis=1, keepdims=True)
    return np.minimum(1, share * (quota / flat.shape[1]))


def batches(
    candidates: Samples, misses: np.ndarray, shape: tuple[int, int], random: np.random.Generator
) -> Samples:
    """(steps, batch) samples, drawn mostly in proportion to each candidate's pull on the weights."""
    pull = candidates.weight * abs(misses).astype(float) + 1e-30
    share = 0.7 * pull / pull.mean() + 0.3
    counts = random.multinomial(np.prod(shape), share / share.sum())
    index = random.permutation(np.repeat(np.arange(len(share)), counts)).reshape(shape)
    weighted = candidates._replace(weight=(candidates.weight / share).astype(np.float32))
    return Samples(*(column[index] for column in weighted))

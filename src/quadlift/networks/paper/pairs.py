"""What the paper's training sees: pairs of successive snapshots, as images."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from quadlift.autoencoders.convolutional import Picture, arrange
from quadlift.compression import Scaling
from quadlift.data import Dataset
from quadlift.dynamics.signal import interpolate
from quadlift.networks.rows import TrainingRows

BLOCK_VALUES, KEPT_VALUES = 2**22, 2**25  # that are read at once, and the most that stay in memory


class Batch(NamedTuple):
    """Half of the pairs run backwards in time, so that a run's last snapshot can be an origin too."""

    images: np.ndarray  # (2, pairs, *grid, channels): at the origin and at the end of each step
    drive: np.ndarray  # (2, pairs, drive)
    step: np.ndarray
    stage_drive: np.ndarray  # (3, pairs, drive): at the start, middle and end of each step


class Pairs:
    """Within the `rows` of each run, given the drive at all its rows, splined or held between them."""

    def __init__(
        self,
        data: Dataset,
        scaling: Scaling,
        rows: list[np.ndarray],
        drive: list[np.ndarray],
        time_unit: float,
        hold: bool,
        picture: Picture | None = None,
    ) -> None:
        self._rows, self._scaling = TrainingRows(data, rows), scaling
        self._first = np.flatnonzero(np.diff(self._rows.run) == 0)
        drive = [values[indices] for values, indices in zip(drive, rows, strict=True)]
        steps, stages = [], []
        for run, indices, values in zip(data, rows, drive, strict=True):
            if len(indices) > 1:
                times = (run.times[indices] - run.times[0]) / time_unit
                signal = interpolate(times, values, hold)
                steps.append(np.diff(times))
                stages.append([values[:-1], signal(times[:-1] + steps[-1] / 2), signal(times[1:], "left")])
        self._drive, self._step = np.concatenate(drive), np.concatenate(steps)
        self._stages = np.concatenate(stages, axis=1)
        self.drive_dim = self._drive.shape[1]
        self.picture = picture or self._unit_picture(arrange(data.layout))

    def __len__(self) -> int:
        return len(self._first)

    def draw(self, batches: int, count: int, random: np.random.Generator) -> Batch:
        """A stack of batches, each spread evenly over the data, so that a few pairs stand for all."""
        pairs = ((np.arange(count) + random.random((batches, count))) * len(self) / count).astype(int)
        back = random.integers(2, size=pairs.shape)
        frames = self._first[pairs][:, None] + np.stack([back, 1 - back], axis=1)
        stages = np.where(back[..., None], self._stages[::-1, pairs], self._stages[:, pairs]).swapaxes(0, 1)
        parts = self._images(frames), self._drive[frames], (1 - 2 * back) * self._step[pairs], stages
        return Batch(*(np.asarray(part, np.float32) for part in parts))

    def _images(self, frames: np.ndarray) -> np.ndarray:
        if len(self._rows) * self.picture.entry.size <= KEPT_VALUES:
            return self._kept[frames]
        distinct, repeats = np.unique(frames, return_inverse=True)
        return self._read(distinct)[repeats]

    @cached_property
    def _kept(self) -> np.ndarray:
        return np.concatenate([self._read(block) for block in self._blocks()])

    def _read(self, frames: np.ndarray) -> np.ndarray:
        return self.picture.image(self._scaling.apply(self._rows.read(frames))).astype(np.float32)

    def _blocks(self) -> list[np.ndarray]:
        size = max(1, BLOCK_VALUES // len(self._scaling.mean))
        return np.split(np.arange(len(self._rows)), range(size, len(self._rows), size))

    def _unit_picture(self, entry: np.ndarray) -> Picture:
        """Images in which each channel of these rows spans [0, 1]."""
        low, high = np.full((2, len(self._scaling.mean)), [[np.inf], [-np.inf]])
        for flat in map(self._rows.read, self._blocks()):
            low, high = np.minimum(low, flat.min(axis=0)), np.maximum(high, flat.max(axis=0))
        present, grid = entry >= 0, tuple(range(entry.ndim - 1))
        entry = entry.clip(min=0)
        low = low[entry].min(grid, where=present, initial=high.max())
        span = high[entry].max(grid, where=present, initial=low.min()) - low
        span = np.where(span > 0, span, self._scaling.scale[entry].max(grid))
        pixel = np.flatnonzero(present)[np.argsort(entry[present])]
        gain, offset = self._scaling.scale[entry] / span, (self._scaling.mean[entry] - low) / span
        return Picture(entry, pixel, present * gain, present * offset)

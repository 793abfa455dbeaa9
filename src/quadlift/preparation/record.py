"""The data as training sees it: a few numbers a snapshot, in units near one."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from quadlift.compression import Compressed
from quadlift.compression.scaling import FEW_CHANNELS
from quadlift.data import Dataset
from quadlift.dynamics import Dynamics
from quadlift.dynamics.signal import interpolate, spline
from quadlift.model.history import NOTICEABLE_NOISE
from quadlift.preparation.noise import faint_outliers, outliers, unrepeated, white_noise
from quadlift.preparation.split import Part
from quadlift.preparation.table import Series, Table, tabulate

_NEGLIGIBLE_NOISE = 1e-4  # the rounding of a text file, say
_LEADING_MODES = 8
_MOST_LAGS = 12


class Samples(NamedTuple):
    """Coefficients and drive at equal offsets from many rows, as (samples, offsets, width)."""

    coefficients: np.ndarray
    drive: np.ndarray


@dataclass(frozen=True)
class Record:
    """These `parts` of the runs. `noise` is the usual norm of a snapshot's, and `mode_noise` in the modes."""

    runs: list[Series]
    parts: tuple[Part, ...]
    rank: int  # of the parts; later modes are zero there
    channels: np.ndarray | None  # maps coefficients to the user's channels, where those are few
    units: Dynamics  # with no weights yet
    input_count: int
    noise: float
    mode_noise: float
    step: float  # the median spacing of the rows
    lags: int = 0  # earlier rows that an encoder may read
    _tables: dict[int, Table] = field(default_factory=dict, init=False)

    @property
    def drive_count(self) -> int:
        return len(self.units.drive_mean)

    @property
    def is_noisy(self) -> bool:
        return self.mode_noise > NOTICEABLE_NOISE

    @property
    def exact_starts(self) -> bool:
        """Whether one row's encoding is the state, or a start must be estimated from many."""
        return not (self.is_noisy or self.lags)

    @property
    def memory(self) -> float:
        """How much of a history gives a start. It takes longer under noise or inputs."""
        return 20.0 if self.is_noisy or self.input_count else 6.0

    @cached_property
    def series(self) -> list[Series]:
        return [self.runs[run].cut(slice(first, stop)) for run, first, stop in self.parts]

    @cached_property
    def sizes(self) -> np.ndarray:
        """Each mode's root mean square."""
        coefficients = np.concatenate([run.coefficients[run.is_sound, : self.rank] for run in self.series])
        return np.sqrt((coefficients**2).mean(axis=0))

    def on(self, parts: tuple[Part, ...], rank: int | None = None) -> "Record":
        return replace(self, parts=parts, rank=rank or self.rank)

    def with_history(self) -> "Record":
        return replace(
            self, lags=int(np.clip(np.median([len(run.times) for run in self.series]) // 5, 2, _MOST_LAGS))
        )

    def table(self, most_rows: int) -> Table:
        if most_rows not in self._tables:
            lags = self.step * np.arange(1, 1 + self.lags)
            self._tables[most_rows] = tabulate(
                self.runs, self.parts, most_rows, lags, self.mode_noise, self.units.hold
            )
        return self._tables[most_rows]

    def around(self, offsets: np.ndarray, most: int) -> Samples:
        """At these times from up to about `most` rows that are spread over the parts."""
        stride = -(-sum(len(run.times) for run in self.series) // most)
        samples = [np.empty((0, len(offsets), self.rank + self.drive_count))]
        for index in range(0, len(self.series), -(-len(self.series) // most)):
            times = self.series[index].times
            times = times[
                (times + offsets.min() > times[0] - 1e-9) & (times + offsets.max() < times[-1] + 1e-9)
            ]
            if len(times):
                # Rounding must not put a time before the jump of a held input.
                at = times[::stride, None] + offsets + 1e-9 * self.units.hold
                samples.append(np.dstack([signal(at) for signal in self._signals[index]]))
        return Samples(*np.split(np.concatenate(samples), [self.rank], axis=2))

    @cached_property
    def _signals(self) -> list:
        return [
            (
                spline(run.times, run.mended[:, : self.rank]),
                interpolate(run.times, run.drive, self.units.hold),
            )
            for run in self.series
        ]


def reduce(data: Dataset, compressed: Compressed, training: tuple[Part, ...], hold: bool) -> Record:
    """The record of the training parts. Noise and the unit of time are measured on those alone."""
    size, m = data.layout.size, len(data.layout.input_names)
    coefficients = [c / np.sqrt(size) for c in compressed.coefficients]
    drives = [
        np.hstack(
            [
                np.empty((len(run), 0)) if run.inputs is None else run.inputs,
                np.tile([] if run.parameters is None else run.parameters, (len(run), 1)),
            ]
        )
        for run in data
    ]
    drive = np.concatenate(drives)
    varies = np.ptp(drive, axis=0) > 1e-12 * abs(drive).max(axis=0)
    # A constant is measured against its own size, so that other values do not count as far away.
    scale = np.where(varies, drive.std(axis=0), np.where(drive[0] == 0, 1, abs(drive[0])))
    units = Dynamics(np.empty((0, 0)), 1.0, drive.mean(axis=0), scale, hold)

    channels = compressed.modes if size <= FEW_CHANNELS else None
    watched = [c[:, :_LEADING_MODES] if channels is None else c @ channels for c in coefficients]
    # Faint glitches and those at a run's ends are easily mistaken, and are sought only among others.
    spikes = [outliers(values, with_ends=False) for values in watched]
    glitches = unrepeated(watched, spikes)
    if np.concatenate(glitches).sum() > max(len(glitches), np.concatenate(spikes).sum() / 2):
        glitches = [faint_outliers(values, outliers(values)) for values in watched]
    runs = [
        Series(run.times - run.times[0], c, units.standardise(d), lost / size, ~rows)
        for run, c, d, lost, rows in zip(data, coefficients, drives, compressed.lost, glitches, strict=True)
    ]

    seen = [runs[run].cut(slice(first, stop)) for run, first, stop in training]
    seen = [run.cut(run.is_sound) for run in seen]
    times, values = [run.times for run in seen], [run.coefficients[:, : compressed.trained] for run in seen]
    noise, mode_noise = compressed.noise, compressed.noise * np.sqrt(compressed.trained / size)
    if not noise and size <= 2 * FEW_CHANNELS:  # too few for a floor in the singular values
        noise = mode_noise = white_noise(times, values, [run.drive[:, :m] for run in seen])
    if noise < _NEGLIGIBLE_NOISE:
        noise = mode_noise = 0.0
    unit = time_unit(times, values, mode_noise)
    step = float(np.median(np.concatenate([np.diff(runs[run].times[:stop]) for run, _, stop in training])))
    runs = [run._replace(times=run.times / unit) for run in runs]
    units = replace(units, time_unit=unit)
    return Record(
        runs, training, compressed.trained, channels, units, m, float(noise), float(mode_noise), step / unit
    )


def time_unit(times: list[np.ndarray], values: list[np.ndarray], noise: float) -> float:
    """The time in which the state moves by its own size, from changes long enough to outgrow the noise."""
    longest, lag = max(map(len, times)), 1
    while True:
        squared_time, squared_change = (
            np.concatenate(
                [((x[lag:] - x[:-lag]) ** 2).reshape(-1, x[0].size).sum(axis=1) for x in part]
            ).mean()
            for part in (times, values)
        )
        if squared_change > 6 * noise**2 or 4 * lag > longest:
            moved = max(squared_change - 2 * noise**2, squared_change / 10, 1e-12)
            return float(np.sqrt(squared_time / moved))
        lag *= 2

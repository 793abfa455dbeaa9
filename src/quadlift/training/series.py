"""The data as the default training sees it: a few numbers a snapshot, in units near one."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from quadlift.compression import Compressed
from quadlift.data import Dataset
from quadlift.dynamics import Dynamics

_FEW_CHANNELS = 64  # too few for a floor in the singular values, so noise is sought along time
_NEGLIGIBLE_NOISE = 1e-4  # the rounding of a text file, say


class Series(NamedTuple):
    """One run. The mean of ‖coefficients‖² + lost over all runs is about 1."""

    times: np.ndarray  # since the run's start, in the model's unit
    coefficients: np.ndarray
    drive: np.ndarray

    def cut(self, rows: slice) -> "Series":
        return Series(*(part[rows] for part in self))


@dataclass(frozen=True)
class Reduced:
    """`noise` is the root mean square norm of a snapshot's noise, `mode_noise` its part in the modes."""

    runs: list[Series]
    units: Dynamics  # with no weights yet
    input_count: int
    noise: float
    mode_noise: float
    sizes: np.ndarray  # each mode's root mean square


def reduce(data: Dataset, compressed: Compressed, hold: bool) -> Reduced:
    coefficients = [c / np.sqrt(data.layout.size) for c in compressed.coefficients]
    times = [run.times - run.times[0] for run in data]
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

    modes = len(compressed.modes)
    noise, mode_noise = compressed.noise, compressed.noise * np.sqrt(modes / data.layout.size)
    if not noise and data.layout.size <= _FEW_CHANNELS:
        noise = mode_noise = noise_along_time(
            times, coefficients, [d[:, : len(data.layout.input_names)] for d in drives]
        )
    if noise < _NEGLIGIBLE_NOISE:
        noise = mode_noise = 0.0

    unit = time_unit(times, coefficients, mode_noise)
    units = Dynamics(np.empty((0, 0)), unit, drive.mean(axis=0), scale, hold)
    runs = [
        Series(t / unit, c, units.standardise(d)) for t, c, d in zip(times, coefficients, drives, strict=True)
    ]
    sizes = np.sqrt(sum((c**2).sum(axis=0) for c in coefficients) / len(drive))
    return Reduced(runs, units, len(data.layout.input_names), float(noise), float(mode_noise), sizes)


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


def noise_along_time(times: list[np.ndarray], values: list[np.ndarray], inputs: list[np.ndarray]) -> float:
    """The norm of white noise, or 0. Differences shrink with their order for a signal, but not for noise."""
    if max(map(len, times)) < 30:
        return 0.0
    lower, higher = (_difference_size(times, values, inputs, order) for order in (4, 8))
    return higher if higher > 0.7 * lower else 0.0


def _difference_size(
    times: list[np.ndarray], values: list[np.ndarray], inputs: list[np.ndarray], order: int
) -> float:
    """The robust size of divided differences, scaled so that white noise keeps its own."""
    differences, causes, most = [], [], max(20_000 // len(times), 1)
    for t, x, u in zip(times, values, inputs, strict=True):
        firsts = np.arange(0, len(t) - order, -(-len(t) // most))
        rows = firsts[:, None] + np.arange(order + 1)
        nodes = (t[rows] - t[rows[:, :1]]) / (t[rows[:, -1:]] - t[rows[:, :1]])
        weights = 1 / (nodes[:, :, None] - nodes[:, None, :] + np.eye(order + 1)).prod(axis=2)
        weights /= np.linalg.norm(weights, axis=1, keepdims=True)
        differences.append(np.einsum("ij,ijk->ik", weights, x[rows]))
        causes.append((u[rows[:, 1:]] - u[rows[:, :1]]).reshape(len(rows), order * u.shape[1]))
    rough, cause = np.concatenate(differences), np.concatenate(causes)
    if 0 < cause.shape[1] < len(cause) / 5:  # a rough input makes the state rough too, and that is no noise
        rough = rough - cause @ np.linalg.lstsq(cause, rough)[0]
    deviations = np.median(abs(rough), axis=0) / 0.6745  # a normal's median magnitude
    return float(np.linalg.norm(deviations))

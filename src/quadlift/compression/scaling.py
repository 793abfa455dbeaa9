"""Centre the states and scale them so that no variable is drowned and no rounding error is amplified."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from quadlift.compression.variables import find_variables
from quadlift.data import Dataset, Field
from quadlift.errors import DataError

_FEW_CHANNELS = 32
_LIFTED_TO = 1 / 3
_EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True, eq=False)
class Scaling:
    """Flat states minus `mean` and over `scale` have a mean square of about 1 a cell."""

    mean: np.ndarray
    scale: np.ndarray

    def apply(self, flat: np.ndarray) -> np.ndarray:
        scaled = flat - self.mean
        scaled /= self.scale
        return scaled

    def undo(self, scaled: np.ndarray) -> np.ndarray:
        flat = scaled * self.scale
        flat += self.mean
        return flat


class ScalingChoice(NamedTuple):
    """`rounding` is the squared norm of a scaled row's rounding errors; `varying` counts cells that change."""

    scaling: Scaling
    rounding: float
    varying: int


def choose_scaling(data: Dataset, mean: np.ndarray, variance: np.ndarray) -> ScalingChoice:
    """Scale each field on its own, given every cell's mean and variance."""
    layout = data.layout
    squared_steps = functools.cache(lambda: _squared_steps(data))
    largest = np.sqrt((mean**2 + variance).max())
    scales, rounding, varying = [], 0.0, 0
    for field in layout.fields:

        def by_cell(flat: np.ndarray, field: Field = field) -> np.ndarray:
            # The two parts of a complex number share their scale.
            return flat[layout.slices[field.name]].reshape(-1, field.cells).mean(axis=0)

        spread, size, epsilon = by_cell(variance), by_cell(mean**2 + variance), _epsilon(data, field)

        def is_rough(cells: np.ndarray, spread: np.ndarray = spread, by_cell: Callable = by_cell) -> bool:
            """Whether these cells change as much in one step as over all time, as noise does."""
            return bool(by_cell(squared_steps())[cells].sum() > spread[cells].sum())

        signal = np.where(spread > max(epsilon, 64 * _EPSILON) ** 2 * size, spread, 0.0)
        # A quantity that should be zero carries the rounding errors of the larger ones.
        faint = (signal > 0) & (signal < (max(4 * epsilon, 1000 * _EPSILON) * largest) ** 2)
        is_few = field.cells <= _FEW_CHANNELS
        for cells in np.flatnonzero(faint)[:, None] if is_few else [faint]:
            if signal[cells].any() and is_rough(cells):
                signal[cells] = 0.0

        scale = _field_scale(field, signal, is_rough) if signal.any() else np.zeros(field.cells)
        # Jitter that would show at this scale is measured against the size that caused it instead.
        shows = (signal == 0) & (spread >= (1e-3 * scale) ** 2)
        scale[shows] = np.maximum(scale, np.sqrt(np.where(spread > 1e-6 * size, largest**2, size)))[shows]
        scale[scale == 0] = 1.0

        copies = field.size // field.cells
        scales.append(np.tile(scale, copies))
        rounding += copies * (np.where(signal > 0, epsilon**2 / 4 * size, 2 * spread) / scale**2).sum()
        varying += copies * np.count_nonzero(signal)
    if not varying:
        raise DataError("The states never change, beyond rounding, so there are no dynamics to learn.")
    return ScalingChoice(Scaling(mean, np.concatenate(scales)), float(rounding), int(varying))


def _field_scale(field: Field, variance: np.ndarray, is_rough: Callable[[np.ndarray], bool]) -> np.ndarray:
    scale = np.full(field.cells, np.sqrt(variance.max()))
    if field.cells <= _FEW_CHANNELS:
        scale = np.where(variance > 0, np.minimum(scale, np.sqrt(variance) / _LIFTED_TO), scale)
    elif variables := [cells for cells in find_variables(field, variance) if variance[cells].any()]:
        variables.sort(key=lambda cells: -variance[cells].mean())
        scale[:] = np.sqrt(variance[variables[0]].mean())
        for cells in variables[1:]:
            # A quiet stretch that holds only the noise of the measurement is no variable.
            if not is_rough(cells) or is_rough(variables[0]):
                scale[cells] = np.sqrt(variance[cells].mean())
    return scale * np.sqrt((variance / scale**2).mean())


def _epsilon(data: Dataset, field: Field) -> float:
    """The relative precision in which the field is stored."""
    types = {run.fields[field.name].dtype for run in data}
    return max([_EPSILON, *(float(np.finfo(kind).eps) for kind in types if kind.kind in "fc")])


def _squared_steps(data: Dataset) -> np.ndarray:
    """Each cell's mean squared change from row to row, over a short stretch."""
    run = max(data, key=len)
    count = min(max(2**22 // data.layout.size, 4), 256)
    start = max(len(run) - count, 0) // 2
    steps = np.diff(run.flat(slice(start, start + count)), axis=0)
    return np.einsum("ij,ij->j", steps, steps) / max(len(steps), 1)

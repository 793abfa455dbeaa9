"""Centre the states and scale them so that no variable is drowned and no rounding error is amplified."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from quadlift.compression.variables import find_variables
from quadlift.data import Dataset, Field
from quadlift.errors import DataError

FEW_CHANNELS = 32  # up to here each has a unit of its own; more are the cells of a field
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

    def undo(self, scaled: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        flat = scaled * self.scale if out is None else np.multiply(scaled, self.scale, out=out)
        flat += self.mean
        return flat


class Measured(NamedTuple):
    """`rounding` is rounding errors' share of the scaled squared norm; `varying` counts cells that change."""

    scaling: Scaling
    rounding: float
    varying: int


def choose_scaling(data: Dataset, mean: np.ndarray, variance: np.ndarray) -> Measured:
    """Scale each field on its own, given every cell's mean and variance."""
    squared_steps = functools.cache(lambda: _squared_steps(data))
    mean_square = mean**2 + variance
    scales, rounding, varying = [], 0.0, 0
    for field in data.layout.fields:
        cells = _Cells(field, data.layout.slices[field.name], variance, mean_square, squared_steps)
        epsilon = _epsilon(data, field)
        signal = cells.signal(epsilon)
        scale = cells.scale(signal)
        errors = np.where(signal > 0, epsilon**2 / 4 * cells.mean_square, 2 * cells.variance)
        copies = field.size // field.cells
        scales.append(np.tile(scale, copies))
        rounding += copies * float((errors / scale**2).sum())
        varying += copies * int(np.count_nonzero(signal))
    if not varying:
        raise DataError("The states never change, beyond rounding, so there are no dynamics to learn.")
    scale = np.concatenate(scales)
    return Measured(Scaling(mean, scale), rounding / float((variance / scale**2).sum()), varying)


class _Cells:
    """One field's statistics by cell. The two parts of a complex number are taken together."""

    def __init__(
        self,
        field: Field,
        place: slice,
        variance: np.ndarray,
        mean_square: np.ndarray,
        squared_steps: Callable[[], np.ndarray],
    ) -> None:
        self._field, self._place, self._squared_steps = field, place, squared_steps
        self._largest = np.sqrt(mean_square.max())
        self._is_few = field.cells <= FEW_CHANNELS
        self.variance, self.mean_square = self._by_cell(variance), self._by_cell(mean_square)

    def signal(self, epsilon: float) -> np.ndarray:
        """The variance, but 0 where it is only the jitter of rounding."""
        signal = self.variance * (self.variance > max(epsilon, 64 * _EPSILON) ** 2 * self.mean_square)
        # A quantity that should be zero carries the rounding errors of the larger ones.
        faint = (max(4 * epsilon, 1000 * _EPSILON) * self._largest) ** 2
        for cells in np.eye(len(signal), dtype=bool) if self._is_few else [signal >= 0]:
            if 0 < signal[cells].max() < faint and self._is_rough(cells):
                signal[cells] = 0.0
        return signal

    def scale(self, signal: np.ndarray) -> np.ndarray:
        if signal.any():
            scale = self._relative_scale(signal)
            scale *= np.sqrt((signal / scale**2).mean())
        else:
            scale = np.full(len(signal), np.sqrt(self.mean_square.max()) or 1.0)
        # Jitter that would still show is measured against the size that caused it.
        shows = (signal == 0) & (self.variance > (1e-3 * scale) ** 2)
        return np.where(shows, self._largest, scale)

    def _relative_scale(self, signal: np.ndarray) -> np.ndarray:
        scale = np.full(len(signal), np.sqrt(signal.max()))
        if self._is_few:
            return np.where(signal > 0, np.sqrt(signal), scale)
        variables = [cells for cells in find_variables(self._field, signal) if signal[cells].any()]
        variables.sort(key=lambda cells: -signal[cells].mean())
        for cells in variables:
            if cells is variables[0]:
                scale[:] = np.sqrt(signal[cells].mean())
            elif not self._is_background(cells, variables[0]):
                scale[cells] = np.sqrt(signal[cells].mean())
        return scale

    def _is_background(self, quiet: np.ndarray, loud: np.ndarray) -> bool:
        """Whether `quiet` holds only noise, or the ripple that `loud` has too until a front passes."""
        steps = self._by_cell(self._squared_steps())
        usual, usual_loud = np.median(steps[:, quiet]), np.median(steps[:, loud])
        is_shared = steps[:, quiet].mean() < 9 * usual and usual / 9 < usual_loud < 9 * usual
        return bool(is_shared) or (self._is_rough(quiet) and not self._is_rough(loud))

    def _is_rough(self, cells: np.ndarray) -> bool:
        """Whether these cells change as much in one step as over all time, as noise does."""
        steps = self._by_cell(self._squared_steps())[:, cells]
        return bool(steps.sum() > len(steps) * self.variance[cells].sum())

    def _by_cell(self, flat: np.ndarray) -> np.ndarray:
        return flat[..., self._place].reshape(*flat.shape[:-1], -1, self._field.cells).mean(axis=-2)


def _epsilon(data: Dataset, field: Field) -> float:
    """The relative precision in which the field is stored."""
    types = {run.fields[field.name].dtype for run in data}
    return max([_EPSILON, *(float(np.finfo(kind).eps) for kind in types if kind.kind in "fc")])


def _squared_steps(data: Dataset) -> np.ndarray:
    """(steps, n): the squared changes from row to row over a short stretch."""
    run = max(data, key=len)
    count = min(max(2**22 // data.layout.size, 4), 256)
    start = max(len(run) - count, 0) // 2
    rows = run.flat(slice(start, start + count))
    return np.diff(rows, axis=0) ** 2 if len(rows) > 1 else np.zeros_like(rows)

"""The two kinds of pass over the snapshot matrix X: weights.T @ X, and X @ basis.T.

Matrices as wide as the state are kept as a list with one array for each strip, so that they are
never copied whole and each job is sent only its own part.
"""

import math
import mmap
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np

from quadlift.compression import tiles
from quadlift.compression.scaling import Scaling
from quadlift.data import Dataset
from quadlift.errors import DataError
from quadlift.work import Work

_JOBS = 16
_PARTIAL_SUM_BYTES = 800e6
_VAST = 1e8  # values, whose passes are worth compiling kernels for
_MOST_SWEPT_VECTORS = 48  # with more, matrix products are quicker


@dataclass(frozen=True, eq=False)
class Sketch:
    """Each cell's mean and variance in training, and weighted sums of the centred rows, by strip."""

    mean: np.ndarray
    variance: np.ndarray
    sums: list[np.ndarray]


@dataclass(frozen=True, eq=False)
class Projection:
    """Each scaled row's coefficients in a basis, and its whole squared norm."""

    coefficients: np.ndarray
    squares: np.ndarray


class Passes:
    """Passes over one data set. Sums are taken in a fixed order, whatever the number of cores."""

    def __init__(self, data: Dataset, work: Work, vectors: int, training: np.ndarray | None = None) -> None:
        self.data, self.work = data, work
        self.rows, self.size = sum(map(len, data)), data.layout.size
        self.training = np.ones(self.rows, bool) if training is None else training
        self.strips, self.is_vast = tiles.cut_strips(data), self.rows * self.size > _VAST
        self._local = not (work.cluster_threads and tiles.can_travel(data))
        # Every group of rows holds its own partial sums, as large as the result.
        groups = min(_JOBS / len(self.strips), _PARTIAL_SUM_BYTES // (8 * (vectors + 1) * self.size))
        if not self._local:
            groups = max(groups, work.cluster_threads / len(self.strips))
        self._jobs = tiles.cut_jobs(data, self.strips, max(math.ceil(groups), 1))

    def sketch(self, weights: np.ndarray, label: str, precision: type = np.float64) -> Sketch:
        """`weights` is (rows, vectors), and `precision` that of the products. Every value is checked."""
        # Measuring from one snapshot keeps a large offset from cancelling the variance.
        origin = self.data[0].flat(slice(0, 1))[0].astype(precision)
        add = _sum_rows_once if self.is_vast and (np.count_nonzero(weights, axis=1) == 1).all() else _sum_rows
        weights = np.column_stack([weights, self.training]).astype(precision, copy=False)
        jobs = [partial(add, job, origin[job.strip.columns], weights[job.rows]) for job in self._jobs]
        sums = [_returnable_zeros(weights.shape[1], strip.width) for strip in self.strips]
        squares, shift = np.zeros(self.size), np.empty(self.size)
        with closing(self.work.stream(jobs, label, local=self._local)) as results:
            for job, (part, part_squares) in zip(self._jobs, results, strict=True):
                squares[job.strip.columns] += part_squares
                sums[job.strip_index] += part
        count = self.training.sum()
        mean_weights = weights[:, :-1].sum(axis=0, dtype=np.float64) / count
        for strip, part in zip(self.strips, sums, strict=True):
            shift[strip.columns] = part[-1] / count
            for row, weight in zip(part[:-1], mean_weights, strict=True):
                row -= weight * part[-1]
        variance = np.maximum(squares / count - shift**2, 0.0)
        return Sketch(origin + shift, variance, [part[:-1] for part in sums])

    def project(self, scaling: Scaling, basis: list[np.ndarray], label: str) -> Projection:
        jobs = [
            partial(
                _project_few if self.is_vast and len(basis[0]) <= _MOST_SWEPT_VECTORS else _project_rows,
                job,
                scaling.mean[job.strip.columns],
                scaling.scale[job.strip.columns],
                basis[job.strip_index],
            )
            for job in self._jobs
        ]
        coefficients, squares = np.zeros((self.rows, len(basis[0]))), np.zeros(self.rows)
        with closing(self.work.stream(jobs, label, local=self._local)) as results:
            for job, (part, part_squares) in zip(self._jobs, results, strict=True):
                coefficients[job.rows] += part
                squares[job.rows] += part_squares
        return Projection(coefficients, squares)


def _returnable_zeros(rows: int, columns: int) -> np.ndarray:
    """Their memory goes back to the system when they are freed, where the C library would hold on to it."""
    return np.frombuffer(mmap.mmap(-1, 8 * rows * columns)).reshape(rows, columns)


def _sum_rows(job: tiles.Job, origin: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sums, squares = np.zeros((weights.shape[1], len(origin))), np.zeros(len(origin))
    with np.errstate(invalid="ignore", over="ignore", under="ignore"):
        for rows, columns, block in job.blocks(origin):
            sums[:, columns] += weights[rows].T @ block
            if not weights[rows, -1].all():
                block *= weights[rows, -1:]  # a NaN or an infinity still shows
            part = np.einsum("ij,ij->j", block, block)
            if not 1e-30 < part.min() <= part.max() < np.inf:
                # Either float32 cannot hold the squares, or a NaN or an infinity has reached them.
                part = np.einsum("ij,ij->j", block, block, dtype=np.float64)
                _check_squares(job, part)
            squares[columns] += part
    return sums, squares


def _sum_rows_once(job: tiles.Job, origin: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `_sum_rows`, where each row enters one sum beside the last."""
    from quadlift.compression.sweeps import add_rows

    sums, squares = np.zeros((weights.shape[1], len(origin))), np.zeros(len(origin))
    origin, weights = origin.astype(float), weights.astype(float)
    factors, counts = weights[:, :-1].sum(axis=1), weights[:, -1].copy()
    targets = abs(weights[:, :-1]).argmax(axis=1)
    for rows, tile in job.read():
        add_rows(_floats(tile), origin, targets[rows], factors[rows], counts[rows], sums, squares)
        del tile
        _check_squares(job, squares)
    return sums, squares


def _check_squares(job: tiles.Job, squares: np.ndarray) -> None:
    if not np.isfinite(squares).all():
        job.check()
        raise DataError(f"{job.strip.field.name} is too large to square. Use larger units.")


def _project_rows(
    job: tiles.Job, mean: np.ndarray, scale: np.ndarray, basis: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    count, common = job.rows.stop - job.rows.start, scale[0]
    # A scale that the whole strip shares is applied to the result, which saves a sweep.
    factors = None if (scale == common).all() else common / scale
    coefficients, squares = np.zeros((count, len(basis))), np.zeros(count)
    for rows, columns, block in job.blocks(mean):
        if factors is not None:
            block *= factors[columns]
        coefficients[rows] += block @ basis[:, columns].T
        squares[rows] += np.vecdot(block, block)
    return coefficients / common, squares / common**2


def _project_few(
    job: tiles.Job, mean: np.ndarray, scale: np.ndarray, basis: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    from quadlift.compression.sweeps import project_rows

    count = job.rows.stop - job.rows.start
    coefficients, squares = np.zeros((count, len(basis))), np.zeros(count)
    for rows, tile in job.read():
        project_rows(_floats(tile), mean, 1 / scale, _floats(basis), coefficients[rows], squares[rows])
        del tile
    return coefficients, squares


def _floats(values: np.ndarray) -> np.ndarray:
    """In one of the two types that kernels take."""
    return np.ascontiguousarray(values, np.float32 if values.dtype == np.float32 else np.float64)

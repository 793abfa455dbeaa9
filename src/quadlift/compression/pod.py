"""Proper orthogonal decomposition by a randomised sketch (Halko, Martinsson and Tropp, 2011).

The first pass takes each cell's mean and variance and random sums of the rows, whose span holds
the leading modes. The second projects the rows onto that span, where a small SVD finishes the job.
Where the span misses too much, two more passes refine it. With few rows or few cells the span is
complete and the result exact.
"""

import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from quadlift import parts
from quadlift.compression.passes import Passes, Projection
from quadlift.compression.scaling import Scaling, choose_scaling
from quadlift.compression.spectrum import noise_floor, tail_energies
from quadlift.data import Dataset
from quadlift.errors import DataError
from quadlift.work import Work, one_blas_thread

MAX_MODES = 128
BASIS_BYTES = 385e6
_FEWEST_VECTORS = 32
_SPARE_VECTORS = 8
_EXACT_UP_TO = 256
_TAIL = 1e-7
_TAIL_WORTH_REFINING = 1e-5
_CHUNK = 4096


@dataclass(frozen=True, eq=False)
class Compressed:
    """The scaled rows of each run are `coefficients @ modes`, but for a squared norm of `lost` each.

    `noise` is the standard deviation a cell, in scaled units, of a white floor in the singular
    values, or 0. `key` is a digest of the contents, under which further work can be checkpointed.
    """

    scaling: Scaling
    modes: np.ndarray
    coefficients: list[np.ndarray]
    lost: list[np.ndarray]
    singular_values: np.ndarray
    noise: float
    key: str


def measure_scaling(data: Dataset, work: Work) -> Scaling:
    """The scaling alone, in one pass."""
    passes = Passes(data, work, 0)
    sketch = passes.sketch(np.empty((passes.rows, 0)), "Measuring the data")
    return choose_scaling(data, sketch.mean, sketch.variance).scaling


def compress(data: Dataset, work: Work) -> Compressed:
    """Scale the data and find its leading modes, in two passes over it or at most four."""
    vectors = _vector_count(sum(map(len, data)), data.layout.size)
    passes = Passes(data, work, vectors)
    source = None
    if all(run.source for run in data):
        source = parts.digest([_context(data), [(run.source, run.fingerprint) for run in data]])
    with one_blas_thread():
        compressed = work.remember(source and f"{source} compressed", _compress, passes, vectors, source)
    return compressed


def _vector_count(rows: int, size: int) -> int:
    affordable = max(int(BASIS_BYTES / (8 * max(rows, size))), _FEWEST_VECTORS)
    complete = min(rows, size)
    count = (
        complete if complete <= min(_EXACT_UP_TO, affordable) else min(affordable, MAX_MODES + _SPARE_VECTORS)
    )
    if hasattr(os, "sysconf"):
        needed = 8 * (2 * count + 8) * (rows + size)
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        if needed > memory:
            raise DataError(
                f"Compressing {rows:,} snapshots of {size:,} values needs {needed / 1e9:.0f} GB of memory, and "
                f"this machine has {memory / 1e9:.0f} GB. Coarsen the grid, thin the rows or use a larger machine."
            )
    return count


def _context(data: Dataset) -> object:
    return [data.layout, [(run.times, run.inputs, run.parameters) for run in data]]


def _compress(passes: Passes, vectors: int, source: str | None) -> Compressed:
    data, work = passes.data, passes.work
    if vectors == passes.size:
        weights = np.empty((passes.rows, 0))
    elif vectors == passes.rows:
        weights = np.eye(vectors)
    else:
        weights = np.random.default_rng(0).uniform(-1, 1, (passes.rows, vectors))
    sketch = work.remember(source and f"{source} 1", passes.sketch, weights, "Reading the data")
    scaling, rounding, varying = choose_scaling(data, sketch.mean, sketch.variance)
    # Without a source the first pass is always made, and what it finds identifies the data.
    sketched = weights.size > 0
    key = source or (parts.digest([_context(data), sketch]) if sketched and data[0].is_lazy else None)

    if sketched:
        basis = _orthonormal(passes, sketch.sums, scaling)
    else:
        basis = [np.eye(vectors)[:, strip.columns] for strip in passes.strips]
    del sketch, weights
    projection = work.remember(key and f"{key} 2", passes.project, scaling, basis, "Compressing")
    total = projection.squares.sum()
    negligible = max(_TAIL**2 * total, rounding * passes.rows)

    is_complete = vectors in (passes.rows, passes.size)
    if not is_complete and _outside(projection).sum() > max(_TAIL_WORTH_REFINING**2 * total, negligible):
        del basis
        weights = np.linalg.qr(projection.coefficients).Q
        sums = work.remember(key and f"{key} 3", passes.sketch, weights, "Refining the modes").sums
        basis = _orthonormal(passes, sums, scaling)
        projection = work.remember(key and f"{key} 4", passes.project, scaling, basis, "Compressing again")

    singular_values, rotation = _singular(projection.coefficients)
    coefficients = projection.coefficients @ rotation.T
    lost = np.zeros(passes.rows) if is_complete else _outside(projection)
    rank = int((tail_energies(singular_values, lost.sum()) > negligible).sum())
    floor = noise_floor(singular_values, lost.sum(), coefficients, varying)
    rank, noise = floor if floor and floor[0] < rank else (rank, 0.0)
    rank = min(max(rank, 1), len(singular_values), MAX_MODES)

    lost += np.vecdot(coefficients[:, rank:], coefficients[:, rank:])
    coefficients = coefficients[:, :rank].copy()
    modes = np.empty((rank, passes.size))
    for strip, part in zip(passes.strips, basis, strict=True):
        if isinstance(strip.columns, slice):
            np.matmul(rotation[:rank], part, out=modes[:, strip.columns])
        else:
            modes[:, strip.columns] = rotation[:rank] @ part
    starts = list(itertools.accumulate(map(len, data)))[:-1]
    digest = parts.digest([_context(data), scaling, coefficients, lost])
    return Compressed(
        scaling, modes, np.split(coefficients, starts), np.split(lost, starts), singular_values, noise, digest
    )


def _outside(projection: Projection) -> np.ndarray:
    inside = np.vecdot(projection.coefficients, projection.coefficients)
    return np.maximum(projection.squares - inside, 0.0)


def _orthonormal(passes: Passes, sums: list[np.ndarray], scaling: Scaling) -> list[np.ndarray]:
    """Turn the sums, in place, into an orthonormal basis of their scaled span.

    One round through the Gram matrix resolves directions down to 1e-8 of the largest, and leaves the
    weaker ones short. The second round finishes those above 1e-10 and drops the rest.
    """
    for strip, part in zip(passes.strips, sums, strict=True):
        part /= scaling.scale[strip.columns]
    for floor, cut in ((1e-15, -np.inf), (0.0, 1e-5)):
        values, vectors = np.linalg.eigh(sum(chunk @ chunk.T for chunk in _chunks(sums)))
        kept = values > cut * values[-1]
        transform = (vectors[:, kept] / np.sqrt(np.maximum(values[kept], floor * values[-1]))).T
        for chunk in _chunks(sums):
            chunk[: len(transform)] = transform @ chunk
        sums = [part[: len(transform)] for part in sums]
    return sums


def _chunks(matrix: list[np.ndarray]) -> Iterator[np.ndarray]:
    return (part[:, start : start + _CHUNK] for part in matrix for start in range(0, part.shape[1], _CHUNK))


def _singular(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Singular values and right vectors of a tall matrix, by QR of one chunk of rows after another."""
    triangle = matrix[:0]
    for start in range(0, len(matrix), _CHUNK):
        triangle = np.linalg.qr(np.vstack([triangle, matrix[start : start + _CHUNK]]), mode="r")
    _, values, vectors = np.linalg.svd(triangle, full_matrices=False)
    # The signs are arbitrary; tying them to the data makes them the same however it was stored.
    first_rows = matrix[:_CHUNK] @ vectors.T
    return values, vectors * np.where(np.cumsum(first_rows, axis=0).sum(axis=0) < 0, -1.0, 1.0)[:, None]

"""Proper orthogonal decomposition by a randomised sketch (Halko, Martinsson and Tropp, 2011).

The first pass takes each cell's mean and variance and random sums of the rows, whose span holds
the leading modes. The second projects the rows onto that span, where a small SVD finishes the job.
Where the span misses too much, two more passes refine it. With few rows or few cells the span is
complete and the result exact.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from quadlift import parts
from quadlift.compression.passes import Passes, Projection
from quadlift.compression.scaling import Measured, Scaling, choose_scaling
from quadlift.compression.spectrum import noise_floor, tail_energies
from quadlift.data import Dataset
from quadlift.errors import DataError
from quadlift.work import Work, one_blas_thread

MAX_MODES = 128
_MOST_FURTHER_MODES = 32
BASIS_BYTES = 385e6
_FEWEST_VECTORS = 32
_SPARE_VECTORS = 8
_EXACT_UP_TO = 256
_TAIL = 1e-9
_TAIL_WORTH_REFINING = 1e-5
_CHUNK = 4096


@dataclass(frozen=True, eq=False)
class Compressed:
    """The scaled rows of each run are `coefficients @ modes`, but for a squared norm of `lost` each.

    The first `trained` modes are the training rows' own, and the others add what those miss of the rest.
    `noise` is the standard deviation a cell, in scaled units, of a white floor in the singular
    values, or 0. `key` is a digest of the contents, under which further work can be checkpointed.
    """

    scaling: Scaling
    modes: np.ndarray
    trained: int
    coefficients: list[np.ndarray]
    lost: list[np.ndarray]
    singular_values: np.ndarray
    noise: float
    key: str


@dataclass(frozen=True, eq=False)
class _Span:
    """An orthonormal basis by strip; `negligible` is the share of the squared norm that modes may leave.

    `mark` is a digest of a random sum of the rows, which any change to the values alters.
    """

    measured: Measured
    basis: list[np.ndarray]
    negligible: float
    mark: str


def measure_scaling(data: Dataset, work: Work) -> Scaling:
    """The scaling alone, in one pass."""
    passes = Passes(data, work, 0)
    sketch = passes.sketch(np.empty((passes.rows, 0)), "Reading the data")
    return choose_scaling(data, sketch.mean, sketch.variance).scaling


def compress(data: Dataset, work: Work, training: np.ndarray | None = None) -> Compressed:
    """Scale the data and find its leading modes, in two passes over it or at most four.

    The scaling, the noise and the leading modes come from the rows that `training` marks, through all runs.
    """
    vectors = _vector_count(sum(map(len, data)), data.layout.size)
    passes = Passes(data, work, vectors, training)
    is_complete = vectors in (passes.rows, passes.size)
    context = parts.digest([data.layout, [(run.times, run.inputs, run.parameters) for run in data], training])
    sources = [run.source for run in data]
    key = parts.digest([context, sources]) if any(run.is_lazy for run in data) else None

    def project(span: _Span) -> tuple[Projection, str | None]:
        # Another machine may find another basis for the same span, so the basis is part of the key.
        own_key = key and parts.digest([key, span.mark, [part.sum(axis=0) for part in span.basis]])
        return work.remember(
            own_key, passes.project, span.measured.scaling, span.basis, "Compressing"
        ), own_key

    with one_blas_thread():
        # Where no source vouches for the values, the first pass is always made, and its mark does.
        span = work.remember(key if all(sources) else None, _first_span, passes, vectors)
        projection, first_key = project(span)
        missed = _outside(projection).sum() / projection.squares.sum()
        if not is_complete and missed > max(_TAIL_WORTH_REFINING**2, span.negligible):
            span.basis.clear()  # there may be no room for two
            span = work.remember(
                first_key and f"{first_key} refined", _refined_span, passes, span, projection
            )
            projection, _ = project(span)
        outside = np.zeros(passes.rows) if is_complete else _outside(projection)
        return _truncate(passes, span, projection, outside, context)


def _vector_count(rows: int, size: int) -> int:
    affordable = max(int(BASIS_BYTES / (8 * max(rows, size))), _FEWEST_VECTORS)
    count = min(rows, size)
    if count > min(_EXACT_UP_TO, affordable):
        count = min(affordable, MAX_MODES + _SPARE_VECTORS)
    needed = 8 * (2 * count + 8) * (rows + size)
    if needed > 2 * BASIS_BYTES:
        import psutil

        if needed > (memory := psutil.virtual_memory().total):
            raise DataError(
                f"Compressing {rows:,} snapshots of {size:,} values needs {needed / 1e9:.0f} GB of memory, "
                f"but there are {memory / 1e9:.0f} GB. Coarsen the grid, thin the rows or use more memory."
            )
    return count


def _first_span(passes: Passes, vectors: int) -> _Span:
    random = np.random.default_rng(0)
    if vectors == passes.size:
        weights = random.uniform(-1, 1, (passes.rows, 1))  # for the mark alone
    elif vectors == passes.rows:
        weights = np.eye(vectors)
    elif passes.is_vast:  # each row enters one sum, and its neighbours others (Clarkson and Woodruff, 2013)
        targets = random.random((-(-passes.rows // vectors), vectors)).argsort().ravel()[: passes.rows]
        weights = np.eye(vectors)[targets]
        weights *= random.uniform(1, 2, (passes.rows, 1)) * random.choice([-1, 1], (passes.rows, 1))
    else:
        weights = random.uniform(-1, 1, (passes.rows, vectors))
    is_complete = vectors in (passes.rows, passes.size)
    precision = np.float64 if is_complete else _stored_precision(passes.data)
    sketch = passes.sketch(weights, "Reading the data", precision)
    measured = choose_scaling(passes.data, sketch.mean, sketch.variance)
    mix = random.uniform(1, 2, weights.shape[1])
    mark = parts.digest([sketch.mean, sketch.variance, [mix @ part for part in sketch.sums]])
    # Products in float32 add rounding errors of their own.
    negligible = max(_TAIL**2, measured.rounding + float(np.finfo(precision).eps) ** 2)
    if vectors == passes.size:
        basis = [np.eye(vectors)[:, strip.columns] for strip in passes.strips]
    else:
        basis = _orthonormal(passes, sketch.sums, measured.scaling, 0.0 if is_complete else negligible)
    return _Span(measured, basis, negligible, mark)


def _refined_span(passes: Passes, span: _Span, projection: Projection) -> _Span:
    """One step of subspace iteration."""
    weights = np.linalg.qr(projection.coefficients).Q
    sketch = passes.sketch(weights, "Refining the modes", _stored_precision(passes.data))
    return replace(span, basis=_orthonormal(passes, sketch.sums, span.measured.scaling, 0.0))


def _stored_precision(data: Dataset) -> type:
    """Sums of float32 data lose little in float32, and take half the time."""
    is_single = all(
        array.dtype in (np.float32, np.complex64) for run in data for array in run.fields.values()
    )
    return np.float32 if is_single else np.float64


def _truncate(
    passes: Passes, span: _Span, projection: Projection, outside: np.ndarray, context: str
) -> Compressed:
    training = passes.training
    singular_values, rotation = _singular(projection.coefficients[training])
    tails = tail_energies(singular_values, outside[training].sum())
    # What lies outside the span is past saving, so the modes are kept down to a share of that too.
    trained = int((tails > max(span.negligible * tails[0], 1.01 * tails[-1])).sum())
    own = projection.coefficients[training] @ rotation.T
    floor = noise_floor(singular_values, outside[training].sum(), own, span.measured.varying)
    # The errors of rounding are white too, but they are not what users call noise.
    trained, noise = floor if floor and tails[floor[0]] > 25 * span.negligible * tails[0] else (trained, 0.0)
    trained = min(max(trained, 1), MAX_MODES)
    rotation = rotation[:trained]
    if not training.all():
        usual = max(tails[trained], span.negligible * tails[0]) / training.sum()
        rotation = np.vstack([rotation, _further(projection.coefficients[~training], rotation, usual)])

    rank, coefficients = len(rotation), projection.coefficients @ rotation.T
    coefficients[training, trained:] = 0
    remainder = projection.coefficients - coefficients @ rotation
    lost = outside + np.vecdot(remainder, remainder)
    modes = np.empty((rank, passes.size))
    for strip in passes.strips:  # there may be no room for both the basis and the modes
        modes[:, strip.columns] = rotation @ span.basis.pop(0)
    scaling, starts = span.measured.scaling, list(itertools.accumulate(map(len, passes.data)))[:-1]
    key = parts.digest([context, scaling, coefficients, lost])
    by_run = np.split(coefficients, starts), np.split(lost, starts)
    return Compressed(scaling, modes, trained, *by_run, singular_values, noise, key)


def _further(coefficients: np.ndarray, rotation: np.ndarray, usual: float) -> np.ndarray:
    """Modes for what these rows hold beside the others, beyond twice the `usual` squared remainder."""
    values, vectors = _singular(coefficients - coefficients @ rotation.T @ rotation)
    count = int((tail_energies(values, 0.0) > 2 * usual * len(coefficients)).sum())
    return vectors[: min(count, _MOST_FURTHER_MODES)]


def _outside(projection: Projection) -> np.ndarray:
    inside = np.vecdot(projection.coefficients, projection.coefficients)
    return np.maximum(projection.squares - inside, 0.0)


def _orthonormal(
    passes: Passes, sums: list[np.ndarray], scaling: Scaling, negligible: float
) -> list[np.ndarray]:
    """Turn the sums, in place, into an orthonormal basis of their scaled span.

    One round through the Gram matrix resolves directions down to 1e-8 of the largest, and leaves the
    weaker ones short. The second round finishes those above 1e-10 and drops the rest. Directions that
    hold only their part of a `negligible` share are rounding errors, and would slow the next pass.
    """
    for strip, part in zip(passes.strips, sums, strict=True):
        part /= scaling.scale[strip.columns]
    for is_first in (True, False):
        values, vectors = np.linalg.eigh(sum(chunk @ chunk.T for chunk in _chunks(sums)))
        resolved = 1e-15 * values[-1]
        cut = 2 * negligible * values.sum() / len(values) if is_first else 1e-5 * values[-1]
        kept = (values >= min(cut, values[-1])) | (cut < resolved)
        transform = (vectors[:, kept] / np.sqrt(np.maximum(values[kept], resolved))).T
        for chunk in _chunks(sums):
            chunk[: len(transform)] = transform @ chunk
        sums = [part[: len(transform)] for part in sums]
    return sums


def _chunks(matrix: list[np.ndarray]) -> Iterator[np.ndarray]:
    return (part[:, start : start + _CHUNK] for part in matrix for start in range(0, part.shape[1], _CHUNK))


def _singular(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Singular values and right vectors of a tall matrix, by QR of one chunk of rows after another."""
    triangle: Any = matrix[:0]
    for start in range(0, len(matrix), _CHUNK):
        triangle = np.linalg.qr(np.vstack([triangle, matrix[start : start + _CHUNK]]), mode="r")
    _, values, vectors = np.linalg.svd(triangle, full_matrices=False)
    # The signs are arbitrary; tying them to the data makes them the same however it was stored.
    leaning = vectors @ np.cumsum(matrix[:_CHUNK], axis=0).sum(axis=0)
    return values, vectors * np.where(leaning < 0, -1.0, 1.0)[:, None]

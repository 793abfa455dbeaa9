"""Cut the snapshot matrix (all runs' rows by all cells) into pieces that its store reads quickly.

A strip is a range of columns: a slab along one field's first axis. A job takes one strip over a
group of rows. It reads that in tiles of whole storage chunks, and computes on cache-sized blocks.
"""

import itertools
import math
import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from quadlift.data import Dataset, Field, Run, arrays
from quadlift.work import report

TILE_CELLS = 4_000_000  # not a power of two, whose rows would compete for the same cache lines
_LARGEST_TILE_CELLS = 2**25
_TILE_ROWS = 128  # enough for matrix products to run at full speed
_BLOCK_CELLS = 2**16


@dataclass(frozen=True, eq=False)
class Strip:
    """`columns` picks the strip's entries from the flat vector, and `height` is its tiles' row count."""

    field: Field
    slab: slice
    columns: slice | np.ndarray
    width: int
    height: int


@dataclass(frozen=True, eq=False)
class Job:
    """`rows` counts through all runs, and `tiles` are the same rows within their runs."""

    strip_index: int
    strip: Strip
    rows: slice
    tiles: tuple[tuple[Run, slice], ...]

    def read(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield each tile's rows within the job, and its values. Let go of those before the next."""
        top = 0
        for done, (run, rows) in enumerate(self.tiles):
            report(done / len(self.tiles))
            yield slice(top, top := top + rows.stop - rows.start), _read(self.strip, run, rows)

    def blocks(self, origin: np.ndarray) -> Iterator[tuple[slice, slice, np.ndarray]]:
        """Yield the job's (rows, columns, values minus `origin`, in its type). Each overwrites the last."""
        buffer = np.empty(_BLOCK_CELLS, origin.dtype)
        for rows, tile in self.read():
            height = min(len(tile), max(2 * _TILE_ROWS, _BLOCK_CELLS // self.strip.width))
            width = _BLOCK_CELLS // height
            for i, j in itertools.product(range(0, len(tile), height), range(0, tile.shape[1], width)):
                raw = tile[i : i + height, j : j + width]
                block = buffer[: raw.size].reshape(raw.shape)
                np.subtract(raw, origin[j : j + width], out=block)
                yield slice(rows.start + i, rows.start + i + len(block)), slice(j, j + width), block
            del tile, raw

    def check(self) -> None:
        """Read the job's rows again, to name the one that holds a stray NaN or infinity."""
        for run, rows in self.tiles:
            _check(self.strip, run, rows, _stored(self.strip, run, rows))


def cut_strips(data: Dataset) -> list[Strip]:
    longest = max(data, key=len)
    strips = []
    for field in data.layout.fields:
        length, layer = (field.shape or (1,))[0], math.prod(field.shape[1:])
        height, thickness = _tile_shape(longest.fields[field.name], length, layer)
        counts = (
            np.full(length, layer) if field.mask is None else (~field.mask).reshape(length, -1).sum(axis=1)
        )
        edges = data.layout.slices[field.name].start + np.r_[0, np.cumsum(counts)]
        for start in range(0, length, thickness):
            slab = slice(start, min(start + thickness, length))
            first, last = int(edges[slab.start]), int(edges[slab.stop])
            columns: slice | np.ndarray = slice(first, last)
            if field.is_complex:
                # In memory, real and imaginary parts alternate.
                columns = np.add.outer(np.arange(first, last), [0, field.cells]).ravel()
            strips.append(Strip(field, slab, columns, (last - first) * (1 + field.is_complex), height))
    return [strip for strip in strips if strip.width]


def cut_jobs(data: Dataset, strips: list[Strip], groups: int) -> list[Job]:
    """Up to `groups` jobs for each strip, but none much smaller than a tile."""
    jobs = []
    for index, strip in enumerate(strips):
        tiles = [
            (run, slice(start, min(start + strip.height, len(run))))
            for run in data
            for start in range(0, len(run), strip.height)
        ]
        edges = np.cumsum([0, *(rows.stop - rows.start for _, rows in tiles)]).tolist()
        count = min(groups, len(tiles), math.ceil(edges[-1] * strip.width / TILE_CELLS))
        for a, b in itertools.pairwise(len(tiles) * group // count for group in range(count + 1)):
            jobs.append(Job(index, strip, slice(edges[a], edges[b]), tuple(tiles[a:b])))
    return jobs


def can_travel(data: Dataset) -> bool:
    """Whether workers can read the states for themselves. Sending them costs more than a pass here."""
    for array in (array for run in data for array in run.fields.values()):
        stored = array.array if isinstance(array, arrays.RowView) else array
        if isinstance(stored, np.ndarray) or arrays.is_persisted(stored):
            return False
        try:
            import cloudpickle

            cloudpickle.dumps(stored)
        except (TypeError, NotImplementedError, pickle.PicklingError):
            return False
    return True


def _tile_shape(array: Any, length: int, layer: int) -> tuple[int, int]:
    """Rows and slab thickness of a tile, in whole chunks; `layer` is the cells in a slab of thickness 1."""
    rows = array.shape[0]
    chunks = [size if np.ndim(size) == 0 else max(size) for size in getattr(array, "chunks", None) or ()]
    chunk_rows, chunk_thickness = min([*chunks, 1][0], rows), min([*chunks, 1, 1][1], length)
    wanted_rows = max(chunk_rows, min(rows, _TILE_ROWS))
    thickness = min(_multiple(chunk_thickness, TILE_CELLS // (wanted_rows * layer)), length)
    width = thickness * layer
    # Chunks that hold whole snapshots make wide tiles, which may grow to keep a useful height.
    height = _multiple(chunk_rows, max(TILE_CELLS // width, min(_TILE_ROWS, _LARGEST_TILE_CELLS // width)))
    if height * width > max(_LARGEST_TILE_CELLS, math.prod(chunks)):
        # A slab of these chunks would not fit in memory, so each is read several times.
        thickness = max(max(_LARGEST_TILE_CELLS, math.prod(chunks)) // (height * layer), 1)
        height = min(height, max(_LARGEST_TILE_CELLS, math.prod(chunks)) // layer or 1)
    return height, thickness


def _multiple(unit: int, target: int) -> int:
    return unit * max(target // unit, 1)


def _stored(strip: Strip, run: Run, rows: slice) -> np.ndarray:
    slab = (strip.slab,) if strip.field.shape else ()
    return arrays.read(run.fields[strip.field.name], rows, *slab).reshape(rows.stop - rows.start, -1)


def _check(strip: Strip, run: Run, rows: slice, values: np.ndarray) -> None:
    first_cell = strip.slab.start * math.prod(strip.field.shape[1:])
    run.layout.check_values(
        strip.field, values, lambda row: f"run {run.number}, row {rows.start + row}", first_cell
    )


def _read(strip: Strip, run: Run, rows: slice) -> np.ndarray:
    """(rows, strip.width) real numbers in their stored precision."""
    values, field = _stored(strip, run, rows), strip.field
    if field.mask is not None:
        _check(strip, run, rows, values)
        values = values.compress(~np.atleast_1d(field.mask)[strip.slab].ravel(), axis=1)
    if field.is_complex:
        values = np.ascontiguousarray(values, np.result_type(values.dtype, np.complex64))
        values = values.view(values.real.dtype)
    return values

"""The rows that one training uses: thinned where data is dense, and spread stretches where it is long."""

from typing import NamedTuple

import numpy as np

from quadlift.compression.spectrum import tail_energies
from quadlift.dynamics.signal import DEGREE, interpolate, spline
from quadlift.dynamics.stepping import Steps
from quadlift.errors import DataError
from quadlift.preparation.split import Part

DELAYED_MODES = 8  # that a history holds
_WIDEST_SPACING = 0.35  # in progress
_OPENING_ROWS = 6
_AFFORDABLE_ROWS = 1000  # too few to be worth leaving whole stretches out
_FEWEST_STRETCHES, _MOST_STRETCHES = 3, 200  # of data that is too long


class Series(NamedTuple):
    """One run. The mean of ‖coefficients‖² + lost over the training rows is about 1."""

    times: np.ndarray  # since the run's start, in the model's unit
    coefficients: np.ndarray
    drive: np.ndarray
    lost: np.ndarray  # the squared norm outside the modes
    is_sound: np.ndarray  # False at a glitch

    def cut(self, rows: slice | np.ndarray) -> "Series":
        return Series(*(part[rows] for part in self))

    @property
    def mended(self) -> np.ndarray:
        """The coefficients, interpolated across the glitches."""
        if self.is_sound.all() or not self.is_sound.any():
            return self.coefficients
        return spline(self.times[self.is_sound], self.coefficients[self.is_sound])(self.times)


class Table(NamedTuple):
    """Stretches of rows, end to end. `share` weighs a row by the snapshots that it stands for."""

    first: np.ndarray  # True where a stretch begins
    run: np.ndarray
    row: np.ndarray
    times: np.ndarray
    progress: np.ndarray  # time, or the length of the path where the state moves faster than usual
    cubics: np.ndarray  # the drive since the row before, as `Steps` takes it
    coefficients: np.ndarray
    lost: np.ndarray
    drive: np.ndarray
    past: np.ndarray  # (rows, lags, leading modes + drive)
    share: np.ndarray

    def take(self, rows: np.ndarray) -> "Table":
        return Table(*(column[rows] for column in self))

    @property
    def stretches(self) -> list[np.ndarray]:
        return np.split(np.arange(len(self.first)), np.flatnonzero(self.first)[1:])

    @property
    def longest(self) -> float:
        return float(self.progress.max())

    @property
    def duration(self) -> float:
        return float(self.progress[np.roll(self.first, -1)].sum())

    def steps(self, restart: np.ndarray) -> Steps:
        return Steps(restart, np.diff(self.times, prepend=0) * ~restart, self.cubics)

    def windows(self, span: float) -> np.ndarray:
        """True where a window begins, for windows of about this much progress and at least three rows."""
        restart = self.first.copy()
        for rows in self.stretches:
            count = max(1, min(round(self.progress[rows[-1]] / span), len(rows) // 3))
            restart[rows[np.arange(count) * len(rows) // count]] = True
        return restart

    def modes_for(self, error: float) -> int:
        """How many modes leave no more than this error."""
        return max(1, int((tail_energies(np.sqrt(self.share @ self.coefficients**2), 0.0) > error**2).sum()))


def tabulate(
    runs: list[Series], parts: tuple[Part, ...], most_rows: int, lags: np.ndarray, noise: float, hold: bool
) -> Table:
    """Glitches are left out, and so are rows with less past than the `lags`."""
    usable = []
    for number, first, stop in parts:
        has_past = runs[number].times[first:stop] >= lags.max(initial=0) * (1 - 1e-6)
        if len(rows := first + np.flatnonzero(has_past & runs[number].is_sound[first:stop])) > 1:
            usable.append((number, rows))
    if not usable:
        raise DataError(
            f"Encoding from a history needs runs of well over {len(lags)} snapshots. "
            "Give longer runs, or pass hidden_state=False."
        )
    # Gauss points give the cubic with the input's own moments, however finely that was sampled.
    nodes, weights = np.polynomial.legendre.leggauss(16)
    nodes, root = (nodes + 1) / 2, np.sqrt(weights)
    to_cubic = np.linalg.pinv(root[:, None] * nodes[:, None] ** np.arange(DEGREE + 1)) * root
    columns = []
    for number, rows in _stretches(runs, usable, most_rows, noise):
        run = runs[number].cut(rows)
        begin = runs[number].times.searchsorted(run.times[0] - lags.max(initial=0))
        near = runs[number].cut(slice(max(begin - 8, 0), rows[-1] + 9))
        durations = np.diff(run.times, prepend=run.times[0])[:, None]
        cubics = to_cubic @ interpolate(near.times, near.drive, hold)(
            run.times[:, None] + durations * (nodes - 1)
        )
        past = np.empty((len(rows), 0, 0))
        if len(lags):
            signal = spline(near.times, np.hstack([near.mended[:, :DELAYED_MODES], near.drive]))
            past = signal(run.times[:, None] - lags)
        place = rows == rows[0], np.full(len(rows), number), rows, run.times, _progress(run, noise)
        columns.append((*place, cubics, run.coefficients, run.lost, run.drive, past, np.gradient(rows)))
    table = Table(*map(np.concatenate, zip(*columns, strict=True)))
    return table._replace(share=table.share / table.share.sum())


def _progress(run: Series, noise: float) -> np.ndarray:
    moves = (np.diff(run.coefficients, axis=0) ** 2).sum(axis=1)
    moves = np.sqrt(np.where(moves > 20 * noise**2, moves, 0))  # noise says nothing about speed
    return np.cumulative_sum(np.maximum(np.diff(run.times), moves), include_initial=True)


def _stretches(
    runs: list[Series], parts: list[tuple[int, np.ndarray]], most_rows: int, noise: float
) -> list[tuple[int, np.ndarray]]:
    if sum(len(rows) for _, rows in parts) <= most_rows:
        return parts
    lengths = [_progress(runs[number].cut(rows), noise) for number, rows in parts]
    spacing = min(_WIDEST_SPACING, sum(length[-1] for length in lengths) / most_rows)
    stretches = []
    for (number, rows), length in zip(parts, lengths, strict=True):
        kept = np.diff(length // spacing, prepend=-1) > 0
        kept[-1] = True
        kept[: _OPENING_ROWS * (rows[0] == 0)] = True  # a start often holds a quick, small transient
        stretches.append((number, rows[kept]))
    count = total = sum(len(rows) for _, rows in stretches)
    if total > max(1.5 * most_rows, _AFFORDABLE_ROWS):
        size = most_rows // _FEWEST_STRETCHES
        stretches = [
            (n, piece) for n, rows in stretches for piece in np.array_split(rows, -(-len(rows) // size))
        ]
        count = max(1, len(stretches) * most_rows // total)
    # Spread by how far they reach, from the furthest down, so that the model sees the extremes.
    order = np.argsort([-(runs[n].coefficients[rows] ** 2).sum(axis=1).max() for n, rows in stretches])
    count = min(count, len(stretches), _MOST_STRETCHES)
    return [stretches[i] for i in np.sort(order[np.arange(count) * len(order) // count])]

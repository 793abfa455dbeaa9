"""The rows that one training uses: thinned where data is dense, and spread stretches where it is long."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from quadlift.compression.spectrum import tail_energies
from quadlift.dynamics.polynomial import extended, to_tensor
from quadlift.dynamics.signal import DEGREE, interpolate
from quadlift.model.history import NOTICEABLE_NOISE
from quadlift.training.observation import Observer
from quadlift.training.rollout import Steps
from quadlift.training.series import Reduced

_WIDEST_SPACING = 0.35  # in time or path length, whichever is longer
_MOST_STRETCHES = 200
_OPENING_ROWS = 6
_MOST_AMPLIFICATION = 300
_MOST_SUBSTEPS = 20  # a row, or a time unit where rows lie further apart


class Part(NamedTuple):
    """Rows `first` to `stop` of a run."""

    run: int
    first: int
    stop: int


@dataclass(frozen=True)
class Table:
    """Stretches of consecutive rows, end to end. `share` weighs a row by the snapshots it stands for."""

    first: np.ndarray  # True where a stretch begins
    run: np.ndarray
    row: np.ndarray
    times: np.ndarray  # since the stretch began
    drive_cubics: np.ndarray  # from the row before, as `Steps` takes them
    coefficients: np.ndarray
    drive: np.ndarray
    observed: np.ndarray  # what the encoder reads
    share: np.ndarray
    input_count: int
    strengths: np.ndarray  # of the guesses at the state, as in `Observer`
    noise: float  # within the modes
    exact_starts: bool  # whether one row's encoding is free of noise

    @property
    def guesses(self) -> np.ndarray:
        return self.observed[:, self.parameter_count : self.parameter_count + len(self.strengths)]

    @property
    def parameter_count(self) -> int:
        return self.drive.shape[1] - self.input_count

    def modes_for(self, error: float) -> int:
        """How many modes leave no more than this error."""
        return max(1, int((tail_energies(np.sqrt(self.share @ self.coefficients**2), 0.0) > error**2).sum()))

    @property
    def durations(self) -> np.ndarray:
        return np.diff(self.times, prepend=0) * ~self.first

    @property
    def longest(self) -> float:
        return float(self.times.max())

    def windows(self, span: float) -> np.ndarray:
        """True where a window begins, for windows of about this span and at least three rows."""
        restart, firsts = self.first.copy(), np.flatnonzero(self.first)
        for first, stop in zip(firsts, [*firsts[1:], len(restart)], strict=True):
            count = max(1, min(round(self.times[stop - 1] / span), (stop - first) // 3))
            restart[first + np.arange(count) * (stop - first) // count] = True
        return restart

    def jacobians(self, weights: np.ndarray, latent: np.ndarray) -> np.ndarray:
        """The derivatives (rows, r, r) of the rate along this latent path."""
        return 2 * np.tensordot(
            extended(latent, self.drive), to_tensor(weights)[:, 1 : 1 + len(weights)], (1, 2)
        )

    def amplification(self, restart: np.ndarray, jacobians: np.ndarray) -> np.ndarray:
        """How much more than usual an error at each row grows, in mean square, within its window."""
        identity = np.eye(jacobians.shape[1])
        half = (jacobians + np.roll(jacobians, 1, axis=0)) * self.durations[:, None, None] / 4
        moves = np.linalg.solve(identity - half, identity + half)
        total, rows, growth = 0 * identity, 0, np.empty(len(moves))
        for row in reversed(range(len(moves))):
            total, rows = total + identity, rows + 1
            growth[row] = total.trace() / rows
            total, rows = (0 * identity, 0) if restart[row] else (moves[row].T @ total @ moves[row], rows)
        return np.nan_to_num(growth / np.nanmedian(growth), nan=np.inf).clip(1, _MOST_AMPLIFICATION)

    def steps(self, restart: np.ndarray, jacobians: np.ndarray, tolerance: float) -> Steps:
        """Substeps so short that RK4 drifts by about `tolerance` a time unit.

        Training would otherwise learn RK4's own error, and the operators would not be the model.
        """
        speed = abs(np.linalg.eigvals(jacobians)).max(axis=1)
        angle = np.clip((3 * tolerance) ** 0.25, 0.06, 0.5)
        wanted = self.durations * np.maximum(speed * max(0.8, 0.4 / angle), 1 / angle)
        substeps = np.ceil(np.minimum(wanted, _MOST_SUBSTEPS * np.maximum(self.durations, 1)))
        return Steps(restart, self.durations, substeps.astype(int) * ~restart, self.drive_cubics)


def tabulate(
    reduced: Reduced, observer: Observer, observed: list[np.ndarray], parts: tuple[Part, ...], most_rows: int
) -> Table:
    """`observed` holds what the encoder reads of the last rows of each run; earlier rows are left out."""
    skipped = [len(run.times) - len(x) for run, x in zip(reduced.runs, observed, strict=True)]
    usable = [Part(run, max(first, skipped[run]), stop) for run, first, stop in parts]
    stretches = _stretches(reduced, [part for part in usable if part.stop - part.first > 1], most_rows)
    # Gauss points give the cubic with the input's own moments, however finely that was sampled.
    nodes, weights = np.polynomial.legendre.leggauss(16)
    nodes, root = (nodes + 1) / 2, np.sqrt(weights)
    to_cubic = np.linalg.pinv(root[:, None] * nodes[:, None] ** np.arange(DEGREE + 1)) * root
    columns = []
    for number, rows in stretches:
        run = reduced.runs[number]
        times, near = run.times[rows], run.cut(slice(max(rows[0] - 8, 0), rows[-1] + 9))
        durations = np.diff(times, prepend=times[0])[:, None]
        drive = interpolate(near.times, near.drive, reduced.units.hold)(
            times[:, None] + durations * (nodes - 1)
        )
        place = rows == rows[0], np.full(len(rows), number), rows, times - times[0], to_cubic @ drive
        values = run.coefficients[rows], run.drive[rows], observed[number][rows - skipped[number]]
        columns.append((*place, *values, np.gradient(rows)))
    by_row: list[Any] = [np.concatenate(column) for column in zip(*columns, strict=True)]
    by_row[-1] = by_row[-1] / by_row[-1].sum()
    exact_starts = reduced.mode_noise < NOTICEABLE_NOISE and not len(observer.lags)
    overall: list[Any] = [reduced.input_count, observer.strengths, reduced.mode_noise, exact_starts]
    return Table(*by_row, *overall)


def _stretches(reduced: Reduced, parts: list[Part], most_rows: int) -> list[tuple[int, np.ndarray]]:
    lengths = []
    for number, first, stop in parts:
        run = reduced.runs[number].cut(slice(first, stop))
        moves = (np.diff(run.coefficients, axis=0) ** 2).sum(axis=1) - 2 * reduced.mode_noise**2
        # Under noise, single moves say nothing about where the state is fast.
        moves = np.sqrt(np.where(moves > 20 * reduced.mode_noise**2, moves, 0))
        lengths.append(np.cumulative_sum(np.maximum(np.diff(run.times), moves), include_initial=True))
    spacing = min(_WIDEST_SPACING, sum(length[-1] for length in lengths) / most_rows)
    is_short = sum(map(len, lengths)) <= most_rows
    stretches = []
    for (number, first, _), length in zip(parts, lengths, strict=True):
        kept = np.diff(length // spacing, prepend=-1) > 0
        kept[-1] = True
        kept[: _OPENING_ROWS * (first == 0)] = True  # a start often holds a quick, small transient
        stretches.append((number, first + np.flatnonzero(kept | is_short)))
    total = sum(len(rows) for _, rows in stretches)
    if total > 1.2 * most_rows:
        size = np.clip(most_rows // 6, 50, 500)
        stretches = [
            (n, piece) for n, rows in stretches for piece in np.array_split(rows, -(-len(rows) // size))
        ]
    count = len(stretches) if total <= 1.2 * most_rows else max(1, len(stretches) * most_rows // total)
    # Spread by how far they reach, from the furthest down, so that the model sees the extremes.
    order = np.argsort(
        [-(reduced.runs[n].coefficients[rows] ** 2).sum(axis=1).max() for n, rows in stretches]
    )
    count = min(count, _MOST_STRETCHES)
    return [stretches[i] for i in np.sort(order[np.arange(count) * len(order) // count])]

"""The one measure of every candidate: free runs over fixed windows of held-out and training data."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from quadlift.dynamics.law import Law
from quadlift.dynamics.stepping import escapes, roll
from quadlift.preparation.record import Record
from quadlift.preparation.table import Table
from quadlift.training.candidate import Candidate

LONG_RUNS = 16
EXACT = 1e-6  # smaller errors count as equal
_SHORTEST_HORIZON = 5.0  # about an oscillation; a third horizon lies between this and whole stretches
_MOST_WINDOWS = 8  # of a fraction
UNTIMED = 5.0  # the most by which a replay's error counts for more than that of other runs
_MOST_OPENING_ROWS = 200
_BLOCKS = 12
_STRONGER = 1.3  # than in training: the inputs, and the scatter of the starts
_ESCAPING = 10.0  # times the error, where all long runs escape
_WORST = 3.0  # the error that a run which blows up counts as


class Windows(NamedTuple):
    """Rows of a table, window after window. The `opening` rows give a start, and the rest are scored."""

    table: Table
    restart: np.ndarray
    opening: np.ndarray
    horizon: np.ndarray  # the number of each row's horizon
    block: np.ndarray  # and of the piece of the data in which it lies
    weight: np.ndarray  # adds up to one over each horizon

    @property
    def origins(self) -> np.ndarray:
        """The last opening row of each row's window."""
        return np.flatnonzero(self.opening & ~np.roll(self.opening, -1))[self.restart.cumsum() - 1]

    def at(self, horizon: int) -> "Windows":
        rows = self.horizon == horizon
        return Windows(self.table.take(rows), *(column[rows] for column in self[1:]))

    def path(self, candidate: Candidate, is_noisy: bool, tolerance: float) -> np.ndarray:
        """The free runs, each started as a user's would be."""
        restart = self.restart
        if candidate.reader.lags or is_noisy:
            starts = candidate.estimated_starts(self.table, restart, self.opening)
        else:
            restart = self.opening
            starts = candidate.encode(self.table.take(restart))
        return roll(candidate.law, self.table.steps(restart), starts, tolerance)

    def squares(self, candidate: Candidate, path: np.ndarray) -> np.ndarray:
        """Each row's squared error; infinite after a blow-up."""
        squares = (candidate.misses(self.table, path) ** 2).sum(axis=1) + self.table.lost
        return np.where(self.opening, 0, np.nan_to_num(squares, nan=np.inf, posinf=np.inf))


class Score(NamedTuple):
    """`squares` (horizons, blocks) add up to each horizon's mean square, half of it held out."""

    squares: np.ndarray
    escapes: int
    held_out: float  # the error of the whole held-out runs alone
    floor: float = 0.0  # the error outside the modes, which no candidate can lower

    @property
    def value(self) -> float:
        """Like an error. Short runs count too, as they tell candidates apart where chaos defeats all."""
        penalty = _ESCAPING ** np.sqrt(self.escapes / LONG_RUNS)
        return float(np.exp(np.log(penalty**2 * self.squares.sum(axis=1) + EXACT**2).mean() / 2))

    @property
    def short(self) -> float:
        return float(np.sqrt(self.squares[-1].sum()))

    def standard_error(self, other: "Score") -> float:
        """Of the logarithm of the ratio of the two values, from how the blocks disagree about it."""
        influence = (self.squares / self._totals - other.squares / other._totals).mean(axis=0) / 2
        return float(np.linalg.norm(influence))

    @property
    def _totals(self) -> np.ndarray:
        return self.squares.sum(axis=1, keepdims=True) + EXACT**2


class Validation(NamedTuple):
    """Training data counts too: a model of a settled cycle must also explain how it got there."""

    held_out: Windows
    training: Windows
    other_starts: Table  # that a user might well choose
    is_noisy: bool
    input_count: int

    @classmethod
    def of(cls, training: Record, held_out: Record) -> "Validation":
        opening = training.memory if training.lags or training.is_noisy else 0.0
        rows = 3200 if opening else 800
        longest = training.table(rows).longest
        fractions = np.unique(np.geomspace(1, max(longest / _SHORTEST_HORIZON, 3), 3).round().astype(int))
        unseen, seen = (
            _windows(record, rows, opening, fractions.tolist()) for record in (held_out, training)
        )
        return cls(
            unseen,
            seen,
            _other_starts(training, training.table(rows)),
            training.is_noisy,
            training.input_count,
        )

    def whole(self) -> "Validation":
        return self._replace(held_out=self.held_out.at(0), training=self.training.at(0))

    def score(self, candidate: Candidate) -> Score:
        by_side, held_out = [], np.inf
        for windows in self.training, self.held_out:
            squares = windows.squares(
                candidate, windows.path(candidate, self.is_noisy, _tolerance(candidate))
            )
            by_block = np.zeros((windows.horizon.max() + 1, _BLOCKS))
            np.add.at(
                by_block, (windows.horizon, windows.block), windows.weight * np.minimum(squares, _WORST**2)
            )
            for longer in reversed(range(len(by_block) - 1)) if windows is self.training else ():
                # A run from beside an unstable equilibrium has no set timing, and must not decide alone.
                by_block[longer] *= min(
                    1, UNTIMED**2 * by_block[longer + 1].sum() / (by_block[longer].sum() + 1e-300)
                )
            by_side.append(by_block / 2)
            held_out = float(np.sqrt(squares[windows.horizon == 0] @ windows.weight[windows.horizon == 0]))
        table = self.training.table
        # A run that escapes only long after the data ends is a much smaller risk.
        late = self.escapes(candidate, min(3 * table.longest, 100))
        escaped = late and max(self.escapes(candidate, 2 * _SHORTEST_HORIZON), -(-late // 8))
        return Score(np.hstack(by_side), escaped, held_out, float(np.sqrt(table.lost.mean())))

    def glance(self, candidate: Candidate) -> float:
        """The mean squared error over the middle horizon of the held-out data: enough to pick among twins."""
        windows = self.held_out.at(min(1, self.held_out.horizon.max()))
        squares = windows.squares(candidate, windows.path(candidate, False, _tolerance(candidate)))
        return float(windows.weight @ np.minimum(squares, _WORST**2))

    def escapes(self, candidate: Candidate, span: float) -> int:
        """Of `LONG_RUNS` runs that go a little beyond the data, as users' will."""
        table, restart, *_ = self.training.at(0)
        law, spread = candidate.law, table.take(np.linspace(0, len(table.row) - 1, LONG_RUNS).astype(int))
        count = count_escapes(law, candidate.encode(spread), spread.drive, self.input_count, span)
        shares = [0.0]
        if len(self.other_starts.row):
            starts, drive = candidate.encode(self.other_starts), self.other_starts.drive
            shares.append(escapes(law, starts, drive, _SHORTEST_HORIZON, 100.0).mean())
        if self.input_count:
            steps = table.steps(restart)
            stronger = steps.drive * np.where(
                np.arange(table.drive.shape[1]) < self.input_count, _STRONGER, 1
            )
            path = roll(law, steps._replace(drive=stronger), candidate.encode(table.take(restart)), 1e-4)
            shares.append(np.isnan(path[np.roll(restart, -1), 0]).mean() / 2)
        return max(count, int(np.ceil(LONG_RUNS * max(shares))))


def _other_starts(record: Record, table: Table) -> Table:
    """Where runs of a few channels start differently, points round those starts within the data's range."""
    firsts = np.flatnonzero(table.first & (table.row == 0))
    if record.channels is None or record.lags or len(firsts) < 2:
        return table.take(firsts[:0])
    random, values = np.random.default_rng(0), table.coefficients @ record.channels
    others = table.take(random.choice(firsts, 4 * LONG_RUNS))
    mixes = random.normal(size=(len(others.row), len(firsts))) * _STRONGER / np.sqrt(len(firsts) - 1)
    centre = values[firsts].mean(axis=0)
    starts = (centre + mixes @ (values[firsts] - centre)).clip(values.min(axis=0), values.max(axis=0))
    return others._replace(coefficients=starts @ record.channels.T)


def _tolerance(candidate: Candidate) -> float:
    return candidate.tolerance(10.0 if candidate.trace else 100.0)


def count_escapes(law: Law, states: np.ndarray, drive: np.ndarray, input_count: int, span: float) -> int:
    """How many of `LONG_RUNS` runs from perturbed states, with mean inputs, go far beyond the data."""
    rows = np.linspace(0, len(states) - 1, LONG_RUNS).astype(int)
    starts = states[rows] + 0.05 * states.std(axis=0) * np.random.default_rng(0).normal(
        size=states[rows].shape
    )
    held = drive[rows] * (np.arange(drive.shape[1]) >= input_count)  # an extreme was never held for long
    # Steady drift, as of an integrator, is no escape.
    return int(escapes(law, starts, held, span, (10 + span) * max(abs(states).max(), 1)).sum())


def _windows(record: Record, most_rows: int, opening: float, fractions: list[int]) -> Windows:
    """A tail's first window takes its opening from the rows before it."""
    unseen = np.zeros(len(record.runs), int)
    parts = []
    for part in record.parts:
        times, unseen[part.run] = record.runs[part.run].times, part.first
        parts.append(part._replace(first=int(times.searchsorted(times[part.first] - opening))))
    table = record.on(tuple(parts)).table(most_rows)
    windows = []
    for number, fraction in enumerate(fractions):
        found = []
        for rows in table.stretches:
            times = table.times[rows]
            first = min(times.searchsorted(times[0] + opening), len(rows) // 4)
            first = min(max(first, (table.row[rows] < unseen[table.run[rows]]).sum()), len(rows) - 2)
            progress = table.progress[rows]
            cuts = np.unique(progress.searchsorted(np.linspace(progress[first], progress[-1], fraction + 1)))
            for origin, last in pairwise(cuts):
                begin = min(times.searchsorted(times[origin] - opening * (1 + 1e-9)), origin)
                begin = max(begin, origin - _MOST_OPENING_ROWS)
                found.append((number, rows[begin : last + 1], origin - begin))
        if number and opening and len(found) > _MOST_WINDOWS:
            found = [found[i * len(found) // _MOST_WINDOWS] for i in range(_MOST_WINDOWS)]
        windows += found
    rows = np.concatenate([rows for _, rows, _ in windows])
    place = np.concatenate([np.arange(len(rows)) - lead for _, rows, lead in windows])
    horizon = np.concatenate([np.full(len(rows), horizon) for horizon, rows, _ in windows])
    restart = np.concatenate([np.arange(len(rows)) == 0 for _, rows, _ in windows])
    weight = table.share[rows] * (place > 0)
    weight /= np.bincount(horizon, weight)[horizon]
    return Windows(table.take(rows), restart, place <= 0, horizon, rows * _BLOCKS // len(table.row), weight)

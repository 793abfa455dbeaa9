"""Set data aside for validation, before anything else looks at it."""

from typing import NamedTuple

import numpy as np

from quadlift.compression.scaling import FEW_CHANNELS
from quadlift.data import Dataset, Run
from quadlift.errors import DataError

_ONE_IN = 5
_LEAST_MOTION = 0.05  # of a run's, that its held-out tail must hold
_SAMPLED_VALUES, _MOST_SAMPLED_ROWS, _FEWEST_SAMPLED_ROWS = 2**22, 256, 3


class Part(NamedTuple):
    """Rows `first` to `stop` of a run."""

    run: int
    first: int
    stop: int


class Split(NamedTuple):
    """A held-out tail begins at the last training row, from which it is forecast."""

    training: tuple[Part, ...]
    held_out: tuple[Part, ...]
    everything: tuple[Part, ...]
    words: str

    @property
    def is_training(self) -> np.ndarray:
        """For each row, through all runs."""
        stops = {part.run: part.stop for part in self.training}
        return np.concatenate([np.arange(stop) < stops.get(run, 0) for run, _, stop in self.everything])


def split(data: Dataset) -> Split:
    """Hold out every fifth ordinary run where there are enough, and otherwise the end of each run."""
    everything = tuple(Part(number, 0, len(run)) for number, run in enumerate(data))
    lengths, motions = np.array([len(run) for run in data]), _motions(data)
    totals = np.array([motion[-1] for motion in motions])
    # A stub or a run at rest would test nothing, and the bulk of the data must be trained on.
    is_typical = (lengths >= np.median(lengths) / 2) & (totals > _LEAST_MOTION * np.median(totals))
    ordinary = np.flatnonzero(is_typical & (lengths < lengths.sum() / 2))
    tails = {number: _tail(motion) for number, motion in enumerate(motions) if len(motion) > 3}
    if len(ordinary) >= _ONE_IN - 1 or (len(ordinary) and not tails):
        # Inner ones, as the first and last of a sweep would test extrapolation.
        count = max(1, round(len(ordinary) / _ONE_IN))
        numbers = ordinary[(2 * np.arange(count) + 1) * len(ordinary) // (2 * count)].tolist()
        listed = ", ".join(map(str, numbers[:6])) + ", ..." * (len(numbers) > 6)
        held_out = tuple(everything[number] for number in numbers)
        words = f"{len(numbers)} of the {len(data)} runs (number {listed})"
        return Split(tuple(sorted(set(everything) - set(held_out))), held_out, everything, words)
    if not tails:
        raise DataError(
            f"The longest run has {lengths.max()} snapshots, too few to hold any out for a test. "
            "Give longer runs, or at least three of similar length."
        )
    training = tuple(Part(run, 0, tails.get(run, stop - 1) + 1) for run, _, stop in everything)
    held_out = tuple(Part(run, tails[run], stop) for run, _, stop in everything if run in tails)
    share = 1 - sum(part.stop for part in training) / lengths.sum()
    words = f"the last {share:.0%} of " + ("the run" if len(data) == 1 else "each run")
    return Split(training, held_out, everything, words)


def _tail(motion: np.ndarray) -> int:
    """The last training row: a fifth from the end, or earlier if the run has come to rest by then."""
    by_rows = len(motion) - 1 - max(1, round(len(motion) / _ONE_IN))
    by_motion = int(motion.searchsorted((1 - _LEAST_MOTION) * motion[-1]))
    return max(min(by_rows, by_motion), min(by_rows, 2 * _ONE_IN))


def _motions(data: Dataset) -> list[np.ndarray]:
    """How far each run has moved by each row, from a sample of its rows."""
    size = data.layout.size
    count = np.clip(_SAMPLED_VALUES // (size * len(data)), _FEWEST_SAMPLED_ROWS, _MOST_SAMPLED_ROWS)

    def steps(run: Run) -> tuple[np.ndarray, np.ndarray]:
        rows = np.unique(np.linspace(0, len(run) - 1, count).round().astype(int))
        changes = abs(np.diff(run.flat(rows), axis=0))
        return rows, changes if size <= FEW_CHANNELS else changes.sum(axis=1, keepdims=True)

    sampled = [steps(run) for run in data]
    units = sum(changes.sum(axis=0) for _, changes in sampled) + np.finfo(float).tiny
    return [
        np.interp(np.arange(len(run)), rows, np.r_[0, (changes / units).sum(axis=1).cumsum()])
        for run, (rows, changes) in zip(data, sampled, strict=True)
    ]

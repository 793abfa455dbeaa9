"""The rows that a network trains on at full state size, numbered through all runs."""

import numpy as np

from quadlift.data import Dataset


class TrainingRows:
    """`rows` holds the row indices of each run, and `run` says which run each number belongs to."""

    def __init__(self, data: Dataset, rows: list[np.ndarray]) -> None:
        self._data, self._row = data, np.concatenate(rows)
        self.run = np.repeat(np.arange(len(rows)), [len(indices) for indices in rows])

    def __len__(self) -> int:
        return len(self.run)

    def read(self, numbers: np.ndarray) -> np.ndarray:
        """The flat states of these sorted numbers."""
        runs, rows = self.run[numbers], self._row[numbers]
        return np.concatenate([self._data[int(run)].flat(rows[runs == run]) for run in np.unique(runs)])

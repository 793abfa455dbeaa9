"""Combinations of the latent state, inputs and parameters that never varied in training.

A model cannot have learned what happens when they do. Values are measured in shares of their trained range.
"""

import numpy as np

_HELD = 0.02  # how closely one value followed the others throughout, for them to count as tied
_BROKEN = 0.1  # and how far it must then depart from them
_BLUR = 0.003  # smaller differences between the others explain nothing
_MOST_BY_RUN = 5


def find_ties(latent: list[np.ndarray], drive: list[np.ndarray], inputs: int) -> np.ndarray:
    """Rows t, for which |t · (1, z, drive)| stayed well below 1 in these runs. `inputs` is their number."""
    values, r = np.hstack([np.concatenate(latent), np.concatenate(drive)]), latent[0].shape[1]
    mean, spread = values.mean(axis=0), np.ptp(values, axis=0)
    varies = spread > 1e-12 * abs(values).max(axis=0)
    scale = np.where(varies, spread, 1)
    values = (values - mean) / scale
    gram = values.T @ values / len(values) + _BLUR**2 * np.eye(len(mean))

    def tie(column: int, others: list[int]) -> np.ndarray | None:
        weights = np.zeros(len(mean))
        weights[column], weights[others] = (
            1,
            -np.linalg.solve(gram[np.ix_(others, others)], gram[others, column]),
        )
        return weights if abs(values @ weights).max() < _HELD else None

    states, ties = np.flatnonzero(varies[:r]).tolist(), []
    free = (r + np.flatnonzero(varies[r:])).tolist()
    for column in list(free):
        others, followed = [other for other in free if other != column], []
        weights = tie(column, others)
        if weights is None and column < r + inputs and len(states) < _evidence(drive, column - r):
            weights, followed = tie(column, others + states), states
        if weights is None:
            continue
        for other in list(others):  # so that only those that matter are named
            fewer = [kept for kept in others if kept != other]
            if (simpler := tie(column, fewer + followed)) is not None:
                weights, others = simpler, fewer
        free.remove(column)
        ties.append(np.append(-weights @ (mean / scale), weights / scale) / _BROKEN)
    return np.reshape(ties, (len(ties), 1 + len(mean)))


def _evidence(drive: list[np.ndarray], column: int) -> float:
    """How many states could make up this input by chance, as a few smooth curves can any other.

    That is one for each run and for each time that it travels its range, though a long run repeats itself.
    """
    runs = [run[:, column] for run in drive]
    sweeps = sum(abs(np.diff(run)).sum() for run in runs) / np.ptp(np.concatenate(runs))
    return min(len(runs) + sweeps, _MOST_BY_RUN * len(runs))

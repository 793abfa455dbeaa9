"""Find the starts of paths that best explain stretches of noisy or partial measurements."""

from collections.abc import Callable

import numpy as np


def fit_starts(
    residuals: Callable[[np.ndarray], np.ndarray],
    guesses: np.ndarray,
    firsts: np.ndarray,
    steps: int,
    settled: float = 1e-3,
    nudge: float = 1e-5,
) -> np.ndarray:
    """Gauss-Newton on many windows at once, each halving any step that does not help it.

    `residuals` maps starts (windows, r) to (rows, values), and windows begin at the rows `firsts`. It stops
    when steps gain less than the share `settled` of the cost.
    """

    def costs(misses: np.ndarray) -> np.ndarray:
        return np.nan_to_num(np.add.reduceat((misses**2).sum(axis=1), firsts), nan=np.inf, posinf=np.inf)

    starts, here, identity = guesses, residuals(guesses), np.eye(guesses.shape[1])
    window = np.searchsorted(firsts, np.arange(len(here)), "right") - 1
    for _ in range(steps):
        slopes = np.stack([residuals(starts + nudge * unit) - here for unit in identity], axis=1) / nudge
        slopes, before = np.nan_to_num(slopes), costs(here)
        moves, promised = np.empty_like(starts), np.empty(len(starts))
        for index, (slope, miss) in enumerate(
            zip(np.split(slopes, firsts[1:]), np.split(np.nan_to_num(here), firsts[1:]), strict=True)
        ):
            design = slope.transpose(0, 2, 1).reshape(-1, len(identity))
            moves[index] = -np.linalg.lstsq(design, miss.ravel(), 1e-7)[0]
            promised[index] = ((design @ moves[index] + miss.ravel()) ** 2).sum()
        for _ in range(4):
            there = residuals(starts + moves)
            helps = costs(there) < costs(here)
            starts, here = starts + helps[:, None] * moves, np.where(helps[window, None], there, here)
            moves = ~helps[:, None] * moves / 3
            if not moves.any():
                break
        after = costs(here)
        # Where the step did just what it promised, the problem is linear and already solved.
        with np.errstate(invalid="ignore"):  # a window that blows up has no gain
            gains = np.minimum(abs(after - promised), before - after)
        if not (gains > settled * after + 1e-16).any():
            break
    return starts

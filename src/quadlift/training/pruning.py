"""Let the curvature say which weights the data supports."""

from contextlib import suppress

import numpy as np

from quadlift.training.cholesky import Cholesky


def covariance(curvature: np.ndarray) -> np.ndarray:
    """The inverse, where directions that rounding hides count as very uncertain."""
    scales = 1 / np.sqrt(abs(curvature.diagonal()) + 1e-300)
    for jitter in (1e-14, 1e-11, 1e-8, 1e-5):
        with suppress(np.linalg.LinAlgError):
            root = Cholesky(
                scales[:, None] * curvature * scales + jitter * np.eye(len(scales))
            ).inverse_root()
            root *= scales[:, None]
            return root @ root.T
    raise np.linalg.LinAlgError("its curvature is not positive")


def pruned(
    spread: np.ndarray, values: np.ndarray, removable: np.ndarray, allowance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Which values stay, and what they become, when all go whose removal costs less than `allowance` each.

    The cost is quadratic about `values`, with the inverse curvature `spread` (optimal brain surgeon).
    """
    kept, values, most = np.arange(len(values)), values.copy(), len(values) // 2 + 1
    while True:
        costs = np.where(removable[kept], values[kept] ** 2 / abs(spread.diagonal()), np.inf)
        count = min(most, -(-(costs < allowance).sum() // 2))
        if not count:
            return np.isin(np.arange(len(values)), kept), values
        gone, stay = np.split(np.argsort(costs), [count])
        inverse = covariance(spread[np.ix_(gone, gone)])
        pull = inverse @ values[kept[gone]]
        if count > 1 and values[kept[gone]] @ pull > count * allowance:  # each could stand in for another
            most = count // 2
            continue
        cross = spread[np.ix_(stay, gone)]
        values[kept[stay]] -= cross @ pull
        values[kept[gone]] = 0
        kept, spread = kept[stay], spread[np.ix_(stay, stay)] - cross @ inverse @ cross.T


def independent_values(residual: np.ndarray, duration: float) -> float:
    """How many independent values the residuals (rows, outputs) are worth, from their correlation."""
    correlation = np.vdot(residual[1:], residual[:-1]) / (np.vdot(residual, residual) + 1e-300)
    return max(
        residual.size * (1 - correlation) / (1 + abs(correlation)), min(duration / 2, len(residual)), 8
    )

"""How many modes to keep: down to a small tail, or down to a floor of white noise."""

import numpy as np

_FEWEST_IN_FLOOR = 16
_VECTORS_TESTED = 8


def tail_energies(singular_values: np.ndarray, outside: float) -> np.ndarray:
    """Entry k is the squared norm that k modes leave; `outside` is what all of them leave."""
    return np.r_[np.cumsum(singular_values[::-1] ** 2)[::-1], 0.0] + outside


def noise_floor(
    singular_values: np.ndarray, outside: float, coefficients: np.ndarray, cells: int
) -> tuple[int, float] | None:
    """The Gavish-Donoho rank and the noise's standard deviation, if the spectrum ends in white noise.

    `coefficients` are the rows in the modes' coordinates, and `cells` counts those that vary.
    """
    rows = len(coefficients) - 1  # centring takes one
    shorter, longer = sorted((rows, cells))
    ranks = np.arange(min(len(singular_values) - _VECTORS_TESTED, shorter - _FEWEST_IN_FLOOR) + 1)
    if len(ranks) < 2:
        return None
    # If all past rank r were noise, it would have this level and its largest singular value this size.
    levels = np.sqrt(tail_energies(singular_values, outside)[ranks] / ((rows - ranks) * (cells - ranks)))
    edges = levels * (np.sqrt(rows - ranks) + np.sqrt(cells - ranks))
    starts = np.flatnonzero(singular_values[ranks] <= 1.15 * edges)
    if not starts.size:
        return None
    aspect = shorter / longer
    factor = np.sqrt(2 * (aspect + 1) + 8 * aspect / (aspect + 1 + np.sqrt(aspect**2 + 14 * aspect + 1)))
    rank = int((singular_values > factor * np.sqrt(longer) * levels[starts[0]]).sum())
    if not 0 < rank < len(ranks) or not _is_white(coefficients[:, rank : rank + _VECTORS_TESTED]):
        return None
    return rank, float(levels[rank])


def _is_white(series: np.ndarray) -> bool:
    """Whether the columns are uncorrelated in time.

    The slowly decaying spectrum of a moving front can pass for noise by its shape, but each of its
    modes oscillates at one frequency w, and cos(w)^2 + cos(2w)^2 is never under 0.43.
    """
    power = np.maximum((series**2).sum(axis=0), np.finfo(float).tiny)
    correlations = [(series[lag:] * series[:-lag]).sum(axis=0) / power for lag in (1, 2)]
    return bool(np.square(correlations).sum(axis=0).mean() < 0.05 + 4 / len(series))

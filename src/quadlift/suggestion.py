"""Choose the runs to simulate next: those that would leave the least unknown about all the others.

The measure is the variance that data leaves in an unknown smooth law of (base states, drive): that of a
Gaussian process. It needs no values of the law, so it can rank runs that were not yet made.
"""

import itertools
import warnings
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from quadlift.errors import BlowUpError, ExtrapolationWarning, OptionError
from quadlift.model import Model
from quadlift.model.drive import checked_values
from quadlift.model.model import check_is_model
from quadlift.model.summary import LatentPath

MOST_SUGGESTIONS = 64
_CANDIDATES, _POINTS = 128, 12  # runs that are imagined, and the points that stand for each
_KNOWN_POINTS = 400
_REACH = 2.0  # standard deviations of all those points, over which the law is expected to bend
_LEAST_SPREAD = 0.01  # of the widest coordinate's, so that a constant one does not make everything new
_BLUR = 0.03  # of the law's size, to within which one point tells it
_SAME = 0.02  # of the spread of the states, within which starts count as one


class Suggestion(NamedTuple):
    """`start` is a snapshot in the user's form, and `parameters` is None for a model that has none."""

    parameters: np.ndarray | None
    start: Any


def suggest(
    model: Model, count: int = 1, *, within: tuple[ArrayLike, ArrayLike] | None = None
) -> list[Suggestion]:
    """The `count` runs that would improve the model most, best first.

    `within` is (lowest, highest) parameters, by default the trained range. Starts vary as those of the
    training runs did.
    """
    check_is_model(model)
    if isinstance(count, bool) or not (isinstance(count, Integral) and 1 <= count <= MOST_SUGGESTIONS):
        raise OptionError(
            f"count must be a whole number from 1 to {MOST_SUGGESTIONS}, not {count!r}. "
            "For more runs, fit again with these and ask again."
        )
    paths = model.summary.paths
    parameters, starts = _candidates(model, _limits(model, within))
    likes = [paths[number % len(paths)] for number in range(_CANDIDATES)]
    points = np.concatenate([_imagined(model, *run) for run in zip(starts, parameters, likes, strict=True)])
    known = np.concatenate(
        [_points(model, path, max(_POINTS, _KNOWN_POINTS // len(paths))) for path in paths]
    )
    return [
        Suggestion(
            parameters[best] if parameters.size else None,
            model.decode(starts[best], likes[best].inputs[0], parameters[best]),
        )
        for best in _most_telling(_unknown(known, points), count)
    ]


def _limits(model: Model, within: Any) -> np.ndarray:
    if within is None:
        return model.ranges.drive[:, len(model.layout.input_names) :]
    if not (isinstance(within, tuple | list | np.ndarray) and len(within) == 2):
        raise OptionError(f"within must be the pair (lowest parameters, highest parameters), not {within!r}.")
    limits = np.array([checked_values(side, "parameters", model.layout, None) for side in within])
    if (limits[0] > limits[1]).any():
        raise OptionError(f"within is (lowest, highest), but {limits[0]} exceeds {limits[1]}. Swap them.")
    return limits


def _candidates(model: Model, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Parameters and latent starts, spread evenly over what may vary."""
    paths, r, p = model.summary.paths, model.base_dim, limits.shape[1]
    visited = np.concatenate([path.latent[:, :r] for path in paths])
    known = np.array([path.latent[0, :r] for path in paths])
    even = _evenly(p + r)
    parameters = limits[0] + even[:, :p] * np.ptp(limits, axis=0)

    def encoded(values: np.ndarray, like: LatentPath) -> np.ndarray:
        return model.dynamics.standardise(np.hstack([np.tile(like.inputs[0], (len(values), 1)), values]))

    # An encoder may read the parameters, so that one snapshot has many latent states.
    drive, own = (
        encoded(parameters, paths[0]),
        encoded(np.array([path.parameters for path in paths]), paths[0]),
    )
    slopes = np.linalg.lstsq(own - own.mean(axis=0), known - known.mean(axis=0))[0]
    trend = (drive - own.mean(axis=0)) @ slopes
    if (
        abs(known - (own - own.mean(axis=0)) @ slopes - known.mean(axis=0)).max()
        > _SAME * visited.std(axis=0).max()
    ):
        trend = np.zeros_like(trend)
    else:
        known = known.mean(axis=0, keepdims=True) if np.ptp(limits, axis=0).any() else visited

    # Along their own axes, so that starts which lay on a line or a plane stay there.
    centre = known.mean(axis=0)
    axes = np.linalg.svd(known - centre, full_matrices=False)[2]
    along = (known - centre) @ axes.T
    starts = centre + (along.min(axis=0) + even[:, p : p + len(axes)] * np.ptp(along, axis=0)) @ axes
    starts = starts.clip(known.min(axis=0), known.max(axis=0)) + trend
    return parameters, model.lift(starts, drive) if model.lift else starts


def _evenly(dimensions: int) -> np.ndarray:
    """A Latin hypercube in the order of a Kronecker sequence. SciPy's would take a second to import."""
    primes = (n for n in itertools.count(2) if all(n % k for k in range(2, n)))
    points = np.outer(np.arange(_CANDIDATES), np.fromiter(primes, float, dimensions) ** 0.5) % 1
    return points.argsort(axis=0).argsort(axis=0) / (_CANDIDATES - 1)


def _imagined(model: Model, start: np.ndarray, parameters: np.ndarray, like: LatentPath) -> np.ndarray:
    """Points along the model's own run, with the times and inputs of a training run."""
    try:
        with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
            latent = model.integrate(start, like.times, like.inputs, parameters).latent
    except BlowUpError as failure:
        latent = np.vstack([start, failure.partial.latent[1:]])
    # How far a path strays from the data says more about the model than about the run.
    low, high = model.ranges.latent
    latent, rows = latent.clip(1.5 * low - high / 2, 1.5 * high - low / 2), slice(len(latent))
    return _points(model, LatentPath(like.times[rows], latent, like.inputs[rows], parameters), _POINTS)


def _points(model: Model, path: LatentPath, count: int) -> np.ndarray:
    """(base states, drive), spread half by the rows and half by the way travelled, so that bursts show."""
    drive = model.dynamics.standardise(model.drive(len(path.times), path.inputs, path.parameters))
    points = np.hstack([path.latent[:, : model.base_dim], drive])
    way = np.cumulative_sum(np.linalg.norm(np.diff(points, axis=0), axis=1), include_initial=True)
    progress = np.linspace(0, 1, len(points)) + way / (way[-1] or 1.0)
    return points[progress.searchsorted(np.linspace(0, progress[-1], count)).clip(max=len(points) - 1)]


def _unknown(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The covariance of the law at the `wanted` points. They set the scale, as the known may be huddled."""
    spread = wanted.std(axis=0)
    spread = np.maximum(spread, _LEAST_SPREAD * spread.max() or 1.0)
    points = (np.vstack([known, wanted]) - wanted.mean(axis=0)) / (spread * np.sqrt(len(spread)))
    inner, n = points @ points.T, len(known)
    apart = inner.diagonal() + inner.diagonal()[:, None] - 2 * inner
    prior = (1 + inner) ** 2 * np.exp(-apart / (2 * _REACH**2))  # it grows as a quadratic does
    told = np.linalg.solve(np.linalg.cholesky(prior[:n, :n] + _BLUR**2 * np.eye(n)), prior[:n, n:])
    return prior[n:, n:] - told.T @ told


def _most_telling(unknown: np.ndarray, count: int) -> list[int]:
    """One by one, the run that most lowers the variance summed over all of them."""
    runs, chosen = np.arange(len(unknown)).reshape(-1, _POINTS), list[int]()
    for _ in range(count):
        own = unknown[runs[:, :, None], runs[:, None]] + _BLUR**2 * np.eye(_POINTS)
        told = np.linalg.inv(np.linalg.cholesky(own)) @ unknown[runs]
        gains = (told**2).sum(axis=(1, 2))
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
        unknown = unknown - told[chosen[-1]].T @ told[chosen[-1]]
    return chosen

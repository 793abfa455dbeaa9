"""What the encoder reads: one snapshot or, where that does not determine the future, a short history."""

from typing import NamedTuple

import numpy as np

from quadlift.autoencoders.compressed import with_history
from quadlift.dynamics.signal import interpolate
from quadlift.errors import DataError
from quadlift.training.series import Reduced, Series

_DELAYS, _DELAY_SPACING = 12, 0.12
_MOST_MODES, _MOST_DELAYED_MODES, _MOST_DIRECTIONS = 40, 8, 32
_SAMPLE_ROWS = 4000
_HIDDEN_ABOVE = 0.15  # of the change over the next half time unit, unexplained by the present
FLOOR = 0.1  # coordinates under this share of the first are not blown up to its size


class Observer(NamedTuple):
    """x = (observation - centre) @ mixing: the parameters, then guesses at the state, then all else.

    `strengths` says how much each guess shows in the data, falling from 1.
    """

    lags: np.ndarray
    centre: np.ndarray
    mixing: np.ndarray
    strengths: np.ndarray

    def __call__(self, run: Series) -> np.ndarray:
        """x for the rows that have enough past, which are the last ones."""
        observations, complete = with_history(run.times, np.hstack([run.coefficients, run.drive]), self.lags)
        return (observations[complete] - self.centre) @ self.mixing


def snapshot_observer(reduced: Reduced) -> Observer:
    k, m, width = len(reduced.sizes), reduced.input_count, len(reduced.units.drive_mean)
    sizes = reduced.sizes[:_MOST_MODES]
    columns = np.eye(k + width)
    modes = columns[:, : len(sizes)] / np.hypot(sizes, FLOOR * sizes[0])
    # Among many modes, an input's direct effect on the snapshot is a direction of its own.
    inputs = columns[:, k : k + m * (k <= _MOST_DELAYED_MODES)]
    return Observer(
        np.empty(0), np.zeros(k + width), np.hstack([columns[:, k + m :], modes, inputs]), sizes / sizes[0]
    )


def history_observer(reduced: Reduced) -> Observer:
    """The guesses at the state are the directions of the past that say most about the future."""
    lags, k, m = _lags(reduced), len(reduced.sizes), reduced.input_count
    if (samples := _around(reduced, np.concatenate([[0], -lags, lags]))) is None:
        span = 2 * lags[-1] * reduced.units.time_unit
        raise DataError(
            f"Encoding from a history needs runs that span more than {span:.6g}. "
            "Give longer runs, or pass hidden_state=False."
        )
    width, modes = samples.shape[2], min(k, _MOST_DELAYED_MODES)
    past, future = samples[:, : 1 + len(lags)].reshape(len(samples), -1), samples[:, 1 + len(lags) :]
    used = np.tile(np.isin(np.arange(width), [*range(modes), *range(k, k + m)]), 1 + len(lags))
    centre = past.mean(axis=0)
    principal = _principal((past - centre) * used)
    # An input may act on its own snapshot directly, which would put its jumps in the guesses.
    earlier = _principal((past - centre) * used * (np.arange(len(used)) >= width)) if m else principal

    x, count = (past - centre) @ earlier, earlier.shape[1]
    drive = np.hstack([future[:, :, k : k + m].reshape(len(x), -1), samples[:, 0, k:]])
    outcome = np.hstack([samples[:, 0, :modes], future[:, :, :modes].reshape(len(x), -1)])
    slopes = _ridge(np.hstack([x, drive]), outcome - outcome.mean(axis=0), 1e-7)[:count]
    _, strengths, mixes = np.linalg.svd(x @ slopes / np.sqrt(len(x)), full_matrices=False)
    strengths = strengths[: min(count, int((strengths > 1e-6 * strengths[0]).sum()))]
    guesses = earlier @ slopes @ mixes[: len(strengths)].T / np.hypot(strengths, FLOOR * strengths[0])
    parameters = np.eye(len(centre))[:, k + m : width]
    return Observer(lags, centre, np.hstack([parameters, guesses, principal]), strengths / strengths[0])


def unexplained_change(reduced: Reduced) -> float:
    """The share of the coming change that a history explains and the present does not, beyond noise."""
    lags, k = _lags(reduced), len(reduced.sizes)
    ahead = lags[0] * max(1, round(0.5 / lags[0]))
    samples = _around(reduced, np.concatenate([[0, ahead / 2, ahead], -lags]))
    if samples is None or k > 4 * _MOST_DELAYED_MODES:
        return 0.0
    modes = min(k, 2 * _MOST_DELAYED_MODES)
    sizes = samples[:, 0, :modes].std(axis=0)
    present = samples[:, 0, :modes] / np.hypot(sizes, FLOOR * sizes.max())
    present = np.hstack([present, samples[:, :3, k:].reshape(len(samples), -1)])
    change = samples[:, 2, :modes] - samples[:, 0, :modes]
    random = np.random.default_rng(0)
    mixes = random.normal(size=(present.shape[1], min(150, len(present) // 8))) / np.sqrt(present.shape[1])
    features = np.hstack(
        [np.ones((len(present), 1)), present, np.tanh(present @ mixes + random.normal(size=mixes.shape[1]))]
    )
    past = np.dstack([samples[:, 3:, : min(k, _MOST_DELAYED_MODES)], samples[:, 3:, k:]]).reshape(
        len(samples), -1
    )
    longer = np.hstack([features, past])
    if len(longer) < 1.5 * longer.shape[1]:
        return 0.0
    now, with_past = (
        ((x @ _ridge(x, change, 1e-9) - change) ** 2).sum() / (len(x) - x.shape[1])
        for x in (features, longer)
    )
    if with_past > now / 2:
        return 0.0
    # Noise enters at both ends of the change, and the dynamics may magnify the first.
    return float(np.sqrt(max(now - 3.5 * reduced.mode_noise**2, 0) / (change**2).sum(axis=1).mean()))


def has_hidden_state(unexplained: float) -> bool:
    return unexplained > _HIDDEN_ABOVE


def _principal(centred: np.ndarray) -> np.ndarray:
    """The matrix that gives the principal components, scaled towards unit size."""
    _, sizes, directions = np.linalg.svd(centred / np.sqrt(len(centred)), full_matrices=False)
    count = min(_MOST_DIRECTIONS, int((sizes > 1e-7 * sizes[0]).sum()))
    return directions[:count].T / np.hypot(sizes[:count], FLOOR * sizes[0])


def _lags(reduced: Reduced) -> np.ndarray:
    """Whole numbers of steps, so that evenly sampled data is never interpolated."""
    step = np.median(np.concatenate([np.diff(run.times) for run in reduced.runs]))
    shortest = np.median([len(run.times) for run in reduced.runs])
    # Clean samples tell the state however close they lie, and users then need only a short history.
    stride = max(
        1, min(round(_DELAY_SPACING / step), shortest // (4 * _DELAYS), np.inf if reduced.noise > 1e-3 else 3)
    )
    return step * stride * np.arange(1, 1 + np.clip(shortest // 5, 2, _DELAYS))


def _around(reduced: Reduced, offsets: np.ndarray) -> np.ndarray | None:
    """Coefficients and drive (samples, offsets, width) at these offsets from rows spread over the data."""
    stride, samples = -(-sum(len(run.times) for run in reduced.runs) // _SAMPLE_ROWS), []
    for run in reduced.runs[:: -(-len(reduced.runs) // _SAMPLE_ROWS)]:
        times = run.times[
            (run.times + offsets.min() > -1e-9) & (run.times + offsets.max() < run.times[-1] + 1e-9)
        ]
        if len(times):
            signal = interpolate(run.times, np.hstack([run.coefficients, run.drive]))
            samples.append(signal(times[::stride, None] + offsets))
    return np.concatenate(samples) if sum(map(len, samples)) > 2 else None


def _ridge(x: np.ndarray, y: np.ndarray, ridge: float) -> np.ndarray:
    return np.linalg.solve(x.T @ x + ridge * len(x) * np.eye(x.shape[1]), x.T @ y)

"""Whether one snapshot determines the future."""

import numpy as np

from quadlift.preparation.record import Record
from quadlift.preparation.table import DELAYED_MODES

_SAMPLES, _MOST_UNITS = 3000, 150
_LAGS, _AHEAD = 8, 0.5


def unexplained_change(record: Record) -> float:
    """The share of the coming change that a history explains and the present does not, beyond noise."""
    ahead = record.step * max(1, round(_AHEAD / record.step))
    lags = record.step * max(1, round(2 * _AHEAD / _LAGS / record.step)) * np.arange(1, 1 + _LAGS)
    if record.rank > 4 * DELAYED_MODES:
        return 0.0
    values, drive = record.around(np.r_[0, ahead / 2, ahead, -lags], _SAMPLES)
    count, random = len(values), np.random.default_rng(0)
    if count < 2 or not np.ptp(values[:, 0], axis=0).any():
        return 0.0
    sizes = values[:, 0].std(axis=0)
    present = np.hstack([values[:, 0] / np.hypot(sizes, 0.1 * sizes.max()), drive[:, :3].reshape(count, -1)])
    change = values[:, 2] - values[:, 0]
    mixes = random.normal(size=(present.shape[1], min(_MOST_UNITS, count // 8))) / np.sqrt(present.shape[1])
    features = np.hstack(
        [np.ones((count, 1)), present, np.tanh(present @ mixes + random.normal(size=mixes.shape[1]))]
    )
    longer = np.hstack(
        [features, np.dstack([values[:, 3:, :DELAYED_MODES], drive[:, 3:]]).reshape(count, -1)]
    )
    if count < 1.5 * longer.shape[1]:
        return 0.0

    def left(x: np.ndarray) -> float:
        slopes = np.linalg.solve(x.T @ x + 1e-9 * count * np.eye(x.shape[1]), x.T @ change)
        return ((x @ slopes - change) ** 2).sum() / (count - x.shape[1])

    now, with_past = left(features), left(longer)
    if with_past > now / 2:
        return 0.0
    # Noise enters at both ends of the change, and the dynamics may magnify the first.
    return float(np.sqrt(max(now - 3.5 * record.mode_noise**2, 0) / (change**2).sum(axis=1).mean()))

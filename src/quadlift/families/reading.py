"""What encoders read: one snapshot or, where that does not determine the future, a short history."""

import numpy as np

from quadlift.preparation.record import Record
from quadlift.preparation.table import DELAYED_MODES
from quadlift.training.candidate import Reader

FLOOR = 0.1  # coordinates under this share of the first are not blown up to its size


def snapshot_reader(record: Record, most_modes: int, floor: float = FLOOR) -> Reader:
    """The parameters, then the modes, then the inputs."""
    k, m = min(record.runs[0].coefficients.shape[1], most_modes), record.input_count
    sizes, columns = np.pad(record.sizes, (0, k))[:k], np.eye(k + record.drive_count)
    # Among many modes, an input's direct effect on the snapshot is a direction of its own.
    inputs = columns[:, k : k + m * (record.rank <= DELAYED_MODES)]
    mixing = np.hstack(
        [
            columns[:, k + m :],
            columns[:, :k] / np.hypot(sizes, np.where(sizes > 0, floor, 1) * sizes[0]),
            inputs,
        ]
    )
    return Reader(k, 0, np.zeros(len(columns)), mixing)


def history_reader(record: Record, size: int) -> Reader:
    """The parameters, then modes and inputs at as few rows as should determine a state of this size."""
    k, m = min(record.rank, DELAYED_MODES), record.input_count
    # Clean samples tell the state however close they lie, but noise must be averaged.
    lags = record.lags if record.noise else min(2 * -(-size // k), record.lags)
    columns = np.eye((1 + lags) * (k + record.drive_count))
    is_signal = np.tile(np.arange(k + record.drive_count) < k + m, 1 + lags)
    mixing = np.hstack([columns[:, k + m : k + record.drive_count], columns[:, is_signal]])
    return Reader(k, lags, np.zeros(len(columns)), mixing)

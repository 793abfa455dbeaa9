"""Tell white noise and glitches from a signal that is merely rough."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_SAMPLED = 4000
_ORDER = 8  # of the differences
_LAGS = 24
_PASSES = 3
_STANDS_OUT = 8  # typical steps
_UNEXPLAINED = 0.8  # of a glitch's height, by the row with the most similar sides
_NEAR, _AROUND = 2, 8  # rows on each side that give the expected value, and the typical step


def white_noise(times: list[np.ndarray], values: list[np.ndarray], inputs: list[np.ndarray]) -> float:
    """The norm of a row's white noise, or 0.

    Differences shrink with their order for a smooth signal, but not for noise. A coarsely sampled signal is
    not smooth, but some other filter removes it, and no filter removes noise.
    """
    if max(map(len, times)) < 30:
        return 0.0
    lower, higher = (_difference_size(times, values, inputs, order) for order in (_ORDER // 2, _ORDER))
    if np.linalg.norm(higher) < 0.7 * np.linalg.norm(lower):
        return 0.0
    return float(np.linalg.norm(np.minimum(higher, 1.2 * _least_filtered(values))))


def outliers(values: np.ndarray, with_ends: bool = True) -> np.ndarray:
    """The rows of (time, channels) where a value stands far out from those on both sides (Hampel's test)."""
    if len(values) <= 2 * _AROUND + 1:
        return np.zeros(len(values), bool)
    steps = abs(np.diff(values, axis=0, append=values[-2:-1]))
    # A quantised or settled signal has typical steps of zero.
    typical = _running_median(steps, _AROUND, "reflect") + 0.1 * steps.mean(axis=0)
    expected = _running_median(values, _NEAR, "reflect" if with_ends else "edge")
    return (abs(values - expected) > _STANDS_OUT * typical + 1e-9).any(axis=1)


def unrepeated(runs: list[np.ndarray], suspects: list[np.ndarray]) -> list[np.ndarray]:
    """Without the system's own spikes, which come again wherever the rows on both sides are alike."""
    values, found = np.concatenate(runs), np.concatenate(suspects)
    if not len(rows := np.flatnonzero(found)):
        return suspects
    from scipy.spatial import KDTree

    sides = np.stack([np.roll(values, shift, axis=0) for shift in (1, -1)], axis=1)
    places = sides.reshape(len(values), -1)
    nearest = KDTree(places).query(places[rows], 2)[1]
    twins = np.where(nearest[:, 0] == rows, nearest[:, 1], nearest[:, 0])
    to_twin, to_sides = (
        np.linalg.norm(values[rows] - other, axis=1) for other in (values[twins], sides[rows].mean(axis=1))
    )
    found[rows] = to_twin > _UNEXPLAINED * to_sides
    return np.split(found, np.cumsum([len(run) for run in runs[:-1]], dtype=int))


def faint_outliers(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The `known` ones, and those that hide among a signal's steps but show in its differences."""
    found, width = known.copy(), 2 * _NEAR + 1
    for _ in range(_PASSES):
        rows = np.flatnonzero(~found)
        if len(rows) <= 2 * _AROUND + 1:
            break
        nodes = sliding_window_view(rows, width)
        sizes = abs(_differences(nodes.astype(float), values[nodes]))
        # A clean signal's differences vary by decades along it, where those of noise do not.
        usual = np.maximum(np.median(sizes, axis=0), _running_median(sizes, _AROUND, "reflect"))
        sizes = (sizes / (usual + 1e-9)).max(axis=1)
        is_peak = sizes == sliding_window_view(np.pad(sizes, _NEAR), width).max(axis=1)
        found[nodes[is_peak & (sizes > _STANDS_OUT), _NEAR]] = True
    return found


def is_white(residuals: np.ndarray) -> bool:
    """Whether no more than a few percent of these (rows, outputs) carries over to the next rows."""
    carried = max(abs(np.vdot(residuals[lag:], residuals[:-lag])) for lag in (1, 2, 3))
    return bool(carried < (0.02 + 2.5 / np.sqrt(residuals.size)) * np.vdot(residuals, residuals))


def _running_median(values: np.ndarray, reach: int, mode: str) -> np.ndarray:
    padded = np.pad(values, ((reach, reach), (0, 0)), mode)  # type: ignore[call-overload]
    return np.sort(sliding_window_view(padded, 2 * reach + 1, axis=0))[:, :, reach]


def _differences(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The divided difference of each row of `times`, scaled so that white noise keeps its size."""
    nodes = (times - times[:, :1]) / (times[:, -1:] - times[:, :1])
    weights = 1 / (nodes[:, :, None] - nodes[:, None, :] + np.eye(times.shape[1])).prod(axis=2)
    return (weights[:, None] @ values)[:, 0] / np.linalg.norm(weights, axis=1, keepdims=True)


def _difference_size(
    times: list[np.ndarray], values: list[np.ndarray], inputs: list[np.ndarray], order: int
) -> np.ndarray:
    """The robust size of divided differences by channel."""
    differences, causes, most = [], [], max(_SAMPLED // len(times), 1)
    for t, x, u in zip(times, values, inputs, strict=True):
        rows = np.arange(0, len(t) - order, -(-len(t) // most))[:, None] + np.arange(order + 1)
        differences.append(_differences(t[rows], x[rows]))
        causes.append((u[rows[:, 1:]] - u[rows[:, :1]]).reshape(len(rows), order * u.shape[1]))
    rough, cause = np.concatenate(differences), np.concatenate(causes)
    if 0 < cause.shape[1] < len(cause) / 5:  # a rough input makes the state rough too, and that is no noise
        rough = rough - cause @ np.linalg.lstsq(cause, rough)[0]
    return np.median(abs(rough), axis=0) / 0.6745  # a normal's median magnitude


def _least_filtered(values: list[np.ndarray]) -> np.ndarray:
    """The least that a filter of unit gain leaves of each channel (Pisarenko), corrected for few samples."""
    lags, stride = min(_LAGS, max(map(len, values)) // 3), -(-sum(map(len, values)) // _SAMPLED)
    windows = np.concatenate(
        [sliding_window_view(x, lags, axis=0)[::stride] for x in values if len(x) >= lags]
    )
    least = np.linalg.svd(windows.transpose(1, 0, 2), compute_uv=False)[:, -1]
    return least / max(np.sqrt(len(windows)) - np.sqrt(lags), 1e-3)

"""Which rows make up a run, where its time repeats or goes back."""

from collections.abc import Callable

import numpy as np

Rows = np.ndarray
_HOLE = 1.5  # times the longest step elsewhere: a row is missing or out of place


def runs_in(times: np.ndarray, values_at: Callable[[Rows], np.ndarray]) -> list[Rows] | None:
    """The rows of each run. None if the times are in order, or if no event or restart explains them.

    After a restart the later rows count, as do the values after an event. A clock that starts afresh
    begins another run. `values_at` gives the states of some rows, flattened.
    """
    is_dated = times.dtype.kind == "M"
    times = (times - times[0]) / np.timedelta64(1, "s") if times.dtype.kind in "Mm" else times.astype(float)
    steps, rows = np.diff(times), np.arange(len(times))
    if (steps > 0).all() or np.isnan(times).any():
        return None
    if (steps < 0).all():  # logs may list the newest first
        return [rows[::-1]] if is_dated else None
    repeats = np.flatnonzero(steps == 0)
    if 4 * len(repeats) > len(times) and not _are_events(repeats[-100:], values_at):
        return None
    rows = np.delete(rows, repeats)

    runs: list[Rows] = []
    for new in np.split(rows, np.flatnonzero(np.diff(times[rows]) < 0) + 1):
        if not runs:
            runs.append(new)
            continue
        kept, old = np.split(runs[-1], [times[runs[-1]].searchsorted(times[new[0]])])
        is_copy = _is_copy(old, new, times, values_at)
        if is_copy and times[new[-1]] <= times[old[-1]]:
            continue
        # Dates that come twice with other values are a change of the clock, as in autumn.
        if not is_copy and (is_dated or len(new) < 2 or _has_hole(times[runs[-1]], times[new], len(kept))):
            return None
        if is_copy or len(kept) >= len(old):
            runs[-1] = np.concatenate([kept, new])
        else:
            runs.append(new)
    return runs


def _are_events(repeats: Rows, values_at: Callable[[Rows], np.ndarray]) -> bool:
    """Whether some state moves between these rows but never jumps at one. If not, the clock is too coarse."""
    before, after = values_at(repeats), values_at(repeats + 1)
    moves = 3 * (before[1:] != before[:-1]).sum(axis=0) >= len(repeats)
    return bool((moves & (before == after).all(axis=0)).any())


def _is_copy(old: Rows, new: Rows, times: np.ndarray, values_at: Callable[[Rows], np.ndarray]) -> bool:
    """Whether the new rows begin by repeating the old ones. A few are read at a time."""
    count = min(len(old), len(new))
    blocks = np.array_split(np.arange(count), count // 16 + 1)
    return np.array_equal(times[old[:count]], times[new[:count]]) and all(
        np.array_equal(values_at(old[some]), values_at(new[some]), equal_nan=True) for some in blocks
    )


def _has_hole(old: np.ndarray, new: np.ndarray, kept: int) -> bool:
    """Whether either stretch skips times where they overlap, as after a mistyped time or swapped rows."""
    old_steps, new_steps, shared = np.diff(old), np.diff(new), new.searchsorted(old[-1])
    if len(old) < 2:
        return True
    inside = np.concatenate([old_steps[max(kept - 1, 0) :], new_steps[:shared]])
    outside = np.concatenate([old_steps[: max(kept - 1, 0)], new_steps[shared:]])
    is_alike = len(old) - kept > 2 and shared > 2
    return not is_alike and inside.max() > _HOLE * (outside.max() if len(outside) else inside.min())

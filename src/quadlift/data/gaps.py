"""Split records where the recording stopped for a while."""

from itertools import pairwise

import numpy as np

from quadlift.data.dataset import Dataset
from quadlift.data.run import Run

# How many times longer than the steps around it a gap is. An adaptive solver's step grows tenfold at most,
# and among random times such a step occurs once in thirty million.
_LONG = 20
_AROUND, _OTHER_GAPS = 8, 2  # steps on each side, and how many of those may be gaps themselves


def unbroken_rows(times: np.ndarray) -> list[slice]:
    """The stretches of rows between gaps."""
    steps = np.diff(times)
    if len(steps) <= 1 + _OTHER_GAPS:
        return [slice(0, len(times))]
    is_long = steps > _LONG * np.median(steps)
    is_sudden = is_long & (steps > _LONG * np.append(0, steps[:-1]))
    suspects = np.flatnonzero(is_sudden | (is_long & np.append(False, is_sudden[:-1])))
    around = np.pad(steps, _AROUND)[suspects[:, None] + np.arange(2 * _AROUND + 1)]
    usual = np.sort(around, axis=1)[:, -2 - _OTHER_GAPS]
    cuts = suspects[steps[suspects] > _LONG * usual] + 1
    return [slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(times)])]


def stretch_until(run: Run, time: float) -> Run:
    """The last stretch between gaps that begins by `time`, or else the first."""
    first, *others = unbroken_rows(run.times)
    return run[[first, *(rows for rows in others if run.times[rows.start] <= time)][-1]] if others else run


def split_at_gaps(data: Dataset, lead: float = 0.0) -> tuple[Dataset, str | None]:
    """A run for each stretch between gaps, and a sentence that says so, if there are any.

    Stretches without a whole step after their first `lead` of time are left out, if the run has others.
    """
    runs, gaps, lost = [], [], 0
    for run in data:
        stretches = unbroken_rows(run.times)
        gaps += [(run.number, *run.times[rows.start - 1 : rows.start + 1]) for rows in stretches[1:]]
        kept = [rows for rows in stretches if _outlasts(run.times[rows], lead)] or stretches
        lost += len(run) - sum(rows.stop - rows.start for rows in kept)
        runs += [run[rows] for rows in kept] if len(stretches) > 1 else [run]
    if not gaps:
        return data, None
    (number, begin, end), label = gaps[0], data.layout.clock.label
    where = f"from {label(begin)} to {label(end)}{f' in run {number}' * (len(data) > 1)}"
    found = f"a gap {where}" if len(gaps) == 1 else f"{len(gaps):,} gaps, the first {where}"
    outcome = f"{len(runs):,} run{'s' * (len(runs) > 1)}"
    told = f"The data has {found}, and was split there into {outcome}."
    if lost:
        told += f" That leaves out {lost:,} snapshot{'s' * (lost > 1)} with too few others nearby."
    return Dataset.of(runs, data.layout), told


def _outlasts(times: np.ndarray, lead: float) -> bool:
    return len(times) > 1 and times[-2] - times[0] >= lead

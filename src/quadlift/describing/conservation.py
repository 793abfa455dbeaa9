"""Find the weighted sums of the state that stay constant along every run."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import qr

from quadlift.compression.scaling import FEW_CHANNELS
from quadlift.describing.assembly import sample, scaled_rows
from quadlift.describing.equations import written_sum
from quadlift.selection.study import Study

_CONSTANT = 1e-6  # of the motion, which allows for single precision
_GAP = 1000  # that parts a total from the faint end of a decaying spectrum
_MOST_NAMED = 4


def conserved_totals(study: Study, is_linear: bool) -> tuple[np.ndarray | None, str]:
    """The weights (totals, n) of the scaled state that forecasts must hold, and a sentence on them.

    A decoder that `is_linear` in the snapshots holds a total by itself, if all runs share its value.
    """
    runs, layout = study.training.runs, study.data.layout
    number = np.arange(len(runs)).repeat([len(run.times) for run in runs])
    row = np.concatenate([np.arange(len(run.times)) for run in runs])
    # Few enough runs that each is sampled several times.
    stride = -(-3 * len(runs) // len(sample(study, number >= 0)))
    picked = sample(study, np.concatenate([run.is_sound for run in runs]) & (number % stride == 0))
    states = scaled_rows(study, number[picked], row[picked])
    changes = np.diff(states, axis=0)[np.diff(number[picked]) == 0]
    found = dict((_of_channels if layout.size <= FEW_CHANNELS else _of_fields)(study, changes))
    if not found:
        return None, ""
    weights = np.array(list(found.values()))
    differs = (np.ptp(states @ weights.T, axis=0) > _CONSTANT * abs(weights).sum(axis=1)).any()
    names = "; ".join(list(found)[:_MOST_NAMED]) + "; and others" * (len(found) > _MOST_NAMED)
    return weights if differs or not is_linear else None, f"{names}. Every forecast keeps that constant."


def _of_channels(study: Study, changes: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Any combinations, each with a channel that the others lack, so that they can be read."""
    size, scale = changes.shape[1], study.compressed.scaling.scale
    if len(changes) < 2 * size:
        return
    _, values, vectors = np.linalg.svd(changes.cumsum(axis=0), full_matrices=False)
    rank = int((values > _CONSTANT * values[0]).sum())
    if not 0 < rank < size or values[rank - 1] < _GAP * values[rank]:
        return
    totals = vectors[rank:]
    totals = np.linalg.solve(
        totals[:, np.sort(qr(totals, mode="r", pivoting=True)[1][: len(totals)])], totals
    )
    for weights in totals:
        shown = weights / scale * (abs(weights) > _CONSTANT)
        if np.count_nonzero(shown) > 1:
            yield written_sum(shown / shown[shown != 0][0], study.data.layout.entry_names), weights


def _of_fields(study: Study, changes: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Few snapshots of many cells satisfy countless sums by chance, so only the plain ones are tried."""
    layout, scale = study.data.layout, study.compressed.scaling.scale

    def conserved(names: list[str]) -> Iterator[tuple[str, np.ndarray]]:
        weights = np.zeros(layout.size)
        for name in names:
            weights[layout.slices[name]] = scale[layout.slices[name]]
        if abs((changes @ weights).cumsum()).max() < _CONSTANT * (abs(changes) @ weights).max():
            yield f"the sum of {' and '.join(names)} over all cells", weights / weights.max()

    if len(changes):
        alone = [total for name in layout.slices for total in conserved([name])]
        yield from alone or conserved(list(layout.slices))

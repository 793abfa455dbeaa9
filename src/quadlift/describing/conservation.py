"""Find the weighted sums of the state that stay constant along every run, and build them into a model."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from quadlift.compression.scaling import FEW_CHANNELS
from quadlift.describing.assembly import sample, scaled_rows
from quadlift.dynamics.law import Law
from quadlift.model.notation import written_sum
from quadlift.selection.jobs import Result
from quadlift.selection.study import Study
from quadlift.training.candidate import Candidate

_CONSTANT = 1e-6  # of the motion, which allows for single precision
_GAP = 1000  # that parts a total from the faint end of a decaying spectrum
_MOST_NAMED = 4
_HARMLESS = 1.2  # times the score


class Totals(NamedTuple):
    """`weights` (totals, n) are of the scaled state, and `differing` spans those that vary between runs."""

    names: str
    weights: np.ndarray
    differing: np.ndarray
    are_built_in: bool  # to the law and the compressed decoder

    def note(self, is_compressed: bool) -> str:
        if self.are_built_in and is_compressed:
            return f"{self.names}. The model keeps that constant, in forecasts, steps and exports."
        return f"{self.names}. Forecasts keep that constant; steps and exports do so only within the error."


def conserved_totals(study: Study) -> Totals | None:
    """Combinations of snapshots hold a total by themselves, if all runs share its value."""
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
        return None
    weights = np.array(list(found.values()))
    values = states @ weights.T
    _, spreads, mixes = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    differing = mixes[spreads > _CONSTANT * np.sqrt(len(values)) * abs(weights).sum(axis=1).max()] @ weights
    names = "; ".join(list(found)[:_MOST_NAMED]) + "; and others" * (len(found) > _MOST_NAMED)
    return Totals(names, weights, differing, not len(differing))


def conserving(study: Study, final: Result) -> tuple[Candidate, Totals | None]:
    """The same model with the data's totals built in, unless that harms it, as where it is too small."""
    totals, candidate = conserved_totals(study), final.candidate
    if not totals or totals.are_built_in or not isinstance(candidate.form, Law):
        return candidate, totals
    # A law should stay as sparse, but a linear one in modal form may have too few entries for that.
    law = candidate.law
    for free in [law.free, np.ones_like(law.free)][: 1 + (law.degrees.max() < 2)]:
        with np.errstate(all="ignore"):
            held = _holding(study, candidate, law._replace(free=free), totals.differing)
            if study.validation.score(held).value <= _HARMLESS * final.value:
                return held, totals._replace(are_built_in=True)
    return candidate, totals


def _holding(study: Study, candidate: Candidate, law: Law, totals: np.ndarray) -> Candidate:
    """The decoder's totals become affine in the state, and the law loses all motion across their levels."""
    table, output = study.validation.training.table, candidate.decoder.output
    by_mode = study.compressed.modes @ totals.T
    causes = np.c_[np.ones(len(table.row)), candidate.encode(table)]
    slopes = np.linalg.lstsq(causes, table.coefficients @ by_mode)[0]
    wanted = np.pad(slopes, ((0, len(output) - len(slopes)), (0, 0)))
    output = output + (wanted - output @ by_mode) @ np.linalg.pinv(by_mode)
    normals = np.linalg.qr(slopes[1:])[0] * law.free.T[:, :, None]
    directions, sizes, _ = np.linalg.svd(normals, full_matrices=False)
    directions *= sizes[:, None] > _CONSTANT
    across = np.einsum("tik,tjk,jt->it", directions, directions, law.weights)
    return replace(
        candidate,
        form=law._replace(weights=(law.weights - across) * law.free),
        decoder=candidate.decoder._replace(output=output),
    )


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

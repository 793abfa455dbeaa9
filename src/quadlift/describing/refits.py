"""Cross-validate the final model: a few Gauss-Newton steps unlearn each part of its data in turn."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from quadlift.describing.assessment import beyond_noise, of_candidate
from quadlift.errors import DataError
from quadlift.families.bounded import in_energy_frame
from quadlift.model.bands import LOST
from quadlift.model.committee import Committee, Member
from quadlift.preparation.split import Part
from quadlift.preparation.table import Table
from quadlift.selection.jobs import plan
from quadlift.selection.study import Study
from quadlift.selection.validation import EXACT, Validation
from quadlift.training.candidate import Candidate
from quadlift.training.objective import Shooting, leading_modes
from quadlift.training.refinement import resumed
from quadlift.work import Work

_FOLDS = 4  # each like the held-out part, with which they make up the data
_ROWS, _STEPS = 400, 2
_WHOLE_ROWS = 3200
_AFFORDABLE = 2.0  # seconds of work; steps on a larger regression would outlast the search that found it
_BULK = 2 / 3  # of the rows, which no refit can do without

Fold = tuple[Part, ...]


class Refits(NamedTuple):
    """Errors are relative to the data's spread."""

    committee: Committee | None = None
    errors: tuple[float, ...] = ()  # of each one's free run through the part that it lacks
    typical: float = 0.0  # the median of those and the held-out error
    onward: float = 0.0  # the committee's, over a whole further run, where none could be held out


def cross_validated(
    study: Study, candidate: Candidate, held_out: float, replay: float, seed: int, work: Work
) -> Refits:
    """`held_out` is the error that the candidate had before it saw that data, and `replay` its own."""
    record, model = study.training, in_energy_frame(candidate)[0]
    own, opening = _member(study, model), record.memory * bool(candidate.reader.lags)
    # A law that leaves only rounding has nothing to unlearn.
    refits = _refits(study, candidate, seed, work) if max(held_out, replay) > EXACT else []
    if not refits:
        return Refits(Committee(own, (own,), opening, 0, 1.0))  # which still shows chaos
    # With no inputs, a stretch of a lone run is ground that new runs share, and no test of them.
    is_fair = record.input_count > 0 or _has_several_runs(study)
    errors = tuple(_errors(study, refits)) if is_fair else ()
    # The median stands for them, as a part with the end of a sweep tests extrapolation.
    typical = float(np.quantile([held_out, *errors], 0.5, method="lower"))

    members = tuple(_member(study, in_energy_frame(refit)[0]) for refit, _ in refits)
    # The jackknife's gain on a median, which is the lower one where refits lack ground that the model has.
    committee = Committee(own, members, opening, (len(members) - (not is_fair)) // 2, np.sqrt(len(members)))
    # Along the data the error is known, and the committee must not claim more there.
    known = beyond_noise(max(held_out, typical, replay), record.noise / study.spread)
    table, restart, *_ = study.validation.training.at(0)
    trusted = known / max(_doubt(study, committee, model, table, restart), known)
    committee = committee._replace(gain=trusted * committee.gain)
    if not study.split.held_out[0].first:
        return Refits(committee, errors, typical)
    # Each run goes on from its end, with its inputs played backwards: of the same kind, and yet new.
    table = study.everything.table(_WHOLE_ROWS)
    table = table.take(np.arange(len(table.row))[::-1])
    return Refits(committee, errors, typical, _doubt(study, committee, model, table, np.roll(table.first, 1)))


def _refits(study: Study, candidate: Candidate, seed: int, work: Work) -> list[tuple[Candidate, Fold]]:
    jobs, everything = {}, study.everything
    for fold in _folds(study):
        with suppress(DataError):  # the rest is too short to train on
            rest = everything.on(_without(everything.parts, fold))
            problem, seconds = plan(candidate, rest, candidate.rows or _ROWS, _STEPS, 1.0)
            if seconds > _AFFORDABLE and not candidate.trace:
                return []
            jobs[fold] = candidate, problem, seed
    found = work.map(_refitted, jobs.values(), "Leaving out each part of the data")
    return [(refit, fold) for refit, fold in zip(found, jobs, strict=True) if refit]


def _errors(study: Study, refits: list[tuple[Candidate, Fold]]) -> list[float]:
    errors = []
    for refit, fold in refits:
        with suppress(DataError), np.errstate(all="ignore"):  # the part is too short to test on
            part = study.everything.on(fold)
            errors.append(of_candidate(study, refit, Validation.of(part, part).held_out.at(0)).error)
    return errors


def _refitted(job: tuple[Candidate, Shooting, int]) -> Candidate | None:
    candidate, problem, seed = job
    with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
        return resumed(candidate, problem, _STEPS, np.random.default_rng(seed))
    return None


def _has_several_runs(study: Study) -> bool:
    lengths = [part.stop for part in study.split.everything]
    return not study.split.held_out[0].first or max(lengths) < _BULK * sum(lengths)


def _folds(study: Study) -> list[Fold]:
    """As many runs as were held out, from the middle of a sweep outwards, or else a stretch of each run."""
    training, held_out, everything, _ = study.split
    if not _has_several_runs(study):
        cuts = {run: np.linspace(0, stop, _FOLDS + 1).astype(int).tolist() for run, _, stop in training}
        return [tuple(Part(run, *own[k : k + 2]) for run, own in cuts.items()) for k in range(_FOLDS)]
    runs, m = study.training.runs, study.training.input_count
    inner = sorted(
        (everything[part.run] for part in training),
        key=lambda part: float(np.linalg.norm(runs[part.run].drive[0, m:])),
    )[: _FOLDS * len(held_out)]
    return [tuple(inner[k::_FOLDS]) for k in range(min(_FOLDS, len(inner)))]


def _without(parts: tuple[Part, ...], fold: Fold) -> tuple[Part, ...]:
    gaps, sides = {run: (first, stop) for run, first, stop in fold}, []
    for run, first, stop in parts:
        begin, end = gaps.get(run, (stop, stop))
        sides += [Part(run, first, begin), Part(run, end, stop)]
    return tuple(part for part in sides if part.stop > part.first)


def _member(study: Study, candidate: Candidate) -> Member:
    modes = None if study.training.channels is not None else leading_modes(candidate.base_dim)
    return Member(
        candidate.law, candidate.decoder._replace(output=candidate.decoder.output[:, :modes].copy())
    )


def _doubt(study: Study, committee: Committee, model: Candidate, table: Table, restart: np.ndarray) -> float:
    """The committee's error over free runs that begin at `restart`."""
    errors = committee.errors(table.times, table.drive, restart, model.encode(table.take(restart)))
    return float(np.sqrt(np.average(np.minimum(errors, LOST) ** 2, weights=table.share)) / study.spread)

"""The fewest terms that forecast about as well as the winner, counted from the user's own origin."""

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from quadlift.describing.equations import Variables, shifted
from quadlift.dynamics.quadratisation import lifted_size
from quadlift.errors import FitError
from quadlift.families.polynomial import POLYNOMIAL
from quadlift.preparation.record import Record
from quadlift.selection.jobs import Result, plan
from quadlift.selection.search import Found
from quadlift.selection.validation import EXACT
from quadlift.training.candidate import Candidate
from quadlift.training.objective import Shooting
from quadlift.training.refinement import Refined, refine, simplified

_ROWS, _STEPS = 1600, 8
_LONGEST_ROUND = 20.0  # seconds of work; a law that takes more has too many terms to read
_AS_WELL = 1.5  # times the winner's score, beyond a standard error
_STRICTNESS = 2 * 4.0 ** np.arange(30)  # what a term must be worth, in independent values, round by round


class Sparse(NamedTuple):
    winner: Result
    final: Result  # with the same terms, trained on everything
    equations: str  # where the states are the user's channels


class _Fitted(NamedTuple):
    """`refined` counts the drive from the user's origin, and `result` from its mean, as models do."""

    refined: Refined
    result: Result


def sparsest(found: Found, winner: Result, target: float) -> Sparse | None:
    """A law of the user's own channels is preferred, as only that can be read."""
    for start in (*_readable(found, winner), winner):
        variables = Variables.of(found.study, start.candidate)
        pruning = _Pruning(found, winner, variables, target * found.study.spread)
        if kept := pruning.fewest(_from_origin(start.candidate, variables)):
            final = pruning.on_everything(kept)
            equations = variables.equations(final.refined.candidate.law) if variables else ""
            return Sparse(kept.result, final.result, equations)
    return None


def _readable(found: Found, winner: Result) -> list[Result]:
    """The best law of the channels, unless that is the winner. A perfect rival ends the race before those."""
    study, results = found.study, found.race.results
    if study.training.channels is None or study.training.lags or Variables.of(study, winner.candidate):
        return []
    if not any(result.candidate.family == POLYNOMIAL.name for result in results):
        race = found.race.afresh()
        race.run((POLYNOMIAL,), found.task)
        results = race.results
    readable = [result for result in results if Variables.of(study, result.candidate)]
    return sorted(readable, key=lambda result: result.value)[:1]


class _Pruning:
    def __init__(self, found: Found, winner: Result, variables: Variables | None, target: float) -> None:
        self._found, self._winner, self._target = found, winner, target
        self._drive_shift = variables.drive_shift if variables else np.zeros(found.task.record.drive_count)

    def fewest(self, candidate: Candidate) -> _Fitted | None:
        """Prune ever more strictly, until the forecasts suffer."""
        problem, seconds = self._plan(candidate, self._found.study.training)
        if seconds > _LONGEST_ROUND:
            return None
        kept, last = None, self._fitted(candidate, problem)
        for strictness in _STRICTNESS:
            if last is None:
                break
            kept = last if last.result.size <= self._found.task.largest else kept
            if fewer := simplified(last.refined, problem, strictness):
                last = self._fitted(fewer, problem)
        return kept

    def on_everything(self, kept: _Fitted) -> _Fitted:
        candidate = kept.refined.candidate
        return self._fitted(candidate, self._plan(candidate, self._found.study.everything)[0]) or kept

    def _fitted(self, candidate: Candidate, problem: Shooting) -> _Fitted | None:
        """After refining, if it then meets the target or, where the winner does not, does about as well."""
        best = min(self._refined(candidate, problem), key=lambda one: one.result.value, default=None)
        if best is None:
            return None
        if max(self._winner.value, self._winner.score.held_out) <= self._target:
            return best if max(best.result.value, best.result.score.held_out) <= self._target else None
        return (
            best
            if best.result.is_as_good_as(self._winner, _AS_WELL) or best.result.value <= 10 * EXACT
            else None
        )

    def _refined(self, candidate: Candidate, problem: Shooting) -> Iterator[_Fitted]:
        random, validation = np.random.default_rng(self._found.task.seed), self._found.study.validation
        with suppress(FitError, np.linalg.LinAlgError), np.errstate(all="ignore"):
            for refined in refine(candidate, problem, _STEPS, random):
                plain = refined.candidate
                if self._drive_shift.any():
                    law = shifted(plain.law, np.r_[np.zeros(plain.base_dim), -self._drive_shift])
                    plain = replace(plain, form=law, decoder=candidate.decoder)
                    refined = refined._replace(candidate=replace(refined.candidate, decoder=plain.decoder))
                size = lifted_size(plain.law, validation.input_count)
                yield _Fitted(refined, Result(plain, validation.score(plain), size))

    def _plan(self, candidate: Candidate, record: Record) -> tuple[Shooting, float]:
        problem, seconds = plan(candidate, record, _ROWS, _STEPS, 2.0)
        table, cubics = problem.table, problem.table.cubics.copy()
        cubics[:, 0] += self._drive_shift
        table = table._replace(drive=table.drive + self._drive_shift, cubics=cubics)
        return problem._replace(table=table), seconds


def _from_origin(candidate: Candidate, variables: Variables | None) -> Candidate:
    """The same model, with states and a law's drive that are zero where the user's are."""
    if variables is None:
        return candidate
    shift, r = variables.shift[: candidate.base_dim], candidate.base_dim
    law = shifted(candidate.law, variables.shift)
    encoder, decoder = deepcopy((candidate.encoder, candidate.decoder))
    encoder.output[0] += shift
    for layer in filter(np.size, decoder):
        layer[0] -= shift @ layer[1 : 1 + r]
    priors = np.broadcast_to(candidate.priors.min(axis=1, keepdims=True), law.weights.shape)
    return replace(candidate, form=law, priors=priors, encoder=encoder, decoder=decoder)

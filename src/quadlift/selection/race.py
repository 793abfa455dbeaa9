"""Successive halving: screen a family's starts, then give ever more steps to ever fewer of them."""

import logging
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from quadlift import parts
from quadlift.families.family import Family, Leader, Start, Task
from quadlift.selection.jobs import Job, Result, plan, ranked, run_job
from quadlift.selection.validation import LONG_RUNS, Validation
from quadlift.training.marquardt import CONVERGED
from quadlift.training.objective import Shooting
from quadlift.work import Work

_log = logging.getLogger("quadlift")
_ROWS = 400  # in the first round; they double with each
_BUDGET = 3.0  # seconds of work for a round's leader; the nth best may take an nth of it
_ONE_SIZE = 3  # times the budget, for networks whose size is given
_PATIENCE, _GAIN = 4, 1.1  # growing starts are screened until so many in a row gain less than this
_LOST = 0.5  # a score at which a model has not even begun to follow the data
_HOPELESS = 10  # times the best score
_HARMLESS = 1.5  # times the score, which pruning may cost a model that goes on
_SURVIVORS = 3  # one in so many goes on to the next round
_PAIR = 2  # jobs at a time, where one may spare the rest; not the cores, which must not change the model


class _Entry(NamedTuple):
    runner: Result
    problem: Shooting
    steps: int
    seed: tuple[int, ...]


class Race:
    """Runs families on one validation, and keeps every result and failure."""

    def __init__(self, validation: Validation, work: Work, key: str) -> None:
        self.validation, self._work, self._key = validation, work, key
        self.results: list[Result] = []
        self.failures: list[str] = []

    @property
    def best(self) -> float:
        return min((result.value for result in self.results), default=np.inf)

    @property
    def is_over(self) -> bool:
        return any(result.is_perfect for result in self.results)

    @property
    def leaders(self) -> tuple[Leader, ...]:
        return tuple(Leader(r.candidate, r.value, r.score.short) for r in ranked(self.results))

    def afresh(self) -> "Race":
        return Race(self.validation, self._work, self._key)

    def run(self, families: tuple[Family, ...], task: Task) -> None:
        """Several families share the rounds of the first."""
        family = families[0]
        screened: list[Result] = []
        for one in families:
            screened += [] if any(result.is_perfect for result in screened) else self._screened(one, task)
        runners = self._worth_refining(screened, task) if family.is_regressed else screened
        for number in range(len(family.rounds)):
            entries = _affordable(runners, task, family, number)
            runners = [r for r in self._round(entries, task, family) if self._may_gain(r, number)]
            runners = ranked(runners)[: max(_PAIR, len(entries) // _SURVIVORS)]

    def outcomes(self, jobs: list[Job], label: str) -> list[tuple[Result, ...]]:
        key = parts.digest([self._key, [job.identity for job in jobs]])
        outcomes = self._work.map(run_job, jobs, label, key)
        for results, failure in outcomes:
            for candidate, score, size in results:
                _log.info(
                    "%s, %s: %d terms, size %g, misfit %.2e after %d steps, "
                    "score %.2e, held out %.2e, %d escapes",
                    *(candidate.family, candidate.settings, candidate.law.free.sum(), size, candidate.error),
                    *(len(candidate.trace), score.value, score.held_out, score.escapes),
                )
            if failure:
                _log.info("Failed: %s", failure)
                self.failures.append(failure)
        return [outcome.results for outcome in outcomes]

    def _round(self, entries: list[_Entry], task: Task, family: Family) -> list[Result]:
        """The refined runners, or none once one is perfect."""
        runners: list[Result] = []
        waiting = iter(entries)
        for batch in _batches(waiting, _PAIR if family.is_regressed or not task.size else None):
            runners += self._refined(batch, task.largest, f"Refining {family.name} models")
            if perfect := [r for r in runners if r.is_perfect and r.size <= task.largest]:
                # Only a smaller model can still do better.
                fewest = min(result.candidate.base_dim for result in perfect)
                smaller = [entry for entry in waiting if entry.runner.candidate.base_dim < fewest]
                self._refined(smaller, fewest - 1, "Refining smaller models")
                return []
            if not family.is_regressed and all(result.value > _HOPELESS * self.best for result in runners):
                break  # its most promising starts came first
        return runners

    def _refined(self, entries: list[_Entry], largest: int, label: str) -> list[Result]:
        """What becomes of each runner. All results up to the `largest` size are kept."""
        jobs = [
            Job((runner.candidate,), self.validation, problem, steps, seed, _HOPELESS * self.best)
            for runner, problem, steps, seed in entries
        ]
        successors = []
        for (runner, *_), results in zip(entries, self.outcomes(jobs, label) if jobs else [], strict=True):
            if not results:
                continue
            best, kept = ranked(results)[0], [result for result in results if result.size <= largest]
            # An earlier stage of the same training should not win by chance.
            if runner.candidate.trace and best.size <= largest and best.is_as_good_as(runner):
                self.results = [result for result in self.results if result is not runner]
            self.results += kept
            # The last is the simplest.
            successors.append(next(r for r in results[::-1] if r.value <= _HARMLESS * best.value))
        return successors

    def _screened(self, family: Family, task: Task) -> list[Result]:
        """The family's starts as they stand, in the order in which they deserve work."""
        screened: list[Result] = []
        for batch in _batches(self._starts(family, task), _PAIR if family.is_regressed else None):
            jobs = [Job(start, self.validation) for start in batch]
            screened += [
                r for results in self.outcomes(jobs, f"Screening {family.name} models") for r in results
            ]
            bests = np.minimum.accumulate([np.inf] * (1 + _PATIENCE) + [result.value for result in screened])
            has_stalled = family.grows and bests[-1 - _PATIENCE] < min(_GAIN * bests[-1], _LOST)
            if has_stalled or any(result.is_perfect for result in screened):
                break
        self.results += [result for result in screened if result.size <= task.largest]
        return screened

    def _worth_refining(self, screened: list[Result], task: Task) -> list[Result]:
        """A regression on measured states is too good a guide to ignore. One on hidden states is not."""
        if task.record.lags or not screened:
            return screened if task.leaders else ranked(screened)
        best = ranked(screened)[0]
        # Pruning may still shrink a model that is too large, but past a perfect one only smaller ones matter.
        largest = best.size if best.is_perfect else 2 * task.largest
        return [
            result
            for result in ranked(screened)
            if result.size <= largest
            and (result.size > best.size or result.value < _HOPELESS * best.value or best.is_perfect)
            and (result.candidate.anchors is None or result.value < _HOPELESS**2 * min(self.best, best.value))
        ]

    def _starts(self, family: Family, task: Task) -> Iterator[Start]:
        starts = family.propose(task)
        try:
            while start := np.errstate(all="ignore")(next)(starts, None):
                yield start
        except np.linalg.LinAlgError as failure:
            self.failures.append(f"{family.name}: {failure}")

    def _may_gain(self, result: Result, number: int) -> bool:
        """A network's training is random, and teaches it not to escape. Others would only repeat."""
        is_stuck = result.candidate.stop == CONVERGED or result.score.escapes == LONG_RUNS
        return result.value < _HOPELESS ** (1 / (1 + 2 * number)) * self.best and bool(
            result.candidate.learning or not is_stuck
        )


def _affordable(runners: list[Result], task: Task, family: Family, number: int) -> list[_Entry]:
    """Those whose round fits the budget. Regressions come cheapest first, as one may be perfect."""
    record, steps, costed = task.record, family.rounds[number], []
    rows = _ROWS << number + (not record.exact_starts)
    # Hidden states are judged only once refined, so their later rounds get more.
    budget = _BUDGET * (
        _ONE_SIZE if task.size and not family.is_regressed else 1 + number * bool(record.lags)
    )
    for rank, runner in enumerate(runners, 1):
        problem, seconds = plan(runner.candidate, record, rows, steps, 1 + (number > 0))
        if seconds <= budget / rank:
            order = seconds * family.is_regressed, rank
            costed.append((order, _Entry(runner, problem, steps, (task.seed, number, rank))))
    return [entry for _, entry in sorted(costed)]


def _batches(items: Iterator, size: int | None) -> Iterator[list]:
    while batch := list(islice(items, size)):
        yield batch

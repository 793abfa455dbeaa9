"""Successive halving: screen a family's starts, then give ever more steps to ever fewer of them."""

import logging
from collections.abc import Iterator
from itertools import islice

import numpy as np

from quadlift import parts
from quadlift.families.family import Family, Leader, Start, Task
from quadlift.selection.jobs import Job, Result, plan, run_job
from quadlift.selection.validation import LONG_RUNS, Validation
from quadlift.training.marquardt import CONVERGED
from quadlift.work import Work

_log = logging.getLogger("quadlift")
_ROWS = 400  # in the first round; they double with each
_BUDGET = 3.0  # seconds of work for a round's leader; the nth best may take an nth of it
_PATIENCE, _GAIN = 4, 1.1  # growing starts are screened until so many in a row gain less than this
_LOST = 0.5  # a score at which a model has not even begun to follow the data
_HOPELESS = 10  # times the best score
_PAIR = 2  # jobs at a time, where one may spare the rest; not the cores, which must not change the model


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
        return tuple(Leader(r.candidate, r.value, r.score.short) for r in _ranked(self.results))

    def afresh(self) -> "Race":
        return Race(self.validation, self._work, self._key)

    def run(self, families: tuple[Family, ...], task: Task) -> None:
        """Several families share the rounds of the first."""
        family = families[0]
        screened: list[Result] = []
        for one in families:
            screened += [] if any(result.is_perfect for result in screened) else self._screened(one, task)
        runners = self._worth_refining(screened, task) if family.is_regressed else screened
        for number, steps in enumerate(family.rounds):
            jobs, runners = self._affordable(runners, task, steps, number, family), []
            waiting = iter(jobs)
            for batch in _batches(waiting, _PAIR if family.is_regressed or not task.size else None):
                barred = [job._replace(bar=_HOPELESS * self.best) for job in batch]
                for results in filter(None, self.outcomes(barred, f"Refining {family.name} models")):
                    self.results += [result for result in results if result.size <= task.largest]
                    # The last is the simplest, and goes on unless that did harm.
                    best = _ranked(results)[0].value
                    runners.append(next(result for result in results[::-1] if result.value <= 1.5 * best))
                if any(result.is_perfect and result.size <= task.largest for result in runners):
                    return self._try_fewer_states(list(waiting), runners)
                if not family.is_regressed and all(r.value > _HOPELESS * self.best for r in runners):
                    break  # its most promising starts came first
            runners = _ranked([result for result in runners if self._may_gain(result, number)])
            runners = runners[: max(_PAIR, len(jobs) // 3)]

    def outcomes(self, jobs: list[Job], label: str) -> list[tuple[Result, ...]]:
        # The rest of a job follows from these and from the data, which the key stands for.
        identities = [(job.candidates, *job[3:], job.validation.held_out.table.cubics) for job in jobs]
        outcomes = self._work.map(run_job, jobs, label, parts.digest([self._key, identities]))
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

    def _try_fewer_states(self, jobs: list[Job], results: list[Result]) -> None:
        """Past an exact model, only a smaller one can do better."""
        fewest = min((result.candidate.base_dim for result in results if result.is_exact), default=0)
        jobs = [
            job._replace(bar=_HOPELESS * self.best) for job in jobs if job.candidates[0].base_dim < fewest
        ]
        for found in self.outcomes(jobs, "Refining smaller models") if jobs else []:
            self.results += [result for result in found if result.size < fewest]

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
            return screened if task.leaders else _ranked(screened)
        best = _ranked(screened)[0]
        # Pruning may still shrink a model that is too large, but past a perfect one only smaller ones matter.
        largest = best.size if best.is_perfect else 2 * task.largest
        return [
            result
            for result in _ranked(screened)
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

    def _affordable(
        self, runners: list[Result], task: Task, steps: int, number: int, family: Family
    ) -> list[Job]:
        """Regressions cheapest first. A given size frees the time that other sizes would take."""
        costed, record = [], task.record
        for rank, (candidate, _, _) in enumerate(runners, 1):
            rows = _ROWS << number + (not record.exact_starts)
            problem, seconds = plan(candidate, record, rows, steps, 1 + (number > 0))
            if seconds <= _BUDGET / rank * (
                3 if task.size and candidate.learning else 1 + number * bool(record.lags)
            ):
                job = Job((candidate,), self.validation, problem, steps, (task.seed, number, rank))
                costed.append((seconds, rank, job))
        return [job for _, _, job in (sorted(costed) if family.is_regressed else costed)]

    def _may_gain(self, result: Result, number: int) -> bool:
        """A network's training is random, and teaches it not to escape. Others would only repeat."""
        is_stuck = result.candidate.stop == CONVERGED or result.score.escapes == LONG_RUNS
        return result.value < _HOPELESS ** (1 / (1 + 2 * number)) * self.best and bool(
            result.candidate.learning or not is_stuck
        )


def _ranked(results: list[Result] | tuple[Result, ...]) -> list[Result]:
    return sorted(results, key=lambda result: result.value)


def _batches(items: Iterator, size: int | None) -> Iterator[list]:
    while batch := list(islice(items, size)):
        yield batch

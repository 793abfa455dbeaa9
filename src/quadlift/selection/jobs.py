"""The independent pieces of a search. Each carries all it needs, so that it can run on another machine."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from quadlift.dynamics.law import Law
from quadlift.dynamics.quadratisation import lifted_size
from quadlift.dynamics.stepping import effort
from quadlift.errors import FitError
from quadlift.preparation.record import Record
from quadlift.preparation.table import Table
from quadlift.selection.validation import EXACT, Score, Validation
from quadlift.training.candidate import Candidate
from quadlift.training.marquardt import CONVERGED
from quadlift.training.objective import Shooting
from quadlift.training.refinement import refine, simplified, window_spans

_FEWEST_ROWS, _ROWS_AN_UNKNOWN = 400, 8
_AT_THE_NOISE = 3  # a start that is taken from noisy rows adds to the error
_STEP_OVERHEAD, _LONGEST_STEP = 2000, 50_000  # in microseconds of a typical core


class Result(NamedTuple):
    candidate: Candidate
    score: Score
    size: float  # of the quadratic model

    @property
    def value(self) -> float:
        return self.score.value

    def is_as_good_as(self, other: "Result", margin: float = 1.0) -> bool:
        """Whether its score is within one standard error of `margin` times the other's."""
        return bool(self.value <= margin * other.value * np.exp(other.score.standard_error(self.score)))

    @property
    def is_exact(self) -> bool:
        """Whether it leaves only rounding, which chaos magnifies along the longest training runs."""
        score = self.score
        return self.value < 2 * EXACT or (
            max(score.held_out, self.candidate.error) < EXACT and not score.escapes
        )

    @property
    def is_perfect(self) -> bool:
        """Whether it leaves only rounding, or only noise."""
        return self.is_exact or (
            self.candidate.is_white
            and self.candidate.stop == CONVERGED
            and self.value < np.hypot(_AT_THE_NOISE * self.candidate.error, self.score.floor)
        )


def ranked(results: Iterable[Result]) -> list[Result]:
    return sorted(results, key=lambda result: result.value)


class JobOutcome(NamedTuple):
    results: tuple[Result, ...]
    failure: str | None = None


class Job(NamedTuple):
    """Score the best of these candidates, after refining it on `problem` if there is one."""

    candidates: tuple[Candidate, ...]
    validation: Validation
    problem: Shooting | None = None
    steps: int = 0
    seed: tuple[int, ...] = ()
    bar: float = np.inf  # a misfit above which refining is given up
    strictness: float = 2.0  # of pruning

    @property
    def identity(self) -> tuple:
        """The rest follows from this and from the data."""
        return self.candidates, self.steps, self.seed, self.bar, self.strictness


def run_job(job: Job) -> JobOutcome:
    """A candidate that overflows or raises simply loses."""
    try:
        with np.errstate(all="ignore"):
            found = _screened(job) if job.problem is None else _refined(job, job.problem)
            return JobOutcome(tuple(_result(job, candidate) for candidate in found))
    except (FitError, np.linalg.LinAlgError) as failure:
        return JobOutcome((), f"{job.candidates[0].family}, {job.candidates[0].settings}: {failure}")


def plan(
    candidate: Candidate, record: Record, rows: int, steps: int, patience: float
) -> tuple[Shooting, float]:
    """The rows to refine on, and about the seconds that this takes.

    Counting work in place of time lets a seed fix the model. `patience` scales the time that a step may take.
    """
    candidate = candidate.for_training()
    rows *= 2 if record.noise or record.lags else 1
    while not candidate.learning and rows < _ROWS_AN_UNKNOWN * len(candidate.law.unknowns):
        rows *= 2
    while True:
        table = record.table(rows)
        step = _STEP_OVERHEAD + len(table.row) * _row_cost(candidate, record, table)
        if step <= patience * _LONGEST_STEP or rows < 2 * _FEWEST_ROWS:
            break
        rows //= 2
    problem = Shooting(table, record.exact_starts, record.mode_noise, record.input_count, record.channels)
    return problem, 1e-6 * step * steps * (1 + len(window_spans(candidate, problem)))


def _row_cost(candidate: Candidate, record: Record, table: Table) -> float:
    """The rollouts with their sensitivities, and the products of the Gauss-Newton matrix."""
    law, r, restart = candidate.law, candidate.base_dim, np.arange(len(table.row)) % 50 == 0
    unknowns, restart = len(law.unknowns), restart | table.first
    substeps = effort(law, table.steps(restart), candidate.encode(table)[restart], candidate.tolerance(10.0))
    hidden = (
        candidate.encoder.hidden.size + len(candidate.decoder.hidden) * candidate.learning.units
        if candidate.learning
        else 0
    )
    outputs = r if candidate.learning else min(r, record.rank)
    projection = 0 if candidate.anchors is not None else r / 2500
    stepping = substeps * (2 + unknowns * (2 + min(r, unknowns / r)) / 100)
    return (
        stepping
        + unknowns * outputs * (projection + unknowns / 25_000)
        + hidden * (hidden + 4 * unknowns) / 15_000
    )


def _screened(job: Job) -> list[Candidate]:
    if len(job.candidates) == 1:
        return [*job.candidates]
    errors = [job.validation.glance(candidate) for candidate in job.candidates]
    best = job.candidates[np.argmin(errors)]
    # Starts that are estimated along runs which blow up cost much, and tell nothing.
    return [] if best.reader.lags and best.law.degrees.max() > 1 and min(errors) > 1 else [best]


def _refined(job: Job, problem: Shooting) -> list[Candidate]:
    random = np.random.default_rng(job.seed)
    refined = refine(job.candidates[0], problem, job.steps, random, job.bar)
    last = refined[-1].candidate
    # Only laws of the whole measured state can be expected to be sparse.
    is_whole = (
        isinstance(last.form, Law)
        and last.anchors is not None
        and last.base_dim >= problem.table.modes_for(0)
    )
    if (
        job.strictness
        and is_whole
        and last.error < job.bar / 5
        and (fewer := simplified(refined[0], problem, job.strictness))
    ):
        with suppress(FitError):
            refined += refine(fewer, problem, job.steps, random, job.bar)
    return [one.candidate for one in refined]


def _result(job: Job, candidate: Candidate) -> Result:
    size = lifted_size(candidate.law, job.validation.input_count)
    return Result(candidate, job.validation.score(candidate), size)

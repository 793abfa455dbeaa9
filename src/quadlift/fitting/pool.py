"""The candidates of one fit, trained without the held-out data and ranked with it."""

from collections.abc import Iterable
from dataclasses import astuple, replace

import numpy as np

from quadlift import parts
from quadlift.fitting.jobs import Job, run_job
from quadlift.fitting.options import Options
from quadlift.fitting.scoring import Scored
from quadlift.fitting.study import Study
from quadlift.model.summary import Trial
from quadlift.training import opinf
from quadlift.training.forms import MOST_WEIGHTS, linear_columns
from quadlift.training.objective import Candidate
from quadlift.training.table import Table
from quadlift.work import Work

PLAIN_KINDS = ("linear", *opinf.KINDS)
_HELD_OUT_ROWS = 2000
_OVERFIT_PRIOR, _STIFFEST = 2e-4, 0.15


class Pool:
    def __init__(self, study: Study, options: Options, work: Work) -> None:
        self.study, self.options, self._work = study, options, work
        self._key = parts.digest([study.compressed.key, astuple(options)])
        self.results: list[Scored] = []

    def add(self, specs: Iterable[tuple[str, int, int]]) -> None:
        """Train those of these kinds, sizes and variants that the data and the options allow."""
        strengths = self.study.observer.strengths
        # Training whitens z, which a linear model cannot do with faint directions.
        drive = self.study.reduced.input_count, len(self.study.data.layout.parameter_names)
        linear = [
            r
            for r in range((strengths > 1e-3).sum() + 1)
            if r * len(linear_columns(r, *drive)) <= MOST_WEIGHTS
        ]
        largest = {"network": np.inf, "linear": linear[-1]}
        jobs = [
            self.job("steady" if kind == "network" and self.study.leaves_span else kind, size, variant)
            for kind, size, variant in specs
            if size <= min(largest.get(kind, len(strengths)), self.options.largest_size)
            and (kind == opinf.KIND or self.options.training != "opinf")
        ]
        sizes = ", ".join(map(str, sorted({job.size for job in jobs})))
        self.results += self.run(jobs, f"Training candidates of size {sizes}")

    def add_refined(self, results: list[Scored]) -> None:
        """Train the networks among these on, with wider layers, while the held-out data can still judge."""
        starts = [restrained(result) for result in results if result.candidate.kind == "network"]
        jobs = [self.job("refined", start.size, index, start) for index, start in enumerate(starts)]
        self.results += self.run(jobs, "Refining the best candidates")

    def ranked(self, size: int, kind: str | None = None) -> list[Scored]:
        results = [r for r in self.results if r.candidate.size == size and kind in (None, r.candidate.kind)]
        return sorted(results, key=lambda result: result.score)

    def trials(self) -> tuple[Trial, ...]:
        lost = np.sqrt(self.study.lost(self.study.held_out))
        best = [self.ranked(size)[0] for size in sorted({result.candidate.size for result in self.results})]
        return tuple(Trial(r.candidate.size, r.candidate.kind, float(np.hypot(r.error, lost))) for r in best)

    def baseline(self, size: int) -> Candidate | None:
        """POD with operator inference at this size, or at the most that POD offers."""
        size = min(size, len(self.study.observer.strengths))
        if not self.ranked(size, opinf.KIND):
            self.add([(opinf.KIND, size, 0)])
        return next((result.candidate for result in self.ranked(size, opinf.KIND)), None)

    def training_table(self, size: int) -> Table:
        """A row costs about size⁵, and few rows are enough to tell the candidates apart."""
        return self.study.table(self.study.training, 850 if size <= 5 else 500)

    def job(self, kind: str, size: int, variant: int, start: Candidate | None = None) -> Job:
        held_out = self.study.table(self.study.held_out, _HELD_OUT_ROWS)
        return Job(kind, size, variant, self.options.seed, self.training_table(size), (held_out,), start)

    def run(self, jobs: list[Job], label: str) -> list[Scored]:
        if not jobs:
            return []
        key = parts.digest([self._key, [job[:3] for job in jobs], [parts.digest(job.start) for job in jobs]])
        return [result for results in self._work.map(run_job, jobs, label, key) for result in results]


def restrained(result: Scored) -> Candidate:
    """Priors fade with the training error. Where that flatters a model, it gets smoother networks."""
    restraint = result.candidate.restraint
    hidden = max(restraint.hidden, min(_OVERFIT_PRIOR * result.overfit**2, _STIFFEST))
    return replace(result.candidate, restraint=restraint._replace(hidden=hidden))

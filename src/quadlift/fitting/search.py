"""Try candidates of several kinds and sizes, choose on held-out data, and refine the best on all data."""

from collections.abc import Iterable
from dataclasses import astuple, replace

import numpy as np

from quadlift import parts
from quadlift.errors import FitError
from quadlift.fitting.jobs import Job, run_job
from quadlift.fitting.options import Options
from quadlift.fitting.scoring import Scored, scored
from quadlift.fitting.study import Study
from quadlift.model.summary import Trial, percent
from quadlift.training import opinf
from quadlift.training.objective import Candidate
from quadlift.training.starts import STRONG
from quadlift.training.table import Table
from quadlift.work import Work

_WAVES = ((1, 2, 3, 4), (5, 6), (8, 10), (12, 16), (20, 24), (32,))
_NETWORK_WAVES = 4
_OVERFIT_PRIOR, _STIFFEST = 2e-4, 0.15
_AS_GOOD, _CLOSE, _PROMISING = 1.2, 1.5, 4
_FITS = 0.05
_GOOD_ENOUGH = 5e-5  # smaller errors do not justify a larger model
_HELD_OUT_ROWS = 2000
_PLAIN_KINDS = ("linear", *opinf.KINDS)


class Search:
    """`results` holds every candidate so far, trained without the held-out data."""

    def __init__(self, study: Study, options: Options, work: Work) -> None:
        self._study, self._options, self._work = study, options, work
        self._key = parts.digest([study.compressed.key, astuple(options)])
        self._strong = int((study.observer.strengths > STRONG).sum())
        self._fits = _FITS + study.reduced.mode_noise
        self.results: list[Scored] = []

    def choose(self) -> tuple[list[Scored], str | None]:
        """The candidates of the right size, best first, and why that size, unless it was given."""
        size, reason = self._options.latent_dim, None
        if size is None:
            self._try_plain_sizes()
            self._try_network_sizes()
            self._try_refining(self._promising())
            size, reason = self._smallest_good_size()
        else:
            networks = [
                ("network", size, variant) for variant in range(6 if size <= 5 else 4 if size <= 8 else 2)
            ]
            self._try([*networks, *((kind, size, 0) for kind in _PLAIN_KINDS)])
            self._try_refining(_two_best(self._ranked(size)))
        # Outside the span only the coordinate decoder can judge, and it needs a network's path.
        ranked = (self._study.leaves_span and self._ranked(size, "network")) or self._ranked(size)
        if ranked and self._options.dynamics == "bounded":
            starts = [result.candidate for result in ranked if result.candidate.kind not in opinf.KINDS][:2]
            jobs = [self._job("bounded", size, i, start) for i, start in enumerate(2 * starts)]
            ranked = sorted(self._run(jobs, "Bounding the dynamics"), key=lambda result: result.score)
        if not ranked:
            raise FitError(
                f"No model of latent size {size} could be trained on this data, whose snapshots span "
                f"{len(self._study.observer.strengths)} directions. Try a smaller latent_dim."
            )
        return ranked, reason

    def refine(self, ranked: list[Scored]) -> tuple[Candidate, Table]:
        """The best leading candidate once they have trained on all data, and the table of its path."""
        best = ranked[0].candidate
        size = best.latent.shape[1]
        table = self._study.table(
            self._study.everything, _final_rows(size, self.training_table(size).exact_starts)
        )
        jobs = [
            Job(
                start.kind if start.kind in opinf.KINDS else "refined",
                size,
                i,
                self._options.seed,
                table,
                (),
                start,
            )
            for i, start in enumerate(_two_best(ranked))
        ]
        # More training can go wrong too, so the unrefined model stays in the running.
        unrefined = scored(replace(best, latent=best.encoder(table.observed)), table)
        finals = [*self._run(jobs, "Training on all data"), unrefined]
        return min(finals, key=lambda result: result.score).candidate, table

    def baseline(self, size: int) -> Candidate | None:
        """POD with operator inference at this size, or at the most that POD offers."""
        size = min(size, len(self._study.observer.strengths))
        if not self._ranked(size, opinf.KIND):
            self._try([(opinf.KIND, size, 0)])
        return next((result.candidate for result in self._ranked(size, opinf.KIND)), None)

    def training_table(self, size: int) -> Table:
        return self._study.table(self._study.training, _search_rows(size))

    def trials(self) -> tuple[Trial, ...]:
        lost = np.sqrt(self._study.lost(self._study.held_out))
        best = [self._ranked(size)[0] for size in sorted({_size(result) for result in self.results})]
        return tuple(Trial(_size(r), r.candidate.kind, float(np.hypot(r.error, lost))) for r in best)

    def _try_refining(self, starts: list[Candidate]) -> None:
        """Train the leading networks on, with wider layers, while the held-out data can still judge them."""
        networks = [start for start in starts if start.kind == "network"]
        jobs = [
            self._job("refined", start.latent.shape[1], index, start) for index, start in enumerate(networks)
        ]
        self.results += self._run(jobs, "Refining the best candidates")

    def _try_plain_sizes(self) -> None:
        """Linear models and operator inference, at larger sizes for as long as that pays or more may."""
        tried, ranks = 0, (self._strong, len(self._study.observer.strengths))
        for wave in _WAVES:
            # Data that is linear or quadratic as it stands needs exactly its own rank.
            sizes = sorted({*wave, *(rank for rank in ranks if tried < rank < wave[-1])})
            self._try((kind, size, 0) for size in sizes for kind in _PLAIN_KINDS)
            earlier, tried = tried or wave[-1] // 2, wave[-1]
            is_gaining = self._lowest(tried) < self._lowest(earlier) / 1.15
            is_too_small = self._strong > tried and self._lowest(tried) > self._fits
            if self._is_done(tried) or self._study.leaves_span or not (is_gaining or is_too_small):
                return

    def _try_network_sizes(self) -> None:
        """Networks, at larger sizes for as long as that pays or even the training data eludes them."""
        tried = 3
        for wave in _WAVES[:_NETWORK_WAVES]:
            sizes = [size for size in wave[::-1] if not self._is_done(size)]
            self._try(("network", size, variant) for size in sizes for variant in range(1 + (1 < size <= 6)))
            earlier, tried, networks = tried, wave[-1], self._networks()
            best, misfit = self._lowest(np.inf), min((network.error for network in networks), default=0)
            is_best = self._lowest(tried) == best > (self._options.target_error or 2e-3)
            is_gaining = is_best and best < self._lowest(earlier) / 1.5 and not self._study.leaves_span
            if not (is_gaining or (self._strong > tried and min(best, misfit) > self._fits)):
                return

    def _is_done(self, size: int) -> bool:
        """Whether a model no larger than this is already as good as is wanted."""
        return self._lowest(size) < _GOOD_ENOUGH or any(trial.size <= size for trial in self._meets_target())

    def _smallest_good_size(self) -> tuple[int, str]:
        if met := self._meets_target():
            return met[0].size, f"{met[0].size}, the smallest that meets the error asked for."
        if not self.results:
            return 1, ""
        if self._study.leaves_span and (networks := self._networks()):
            limit = max(self._fits, 1.5 * min(network.error for network in networks))
            size = min(network.latent.shape[1] for network in networks if network.error <= limit)
            return (
                size,
                f"{size}, the smallest that follows the training data, whose span the held-out data leaves.",
            )
        lowest = min(result.score for result in self.results)
        noise = min(self._study.reduced.mode_noise, 0.95 * lowest)
        limit = noise**2 + _AS_GOOD**2 * (lowest**2 - noise**2) + _GOOD_ENOUGH**2
        size = min(_size(result) for result in self.results if result.score**2 <= limit)
        reason = f"{size}, the smallest that forecasts about as well as any that was tried."
        if self._options.target_error:
            reason += f" None met the error of {percent(self._options.target_error)} that was asked for."
        return size, reason

    def _meets_target(self) -> list[Trial]:
        return [trial for trial in self.trials() if trial.error <= (self._options.target_error or -1)]

    def _promising(self) -> list[Candidate]:
        """The best of each size and the runners-up, as far as more training could still make them win."""
        ranked = sorted(
            self.results, key=lambda result: (result is not self._ranked(_size(result))[0], result.score)
        )
        limit = max(
            _PROMISING * min((result.score for result in ranked), default=0), self._options.target_error or 0
        )
        return [
            _restrained(result)
            for result in ranked
            if result.score <= limit and result.candidate.kind == "network"
        ][:4]

    def _networks(self) -> list[Candidate]:
        return [result.candidate for result in self.results if result.candidate.kind == "network"]

    def _lowest(self, up_to: float) -> float:
        return min((result.score for result in self.results if _size(result) <= up_to), default=np.inf)

    def _ranked(self, size: int, kind: str | None = None) -> list[Scored]:
        results = [r for r in self.results if _size(r) == size and kind in (None, r.candidate.kind)]
        return sorted(results, key=lambda result: result.score)

    def _try(self, specs: Iterable[tuple[str, int, int]]) -> None:
        strengths, only_opinf = self._study.observer.strengths, self._options.training == "opinf"
        # Training whitens z, which a linear model cannot do with faint directions.
        largest = {"network": np.inf, "linear": (strengths > 1e-3).sum()}
        possible = [
            (kind, size, variant)
            for kind, size, variant in specs
            if size <= min(largest.get(kind, len(strengths)), self._options.largest_size)
        ]
        jobs = [self._job(*spec) for spec in possible if spec[0] == opinf.KIND or not only_opinf]
        sizes = ", ".join(map(str, sorted({job.size for job in jobs})))
        self.results += self._run(jobs, f"Training candidates of size {sizes}")

    def _job(self, kind: str, size: int, variant: int, start: Candidate | None = None) -> Job:
        held_out = self._study.table(self._study.held_out, _HELD_OUT_ROWS)
        kind = "steady" if kind == "network" and self._study.leaves_span else kind
        return Job(kind, size, variant, self._options.seed, self.training_table(size), (held_out,), start)

    def _run(self, jobs: list[Job], label: str) -> list[Scored]:
        key = parts.digest([self._key, [job[:3] for job in jobs], [job.start for job in jobs]])
        return (
            [result for results in self._work.map(run_job, jobs, label, key) for result in results]
            if jobs
            else []
        )


def _two_best(ranked: list[Scored]) -> list[Candidate]:
    """The best candidate and the next of its kind, if close; else the best twice, as training is random."""
    alike = [result for result in ranked if result.candidate.kind == ranked[0].candidate.kind]
    close = [_restrained(result) for result in alike[:2] if result.score <= _CLOSE * ranked[0].score]
    return (2 * close)[:2] if any("network" in candidate.kind for candidate in close) else close[:1]


def _restrained(result: Scored) -> Candidate:
    """Priors fade with the training error. Where that flatters a model, it gets smoother networks."""
    restraint = result.candidate.restraint
    hidden = max(restraint.hidden, min(_OVERFIT_PRIOR * result.overfit**2, _STIFFEST))
    return replace(result.candidate, restraint=restraint._replace(hidden=hidden))


def _size(result: Scored) -> int:
    return result.candidate.latent.shape[1]


def _final_rows(size: int, is_clean: bool) -> int:
    """Only more rows average noise out."""
    return (3000 if size <= 3 else 2000 if size <= 5 else 1200) * (1 if is_clean else 3)


def _search_rows(size: int) -> int:
    """A row costs about size⁵, and few rows are enough to tell the candidates apart."""
    return 1000 if size <= 5 else 600

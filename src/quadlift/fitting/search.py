"""Choose among candidates on held-out data, then train the best on all data."""

from dataclasses import replace

from quadlift.dynamics import product_count
from quadlift.errors import FitError
from quadlift.fitting.jobs import Job
from quadlift.fitting.pool import PLAIN_KINDS, Pool, restrained
from quadlift.fitting.scoring import Scored, scored
from quadlift.fitting.sizes import SizeSearch
from quadlift.training import opinf
from quadlift.training.forms import MOST_WEIGHTS
from quadlift.training.objective import Candidate
from quadlift.training.table import Table

_CLOSE = 1.5  # times the best score
_SIMPLER = 0.97


def choose(pool: Pool) -> tuple[list[Scored], str | None]:
    """The candidates of the right size, best first, and why that size, unless it was given."""
    size, reason = pool.options.latent_dim, None
    if size is None:
        size, reason = SizeSearch(pool).choose()
    else:
        variants = range(6 if size <= 5 else 4 if size <= 8 else 2)
        pool.add([*(("network", size, v) for v in variants), *((kind, size, 0) for kind in PLAIN_KINDS)])
        pool.add_refined(_two_best(pool.ranked(size)))
    ranked = _eligible(pool, size)
    # A bound forbids some fields, and one more state often makes up for that.
    larger = _eligible(pool, size + 1) if reason and pool.options.dynamics == "bounded" else []
    if larger and (not ranked or _CLOSE * larger[0].score < ranked[0].score):
        ranked, reason = larger, f"{size + 1}, one more than free dynamics need, to make up for the bound."
    if ranked:
        # Whatever else the score weighs, a plain model that does as well on held-out data wins.
        close = [r for r in ranked if r.candidate.kind in PLAIN_KINDS and r.score <= _CLOSE * ranked[0].score]
        best = min(
            [ranked[0], *close], key=lambda r: r.error * (_SIMPLER if r.candidate.kind in PLAIN_KINDS else 1)
        )
        ranked = sorted(ranked, key=lambda result: result is not best)
    if not ranked:
        raise FitError(
            f"No model of latent size {size} could be trained on this data, whose snapshots span "
            f"{len(pool.study.observer.strengths)} directions. Try a smaller latent_dim."
        )
    return ranked, reason


def train_on_everything(pool: Pool, ranked: list[Scored]) -> tuple[Candidate, Table]:
    """The best leading candidate once they have trained on all data, and the table of its path."""
    best, study = ranked[0].candidate, pool.study
    rows = 3000 if best.size <= 3 else 1500 if best.size <= 5 else 1200
    # Only more rows average noise out.
    table = study.table(study.everything, rows if pool.training_table(best.size).exact_starts else 2 * rows)
    kind = best.kind if best.kind in opinf.KINDS else "refined"
    starts = map(restrained, _two_best(ranked))
    jobs = [Job(kind, best.size, i, pool.options.seed, table, (), start) for i, start in enumerate(starts)]
    # With nothing held out, one lucky replay must not decide, so the misfit counts as much as the score.
    trained = sorted(pool.run(jobs, "Training on all data"), key=lambda r: r.score * r.candidate.error)
    # More training can go wrong too, so the model as it stands stays in the running.
    unchanged = scored(replace(best, latent=best.encoder(table.observed)), table)
    return min([*trained[:1], unchanged], key=lambda result: result.score).candidate, table


def _eligible(pool: Pool, size: int) -> list[Scored]:
    # Outside the span only the coordinate decoder can judge, and it needs a network's path.
    ranked = (pool.study.leaves_span and pool.ranked(size, "network")) or pool.ranked(size)
    if pool.options.dynamics == "free":
        return ranked
    if size * product_count(size, len(pool.study.reduced.units.drive_mean)) > MOST_WEIGHTS:
        return []
    if not pool.ranked(size, "network") and ranked and not pool.options.latent_dim:
        pool.add(("network", size, variant) for variant in range(2))
        ranked = pool.ranked(size)
    starts = [result.candidate for result in ranked if result.candidate.kind not in opinf.KINDS][:2]
    jobs = [pool.job("bounded", size, index, start) for index, start in enumerate(2 * starts)]
    return sorted(pool.run(jobs, "Bounding the dynamics"), key=lambda result: result.score)


def _two_best(ranked: list[Scored]) -> list[Scored]:
    """The best and the next of its kind, if close; else a network twice, as its training is random."""
    alike = [result for result in ranked if result.candidate.kind == ranked[0].candidate.kind]
    close = [result for result in alike[:2] if result.score <= _CLOSE * ranked[0].score]
    return (2 * close)[:2] if any("network" in result.candidate.kind for result in close) else close[:1]

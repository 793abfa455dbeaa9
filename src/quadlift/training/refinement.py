"""Train on ever longer windows: short ones find the basin, and whole runs remove the drift in phase."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from quadlift.dynamics.law import Law
from quadlift.errors import FitError
from quadlift.preparation.noise import is_white, outliers
from quadlift.preparation.table import DELAYED_MODES, Table
from quadlift.training.candidate import ROUNDING, Candidate
from quadlift.training.marquardt import Descent, minimise
from quadlift.training.objective import Objective, Shooting
from quadlift.training.projection import Regression
from quadlift.training.pruning import covariance, independent_values, pruned
from quadlift.training.readouts import smoothed, widened, with_decoder, with_encoder

_FIRST_SPAN, _RESUMED_SPAN = 2.0, 6.0  # a third of an oscillation, and a whole one
_GROWTH = 3.5
_MOST_ATTEMPTS = 6
_MOST_STARTS = 400  # unknowns
_LEAP = 5
_HOPELESS = 0.7
_MOST_REWEIGHING = 100  # of a prior, at a time


class Refined(NamedTuple):
    candidate: Candidate
    descent: Descent
    restart: np.ndarray
    misses: np.ndarray  # of the first term, unweighted


def refine(
    candidate: Candidate, problem: Shooting, steps: int, random: np.random.Generator, bar: float = np.inf
) -> list[Refined]:
    """Take up to `steps` steps on each length of window, and twice as many on the first.

    A misfit over the `bar` ends it. Windows past what the system lets one predict spoil a model, so the one
    from before the misfit leapt is returned too, ahead of the last.
    """
    candidate = widened(candidate.for_training(), random)
    table, spans = problem.table, window_spans(candidate, problem)
    for attempt in range(_MOST_ATTEMPTS):
        if first := _on_windows(candidate, problem, spans[0], None, 2 * steps, random):
            break
        candidate = _calmed(candidate) if attempt else candidate
        spans = [max(spans[0] / _GROWTH, _shortest_span(candidate, table)), *spans[attempt > 0 :]]
    else:
        raise FitError("its path runs away even over the shortest windows")
    rungs = [first]
    while (last := rungs[-1]).candidate.span < table.longest and last.candidate.error < min(_HOPELESS, bar):
        span = next(span for span in spans if span > last.candidate.span)
        span = table.longest if last.candidate.error < 10 * ROUNDING else span
        between = np.sqrt(span * last.candidate.span)
        for reach in [span, between][: 2 if between > 1.2 * last.candidate.span else 1]:
            if longer := _on_windows(last.candidate, problem, reach, last, steps, random):
                rungs.append(longer)
                break
        else:
            rungs[-1] = last._replace(candidate=replace(last.candidate, stop="longer windows ran away"))
            break
    errors = np.array([max(rung.candidate.error, 100 * ROUNDING) for rung in rungs])
    leaps = errors[1:] / errors[:-1]
    kept = (
        [rungs[leaps.argmax()]] if leaps.max(initial=0) > _LEAP and errors[-1] > _HOPELESS / _LEAP**2 else []
    )
    return [rung._replace(candidate=_with_readouts(rung, table, random)) for rung in (*kept, rungs[-1])]


def resumed(
    candidate: Candidate, problem: Shooting, steps: int, random: np.random.Generator
) -> Candidate | None:
    """After a few more steps on windows of its last length, unless its path runs away."""
    refined = _on_windows(candidate.for_training(), problem, candidate.span or np.inf, None, steps, random)
    return refined and _with_readouts(refined, problem.table, random)


def window_spans(candidate: Candidate, problem: Shooting) -> list[float]:
    """Rising to whole stretches. Where few outputs show many states, short windows would fit any law."""
    table = problem.table
    hidden = candidate.base_dim / candidate.reader.modes if candidate.reader.lags else 1
    first = max(
        _RESUMED_SPAN if candidate.span else _FIRST_SPAN,
        _FIRST_SPAN * hidden ** (1 + (candidate.law.degrees.max() < 2)),
        _shortest_span(candidate, table),
    )
    first *= candidate.learning.pace if candidate.learning else 1
    count = max(round(np.log(table.longest / first) / np.log(_GROWTH)), 0)
    return [*np.geomspace(first, table.longest, count + 1)[:-1], table.longest]


def _shortest_span(candidate: Candidate, table: Table) -> float:
    return table.duration * candidate.base_dim / _MOST_STARTS


def _with_readouts(refined: Refined, table: Table, random: np.random.Generator) -> Candidate:
    path = refined.descent.point.path
    candidate = with_decoder(with_encoder(refined.candidate, table, path), table, path, random)
    return smoothed(candidate, table, path, random)


def simplified(refined: Refined, problem: Shooting, strictness: float = 2.0) -> Candidate | None:
    """Without the terms that lower the misfit by less than `strictness` independent values, if any do."""
    candidate, point = refined.candidate, refined.descent.point
    law, starts = candidate.law, refined.restart.sum() * candidate.base_dim
    removable = (np.arange(len(point.unknowns)) - starts < law.free.sum())[starts:]
    noise = point.misfit / independent_values(point.terms[0].residual, problem.table.duration)
    allowance = max(strictness * noise, (10 * ROUNDING) ** 2)
    spread = covariance(refined.descent.curvature)[starts:, starts:]
    kept, values = pruned(spread, point.unknowns[starts:], removable, allowance)
    if kept.all() or not kept[removable].any():
        return None
    free = law.free.copy()
    free[law.free] = kept[removable]
    law = law._replace(free=free)
    return replace(candidate, form=law.at(values[kept][: len(law.unknowns)]))  # hidden layers follow them


def _on_windows(
    candidate: Candidate,
    problem: Shooting,
    span: float,
    earlier: Refined | None,
    steps: int,
    random: np.random.Generator,
) -> Refined | None:
    """None if the path does not even stay in sight."""
    table = problem.table
    span = min(span, table.longest)
    restart = table.windows(span)
    known = earlier.descent.point.path if earlier else candidate.encode(table)
    starts = known[restart]
    if not (earlier or problem.exact_starts):
        elapsed = table.progress - table.progress[restart][restart.cumsum() - 1]
        starts = candidate.estimated_starts(table, restart, elapsed <= _RESUMED_SPAN)
    if earlier:
        # The robust loss: a row whose residual stands out from its neighbours' no longer counts.
        is_glitch = outliers(earlier.misses[:, :DELAYED_MODES]) & ~restart & ~np.roll(restart, -1)
        problem = problem._replace(table=table._replace(share=table.share * np.where(is_glitch, 1e-9, 1)))
    objective = Objective(candidate, problem, restart, starts)
    point = objective.at(objective.start, candidate.error**2)
    if not point or ((earlier or candidate.learning) and abs(point.path).max() > 3 * abs(known).max() + 1):
        return None
    # The better a start, the further its first step can be trusted.
    damping = min(10 * earlier.descent.damping, 1.0) if earlier else min(point.misfit, 1e-2)
    descent = minimise(objective, point, steps, damping, problem.noise, random)
    point, emphasis = descent.point, candidate.emphasis
    misses = point.terms[0].residual / emphasis
    spreads, misses = np.linalg.norm(misses, axis=0), misses / np.sqrt(problem.table.share)[:, None]
    misfit = point.misfit - point.terms[0].misfit + spreads @ spreads
    if problem.channels is not None:
        # A channel that is noisy, or that the model cannot follow, should not spoil the others.
        emphasis = np.minimum(1, (np.quantile(spreads, 0.25) + ROUNDING) / (2 * spreads + ROUNDING))
    candidate = replace(
        candidate,
        form=point.form,
        encoder=point.encoder.network if isinstance(point.encoder, Regression) else candidate.encoder,
        decoder=point.decoder.network if point.decoder else candidate.decoder,
        emphasis=emphasis,
        error=float(np.sqrt(misfit)),
        span=span,
        rows=len(restart),
        trace=candidate.trace + descent.trace,
        stop=descent.stop,
        is_white=misfit < 2 * problem.noise**2 and is_white(point.terms[0].residual),
    )
    refined = Refined(candidate, descent, restart, misses)
    is_constructed = not candidate.learning and isinstance(candidate.form, Law)
    return refined._replace(candidate=_reweighed(refined, problem)) if is_constructed else refined


def _reweighed(refined: Refined, problem: Shooting) -> Candidate:
    """The priors on each equation's nonlinear terms, from the evidence (MacKay)."""
    candidate, law, point = refined.candidate, refined.candidate.law, refined.descent.point
    is_nonlinear = law.free & (law.degrees > 1)
    if not is_nonlinear.any():
        return candidate
    variances, starts = np.zeros(law.weights.shape), refined.restart.sum() * candidate.base_dim
    variances[law.free] = covariance(refined.descent.curvature).diagonal()[starts : starts + law.free.sum()]
    penalties = point.misfit * candidate.priors * is_nonlinear
    determined = (np.clip(1 - penalties * variances, 0, 1) * is_nonlinear).sum(axis=1)
    # Weights that the data determines use up its independent values, and hide the noise in those.
    # Priors fade with the misfit, so any that cost more than it would raise it without end.
    values = independent_values(point.terms[0].residual, problem.table.duration)
    noise = point.misfit / max(values - determined.sum(), determined.sum())
    factors = determined * noise / ((penalties * law.weights**2).sum(axis=1) + 1e-300)
    factors = factors.clip(1 / _MOST_REWEIGHING, _MOST_REWEIGHING)[:, None]
    return replace(candidate, priors=candidate.priors * np.where(is_nonlinear, factors, 1))


def _calmed(candidate: Candidate) -> Candidate:
    """The same start with damped modes and weaker nonlinear terms, for one whose first windows run away."""
    law = candidate.form
    if not isinstance(law, Law):
        return candidate
    return replace(
        candidate,
        form=law._replace(weights=np.where(law.degrees > 1, law.weights / 2, law.weights)).damped(-0.02),
    )

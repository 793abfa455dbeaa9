"""The independent trainings of a fit. Each carries all it needs, so that it can run on another machine."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from quadlift.fitting.scoring import Scored, quickest_best, scored
from quadlift.training import opinf
from quadlift.training.forms import Bounded
from quadlift.training.ladder import climb
from quadlift.training.objective import STEADY, Candidate
from quadlift.training.starts import linear_start, network_start, resized, with_all_detail
from quadlift.training.table import Table

_SEARCH_STEPS, _REFINING_STEPS = 8, 14
_FURTHER_ROUNDS, _SMALL_ERROR, _LARGEST_FOR_ROUNDS = 2, 1e-4, 5
_REFINING_SPAN = 6.0
_ENCODER_UNITS, _DECODER_UNITS = 24, 36


class Job(NamedTuple):
    """`kind` is "linear", "network", "steady", "bounded", "refined" or operator inference's."""

    kind: str
    size: int
    variant: int
    seed: int
    table: Table
    held_out: tuple[Table, ...]
    start: Candidate | None = None


def run_job(job: Job) -> tuple[Scored, ...]:
    """The trained candidate, if there is one."""
    with np.errstate(all="ignore"):  # a candidate may overflow, and then simply loses
        candidate = _trained(job)
        return (
            (scored(candidate, job.table, *job.held_out, has_path=job.kind not in opinf.KINDS),)
            if candidate
            else ()
        )


def _trained(job: Job) -> Candidate | None:
    random, table = np.random.default_rng([job.seed, job.size, job.variant]), job.table
    if job.kind in opinf.KINDS:
        return quickest_best(
            opinf.inferred(table, job.size, job.kind == opinf.LINEAR_KIND), table, *job.held_out
        )
    if job.start is not None:
        start = replace(job.start, latent=job.start.encoder(table.observed))
        start = (_bounded if job.kind == "bounded" else _widened)(start, table, random)
    elif job.kind == "linear":
        start = linear_start(table, job.size)
    else:
        start = network_start(table, job.size, job.variant, random)
        start = replace(start, restraint=STEADY) if job.kind == "steady" else start
    trained = climb(start, table, _SEARCH_STEPS if job.start is None else _REFINING_STEPS, random)
    if trained and job.start and not job.held_out and table.exact_starts and job.size <= _LARGEST_FOR_ROUNDS:
        trained = _in_further_rounds(trained, scored(job.start, table).score, table, random)
    return trained and with_all_detail(trained, table, random)


def _in_further_rounds(
    candidate: Candidate, earlier_error: float, table: Table, random: np.random.Generator
) -> Candidate:
    """Go back to short windows, where the path can still reshape, for as long as the last round paid."""
    for _ in range(_FURTHER_ROUNDS):
        if not _SMALL_ERROR < candidate.error < 0.75 * earlier_error:
            break
        earlier_error = candidate.error
        candidate = climb(_widened(candidate, table, random), table, _REFINING_STEPS, random) or candidate
    return candidate


def _bounded(free: Candidate, table: Table, random: np.random.Generator) -> Candidate:
    form = Bounded.near(free.form.weights, free.latent, table.drive, random)
    free = _widened(free, table, random)
    return replace(
        free, kind=f"bounded {free.kind}", form=form, error=max(free.error, 0.01), span=0.0, damping=1e-2
    )


def _widened(candidate: Candidate, table: Table, random: np.random.Generator) -> Candidate:
    candidate = replace(candidate, span=min(candidate.span, _REFINING_SPAN))
    if not candidate.decoder.hidden.size:
        return candidate
    encoder = candidate.encoder._replace(hidden=resized(candidate.encoder, _ENCODER_UNITS, random))
    decoder = candidate.decoder._replace(hidden=resized(candidate.decoder, _DECODER_UNITS, random))
    return replace(candidate, encoder=encoder, decoder=decoder)

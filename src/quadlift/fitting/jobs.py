"""The independent trainings of a fit. Each carries all it needs, so that it can run on another machine."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from quadlift.fitting.scoring import Scored, quickest_best, scored
from quadlift.training import opinf
from quadlift.training.forms import Bounded
from quadlift.training.ladder import climb
from quadlift.training.objective import Candidate
from quadlift.training.starts import linear_start, network_start, widened
from quadlift.training.table import Table

_SEARCH_STEPS, _FINAL_STEPS = 8, 12
_FINAL_SPAN = 6.0
_ENCODER_UNITS, _FEWEST_DECODER_UNITS, _MOST_DECODER_UNITS = 24, 32, 64


class Job(NamedTuple):
    """`kind` is "linear", "network", "bounded", "final" or operator inference's."""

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
        return (scored(candidate, job.table, *job.held_out),) if candidate else ()


def _trained(job: Job) -> Candidate | None:
    random, table = np.random.default_rng([job.seed, job.size, job.variant]), job.table
    if job.kind in opinf.KINDS:
        return quickest_best(
            opinf.inferred(table, job.size, job.kind == opinf.LINEAR_KIND), table, *job.held_out
        )
    if job.start is None:
        start = (
            linear_start(table, job.size)
            if job.kind == "linear"
            else network_start(table, job.size, job.variant, random)
        )
        return climb(start, table, _SEARCH_STEPS, random)
    start = replace(job.start, latent=job.start.encoder(table.observed))
    return climb(
        (_bounded if job.kind == "bounded" else _widened)(start, table, random), table, _FINAL_STEPS, random
    )


def _bounded(free: Candidate, table: Table, random: np.random.Generator) -> Candidate:
    form = Bounded.near(free.form.weights, free.latent, table.drive, random)
    return replace(
        free, kind=f"bounded {free.kind}", form=form, error=max(free.error, 0.01), span=0.0, damping=1e-2
    )


def _widened(candidate: Candidate, table: Table, random: np.random.Generator) -> Candidate:
    candidate = replace(candidate, span=min(candidate.span, _FINAL_SPAN))
    if not candidate.decoder.hidden.size:
        return candidate
    units = int(np.clip(2 * table.modes_for(1e-3), _FEWEST_DECODER_UNITS, _MOST_DECODER_UNITS))
    encoder = widened(candidate.encoder, _ENCODER_UNITS, random)
    return replace(candidate, encoder=encoder, decoder=widened(candidate.decoder, units, random))

"""From the winner of the search to the outcome of a default fit."""

from dataclasses import replace

import numpy as np

from quadlift.describing.assembly import from_candidate
from quadlift.describing.assessment import of_candidate
from quadlift.describing.conservation import conserving
from quadlift.describing.refits import Refits, cross_validated
from quadlift.describing.summarising import Outcome
from quadlift.families.bounded import BOUNDED, in_energy_frame
from quadlift.families.opinf import OPINF
from quadlift.families.steady import STEADY
from quadlift.fitting.decoders import Decoding, choose_decoder, coordinate_decoder
from quadlift.fitting.sparsity import sparsest
from quadlift.model.summary import Trial, percent, rounded
from quadlift.names import counted
from quadlift.selection.jobs import Result
from quadlift.selection.options import Options
from quadlift.selection.refit import refitted
from quadlift.selection.search import FAMILIES, Found
from quadlift.selection.study import Study
from quadlift.work import Work

_BY_NAME = {family.name: family for family in (*FAMILIES, BOUNDED, OPINF, STEADY)}
_LONGEST_CHECK = 3000  # time units


def finish(found: Found, options: Options, work: Work) -> Outcome:
    study, decoding = found.study, choose_decoder(found, options, work)
    prunes = options.sparse and not decoding.is_coordinate  # its trial has measured the law as it is
    sparse = sparsest(found, decoding.winner, options.target_error or 0) if prunes else None
    if sparse:
        squares = of_candidate(study, sparse.winner.candidate, study.validation.held_out)
        decoding = decoding._replace(winner=sparse.winner, squares=squares)
    winner = decoding.winner
    final = sparse.final if sparse else refitted(found, winner, _BY_NAME[winner.candidate.family])
    trained, totals = conserving(study, final)
    candidate, centre = in_energy_frame(trained)
    model, decoder = from_candidate(study, candidate, options.latent_dim), None
    if centre is not None:  # spare states rest at one
        centre = np.pad(centre, (0, model.latent_dim - len(centre)), constant_values=1)
    if decoding.is_coordinate:
        decoder = coordinate_decoder(study, candidate, study.everything, options.seed, work)
        model = replace(model, decoder=decoder.ignoring(candidate.base_dim, model.latent_dim))
    validation = study.validation.whole()
    replay = of_candidate(study, candidate, validation.training, decoder)
    refits = cross_validated(study, trained, decoding.squares.error, replay.error, options.seed, work)

    choices = {"kind": f"{_BY_NAME[candidate.family].description} ({candidate.settings}).", **found.choices}
    if options.sparse:
        why = "the fewest that forecast about as well" if sparse else "as this model could not be pruned"
        choices["terms"] = f"{np.count_nonzero(candidate.law.weights)}, {why}."
    if not options.latent_dim:
        choices["latent size"] = f"{final.size:g}, {_size_reason(decoding, options, bool(sparse))}."
    if spare := model.latent_dim - int(final.size):
        choices["latent size"] = (
            f"{model.latent_dim}, as asked. The law needs {final.size:g}, so {spare} stay constant."
        )
    choices |= {"decoder": decoding.reason} if decoding.reason else {}
    choices |= {"training": _training(found, final, final is not winner), "also tried": _rivals(found, final)}
    afterwards = "That data also chose among the candidates"
    afterwards += (
        "; training on it too did no good."
        if final is winner
        else ", and the winner was then trained on it too."
    )
    return Outcome(
        model,
        decoding.squares,
        replay,
        afterwards,
        validation.escapes(candidate, min(10 * validation.training.table.longest, _LONGEST_CHECK)),
        {topic: text for topic, text in choices.items() if text},
        totals,
        ()
        if options.latent_dim
        else _trials(found, Trial(model.latent_dim, candidate.family, decoding.squares.error)),
        centre,
        sparse.equations if sparse else "",
        Refits(refits.committee) if decoder else refits,  # their errors are the compressed decoder's
    )


def _size_reason(decoding: Decoding, options: Options, is_sparse: bool) -> str:
    if is_sparse:
        return "as those terms need"
    if decoding.is_coordinate:
        return "the smallest whose path the coordinate decoder can follow"
    if decoding.squares.error <= (options.target_error or 0):
        return "the smallest that meets the error asked for on the held-out data"
    return "the smallest that forecasts about as well as any that was tried"


def _training(found: Found, final: Result, saw_everything: bool) -> str:
    split, candidate = found.study.split, final.candidate
    rows = sum(stop - first for _, first, stop in (split.everything if saw_everything else split.training))
    if not candidate.trace:
        return "one regression, with no further steps."
    thinned = (
        f" Of the {rows:,} snapshots, {candidate.rows:,} that are spread over them stood in for all."
        * (candidate.rows < 0.9 * rows)
    )
    steps = f"{counted(len(candidate.trace), 'step')}, on {_windows(found.study, candidate.span)}."
    return f"{steps} It stopped as {candidate.stop}.{thinned}"


def _windows(study: Study, span: float) -> str:
    """A `span` is progress along the path, so the time that it takes is an average."""
    windows = study.validation.whole().training
    table, within = windows.table, ~windows.restart[1:]
    if table.longest < 1.5 * span:
        return "whole runs"
    time = span * np.diff(table.times)[within].sum() / np.diff(table.progress)[within].sum()
    unit = study.data.layout.clock.unit or "units of time"
    return f"windows of up to about {rounded(time * study.training.units.time_unit)} {unit}"


def _rivals(found: Found, final: Result) -> str:
    """The best of each other family, and the failures."""
    best = {r.candidate.family: r for r in sorted(found.race.results, key=lambda result: -result.value)}
    notes = [
        f"{name} at size {result.size:g} ({percent(result.score.held_out / found.study.spread)})"
        for name, result in best.items()
        if name != final.candidate.family
    ]
    failures = found.race.failures
    notes += [f"{len(failures)} that failed, such as {failures[0]}"] if failures else []
    return "; ".join(notes) + "." * bool(notes)


def _trials(found: Found, chosen: Trial) -> tuple[Trial, ...]:
    """The best of each size that beats all smaller ones, the largest, and the model that was chosen."""
    best = {int(r.size): r for r in sorted(found.race.results, key=lambda result: -result.value)}
    trials = {
        size: Trial(size, result.candidate.family, result.score.held_out / found.study.spread)
        for size, result in best.items()
        if size == max(best) or all(result.value < r.value for s, r in best.items() if s < size)
    }
    return tuple(sorted((trials | {chosen.size: chosen}).values()))

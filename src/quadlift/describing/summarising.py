"""Describe the model that a fit returns: its errors, and what was chosen, dropped and tried."""

from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np

from quadlift.autoencoders.compressed import CompressedDecoder
from quadlift.compression.scaling import FEW_CHANNELS
from quadlift.data import Layout
from quadlift.describing.assembly import encodings, measured_ranges, without_faint_modes
from quadlift.describing.assessment import Squares, of_mean, of_persistence
from quadlift.describing.conservation import Totals
from quadlift.describing.expectation import expected
from quadlift.describing.refits import Refits
from quadlift.dynamics.trapping import trapping_radius
from quadlift.errors import FitError
from quadlift.families.family import Task
from quadlift.families.opinf import OPINF
from quadlift.model import Model
from quadlift.model.forecaster import Forecaster
from quadlift.model.summary import LatentPath, Summary, TrappingBall, Trial, percent
from quadlift.names import counted, listed
from quadlift.selection.study import Study
from quadlift.selection.validation import LONG_RUNS

_PATH_ROWS, _PATH_RUNS = 6000, 100
_NO_REPLAY = 0.5  # an error at which much of the training data is unexplained


class Outcome(NamedTuple):
    model: Forecaster
    held_out: Squares  # of the model before it saw that data
    replay: Squares
    afterwards: str  # what became of the held-out data
    escapes: int
    choices: dict[str, str]
    totals: Totals | None
    trials: tuple[Trial, ...] = ()
    centre: np.ndarray | None = None  # of the trapping ball
    equations: str = ""
    refits: Refits = Refits()
    remedy: str = "try another latent_dim"  # should the model be of no use


def summarised(study: Study, outcome: Outcome, gaps: str | None, target: float | None) -> Model:
    model, held_out, replay, record = outcome.model, outcome.held_out, outcome.replay, study.training
    if not min(replay.total(replay.reconstruction), replay.error) < 0.98:
        raise FitError(
            "Training produced nothing usable: the model cannot even replay its own data. "
            f"{_unnamed_input(model.layout)}Check that time is the first axis and that the snapshots are "
            f"close enough in time to show the motion, or {outcome.remedy}."
        )
    latent, windows = [encodings(study, model, number) for number in range(len(study.data))], held_out.windows
    scored = ((windows.horizon == 0) & ~windows.opening & ~np.isnan(held_out.forecast)).sum()
    is_sampled = scored < 0.8 * sum(stop - first - 1 for _, first, stop in study.split.held_out)
    start = "the history before it" if model.needs_history or record.is_noisy else "one snapshot"
    outliers = sum(int((~run.is_sound).sum()) for run in record.runs)
    totals, is_compressed = outcome.totals, isinstance(model.decoder, CompressedDecoder)
    if not (totals and len(totals.differing)):  # every mode counts towards those
        model = without_faint_modes(study, model, latent)
    ranges = measured_ranges(study, model, latent)
    noise = record.noise / study.spread
    noise = min(noise, 1.1 * replay.error) * (
        replay.error > noise / 3
    )  # what a model reproduces was not noise
    expectation = expected(study, held_out, replay, outcome.refits, noise)
    notes = {
        "conserved": totals and totals.note(is_compressed),
        "gaps": gaps,
        "target": target
        and expectation.error > target
        and f"This model misses the error of {percent(target)} that was asked for.",
        "outliers": f"Left out as glitches: {counted(outliers, 'snapshot')}." * bool(outliers),
        "combinations": " ".join(ranges.tie_notes(model.layout)),
    }
    summary = Summary(
        error=expectation.error,
        reconstruction_error=held_out.total(held_out.reconstruction),
        noise=noise,
        baseline_error=_baseline_error(study, model.latent_dim),
        mean_error=held_out.total(of_mean(study, windows)),
        persistence_error=held_out.total(of_persistence(study, windows)),
        training_error=replay.error,
        measured=(
            f"a free run from {start} through {study.split.words}"
            f"{' (scored on a sample of the snapshots)' * int(is_sampled)}, by this model when it had been "
            f"trained on the rest, was {percent(held_out.error)} off. {outcome.afterwards}"
            f"{_further(outcome.refits)}{expectation.basis}"
        ),
        step=float(np.median(np.concatenate([np.diff(run.times) for run in study.data]))),
        choices=outcome.choices | {topic: text for topic, text in notes.items() if text},
        outliers=outliers,
        sizes=outcome.trials,
        long_runs=LONG_RUNS,
        escapes=outcome.escapes,
        ball=None,
        singular_values=study.compressed.singular_values,
        paths=_paths(study, latent),
        fingerprints=tuple(run.fingerprint for run in study.data),
        by_horizon=expectation.by_horizon,
        time_unit=model.layout.clock.unit,
        equations=outcome.equations,
        held_out_error=held_out.error,
    )
    if not summary.can_forecast and replay.error > _NO_REPLAY and (cause := _unnamed_input(model.layout)):
        summary = replace(summary, choices={"possible cause": cause.strip()} | summary.choices)
    parts: dict[str, Any] = {field.name: getattr(model, field.name) for field in fields(model)}
    parts |= {"ranges": ranges, "bands": expectation.bands}
    if totals and (len(totals.differing) or not is_compressed):
        parts["totals"] = totals.weights
    if outcome.centre is not None:
        largest_drive = abs(model.dynamics.standardise(ranges.drive)).max(axis=0)
        if np.isinf(radius := trapping_radius(model.dynamics.weights, outcome.centre, largest_drive)):
            raise FitError("Rounding broke the bound on the final operators. Try another seed or latent_dim.")
        summary = replace(summary, ball=TrappingBall(outcome.centre, radius))
    return Model(**parts, summary=summary)


def _unnamed_input(layout: Layout) -> str:
    """The usual reason why a few channels cannot be replayed. All go wrong then, so errors name none."""
    if not 1 < layout.size <= FEW_CHANNELS:
        return ""
    return (
        "A column that drives the system, such as a heater's setting, cannot be forecast, and must be named "
        f"as an input, with `inputs` (--inputs). These were taken as states: {listed(layout.entry_names)}. "
    )


def _further(refits: Refits) -> str:
    """What else may have set the expected error."""
    words = ""
    if errors := ", ".join(map(percent, refits.errors)):
        words += f" Quick refits, each without one other part, ran through those parts with errors: {errors}."
    if refits.onward:
        words += f" Over an imagined further run, refits disagree by {percent(refits.onward)}."
    return words


def _baseline_error(study: Study, size: int) -> float:
    """POD with operator inference at this size, or at the most that POD offers, with its best ridge."""
    try:
        with np.errstate(all="ignore"):
            best = min(next(OPINF.propose(Task(study.training, size, size, 0))), key=study.validation.glance)
            return study.validation.whole().score(best).held_out / study.spread
    except np.linalg.LinAlgError:
        return np.inf


def _paths(study: Study, latent: list[np.ndarray]) -> tuple[LatentPath, ...]:
    numbers = [number for number, path in enumerate(latent) if len(path)]
    numbers = numbers[:: -(-len(numbers) // _PATH_RUNS)]
    paths = []
    for number in numbers:
        run, path = study.data[number], latent[number]
        kept = np.unique(np.linspace(0, len(path) - 1, _PATH_ROWS // len(numbers)).round().astype(int))
        rows = kept + len(run) - len(path)
        inputs = np.empty((len(rows), 0)) if run.inputs is None else run.inputs[rows]
        parameters = np.empty(0) if run.parameters is None else run.parameters
        paths.append(LatentPath(run.times[rows], path[kept], inputs, parameters))
    return tuple(paths)

"""Test what a training produced, and attach the findings to it."""

from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np

from quadlift.dynamics.trapping import trapping_radius
from quadlift.errors import FitError
from quadlift.fitting.assembly import encodings, from_candidate, measured_ranges
from quadlift.fitting.assessment import is_sampled, measure, noise_level, uses_history
from quadlift.fitting.pool import Pool
from quadlift.fitting.scoring import LONG_RUNS, count_escapes
from quadlift.fitting.study import Study
from quadlift.model import Model
from quadlift.model.forecaster import Forecaster
from quadlift.model.summary import LatentPath, Summary, TrappingBall, percent

_PATH_ROWS, _PATH_RUNS = 6000, 40
_LONGEST_CHECK = 3000  # time units


class Outcome(NamedTuple):
    tested: Forecaster  # has not seen the held-out data
    final: Forecaster
    choices: dict[str, str]
    afterwards: str  # what became of the held-out data
    centre: np.ndarray | None  # of the trapping ball


def summarised(pool: Pool, outcome: Outcome) -> Model:
    study, final = pool.study, outcome.final
    held_out, replay = measure(study, outcome.tested, study.held_out), measure(study, final, study.training)
    if not (replay.reconstruction < 0.98 or replay.forecast < 0.98) or np.isnan(held_out.forecast):
        raise FitError(
            f"Training produced nothing usable: even its own data is reconstructed "
            f"{percent(replay.reconstruction)} off. Check that time is the first axis and that the snapshots "
            "are close enough in time to show the motion, or try another latent_dim."
        )
    baseline = pool.baseline(final.latent_dim)
    baseline_error = (
        measure(study, from_candidate(study, baseline), study.held_out).forecast if baseline else np.inf
    )
    latent = [encodings(study, final, number) for number in range(len(study.data))]
    ranges = measured_ranges(study, final, latent)
    sampled = " (scored on a sample of the snapshots)" if is_sampled(study, study.held_out) else ""
    start = "the history before it" if uses_history(study, final) else "one snapshot"
    choices, target = dict(outcome.choices), pool.options.target_error
    if "latent size" in choices and outcome.centre is not None:
        choices["latent size"] += " Sizes were compared with free dynamics."
    if target and held_out.forecast > target:
        choices["latent size"] += f" This model misses the error of {percent(target)} that was asked for."
    summary = Summary(
        error=held_out.forecast,
        reconstruction_error=held_out.reconstruction,
        noise=noise_level(study),
        baseline_error=baseline_error,
        mean_error=held_out.mean,
        training_error=replay.forecast,
        measured=(
            f"a free run from {start} through {study.split}{sampled}, by a model trained on the rest "
            f"(only the compression saw all data). {outcome.afterwards}"
        ),
        step=float(np.median(np.concatenate([np.diff(run.times) for run in study.data]))),
        choices=choices,
        sizes=pool.trials() if "latent size" in outcome.choices else (),
        long_runs=LONG_RUNS,
        escapes=_escapes(study, final, latent),
        ball=None if outcome.centre is None else _ball(final, outcome.centre),
        singular_values=study.compressed.singular_values,
        paths=_paths(study, final, latent),
        fingerprints=tuple(run.fingerprint for run in study.data),
    )
    parts: dict[str, Any] = {field.name: getattr(final, field.name) for field in fields(final)}
    parts["ranges"] = ranges
    return Model(**parts, summary=summary)


def _escapes(study: Study, model: Forecaster, latent: list[np.ndarray]) -> int:
    runs = study.reduced.runs
    drive = np.concatenate(
        [run.drive[len(run.drive) - len(path) :] for run, path in zip(runs, latent, strict=True)]
    )
    drive[:, : study.reduced.input_count] = 0  # the inputs' mean: an extreme was never held for long
    span = min(10 * max(run.times[-1] for run in runs), _LONGEST_CHECK)
    return count_escapes(model.dynamics.weights, np.concatenate(latent), drive, span)


def _ball(model: Forecaster, centre: np.ndarray) -> TrappingBall:
    largest_drive = abs(model.dynamics.standardise(model.ranges.drive)).max(axis=0)
    radius = trapping_radius(model.dynamics.weights, centre, largest_drive)
    if np.isinf(radius):
        raise FitError("Rounding broke the bound on the final operators. Try another seed or latent_dim.")
    return TrappingBall(centre, radius)


def _paths(study: Study, model: Forecaster, latent: list[np.ndarray]) -> tuple[LatentPath, ...]:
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

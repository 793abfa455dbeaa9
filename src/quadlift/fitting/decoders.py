"""Try the coordinate decoder where combinations of snapshots cannot represent the data."""

from typing import NamedTuple

import numpy as np

from quadlift.autoencoders.coordinate import CoordinateDecoder
from quadlift.describing.assessment import Squares, of_candidate
from quadlift.dynamics.stepping import roll
from quadlift.families.learned import LEARNED
from quadlift.families.steady import STEADY
from quadlift.model.summary import percent
from quadlift.preparation.record import Record
from quadlift.selection.jobs import Result
from quadlift.selection.options import Options
from quadlift.selection.search import Found, choose
from quadlift.selection.study import Study
from quadlift.training.candidate import Candidate
from quadlift.work import Work

_ACCURATE = 0.01
_MANY_MODES = 16
_FOLLOWS = 0.05  # a misfit of the leading modes that shows a path to be right
_TRIAL_STEPS, _ROWS = 3000, 1600


class Decoding(NamedTuple):
    """`squares` are on the held-out data."""

    winner: Result
    is_coordinate: bool
    squares: Squares
    reason: str


def choose_decoder(found: Found, options: Options, work: Work) -> Decoding:
    study, record = found.study, found.study.training
    windows = study.validation.held_out
    compressed = Decoding(found.winner, False, of_candidate(study, found.winner.candidate, windows), "")
    beyond = _ACCURATE**2 + 1.2 * record.noise**2
    outside = (windows.table.coefficients[:, record.rank :] ** 2).sum(axis=1) + windows.table.lost
    floor, modes = compressed.squares.total(outside), record.table(_ROWS).modes_for(_ACCURATE)
    if options.decoder == "compressed":
        return compressed._replace(reason="compressed, as asked.")
    if options.decoder == "auto":
        if record.channels is not None or options.training != "default":
            return compressed
        if compressed.squares.error**2 < beyond:
            return compressed._replace(reason="compressed, as it forecasts the held-out data well enough.")
        if floor**2 < beyond and modes < _MANY_MODES:
            return compressed._replace(
                reason="compressed, as the span of the snapshots is not what limits the model."
            )

    guide = _guide(found, options, floor**2 > beyond)
    decoder = coordinate_decoder(study, guide.candidate, record, options.seed, work, _TRIAL_STEPS)
    coordinate = Decoding(
        guide, True, of_candidate(study, guide.candidate, windows, decoder), "coordinate, as asked."
    )
    if options.decoder == "coordinate":
        return coordinate
    facts = (
        f"The data needs {modes} modes for 1%, and the span of the training snapshots misses "
        f"{percent(floor)} of the held-out ones. A short trial of the coordinate decoder forecast them "
        f"{percent(coordinate.squares.error)} off, against {percent(compressed.squares.error)}."
    )
    # Where both free runs fail, only decoding counts.
    errors = [min(s.error, 1) + s.total(s.reconstruction) for s in (coordinate.squares, compressed.squares)]
    # A decoder that is slower, and less exact on smooth data, must earn its place.
    if errors[0] < errors[1] and (coordinate.squares.error < 0.5 or modes >= _MANY_MODES):
        return coordinate._replace(reason=f"coordinate. {facts}")
    return compressed._replace(reason=f"compressed. {facts}")


def coordinate_decoder(
    study: Study, candidate: Candidate, record: Record, seed: int, work: Work, steps: int | None = None
) -> CoordinateDecoder:
    """Trained along the candidate's own path over the record."""
    from quadlift.networks.coordinate.training import train_coordinate_decoder

    table = record.table(_ROWS)
    restart, encoded = table.windows(candidate.span or table.longest), candidate.encode(table)
    starts = encoded[restart]
    if record.is_noisy or record.lags:
        starts = candidate.estimated_starts(table, restart, np.ones_like(restart))
    path = roll(candidate.law, table.steps(restart), starts, 1e-8)
    path = np.where(np.isnan(path), encoded, path)
    of_run = [table.run == number for number in range(len(study.data))]
    rows, paths, drives = ([values[mask] for mask in of_run] for values in (table.row, path, table.drive))
    compressed = study.compressed
    return train_coordinate_decoder(
        study.data,
        compressed.scaling,
        rows,
        paths,
        drives,
        seed=seed,
        work=work,
        steps=steps,
        key=compressed.key,
    )


def _guide(found: Found, options: Options, leaves_span: bool) -> Result:
    """The small model whose path the decoder follows. Scores outside the span would say nothing about it."""
    learned = [result for result in found.race.results if result.candidate.family == LEARNED.name]
    if leaves_span and found.study.split.held_out[0].first and options.dynamics == "free":
        race = found.race.afresh()
        race.run((STEADY,), found.task)
        steady = [result for result in race.results if result.candidate.trace]
        best = min((result.candidate.error for result in steady + learned), default=0)
        if good := [result for result in steady if result.candidate.error < max(_FOLLOWS, 1.5 * best)]:
            # Where the data returns to old ground, the encoder can tell whether a path goes on rightly.
            windows = found.study.validation.held_out.at(0)
            strays = [
                windows.path(r.candidate, False, 1e-6) - r.candidate.encode(windows.table) for r in good
            ]
            confirmed = [
                r for r, apart in zip(good, strays, strict=True) if np.sqrt((apart**2).mean()) < _FOLLOWS
            ]
            return min(confirmed or good, key=lambda result: (result.size, result.candidate.error))
    plain = [
        result
        for result in found.race.results
        if result.size == result.candidate.base_dim == (options.latent_dim or result.size)
    ]
    return choose(learned or plain or [found.winner], 0.0)

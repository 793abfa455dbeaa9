"""Choose between the compressed decoder and the coordinate decoder, by held-out error."""

from dataclasses import replace

import numpy as np

from quadlift.fitting.assessment import measure
from quadlift.fitting.options import Options
from quadlift.fitting.study import Study
from quadlift.model.forecaster import Forecaster
from quadlift.model.summary import percent
from quadlift.training.table import Table
from quadlift.work import Work

_ACCURATE = 0.01
_MANY_MODES = 16
_TRIAL_STEPS = 3000


def choose_decoder(
    study: Study, tested: Forecaster, table: Table, latent: np.ndarray, options: Options, work: Work
) -> tuple[Forecaster, str]:
    """`tested`, whose path over `table` is `latent`, with the better decoder, and the reason."""
    if options.decoder == "compressed":
        return tested, "compressed, as asked."
    if options.decoder == "coordinate":
        return with_coordinate_decoder(
            study, tested, table, latent, options.seed, work, _TRIAL_STEPS
        ), "coordinate, as asked."
    compressed, noise = measure(study, tested, study.held_out), study.reduced.noise
    if min(compressed.forecast, compressed.reconstruction) ** 2 < _ACCURATE**2 + 1.2 * noise**2:
        return tested, "compressed, as it reconstructs the held-out data well enough."
    floor, modes = study.projection_floor, table.modes_for(_ACCURATE)
    if not study.may_use_coordinates or (floor**2 < _ACCURATE**2 + 1.2 * noise**2 and modes < _MANY_MODES):
        return tested, "compressed, as the span of the snapshots is not what limits the model."
    rival = with_coordinate_decoder(study, tested, table, latent, options.seed, work, _TRIAL_STEPS)
    coordinate = measure(study, rival, study.held_out)
    # Where both free runs fail, only decoding counts.
    errors = [min(errors.forecast, 1) + errors.reconstruction for errors in (coordinate, compressed)]
    facts = (
        f"The data needs {modes} modes for 1%, and the span of the training snapshots misses "
        f"{percent(floor)} of the held-out ones. A short trial of the coordinate decoder forecast them "
        f"{percent(coordinate.forecast)} off, against {percent(compressed.forecast)}."
    )
    # A decoder that is slower, and less exact on smooth data, must earn its place.
    is_better = errors[0] < errors[1] and (coordinate.forecast < 0.5 or modes >= _MANY_MODES)
    return (rival, f"coordinate. {facts}") if is_better else (tested, f"compressed. {facts}")


def with_coordinate_decoder(
    study: Study,
    model: Forecaster,
    table: Table,
    latent: np.ndarray,
    seed: int,
    work: Work,
    steps: int | None = None,
) -> Forecaster:
    """The model with a coordinate decoder that is trained along its path over `table`."""
    from quadlift.training.coordinate import train_coordinate_decoder

    of_run = [table.run == number for number in range(len(study.data))]
    rows, paths, drives = ([values[mask] for mask in of_run] for values in (table.row, latent, table.drive))
    decoder = train_coordinate_decoder(
        study.data,
        model.scaling,
        rows,
        paths,
        drives,
        seed=seed,
        work=work,
        steps=steps,
        key=study.compressed.key,
    )
    return replace(model, decoder=decoder)

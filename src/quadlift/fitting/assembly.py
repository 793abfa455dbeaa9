"""Put trained parts together as a forecaster, in the user's units and with its trained ranges."""

from dataclasses import replace

import numpy as np

from quadlift.autoencoders.compressed import CompressedEncoder, Network
from quadlift.dynamics.polynomial import in_coordinates, to_tensor, to_weights
from quadlift.fitting.study import Study
from quadlift.model.forecaster import Forecaster
from quadlift.model.history import NOTICEABLE_NOISE
from quadlift.model.ranges import Ranges
from quadlift.model.space import Decoder, Encoder
from quadlift.training.forms import Bounded, Free
from quadlift.training.objective import Candidate
from quadlift.training.table import Part

_SAMPLED_VALUES, _FEWEST_SAMPLED_ROWS = 2**22, 12
_LEAST_MISFIT = 0.02


def from_candidate(study: Study, candidate: Candidate) -> Forecaster:
    autoencoder = study.autoencoder(candidate.encoder, candidate.decoder)
    return from_parts(study, *autoencoder, candidate.form.weights, candidate.span)


def from_parts(
    study: Study, encoder: Encoder, decoder: Decoder, weights: np.ndarray, span: float
) -> Forecaster:
    """`span` is how far ahead the dynamics were trained, and so how much of a history they can explain."""
    units, data = study.reduced.units, study.data
    memory = units.time_unit * min(span, 20.0 if study.reduced.mode_noise > NOTICEABLE_NOISE else 5.0)
    drive = np.concatenate([run.drive for run in study.reduced.runs]) * units.drive_scale + units.drive_mean
    unbounded = Ranges(np.tile([[-np.inf], [np.inf]], len(weights)), _extremes(drive), np.inf)
    dynamics = replace(units, weights=weights)
    return Forecaster(data.layout, study.compressed.scaling, encoder, decoder, dynamics, memory, unbounded)


def measured_ranges(study: Study, model: Forecaster, latent: list[np.ndarray]) -> Ranges:
    """The model's ranges, given the encodings of all runs."""
    misfit = max(_LEAST_MISFIT, 5 * study.reduced.noise)
    encodable = tuple(Part(run, stop - len(latent[run]), stop) for run, _, stop in study.everything)
    for number, rows in sampled_rows(study, encodable):
        scaled, drive = (
            model.scaling.apply(study.data[number].flat(rows)),
            study.reduced.runs[number].drive[rows],
        )
        misfits = model.misfit(scaled, latent[number][rows - encodable[number].first], drive)
        misfit = max(misfit, 3 * float(misfits.max()))
    return model.ranges._replace(latent=_extremes(np.concatenate(latent)), misfit=misfit)


def encodings(study: Study, model: Forecaster, number: int) -> np.ndarray:
    """The latent states of a run's rows that have enough past, without another pass where that can be."""
    if isinstance(model.encoder, CompressedEncoder):
        return model.encoder.network(study.observed[number])
    return model.encode_run(study.data[number])


def sampled_rows(study: Study, parts: tuple[Part, ...]) -> list[tuple[int, np.ndarray]]:
    """Run numbers and rows, spread evenly over these parts and few enough to handle at full state size."""
    runs = np.concatenate([np.full(stop - first, run) for run, first, stop in parts])
    rows = np.concatenate([np.arange(first, stop) for _, first, stop in parts])
    count = min(len(rows), max(_FEWEST_SAMPLED_ROWS, _SAMPLED_VALUES // study.data.layout.size))
    picked = np.linspace(0, len(rows) - 1, count).round().astype(int)
    groups = np.split(picked, np.flatnonzero(np.diff(runs[picked])) + 1)
    return [(int(runs[group[0]]), rows[group]) for group in groups]


def in_energy_frame(candidate: Candidate) -> tuple[Candidate, np.ndarray | None]:
    """A bounded candidate in the coordinates where its trapping region is a ball, and the ball's centre."""
    if not isinstance(candidate.form, Bounded):
        return candidate, None
    frame, centre = candidate.form.energy_frame()
    inverse, z = np.linalg.inv(frame), slice(1, 1 + len(frame))
    weights = to_weights(in_coordinates(to_tensor(candidate.form.weights), inverse, np.zeros(len(frame))))
    hidden, output = (layer.copy() for layer in candidate.decoder)
    hidden[z], output[z] = inverse.T @ hidden[z], inverse.T @ output[z]
    encoder = candidate.encoder._replace(output=candidate.encoder.output @ frame.T)
    form, latent = Free(weights, candidate.form.columns), candidate.latent @ frame.T
    return replace(
        candidate, form=form, encoder=encoder, decoder=Network(hidden, output), latent=latent
    ), frame @ centre


def _extremes(values: np.ndarray) -> np.ndarray:
    return np.array([values.min(axis=0), values.max(axis=0)])

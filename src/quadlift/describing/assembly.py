"""Put a candidate into the user's units, as a quadratic forecaster with its trained ranges."""

from dataclasses import replace

import numpy as np

from quadlift.autoencoders.compressed import CompressedDecoder, CompressedEncoder, Network, with_history
from quadlift.compression.scaling import FEW_CHANNELS
from quadlift.dynamics.quadratisation import quadratise
from quadlift.model.forecaster import Forecaster
from quadlift.model.ranges import Ranges
from quadlift.model.space import Decoder, Encoder
from quadlift.selection.study import Study
from quadlift.training.candidate import Candidate

_SAMPLED_VALUES, _FEWEST_SAMPLED_ROWS = 2**22, 12
_LEAST_MISFIT = 0.02
_FAINT = 0.05  # of an error, which then grows by a thousandth
_MOST_DECODED_ROWS = 5000


def from_candidate(study: Study, candidate: Candidate, size: int | None) -> Forecaster:
    """With spare states, if a larger `size` was asked for than the law needs."""
    record, reader, modes, root = (
        study.training,
        candidate.reader,
        study.compressed.modes,
        np.sqrt(study.data.layout.size),
    )
    lift, weights = quadratise(candidate.law, record.input_count, record.drive_count, size or 0)
    sizes = np.tile(np.r_[np.full(reader.modes, root), np.ones(record.drive_count)], 1 + reader.lags)
    lags = record.step * record.units.time_unit * np.arange(1, 1 + reader.lags)
    encoder = CompressedEncoder(
        modes[: reader.modes],
        lags,
        reader.centre * sizes,
        reader.mixing / sizes[:, None],
        candidate.encoder,
        lift,
        candidate.trust,
    )
    # The decoder reads only the base states.
    added = np.full(len(weights) - candidate.base_dim, 1 + candidate.base_dim)
    hidden, output = candidate.decoder
    network = Network(
        np.insert(hidden, added, 0, axis=0) if hidden.size else hidden,
        np.insert(output, added, 0, axis=0) * root,
    )
    return from_parts(study, encoder, CompressedDecoder(modes, network), weights)


def from_parts(study: Study, encoder: Encoder, decoder: Decoder, weights: np.ndarray) -> Forecaster:
    record = study.training
    unbounded = Ranges(
        np.tile([[-np.inf], [np.inf]], len(weights)),
        np.tile([[-np.inf], [np.inf]], record.drive_count),
        np.inf,
    )
    dynamics, memory = replace(record.units, weights=weights), record.units.time_unit * record.memory
    return Forecaster(
        study.data.layout, study.compressed.scaling, encoder, decoder, dynamics, memory, unbounded
    )


def encodings(study: Study, model: Forecaster, number: int) -> np.ndarray:
    """The latent states of a run's rows that have enough past, without another pass where that can be."""
    encoder, run = model.encoder, study.training.runs[number]
    if not isinstance(encoder, CompressedEncoder):
        return model.encode_run(study.data[number])
    present = np.hstack([run.mended[:, : len(encoder.modes)] * np.sqrt(model.layout.size), run.drive])
    observations, complete = with_history(study.data[number].times, present, encoder.lags)
    return encoder.encode_observation(observations[complete])


def without_faint_modes(study: Study, model: Forecaster, latent: list[np.ndarray]) -> Forecaster:
    """For speed, the decoder leaves out the last modes, as far as they vanish beside its own error."""
    decoder, size = model.decoder, model.layout.size
    if not isinstance(decoder, CompressedDecoder) or size <= FEW_CHANNELS:
        return model
    squares, missed = np.zeros(len(decoder.modes)), 0.0
    for run, path in zip(study.training.runs, latent, strict=True):
        first = len(run.times) - len(path)
        rows = np.flatnonzero(run.is_sound[first:])[:: 1 + len(path) // _MOST_DECODED_ROWS]
        decoded = decoder.coefficients(path[rows], run.drive[first + rows])
        squares += (decoded**2).sum(axis=0)
        missed += ((decoded - run.coefficients[first + rows] * np.sqrt(size)) ** 2).sum()
    is_kept = squares[::-1].cumsum()[::-1] > _FAINT**2 * missed
    network = decoder.network._replace(output=decoder.network.output * is_kept)
    return replace(model, decoder=replace(decoder, network=network))


def measured_ranges(study: Study, model: Forecaster, latent: list[np.ndarray]) -> Ranges:
    """The model's ranges, given the encodings of all runs."""
    record, lengths = study.training, [len(path) for path in latent]
    skipped = [len(run.times) - length for run, length in zip(record.runs, lengths, strict=True)]
    runs = np.arange(len(latent)).repeat(lengths)
    rows = np.concatenate([skip + np.arange(length) for skip, length in zip(skipped, lengths, strict=True)])
    states = np.concatenate(latent)
    drive = np.concatenate([run.drive[skip:] for run, skip in zip(record.runs, skipped, strict=True)])
    picked = sample(
        study, np.concatenate([run.is_sound[skip:] for run, skip in zip(record.runs, skipped, strict=True)])
    )
    misfits = model.misfit(scaled_rows(study, runs[picked], rows[picked]), states[picked], drive[picked])
    given = [
        run.drive[skip:] * record.units.drive_scale + record.units.drive_mean
        for run, skip in zip(record.runs, skipped, strict=True)
    ]
    return Ranges.of(
        model.layout, latent, given, max(_LEAST_MISFIT, 5 * record.noise, 3 * float(misfits.max()))
    )


def sample(study: Study, eligible: np.ndarray) -> np.ndarray:
    """Indices of eligible rows, spread evenly and few enough to handle at full state size."""
    rows = np.flatnonzero(eligible)
    count = min(len(rows), max(_FEWEST_SAMPLED_ROWS, _SAMPLED_VALUES // study.data.layout.size))
    return rows[np.linspace(0, len(rows) - 1, count).round().astype(int)]


def scaled_rows(study: Study, runs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The full states at these rising rows of these runs."""
    scaled = np.empty((len(rows), study.data.layout.size))
    step = max(1, _SAMPLED_VALUES // scaled.shape[1])
    ends = np.union1d(np.flatnonzero(np.diff(runs)) + 1, np.arange(step, len(rows), step))
    for group in np.split(np.arange(len(rows)), ends):
        scaled[group] = study.compressed.scaling.apply(study.data[int(runs[group[0]])].flat(rows[group]))
    return scaled

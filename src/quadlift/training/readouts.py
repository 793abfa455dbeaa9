"""Fit a candidate's encoder and decoder to a path that is already known."""

from dataclasses import replace

import numpy as np

from quadlift.autoencoders.compressed import Network
from quadlift.preparation.table import Table
from quadlift.training.candidate import Candidate, Reader
from quadlift.training.objective import DECODER_RIDGE, START_WEIGHT, leading_modes
from quadlift.training.projection import Regression, Ridge

_DETAIL_RIDGE = 100  # random units overfit sooner than trained ones
_MOST_UNITS = 256
_SMOOTH_RIDGE = Ridge(1e-2, 1e-2)
_TRUST = 0.2  # the encoder's errors at neighbouring rows are far from independent


def with_encoder(candidate: Candidate, table: Table, path: np.ndarray) -> Candidate:
    """The encoder of coordinates that training left free, and for any, how far it can be trusted."""
    encoder, read = candidate.encoder, candidate.reader(table)
    if not candidate.learning and candidate.anchors is None:
        ridge = Ridge(1 / len(path), 1 / len(path))
        encoder = Regression(encoder.hidden, read, path, table.share, ridge, candidate.error**2).network
    error = np.sqrt(table.share @ ((encoder(read) - path) ** 2).sum(axis=1))
    return replace(
        candidate, encoder=encoder, trust=float(min(_TRUST * candidate.error / (error + 1e-300), 1))
    )


def with_decoder(
    candidate: Candidate, table: Table, path: np.ndarray, random: np.random.Generator
) -> Candidate:
    """A decoder for all modes. A nonlinear model's gets random units for those that training left out."""
    hidden, r, level = candidate.decoder.hidden, candidate.base_dim, candidate.error**2
    further = table.modes_for(candidate.error / 3) - (leading_modes(r) if candidate.learning else r)
    if candidate.anchors is not None:
        path = candidate.encode(table)
    if further > 0 and (candidate.learning or candidate.anchors is not None):
        count = min(4 * further + 4 * r * (not candidate.learning), len(path) // 4, _MOST_UNITS)
        inputs = r + table.drive.shape[1]
        fresh = hidden_layer(inputs, count, random) * np.geomspace(1, 1 + further / 8, count)
        hidden, level = np.hstack([hidden, fresh]) if candidate.learning else fresh, _DETAIL_RIDGE * level
    x = np.hstack([path, table.drive])
    decoder = Regression(hidden, x, table.coefficients, table.share, DECODER_RIDGE, level).network
    return replace(candidate, decoder=decoder)


def smoothed(candidate: Candidate, table: Table, path: np.ndarray, random: np.random.Generator) -> Candidate:
    """With the networks that its smoothing asks for."""
    if not (smoothing := candidate.smoothing):
        return candidate
    trained = candidate.reader, candidate.encoder, candidate.decoder

    def fitted(x: np.ndarray, y: np.ndarray, slope: float, share: np.ndarray) -> Network:
        hidden = hidden_layer(x.shape[1], _MOST_UNITS, random)
        hidden[1:] *= slope / hidden[1:].std()
        return Regression(hidden, x, y, share, _SMOOTH_RIDGE, candidate.error**2).network

    if smoothing.encoder:
        width = table.coefficients.shape[1] + table.drive.shape[1]
        reader = Reader(table.coefficients.shape[1], 0, np.zeros(width), np.eye(width))
        share = table.share + START_WEIGHT * table.first / table.first.sum()
        candidate = replace(
            candidate, reader=reader, encoder=fitted(reader(table), path, smoothing.encoder, share)
        )
    if smoothing.decoder:
        decoder = fitted(np.hstack([path, table.drive]), table.coefficients, smoothing.decoder, table.share)
        candidate = replace(candidate, decoder=decoder)
    return replace(candidate, smoothing=smoothing._replace(trained=trained))


def widened(candidate: Candidate, random: np.random.Generator) -> Candidate:
    """With the spare units, which do nothing yet."""
    learning = candidate.learning
    if not (learning and learning.spare and candidate.span):
        return candidate

    def wider(network: Network, units: int) -> Network:
        places, linear = np.full(learning.spare, units), len(network.output) - network.hidden.shape[1]
        fresh = hidden_layer(len(network.hidden) - 1, learning.spare, random)
        return Network(
            np.insert(network.hidden, places, fresh, 1), np.insert(network.output, linear + places, 0, 0)
        )

    return replace(
        candidate,
        encoder=wider(candidate.encoder, candidate.encoder.hidden.shape[1]),
        decoder=wider(candidate.decoder, learning.units),
        learning=learning._replace(units=learning.units + learning.spare, spare=0),
    )


def hidden_layer(inputs: int, units: int, random: np.random.Generator) -> np.ndarray:
    return 0.7 * random.normal(size=(1 + inputs, units)) / np.sqrt([1] + [inputs] * inputs)[:, None]

"""Base states for constructed lifts where a snapshot does not show them all."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from quadlift.autoencoders.compressed import Network
from quadlift.dynamics.law import Law, all_products
from quadlift.dynamics.polynomial import in_coordinates, to_tensor, to_weights
from quadlift.dynamics.stepping import roll
from quadlift.families.family import Task
from quadlift.families.frames import ROWS, Frame, own_coordinates
from quadlift.families.linear import LARGEST_DENSE, LINEAR
from quadlift.families.reading import history_reader
from quadlift.families.regression import Integrals
from quadlift.preparation.record import Record
from quadlift.training.candidate import Candidate
from quadlift.training.projection import AFFINE, Regression, Ridge
from quadlift.training.readouts import with_decoder

_SMOOTHING_DEGREE = 6
_LEADING = 3  # states that enter nonlinear terms, or one more to keep a pair of output and rate whole
_AS_GOOD, _FOLLOWS = 1.5, 0.35  # times the least linear error, and an error
_FAR_BETTER = 3


def hidden_frames(task: Task) -> Iterator[Frame]:
    record = task.record
    if 2 * record.rank <= min(task.largest, LARGEST_DENSE) and (frame := _rates_frame(record)):
        yield frame
    # Long horizons show that a linear law is wrong, and only short ones whether it has enough states.
    linear = [leader for leader in task.leaders if leader.candidate.family == LINEAR.name]
    linear.sort(key=lambda leader: -leader.short)
    small = {c.base_dim: (c, error) for c, _, error in linear if record.rank < c.base_dim <= LARGEST_DENSE}
    if not small:
        return
    # Under inputs, many linear states cannot imitate a few nonlinear ones, so a large gain is real.
    if not record.input_count or min(error for _, error in small.values()) <= _FAR_BETTER * linear[-1].short:
        yield from _linear_frames(record, small)


def _rates_frame(record: Record) -> Frame | None:
    """The outputs and their rates, as in mechanics. It needs no linear model, which friction misleads."""
    k, table, reader = record.rank, record.table(ROWS), history_reader(record, 2 * record.rank)
    # A centred polynomial gives the rates, and the encoder learns them from the past alone.
    offsets = record.step * np.arange(-reader.lags, reader.lags + 1)
    values, drive = record.around(offsets, ROWS)
    if len(values) < 2 * reader.mixing.shape[1]:
        return None
    powers = np.vander(offsets / offsets[-1], min(_SMOOTHING_DEGREE + 1, len(offsets)), increasing=True)
    states = (np.linalg.pinv(powers)[:2] @ values @ own_coordinates(record, k)).reshape(len(values), -1)
    low, high = states.min(axis=0), states.max(axis=0)
    read = np.dstack([values, drive])[:, reader.lags :: -1].reshape(len(values), -1) @ reader.mixing
    share, states = np.full(len(read), 1 / len(read)), (2 * states - low - high) / (high - low)
    encoder = Regression(AFFINE, read, states, share, Ridge(1e-13, 0), 1).network
    law, decoder = Law.zero(2 * k, []), Network(AFFINE, np.empty(0))
    base = Candidate(
        "", "the outputs and their rates", law, law.weights, reader, encoder, decoder, error=1e-3
    )
    states = base.encode(table)
    base = with_decoder(base, table, states, np.random.default_rng(0))
    return Frame(
        replace(base, moments=_moments(states), error=0.01),
        Integrals(table, states, True),
        min(2 * k, _LEADING + 1),
        k,
    )


def _linear_frames(record: Record, small: dict[int, tuple[Candidate, float]]) -> Iterator[Frame]:
    """From the best linear model of each size, in coordinates that begin with the outputs and their rates."""
    # It spends further states on imitating the nonlinearity, so the smallest that follows is the best start.
    best = _AS_GOOD * min(error for _, error in small.values())
    first, good = (
        min(size for size in small if small[size][1] <= bar) for bar in (max(best, _FOLLOWS), best)
    )
    base = _observable(small[first][0], record)
    yield Frame(base, None, _LEADING)
    yield Frame(_with_memory(base, record), None, _LEADING)
    if first + 1 < good <= 2 * first:
        yield Frame(_observable(small[good][0], record), None, _LEADING)


def _with_memory(base: Candidate, record: Record) -> Candidate:
    """With one more state, which lags behind the last. Hysteresis and drift hardly show in a linear model."""
    r, table = base.base_dim, record.table(ROWS)
    law = Law.zero(r + 1, all_products(2 + r + record.drive_count))
    for term, column in zip(base.law.monomials, base.law.weights.T, strict=True):
        law.weights[:r, law.monomials.index(tuple(i + (i > r) for i in term))] = column
    law.weights[r, r : r + 2] = 1, -1
    path = roll(
        law, table.steps(table.first), np.pad(base.encode(table.take(table.first)), ((0, 0), (0, 1))), 1e-6
    )
    encoder = Regression(
        AFFINE, base.reader(table), np.nan_to_num(path), table.share, Ridge(1e-6, 0.0), 1.0
    ).network
    encoder.output[:, :r] = base.encoder.output
    decoder = Network(AFFINE, np.insert(base.decoder.output, 1 + r, 0, axis=0))
    return _observable(replace(base, form=law, encoder=encoder, decoder=decoder), record, np.eye(r + 1))


def _observable(linear: Candidate, record: Record, directions: np.ndarray | None = None) -> Candidate:
    r, law, states = linear.base_dim, linear.law, linear.encode(record.table(ROWS))
    seen, rates = linear.decoder.output[1 : 1 + r, : record.rank], law.weights[:, 1 : 1 + r].T
    if directions is None:
        directions = np.hstack([np.linalg.matrix_power(rates, order) @ seen for order in range(r)])[:, :r]
        root = np.linalg.qr(states - states.mean(axis=0), mode="r")
        directions = np.linalg.solve(root, np.linalg.qr(root @ directions).Q)
    along = states @ directions
    low, high = along.min(axis=0), along.max(axis=0)
    frame, offset = directions / (high - low) * 2, -(high + low) / (high - low)

    quadratic = Law.zero(r, all_products(1 + r + record.drive_count)).with_weights_of(law)
    inverse = np.linalg.inv(frame)
    weights = to_weights(in_coordinates(to_tensor(quadratic.weights), inverse.T, -offset @ inverse))
    encoding, decoding = linear.encoder.output @ frame, linear.decoder.output.copy()
    encoding[0] += offset
    decoding[1 : 1 + r] = inverse @ decoding[1 : 1 + r]
    decoding[0] -= offset @ decoding[1 : 1 + r]
    return replace(
        linear,
        moments=_moments(states @ frame + offset),
        settings=f"{r} hidden states",
        form=quadratic._replace(weights=weights),
        encoder=Network(AFFINE, encoding),
        decoder=Network(AFFINE, decoding),
        growth=None,
        span=0.0,
        trace=(),
    )


def _moments(states: np.ndarray) -> np.ndarray:
    return np.hstack([np.ones((len(states), 1)), states]).T @ states / len(states)

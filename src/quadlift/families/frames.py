"""The base states of constructed lifts: measured ones, or the hidden ones that a linear model found."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from quadlift.autoencoders.compressed import Network
from quadlift.dynamics.law import Law, all_products
from quadlift.dynamics.polynomial import in_coordinates, to_tensor, to_weights
from quadlift.dynamics.stepping import roll
from quadlift.families.family import Start, Task
from quadlift.families.linear import LARGEST_DENSE, LINEAR, LINEAR_PRIOR
from quadlift.families.reading import history_reader
from quadlift.families.regression import Integrals, roughness
from quadlift.preparation.record import Record
from quadlift.training.candidate import Candidate, Reader
from quadlift.training.projection import AFFINE, Regression, Ridge
from quadlift.training.readouts import with_decoder

_ROWS = 4000
_RIDGES, _GRADED = (1e-14, 1e-10, 1e-7, 1e-4), (1e-16, 1e-12)
_SMOOTHING_DEGREE = 6
_LEADING = 3
_AS_GOOD, _FOLLOWS = 1.5, 0.35  # times the least linear error, and an error
_FAR_BETTER = 3
_MEASURED_PRIOR, _HIDDEN_PRIOR = 1e-4, 1e-2  # until the evidence has spoken


class Frame(NamedTuple):
    """Base states that span about [-1, 1]: a candidate with only a linear law, or none yet."""

    base: Candidate
    integrals: Integrals | None  # of states that the data shows
    leading: int  # states that enter nonlinear terms
    chained: int = 0  # leading states whose rates are other states
    sizes: np.ndarray | None = None  # of POD coordinates, before they were scaled

    def start(self, family: str, settings: str, law: Law) -> Start:
        """These terms, by regression under each ridge, or else added to the linear law."""
        if not self.integrals:
            return (self.candidate(family, settings, law.with_weights_of(self.base.law)),)
        ridges = {f"ridge {ridge:g}": ridge * roughness(law) for ridge in _RIDGES}
        if self.sizes is not None and not law.harmonics:
            # In a polynomial PDE, products of faint modes are as faint as their factors.
            sizes = np.pad(self.sizes / self.sizes[0], (1, law.factors.max()), constant_values=1)
            faintness = np.where(law.degrees > 1, sizes[law.factors].prod(axis=1), 1)
            ridges |= {f"graded ridge {ridge:g}": ridge * roughness(law) / faintness**2 for ridge in _GRADED}
        fit = self.integrals.fit(law)
        laws = {name: fit.dense(ridge) for name, ridge in ridges.items()}
        return tuple(
            self.candidate(family, f"{settings} with {name}", law, ridges[name] / (fit.misfit(law) + 1e-300))
            for name, law in laws.items()
        )

    def candidate(self, family: str, settings: str, law: Law, ridges: np.ndarray | float = 0.0) -> Candidate:
        """`ridges` are those of its regression, over the misfit. They go on as priors."""
        free = law.free.copy()
        free[: self.chained, law.degrees > 1] = False
        law = law._replace(free=free, weights=law.weights * free)
        usual = (_HIDDEN_PRIOR if self.base.anchors is None else _MEASURED_PRIOR) * roughness(law)
        priors = np.where(law.degrees > 1, np.maximum(usual, ridges), LINEAR_PRIOR)
        # Stiff laws have large weights by right.
        priors = priors / np.maximum((law.weights**2).max(axis=1), 1)[:, None]
        settings = f"{settings} in {self.base.settings}"
        return replace(self.base, family=family, settings=settings, form=law, priors=priors)


def measured_frame(record: Record, size: int, with_detail: bool = True) -> Frame:
    """The user's own channels where they are few and all are needed, as laws are sparse in them; else POD."""
    table = record.table(_ROWS)
    mixing, label = np.eye(size), f"{size} POD coordinates"
    if record.channels is not None and size == record.rank:
        mixing, label = record.channels[:size, _independent(record, size)], f"{size} channels"
    values = table.coefficients[:, :size] @ mixing
    low, high = values.min(axis=0), values.max(axis=0)
    half = (high - low) / 2 + 1e-300
    reader = Reader(
        size, 0, np.zeros(size + record.drive_count), np.pad(mixing, ((0, record.drive_count), (0, 0)))
    )
    encoder = Network(AFFINE, np.vstack([-(low + high) / 2 / half, np.diag(1 / half)]))
    anchors = np.linalg.norm(half[:, None] * np.linalg.pinv(mixing), axis=1)
    law, decoder = Law.zero(size, []), Network(AFFINE, np.empty(0))
    base = Candidate(
        "", label, law, law.weights, reader, encoder, decoder, anchors=anchors if with_detail else None
    )
    states, left = base.encode(table), np.linalg.norm(record.sizes[size:])
    base = with_decoder(replace(base, error=max(left / 10, 1e-6)), table, states, np.random.default_rng(0))
    integrals, sizes = (
        Integrals(table, states, record.noise > 0),
        anchors if record.channels is None else None,
    )
    return Frame(replace(base, anchors=anchors, error=1e-3), integrals, size, sizes=sizes)


def hidden_frames(task: Task) -> Iterator[Frame]:
    """None where it takes many states to follow the data, as a few nonlinear ones will not do that."""
    # Long horizons show that a linear law is wrong, and only short ones whether it has enough states.
    linear = sorted(
        (one for one in task.leaders if one.candidate.family == LINEAR.name), key=lambda one: -one.short
    )
    small = {
        c.base_dim: (c, error) for c, _, error in linear if task.record.rank < c.base_dim <= LARGEST_DENSE
    }
    if small and min(error for _, error in small.values()) > _FAR_BETTER * linear[-1].short:
        return
    if 2 * task.record.rank <= min(task.largest, LARGEST_DENSE) and (frame := _rates_frame(task.record)):
        yield frame
    if small:
        yield from _linear_frames(task.record, small)


def _rates_frame(record: Record) -> Frame | None:
    """The outputs and their rates, as in mechanics. It needs no linear model, which friction misleads."""
    k, table, reader = record.rank, record.table(_ROWS), history_reader(record, 2 * record.rank)
    # A centred polynomial gives the rates, and the encoder learns them from the past alone.
    offsets = record.step * np.arange(-reader.lags, reader.lags + 1)
    values, drive = record.around(offsets, _ROWS)
    if len(values) < 2 * reader.mixing.shape[1]:
        return None
    smoothing = np.linalg.pinv(
        np.vander(offsets / offsets[-1], min(_SMOOTHING_DEGREE + 1, len(offsets)), increasing=True)
    )
    outputs = np.eye(k) if record.channels is None else record.channels[:k, _independent(record, k)]
    states = (smoothing[:2] @ values @ outputs).reshape(len(values), -1)
    low, high = states.min(axis=0), states.max(axis=0)
    read = np.dstack([values, drive])[:, reader.lags :: -1].reshape(len(values), -1) @ reader.mixing
    share = np.full(len(read), 1 / len(read))
    encoder = Regression(
        AFFINE, read, (2 * states - low - high) / (high - low), share, Ridge(1e-13, 0), 1
    ).network
    law = Law.zero(2 * k, [])
    base = Candidate(
        "",
        "the outputs and their rates",
        law,
        law.weights,
        reader,
        encoder,
        Network(AFFINE, np.empty(0)),
        error=1e-3,
    )
    states = base.encode(table)
    base = with_decoder(base, table, states, np.random.default_rng(0))
    moments = np.hstack([np.ones((len(states), 1)), states]).T @ states / len(states)
    return Frame(replace(base, moments=moments, error=0.01), Integrals(table, states, True), min(2 * k, 4), k)


def _independent(record: Record, count: int) -> np.ndarray:
    assert record.channels is not None
    return np.sort(qr(record.channels[:count], mode="r", pivoting=True)[1][:count])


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
    r, table = base.base_dim, record.table(_ROWS)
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
    r, law, states = linear.base_dim, linear.law, linear.encode(record.table(_ROWS))
    seen, rates = linear.decoder.output[1 : 1 + r, : record.rank], law.weights[:, 1 : 1 + r].T
    if directions is None:
        directions = np.hstack([np.linalg.matrix_power(rates, order) @ seen for order in range(r)])[:, :r]
        root = np.linalg.qr(states - states.mean(axis=0), mode="r")
        directions = np.linalg.solve(root, np.linalg.qr(root @ directions).Q)
    frame = directions
    low, high = (states @ frame).min(axis=0), (states @ frame).max(axis=0)
    frame, offset = frame / (high - low) * 2, -(high + low) / (high - low)

    quadratic = Law.zero(r, all_products(1 + r + record.drive_count)).with_weights_of(law)
    inverse = np.linalg.inv(frame)
    weights = to_weights(in_coordinates(to_tensor(quadratic.weights), inverse.T, -offset @ inverse))
    encoding, decoding = linear.encoder.output @ frame, linear.decoder.output.copy()
    encoding[0] += offset
    decoding[1 : 1 + r] = inverse @ decoding[1 : 1 + r]
    decoding[0] -= offset @ decoding[1 : 1 + r]
    extended = np.hstack([np.ones((len(states), 1)), states @ frame + offset])
    return replace(
        linear,
        moments=extended.T @ extended[:, 1:] / len(states),
        settings=f"{r} hidden states",
        form=quadratic._replace(weights=weights),
        encoder=Network(AFFINE, encoding),
        decoder=Network(AFFINE, decoding),
        growth=None,
        span=0.0,
        trace=(),
    )

"""Learned lifts: small networks find the coordinates in which the law is quadratic."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from quadlift.autoencoders.compressed import Network
from quadlift.dynamics.law import Law
from quadlift.families.family import Family, Start, Task
from quadlift.families.linear import LINEAR
from quadlift.families.polynomial import quadratic_monomials
from quadlift.families.reading import snapshot_reader
from quadlift.families.regression import Integrals
from quadlift.preparation.record import Record
from quadlift.training.candidate import Candidate, Learning, Reader
from quadlift.training.projection import AFFINE, Regression, Ridge
from quadlift.training.readouts import hidden_layer

_SIZES = (4, 3, 2, 6, 1, 8)  # the most promising first
_SURELY_USEFUL, _LARGEST = 5, 12
_ROWS = 800
_ENCODER_UNITS, _DECODER_UNITS, _MOST_HIDDEN_WEIGHTS = 16, 24, 250
_STRONG = 0.02  # of the first POD coordinate
_LINEAR_PRIOR, _INPUT_PRODUCT_PRIOR = 1e-4, 1.0
_NOISY_HIDDEN_PRIOR = 4e-3


class Variant(NamedTuple):
    """No one start suits all systems."""

    name: str
    reads: int  # how many of the leading coordinates the encoder's hidden units read
    is_pod: bool  # whether z may start as faint POD coordinates, or takes random functions of strong ones
    mixing: float  # how much of such functions is added to all of z
    learning: Learning
    quadratic: float = 2e-3  # the prior on products
    modes: int = 40  # that the encoder's linear path reads


# Stiffer networks hold up better between distant runs, and a flexible encoder can read faint modes.
_SMOOTH, _STIFF = Learning(Ridge(1e-2, 1e-3), 5e-4, 0.3), Learning(Ridge(1e-2, 1e-2), 3e-2, 0.3)
_FLEXIBLE = Variant("flexible", 6, True, 0.0, Learning(Ridge(5e-7, 5e-5), 5e-4, 0.3), 0.2)
VARIANTS = (
    Variant("smooth", 3, False, 0.0, _SMOOTH),
    Variant("stiff", 6, True, 0.0, _STIFF),
    Variant("smooth", 6, True, 0.0, _SMOOTH),
    Variant("stiff", 3, False, 0.15, _STIFF),
    Variant("smooth", 3, False, 0.15, _SMOOTH),
    Variant("stiff", 6, False, 0.15, _STIFF),
)


def _propose(task: Task) -> Iterator[Start]:
    if task.record.lags and not task.size:
        return  # constructed lifts do better on hidden states, where they have room
    sizes = [size for size in _SIZES if size <= task.largest]
    if task.record.channels is not None:  # each channel may well be a state of its own
        sizes.sort(key=lambda size: abs(size - min(task.record.rank, 6) - 1.4))
    if task.size:  # a smaller lift is often better than a large one, and can stand in for it
        sizes = (
            [task.size]
            if task.size <= _SURELY_USEFUL
            else [size for size in sizes if _SURELY_USEFUL - 1 <= size < task.size] + [task.size]
        )
    for index, variant in enumerate(VARIANTS[: max(len(VARIANTS) // len(sizes), 2)]):
        for size in sizes:
            if size <= _LARGEST and (start := learned_start(task, size, variant, index)):
                yield (start,)


def learned_start(task: Task, r: int, variant: Variant, index: int) -> Candidate | None:
    record, random = task.record, np.random.default_rng([task.seed, r, index])
    if not (found := _guesses(task, r, variant.modes)):
        return None
    (reader, strengths), table = found, record.table(_ROWS)
    read, parameters = reader(table), record.drive_count - record.input_count
    strong = min(r, int((strengths > _STRONG * strengths[0]).sum()))
    if variant.is_pod and variant.learning == _SMOOTH and r > strong + 1:
        variant = _FLEXIBLE

    if np.std([run.coefficients[0] for run in record.series], axis=0).max() > _STRONG:
        variant = variant._replace(mixing=0.0)  # bent coordinates interpolate badly between starts

    def layer(inputs: int, units: int) -> np.ndarray:
        return hidden_layer(inputs, max(min(units, _MOST_HIDDEN_WEIGHTS // (1 + inputs)), 4), random)

    encoding = layer(min(parameters + max(variant.reads, strong), read.shape[1]), _ENCODER_UNITS)
    decoding = layer(r + record.drive_count, _DECODER_UNITS)
    decoding[1 + r : 1 + r + record.input_count] = 0
    units = Network(encoding, np.empty(0)).features(read)[:, 1 + read.shape[1] :]
    guesses = read[:, parameters : parameters + (min(r, len(strengths)) if variant.is_pod else strong)]
    lifts = np.tanh(
        units @ random.normal(size=(units.shape[1], r - guesses.shape[1])) / np.sqrt(units.shape[1])
    )
    path = _whitened(np.hstack([guesses, lifts]), table.share)
    path = _whitened(path + variant.mixing * units @ random.normal(size=(units.shape[1], r)), table.share)

    law = Law.zero(r, quadratic_monomials(r, record.drive_count, 6))
    is_product = law.factors[:, 1] > 0
    integrals = Integrals(table, path, record.is_noisy)
    # Channels that the state drives may be much faster than it is, and they set the unit of time.
    pace = (
        float(np.clip(np.sqrt(r) / np.linalg.norm(integrals.rates), 1, 5))
        if record.channels is not None
        else 1.0
    )
    law = integrals.fit(law).dense(np.where(is_product, 0.1, 0.001))
    has_input = ((law.factors > r) & (law.factors <= r + record.input_count)).any(axis=1)
    priors = np.where(is_product, np.where(has_input, _INPUT_PRODUCT_PRIOR, variant.quadratic), _LINEAR_PRIOR)
    learning = variant.learning
    if record.is_noisy:
        learning = learning._replace(hidden=max(learning.hidden, _NOISY_HIDDEN_PRIOR))
    ridge = Ridge(1e-10, 1e-8)
    return Candidate(
        LEARNED.name,
        f"size {r}, {variant.name}, start {index + 1}",
        law,
        np.tile(priors, (r, 1)) * pace**2,
        reader,
        Regression(encoding, read, path, table.share, ridge, 1.0).network,
        Regression(
            decoding, np.hstack([path, table.drive]), table.coefficients, table.share, ridge, 1e4
        ).network,
        learning._replace(pace=pace, units=decoding.shape[1], spare=decoding.shape[1] // 2),
        moments=np.eye(1 + r, r, -1),
        error=0.1,
    )


def _guesses(task: Task, r: int, modes: int) -> tuple[Reader, np.ndarray] | None:
    """A reader whose values after the parameters are guesses at the state, and how much each shows."""
    record: Record = task.record
    if not record.lags:
        reader, strengths = snapshot_reader(record, modes), record.sizes[:modes]
        if record.channels is not None and r < (strong := int((strengths > _STRONG * strengths[0]).sum())):
            reader = _slowest_first(reader, record, strong)
        return reader, strengths
    linear = [leader for leader, *_ in task.leaders if leader.family == LINEAR.name and leader.base_dim <= r]
    if not linear:
        return None
    reader, table, parameters = linear[0].reader, record.table(_ROWS), record.drive_count - record.input_count
    read = reader(table)
    centre = table.share @ read
    states = linear[0].encode(table)
    slopes = Regression(
        AFFINE, read, _whitened(states, table.share), table.share, Ridge(0.0, 0.0), 0.0
    ).network.output[1:]
    _, sizes, directions = np.linalg.svd(np.sqrt(table.share)[:, None] * (read - centre), full_matrices=False)
    mixing = np.hstack(
        [np.eye(len(centre), parameters), slopes, directions.T / np.hypot(sizes, 0.1 * sizes[0])]
    )
    reader = reader._replace(centre=centre @ np.linalg.pinv(reader.mixing), mixing=reader.mixing @ mixing)
    return reader, np.ones(states.shape[1])


def _slowest_first(reader: Reader, record: Record, count: int) -> Reader:
    """Channels all have one size, so POD cannot rank them. Slow combinations usually drive the fast ones."""
    table, first = record.table(_ROWS), record.drive_count - record.input_count
    values, mixing = reader(table)[:, first : first + count], reader.mixing.copy()
    whitening = np.linalg.inv(np.linalg.qr(np.sqrt(table.share)[:, None] * values, mode="r"))
    rates = Integrals(table, values @ whitening, record.is_noisy).rates
    mixing[:, first : first + count] @= whitening @ np.linalg.eigh(rates.T @ rates)[1]
    return reader._replace(mixing=mixing)


def _whitened(values: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Each column keeps its direction as far as the earlier ones allow."""
    values = values - share @ values
    values /= np.sqrt(share @ values**2) + 1e-300
    covariance = (share[:, None] * values).T @ values + 1e-10 * np.eye(values.shape[1])
    return values @ np.linalg.inv(np.linalg.cholesky(covariance)).T


LEARNED = Family(
    "learned",
    "a quadratic law in coordinates that small neural networks learn",
    _propose,
    rounds=(6, 14),
    reach=1e-4,
    is_regressed=False,
)

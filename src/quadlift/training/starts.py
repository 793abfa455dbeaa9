"""Where training begins: POD coordinates, and operators from a regression on their changes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from quadlift.autoencoders.compressed import Network
from quadlift.dynamics.polynomial import product_count, products, to_tensor, to_weights
from quadlift.training.forms import Free, linear_columns, quadratic_columns
from quadlift.training.objective import (
    FLEXIBLE,
    SMOOTH,
    STIFF,
    Candidate,
    Restraint,
    fitted_decoder,
    leading_modes,
)
from quadlift.training.table import Table

_ENCODER_UNITS, _DECODER_UNITS = 16, 24
_DETAIL_RIDGE = 100  # random units overfit sooner than trained ones
STRONG = 0.02  # of the first POD coordinate


class Variant(NamedTuple):
    reads: int  # how many of the leading coordinates the encoder's hidden units read
    faint_modes: (
        bool  # whether z may start as faint POD coordinates, or takes random functions of strong ones
    )
    mixing: float  # how much of such functions is added to all of z
    leading: int  # how many coordinates of z multiply each other
    restraint: Restraint


# No one start suits all systems. A search takes as many as it can afford, from the top.
VARIANTS = (
    Variant(3, False, 0.0, 6, SMOOTH),
    Variant(6, True, 0.0, 6, SMOOTH),
    Variant(3, False, 0.15, 6, STIFF),
    Variant(6, True, 0.0, 10, STIFF),
    Variant(3, False, 0.15, 6, SMOOTH),
    Variant(6, False, 0.15, 6, STIFF),
)


def linear_start(table: Table, r: int) -> Candidate:
    """No hidden units and no quadratic terms."""
    latent = _whitened(table.guesses[:, :r], table.share)
    form = _regressed(table, latent, linear_columns(r, table.input_count, table.parameter_count), 1e-9)
    unused = np.empty((0, 0))
    encoder, decoder = Network(np.empty((1, 0)), unused), Network(np.empty((1 + r, 0)), unused)
    return Candidate("linear", form, encoder, decoder, latent, error=0.01, damping=1e-4)


def network_start(table: Table, r: int, variant: int, random: np.random.Generator) -> Candidate:
    """One of `VARIANTS`."""
    reads, faint_modes, mixing, leading, restraint = VARIANTS[variant]
    drive, strong = table.drive.shape[1], min(r, int((table.strengths > STRONG).sum()))
    if faint_modes and r > strong + 1:
        restraint, leading = FLEXIBLE, min(leading, 6)  # nothing else can read them, and they multiply little
    width = min(table.parameter_count + max(reads, strong), table.observed.shape[1])
    encoder = Network(hidden_layer(width, _ENCODER_UNITS, random), np.empty((0, 0)))
    decoder = Network(hidden_layer(r + drive, _DECODER_UNITS, random), np.empty((0, 0)))
    decoder.hidden[1 + r : 1 + r + table.input_count] = 0
    units = encoder.features(table.observed)[:, -_ENCODER_UNITS:]
    guesses = table.guesses[:, : r if faint_modes else strong]
    lifts = np.tanh(
        units @ random.normal(size=(_ENCODER_UNITS, r - guesses.shape[1])) / np.sqrt(_ENCODER_UNITS)
    )
    latent = _whitened(np.hstack([guesses, lifts]), table.share)
    latent = _whitened(latent + mixing * units @ random.normal(size=(_ENCODER_UNITS, r)), table.share)
    form = _regressed(table, latent, quadratic_columns(r, drive, leading), 0.1)
    return Candidate("network", form, encoder, decoder, latent, error=0.1, restraint=restraint)


def calmed(candidate: Candidate) -> Candidate:
    """The same start with damped modes and weaker products, for one whose first windows blow up."""
    if not isinstance(candidate.form, Free):
        return candidate
    tensor, r = to_tensor(candidate.form.weights), len(candidate.form.weights)
    tensor[:, 1:, 1:] /= 2
    values, vectors = np.linalg.eig(2 * tensor[:, 0, 1 : 1 + r])
    growth = (vectors * (0.02 + np.maximum(values.real, 0))) @ np.linalg.pinv(vectors)
    tensor[:, 0, 1 : 1 + r] -= growth.real
    return replace(candidate, form=replace(candidate.form, weights=to_weights(tensor)))


def resized(network: Network, units: int, random: np.random.Generator, sharpness: float = 1.0) -> np.ndarray:
    """The network's first hidden units, and random ones up to this many, some that much sharper."""
    count = max(units - network.hidden.shape[1], 0)
    fresh = hidden_layer(len(network.hidden) - 1, count, random) * np.geomspace(1, sharpness, count)
    return np.hstack([network.hidden[:, :units], fresh])


def with_all_detail(candidate: Candidate, table: Table, random: np.random.Generator) -> Candidate:
    """Give the decoder random units for the modes past the leading ones, where those matter."""
    units, r = candidate.decoder.hidden.shape[1], candidate.size
    further = table.modes_for(candidate.error / 3) - leading_modes(r)
    if further <= 0 or not units:
        return candidate
    hidden = resized(
        candidate.decoder, units + min(4 * further, len(table.row) // 4, 256), random, 1 + further / 8
    )
    decoder = fitted_decoder(
        hidden, candidate.latent, table, table.coefficients, _DETAIL_RIDGE * candidate.error**2
    )
    return replace(candidate, decoder=decoder.network)


def hidden_layer(inputs: int, units: int, random: np.random.Generator) -> np.ndarray:
    return 0.7 * random.normal(size=(1 + inputs, units)) / np.sqrt([1] + [inputs] * inputs)[:, None]


def _whitened(values: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Each column keeps its direction as far as the earlier ones allow."""
    values = values - share @ values
    values /= np.sqrt(share @ values**2) + 1e-300
    covariance = (share[:, None] * values).T @ values + 1e-10 * np.eye(values.shape[1])
    return values @ np.linalg.inv(np.linalg.cholesky(covariance)).T


def _regressed(table: Table, latent: np.ndarray, columns: np.ndarray, ridge: float) -> Free:
    """Operators whose rate midway between two rows gives the change between them."""
    r, drive, later = latent.shape[1], table.drive.shape[1], np.flatnonzero(~table.first)
    midway = 0.5 ** np.arange(table.drive_cubics.shape[1]) @ table.drive_cubics[later]
    features = products((latent[later] + latent[later - 1]) / 2, midway)[:, columns]
    weighted = features * table.share[later, None]
    rates = (latent[later] - latent[later - 1]) / table.durations[later, None]
    penalty = ridge * np.diag(np.where(columns <= r + drive, 0.01, 1))
    unknowns = np.linalg.solve(weighted.T @ features + penalty, weighted.T @ rates).T
    return Free(np.zeros((r, product_count(r, drive))), columns).at(unknowns.ravel())

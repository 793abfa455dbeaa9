"""Where training begins: POD coordinates, and operators from a regression on their changes."""

from dataclasses import replace

import numpy as np

from quadlift.autoencoders.compressed import Network
from quadlift.dynamics.polynomial import product_count, products, to_tensor, to_weights
from quadlift.training.forms import Free, linear_columns, quadratic_columns
from quadlift.training.objective import Candidate
from quadlift.training.table import Table

UNITS, _DECODER_UNITS = 16, 24
_STRONG = 0.02  # weaker POD coordinates make worse starts than random functions of the strong ones


def linear_start(table: Table, r: int) -> Candidate:
    """No hidden units and no quadratic terms."""
    latent = _whitened(table.guesses[:, :r], table.share)
    form = _regressed(table, latent, linear_columns(r, table.input_count, table.parameter_count), 1e-9)
    unused = np.empty((0, 0))
    encoder, decoder = Network(np.empty((1, 0)), unused), Network(np.empty((1 + r, 0)), unused)
    return Candidate("linear", form, encoder, decoder, latent, error=0.01, damping=1e-4)


def network_start(table: Table, r: int, variant: int, random: np.random.Generator) -> Candidate:
    """Variants differ in how much the encoder's hidden units read, and in how closely z follows POD."""
    drive, strong = table.drive.shape[1], int((table.strengths > _STRONG).sum())
    width = table.parameter_count + (max(3, min(r, strong)), max(6, min(r, strong)))[variant % 2]
    hidden = hidden_layer(min(width, table.observed.shape[1]), UNITS, random)
    units = Network(hidden, np.empty(0)).features(table.observed)[:, -UNITS:]
    guesses = table.guesses[:, : r if variant % 4 == 1 else min(r, strong)]
    lifts = np.tanh(units @ random.normal(size=(UNITS, r - guesses.shape[1])) / np.sqrt(UNITS))
    latent = _whitened(np.hstack([guesses, lifts]), table.share)
    if variant % 4 > 1 or variant > 3:
        latent = _whitened(latent + 0.15 * units @ random.normal(size=(UNITS, r)), table.share)
    form = _regressed(table, latent, quadratic_columns(r, drive), 0.1)
    decoder = Network(hidden_layer(r + drive, _DECODER_UNITS, random), np.empty((0, 0)))
    return Candidate("network", form, Network(hidden, np.empty((0, 0))), decoder, latent, error=0.1)


def calmed(candidate: Candidate) -> Candidate:
    """The same start with more damping and weaker products, for one whose first windows blow up."""
    if not isinstance(candidate.form, Free):
        return candidate
    tensor, r = to_tensor(candidate.form.weights), len(candidate.form.weights)
    tensor[:, 1:, 1:] /= 2
    tensor[:, 0, 1 : 1 + r] -= 0.05 * np.eye(r)
    return replace(candidate, form=replace(candidate.form, weights=to_weights(tensor)))


def widened(network: Network, units: int, random: np.random.Generator) -> Network:
    """The same function, with idle hidden units added up to this many."""
    count = max(units - network.hidden.shape[1], 0)
    hidden = np.hstack([network.hidden, hidden_layer(len(network.hidden) - 1, count, random)])
    return Network(hidden, np.pad(network.output, ((0, count), (0, 0))))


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

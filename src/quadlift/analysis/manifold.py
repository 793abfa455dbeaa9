"""Where the system's states lie among those of a learned lift: where encode(decode(z)) = z."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from quadlift.autoencoders.compressed import CompressedDecoder, CompressedEncoder
from quadlift.dynamics.signal import NO_INPUTS
from quadlift.dynamics.solution import solve
from quadlift.model import Model

_SAMPLES = 7  # trained states at which the manifold's dimension is measured
_MOST_DECODED = 10_000  # values in a snapshot, of which an analysis decodes thousands
_CLEAN = 1e-3  # the noise up to which a history shows every true state
_NUDGE = 1e-3  # wide enough for networks that work in single precision
_OFF = 0.05  # how far, beyond the noise, a round trip may move a true state, in sizes of the trained region


class Chart(NamedTuple):
    """Coordinates x on the manifold near a state: δz = tangents @ δx, and δx = projection @ δz."""

    tangents: np.ndarray
    projection: np.ndarray

    def restrict(self, matrix: np.ndarray) -> np.ndarray:
        return self.projection @ matrix @ self.tangents


@dataclass(frozen=True, eq=False)
class Manifold:
    """Drives are standardised. `dimension` is None where every state of the equation is the system's."""

    model: Model  # for round trips only
    dimension: int | None
    tolerance: float

    @classmethod
    def of(cls, model: Model) -> "Manifold":
        tolerance = (_OFF + model.summary.noise) * np.ptp(model.ranges.latent, axis=0).max()
        whole = cls(model, None, np.inf)
        if model.lift is not None or model.latent_dim == 1:
            return whole  # a constructed lift is analysed in its base states, all of which are the system's
        encoder, decoder = model.encoder, model.decoder
        if isinstance(encoder, CompressedEncoder) and isinstance(decoder, CompressedDecoder):
            # The round trip can then go through POD coefficients, and never touch the full state.
            encoder = replace(encoder, modes=encoder.modes @ decoder.modes.T)
            model = replace(
                model, encoder=encoder, decoder=replace(decoder, modes=np.eye(len(decoder.modes)))
            )
        elif model.layout.size > _MOST_DECODED:
            return whole
        latent, drive = _trained_samples(model)
        if model.needs_history and (model.layout.input_names or model.summary.noise > _CLEAN):
            # Such an encoder may slight a true state, which it infers from the inputs or sees only faintly.
            return cls(model, model.latent_dim, tolerance)
        if not model.needs_history and abs(_round_trip(model, latent, drive) - latent).max() > tolerance:
            return whole  # an encoder that does not undo its decoder on the training data shows nothing
        kept = [
            (abs(np.linalg.eigvals(_slopes(model, *point))) > 0.5).sum()
            for point in zip(latent, drive, strict=True)
        ]
        dimension = int(np.median(kept)) or model.latent_dim
        if dimension == model.latent_dim and not model.needs_history:
            return whole
        return cls(model, dimension, tolerance)

    @property
    def is_thin(self) -> bool:
        """Whether the lift is known to have directions that the system has not."""
        return self.dimension not in (None, self.model.latent_dim)

    def nearest(self, states: np.ndarray, drive: np.ndarray) -> np.ndarray:
        """Rows of states, put on the manifold where one snapshot shows the way."""
        if self.model.needs_history or not self.is_thin:
            return states
        return _round_trip(self.model, states, np.tile(drive, (len(states), 1)))

    def holds(self, states: np.ndarray, drive: np.ndarray) -> bool:
        """Whether one state at rest, or each of a path, is one of the system's."""
        if self.dimension is None or (self.model.needs_history and states.ndim > 1):
            return True
        some = states[None] if states.ndim == 1 else states[:: max(1, len(states) // _SAMPLES)]
        returned = _round_trip(self.model, some, np.tile(drive, (len(some), 1)))
        return bool(abs(returned - some).max() <= self.tolerance)

    def chart(self, state: np.ndarray, drive: np.ndarray, matrix: np.ndarray) -> Chart:
        """The directions along the manifold, adjusted to those nearby that `matrix` maps onto themselves.

        So the restricted matrix has the very eigenvalues of the model, less those across the manifold.
        """
        if self.dimension is None or not self.is_thin:
            return Chart(np.eye(len(state)), np.eye(len(state)))
        low, high = self.model.ranges.latent
        slopes = _slopes(self.model, state.clip(2 * low - high, 2 * high - low), drive)
        tangents, seen = (_dominant(side, self.dimension) for side in (slopes, slopes.T))
        chart = _along(tangents, seen.T)
        vectors = np.linalg.eig(matrix)[1]
        if np.linalg.cond(vectors) < 1 / _NUDGE**2:
            duals = np.linalg.inv(vectors)
            along = np.diag(duals @ chart.tangents @ chart.projection @ vectors).real > 0.5
            if along.sum() == self.dimension:
                invariant = (vectors[:, along] @ duals[along]).real
                return _along(invariant @ tangents, tangents.T @ invariant)
        return chart


def _trained_samples(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """A few latent states from all along the training runs, and their standardised drive."""
    paths = model.summary.paths
    latent = np.vstack([path.latent for path in paths])
    drive = np.vstack([model.drive(len(path.times), path.inputs, path.parameters) for path in paths])
    rows = np.linspace(0, len(latent) - 1, _SAMPLES).astype(int)
    return latent[rows], model.dynamics.standardise(drive[rows])


def _round_trip(model: Model, latent: np.ndarray, drive: np.ndarray) -> np.ndarray:
    """encode(decode(z)) of rows. An encoder that takes a history is shown one that stands still."""
    if not isinstance(model.encoder, CompressedEncoder):
        return model.encoder.encode(model.decoder.decode(latent, drive), drive)
    present = model.encoder.observe(model.decoder.decode(latent, drive), drive)
    return model.encoder.encode_observation(np.tile(present, 1 + len(model.encoder.lags)))


def _slopes(model: Model, latent: np.ndarray, drive: np.ndarray) -> np.ndarray:
    """The derivative of the round trip, which keeps directions along the manifold and drops the others."""
    r, encoder = len(latent), model.encoder
    starts, drives = latent + _NUDGE * np.vstack([np.eye(r), -np.eye(r)]), np.tile(drive, (2 * r, 1))
    ends = starts
    if not isinstance(encoder, CompressedEncoder) or not model.needs_history:
        returned = _round_trip(model, starts, drives)
    else:  # each start runs for the length of a history, and is compared with its encoding there
        times = (model.history_span - np.append(encoder.lags[::-1], 0)) / model.dynamics.time_unit
        solution = solve(model.dynamics.weights, starts, times, NO_INPUTS, drives)
        if solution.failure_time is not None:
            return np.eye(r)
        latest_first, drives = solution.latent[:, ::-1].reshape(-1, r), drives.repeat(len(times), axis=0)
        seen = encoder.observe(model.decoder.decode(latest_first, drives), drives)
        returned, ends = encoder.encode_observation(seen.reshape(2 * r, -1)), solution.latent[:, -1]
    return np.linalg.lstsq((ends[:r] - ends[r:]).T, (returned[:r] - returned[r:]).T)[0]


def _dominant(matrix: np.ndarray, count: int) -> np.ndarray:
    """An orthonormal basis of the invariant subspace of the `count` largest eigenvalues."""
    from scipy.linalg import schur

    sizes = np.sort(abs(np.linalg.eigvals(matrix)))[::-1]
    if sizes[count] > 0.99 * sizes[count - 1]:  # with no gap to cut at, any directions will do
        return np.eye(len(matrix), count)
    cut = sizes[count - 1 : count + 1].mean()
    return schur(matrix, sort=lambda real, imaginary=0: np.hypot(real, imaginary) > cut)[1][:, :count]


def _along(tangents: np.ndarray, seen: np.ndarray) -> Chart:
    """The chart whose projection drops what the rows of `seen` do not see."""
    return Chart(tangents, np.linalg.lstsq(seen @ tangents, seen)[0])

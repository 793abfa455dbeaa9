"""Where the system's states lie among those of a learned lift: where encode(decode(z)) = z."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from quadlift.autoencoders.compressed import CompressedDecoder, CompressedEncoder
from quadlift.model import Model

_SAMPLES = 7  # trained states at which the manifold's dimension is measured
_MOST_DECODED = 10_000  # values in a snapshot, of which an analysis decodes thousands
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
        points = np.vstack(
            [
                np.hstack([path.latent, model.drive(len(path.times), path.inputs, path.parameters)])
                for path in model.summary.paths
            ]
        )
        latent, drive = np.hsplit(
            points[np.linspace(0, len(points) - 1, _SAMPLES).astype(int)], [model.latent_dim]
        )
        drive = model.dynamics.standardise(drive)
        if model.needs_history:
            # Which directions a history can tell apart depends on the dynamics, so none is ruled out.
            return cls(model, model.latent_dim, tolerance)
        if abs(_round_trip(model, latent, drive) - latent).max() > tolerance:
            return whole  # an encoder that does not undo its decoder on the training data shows nothing
        kept = [
            (np.linalg.eigvals(_slopes(model, *point)).real > 0.5).sum()
            for point in zip(latent, drive, strict=True)
        ]
        dimension = int(np.median(kept))
        return cls(model, dimension, tolerance) if 0 < dimension < model.latent_dim else whole

    @property
    def is_thin(self) -> bool:
        """Whether the lift is known to have directions that the system has not."""
        return self.dimension not in (None, self.model.latent_dim)

    def nearest(self, states: np.ndarray, drive: np.ndarray) -> np.ndarray:
        """Rows of states, put on the manifold."""
        return _round_trip(self.model, states, np.tile(drive, (len(states), 1))) if self.is_thin else states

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
        if not self.is_thin:
            return Chart(np.eye(len(state)), np.eye(len(state)))
        projector = _slopes(self.model, state, drive)
        tangents = np.linalg.svd(np.linalg.matrix_power(projector, 4))[0][:, : self.dimension]
        chart = _along(projector, tangents)
        vectors = np.linalg.eig(matrix)[1]
        if np.linalg.cond(vectors) < 1 / _NUDGE**2:
            duals = np.linalg.inv(vectors)
            along = np.diag(duals @ chart.tangents @ chart.projection @ vectors).real > 0.5
            if along.sum() == self.dimension:
                invariant = (vectors[:, along] @ duals[along]).real
                return _along(invariant, invariant @ tangents)
        return chart


def _round_trip(model: Model, latent: np.ndarray, drive: np.ndarray) -> np.ndarray:
    """encode(decode(z)) of rows. An encoder that takes a history is shown one that stands still."""
    encoder, decoder = model.encoder, model.decoder
    if not isinstance(encoder, CompressedEncoder):
        return encoder.encode(decoder.decode(latent, drive), drive)
    present = np.vstack(
        [
            encoder.observe(decoder.decode(latent[rows], drive[rows]), drive[rows])
            for rows in model.row_blocks(len(latent))
        ]
    )
    return encoder.encode_observation(np.tile(present, 1 + len(encoder.lags)))


def _slopes(model: Model, latent: np.ndarray, drive: np.ndarray) -> np.ndarray:
    """The derivative of the round trip, which keeps directions along the manifold and drops the others."""
    nudges = _NUDGE * np.eye(len(latent))
    ends = _round_trip(model, latent + np.vstack([nudges, -nudges]), np.tile(drive, (2 * len(latent), 1)))
    return (ends[: len(latent)] - ends[len(latent) :]).T / (2 * _NUDGE)


def _along(projector: np.ndarray, tangents: np.ndarray) -> Chart:
    seen = tangents.T @ projector
    return Chart(tangents, np.linalg.lstsq(seen @ tangents, seen)[0])

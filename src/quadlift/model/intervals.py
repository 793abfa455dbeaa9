"""How far to either side of one forecast its bands lie, cell by cell."""

from numbers import Real

import numpy as np

from quadlift.dynamics import products
from quadlift.errors import OptionError
from quadlift.model.bands import Bands
from quadlift.model.space import LatentSpace

_LEAST_RANGE = 0.01  # of a standardised coordinate, so that a constant one may stray a little
_INSTANT = 1e-3  # in the model's time unit


class Widths:
    """Of a latent path at `times`, with its `drive` (rows, m + p) in the user's units.

    The first `skipped` rows only lead up to the forecast.
    """

    def __init__(
        self,
        model: LatentSpace,
        times: np.ndarray,
        latent: np.ndarray,
        drive: np.ndarray,
        level: float,
        skipped: int,
    ) -> None:
        if not (isinstance(level, Real) and 0 < level < 1):
            raise OptionError(
                f"The level of an interval must lie between 0 and 1 (0.9 is 90%), not {level!r}."
            )
        if len(times) == skipped:
            raise OptionError("The forecast has no times, so it has no interval.")
        self._model: LatentSpace = model
        self._bands: Bands = model.checked_bands()
        self._level: float = level
        self._latent: np.ndarray = latent
        self._drive: np.ndarray = model.dynamics.standardise(drive)
        leads = times - times[0]
        doubt = np.zeros(len(leads))
        if committee := self._bands.committee:
            restart, start = np.arange(len(leads)) == 0, latent[:1, : model.base_dim]
            doubt = committee.errors(leads / model.dynamics.time_unit, self._drive, restart, start)
        self._errors: np.ndarray = self._bands.errors(leads, self._reach(), doubt)[skipped:]
        self._latent, self._drive = latent[skipped:], self._drive[skipped:]

    def flat(self, rows: slice | np.ndarray) -> np.ndarray:
        """Half widths of the flat states, in the user's units."""
        shares = self._field_shares(rows) if self._bands.shares is None else self._bands.shares
        return self._bands.half_width(self._errors[rows], shares, self._level) * self._model.scaling.scale

    def at_probes(self, rows: slice, name: str, values: np.ndarray) -> np.ndarray:
        """Half widths about one field's `values`: its mean ones, as finer ones would take the whole grid."""
        scale = np.sqrt(np.mean(self._model.scaling.scale[self._model.layout.slices[name]] ** 2))
        widths = scale * self._bands.half_width(self._errors[rows], np.ones(1), self._level)
        return widths.reshape(-1, *[1] * (values.ndim - 1)) * (1 + 1j if np.iscomplexobj(values) else 1)

    def _reach(self) -> np.ndarray:
        """Each row's distance from the middle of the trained range, over that of its edge; at least 1."""
        model, r = self._model, self._model.base_dim
        low, high = np.hstack([model.ranges.latent[:, :r], model.dynamics.standardise(model.ranges.drive)])
        points = np.hstack([self._latent[:, :r], self._drive])
        return (abs(2 * points - low - high) / np.maximum(high - low, _LEAST_RANGE)).max(axis=1, initial=1)

    def _field_shares(self, rows: slice | np.ndarray) -> np.ndarray:
        """Half of a field's error is spread evenly, and half lies where it moves, as if early or late."""
        model, latent, drive = self._model, self._latent[rows], self._drive[rows]
        blocks = np.array_split(np.arange(len(latent)), 1 + len(latent) // 1000)
        rates = np.concatenate([products(latent[b], drive[b]) @ model.dynamics.weights.T for b in blocks])
        moved = model.decoder.decode(latent + _INSTANT * rates, drive) - model.decoder.decode(latent, drive)
        moved = moved**2 + np.finfo(float).tiny
        return (1 + moved / moved.mean(axis=1, keepdims=True)) / 2

"""How far to either side of one forecast its bands lie, cell by cell."""

from numbers import Real

import numpy as np

from quadlift.dynamics import products
from quadlift.errors import OptionError
from quadlift.model.bands import LOST, Bands
from quadlift.model.drive import Schedule
from quadlift.model.space import LatentSpace

_NUDGE = 1e-10  # of the spread of the states
_INSTANT = 1e-3  # in the model's time unit


class Widths:
    """Of a latent path at `times`, with its `drive` (rows, m + p) in the user's units."""

    def __init__(
        self, model: LatentSpace, times: np.ndarray, latent: np.ndarray, drive: np.ndarray, level: float
    ) -> None:
        if not (isinstance(level, Real) and 0 < level < 1):
            raise OptionError(
                f"The level of an interval must lie between 0 and 1 (0.9 is 90%), not {level!r}."
            )
        if not len(times):
            raise OptionError("The forecast has no times, so it has no interval.")
        self._model: LatentSpace = model
        self._bands: Bands = model.checked_bands()
        self._level: float = level
        self._latent: np.ndarray = latent
        self._drive: np.ndarray = model.dynamics.standardise(drive)
        leads = times - times[0]
        errors = self._bands.errors(leads, np.hstack([latent[:, : model.base_dim], self._drive]))
        last = int(leads.searchsorted(1.001 * self._bands.held_out.leads[-1])) - 1
        if last + 1 < len(leads):
            errors[last:] = np.maximum(errors[last:], errors[last] * self._divergence(times, drive, last))
        self._errors: np.ndarray = np.minimum(errors, self._most)

    def flat(self, rows: slice | np.ndarray) -> np.ndarray:
        """Half widths of the flat states, in the user's units."""
        shares = self._field_shares(rows) if self._bands.shares is None else self._bands.shares
        return self._bands.half_width(self._errors[rows], shares, self._level) * self._model.scaling.scale

    def at_probes(self, rows: slice, name: str, values: np.ndarray) -> np.ndarray:
        """Half widths about one field's `values`: its mean ones, as finer ones would take the whole grid."""
        scale = np.sqrt(np.mean(self._model.scaling.scale[self._model.layout.slices[name]] ** 2))
        widths = scale * self._bands.half_width(self._errors[rows], np.ones(1), self._level)
        return widths.reshape(-1, *[1] * (values.ndim - 1)) * (1 + 1j if np.iscomplexobj(values) else 1)

    @property
    def _most(self) -> np.ndarray:
        """A forecast is at worst unrelated to a truth of its own size, or of the training data's."""
        known = self._bands.coverage.points[:, : self._model.base_dim]
        reach = ((self._latent[:, : known.shape[1]] - known.mean(axis=0)) ** 2).sum(axis=1)
        reach = reach.cumsum() / np.arange(1, 1 + len(reach))
        return LOST * np.sqrt(np.maximum(reach / known.var(axis=0).sum(), 1))

    def _field_shares(self, rows: slice | np.ndarray) -> np.ndarray:
        """Half of a field's error is spread evenly, and half lies where it moves, as if early or late."""
        model, latent, drive = self._model, self._latent[rows], self._drive[rows]
        blocks = np.array_split(np.arange(len(latent)), 1 + len(latent) // 1000)
        rates = np.concatenate([products(latent[b], drive[b]) @ model.dynamics.weights.T for b in blocks])
        moved = model.decoder.decode(latent + _INSTANT * rates, drive) - model.decoder.decode(latent, drive)
        moved = moved**2 + np.finfo(float).tiny
        return (1 + moved / moved.mean(axis=1, keepdims=True)) / 2

    def _divergence(self, times: np.ndarray, drive: np.ndarray, measured: int) -> np.ndarray:
        """How many times a nudge to the start grows after the row `measured`, as it does under chaos."""
        model, r, m = self._model, self._model.base_dim, len(self._model.layout.input_names)
        nudge = (
            _NUDGE * self._bands.coverage.points[:, :r].std(axis=0) * np.random.default_rng(0).normal(size=r)
        )
        starts = self._latent[0, :r] + np.outer([0, 1], nudge)
        starts = model.lift(starts, self._drive[[0, 0]]) if model.lift else starts
        inputs = drive[:, :m] if m else None
        solved = Schedule(model.layout, model.dynamics, times, inputs, model.dynamics.hold).solve(
            starts, drive[[0, 0], m:]
        )
        if solved.failure_time is not None:
            return np.where(np.arange(len(times)) < solved.latent.shape[1], 1, np.inf)[measured:]
        apart = np.maximum.accumulate(np.linalg.norm((solved.latent[1] - solved.latent[0])[:, :r], axis=1))
        return apart[measured:] / max(apart[measured], np.finfo(float).tiny)

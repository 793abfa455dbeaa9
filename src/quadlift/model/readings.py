"""What measurements a state leads to, and how they change with it. All values are scaled."""

import numpy as np

from quadlift.autoencoders.compressed import CompressedDecoder
from quadlift.compression.scaling import FEW_CHANNELS
from quadlift.data import Run
from quadlift.dynamics import kalman
from quadlift.model.space import LatentSpace

_NUDGE = 3e-3  # wide enough for decoders that work in single precision


class Chart:
    """The way from base states and the drive to v = (1, z, drive)."""

    def __init__(self, model: LatentSpace) -> None:
        lift, self._rows = model.lift, 1 + model.latent_dim + len(model.dynamics.drive_mean)
        self._factors = np.array(lift.factors if lift else np.empty((0, 1)), np.int64, order="C")
        self._angles = np.array(lift.angles if lift else np.empty((0, 0)), float, order="C")

    def point(self, base: np.ndarray, drive: np.ndarray, by_drive: bool = False) -> np.ndarray:
        """v in column 0, and after it the derivatives by the base states, and perhaps by the drive."""
        point = np.empty((self._rows, 1 + len(base) + by_drive * len(drive)))
        kalman.lifted(base, drive, self._factors, self._angles, point)
        return point


class Readings:
    """Some `entries` of a flat snapshot, or else all of it: its channels, or a field's POD coefficients."""

    def __init__(self, model: LatentSpace, entries: np.ndarray | None = None) -> None:
        self._model, decoder = model, model.decoder
        self.entries = slice(None) if entries is None else entries
        self.mean, self.scale = model.scaling.mean[self.entries], model.scaling.scale[self.entries]
        self.modes = self._network = None
        if isinstance(decoder, CompressedDecoder):
            hidden, output = decoder.network
            if entries is None and model.layout.size > FEW_CHANNELS:
                self.modes = decoder.modes
            else:
                output = output @ decoder.modes[:, self.entries]
            self._network = np.array(hidden.T, float, order="C"), np.array(output.T, float, order="C")

    def __len__(self) -> int:
        return len(self.mean if self.modes is None else self.modes)

    def of(self, values: np.ndarray) -> np.ndarray:
        """From these entries in the user's units."""
        scaled = (values - self.mean) / self.scale
        return scaled if self.modes is None else scaled @ self.modes.T

    def of_coefficients(self, coefficients: np.ndarray) -> np.ndarray:
        decoder = self._model.decoder
        if self.modes is None and isinstance(decoder, CompressedDecoder):
            return coefficients @ decoder.modes[:, self.entries]
        return coefficients

    def along(self, run: Run) -> np.ndarray:
        blocks = self._model.row_blocks(len(run))
        return np.concatenate([self.of(run.flat(rows)[:, self.entries]) for rows in blocks])

    def expected(self, point: np.ndarray) -> np.ndarray:
        """A row for each reading, with the columns of `point`: its value, then its derivatives."""
        if self._network is not None:
            result = np.empty((len(self._network[1]), point.shape[1]))
            kalman.through_network(point, *self._network, result)
            return result
        nudges = _NUDGE * point[1:, 1:].T
        rows = point[1:, 0] + np.vstack([0 * point[1:, 0], nudges, -nudges])
        latent, drive = np.hsplit(rows, [self._model.latent_dim])
        values = np.asarray(self._model.decoder.decode(latent, drive), float)[:, self.entries]
        ahead, behind = np.split(values[1:], 2)
        return np.vstack([values[0], (ahead - behind) / (2 * _NUDGE)]).T.copy()

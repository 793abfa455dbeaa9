"""The data of one fit: compressed, split for validation, and the way back to the user's units."""

from functools import cache

import numpy as np

from quadlift.autoencoders.compressed import CompressedDecoder, CompressedEncoder, Network
from quadlift.compression import Compressed
from quadlift.data import Dataset
from quadlift.fitting.options import Options
from quadlift.model.summary import percent
from quadlift.training import observation
from quadlift.training.series import reduce
from quadlift.training.table import Part, Table, tabulate

_FEWEST_CELLS = 32  # fewer are channels, not a field
_FAINT = 1e-4
_HELD_OUT_SHARE = 5  # one in


class Study:
    """`training` and `held_out` divide `everything`. A held-out tail begins at the last training row."""

    def __init__(self, data: Dataset, compressed: Compressed, options: Options) -> None:
        self.data, self.compressed = data, compressed
        self.reduced = reduce(data, compressed, options.hold)
        self.everything = tuple(Part(number, 0, len(run)) for number, run in enumerate(data))
        self.training, self.held_out, self.split = _split(self.everything)
        hidden, self.history_reason = self._is_hidden(options)
        self.observer = (observation.history_observer if hidden else observation.snapshot_observer)(
            self.reduced
        )
        self.observed = [self.observer(run) for run in self.reduced.runs]
        self.table = cache(self._table)
        self.projection_floor = self._projection_floor()
        is_field = data.layout.size >= _FEWEST_CELLS or options.decoder == "coordinate"
        self.may_use_coordinates = (
            is_field and options.decoder != "compressed" and options.training == "default"
        )
        # As when a front moves on: no decoder in the span of the snapshots can then follow the held-out data.
        is_tail = self.held_out[0].first > 0
        self.leaves_span = (
            self.may_use_coordinates and is_tail and self.projection_floor > 0.1 + 2 * self.reduced.noise
        )

    def autoencoder(self, encoder: Network, decoder: Network) -> tuple[CompressedEncoder, CompressedDecoder]:
        """These networks, on the user's clock and between scaled states."""
        modes, observer, root = self.compressed.modes, self.observer, np.sqrt(self.data.layout.size)
        is_mode = np.arange(len(observer.centre)) % (len(observer.centre) // (1 + len(observer.lags))) < len(
            modes
        )
        sizes, lags = np.where(is_mode, root, 1), observer.lags * self.reduced.units.time_unit
        return (
            CompressedEncoder(
                modes, lags, observer.centre * sizes, observer.mixing / sizes[:, None], encoder
            ),
            CompressedDecoder(modes, decoder._replace(output=decoder.output * root)),
        )

    def coefficients(self, parts: tuple[Part, ...]) -> np.ndarray:
        return np.concatenate([self.reduced.runs[run].coefficients[first:stop] for run, first, stop in parts])

    def lost(self, parts: tuple[Part, ...]) -> float:
        """The mean squared norm outside the modes."""
        rows = np.concatenate([self.compressed.lost[run][first:stop] for run, first, stop in parts])
        return float(rows.mean() / self.data.layout.size)

    def _projection_floor(self) -> float:
        """The error of the held-out snapshots' projection on the span of the training ones."""
        training, held_out = self.coefficients(self.training), self.coefficients(self.held_out)
        centre = training.mean(axis=0)
        energies, directions = np.linalg.eigh((training - centre).T @ (training - centre) / len(training))
        missed = (held_out - centre) @ directions[:, energies < _FAINT**2]
        return float(np.sqrt((missed**2).sum(axis=1).mean() + self.lost(self.held_out)))

    def _table(self, parts: tuple[Part, ...], most_rows: int) -> Table:
        return tabulate(self.reduced, self.observer, self.observed, parts, most_rows)

    def _is_hidden(self, options: Options) -> tuple[bool, str | None]:
        if options.hidden_state is not None or options.training != "default":
            return bool(
                options.hidden_state
            ), "read from a history, as asked." if options.hidden_state else None
        unexplained = observation.unexplained_change(self.reduced)
        if not observation.has_hidden_state(unexplained):
            return False, None
        return True, (
            f"partly hidden. A snapshot leaves {percent(min(unexplained, 1))} of the coming change "
            "unexplained, so the model reads a history: start it with forecast(history, times)."
        )


def _split(runs: tuple[Part, ...]) -> tuple[tuple[Part, ...], tuple[Part, ...], str]:
    tails = {run: stop - 1 - max(1, round(stop / _HELD_OUT_SHARE)) for run, _, stop in runs if stop > 3}
    if len(runs) >= 4 or not tails:
        held_out = runs[min(2, len(runs) - 1) :: _HELD_OUT_SHARE]
        numbers = ", ".join(str(part.run) for part in held_out[:6]) + ", ..." * (len(held_out) > 6)
        words = f"{len(held_out)} of the {len(runs)} runs (number {numbers})"
        return tuple(sorted(set(runs) - set(held_out))), held_out, words
    training = tuple(Part(run, 0, tails.get(run, stop - 1) + 1) for run, _, stop in runs)
    held_out = tuple(Part(run, tails[run], stop) for run, _, stop in runs if run in tails)
    return training, held_out, "the last fifth of " + ("the run" if len(runs) == 1 else "each run")

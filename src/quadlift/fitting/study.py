"""The data of one fit: compressed, split for validation, and the way back to the user's units."""

from functools import cache

import numpy as np

from quadlift.autoencoders.compressed import CompressedDecoder, CompressedEncoder, Network
from quadlift.compression import Compressed
from quadlift.data import Dataset
from quadlift.errors import DataError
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
        hidden, self.history_reason = self._is_hidden(options)
        self.observer = (observation.history_observer if hidden else observation.snapshot_observer)(
            self.reduced
        )
        self.observed = [self.observer(run) for run in self.reduced.runs]
        self.training, self.held_out, self.split = self._split()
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

    def _split(self) -> tuple[tuple[Part, ...], tuple[Part, ...], str]:
        """Hold out every fifth ordinary run where there are enough, and otherwise the end of each run."""
        lengths = np.array([len(rows) for rows in self.observed])
        motions = np.array([run.coefficients.std(axis=0).max() for run in self.reduced.runs])
        # A stub or a run at rest would test nothing, and the bulk of the data must be trained on.
        is_typical = (lengths >= max(2, np.median(lengths) / 2)) & (motions > np.median(motions) / 20)
        ordinary = np.flatnonzero(is_typical & (lengths < lengths.sum() / 2))
        tails = {
            run: stop - 1 - max(1, round(lengths[run] / _HELD_OUT_SHARE))
            for run, _, stop in self.everything
            if lengths[run] > 3
        }
        if len(ordinary) >= 4 or (len(ordinary) and not tails):
            numbers = ordinary[min(2, len(ordinary) - 1) :: _HELD_OUT_SHARE].tolist()
            listed = ", ".join(map(str, numbers[:6])) + ", ..." * (len(numbers) > 6)
            held_out = tuple(self.everything[number] for number in numbers)
            words = f"{len(numbers)} of the {len(lengths)} runs (number {listed})"
            return tuple(sorted(set(self.everything) - set(held_out))), held_out, words
        if not tails:
            raise DataError(
                f"The longest run has {lengths.max()} snapshots that can be encoded, too few to hold any out "
                "for a test. Give longer runs, or at least three of similar length."
            )
        training = tuple(Part(run, 0, tails.get(run, stop - 1) + 1) for run, _, stop in self.everything)
        held_out = tuple(Part(run, tails[run], stop) for run, _, stop in self.everything if run in tails)
        return training, held_out, "the last fifth of " + ("the run" if len(lengths) == 1 else "each run")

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

"""The way between the user's states and a model's latent ones, in both directions."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from quadlift.autoencoders.compressed import CompressedDecoder, CompressedEncoder, Network, with_history
from quadlift.autoencoders.convolutional import ConvolutionalDecoder, ConvolutionalEncoder
from quadlift.autoencoders.coordinate import CoordinateDecoder
from quadlift.compression import Scaling
from quadlift.data import Dataset, Layout, Run
from quadlift.dynamics import Dynamics
from quadlift.dynamics.lift import Lift
from quadlift.dynamics.solution import Terms
from quadlift.errors import DataError, OptionError
from quadlift.model.bands import Bands
from quadlift.model.drive import checked_rows, finite_numbers
from quadlift.model.memory import within_memory
from quadlift.model.noise import NoiseModel
from quadlift.model.ranges import Ranges

Encoder = CompressedEncoder | ConvolutionalEncoder
Decoder = CompressedDecoder | CoordinateDecoder | ConvolutionalDecoder

_BLOCK_VALUES = 2**22


@dataclass(frozen=True, eq=False, repr=False)
class LatentSpace:
    """The parts of a model, and all that it does with them short of moving in time."""

    layout: Layout
    scaling: Scaling
    encoder: Encoder
    decoder: Decoder
    dynamics: Dynamics
    memory: float  # the stretch of a history from which the state is estimated
    ranges: Ranges
    noise_model: NoiseModel | None = field(default=None, kw_only=True)
    bands: Bands | None = field(default=None, kw_only=True)
    totals: np.ndarray | None = field(default=None, kw_only=True)  # weights of the scaled state, to be held

    @property
    def latent_dim(self) -> int:
        return len(self.dynamics.weights)

    @property
    def lift(self) -> Lift | None:
        """How z is constructed from its first entries, unless all of it was learned."""
        return self.encoder.lift if isinstance(self.encoder, CompressedEncoder) else None

    @property
    def base_dim(self) -> int:
        """How many of the latent states are free."""
        return self.lift.base_dim if self.lift else self.latent_dim

    @cached_property
    def terms(self) -> Terms:
        return Terms.of(self.dynamics.weights)

    @property
    def horizon(self) -> float:
        """The lead time past which forecasts are known to go wrong."""
        return np.inf

    @property
    def history_span(self) -> float:
        """How much past the encoder needs beside the present snapshot."""
        return float(self.encoder.lags.max(initial=0)) if isinstance(self.encoder, CompressedEncoder) else 0.0

    @property
    def needs_history(self) -> bool:
        return self.history_span > 0

    @cached_property
    def doubts(self) -> tuple[str, ...]:
        """Sentences that go with every use of the model."""
        return ()

    def checked_bands(self) -> Bands:
        if self.bands is None:
            raise OptionError(
                "This model has no bands, as its file is older than they are. Fit it again to get them."
            )
        return self.bands

    def encode(
        self, states: Any, inputs: ArrayLike | None = None, parameters: ArrayLike | None = None
    ) -> np.ndarray:
        """Latent states (time, r) of snapshots (time, ...), of one snapshot, or of a one-run Dataset.

        A model that needs a history takes only a Dataset, and leaves out the rows that have too little past.
        """
        if isinstance(states, Dataset | Run):
            return self.encode_run(self._one_run(states))
        self._refuse_hidden_state()
        flat = self.layout.flatten(states)
        rows = flat.reshape(-1, flat.shape[-1])
        drive = self.dynamics.standardise(self.drive(len(rows), inputs, parameters))
        return self.encoder.encode(self.scaling.apply(rows), drive).reshape(*flat.shape[:-1], self.latent_dim)

    def decode(
        self,
        latent: ArrayLike,
        inputs: ArrayLike | None = None,
        parameters: ArrayLike | None = None,
        *,
        at: ArrayLike | None = None,
    ) -> Any:
        """States (time, ...) in the user's form and units, or their values at the positions `at`."""
        latent = self._checked_latent(latent, "latent", ranks=(1, 2))
        rows = latent.reshape(-1, self.latent_dim)
        drive = self.dynamics.standardise(self.drive(len(rows), inputs, parameters))
        with within_memory(len(rows), self.values_per_row(at)):
            if at is None:
                return self.layout.unflatten(
                    self.decode_flat(rows, drive).reshape(*latent.shape[:-1], self.layout.size)
                )
            probes = self._coordinate_decoder().decode_at(rows, drive, at)
        probes = {name: values[0] if latent.ndim == 1 else values for name, values in probes.items()}
        return probes if self.layout.named else next(iter(probes.values()))

    def decode_flat(self, latent: np.ndarray, drive: np.ndarray) -> np.ndarray:
        """Flat states in the user's units, from rows of latent states and of the standardised drive."""
        flat = np.empty((len(latent), self.layout.size))
        for rows in self.row_blocks(len(latent)):
            if unscaled := self._unscaled_decoder:
                np.matmul(unscaled.coefficients(latent[rows], drive[rows]), unscaled.modes, out=flat[rows])
            else:
                self.scaling.undo(self.decoder.decode(latent[rows], drive[rows]), out=flat[rows])
        return flat

    @cached_property
    def _unscaled_decoder(self) -> CompressedDecoder | None:
        """One that gives the user's units in one pass, with the mean as a mode. Large ones are not copied."""
        if not isinstance(self.decoder, CompressedDecoder) or self.decoder.modes.size > _BLOCK_VALUES:
            return None
        hidden, output = self.decoder.network
        used = output.any(axis=0)
        return CompressedDecoder(
            np.vstack([self.decoder.modes[used] * self.scaling.scale, self.scaling.mean]),
            Network(hidden, np.hstack([output[:, used], np.eye(len(output), 1)])),
        )

    def drive(self, rows: int, inputs: Any, parameters: Any) -> np.ndarray:
        """Checked inputs and parameters side by side, (rows, m + p), in the user's units."""
        if inputs is None and parameters is None and not len(self.dynamics.drive_mean):
            return np.empty((rows, 0))
        inputs = checked_rows(inputs, "inputs", self.layout, rows)
        return np.hstack([inputs, checked_rows(parameters, "parameters", self.layout, rows)])

    def row_blocks(self, count: int, at: Any = None) -> Iterator[slice]:
        """Slices of rows whose full states are small enough to handle at once."""
        step = max(1, _BLOCK_VALUES // self.values_per_row(at))
        return (slice(first, min(first + step, count)) for first in range(0, count, step))

    def encode_run(self, run: Run) -> np.ndarray:
        """The latent states of the rows that have enough past, which are the last ones."""
        encoder, count = self.encoder, len(run.times)
        drive = self.dynamics.standardise(self.drive(count, run.inputs, run.parameters))
        blocks = ((self.scaling.apply(run.flat(rows)), drive[rows]) for rows in self.row_blocks(count))
        if not isinstance(encoder, CompressedEncoder):
            return np.concatenate([encoder.encode(*block) for block in blocks])
        present = np.concatenate([encoder.observe(*block) for block in blocks])
        observations, complete = with_history(run.times, present, encoder.lags)
        return encoder.encode_observation(observations[complete])

    def misfit(self, scaled: np.ndarray, latent: np.ndarray, drive: np.ndarray) -> np.ndarray:
        """How far each scaled snapshot lies from what the model can represent."""
        if not isinstance(self.decoder, CoordinateDecoder):
            return _root_mean_square(self.decoder.decode(latent, drive) - scaled)
        distance = self.decoder.distance(scaled, latent, drive)
        if not isinstance(self.encoder, CompressedEncoder):
            return distance
        # What the encoder's modes span is familiar too, however few of them it keeps.
        spanned = scaled @ self.encoder.modes.T @ self.encoder.modes
        return np.minimum(distance, _root_mean_square(spanned - scaled))

    def _one_run(self, data: Dataset | Run) -> Run:
        data = Dataset.of([data]) if isinstance(data, Run) else data
        if not isinstance(data, Dataset) or len(data) != 1:
            got = f"{len(data)} runs" if isinstance(data, Dataset) else f"a {type(data).__name__}"
            raise DataError(f"Expected a Dataset of one run, got {got}. Pass Dataset(states, times).")
        return Dataset.of(data, self.layout)[0]

    def _checked_latent(self, latent: Any, what: str, ranks: tuple[int, ...]) -> np.ndarray:
        array = finite_numbers(latent, what)
        if array.ndim not in ranks or array.shape[-1] != self.latent_dim:
            shapes = " or ".join([f"({self.latent_dim},)", f"(time, {self.latent_dim})"][: len(ranks)])
            raise DataError(
                f"`{what}` must have shape {shapes}, got {array.shape}. `encode` gives latent states."
            )
        return array

    def _refuse_hidden_state(self) -> None:
        if self.needs_history:
            raise DataError(
                "One snapshot does not determine this system's future, as part of its state is hidden. "
                f"Use `forecast(history, times)` with a Dataset that spans at least {self.history_span:.6g}."
            )

    def _coordinate_decoder(self) -> CoordinateDecoder:
        if not isinstance(self.decoder, CoordinateDecoder):
            raise OptionError(
                "This model decodes only on its training grid, so it cannot serve the positions in `at`. "
                'Index the decoded states, or fit with decoder="coordinate".'
            )
        return self.decoder

    def values_per_row(self, at: Any) -> int:
        return self.layout.size if at is None else max(1, np.size(at) * len(self.layout.fields))


def _root_mean_square(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows) / rows.shape[1])

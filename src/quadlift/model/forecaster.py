"""Encode, advance, decode: all that a model does, apart from what its fit found out about it."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from quadlift.autoencoders.compressed import CompressedDecoder, CompressedEncoder, with_history
from quadlift.autoencoders.convolutional import ConvolutionalDecoder, ConvolutionalEncoder
from quadlift.autoencoders.coordinate import CoordinateDecoder
from quadlift.compression import Scaling
from quadlift.data import Dataset, Layout, Run
from quadlift.dynamics import Dynamics, QuadraticSystem
from quadlift.dynamics.lift import Lift
from quadlift.errors import BlowUpError, DataError, ExtrapolationWarning, OptionError
from quadlift.model.drive import InputsLike, Schedule, checked_rows, checked_values, finite_numbers
from quadlift.model.forecast import Forecast
from quadlift.model.history import state_at
from quadlift.model.ranges import Ranges

Encoder = CompressedEncoder | ConvolutionalEncoder
Decoder = CompressedDecoder | CoordinateDecoder | ConvolutionalDecoder

_BLOCK_VALUES = 2**22


@dataclass(frozen=True, eq=False, repr=False)
class Forecaster:
    """An autoencoder whose latent state obeys a quadratic equation."""

    layout: Layout
    scaling: Scaling
    encoder: Encoder
    decoder: Decoder
    dynamics: Dynamics
    memory: float  # the stretch of a history from which the state is estimated
    ranges: Ranges

    @property
    def latent_dim(self) -> int:
        return len(self.dynamics.weights)

    @property
    def lift(self) -> Lift | None:
        """How z is constructed from its first entries, unless all of it was learned."""
        return self.encoder.lift if isinstance(self.encoder, CompressedEncoder) else None

    @property
    def history_span(self) -> float:
        """How much past the encoder needs beside the present snapshot."""
        return float(self.encoder.lags.max(initial=0)) if isinstance(self.encoder, CompressedEncoder) else 0.0

    @property
    def needs_history(self) -> bool:
        return self.history_span > 0

    def predict(
        self,
        x0: Any,
        times: ArrayLike,
        inputs: InputsLike = None,
        parameters: ArrayLike | None = None,
        *,
        at: ArrayLike | None = None,
        hold: bool | None = None,
    ) -> Forecast:
        """Run freely from the snapshot `x0`, which is the state at `times[0]`.

        `inputs` are samples at `times`, an `Inputs` or a function of time. `hold` overrides whether samples
        are held or splined, and `at` names positions (points, d) to decode in place of the training grid.
        """
        self._refuse_hidden_state()
        flat = self.layout.flatten(x0, "x0")
        if flat.ndim != 1:
            raise DataError(
                f"`x0` must be one snapshot, and it is a stack of shape {flat.shape[:-1]}. Pass one row "
                "of it, or use `forecast` for a history and `predict_many` for several starts."
            )
        vector = checked_values(parameters, "parameters", self.layout.parameter_names, None)
        return _announce(
            self._from_snapshots(flat[None], self._schedule(times, inputs, hold), vector[None], at)[0]
        )

    def predict_many(
        self,
        starts: Any,
        times: ArrayLike,
        inputs: InputsLike = None,
        parameters: ArrayLike | None = None,
        *,
        at: ArrayLike | None = None,
        hold: bool | None = None,
    ) -> list[Forecast]:
        """As `predict`, for a stack of snapshots; `parameters` is one vector, or one for each start."""
        self._refuse_hidden_state()
        flat = self.layout.flatten(starts, "starts")
        if flat.ndim != 2 or not len(flat):
            raise DataError(
                f"`starts` must stack snapshots along one axis, and that has shape {flat.shape[:-1]}."
            )
        vectors = checked_rows(parameters, "parameters", self.layout.parameter_names, len(flat))
        return self._from_snapshots(flat, self._schedule(times, inputs, hold), vectors, at)

    def forecast(
        self,
        history: Dataset,
        times: ArrayLike,
        inputs: InputsLike = None,
        *,
        at: ArrayLike | None = None,
        hold: bool | None = None,
    ) -> Forecast:
        """Estimate the state from a noisy or partial `history`, then run freely over `times`.

        The history is one run, with its own inputs and parameters. `times` may begin within or after it.
        """
        run, schedule = self._one_run(history), self._schedule(times, inputs, hold)
        begin, end = schedule.times[0], run.times[-1]
        start = state_at(self, run, min(begin, end), schedule.hold)
        misfit = self._history_misfit(run, start) if begin >= end else 0.0
        if begin > end:
            start = self._from_latent(start, schedule.bridge_from(run), run.parameters).latent[-1]
        return _announce(replace(self._from_latent(start, schedule, run.parameters, at), start_misfit=misfit))

    def integrate(
        self, z0: ArrayLike, times: ArrayLike, inputs: InputsLike = None, parameters: ArrayLike | None = None
    ) -> Forecast:
        """Run freely from the latent state `z0`."""
        start = self._checked_latent(z0, "z0", ranks=(1,))
        return self._from_latent(start, self._schedule(times, inputs, None), parameters)

    def encode(
        self, states: Any, inputs: ArrayLike | None = None, parameters: ArrayLike | None = None
    ) -> np.ndarray:
        """Latent states (time, r) of snapshots (time, ...), of one snapshot, or of a one-run Dataset.

        A model that needs a history takes only a Dataset, and leaves out the rows that have too little past.
        """
        if isinstance(states, Dataset):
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
        _refuse_past_memory(len(rows), self._values_per_row(at))
        if at is not None:
            probes = self._coordinate_decoder().decode_at(rows, drive, at)
            probes = {name: values[0] if latent.ndim == 1 else values for name, values in probes.items()}
            return probes if self.layout.named else next(iter(probes.values()))
        flat = np.empty((len(rows), self.layout.size))
        for block in self.row_blocks(len(rows)):
            self.scaling.undo(self.decoder.decode(rows[block], drive[block]), out=flat[block])
        return self.layout.unflatten(flat.reshape(*latent.shape[:-1], self.layout.size))

    def operators(self, parameters: ArrayLike | None = None) -> QuadraticSystem:
        """The latent equation at these parameters, in the user's units of time and input."""
        return self.dynamics.system(
            checked_values(parameters, "parameters", self.layout.parameter_names, None)
        )

    def drive(self, rows: int, inputs: Any, parameters: Any) -> np.ndarray:
        """Checked inputs and parameters side by side, (rows, m + p), in the user's units."""
        inputs = checked_rows(inputs, "inputs", self.layout.input_names, rows)
        return np.hstack([inputs, checked_rows(parameters, "parameters", self.layout.parameter_names, rows)])

    def row_blocks(self, count: int, at: Any = None) -> Iterator[slice]:
        """Slices of rows whose full states are small enough to handle at once."""
        step = max(1, _BLOCK_VALUES // self._values_per_row(at))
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
        if isinstance(self.decoder, CoordinateDecoder) and isinstance(self.encoder, CompressedEncoder):
            nearest = (
                scaled @ self.encoder.modes.T @ self.encoder.modes
            )  # decoding would cost more than a probe
        else:
            nearest = self.decoder.decode(latent, drive)
        return np.sqrt(((nearest - scaled) ** 2).mean(axis=1))

    def _history_misfit(self, history: Run, state: np.ndarray) -> float:
        last = history[-1:]
        drive = self.dynamics.standardise(self.drive(1, last.inputs, last.parameters))
        return float(self.misfit(self.scaling.apply(last.flat()), state[None], drive)[0])

    def _from_snapshots(
        self, flat: np.ndarray, schedule: Schedule, parameters: np.ndarray, at: Any
    ) -> list[Forecast]:
        first_inputs = None if schedule.inputs is None else schedule.inputs[0]
        drive = self.dynamics.standardise(self.drive(len(flat), first_inputs, parameters))
        starts, misfits = np.empty((len(flat), self.latent_dim)), np.empty(len(flat))
        for rows in self.row_blocks(len(flat)):
            scaled = self.scaling.apply(flat[rows])
            starts[rows] = self.encoder.encode(scaled, drive[rows])
            misfits[rows] = self.misfit(scaled, starts[rows], drive[rows])
        return self._run_freely(starts, schedule, parameters, at, misfits)

    def _from_latent(
        self, start: np.ndarray, schedule: Schedule, parameters: Any, at: Any = None
    ) -> Forecast:
        vector = checked_values(parameters, "parameters", self.layout.parameter_names, None)
        return self._run_freely(start[None], schedule, vector[None], at, np.zeros(1))[0]

    def _run_freely(
        self, starts: np.ndarray, schedule: Schedule, parameters: np.ndarray, at: Any, misfits: np.ndarray
    ) -> list[Forecast]:
        if at is not None:
            at = finite_numbers(at, "at")
            self._coordinate_decoder()
        _refuse_past_memory(len(starts) * len(schedule.times), self.latent_dim)
        solution, record = schedule.solve(starts, parameters), schedule.input_record()

        def forecast(start: int, latent: np.ndarray) -> Forecast:
            inputs = None if schedule.inputs is None else schedule.inputs[: len(latent)]
            vector = parameters[start] if parameters.size else None
            return Forecast(
                self, schedule.times[: len(latent)], latent, inputs, vector, at, record, misfits[start]
            )

        if solution.failure_time is None:
            return [forecast(start, latent) for start, latent in enumerate(solution.latent)]
        time = schedule.times[0] + solution.failure_time * self.dynamics.time_unit
        subject = "The forecast" if len(starts) == 1 else f"The forecast from start {solution.failed_start}"
        raise BlowUpError(
            f"{subject} blows up at time {self.layout.clock.label(time)}. Start nearer to the training data, "
            'stop earlier, or fit with dynamics="bounded".',
            time,
            forecast(solution.failed_start, solution.latent[0]),
        )

    def _schedule(self, times: Any, inputs: InputsLike, hold: bool | None) -> Schedule:
        return Schedule(
            self.layout, self.dynamics, times, inputs, self.dynamics.hold if hold is None else hold
        )

    def _one_run(self, data: Dataset) -> Run:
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

    def _values_per_row(self, at: Any) -> int:
        return self.layout.size if at is None else max(1, np.size(at) * len(self.layout.fields))


def _announce(forecast: Forecast) -> Forecast:
    if forecast.warnings:
        warnings.warn(" ".join(forecast.warnings), ExtrapolationWarning, stacklevel=3)
    return forecast


def _refuse_past_memory(rows: int, values: int) -> None:
    needed = 8 * rows * values
    if needed < 2**28:
        return
    import psutil

    free = psutil.virtual_memory().available
    if 2 * needed > free:  # putting the values in the user's form may copy them
        raise OptionError(
            f"{rows:,} rows of {values:,} values take {needed / 2**30:.3g} GiB, too much for the "
            f"{free / 2**30:.3g} GiB of free memory. Ask for fewer times, for probes with `at`, or stream "
            "the forecast to a file with quadlift.write."
        )

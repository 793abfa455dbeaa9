"""Encode, advance, decode: all that a model does, apart from what its fit found out about it."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from quadlift.data import Dataset, Run
from quadlift.data.gaps import stretch_until
from quadlift.dynamics import QuadraticSystem, solution
from quadlift.errors import BlowUpError, DataError, ExtrapolationWarning
from quadlift.model.drive import (
    LONGEST_FORECAST,
    Inputs,
    InputsLike,
    Schedule,
    checked_rows,
    checked_step,
    checked_values,
    finite_numbers,
    plain_list,
)
from quadlift.model.forecast import Forecast
from quadlift.model.history import estimate_at
from quadlift.model.memory import within_memory
from quadlift.model.space import LatentSpace

_AGAINST_BLOW_UP = 'Start nearer to the training data, stop earlier, or fit with dynamics="bounded".'


@dataclass(frozen=True, eq=False, repr=False)
class Forecaster(LatentSpace):
    """An autoencoder whose latent state obeys a quadratic equation."""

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

        `inputs` are constants, samples at `times`, an `Inputs` or a function of time. `hold` overrides
        whether samples are held or splined, and `at` names positions (points, d) to decode in place of the
        training grid.
        """
        self._refuse_hidden_state()
        flat = self.layout.flatten(x0, "x0")
        if flat.ndim != 1:
            raise DataError(
                f"`x0` must be one snapshot, and it is a stack of shape {flat.shape[:-1]}. Pass one row "
                "of it, or use `forecast` for a history and `predict_many` for several starts."
            )
        vector = checked_values(parameters, "parameters", self.layout, None)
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
        vectors = checked_rows(parameters, "parameters", self.layout, len(flat))
        forecasts = self._from_snapshots(flat, self._schedule(times, inputs, hold), vectors, at)
        notes = list(self.doubts)
        if strays := [number for number, forecast in enumerate(forecasts) if forecast.excursions]:
            notes += [
                f"{len(strays):,} of {len(forecasts):,} forecasts leave the trained range, "
                f"first that from start {strays[0]}:"
            ]
            notes += forecasts[strays[0]].excursions
        if notes:
            warnings.warn(" ".join(notes), ExtrapolationWarning, stacklevel=2)
        return forecasts

    def forecast(
        self,
        history: Dataset | Run,
        times: ArrayLike,
        inputs: InputsLike = None,
        *,
        at: ArrayLike | None = None,
        hold: bool | None = None,
    ) -> Forecast:
        """Estimate the state from a noisy or partial `history`, then run freely over `times`.

        The history is one run, with its own inputs and parameters. `times` may begin within or after it.
        Of a history with gaps, only the stretch up to or around that beginning is used.
        """
        run, schedule = self._one_run(history), self._schedule(times, inputs, hold)
        begin = schedule.times[0]
        run = stretch_until(run, begin)
        end = run.times[-1]
        start = estimate_at(self, run, min(begin, end), schedule.hold).latent
        misfit = self._history_misfit(run, start) if begin >= end else 0.0
        bridge = None
        if begin > end:
            is_next_sample = begin - end <= 1.5 * np.diff(run.times).max(initial=0)
            bridge = schedule.bridge(end, None if run.inputs is None else run.inputs[-1], is_next_sample)
        return self._onward(start, bridge, schedule, run.parameters, at, misfit)

    def integrate(
        self, z0: ArrayLike, times: ArrayLike, inputs: InputsLike = None, parameters: ArrayLike | None = None
    ) -> Forecast:
        """Run freely from the latent state `z0`."""
        start = self._checked_latent(z0, "z0", ranks=(1,))
        return _announce(self._from_latent(start, self._schedule(times, inputs, None), parameters))

    def step(
        self, z: ArrayLike, dt: float, inputs: ArrayLike | None = None, parameters: ArrayLike | None = None
    ) -> np.ndarray:
        """The latent state `dt` after `z`, with the inputs held, as accurate as a forecast for any `dt`.

        It is meant for control loops, so it spends no time on checking the trained range.
        """
        layout, unit = self.layout, self.dynamics.time_unit
        state = plain_list(z, len(self.dynamics.weights)) or self._checked_latent(z, "z", ranks=(1,))
        drive = self._standard_drive(inputs, parameters)
        if not (isinstance(dt, float) and 0 <= dt <= LONGEST_FORECAST * unit):
            dt = checked_step(dt, layout, self.dynamics)
        moved = np.array(state, float)
        failure_time = solution.step(self.terms, moved, dt / unit, drive)
        if self.doubts:
            warnings.warn(" ".join(self.doubts), ExtrapolationWarning, stacklevel=2)
        if failure_time is not None:
            time = failure_time * unit
            raise BlowUpError(f"The state blows up {time:.6g} into the step. {_AGAINST_BLOW_UP}", time)
        return moved

    def operators(self, parameters: ArrayLike | None = None) -> QuadraticSystem:
        """The latent equation at these parameters, in the user's units of time and input."""
        return self.dynamics.system(checked_values(parameters, "parameters", self.layout, None))

    def _standard_drive(self, inputs: Any, parameters: Any) -> np.ndarray:
        """The drive at one moment, checked and standardised; for plain numbers, in a microsecond."""
        held = plain_list(inputs, len(self.layout.input_names))
        fixed = plain_list(parameters, len(self.layout.parameter_names))
        drive = (
            self.drive(1, inputs, parameters)[0].tolist() if held is None or fixed is None else held + fixed
        )
        means, scales = self._drive_units
        return np.array(
            [(value - mean) / scale for value, mean, scale in zip(drive, means, scales, strict=True)]
        )

    @cached_property
    def _drive_units(self) -> tuple[list[float], list[float]]:
        return self.dynamics.drive_mean.tolist(), self.dynamics.drive_scale.tolist()

    def _onward(
        self,
        start: np.ndarray,
        bridge: Schedule | None,
        schedule: Schedule,
        parameters: Any,
        at: Any = None,
        misfit: float = 0.0,
    ) -> Forecast:
        """The announced forecast from an estimate, which first crosses the `bridge` if it lies earlier."""
        crossed = None if bridge is None else self._from_latent(start, bridge, parameters)
        onward = self._from_latent(crossed.latent[-1] if crossed else start, schedule, parameters, at)
        return _announce(replace(onward, start_misfit=misfit, bridge=crossed), 4)

    def _history_misfit(self, history: Run, state: np.ndarray) -> float:
        last = history[-1:]
        drive = self.dynamics.standardise(self.drive(1, last.inputs, last.parameters))
        return float(self.misfit(self.scaling.apply(last.flat()), state[None], drive)[0])

    def _from_snapshots(
        self, flat: np.ndarray, schedule: Schedule, parameters: np.ndarray, at: Any
    ) -> list[Forecast]:
        first_inputs = None if schedule.inputs is None else schedule.inputs[0]
        drive = self.drive(len(flat), first_inputs, parameters if parameters.size else None)
        drive = self.dynamics.standardise(drive)
        starts, misfits = np.empty((len(flat), self.latent_dim)), np.empty(len(flat))
        for rows in self.row_blocks(len(flat)):
            scaled = self.scaling.apply(flat[rows])
            starts[rows] = self.encoder.encode(scaled, drive[rows])
            misfits[rows] = self.misfit(scaled, starts[rows], drive[rows])
        forecasts = self._run_freely(starts, schedule, parameters, at, misfits)
        if self.totals is None:
            return forecasts
        totals = (self.totals @ self.scaling.apply(snapshot) for snapshot in flat)
        return [replace(one, start_totals=own) for one, own in zip(forecasts, totals, strict=True)]

    def _from_latent(
        self, start: np.ndarray, schedule: Schedule, parameters: Any, at: Any = None
    ) -> Forecast:
        vector = checked_values(parameters, "parameters", self.layout, None)
        return self._run_freely(start[None], schedule, vector[None], at, np.zeros(1))[0]

    def _run_freely(
        self, starts: np.ndarray, schedule: Schedule, parameters: np.ndarray, at: Any, misfits: np.ndarray
    ) -> list[Forecast]:
        if at is not None:
            at = finite_numbers(at, "at")
            self._coordinate_decoder()
        noted: list[tuple[np.ndarray, np.ndarray]] = []

        def watch(times: np.ndarray, inputs: np.ndarray) -> None:
            rows = self.ranges.telling_rows(inputs)
            noted.append((times[rows], inputs[rows]))

        with within_memory(len(starts) * len(schedule.times), self.latent_dim):
            solved = schedule.solve(starts, parameters, watch)
        record = Inputs(*map(np.concatenate, zip(*noted, strict=True))) if noted else None

        def forecast(start: int, latent: np.ndarray) -> Forecast:
            inputs = None if schedule.inputs is None else schedule.inputs[: len(latent)]
            vector = parameters[start] if parameters.size else None
            return Forecast(
                self, schedule.times[: len(latent)], latent, inputs, vector, at, record, misfits[start]
            )

        if solved.failure_time is None:
            return [forecast(start, latent) for start, latent in enumerate(solved.latent)]
        time = schedule.times[0] + solved.failure_time * self.dynamics.time_unit
        subject = "The forecast" if len(starts) == 1 else f"The forecast from start {solved.failed_start}"
        raise BlowUpError(
            f"{subject} blows up at time {self.layout.clock.label(time)}. {_AGAINST_BLOW_UP}",
            time,
            forecast(solved.failed_start, solved.latent[0]),
        )

    def _schedule(self, times: Any, inputs: InputsLike, hold: bool | None) -> Schedule:
        return Schedule(
            self.layout, self.dynamics, times, inputs, self.dynamics.hold if hold is None else hold
        )


def _announce(forecast: Forecast, stacklevel: int = 3) -> Forecast:
    if forecast.warnings:
        warnings.warn(" ".join(forecast.warnings), ExtrapolationWarning, stacklevel=stacklevel)
    return forecast

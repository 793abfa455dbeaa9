"""Track a model's state from readings as they come."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from quadlift.data import Dataset, Layout, Run
from quadlift.data.alignment import namesakes
from quadlift.data.arrays import numeric
from quadlift.data.columns import column_names
from quadlift.data.gaps import stretch_until
from quadlift.dynamics.signal import DEGREE, NO_INPUTS, Signal
from quadlift.errors import BlowUpError, DataError, OptionError
from quadlift.model.drive import InputsLike, checked_step, checked_values, finite_numbers
from quadlift.model.estimator import Estimator
from quadlift.model.forecast import Forecast
from quadlift.model.forecaster import Forecaster
from quadlift.model.history import estimate_at
from quadlift.model.levels import noise_of, training_states, variances_of
from quadlift.model.noise import LEAST_VARIANCE
from quadlift.model.readings import Readings
from quadlift.model.summary import Summary

_FIRST_GUESSES = 200  # training states, of which the first reading picks one
_MOST_GUESSED_VALUES = 2**24
_LONG_STEP = 100.0  # time units; shorter steps need no check


@dataclass(frozen=True, eq=False)
class Estimate:
    """The state at `time`, given the readings until then."""

    time: float
    _model: Forecaster = field(repr=False)
    _point: np.ndarray = field(repr=False)
    _base_covariance: np.ndarray = field(repr=False)

    @property
    def latent(self) -> np.ndarray:
        return self._point[1 : 1 + self._model.latent_dim, 0].copy()

    @property
    def covariance(self) -> np.ndarray:
        """Of `latent`. Under a lift, it is flat along the manifold."""
        tangents = self._point[1 : 1 + self._model.latent_dim, 1:]
        return tangents @ self._base_covariance @ tangents.T

    @cached_property
    def states(self) -> Any:
        """The whole snapshot, in the form and units of the training data."""
        latent, drive = np.hsplit(self._point[None, 1:, 0], [self._model.latent_dim])
        return self._model.layout.unflatten(self._model.decode_flat(latent, drive)[0])


class Filter:
    """Made by `Model.filter`. `estimate` is the latest one, or None before any reading."""

    def __init__(
        self,
        model: Forecaster,
        summary: Summary,
        history: Dataset | Run | None,
        sensors: ArrayLike | None,
        noise: ArrayLike | None,
        parameters: ArrayLike | None,
        hold: bool | None,
    ) -> None:
        layout, run = model.layout, None if history is None else model._one_run(history)
        self._model, self._summary, self._noise = model, summary, noise_of(model, summary)
        self._hold, self._m = model.dynamics.hold if hold is None else hold, len(layout.input_names)
        if parameters is None and run is not None:
            parameters = run.parameters
        self._parameters = checked_values(parameters, "parameters", layout, None).tolist()
        self._sensors = None if sensors is None else _checked_sensors(sensors, layout)
        self._readings = Readings(model, self._sensors)
        self._estimator: Estimator | None = None
        self.estimate: Estimate | None = None
        if run is not None:
            run = stretch_until(run, run.times[-1])
            start = estimate_at(model, run, run.times[-1], self._hold)
            if start.variances is not None:
                self._noise = self._noise._replace(readings=start.variances)
            covariance = start.covariance
            if covariance is None:
                covariance = min(summary.training_error**2 + LEAST_VARIANCE, 1) * self._noise.spread
            self._estimator = Estimator(model, self._noise, start.latent[: model.base_dim], covariance)
            drive = model._standard_drive(None if run.inputs is None else run.inputs[-1], self._parameters)
            self._note(self._estimator, float(run.times[-1]), drive)
        self._given = None if noise is None else _checked_noise(self._by_name(noise), self._readings.scale)
        self._variances = self._variances_of(self._readings)

    def update(self, t: Any, observed: Any, inputs: ArrayLike | None = None) -> Estimate:
        """Move on to time `t`, and take in the readings and the inputs at that time.

        `observed` is a snapshot, or the values at the sensors, with NaN for any that is missing. To give a
        new input without a reading, update again at the same time with None.
        """
        time, drive = self._checked_time(t), self._model._standard_drive(inputs, self._parameters)
        values, readings, variances = self._checked_values(observed), self._readings, self._variances
        if readings.modes is not None and (self._is_uneven or np.isnan(values).any()):
            readings, variances = self._cells
        scaled = None if np.isnan(values).all() else readings.of(values)
        estimator = self._estimator
        if estimator is None:
            estimator = self._first_guess(readings, values, variances, drive)
        elif self.estimate is not None and time > self.estimate.time:
            self._advance(estimator, time - self.estimate.time, drive)
        if scaled is not None:
            estimator.correct(
                readings, scaled, variances, drive, self._given is None and readings is self._readings
            )
            self._estimator = estimator
        return self._note(estimator, time, drive)

    def predict(self, times: ArrayLike, inputs: InputsLike = None) -> Forecast:
        """A free run from the current estimate, over `times` from its time on. The filter stays as it is.

        Up to a later `times[0]`, the inputs go from the last ones given to the first of `inputs`.
        """
        if self._estimator is None or self.estimate is None:
            raise DataError(
                "The filter has no estimate yet. Call `update` with a reading, or give it a history."
            )
        model, now = self._model, self.estimate.time
        schedule = model._schedule(times, inputs, self._hold)
        self._checked_time(float(schedule.times[0]))
        inputs_now = (self._drive * model.dynamics.drive_scale + model.dynamics.drive_mean)[: self._m]
        bridge = schedule.bridge(now, inputs_now, True) if schedule.times[0] > now else None
        return model._onward(self.estimate.latent, bridge, schedule, self._parameters)

    def _advance(self, estimator: Estimator, step: float, drive: np.ndarray) -> None:
        model, m, inputs, constants = self._model, self._m, NO_INPUTS, self._drive
        span = step / model.dynamics.time_unit
        if span > _LONG_STEP:
            checked_step(step, model.layout, model.dynamics)
        if m and not self._hold:
            pieces = np.zeros((1, DEGREE + 1, m))
            pieces[0, 0], pieces[0, 1] = constants[:m], (drive - constants)[:m] / span
            inputs, constants = Signal(NO_INPUTS.breaks, pieces), constants[m:]
        if estimator.advance(0.0, span, inputs, constants, self._drive) is None:
            self._estimator = self.estimate = None
            raise BlowUpError(
                "The estimate blows up before this reading, so the filter starts afresh at the next update. "
                'Check the inputs, update more often, or fit with dynamics="bounded".'
            )

    def _note(self, estimator: Estimator, time: float, drive: np.ndarray) -> Estimate:
        point = estimator.chart.point(estimator.base, drive)
        self._drive, self.estimate = drive, Estimate(time, self._model, point, estimator.covariance.copy())
        return self.estimate

    def _first_guess(
        self, readings: Readings, values: np.ndarray, variances: np.ndarray, drive: np.ndarray
    ) -> Estimator:
        """The encoding of a whole snapshot, or else the training state that best matches the readings."""
        model, n = self._model, self._model.base_dim
        if self._sensors is None and not model.needs_history and not np.isnan(values).any():
            base = model.encoder.encode(model.scaling.apply(values[None]), drive[None])[0, :n]
            return Estimator(model, self._noise, base, self._noise.spread)
        states = training_states(
            self._summary, min(_FIRST_GUESSES, 1 + _MOST_GUESSED_VALUES // len(readings))
        )
        estimator = Estimator(
            model, self._noise, states[0, :n], self._noise.spread, self._sensors is not None
        )
        scaled = readings.of(values)
        # The prior settles what the readings leave open.
        costs = [
            np.nansum((readings.expected(estimator.chart.point(base, drive))[:, 0] - scaled) ** 2 / variances)
            for base in states[:, :n].copy()
        ] + ((states - states.mean(axis=0))[:, :n] ** 2 / self._noise.spread.diagonal()).sum(axis=1)
        estimator.base = states[np.argmin(costs), :n].copy()
        return estimator

    @cached_property
    def _is_uneven(self) -> bool:
        """Whether the given noise differs between cells, so that POD coefficients do not sum them up."""
        return self._given is not None and bool(np.ptp(self._given) > 0)

    @cached_property
    def _cells(self) -> tuple[Readings, np.ndarray]:
        readings = Readings(self._model, np.arange(self._model.layout.size))
        return readings, self._variances_of(readings)

    def _variances_of(self, readings: Readings) -> np.ndarray:
        if self._given is None:
            return variances_of(self._model, self._noise, readings)
        return self._given if readings.modes is None else np.full(len(readings), self._given.mean())

    def _checked_time(self, t: Any) -> float:
        clock = self._model.layout.clock
        if not (isinstance(t, float) and math.isfinite(t)):
            numbers = clock.numbers([t])
            if numbers.shape != (1,) or not np.isfinite(numbers[0]):
                raise DataError(f"`t` must be one finite time; got {t}.")
            t = float(numbers[0])
        if self.estimate is not None and t < self.estimate.time:
            raise DataError(
                f"The filter is at time {clock.label(self.estimate.time)}, and cannot go back to "
                f"{clock.label(t)}. Keep to the order of time, or make a new filter."
            )
        return t

    def _checked_values(self, observed: Any) -> np.ndarray:
        layout, count = self._model.layout, len(self._readings.mean)
        if observed is None:
            return np.full(count, np.nan)
        if type(observed) is np.ndarray and observed.shape == (count,) and observed.dtype == float:
            values = observed
        elif self._sensors is None and (count > 1 or layout.named or np.ndim(observed)):
            values = layout.flatten(observed, "observed", gaps=True)
        else:
            values = np.atleast_1d(numeric(self._by_name(observed), "`observed`"))
        values = values[0] if values.shape == (1, count) else values  # a table of one row
        if values.shape != (count,) or values.dtype.kind == "c" or np.isinf(values).any():
            raise DataError(
                f"`observed` must be {count} real, finite values at one time, and has shape {values.shape}. "
                "Put NaN in place of a reading that is missing."
            )
        return values

    def _by_name(self, values: Any) -> Any:
        """Values that carry names, or a mapping from the sensors' indices, in the order of the readings."""
        if not column_names(values):
            return values
        layout = self._model.layout
        entries = range(layout.size) if self._sensors is None else self._sensors.tolist()
        if isinstance(values, Mapping) and all(entry in values for entry in entries):
            return [values[entry] for entry in entries]
        return layout.columns(values, tuple(layout.entry_names[entry] for entry in entries), "sensors")


def _checked_sensors(sensors: ArrayLike, layout: Layout) -> np.ndarray:
    entries, size = np.atleast_1d(sensors), layout.size
    if entries.ndim == 1 and all(isinstance(entry, str) for entry in entries):
        given, names = list(map(str, entries)), layout.entry_names
        layout.check_units(names, given)
        own = dict(namesakes(list(dict.fromkeys(given)), names))
        entries = np.array([names.index(own[name]) if name in own else -1 for name in given])
    if entries.ndim > 1 or entries.dtype.kind not in "iu" or not ((entries >= 0) & (entries < size)).all():
        raise OptionError(
            f"`sensors` must list indices into a flat snapshot, from 0 to {size - 1}, as `place_sensors` "
            f"gives them, or names such as {layout.entry_names[0]!r}. Got {sensors!r:.80}."
        )
    return entries


def _checked_noise(noise: ArrayLike, scale: np.ndarray) -> np.ndarray:
    """As the variance of each scaled reading."""
    deviations = finite_numbers(noise, "noise")
    if deviations.shape not in ((), scale.shape, (1, *scale.shape)) or (deviations < 0).any():
        raise OptionError(
            f"`noise` must be one standard deviation, or one for each of the {len(scale)} readings, and not "
            f"negative. Got {noise!r:.80}."
        )
    return (deviations.ravel() / scale) ** 2 + LEAST_VARIANCE

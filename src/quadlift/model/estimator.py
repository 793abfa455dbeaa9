"""The extended Kalman filter of a model's base states, which keeps z on the manifold of a lift."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from quadlift.data import Run
from quadlift.dynamics import kalman, solution
from quadlift.dynamics.signal import NO_INPUTS, Signal, interpolate
from quadlift.model.noise import LEAST_VARIANCE, USUAL_NOISE, NoiseModel
from quadlift.model.readings import Chart, Readings
from quadlift.model.space import LatentSpace

# Surprise is the mean squared innovation, in units of its variance.
_GLITCH = 50.0  # times the usual surprise: seven standard deviations
_OWN_ERRORS = 2.0  # times the error of a free run, which a glitch must exceed too
_LONGEST_GLITCH = 2  # readings; what lasts longer is real
_LOST = 4.0  # a lasting surprise that neither chance nor slightly wrong noise levels explain
_RECENT = 10  # readings that make up the usual surprise
_REMEMBERED = 50.0  # and the noise that is found in them
_MOST_LINEARISATIONS = 6
_LEG = 0.5  # time units over which the Jacobian changes little
_MOST_LEGS = 50


class _Correction(NamedTuple):
    origin: np.ndarray  # the state at which the readings are linearised, as `expected`
    expected: np.ndarray
    move: np.ndarray
    covariance: np.ndarray
    surprise: float


class Estimator:
    """The mean and covariance of the base states. Time and the drive are in the model's units."""

    def __init__(
        self,
        model: LatentSpace,
        noise: NoiseModel,
        base: np.ndarray,
        covariance: np.ndarray,
        is_wary: bool = False,
    ) -> None:
        """One that `is_wary` takes the first readings for noisy, until it has seen enough to tell."""
        self.chart, self._terms, self._noise = Chart(model), model.terms, noise
        self.base, self.covariance = np.array(base, float), np.array(covariance, float, order="C")
        self._stop, self._widest = 1 + model.latent_dim, float(noise.spread.trace())
        self._usual, self._skipped, self._span = 1.0, 0, 0.0
        self._recent: np.ndarray | None = None  # for `watch_noise`, once there is cause to watch
        self._wary = _RECENT * is_wary

    def advance(
        self, begin: float, end: float, inputs: Signal, constants: np.ndarray, drive: np.ndarray
    ) -> np.ndarray | None:
        """Move on, where the drive is `inputs`, then `constants`. Returns the transition, unless it blows up.

        The covariance needs less care, and moves as under the one value `drive`.
        """
        legs, whole = min(math.ceil((end - begin) / _LEG), _MOST_LEGS) or 1, None
        span, self._span = (end - begin) / legs, end - begin
        for leg in range(legs):
            now, before = begin + leg * span, self.chart.point(self.base, drive)
            latent = before[1 : self._stop, 0].copy()
            if solution.step(self._terms, latent, span, constants, inputs, now) is not None:
                return None
            self.base, moving = latent[: len(self.base)], np.empty(self.covariance.shape)
            kalman.transition(*self._terms, before, self.chart.point(self.base, drive), span, moving)
            kalman.spread(self.covariance, moving, self._noise.process, span)
            whole = moving if whole is None else moving @ whole
        return whole

    def correct(
        self,
        readings: Readings,
        observed: np.ndarray,
        variances: np.ndarray,
        drive: np.ndarray,
        learns: bool = False,
    ) -> bool:
        """Take in one row of readings, unless it is a glitch. Returns whether it did.

        If it `learns`, it looks out for readings that are noisier than `variances`.
        """
        if learns and self._wary:
            variances, self._wary = np.maximum(variances, USUAL_NOISE**2), self._wary - 1
        if learns and self._recent is not None:
            variances = np.maximum(variances, self._recent[-1])
        found = self._corrected(readings, observed, variances, drive)
        surprise = found.surprise
        is_sudden = not surprise < _GLITCH * max(self._usual, 1)
        if is_sudden:
            misses = observed - readings.expected(self.chart.point(self.base, drive))[:, 0]
            square = np.nansum(misses**2) / len(readings.mean)
            is_sudden = square > (_OWN_ERRORS * self._noise.error) ** 2
        if not math.isfinite(surprise) or (is_sudden and self._skipped < _LONGEST_GLITCH):
            self._skipped += 1
            return False
        self._usual = surprise if is_sudden else self._usual + (surprise - self._usual) / _RECENT
        self._skipped = 0
        if self._usual > _LOST and surprise > _LOST:  # the estimate is surer than it has reason to be
            share = self.covariance.trace() / self._widest + LEAST_VARIANCE
            self.covariance *= max(1, min(surprise, 1 / share))
            if is_sudden:  # a jump, in any direction
                self.covariance += min(square, 1) * self._noise.spread
            found = self._corrected(readings, observed, variances, drive)
        if learns and (is_sudden or (self._recent is None and (self._wary or self._usual > _LOST))):
            self._recent = np.zeros((4, len(observed)))  # afresh, as a jump is not noise
        if learns and self._recent is not None:
            moves = self.base - found.origin, found.move
            allowed = _LOST * self._span * self._noise.process
            kalman.watch_noise(found.expected, observed, *moves, allowed, self._recent, _REMEMBERED)
        self.base, self.covariance = found.origin + found.move, found.covariance
        return True

    def follow(
        self,
        times: np.ndarray,
        inputs: Signal,
        drive: np.ndarray,
        readings: Readings,
        observed: np.ndarray,
        variances: np.ndarray,
    ) -> Iterator[tuple[np.ndarray, np.ndarray, bool]]:
        """For each row until a blow-up: the transition, the prediction and whether the row counted."""
        inputs, constants = inputs.for_kernels(), drive[0, inputs.pieces.shape[2] :].copy()
        for row, time in enumerate(times):
            last = max(row - 1, 0)
            moving = self.advance(times[last], time, inputs, constants, drive[last].copy())
            if moving is None:
                return
            yield moving, self.base, self.correct(readings, observed[row], variances, drive[row].copy())

    def _corrected(
        self, readings: Readings, observed: np.ndarray, variances: np.ndarray, drive: np.ndarray
    ) -> _Correction:
        """Linearises again while the error of that, about the square of the move, exceeds the noise."""
        origin, gains = self.base, np.empty((len(observed), len(self.base) + 2))
        for left in reversed(range(_MOST_LINEARISATIONS)):
            move, covariance = self.base - origin, self.covariance.copy()
            expected = readings.expected(self.chart.point(origin, drive))
            surprise = kalman.correct(move, covariance, expected, observed, variances, gains)
            if not left or (move.dot(move) / self._widest) ** 2 < variances[0]:
                break
            origin = origin + move
        return _Correction(origin, expected, move, covariance, surprise)


def standardised(model: LatentSpace, run: Run, hold: bool) -> tuple[np.ndarray, Signal, np.ndarray]:
    """A run's elapsed times, inputs and drive, in the model's units."""
    times, m = (run.times - run.times[0]) / model.dynamics.time_unit, len(model.layout.input_names)
    drive = model.dynamics.standardise(model.drive(len(run), run.inputs, run.parameters))
    return times, interpolate(times, drive[:, :m], hold) if m else NO_INPUTS, drive

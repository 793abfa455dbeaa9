"""Find the parameters that explain measured runs, by least squares on free runs with exact sensitivities."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from quadlift.data import Dataset, Run, split_at_gaps
from quadlift.dynamics.polynomial import with_tangent
from quadlift.dynamics.solution import solve
from quadlift.errors import DataError, ExtrapolationWarning, FitError, OptionError
from quadlift.model import Model
from quadlift.model.drive import checked_times
from quadlift.model.estimator import standardised
from quadlift.model.glitches import glitches_in
from quadlift.model.readings import Chart, Readings
from quadlift.model.summary import percent

_MOST_ROWS, _MOST_VALUES = 4000, 2**22  # that are compared, over all runs
_FIRST_SPAN, _GROWTH = 6.0, 4.0  # about an oscillation: too short to be a whole one out of phase
_GUESSES = 4
_MOST_EVALUATIONS = 40
_TANGENT = 1e-2  # small, so that its growth does not pass for a blow-up
_ESCAPED = 1e3  # the miss after a blow-up
_UNEVEN = 100.0  # the most by which one channel outweighs the mean
_UNEXPLAINED = 3.0  # times the error that the model and the noise account for


@dataclass(frozen=True, eq=False)
class Calibration:
    """`error` is that of the free runs at these parameters, over the fluctuation of the training data."""

    names: tuple[str, ...]
    parameters: np.ndarray
    covariance: np.ndarray
    error: float
    warnings: tuple[str, ...]

    @property
    def deviations(self) -> np.ndarray:
        return np.sqrt(self.covariance.diagonal())

    def to_dict(self) -> dict[str, Any]:
        return {
            "parameters": dict(zip(self.names, self.parameters.tolist(), strict=True)),
            "deviations": dict(zip(self.names, self.deviations.tolist(), strict=True)),
            "error": self.error,
            "warnings": list(self.warnings),
        }

    def __str__(self) -> str:
        found = zip(self.names, self.parameters, self.deviations, strict=True)
        lines = [f"{name} = {value:.6g} ± {deviation:.2g}" for name, value, deviation in found]
        return "\n".join([*lines, f"With these, the model is {percent(self.error)} off the data."])


def calibrate(model: Model, data: Dataset) -> Calibration:
    """The parameters that explain `data`: one run, or several that share them. Any that it holds are ignored.

    Each run's start is estimated too. The deviations allow for noise and for the model's held-out error.
    """
    layout, dynamics, m = model.layout, model.dynamics, len(model.layout.input_names)
    if not layout.parameter_names:
        raise OptionError("The model has no parameters to calibrate. Fit it to runs with `parameters`.")
    if not isinstance(data, Dataset):
        raise DataError(f"Expected a Dataset, got a {type(data).__name__}. Pass Dataset(states, times).")
    data = Dataset.of(data, replace(layout, parameter_names=data.layout.parameter_names))
    runs, readings = split_at_gaps(data, model.history_span)[0], Readings(model)
    rows = max(min(_MOST_ROWS, _MOST_VALUES // len(readings)) // len(runs), 8)
    problem = _Problem(model, [_Shot(model, readings, run, rows) for run in runs])
    unknowns = problem.solve()
    misses, slopes = problem.at(unknowns)
    if not abs(misses).max() < _ESCAPED:
        raise FitError(
            "The model blows up along this data at all parameters tried. Check its units and inputs."
        )

    count, mean, scale = len(layout.parameter_names), dynamics.drive_mean[m:], dynamics.drive_scale[m:]
    # The model's own error does not average out, and may look just like a change of parameters.
    bias = min(model.summary.model_error, 1) ** 2 * layout.size * len(misses) * _inverse_gram(slopes)[0]
    scatter = _covariance(misses * problem.emphasis, slopes * problem.emphasis[:, None])
    covariance = (scatter + bias)[:count, :count]
    found, error = (
        mean + scale * unknowns[:count],
        float(np.sqrt((misses**2).sum(axis=1).mean() / layout.size)),
    )
    notes = [*model.doubts]
    for name, value, variance, (low, high) in zip(
        layout.parameter_names, found, covariance.diagonal() * scale**2, model.ranges.drive.T[m:], strict=True
    ):
        if np.sqrt(variance) > (high - low) / 2:
            notes.append(f"The data does not determine {name}, or training never varied it.")
        elif not low - np.sqrt(variance) <= value <= high + np.sqrt(variance):
            notes.append(
                f"Parameter {name} is {value:.6g}, outside the trained range {low:.6g} to {high:.6g}."
            )
    noise = np.sqrt((np.diff(misses, axis=0) ** 2).sum(axis=1).mean() / 2 / layout.size)
    if error > _UNEXPLAINED * max(np.hypot(model.summary.error, noise), 1e-3):
        notes.append(f"No parameters explain the data: the best are {percent(error)} off.")
    if notes:
        warnings.warn(" ".join(notes), ExtrapolationWarning, stacklevel=2)
    return Calibration(
        layout.parameter_names, found, covariance * np.outer(scale, scale), error, tuple(notes)
    )


class _Shot:
    """One run, from its first row that can be encoded."""

    def __init__(self, model: Model, readings: Readings, run: Run, most_rows: int) -> None:
        self._model, self._readings, self._chart = model, readings, Chart(model)
        self._m = len(model.layout.input_names)
        checked_times(run.times, model.layout, model.dynamics)
        lead = run.times.searchsorted(run.times[0] + model.history_span * (1 - 1e-6))
        if len(run) < lead + 3:
            raise DataError(
                f"Calibration needs 3 snapshots after the first {model.history_span:.6g} of a run, and "
                f"run {run.number} has {max(len(run) - lead, 0)}. Give a longer run."
            )
        run = replace(run, parameters=model.dynamics.drive_mean[self._m :])
        self._opening, run = run[: lead + 1], run[lead:]
        times, self._inputs, drive = standardised(model, run, model.dynamics.hold)
        rows = np.linspace(0, len(run) - 1, min(len(run), most_rows)).round().astype(int)
        measured = readings.along(run[rows])
        sound = ~glitches_in(measured)
        self.times, self._drive, self._measured = times[rows][sound], drive[rows][sound], measured[sound]

    def first_guess(self, parameters: np.ndarray) -> np.ndarray:
        model = self._model
        given = model.dynamics.drive_mean[self._m :] + model.dynamics.drive_scale[self._m :] * parameters
        return model.encode_run(replace(self._opening, parameters=given))[-1, : model.base_dim]

    def at(
        self, tangent_law: np.ndarray, parameters: np.ndarray, base: np.ndarray, span: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The misses (rows, readings) within `span`, and their derivatives by (parameters, base)."""
        r, n, p = self._model.latent_dim, len(base), len(parameters)
        times = self.times[: max(self.times.searchsorted(span, "right"), min(len(self.times), 2 * (n + p)))]
        drive = np.hstack([self._drive[: len(times), : self._m], np.tile(parameters, (len(times), 1))])
        start = self._chart.point(base.copy(), drive[0], by_drive=True)[1 : 1 + r]
        tangents = np.hstack([start[:, -p:], start[:, 1 : 1 + n]]).T
        starts = np.hstack([np.tile(start[:, 0], (p + n, 1)), _TANGENT * tangents])
        constants = np.hstack([np.tile(parameters, (p + n, 1)), _TANGENT * np.eye(p + n, p)])
        solved = solve(tangent_law, starts, times, self._inputs, constants)
        measured = self._measured[: len(times)]
        if solved.failure_time is not None:
            return np.full(measured.shape, _ESCAPED), np.zeros((*measured.shape, p + n))
        points = np.zeros((len(times), 1 + r + drive.shape[1], 1 + p + n))
        points[:, :, 0] = np.hstack([np.ones((len(times), 1)), solved.latent[0, :, :r], drive])
        points[:, 1 : 1 + r, 1:] = solved.latent[:, :, r:].transpose(1, 2, 0) / _TANGENT
        points[:, -p:, 1 : 1 + p] = np.eye(p)
        expected = np.array([self._readings.expected(point) for point in points])
        return expected[:, :, 0] - measured, expected[:, :, 1:]


class _Problem:
    """The unknowns are the standardised parameters, then each run's base state."""

    def __init__(self, model: Model, shots: list[_Shot]) -> None:
        self._model, self._shots, self._count = model, shots, len(model.layout.parameter_names)
        self._law = with_tangent(model.dynamics.weights, self._count)
        self.emphasis = np.ones(len(Readings(model)))

    def at(self, unknowns: np.ndarray, span: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
        p, n, misses, slopes = self._count, self._model.base_dim, [], []
        for number, shot in enumerate(self._shots):
            own = np.r_[:p, p + number * n : p + (number + 1) * n]
            miss, slope = shot.at(self._law, unknowns[:p], unknowns[own[p:]], span)
            misses.append(miss)
            slopes.append(np.zeros((*miss.shape, len(unknowns))))
            slopes[-1][:, :, own] = slope
        return np.concatenate(misses), np.concatenate(slopes)

    def solve(self) -> np.ndarray:
        """From several training runs' parameters, over ever longer spans; then with noisy channels muted."""
        model, longest = self._model, max(shot.times[-1] for shot in self._shots)
        known = np.unique([path.parameters for path in model.summary.paths], axis=0)
        known = known[np.unique(np.linspace(0, len(known) - 1, _GUESSES).astype(int))]
        known = (known - model.dynamics.drive_mean[-self._count :]) / model.dynamics.drive_scale[
            -self._count :
        ]
        spans = [*_FIRST_SPAN * _GROWTH ** np.arange(np.log(longest / _FIRST_SPAN) / np.log(_GROWTH)), np.inf]
        rivals = [
            np.concatenate([guess, *(shot.first_guess(guess) for shot in self._shots)]) for guess in known
        ]
        for span in spans:
            costs, rivals = map(list, zip(*(self._descend(rival, span) for rival in rivals), strict=True))
            distinct = np.unique(np.round(np.array(rivals)[:, : self._count], 2), axis=0, return_index=True)[
                1
            ]
            rivals = [rivals[i] for i in sorted(distinct, key=costs.__getitem__)]
        if Readings(model).modes is not None:
            return rivals[0]
        variances = (self.at(rivals[0])[0] ** 2).mean(axis=0) + 1e-300
        self.emphasis = np.sqrt(np.minimum(variances.mean() / variances, _UNEVEN**2))
        return self._descend(rivals[0], np.inf)[1]

    def _descend(self, unknowns: np.ndarray, span: float) -> tuple[float, np.ndarray]:
        from scipy.optimize import least_squares

        slopes = np.empty(0)

        def residuals(trial: np.ndarray) -> np.ndarray:
            nonlocal slopes
            root = _root(np.dstack(self.at(trial, span)) * self.emphasis[:, None])
            slopes = root[:, 1:]
            return root[:, 0]

        # The solver asks for derivatives only at the point that it has just tried.
        found = least_squares(
            residuals,
            unknowns,
            lambda _: slopes,
            ftol=1e-6,
            gtol=1e-14,
            max_nfev=_MOST_EVALUATIONS,
        )
        return found.cost, found.x


def _root(columns: np.ndarray) -> np.ndarray:
    """A square matrix whose columns have the same inner products, and so pose the same least squares."""
    tall = columns.reshape(-1, columns.shape[-1])
    gram = tall.T @ tall
    norms = np.sqrt(gram.diagonal()) + 1e-150
    values, vectors = np.linalg.eigh(gram / norms / norms[:, None])
    return np.sqrt(values.clip(0))[:, None] * vectors.T * norms


def _covariance(misses: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The sandwich estimate, in which a reading's rows count for as many as are independent."""
    rows, _, count = slopes.shape
    squares = (misses**2).sum(axis=0) + 1e-300
    correlation = np.clip((misses[1:] * misses[:-1]).sum(axis=0) / squares, 0, 1 - 1e-12)
    shared = np.minimum((1 + correlation) / (1 - correlation), rows)
    variances = shared * squares / max(rows - count / misses.shape[1], 1)
    inverse, blind = _inverse_gram(slopes)
    meat = (slopes * variances[:, None]).reshape(-1, count).T @ slopes.reshape(-1, count)
    return inverse @ meat @ inverse + _ESCAPED**2 * blind @ blind.T


def _inverse_gram(slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pseudo-inverse of JᵀJ, and the directions that change no reading."""
    design = slopes.reshape(-1, slopes.shape[2])
    values, vectors = np.linalg.eigh(design.T @ design)
    is_seen = values > 1e-13 * values.max()
    return vectors[:, is_seen] / values[is_seen] @ vectors[:, is_seen].T, vectors[:, ~is_seen]
